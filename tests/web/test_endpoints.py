"""When a request holds its slot in a queue, and the cancellation of its work."""

from contextlib import ExitStack
from threading import Event
from unittest.mock import Mock

from helpers.live_server import (
    LARGE_RESPONSE_BODY,
    SMALL_BODY,
    TIMEOUT_SECONDS,
    format_post_request,
    read_response,
    wait_until,
)

from readair.dialog import Tagger
from readair.parallel.cancellation import raise_if_cancelled
from readair.web import timeouts
from readair.web.request_queue import RequestQueue

LARGE_QUEUE_CAPACITY = 4
LARGE_REQUEST = format_post_request(SMALL_BODY.ljust(600_000))


def test_endpoint_disconnection_cancels_running_and_queued_work(start_server, monkeypatch, caplog):
    has_started = Event()

    def run_until_cancelled(*_arguments, **_keyword_arguments):
        has_started.set()
        wait_until(raise_if_cancelled)

    server = start_server()
    tag_many = Mock(side_effect=run_until_cancelled)
    run_job = Mock(side_effect=RequestQueue.run_job)
    monkeypatch.setattr(Tagger, "tag_many", tag_many)
    monkeypatch.setattr(RequestQueue, "run_job", lambda queue, job: run_job(queue, job))
    with server.connect() as running_connection:
        running_connection.sendall(LARGE_REQUEST)
        assert has_started.wait(TIMEOUT_SECONDS)
        with ExitStack() as queued_connections:
            for _ in range(LARGE_QUEUE_CAPACITY - 1):
                queued_connections.enter_context(server.connect()).sendall(LARGE_REQUEST)
            wait_until(lambda: run_job.call_count == LARGE_QUEUE_CAPACITY)
        wait_until(lambda: len(server.uvicorn.server_state.tasks) == 1)

    # The large queue has one thread, so this response shows that the running work has stopped.
    assert server.send_request(format_post_request(b" " * 600_000))[0] == 422
    assert tag_many.call_count == 1
    assert caplog.messages == []


def test_endpoint_concurrent_small_chunked_requests_return_200(start_server):
    server = start_server()
    headers = b"POST /v1/dialog/tag HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
    with ExitStack() as cleanup:
        connections = [cleanup.enter_context(server.connect()) for _ in range(64)]
        for connection in connections:
            connection.sendall(headers + b"%x\r\n%s\r\n" % (len(SMALL_BODY), SMALL_BODY))
        for connection in connections:
            connection.sendall(b"0\r\n\r\n")
        assert [read_response(connection)[0] for connection in connections] == [200] * 64


def test_endpoint_unread_responses_hold_their_slots(start_server):
    server = start_server()
    with ExitStack() as cleanup:
        for _ in range(LARGE_QUEUE_CAPACITY):
            connection = cleanup.enter_context(server.connect())
            connection.sendall(format_post_request(LARGE_RESPONSE_BODY))
            assert connection.recv(12) == b"HTTP/1.1 200"
        assert server.send_request(LARGE_REQUEST)[0] == 503
    wait_until(lambda: server.send_request(LARGE_REQUEST)[0] == 200)


def test_endpoint_incomplete_body_returns_408_and_releases_its_slot(start_server, monkeypatch):
    monkeypatch.setattr(timeouts, "BODY_SECONDS", 0.01)
    server = start_server()
    for _ in range(LARGE_QUEUE_CAPACITY + 1):
        assert server.send_request(LARGE_REQUEST[:200])[0] == 408
