"""The order in which queues run, batch and cancel jobs."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from readair.web import request_queue
from readair.web.jobs import Job
from readair.web.request_queue import QueueSlot, RequestQueue, RequestScheduler

TIMEOUT_SECONDS = 30
LARGE_BYTE_COUNT = 600_000


def run_coroutine(coroutine):
    """Run `coroutine` in a thread, because Playwright's event loop can already be running in this one."""
    with ThreadPoolExecutor(1) as executor:
        return executor.submit(asyncio.run, asyncio.wait_for(coroutine, TIMEOUT_SECONDS)).result()


def create_job(function=lambda: None, body=b"{}"):
    """Create a job that responds with the result of `function` alone, and with the batch's size in a batch."""
    return Job(
        Request({"type": "http", "headers": [], "query_string": b""}),
        body,
        lambda _: Response(str(function())),
        lambda requests: [Response(str(len(requests))) for _ in requests],
    )


@pytest.mark.parametrize(
    ("slow_byte_count", "fast_byte_count"),
    [(LARGE_BYTE_COUNT, 100_000), (100_000, 1000)],
    ids=["large-small", "small-interactive"],
)
def test_scheduler_blocked_queue_does_not_delay_smaller_request(slow_byte_count, fast_byte_count):
    scheduler = RequestScheduler()
    slow_queue = scheduler.select_queue(slow_byte_count, is_interactive=True)
    fast_queue = scheduler.select_queue(fast_byte_count, is_interactive=True)
    fast_request_done = Event()

    async def run_requests():
        slow_requests = [slow_queue.run_job(create_job(lambda: fast_request_done.wait(10))) for _ in range(4)]
        return await asyncio.gather(*slow_requests, fast_queue.run_job(create_job(fast_request_done.set)))

    assert [response.body for response in run_coroutine(run_requests())[:4]] == [b"True"] * 4


def test_queue_busy_thread_batches_pending_jobs_up_to_byte_limit():
    queue = RequestQueue(thread_count=1, capacity=10, max_batch_bytes=35)

    async def run_requests():
        return await asyncio.gather(*(queue.run_job(create_job(body=b"{}".ljust(10))) for _ in range(6)))

    assert [response.body for response in run_coroutine(run_requests())] == [b"None", b"3", b"3", b"3", b"2", b"2"]


def test_queue_single_client_has_no_batch_delay(monkeypatch):
    monkeypatch.setattr(request_queue, "_BATCH_DELAY_SECONDS", 2 * TIMEOUT_SECONDS)
    queue = RequestQueue(thread_count=1, capacity=10, max_batch_bytes=1000)

    async def run_requests():
        return [(await queue.run_job(create_job())).status_code for _ in range(3)]

    assert run_coroutine(run_requests()) == [200] * 3


def test_queue_fewer_jobs_than_before_start_after_batch_delay():
    queue = RequestQueue(thread_count=1, capacity=10, max_batch_bytes=1000)

    async def run_requests():
        await asyncio.gather(*(queue.run_job(create_job()) for _ in range(6)))
        return await queue.run_job(create_job(lambda: "alone"))

    assert run_coroutine(run_requests()).body == b"alone"


def test_slot_growing_body_holds_only_its_current_queue():
    slot = QueueSlot(RequestScheduler(), is_interactive=True)
    queues = [slot.acquire(byte_count) for byte_count in (0, 100_000, LARGE_BYTE_COUNT)]
    assert [queue.free_slot_count for queue in queues] == [256, 32, 3]
    slot.release()
    assert queues[-1].free_slot_count == 4


def test_slot_body_growing_into_full_queue_raises_503():
    scheduler = RequestScheduler()
    for _ in range(4):
        QueueSlot(scheduler, is_interactive=True).acquire(LARGE_BYTE_COUNT)
    slot = QueueSlot(scheduler, is_interactive=True)
    slot.acquire(0)
    with pytest.raises(HTTPException, match="503"):
        slot.acquire(LARGE_BYTE_COUNT)
