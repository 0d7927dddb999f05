"""The loading of files: concurrent requests, progress, several files and the column chooser."""

import pytest
from helpers.page import hold_requests, load_csv, upload_csv, wait_for_route, wait_for_table
from playwright.sync_api import expect

DROP_FILES = """(contentsByName) => {
  const dataTransfer = new DataTransfer();
  for (const [name, content] of Object.entries(contentsByName)) dataTransfer.items.add(new File([content], name));
  dispatchEvent(new DragEvent("drop", { dataTransfer }));
}"""
# Delays the next request for a table, until `window.sendUpload()` is called.
DELAY_UPLOAD = """() => {
  const originalFetch = fetch;
  const isAllowed = new Promise((resolve) => (window.sendUpload = resolve));
  window.fetch = async (path, options) => {
    if (JSON.parse(options.body.get("state")).part === "turns") await isAllowed;
    return originalFetch(path, options);
  };
}"""
SURVEY_CSV = "id,Customer said,Comment\n1,My parcel is very late,call back\n2,Thanks for all your help,closed\n"


@pytest.mark.parametrize("action", ["download", "report"])
def test_upload_appears_after_another_action_during_it(tab, turns, download_table, action):
    tab.evaluate(DELAY_UPLOAD)
    upload_csv(tab, "text\nHello\nGoodbye")
    if action == "download":
        assert download_table().height == 10
    else:
        tab.locator("#display-mode").select_option("report")
        expect(tab.locator("#report")).to_be_visible()
    expect(tab.locator("#chat-status")).to_contain_text("Labelling upload.csv")
    tab.evaluate("sendUpload()")
    expect(tab.locator("#review-progress")).to_have_text("upload.csv: 0 of 2 turns reviewed")


def test_upload_in_progress_shows_the_count_of_tagged_turns(tab):
    tab.evaluate(DELAY_UPLOAD)
    held_routes = hold_requests(tab, "progress")
    upload_csv(tab, "text\nHello")
    wait_for_route(tab, held_routes).fulfill(json={"completed": 1500, "total": 20_000})
    expect(tab.locator("#chat-status")).to_contain_text("1,500 of 20,000 turns")


def test_two_dropped_files_load_as_one_table(tab, download_table):
    tab.evaluate(DROP_FILES, {"a.txt": "Ann: Hello", "b.csv": "text,pred_emotion\nGoodbye,fear"})
    wait_for_table(tab, "a.txt and 1 other file")
    table = download_table()
    assert table.select("file", "text").rows() == [("a.txt", "Hello"), ("b.csv", "Goodbye")]
    assert table["pred_emotion"][1] == "fear"


def test_two_dropped_files_in_the_air_view_show_an_error(tab):
    tab.get_by_role("link", name="Air").click()
    tab.evaluate(DROP_FILES, {"a.csv": "date,AQI", "b.csv": "date,AQI"})
    expect(tab.get_by_role("alert")).to_contain_text("one file, got 2")


def test_failed_report_request_shows_an_error_and_no_earlier_report(tab, turns):
    tab.locator("#display-mode").select_option("report")
    expect(tab.locator("#report")).to_be_visible()
    load_csv(tab, "text\nHello")
    tab.route("**/v1/page/turns", lambda route: route.fulfill(status=503, json={"detail": "The queue is full."}))
    tab.locator("#display-mode").select_option("report")

    expect(tab.get_by_role("alert")).to_have_text("Error: The queue is full.")
    expect(tab.locator("#report")).to_be_hidden()


def test_second_column_of_sentences_opens_the_column_chooser(tab):
    load_csv(tab, SURVEY_CSV)
    expect(tab.locator("#chat-status")).to_contain_text("To label “Customer said” instead")
    tab.get_by_label("Text column").select_option("Customer said")
    expect(tab.locator(".text")).to_have_text(["My parcel is very late", "Thanks for all your help"])

    tab.reload()
    expect(tab.get_by_label("Text column")).to_have_value("Customer said")


def test_error_for_a_missing_text_column_names_the_control_that_fixes_it(tab):
    upload_csv(tab, "who,words\nAnn,Hello there")
    expect(tab.get_by_role("alert")).to_contain_text("set “Text column”")
    tab.get_by_label("Text column").select_option("words")
    expect(tab.locator("#review-progress")).to_have_text("upload.csv: 0 of 1 turn reviewed")
