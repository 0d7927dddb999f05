"""A correction stays with its own turn, and downloads keep everything that the file had."""

import polars as pl
import pytest
from helpers.page import TASKS, load_csv, paste_text, select_other_label, wait_for_table
from helpers.paths import EXAMPLES_DIRECTORY
from playwright.sync_api import expect

SUPPORT_CSV = (EXAMPLES_DIRECTORY / "support.csv").read_text()
FIRST_CHAT = "Ann: Hello\nBo: It is lost.\nAnn: Great, thanks."
SECOND_CHAT = "Ann: Hello\nBo: It has arrived.\nAnn: Great, thanks."
# The rows are not in the order of their times.
TICKETS_CSV = """message_id,ticket_id,timestamp,author,body,csat
007,a,2026-10-05 09:31:10,Bo,Let me look.,2
008,b,2026-10-06 11:00:05,Cy,Thank you!,5
006,a,2026-10-05 09:30:45,Ann,Where is it?,2
"""


def test_correction_of_pasted_chat_does_not_reach_another_chat(tab, download_table):
    third_turn = tab.locator(".turn").nth(2)
    paste_text(tab, FIRST_CHAT)
    corrected_label = select_other_label(third_turn, "emotion")

    paste_text(tab, SECOND_CHAT)
    assert download_table()["emotion"].to_list() == [None] * 3
    select_other_label(third_turn, "act")
    third_turn.get_by_role("button", name="Undo").click()

    paste_text(tab, FIRST_CHAT)
    assert download_table().select(TASKS).row(2) == (corrected_label, None, None)


@pytest.mark.parametrize("edited_label", ["fear", "anger", None], ids=["new", "original", "empty"])
def test_label_edited_in_download_overrides_the_correction(tab, download_table, edited_label):
    load_csv(tab, SUPPORT_CSV)
    for edit_number in (1, 2):
        tab.locator(".turn").first.get_by_label("emotion").select_option("happiness")
        table = download_table()
        assert table["emotion"][0] == "happiness"
        table[0, "emotion"] = edited_label
        load_csv(tab, table.write_csv(), f"edited-{edit_number}.csv")
        assert download_table()["emotion"][0] == edited_label


def test_undo_restores_the_labels_of_the_file(tab, download_table):
    load_csv(tab, SUPPORT_CSV)
    turn = tab.locator(".turn").first
    select_other_label(turn, "emotion")
    turn.get_by_role("button", name="Undo").click()

    expect(turn.get_by_label("emotion")).to_have_value("anger")
    source = pl.read_csv(SUPPORT_CSV.encode())
    assert download_table().select(source.columns).equals(source)


def test_remove_option_empties_the_label_of_the_file(tab, download_table):
    load_csv(tab, SUPPORT_CSV)
    tab.locator(".turn").first.get_by_label("emotion").select_option(label="(remove)")
    assert download_table().select("emotion", "act").row(0) == (None, "inform")


def test_download_csv_has_the_table_of_dialog_tag(tab, download_table, page_model, cli, write_file, tmp_path):
    load_csv(tab, TICKETS_CSV)
    corrected_label = select_other_label(tab.locator(".turn").first, "act")
    download_table()

    table = pl.read_csv(tmp_path / "download.csv", infer_schema=False)
    cli_output = cli("dialog", "tag", write_file(TICKETS_CSV, "tickets.csv"), "--model", page_model.folder).stdout
    assert table.drop(TASKS).equals(pl.read_csv(cli_output.encode(), infer_schema=False))
    assert table["act"].to_list() == [None, None, corrected_label]


def test_download_xlsx_after_reload_has_every_source_column(tab, download_table):
    load_csv(tab, TICKETS_CSV)
    corrected_label = select_other_label(tab.locator(".turn").first, "act")
    tab.reload()
    tab.locator("#chat-format").select_option("xlsx")

    table = download_table()
    source = pl.read_csv(TICKETS_CSV.encode(), infer_schema=False)
    assert table.select(source.columns).cast(pl.String).equals(source)
    assert table["act"].to_list() == [None, None, corrected_label]


def test_correction_follows_its_conversation_into_a_larger_export(tab, download_table):
    load_csv(tab, TICKETS_CSV)
    corrected_label = select_other_label(tab.locator(".turn").first, "act")
    load_csv(tab, TICKETS_CSV + "009,c,2026-10-07 08:00:00,Ann,Where is it?,1\n", "next-week.csv")

    expect(tab.locator("#chat-status")).to_contain_text("corrections of 1 turn are applied")
    assert download_table()["act"].to_list() == [None, None, corrected_label, None]


def test_correction_survives_a_change_of_the_conversation_column(tab, download_table):
    load_csv(tab, TICKETS_CSV)
    corrected_label = select_other_label(tab.locator(".turn").first, "act")
    tab.locator("#column-chooser-title").click()
    tab.get_by_label("Conversation column").select_option("author")
    wait_for_table(tab, "upload.csv")

    expect(tab.locator("#turns h3")).to_have_text(["Bo", "Cy", "Ann"])
    assert download_table()["act"].to_list() == [None, None, corrected_label]
