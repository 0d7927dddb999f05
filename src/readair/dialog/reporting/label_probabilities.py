"""Each turn's probability for every label: the model's, or an estimate where a file has only the predicted label."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import polars as pl

from readair.array_types import FloatArray, IntArray
from readair.dialog.labels import UNLABELED, build_case_mapping, find_neutral_index
from readair.dialog.model_io import SavedModel
from readair.dialog.reporting.turn_table import TurnTable

# The share of a label's remaining probability that goes to `neutral`, which is the usual runner-up.
_NEUTRAL_REMAINDER_SHARE = 0.6
_ROUNDING_TOLERANCE = 0.01  # A spreadsheet may round probabilities to whole percentages.


def list_task_labels(table: TurnTable) -> dict[str, list[str]]:
    """List the labels of each task, including those that the model has but that no turn received.

    A tagged file does not list its model's labels. If its predictions fit a task of the built-in model, that task's
    labels are assumed, so that a conversation's scores do not depend on the other conversations in the file.
    """
    task_labels = {}
    for task, observed_labels in table.tasks.items():
        labels = [*observed_labels, *table.label_probabilities[task]]
        if not table.label_probabilities[task]:
            builtin_labels = _load_builtin_labels().get(task.casefold(), [])
            predicted_labels = table.turns[f"pred_{task}"].drop_nulls().unique().str.to_lowercase()
            if set(predicted_labels) <= set(builtin_labels):
                labels += builtin_labels
        task_labels[task] = list(dict.fromkeys(build_case_mapping(labels).values()))
    return task_labels


def build_probabilities(table: TurnTable, task: str, labels: Sequence[str]) -> FloatArray:
    """Build the array of shape (turn_count, label_count) for `task`. The row of a turn without a label is NaN.

    A label from the user has probability 1. Otherwise the model's probabilities are used, unless they are missing or
    contradict an edited `pred_<task>`. They are then estimated from the predicted label and its confidence.
    """
    predicted_indices = _encode_labels(table.turns[f"pred_{task}"], labels)
    confidences = table.turns[f"prob_{task}"].fill_null(1).to_numpy()
    probabilities = _spread_confidence(predicted_indices, confidences, labels)
    if table.label_probabilities[task]:
        model_probabilities = _stack_columns(table.label_probabilities[task], labels, len(confidences))
        predicted_probabilities = model_probabilities[np.arange(len(confidences)), predicted_indices]
        is_consistent = predicted_probabilities >= model_probabilities.max(axis=1) - _ROUNDING_TOLERANCE
        is_complete = np.abs(model_probabilities.sum(axis=1) - 1) <= _ROUNDING_TOLERANCE * len(labels)
        probabilities = np.where((is_consistent & is_complete)[:, None], model_probabilities, probabilities)
    probabilities[predicted_indices == UNLABELED] = np.nan
    user_indices = _encode_labels(table.turns[f"user_{task}"], labels)
    has_user_label = user_indices != UNLABELED
    probabilities[has_user_label] = 0
    probabilities[has_user_label, user_indices[has_user_label]] = 1
    return probabilities


@cache
def _load_builtin_labels() -> dict[str, list[str]]:
    """Load the labels of the built-in model's tasks from its manifest."""
    return SavedModel.load(None).manifest.task_labels


def _encode_labels(column: pl.Series, labels: Sequence[str]) -> IntArray:
    """Return the index in `labels` of each value, or `UNLABELED` for null."""
    return column.replace_strict(labels, range(len(labels)), default=UNLABELED, return_dtype=pl.Int64).to_numpy()


def _spread_confidence(label_indices: IntArray, confidences: FloatArray, labels: Sequence[str]) -> FloatArray:
    """Give each turn's label its confidence, and divide the remainder among the other labels."""
    neutral_index = find_neutral_index(labels)
    weights = np.ones(len(labels))
    if neutral_index is not None and len(labels) > 2:
        weights[neutral_index] = (len(labels) - 2) * _NEUTRAL_REMAINDER_SHARE / (1 - _NEUTRAL_REMAINDER_SHARE)
    other_weights = np.maximum(weights.sum() - weights[label_indices], 1)
    probabilities: FloatArray = np.outer((1 - confidences) / other_weights, weights)
    probabilities[np.arange(len(confidences)), label_indices] = confidences
    return probabilities


def _stack_columns(columns: Mapping[str, pl.Series], labels: Sequence[str], turn_count: int) -> FloatArray:
    """Stack the probability `columns` in the order of `labels`, with 0 for a missing column or cell."""
    indices_by_key = {label.casefold(): index for index, label in enumerate(labels)}
    probabilities = np.zeros((turn_count, len(labels)))
    for label, column in columns.items():
        probabilities[:, indices_by_key[label.casefold()]] += column.fill_null(0).to_numpy()
    return probabilities
