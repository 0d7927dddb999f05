"""The display name of each station, and selection of stations by name."""

import numpy as np
import polars as pl

from readair.aqi.readings.loader import Readings
from readair.aqi.readings.timeline import get_station_names
from readair.array_types import BoolArray
from readair.errors import InputError, format_quoted_list
from readair.io.headers import normalize_column_name


def build_station_labels(readings: Readings) -> dict[int, str]:
    """Name each station number by joining the station columns that vary, or by the first column if none varies.

    The result is empty if the table has no station column.
    """
    stations, columns = get_station_cells(readings)
    columns = [column.fill_null("") for column in columns]
    # A state code does not identify a station without the columns after it.
    is_hierarchical = bool(columns) and normalize_column_name(columns[0].name) == "statecode"
    label_columns = [column for column in columns if is_hierarchical or column.n_unique() > 1] or columns[:1]
    return {station: " / ".join(cells) for station, *cells in zip(stations, *label_columns, strict=True) if cells}


def get_station_cells(readings: Readings) -> tuple[list[int], list[pl.Series]]:
    """Return the station numbers in ascending order, and each station column with one cell per station."""
    stations = readings.timeline.stations
    first_rows = stations.arg_unique()
    first_rows = first_rows[stations[first_rows].arg_sort()]
    columns = get_station_names(readings.table, readings.columns, first_rows.to_numpy())
    return stations[first_rows].to_list(), columns


def select_station_rows(readings: Readings, station: str | None) -> BoolArray:
    """Mark the rows of one station.

    Args:
        readings: The rows.
        station: A label of `build_station_labels`, or else a cell of any station column, in any letter case. A cell,
            such as a city, can select several stations. None selects all rows.

    Returns:
        Array of shape (row_count,).

    Raises:
        InputError: No station has that name.
    """
    row_stations = readings.timeline.stations
    if station is None:
        return np.ones(len(row_stations), bool)
    name = station.strip().casefold()
    labels = build_station_labels(readings)
    matches = [number for number, label in labels.items() if label.strip().casefold() == name]
    if not matches:
        numbers, columns = get_station_cells(readings)
        for number, *cells in zip(numbers, *columns, strict=True):
            if any(cell is not None and cell.casefold() == name for cell in cells):
                matches.append(number)
    if not matches:
        names = format_quoted_list(labels.values())
        hint = f"The stations are {names}." if labels else "The table has no station names."
        raise InputError(f"no station {station!r}.", location=readings.table.name, hint=hint)
    return row_stations.is_in(matches).to_numpy()
