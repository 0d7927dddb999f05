"""Detection of each column's role from its header and from the file's source.

A *role* is a measure (such as `pm25` or `o3_8h`), `aqi`, `station`, or a key of `_ROLE_ALIASES` (such as `date`).
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import polars as pl

from readair.aqi.pollutants import ALL_POLLUTANTS, POLLUTANTS, get_pollutant
from readair.aqi.readings.headers import OUTPUT_COLUMN_PATTERN, parse_measure, parse_sub_index_measure
from readair.aqi.readings.options import EVERY_COLUMN, NO_COLUMN
from readair.aqi.readings.source_table import SourceTable
from readair.aqi.readings.sources import PLAIN_SOURCE, Source, detect_source, index_columns
from readair.errors import InputError, format_list, format_option, format_quoted_list
from readair.io.conversion import cast_to_text
from readair.io.headers import normalize_column_name
from readair.io.table import Table

__all__ = [
    "DATE_PART_ROLES",
    "OUTPUT_COLUMN_PATTERN",
    "TIME_ROLES",
    "Columns",
    "detect_role_columns",
    "find_column",
    "is_dated_header",
    "is_readings_header",
    "parse_column_role",
    "parse_measure",
]

DATE_PART_ROLES = ("year", "month", "day")
TIME_ROLES = ("date", "time", *DATE_PART_ROLES, "hour")

# Each alias list is separated by spaces, in order of priority, and in the form that `normalize_column_name` returns.
# The `v0400x` codes are those of the China Meteorological Administration.
_ROLE_ALIASES = {
    "date": "date datelocal datetime datetimelocal timepoint timestamp 日期 监测日期 日期时间 local dategmt dateutc "
    "datetimeutc utcdatetime timestamputc utc fromdate datetimebegin 月份",
    "time": "time timelocal 时间 监测时间 数据时间 发布时间 pubtime",
    "year": "year 年 年份 v04001",
    "month": "month 月 月份 v04002",
    "day": "day 日 v04003",
    "hour": "hour 时 小时 时刻 v04004",
    "level": "level quality category 质量等级 空气质量等级 等级",
    "parameter": "parameter parametername pollutant specie 污染物 监测项目",
    "value": "value samplemeasurement concentration rawconc 浓度 数值 监测值",
    "unit": "unit units unitsofmeasure concunit 单位",
    "flag": "qcname validity valid isvalid qc qcflag qaflag qualityflag flag status 标识 数据标识",
}
_STATION_ALIASES = (
    "station stationid stationname stationcode site siteid aqssiteid sitename sitenum sitecode localsitename "
    "watchpoint location locationid locationname positionname monitor sensor sensorid sensorindex city cityname area "
    "statecode countycode 站点 站点名称 站点编号 站点编码 站名 监测点 监测点名称 监测点编码 监测站 点位 点位名称 "
    "城市 城市名称 区县 地区"
)
_USER_ROLES = (*POLLUTANTS, "o3_8h", "o3_1h", "aqi", "station", *(role for role in _ROLE_ALIASES if role != "level"))
# The roles that only `Source.columns` assigns.
_SOURCE_ROLES = ("duration", "maximum")
_FULL_DATE_PATTERN = r"^\s*(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4})(?:[\sT]|$)"
_DATE_SAMPLE_ROWS = 5
_MAX_LISTED_COLUMNS = 40


@dataclass(frozen=True)
class Columns:
    """The roles of a table's columns.

    Attributes:
        by_role: The column name of each role except `station`.
        stations: The columns that together identify a station.
        source: The layout of the table.
        instruments: The columns that identify an instrument at a station.
        channels: By measure, the columns that are averaged, if there are several. `by_role` has the first.
        user_roles: The roles that the user specified, including those specified as `none`.
        has_sub_indices: Whether the columns of the measures hold sub-indices instead of concentrations.
    """

    by_role: dict[str, str]
    stations: list[str]
    source: Source = PLAIN_SOURCE
    instruments: list[str] = field(default_factory=list)
    channels: dict[str, list[str]] = field(default_factory=dict)
    user_roles: frozenset[str] = frozenset()
    has_sub_indices: bool = False

    @property
    def measures(self) -> dict[str, str]:
        """The column name of each measure."""
        return {role: name for role, name in self.by_role.items() if get_pollutant(role) in ALL_POLLUTANTS}

    @property
    def is_long_format(self) -> bool:
        """Whether each row has one reading, with its pollutant in one column and its value in another."""
        return not self.measures and "parameter" in self.by_role and "value" in self.by_role

    @property
    def used_names(self) -> set[str]:
        """The names of all columns that have a role."""
        channel_names = (name for names in self.channels.values() for name in names)
        return {*self.by_role.values(), *self.stations, *self.instruments, *channel_names}

    @classmethod
    def from_table(
        cls, table: Table, user_columns: Mapping[str, str], pollutants: Collection[str] = POLLUTANTS
    ) -> Self:
        """Detect the roles. The user's columns have priority over the source's, and those over the header's names.

        Args:
            table: The table.
            user_columns: Column names by role.
            pollutants: The pollutants whose columns are read.

        Raises:
            InputError: A role or column of `user_columns` is unknown, or two columns have the same measure.
        """
        source = table.source if isinstance(table, SourceTable) else detect_source(table)
        user_names = {parse_column_role(role): name for role, name in user_columns.items() if name != EVERY_COLUMN}
        user_roles = frozenset(user_names)
        stations = _find_user_stations(table, user_names.pop("station")) if "station" in user_names else None
        user_by_role = {role: find_column(table, name) for role, name in user_names.items() if name != NO_COLUMN}
        assigned_names = {*user_by_role.values(), *(stations or ())}
        candidates = [
            name
            for name in table.frame.columns
            if name not in assigned_names and not OUTPUT_COLUMN_PATTERN.fullmatch(name)
        ]
        source_columns = _find_source_columns(source, candidates, user_roles)
        source_by_role = {role: names[0] for role, names in source_columns.items()}
        measure_candidates = [name for name in candidates if name not in source_by_role.values()]
        measures = _detect_measure_columns(table, measure_candidates, {*user_roles, *source_by_role}, pollutants)
        detected_by_role = {
            role: name for role, name in detect_role_columns(candidates).items() if role not in user_roles
        }
        if "date" in user_roles:
            detected_by_role = {role: name for role, name in detected_by_role.items() if role not in DATE_PART_ROLES}
        by_role = measures | detected_by_role | source_by_role | user_by_role
        has_readings = "value" in by_role or any(get_pollutant(role) in ALL_POLLUTANTS for role in by_role)
        sub_index_columns = {} if has_readings else _detect_sub_index_columns(candidates, user_roles, pollutants)
        if "date" not in user_roles and by_role.keys().isdisjoint(("date", "year", "day")):
            by_role |= _detect_date_by_values(table, candidates, by_role.get("time"))
        return cls(
            by_role=by_role | sub_index_columns,
            stations=_detect_station_columns(source, candidates) if stations is None else stations,
            source=source,
            instruments=_select_columns(candidates, source.instruments) if stations is None else [],
            channels={role: names for role, names in source_columns.items() if len(names) > 1},
            user_roles=user_roles,
            has_sub_indices=source.has_sub_indices or bool(sub_index_columns),
        )


def is_readings_header(cells: Sequence[str], user_columns: Mapping[str, str]) -> bool:
    """Return whether `cells` has at least two recognized names. A title or a note can contain one."""
    aliases = " ".join(_ROLE_ALIASES.values()).split() + [normalize_column_name(name) for name in user_columns.values()]
    measures = {parse_measure(cell) for cell in cells} - {None}
    keys = {key for key in map(normalize_column_name, cells) if key in aliases}
    if measures:
        keys.discard("parameter")  # A note such as `Parameter, PM2.5` is not a header.
    return len(measures | keys) > 1


def is_dated_header(cells: Sequence[str]) -> bool:
    """Return whether `cells` has a date column and at least one other column."""
    aliases = " ".join(_ROLE_ALIASES[role] for role in ("date", "time", "year", "day")).split()
    has_date = any(normalize_column_name(cell, strip_brackets=True) in aliases for cell in cells)
    return has_date and sum(map(bool, cells)) > 1


def parse_column_role(text: str, option_name: str = "columns") -> str:
    """Parse a key of the option `option_name`, such as `PM2.5` or `date`, raising `InputError` for an unknown role."""
    role = parse_measure(text, ALL_POLLUTANTS) or normalize_column_name(text)
    if role not in _USER_ROLES and get_pollutant(role) not in ALL_POLLUTANTS:
        raise InputError(
            f"a column role must be one of {format_list(_USER_ROLES)}, got {text!r} in {format_option(option_name)}."
        )
    return role


def find_column(table: Table, name: str) -> str:
    """Return the column that matches `name` exactly or after normalization, or raise `InputError`."""
    if name in table.frame.columns:
        return name
    column = index_columns(table.frame.columns).get(normalize_column_name(name))
    if column is None:
        raise InputError(
            f"no column {name!r}.",
            location=table.name,
            hint=f"The columns are {format_quoted_list(table.frame.columns, _MAX_LISTED_COLUMNS)}.",
        )
    return column


def detect_role_columns(names: Sequence[str]) -> dict[str, str]:
    """Return the column of each role of `_ROLE_ALIASES` that one of `names` has."""
    # Reversed, so that the first of several columns with one key is used.
    columns_by_key = {normalize_column_name(name, strip_brackets=True): name for name in reversed(names)}
    by_role = {}
    for role, aliases in _ROLE_ALIASES.items():
        matches = [columns_by_key[alias] for alias in aliases.split() if alias in columns_by_key]
        if matches:
            by_role[role] = matches[0]
    return by_role


def _find_user_stations(table: Table, text: str) -> list[str]:
    """Return the station columns that the user specified as one name, as names separated by commas, or as `none`."""
    if text == NO_COLUMN:
        return []
    names = [text] if text in table.frame.columns else text.split(",")
    return list(dict.fromkeys(find_column(table, name) for name in names))


def _find_source_columns(
    source: Source, candidates: Sequence[str], user_roles: Collection[str]
) -> dict[str, list[str]]:
    """Return the columns that `source` assigns to each role that the user did not specify."""
    columns_by_key = index_columns(candidates)
    user_pollutants = set(map(get_pollutant, user_roles))
    roles = [role for role in source.columns if role in (*_USER_ROLES, *_SOURCE_ROLES) and role not in user_pollutants]
    return {role: names for role in roles if (names := source.find_columns(role, columns_by_key))}


def _detect_measure_columns(
    table: Table, candidates: Sequence[str], assigned_roles: Collection[str], pollutants: Collection[str]
) -> dict[str, str]:
    """Return the column of each measure, and of `aqi`, that is not among `assigned_roles`."""
    by_role: dict[str, str] = {}
    for name in candidates:
        role = parse_measure(name, pollutants)
        if role is None or role in assigned_roles or get_pollutant(role) in assigned_roles:
            continue
        if role in by_role:
            raise InputError(
                f"both {by_role[role]!r} and {name!r} match {role}.",
                location=table.name,
                hint=f"Select one with {format_option('columns', {role: 'NAME'})}.",
            )
        by_role[role] = name
    return by_role


def _detect_sub_index_columns(
    candidates: Sequence[str], user_roles: Collection[str], pollutants: Collection[str]
) -> dict[str, str]:
    """Return the column of each measure whose header states that it holds sub-indices."""
    measures = ((parse_sub_index_measure(name, pollutants), name) for name in candidates)
    return {measure: name for measure, name in measures if measure and get_pollutant(measure) not in user_roles}


def _detect_date_by_values(table: Table, candidates: Sequence[str], time_column: str | None) -> dict[str, str]:
    """Return the `date` role for the first column that holds dates, unless `time_column` holds dates."""
    sample = table.frame.head(_DATE_SAMPLE_ROWS).select(
        pl.selectors.string(include_categorical=True) | pl.selectors.temporal()
    )
    date_columns = [
        column.name
        for column in map(cast_to_text, sample)
        if column.name in candidates and column.count() and column.str.contains(_FULL_DATE_PATTERN).all()
    ]
    return {"date": date_columns[0]} if date_columns and time_column not in date_columns else {}


def _detect_station_columns(source: Source, candidates: Sequence[str]) -> list[str]:
    """Return the station columns of `source` or, if it defines none, the columns whose name is a station alias."""
    keys = _STATION_ALIASES.split() if source.stations is None else [*source.stations, *source.station_names]
    return _select_columns(candidates, keys)


def _select_columns(candidates: Sequence[str], keys: Collection[str]) -> list[str]:
    """Return the columns whose normalized name is one of `keys`."""
    return [name for name in candidates if normalize_column_name(name) in keys]
