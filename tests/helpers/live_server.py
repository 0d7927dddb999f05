"""A server in a thread of the test process, and raw HTTP over loopback sockets."""

import json
import socket
import time
from contextlib import contextmanager
from http.client import HTTPResponse
from threading import Thread
from typing import NamedTuple

from uvicorn import Server

from readair.web.server import create_server

TIMEOUT_SECONDS = 60
SMALL_BODY = json.dumps({"conversations": [[{"text": "Hello"}]]}).encode()
# The response returns the extra key, and is larger than the socket buffers.
LARGE_RESPONSE_BODY = json.dumps({"conversations": [[{"text": "Hello", "extra": "a" * 1_000_000}]]}).encode()
_SOCKET_BUFFER_BYTES = 32_768


class LiveServer(NamedTuple):
    """A server that listens on 127.0.0.1."""

    uvicorn: Server
    thread: Thread
    port: int

    @property
    def connections(self):
        """The server's open connections."""
        return self.uvicorn.server_state.connections

    def connect(self):
        """Open a TCP connection with a small receive buffer."""
        connection = socket.socket()
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _SOCKET_BUFFER_BYTES)
        connection.settimeout(TIMEOUT_SECONDS)
        connection.connect(("127.0.0.1", self.port))
        return connection

    def send_request(self, request):
        """Send the bytes `request` on a new connection, and return the response's status and JSON body."""
        with self.connect() as connection:
            connection.sendall(request)
            return read_response(connection)


@contextmanager
def run_live_server(app):
    """Serve `app` in a thread, yield the `LiveServer`, and shut it down on exit."""
    server = create_server(app)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SOCKET_BUFFER_BYTES)
        thread = Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            wait_until(lambda: server.started)
            yield LiveServer(server, thread, listener.getsockname()[1])
        finally:
            server.should_exit = True
            thread.join()


def format_post_request(body):
    """Return the bytes of a request that sends `body` to `/v1/dialog/tag`."""
    return b"POST /v1/dialog/tag HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


def read_response(connection):
    """Read one response, and return its status and JSON body."""
    with HTTPResponse(connection) as response:
        response.begin()
        return response.status, json.load(response)


def wait_until(condition):
    """Poll `condition` until it is true, and fail after `TIMEOUT_SECONDS`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "the condition is still false"
        time.sleep(0.01)
