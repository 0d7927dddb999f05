"""Fixtures for the conversations view in Chromium, with a small three-task model."""

from pathlib import Path

import polars as pl
import pytest
from helpers.conversations import make_labeled_frame
from helpers.page import TASKS
from helpers.server import run_server
from playwright.sync_api import expect

from readair.dialog.training import train

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def page_model(make_settings, tmp_path_factory):
    """The training result of a model with `TASKS`."""
    sentiments = {"neutral": "neutral", "anger": "negative", "happiness": "positive"}
    frame = make_labeled_frame(40).with_columns(sentiment=pl.col("emotion").replace(sentiments))
    return train(frame, tmp_path_factory.mktemp("page") / "model", make_settings(labels=TASKS))


@pytest.fixture(scope="session")
def page_url(page_model):
    """The URL of a server with that model."""
    with run_server("--model", page_model.folder) as (url, _):
        yield url


@pytest.fixture
def tab(page, page_url):
    """The page, in a tab that accepts every confirmation dialog."""
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(page_url)
    return page


@pytest.fixture
def turns(tab):
    """The ten turns of the page's example."""
    tab.locator("#chat-example").click()
    expect(tab.locator(".turn")).to_have_count(10)
    return tab.locator(".turn")


@pytest.fixture
def download_table(tab, tmp_path):
    """A function that clicks a download button, and reads the file. Its path is `download.csv` or `download.xlsx`."""

    def download(button_name="Download the table"):
        with tab.expect_download() as download_event:
            tab.get_by_role("button", name=button_name).click()
        path = tmp_path / f"download{Path(download_event.value.suggested_filename).suffix}"
        download_event.value.save_as(path)
        return pl.read_excel(path, drop_empty_cols=False) if path.suffix == ".xlsx" else pl.read_csv(path)

    return download
