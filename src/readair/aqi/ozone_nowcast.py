"""The EPA's ozone NowCast: a prediction of the 8-hour mean that is centered on the current hour.

Each hour has its own regression of that mean on the 96 latest hourly values, fitted on the two weeks that end at the
hour. The EPA specifies partial least squares with all 96 components, which equals ordinary least squares.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from readair.array_types import BoolArray, FloatArray, IntArray
from readair.parallel.threads import map_in_threads

HISTORY_HOURS = 336
PREDICTOR_HOURS = 96
# The target of an hour is unknown until this many later hours have passed.
MEAN_HOURS_AHEAD = 3
MAX_GAP_HOURS = 7
# A missing hour takes the NowCast of one of this many previous hours.
MAX_CARRIED_HOURS = 2

_MIN_VALID_FRACTION = 0.75
_MEAN_HOURS = 8
_FALLBACK_SLOPE = 0.85
_FALLBACK_INTERCEPT_PPB = 4.5
# Each batch starts a new factorization, which bounds the rounding error that its updates accumulate.
_BATCH_HOURS = 1024


def compute_ozone_nowcast(hours: IntArray, values: FloatArray) -> FloatArray:
    """Compute the NowCast at each measured hour.

    Args:
        hours: The measured hours as increasing integers, of shape (hour_count,).
        values: Their ozone in ppb, of the same shape and without NaN.

    Returns:
        Array of shape (hour_count,) in whole ppb, as AirNow publishes it. An hour whose history has too many missing
        hours, or whose prediction is implausible, gets the EPA's linear fallback.
    """
    # Every gap above MAX_GAP_HOURS has the same effect, so long gaps are shortened. One precedes the first hour.
    steps = np.diff(hours, prepend=hours[:1]).clip(max=MAX_GAP_HOURS + 2)
    positions = HISTORY_HOURS - 1 + steps.cumsum()
    series = np.full(HISTORY_HOURS + steps.sum() + MEAN_HOURS_AHEAD, np.nan)
    series[positions] = values
    is_valid = ~np.isnan(series)
    targets = _compute_centered_means(series, is_valid)

    sample_hours = HISTORY_HOURS - PREDICTOR_HOURS + 1
    target_counts = _count_trailing(~np.isnan(targets), sample_hours - MEAN_HOURS_AHEAD)[positions - MEAN_HOURS_AHEAD]
    ends_long_gap = _count_trailing(is_valid, MAX_GAP_HOURS + 1) == 0
    has_regression = (
        (_count_trailing(is_valid, HISTORY_HOURS)[positions] >= _MIN_VALID_FRACTION * HISTORY_HOURS)
        & (target_counts >= _MIN_VALID_FRACTION * sample_hours)
        & (_count_trailing(ends_long_gap, HISTORY_HOURS - MAX_GAP_HOURS)[positions] == 0)
    )
    nowcasts = _FALLBACK_SLOPE * values + _FALLBACK_INTERCEPT_PPB
    if has_regression.any():
        # Importing numba takes longer than most `aqi index` commands.
        from readair.aqi.ozone_regression import predict_targets

        end_hours = positions[has_regression]
        batches = np.split(end_hours, range(_BATCH_HOURS, len(end_hours), _BATCH_HOURS))
        predictions = np.concatenate(map_in_threads(lambda batch: predict_targets(series, targets, batch), batches))
        # After a monitor has been stuck at one value, the regression is ill-conditioned and can predict any value.
        maxima = sliding_window_view(np.nan_to_num(series), HISTORY_HOURS).max(axis=1)[end_hours - HISTORY_HOURS + 1]
        is_plausible = np.abs(predictions - series[end_hours]) <= maxima + 1
        nowcasts[has_regression] = np.where(is_plausible, predictions, nowcasts[has_regression])
    return np.floor(np.maximum(nowcasts, 0) + 0.5)


def _count_trailing(mask: BoolArray, width: int) -> IntArray:
    """Count the true elements among the `width` that end at each element of `mask`."""
    counts = mask.cumsum()
    counts[width:] -= counts[:-width]
    return counts


def _compute_centered_means(series: FloatArray, is_valid: BoolArray) -> FloatArray:
    """Compute the centered 8-hour mean at each hour, or NaN if too few of its hours are valid."""
    counts = _count_trailing(is_valid, _MEAN_HOURS)[_MEAN_HOURS - 1 :]
    totals = sliding_window_view(np.nan_to_num(series), _MEAN_HOURS).sum(axis=1)
    means = totals / np.where(counts >= _MIN_VALID_FRACTION * _MEAN_HOURS, counts, np.nan)
    return np.pad(means, (_MEAN_HOURS - 1 - MEAN_HOURS_AHEAD, MEAN_HOURS_AHEAD), constant_values=np.nan)
