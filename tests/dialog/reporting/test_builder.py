"""The sources of a report's labels, the `dialog report` command, and the HTML page."""

import re

import polars as pl
import pytest
from helpers.paths import EXAMPLES_DIRECTORY
from helpers.reporting import get_ranking, make_support_frame, make_tagged_frame, make_team_frame
from helpers.server import INJECTION_PAYLOAD

from readair import InputError
from readair.dialog import report
from readair.reports import dialog_html


@pytest.fixture
def input_files(write_file):
    """Provide an English transcript and a Chinese one."""
    return [
        write_file("Ann: I hate this company!\nBo: Who is it?", "a.txt"),
        write_file("Cy: სად არის ჩემი ამანათი?", "b.txt"),
    ]


@pytest.fixture
def report_page(page, tmp_path):
    """Provide a browser page with a report of 31 conversations that has markup in every user-supplied field."""
    frame = make_tagged_frame(**{f"chat{index}": "naa" for index in range(30)}, **{INJECTION_PAYLOAD: "s"})
    report(frame.with_columns(pl.col("speaker", "pred_act") + INJECTION_PAYLOAD)).save(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    return page


@pytest.fixture
def expect():
    """Provide Playwright's assertions, which only the browser tests import."""
    from playwright.sync_api import expect

    return expect


def test_report_user_labels_override_predictions():
    corrections = pl.Series([" Neutral", None, "", None, None, "ANGER"])
    result = report(make_tagged_frame(one="ann", two="nnn").with_columns(Emotion=corrections))
    assert get_ranking(result) == ["two"]
    assert result.figures["tasks"]["emotion"]["counts"] == {"neutral": 5, "anger": 1}
    assert "pred_ columns. The predictions are overridden by 2 labels" in result.figures["source"]
    assert not result.figures["tagged"]


def test_report_with_model_replaces_stored_predictions(window_tagger):
    figures = report(make_tagged_frame(one="ann", two="nnn"), window_tagger).figures
    assert "tagged by the model dailydialog" in figures["source"]
    assert figures["tasks"]["emotion"]["counts"] == {"neutral": 6}


def test_report_unsorted_rows_of_tagged_and_untagged_inputs_keep_their_labels(keyword_tagger):
    texts = ["awful indeed", "lovely indeed", "plain indeed", "awful whether"]
    frame = pl.DataFrame({"conversation": [1, 2, 1, 2], "turn": [2, 2, 1, 1], "text": texts})
    figures = report([keyword_tagger.tag_table(frame), frame], keyword_tagger, retag=False).figures
    ranking = [(ranked["place"], ranked["points"], ranked["quote"]) for ranked in figures["attention"]["conversations"]]
    assert ranking == [(0, 4, texts[0]), (2, 4, texts[0]), (1, 1, texts[3]), (3, 1, texts[3])]
    assert figures["attention"]["negative_labels"] == {"emotion": ["anger"], "sentiment": ["negative"]}
    assert figures["source"].startswith("1 of the 2 files were tagged")


def test_report_named_label_column_becomes_task():
    frame = make_tagged_frame(one="nnn").with_columns(topic=pl.lit("billing"))
    assert report(frame, labels=["topic"]).figures["tasks"]["topic"]["counts"] == {"billing": 3}


def test_report_missing_label_column_raises_input_error():
    with pytest.raises(InputError, match="no column 'topic'"):
        report(make_tagged_frame(one="n"), labels=["topic"])


def test_report_command_gives_same_counts_for_raw_and_tagged_files(cli, input_files, tmp_path):
    figures = cli("dialog", "report", *input_files, "--json", "-o", tmp_path / "report.html").json
    cli("dialog", "tag", *input_files, "-o", tmp_path / "tagged.xlsx")
    assert cli("dialog", "report", tmp_path / "tagged.xlsx", "--json").json["tasks"] == figures["tasks"]
    assert (figures["conversations"], figures["tasks"]["emotion"]["unlabelled"]) == (2, 1)
    assert "by the built-in model" in figures["source"]


def test_report_command_input_as_output_is_rejected(cli, input_files):
    cli("dialog", "report", *input_files, "-o", input_files[0]).assert_input_error("would replace the input")


def test_report_command_without_output_is_rejected(cli, input_files):
    cli("dialog", "report", *input_files).assert_input_error("-o report.html")


def test_html_over_size_limit_lists_omitted_transcripts(monkeypatch):
    monkeypatch.setattr(dialog_html, "MAX_TRANSCRIPT_BYTES", 600)
    html = report(make_tagged_frame(calm="nnnn", **{f"bad{index}": "aaaa" for index in range(4)})).html()
    assert "bad0 says 3" in html
    assert "calm says" not in html
    assert ", calm." in html.partition("Omitted:")[2]
    assert "5 conversations with 20 turns" in html


def test_html_counts_of_one_are_singular():
    html = report(make_support_frame([("customer", "Where is it?", "a", "question")])).html()
    assert "1 conversation with 1 turn." in html
    assert not re.search(r"\b1(</b>)? (conversations|turns|questions|need|have)\b", html)


def test_report_time_range_without_conversations_raises_input_error():
    with pytest.raises(InputError, match="No conversation starts in the requested time range"):
        report(make_team_frame(("Bo", "2026-03-02", "a")), start="2026-04-01")


def test_report_command_example_fills_every_section(cli):
    figures = cli("dialog", "report", EXAMPLES_DIRECTORY / "support-team.csv", "--json").json
    assert figures["attention"]["needing_manager"] > 0
    assert [(row["agent"], row["rank"]) for row in figures["agents"]["rows"][-2:]] == [("Tom", 4), ("Sam", None)]
    assert (len(figures["trend"]["periods"]), figures["trend"]["verdict"]) == (6, "worse")
    assert figures["unanswered"]["count"] > 0
    assert figures["commitments"]["count"] > 0


@pytest.mark.parametrize("width", [390, 768])
def test_page_narrow_screen_clips_nothing(page, tmp_path, width):
    long_name = "x" * 80
    tickets = [
        (agent, f"2026-03-{day:02}", codes)
        for day in range(1, 13)
        for agent, codes in (("Bo", "ah"), (long_name, "as"))
    ]
    frame = make_team_frame(*tickets).with_columns(text=pl.lit(f"I'll send {long_name}"), pred_act=pl.lit("question"))
    report(frame).save(tmp_path / "report.html")
    page.set_viewport_size({"width": width, "height": 800})
    page.goto((tmp_path / "report.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach((details) => (details.open = true))")
    right_edges = page.evaluate(
        "[...document.body.querySelectorAll('*')].map((node) => node.getBoundingClientRect().right)"
    )
    assert max(right_edges) <= width


@pytest.mark.parametrize(
    ("link_name", "expected_ids"), [("Cy", ["c1"]), ("2 Mar 2026", ["c0"])], ids=["agent", "period"]
)
def test_page_group_link_filters_transcripts(page, tmp_path, link_name, expected_ids):
    report(make_team_frame(("Bo", "2026-03-02", "ah"), ("Cy", "2026-03-03", "aa"))).save(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    page.get_by_role("link", name=link_name).click()
    assert [article.get_attribute("id") for article in page.locator("article").all()] == expected_ids


def test_page_link_to_late_turn_shows_it_and_returns(page, expect, tmp_path):
    report(make_tagged_frame(chat="n" * 2000 + "aaaa")).save(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    link = page.locator("#attention a")
    link.click()
    expect(page.locator(".target .text")).to_have_text("chat says 2000")
    expect(page.locator(".target")).to_be_in_viewport()
    page.get_by_role("button", name="Back to the table").click()
    expect(link).to_be_in_viewport()


def test_page_in_frame_sends_edit_message(page):
    page.set_content("<iframe sandbox='allow-scripts' width='900' height='600'></iframe>")
    page.evaluate("() => { onmessage = ({ data }) => (window.message = data); }")
    html = report(make_tagged_frame(calm="n", upset="na")).html()
    page.locator("iframe").evaluate("(frame, html) => (frame.srcdoc = html)", html)
    page.frame_locator("iframe").get_by_role("button", name="Edit turn 2").click()
    assert page.wait_for_function("window.message").json_value() == {
        "type": "edit-turn",
        "conversationIndex": 1,
        "turn": 2,
    }


def test_page_ranking_link_scrolls_beyond_first_page(report_page, expect):
    expect(report_page.locator("article")).to_have_count(20)
    report_page.locator("#attention .expand:visible").click()
    report_page.locator("#attention").get_by_role("link", name="chat29").click()
    expect(report_page.locator(".target .text")).to_have_text("chat29 says 1")
    expect(report_page.locator(".target")).to_be_in_viewport()


def test_page_search_ignores_case(report_page, expect):
    report_page.get_by_label("Search").fill("CHAT7 says 1")
    expect(report_page.locator(".match .text")).to_have_text(["chat7 says 1"])


def test_page_label_filter_shows_markup_as_text(report_page, expect):
    report_page.get_by_label("Emotion").select_option("sadness")
    expect(report_page.locator("article .text")).to_have_text([f"{INJECTION_PAYLOAD} says 0"])
    assert report_page.locator("img").count() == 0
    assert report_page.title() == "Conversations in the data frame"


def test_page_search_in_long_conversation_shows_match_and_neighbors(page, expect, tmp_path):
    report(make_tagged_frame(chat="n" * 300)).save(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".turn")).to_have_count(200)
    page.get_by_label("Search").fill("says 250")
    expect(page.locator("article .text")).to_have_text([f"chat says {index}" for index in (249, 250, 251)])
