"""The time of each turn, and the selection of conversations by the time of their first turn."""

import logging
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Self

import polars as pl

from readair.dialog.formats import Transcript
from readair.dialog.formats.timestamps import parse_timestamp_times
from readair.errors import InputError, format_option

logger = logging.getLogger(__name__)

type TimeBound = str | date | None


@dataclass(frozen=True)
class TimeRange:
    """An inclusive range of wall-clock times. None means that the range is open at that end."""

    start: datetime | None = None
    end: datetime | None = None

    @classmethod
    def parse(cls, start: TimeBound, end: TimeBound) -> Self:
        """Parse dates, datetimes or their ISO 8601 strings. A date as `end` includes that whole day.

        Raises:
            InputError: A bound is not a date, or `start` is after `end`.
        """
        time_range = cls(_parse_bound("start", start, time.min), _parse_bound("end", end, time.max))
        if time_range.start and time_range.end and time_range.start > time_range.end:
            raise InputError(f"{format_option('start', str(start))} is after {format_option('end', str(end))}.")
        return time_range

    @property
    def is_bounded(self) -> bool:
        """Whether the range has a start or an end."""
        return bool(self.start or self.end)

    def contains(self, times: pl.Series) -> pl.Series:
        """Return whether each of `times` is in the range. A null time is in an unbounded range only."""
        return times.is_between(self.start or datetime.min, self.end or datetime.max).fill_null(not self.is_bounded)


def read_turn_times(transcript: Transcript, date_order: str | None) -> pl.DataFrame:
    """Return the columns `time` and `seconds` of `parse_timestamp_times`, for each row of `transcript`."""
    nulls = pl.repeat(None, transcript.frame.height, dtype=pl.String, eager=True)
    times = parse_timestamp_times(nulls if transcript.timestamps is None else transcript.timestamps, date_order)
    if not times["time"].count():
        try:
            transcript.parse_days(date_order)
        except InputError as error:
            logger.warning("%s: the dates are not used: %s %s", error.location, error.message, error.hint)
    if {"prompt", "transcript"}.isdisjoint(transcript.description.fields):
        return times
    # The turns of one source row share its timestamp, so only the times within a transcript give durations.
    return times.with_columns(parse_timestamp_times(transcript.frame.get_column("turn_time", default=nulls))["seconds"])


def require_dates(times: pl.Series, option: str) -> None:
    """Raise `InputError` if all `times` are null. `option` is the parameter that needs them."""
    if not times.count():
        raise InputError(
            f"{format_option(option)} needs dates, and the input has none that can be read.",
            hint=f"Set {format_option('order_column')} to the column of times, or {format_option('date_order')} for "
            "dates such as 01/02/2026.",
        )


def _parse_bound(option: str, value: TimeBound, default_time: time) -> datetime | None:
    """Convert one bound to a datetime without a time zone. A date gets `default_time`."""
    if not isinstance(value, date | None):
        text = str(value).strip()
        try:
            value = datetime.fromisoformat(text) if len(text) > len("2026-05-31") else date.fromisoformat(text)
        except ValueError:
            raise InputError(
                f"{format_option(option)} must be a date or a time, got {text[:40]!r}.",
                hint="Write it as 2026-05-31 or 2026-05-31T14:05.",
            ) from None
    if value is None:
        return None
    return value.replace(tzinfo=None) if isinstance(value, datetime) else datetime.combine(value, default_time)
