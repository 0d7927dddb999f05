"""Reading of files, directories, zip archives and data frames as tables whose cells are not yet parsed."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from readair.aqi.readings.columns import is_dated_header, is_readings_header
from readair.aqi.readings.options import DataSource, ReadOptions, SingleDataSource
from readair.aqi.readings.reshaping import reshape_table
from readair.aqi.readings.source_table import SourceTable, concat_tables
from readair.aqi.readings.sources import PLAIN_SOURCE, detect_source, load_sources
from readair.errors import InputError, format_count, format_list
from readair.io.conversion import cast_to_text
from readair.io.csv_reader import detect_layout
from readair.io.datasets import resolve_dataset_path
from readair.io.encoding import STANDARD_INPUT
from readair.io.headers import HEADER_SEARCH_ROW_COUNT, HeaderPredicate, Row
from readair.io.json_reader import JSON_SUFFIXES
from readair.io.readers import TABLE_SUFFIXES, read_table, read_table_or_text
from readair.io.sources import InputFile, decompress_gzip, list_input_files
from readair.io.table import Table

logger = logging.getLogger(__name__)

_GZIP_SUFFIX = ".gz"
_SUFFIXES = (*TABLE_SUFFIXES, *JSON_SUFFIXES, _GZIP_SUFFIX)
# A file can have one of each after every pollutant.
_REPEATED_HEADERS = ("status", "unit")


def load_tables(data: DataSource, options: ReadOptions, *, is_weather: bool = False) -> list[SourceTable]:
    """Load each file or data frame of `data` that has rows.

    Args:
        data: A dataset name, a path, a data frame or a table, or a list of those. A path may be a directory or a zip.
        options: Supplies the source, the sheet, the encoding, and column names that identify the header row.
        is_weather: Whether the header row is identified by a date column instead of by readings.

    Raises:
        InputError: A file is unreadable, or no file has rows.
    """
    is_header = is_dated_header if is_weather else partial(is_readings_header, user_columns=options.columns)
    with _allow_repeated_headers():
        tables = [_load_one_table(item, options, is_header, is_weather) for item in _list_inputs(data)]
    if not tables:
        raise InputError("data must have at least one file or data frame, got an empty list.")
    if all(table.frame.is_empty() for table in tables):
        raise InputError(
            "the table has a header and no rows.", location=tables[0].name, hint="Check that it is not truncated."
        )
    return [table for table in tables if not table.frame.is_empty()]


def load_table(data: DataSource, options: ReadOptions, *, is_weather: bool = False) -> SourceTable:
    """Load `data` as one table. The parameters and the errors are those of `load_tables`."""
    tables = load_tables(data, options, is_weather=is_weather)
    return concat_tables(tables, format_table_names(tables))


def format_table_names(tables: Sequence[Table]) -> str:
    """Format the name of several tables, such as `a.csv and 2 more files`."""
    if len(tables) == 1:
        return tables[0].name
    return f"{tables[0].name} and {format_count(len(tables) - 1, 'more file')}"


def _list_inputs(data: DataSource) -> Iterator[InputFile | Table]:
    """Yield the files and tables of `data`, expanding directories and zip archives."""
    items: Sequence[SingleDataSource] = data if isinstance(data, Sequence) and not isinstance(data, str) else [data]
    for item in items:
        if isinstance(item, str | os.PathLike):
            yield from _list_files(resolve_dataset_path(Path(item)))
        elif isinstance(item, InputFile):
            yield from _list_files(item)
        else:
            yield Table.from_frame(item)


def _list_files(source: Path | InputFile) -> list[InputFile]:
    """List the tables of a directory or a zip archive, or wrap a single file."""
    file = source if isinstance(source, InputFile) else InputFile.from_path(source)
    if source == STANDARD_INPUT:
        return [replace(file, read=cache(file.read))]  # The rows above the header can require a second read.
    if file.path.suffix.lower() != ".zip" and not (isinstance(source, Path) and os.path.isdir(source)):  # noqa: PTH112
        return [file]
    files, other_count = list_input_files(source, _SUFFIXES, lambda _: False)
    if not files:
        raise InputError(f"it has no file that ends in {format_list(_SUFFIXES)}.", location=file.name)
    if other_count:
        logger.info(
            "%s: skipped %s.",
            file.name,
            format_count(other_count, "empty file or file of another type", "empty files or files of other types"),
        )
    return files


def _load_one_table(
    item: InputFile | Table, options: ReadOptions, is_header: HeaderPredicate, is_weather: bool
) -> SourceTable:
    """Read one file, detect its source, and reshape it."""
    missing_codes = [str(code).strip() for code in options.missing]
    if isinstance(item, SourceTable):
        return replace(item, missing_codes=missing_codes or item.missing_codes)
    if isinstance(item, InputFile):
        if item.path.suffix.lower() == _GZIP_SUFFIX:
            item = replace(item, read=partial(decompress_gzip, item))
        table = read_table(item, is_header, encoding=options.encoding, sheet=options.sheet)
    else:
        table = item
    source = load_sources()[options.source] if options.source else detect_source(table)
    if is_weather and source.has_station_columns:
        source = PLAIN_SOURCE
    source_table = SourceTable(table.name, table.frame, table.line_numbers, table.unit, source, missing_codes)
    if table.frame.is_empty():
        return source_table
    title_rows = []
    if isinstance(item, InputFile) and source.station_label:
        title_rows = _read_title_rows(item, options, is_header)
    return reshape_table(source_table, title_rows, options)


def _read_title_rows(file: InputFile, options: ReadOptions, is_header: HeaderPredicate) -> list[Row]:
    """Return the rows from the start of a file to its header, inclusive."""
    content = read_table_or_text(file.read(), file.name, lambda _: True, encoding=options.encoding, sheet=options.sheet)
    if isinstance(content, str):
        layout = detect_layout(content, is_header)
        return list(layout.rows[: layout.header_index + 1])
    frame = content.frame.head(HEADER_SEARCH_ROW_COUNT)
    rows: list[Row] = [frame.columns, *zip(*map(cast_to_text, frame), strict=True)]
    header_index = next((index for index, row in enumerate(rows) if is_header([cell for cell in row if cell])), 0)
    return rows[: header_index + 1]


@contextmanager
def _allow_repeated_headers() -> Iterator[None]:
    """Suppress the table reader's warning about duplicate column names, for `_REPEATED_HEADERS` only."""

    def is_other_record(record: logging.LogRecord) -> bool:
        """Return whether no argument of `record` is one of `_REPEATED_HEADERS`."""
        return not any(str(argument).lower() in _REPEATED_HEADERS for argument in record.args or ())

    headers_logger = logging.getLogger("readair.io.headers")
    headers_logger.addFilter(is_other_record)
    try:
        yield
    finally:
        headers_logger.removeFilter(is_other_record)
