"""Admission control: a bounded queue and a thread pool for each size of request.

Separate queues prevent head-of-line blocking of small requests by large ones. Rate-limiting libraries count requests
per client, and do not bound the memory of the requests in progress. Use these classes only from the event loop.
"""

import asyncio
import math
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from starlette.exceptions import HTTPException
from starlette.responses import Response

from readair.parallel.threads import get_cpu_count
from readair.web.jobs import Job, run_jobs

_MAX_INTERACTIVE_BYTES = 30_000
_MAX_SMALL_BYTES = 500_000
_BATCH_DELAY_SECONDS = 0.005


class RequestQueue:
    """A FIFO queue of jobs, and the threads that run them.

    Attributes:
        free_slot_count: The number of further requests that can be admitted.
    """

    def __init__(self, thread_count: int, capacity: int, max_batch_bytes: int = 0) -> None:
        """Create an empty queue.

        Args:
            thread_count: The number of batches that run at a time.
            capacity: The number of requests that are admitted at a time.
            max_batch_bytes: The total body size up to which jobs share a batch. With 0, each job runs alone.
        """
        self.free_slot_count = capacity
        self._executor = ThreadPoolExecutor(thread_count)
        self._thread_count = thread_count
        self._max_batch_bytes = max_batch_bytes
        # Not the executor's queue, which keeps a cancelled job and its body until a thread is free.
        self._pending_jobs: deque[Job] = deque()
        self._running_batch_count = 0
        self._running_job_count = 0
        self._target_batch_size = 1
        self._batch_timer: asyncio.TimerHandle | None = None

    async def run_job(self, job: Job) -> Response:
        """Queue `job` and return its response. If that is set early, or on cancellation, stop the job's work."""
        self._pending_jobs.append(job)
        self._start_batches()
        try:
            return await job.response
        finally:
            job.cancellation_event.set()
            if job in self._pending_jobs:
                self._pending_jobs.remove(job)

    def _start_batches(self, *, has_delay_expired: bool = False) -> None:
        """Start pending jobs on the free threads. A batch that is below the target size first waits for more jobs."""
        while self._pending_jobs and self._running_batch_count < self._thread_count:
            loop = asyncio.get_running_loop()
            if len(self._pending_jobs) < self._target_batch_size and not has_delay_expired:
                self._batch_timer = self._batch_timer or loop.call_later(_BATCH_DELAY_SECONDS, self._end_batch_delay)
                return
            if self._batch_timer:
                self._batch_timer.cancel()
                self._batch_timer = None
            batch = self._pop_batch()
            self._running_batch_count += 1
            self._running_job_count += len(batch)
            loop.run_in_executor(self._executor, run_jobs, batch).add_done_callback(partial(self._finish_batch, batch))

    def _end_batch_delay(self) -> None:
        """Start the pending jobs, however few they are."""
        self._batch_timer = None
        self._start_batches(has_delay_expired=True)

    def _pop_batch(self) -> list[Job]:
        """Remove the oldest pending job, and those after it that fit within `max_batch_bytes`."""
        batch = [self._pending_jobs.popleft()]
        free_byte_count = self._max_batch_bytes - len(batch[0].body)
        while self._pending_jobs and len(self._pending_jobs[0].body) < free_byte_count:
            batch.append(self._pending_jobs.popleft())
            free_byte_count -= len(batch[-1].body)
        return batch

    def _finish_batch(self, batch: Sequence[Job], responses: asyncio.Future[list[Response]]) -> None:
        """Deliver the `responses` of `batch`, and start the next batch."""
        if self._max_batch_bytes:
            # Clients that wait for a response send their next request soon after it. Waiting for an equal share of
            # them keeps batches large, and never delays a single client.
            client_count = self._running_job_count + len(self._pending_jobs)
            self._target_batch_size = math.ceil(client_count / self._thread_count)
        self._running_batch_count -= 1
        self._running_job_count -= len(batch)
        for job, response in zip(batch, responses.result(), strict=True):
            job.set_response(response)
        self._start_batches()


class RequestScheduler:
    """The request queues of one application."""

    def __init__(self) -> None:
        """Create the queues, with the capacities that docs/serving.md states."""
        # The tagger divides a batch among its own threads. A second batch runs while the first holds the GIL.
        interactive_thread_count = max(get_cpu_count() // 2, 2)
        self._interactive_queue = RequestQueue(
            interactive_thread_count, capacity=256, max_batch_bytes=_MAX_INTERACTIVE_BYTES
        )
        self._small_queue = RequestQueue(thread_count=2, capacity=32)
        self._large_queue = RequestQueue(thread_count=1, capacity=4)

    def select_queue(self, body_byte_count: int, *, is_interactive: bool) -> RequestQueue:
        """Select the queue of a request.

        Args:
            body_byte_count: The size of the body.
            is_interactive: Whether the route is fast for a small body. A small compressed upload can be slow.
        """
        if body_byte_count > _MAX_SMALL_BYTES:
            return self._large_queue
        if is_interactive and body_byte_count <= _MAX_INTERACTIVE_BYTES:
            return self._interactive_queue
        return self._small_queue


class QueueSlot:
    """A request's slot in a queue. It is held from before the body is read until the response is sent, to bound memory.

    Attributes:
        queue: The queue that has admitted the request, or None.
    """

    def __init__(self, scheduler: RequestScheduler, *, is_interactive: bool) -> None:
        """Create a slot that is in no queue. `is_interactive` is as for `RequestScheduler.select_queue`."""
        self._scheduler = scheduler
        self._is_interactive = is_interactive
        self.queue: RequestQueue | None = None

    def acquire(self, body_byte_count: int) -> RequestQueue:
        """Move to the queue for a body of `body_byte_count` bytes, and return it. A chunked body moves as it grows.

        Raises:
            HTTPException: 503, if that queue is full.
        """
        queue = self._scheduler.select_queue(body_byte_count, is_interactive=self._is_interactive)
        if queue is not self.queue:
            if queue.free_slot_count == 0:
                raise HTTPException(503, "The request queue is full. Retry in 1 second.", {"Retry-After": "1"})
            self.release()
            queue.free_slot_count -= 1
            self.queue = queue
        return queue

    def release(self) -> None:
        """Leave the queue, if the slot is in one."""
        if self.queue is not None:
            self.queue.free_slot_count += 1
            self.queue = None
