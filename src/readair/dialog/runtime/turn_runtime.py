"""Inference for the `turn` architecture: an encoder for each text alone, then GRUs over the conversation.

Turns are processed in blocks, so that memory does not grow with the input. Within a block each distinct text is
encoded once, and a bounded cache keeps recent vectors for later blocks and calls. A live conversation is a sequence
of blocks of one turn.
"""

import math
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import accumulate, batched, chain, islice, pairwise
from typing import cast

import numpy as np

from readair.array_types import Float32Array, IntArray
from readair.dialog.runtime.base import create_session, map_lazily
from readair.dialog.runtime.stream_state import RecurrentStreamState, StreamState
from readair.dialog.runtime.turn_encoder import EncodedTexts, TurnEncoder
from readair.dialog.speaker_relations import NO_CONTEXT, SpeakerTracker
from readair.dialog.types import Conversation, Turn
from readair.dialog.windowing import Context
from readair.parallel.threads import ProgressCallback, get_cpu_count, ignore_progress

_BLOCK_TURN_COUNT = 12_288
# The backward GRU restarts at multiples of this many turns of a conversation, and a block ends only there or at the end
# of a conversation. So results do not depend on the block boundaries.
_SPAN_TURN_COUNT = 4096
# A thread's job. Small jobs balance the load, and large ones fill the batches.
_MIN_JOB_TEXT_COUNT = 32
_MAX_JOB_TEXT_COUNT = 256
_JOBS_PER_THREAD = 2
_MAX_CONTEXT_BATCH_SEGMENTS = 1024
_MAX_CACHED_TEXT_COUNT = 16_384  # About 30 MB, for vectors of width 384.
_MAX_CACHED_TEXT_LENGTH = 500
_MIN_PREFETCH_TURN_COUNT = 2000
_STORED_STATE_DTYPE = np.dtype("<f4")


@dataclass(slots=True)
class ConversationState:
    """What the context layer carries from one turn to the next.

    Attributes:
        speakers: The recent speakers.
        hidden_state: The GRU's state with shape (hidden_size,), or None before the first turn.
    """

    speakers: SpeakerTracker = field(default_factory=SpeakerTracker)
    hidden_state: Float32Array | None = None


@dataclass(slots=True)
class _Sequence:
    """Consecutive segments of a block that belong to one conversation."""

    state: ConversationState
    start: int
    length: int = 0


@dataclass(slots=True)
class _CacheEntry:
    """The vectors of one text with shape (segment_count, width), or None until a thread has encoded it."""

    vectors: Float32Array | None = None


class TurnRuntime:
    """The `Runtime` of the `turn` architecture. Without a backward GRU, the context `full` equals `past`."""

    def __init__(self, encoder: TurnEncoder, context_graph: bytes, threads: int | None = None) -> None:
        """Load the serialized `context_graph`. `threads` defaults to the number of available CPUs."""
        self._encoder = encoder
        self._session = create_session(context_graph)
        self._threads = threads
        self._get_cache_entry = lru_cache(_MAX_CACHED_TEXT_COUNT)(lambda _text: _CacheEntry())
        logits_output, state_output = self._session.get_outputs()
        self.output_count: int = logits_output.shape[-1]
        self._has_backward_gru = any(value.name == "backward_weight" for value in self._session.get_inputs())
        self._initial_state = np.zeros(state_output.shape[-1], np.float32)

    def predict_logits(
        self, conversations: Sequence[Conversation], context: Context, progress: ProgressCallback = ignore_progress
    ) -> Float32Array:
        """Return the logits of all turns with shape (turn_count, output_count). The row of an empty turn is NaN."""
        turn_count = sum(map(len, conversations))
        logits = np.full((turn_count, self.output_count), np.nan, np.float32)
        for block in _iter_blocks(conversations):
            rows, turns, states = zip(*block, strict=True)
            logits[list(rows)] = self.predict_block(turns, states, context)
            progress(rows[-1] + 1, turn_count)
        return logits

    @contextmanager
    def prefetch(self, conversations: Sequence[Conversation]) -> Iterator[None]:
        """Encode the first turns into the cache until the context exits, on the threads that the caller leaves idle."""
        if sum(map(len, conversations)) < _MIN_PREFETCH_TURN_COUNT or self._thread_count == 1:
            yield
            return
        stop_event = threading.Event()
        idle_thread_count = self._thread_count - 1
        turns = islice(chain.from_iterable(conversations), _BLOCK_TURN_COUNT)
        texts = (turn.text for turn in turns if not turn.is_empty and len(turn.text) <= _MAX_CACHED_TEXT_LENGTH)

        def encode_until_stopped() -> None:
            """Encode a few texts at a time, because the exit waits for those in progress."""
            for batch in batched(texts, _JOBS_PER_THREAD * _MIN_JOB_TEXT_COUNT * idle_thread_count, strict=False):
                if stop_event.is_set():
                    return
                self._encode_texts(batch, idle_thread_count)

        with ThreadPoolExecutor(1) as executor:
            future = executor.submit(encode_until_stopped)
            try:
                yield
            finally:
                stop_event.set()
        future.result()

    def create_stream(self, context: Context) -> RecurrentStream:
        """Create the state of a live conversation."""
        return RecurrentStream(self, context, len(self._initial_state))

    def predict_block(
        self, turns: Sequence[Turn], states: Sequence[ConversationState], context: Context
    ) -> Float32Array:
        """Return the logits of non-empty turns with shape (turn_count, output_count), and advance their states.

        Args:
            turns: The turns, with those of one conversation adjacent and in order.
            states: For each turn, the state of its conversation.
            context: With `none`, every segment starts from the initial state.
        """
        vectors, segment_counts = self._encode_texts([turn.text for turn in turns])
        if context == "none":
            relations = np.full(len(vectors), NO_CONTEXT, np.int64)
            sequences = [_Sequence(ConversationState(), start, 1) for start in range(len(vectors))]
        else:
            relations, sequences = _build_sequences(turns, states, segment_counts)
        segment_logits = np.empty((len(vectors), self.output_count), np.float32)
        results = map_lazily(
            lambda batch: self._run_context_layer(batch, vectors, relations, context),
            _batch_sequences(sequences),
            self._thread_count if len(vectors) > _MAX_CONTEXT_BATCH_SEGMENTS else 1,
        )
        for segment_indices, logits in results:
            segment_logits[segment_indices] = logits
        logit_sums = np.add.reduceat(segment_logits, np.cumsum(segment_counts) - segment_counts)
        return np.divide(logit_sums, segment_counts[:, None], dtype=np.float32)

    @property
    def _thread_count(self) -> int:
        """The number of threads. A short conversation does not read it, because counting CPUs takes an import."""
        return self._threads or get_cpu_count()

    def _encode_texts(self, texts: Sequence[str], max_thread_count: int | None = None) -> EncodedTexts:
        """Encode each distinct text that is not in the cache, and return the vectors in the order of `texts`."""
        entries = {
            text: self._get_cache_entry(text) if len(text) <= _MAX_CACHED_TEXT_LENGTH else _CacheEntry()
            # The cache evicts the oldest entries, so it keeps the short texts, which are repeated most.
            for text in sorted(dict.fromkeys(texts), key=len, reverse=True)
        }
        # In this order, texts of similar token count share a job, and the longest go first, to balance the load.
        new_texts = [text for text, entry in entries.items() if entry.vectors is None]
        thread_count = (max_thread_count or self._thread_count) if len(new_texts) > _MIN_JOB_TEXT_COUNT else 1
        job_size = math.ceil(len(new_texts) / (_JOBS_PER_THREAD * thread_count))
        jobs = list(batched(new_texts, min(max(job_size, _MIN_JOB_TEXT_COUNT), _MAX_JOB_TEXT_COUNT), strict=False))
        for job_texts, encoded in zip(jobs, map_lazily(self._encoder.encode_texts, jobs, thread_count), strict=True):
            bounds = pairwise(accumulate(encoded.segment_counts.tolist(), initial=0))
            for text, (start, end) in zip(job_texts, bounds, strict=True):
                entries[text].vectors = encoded.vectors[start:end].copy()  # A view would keep the whole array alive.
        text_vectors = cast(list[Float32Array], [entries[text].vectors for text in texts])
        return EncodedTexts(np.concatenate(text_vectors), np.array(list(map(len, text_vectors)), np.int64))

    def _run_context_layer(
        self, sequences: Sequence[_Sequence], vectors: Float32Array, relations: IntArray, context: Context
    ) -> tuple[IntArray, Float32Array]:
        """Run sequences of equal length and store their final states.

        Returns:
            The segment indices with shape (length, sequence_count), and their logits.
        """
        starts = np.array([sequence.start for sequence in sequences], np.int64)
        indices = np.arange(sequences[0].length)[:, None] + starts
        hidden_states = [
            self._initial_state if sequence.state.hidden_state is None else sequence.state.hidden_state
            for sequence in sequences
        ]
        inputs = {"vectors": vectors[indices], "relations": relations[indices], "state": np.array([hidden_states])}
        if self._has_backward_gru:
            inputs["backward_weight"] = np.array(context == "full", np.float32)
        logits, final_states = self._session.run(None, inputs)
        for sequence, final_state in zip(sequences, final_states[0], strict=True):
            sequence.state.hidden_state = final_state
        return indices, logits


class RecurrentStream:
    """A live conversation that stores only a `ConversationState`, so every turn costs as much as the first."""

    def __init__(self, runtime: TurnRuntime, context: Context, hidden_size: int) -> None:
        self._runtime = runtime
        self._hidden_size = hidden_size
        self._context: Context = context
        self._state = ConversationState()

    def predict_logits(self, turn: Turn) -> Float32Array:
        """Append `turn` to the conversation, and return its logits with shape (1, output_count)."""
        if turn.is_empty:
            return np.full((1, self._runtime.output_count), np.nan, np.float32)
        return self._runtime.predict_block([turn], [self._state], self._context)

    def export_state(self) -> RecurrentStreamState:
        """Return the GRU's state and the recent speakers."""
        hidden_state = self._state.hidden_state
        return RecurrentStreamState(
            hidden_state=None if hidden_state is None else hidden_state.astype(_STORED_STATE_DTYPE).tobytes(),
            last_speaker=self._state.speakers.last_speaker,
            second_last_speaker=self._state.speakers.second_last_speaker,
        )

    def restore_state(self, state: StreamState) -> None:
        """Continue from a result of `export_state`, or raise `ValueError` if `state` does not fit the model."""
        if not isinstance(state, RecurrentStreamState):
            raise ValueError(f"architecture must be 'turn', got {state.architecture!r}")
        hidden_state = None
        if state.hidden_state is not None:
            byte_count = self._hidden_size * _STORED_STATE_DTYPE.itemsize
            if len(state.hidden_state) != byte_count:
                raise ValueError(f"hidden_state must have {byte_count} bytes, got {len(state.hidden_state)}")
            hidden_state = np.frombuffer(state.hidden_state, _STORED_STATE_DTYPE).astype(np.float32)
            if not np.isfinite(hidden_state).all():
                raise ValueError("hidden_state must have only finite values")
        speakers = SpeakerTracker(hidden_state is not None, state.last_speaker, state.second_last_speaker)
        self._state = ConversationState(speakers, hidden_state)


def _iter_blocks(conversations: Sequence[Conversation]) -> Iterator[list[tuple[int, Turn, ConversationState]]]:
    """Yield blocks of non-empty turns, each with its index among all turns and the state of its conversation.

    A block has at most one span of each conversation, since a span starts from the final state of the one before it.
    """
    block: list[tuple[int, Turn, ConversationState]] = []
    first_index = 0
    for conversation in conversations:
        state = ConversationState()
        items = [(index, turn, state) for index, turn in enumerate(conversation, first_index) if not turn.is_empty]
        for start in range(0, len(items), _SPAN_TURN_COUNT):
            if start or len(block) >= _BLOCK_TURN_COUNT:
                yield block
                block = []
            block += items[start : start + _SPAN_TURN_COUNT]
        first_index += len(conversation)
    if block:
        yield block


def _build_sequences(
    turns: Sequence[Turn], states: Sequence[ConversationState], segment_counts: IntArray
) -> tuple[IntArray, list[_Sequence]]:
    """Return the speaker relation of each segment, and the sequence of each conversation."""
    relations: list[int] = []
    sequences: list[_Sequence] = []
    for turn, state, segment_count in zip(turns, states, segment_counts.tolist(), strict=True):
        if not sequences or sequences[-1].state is not state:
            sequences.append(_Sequence(state, len(relations)))
        sequences[-1].length += segment_count
        for _ in range(segment_count):
            relations.append(state.speakers.add_turn(turn.speaker))
    return np.array(relations, np.int64), sequences


def _batch_sequences(sequences: Sequence[_Sequence]) -> Iterator[Sequence[_Sequence]]:
    """Batch sequences of equal length, which need no padding."""
    sequences_by_length: dict[int, list[_Sequence]] = {}
    for sequence in sequences:
        sequences_by_length.setdefault(sequence.length, []).append(sequence)
    for length, group in sequences_by_length.items():
        yield from batched(group, max(_MAX_CONTEXT_BATCH_SEGMENTS // length, 1), strict=False)
