"""Discovery of the tasks of a run, and of their labels."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence

from readair.dialog.config import Settings
from readair.dialog.formats import Transcript
from readair.dialog.formats.columns import DEFAULT_TASKS
from readair.dialog.labels import NEUTRAL, count_labels
from readair.dialog.splits import build_missing_labels_error, format_source_names
from readair.dialog.types import Conversation, TaskLabels
from readair.errors import InputError, format_option, format_quoted_list

logger = logging.getLogger(__name__)

MAX_LABELS = 1000
_INTEGER_PATTERN = re.compile(r"-?[0-9]+")
_DECIMAL_PATTERN = re.compile(r"-?[0-9]*[.,][0-9]+")


def find_tasks(train_split: Sequence[Conversation], transcripts: list[Transcript], settings: Settings) -> TaskLabels:
    """Return each task with a positive loss weight, and its labels in descending order of frequency.

    Args:
        train_split: The training conversations, with `settings.label_names` applied.
        transcripts: Their sources.
        settings: Supplies `labels`, `label_names`, `loss_weights` and `neutral`.

    Raises:
        InputError: No task is trainable, or a setting names a task that is unknown or not trainable.
    """
    label_counts = _count_task_labels(train_split, transcripts, settings.labels)
    _validate_task_names("loss_weights", settings.loss_weights, label_counts)
    _validate_task_names("label_names", settings.label_names, label_counts)
    tasks: dict[str, Sequence[str]] = {}
    for task, counts in label_counts.items():
        if settings.loss_weights.get(task, 1) > 0:
            tasks[task] = [label for label in counts if settings.neutral == "class" or label.casefold() != NEUTRAL]
    if not tasks:
        raise InputError("loss_weights is 0 for every task.", location="settings", hint="Set a weight above 0.")
    trainable_tasks = tasks if settings.labels else _drop_single_label_tasks(tasks)
    for task, labels in trainable_tasks.items():
        _validate_label_count(task, labels, format_source_names(transcripts))
        if task in settings.label_names:
            _validate_label_names(task, labels, settings.label_names[task], format_source_names(transcripts))
    return trainable_tasks


def _count_task_labels(
    train_split: Sequence[Conversation], transcripts: list[Transcript], requested_tasks: Sequence[str]
) -> dict[str, dict[str, int]]:
    """Count the labels of `requested_tasks`, or if there are none, of every task that has labels."""
    detected_tasks = (task for transcript in transcripts for task in transcript.conversations.labels)
    task_names = requested_tasks or dict.fromkeys((*DEFAULT_TASKS, *detected_tasks))
    label_counts = {task: count_labels(train_split, task) for task in task_names}
    for task, counts in label_counts.items():
        # A sentiment column often holds the scores of another tool.
        if not requested_tasks and any(map(_DECIMAL_PATTERN.fullmatch, counts)):
            logger.warning(
                "%s: skipped, because it holds decimal numbers. To treat them as labels, name it in %s.",
                task,
                format_option("labels"),
            )
            counts.clear()
    missing_tasks = [task for task, counts in label_counts.items() if not counts]
    if len(missing_tasks) == len(label_counts) or (missing_tasks and requested_tasks):
        hint = f"Pass the label columns as {format_option('labels')}."
        raise build_missing_labels_error(transcripts, missing_tasks, hint)
    return {task: counts for task, counts in label_counts.items() if counts}


def _drop_single_label_tasks(tasks: TaskLabels) -> TaskLabels:
    """Remove the tasks that have one label, with a warning, provided that another task is trainable."""
    if not any(len(labels) > 1 for labels in tasks.values()):
        return tasks
    for task, labels in tasks.items():
        if len(labels) == 1:
            logger.warning("%s: skipped, because its only label is %r. Add turns with another label.", task, labels[0])
    return {task: labels for task, labels in tasks.items() if len(labels) != 1}


def _validate_label_count(task: str, labels: Sequence[str], location: str) -> None:
    """Require from 2 to `MAX_LABELS` labels."""
    if len(labels) == 1:
        raise InputError(
            f"{task!r} has only one class, {labels[0]!r}, and a task needs at least 2.",
            location=location,
            hint="Add turns with another label. An empty cell counts as unlabelled.",
        )
    if not 2 <= len(labels) <= MAX_LABELS:
        raise InputError(
            f"a task needs from 2 to {MAX_LABELS:,} labels, "
            f"but the labels of {task!r} are {format_quoted_list(labels, 5) or 'all masked'}.",
            location=location,
            hint="Check that the column contains labels.",
        )


def _validate_task_names(setting: str, task_names: Iterable[str], tasks: Mapping[str, object]) -> None:
    """Require that `task_names`, the keys of `setting`, are among `tasks`."""
    if unknown_tasks := [task for task in task_names if task not in tasks]:
        raise InputError(
            f"{setting} has the unknown tasks {format_quoted_list(unknown_tasks)}.",
            location="settings",
            hint=f"The tasks are {format_quoted_list(tasks)}.",
        )


def _validate_label_names(task: str, labels: Sequence[str], names: Mapping[str, str], location: str) -> None:
    """Require a name for every integer among the renamed `labels`, since a gap suggests that the names are offset."""
    unnamed_labels = [label for label in labels if _INTEGER_PATTERN.fullmatch(label) and label not in names.values()]
    if unnamed_labels:
        raise InputError(
            f"label_names names {format_quoted_list(names)} of {task!r}, but not {format_quoted_list(unnamed_labels)}.",
            location=location,
            hint="Name every integer label. A list of names starts at 0.",
        )
