"""The `FormatReader` interface, and base classes for formats that are parsed into turns."""

import logging
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import IntEnum, auto
from types import MappingProxyType
from typing import Any, NamedTuple, Protocol

import polars as pl

from readair.dialog.formats.assembly import TurnColumns, build_transcript
from readair.dialog.formats.columns import parse_conversation_ids
from readair.dialog.formats.source import TextSource
from readair.dialog.formats.transcript import ReadOptions, SourceDescription, Transcript
from readair.dialog.roles import Role
from readair.errors import InputError, format_count, format_list, format_option
from readair.io.json_reader import JSON_SUFFIXES, build_record_table
from readair.io.sources import InputFile
from readair.io.table import Table

logger = logging.getLogger(__name__)

_NON_SPEECH_KEY = "__non_speech__"  # A temporary column.


class Confidence(IntEnum):
    """The strength of the evidence that a file has a reader's format, in increasing order."""

    NONE = auto()
    FALLBACK = auto()  # The reader accepts any text.
    GENERIC = auto()  # The file has a general structure that a more specific format may share.
    CONTENT = auto()  # The content has the format's distinctive syntax.
    DECLARED = auto()  # A header row or an option names the text column.
    FILE_NAME = auto()  # The file's name or extension belongs to this format alone.


class FormatReader(Protocol):
    """Detects and reads one file format. Readers are stateless.

    Attributes:
        name: The value of `ReadOptions.format` that selects the reader.
        aliases: Other accepted values.
        suffixes: The extensions of the files to read from a directory or a zip archive.
    """

    name: str
    aliases: tuple[str, ...] = ()
    suffixes: tuple[str, ...] = ()

    def detect(self, source: TextSource) -> Confidence:
        """Rate the evidence that `source` has this format. Every reader sees every file, so inspect only its start."""

    def read(self, source: TextSource, tasks: Sequence[str] | None) -> Transcript:
        """Read `source`, with the labels of `tasks` (see `load_transcripts`)."""

    def select_files(self, files: Sequence[InputFile], options: ReadOptions) -> Sequence[InputFile]:
        """Return the only `files` to read if a directory or an archive has this format's layout, or else none."""
        return ()


class ParsedTurn(NamedTuple):
    """One turn, as a reader found it.

    Attributes:
        line_number: The 1-based number of its line, record or segment.
        speaker: The speaker's name, or None.
        text: The turn's text.
        metadata: Further output columns, such as times and labels.
        conversation_id: The conversation's ID. None means `TextSource.default_conversation_id`.
        role: The speaker's normalized role, or None. It becomes the output column `role`.
        is_speech: False for an event or a placeholder, which keeps its row and gets no labels.
    """

    line_number: int
    speaker: str | None
    text: str
    metadata: Mapping[str, Any] = MappingProxyType({})
    conversation_id: str | None = None
    role: Role | None = None
    is_speech: bool = True


class TurnFormatReader(FormatReader, ABC):
    """Base class for a format that is parsed into turns, so that its columns are known and need no detection.

    Attributes:
        timestamp_key: The key of `ParsedTurn.metadata` that holds a turn's time, if the format has one.
        is_batchable: Whether small files may share a table (see `file_batch`). That bypasses `read`, and requires
            turns without a conversation ID or a split.
    """

    timestamp_key: str | None = None
    is_batchable: bool = False

    @abstractmethod
    def iter_turns(self, source: TextSource) -> Iterable[ParsedTurn]:
        """Parse `source`, yielding each conversation's turns in order and updating `source.skipped_counts`."""

    def get_location_unit(self, source: TextSource) -> str:
        """Return what `ParsedTurn.line_number` counts."""
        return "line"

    def get_timestamps(self, frame: pl.DataFrame) -> pl.Series | None:
        """Return the column of the parsed turns that holds their times, if any."""
        return frame.get_column(self.timestamp_key, default=None) if self.timestamp_key else None

    def describe_source(self, source: TextSource) -> SourceDescription:
        """Describe how `source` is read."""
        return SourceDescription(self.name)

    def read(self, source: TextSource, tasks: Sequence[str] | None) -> Transcript:
        """Read `source` into rows with the columns `conversation`, `turn`, `speaker` and `text`, then the metadata."""
        unit = self.get_location_unit(source)
        table = build_turn_table(self.iter_turns(source), source.name, unit, source.default_conversation_id)
        report_skipped_items(source.name, source.skipped_counts, has_turns=not table.frame.is_empty())
        table, columns = identify_turn_columns(table, self.get_timestamps(table.frame))
        return build_transcript(table, columns, tasks, self.describe_source(source))


class TextFormatReader(TurnFormatReader):
    """Base class for a line-based format."""

    suffixes: tuple[str, ...] = (".txt",)

    @abstractmethod
    def matches_text(self, source: TextSource) -> bool:
        """Return whether the leading lines of `source` have this format's syntax."""

    def detect(self, source: TextSource) -> Confidence:
        """Rate `source` by its leading lines."""
        return Confidence.CONTENT if not source.is_json and self.matches_text(source) else Confidence.NONE


class JsonFormatReader(TurnFormatReader):
    """Base class for a JSON or JSONL format. Subclasses read `TextSource.json_records`."""

    suffixes: tuple[str, ...] = JSON_SUFFIXES

    @abstractmethod
    def matches_record(self, record: Any) -> bool:
        """Return whether a file's first record has this format's structure."""

    def detect(self, source: TextSource) -> Confidence:
        """Rate `source` by its first record."""
        is_match = source.is_json and self.matches_record(source.json_records.first_record)
        return Confidence.CONTENT if is_match else Confidence.NONE

    def get_location_unit(self, source: TextSource) -> str:
        """Return `line` for JSONL, and `record` for one JSON document."""
        return source.json_records.unit


def select_scalar_fields(record: Mapping[str, Any], excluded_keys: Container[str]) -> dict[str, Any]:
    """Select the string and number fields of a JSON object, which become output columns and may be labels."""
    return {
        key: value for key, value in record.items() if key not in excluded_keys and isinstance(value, str | int | float)
    }


def build_turn_table(turns: Iterable[ParsedTurn], source_name: str, unit: str, default_conversation_id: str) -> Table:
    """Build a table with a row for each turn, for `identify_turn_columns`."""
    return build_record_table(iter_turn_records(turns, default_conversation_id), source_name, unit)


def identify_turn_columns(table: Table, timestamps: pl.Series | None) -> tuple[Table, TurnColumns]:
    """Return the output rows and the identified columns of a non-empty result of `build_turn_table`."""
    non_speech = table.frame.get_column(_NON_SPEECH_KEY, default=None)
    frame = table.frame.cast({"speaker": pl.String}).drop(_NON_SPEECH_KEY, strict=False)
    columns = TurnColumns(
        texts=frame["text"],
        speakers=frame["speaker"],
        conversation_ids=parse_conversation_ids([frame["conversation"]]),
        timestamps=timestamps,
        roles=frame.get_column("role", default=None),
        is_speech=None if non_speech is None else non_speech.is_null(),
    )
    return replace(table, frame=frame), columns


def iter_turn_records(
    turns: Iterable[ParsedTurn], default_conversation_id: str
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Convert turns to output rows, numbering them within each conversation."""
    turn_counts: Counter[str] = Counter()
    for turn in turns:
        conversation_id = turn.conversation_id or default_conversation_id
        turn_counts[conversation_id] += 1
        record: dict[str, Any] = {
            "conversation": conversation_id,
            "turn": turn_counts[conversation_id],
            "speaker": turn.speaker,
            "text": turn.text,
        }
        if turn.role:
            record["role"] = turn.role
        if not turn.is_speech:
            record[_NON_SPEECH_KEY] = True
        if turn.metadata:
            # The standard columns come first, and metadata with the same key does not replace them.
            record = {**record, **turn.metadata, **record}
        yield turn.line_number, record


def report_skipped_items(source_name: str, skipped_counts: Mapping[str, int], *, has_turns: bool) -> None:
    """Log the items that the reader skipped, or raise `InputError` if it found no turns."""
    skipped = format_list(format_count(count, noun) for noun, count in skipped_counts.items() if count)
    if not has_turns:
        raise InputError(
            f"the file has no turns, only {skipped}." if skipped else "the file has no turns.",
            location=source_name,
            hint=f"Check the file, or set {format_option('format')}.",
        )
    if skipped:
        logger.warning("%s: skipped %s.", source_name, skipped)
