"""Division of conversations into a training split and a validation split, or into cross-validation folds."""

from collections import Counter
from collections.abc import Sequence
from random import Random

from readair.dialog.labels import UNLABELED, count_labels, encode_labels
from readair.dialog.splits import get_resampling_groups
from readair.dialog.types import Conversation, TaskLabels
from readair.errors import InputError, format_option

type _Splits = tuple[list[Conversation], list[Conversation]]
type _LabelCounts = Counter[tuple[str, str]]  # By task and case-folded label.

_VALIDATION_FRACTION = 0.1
_MAX_VALIDATION_TURNS = 5000
# To cover more labels, the split may grow by this fraction of its target size, or by this number of labelled turns.
_MAX_GROWTH_FRACTION = 0.25
_MIN_GROWTH_ALLOWANCE = 25
_SPLIT_SEED = 0  # Independent of `Settings.seed`, so that runs with different seeds can be compared.
_MIN_CONVERSATIONS_FOR_FOLDS = 3
_MIN_DISTILLATION_TURNS = 20


def has_labels(conversation: Conversation, tasks: TaskLabels) -> bool:
    """Return whether a turn of `conversation` has one of the labels of `tasks`."""
    return any((encode_labels([conversation], task, labels) != UNLABELED).any() for task, labels in tasks.items())


def has_text(conversation: Conversation) -> bool:
    """Return whether `conversation` has a non-empty turn."""
    return not all(turn.is_empty for turn in conversation)


def count_task_labels(conversations: Sequence[Conversation], tasks: TaskLabels) -> _LabelCounts:
    """Count the turns for each pair of a task and a case-folded label."""
    counts: _LabelCounts = Counter()
    for task in tasks:
        for label, count in count_labels(conversations, task).items():
            counts[task, label.casefold()] = count
    return counts


def split_labeled(conversations: Sequence[Conversation], tasks: TaskLabels, location: str) -> _Splits:
    """Split the conversations that have labels into training and validation, by their number of labels.

    Every label stays in the training split. The validation split is a random tenth, plus the smallest conversation
    for each label that it lacks, from the most frequent label and within a limit.

    Raises:
        InputError: The data, which is at `location`, has too few labelled turns.
    """
    labeled = [conversation for conversation in conversations if has_labels(conversation, tasks)]
    groups = _shuffle_labeled_groups(get_resampling_groups(labeled), tasks, location)
    group_counts = [count_task_labels([group], tasks) for group in groups]
    total_counts = count_task_labels(groups, tasks)
    target_size = min(_VALIDATION_FRACTION * total_counts.total(), _MAX_VALIDATION_TURNS * len(tasks))
    validation_counts: _LabelCounts = Counter()
    validation_indices: set[int] = set()

    def hold_out_group(index: int) -> None:
        """Move a group to the validation split, unless it has the last training turns of a label."""
        if all(validation_counts[label] + count < total_counts[label] for label, count in group_counts[index].items()):
            validation_indices.add(index)
            validation_counts.update(group_counts[index])

    for index in range(len(groups)):
        if validation_counts.total() >= target_size:
            break
        hold_out_group(index)
    max_size = validation_counts.total() + max(_MAX_GROWTH_FRACTION * target_size, _MIN_GROWTH_ALLOWANCE * len(tasks))
    group_sizes = [counts.total() for counts in group_counts]
    for label, _ in total_counts.most_common():
        if label in validation_counts:
            continue
        indices = (index for index, counts in enumerate(group_counts) if label in counts)
        for index in sorted(indices, key=group_sizes.__getitem__):
            if label not in validation_counts and validation_counts.total() + group_sizes[index] <= max_size:
                hold_out_group(index)
    validation_indices = validation_indices or {len(groups) - 1}
    train_split = [group for index, group in enumerate(groups) if index not in validation_indices]
    return train_split, [groups[index] for index in sorted(validation_indices)]


def split_into_folds(
    conversations: Sequence[Conversation], tasks: TaskLabels, fold_count: int, location: str
) -> list[list[Conversation]]:
    """Split the conversations that have labels into at most `fold_count` folds with similar label counts.

    A conversation is divided, into runs of consecutive turns, only if there are fewer than three. The assignment is
    written out because `sklearn.model_selection.StratifiedGroupKFold` stratifies by one task, and can leave a fold
    empty.

    Raises:
        InputError: The data, which is at `location`, has too few labelled turns.
    """
    labeled = [conversation for conversation in conversations if has_labels(conversation, tasks)]
    keeps_conversations = len(labeled) >= _MIN_CONVERSATIONS_FOR_FOLDS
    groups = _shuffle_labeled_groups(
        labeled if keeps_conversations else get_resampling_groups(labeled), tasks, location
    )
    group_counts = [count_task_labels([group], tasks) for group in groups]
    total_counts = count_task_labels(groups, tasks)
    rarest_labels = [min(counts, key=total_counts.__getitem__) for counts in group_counts]
    fold_counts: list[_LabelCounts] = [Counter() for _ in range(min(fold_count, len(groups)))]
    fold_indices = [0] * len(groups)
    # The rarest labels are distributed first. An empty fold has the lowest key, so none stays empty.
    for index in sorted(range(len(groups)), key=lambda index: total_counts[rarest_labels[index]]):
        keys = [(counts[rarest_labels[index]], counts.total()) for counts in fold_counts]
        fold_indices[index] = keys.index(min(keys))
        fold_counts[fold_indices[index]].update(group_counts[index])
    return [
        [group for group, group_fold in zip(groups, fold_indices, strict=True) if group_fold == fold_index]
        for fold_index in range(len(fold_counts))
    ]


def split_unlabeled(conversations: Sequence[Conversation], location: str) -> _Splits:
    """Split `conversations` into training and validation, regardless of labels.

    Raises:
        InputError: The data, which is at `location`, has too few turns.
    """
    turn_count = sum(not turn.is_empty for conversation in conversations for turn in conversation)
    if turn_count < _MIN_DISTILLATION_TURNS:
        raise InputError(
            f"the data has too few turns: distillation needs at least {_MIN_DISTILLATION_TURNS}, got {turn_count}.",
            location=location,
            hint="Use thousands of turns. They need no labels.",
        )
    groups = list(filter(has_text, get_resampling_groups(conversations)))
    Random(_SPLIT_SEED).shuffle(groups)
    validation_fraction = min(_VALIDATION_FRACTION, _MAX_VALIDATION_TURNS / turn_count)
    validation_count = max(round(len(groups) * validation_fraction), 1)
    return groups[validation_count:], groups[:validation_count]


def _shuffle_labeled_groups(groups: Sequence[Conversation], tasks: TaskLabels, location: str) -> list[Conversation]:
    """Return the `groups` that have labels in a fixed random order, and require at least two."""
    labeled_groups = [group for group in groups if has_labels(group, tasks)]
    if len(labeled_groups) < 2:
        raise InputError(
            "the data has too few labelled turns for a validation split.",
            location=location,
            hint=f"Label more turns, or pass {format_option('validation')}.",
        )
    Random(_SPLIT_SEED).shuffle(labeled_groups)
    return labeled_groups
