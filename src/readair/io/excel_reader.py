"""Read xlsx and xls workbooks with fastexcel."""

import logging
from collections.abc import Mapping, Sequence
from datetime import date, time

import fastexcel
import polars as pl

from readair.errors import InputError, format_option, format_quoted_list
from readair.io.conversion import MAX_EXACT_FLOAT_INTEGER
from readair.io.encoding import build_empty_file_error
from readair.io.headers import (
    HEADER_SEARCH_ROW_COUNT,
    HeaderPredicate,
    Row,
    find_header_index,
    guess_header_index,
    log_skipped_titles,
)
from readair.io.size_limits import SizeLimits, SizeValidator
from readair.io.table import Table
from readair.io.xlsx_validation import repair_workbook

logger = logging.getLogger(__name__)

_WORKBOOK_LIMITS = SizeLimits(
    max_unpacked_bytes=2_000_000_000,
    max_cells=100_000_000,
    hint="Delete any stray cell far from the table, or save the sheet as CSV.",
)
_FIRST_EXCEL_DATE = date(1900, 1, 1)  # A time of day is read as a datetime before this date.


def parse_workbook(content: bytes, source_name: str, is_header: HeaderPredicate, sheet: str | None = None) -> Table:
    """Parse one sheet of a workbook.

    Args:
        content: The bytes of an xlsx or xls file.
        source_name: The file's name, for messages.
        is_header: The test that identifies the header row.
        sheet: The sheet's name. None selects the first visible sheet with a matching header, or else with any rows.

    Returns:
        The non-blank rows below the header. A column is typed if all of its cells have one type, and otherwise text.

    Raises:
        InputError: The workbook is corrupt, empty or too large, or has no sheet named `sheet`.
    """
    for library_name in ("fastexcel", "calamine"):  # They log a warning for every empty column and every chart.
        logging.getLogger(library_name).setLevel(logging.ERROR)
    SizeValidator(source_name, _WORKBOOK_LIMITS).validate_file(content)
    content = repair_workbook(content)
    try:
        workbook = fastexcel.read_excel(content)
        first_rows_by_sheet = _read_first_rows(workbook, sheet, source_name)
        sheet_name, header_index = _select_sheet(first_rows_by_sheet, is_header, source_name)
        log_skipped_titles(first_rows_by_sheet[sheet_name], header_index, source_name)
        columns, row_numbers = _read_data_rows(workbook, sheet_name, header_index + 1)
    except fastexcel.FastExcelError as error:
        cause = str(error).split("\n")[0]
        raise InputError(
            f"the file is not a workbook that can be read ({cause}).",
            location=source_name,
            hint="Save it again as xlsx or CSV.",
        ) from None
    return Table.from_columns(source_name, first_rows_by_sheet[sheet_name][header_index], columns, row_numbers, "row")


def _read_first_rows(
    workbook: fastexcel.ExcelReader, requested_name: str | None, source_name: str
) -> dict[str, Sequence[Row]]:
    """Read the first rows of the requested sheet, or of every visible sheet, by sheet name."""
    if requested_name is not None and requested_name not in workbook.sheet_names:
        raise InputError(
            f"the workbook has no sheet {requested_name!r}.",
            location=source_name,
            hint=f"Its sheets are {format_quoted_list(workbook.sheet_names)}.",
        )
    first_rows_by_sheet: dict[str, Sequence[Row]] = {}
    for sheet_name in workbook.sheet_names if requested_name is None else [requested_name]:
        # Without `skip_rows`, leading empty rows are dropped, and the indices differ from those of `_read_data_rows`.
        sheet = workbook.load_sheet(
            sheet_name, header_row=None, dtypes="string", skip_rows=0, n_rows=HEADER_SEARCH_ROW_COUNT
        )
        if sheet.visible == "visible" or sheet_name == requested_name:
            first_rows_by_sheet[sheet_name] = sheet.to_polars().rows()
    return first_rows_by_sheet


def _select_sheet(
    first_rows_by_sheet: Mapping[str, Sequence[Row]], is_header: HeaderPredicate, source_name: str
) -> tuple[str, int]:
    """Return the name of the sheet to read and the index of its header. Warn if other sheets match too."""
    matches = []
    for sheet_name, rows in first_rows_by_sheet.items():
        header_index = find_header_index(rows, is_header)
        if header_index is not None:
            matches.append((sheet_name, header_index))
    if len(matches) > 1:
        other_names = format_quoted_list(sheet_name for sheet_name, _ in matches[1:])
        logger.warning(
            "%s: read sheet %r only. Pass %s for %s.", source_name, matches[0][0], format_option("sheet"), other_names
        )
    if matches:
        return matches[0]
    for sheet_name, rows in first_rows_by_sheet.items():
        if rows:
            return sheet_name, guess_header_index(rows)
    raise build_empty_file_error(source_name)


def _read_data_rows(
    workbook: fastexcel.ExcelReader, sheet_name: str, start_index: int
) -> tuple[list[pl.Series], pl.Series]:
    """Read the non-blank rows from `start_index` on. Return their columns and their 1-based row numbers."""
    text_frame = workbook.load_sheet(sheet_name, header_row=None, dtypes="string", skip_rows=start_index).to_polars()
    typed_sheet = workbook.load_sheet(sheet_name, header_row=None, schema_sample_rows=None, skip_rows=start_index)
    is_nonblank = text_frame.select(pl.any_horizontal(pl.all().str.strip_chars() != "").fill_null(False)).to_series()
    columns = [
        _restore_column_type(text_column, typed_column).filter(is_nonblank)
        for text_column, typed_column in zip(text_frame, typed_sheet.to_polars(), strict=True)
    ]
    return columns, is_nonblank.arg_true() + start_index + 1


def _restore_column_type(text_column: pl.Series, typed_column: pl.Series) -> pl.Series:
    """Narrow the typed column to integers, dates or times. Use the text if typing lost a cell, such as `NA`."""
    if typed_column.count() != text_column.count():
        return text_column
    if typed_column.dtype == pl.Float64:
        is_integer = (typed_column == typed_column.round()) & (typed_column.abs() < MAX_EXACT_FLOAT_INTEGER)
        if is_integer.all():
            return typed_column.cast(pl.Int64)
    if typed_column.dtype == pl.Datetime:
        if (typed_column.dt.date() < _FIRST_EXCEL_DATE).all():
            return typed_column.dt.time()
        if (typed_column.dt.time() == time()).all():
            return typed_column.dt.date()
    return typed_column
