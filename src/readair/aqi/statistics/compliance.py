"""Comparison of each station's years with limit values."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from readair.aqi.pollutants import convert_units
from readair.aqi.readings.timeline import HOURS_PER_DAY
from readair.aqi.statistics.grouped_values import GroupedValues
from readair.aqi.statistics.limits import Limit, LimitEdition, LimitFamily
from readair.aqi.statistics.series import PollutantSeries
from readair.array_types import BoolArray, FloatArray, IntArray

_COMMON_YEAR_DAYS = 365
_QUARTER_DAYS = np.array([90, 91, 92, 92])
_PEAK_SEASON_MONTHS = 6
_MIN_PEAK_SEASON_DAYS = 137  # 75% of six months.
_AVERAGED_YEARS = 3
_PERCENTILE_DECIMALS = 2
_RESULT_SCHEMA = {
    "value": pl.Float64,
    "met": pl.Boolean,
    "complete": pl.Boolean,
    "exceedance_days": pl.Int64,
    "percentile": pl.Float64,
    "percentile_value": pl.Float64,
    "three_year_value": pl.Float64,
    "three_year_met": pl.Boolean,
}
_SCHEMA = {
    "group": pl.Int64,
    "pollutant": pl.String,
    "limits": pl.String,
    "statistic": pl.String,
    "unit": pl.String,
    "allowed": pl.Float64,
    "measure": pl.String,
    "is_long_term": pl.Boolean,
    "concentration": pl.Float64,
    **_RESULT_SCHEMA,
}


def check_limits(
    series: PollutantSeries, family: LimitFamily, editions: list[tuple[LimitEdition, BoolArray]]
) -> pl.DataFrame:
    """Compare one pollutant with each of its limits.

    Args:
        series: The concentrations.
        family: Supplies the units of the limits and the rules for a complete year.
        editions: Each edition to apply, with a mask of shape (group_count,) of the groups to which it applies.

    Returns:
        One row per group and limit, with the columns of `_SCHEMA`. If the table lacks the measure of a limit, the
        columns of `_RESULT_SCHEMA` are null.
    """
    frames = [pl.DataFrame(schema=_SCHEMA)]
    for edition, group_mask in editions:
        for stated_limit in edition.limits:
            if stated_limit.pollutant != series.pollutant:
                continue
            value = convert_units(
                np.array(float(stated_limit.value)), series.pollutant, family.units[series.pollutant], series.unit
            )
            limit = replace(stated_limit, value=float(value))
            is_count = limit.statistic == "exceedances"
            frame = series.days.group_frame.select(
                "group",
                pollutant=pl.lit(series.pollutant),
                limits=pl.lit(edition.title),
                statistic=pl.lit(limit.format_statistic(series.unit)),
                unit=pl.lit(("hours" if limit.is_hourly else "days") if is_count else series.unit),
                allowed=pl.lit(limit.allowed if is_count else limit.value, pl.Float64),
                measure=pl.lit(limit.measure),
                is_long_term=limit.is_long_term,
                concentration=limit.value,
            )
            if series.hourly_values is not None or (series.has_measure(limit.measure) and not limit.is_hourly):
                frame = frame.hstack(_LimitCheck(series, limit, edition, family).build_results())
            frames.append(frame.filter(group_mask))
    return pl.concat(frames, how="diagonal_relaxed")


def find_complete_years(series: PollutantSeries, measure: str, family: LimitFamily, groups: GroupedValues) -> BoolArray:
    """Return a mask of the groups that have enough data under the rules of `family`.

    Args:
        series: The concentrations.
        measure: The daily measure whose valid days are counted.
        family: Supplies the rules.
        groups: The daily or hourly values that `family.min_year_capture` applies to.
    """
    is_complete = series.get_daily_groups(measure).counts >= family.min_days_per_year
    is_complete &= groups.counts >= family.min_year_capture * _count_periods(series, groups)
    if family.min_quarter_capture:
        daily_values = series.get_daily_values(measure)
        quarter_counts = _sum_quarters(series.days.sum_by_month(daily_values)[1])
        scheduled_counts = _QUARTER_DAYS // _infer_sampling_intervals(series, daily_values, family)[:, None]
        quarters = np.array(family.required_quarters.get(series.pollutant, [1, 2, 3, 4])) - 1
        is_complete &= (quarter_counts >= family.min_quarter_capture * scheduled_counts)[:, quarters].all(axis=1)
    return is_complete


@dataclass(frozen=True)
class _LimitCheck:
    """One limit, in the unit of `series`, applied to every group. Each array has shape (group_count,)."""

    series: PollutantSeries
    limit: Limit
    edition: LimitEdition
    family: LimitFamily

    def build_results(self) -> pl.DataFrame:
        """Build the columns of `_RESULT_SCHEMA` that apply to the limit."""
        limit = self.limit
        groups = self._get_groups()
        is_complete = find_complete_years(self.series, limit.measure, self.family, groups)
        columns: dict[str, object]
        if limit.is_long_term:
            values = self._compute_long_term_mean(groups)
            # The lowest possible annual mean has 0 for every missing value.
            lowest_means = groups.means * groups.counts / _count_periods(self.series, groups)
            is_violated = self._exceeds_limit(lowest_means) & (limit.statistic == "mean")
            if limit.statistic == "peak_season_mean":
                is_violated = self._exceeds_limit(values)  # Further months could only raise the peak.
            columns = {}
        else:
            values, is_violated, columns = self._check_short_term(groups)
        is_met = ~self._exceeds_limit(values) & ~is_violated
        is_known = is_violated | (is_complete & ~np.isnan(values))
        columns |= {"value": values, "met": _build_verdicts(is_met, is_known), "complete": is_complete}
        if limit.is_three_year:
            means = self._average_three_years(np.where(is_complete, values, np.nan))
            columns["three_year_value"] = means
            columns["three_year_met"] = _build_verdicts(~self._exceeds_limit(means), ~np.isnan(means))
        return pl.DataFrame(columns, nan_to_null=True)

    def _get_groups(self) -> GroupedValues:
        """Return the hourly or daily values that the statistic summarizes."""
        if self.limit.statistic == "mean":
            return self.series.mean_groups
        return self.series.hourly_groups if self.limit.is_hourly else self.series.get_daily_groups(self.limit.measure)

    def _exceeds_limit(self, statistics: FloatArray) -> BoolArray:
        """Compare values of the limit's statistic with the limit."""
        if self.limit.statistic == "exceedances":
            return statistics > self.limit.allowed
        return self.limit.round_concentrations(statistics) > self.limit.value

    def _compute_long_term_mean(self, groups: GroupedValues) -> FloatArray:
        """Compute the annual mean, the mean of the quarterly means, or the highest mean of six consecutive months."""
        if self.limit.statistic == "mean":
            return groups.means
        totals, counts = self.series.days.sum_by_month(self.series.get_daily_values(self.limit.measure))
        if self.limit.statistic == "quarterly_mean":
            quarter_counts = _sum_quarters(counts)
            quarter_means = _sum_quarters(totals) / quarter_counts.clip(1)
            sampled_counts = np.count_nonzero(quarter_counts, axis=1)
            return np.asarray(quarter_means.sum(axis=1) / np.where(sampled_counts > 0, sampled_counts, np.nan))
        # A season may wrap from December to January of the same year, as the southern summer does.
        season_totals, season_counts = (
            sliding_window_view(np.hstack([array, array]), _PEAK_SEASON_MONTHS, axis=1).sum(axis=2)
            for array in (totals, counts)
        )
        season_means = season_totals / np.where(season_counts >= _MIN_PEAK_SEASON_DAYS, season_counts, np.nan)
        return np.asarray(np.fmax.reduce(season_means, axis=1))

    def _check_short_term(self, groups: GroupedValues) -> tuple[FloatArray, BoolArray, dict[str, object]]:
        """Return the statistic, the groups that violate the limit whatever their missing values, and more columns."""
        limit = self.limit
        days = self.series.days
        concentrations = self.series.hourly_values if limit.is_hourly else self.series.get_daily_values(limit.measure)
        assert concentrations is not None
        # Rounding is slow, and can change the result only for a value that is not below the limit.
        is_exceedance = concentrations > limit.value
        rounding_limit = limit if self.edition.rounds_daily_values else replace(limit, rounding="none")
        is_exceedance[is_exceedance] = rounding_limit.round_concentrations(concentrations[is_exceedance]) > limit.value
        is_exceedance_day = is_exceedance.any(axis=1) if limit.is_hourly else is_exceedance
        day_counts = days.count_by_group(is_exceedance_day)
        counts = day_counts
        if limit.is_hourly:
            counts = np.bincount(days.groups, is_exceedance.sum(axis=1), days.group_count).astype(np.int64)

        if limit.statistic == "percentile":
            percentile = limit.percentile
            values = percentile_values = groups.compute_percentile(percentile, self.family.percentile_method)
            # With this many exceedances, both values around the percentile of a full year exceed the limit.
            certain_counts = np.ceil(_count_periods(self.series, groups) * (1 - percentile / 100)) + 1
            is_violated = (counts >= certain_counts) & self._exceeds_limit(values)
        else:
            period_count = _COMMON_YEAR_DAYS * (HOURS_PER_DAY if limit.is_hourly else 1)
            percentile = round(100 * (1 - limit.allowed / period_count), _PERCENTILE_DECIMALS)
            is_violated = counts > limit.allowed
            if limit.statistic == "nth_highest":
                values = percentile_values = groups.get_nth_highest(limit.allowed + 1)
            else:
                values = np.where(groups.counts > 0, counts, np.nan)
                percentile_values = groups.compute_percentile(percentile, "nearest_rank")
        if self.edition.forbids_consecutive_days:
            follows_exceedance = days.follows_previous & np.roll(is_exceedance_day, 1)
            is_violated |= days.count_by_group(is_exceedance_day & follows_exceedance) > 0
        columns = {"exceedance_days": day_counts, "percentile": percentile, "percentile_value": percentile_values}
        return values, is_violated, columns

    def _average_three_years(self, values: FloatArray) -> FloatArray:
        """Average each group's value with those of its station's two previous years, or give NaN if one is missing."""
        if self.limit.statistic == "nth_highest":
            values = self.limit.round_concentrations(values)
        frame = self.series.days.group_frame.with_columns(value=pl.Series(values, nan_to_null=True))
        lag = _AVERAGED_YEARS - 1
        is_consecutive = (pl.col("year").diff(lag) == lag) & (pl.col("station_id").diff(lag) == 0)
        means = pl.when(is_consecutive).then(pl.col("value").rolling_mean(_AVERAGED_YEARS))
        return frame.select(means).to_series().to_numpy()


def _count_periods(series: PollutantSeries, groups: GroupedValues) -> IntArray:
    """Count the hours of each group's year if `groups` holds hourly values, and otherwise its days."""
    is_hourly = series.hourly_values is not None and groups is series.hourly_groups
    return np.asarray(series.days.group_frame["day_count"].to_numpy() * (HOURS_PER_DAY if is_hourly else 1))


def _sum_quarters(monthly_values: FloatArray | IntArray) -> FloatArray:
    """Sum an array of shape (group_count, 12) to shape (group_count, 4)."""
    return np.asarray(monthly_values.reshape(-1, 4, 3).sum(axis=2), np.float64)


def _infer_sampling_intervals(series: PollutantSeries, daily_values: FloatArray, family: LimitFamily) -> IntArray:
    """Return each group's days between samples: the interval of `family` that most of its gaps equal, or 1."""
    days = series.days
    intervals = np.ones(days.group_count, np.int64)
    if series.hourly_values is None:
        valid_days = np.flatnonzero(~np.isnan(daily_values))
        gaps = np.diff(days.keys[valid_days])
        gap_groups = days.groups[valid_days[1:]]
        gap_counts = np.bincount(gap_groups, minlength=days.group_count)
        for interval in family.sampling_intervals:
            intervals[2 * np.bincount(gap_groups[gaps == interval], minlength=days.group_count) > gap_counts] = interval
    return intervals


def _build_verdicts(is_met: BoolArray, is_known: BoolArray) -> pl.Series:
    """Build a boolean series that is null where the result is not known."""
    return pl.Series(is_met).set(pl.Series(~is_known), None)
