"""The server process: its address checks, admission control, logging and shutdown."""

import json
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from http.client import HTTPResponse
from unittest.mock import Mock

import httpx
import pytest
from helpers.live_server import LARGE_RESPONSE_BODY, TIMEOUT_SECONDS, format_post_request, wait_until
from helpers.server import run_server

from readair.web import timeouts

TAG_BODY = {"conversations": [[{"text": "my secret words"}]]}


def connect_socket(server_url):
    """Open a TCP connection to the server."""
    url = httpx.URL(server_url)
    return socket.create_connection((url.host, url.port), TIMEOUT_SECONDS)


@contextmanager
def start_request(server_url, content_length):
    """Send the headers of a request, and yield its connection once the server has admitted it and awaits the body."""
    with connect_socket(server_url) as connection:
        headers = f"Host: localhost\r\nExpect: 100-continue\r\nContent-Length: {content_length}"
        connection.sendall(f"POST /v1/dialog/tag HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        yield connection


@pytest.mark.parametrize("api_key", ["", "too short"], ids=["missing", "short"])
def test_serve_public_host_without_valid_key_exits_before_binding(cli, monkeypatch, api_key):
    monkeypatch.setenv("READAIR_API_KEY", api_key)
    monkeypatch.setattr(socket, "create_server", Mock(side_effect=AssertionError("the server tried to bind")))
    cli("serve", "--host", "0.0.0.0").assert_input_error("READAIR_API_KEY")


def test_serve_port_in_use_names_the_port_option(cli):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        cli("serve", "--port", listener.getsockname()[1]).assert_input_error("cannot listen", "--port")


@pytest.mark.slow
def test_server_full_large_queue_rejects_only_large_requests(server_url):
    with httpx.Client(base_url=server_url, timeout=TIMEOUT_SECONDS, trust_env=False) as client:

        def post_large_body():
            return client.post("/v1/dialog/tag", content=b" " * 600_000).status_code

        with ExitStack() as stalled_requests:
            for _ in range(4):
                stalled_requests.enter_context(start_request(server_url, 900_000))
            assert client.post("/v1/dialog/tag", json=TAG_BODY).status_code == 200
            assert post_large_body() == 503
        # Disconnecting frees the slots, after which the body is admitted and rejected as invalid JSON.
        wait_until(lambda: post_large_body() == 422)


@pytest.mark.slow
def test_server_sigterm_finishes_request_in_progress():
    body = json.dumps(TAG_BODY).encode()
    with (
        run_server() as (url, process),
        connect_socket(url) as idle_connection,
        start_request(url, len(body)) as connection,
    ):
        process.send_signal(signal.SIGTERM)
        # The server closes idle connections when its shutdown starts.
        assert idle_connection.recv(1) == b""
        connection.sendall(body)
        response = HTTPResponse(connection)
        response.begin()

        assert response.status == 200
        assert json.load(response)["conversations"][0][0]["text"] == "my secret words"
        assert process.wait(TIMEOUT_SECONDS) == 0


@pytest.mark.parametrize("is_forced", [False, True], ids=["timeout", "second-ctrl-c"])
def test_shutdown_unread_response_aborts_the_connection(start_server, monkeypatch, caplog, is_forced):
    monkeypatch.setattr(timeouts, "SHUTDOWN_SECONDS", 2 * TIMEOUT_SECONDS if is_forced else 0.05)
    server = start_server()
    with server.connect() as connection:
        connection.sendall(format_post_request(LARGE_RESPONSE_BODY))
        assert connection.recv(12) == b"HTTP/1.1 200"
        server.uvicorn.should_exit = True
        server.uvicorn.force_exit = is_forced
        server.thread.join(TIMEOUT_SECONDS)
        assert not server.thread.is_alive()
    assert caplog.messages == ["Aborting 1 connection at shutdown."]


@pytest.mark.slow
def test_server_ctrl_c_with_blocked_handler_exits_after_the_timeouts():
    source = (
        "import threading; from readair import cli, dialog; from readair.web import timeouts;"
        "timeouts.SHUTDOWN_SECONDS = timeouts.EXIT_SECONDS = 0.1;"
        "dialog.Tagger.tag_many = lambda *_, **__: (print('blocked', flush=True), threading.Event().wait());"
        "cli.main()"
    )
    command = [sys.executable, "-c", source, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            with connect_socket(process.stdout.readline().split()[-1]) as connection:
                connection.sendall(format_post_request(json.dumps(TAG_BODY).encode()))
                assert process.stdout.readline() == "blocked\n"
                process.send_signal(signal.SIGINT)
                assert process.wait(TIMEOUT_SECONDS) == 0
        finally:
            process.kill()


@pytest.mark.slow
def test_server_output_contains_no_request_data():
    with run_server() as (url, process), httpx.Client(base_url=url, timeout=TIMEOUT_SECONDS, trust_env=False) as client:
        error_response = client.post("/v1/dialog/tag-file", files={"file": ("secret.csv", "a,b\n1,2")})
        warning_response = client.post("/v1/aqi/index", files={"file": ("secret.csv", "PM2.5\n-5\n20")})
        assert "secret.csv" in error_response.json()["detail"]
        assert "secret.csv" in warning_response.json()["messages"][0]
        assert client.post("/v1/dialog/tag", json=TAG_BODY).status_code == 200
        process.send_signal(signal.SIGTERM)

        assert process.wait(TIMEOUT_SECONDS) == 0
        assert process.stdout.read() == ""
