"""The arguments and options that the `aqi` commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Option

from readair.cli.options import EncodingOption, SheetOption, split_names
from readair.errors import InputError

if TYPE_CHECKING:
    from readair.aqi import ReadOptions
    from readair.aqi.readings.timeline import Period

InputArgument = Annotated[
    list[Path],
    Argument(
        metavar="FILE...", help="Tables of readings, directories, zips or dataset names, or - for standard input."
    ),
]
StationOption = Annotated[str | None, Option("--station", metavar="NAME", help="Use only the rows of this station.")]
StandardOption = Annotated[
    str | None,
    Option(
        "--standard",
        metavar="NAME",
        help="The AQI standard: cn, us, in, eu or uk, or an edition such as cn-2012 or us-pre-2024. "
        "[default: that of the data provider, or else cn]",
    ),
]


def build_read_options(
    column_assignments: Annotated[
        list[str] | None,
        Option(
            "--column",
            metavar="KIND=NAME",
            help="The column of a pollutant, date or station, such as pm25=Dust. Repeatable. [default: detected]",
        ),
    ] = None,
    unit_assignments: Annotated[
        list[str] | None,
        Option(
            "--unit",
            metavar="KIND=UNIT",
            help="The unit of a pollutant (ug/m3, mg/m3, ppb, ppm, or aqi for sub-indices), such as co=ppm. "
            "Repeatable. [default: detected]",
        ),
    ] = None,
    period: Annotated[
        str | None, Option("--period", metavar="daily|hourly", help="The period of one row. [default: detected]")
    ] = None,
    date_order: Annotated[
        str | None,
        Option(
            "--date-order",
            metavar="dmy|mdy|ymd",
            help="The order of day, month and year in a date such as 01/02/2024. [default: detected]",
        ),
    ] = None,
    sheet: SheetOption = None,
    encoding: EncodingOption = None,
    missing_codes: Annotated[
        list[str] | None,
        Option("--missing", metavar="CODE,...", help="More numbers or texts that mean a missing value. Repeatable."),
    ] = None,
    timezone: Annotated[
        str | None,
        Option(
            "--timezone",
            metavar="ZONE",
            help="Convert times to this zone, such as Asia/Kolkata or +08:00, before days and hours are assigned.",
        ),
    ] = None,
    source: Annotated[
        str | None,
        Option(
            "--source",
            metavar="NAME",
            help="The data provider's file layout, such as waqi, or plain for none. [default: detected]",
        ),
    ] = None,
    correction: Annotated[
        str | None,
        Option("--correction", metavar="epa", help="Apply the EPA's correction to the PM2.5 of a PurpleAir sensor."),
    ] = None,
) -> ReadOptions:
    """Convert the reading flags of every `aqi` command to `ReadOptions`, which validates them."""
    from readair.aqi import ReadOptions

    return ReadOptions(
        columns=_parse_assignments("--column", column_assignments or [], example="pm25=Dust"),
        units=_parse_assignments("--unit", unit_assignments or [], example="co=ppm"),
        period=cast("Period | None", period),
        date_order=date_order,
        sheet=sheet,
        encoding=encoding,
        missing=split_names(",".join(missing_codes or [])),
        timezone=timezone,
        source=source,
        correction=correction,
    )


def validate_outputs(input_paths: Iterable[Path | None], output_path: Path | None, plot_path: Path | None) -> None:
    """Reject an unusable output path, or one that is also an input, before any computation."""
    from readair.io.writers import validate_table_output
    from readair.reports.plotting import validate_plot_path

    protected_paths = [path for path in input_paths if path is not None]
    if output_path:
        validate_table_output(output_path, protected_paths)
    if plot_path:
        validate_plot_path(plot_path, protected_paths)


def _parse_assignments(flag: str, assignments: Iterable[str], example: str) -> dict[str, str]:
    """Parse the `KEY=VALUE` values of a repeated `flag`."""
    values = {}
    for assignment in assignments:
        key, separator, value = assignment.partition("=")
        if not separator:
            raise InputError(f"{flag} must be KIND=VALUE, got {assignment!r}.", hint=f"For example: {flag} {example}.")
        values[key] = value
    return values
