"""The reference forecasts that a backtest scores beside the model."""

import numpy as np

from readair.aqi.forecasting.history import History
from readair.aqi.forecasting.ridge import solve_ridge
from readair.aqi.forecasting.rolling import (
    build_lag_features,
    compute_past_years_mean,
    compute_rolling_mean,
    forward_fill,
    shift_backward,
)
from readair.array_types import FloatArray

BASELINE_NAMES = ("persistence", "seasonal_mean", "ridge")

_SEASONAL_WINDOW_DAYS = 31
_LEVEL_WINDOW_DAYS = 30
_RIDGE_PENALTY = 30
_MAX_RIDGE_AQI = 1000
_MIN_FEATURE_STD = 1e-9
# Lower bounds that keep the logarithms finite.
_MIN_AQI = 1
_MIN_CONCENTRATION = 0.01


def predict_baselines(history: History, horizon: int, cutoff_index: int) -> dict[str, FloatArray]:
    """Forecast the AQI `horizon` days after every origin with each baseline.

    Args:
        history: The station's data.
        horizon: The days from the origin to the forecast day.
        cutoff_index: The day index of the last observation that ridge regression trains on.

    Returns:
        An array of shape (day_count,) for each of `BASELINE_NAMES`.
    """
    return {
        "persistence": forward_fill(history.aqi),
        "seasonal_mean": _predict_seasonal_mean(history.aqi, horizon),
        "ridge": _predict_ridge(history, horizon, cutoff_index),
    }


def _predict_seasonal_mean(aqi: FloatArray, horizon: int) -> FloatArray:
    """Average the month around the forecast date in earlier years, or all days so far in the first year."""
    monthly_means = compute_rolling_mean(aqi, _SEASONAL_WINDOW_DAYS)
    seasonal_means = compute_past_years_mean(monthly_means, horizon + _SEASONAL_WINDOW_DAYS // 2)
    return np.where(np.isnan(seasonal_means), compute_rolling_mean(aqi, len(aqi)), seasonal_means)


def _predict_ridge(history: History, horizon: int, cutoff_index: int) -> FloatArray:
    """Predict by ridge regression on the lag features of the log AQI and the log concentrations."""
    readings = np.column_stack([history.aqi.clip(_MIN_AQI), history.concentrations.clip(_MIN_CONCENTRATION)])
    observed_logs = np.log(readings)
    filled_logs = forward_fill(observed_logs)
    level = compute_rolling_mean(filled_logs[:, 0], _LEVEL_WINDOW_DAYS)
    targets = shift_backward(observed_logs[:, 0], horizon) - level
    train_days = np.flatnonzero(~np.isnan(targets[: max(cutoff_index + 1 - horizon, 0)]))
    if len(train_days) < 2:
        return np.exp(level)
    inputs = build_lag_features(filled_logs, history.first_epoch_day)
    inputs = inputs[:, ~np.isnan(inputs[train_days]).all(axis=0)]
    means = np.nanmean(inputs[train_days], axis=0)
    stds = np.nanstd(inputs[train_days], axis=0)
    inputs = np.nan_to_num((inputs - means) / np.where(stds > _MIN_FEATURE_STD, stds, np.inf))
    weights = solve_ridge(inputs[train_days], targets[train_days], _RIDGE_PENALTY)
    log_forecasts = inputs @ weights + targets[train_days].mean() + level
    return np.asarray(np.exp(log_forecasts.clip(max=np.log(_MAX_RIDGE_AQI))))
