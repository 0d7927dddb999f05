"""Conversion of conversations into the classifier's inputs, for both architectures.

In the `window` architecture, the segments of a window attend to each other. In the `turn` architecture, a window only
bounds the number of turns that the GRU is trained through: the segments of a batch are packed into rows, and the
attention mask separates them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple, override

import numpy as np
from numpy.typing import ArrayLike, NDArray

from readair.array_types import Float32Array, IntArray
from readair.dialog.config import Settings
from readair.dialog.speaker_relations import NO_CONTEXT, SpeakerTracker
from readair.dialog.tokenizer import TurnTokenizer
from readair.dialog.types import Conversation
from readair.dialog.windowing import Batch, Context, TurnSegment, Window, WindowBuilder

_MIN_ROW_TOKENS = 64


class TurnBatch(NamedTuple):
    """The inputs of the `turn` architecture: the segments of some windows, packed into rows of tokens."""

    ids: IntArray  # (row_count, token_count)
    positions: IntArray  # (row_count, token_count): restarts from 0 in each segment
    segment_indices: IntArray  # (row_count, token_count): an index into the flattened `relations`; its size for padding
    pooling_weights: Float32Array  # (row_count, token_count): each token's weight in the vector of its segment
    relations: IntArray  # (window_count, segment_count): speaker relations
    context: Context


type ModelBatch = Batch | TurnBatch


@dataclass(frozen=True)
class BatchBuilder(ABC):
    """Splits conversations into windows, and collates windows into the inputs of one architecture.

    Attributes:
        window_builder: Tokenizes turns and groups their segments into windows.
    """

    window_builder: WindowBuilder

    def iter_training_windows(
        self, conversations: Sequence[Conversation], context: Context
    ) -> Iterator[Iterator[Window]]:
        """Yield an iterator over each conversation's windows. Exhaust each one before taking the next."""
        return self.window_builder.iter_conversation_windows(conversations, context)

    @abstractmethod
    def build_inference_windows(self, conversations: Sequence[Conversation], context: Context) -> list[Window]:
        """Return the windows on which the classifier gives the same logits as the saved model."""

    @abstractmethod
    def collate(self, windows: Sequence[Window], context: Context) -> ModelBatch:
        """Convert `windows` into arrays."""


class WindowBatchBuilder(BatchBuilder):
    """The `window` architecture, which trains on the same inputs as it tags."""

    @override
    def build_inference_windows(self, conversations: Sequence[Conversation], context: Context) -> list[Window]:
        """Return the overlapping windows of all conversations."""
        return list(self.window_builder.iter_windows(conversations, context))

    @override
    def collate(self, windows: Sequence[Window], context: Context) -> Batch:
        """Pad `windows` into one row each."""
        return self.window_builder.collate(windows, context)


@dataclass(frozen=True)
class TurnBatchBuilder(BatchBuilder):
    """The `turn` architecture.

    Attributes:
        max_single_row_tokens: The size up to which a batch is one row. A larger batch is packed into short rows.
    """

    max_single_row_tokens: int

    @override
    def build_inference_windows(self, conversations: Sequence[Conversation], context: Context) -> list[Window]:
        """Return one window for each non-empty conversation, because at inference the GRU's state is never reset."""
        windows = []
        for segment_iterator in self.window_builder.iter_conversation_segments(conversations, context):
            segments = list(segment_iterator)
            if segments:
                windows.append(Window(segments, range(len(segments)), sum(len(segment.ids) for segment in segments)))
        return windows

    @override
    def collate(self, windows: Sequence[Window], context: Context) -> TurnBatch:
        """Pack the segments of `windows` into rows."""
        max_segment_count = max(len(window.segments) for window in windows)
        relations = np.full((len(windows), max_segment_count), NO_CONTEXT, np.int64)
        segments: list[TurnSegment] = []
        segment_indices: list[int] = []
        for row, window in enumerate(windows):
            segment_count = len(window.segments)
            segments += window.segments
            segment_indices += range(row * max_segment_count, row * max_segment_count + segment_count)
            if context != "none":
                speakers = SpeakerTracker()
                relations[row, :segment_count] = [speakers.add_turn(segment.speaker) for segment in window.segments]

        lengths = np.array([len(segment.ids) for segment in segments])
        token_count = int(lengths.sum())
        fits_one_row = token_count <= self.max_single_row_tokens
        row_length = token_count if fits_one_row else max(int(lengths.max()), _MIN_ROW_TOKENS)
        starts, row_count = _pack_into_rows(lengths, row_length)
        token_positions = np.arange(token_count) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        token_offsets = np.repeat(starts, lengths) + token_positions
        weights = token_positions == 0 if self.window_builder.pooling == "cls" else np.repeat(1 / lengths, lengths)

        def scatter_tokens[Scalar: np.generic](values: ArrayLike, padding: int, dtype: type[Scalar]) -> NDArray[Scalar]:
            """Arrange one value for each token into the packed rows."""
            packed = np.full(row_count * row_length, padding, dtype)
            packed[token_offsets] = values
            return packed.reshape(row_count, row_length)

        token_ids = np.fromiter(chain.from_iterable(segment.ids for segment in segments), np.int64, token_count)
        return TurnBatch(
            ids=scatter_tokens(token_ids, 0, np.int64),
            positions=scatter_tokens(token_positions, 0, np.int64),
            segment_indices=scatter_tokens(np.repeat(segment_indices, lengths), relations.size, np.int64),
            pooling_weights=scatter_tokens(weights, 0, np.float32),
            relations=relations,
            context=context,
        )


@dataclass(frozen=True)
class _IndependentSegmentWindowBuilder(WindowBuilder):
    """Builds windows of segments that are encoded alone, each of about `training_window_tokens` at most."""

    training_window_tokens: int = field(kw_only=True)

    @override
    def _has_prefix_per_segment(self, context: Context) -> bool:
        """Give every segment its special tokens."""
        return True

    @override
    def get_segment_limit(self, context: Context) -> int:
        """Use the same limit in every context, as the runtime does."""
        return self.max_segment_tokens

    @override
    def _slide_window(self, segments: Iterator[TurnSegment], context: Context) -> Iterator[Window]:
        """Slide without look-ahead. A backward GRU then trains on the later turns of each window only."""
        builder = replace(self, window_tokens=self.training_window_tokens)
        return WindowBuilder._slide_window(builder, segments, "past" if context == "full" else context)


def create_batch_builder(tokenizer: TurnTokenizer, settings: Settings) -> BatchBuilder:
    """Create the batch builder of the architecture in `settings`."""
    arguments = (tokenizer, settings.window_tokens, settings.pooling, settings.recurrent != "none")
    if settings.architecture == "turn":
        token_limit = min(settings.training_window_tokens or settings.window_tokens, settings.window_tokens)
        window_builder = _IndependentSegmentWindowBuilder(*arguments, training_window_tokens=token_limit)
        return TurnBatchBuilder(window_builder, token_limit)
    return WindowBatchBuilder(WindowBuilder(*arguments))


def batch_by_token_count(windows: Iterable[Window], max_tokens: int) -> Iterator[list[Window]]:
    """Yield batches of windows of similar length, each with one window or at most `max_tokens` after padding."""
    batch: list[Window] = []
    for window in sorted(windows, key=lambda window: window.token_count):
        if batch and (len(batch) + 1) * window.token_count > max_tokens:
            yield batch
            batch = []
        batch.append(window)
    if batch:
        yield batch


def _pack_into_rows(lengths: IntArray, row_length: int) -> tuple[IntArray, int]:
    """Return each segment's offset in the flattened rows, and the row count.

    Each row takes the longest remaining segments while they fit, and then the shortest.
    """
    order = np.argsort(lengths, kind="stable").tolist()
    sizes = lengths.tolist()
    starts = np.empty(len(order), np.int64)
    shortest = 0
    row_count = 0
    while shortest < len(order):
        offset = row_count * row_length
        row_count += 1
        while shortest < len(order):
            if offset + sizes[order[-1]] <= row_count * row_length:
                index = order.pop()
            elif offset + sizes[order[shortest]] <= row_count * row_length:
                index = order[shortest]
                shortest += 1
            else:
                break
            starts[index] = offset
            offset += sizes[index]
    return starts, row_count
