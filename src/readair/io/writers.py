"""Write a table as CSV, TSV, xlsx, Parquet or JSON Lines."""

from collections.abc import Callable, Iterable
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import polars as pl

from readair.errors import InputError, format_list
from readair.io.atomic import validate_output_path, write_file_atomically
from readair.io.conversion import JSON_CELLS, cast_to_text, escape_formulas, iter_rows, to_json
from readair.io.distinct_texts import DistinctTexts
from readair.io.excel_writer import validate_sheet_size, write_workbook

_CHUNK_ROW_COUNT = 100_000


def validate_table_output(path: Path, inputs: Iterable[Path] = (), frame: pl.DataFrame | None = None) -> None:
    """Check a table's output path before any work is done.

    Args:
        path: The file to write.
        inputs: The files, directories and data set names that the command reads.
        frame: The rows, if they are known, to check against the limits of xlsx.

    Raises:
        InputError: `validate_output_path` rejects `path`, `path` is a directory or has an unsupported extension,
            or `frame` does not fit in a sheet.
    """
    validate_output_path(path, inputs)
    if path.is_dir():
        raise InputError(
            "the output is a directory.", location=path, hint=f"Name a file in it, such as {path / 'out.csv'}."
        )
    suffix = path.suffix.lower()
    if suffix not in _WRITERS:
        raise InputError(
            f"the extension selects the format, and {path.suffix!r} is not supported.",
            location=path,
            hint=f"Use one of {format_list(_WRITERS)}.",
        )
    if frame is not None and suffix == ".xlsx":
        validate_sheet_size(frame, str(path))


def write_table(frame: pl.DataFrame, path: Path | str) -> None:
    """Write a table atomically.

    Args:
        frame: The rows.
        path: The file, whose extension selects the format: `.csv`, `.tsv`, `.xlsx`, `.parquet` or `.jsonl`.

    Raises:
        InputError: `validate_table_output` rejects the output, or the write fails.
    """
    path = Path(path)
    validate_table_output(path, frame=frame)
    with write_file_atomically(path) as staging_path:
        _WRITERS[path.suffix.lower()](frame, staging_path)


def write_delimited(frame: pl.DataFrame, stream: BinaryIO, separator: str = ",", *, header: bool = True) -> None:
    """Write delimited UTF-8 text, with an apostrophe before each cell that a spreadsheet would evaluate.

    Args:
        frame: The rows.
        stream: A buffered binary stream. A raw stream can write fewer bytes than it is given without raising.
        separator: The character between cells.
        header: Whether to write the column names first.
    """
    if header:
        header_row = escape_formulas(pl.Series(frame.columns, dtype=pl.String)).to_frame().transpose()
        stream.write(header_row.write_csv(separator=separator, include_header=False).encode())
    formula_free_names = [column.name for column in frame if _is_formula_free(column)]
    for chunk in frame.iter_slices(_CHUNK_ROW_COUNT):
        cells = chunk.with_columns(escape_formulas(cast_to_text(column)) for column in chunk.drop(formula_free_names))
        # polars writes to a buffer, so that a closed pipe or a full disk raises Python's own exception.
        buffer = BytesIO()
        cells.write_csv(buffer, separator=separator, include_header=False)
        stream.write(buffer.getbuffer())


def _is_formula_free(column: pl.Series) -> bool:
    """Return whether a column's data type, or its categories, show that no cell needs an apostrophe."""
    if column.dtype == pl.Categorical:
        texts = DistinctTexts(column).texts
        return escape_formulas(texts).equals(texts)
    return column.dtype.is_numeric()


def _write_delimited_file(frame: pl.DataFrame, path: Path, separator: str) -> None:
    """Write CSV or TSV to a file."""
    with path.open("wb") as stream:
        write_delimited(frame, stream, separator)


def _write_parquet(frame: pl.DataFrame, path: Path) -> None:
    """Write Parquet, with columns of mixed types as text."""
    text_columns = [cast_to_text(column) for column in frame if column.dtype in (JSON_CELLS, pl.Object)]
    try:
        frame.with_columns(text_columns).write_parquet(path)
    except pl.exceptions.ComputeError as error:  # polars raises this for a full disk.
        raise OSError(str(error)) from error


def _write_json_lines(frame: pl.DataFrame, path: Path) -> None:
    """Write one JSON object per row. JSON has no NaN or infinity, so they become null."""
    column_names = frame.columns
    with path.open("w", encoding="utf-8", newline="\n") as stream:
        for row in iter_rows(frame):
            stream.write(to_json(dict(zip(column_names, row, strict=True))) + "\n")


_WRITERS: dict[str, Callable[[pl.DataFrame, Path], None]] = {
    ".csv": partial(_write_delimited_file, separator=","),
    ".tsv": partial(_write_delimited_file, separator="\t"),
    ".xlsx": write_workbook,
    ".parquet": _write_parquet,
    ".jsonl": _write_json_lines,
}
