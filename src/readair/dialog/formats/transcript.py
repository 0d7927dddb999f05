"""`Transcript`, the result of reading any format, and the options for reading."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise

import polars as pl

from readair.dialog.formats.timestamps import parse_timestamp_days
from readair.dialog.types import Conversation, Turn

SPLITS = ("train", "validation", "test")

_SPLIT_ALIASES = {
    "training": "train",
    "dev": "validation",
    "val": "validation",
    "valid": "validation",
    "testing": "test",
}
_TURN_BATCH_SIZE = 20_000


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for what is otherwise detected when conversations are read.

    Attributes:
        text_column: The column of a table that holds each turn's text.
        speaker_column: The column that holds each turn's speaker. `none` reads no speakers.
        conversation_column: The column that identifies a conversation, or several separated by commas.
        sheet: The sheet of a workbook.
        encoding: The text encoding, such as `cp1252`.
        order_column: The column of numbers or times that orders the turns. `none` keeps the row order.
        format: The file format, such as `table`, `plain` or `whatsapp`.
        role_column: The column that says whether a turn is by a customer or an agent. `none` reads no such column.
        date_order: The order of a date such as 01/02/2026: `dmy`, `mdy` or `ymd`.
    """

    text_column: str | None = None
    speaker_column: str | None = None
    conversation_column: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    order_column: str | None = None
    format: str | None = None
    role_column: str | None = None
    date_order: str | None = None


@dataclass(frozen=True)
class SourceDescription:
    """How a source was read.

    Attributes:
        format: The format's name, such as `table` or `zendesk`.
        fields: The column or dotted path that was read for each of `text`, `speaker`, `role`, `time` and
            `conversation` that the source has. Empty for a line-based format.
        order: The column or dotted path that orders the turns. None means the order of the source.
        layout: The variant of the format, such as `Zoom chat`, or None.
    """

    format: str = "table"
    fields: Mapping[str, str] = field(default_factory=dict)
    order: str | None = None
    layout: str | None = None


@dataclass(frozen=True)
class ConversationStore:
    """An iterable of conversations, stored as columns, which need a third of the memory of `Turn` objects.

    Attributes:
        speakers: Each row's speaker, trimmed and in NFC; null if unknown.
        texts: Each row's text; never null, and empty for a row that is not speech.
        labels: Each row's label for each task; null if unknown.
        order: The row indices, sorted by conversation and then by turn.
        starts: The index into `order` of each conversation's first turn.
    """

    speakers: pl.Series
    texts: pl.Series
    labels: Mapping[str, pl.Series]
    order: pl.Series
    starts: Sequence[int]

    def __len__(self) -> int:
        """Return the number of conversations."""
        return len(self.starts)

    def __iter__(self) -> Iterator[Conversation]:
        """Yield each conversation as a list of turns."""
        turns = self._iter_turns()
        for start, end in pairwise([*self.starts, len(self.order)]):
            yield list(islice(turns, end - start))

    def _iter_turns(self) -> Iterator[Turn]:
        """Yield all turns in order, converting a batch of rows at a time."""
        interned_speakers: dict[str | None, str | None] = {}
        columns = (self.speakers, self.texts, *self.labels.values())
        for start in range(0, len(self.order), _TURN_BATCH_SIZE):
            row_indices = self.order.slice(start, _TURN_BATCH_SIZE)
            for speaker, text, *row_labels in zip(*(column[row_indices].to_list() for column in columns), strict=True):
                turn = Turn(interned_speakers.setdefault(speaker, speaker), text)
                labels = {task: label for task, label in zip(self.labels, row_labels, strict=True) if label is not None}
                yield turn._replace(labels=labels) if labels else turn


@dataclass(frozen=True)
class Transcript:
    """The conversations of one input, and the rows that tagging returns.

    Attributes:
        name: The input's name in messages.
        frame: One row for each turn: a table's original rows, or the rows that a reader built.
        conversations: The conversations, with the normalized speaker, text and label columns.
        conversation_ids: Each conversation's ID; null if the input has none.
        splits: Each conversation's split, one of `SPLITS`; null if it has none.
        timestamps: The time of each row of `frame`, with separate date and time columns joined; None if the input
            has no times. Values are unparsed, because a chat export may use any locale.
        roles: The role of each row of `frame`: `customer`, `agent`, `bot` or null. None if the input has no roles.
        is_speech: Whether each row of `frame` is speech; None if all are. Other rows get no labels.
        description: How the input was read.
        role_names: The value of each row of `frame` in the role column, which may be a name that `roles` does not
            recognize; None if the input has no role column.
    """

    name: str
    frame: pl.DataFrame
    conversations: ConversationStore
    conversation_ids: pl.Series
    splits: pl.Series
    timestamps: pl.Series | None
    roles: pl.Series | None = None
    is_speech: pl.Series | None = None
    description: SourceDescription = field(default_factory=SourceDescription)
    role_names: pl.Series | None = None

    def select_split(self, split: str | None) -> list[Conversation]:
        """Select the conversations of one split.

        Args:
            split: One of `SPLITS`, or None for the conversations that have no split.

        Returns:
            The conversations, in order.
        """
        return [turns for turns, name in zip(self.conversations, self.splits, strict=True) if name == split]

    def parse_days(self, date_order: str | None = None) -> pl.Series | None:
        """Parse the date of each row of `frame`.

        Args:
            date_order: As in `ReadOptions`.

        Returns:
            The dates, or None if there are no timestamps or they are only times of day or offsets in a recording.

        Raises:
            InputError: If a date is invalid, or could be day-first or month-first.
        """
        return None if self.timestamps is None else parse_timestamp_days(self.timestamps, self.name, date_order)


def parse_split_name(word: str) -> str | None:
    """Return the member of `SPLITS` that `word` names, such as `validation` for `Dev`, or None."""
    word = word.strip().casefold()
    return word if word in SPLITS else _SPLIT_ALIASES.get(word)
