"""`readair aqi forecast` and `backtest`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from readair.cli.aqi_options import InputArgument, StandardOption, StationOption, build_read_options, validate_outputs
from readair.cli.console import print_result, should_render, show_progress, write_output
from readair.cli.options import JsonOption, TableOutputOption, add_option_group

if TYPE_CHECKING:
    from readair.aqi import ReadOptions

DaysOption = Annotated[int, Option("--days", metavar="N", help="The number of days to forecast, from 1 to 7.")]
WeatherOption = Annotated[
    Path | None,
    Option("--weather", metavar="FILE", help="A table of weather by date. [default: the input's weather columns]"),
]
TargetOption = Annotated[
    str,
    Option(
        "--target", metavar="NAME", help="What to forecast: aqi, or the concentration of a pollutant, such as pm25."
    ),
]
LevelOption = Annotated[
    float, Option("--level", metavar="PERCENT", help="The coverage of the prediction interval, from 1 to 99.")
]
ForecastPlotOption = Annotated[
    Path | None,
    Option("--plot", metavar="IMAGE", help="Plot the history, forecast and interval to a .png, .svg or .pdf file."),
]


@add_option_group(build_read_options)
def compute_forecast(
    input_paths: InputArgument,
    day_count: DaysOption = 3,
    output_path: TableOutputOption = None,
    weather_path: WeatherOption = None,
    standard: StandardOption = None,
    station: StationOption = None,
    target: TargetOption = "aqi",
    level: LevelOption = 80,
    plot_path: ForecastPlotOption = None,
    *,
    options: ReadOptions,
) -> None:
    """Forecast each station's daily AQI, or a concentration, with a prediction interval.

    Weather rows that are dated after the last reading are used as a weather forecast. Without -o, the output is a
    table on a terminal, and CSV when it is redirected.
    """
    from readair import aqi

    validate_outputs([*input_paths, weather_path], output_path, plot_path)
    with show_progress("Forecasting", "stations") as progress:
        outlook = aqi.outlook(
            input_paths,
            day_count,
            weather=weather_path,
            standard=standard,
            station=station,
            target=target,
            level=level,
            options=options,
            progress=progress,
        )
    if plot_path:
        outlook.plot(plot_path)
    if should_render(output_path):
        from readair.cli.renderers.aqi import render_outlook

        render_outlook(outlook)
    else:
        write_output(outlook.frame, output_path)


@add_option_group(build_read_options)
def run_backtest(
    input_paths: InputArgument,
    scored_day_count: Annotated[
        int, Option("--last", metavar="N", min=1, help="The number of most recent days to score.")
    ] = 365,
    day_count: DaysOption = 3,
    output_path: TableOutputOption = None,
    as_json: JsonOption = False,
    weather_path: WeatherOption = None,
    observed_weather: Annotated[
        bool,
        Option(
            "--observed-weather",
            help="Use the observed weather as if it were a weather forecast, which gives an upper bound on accuracy.",
        ),
    ] = False,
    standard: StandardOption = None,
    station: StationOption = None,
    target: TargetOption = "aqi",
    level: LevelOption = 80,
    plot_path: ForecastPlotOption = None,
    *,
    options: ReadOptions,
) -> None:
    """Score forecasts of past days against baselines.

    The baselines are persistence (the last observed AQI), the seasonal mean and ridge regression. -o saves every
    forecast.
    """
    from readair import aqi
    from readair.cli.renderers.aqi import render_backtest

    validate_outputs([*input_paths, weather_path], output_path, plot_path)
    with show_progress("Forecasting", "stations") as progress:
        backtest = aqi.backtest(
            input_paths,
            day_count,
            last=scored_day_count,
            weather=weather_path,
            observed_weather=observed_weather,
            standard=standard,
            station=station,
            target=target,
            level=level,
            options=options,
            progress=progress,
        )
    if output_path:
        write_output(backtest.frame, output_path)
    if plot_path:
        backtest.plot(plot_path)
    print_result(backtest.report, render_backtest, as_json=as_json)
