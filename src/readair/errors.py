"""Errors that the user can correct, and helpers that format parts of their messages."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

type OptionValue = str | Mapping[str, str] | None
type OptionFormatter = Callable[[str, OptionValue], str]

INPUT_ERROR_EXIT_CODE = 2

_MAX_NAME_LENGTH = 40


class InputError(ValueError):
    """Invalid input or settings. The CLI prints the error and exits with code 2; the server responds with 422.

    `str(error)` is `location: message hint`. Code that adds context reads the attributes, and never edits that text.

    Attributes:
        message: What is wrong, including the value received.
        location: The file and position, such as `chat.csv, line 3`, or None.
        hint: How to correct the input, or None.
    """

    def __init__(self, message: str, *, location: object = None, hint: str | None = None) -> None:
        """Store the fields. `location` is converted to a string, so it can be a path."""
        super().__init__(message)
        self.message = message
        self.location = None if location is None else str(location)
        self.hint = hint

    def __str__(self) -> str:
        text = f"{self.location}: {self.message}" if self.location else self.message
        return f"{text} {self.hint}" if self.hint else text


class MissingExtraError(ImportError):
    """A feature was used without its optional dependencies."""

    def __init__(self, feature: str, extra: str) -> None:
        """Build a message that names `feature` and the command that installs `extra`."""
        super().__init__(
            f'{feature} needs the `{extra}` extra. In your clone of readair, run: uv pip install ".[{extra}]"'
        )


def _format_python_option(name: str, value: OptionValue) -> str:
    """Format an option as a Python keyword argument."""
    return f"`{name}`" if value is None else f"`{name}={value!r}`"


_option_formatter: ContextVar[OptionFormatter] = ContextVar("option_formatter", default=_format_python_option)


def format_option(name: str, value: OptionValue = None) -> str:
    """Format an option for a message, in the syntax of the interface that is running.

    Args:
        name: The Python parameter, such as `columns`.
        value: An example value, such as `{"pm25": "NAME"}`.

    Returns:
        `columns={'pm25': 'NAME'}` in Python, and `--column pm25=NAME` in the CLI.
    """
    return _option_formatter.get()(name, value)


@contextmanager
def use_option_formatter(formatter: OptionFormatter) -> Iterator[None]:
    """Make `format_option` call `formatter` in the current context."""
    with _option_formatter.set(formatter):
        yield


def format_list(items: Iterable[object], limit: int = 20) -> str:
    """Join at most `limit` items with commas, and append the count of the remaining items."""
    items = list(items)
    text = ", ".join(map(str, items[:limit]))
    return text if len(items) <= limit else f"{text} and {len(items) - limit} more"


def format_quoted_list(names: Iterable[str], limit: int = 20) -> str:
    """Join at most `limit` names with commas, each truncated and quoted."""
    return format_list((repr(name[:_MAX_NAME_LENGTH]) for name in names), limit)


def format_count(count: int, singular: str, plural: str | None = None) -> str:
    """Format a count with its noun, such as `1 turn` or `1,200 turns`."""
    noun = singular if count == 1 else plural or f"{singular}s"
    return f"{count:,} {noun}"
