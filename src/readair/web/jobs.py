"""The part of a request that runs in a worker thread: parsing, the handler, and mapping errors to responses."""

import asyncio
import json
import logging
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from readair.errors import InputError, OptionValue, use_option_formatter
from readair.parallel.cancellation import WorkCancelledError, raise_if_cancelled, use_cancellation_event
from readair.web.log_capture import capture_log_messages
from readair.web.request_parsing import ParsedRequest, parse_request
from readair.web.responses import add_messages_header, build_disconnect_response, build_error_response
from readair.web.schemas import REQUEST_FIELD_NAMES
from readair.web.summary_schemas import SUMMARY_FIELD_NAMES

type Handler = Callable[[ParsedRequest], Response]
# Returns the response that the route's `Handler` would give to each request, or None if that handler must be called.
type BatchHandler = Callable[[Sequence[ParsedRequest]], list[Response | None]]

# Not a child of the `readair` logger, whose records are returned to the client instead of being logged.
_server_logger = logging.getLogger("uvicorn.error")


@dataclass(eq=False, slots=True)
class Job:
    """A request whose body has arrived.

    Attributes:
        request: The headers and the query string.
        body: The unparsed body.
        handler: The function that computes the response.
        batch_handler: The function that computes the responses of several requests to the same route, or None.
        response: The result, which belongs to the event loop.
        cancellation_event: Set when the response is no longer needed.
    """

    request: Request
    body: bytes
    handler: Handler
    batch_handler: BatchHandler | None = None
    response: asyncio.Future[Response] = field(default_factory=asyncio.Future)
    cancellation_event: Event = field(default_factory=Event)

    def set_response(self, response: Response) -> None:
        """Deliver `response`, unless the job has ended. Call this from the event loop."""
        if not self.response.done():
            self.response.set_result(response)


def run_jobs(jobs: Sequence[Job]) -> list[Response]:
    """Return the response of each job of one route. An exception becomes the error response of only its own job."""
    batch_handler = jobs[0].batch_handler
    responses = _run_batch_handler(batch_handler, jobs) if batch_handler and len(jobs) > 1 else {}
    return [responses.get(job) or _run_handler(job) for job in jobs]


def format_api_option(name: str, value: OptionValue) -> str:
    """Format the Python parameter `name` as a request field, with `value` as a form or query string would send it."""
    if name not in REQUEST_FIELD_NAMES | SUMMARY_FIELD_NAMES:
        return f"`{name}` (not available over HTTP)"
    if value is None:
        return f"`{name}`"
    value_text = value if isinstance(value, str) else json.dumps(dict(value), ensure_ascii=False)
    return f"`{name}={value_text}`"


@contextmanager
def _use_request_context() -> Iterator[None]:
    """Keep log messages out of the server's log, and format options as request fields."""
    with capture_log_messages(), use_option_formatter(format_api_option):
        yield


def _run_batch_handler(batch_handler: BatchHandler, jobs: Sequence[Job]) -> dict[Job, Response | None]:
    """Return the responses that `batch_handler` computes. The other jobs report their errors when they run alone."""
    requests = {}
    with suppress(BaseException), _use_request_context():
        for job in jobs:
            with suppress(InputError, HTTPException):
                requests[job] = parse_request(job.request, job.body)
        return dict(zip(requests, batch_handler(list(requests.values())), strict=True))
    return {}


def _run_handler(job: Job) -> Response:
    """Parse the request and call its handler, converting every exception to an error response."""
    try:
        with _use_request_context(), use_cancellation_event(job.cancellation_event):
            raise_if_cancelled()
            response = job.handler(parse_request(job.request, job.body))
            add_messages_header(response)
            return response
    except WorkCancelledError:
        return build_disconnect_response()
    except HTTPException as error:
        return build_error_response(error.status_code, error.detail)
    except InputError as error:
        return build_error_response(422, str(error))
    except BaseException as error:  # A panic in polars is not an `Exception`.
        # The exception's message can contain user text, so only its type and stack are logged.
        frames = traceback.extract_tb(error.__traceback__)
        stack = " > ".join(f"{Path(frame.filename).name}:{frame.lineno}" for frame in frames)
        _server_logger.error("%s at %s", type(error).__name__, stack)
        return build_error_response(500, "Internal error. The server's log has the stack trace.")
