"""The forecast for one station and horizon: BP networks fitted to the prior's residuals, and prediction intervals."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from readair.aqi.forecasting.features import Features
from readair.aqi.forecasting.log_series import AQI_LOG_OFFSET
from readair.aqi.forecasting.ridge import solve_ridge
from readair.array_types import FloatArray, IntArray
from readair.bp.config import BPConfig
from readair.bp.kernels import RealArray
from readair.bp.training import fit_network
from readair.errors import InputError

DEFAULT_LEVEL = 80

_MIN_LEVEL = 1
_MAX_LEVEL = 99  # At most 730 residuals are kept, which cannot show a rarer error.
_WARM_UP_DAYS = 7  # The first days are not trained on, because their rolling features have few values.
_MAX_DAYS_WITHOUT_WARM_UP = 21
_MIN_SAMPLE_COUNT = 20  # To fit the networks, and to use a feature.
_FOLD_COUNT = 4
_FOLD_BLOCK_DAYS = 7
_MAX_RESIDUAL_COUNT = 730
_VOLATILITY_OFFSET = 0.05
# The prior's weight falls from 1 toward the minimum, and is halfway there at _PRIOR_HALF_WEIGHT_DAYS training days.
_MIN_PRIOR_WEIGHT = 0.4
_PRIOR_HALF_WEIGHT_DAYS = 300
_WEIGHT_DECAY_REFERENCE_DAYS = 1000
_MAX_Z_SCORE = 4
_STD_EPSILON = 1e-6

# Scale factors of feature groups. Under weight decay, a group with a larger scale is regularized less.
_OZONE_INTERACTION_SCALE = 2
_LAST_HOUR_SCALE = 2
_MLP_SHARED_FEATURE_SCALE = 0.5

# The absolute loss estimates the median, which minimizes the MAE on both the log scale and the AQI scale.
_LINEAR_CONFIG = BPConfig(hidden=(), loss="absolute", schedule="cosine", batch_size=256, max_iter=400)
_MLP_CONFIG = replace(_LINEAR_CONFIG, hidden=(24,), activation="relu")


@dataclass(frozen=True)
class Forecasts:
    """Forecasts from several origins. Every array has shape (origin_count,).

    Attributes:
        median: The point forecast of the AQI.
        low: The lower bound of the prediction interval.
        high: The upper bound of the prediction interval.
        exceedance_probability: The probability that the AQI is above the threshold.
    """

    median: FloatArray
    low: FloatArray
    high: FloatArray
    exceedance_probability: FloatArray


@dataclass(frozen=True)
class _EnsembleMember:
    """One model of the ensemble.

    Attributes:
        config: The hyperparameters of a network, except the weight decay. None selects a linear model with the squared
            loss, which has a closed-form solution.
        inputs: The features of the training days and then of the origins. Shape (sample_count, feature_count).
        weight_decay: The weight decay for 1,000 training days. It is inversely proportional to the number of days,
            so a short history stays close to the prior.
        weight: The weight in the ensemble mean.
    """

    config: BPConfig | None
    inputs: RealArray
    weight_decay: float
    weight: float = 1

    def fit_predict(self, train_indices: IntArray, targets: FloatArray, seed: int) -> FloatArray:
        """Train on the rows `train_indices` of `inputs` and `targets`, and predict every row of `inputs`."""
        weight_decay = self.weight_decay * _WEIGHT_DECAY_REFERENCE_DAYS / len(targets)
        if self.config is None:
            inputs = np.column_stack([self.inputs, np.ones(len(self.inputs))])
            # Weight decay is the gradient of `weight_decay / 2 * |weights|^2`, which is added to the mean loss.
            penalty = weight_decay / 2 * len(train_indices)
            return np.asarray(inputs @ solve_ridge(inputs[train_indices], targets[train_indices], penalty))
        config = _set_weight_decay(self.config, weight_decay)
        result = fit_network(self.inputs[train_indices], targets[train_indices, None], config, seed)
        return result.network.predict(self.inputs)[:, 0]


@lru_cache
def _set_weight_decay(config: BPConfig, weight_decay: float) -> BPConfig:
    """Return `config` with `weight_decay`. The cache saves each fold the validation, which holds the GIL."""
    return replace(config, weight_decay=weight_decay)


def parse_level(level: float) -> float:
    """Return the coverage of a prediction interval in percent. A `level` below 1 is a fraction.

    Raises:
        InputError: The percentage is not from 1 to 99.
    """
    percentage = round(100 * level, 6) if level < 1 else level
    if not _MIN_LEVEL <= percentage <= _MAX_LEVEL:
        raise InputError(f"level must be a percentage from {_MIN_LEVEL} to {_MAX_LEVEL}, got {level:g}.")
    return float(percentage)


def fit_and_forecast(
    features: Features,
    horizon: int,
    prior_prediction: FloatArray,
    future_weather: FloatArray,
    cutoff_index: int,
    origins: IntArray,
    *,
    level: float,
    threshold: float,
) -> Forecasts:
    """Fit the ensemble to the days up to `cutoff_index`, and forecast from `origins`.

    Args:
        features: The station's features.
        horizon: The days from each origin to its forecast day.
        prior_prediction: The prior's prediction of the target for every day. Shape (day_count,).
        future_weather: Features of a weather forecast. Shape (day_count, feature_count), with no columns if none.
        cutoff_index: The day index of the last observation that training may use.
        origins: Day indices, none of which is below `cutoff_index`.
        level: The coverage of the prediction interval, in percent.
        threshold: The value whose exceedance probability is computed.

    Returns:
        One forecast per origin.
    """
    series = features.series
    aqi = features.history.aqi
    targets = series.compute_targets(horizon)
    train_days = np.flatnonzero(~np.isnan(targets + aqi)[: max(cutoff_index + 1 - horizon, 0)])
    if len(train_days) > _MAX_DAYS_WITHOUT_WARM_UP:
        train_days = train_days[_WARM_UP_DAYS:]
    day_indices = np.concatenate([train_days, origins])
    initial_prediction = _compute_prior_weight(len(train_days)) * prior_prediction[day_indices]

    if len(train_days) >= _MIN_SAMPLE_COUNT:
        predictions, residuals = _cross_fit(
            features, future_weather, day_indices, initial_prediction, targets[train_days]
        )
        residual_days = train_days
    else:
        # A station that measures every third day has no pairs of consecutive days. Its anomalies serve as residuals.
        predictions = initial_prediction[len(train_days) :]
        residual_days = np.flatnonzero(~np.isnan(aqi[: cutoff_index + 1]))
        residuals = series.compute_targets(0)[residual_days]

    # Errors are larger in volatile periods, so residuals are normalized by a function of the recent volatility.
    residual_scales = np.sqrt(series.volatility[:, 0] + _VOLATILITY_OFFSET)
    normalized_residuals = (residuals / residual_scales[residual_days])[-_MAX_RESIDUAL_COUNT:]
    observed_minimum = np.log(np.fmin.accumulate(aqi)[origins] + AQI_LOG_OFFSET)
    observed_maximum = np.log(np.fmax.accumulate(aqi)[origins] + AQI_LOG_OFFSET)
    log_median = np.clip(series.level[origins, 0] + predictions, observed_minimum, observed_maximum)
    return _build_forecasts(log_median, residual_scales[origins], np.sort(normalized_residuals), level, threshold)


def _compute_prior_weight(train_day_count: int) -> float:
    """Compute the weight of the prior's prediction, which adds less information to a longer history."""
    half_weight_days = _PRIOR_HALF_WEIGHT_DAYS
    return _MIN_PRIOR_WEIGHT + (1 - _MIN_PRIOR_WEIGHT) * half_weight_days / (half_weight_days + train_day_count)


def _build_forecasts(
    log_median: FloatArray, residual_scales: FloatArray, sorted_residuals: FloatArray, level: float, threshold: float
) -> Forecasts:
    """Convert `log_median` to the AQI scale, with the normalized residuals as the distribution of its error."""
    probabilities = ((100 - level) / 200, (100 + level) / 200)
    low_quantile, high_quantile = np.quantile(sorted_residuals, probabilities, method="weibull")
    log_threshold = np.log(threshold + AQI_LOG_OFFSET)
    counts_below = np.searchsorted(sorted_residuals, (log_threshold - log_median) / residual_scales)

    def convert_to_aqi(residual: float) -> FloatArray:
        """Return the AQI at a normalized `residual` from the median."""
        return np.asarray(np.maximum(np.exp(log_median + residual * residual_scales) - AQI_LOG_OFFSET, 0))

    return Forecasts(
        median=convert_to_aqi(0),
        low=convert_to_aqi(min(low_quantile, 0)),
        high=convert_to_aqi(max(high_quantile, 0)),
        exceedance_probability=(len(sorted_residuals) - counts_below) / len(sorted_residuals),
    )


def _cross_fit(
    features: Features,
    future_weather: FloatArray,
    day_indices: IntArray,
    initial_prediction: FloatArray,
    targets: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Fit one ensemble per cross-validation fold. The folds are blocked by week.

    Args:
        features: The station's features.
        future_weather: Shape (day_count, feature_count).
        day_indices: The training days, followed by the origins.
        initial_prediction: The prediction that the networks correct, for each of `day_indices`.
        targets: The targets of the training days.

    Returns:
        The mean prediction of the folds for each origin, and the out-of-fold residual of each training day.
    """
    train_count = len(targets)
    members = _build_members(features, future_weather, day_indices, train_count)
    last_hour_inputs = _LAST_HOUR_SCALE * features.last_hour_features[day_indices]
    last_hour_member = _EnsembleMember(_LINEAR_CONFIG, last_hour_inputs, weight_decay=0.01)
    folds = np.arange(train_count) // _FOLD_BLOCK_DAYS % _FOLD_COUNT
    residuals = np.zeros(train_count)
    origin_predictions = []
    for fold in range(_FOLD_COUNT):
        is_held_out = folds == fold
        train_indices = np.flatnonzero(~is_held_out)
        prediction = initial_prediction
        if last_hour_inputs.size:
            # The last hour is the strongest predictor, so it is fitted first and with almost no weight decay.
            correction = last_hour_member.fit_predict(train_indices, targets - prediction[:train_count], fold)
            prediction = prediction + correction
        member_targets = targets - prediction[:train_count]
        corrections = [member.fit_predict(train_indices, member_targets, fold) for member in members]
        prediction = prediction + np.average(corrections, axis=0, weights=[member.weight for member in members])
        residuals[is_held_out] = (targets - prediction[:train_count])[is_held_out]
        origin_predictions.append(prediction[train_count:])
    return np.mean(origin_predictions, axis=0), residuals


def _build_members(
    features: Features, future_weather: FloatArray, day_indices: IntArray, train_count: int
) -> list[_EnsembleMember]:
    """Build two linear models, or a linear model and an MLP if the station has weather or hourly features."""
    shared_inputs = features.shared_features[day_indices]
    raw_station_inputs = np.hstack([features.station_features[day_indices], future_weather[day_indices]])
    station_inputs = _standardize_features(raw_station_inputs, train_count)
    if not station_inputs.size:
        lag_inputs = _standardize_features(features.log_lag_features[day_indices], train_count)
        return [
            _EnsembleMember(_LINEAR_CONFIG, shared_inputs, weight_decay=0.25, weight=3),
            # The squared loss gives other errors, which improves the ensemble mean.
            _EnsembleMember(None, lag_inputs, weight_decay=0.2),
        ]
    ozone_dominance = features.series.ozone_dominance[day_indices]
    centered_dominance = ozone_dominance - ozone_dominance[:train_count].mean()
    ozone_interactions = _OZONE_INTERACTION_SCALE * station_inputs * centered_dominance
    linear_inputs = np.hstack([shared_inputs, station_inputs, ozone_interactions])
    mlp_inputs = np.hstack([_MLP_SHARED_FEATURE_SCALE * shared_inputs, station_inputs])
    has_weather_forecast = future_weather.size > 0
    return [
        _EnsembleMember(_LINEAR_CONFIG, linear_inputs, weight_decay=0.4 if has_weather_forecast else 0.8),
        _EnsembleMember(_MLP_CONFIG, mlp_inputs, weight_decay=0.012 if has_weather_forecast else 0.06),
    ]


def _standardize_features(values: FloatArray, train_count: int) -> FloatArray:
    """Standardize columns by their first `train_count` rows, drop sparse columns, and impute the mean.

    Values are clipped to the training range, because a network extrapolates unreliably.
    """
    values = values[:, np.count_nonzero(~np.isnan(values[:train_count]), axis=0) >= _MIN_SAMPLE_COUNT]
    train_values = values[:train_count]
    if not values.size:
        return values
    clipped_values = values.clip(np.nanmin(train_values, axis=0), np.nanmax(train_values, axis=0))
    z_scores = (clipped_values - np.nanmean(train_values, axis=0)) / (np.nanstd(train_values, axis=0) + _STD_EPSILON)
    return np.asarray(np.nan_to_num(z_scores).clip(-_MAX_Z_SCORE, _MAX_Z_SCORE))
