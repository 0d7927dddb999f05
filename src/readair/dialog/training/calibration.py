"""Calibration of each task on validation data: a bias for each logit, and a temperature for each context.

Rare labels are favored by a bias of a multiple of their log frequency, and not by weights in the loss. The validation
data can then select the strength without another run, and limit its effect on the probabilities.

The fits are grid searches. F1 is a step function of the bias, and the clipped cross-entropy of an overconfident model
has a local minimum near temperature 1, at which `scipy.optimize.minimize_scalar` stops.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from readair.array_types import Float32Array, FloatArray, IntArray
from readair.dialog.config import Settings
from readair.dialog.labels import find_neutral_index
from readair.dialog.metrics import TaskTargets
from readair.dialog.model_io import Task
from readair.dialog.training.evaluator import Evaluator, compute_cross_entropy
from readair.dialog.windowing import Context

_TEMPERATURES = np.geomspace(0.5, 8, 113)
_NEUTRAL_BIASES = np.linspace(-2, 2, 81)
_BIAS_SMOOTHING_WIDTH = 0.3
_MIN_NON_NEUTRAL_TURNS_FOR_BIAS = 100
_BALANCE_STRENGTHS = np.linspace(0, 1, 11)  # At 1, the bias cancels the frequency ratios, up to their limit.
_MAX_LOG_FREQUENCY_RATIO = 2  # A larger bias mostly adds false positives of labels that have too few turns to learn.
_BALANCE_SMOOTHING_WIDTH = 0.15
_MAX_BALANCE_LOSS_INCREASE = 0.03  # In the calibrated cross-entropy, in nats.
_STORED_DECIMALS = 3


def calibrate_tasks(
    evaluator: Evaluator,
    logits: Mapping[Context, Float32Array],
    settings: Settings,
    label_counts: Mapping[str, IntArray],
) -> list[Task]:
    """Fit the calibration of every task.

    Args:
        evaluator: The validation turns and their labels.
        logits: For each context, the logits of those turns, with shape (turn_count, output_count).
        settings: Supplies `tune_neutral` and `select`.
        label_counts: For each task whose labels are to be balanced, the number of training turns of each label.

    Returns:
        The tasks in model order. A task without validation labels has zero bias and temperature 1.
    """
    labeled_logits = {context: evaluator.select_labeled_logits(values) for context, values in logits.items()}
    tasks = []
    for name, labels in evaluator.model.tasks.items():
        bias = np.zeros(len(labels))
        temperatures = dict.fromkeys(logits, 1.0)
        targets = evaluator.targets.get(name)
        if targets is not None:
            task_logits = {context: by_task[name] for context, by_task in labeled_logits.items()}
            if name in label_counts:
                bias += _fit_balancing_bias(targets, list(task_logits.values()), label_counts[name])
            if settings.tune_neutral:
                balanced_logits = [values + bias for values in task_logits.values()]
                bias += _fit_neutral_bias(targets, balanced_logits, settings.select.rpartition(".")[2])
            temperatures = {context: _fit_temperature(targets, task_logits[context] + bias) for context in logits}
        tasks.append(
            Task(name=name, labels=list(labels), bias=bias.round(_STORED_DECIMALS).tolist(), temperature=temperatures)
        )
    return tasks


def _fit_balancing_bias(
    targets: TaskTargets, context_logits: Sequence[Float32Array], label_counts: IntArray
) -> FloatArray:
    """Return the bias against frequent labels with the best F1 scores, among those that keep the loss nearly equal."""
    widest_logits = context_logits[0].astype(np.float64)
    log_ratios = np.log(max(label_counts.max(), 1) / label_counts.clip(min=1)).clip(max=_MAX_LOG_FREQUENCY_RATIO)
    biases = np.outer(_BALANCE_STRENGTHS, _fit_temperature(targets, widest_logits) * log_ratios)

    def compute_f1(bias: FloatArray) -> float:
        """Sum macro-F1, which rewards rare labels, and weighted F1, which protects the others, over the contexts."""
        context_scores = (targets.build_predictions(logits + bias).compute_scores() for logits in context_logits)
        return sum(scores["macro_f1"] + scores["weighted_f1"] for scores in context_scores)

    def compute_loss(bias: FloatArray) -> float:
        """Compute the cross-entropy at the temperature that suits `bias`."""
        logits = widest_logits + bias
        return compute_cross_entropy(logits / _fit_temperature(targets, logits), targets.label_indices)

    scores = _smooth_scores(_BALANCE_STRENGTHS, list(map(compute_f1, biases)), _BALANCE_SMOOTHING_WIDTH)
    max_loss = compute_loss(biases[0]) + _MAX_BALANCE_LOSS_INCREASE
    # Among equal scores, the weakest bias comes first.
    ranked_biases = biases[np.argsort(-scores.round(_STORED_DECIMALS), kind="stable")]
    best_bias: FloatArray = next(bias for bias in ranked_biases if compute_loss(bias) <= max_loss)
    return best_bias


def _fit_neutral_bias(targets: TaskTargets, context_logits: Sequence[FloatArray], selected_metric: str) -> FloatArray:
    """Return the bias vector that maximizes `selected_metric` if that is an F1 score, and otherwise micro-F1."""
    metric = selected_metric if selected_metric.endswith("_f1") else "micro_f1"
    label_count = context_logits[0].shape[1]
    neutral_index = find_neutral_index(targets.labels[:label_count])
    if (
        neutral_index is None
        or np.count_nonzero(targets.label_indices != neutral_index) < _MIN_NON_NEUTRAL_TURNS_FOR_BIAS
    ):
        return np.zeros(label_count)
    biases = np.zeros((len(_NEUTRAL_BIASES), label_count))
    biases[:, neutral_index] = _NEUTRAL_BIASES
    scores = [
        sum(targets.build_predictions(logits + bias).compute_scores()[metric] for logits in context_logits)
        for bias in biases
    ]
    best_bias: FloatArray = biases[np.argmax(_smooth_scores(_NEUTRAL_BIASES, scores, _BIAS_SMOOTHING_WIDTH))]
    return best_bias


def _smooth_scores(grid: FloatArray, scores: Sequence[float], width: float) -> FloatArray:
    """Smooth the `scores` at `grid` with a Gaussian kernel, because an F1 curve is flat and noisy near its maximum."""
    kernel = np.exp(-0.5 * (np.subtract.outer(grid, grid) / width) ** 2)
    smoothed_scores: FloatArray = kernel @ scores / kernel.sum(axis=1)
    return smoothed_scores


def _fit_temperature(targets: TaskTargets, logits: FloatArray) -> float:
    """Return the value of `_TEMPERATURES` that minimizes the regularized cross-entropy."""

    def compute_loss(temperature: float) -> float:
        """Add a penalty that keeps the temperature near 1 when there are only a few turns."""
        penalty = float(np.log(temperature) ** 2 / len(targets.label_indices))
        return compute_cross_entropy(logits / temperature, targets.label_indices) + penalty

    return round(float(min(_TEMPERATURES, key=compute_loss)), _STORED_DECIMALS)
