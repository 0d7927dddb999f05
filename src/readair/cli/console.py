"""Terminal output. Results go to standard output or a file; log messages and progress bars go to standard error.

Rich and polars are imported inside functions, because `readair --help` imports this module.
"""

import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, override

from readair.errors import format_count
from readair.parallel.threads import ProgressCallback, ignore_progress

if TYPE_CHECKING:
    import polars as pl
    from rich.table import Table
    from rich.text import Text

logger = logging.getLogger(__name__)

# With escape sequences or bidirectional overrides, user text could rewrite the screen.
_CONTROL_CHARACTER_PATTERN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def sanitize_text(text: str) -> str:
    """Replace the control characters of `text`, except tabs and line breaks, with U+FFFD."""
    return _CONTROL_CHARACTER_PATTERN.sub("\ufffd", text.replace("\r\n", "\n"))


def create_literal_text(text: str, style: str = "") -> Text:
    """Wrap user text so that neither Rich markup nor control characters in it take effect."""
    from rich.text import Text

    return Text(sanitize_text(text), style)


def create_table(first_header: str, *numeric_headers: str) -> Table:
    """Create a borderless table whose first column is left-aligned and whose other columns are right-aligned."""
    from rich import box
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    table.add_column(create_literal_text(first_header), overflow="fold")
    for header in numeric_headers:
        table.add_column(create_literal_text(header), justify="right", overflow="fold")
    return table


def print_json(result: object) -> None:
    """Print `result` as indented JSON, with null for NaN and infinity."""
    from readair.io.conversion import to_json

    # ASCII suits any encoding of standard output, and has no bidirectional overrides.
    print(to_json(result, indent=2, ensure_ascii=True))


def print_result[Result](result: Result, render: Callable[[Result], None], *, as_json: bool) -> None:
    """Print `result` as JSON, or else with `render`."""
    if as_json:
        print_json(result)
    else:
        render(result)


def should_render(output_path: Path | None) -> bool:
    """Return whether a table should be rendered for a person, instead of being passed to `write_output`."""
    return output_path is None and sys.stdout.isatty()


def write_output(frame: pl.DataFrame, output_path: Path | None) -> None:
    """Write `frame` to `output_path`, or as CSV to standard output if that is None."""
    from readair.io.writers import write_delimited, write_table

    if output_path is None:
        write_delimited(frame, sys.stdout.buffer)
        sys.stdout.flush()
    else:
        write_table(frame, output_path)
        logger.info("Wrote %s to %s.", format_count(frame.height, "row"), output_path)


class _StderrHandler(logging.Handler):
    """A handler that prints sanitized messages to the current `sys.stderr`."""

    @override
    def emit(self, record: logging.LogRecord) -> None:
        """Print `record`. A progress bar replaces `sys.stderr` with a stream that prints above the bar."""
        print(sanitize_text(record.getMessage()), file=sys.stderr)


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Print the `readair` logger's messages of level INFO and above until the context exits."""
    package_logger = logging.getLogger("readair")
    handler = _StderrHandler()
    package_logger.setLevel(logging.INFO)
    package_logger.addHandler(handler)
    try:
        yield
    finally:
        package_logger.removeHandler(handler)


@contextmanager
def show_progress(description: str, unit: str) -> Iterator[ProgressCallback]:
    """Yield a callback that updates a progress bar, or that does nothing if standard error is not a terminal."""
    if not sys.stderr.isatty():
        yield ignore_progress
        return
    from rich import progress
    from rich.console import Console

    columns = (description, progress.BarColumn(), progress.MofNCompleteColumn(), unit, progress.TimeRemainingColumn())
    # Standard output is not redirected: colorama, which numba imports, would keep Rich's proxy and call it at exit,
    # after the underlying stream is closed.
    with progress.Progress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=4, redirect_stdout=False
    ) as bar:
        task_id = bar.add_task(description, total=None)
        yield lambda completed, total: bar.update(task_id, completed=completed, total=total)
