"""Loading of the training and validation data of a run."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from readair.dialog.config import Settings
from readair.dialog.formats import ConversationSource, ReadOptions, Transcript, load_transcripts
from readair.dialog.labels import UNLABELED, LabelNames, encode_labels, rename_labels
from readair.dialog.splits import format_source_names
from readair.dialog.training.tasks import find_tasks
from readair.dialog.training.validation_split import (
    count_task_labels,
    has_labels,
    has_text,
    split_into_folds,
    split_labeled,
    split_unlabeled,
)
from readair.dialog.types import Conversation, TaskLabels
from readair.errors import InputError, format_list, format_quoted_list

logger = logging.getLogger(__name__)

_RARE_LABEL_THRESHOLD = 10
_MIN_TURNS_FOR_LABELED_SPLIT = 50
# By the maximum number of labelled turns. Each fold after the first adds the time of one run on all of the data.
_DEFAULT_FOLD_COUNTS = ((50, 5), (500, 3))


@dataclass(frozen=True)
class TrainingData:
    """The data of a run.

    Attributes:
        sources: The names of the input files, for the model card.
        train: The training conversations.
        validation: The validation conversations. With `folds`, they are the training conversations.
        tasks: Each task's labels, in the order of the model's outputs.
        folds: The consecutive parts of `train` that cross-validation holds out in turn, if the run has any.
    """

    sources: list[str]
    train: Sequence[Conversation]
    validation: Sequence[Conversation]
    tasks: TaskLabels
    folds: Sequence[Sequence[Conversation]] = ()

    @classmethod
    def load(
        cls,
        data: ConversationSource,
        validation: ConversationSource | None,
        settings: Settings,
        options: ReadOptions | None,
        *,
        verbose: bool = True,
        allow_folds: bool = False,
    ) -> TrainingData:
        """Load labelled data. A test split is never used.

        Args:
            data: The labelled conversations.
            validation: Validation conversations, or None to use the validation split of `data` or a tenth of `data`.
            settings: Supplies `labels`, `label_names`, `loss_weights`, `neutral`, `max_turns` and `folds`.
            options: How to read the data.
            verbose: Whether to log the size of the split and any rare labels.
            allow_folds: Whether the caller cross-validates, so that the result may have `folds`.

        Raises:
            InputError: The data is unreadable, has no usable task, or has too few labels to validate on.
        """
        transcripts, train_split, validation_split = _load_splits(data, validation, settings.labels, options)
        location = format_source_names(transcripts)
        train_split, validation_split = (
            rename_labels((conversation[: settings.max_turns] for conversation in split), settings.label_names)
            for split in (train_split, validation_split)
        )
        tasks = find_tasks(train_split, transcripts, settings)
        folds = []
        if validation_split:
            if allow_folds and settings.folds:
                raise InputError(
                    f"folds must be 0 for data that has validation turns, got {settings.folds}.",
                    location=location,
                    hint="Remove folds, or the validation data.",
                )
            if not any(has_labels(conversation, tasks) for conversation in validation_split):
                raise InputError(
                    f"no validation turn has one of the training labels of {format_quoted_list(tasks)}.",
                    location=location,
                    hint="Label some validation turns.",
                )
        elif allow_folds and (fold_count := _select_fold_count(settings, _count_labeled_turns(train_split, tasks))):
            folds = split_into_folds(train_split, tasks, fold_count, location)
            train_split = validation_split = list(chain.from_iterable(folds))
        else:
            train_split, validation_split = split_labeled(train_split, tasks, location)
            if verbose:
                validation_count = count_turns(validation_split)
                total_count = validation_count + count_turns(train_split)
                logger.info("Holding out %d of %d turns for validation.", validation_count, total_count)
        if verbose:
            _warn_about_rare_labels(train_split, tasks)
            _warn_about_unvalidated_labels(validation_split, tasks)
        return cls([transcript.name for transcript in transcripts], train_split, validation_split, tasks, folds)

    @classmethod
    def load_for_distillation(
        cls,
        data: ConversationSource,
        validation: ConversationSource | None,
        tasks: TaskLabels,
        options: ReadOptions | None,
        label_names: LabelNames | None = None,
    ) -> TrainingData:
        """Load data whose labels are optional, for a teacher with `tasks` and `label_names`.

        With the teacher's training data, the validation split is the one that `load` makes without folds.

        Raises:
            InputError: The data is unreadable, or has too few turns.
        """
        transcripts, train_split, validation_split = _load_splits(data, validation, list(tasks), options)
        train_split = rename_labels(train_split, label_names or {})
        validation_split = rename_labels(validation_split, label_names or {})
        location = format_source_names(transcripts)
        train_split = list(filter(has_text, train_split))
        if not validation_split:
            unlabeled = [conversation for conversation in train_split if not has_labels(conversation, tasks)]
            if count_turns(train_split) - count_turns(unlabeled) >= _MIN_TURNS_FOR_LABELED_SPLIT:
                train_split, validation_split = split_labeled(train_split, tasks, location)
                train_split += unlabeled
            else:
                train_split, validation_split = split_unlabeled(train_split, location)
        return cls([transcript.name for transcript in transcripts], train_split, validation_split, tasks)

    @cached_property
    def labeled_turn_count(self) -> int:
        """The number of labelled training turns of the task that has the most."""
        return _count_labeled_turns(self.train, self.tasks)


def count_turns(conversations: Iterable[Conversation]) -> int:
    """Count the turns of `conversations`, including empty ones."""
    return sum(map(len, conversations))


def _load_splits(
    data: ConversationSource,
    validation: ConversationSource | None,
    task_names: Sequence[str],
    options: ReadOptions | None,
) -> tuple[list[Transcript], list[Conversation], list[Conversation]]:
    """Return the transcripts of `data`, the training conversations, and any validation conversations."""
    transcripts = load_transcripts(data, options, task_names)
    train_split: list[Conversation] = []
    for transcript in transcripts:
        train_split += transcript.select_split("train") + transcript.select_split(None)
    if not train_split:
        raise InputError(
            "the data has no training split.",
            location=format_source_names(transcripts),
            hint="Pass the directory that contains all of the splits.",
        )
    validation_split: list[Conversation] = []
    if validation is None:
        for transcript in transcripts:
            validation_split += transcript.select_split("validation")
    else:
        for transcript in load_transcripts(validation, options, task_names):
            validation_split += transcript.select_split("validation") or transcript.conversations
    return transcripts, train_split, validation_split


def _select_fold_count(settings: Settings, label_count: int) -> int:
    """Return `settings.folds`, or else the default for data whose largest task has `label_count` labelled turns."""
    if settings.folds is not None:
        return settings.folds
    if "select" in settings.model_fields_set or settings.patience or settings.validate_every:
        return 0
    return next((count for max_turns, count in _DEFAULT_FOLD_COUNTS if label_count <= max_turns), 0)


def _count_labeled_turns(conversations: Sequence[Conversation], tasks: TaskLabels) -> int:
    """Count the labelled turns of the task that has the most."""
    return max(int((encode_labels(conversations, task, labels) != UNLABELED).sum()) for task, labels in tasks.items())


def _warn_about_unvalidated_labels(validation_split: Sequence[Conversation], tasks: TaskLabels) -> None:
    """Log the labels that no validation turn has."""
    counts = count_task_labels(validation_split, tasks)
    for task, labels in tasks.items():
        if missing_labels := [label for label in labels if not counts[task, label.casefold()]]:
            logger.warning(
                "%s: no validation turn has the label %s, so the validation scores do not measure recall for it.",
                task,
                format_quoted_list(missing_labels),
            )


def _warn_about_rare_labels(train_split: Sequence[Conversation], tasks: TaskLabels) -> None:
    """Log the labels that have fewer than `_RARE_LABEL_THRESHOLD` training turns."""
    counts = count_task_labels(train_split, tasks)
    for task, labels in tasks.items():
        task_counts = {label: counts[task, label.casefold()] for label in labels}
        rare_labels = [f"{label!r} ({count})" for label, count in task_counts.items() if count < _RARE_LABEL_THRESHOLD]
        if rare_labels:
            logger.warning(
                "%s: rare labels, with too few training turns to learn well: %s.", task, format_list(rare_labels)
            )
