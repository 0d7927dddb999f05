"""The root command, and the process setup and error handling that all commands share."""

import atexit
import gc
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from copy import copy
from io import RawIOBase, TextIOWrapper
from typing import Annotated, NoReturn

import typer

from readair.cli.commands import aqi, data, dialog, serve, study
from readair.cli.console import log_to_stderr, sanitize_text
from readair.cli.options import format_cli_option
from readair.errors import INPUT_ERROR_EXIT_CODE, InputError, MissingExtraError, use_option_formatter

_SIGNAL_EXIT_CODE_OFFSET = 128
_GC_ALLOCATION_THRESHOLD = 100_000

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.add_typer(dialog.app, name="dialog")
app.add_typer(aqi.app, name="aqi")
app.add_typer(study.app, name="study")
app.add_typer(data.app, name="data")
app.command("serve")(serve.run_server)


def _print_version(is_requested: bool) -> None:
    """Print the version and exit, if `--version` was passed."""
    if is_requested:
        from importlib.metadata import version

        print(f"readair {version('readair')}")
        raise typer.Exit


@app.callback()
def _declare_root_options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Label the turns of conversations, and compute and forecast the air quality index (AQI)."""


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and exit the process.

    Args:
        arguments: The command line without the program name. The default is `sys.argv[1:]`.

    Raises:
        SystemExit: Always. The code is 0 on success, 1 for a failed study run or a closed pipe, 2 for invalid input
            or a resource error, and 128 plus the signal number after SIGINT or SIGTERM.
    """
    # With the defaults, garbage collection during the run and at exit takes about 4% of a tagging job.
    gc.set_threshold(_GC_ALLOCATION_THRESHOLD)
    atexit.register(_skip_final_garbage_collection)
    if isinstance(sys.stdout, TextIOWrapper):
        # The terminal's encoding may lack Chinese characters. CSV output is written as bytes, and is not affected.
        sys.stdout.reconfigure(errors="replace")
    with _buffer_stdout(), log_to_stderr(), use_option_formatter(format_cli_option), _exit_on_sigterm():
        try:
            try:
                _select_commands(sys.argv[1:] if arguments is None else arguments)(arguments, prog_name="readair")
            finally:
                sys.stdout.flush()
        except (InputError, MissingExtraError) as error:
            _exit_with_error(error)
        except MemoryError:
            _exit_with_error("not enough memory. Split the input, or close other programs.")
        except BrokenPipeError:
            _close_stdout()
            sys.exit(1)
        except OSError as error:
            _close_stdout()
            location = error.filename or "standard output"
            _exit_with_error(f"{location}: {error.strerror or error}. Check the path, permissions and free space.")


def _select_commands(arguments: list[str]) -> typer.Typer:
    """Return `app` with only the command that `arguments` start with, if any. Typer builds every command's parser."""
    for group in app.registered_groups:
        assert group.typer_instance is not None
        for command in group.typer_instance.registered_commands:
            if arguments[:2] == [group.name, command.name]:
                selected_app, selected_group = copy(app), copy(group)
                selected_group.typer_instance = copy(group.typer_instance)
                selected_group.typer_instance.registered_commands = [command]
                selected_app.registered_groups, selected_app.registered_commands = [selected_group], []
                return selected_app
    return app


@contextmanager
def _buffer_stdout() -> Iterator[None]:
    """Make every write to standard output either complete or raise. The caller flushes, and reports any error."""
    stdout = sys.stdout
    if not (isinstance(stdout, TextIOWrapper) and isinstance(stdout.buffer, RawIOBase)):
        yield
        return
    # With PYTHONUNBUFFERED or -u, the stream is raw: on a full disk it writes part of the data and returns a count
    # that print() ignores. A buffered stream writes the remainder, which raises. Lines are still flushed at once.
    buffered_stdout = open(  # noqa: SIM115
        stdout.fileno(), "w", buffering=1, encoding=stdout.encoding, errors=stdout.errors, closefd=False
    )
    try:
        with redirect_stdout(buffered_stdout):
            yield
    finally:
        with suppress(OSError):
            buffered_stdout.close()


@contextmanager
def _exit_on_sigterm() -> Iterator[None]:
    """Raise `SystemExit` on SIGTERM, so that context managers remove temporary files and stop workers."""
    previous_handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(_SIGNAL_EXIT_CODE_OFFSET + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous_handler)


def _skip_final_garbage_collection() -> None:
    """Exclude all objects from the collection at exit, unless torch is loaded: it would report them as leaks."""
    if "torch" not in sys.modules:
        gc.freeze()


def _exit_with_error(error: Exception | str) -> NoReturn:
    """Print `error` to standard error, and exit with the code for invalid input."""
    print(f"Error: {sanitize_text(str(error))}", file=sys.stderr)
    sys.exit(INPUT_ERROR_EXIT_CODE)


def _close_stdout() -> None:
    """Close standard output after a failed write. Python would otherwise retry at exit, and print a second error."""
    with suppress(OSError):
        sys.stdout.close()
