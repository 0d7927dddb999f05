"""A linear probe on an encoder's turn vectors, which scores the encoder and initializes the heads.

The ridge regression is written out because one eigendecomposition solves it for all penalties, whereas
`sklearn.linear_model.Ridge` refits for each, and `RidgeCV` does not return the held-out outputs of contiguous folds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch

from readair.array_types import FloatArray, IntArray
from readair.dialog.labels import UNLABELED
from readair.dialog.training.batching import batch_by_token_count
from readair.dialog.training.device import DeviceConfig
from readair.dialog.training.evaluator import compute_cross_entropy
from readair.dialog.training.modeling.tagging_model import TaggingModel
from readair.dialog.training.sampler import build_training_windows
from readair.dialog.types import Conversation
from readair.dialog.windowing import Context, index_scored_segments

_BATCH_TOKENS = 1024  # The attention scores of a larger batch overflow the CPU cache.
_FOLD_COUNT = 5
_MIN_LABELED_TURNS = 2 * _FOLD_COUNT
_RELATIVE_PENALTIES = np.geomspace(0.3, 300, 7)  # Multiples of the mean squared norm of the centered vectors.
_LOGIT_SCALES = np.geomspace(1, 40, 12)
_PRIOR_PSEUDOCOUNT = 0.5


@dataclass(frozen=True)
class ProbeResult:
    """A fitted probe.

    Attributes:
        loss: The cross-validated cross-entropy, summed over the tasks.
        heads: For each task with enough labels, weights with shape (label_count, width) and their biases.
    """

    loss: float
    heads: dict[str, tuple[FloatArray, FloatArray]]


class _RidgePath(NamedTuple):
    """Ridge regressions on one-hot labels, one for each penalty."""

    feature_mean: FloatArray  # (width,)
    weights: FloatArray  # (penalty_count, width, label_count)
    log_prior: FloatArray  # (label_count,)


def fit_linear_probe(
    model: TaggingModel, conversations: Sequence[Conversation], context: Context, device: DeviceConfig
) -> ProbeResult:
    """Fit a linear classifier for each task on the turn vectors of `model`, which is left on the CPU."""
    features, label_indices = _extract_features(model, conversations, context, device)
    loss = 0.0
    heads = {}
    for (task, labels), task_indices in zip(model.tasks.items(), label_indices.T, strict=True):
        is_labeled = task_indices != UNLABELED
        if np.count_nonzero(is_labeled) >= _MIN_LABELED_TURNS:
            task_loss, weights, biases = _fit_head(features[is_labeled], task_indices[is_labeled], len(labels))
            loss += task_loss
            heads[task] = (weights, biases)
    return ProbeResult(loss, heads)


@torch.no_grad()
def _extract_features(
    model: TaggingModel, conversations: Sequence[Conversation], context: Context, device: DeviceConfig
) -> tuple[FloatArray, IntArray]:
    """Return the segment vectors, (segment_count, width), and their label indices, (segment_count, task_count)."""
    conversation_windows, label_indices = build_training_windows(model, conversations, context, include_unlabeled=False)
    turn_index_batches = []
    vector_batches = []
    model.classifier.to(device.device).eval()
    with device.autocast():
        for windows in batch_by_token_count(chain.from_iterable(conversation_windows), _BATCH_TOKENS):
            rows, columns, batch_turn_indices = index_scored_segments(windows)
            vectors = model.classifier.encode_segments(model.batch_builder.collate(windows, context))
            vector_batches.append(vectors[rows, columns].cpu().numpy())
            turn_index_batches.append(batch_turn_indices)
    model.classifier.cpu()
    # In the order of the turns, a contiguous fold consists of whole conversations, except at its two ends.
    turn_indices = np.concatenate(turn_index_batches)
    order = np.argsort(turn_indices, kind="stable")
    return np.concatenate(vector_batches)[order].astype(np.float64), label_indices[turn_indices[order]]


def _fit_head(features: FloatArray, label_indices: IntArray, label_count: int) -> tuple[float, FloatArray, FloatArray]:
    """Return the cross-validated loss, weights and biases of the logits `log_prior + scale * ridge_outputs`."""
    row_indices = np.arange(len(label_indices))
    held_out_outputs = np.zeros((len(_RELATIVE_PENALTIES), len(row_indices), label_count))
    log_priors = np.zeros((len(row_indices), label_count))
    for test_rows in np.array_split(row_indices, _FOLD_COUNT):
        train_rows = np.setdiff1d(row_indices, test_rows)
        ridge = _fit_ridge_path(features[train_rows], label_indices[train_rows], label_count)
        held_out_outputs[:, test_rows] = (features[test_rows] - ridge.feature_mean) @ ridge.weights
        log_priors[test_rows] = ridge.log_prior
    loss, penalty_index, scale = min(
        (compute_cross_entropy(log_priors + scale * outputs, label_indices), penalty_index, scale)
        for penalty_index, outputs in enumerate(held_out_outputs)
        for scale in _LOGIT_SCALES
    )
    ridge = _fit_ridge_path(features, label_indices, label_count)
    weights = ridge.weights[penalty_index]
    return loss, scale * weights.T, ridge.log_prior - scale * ridge.feature_mean @ weights


def _fit_ridge_path(features: FloatArray, label_indices: IntArray, label_count: int) -> _RidgePath:
    """Solve the ridge regression for every penalty."""
    row_count = len(label_indices)
    targets = np.eye(label_count)[label_indices]
    feature_mean = features.mean(axis=0)
    centered = features - feature_mean
    eigenvalues, eigenvectors = np.linalg.eigh(centered.T @ centered)
    projections = eigenvectors.T @ (centered.T @ targets)
    penalties = _RELATIVE_PENALTIES * max(eigenvalues.sum() / row_count, 1e-9)
    weights = np.stack([eigenvectors @ (projections / (eigenvalues + penalty)[:, None]) for penalty in penalties])
    prior = (targets.sum(axis=0) + _PRIOR_PSEUDOCOUNT) / (row_count + _PRIOR_PSEUDOCOUNT * label_count)
    return _RidgePath(feature_mean, weights, np.log(prior))
