"""Conversion of conversations to windows of tokens, and of windows to input arrays, for training and inference.

A segment is a turn, or one part of a long turn. A window is a run of consecutive segments that the encoder reads as
one sequence. Windows overlap, and each segment is scored in exactly one of them.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, islice
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from readair.array_types import Float32Array, IntArray
from readair.dialog.tokenizer import TurnTokenizer
from readair.dialog.types import Conversation, Turn

Context = Literal["full", "past", "none"]
Pooling = Literal["mean", "cls"]
Architecture = Literal["window", "turn"]
CONTEXTS: tuple[Context, ...] = ("full", "past", "none")  # Widest first.

# Rows of the speaker embedding. Named speakers are numbered in order of appearance in the window.
NO_SPEAKER = 0
UNNAMED_SPEAKER = 1
FIRST_SPEAKER = 2
_NAMED_SPEAKER_COUNT = 6
SPEAKER_EMBEDDING_COUNT = FIRST_SPEAKER + _NAMED_SPEAKER_COUNT

ATTENTION_MASK_VALUE = -1e4  # Added to an attention score, this makes its weight exactly zero.

_MIN_SEGMENTS_PER_WINDOW = 3  # A segment and both of its neighbors.
_OVERLAP_DIVISOR = 6  # A window repeats the segments in the last sixth of the previous one.


class TurnSegment(NamedTuple):
    """A turn, or one part of a turn that is too long to share a window with its neighbors."""

    turn_index: int  # Among the turns of all conversations.
    speaker: str | None
    ids: list[int]


class Window(NamedTuple):
    """Segments that the encoder reads together. Those outside `scored_indices` are only context."""

    segments: Sequence[TurnSegment]
    scored_indices: range
    token_count: int


class Batch(NamedTuple):
    """The inputs for padded windows. The field names are the input names of saved ONNX graphs."""

    ids: IntArray  # (window_count, token_count)
    positions: IntArray  # (window_count, token_count)
    speakers: IntArray  # (window_count, token_count)
    attention_bias: Float32Array  # (window_count, 1, token_count, token_count): 0 where a row may attend to a column
    pooling: Float32Array  # (window_count, segment_count, token_count): each token's weight in each segment's vector
    n_pieces: NDArray[np.int32]  # (window_count,): the number of segments


@dataclass(frozen=True)
class WindowBuilder:
    """Splits conversations into windows, and collates windows into batches.

    Attributes:
        tokenizer: The model's tokenizer.
        window_tokens: The maximum token count of a window, including special tokens.
        pooling: Whether a segment's vector is the mean of its tokens, or its first token.
        recurrent: Whether recurrent layers follow the encoder, so that windows overlap even in context `none`.
    """

    tokenizer: TurnTokenizer
    window_tokens: int
    pooling: Pooling
    recurrent: bool

    @property
    def max_segment_tokens(self) -> int:
        """A third of a window, so that a segment always fits between both of its neighbors."""
        return self.window_tokens // _MIN_SEGMENTS_PER_WINDOW

    def iter_windows(self, conversations: Sequence[Conversation], context: Context) -> Iterator[Window]:
        """Yield the windows of all conversations. Empty turns have a turn index, but are in no window."""
        return chain.from_iterable(self.iter_conversation_windows(conversations, context))

    def iter_conversation_windows(
        self, conversations: Sequence[Conversation], context: Context
    ) -> Iterator[Iterator[Window]]:
        """Yield an iterator over each conversation's windows. Exhaust each one before taking the next."""
        for segments in self.iter_conversation_segments(conversations, context):
            yield self._slide_window(segments, context)

    def iter_conversation_segments(
        self, conversations: Sequence[Conversation], context: Context
    ) -> Iterator[Iterator[TurnSegment]]:
        """Yield an iterator over each conversation's segments. Exhaust each one before taking the next."""
        # All conversations share one lazy stream of token ids.
        encoded_turns = enumerate(self.tokenizer.encode(turn.text for turns in conversations for turn in turns))
        for conversation in conversations:
            yield self._iter_segments(conversation, islice(encoded_turns, len(conversation)), context)

    def build_incremental_windows(
        self, previous_segments: Sequence[TurnSegment], turn: Turn, turn_index: int, context: Context
    ) -> list[Window]:
        """Build the windows that score a new turn, with the context that `iter_windows` would give it.

        Args:
            previous_segments: The segments of the conversation's last window.
            turn: The new turn.
            turn_index: The new turn's index in the conversation.
            context: `past` or `none`.
        """
        encoded_turns = enumerate(self.tokenizer.encode([turn.text]), start=turn_index)
        segments = chain(previous_segments, self._iter_segments([turn], encoded_turns, context))
        windows = []
        for window in self._slide_window(segments, context):
            indices = [index for index in window.scored_indices if window.segments[index].turn_index == turn_index]
            if indices:
                windows.append(window._replace(scored_indices=range(indices[0], indices[-1] + 1)))
        return windows

    def collate(self, windows: Sequence[Window], context: Context) -> Batch:
        """Pad `windows` to equal length, and build their input arrays."""
        window_count = len(windows)
        token_count = max(window.token_count for window in windows)
        segment_counts = np.array([len(window.segments) for window in windows], np.int32)
        ids, positions, speakers = np.zeros((3, window_count, token_count), np.int64)
        attention_bias = np.zeros((window_count, 1, token_count, token_count), np.float32)
        pooling = np.zeros((window_count, segment_counts.max(), token_count), np.float32)
        batch = Batch(ids, positions, speakers, attention_bias, pooling, segment_counts)
        for row, window in enumerate(windows):
            self._fill_row(batch, row, window, context)
        return batch

    def _fill_row(self, batch: Batch, row: int, window: Window, context: Context) -> None:
        """Write `window` into the zeroed row `row` of `batch`."""
        segments = self._add_window_prefix(window.segments, context)
        ends = list(accumulate(len(segment.ids) for segment in segments))
        turn_ends = {segment.turn_index: end for segment, end in zip(segments, ends, strict=True)}
        batch.ids[row, : window.token_count] = list(chain.from_iterable(segment.ids for segment in segments))
        batch.positions[row, : window.token_count] = np.arange(window.token_count)
        attention_bias = batch.attention_bias[row, 0]
        attention_bias[:, window.token_count :] = ATTENTION_MASK_VALUE
        speaker_numbers: dict[str, int] = {}
        for index, (segment, end) in enumerate(zip(segments, ends, strict=True)):
            start = end - len(segment.ids)
            pooled_count = 1 if self.pooling == "cls" else end - start
            batch.pooling[row, index, start : start + pooled_count] = 1 / pooled_count
            if context == "none":
                batch.positions[row, start:end] -= start
                attention_bias[start:end, :start] = ATTENTION_MASK_VALUE
                attention_bias[start:end, end:] = ATTENTION_MASK_VALUE
                continue
            if context == "past":
                attention_bias[start:end, turn_ends[segment.turn_index] :] = ATTENTION_MASK_VALUE
            batch.speakers[row, start:end] = _assign_speaker_index(segment.speaker, speaker_numbers)

    def _has_prefix_per_segment(self, context: Context) -> bool:
        """Return whether each segment starts with [CLS]. Otherwise only the window does, which saves 6% of the work."""
        return context == "none" or self.pooling == "cls"

    def _add_window_prefix(self, segments: Sequence[TurnSegment], context: Context) -> Sequence[TurnSegment]:
        """Prepend [CLS] to the first segment, unless each segment already has it."""
        if self._has_prefix_per_segment(context):
            return segments
        return [segments[0]._replace(ids=self.tokenizer.prefix_token_ids + segments[0].ids), *segments[1:]]

    def _iter_segments(
        self, conversation: Conversation, encoded_turns: Iterator[tuple[int, list[int]]], context: Context
    ) -> Iterator[TurnSegment]:
        """Yield the segments of the non-empty turns, given each turn's index and token ids."""
        suffix = self.tokenizer.suffix_token_ids
        max_text_tokens = self.get_segment_limit(context) - len(self.tokenizer.prefix_token_ids) - len(suffix)
        prefix = self.tokenizer.prefix_token_ids if self._has_prefix_per_segment(context) else []
        for turn, (turn_index, token_ids) in zip(conversation, encoded_turns, strict=True):
            if not turn.is_empty:
                for part in split_token_ids(token_ids, max_text_tokens):
                    yield TurnSegment(turn_index, turn.speaker, prefix + part + suffix)

    def get_segment_limit(self, context: Context) -> int:
        """Return the maximum token count of a segment, including its special tokens."""
        return self.window_tokens if context == "none" else self.max_segment_tokens

    def _slide_window(self, segments: Iterator[TurnSegment], context: Context) -> Iterator[Window]:
        """Yield overlapping windows that score each segment once. No window's start depends on a later segment."""
        has_overlap = context != "none" or self.recurrent
        lookahead_count = 1 if has_overlap and context != "past" else 0
        prefix_length = 0 if self._has_prefix_per_segment(context) else len(self.tokenizer.prefix_token_ids)
        buffer: list[TurnSegment] = []
        scored_start = 0
        token_count = prefix_length
        for segment in segments:
            while token_count + len(segment.ids) > self.window_tokens and len(buffer) > scored_start + lookahead_count:
                scored_end = len(buffer) - lookahead_count
                yield Window(buffer, range(scored_start, scored_end), token_count)
                scored_start = self._count_overlap_segments(buffer[:scored_end]) if has_overlap else 0
                buffer = buffer[scored_end - scored_start :]
                token_count = prefix_length + sum(len(buffered.ids) for buffered in buffer)
            buffer.append(segment)
            token_count += len(segment.ids)
        if buffer:
            yield Window(buffer, range(scored_start, len(buffer)), token_count)

    def _count_overlap_segments(self, previous_segments: Sequence[TurnSegment]) -> int:
        """Count the last of `previous_segments` that the next window repeats as context. The minimum is 1."""
        token_counts = accumulate(len(segment.ids) for segment in reversed(previous_segments))
        return max(1, sum(token_count <= self.window_tokens // _OVERLAP_DIVISOR for token_count in token_counts))


def split_token_ids(token_ids: list[int], max_length: int) -> list[list[int]]:
    """Split `token_ids` into the fewest parts of nearly equal length that have at most `max_length` tokens."""
    length = len(token_ids)
    if length <= max_length:
        return [token_ids]
    part_count = math.ceil(length / max_length)
    return [token_ids[length * part // part_count : length * (part + 1) // part_count] for part in range(part_count)]


def average_segment_logits(
    batches: Iterator[tuple[Sequence[Window], Float32Array]], turn_count: int, output_count: int
) -> Float32Array:
    """Average the logits of each turn's segments.

    Args:
        batches: Windows, each batch with its logits of shape (window_count, segment_count, output_count).
        turn_count: The number of turns, including empty ones.
        output_count: The total number of labels of all tasks.

    Returns:
        Array of shape (turn_count, output_count). The row of an empty turn is NaN.
    """
    turn_logits = np.zeros((turn_count, output_count), np.float32)
    segment_counts = np.zeros((turn_count, 1), np.float32)
    for windows, logits in batches:
        window_indices, segment_indices, turn_indices = index_scored_segments(windows)
        np.add.at(turn_logits, turn_indices, logits[window_indices, segment_indices])
        np.add.at(segment_counts, turn_indices, 1)
    turn_logits /= np.where(segment_counts > 0, segment_counts, np.nan)
    return turn_logits


def index_scored_segments(windows: Sequence[Window]) -> IntArray:
    """Return each scored segment's window index, index in that window and turn index, with shape (3, scored_count)."""
    indices = [
        (window_index, segment_index, window.segments[segment_index].turn_index)
        for window_index, window in enumerate(windows)
        for segment_index in window.scored_indices
    ]
    return np.array(indices, np.int64).T


def _assign_speaker_index(speaker: str | None, speaker_numbers: dict[str, int]) -> int:
    """Return the embedding row of `speaker`, and add a new speaker to the window's `speaker_numbers`."""
    if speaker is None:
        return UNNAMED_SPEAKER
    return FIRST_SPEAKER + speaker_numbers.setdefault(speaker, len(speaker_numbers)) % _NAMED_SPEAKER_COUNT
