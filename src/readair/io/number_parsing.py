"""Parse a column of numbers in any common notation.

The decimal mark is inferred from the cells, because the locale that a library such as Babel needs is unknown.
"""

import polars as pl

from readair.array_types import FloatArray
from readair.errors import InputError
from readair.io.conversion import cast_to_text
from readair.io.distinct_texts import DistinctTexts
from readair.io.table import MAX_QUOTED_CELL_LENGTH, Table

_EXCEL_ERROR_PATTERN = r"#(?:n/?a|div/0!|value!|null!|ref!|num!)"
_MISSING_VALUE_PATTERN = (
    rf"(?i)^(?:[-–—_/\\.?*]*|{_EXCEL_ERROR_PATTERN}|n/?a|n\.a\.|nan|null|none|nd|missing|no ?data|无|缺测|缺失|无数据)$"
)
_DECIMAL_COMMA_PATTERN = r"^-?(?:\d+|\d{1,3}(?:\.\d{3})+),\d+$"
_DECIMAL_POINT_PATTERN = r"^-?[\d,]*\.\d+$"
_COMMA_GROUPING_PATTERN = r"^-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?$"
_POINT_GROUPING_PATTERN = r"^-?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?$"
_DECIMAL_MARK_SAMPLE_ROW_COUNT = 10_000


def parse_numbers(table: Table, column_name: str) -> FloatArray:
    """Parse a column as floats.

    Args:
        table: The table.
        column_name: The column to parse.

    Returns:
        A writable array of shape (row_count,), with NaN for an empty cell or a marker such as `NA`.

    Raises:
        InputError: A cell is not a number, or no cell shows whether a comma marks decimals or thousands.
    """
    column = table.frame[column_name]
    # Float32 is converted through text, so that 2.2 does not become 2.2000000477.
    if column.dtype.is_integer() or column.dtype in (pl.Float64, pl.Null):
        return column.cast(pl.Float64).to_numpy(writable=True)
    if column.dtype != pl.Categorical:
        # For strings, a cast is faster than finding the distinct cells.
        numbers = _parse_plain(cast_to_text(column))
        if numbers is not None:
            return numbers.to_numpy(writable=True)
    distinct = DistinctTexts(column)
    numbers = _parse_plain(distinct.texts)
    if numbers is None:
        numbers = _parse_localized(table, distinct.cells, distinct.texts)
    return distinct.broadcast(numbers).to_numpy(writable=True)


def _parse_plain(texts: pl.Series) -> pl.Series | None:
    """Parse numbers such as `-1.5`, and missing-value markers. Return None if any cell is neither."""
    numbers = texts.cast(pl.Float64, strict=False)
    if numbers.null_count() == texts.null_count():
        return numbers
    unparsed_cells = texts.filter(numbers.is_null()).drop_nulls().unique()
    return numbers if _normalize_cells(unparsed_cells).str.contains(_MISSING_VALUE_PATTERN).all() else None


def _normalize_cells(cells: pl.Series) -> pl.Series:
    """Convert digits and minus signs to ASCII, and remove padding and grouping by spaces or apostrophes."""
    stripped_cells = cells.str.normalize("NFKC").str.strip_chars().str.strip_prefix("'").str.replace("−", "-")
    return stripped_cells.str.replace_all(r"(\d)[ '’](\d{3})\b", "${1}${2}")


def _parse_localized(table: Table, texts: pl.Series, unique_cells: pl.Series) -> pl.Series:
    """Parse the distinct cells of the column `texts`, which can have decimal commas and digit grouping."""

    def build_error(error_mask: pl.Series, cause: str, hint: str) -> InputError:
        """Build the error for the first of `unique_cells` in `error_mask`."""
        cell = unique_cells.filter(error_mask)[0]
        return InputError(
            f"{texts.name.strip()} is {cell.strip()[:MAX_QUOTED_CELL_LENGTH]!r}, {cause}.",
            location=table.format_location(texts.index_of(cell) or 0),
            hint=hint,
        )

    cells = _normalize_cells(unique_cells)
    decimal_mark = _infer_decimal_mark(cells)
    is_ambiguous = cells.str.contains(_COMMA_GROUPING_PATTERN) & cells.str.contains(_DECIMAL_COMMA_PATTERN)
    if decimal_mark is None and is_ambiguous.any():
        sample = table.frame.head(_DECIMAL_MARK_SAMPLE_ROW_COUNT)
        decimal_mark = _infer_decimal_mark(_normalize_cells(pl.concat([cast_to_text(column) for column in sample])))
        if decimal_mark is None:
            raise build_error(is_ambiguous, "in which the comma could mark decimals or thousands", "Use 1234 or 1.234.")
    numbers = _convert_to_decimal_point(cells, decimal_mark).cast(pl.Float64, strict=False)
    is_invalid = numbers.is_null() & ~cells.str.contains(_MISSING_VALUE_PATTERN)
    if is_invalid.any():
        raise build_error(is_invalid, "which is not a number", "Correct the cell, or leave it empty.")
    return numbers


def _infer_decimal_mark(cells: pl.Series) -> str | None:
    """Infer the decimal mark from the unambiguous cells, or return None if there are none."""
    if (cells.str.contains(_DECIMAL_COMMA_PATTERN) & ~cells.str.contains(_COMMA_GROUPING_PATTERN)).any():
        return ","
    return "." if cells.str.contains(_DECIMAL_POINT_PATTERN).any() else None


def _convert_to_decimal_point(cells: pl.Series, decimal_mark: str | None) -> pl.Series:
    """Remove thousands separators, and replace a decimal comma with a point."""
    cell = pl.first()
    if decimal_mark == ",":
        is_grouped = cell.str.contains(_POINT_GROUPING_PATTERN)
        ungrouped = pl.when(is_grouped).then(cell.str.replace_all(".", "", literal=True)).otherwise(cell)
        converted = ungrouped.str.replace(",", ".")
    else:
        is_grouped = cell.str.contains(_COMMA_GROUPING_PATTERN)
        converted = pl.when(is_grouped).then(cell.str.replace_all(",", "")).otherwise(cell)
    return cells.to_frame().select(converted).to_series()
