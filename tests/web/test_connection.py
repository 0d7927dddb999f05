"""The header limit, the timeouts of a connection, and the eviction of idle connections."""

import select
import socket
import time
from contextlib import ExitStack
from http.client import IncompleteRead

import pytest
from helpers.live_server import LARGE_RESPONSE_BODY, SMALL_BODY, format_post_request, read_response, wait_until

from readair.dialog import Tagger
from readair.web import server as server_module
from readair.web import timeouts
from readair.web.connection import MAX_HEADER_BYTES

SHORT_TIMEOUT_SECONDS = 0.2
HEALTH_HEADERS = b"GET /health HTTP/1.1\r\nHost: localhost\r\n"
HEALTH_REQUEST = HEALTH_HEADERS + b"\r\n"
CHUNKED_HEADERS = b"POST /v1/dialog/tag HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"


def build_health_request(byte_count):
    """Return a request whose request line and headers have `byte_count` bytes."""
    return (HEALTH_HEADERS + b"Padding: ").ljust(byte_count - 4, b"a") + b"\r\n\r\n"


@pytest.mark.parametrize(
    "request_bytes",
    [
        build_health_request(MAX_HEADER_BYTES + 1),
        build_health_request(4_000_000),
        HEALTH_HEADERS + b"A: b\r\n" * 20_000 + b"\r\n",
        b"GET /health?" + b"a" * 100_000 + b" HTTP/1.1\r\nHost: localhost\r\n\r\n",
    ],
    ids=["one-byte-over", "4-mb", "many-headers", "long-url"],
)
def test_connection_headers_over_limit_return_431(start_server, request_bytes):
    expected_body = {"detail": "The headers exceed the limit of 64,000 bytes."}
    assert start_server().send_request(request_bytes) == (431, expected_body)


def test_connection_header_limit_applies_to_each_request_and_excludes_bodies(start_server):
    requests = [build_health_request(MAX_HEADER_BYTES), format_post_request(SMALL_BODY.ljust(200_000))] * 2
    with start_server().connect() as connection:
        for request in requests:
            connection.sendall(request)
            assert read_response(connection)[0] == 200


def test_connection_trailers_over_limit_abort(start_server):
    server = start_server()
    with server.connect() as connection:
        connection.sendall(CHUNKED_HEADERS + b"0\r\n")
        wait_until(lambda: server.uvicorn.server_state.tasks)
        connection.sendall(b"Padding: ".ljust(MAX_HEADER_BYTES + 1, b"a"))
        wait_until(lambda: not server.connections)


def test_connection_without_data_closes_after_header_timeout(start_server, monkeypatch):
    monkeypatch.setattr(timeouts, "HEADER_SECONDS", SHORT_TIMEOUT_SECONDS)
    with start_server().connect() as connection:
        assert connection.recv(1) == b""


def test_connection_headers_sent_slowly_return_408(start_server, monkeypatch):
    monkeypatch.setattr(timeouts, "HEADER_SECONDS", SHORT_TIMEOUT_SECONDS)
    with start_server().connect() as connection:
        connection.sendall(HEALTH_HEADERS)
        # Each header arrives well within the timeout, which must not restart.
        for _ in range(1000):
            if select.select([connection], [], [], SHORT_TIMEOUT_SECONDS / 10)[0]:
                break
            connection.sendall(b"A: b\r\n")
        else:
            pytest.fail("the server is still reading headers")
        assert read_response(connection) == (408, {"detail": "The headers did not arrive within 0.2 seconds."})


def test_connection_idle_after_response_closes(start_server, monkeypatch):
    monkeypatch.setattr(timeouts, "IDLE_SECONDS", 0.01)
    with start_server().connect() as connection:
        connection.sendall(HEALTH_REQUEST)
        assert read_response(connection)[0] == 200
        connection.settimeout(4)  # Less than uvicorn's default.
        assert connection.recv(1) == b""


@pytest.mark.parametrize(
    "first_request",
    [HEALTH_REQUEST, b"POST /unknown HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n"],
    ids=["empty-line", "refused-body"],
)
def test_connection_data_outside_a_request_closes_after_header_timeout(start_server, monkeypatch, first_request):
    with start_server().connect() as connection:
        connection.sendall(first_request)
        read_response(connection)
        monkeypatch.setattr(timeouts, "HEADER_SECONDS", SHORT_TIMEOUT_SECONDS)
        connection.sendall(b"\r\n")
        assert connection.recv(1) == b""


def test_connection_slow_handler_outlasts_header_and_response_timeouts(start_server, monkeypatch):
    tag_many = Tagger.tag_many

    def tag_slowly(*arguments, **keyword_arguments):
        time.sleep(2 * SHORT_TIMEOUT_SECONDS)
        return tag_many(*arguments, **keyword_arguments)

    monkeypatch.setattr(Tagger, "tag_many", tag_slowly)
    monkeypatch.setattr(timeouts, "HEADER_SECONDS", SHORT_TIMEOUT_SECONDS)
    monkeypatch.setattr(timeouts, "RESPONSE_SECONDS", SHORT_TIMEOUT_SECONDS)
    assert start_server().send_request(format_post_request(SMALL_BODY))[0] == 200


def test_connection_unread_response_aborts_after_response_timeout(start_server, monkeypatch):
    monkeypatch.setattr(timeouts, "RESPONSE_SECONDS", SHORT_TIMEOUT_SECONDS)
    server = start_server()
    with server.connect() as connection:
        connection.sendall(format_post_request(LARGE_RESPONSE_BODY))
        assert connection.recv(12, socket.MSG_PEEK) == b"HTTP/1.1 200"
        wait_until(lambda: not server.connections)
        with pytest.raises((IncompleteRead, ConnectionResetError)):
            read_response(connection)


def test_connection_limit_evicts_the_oldest_idle_connection(start_server, monkeypatch):
    monkeypatch.setattr(server_module, "_MAX_CONNECTIONS", 10)
    server = start_server()
    request = format_post_request(SMALL_BODY)
    with ExitStack() as cleanup:
        active_connection = cleanup.enter_context(server.connect())
        active_connection.sendall(request[:-1])
        wait_until(lambda: server.uvicorn.server_state.tasks)
        idle_connections = [cleanup.enter_context(server.connect()) for _ in range(20)]

        assert server.send_request(HEALTH_REQUEST)[0] == 200
        assert idle_connections[0].recv(1) == b""
        for connection, remaining_bytes in ((idle_connections[-1], request), (active_connection, request[-1:])):
            connection.sendall(remaining_bytes)
            assert read_response(connection)[0] == 200
