"""The connection limits that uvicorn has no option for: header size, header and response timeouts, and eviction.

ASGI middleware cannot enforce them, because it runs only after the headers have arrived and cannot close a connection.
"""

import asyncio
from contextlib import suppress
from operator import attrgetter
from typing import Any, override

from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from readair.web import timeouts
from readair.web.responses import build_error_response

MAX_HEADER_BYTES = 64_000


class HttpConnection(HttpToolsProtocol):
    """uvicorn's HTTP/1.1 protocol, with a bound on how long and how much a client can make it wait and buffer."""

    def __init__(self, *arguments: Any, **keyword_arguments: Any) -> None:
        """Pass the arguments to `HttpToolsProtocol`."""
        super().__init__(*arguments, **keyword_arguments)
        self._header_timer: asyncio.TimerHandle | None = None
        self._response_timer: asyncio.TimerHandle | None = None
        # The bytes since the parser last completed headers or a part of a body, so trailers have the same limit.
        self._header_byte_count = 0
        self._has_partial_headers = False
        self._is_rejected = False
        self._idle_start_time = self.loop.time()

    @property
    def _has_active_request(self) -> bool:
        """Whether a request has complete headers and no complete response."""
        return self.cycle is not None and not self.cycle.response_complete

    @override
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        """Make room for this connection, and start the header timeout."""
        self._evict_idle_connection()
        super().connection_made(transport)
        # With a limit of 0, writing is paused exactly while a part of a response is unsent.
        transport.set_write_buffer_limits(0)
        self._start_header_timer()

    @override
    def connection_lost(self, exc: Exception | None) -> None:
        """Cancel the timers, which would keep this object and its buffers alive."""
        super().connection_lost(exc)
        self._cancel_header_timer()
        self._cancel_response_timer()

    @override
    def data_received(self, data: bytes | memoryview) -> None:
        """Parse `data` in parts, so that the parser never buffers more than `MAX_HEADER_BYTES`."""
        remaining_data = memoryview(data)
        while remaining_data and not (self._is_rejected or self.transport.is_closing()):
            part = remaining_data[: MAX_HEADER_BYTES - self._header_byte_count]
            if not part:
                self._reject_request(431, f"The headers exceed the limit of {MAX_HEADER_BYTES:,} bytes.")
                break
            remaining_data = remaining_data[len(part) :]
            self._header_byte_count += len(part)
            super().data_received(part)
        # Any data cancels uvicorn's idle timeout, including empty lines and the body of a request that was refused.
        if not self._has_active_request:
            self._start_header_timer()

    @override
    def on_message_begin(self) -> None:
        """Record that a request has started."""
        self._has_partial_headers = True
        super().on_message_begin()

    @override
    def on_headers_complete(self) -> None:
        """End the header timeout."""
        self._has_partial_headers = False
        self._header_byte_count = 0
        self._cancel_header_timer()
        super().on_headers_complete()

    @override
    def on_body(self, body: bytes) -> None:
        """Exclude the body from the header limit."""
        self._header_byte_count = 0
        super().on_body(body)

    @override
    def on_response_complete(self) -> None:
        """Record when the connection became idle."""
        self._idle_start_time = self.loop.time()
        super().on_response_complete()

    @override
    def pause_writing(self) -> None:
        """Start the response timeout. It aborts, because `close` would wait for the client to read the buffer."""
        super().pause_writing()
        self._response_timer = self.loop.call_later(timeouts.RESPONSE_SECONDS, self.transport.abort)

    @override
    def resume_writing(self) -> None:
        """End the response timeout."""
        super().resume_writing()
        self._cancel_response_timer()

    def _start_header_timer(self) -> None:
        """Start the header timeout, unless it is running."""
        if self._header_timer is None:
            self._header_timer = self.loop.call_later(timeouts.HEADER_SECONDS, self._handle_header_timeout)

    def _cancel_header_timer(self) -> None:
        """Cancel the header timeout, if it is running."""
        if self._header_timer is not None:
            self._header_timer.cancel()
            self._header_timer = None

    def _cancel_response_timer(self) -> None:
        """Cancel the response timeout, if it is running."""
        if self._response_timer is not None:
            self._response_timer.cancel()
            self._response_timer = None

    def _handle_header_timeout(self) -> None:
        """Close the connection, with status 408 if the client has started a request."""
        if self._has_partial_headers and not (self._is_rejected or self.transport.is_closing()):
            self._reject_request(408, f"The headers did not arrive within {timeouts.HEADER_SECONDS} seconds.")
        self.transport.close()

    def _reject_request(self, status_code: int, detail: str) -> None:
        """Send an error response, and discard further input until the client closes or the header timeout expires.

        Closing a socket that has unread input resets the connection, and the client would lose the response.
        """
        self._is_rejected = True
        if self._has_active_request:
            # The client would read this error as part of the active request's response.
            self.transport.abort()
            return
        response = build_error_response(status_code, detail)
        headers = [*self.server_state.default_headers, *response.raw_headers, (b"connection", b"close")]
        header_lines = [b"%s: %s\r\n" % header for header in headers]
        self.transport.write(b"".join([STATUS_LINE[status_code], *header_lines, b"\r\n", response.body]))
        with suppress(OSError):  # The client can have reset the connection.
            self.transport.write_eof()

    def _evict_idle_connection(self) -> None:
        """Close the longest-idle connection if one more would reach the limit, at which uvicorn responds with 503."""
        if self.limit_concurrency is None or len(self.connections) + 1 < self.limit_concurrency:
            return
        idle_connections = [
            connection
            for connection in self.connections
            if isinstance(connection, HttpConnection)
            and not (connection._has_active_request or connection.flow.write_paused)
        ]
        if idle_connections:
            oldest_connection = min(idle_connections, key=attrgetter("_idle_start_time"))
            # `connection_lost` runs later, after other new connections can have been accepted.
            self.connections.discard(oldest_connection)
            oldest_connection.transport.close()
