"""Running the application with uvicorn. The default address is loopback, and any other requires an API key."""

import asyncio
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from typing import override

import uvicorn
from starlette.types import ASGIApp

from readair.dialog import Tagger
from readair.errors import InputError, format_count, format_option
from readair.network_utils import is_loopback
from readair.web import timeouts
from readair.web.app import create_app
from readair.web.auth import API_KEY_VARIABLE
from readair.web.connection import HttpConnection

logger = logging.getLogger(__name__)

_MIN_API_KEY_LENGTH = 16
_MAX_CONNECTIONS = 1000
_SHUTDOWN_POLL_SECONDS = 0.1


class _Server(uvicorn.Server):
    """uvicorn's server, with a shutdown that ends every connection."""

    @override
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Wait for the requests in progress until the timeout or a second Ctrl-C, and then abort their connections.

        uvicorn's `timeout_graceful_shutdown` leaves the connections open, and logs a traceback for each request.
        """
        deadline = time.monotonic() + timeouts.SHUTDOWN_SECONDS
        graceful_shutdown = asyncio.create_task(super().shutdown(sockets))
        while not (graceful_shutdown.done() or self.force_exit) and time.monotonic() < deadline:
            await asyncio.wait([graceful_shutdown], timeout=_SHUTDOWN_POLL_SECONDS)
        if connections := list(self.server_state.connections):
            logger.warning("Aborting %s at shutdown.", format_count(len(connections), "connection"))
        for connection in connections:
            connection.transport.abort()
        # With `force_exit`, uvicorn would skip the application's lifespan shutdown.
        self.force_exit = False
        await graceful_shutdown


def serve(model: str | PathLike[str] | None = None, *, host: str = "127.0.0.1", port: int = 8000) -> None:
    """Serve the HTTP API and the page until Ctrl-C or SIGTERM, then finish the requests in progress and return.

    Requests that are unfinished 20 seconds after the signal are cancelled.

    If the environment variable `READAIR_API_KEY` is set, API requests must send its value.

    Args:
        model: Any `model` that `Tagger` accepts. By default a bundled model is selected by language.
        host: The address to listen on.
        port: The TCP port to listen on. 0 selects a free port.

    Raises:
        InputError: `host` is not loopback and the API key is missing or too short, the address is unavailable, or
            `model` cannot be loaded.
    """
    api_key = os.environ.get(API_KEY_VARIABLE, "").strip()
    if not is_loopback(host) and len(api_key) < _MIN_API_KEY_LENGTH:
        raise InputError(
            f"host {host!r} is not a loopback address, so an API key is required.",
            hint=f"Set {API_KEY_VARIABLE} to a secret of at least {_MIN_API_KEY_LENGTH} characters.",
        )
    server = create_server(create_app(Tagger(model), key=api_key or None, on_loopback=is_loopback(host)))
    with _open_listener(host, port) as listener, _handle_exit_signals(server):
        bound_address, bound_port = listener.getsockname()[:2]
        url_host = f"[{bound_address}]" if listener.family == socket.AF_INET6 else bound_address
        logger.info("Listening on http://%s:%d", url_host, bound_port)
        server.run([listener])


def create_server(app: ASGIApp) -> uvicorn.Server:
    """Create a server for `app`, with the timeouts and connection limits that docs/serving.md states."""
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        http=HttpConnection,
        ws="none",
        limit_concurrency=_MAX_CONNECTIONS,
        timeout_keep_alive=timeouts.IDLE_SECONDS,
        # uvicorn reports an aborted connection only to the last of its pipelined requests. This cancels the others.
        timeout_graceful_shutdown=timeouts.SHUTDOWN_SECONDS + 1,
    )
    return _Server(config)


@contextmanager
def _handle_exit_signals(server: uvicorn.Server) -> Iterator[None]:
    """Send SIGINT and SIGTERM to `server`. uvicorn raises them again after shutdown, which would fail the process."""
    with ExitStack() as cleanup:
        if threading.current_thread() is threading.main_thread():
            for signal_number in (signal.SIGINT, signal.SIGTERM):
                cleanup.callback(signal.signal, signal_number, signal.signal(signal_number, server.handle_exit))
        yield


def _open_listener(host: str, port: int) -> socket.socket:
    """Bind a listening socket here, because uvicorn exits the process if it cannot bind."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host.strip("[]"), port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"cannot listen on this address ({error}).",
            location=f"{host}:{port}",
            hint=f"Choose another {format_option('port')} or {format_option('host')}.",
        ) from None
    # With Nagle's algorithm, each response would wait 40 ms between its headers and its body.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
