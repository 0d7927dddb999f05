"""`readair aqi index` and `stats`, which assess readings against a standard."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from readair.cli.aqi_options import InputArgument, StandardOption, StationOption, build_read_options, validate_outputs
from readair.cli.console import should_render, write_output
from readair.cli.options import TableOutputOption, add_option_group

if TYPE_CHECKING:
    from readair.aqi import Assessment, ReadOptions

logger = logging.getLogger(__name__)


@add_option_group(build_read_options)
def compute_index(
    input_paths: InputArgument,
    output_path: TableOutputOption = None,
    standard: StandardOption = None,
    daily: Annotated[bool, Option("--daily", help="Aggregate hourly rows to days first.")] = False,
    ozone_nowcast: Annotated[
        bool,
        Option(
            "--ozone-nowcast/--no-ozone-nowcast",
            help="Whether the hourly US index uses the ozone NowCast, or the rolling 8-hour mean, which is faster.",
        ),
    ] = True,
    plot_path: Annotated[
        Path | None,
        Option("--plot", metavar="IMAGE", help="Plot a calendar of AQI categories to a .png, .svg or .pdf file."),
    ] = None,
    *,
    options: ReadOptions,
) -> None:
    """Compute the official AQI of each row.

    Without -o, the output is a summary on a terminal, and CSV when it is redirected.
    """
    from readair import aqi

    validate_outputs(input_paths, output_path, plot_path)
    assessment = aqi.assess(input_paths, standard, daily=daily, ozone_nowcast=ozone_nowcast, options=options)
    _log_agreement(assessment)
    if plot_path:
        assessment.plot(plot_path)
    if should_render(output_path):
        from readair.cli.renderers.aqi import render_assessment

        render_assessment(assessment)
    else:
        write_output(assessment.frame, output_path)


@add_option_group(build_read_options)
def compute_statistics(
    input_paths: InputArgument,
    output_path: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write a table (.csv, .tsv, .xlsx, .parquet or .jsonl), or the whole report (.html).",
        ),
    ] = None,
    standard: StandardOption = None,
    station: StationOption = None,
    table_name: Annotated[
        str,
        Option(
            "--table",
            metavar="NAME",
            help="The table to write: annual, limits, categories, profiles, monthly_means or trends.",
        ),
    ] = "annual",
    plot_path: Annotated[
        Path | None,
        Option(
            "--plot",
            metavar="IMAGE",
            help="Plot the hourly, weekday and monthly profiles and the trend to a .png, .svg or .pdf file.",
        ),
    ] = None,
    *,
    options: ReadOptions,
) -> None:
    """Compute annual statistics, and compare them with the national limits and the WHO guidelines.

    The annual table has one row for each station, year and pollutant. Without -o, it is summarized on a terminal, and
    is CSV when it is redirected.
    """
    from readair import aqi
    from readair.io.atomic import validate_output_path

    report_path = output_path if output_path and output_path.suffix.lower() in (".html", ".htm") else None
    if report_path:
        validate_output_path(report_path, input_paths)
    validate_outputs(input_paths, None if report_path else output_path, plot_path)
    statistics = aqi.summarize(input_paths, standard, station=station, options=options)
    frame = statistics.get_table(table_name)
    if plot_path:
        statistics.plot(plot_path)
    if report_path:
        statistics.save_report(report_path)
        logger.info("Wrote the report to %s.", report_path)
    elif should_render(output_path) and table_name == "annual":
        from readair.cli.renderers.aqi_statistics import render_statistics

        render_statistics(statistics)
    else:
        write_output(frame, output_path)


def _log_agreement(assessment: Assessment) -> None:
    """Log the agreement with the file's AQI column if it has one."""
    if assessment.n_compared:
        # Rounded down, so that 100.0% means every row.
        percentage = assessment.n_agreeing * 1000 // assessment.n_compared / 10
        row_counts = f"{assessment.n_agreeing:,} of {assessment.n_compared:,} rows"
        logger.info("%s (%s%%) agree with the file's AQI column.", row_counts, percentage)
