"""Detection of the unit of each measure. In this module, `measure_columns` maps a measure to its column name."""

import logging
from collections.abc import Mapping

import numpy as np
import polars as pl

from readair.aqi.pollutants import ALL_POLLUTANTS, MASS_UNITS, UNITS, VOLUME_UNITS, convert_units, get_pollutant, is_gas
from readair.aqi.readings.columns import Columns, parse_column_role
from readair.aqi.readings.flags import UNIT_HEADER_PATTERN, find_companion_column, find_flag_column
from readair.aqi.readings.headers import parse_measure, parse_unit
from readair.aqi.readings.validation import estimate_median
from readair.array_types import FloatArray
from readair.errors import InputError, format_list, format_option, format_quoted_list
from readair.io.conversion import cast_to_text
from readair.io.table import Table

logger = logging.getLogger(__name__)

_MAX_CO_MEDIAN_MG = 50  # A higher median is implausible in mg/m3, so the column is in ug/m3.
_MAX_OZONE_MEDIAN_PPM = 1  # A higher median is implausible in ppm, so the column is in ppb or ug/m3.
_LANGUAGE_SAMPLE_ROWS = 20


def find_stated_units(
    table: Table,
    columns: Columns,
    concentrations: Mapping[str, FloatArray],
    measure_columns: Mapping[str, str],
    user_units: Mapping[str, str],
) -> dict[str, str]:
    """Find the units that the user, the header, a row of units or a column of units states, in that priority.

    If a column of units has several units for one measure, its array in `concentrations` is converted in place.

    Returns:
        The unit of each measure that has a stated one.

    Raises:
        InputError: A unit is unknown, or is a volume unit for particulate matter.
    """
    units_by_pollutant = {
        get_pollutant(parse_column_role(role, "units")): _require_unit(unit) for role, unit in user_units.items()
    }
    # A unit column describes the readings only if each row has one pollutant.
    has_one_pollutant = columns.is_long_format or len(set(measure_columns.values())) == 1
    row_unit_column = columns.by_role.get("unit") if has_one_pollutant else None
    units = {}
    for measure, column in measure_columns.items():
        pollutant = get_pollutant(measure)
        unit = units_by_pollutant.get(pollutant) or parse_unit(column) or parse_unit_row(table).get(column)
        if unit is None:
            unit_column = find_companion_column(table, column, UNIT_HEADER_PATTERN) or row_unit_column
            if unit_column is not None:
                unit = _convert_to_first_unit(table, unit_column, pollutant, concentrations[measure])
        unit = unit or _parse_flag_unit(table, columns, column)
        if unit is not None:
            _validate_unit(table, pollutant, unit)
            units[measure] = unit
    return units


def parse_unit_row(table: Table) -> dict[str, str]:
    """Return the unit of each column if the first row holds units instead of readings, or else an empty dictionary."""
    first_row = table.frame.row(0, named=True)
    units = {}
    for column, cell in first_row.items():
        unit = parse_unit(cell) if isinstance(cell, str) else None
        if unit is None:
            continue
        if cell.lstrip()[:1].isdigit():  # A reading that includes its unit.
            return {}
        units[column] = unit
    return units if any(map(parse_measure, units)) else {}


def infer_units(
    table: Table,
    concentrations: Mapping[str, FloatArray],
    measure_columns: Mapping[str, str],
    standard_units: Mapping[str, str] | None,
) -> dict[str, str]:
    """Infer the units of measures that have no stated one.

    The default is `MASS_UNITS`. A gas takes its volume unit from `standard_units` instead, unless the table contains
    Chinese text or has CO in ug/m3, either of which indicates mass units.

    Raises:
        InputError: The gases would take volume units, and the ozone values are too high for ppm.
    """
    units = {measure: MASS_UNITS[get_pollutant(measure)] for measure in measure_columns}
    has_co_in_micrograms = False
    for measure in measure_columns:
        if get_pollutant(measure) != "co":
            continue
        median = estimate_median(concentrations[measure])
        if median > _MAX_CO_MEDIAN_MG:
            logger.warning("%s: CO has no unit and a median of %g, so it is converted from ug/m3.", table.name, median)
            units[measure] = "ug/m3"
            has_co_in_micrograms = True
    if standard_units and not has_co_in_micrograms:
        units |= _infer_volume_units(table, concentrations, measure_columns, standard_units)
    return units


def _infer_volume_units(
    table: Table,
    concentrations: Mapping[str, FloatArray],
    measure_columns: Mapping[str, str],
    standard_units: Mapping[str, str],
) -> dict[str, str]:
    """Return the unit of each measure that `standard_units` has by volume, or nothing for a Chinese table."""
    gases = [measure for measure in measure_columns if standard_units.get(get_pollutant(measure)) in VOLUME_UNITS]
    if not gases or contains_chinese(table):
        return {}
    units = {gas: standard_units[get_pollutant(gas)] for gas in gases}
    for gas in gases:
        is_ozone_in_ppm = get_pollutant(gas) == "o3" and units[gas] == "ppm"
        if is_ozone_in_ppm and estimate_median(concentrations[gas]) > _MAX_OZONE_MEDIAN_PPM:
            raise InputError(
                f"{format_quoted_list(measure_columns[measure] for measure in gases)} could be by mass or by volume.",
                location=table.name,
                hint="Add units to the header, as in `O3 (ppb)`, or specify each gas's unit, as in "
                f"{format_option('units', {'o3': 'ug/m3'})}.",
            )
    logger.warning(
        "%s: no unit is stated, so %s. Use %s to override this.",
        table.name,
        format_list(f"{measure_columns[gas]} is read as {units[gas]}" for gas in gases),
        format_option("units"),
    )
    return units


def _parse_flag_unit(table: Table, columns: Columns, column: str) -> str | None:
    """Return the unit in the first quality flag of `column`, such as `V ugm-3`, or None."""
    flag_column = find_flag_column(table, columns, column)
    if flag_column is None:
        return None
    return parse_unit(next(iter(cast_to_text(table.frame[flag_column].drop_nulls().head(1))), ""))


def _convert_to_first_unit(table: Table, unit_column: str, pollutant: str, concentrations: FloatArray) -> str | None:
    """Convert `concentrations` in place to the first unit that their rows state, and return that unit."""
    cells = cast_to_text(table.frame[unit_column])
    has_value = pl.Series(~np.isnan(concentrations))
    first_unit = None
    for cell in cells.filter(has_value).drop_nulls().unique(maintain_order=True):
        rows = ((cells == cell).fill_null(False) & has_value).arg_true().to_numpy()
        unit = _require_unit(cell, table.format_location(int(rows[0])))
        _validate_unit(table, pollutant, unit)
        first_unit = first_unit or unit
        concentrations[rows] = convert_units(concentrations[rows], pollutant, unit, first_unit)
    return first_unit


def _validate_unit(table: Table, pollutant: str, unit: str) -> None:
    """Raise `InputError` if `unit` is a volume unit and `pollutant` is not a gas."""
    if unit in VOLUME_UNITS and not is_gas(pollutant):
        raise InputError(
            f"{ALL_POLLUTANTS[pollutant]} is not a gas, so its unit cannot be {unit}.",
            location=table.name,
            hint="Use ug/m3.",
        )


def _require_unit(text: str, location: str | None = None) -> str:
    """Parse a unit, raising `InputError` for an unknown one."""
    unit = parse_unit(text)
    if unit is None:
        raise InputError(
            f"a unit must be one of {format_list(UNITS)}, got {format_quoted_list([text])}.",
            location=location,
            hint=f"Specify the unit as in {format_option('units', {'co': 'ppm'})}.",
        )
    return unit


def contains_chinese(table: Table) -> bool:
    """Return whether the header or the first rows contain a Chinese character."""
    samples = [pl.Series(table.frame.columns), *map(cast_to_text, table.frame.head(_LANGUAGE_SAMPLE_ROWS))]
    return pl.concat(samples).str.contains(r"\p{Han}").any()
