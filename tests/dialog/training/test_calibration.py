"""Calibration of a task's temperature and bias."""

import numpy as np
import pytest

from readair.dialog.metrics import compute_calibration_error
from readair.dialog.model_io import compute_task_probabilities
from readair.dialog.training.calibration import calibrate_tasks
from readair.dialog.training.evaluator import Evaluator
from readair.dialog.types import Turn


@pytest.mark.parametrize(
    ("margin", "expected"), [(3 * np.log(3), 3), (150, 8)], ids=["overconfident", "clipped-cross-entropy"]
)
def test_calibrate_tasks_finds_global_minimum_of_temperature(make_model, margin, expected):
    # "a" has a constant logit margin, and 3 of 4 labels are "a". On 4,000 turns the penalty is negligible.
    conversations = [[Turn("A", "plain", {"first": label}) for label in "aaab"]] * 1000
    model, settings = make_model(context="full")
    logits = np.tile(np.array([margin, 0, 0, 0, 0], np.float32), (4000, 1))
    task, _ = calibrate_tasks(Evaluator(model, conversations, settings), {"full": logits}, settings, {})
    assert task.temperature["full"] == pytest.approx(expected, rel=0.03)


def calibrate_imbalanced_task(make_model, separation):
    """Balance a task with 5% of "b", from the exact logits of two normal distributions that are `separation` apart."""
    rng = np.random.default_rng(0)
    is_rare = rng.random(2000) < 0.05
    logits = np.zeros((2000, 5), np.float32)
    logits[:, 1] = separation * (rng.normal(separation * is_rare) - separation / 2) + np.log(0.05 / 0.95)
    conversations = [
        [Turn("A", "plain", {"first": "ab"[int(value)]}) for value in row] for row in is_rare.reshape(-1, 4)
    ]
    model, settings = make_model(context="full")
    evaluator = Evaluator(model, conversations, settings)
    tasks = calibrate_tasks(evaluator, {"full": logits}, settings, {"first": np.array([950, 50])})
    return tasks[0], logits, compute_task_probabilities(tasks, logits, "full")["first"], is_rare


def test_calibrate_tasks_rare_label_gains_recall_and_stays_calibrated(make_model):
    _, logits, probabilities, is_rare = calibrate_imbalanced_task(make_model, 1.5)
    assert (probabilities[is_rare, 1] > 0.5).mean() > 1.5 * (logits[is_rare, 1] > 0).mean()
    assert compute_calibration_error(probabilities, is_rare.astype(int)) < 0.03


@pytest.mark.parametrize("separation", [0, 12], ids=["no-signal", "no-errors"])
def test_calibrate_tasks_without_gain_in_f1_has_zero_bias(make_model, separation):
    assert calibrate_imbalanced_task(make_model, separation)[0].bias == [0, 0]
