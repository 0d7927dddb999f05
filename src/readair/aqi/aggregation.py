"""Averaging of readings over the periods of the breakpoint tables: rolling means, the NowCast and daily values."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from readair.aqi.hourly_series import SHORT_WINDOW_HOURS, HourlySeries, fill_missing
from readair.aqi.pollutants import (
    ALL_POLLUTANTS,
    MASS_UNITS,
    PARTICULATES,
    get_averaging_hours,
    get_pollutant,
)
from readair.aqi.readings.loader import Readings
from readair.aqi.readings.timeline import HOURS_PER_DAY, MINUTES_PER_HOUR, get_station_names
from readair.aqi.standards import Standard
from readair.array_types import BoolArray, FloatArray, IntArray
from readair.errors import InputError, format_count, format_option
from readair.io.table import Table

logger = logging.getLogger(__name__)

_SLOW_OZONE_NOWCAST_HOURS = 1_000_000
_MINUTES_PER_QUARTER_HOUR = 15


@dataclass(frozen=True)
class BreakpointInputs:
    """The concentrations that the tables of a standard take. Each array has the shape (row_count,).

    Attributes:
        values: By measure, the value in the units of the standard, or NaN.
        lower_bounds: By measure, the lowest value that the measured hours allow, where too few were measured.
    """

    values: dict[str, FloatArray]
    lower_bounds: dict[str, FloatArray]


def compute_breakpoint_inputs(readings: Readings, standard: Standard) -> dict[str, FloatArray]:
    """Return the `values` of `compute_bounded_inputs`."""
    return compute_bounded_inputs(readings, standard).values


def compute_bounded_inputs(readings: Readings, standard: Standard) -> BreakpointInputs:
    """Compute the measures that the tables of `standard` take, and the lower bounds of incomplete averages.

    Raises:
        InputError: An average is required, and the rows have no date or time.
    """
    inputs = _convert_to_standard_units(readings, standard)
    if readings.timeline.period == "daily":
        for pollutant, (primary_measure, *_) in standard.daily_measures.items():
            # A day's maximum is at least its mean.
            daily_means = inputs.get(f"{pollutant}_24h")
            if daily_means is not None and primary_measure != f"{pollutant}_24h":
                inputs[primary_measure] = fill_missing(inputs.get(primary_measure), daily_means)
        return BreakpointInputs(inputs, readings.lower_bounds)
    lower_bounds = {}
    for pollutant, (primary_measure, *secondary_measures) in standard.hourly_measures.items():
        hourly_values = inputs.get(f"{pollutant}_1h")
        if hourly_values is None:
            continue
        compute_by_hour = partial(_compute_by_hour, readings, hourly_values, standard)
        window_hours = get_averaging_hours(primary_measure) or 1
        if pollutant in PARTICULATES and standard.particulate_averaging == "hour":
            inputs[primary_measure] = hourly_values
        elif pollutant in PARTICULATES and standard.particulate_averaging == "nowcast":
            inputs[primary_measure] = compute_by_hour(HourlySeries.compute_nowcast)
        elif primary_measure not in inputs and pollutant == "o3" and standard.uses_ozone_nowcast:
            _warn_slow_ozone_nowcast(readings, hourly_values)
            inputs[primary_measure] = compute_by_hour(
                partial(HourlySeries.compute_ozone_nowcast, unit=standard.units["o3"])
            )
        elif primary_measure not in inputs:
            means = compute_by_hour(
                partial(HourlySeries.compute_rolling_mean, window_hours=window_hours, standard=standard)
            )
            inputs[primary_measure] = means
            compute_bounds = partial(HourlySeries.compute_mean_lower_bound, window_hours=window_hours)
            lower_bounds[primary_measure] = compute_by_hour(compute_bounds, np.isnan(means))
        daily_measure = f"{pollutant}_24h"
        if daily_measure in secondary_measures and daily_measure not in inputs and readings.timeline.is_dated:
            # A secondary 24-hour table applies only above the end of the primary table, so the mean is rarely needed.
            breakpoints, _ = standard.get_breakpoints(primary_measure)
            if (hourly_values > breakpoints[-1]).any():
                inputs[daily_measure] = compute_by_hour(
                    partial(HourlySeries.compute_rolling_mean, window_hours=HOURS_PER_DAY, standard=standard)
                )
    return BreakpointInputs(inputs, lower_bounds)


def aggregate_to_days(readings: Readings, standard: Standard) -> Readings:
    """Aggregate hourly readings to one row per station and day. Daily readings are returned unchanged.

    Returns:
        The daily measures of `standard`, with NaN for a day that has too few hours, and without a published AQI.

    Raises:
        InputError: The rows have no date or time, or no measure from which a daily value can be computed.
    """
    if readings.timeline.period == "daily":
        return readings
    readings.require_pollutants()
    keys = _compute_hour_keys(readings)
    dated_rows = np.flatnonzero(readings.timeline.days.is_not_null().to_numpy())
    day_keys, first_indices = np.unique(keys[dated_rows] // HOURS_PER_DAY, return_index=True)
    first_rows = dated_rows[first_indices]
    concentrations, lower_bounds = _compute_daily_measures(readings, standard, keys, HOURS_PER_DAY * day_keys)
    timeline = replace(
        readings.timeline[first_rows], period="daily", minutes=pl.zeros(len(day_keys), pl.Int32, eager=True)
    )
    units = {measure: standard.units[get_pollutant(measure)] for measure in concentrations}
    station_columns = get_station_names(readings.table, readings.columns, first_rows)
    measure_columns = [
        pl.Series(_format_column_name(measure, units[measure]), values, nan_to_null=True)
        for measure, values in concentrations.items()
    ]
    frame = pl.DataFrame([*station_columns, timeline.days.alias("date"), *measure_columns])
    table = Table(f"{readings.table.name}, by day", frame)
    return replace(
        readings,
        table=table,
        timeline=timeline,
        concentrations=concentrations,
        units=units,
        published_aqi=None,
        lower_bounds=lower_bounds,
    )


def get_default_measure(pollutant: str, readings: Readings, standard: Standard) -> str:
    """Return the measure that is assumed for a column of `pollutant` that states no averaging period."""
    if readings.timeline.period == "daily":
        return standard.daily_measures.get(pollutant, [f"{pollutant}_24h"])[0]
    return f"{pollutant}_1h"


def _compute_daily_measures(
    readings: Readings, standard: Standard, keys: IntArray, start_keys: IntArray
) -> tuple[dict[str, FloatArray], dict[str, FloatArray]]:
    """Compute the daily measures of `standard` for the days at `start_keys`, and lower bounds for incomplete days."""
    inputs = _convert_to_standard_units(readings, standard)
    daily_values = {}
    lower_bounds = {}
    for pollutant, measures in standard.daily_measures.items():
        is_averaged = f"{pollutant}_1h" not in inputs
        if is_averaged and not (get_averaging_hours(measures[0]) == SHORT_WINDOW_HOURS and measures[0] in inputs):
            continue
        series = HourlySeries.from_rows(keys, inputs[measures[0] if is_averaged else f"{pollutant}_1h"], standard)
        for measure in measures[:1] if is_averaged else measures:
            values = series.compute_daily_values(start_keys, measure, standard, is_averaged=is_averaged)
            is_missing = np.isnan(values)
            bounds = np.full(len(values), np.nan)
            bounds[is_missing] = series.compute_daily_lower_bounds(
                start_keys[is_missing], measure, standard, is_averaged=is_averaged
            )
            daily_values[measure] = values
            lower_bounds[measure] = bounds
    if not daily_values:
        raise InputError(
            f"daily values require 1-hour readings of a pollutant of {standard.title}, and the table has none.",
            location=readings.table.name,
            hint=f"Omit {format_option('daily')}.",
        )
    return daily_values, lower_bounds


def _convert_to_standard_units(readings: Readings, standard: Standard) -> dict[str, FloatArray]:
    """Convert the readings to the units of `standard`, by explicit measure, averaging sub-hourly rows to hours."""
    inputs: dict[str, FloatArray] = {}
    # Measures with an averaging period come first, so that they have priority over the pollutant alone.
    for measure in sorted(readings.concentrations, key=lambda measure: measure in ALL_POLLUTANTS):
        if get_pollutant(measure) in standard.units:
            key = get_default_measure(measure, readings, standard) if measure in ALL_POLLUTANTS else measure
            values = readings.convert_concentrations(measure, standard.units, standard.reference_celsius)
            inputs[key] = fill_missing(inputs.get(key), values)
    timeline = readings.timeline
    has_timestamps = timeline.period == "hourly" and timeline.is_dated
    if has_timestamps and (timeline.minutes % MINUTES_PER_HOUR).drop_nulls().n_unique() > 1:
        keys = timeline.compute_hour_keys()
        for measure, values in inputs.items():
            if get_pollutant(measure) in standard.quarter_hour_pollutants:
                inputs[measure] = _compute_highest_quarter_hour(keys, timeline.minutes, values)
            else:
                inputs[measure] = HourlySeries.from_rows(keys, values, standard).get_values(keys)
    return inputs


def _compute_highest_quarter_hour(keys: IntArray, minutes: pl.Series, values: FloatArray) -> FloatArray:
    """Compute the highest 15-minute mean in the hour of each row."""
    frame = pl.DataFrame(
        {"key": keys, "quarter": minutes // _MINUTES_PER_QUARTER_HOUR, "value": values}, nan_to_null=True
    )
    means = frame.with_columns(pl.col("value").mean().over("key", "quarter"))
    return means.select(pl.col("value").max().over("key")).to_series().to_numpy()


def _compute_by_hour(
    readings: Readings,
    values: FloatArray,
    standard: Standard,
    compute: Callable[[HourlySeries, IntArray], FloatArray],
    row_mask: BoolArray | slice = slice(None),
) -> FloatArray:
    """Call `compute` once for each distinct hour of the rows in `row_mask`. The other rows get NaN."""
    keys = _compute_hour_keys(readings)
    end_keys, key_indices = np.unique(keys[row_mask], return_inverse=True)
    results = np.full(len(keys), np.nan)
    results[row_mask] = compute(HourlySeries.from_rows(keys, values, standard), end_keys)[key_indices]
    return results


def _warn_slow_ozone_nowcast(readings: Readings, values: FloatArray) -> None:
    """Warn if the ozone NowCast requires many regressions."""
    value_count = int(np.count_nonzero(~np.isnan(values)))
    if value_count > _SLOW_OZONE_NOWCAST_HOURS:
        logger.warning(
            "%s: the ozone NowCast fits a regression for each hour, which is slow for %s. Disable %s to use rolling "
            "8-hour means.",
            readings.table.name,
            format_count(value_count, "reading"),
            format_option("ozone_nowcast"),
        )


def _compute_hour_keys(readings: Readings) -> IntArray:
    """Compute each row's hour key, raising `InputError` if the rows have no date or no time."""
    if not (readings.timeline.is_dated and readings.timeline.minutes.count()):
        raise InputError(
            "averaging hourly readings requires each row's date and time.",
            location=readings.table.name,
            hint=f"Specify their columns with {format_option('columns', {'date': 'NAME', 'hour': 'NAME'})}.",
        )
    return readings.timeline.compute_hour_keys()


def _format_column_name(measure: str, unit: str) -> str:
    """Format a daily column name that the reader parses as the same measure and unit."""
    pollutant = get_pollutant(measure)
    if unit != MASS_UNITS[pollutant]:
        return f"{measure}_{unit}"
    return pollutant if get_averaging_hours(measure) == HOURS_PER_DAY else measure
