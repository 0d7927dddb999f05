"""The part of a request that runs on the event loop: admission, reading the body, cancellation and sending."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import override

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from readair.web.jobs import BatchHandler, Handler, Job
from readair.web.request_parsing import read_body
from readair.web.request_queue import QueueSlot, RequestQueue, RequestScheduler
from readair.web.responses import build_disconnect_response

type Endpoint = Callable[[Request], Awaitable[Response]]


class _SlotHoldingResponse(Response):
    """A response that releases its request's slot only when the server has sent the body."""

    def __init__(self, response: Response, slot: QueueSlot) -> None:
        """Copy the status, headers and body of `response`."""
        self.status_code = response.status_code
        self.raw_headers = response.raw_headers
        self.body = response.body
        self.background = None
        self._slot = slot

    @override
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Send the response, and release the slot."""
        try:
            await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
            await send({"type": "http.response.body", "body": self.body, "more_body": True})
            # The server buffers a body of any size at once. Its flow control blocks only the next message.
            await send({"type": "http.response.body", "body": b""})
        finally:
            self._slot.release()


def create_endpoint(
    scheduler: RequestScheduler, handler: Handler, *, batch_handler: BatchHandler | None = None
) -> Endpoint:
    """Wrap a blocking handler as a FastAPI endpoint.

    Args:
        scheduler: The request queues of the application.
        handler: The function that computes the response. OpenAPI shows its name and docstring.
        batch_handler: The function that computes several responses at once. With it, small requests use the
            interactive queue, whose batches must be of one route. Only one endpoint of a scheduler can have it.

    Returns:
        The endpoint.
    """

    async def endpoint(request: Request) -> Response:
        """Admit the request, read its body, and run `handler` in a worker thread."""
        slot = QueueSlot(scheduler, is_interactive=batch_handler is not None)
        try:
            body = await read_body(request, slot.acquire)
            response = await _run_until_disconnect(slot.acquire(len(body)), Job(request, body, handler, batch_handler))
        except ClientDisconnect:
            response = build_disconnect_response()
        except BaseException:
            slot.release()
            raise
        return _SlotHoldingResponse(response, slot)

    # Not `functools.wraps`, with which FastAPI would inspect the signature of `handler`.
    endpoint.__name__ = handler.__name__
    endpoint.__doc__ = handler.__doc__
    return endpoint


async def _run_until_disconnect(queue: RequestQueue, job: Job) -> Response:
    """Return the response of `job`, and cancel its work if its client disconnects first."""
    disconnect_task = asyncio.create_task(_end_on_disconnect(job))
    try:
        return await queue.run_job(job)
    finally:
        disconnect_task.cancel()


async def _end_on_disconnect(job: Job) -> None:
    """Wait until the client of `job` disconnects, and then end the job."""
    while (await job.request.receive())["type"] != "http.disconnect":
        pass
    job.set_response(build_disconnect_response())
