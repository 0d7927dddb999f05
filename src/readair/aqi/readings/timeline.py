"""The station, date and time of each row, and the sampling period of a table."""

import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from readair.aqi.readings.columns import DATE_PART_ROLES, Columns
from readair.aqi.readings.options import ReadOptions
from readair.aqi.readings.sources import PLAIN_SOURCE, Period
from readair.aqi.readings.timezones import UTC, convert_timezone, parse_timezone, parse_utc_offsets
from readair.array_types import IntArray
from readair.errors import InputError, format_option
from readair.io.conversion import cast_to_text
from readair.io.datetime_parsing import parse_date_parts, parse_dates, parse_minutes
from readair.io.distinct_texts import DistinctTexts
from readair.io.headers import fold_column_name
from readair.io.table import Table

__all__ = [
    "HOURS_PER_DAY",
    "MINUTES_PER_DAY",
    "MINUTES_PER_HOUR",
    "Period",
    "Timeline",
    "assign_station_ids",
    "get_station_names",
    "parse_timeline",
]

logger = logging.getLogger(__name__)

HOURS_PER_DAY = 24
MINUTES_PER_HOUR = 60
MINUTES_PER_DAY = HOURS_PER_DAY * MINUTES_PER_HOUR

_MIN_MONTHLY_DATES = 6
_MIN_MONTH_DAYS = 28
_MAX_MONTH_DAYS = 31
_PATTERN_SAMPLE_ROWS = 5
_DATE_PATTERN = r"\d{4}|\d[-/.]\w+[-/.]\d"
# By date order, the dates that cannot have it.
_CONTRADICTING_PATTERNS = {"mdy": r"^\s*(?:1[3-9]|[23]\d)[-/.]", "dmy": r"^\s*\d\d?[-/.](?:1[3-9]|[23]\d)[-/.]"}
# Seconds or milliseconds since 1970, from 2001 to 2030. A date and hour such as 2021031413 starts with 19 or 20.
_UNIX_TIME_PATTERN = r"^\s*(1[0-8]\d{8})(?:\d{3})?\s*$"
_UTC_HEADER_PATTERN = re.compile("utc|gmt")
_LOCAL_HEADER_PATTERN = re.compile(r"local|\bls?t\b")
_MISSING_STATION_NAMES = ["", "NA", "NaN"]
# An hour key is station * stride + hour, so a station's hours are consecutive and no window spans two stations.
_STATION_KEY_STRIDE = HOURS_PER_DAY << 23
_DAY_KEY_OFFSET = 1 << 22  # Keeps the day number positive for dates before 1970.


@dataclass(frozen=True)
class Timeline:
    """The station and time of each row. Each series has one element per row.

    Attributes:
        stations: Station ids, from 0.
        days: Dates. All are null if the table has no dates.
        minutes: Minutes since midnight, or null.
        period: Whether a row describes a day or an hour.
        timezone: The time zone of hourly rows, or None if it is the station's local time or is unknown.
    """

    stations: pl.Series
    days: pl.Series
    minutes: pl.Series
    period: Period
    timezone: str | None = None

    @property
    def is_dated(self) -> bool:
        """Whether any row has a date."""
        return self.days.count() > 0

    def compute_hour_keys(self) -> IntArray:
        """Compute a key per row that identifies its station and hour. `key // 24` identifies its station and day."""
        day_numbers = self.days.to_physical().cast(pl.Int64).fill_null(-_DAY_KEY_OFFSET) + _DAY_KEY_OFFSET
        hours = self.minutes.fill_null(0) // MINUTES_PER_HOUR
        return (self.stations.cast(pl.Int64) * _STATION_KEY_STRIDE + day_numbers * HOURS_PER_DAY + hours).to_numpy()

    def __getitem__(self, rows: IntArray) -> Timeline:
        """Select rows by index."""
        return Timeline(self.stations[rows], self.days[rows], self.minutes[rows], self.period, self.timezone)


def parse_timeline(table: Table, columns: Columns, required_mask: pl.Series, options: ReadOptions) -> Timeline:
    """Parse the station, date and time of each row.

    Args:
        table: The table.
        columns: The roles of its columns.
        required_mask: The rows that must have a valid date and time. Others, such as a footnote, may lack them.
        options: Supplies `period` and `date_order`, which are inferred if they are None, and `timezone`.

    Raises:
        InputError: A required row has no valid date or time, or `period` is None and the rows are monthly.
    """
    period = options.period
    table = _convert_unix_times(table, columns)
    timestamps, time_column = _parse_date_columns(table, columns, required_mask, period, options.date_order)
    days = timestamps["day"]
    minutes = parse_minutes(table, time_column, required_mask) if time_column else timestamps["minute"]
    _validate_no_missing(table, days, required_mask, "date")
    if time_column:
        _validate_no_missing(table, minutes, required_mask, "hour")
    if not columns.source.is_time_ending:
        days, minutes = _normalize_hour_24(days, minutes)
    stations = assign_station_ids(table, columns)
    if period is None:
        period = "hourly" if "hour" in columns.by_role or _is_hourly(stations, days, minutes) else "daily"
        if period == "daily" and _is_monthly(days):
            raise _build_monthly_error(table)
    timeline = Timeline(stations, days, minutes, period)
    if period == "daily" or not (timeline.is_dated and minutes.count()):
        if options.timezone:
            logger.warning(
                "%s: the rows have no date and hour, so %s is ignored.", table.name, format_option("timezone")
            )
        return timeline
    if columns.source.is_time_ending:
        timeline = _shift_to_interval_start(timeline)
    clock_column = time_column or _find_date_column(table, columns)
    assert clock_column is not None
    return _apply_timezone(table, columns, timeline, clock_column, options.timezone)


def get_station_names(table: Table, columns: Columns, rows: IntArray | slice = slice(None)) -> list[pl.Series]:
    """Return each station column as stripped text, for `rows` or for all rows.

    In a plain table, empty cells are filled from the row above, because a spreadsheet saves a merged cell in its first
    row only.
    """
    if not isinstance(rows, slice):
        cells = [_strip_station_names(cast_to_text(table.frame[name][rows])) for name in columns.stations]
        if not any(column.has_nulls() for column in cells):  # Only an empty cell depends on the other rows.
            return cells
    return [column[rows] for column in _map_station_names(table, columns, lambda names: names)]


def _strip_station_names(texts: pl.Series) -> pl.Series:
    """Strip whitespace, and replace the texts that mean a missing name with null."""
    return texts.str.strip_chars().replace(_MISSING_STATION_NAMES, None)


def _map_station_names(
    table: Table, columns: Columns, convert: Callable[[pl.Series], pl.Series]
) -> Iterator[pl.Series]:
    """Yield `get_station_names` of all rows, with `convert` applied to the distinct names. It must keep nulls."""
    for column_name in columns.stations:
        distinct = DistinctTexts(table.frame[column_name])
        values = distinct.broadcast(convert(_strip_station_names(distinct.texts)))
        yield values.forward_fill().backward_fill() if columns.source is PLAIN_SOURCE and values.has_nulls() else values


def _parse_date_columns(
    table: Table, columns: Columns, required_mask: pl.Series, period: Period | None, date_order: str | None
) -> tuple[pl.DataFrame, str | None]:
    """Return a frame of `day` and `minute`, and the name of a separate time column that overrides `minute`."""
    roles = columns.by_role
    date_column = _find_date_column(table, columns)
    time_column = _find_time_column(table, columns, date_column)
    part_columns = [roles[role] for role in DATE_PART_ROLES if role in roles]
    has_all_parts = len(part_columns) == len(DATE_PART_ROLES)
    # Without a time column, a full date column has priority over the parts, because it can include the time.
    if has_all_parts and ("date" not in roles or time_column or roles["date"] in part_columns):
        return parse_date_parts(table, part_columns, required_mask), time_column or roles.get("time")
    if date_column:
        date_order = date_order or _get_source_date_order(table, columns, date_column)
        return parse_dates(table, date_column, date_order, required_mask), time_column
    if len(part_columns) == len(DATE_PART_ROLES) - 1 and period is None:
        raise _build_monthly_error(table)
    row_count = table.frame.height
    timestamps = pl.select(
        day=pl.repeat(None, row_count, dtype=pl.Date), minute=pl.repeat(None, row_count, dtype=pl.Int32)
    )
    return timestamps, time_column


def _find_date_column(table: Table, columns: Columns) -> str | None:
    """Return the column of full dates. A `time` or `day` column may hold dates, only that part, or a counter."""
    if "date" in columns.by_role:
        return columns.by_role["date"]
    candidates = (columns.by_role.get(role) for role in ("time", "day"))
    return next((name for name in candidates if _matches_pattern(table, name, _DATE_PATTERN)), None)


def _find_time_column(table: Table, columns: Columns, date_column: str | None) -> str | None:
    """Return the column, other than `date_column`, that holds the time of day."""
    if "hour" in columns.by_role:
        return columns.by_role["hour"]
    time_column = columns.by_role.get("time")
    if time_column != date_column and (date_column or _matches_pattern(table, time_column, ":")):
        return time_column
    return None


def _matches_pattern(table: Table, column: str | None, pattern: str) -> bool:
    """Return whether any of the first non-null cells of `column` contains `pattern`."""
    if column is None:
        return False
    return cast_to_text(table.frame[column].drop_nulls().head(_PATTERN_SAMPLE_ROWS)).str.contains(pattern).any()


def _get_source_date_order(table: Table, columns: Columns, date_column: str) -> str | None:
    """Return the date order of the source, unless a spreadsheet saved the file in the other order."""
    date_order = columns.source.date_order
    if date_order is None:
        return None
    is_contradicted = cast_to_text(table.frame[date_column]).str.contains(_CONTRADICTING_PATTERNS[date_order]).any()
    return None if is_contradicted else date_order


def _convert_unix_times(table: Table, columns: Columns) -> Table:
    """Convert a date or time column of Unix times to timestamps in UTC."""
    name = columns.by_role.get("date") or columns.by_role.get("time")
    if name is None or not _matches_pattern(table, name, _UNIX_TIME_PATTERN):
        return table
    seconds = cast_to_text(table.frame[name]).str.extract(_UNIX_TIME_PATTERN).cast(pl.Int64, strict=False)
    timestamps = pl.from_epoch(seconds).dt.replace_time_zone(UTC).alias(name)
    return replace(table, frame=table.frame.with_columns(timestamps))


def _get_timestamps(timeline: Timeline) -> pl.Series:
    """Return the date and time of each row as a naive timestamp."""
    minutes = timeline.days.to_physical().cast(pl.Int64) * MINUTES_PER_DAY + timeline.minutes.fill_null(0)
    return pl.from_epoch(minutes * 60)


def _set_timestamps(timeline: Timeline, timestamps: pl.Series) -> Timeline:
    """Return `timeline` with the dates and times of `timestamps`."""
    minutes = timestamps.dt.hour().cast(pl.Int32) * MINUTES_PER_HOUR + timestamps.dt.minute()
    return replace(timeline, days=timestamps.dt.date(), minutes=minutes)


def _shift_to_interval_start(timeline: Timeline) -> Timeline:
    """Subtract the sampling interval from times that are the end of their interval."""
    minutes_of_hour = np.sort((timeline.minutes % MINUTES_PER_HOUR).drop_nulls().unique().to_numpy())
    interval = np.diff(minutes_of_hour, append=minutes_of_hour[0] + MINUTES_PER_HOUR).min()
    return _set_timestamps(timeline, _get_timestamps(timeline).dt.offset_by(f"-{interval}m"))


def _apply_timezone(
    table: Table, columns: Columns, timeline: Timeline, clock_column: str, timezone: str | None
) -> Timeline:
    """Convert the times to `timezone`. If that is None, only record the zone that the table states."""
    header = fold_column_name(f"{columns.by_role.get('date', '')} {clock_column}")
    source_zone = UTC if _UTC_HEADER_PATTERN.search(header) else columns.source.timezone
    if timezone is None:
        offsets = parse_utc_offsets(table.frame[clock_column].head(_PATTERN_SAMPLE_ROWS)).drop_nulls()
        is_local = bool(_LOCAL_HEADER_PATTERN.search(header) or (offsets != 0).any())
        return replace(timeline, timezone=None if is_local else UTC if len(offsets) else source_zone)
    offsets = parse_utc_offsets(table.frame[clock_column])
    if not offsets.count() and _LOCAL_HEADER_PATTERN.search(header):
        logger.warning("%s: the times are already local, so %s is ignored.", table.name, format_option("timezone"))
        return timeline
    timestamps = convert_timezone(_get_timestamps(timeline), offsets, source_zone or UTC, parse_timezone(timezone))
    return replace(_set_timestamps(timeline, timestamps), timezone=timezone)


def _validate_no_missing(table: Table, values: pl.Series, required_mask: pl.Series, field_name: str) -> None:
    """Raise `InputError` if a required row is null in `values`, unless all rows are."""
    missing_rows = (values.is_null() & required_mask).arg_true()
    if values.count() and len(missing_rows):
        raise InputError(
            f"this row has readings and no {field_name}.",
            location=table.format_location(missing_rows[0]),
            hint=f"Add the {field_name}, or delete the row.",
        )


def _normalize_hour_24(days: pl.Series, minutes: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Map times that include 24:00 to the range 00:00 to 23:59."""
    if minutes.max() != MINUTES_PER_DAY:
        return days, minutes
    if minutes.min() == 0:
        # 24:00 is midnight of the next day.
        return (days.to_physical() + minutes // MINUTES_PER_DAY).cast(pl.Date), minutes % MINUTES_PER_DAY
    # Hours from 1 to 24 are labeled by their end, and all belong to the same day.
    return days, (minutes - MINUTES_PER_HOUR).clip(0)


def assign_station_ids(table: Table, columns: Columns) -> pl.Series:
    """Return each row's station id. Names that differ only in letter case or character width have the same id."""
    station_ids = np.zeros(table.frame.height, np.int64)
    for name_ranks in _map_station_names(table, columns, _rank_station_names):
        ranks = name_ranks.fill_null(0).to_numpy()
        station_ids = _compute_dense_ranks(station_ids * (int(ranks.max(initial=0)) + 1) + ranks)
    return pl.Series(station_ids.astype(np.uint32))


def _rank_station_names(names: pl.Series) -> pl.Series:
    """Rank names from 1 in sorted order, ignoring letter case and character width."""
    return names.str.normalize("NFKC").str.to_lowercase().rank("dense")


def _compute_dense_ranks(keys: IntArray) -> IntArray:
    """Replace non-negative keys with their ranks from 0, without gaps."""
    if keys.max(initial=0) > len(keys):
        return np.unique(keys, return_inverse=True)[1]
    # A lookup table needs no sort.
    return (np.cumsum(np.bincount(keys) > 0) - 1)[keys]


def _is_hourly(stations: pl.Series, days: pl.Series, minutes: pl.Series) -> bool:
    """Infer whether rows are hourly. Daily rows often have a time of day, but not two on one station and day."""
    if not minutes.max():
        return False
    if days.drop_nulls().n_unique() == 1:
        return True
    frame = pl.DataFrame({"station": stations, "day": days, "minute": minutes.fill_null(0)})
    # More than two distinct times of day is sufficient evidence, and is faster to check than duplicate days.
    if frame["minute"].n_unique() > 2:
        return True
    # The second count is of days that start at 23:00, for two adjacent hours on either side of midnight.
    shifted_day = pl.col("day").to_physical() + (pl.col("minute") >= MINUTES_PER_DAY - MINUTES_PER_HOUR)
    return frame.n_unique() > min(frame.n_unique(["station", "day"]), frame.select("station", shifted_day).n_unique())


def _is_monthly(days: pl.Series) -> bool:
    """Infer whether the dates are one month apart."""
    day_numbers = days.drop_nulls().unique().sort().to_physical().to_numpy()
    if len(day_numbers) < _MIN_MONTHLY_DATES:
        return False
    gaps = np.diff(day_numbers)
    return bool(gaps.min() >= _MIN_MONTH_DAYS and np.median(gaps) <= _MAX_MONTH_DAYS)


def _build_monthly_error(table: Table) -> InputError:
    """Build the error for a table of monthly rows."""
    return InputError(
        "the rows are monthly, and the AQI is defined only for a day or an hour.",
        location=table.name,
        hint=f"Use daily or hourly readings, or pass {format_option('period', 'daily')} if each row is a single day.",
    )
