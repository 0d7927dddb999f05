"""Inference for the `window` architecture, whose encoder attends over a window of consecutive turns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext

import numpy as np

from readair.array_types import Float32Array
from readair.dialog.runtime.base import MAX_BATCH_TOKENS, create_session, map_lazily
from readair.dialog.runtime.stream_state import StreamState, WindowStreamState
from readair.dialog.types import Conversation, Turn
from readair.dialog.windowing import Context, TurnSegment, Window, WindowBuilder, average_segment_logits
from readair.parallel.threads import ProgressCallback, get_cpu_count, ignore_progress


class WindowRuntime:
    """The `Runtime` of the `window` architecture."""

    def __init__(self, graph: bytes, window_builder: WindowBuilder, threads: int | None = None) -> None:
        """Load the serialized `graph`. `threads` defaults to the number of available CPUs."""
        self.window_builder = window_builder
        self._session = create_session(graph)
        self._thread_count = threads or get_cpu_count()
        self._input_names = [graph_input.name for graph_input in self._session.get_inputs()]
        self.output_count: int = self._session.get_outputs()[0].shape[-1]

    def predict_logits(
        self, conversations: Sequence[Conversation], context: Context, progress: ProgressCallback = ignore_progress
    ) -> Float32Array:
        """Return the logits of all turns with shape (turn_count, output_count). The row of an empty turn is NaN."""
        turn_count = sum(map(len, conversations))
        batches = _batch_by_length(self.window_builder.iter_windows(conversations, context))

        def iter_results() -> Iterator[tuple[Sequence[Window], Float32Array]]:
            completed_count = 0
            results = map_lazily(lambda batch: (batch, self.run_batch(batch, context)), batches, self._thread_count)
            for windows, logits in results:
                yield windows, logits
                completed_count += sum(len(window.scored_indices) for window in windows)
                progress(min(completed_count, turn_count), turn_count)

        return average_segment_logits(iter_results(), turn_count, self.output_count)

    def prefetch(self, conversations: Sequence[Conversation]) -> AbstractContextManager[None]:
        """Do nothing, because a window's result depends on which turns it finally has."""
        return nullcontext()

    def create_stream(self, context: Context) -> WindowStream:
        """Create the state of a live conversation."""
        return WindowStream(self, context)

    def run_batch(self, windows: Sequence[Window], context: Context) -> Float32Array:
        """Return the logits of windows of equal length, with shape (window_count, segment_count, output_count)."""
        batch = self.window_builder.collate(windows, context)
        logits: Float32Array = self._session.run(None, {name: getattr(batch, name) for name in self._input_names})[0]
        return logits


class WindowStream:
    """A live conversation that stores its last window, and encodes that window again with each new turn."""

    def __init__(self, runtime: WindowRuntime, context: Context) -> None:
        self._runtime = runtime
        self._context: Context = context
        self._segments: Sequence[TurnSegment] = ()
        self._turn_count = 0

    def predict_logits(self, turn: Turn) -> Float32Array:
        """Append `turn` to the conversation, and return its logits with shape (1, output_count)."""
        windows = self._runtime.window_builder.build_incremental_windows(
            self._segments, turn, self._turn_count, self._context
        )
        self._turn_count += 1
        if not windows:
            return np.full((1, self._runtime.output_count), np.nan, np.float32)
        self._segments = windows[-1].segments
        segment_logits = [
            self._runtime.run_batch([window], self._context)[0, window.scored_indices] for window in windows
        ]
        logits: Float32Array = np.concatenate(segment_logits).mean(axis=0, keepdims=True)
        return logits

    def export_state(self) -> WindowStreamState:
        """Return the segments of the last window."""
        return WindowStreamState(segments=list(self._segments))

    def restore_state(self, state: StreamState) -> None:
        """Continue from a result of `export_state`, or raise `ValueError` if `state` does not fit the model."""
        if not isinstance(state, WindowStreamState):
            raise ValueError(f"architecture must be 'window', got {state.architecture!r}")
        builder = self._runtime.window_builder
        segments = [TurnSegment(*fields) for fields in state.segments]
        token_ids = [token_id for segment in segments for token_id in segment.ids]
        segment_limit = builder.get_segment_limit(self._context)
        if (longest := max((len(segment.ids) for segment in segments), default=0)) > segment_limit:
            raise ValueError(f"a segment must have at most {segment_limit} tokens, got {longest}")
        # A window has at least its scored segment and one overlapping segment.
        max_token_count = max(builder.window_tokens, 2 * segment_limit)
        if len(token_ids) > max_token_count:
            raise ValueError(f"segments must have at most {max_token_count} tokens, got {len(token_ids)}")
        vocabulary_size = builder.tokenizer.backend.get_vocab_size()
        if max(token_ids, default=0) >= vocabulary_size:
            raise ValueError(f"token ids must be less than {vocabulary_size}, got {max(token_ids)}")
        self._segments = segments
        # Turn indices only distinguish the turns of a window, so the empty turns after the last segment need no count.
        self._turn_count = max((segment.turn_index + 1 for segment in segments), default=0)


def _batch_by_length(windows: Iterable[Window]) -> Iterator[list[Window]]:
    """Batch windows of equal length. Without padding, no window can change the result of another."""
    pending: defaultdict[int, list[Window]] = defaultdict(list)
    for window in windows:
        batch = pending[window.token_count]
        batch.append(window)
        if (len(batch) + 1) * window.token_count > MAX_BATCH_TOKENS:
            yield pending.pop(window.token_count)
    yield from pending.values()
