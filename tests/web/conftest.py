"""Fixtures for the HTTP API."""

import logging.config
from contextlib import ExitStack

import pytest
from helpers.live_server import run_live_server
from starlette.testclient import TestClient

from readair.web import create_app


@pytest.fixture(scope="module")
def app(tagger):
    """An application with the built-in model. Tests read its tasks from `tagger`, and assume no labels."""
    return create_app(tagger)


@pytest.fixture
def client(app):
    """An in-process client of `app`, whose lifespan is running."""
    with TestClient(app, base_url="http://localhost") as client:
        yield client


@pytest.fixture
def start_server(app, monkeypatch):
    """A function that starts a `LiveServer` for `app` in this process, so that tests can patch its timeouts."""
    # uvicorn would replace pytest's log handlers.
    monkeypatch.setattr(logging.config, "dictConfig", lambda _: None)
    with ExitStack() as cleanup:
        yield lambda: cleanup.enter_context(run_live_server(app))
