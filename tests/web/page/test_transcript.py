"""The transcript's editing, search and display."""

import polars as pl
import pytest
from helpers.page import PHONE_WIDTH, TASKS, load_csv, press_keys, select_other_label, upload_csv
from helpers.server import INJECTION_PAYLOAD
from playwright.sync_api import expect

from readair.dialog.training import train


def test_corrections_after_reload_are_in_the_download(tab, turns, download_table):
    corrected_label = select_other_label(turns.first, "emotion")
    turns.nth(1).focus()
    press_keys(tab, "Enter", "2", "ArrowDown", "Enter", "Enter", "ArrowUp", "Backspace")
    tab.reload()

    expect(tab.locator("#review-progress")).to_contain_text("4 of 10 turns reviewed")
    table = download_table()
    assert table["emotion"].is_not_null().to_list() == [True] * 4 + [False] * 6
    assert table.select(TASKS).row(0) == (corrected_label, None, None)
    assert table.select(TASKS).row(1) == table.select(f"pred_{task}" for task in TASKS).row(1)
    assert table["pred_emotion"][0] != corrected_label


def test_downloaded_table_trains_a_model(turns, download_table, make_settings, tmp_path):
    for index, label in enumerate(["anger", "happiness"] * 2):
        turns.nth(index).get_by_label("emotion").select_option(label)
    download_table()
    result = train(tmp_path / "download.csv", tmp_path / "model", make_settings(labels="emotion"))
    assert {"anger", "happiness"} <= set(result.tagger().tasks["emotion"])


def test_number_keys_set_the_task_that_arrow_keys_select(tab, turns, page_model, download_table):
    labels = page_model.tagger().tasks
    turns.first.focus()
    press_keys(tab, "3", "ArrowRight", "2", "ArrowRight", "1")

    expect(tab.locator("#label-keys")).to_contain_text(f"1 {labels['sentiment'][0]}")
    assert download_table().select(TASKS).row(0) == (labels["emotion"][2], labels["act"][1], labels["sentiment"][0])


def test_confirm_button_after_one_correction_confirms_the_other_tasks(turns, download_table):
    corrected_label = select_other_label(turns.first, "sentiment")
    turns.first.get_by_role("button", name="Confirm").click()

    row = download_table().row(0, named=True)
    assert [row[task] for task in TASKS] == [row["pred_emotion"], row["pred_act"], corrected_label]


def test_clear_corrections_persists_after_reload(tab, turns):
    select_other_label(turns.first, "act")
    expect(tab.locator("#review-progress")).to_contain_text("1 of 10")
    tab.get_by_role("button", name="Clear corrections").click()
    tab.reload()
    expect(tab.locator("#review-progress")).to_contain_text("0 of 10")


def test_forget_everything_deletes_table_and_corrections(tab, turns):
    select_other_label(turns.first, "act")
    tab.get_by_role("button", name="Forget everything").click()

    expect(tab.locator("#chat-result")).to_be_hidden()
    assert tab.evaluate("localStorage.length") == 0
    assert tab.evaluate("async () => (await import('./storage.js')).loadTable()") is None


def test_uncertain_mode_sorts_by_lowest_probability(tab):
    csv_lines = ["text,pred_emotion,prob_emotion,pred_act,prob_act", "a,x,.9,y,.7", "b,x,.6,y,.9", "c,x,.8,y,.5"]
    upload_csv(tab, "\n".join(csv_lines))
    tab.locator("#display-mode").select_option("uncertain")
    expect(tab.locator(".confidence")).to_have_text(["80%", "50%", "60%", "90%", "90%", "70%"])


def test_report_of_pasted_text_includes_corrections(tab):
    tab.get_by_label("Paste a conversation").fill("Ann: What time is it?\nBo: well\nAnn: Thank you so much!")
    tab.get_by_role("button", name="Label it").click()
    expect(tab.locator(".turn")).to_have_count(3)
    corrected_label = select_other_label(tab.locator(".turn").first, "emotion")
    tab.locator("#display-mode").select_option("report")
    expect(tab.frame_locator("#report").locator("article")).to_contain_text(f"{corrected_label} yours")


def test_markup_and_formulas_in_upload_stay_text(tab, download_table):
    frame = pl.DataFrame(
        {"conversation": ["x", INJECTION_PAYLOAD], "speaker": INJECTION_PAYLOAD, "text": INJECTION_PAYLOAD}
    )
    upload_csv(tab, frame.write_csv(), "<img src=x>=1.csv")
    expect(tab.locator(".speaker, .text")).to_have_text([INJECTION_PAYLOAD] * 4)
    assert download_table()["text"][0] == f"'{INJECTION_PAYLOAD}"

    tab.locator("#display-mode").select_option("report")
    report = tab.frame_locator("#report")
    expect(report.locator(".text")).to_have_text([INJECTION_PAYLOAD] * 2)
    assert tab.locator("img").count() == 0
    assert report.locator("img").count() == 0
    assert tab.title() == "readair"


def test_invalid_upload_shows_the_error_as_text(tab):
    upload_csv(tab, "a,b\n1,2", "<b>.csv")
    expect(tab.get_by_role("alert")).to_contain_text("<b>.csv: no text column")


def test_three_tasks_at_phone_width_fit_on_one_line(tab, turns):
    tab.set_viewport_size({"width": PHONE_WIDTH, "height": 700})
    assert len({turns.first.get_by_label(task).bounding_box()["y"] for task in TASKS}) == 1
    assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE_WIDTH


@pytest.mark.parametrize(
    ("query", "expected_result"),
    [
        ("PORTUGAL", "2 turns in 1 conversation"),
        ("cy", "2 turns in 1 conversation"),
        ("new password", "3 turns in 1 conversation"),
        (".*", "No turn matches."),
    ],
    ids=["text", "speaker", "conversation", "not-a-pattern"],
)
def test_search_query_counts_matching_turns(tab, turns, query, expected_result):
    tab.get_by_label("Search").fill(query)
    expect(tab.locator("#search-result")).to_have_text(expected_result)


def test_search_label_matches_corrections_and_predictions(tab):
    load_csv(tab, "text,pred_emotion\none,anger\ntwo,neutral\nthree,anger\nfour,neutral")
    tab.locator(".turn").nth(1).get_by_label("emotion").select_option("anger")
    tab.locator(".turn").nth(2).get_by_label("emotion").select_option("neutral")
    tab.get_by_label("Search").fill("anger")
    expect(tab.locator(".turn")).to_have_count(2)
    expect(tab.locator(".text")).to_contain_text(["one", "two"])


def test_search_result_near_turn_20000_opens_its_conversation(tab, download_table):
    lines = [f"c{index // 10},turn number {index}.,neutral" for index in range(20_000)]
    load_csv(tab, "\n".join(["conversation,text,pred_emotion", *lines]))
    tab.get_by_label("Search").fill("number 19985.")
    tab.get_by_role("button", name="Show the whole conversation").click()

    expect(tab.locator(".turn:focus .text")).to_have_text("turn number 19985.")
    expect(tab.locator(".turn")).to_have_count(20)
    tab.locator(".turn:focus").get_by_label("emotion").select_option("anger")
    assert download_table().filter(pl.col("emotion").is_not_null())["text"].to_list() == ["turn number 19985."]
    tab.get_by_role("button", name="Show earlier turns").click()
    expect(tab.locator(".text").first).to_have_text("turn number 19880.")
    tab.get_by_role("button", name="Back to the search results").click()
    expect(tab.locator(".turn")).to_have_count(1)
