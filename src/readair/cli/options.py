"""The options that several command groups share, and helpers that parse and format options.

Every option and command has an explicit name, so that renaming a Python identifier cannot change the command line.
"""

from annotationlib import Format
from collections.abc import Callable
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from readair.errors import OptionValue

type Command = Callable[..., None]

# The Python parameters whose flag is not the parameter's name with hyphens.
_FLAGS_BY_PARAMETER = {
    "columns": "--column",
    "units": "--unit",
    "output": "-o",
    "start": "--from",
    "end": "--to",
    "max_iter": "--steps",
    "overrides": "--set",
}

JsonOption = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
TableOutputOption = Annotated[
    Path | None,
    Option("--output", "-o", metavar="OUT", help="Write the rows to a .csv, .tsv, .xlsx, .parquet or .jsonl file."),
]
ModelOption = Annotated[
    Path | None,
    Option(
        "--model",
        metavar="MODEL",
        help="A model directory, builtin, multilingual or hf://OWNER/NAME[@REVISION]. "
        "[default: builtin or multilingual, by the language of each conversation]",
    ),
]
SheetOption = Annotated[
    str | None,
    Option("--sheet", metavar="NAME", help="The worksheet of an Excel file. [default: the first with usable columns]"),
]
EncodingOption = Annotated[
    str | None, Option("--encoding", metavar="NAME", help="The encoding of a text file. [default: detected]")
]


def add_option_group(build_options: Callable[..., object]) -> Callable[[Command], Command]:
    """Create a decorator that adds a group of options to a command.

    Typer reads options only from a function's signature, and cannot share a group between commands, so the decorator
    builds a combined signature.

    Args:
        build_options: A function whose parameters are Typer options.

    Returns:
        A decorator for a command with a keyword parameter `options`, which receives the result of `build_options`.
    """
    # The annotation of `options` and the return annotation name types that are not imported at run time.
    group_parameters = signature(build_options, annotation_format=Format.FORWARDREF).parameters

    def decorate_command(command: Command) -> Command:
        """Replace the `options` parameter of `command` with the group's parameters."""

        @wraps(command)
        def run_command(**arguments: Any) -> None:
            """Build the options, and call `command`."""
            options = build_options(**{name: arguments.pop(name) for name in group_parameters})
            command(**arguments, options=options)

        parameters = {**signature(command, annotation_format=Format.FORWARDREF).parameters, **group_parameters}
        del parameters["options"]
        vars(run_command)["__signature__"] = Signature(list(parameters.values()))
        run_command.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
        return run_command

    return decorate_command


def split_names(text: str | None) -> list[str]:
    """Split a comma-separated list, stripping each name and dropping empty ones."""
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def format_cli_option(name: str, value: OptionValue) -> str:
    """Format the Python parameter `name` as its command-line flag, followed by `value`."""
    flag = _FLAGS_BY_PARAMETER.get(name, f"--{name.replace('_', '-')}")
    if value is None:
        return flag
    if isinstance(value, str):
        return f"{flag} {value}"
    return " ".join(f"{flag} {key}={item}" for key, item in value.items())
