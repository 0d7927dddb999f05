"""Loading of files and data frames as `Readings`."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from readair.aqi.pollutants import POLLUTANTS, get_pollutant
from readair.aqi.readings.ambiguity import validate_pollutant_headers, validate_repeated_times
from readair.aqi.readings.columns import Columns, parse_column_role
from readair.aqi.readings.correction import apply_correction
from readair.aqi.readings.files import format_table_names, load_table, load_tables
from readair.aqi.readings.merging import merge_readings, separate_files, separate_instruments
from readair.aqi.readings.options import SUB_INDEX_UNIT, DataSource, ReadOptions
from readair.aqi.readings.source_table import SourceTable, concat_tables
from readair.aqi.readings.sources import PLAIN_SOURCE
from readair.aqi.readings.summary import log_summary
from readair.aqi.readings.timeline import parse_timeline
from readair.aqi.readings.types import Readings
from readair.aqi.readings.units import contains_chinese, find_stated_units, infer_units, parse_unit_row
from readair.aqi.readings.validation import validate_ozone, validate_particulates, validate_range, validate_sub_indices
from readair.aqi.readings.values import MeasureValues, find_rows_with_values, parse_numeric_column, parse_values
from readair.aqi.standards import find_editions, get_default_family
from readair.array_types import FloatArray
from readair.errors import InputError, format_count, format_option

__all__ = [
    "DataSource",
    "ReadOptions",
    "Readings",
    "load_dated_table",
    "load_readings",
    "load_readings_for_standard",
    "parse_numeric_column",
]

logger = logging.getLogger(__name__)

# Means missing, except for the pollutants that can reach it in ug/m3.
_AMBIGUOUS_MISSING_CODE = 9999
_HIGH_CONCENTRATION_POLLUTANTS = ("co", "pm10")
_CHINESE_FAMILY = "cn"


def load_readings(data: DataSource, options: ReadOptions | None = None) -> Readings:
    """Load the readings of `POLLUTANTS` for a regression, and log how they were understood.

    Args:
        data: A dataset name, a path, a data frame or a table, or a list of those. A path may be a directory or a zip.
        options: Overrides for the detection of the source, columns, units and dates.

    Raises:
        InputError: A table is unreadable or ambiguous, or has an invalid date, unit or concentration.
    """
    readings = _load_all_tables(data, options or ReadOptions(), None, is_regression=True)
    family = next(iter(readings.source_families), get_default_family())
    log_summary(readings, family if readings.published_aqi is None else "that of the AQI column")
    return readings


def load_readings_for_standard(data: DataSource, name: str | None, options: ReadOptions | None) -> Readings:
    """Load readings for the standard or family `name`, or for that of their source if it is None.

    The standard determines whether ammonia and lead are read, and the unit of a gas that has no stated one. The caller
    selects the edition, and then calls `log_summary`. The other parameters and the errors are those of `load_readings`.
    """
    if name is not None:
        find_editions(name)
    return _load_all_tables(data, options or ReadOptions(), name, is_regression=False)


def load_dated_table(data: DataSource, options: ReadOptions) -> Readings:
    """Load a table of other variables, such as weather, parsing only its times and stations."""
    table = load_table(data, options, is_weather=True)
    columns = Columns.from_table(table, options.columns)
    required_mask = pl.repeat(False, table.frame.height, eager=True)
    timeline = parse_timeline(table, columns, required_mask, replace(options, period=None))
    return Readings(table, columns, timeline, concentrations={}, units={}, published_aqi=None)


def _load_all_tables(data: DataSource, options: ReadOptions, standard: str | None, *, is_regression: bool) -> Readings:
    """Parse each group of tables with the same layout, and merge the results."""
    tables = load_tables(data, options)
    # Tables are parsed together because one file may be too short to show the order of its dates or its period.
    groups: dict[object, list[SourceTable]] = {}
    for index, table in enumerate(tables):
        key = index if parse_unit_row(table) else (table.source, *table.frame.columns)
        groups.setdefault(key, []).append(table)
    parts = [
        _parse_table(concat_tables(group, format_table_names(group)), options, standard, is_regression)
        for group in groups.values()
    ]
    usable_parts = [part for part in parts if part.measure_columns or part.published_aqi is not None] or parts[:1]
    for part in parts:
        if not any(part is usable_part for usable_part in usable_parts):
            logger.warning("%s: skipped, because it has no readings.", part.table.name)
    readings = separate_files(separate_instruments(merge_readings(usable_parts, format_table_names(tables))))
    has_partial_rows = len(usable_parts) > 1 or readings.columns.is_long_format
    if has_partial_rows and (len(readings.measure_columns) > 1 or readings.columns.source.statistics):
        return _fill_by_station_and_hour(readings)
    return readings


def _parse_table(table: SourceTable, options: ReadOptions, standard: str | None, is_regression: bool) -> Readings:
    """Parse and validate one table."""
    source = table.source
    # A source's gases are in the units of its own standard, whichever standard is applied.
    unit_standard = source.standard or standard
    standard_units = find_editions(unit_standard)[-1].units if unit_standard else None
    applied_standard = None if is_regression else standard or source.standard
    pollutants = {*POLLUTANTS, *(find_editions(applied_standard)[-1].units if applied_standard else ())}
    columns = Columns.from_table(table, options.columns, pollutants)
    validate_pollutant_headers(table, columns, allows_variables=is_regression)
    values = parse_values(table, columns, pollutants, options.period)
    if options.correction:
        values = apply_correction(table, columns, values, options.correction)
    has_reading = find_rows_with_values(values.arrays.values(), table.frame.height)
    timeline = parse_timeline(table, columns, pl.Series(has_reading), replace(options, period=values.period))
    has_data = has_reading if values.arrays or values.published_aqi is None else ~np.isnan(values.published_aqi)
    validate_repeated_times(table, columns, timeline, has_data)
    is_aqistudy_layout = timeline.period == "daily" and _is_aqistudy_layout(columns)
    readings = Readings(table, columns, timeline, {}, {}, values.published_aqi, sources=(source,))
    if _has_sub_indices(columns, values, options):
        return _add_sub_indices(readings, values)
    if is_aqistudy_layout:
        _replace_zeros_with_nan(table, [*values.arrays.values(), values.published_aqi])
    stated_units = find_stated_units(table, columns, values.arrays, values.columns, options.units)
    unitless_columns = {measure: column for measure, column in values.columns.items() if measure not in stated_units}
    is_chinese = source.standard is None and (is_aqistudy_layout or contains_chinese(table))
    readings = replace(
        readings,
        concentrations=values.arrays,
        units=stated_units | infer_units(table, values.arrays, unitless_columns, standard_units),
        measure_columns=values.columns,
        reference_family=_CHINESE_FAMILY if is_chinese else source.standard,
    )
    _validate_column_labels(readings, unitless_columns)
    _clean_concentrations(readings)
    return readings


def _has_sub_indices(columns: Columns, values: MeasureValues, options: ReadOptions) -> bool:
    """Return whether the pollutant columns hold sub-indices. A unit that the user specified decides for all of them."""
    pollutants = set(map(get_pollutant, values.arrays))
    user_units = [
        unit for role, unit in options.units.items() if get_pollutant(parse_column_role(role, "units")) in pollutants
    ]
    are_sub_indices = {unit.strip().lower() == SUB_INDEX_UNIT for unit in user_units}
    if len(are_sub_indices) > 1:
        raise InputError(f"units must be {SUB_INDEX_UNIT} for all pollutants or for none, got {dict(options.units)!r}.")
    return are_sub_indices.pop() if are_sub_indices else columns.has_sub_indices


def _add_sub_indices(readings: Readings, values: MeasureValues) -> Readings:
    """Return `readings` with `values` as its sub-indices. A pollutant with several columns takes the highest."""
    sub_indices: dict[str, FloatArray] = {}
    for measure, indices in values.arrays.items():
        indices[indices == _AMBIGUOUS_MISSING_CODE] = np.nan
        validate_sub_indices(readings.table, values.columns[measure], indices)
        pollutant = get_pollutant(measure)
        sub_indices[pollutant] = np.fmax(indices, sub_indices.get(pollutant, np.nan))
    measure_columns = {get_pollutant(measure): column for measure, column in values.columns.items()}
    return replace(readings, sub_indices=sub_indices, measure_columns=measure_columns)


def _validate_column_labels(readings: Readings, unitless_columns: Mapping[str, str]) -> None:
    """Check that the values match the detected roles and the inferred units."""
    microgram_columns = {
        measure: column for measure, column in unitless_columns.items() if readings.units[measure] == "ug/m3"
    }
    validate_ozone(readings.table, readings.concentrations, microgram_columns)
    user_roles = readings.columns.user_roles
    detected_columns = {key: column for key, column in readings.measure_columns.items() if key not in user_roles}
    validate_particulates(readings.table, readings.concentrations, detected_columns)


def _clean_concentrations(readings: Readings) -> None:
    """Replace `_AMBIGUOUS_MISSING_CODE` with NaN in place, and validate the range of the remaining values."""
    for measure, values in readings.concentrations.items():
        pollutant = get_pollutant(measure)
        unit = readings.units[measure]
        if unit != "ug/m3" or pollutant not in _HIGH_CONCENTRATION_POLLUTANTS:
            values[values == _AMBIGUOUS_MISSING_CODE] = np.nan
        validate_range(readings.table, readings.measure_columns[measure], pollutant, values, unit)


def _fill_by_station_and_hour(readings: Readings) -> Readings:
    """Fill each row with the other measures of its station and hour, because the AQI depends on all of them.

    A published AQI that describes only the pollutant of its row becomes the highest one of the station and hour.

    Raises:
        InputError: A long-format table has no dates, and a station has several rows of one measure.
    """
    timeline = readings.timeline
    hour_keys = pl.Series(timeline.compute_hour_keys())
    frame = pl.DataFrame(readings.concentrations or readings.sub_indices, nan_to_null=True)
    if not timeline.is_dated:
        if not readings.columns.is_long_format:
            return readings
        if frame.select(pl.any_horizontal(pl.all().count().over(hour_keys) > 1).any()).item():
            raise InputError(
                "the table has several rows of one pollutant, and no dates that show which rows belong together.",
                location=readings.table.name,
                hint=f"Specify the date column with {format_option('columns', {'date': 'NAME'})}.",
            )
    filled_frame = frame.select(pl.all().fill_null(pl.all().mean().over(hour_keys)))
    arrays = {column.name: column.to_numpy() for column in filled_frame}
    if readings.sub_indices:
        return replace(readings, sub_indices=arrays)
    published_aqi = readings.published_aqi
    if published_aqi is not None and len(set(map(get_pollutant, arrays))) > 1:
        highest_aqi = pl.Series(published_aqi, nan_to_null=True).to_frame().select(pl.first().max().over(hour_keys))
        published_aqi = highest_aqi.to_series().to_numpy()
    return replace(readings, concentrations=arrays, published_aqi=published_aqi)


def _is_aqistudy_layout(columns: Columns) -> bool:
    """Return whether the columns are those of the aqistudy archive of Chinese cities, which writes 0 for missing."""
    has_index = "aqi" in columns.by_role or "level" in columns.by_role
    has_all_pollutants = set(map(get_pollutant, columns.measures)) == set(POLLUTANTS)
    return has_index and has_all_pollutants and columns.source is PLAIN_SOURCE


def _replace_zeros_with_nan(table: SourceTable, arrays: Sequence[FloatArray | None]) -> None:
    """Replace 0 with NaN in place, and log the number of cells."""
    zero_count = 0
    for values in arrays:
        if values is not None:
            is_zero = values == 0
            zero_count += int(np.count_nonzero(is_zero))
            values[is_zero] = np.nan
    if zero_count:
        logger.info("%s: 0 means missing in this layout (%s).", table.name, format_count(zero_count, "cell"))
