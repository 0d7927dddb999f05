"""Convert the timestamps of turns to sort keys and to dates.

`readair.io.datetime_parsing` parses the dates and the times of day. This module adds what only conversations need:
seconds, UTC offsets, Unix time, offsets in a recording, and times of day that cross midnight.
"""

from contextlib import suppress

import polars as pl

from readair.errors import InputError
from readair.io.conversion import cast_to_text
from readair.io.datetime_parsing import NON_ASCII_DIGIT, parse_dates, parse_minutes
from readair.io.table import Table

_MICROSECONDS_PER_SECOND = 1_000_000
_SECONDS_PER_MINUTE = 60
_SECONDS_PER_HOUR = 3600
_SECONDS_PER_DAY = 86_400
# A bare number is a date only within these ranges; otherwise it is an offset or a counter.
_UNIX_SECONDS_RANGE = (1e8, 5e9)  # 1973 to 2128.
_UNIX_TICKS_PER_SECOND = (1, 1000)
_COMPACT_DATE_RANGE = (19_000_000, 22_000_000)  # Such as 20240531.
_EXCEL_SERIAL_RANGE = (36_000, 55_000)  # 1998 to 2050.

_DATE_HINT_PATTERN = r"(?i)\d[-/.年] ?\w+[-/.月] ?\d|[a-z]{3}"
_TRAILING_TIME_PATTERN = r"(\d),?\s+\d\d?:\d\d\b[^/]{0,16}$"
_TIME_ONLY_PATTERN = r"^\d+:\d\d[\d:.,]*\s*[AaPp]?\.?[Mm]?\.?$"
_UTC_OFFSET_PATTERN = r"(?:Z| UTC| ?[+\-]\d\d:?\d\d)$"
_YEAR_LAST_PATTERN = r"^(.+) (\d\d:\d\d:\d\d(?: \S+)?) (\d{4})$"  # Such as `Tue Oct 31 22:10:47 +0000 2017`.
# An abbreviation that several zones share, such as CST, still gives correct durations within one of them.
_OFFSET_HOURS_BY_ZONE = {
    "Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "MEZ": 1, "MESZ": 2, "EET": 2, "EEST": 3, "MSK": 3,
    "IST": 5.5, "SGT": 8, "JST": 9, "AEST": 10, "AEDT": 11, "BRT": -3, "EDT": -4, "EST": -5, "CDT": -5, "CST": -6,
    "MDT": -6, "MST": -7, "PDT": -7, "PST": -8,
}  # fmt: skip
_ZONE_PATTERN = (
    r"(?<clock>[0-9]:[0-9]{2}(?::[0-9]{2}(?:[.,][0-9]+)?)?(?:\s*[AaPp]\.?[Mm]\.?)?)(?: Uhr)?\s*"
    rf"(?<zone>{'|'.join(_OFFSET_HOURS_BY_ZONE)})?(?:(?<sign>[+\-])(?<hours>[01]?[0-9])(?::?(?<minutes>00|30|45))?)?$"
)
_MISSING_TIME_PATTERN = r"(?i)^(?:n/?a|null|none|nat|-)$"
_SECONDS_PATTERN = r":\d\d:(\d\d(?:[.,]\d+)?)"


def cast_to_numbers(column: pl.Series) -> pl.Series | None:
    """Cast `column` to integers, or else to floats. Return None if any cell is not a number."""
    texts = cast_to_text(column).str.strip_chars()
    numbers = texts.cast(pl.Int64, strict=False)
    if numbers.has_nulls():
        numbers = texts.cast(pl.Float64, strict=False).fill_nan(None)
    return None if numbers.has_nulls() else numbers


def parse_timestamp_candidates(timestamps: pl.Series, date_order: str | None = None) -> list[pl.Series]:
    """Convert `timestamps` to numeric sort keys.

    Returns:
        One series for each valid interpretation: two if the dates may be day-first or month-first and `date_order` is
        None, and none if a value is not a time.
    """
    if timestamps.dtype.is_temporal() or timestamps.dtype.is_numeric():
        return [timestamps.to_physical()]
    texts = _read_texts(timestamps).str.replace_all(NON_ASCII_DIGIT, "?")
    for parsed in (texts.cast(pl.Float64, strict=False), *_parse_iso_datetimes(texts)):
        if parsed.count() == texts.count():
            return [parsed.to_physical()]
    texts, offset_seconds = _split_time_zones(texts)
    table = Table("", texts.to_frame("time"))
    seconds = texts.str.extract(_SECONDS_PATTERN).str.replace(",", ".").cast(pl.Float64).fill_null(0)
    if texts.str.contains(_TIME_ONLY_PATTERN).all():
        return [_parse_times_without_dates(table, seconds) - offset_seconds]
    candidates = []
    for candidate_order in [date_order] if date_order else ["dmy", "mdy"]:
        with suppress(InputError):
            days, minutes = parse_dates(table, "time", candidate_order)
            day_seconds = days.to_physical().cast(pl.Float64) * _SECONDS_PER_DAY
            candidates.append(day_seconds + minutes.fill_null(0) * _SECONDS_PER_MINUTE + seconds - offset_seconds)
    return candidates


def parse_timestamp_days(timestamps: pl.Series, source_name: str, date_order: str | None = None) -> pl.Series | None:
    """Parse the date of each timestamp. Return None if they are only times of day or offsets in a recording.

    Raises:
        InputError: If a date is invalid, or could be day-first or month-first.
    """
    texts = _read_texts(timestamps)
    numbers = cast_to_numbers(timestamps.drop_nulls())
    if numbers is not None and not numbers.is_empty():
        for ticks_per_second in _UNIX_TICKS_PER_SECOND:
            if (numbers / ticks_per_second).is_between(*_UNIX_SECONDS_RANGE).all():
                seconds = texts.cast(pl.Float64) / ticks_per_second
                return (seconds // _SECONDS_PER_DAY).cast(pl.Int32).cast(pl.Date)
        if not (numbers.is_between(*_COMPACT_DATE_RANGE) | numbers.is_between(*_EXCEL_SERIAL_RANGE)).all():
            return None
    elif not texts.str.contains(_DATE_HINT_PATTERN).any():
        return None
    # The time is removed because chat exports write it in more ways than `parse_dates` accepts.
    date_texts = _split_time_zones(texts)[0].str.replace(_TRAILING_TIME_PATTERN, "$1")
    return parse_dates(Table(source_name, date_texts.to_frame("date")), "date", date_order)["day"]


def parse_timestamp_times(timestamps: pl.Series, date_order: str | None = None) -> pl.DataFrame:
    """Parse timestamps as times and as seconds.

    Returns:
        The columns `time` and `seconds`. `time` is the date and time as written, without a time zone; it is null if
        `parse_timestamp_days` finds no dates or raises. `seconds` has an arbitrary origin, for computing durations; it
        is null if the timestamps are only dates, or are not times.
    """
    texts = _read_texts(timestamps)
    if not texts.count():
        return _build_time_frame(len(texts))
    for parsed in _parse_iso_datetimes(texts):
        if parsed.count() == texts.count():
            local_times, _ = _parse_iso_datetimes(texts.str.replace(_UTC_OFFSET_PATTERN, ""))
            return _build_time_frame(len(texts), local_times, parsed.dt.epoch("us") / _MICROSECONDS_PER_SECOND)
    days = None
    with suppress(InputError):
        days = parse_timestamp_days(timestamps, "", date_order)
    local_texts, offset_seconds = _split_time_zones(texts)
    seconds = _parse_seconds(timestamps, local_texts, days, date_order)
    if seconds is None:
        return _build_time_frame(len(texts), days)
    times = None
    if days is not None:
        times = days.dt.epoch("us") + (seconds % _SECONDS_PER_DAY * 1000).round().cast(pl.Int64) * 1000
    return _build_time_frame(len(texts), times, seconds - offset_seconds)


def _read_texts(timestamps: pl.Series) -> pl.Series:
    """Convert `timestamps` to trimmed text, with null for an empty cell or a marker such as `N/A`."""
    return cast_to_text(timestamps).str.strip_chars().str.replace(_MISSING_TIME_PATTERN, "").replace("", None)


def _split_time_zones(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Return `texts` without their time zones, and each zone's offset from UTC in seconds, or 0 without a zone."""
    texts = texts.str.replace(_YEAR_LAST_PATTERN, "$1 $3 $2")
    hours = pl.col("hours").cast(pl.Float64) + pl.col("minutes").cast(pl.Float64).fill_null(0) / 60
    offset_hours = pl.coalesce(
        pl.when(pl.col("sign") == "-").then(-hours).otherwise(hours),
        pl.col("zone").replace_strict({zone: float(value) for zone, value in _OFFSET_HOURS_BY_ZONE.items()}, default=0),
    )
    groups = texts.str.extract_groups(_ZONE_PATTERN).struct.unnest()
    return texts.str.replace(_ZONE_PATTERN, "$clock"), groups.select(offset_hours * _SECONDS_PER_HOUR).to_series()


def _build_time_frame(row_count: int, times: pl.Series | None = None, seconds: pl.Series | None = None) -> pl.DataFrame:
    """Build the result of `parse_timestamp_times`, with null for a missing column."""
    nulls = pl.repeat(None, row_count, eager=True)
    columns = {"time": nulls if times is None else times, "seconds": nulls if seconds is None else seconds}
    return pl.DataFrame(columns).cast({"time": pl.Datetime("us"), "seconds": pl.Float64})


def _parse_iso_datetimes(texts: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Parse ISO 8601 datetimes without a UTC offset, and with one. A text of another form gives null."""
    iso_texts = texts.str.replace(" ", "T")
    return (
        iso_texts.str.to_datetime("%Y-%m-%dT%H:%M:%S%.f", strict=False),
        iso_texts.str.replace(r"(?:Z| UTC)$", "+00:00").str.to_datetime("%+", strict=False),
    )


def _parse_seconds(
    timestamps: pl.Series, texts: pl.Series, days: pl.Series | None, date_order: str | None
) -> pl.Series | None:
    """Convert `texts`, the `timestamps` without time zones, to seconds. `days` are their dates, if they have any."""
    if timestamps.dtype == pl.Duration:
        return timestamps.dt.total_microseconds() / _MICROSECONDS_PER_SECOND
    iso_times, _ = _parse_iso_datetimes(texts)
    if iso_times.count() == texts.count():
        return iso_times.dt.epoch("us") / _MICROSECONDS_PER_SECOND
    numbers = texts.cast(pl.Float64, strict=False)
    if numbers.is_finite().sum() == texts.count():
        if days is None:
            # Small numbers are offsets in a recording. Large ones have an unknown unit.
            return numbers if (numbers < _UNIX_SECONDS_RANGE[0]).all() else None
        if numbers.is_between(*_EXCEL_SERIAL_RANGE).all():
            return numbers * _SECONDS_PER_DAY if (numbers % 1 > 0).any() else None
        unix_seconds = (numbers / ticks_per_second for ticks_per_second in _UNIX_TICKS_PER_SECOND)
        return next((seconds for seconds in unix_seconds if seconds.is_between(*_UNIX_SECONDS_RANGE).all()), None)
    candidates = parse_timestamp_candidates(texts, date_order) if texts.str.contains(r"\d:\d\d").any() else []
    if days is not None:
        return min(
            candidates, key=lambda seconds: (seconds // _SECONDS_PER_DAY != days.to_physical()).sum(), default=None
        )
    # If the order of day and month is ambiguous, the order with the shortest span gives the plausible durations.
    return min(candidates, key=lambda seconds: (seconds - seconds.min()).sum(), default=None)


def _parse_times_without_dates(table: Table, seconds: pl.Series) -> pl.Series:
    """Convert the `time` column to seconds. A step of over half a day is taken to cross midnight."""
    try:
        day_seconds = parse_minutes(table, "time") * _SECONDS_PER_MINUTE + seconds
    except InputError:
        # Not times of day, but offsets in a recording, such as 45:10.
        fields = table.frame["time"].str.extract_groups(r"^(\d+):(\d\d)").struct.unnest().cast(pl.Float64)
        return (fields["1"] * 60 + fields["2"]) * _SECONDS_PER_MINUTE + seconds
    differences = day_seconds.forward_fill().diff().fill_null(0)
    is_next_day = differences < -_SECONDS_PER_DAY // 2
    is_previous_day = differences > _SECONDS_PER_DAY // 2
    day_offsets = (is_next_day.cast(pl.Int64) - is_previous_day.cast(pl.Int64)).cum_sum()
    return day_seconds + _SECONDS_PER_DAY * day_offsets
