"""Convert cells between Python values, polars columns and text without loss, and escape spreadsheet formulas."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time
from typing import Any

import numpy as np
import polars as pl

# The data type of a column with mixed or nested values. It stores the JSON text of each value.
_JSON_FIELD = "__json__"
JSON_CELLS = pl.Struct({_JSON_FIELD: pl.String})

MAX_EXACT_FLOAT_INTEGER = 2**53
_MAX_INT64 = 2**63 - 1

# The first entry that contains all of a column's Python types gives its data type.
_DTYPES_BY_VALUE_TYPES: list[tuple[set[type], type[pl.DataType]]] = [
    ({str}, pl.String),
    ({bool}, pl.Boolean),
    ({int}, pl.Int64),
    ({int, float}, pl.Float64),
    ({date}, pl.Date),
    ({time}, pl.Time),
]
# The patterns allow leading apostrophes, so that escaping is reversible for text that already starts with one.
_FORMULA_PATTERN = r"^'*(?:[=+\-@](?s:.)|[\t\r])"
# A spreadsheet that expects another separator ignores the quotes around a cell, and splits it at these characters.
_SPLIT_PATTERN = r"([;\t\r\n])"
_INNER_FORMULA_PATTERN = r"""(['"]*[=+\-@])"""
_ANY_FORMULA_PATTERN = f"{_FORMULA_PATTERN}|{_SPLIT_PATTERN}{_INNER_FORMULA_PATTERN}"
_FORMULA_CHARACTERS = list("=+-@\t\r")
_SIGNED_NUMBER_PATTERN = r"^'*[+\-][0-9.,]*[0-9][.,]?(?:[eE][+\-]?[0-9]+)?%?$"


def build_column(name: str, values: Sequence[Any]) -> pl.Series:
    """Build a column from Python values. If no native data type holds them all exactly, it is `JSON_CELLS`."""
    value_types = set(map(type, values)) - {type(None)}
    if value_types and all(issubclass(value_type, datetime) for value_type in value_types):
        return _build_datetime_column(name, values)
    if not _has_integer_overflow(values, value_types):
        for allowed_types, dtype in _DTYPES_BY_VALUE_TYPES:
            if value_types <= allowed_types:
                return pl.Series(name, values, dtype)
    json_texts = [None if value is None else _dump_json(value) for value in values]
    return pl.Series(_JSON_FIELD, json_texts, pl.String).to_frame().to_struct(name)


def get_column_values(column: pl.Series) -> list[Any]:
    """Convert a column to Python values. This is the inverse of `build_column`."""
    if column.dtype == JSON_CELLS:
        return [None if cell is None else json.loads(cell) for cell in column.struct.field(_JSON_FIELD)]
    return column.to_list()


def iter_rows(frame: pl.DataFrame) -> Iterator[tuple[Any, ...]]:
    """Yield each row as a tuple of Python values, with `JSON_CELLS` decoded."""
    for chunk in frame.iter_slices():
        yield from zip(*map(get_column_values, chunk), strict=True)


def cast_to_text(column: pl.Series) -> pl.Series:
    """Cast a column of any data type to strings. Times use ISO 8601, nested values use JSON, and nulls stay null."""
    dtype = column.dtype
    if dtype == pl.String:
        return column
    if dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration):
        texts = [None if cell is None else format_cell(cell) for cell in get_column_values(column)]
        return pl.Series(column.name, texts, pl.String)
    if dtype in (pl.Datetime, pl.Time):
        # Remove a fraction of a second that is zero.
        return column.dt.to_string("iso").str.replace(r"\.0+($|[+\-])", "$1")
    return column.cast(pl.String)


def format_cell(cell: object) -> str:
    """Format one value as text, using JSON for lists, dictionaries and booleans."""
    return to_json(cell) if isinstance(cell, list | dict | bool) else str(cell)


def to_json(value: object, *, indent: int | None = None, ensure_ascii: bool = False) -> str:
    """Serialize a value as valid JSON, by default on one line and with unescaped Unicode.

    NaN and infinity become null at any depth, NumPy arrays become lists, and other types become strings. `indent` and
    `ensure_ascii` are as in `json.dumps`.
    """
    try:
        return _dump_json(value, allow_nan=False, indent=indent, ensure_ascii=ensure_ascii)
    except ValueError:
        finite_value = json.loads(_dump_json(value), parse_constant=lambda _: None)
        return _dump_json(finite_value, indent=indent, ensure_ascii=ensure_ascii)


def concat_frames(frames: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate frames vertically, with the union of their columns. A column whose data types differ becomes text."""
    frames = list(frames)
    dtypes_by_name: defaultdict[str, set[pl.DataType]] = defaultdict(set)
    for frame in frames:
        for name, dtype in frame.schema.items():
            dtypes_by_name[name].add(dtype)
    compatible_frames = []
    for frame in frames:
        text_columns = [cast_to_text(column) for column in frame if len(dtypes_by_name[column.name]) > 1]
        compatible_frames.append(frame.with_columns(text_columns))
    return pl.concat(compatible_frames, how="diagonal")


def escape_formulas(texts: pl.Series) -> pl.Series:
    """Put an apostrophe before each cell, or part of a cell, that a spreadsheet would evaluate.

    A cell that is a signed number is unchanged.
    """
    cell = pl.first().str.replace_all(f"{_SPLIT_PATTERN}{_INNER_FORMULA_PATTERN}", "${1}'${2}")
    return _replace_formulas(texts, cell, "'" + cell)


def unescape_formulas(texts: pl.Series) -> pl.Series:
    """Remove the apostrophes that `escape_formulas` added."""
    cell = pl.first().str.replace_all(f"{_SPLIT_PATTERN}'{_INNER_FORMULA_PATTERN}", "${1}${2}")
    return _replace_formulas(texts, cell, cell.str.strip_prefix("'"))


def _dump_json(value: object, *, allow_nan: bool = True, indent: int | None = None, ensure_ascii: bool = False) -> str:
    """Serialize a value as the `json` module does, which writes `NaN` and `Infinity` if `allow_nan` is true."""
    return json.dumps(
        value, ensure_ascii=ensure_ascii, allow_nan=allow_nan, indent=indent, default=_convert_unsupported_value
    )


def _convert_unsupported_value(value: object) -> object:
    """Convert a value that `json` cannot serialize. pandas stores the lists of a Parquet file as NumPy arrays."""
    return value.tolist() if isinstance(value, np.ndarray) else str(value)


def _build_datetime_column(name: str, values: Sequence[datetime | None]) -> pl.Series:
    """Build a datetime column, or a column of ISO 8601 text if the values have fixed UTC offsets."""
    column = pl.Series(name, values)
    # polars converts a fixed offset such as +08:00 to UTC, which can change the date.
    is_utc = getattr(column.dtype, "time_zone", None) == "UTC"
    if is_utc and any(value is not None and value.utcoffset() for value in values):
        return pl.Series(name, [None if value is None else value.isoformat() for value in values])
    return column


def _has_integer_overflow(values: Sequence[Any], value_types: set[type]) -> bool:
    """Return whether an integer does not fit Int64, or does not fit Float64 exactly in a column with floats."""
    max_integer = MAX_EXACT_FLOAT_INTEGER if float in value_types else _MAX_INT64
    return int in value_types and any(type(value) is int and abs(value) > max_integer for value in values)


def _has_formulas(texts: pl.Series) -> bool:
    """Return whether any cell of a string or categorical column has a part that starts like a formula."""
    texts = cast_to_text(texts.unique()) if texts.dtype == pl.Categorical else texts
    # A search for literals is several times as fast as the pattern, and excludes most columns.
    return texts.str.contains_any(_FORMULA_CHARACTERS).any() and texts.str.contains(_ANY_FORMULA_PATTERN).any()


def _replace_formulas(texts: pl.Series, text_replacement: pl.Expr, formula_replacement: pl.Expr) -> pl.Series:
    """Replace each cell that starts as a formula with `formula_replacement`, and the others with `text_replacement`."""
    if not _has_formulas(texts):
        return texts
    cell = pl.first()
    is_formula = cell.str.contains(_FORMULA_PATTERN) & ~cell.str.contains(_SIGNED_NUMBER_PATTERN)
    replacement = pl.when(is_formula).then(formula_replacement).otherwise(text_replacement)
    return cast_to_text(texts).to_frame().select(replacement.cast(texts.dtype)).to_series().alias(texts.name)
