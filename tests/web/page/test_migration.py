"""Tables and corrections that a browser stored in format 1 survive, and reach no other conversation."""

import json
from pathlib import Path

import polars as pl
from helpers.page import TASKS, hold_requests, load_csv, paste_text, upload_csv, wait_for_route, wait_for_table
from playwright.sync_api import expect

# The localStorage entries and the IndexedDB record that the page of release 0.1.0 wrote, with its two-task model.
STORED_STATE = json.loads((Path(__file__).parent / "stored" / "format-1.json").read_text("utf-8"))
WRITE_STORED_STATE = """({ localStorage: entries, table }) => new Promise((resolve) => {
  for (const [key, value] of Object.entries(entries)) localStorage.setItem(key, value);
  const request = indexedDB.open("readair", 1);
  request.onupgradeneeded = () => request.result.createObjectStore("tables");
  request.onsuccess = () => {
    const transaction = request.result.transaction("tables", "readwrite");
    transaction.objectStore("tables").put(table, "last");
    transaction.oncomplete = () => resolve();
  };
})"""
SOURCE_FRAME = pl.DataFrame(STORED_STATE["table"]["rows"]).select("conversation", "speaker", "text")
PASTED_KEY = 'readair:["pasted text",2,14,"Great, thanks."]'
PASTED_ROW = {"conversation": "pasted text", "emotion": None, "pred_emotion": "neutral", "prob_emotion": 0.9}
PASTED_STATE = {
    "localStorage": {PASTED_KEY: '{"emotion":"anger"}'},
    "table": {
        "name": "pasted text.txt",
        "tasks": {"emotion": ["neutral", "anger"]},
        "rows": [
            PASTED_ROW | {"turn": 1, "speaker": "Bo", "text": "It is lost."},
            PASTED_ROW | {"turn": 2, "speaker": "Ann", "text": "Great, thanks."},
        ],
    },
}


def test_stored_state_of_first_release_loads(tab, download_table):
    tab.evaluate(WRITE_STORED_STATE, STORED_STATE)
    tab.reload()

    expect(tab.locator("#review-progress")).to_have_text("refund.csv: 3 of 5 turns reviewed")
    confirmed_row = STORED_STATE["table"]["rows"][1]
    assert download_table().select("emotion", "act").rows() == [
        ("fear", None),
        (confirmed_row["pred_emotion"], confirmed_row["pred_act"]),
        (None, "directive"),
        (None, None),  # The user removed the label that the file had.
        (None, None),
    ]


def test_stored_corrections_of_first_release_apply_with_another_model(tab, page_model, download_table):
    tab.evaluate(WRITE_STORED_STATE, STORED_STATE)
    upload_csv(tab, SOURCE_FRAME.write_csv())

    expect(tab.locator("#review-progress")).to_have_text("upload.csv: 3 of 5 turns reviewed")
    assert "fear" not in page_model.tagger().tasks["emotion"]
    expect(tab.locator(".turn").first.get_by_label("emotion")).to_have_value("fear")
    assert download_table().select(TASKS).row(0) == ("fear", None, None)


def test_migrated_corrections_apply_to_the_original_file(tab, download_table):
    tab.evaluate(WRITE_STORED_STATE, STORED_STATE)
    tab.reload()
    wait_for_table(tab, "refund.csv")
    paste_text(tab, "Ann: Hello")
    load_csv(tab, SOURCE_FRAME.with_columns(emotion=pl.Series([None, None, None, "sadness", None])).write_csv())
    assert download_table()["emotion"].to_list() == ["fear", "neutral", None, None, None]


def test_migrated_correction_after_undo_stays_undone(tab):
    tab.evaluate(WRITE_STORED_STATE, STORED_STATE)
    tab.reload()
    tab.locator(".turn").first.get_by_role("button", name="Undo").click()
    tab.reload()
    expect(tab.locator("#review-progress")).to_have_text("refund.csv: 2 of 5 turns reviewed")


def test_migration_after_a_failed_request_runs_again(tab):
    tab.evaluate(WRITE_STORED_STATE, STORED_STATE)
    held_routes = hold_requests(tab, "turns")
    tab.reload()
    wait_for_route(tab, held_routes).abort()
    expect(tab.get_by_role("alert")).to_be_visible()
    tab.unroute_all()
    tab.reload()
    expect(tab.locator("#review-progress")).to_have_text("refund.csv: 3 of 5 turns reviewed")


def test_migrated_correction_of_pasted_text_stays_with_its_chat(tab):
    tab.evaluate(WRITE_STORED_STATE, PASTED_STATE)
    tab.reload()
    expect(tab.locator("#review-progress")).to_contain_text("1 of 2")
    paste_text(tab, "Bo: It has arrived.\nAnn: Great, thanks.")
    expect(tab.locator("#review-progress")).to_contain_text("0 of 2")
    expect(tab.locator("#legacy-corrections")).to_be_hidden()
    paste_text(tab, "Bo: It is lost.\nAnn: Great, thanks.")
    expect(tab.locator("#review-progress")).to_contain_text("1 of 2")


def test_ambiguous_legacy_correction_applies_only_on_request(tab, download_table):
    tab.evaluate("([key, value]) => localStorage.setItem(key, value)", [PASTED_KEY, '{"emotion":"anger"}'])
    paste_text(tab, "Bo: It is lost.\nAnn: Great, thanks.")
    expect(tab.locator("#review-progress")).to_contain_text("0 of 2")
    tab.get_by_role("button", name="Apply them to this file").click()
    assert download_table()["emotion"].to_list() == [None, "anger"]


def test_legacy_correction_does_not_override_an_edited_download(tab, download_table):
    tab.evaluate(WRITE_STORED_STATE, STORED_STATE)
    load_csv(tab, SOURCE_FRAME.with_columns(emotion=pl.lit("anger"), pred_emotion=pl.lit("neutral")).write_csv())
    assert download_table()["emotion"].to_list() == ["anger"] * 5
