"""The size limits of one request, which docs/serving.md lists. Each check raises `HTTPException`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import polars as pl
from starlette.exceptions import HTTPException

from readair.io.conversion import cast_to_text
from readair.io.size_limits import SizeLimitError, SizeLimits, SizeValidator

MAX_BODY_BYTES = 32_000_000
MAX_UNPACKED_BYTES = 128_000_000
MAX_FILES = 5000
MAX_TURNS = 200_000
MAX_ROWS = 1_000_000
MAX_LINES = 1_100_000
MAX_JSON_CONTAINERS = 2_000_000
MAX_STATIONS = 500
MAX_STATION_YEARS = 5000
MAX_WORKBOOK_CELLS = 2_000_000  # A workbook is built in memory, so that no row is written to disk.
MAX_CELLS = 20_000_000

_LIMIT_HINT = "Split the input, or use the command line."
_UPLOAD_LIMITS = SizeLimits(
    max_unpacked_bytes=MAX_UNPACKED_BYTES,
    max_cells=MAX_CELLS,
    hint=_LIMIT_HINT,
    max_files=MAX_FILES,
    max_lines=MAX_LINES,
    max_json_containers=MAX_JSON_CONTAINERS,
    is_trusted=False,
)


def enforce_limit(count: int, limit: int, unit: str) -> None:
    """Respond with 413 if `count` exceeds `limit`. `unit` is the plural noun for what was counted."""
    if count > limit:
        raise HTTPException(413, f"The request exceeds the limit of {limit:,} {unit}. {_LIMIT_HINT}")


def validate_text_size(content: bytes) -> None:
    """Limit the lines and the JSON containers of a body."""
    with _create_size_validator() as validator:
        validator.validate_text(content)


def validate_upload_size(content: bytes) -> None:
    """Limit the unpacked size of an upload. Raise `InputError` for a Parquet file with nested columns."""
    with _create_size_validator() as validator:
        validator.validate_file(content)


def validate_table_sizes(frames: Sequence[pl.DataFrame], max_rows: int, row_unit: str) -> None:
    """Limit the total rows, cells and text bytes of parsed tables. `row_unit` is the plural noun for a row."""
    enforce_limit(sum(frame.height for frame in frames), max_rows, row_unit)
    enforce_limit(sum(frame.height * frame.width for frame in frames), MAX_CELLS, "cells")
    text_columns = (cast_to_text(column) for frame in frames for column in frame if not column.dtype.is_numeric())
    byte_count = sum(int(column.str.len_bytes().cast(pl.Int64).sum()) for column in text_columns)
    enforce_limit(byte_count, MAX_UNPACKED_BYTES, "bytes when unpacked")


@contextmanager
def _create_size_validator() -> Iterator[SizeValidator]:
    """Yield a validator with the server's limits, and convert its `SizeLimitError` to a 413 response."""
    try:
        yield SizeValidator("the upload", _UPLOAD_LIMITS)
    except SizeLimitError as error:
        enforce_limit(error.count, error.limit, error.unit)
