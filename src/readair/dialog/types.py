"""Turns as the readers return them and as the Python API returns them, and conversion of the API's inputs."""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

from readair.array_types import FloatArray
from readair.dialog.content import extract_text
from readair.dialog.roles import NON_SPEECH_ROLES
from readair.errors import InputError

MAX_TURN_CHARACTERS = 1_000_000
_MAX_QUOTED_VALUE_LENGTH = 60
_MESSAGE_KEYS = frozenset(("content", "parts", "tool_calls"))


class Turn(NamedTuple):
    """One message or utterance of a conversation.

    Attributes:
        speaker: The speaker's name, or None if it is unknown.
        text: The text of the turn.
        labels: The true label for each task that has one.
    """

    speaker: str | None
    text: str
    labels: Mapping[str, str] = MappingProxyType({})

    @property
    def is_empty(self) -> bool:
        """Whether the text is empty or only whitespace."""
        return not self.text or self.text.isspace()


type Conversation = Sequence[Turn]
type TurnLike = str | Sequence[Any] | Mapping[str, Any] | None
type Names = str | Sequence[str]  # One name, or several.
type TaskLabels = Mapping[str, Sequence[str]]  # The labels of each task, in the order of the model's outputs.


@dataclass(frozen=True, slots=True)
class TaggedTurn:
    """A turn with its predictions.

    The three dictionaries are keyed by task. They are empty for an empty turn, and for a turn in a language that the
    model does not support.

    Attributes:
        speaker: The speaker's name, or None.
        text: The text of the turn.
        labels: The most probable label, such as `{"emotion": "anger", "act": "question"}`.
        confidence: The probability of that label, from 0 to 1.
        probabilities: The probability of every label, such as `probabilities["emotion"]["anger"]`.
        language: The turn's ISO 639-1 code, such as `es`; `und` if it is unidentified; or None for an empty turn.
    """

    speaker: str | None
    text: str
    labels: dict[str, str]
    confidence: dict[str, float]
    probabilities: dict[str, dict[str, float]]
    language: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return a copy of the attributes by name, which `json.dumps` accepts."""
        return asdict(self)


def iter_tagged_turns(
    turns: Iterable[Turn], tasks: TaskLabels, probabilities: Mapping[str, FloatArray], languages: Iterable[str | None]
) -> Iterator[TaggedTurn]:
    """Yield each turn with its language and its row of `probabilities`, of shape (turn_count, label_count) by task."""
    for row_index, (turn, language) in enumerate(zip(turns, languages, strict=True)):
        tagged_turn = TaggedTurn(turn.speaker, turn.text, labels={}, confidence={}, probabilities={}, language=language)
        for task, labels in tasks.items():
            row = probabilities[task][row_index].tolist()
            if math.isnan(row[0]):
                continue
            confidence = max(row)
            tagged_turn.labels[task] = labels[row.index(confidence)]
            tagged_turn.confidence[task] = confidence
            tagged_turn.probabilities[task] = dict(zip(labels, row, strict=True))
        yield tagged_turn


def coerce_conversation(turns: Iterable[TurnLike], conversation_number: int) -> Conversation:
    """Convert the turns of one conversation with `coerce_turn`. `conversation_number` is for error messages."""
    location = f"Conversation {conversation_number}"
    if isinstance(turns, str | Mapping) or hasattr(turns, "columns"):
        raise InputError(
            f"expected a list of turns, got a {type(turns).__name__}.",
            location=location,
            hint="For a file or a data frame, use tag_table.",
        )
    return [coerce_turn(turn, f"{location}, turn {number}") for number, turn in enumerate(turns, start=1)]


def coerce_turn(value: object, location: str) -> Turn:
    """Convert a `(speaker, text)` pair, a mapping with those keys, a message, a string or None to an unlabeled `Turn`.

    A message is a mapping with `role` and `content`, which is a string or a list of content parts. Its speaker is its
    `name`, or else its role. A system or tool message becomes an empty turn, which gets no labels.

    Raises:
        InputError: `value` has another type, or its text is longer than `MAX_TURN_CHARACTERS`.
    """
    fields = value
    if isinstance(value, str | None):
        fields = (None, value)
    elif isinstance(value, Turn):
        fields = (value.speaker, value.text)
    elif isinstance(value, Mapping) and "text" in value:
        fields = (value.get("speaker", value.get("role")), value["text"])
    elif isinstance(value, Mapping) and not _MESSAGE_KEYS.isdisjoint(value):
        is_speech = str(value.get("role")).lower() not in NON_SPEECH_ROLES
        content = value.get("content") or value.get("parts") or value.get("refusal")
        speaker_name = value.get("speaker") or value.get("name") or value.get("role")
        fields = (speaker_name, extract_text(content) if is_speech else "")
    if not (isinstance(fields, tuple | list) and len(fields) == 2 and isinstance(fields[1], str | None)):
        raise InputError(
            "expected a (speaker, text) pair, a mapping with those keys or with role and content, or a string, "
            f"got {repr(value)[:_MAX_QUOTED_VALUE_LENGTH]}.",
            location=location,
        )
    speaker = None if fields[0] in (None, "") else str(fields[0])
    text = fields[1] or ""
    if len(text) > MAX_TURN_CHARACTERS:
        raise build_turn_length_error(location, text)
    return Turn(speaker, text)


def list_names(names: Names) -> list[str]:
    """Convert one name, or several, to a list."""
    return [names] if isinstance(names, str) else list(names)


def build_turn_length_error(location: str, text: str) -> InputError:
    """Build the error for a `text` that is longer than `MAX_TURN_CHARACTERS`."""
    return InputError(
        f"the turn has {len(text):,} characters, and the limit is {MAX_TURN_CHARACTERS:,}.",
        location=location,
        hint="Split it into several turns.",
    )


def hash_conversations(conversations: Iterable[Conversation]) -> str:
    """Return the SHA-256 hex digest of the speakers, texts and labels of `conversations`."""
    digest = hashlib.sha256()
    for turns in conversations:
        digest.update(json.dumps([(turn.speaker, turn.text, dict(turn.labels)) for turn in turns]).encode())
    return digest.hexdigest()
