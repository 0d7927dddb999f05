"""One pollutant's hourly values, and their means over windows of hours.

The windows are computed on sorted hour keys and not with polars' rolling functions, because a window may end at an
hour that has no row, and each standard has its own completeness rules.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from readair.aqi.ozone_nowcast import MAX_CARRIED_HOURS, compute_ozone_nowcast
from readair.aqi.pollutants import (
    convert_units,
    get_averaging_hours,
    get_pollutant,
)
from readair.aqi.readings.timeline import HOURS_PER_DAY
from readair.aqi.standards import Standard
from readair.array_types import FloatArray, IntArray

SHORT_WINDOW_HOURS = 8
_MIN_SHORT_WINDOW_HOURS = 6
_MAX_LAG_COUNT = HOURS_PER_DAY + SHORT_WINDOW_HOURS  # The hours that all windows of one day can span.
_NOWCAST_HOURS = 12
_NOWCAST_RECENT_HOURS = 3
_NOWCAST_MIN_RECENT_HOURS = 2
_NOWCAST_MIN_WEIGHT = 0.5
_MEAN_DECIMALS = 7  # Rounding removes the floating-point error of a sum, which could change a sub-index by 1.


@dataclass(frozen=True)
class HourlySeries:
    """The hourly values of one measure at all stations, without missing hours.

    Attributes:
        keys: Sorted, unique keys of `Timeline.compute_hour_keys`, of shape (hour_count,).
        values: The value at each key, of shape (hour_count,).
    """

    keys: IntArray
    values: FloatArray

    @classmethod
    def from_rows(cls, keys: IntArray, values: FloatArray, standard: Standard) -> Self:
        """Average the rows of each hour, ignoring the values that are missing under `standard`."""
        is_valid = ~np.isnan(values) if standard.negative_is_zero else values >= 0
        # A stable sort takes about linear time if each station's rows are in order.
        rows = np.argsort(keys, kind="stable")
        rows = rows[is_valid[rows]]
        keys, values = keys[rows], values[rows]
        if (keys[1:] > keys[:-1]).all():
            return cls(keys, values)
        unique_keys, key_indices = np.unique(keys, return_inverse=True)
        return cls(unique_keys, np.bincount(key_indices, values) / np.bincount(key_indices))

    def get_values(self, keys: IntArray) -> FloatArray:
        """Return the value at each of `keys`, or NaN for a missing hour."""
        return next(self._iter_lags(keys, 1))

    def compute_rolling_mean(self, end_keys: IntArray, window_hours: int, standard: Standard) -> FloatArray:
        """Compute the mean of the 8 or 24 hours that end at each of `end_keys`, or NaN if too few have a value."""
        return self._compute_window_means(end_keys, window_hours, 1, standard).ravel()

    def compute_mean_lower_bound(self, end_keys: IntArray, window_hours: int, window_count: int = 1) -> FloatArray:
        """Compute the highest mean of the last `window_count` windows, with 0 for missing hours, or NaN if all are."""
        totals, counts = self._sum_windows(end_keys, window_hours, window_count)
        means = np.where(counts > 0, totals / window_hours, np.nan)
        return np.asarray(np.fmax.reduce(means).round(_MEAN_DECIMALS))

    def compute_daily_lower_bounds(
        self, start_keys: IntArray, measure: str, standard: Standard, *, is_averaged: bool = False
    ) -> FloatArray:
        """Compute the lowest daily value that the measured hours allow. The arguments are as for daily values."""
        window_hours = 1 if is_averaged else get_averaging_hours(measure) or 1
        end_hours = _get_window_end_hours(measure, standard)
        return self.compute_mean_lower_bound(start_keys + end_hours[-1], window_hours, len(end_hours))

    def compute_ozone_nowcast(self, end_keys: IntArray, unit: str) -> FloatArray:
        """Compute the EPA's ozone NowCast at each of `end_keys`, for values in `unit`."""
        nowcasts_ppb = compute_ozone_nowcast(self.keys, convert_units(self.values, "o3", unit, "ppb"))
        nowcast_series = HourlySeries(self.keys, convert_units(nowcasts_ppb, "o3", "ppb", unit))
        nowcasts = np.full(len(end_keys), np.nan)
        for values in nowcast_series._iter_lags(end_keys, MAX_CARRIED_HOURS + 1):
            nowcasts = fill_missing(nowcasts, values)
        return nowcasts.round(_MEAN_DECIMALS)

    def compute_nowcast(self, end_keys: IntArray) -> FloatArray:
        """Compute the EPA's NowCast: a 12-hour weighted mean whose weights decay faster when the values vary more."""
        minimums = np.full(len(end_keys), np.nan)
        maximums = np.full(len(end_keys), np.nan)
        recent_counts = np.zeros(len(end_keys))
        for lag, values in enumerate(self._iter_lags(end_keys, _NOWCAST_HOURS)):
            minimums = np.fmin(minimums, values)
            maximums = np.fmax(maximums, values)
            if lag < _NOWCAST_RECENT_HOURS:
                recent_counts += ~np.isnan(values)
        decay = np.fmax(minimums / np.where(maximums > 0, maximums, np.nan), _NOWCAST_MIN_WEIGHT)
        totals = np.zeros(len(end_keys))
        total_weights = np.zeros(len(end_keys))
        for lag, values in enumerate(self._iter_lags(end_keys, _NOWCAST_HOURS)):
            weights = decay**lag
            totals += weights * np.nan_to_num(values)
            total_weights += weights * ~np.isnan(values)
        is_complete = recent_counts >= _NOWCAST_MIN_RECENT_HOURS
        return (totals / np.where(is_complete, total_weights, np.nan)).round(_MEAN_DECIMALS)

    def compute_daily_values(
        self, start_keys: IntArray, measure: str, standard: Standard, *, is_averaged: bool = False
    ) -> FloatArray:
        """Compute each day's mean (for a 24-hour measure), or its maximum 1-hour value or 8-hour mean.

        Args:
            start_keys: The key of each day's first hour, of shape (day_count,).
            measure: The daily measure to compute.
            standard: Supplies the windows and the completeness rules.
            is_averaged: Whether `values` are already rolling 8-hour means.

        Returns:
            Array of shape (day_count,); NaN for a day with too few hours.
        """
        window_hours = get_averaging_hours(measure)
        end_hours = _get_window_end_hours(measure, standard)
        if window_hours == HOURS_PER_DAY:
            return self.compute_rolling_mean(start_keys + end_hours[0], HOURS_PER_DAY, standard)
        is_short_window = window_hours == SHORT_WINDOW_HOURS
        end_keys = start_keys + end_hours[-1]
        if is_short_window and not is_averaged:
            values = self._compute_window_means(end_keys, SHORT_WINDOW_HOURS, len(end_hours), standard)
        else:
            values = np.array(list(self._iter_lags(end_keys, len(end_hours))))
        maximums = np.fmax.reduce(values)
        counts = np.count_nonzero(~np.isnan(values), axis=0)
        min_count = standard.min_hours_per_day if len(end_hours) == HOURS_PER_DAY else standard.min_windows_per_day
        is_valid = counts >= min_count
        if is_short_window:
            # The missing windows could only raise a maximum that already exceeds the limit.
            is_valid |= maximums > standard.get_concentration(measure, standard.limit_index)
        return np.where(is_valid, maximums, np.nan).round(_MEAN_DECIMALS)

    def _compute_window_means(
        self, end_keys: IntArray, window_hours: int, window_count: int, standard: Standard
    ) -> FloatArray:
        """Compute the mean of each window of `_sum_windows`, or NaN if too few of its hours have a value."""
        totals, counts = self._sum_windows(end_keys, window_hours, window_count)
        min_count = _MIN_SHORT_WINDOW_HOURS if window_hours == SHORT_WINDOW_HOURS else standard.min_hours_per_day
        return (totals / np.where(counts >= min_count, counts, np.nan)).round(_MEAN_DECIMALS)

    def _sum_windows(
        self, end_keys: IntArray, window_hours: int, window_count: int
    ) -> tuple[FloatArray, NDArray[np.uint8]]:
        """Sum and count values, with shape (window_count, key_count). Row i's windows end i hours before `end_keys`."""
        totals = np.zeros((window_count, len(end_keys)))
        counts = np.zeros(totals.shape, np.uint8)
        for lag, values in enumerate(self._iter_lags(end_keys, window_hours + window_count - 1)):
            is_missing = np.isnan(values)
            values[is_missing] = 0
            windows = slice(max(lag - window_hours + 1, 0), lag + 1)
            totals[windows] += values
            counts[windows] += ~is_missing
        return totals, counts

    def _iter_lags(self, end_keys: IntArray, lag_count: int) -> Iterator[FloatArray]:
        """Yield the values at `end_keys`, at one hour before them, and so on, with NaN for a missing hour."""
        assert lag_count <= _MAX_LAG_COUNT
        keys, positions, dense_values = self._dense_layout
        previous_indices = np.searchsorted(keys, end_keys, side="right") - 1
        end_positions = positions[previous_indices] + (end_keys - keys[previous_indices]).clip(max=_MAX_LAG_COUNT)
        for lag in range(lag_count):
            yield dense_values[end_positions - lag]

    @cached_property
    def _dense_layout(self) -> tuple[IntArray, IntArray, FloatArray]:
        """The keys, their positions, and an array of consecutive hours in which long gaps are shortened.

        The first key is a sentinel without a value, so that every hour follows a key.
        """
        keys = np.append(-2 * _MAX_LAG_COUNT, self.keys)
        positions = np.append(0, np.diff(keys).clip(max=_MAX_LAG_COUNT + 1).cumsum())
        dense_values = np.full(positions[-1] + _MAX_LAG_COUNT + 1, np.nan)
        dense_values[positions[1:]] = self.values
        return keys, positions, dense_values


def _get_window_end_hours(measure: str, standard: Standard) -> range:
    """Return the hours of the day, from 0, at which the windows of a daily measure end."""
    window_hours = get_averaging_hours(measure)
    if window_hours == SHORT_WINDOW_HOURS:
        first_hour, last_hour = standard.window_ends[get_pollutant(measure)]
        return range(first_hour, last_hour + 1)
    return range((window_hours or 1) - 1, HOURS_PER_DAY)


def fill_missing(values: FloatArray | None, substitutes: FloatArray) -> FloatArray:
    """Return `values` with `substitutes` in place of NaN, or `substitutes` if `values` is None."""
    return substitutes if values is None else np.where(np.isnan(values), substitutes, values)
