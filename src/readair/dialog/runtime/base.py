"""The interface that the runtimes share, and creation of ONNX Runtime sessions."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from itertools import chain, islice
from typing import Protocol

from readair.array_types import Float32Array
from readair.dialog.runtime.stream_state import StreamState
from readair.dialog.types import Conversation, Turn
from readair.dialog.windowing import Context
from readair.parallel.cancellation import raise_if_cancelled
from readair.parallel.threads import ProgressCallback, ignore_progress

# ONNX Runtime reads this variable once, during its import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

# In a larger batch, the activations no longer fit in the cache of one core.
MAX_BATCH_TOKENS = 384
_PENDING_JOBS_PER_THREAD = 32


class TurnStream(Protocol):
    """The state of one live conversation."""

    def predict_logits(self, turn: Turn) -> Float32Array:
        """Append `turn` to the conversation, and return its logits with shape (1, output_count)."""

    def export_state(self) -> StreamState:
        """Return what later turns depend on. Its size does not grow with the conversation."""

    def restore_state(self, state: StreamState) -> None:
        """Continue from a result of `export_state`, or raise `ValueError` if `state` does not fit the model."""


class Runtime(Protocol):
    """A model's graphs, loaded for inference. Threads can share a runtime.

    Attributes:
        output_count: The total number of labels of all tasks.
    """

    output_count: int

    def predict_logits(
        self, conversations: Sequence[Conversation], context: Context, progress: ProgressCallback = ignore_progress
    ) -> Float32Array:
        """Return the logits of all turns with shape (turn_count, output_count). The row of an empty turn is NaN."""

    def prefetch(self, conversations: Sequence[Conversation]) -> AbstractContextManager[None]:
        """Return a context during which idle threads may do part of the work of a later `predict_logits`."""

    def create_stream(self, context: Context) -> TurnStream:
        """Create the state of a live conversation, for `context` `past` or `none`."""


def create_session(graph: bytes, *, threads: int = 1) -> onnxruntime.InferenceSession:
    """Create a CPU session for a serialized ONNX graph.

    The runtimes use single-threaded sessions from several Python threads. That is faster than several threads in one
    call, and a session that owns threads hangs in a forked process.
    """
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.enable_mem_pattern = False  # It caches one allocation plan for each input shape.
    # The fused kernel is not vectorized, and takes eight times as long as the two operators that it replaces.
    disabled_optimizers = ["SkipLayerNormFusion"]
    return onnxruntime.InferenceSession(
        graph, options, ["CPUExecutionProvider"], disabled_optimizers=disabled_optimizers
    )


def map_lazily[Job, Result](
    function: Callable[[Job], Result], jobs: Iterable[Job], thread_count: int
) -> Iterator[Result]:
    """Yield `function(job)` for each job in order, computed in threads with a bounded read-ahead."""
    jobs = iter(jobs)
    first_jobs = list(islice(jobs, 2))
    # Starting a thread would add a tenth to the time of a short conversation.
    if len(first_jobs) < 2 or thread_count == 1:
        for job in chain(first_jobs, jobs):
            raise_if_cancelled()
            yield function(job)
        return
    executor = ThreadPoolExecutor(thread_count)
    try:
        buffer_size = _PENDING_JOBS_PER_THREAD * thread_count
        for result in executor.map(function, chain(first_jobs, jobs), buffersize=buffer_size):
            raise_if_cancelled()
            yield result
    finally:
        executor.shutdown(cancel_futures=True)
