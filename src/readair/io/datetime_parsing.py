"""Parse a column of dates and times of day in any common notation. Times stay local: UTC offsets are ignored.

dateutil is not enough. It rejects `2021年3月14日13时`, `2021031413`, Excel serial numbers and `24:00`, guesses the
order of `01/02/2024` silently, and completes `2024-01` with today's day. Here the whole column determines the order.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import polars as pl

from readair.errors import InputError, format_option
from readair.io.conversion import cast_to_text
from readair.io.distinct_texts import DistinctTexts
from readair.io.table import MAX_QUOTED_CELL_LENGTH, Table

DATE_ORDERS = ("dmy", "mdy", "ymd")
NON_ASCII_DIGIT = r"[\d&&[^0-9]]"  # Such as Arabic-Indic digits, which `\d` matches but a cast rejects.

_MINUTES_PER_HOUR = 60
_HOURS_PER_DAY = 24
_HOURS_PER_HALF_DAY = 12
_EXCEL_EPOCH = date(1899, 12, 30)
_UNKNOWN_SPAN_DAYS = 10**6

_TIME_PATTERN = (
    r"(?:^|[\st]+)(?<meridiem_prefix>上午|下午)?\s*(?<hour>\d{1,2})"
    r"(?:[:时点](?<minute>\d\d)?分?(?::\d\d(?:[.,]\d+)?)?|\s*h)"
    r"\s*(?<meridiem_suffix>[ap])?\.?(?:m\.?)?\s*(?:z|utc|gmt|[+\-]\d\d(?::?\d\d)?)?$"
)
_WEEKDAY_PATTERN = r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?:星期|周)."
_MONTH_NAME_PATTERN = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DOTTED_DATE_PATTERN = r"^\s*\d\d?\.\d\d?\.\d{4}"

# The remaining patterns match `date_text`: a lowercase date with hyphens between its parts.
_UNAMBIGUOUS_FORMATS = {
    r"^\d{4}-\d+-\d+$": "%Y-%m-%d",
    r"^\d{4}-[a-z]+-\d+$": "%Y-%b-%d",
    r"^\d+-[a-z]+-\d{4}$": "%d-%b-%Y",
    r"^\d+-[a-z]+-\d\d$": "%d-%b-%y",
    r"^[a-z]+-\d+-\d{4}$": "%b-%d-%Y",
    r"^[a-z]+-\d+-\d\d$": "%b-%d-%y",
}
_ORDER_DEPENDENT_PATTERN = r"^\d\d?-\d\d?-(?:\d\d){1,2}$"
_SHORT_YEAR_FIRST_PATTERN = r"^\d\d-\d\d?-\d\d?$"
_MONTH_ONLY_PATTERN = r"^(?:\d{4}-?\d\d?|\d\d?-\d{4}|[a-z]{3}-\d{2,4})$"


def parse_dates(
    table: Table, column_name: str, date_order: str | None = None, required_mask: pl.Series | None = None
) -> pl.DataFrame:
    """Parse a column of dates, each with an optional time of day.

    Args:
        table: The table.
        column_name: The column to parse.
        date_order: One of `DATE_ORDERS`, for dates such as `01/02/2024`. None infers it from the column.
        required_mask: The rows in which an invalid cell is an error, not a null. None means every row.

    Returns:
        A frame with one row per table row: `day` (Date), and `minute` since midnight (Int32; null without a time).

    Raises:
        InputError: A required cell is not a date, or the order of day and month is ambiguous.
    """
    column = table.frame[column_name]
    if column.dtype == pl.Date:
        return pl.DataFrame({"day": column}).with_columns(minute=pl.lit(None, pl.Int32))
    if column.dtype == pl.Datetime:
        minutes = column.dt.hour().cast(pl.Int32) * _MINUTES_PER_HOUR + column.dt.minute()
        return pl.DataFrame({"day": column.dt.date(), "minute": minutes})

    distinct = DistinctTexts(column)
    texts = distinct.cells
    parsed_cells = _split_date_and_time(distinct.texts).with_columns(cell=distinct.texts)
    parsed_cells = parsed_cells.with_columns(day=_parse_days(table, texts, parsed_cells, date_order))
    rows = pl.DataFrame({name: distinct.broadcast(parsed_cells[name]) for name in ("day", "minute")})

    row_index = _find_invalid_row(texts, rows["day"], required_mask)
    if row_index is not None:
        date_texts = parsed_cells.filter(pl.col("cell") == texts[row_index])["date_text"]
        value = repr(texts[row_index].strip()[:MAX_QUOTED_CELL_LENGTH])
        location = table.format_location(row_index)
        if date_texts.str.contains(_MONTH_ONLY_PATTERN).any():
            raise InputError(f"{value} is a month, not a day.", location=location, hint="Use daily or hourly readings.")
        raise InputError(f"{value} is not a date.", location=location, hint="Write dates as in 2024-05-31.")
    return rows


def parse_date_parts(table: Table, column_names: Sequence[str], required_mask: pl.Series | None = None) -> pl.DataFrame:
    """Parse dates from the year, month and day columns, in that order. Otherwise the same as `parse_dates`."""
    parts = [cast_to_text(table.frame[name]).str.strip_chars().str.strip_suffix(".0") for name in column_names]
    date_frame = pl.select(date=pl.concat_str(parts, separator="-"))
    return parse_dates(replace(table, frame=date_frame), "date", "ymd", required_mask)


def parse_minutes(table: Table, column_name: str, required_mask: pl.Series | None = None) -> pl.Series:
    """Parse a column of times of day or hour numbers.

    Args:
        table: The table.
        column_name: The column to parse.
        required_mask: The rows in which an invalid cell is an error, not a null. None means every row.

    Returns:
        The minutes since midnight of each row (Int32).

    Raises:
        InputError: A required cell is not a time of day.
    """
    distinct = DistinctTexts(table.frame[column_name])
    texts = distinct.cells
    # 13, 13.0 and 1300 all mean 13:00.
    time_texts = distinct.texts.str.strip_chars().str.replace(r"^(\d\d?)(?:\.0|00)?$", "${1}:00")
    minutes = distinct.broadcast(_split_date_and_time(time_texts)["minute"])
    row_index = _find_invalid_row(texts, minutes, required_mask)
    if row_index is not None:
        raise InputError(
            f"{texts[row_index][:MAX_QUOTED_CELL_LENGTH]!r} is not a time of day.",
            location=table.format_location(row_index),
            hint="Write times as in 13 or 13:00.",
        )
    return minutes


def _find_invalid_row(texts: pl.Series, parsed_values: pl.Series, required_mask: pl.Series | None) -> int | None:
    """Return the index of the first required row that has text but no parsed value."""
    is_invalid = parsed_values.is_null() & texts.is_not_null()
    if required_mask is not None:
        is_invalid &= required_mask
    return is_invalid.index_of(True)


def _split_date_and_time(cells: pl.Series) -> pl.DataFrame:
    """Split cells into `date_text` and `minute`. A cell with an out-of-range time gets an empty `date_text`."""
    normalized_cell = (
        pl.first()
        .str.normalize("NFKC")
        .str.replace_all(NON_ASCII_DIGIT, "?")
        .str.to_lowercase()
        .str.replace_all(_WEEKDAY_PATTERN, "")
        .str.replace("日", " ")
        .str.strip_chars()
        .str.replace(r"^(\d{4})(\d\d)(\d\d)(?:\.0)?", "$1-$2-$3 ")  # 20210314
        .str.replace(r"^(\d{4}[-/.]\d+[-/.]\d+)[\st]+(\d\d?)(\d\d)?(?:\d\d)?$", "$1 $2:$3")  # 2021-03-14 1300
    )
    date_text = (
        pl.col("cell")
        .str.replace(_TIME_PATTERN, "")
        .str.replace(r"^(\d{5})\.\d+$", "$1")  # The fraction of an Excel serial number.
        .str.replace(r"(\d)(?:st|nd|rd|th)", "$1")
        .str.replace(_MONTH_NAME_PATTERN, "-$1-")
        .str.replace_all(r"[\s\-/.,年月]+", "-")
        .str.strip_chars("-")
    )

    time_groups = pl.col("time_groups").struct
    clock_hour = time_groups["hour"].cast(pl.Int32)
    minute = time_groups["minute"].cast(pl.Int32).fill_null(0)
    meridiem = pl.coalesce(time_groups["meridiem_suffix"], time_groups["meridiem_prefix"])
    converted_hour = clock_hour % _HOURS_PER_HALF_DAY + _HOURS_PER_HALF_DAY * meridiem.is_in(["p", "下午"])
    hour = pl.when(meridiem.is_null()).then(clock_hour).otherwise(converted_hour)
    minute_of_day = (hour * _MINUTES_PER_HOUR + minute).cast(pl.Int32)
    is_valid = ((minute < _MINUTES_PER_HOUR) & (minute_of_day <= _HOURS_PER_DAY * _MINUTES_PER_HOUR)).fill_null(True)

    serial_number = pl.col("cell").str.extract(r"^(\d{5}\.\d+)$").cast(pl.Float64)
    serial_minute = (serial_number % 1 * _HOURS_PER_DAY * _MINUTES_PER_HOUR).round().cast(pl.Int32)
    return (
        cells.to_frame()
        .select(cell=normalized_cell)
        .with_columns(time_groups=pl.col("cell").str.extract_groups(_TIME_PATTERN))
        .select(
            date_text=pl.when(is_valid).then(date_text).otherwise(pl.lit("")),
            minute=pl.when(is_valid).then(pl.coalesce(minute_of_day, serial_minute)),
        )
    )


def _parse_days(table: Table, texts: pl.Series, parsed_cells: pl.DataFrame, date_order: str | None) -> pl.Expr:
    """Return an expression that maps each `date_text` of `parsed_cells` to its date. `texts` is the whole column."""
    date_texts = parsed_cells["date_text"].unique(maintain_order=True)
    days = _parse_unambiguous_dates(date_texts)
    order_dependent_texts = date_texts.filter(date_texts.str.contains(_ORDER_DEPENDENT_PATTERN))
    if not order_dependent_texts.is_empty():
        if not date_order and parsed_cells["cell"].str.contains(_DOTTED_DATE_PATTERN).all():
            date_order = "dmy"  # No convention that separates with periods puts the month first.
        ordered_days, ambiguous_text = _parse_order_dependent_dates(order_dependent_texts, date_order)
        if ambiguous_text is not None:
            cell = parsed_cells.filter(pl.col("date_text") == ambiguous_text)["cell"][0]
            raise InputError(
                f"the date {cell.strip()!r} could be day-first or month-first, and no other row determines the order.",
                location=table.format_location(texts.index_of(cell) or 0),
                hint=f"Pass {format_option('date_order', 'dmy')} or {format_option('date_order', 'mdy')}.",
            )
        aligned_days = date_texts.replace_strict(order_dependent_texts, ordered_days, default=None).cast(pl.Date)
        days = days.fill_null(aligned_days.implode().explode())
    return pl.col("date_text").replace_strict(date_texts, days)


def _parse_unambiguous_dates(date_texts: pl.Series) -> pl.Series:
    """Parse Excel serial numbers, and dates with a leading four-digit year or a month name. Others become null."""
    date_text = pl.first()
    candidates = [
        date_text.str.extract(f"({pattern})").str.to_date(date_format, strict=False)
        for pattern, date_format in _UNAMBIGUOUS_FORMATS.items()
    ]
    serial_date = pl.lit(_EXCEL_EPOCH) + pl.duration(days=date_text.str.extract(r"^(\d{5})$").cast(pl.Int32))
    return date_texts.to_frame().select(pl.coalesce(*candidates, serial_date)).to_series()


def _parse_order_dependent_dates(date_texts: pl.Series, date_order: str | None) -> tuple[pl.Series, str | None]:
    """Parse dates such as `01-02-2023` in `date_order`, or in the order that fits most of them.

    Returns:
        The dates, and the first text on which two equally good orders disagree, if there is one.
    """
    if date_order:
        return _parse_in_order(date_texts, date_order), None
    candidates = (_parse_in_order(date_texts, "dmy"), _parse_in_order(date_texts, "mdy"))
    best_days, other_days = sorted(candidates, key=pl.Series.null_count)
    if date_texts.str.contains(_SHORT_YEAR_FIRST_PATTERN).all():
        # If a two-digit year comes first, any other order spreads consecutive days over many years.
        year_first_days = _parse_in_order(date_texts, "ymd")
        year_last_span = min(_compute_span_days(best_days), _compute_span_days(other_days) or _UNKNOWN_SPAN_DAYS)
        year_first_cost = (year_first_days.null_count(), _compute_span_days(year_first_days))
        if year_first_cost < (best_days.null_count(), year_last_span):
            return year_first_days, None
    if best_days.null_count() < other_days.null_count():
        return best_days, None
    ambiguous_texts = date_texts.filter(best_days != other_days)
    return best_days, None if ambiguous_texts.is_empty() else ambiguous_texts[0]


def _parse_in_order(date_texts: pl.Series, date_order: str) -> pl.Series:
    """Parse numeric dates with a two-digit or four-digit year in `date_order`. Invalid dates become null."""
    short_year_format = "-".join(f"%{field}" for field in date_order)
    long_year_format = short_year_format.replace("%y", "%Y")
    short_year_date = pl.first().str.to_date(short_year_format, strict=False)
    long_year_date = pl.first().str.extract(r"^(.*-\d{4})$").str.to_date(long_year_format, strict=False)
    return date_texts.to_frame().select(pl.coalesce(short_year_date, long_year_date)).to_series()


def _compute_span_days(days: pl.Series) -> int:
    """Compute the days from the earliest date to the latest, or 0 if all are null."""
    day_number = pl.first().to_physical()
    return int(days.to_frame().select(day_number.max() - day_number.min()).item() or 0)
