"""Format columns as the XML of xlsx cells (ECMA-376 part 1, section 18.3.1.4), with polars expressions.

A value has its native type if Excel holds it exactly, and is otherwise text. No cell is a formula or a hyperlink.
"""

import re
from collections import defaultdict
from datetime import date, datetime, time
from decimal import Decimal

import polars as pl

from readair.io.conversion import JSON_CELLS, format_cell, get_column_values

# By style index, starting at 1. Style 0 is Excel's general format.
NUMBER_FORMATS = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}

_MAX_EXACT_INTEGER = 10**15  # Excel keeps 15 significant digits.
_MIN_DATE = date(1900, 3, 1)  # Excel treats 1900 as a leap year, so earlier dates are off by one.
_EPOCH = datetime(1899, 12, 30)
_MICROSECONDS_PER_DAY = 86_400_000_000
_NANOSECONDS_PER_DAY = 1000 * _MICROSECONDS_PER_DAY

_XML_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
_CONTROL_CHARACTERS = "\x00-\x08\x0b-\x1f\ufffe\uffff"  # XML forbids them, or normalizes them to a line feed.
# Excel decodes `_xHHHH_` as a character, so the underscore that starts such text is itself encoded.
_ENCODED_CHARACTER = re.compile(f"[{_CONTROL_CHARACTERS}]|_(?=x[0-9A-Fa-f]{{4}}[_{_CONTROL_CHARACTERS}])")
_SPECIAL_TEXT_PATTERN = f"[&<>{_CONTROL_CHARACTERS}]|_x"


def format_cells(column: pl.Series) -> pl.Series:
    """Format each value as the XML that follows `<c r="A1`, through the closing tag. Nulls stay null."""
    dtype = column.dtype
    if dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null):
        return _format_texts(column.cast(pl.String))
    if dtype in (JSON_CELLS, pl.Object):
        return _format_mixed_values(get_column_values(column))
    cells = column.to_frame("value").select(_build_native_cell(pl.col("value"), dtype)).to_series()
    if cells.null_count() == column.null_count():
        return cells
    text_indices = (cells.is_null() & column.is_not_null()).arg_true()
    texts = pl.Series(list(map(format_cell, column.gather(text_indices).to_list())), dtype=pl.String)
    return cells.scatter(text_indices, _format_texts(texts))


def _build_native_cell(value: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    """Build the expression for a boolean, number or date cell. It is null where the value must be text."""
    if dtype == pl.Boolean:
        return pl.format('" t="b"><v>{}</v></c>', value.cast(pl.UInt8))
    if dtype.is_float():
        return pl.when(value.is_finite()).then(pl.format('"><v>{}</v></c>', _format_float(value)))
    if dtype.is_numeric():
        return pl.when(value.cast(pl.Float64).abs() < _MAX_EXACT_INTEGER).then(pl.format('"><v>{}</v></c>', value))
    if dtype == pl.Time:
        days = value.cast(pl.Int64) / _NANOSECONDS_PER_DAY
    elif dtype in (pl.Date, pl.Datetime) and getattr(dtype, "time_zone", None) is None:
        microseconds = (value.cast(pl.Datetime("us")) - _EPOCH).dt.total_microseconds()
        whole_days = microseconds // _MICROSECONDS_PER_DAY
        day_fraction = microseconds % _MICROSECONDS_PER_DAY / _MICROSECONDS_PER_DAY
        days = pl.when(value.cast(pl.Date) >= _MIN_DATE).then(whole_days + day_fraction)
    else:
        return pl.repeat(None, pl.len(), dtype=pl.String)
    style_index = list(NUMBER_FORMATS).index(dtype.base_type()) + 1
    return pl.format(f'" s="{style_index}"><v>{{}}</v></c>', _format_float(days))


def _format_float(value: pl.Expr) -> pl.Expr:
    """Format the shortest text that parses to the same double, with no fraction for a whole number."""
    return value.cast(pl.Float64).cast(pl.String).str.strip_suffix(".0")


def _format_texts(texts: pl.Series) -> pl.Series:
    """Format strings as inline text cells."""
    special_indices = texts.str.contains(_SPECIAL_TEXT_PATTERN).arg_true()
    if len(special_indices):
        special_texts = texts.gather(special_indices).str.replace_many(_XML_ENTITIES)
        # The pattern needs a lookahead, which polars does not support.
        encoded_texts = [
            _ENCODED_CHARACTER.sub(lambda match: f"_x{ord(match[0]):04X}_", text) for text in special_texts
        ]
        texts = texts.clone().scatter(special_indices, encoded_texts)
    text = pl.first()
    has_outer_whitespace = text.str.len_bytes() != text.str.strip_chars().str.len_bytes()
    start_tag = pl.when(has_outer_whitespace).then(pl.lit('<t xml:space="preserve">')).otherwise(pl.lit("<t>"))
    return texts.to_frame().select(pl.format('" t="inlineStr"><is>{}{}</t></is></c>', start_tag, text)).to_series()


def _format_mixed_values(values: list[object]) -> pl.Series:
    """Format Python values, as one column for each type."""
    groups: defaultdict[type, dict[int, object]] = defaultdict(dict)
    for index, value in enumerate(values):
        if value is not None:
            scalar = _convert_to_scalar(value)
            groups[type(scalar)][index] = scalar
    cells = pl.repeat(None, len(values), dtype=pl.String, eager=True)
    for group in groups.values():
        cells.scatter(list(group), format_cells(pl.Series(list(group.values()))))
    return cells


def _convert_to_scalar(value: object) -> object:
    """Return a value that a polars column of its type holds exactly, or else its text."""
    if isinstance(value, bool | float):
        return value
    if isinstance(value, int) or (isinstance(value, Decimal) and value.is_finite()):
        return float(value) if -_MAX_EXACT_INTEGER < value < _MAX_EXACT_INTEGER else str(value)
    if isinstance(value, date | time) and getattr(value, "tzinfo", None) is None:
        return value
    return format_cell(value)
