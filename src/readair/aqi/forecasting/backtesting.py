"""Rolling-origin evaluation: forecasts of past days from the data that was available at each origin."""

import logging
from dataclasses import dataclass
from itertools import batched
from os import PathLike

import numpy as np
import polars as pl

from readair.aqi.forecasting.baselines import predict_baselines
from readair.aqi.forecasting.ensemble import DEFAULT_LEVEL, parse_level
from readair.aqi.forecasting.history import MIN_OBSERVED_DAYS, DataIssueCounts, Histories, History, read_histories
from readair.aqi.forecasting.metrics import HorizonScores, format_verdict, score_horizon
from readair.aqi.forecasting.plotting import plot_histories
from readair.aqi.forecasting.prior import Prior, load_default_prior
from readair.aqi.forecasting.station_forecaster import StationForecaster
from readair.aqi.forecasting.target import INDEX_TARGET
from readair.aqi.readings.loader import DataSource, ReadOptions
from readair.array_types import IntArray
from readair.errors import InputError, format_option
from readair.parallel.blas import map_with_serial_blas
from readair.parallel.threads import ProgressCallback, get_cpu_count, ignore_progress

logger = logging.getLogger(__name__)

_ACTUAL_DECIMALS = 7  # Rounding removes the floating-point error of scaling.
_REFIT_INTERVAL_DAYS = 91
_EARLY_REFIT_OFFSETS = (0, 15, 45)  # Days after the first origin. A short history gains most from new days.


class BacktestReport(DataIssueCounts):
    """The summary of a backtest, as `readair aqi backtest --json` prints it.

    Attributes:
        standard: The edition that all AQI values follow.
        target: `aqi` or the pollutant.
        unit: The unit of a concentration and of its errors, or None for the index.
        level: The nominal coverage of the prediction interval, in percent.
        stations: The number of stations that were scored.
        last: The requested number of days to score.
        first_date: The first forecast date, in ISO format.
        last_date: The last forecast date, in ISO format.
        prior: Whether the prior was used for any station.
        weather: The weather columns that were used.
        upper_bound: Whether observed weather replaced a weather forecast.
        gaps: Days without an AQI.
        doubled: Rows with a duplicate station and time.
        out_of_order: Rows that are earlier than the previous row of their station.
        horizons: The scores at each horizon, over all stations.
        verdict: A sentence that states which model has the lowest MAE.
    """

    standard: str
    target: str
    unit: str | None
    level: float
    stations: int
    last: int
    first_date: str
    last_date: str
    prior: bool
    weather: list[str]
    upper_bound: bool
    horizons: list[HorizonScores]
    verdict: str


@dataclass(frozen=True)
class Backtest:
    """The result of `backtest`.

    Attributes:
        frame: One row per station, origin and horizon. It has the columns of `forecast`, the observed AQI in `actual`,
            the baselines `persistence`, `seasonal_mean` and `ridge`, and `upper_bound` if observed weather was used.
        report: The scores.
        histories: The daily series of each station, and their standard.
    """

    frame: pl.DataFrame
    report: BacktestReport
    histories: Histories

    def plot(self, path: str | PathLike[str]) -> None:
        """Plot the observations and the forecasts of the shortest horizon, for up to 12 stations.

        Args:
            path: A `.png`, `.svg` or `.pdf` file.

        Raises:
            InputError: `path` has another extension or is not writable.
        """
        horizon = self.report["horizons"][0]["horizon"]
        title = f"Forecasts for day {horizon}"
        if self.report["upper_bound"]:
            title += ", with observed weather (an upper bound)"
        rows = self.frame.filter(horizon=horizon)
        plot_histories(rows, self.histories, self.report["level"], self.report["last"], title, path)


def backtest(
    data: DataSource,
    days: int = 3,
    *,
    last: int = 365,
    weather: DataSource | None = None,
    observed_weather: bool = False,
    standard: str | None = None,
    station: str | None = None,
    target: str = INDEX_TARGET,
    level: float = DEFAULT_LEVEL,
    prior: Prior | None = None,
    options: ReadOptions | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Backtest:
    """Forecast each station's most recent days from earlier origins, and score the forecasts beside baselines.

    The networks are refitted every 91 days. Unless `observed_weather` is set, no forecast uses data after its origin.

    Args:
        data: Daily or hourly readings with dates: a path, or a polars or pandas frame.
        days: The longest horizon, from 1 to 7.
        last: The number of most recent days to score.
        weather: A table of dates and weather. By default, the weather columns of `data` are used.
        observed_weather: Whether to use the observed weather as a perfect weather forecast. The scores are then an
            upper bound.
        standard: The name of the AQI standard. By default it is detected.
        station: The only station to use.
        target: `aqi`, or a pollutant such as `pm25`, whose daily concentration is then forecast.
        level: The coverage of the prediction interval, as a percentage from 1 to 99.
        prior: A prior to use instead of the default one. No prior is used for a station whose first scored day is
            before the prior's `cutoff_date`.
        options: How to read `data`.
        progress: Called with the number of completed stations and the total.

    Returns:
        The forecasts and their scores.

    Raises:
        InputError: A parameter or a table is invalid, no station has enough days, or
            `observed_weather` is set and there is no weather.
    """
    if last < 1:
        raise InputError(f"last must be at least 1, got {last}.")
    level = parse_level(level)
    histories = read_histories(data, weather, standard, days, options, station_name=station, target_name=target)
    prior = prior or load_default_prior()
    if observed_weather and not histories.weather_columns:
        raise InputError(
            f"{format_option('observed_weather')} requires weather, and no weather column was found.",
            location=histories.source_name,
            hint=f"Pass {format_option('weather', 'FILE')}.",
        )
    frames = []
    prior_station_count = 0
    # One station has too few horizons to occupy all threads, and the features of all stations take too much memory.
    for batch in batched(enumerate(histories.stations), get_cpu_count(), strict=False):
        stations = []
        for station_index, history in batch:
            progress(station_index, len(histories.stations))
            origins_by_horizon = _select_origins(history, days, last)
            if not origins_by_horizon:
                continue
            first_scored_index = min(origins[0] + horizon for horizon, origins in origins_by_horizon.items())
            use_prior = history.get_date(first_scored_index) >= prior.cutoff_date
            forecaster = StationForecaster(history, histories.target, level, prior if use_prior else None)
            stations.append((forecaster, origins_by_horizon))
            prior_station_count += use_prior
        frames += _backtest_stations(stations, observed_weather)
    if not frames:
        raise InputError(
            f"the history is too short for a backtest: the first {MIN_OBSERVED_DAYS} days with an AQI are used for "
            "training, and no later day can be scored.",
            location=histories.source_name,
            hint="Provide more days.",
        )
    if prior_station_count < len(frames):
        logger.info("The prior was trained on days before %s, so such days are forecast without it.", prior.cutoff_date)

    frame = pl.concat(frames)
    if observed_weather:
        frame = frame.with_columns(upper_bound=pl.lit(True))
    horizons = [score_horizon(rows, histories.target) for rows in frame.sort("horizon").partition_by("horizon")]
    report: BacktestReport = {
        "standard": histories.standard.name,
        "target": histories.target.name,
        "unit": histories.target.unit,
        "level": level,
        "stations": len(frames),
        "last": last,
        "first_date": str(frame["date"].min()),
        "last_date": str(frame["date"].max()),
        "prior": prior_station_count > 0,
        "weather": histories.weather_columns,
        "upper_bound": observed_weather,
        **histories.counts,
        "horizons": horizons,
        "verdict": format_verdict(horizons, observed_weather),
    }
    return Backtest(frame, report, histories)


def _select_origins(history: History, max_horizon: int, scored_day_count: int) -> dict[int, IntArray]:
    """Select, by horizon, the observed origins whose forecast day is observed and in the last `scored_day_count`."""
    is_observed = ~np.isnan(history.aqi)
    first_origin = _find_first_origin(history)
    first_scored_index = len(is_observed) - scored_day_count
    origins_by_horizon = {}
    for horizon in range(1, max_horizon + 1):
        origins = np.flatnonzero(is_observed[:-horizon] & is_observed[horizon:])
        origins = origins[(origins >= first_origin) & (origins + horizon >= first_scored_index)]
        if len(origins):
            origins_by_horizon[horizon] = origins
    return origins_by_horizon


def _find_first_origin(history: History) -> int:
    """Return the first day index at which `history` has `MIN_OBSERVED_DAYS`."""
    return int(np.flatnonzero(~np.isnan(history.aqi))[MIN_OBSERVED_DAYS - 1])


def _compute_refit_schedule(history: History) -> IntArray:
    """Return the day indices at which the networks are fitted. They do not depend on where the history ends."""
    first_origin = _find_first_origin(history)
    periodic_days = np.arange(-history.first_epoch_day % _REFIT_INTERVAL_DAYS, len(history.aqi), _REFIT_INTERVAL_DAYS)
    return np.union1d(periodic_days[periodic_days > first_origin], first_origin + np.array(_EARLY_REFIT_OFFSETS))


def _backtest_stations(
    stations: list[tuple[StationForecaster, dict[int, IntArray]]], observed_weather: bool
) -> list[pl.DataFrame]:
    """Compute the backtest rows of each station from its origins by horizon, with all horizons on threads."""
    tasks = [(horizon, index) for index, (_, horizons) in enumerate(stations) for horizon in horizons]
    tasks.sort()  # The threads start with different stations, so each station's features are computed once.

    def run_task(task: tuple[int, int]) -> pl.DataFrame:
        """Backtest one horizon of one station."""
        horizon, station_index = task
        forecaster, origins_by_horizon = stations[station_index]
        return _backtest_horizon(forecaster, horizon, origins_by_horizon[horizon], observed_weather)

    frames = dict(zip(tasks, map_with_serial_blas(run_task, tasks), strict=True))
    return [
        pl.concat(frames[horizon, index] for horizon in horizons).sort("origin", "horizon")
        for index, (_, horizons) in enumerate(stations)
    ]


def _backtest_horizon(
    forecaster: StationForecaster, horizon: int, origins: IntArray, observed_weather: bool
) -> pl.DataFrame:
    """Forecast from each origin with the latest fit up to it, and add the observations and the baselines."""
    history = forecaster.history
    target = forecaster.target
    refit_days = _compute_refit_schedule(history)
    future_weather_variables = np.arange(history.weather.shape[1] if observed_weather else 0)
    cutoffs = refit_days[np.searchsorted(refit_days, origins, side="right") - 1]
    origins_by_cutoff = {int(cutoff): origins[cutoffs == cutoff] for cutoff in np.unique(cutoffs)}
    frame = forecaster.predict_horizon(horizon, origins_by_cutoff, future_weather_variables)
    baselines = predict_baselines(history, horizon, cutoff_index=origins[0])
    baseline_columns = {
        name: (values[origins] / target.scale).round(target.decimals + 1) for name, values in baselines.items()
    }
    actual = (history.aqi[origins + horizon] / target.scale).round(_ACTUAL_DECIMALS)
    return frame.with_columns(actual=actual, **baseline_columns)
