"""Training on all of a small data set, with validation logits from one more model for each fold."""

import logging
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from readair.array_types import Float32Array
from readair.dialog.training.dataset import TrainingData, count_turns
from readair.dialog.training.defaults import ResolvedSettings
from readair.dialog.training.model_selection import rebuild_model
from readair.dialog.training.modeling.tagging_model import TaggingModel
from readair.dialog.training.sampler import BatchSampler
from readair.dialog.training.train_dataset import SupervisedDataset
from readair.dialog.training.trainer import Trainer, TrainingOutput, compute_total_steps
from readair.dialog.windowing import Context
from readair.errors import format_count
from readair.parallel.threads import ProgressCallback

logger = logging.getLogger(__name__)


def train_with_folds(
    model: TaggingModel,
    settings: ResolvedSettings,
    data: TrainingData,
    output_directory: Path | None,
    progress: ProgressCallback,
) -> TrainingOutput:
    """Train `model` on all of `data`, and predict each of `data.folds` with a model that is trained on the others.

    No run selects a checkpoint or stops early, and each fits its own probe, so the labels of a fold do not influence
    the weights that predict it.

    Args:
        model: The initial model.
        settings: The settings of every run.
        data: Data with `folds`.
        output_directory: If set, the run of `model` writes checkpoints. The runs of the folds never do.
        progress: Called with the completed and total numbers of steps of all runs.

    Returns:
        The output of the run of `model`, with the held-out logits, and their scores in the last point of its curves.

    Raises:
        InputError: The loss diverged.
    """
    fold_datasets = [_hold_out_fold(data, index) for index in range(len(data.folds))]
    fold_steps = sum(_count_steps(model, settings, fold_data) for fold_data in fold_datasets)
    trainer = Trainer(model, settings, SupervisedDataset(data.train), data.validation, validates=False)
    total_steps = trainer.total_steps + fold_steps

    def offset_progress(offset: int) -> ProgressCallback:
        """Return the callback of a run that follows `offset` steps."""
        return lambda completed_steps, _: progress(offset + completed_steps, total_steps)

    output = trainer.train(output_directory, offset_progress(0), later_steps=fold_steps)
    logger.info("Cross-validating %s in %d folds.", format_count(count_turns(data.train), "turn"), len(data.folds))
    completed_steps = trainer.total_steps
    fold_logits: list[dict[Context, Float32Array]] = []
    for fold_data in fold_datasets:
        fold_model = rebuild_model(fold_data, settings, trainer.device)
        trainer = Trainer(
            fold_model, settings, SupervisedDataset(fold_data.train), fold_data.validation, validates=False
        )
        fold_output = trainer.train(progress=offset_progress(completed_steps), verbose=False)
        fold_logits.append(fold_output.validation_logits)
        completed_steps += trainer.total_steps
        output.state.seconds += fold_output.state.seconds
    logits = {context: np.concatenate([fold[context] for fold in fold_logits]) for context in settings.contexts}
    scores = output.evaluator.compute_scores(logits)
    output.state.curves[-1] |= {f"validation.{name}": score for name, score in scores.items()}
    return replace(output, validation_logits=logits)


def _hold_out_fold(data: TrainingData, index: int) -> TrainingData:
    """Return `data` with the fold `index` as its validation split, and the other folds as its training split."""
    train_split = list(chain(*data.folds[:index], *data.folds[index + 1 :]))
    return replace(data, train=train_split, validation=data.folds[index], folds=())


def _count_steps(model: TaggingModel, settings: ResolvedSettings, data: TrainingData) -> int:
    """Count the optimizer steps of a run on `data`."""
    return compute_total_steps(
        settings, len(BatchSampler(model, settings, SupervisedDataset(data.train)).build_epoch(0))
    )
