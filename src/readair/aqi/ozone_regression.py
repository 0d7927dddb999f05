"""The rolling least-squares regression of the ozone NowCast, compiled by numba.

A sample is the vector [1, 96 hourly values, target]. Consecutive hours share almost all samples, so the factorization
U^T D U of the samples' Gram matrix is updated with those that differ. An update costs O(n^2), and a new solution would
cost O(n^3). The matrix `factors` holds D on its diagonal, and the unit upper triangular U above it.

numba invalidates a cached kernel only when the kernel's file changes. After editing the imported constants, delete
`__pycache__`.
"""

import numpy as np

from readair.aqi.ozone_nowcast import HISTORY_HOURS, MAX_GAP_HOURS, MEAN_HOURS_AHEAD, PREDICTOR_HOURS
from readair.array_types import FloatArray, IntArray
from readair.bp.jit import get_view, kernel

_SAMPLE_LENGTH = PREDICTOR_HOURS + 2
# The samples of a history whose target is known, including those whose target is NaN.
_SAMPLE_COUNT = HISTORY_HOURS - PREDICTOR_HOURS + 1 - MEAN_HOURS_AHEAD
_IMPUTATION_RADIUS = 4
_MIN_IMPUTATION_VALUES = 2
# Relative to the predictors' variance. It selects the minimum-norm solution if they are linearly dependent.
_RIDGE_PENALTY = 1e-9
_MAX_PENALTY_DRIFT = 4  # The ratio of the current penalty to that in the factors, or its inverse.
# Removing a sample of leverage h multiplies the rounding error by 1 / (1 - h).
_MAX_ERROR_GROWTH = 1e3


@kernel
def _impute_history(series: FloatArray, start: int, history: FloatArray) -> None:
    """Fill `history` from `series[start:]`, replacing each NaN with a mean of the nearby hours of the history.

    Their weights halve with each hour of distance.
    """
    observed = get_view(series, start, HISTORY_HOURS)
    for hour in range(HISTORY_HOURS):
        history[hour] = observed[hour]
        if not np.isnan(observed[hour]):
            continue
        total = total_weight = 0.0
        weight = 1.0
        value_count = 0
        for distance in range(1, MAX_GAP_HOURS + _IMPUTATION_RADIUS + 1):
            weight /= 2
            for neighbor in (hour - distance, hour + distance):
                if 0 <= neighbor < HISTORY_HOURS and not np.isnan(observed[neighbor]):
                    total += weight * observed[neighbor]
                    total_weight += weight
                    value_count += 1
            if distance >= _IMPUTATION_RADIUS and value_count >= _MIN_IMPUTATION_VALUES:
                break
        history[hour] = total / total_weight


@kernel
def _compute_penalty(history: FloatArray, targets: FloatArray) -> float:
    """Compute the ridge penalty from the first predictor's sum of squares about its mean."""
    count = total = square_total = 0.0
    for index in range(_SAMPLE_COUNT):
        weight = 0.0 if np.isnan(targets[index]) else 1.0
        count += weight
        total += weight * history[index]
        square_total += weight * history[index] ** 2
    return _RIDGE_PENALTY * (max(square_total - total**2 / count, 0.0) + 1)


@kernel
def _load_sample(history: FloatArray, index: int, target: float, sample: FloatArray) -> None:
    """Write the sample whose first predictor is `history[index]` to `sample`."""
    predictors = get_view(history, index, PREDICTOR_HOURS)
    sample[0] = 1
    for column in range(PREDICTOR_HOURS):
        sample[column + 1] = predictors[column]
    sample[-1] = target


@kernel
def _update_factors(factors: FloatArray, sample: FloatArray, weight: float) -> bool:
    """Add `weight * outer(sample, sample)` to the Gram matrix, by Givens rotations without square roots (Gentleman).

    Returns:
        Whether the result is accurate, as it always is for a positive `weight`. `sample` is overwritten.
    """
    for row in range(_SAMPLE_LENGTH - 1):
        pivot = sample[row]
        diagonal = factors[row, row] + weight * pivot * pivot
        cosine = factors[row, row] / diagonal
        sine = weight * pivot / diagonal
        weight *= cosine
        if not (diagonal > 0 and weight > -_MAX_ERROR_GROWTH):
            return False
        factors[row, row] = diagonal
        length = _SAMPLE_LENGTH - row - 1
        upper = get_view(factors, row * _SAMPLE_LENGTH + row + 1, length)
        remainder = get_view(sample, row + 1, length)
        for column in range(length):
            factor, value = upper[column], remainder[column]
            upper[column] = cosine * factor + sine * value
            remainder[column] = value - pivot * factor
    return True


@kernel
def _update_samples(
    factors: FloatArray,
    history: FloatArray,
    targets: FloatArray,
    shared: FloatArray,
    offset: int | np.intp,
    weight: float,
) -> bool:
    """Add or remove each sample of `history` that has a target, and that another history lacks.

    Args:
        factors: The factorization, which is updated in place.
        history: Shape (HISTORY_HOURS,).
        targets: The targets of its samples, of shape (_SAMPLE_COUNT,).
        shared: The other history.
        offset: The index in `shared` of `history[0]`. If its magnitude is HISTORY_HOURS, no sample is shared.
        weight: 1 to add the samples, or -1 to remove them.

    Returns:
        Whether the result is accurate.
    """
    sample = np.empty(_SAMPLE_LENGTH)
    # An imputed value near either end of a history changes as the history moves.
    last_difference = -1
    for hour in range(_SAMPLE_COUNT + PREDICTOR_HOURS - 1):
        if not (0 <= hour + offset < _SAMPLE_COUNT + PREDICTOR_HOURS - 1 and history[hour] == shared[hour + offset]):
            last_difference = hour
        index = hour - PREDICTOR_HOURS + 1
        if 0 <= index <= last_difference and not np.isnan(targets[index]):
            _load_sample(history, index, targets[index], sample)
            if not _update_factors(factors, sample, weight):
                return False
    return True


@kernel
def predict_targets(series: FloatArray, targets: FloatArray, end_hours: IntArray) -> FloatArray:
    """Fit a regression to the history that ends at each of `end_hours`, and predict the target of that hour.

    Args:
        series: Consecutive hourly values, with NaN for a missing hour.
        targets: The target of each hour of `series`, or NaN.
        end_hours: Increasing indices of `series`. Each must end a history of HISTORY_HOURS that has a target and no
            gap above MAX_GAP_HOURS.

    Returns:
        The predictions, with the shape of `end_hours`.
    """
    predictions = np.empty(len(end_hours))
    factors = np.empty((_SAMPLE_LENGTH, _SAMPLE_LENGTH))
    sample = np.empty(_SAMPLE_LENGTH)
    history = np.zeros(HISTORY_HOURS)
    previous_history = np.zeros(HISTORY_HOURS)
    factored_penalty = 0.0
    for i in range(len(end_hours)):
        start = end_hours[i] + 1 - HISTORY_HOURS
        step = end_hours[i] - end_hours[i - 1] if i else HISTORY_HOURS
        history, previous_history = previous_history, history
        _impute_history(series, start, history)
        sample_targets = get_view(targets, start + PREDICTOR_HOURS - 1, _SAMPLE_COUNT)
        penalty = _compute_penalty(history, sample_targets)

        is_penalty_close = 1 / _MAX_PENALTY_DRIFT < factored_penalty / penalty < _MAX_PENALTY_DRIFT
        is_updated = is_penalty_close and step < _SAMPLE_COUNT // 2
        if is_updated:
            # Adding first keeps the leverage of the removed samples low.
            _update_samples(factors, history, sample_targets, previous_history, step, 1.0)
            previous_targets = get_view(targets, start - step + PREDICTOR_HOURS - 1, _SAMPLE_COUNT)
            is_updated = _update_samples(factors, previous_history, previous_targets, history, -step, -1.0)
        if not is_updated:
            factors[:] = 0
            for row in range(1, _SAMPLE_LENGTH):  # The intercept has no penalty.
                factors[row, row] = factored_penalty = penalty
            _update_samples(factors, history, sample_targets, history, np.intp(HISTORY_HOURS), 1.0)

        # A sample of weight 0 leaves the factors unchanged, and its last element becomes its residual.
        _load_sample(history, HISTORY_HOURS - PREDICTOR_HOURS, 0.0, sample)
        _update_factors(factors, sample, 0.0)
        predictions[i] = -sample[-1]
    return predictions
