"""Label names: normalization, encoding as indices, renaming, synonyms and polarity. All comparisons ignore case."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from readair.array_types import IntArray
from readair.dialog.types import Conversation, Turn

type LabelNames = Mapping[str, Mapping[str, str]]  # For each task, the new name of each label.

NEUTRAL = "neutral"
UNLABELED = -1  # The label index of a turn without a label.

# The names that other corpora have for the built-in model's emotions.
_EMOTION_SYNONYMS = {
    NEUTRAL: ("no emotion",),
    "happiness": ("joy", "joyful", "happy"),
    "surprise": ("surprised",),
    "anger": ("angry", "mad"),
    "disgust": (),
    "fear": ("scared",),
    "sadness": ("sad",),
}


def _add_synonyms(*emotions: str) -> frozenset[str]:
    """Return `emotions` together with their synonyms."""
    return frozenset(emotions).union(*(_EMOTION_SYNONYMS[emotion] for emotion in emotions))


NEGATIVE_LABELS = _add_synonyms("anger", "disgust", "fear", "sadness") | {
    *("annoyance", "annoyed", "frustration", "frustrated", "disappointment", "disappointed", "upset"),
    *("negative", "complaint", "escalate", "escalation"),
}
# How much a negative label counts towards `priority`, where that is less than 1. These emotions are often about the
# customer's circumstances and not about the service.
MILD_NEGATIVE_SEVERITIES = dict.fromkeys(_add_synonyms("fear", "sadness"), 0.3) | {"disgust": 0.7}
POSITIVE_LABELS = _add_synonyms("happiness") | {"gratitude", "relief", "satisfied", "positive"}


def find_neutral_index(labels: Sequence[str]) -> int | None:
    """Return the index of the label `neutral`, or None if `labels` does not contain it."""
    return next((index for index, label in enumerate(labels) if label.casefold() == NEUTRAL), None)


def build_case_mapping(labels: Iterable[str]) -> dict[str, str]:
    """Map each of `labels` to the first of them that is equal to it when case is ignored."""
    first_spellings: dict[str, str] = {}
    return {label: first_spellings.setdefault(label.casefold(), label) for label in labels}


def count_labels(conversations: Iterable[Conversation], task: str) -> dict[str, int]:
    """Count the non-empty turns with each label of `task`, most frequent first.

    Labels that differ only in case are merged under their most frequent spelling.
    """
    spelling_counts = Counter(
        turn.labels[task] for turns in conversations for turn in turns if task in turn.labels and not turn.is_empty
    )
    case_mapping = build_case_mapping(spelling for spelling, _ in spelling_counts.most_common())
    label_counts: Counter[str] = Counter()
    for spelling, label in case_mapping.items():
        label_counts[label] += spelling_counts[spelling]
    return dict(label_counts.most_common())


def encode_labels(conversations: Iterable[Conversation], task: str, labels: Sequence[str]) -> IntArray:
    """Return the index in `labels` of each turn's label for `task`, with shape (turn_count,).

    The index is `UNLABELED` for a turn that is empty or has none of `labels`.
    """
    index_by_label = {label.casefold(): index for index, label in enumerate(labels)}
    label_indices = [
        UNLABELED if turn.is_empty else index_by_label.get(turn.labels.get(task, "").casefold(), UNLABELED)
        for turns in conversations
        for turn in turns
    ]
    return np.array(label_indices, np.int64)


def replace_emotion_synonyms(
    conversations: Sequence[Conversation], model_emotions: Sequence[str]
) -> list[Conversation]:
    """Replace each `emotion` label that is not in `model_emotions` with its synonym that is, if there is one."""
    supported = {label.casefold() for label in model_emotions}
    replacements = {
        synonym: emotion
        for emotion, synonyms in _EMOTION_SYNONYMS.items()
        for synonym in synonyms
        if emotion in supported and synonym not in supported
    }
    return rename_labels(conversations, {"emotion": replacements})


def rename_labels(conversations: Iterable[Conversation], label_names: LabelNames) -> list[Conversation]:
    """Replace each label that has an entry in `label_names` with that name. Other labels are kept."""
    new_names = {(task, label.casefold()): name for task, names in label_names.items() for label, name in names.items()}
    if not new_names:
        return list(conversations)

    def rename_turn_labels(turn: Turn) -> Turn:
        """Return a copy of `turn` with renamed labels."""
        labels = {task: new_names.get((task, label.casefold()), label) for task, label in turn.labels.items()}
        return turn._replace(labels=labels)

    return [list(map(rename_turn_labels, turns)) for turns in conversations]
