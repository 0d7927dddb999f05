"""The roles, the summary and the report in the page. The files have predictions, so no result depends on a model."""

import polars as pl
import pytest
from helpers.page import PHONE_WIDTH, load_csv, paste_text
from helpers.server import INJECTION_PAYLOAD
from playwright.sync_api import expect

TEAM_CSV = """conversation,timestamp,speaker,role,text,channel,csat,pred_sentiment,prob_sentiment
calm,2026-10-05 09:00:00,Ann,customer,Please change my address.,web,4,neutral,0.9
calm,2026-10-05 09:00:30,Maya,agent,Done. Sorry for the wait.,web,4,negative,0.9
furious,2026-10-06 09:00:00,Cy,customer,Where is it?,app,1,neutral,0.9
furious,2026-10-06 09:05:00,Tom,agent,It is lost.,app,1,neutral,0.9
furious,2026-10-06 09:06:00,Cy,customer,I hate this company!,app,1,negative,0.99
pleased,2026-10-13 09:00:00,Di,customer,I love it!,web,5,positive,0.9
pleased,2026-10-13 09:01:00,Maya,agent,Thank you!,web,5,positive,0.9
"""


@pytest.fixture
def first_cells(tab):
    """The first cell of each row in the summary of `TEAM_CSV`."""
    load_csv(tab, TEAM_CSV)
    tab.locator("#display-mode").select_option("summary")
    cells = tab.locator("#summary-table tbody tr:first-child td:first-child")
    expect(cells).to_have_count(3)
    return cells


def test_summary_lists_highest_priority_first(tab, first_cells):
    expect(first_cells).to_have_text(["furious", "calm", "pleased"])
    expect(tab.locator("#summary-table q").first).to_have_text("I hate this company!")
    expect(tab.locator("[data-label='First response']")).to_have_text(["5.0 min", "30 s", "60 s"])


def test_summary_header_sorts_by_its_column(tab, first_cells):
    tab.get_by_role("button", name="First response").click()
    expect(first_cells).to_have_text(["furious", "pleased", "calm"])
    tab.get_by_role("button", name="First response").click()
    expect(first_cells).to_have_text(["calm", "pleased", "furious"])


def test_summary_filter_keeps_matching_rows(tab, first_cells):
    tab.get_by_label("Filter rows").fill("maya")
    expect(first_cells).to_have_text(["calm", "pleased"])


def test_summary_link_opens_the_quote_and_a_correction_changes_the_order(tab, first_cells):
    tab.get_by_role("button", name="calm").click()
    expect(tab.locator(".turn:focus .text")).to_have_text("Please change my address.")
    tab.locator(".turn:focus").get_by_label("sentiment").select_option("negative")
    tab.get_by_role("button", name="Back to the summary").click()
    expect(first_cells).to_have_text(["calm", "furious", "pleased"])


def test_summary_link_under_a_time_filter_opens_its_own_conversation(tab, first_cells):
    tab.get_by_label("From", exact=True).fill("2026-10-06")
    tab.get_by_label("To", exact=True).fill("2026-10-06")
    expect(first_cells).to_have_text(["furious"])
    tab.get_by_role("button", name="furious").click()
    expect(tab.locator(".turn:focus .text")).to_have_text("I hate this company!")


def test_summary_groups_by_column_and_period(tab, first_cells):
    tab.get_by_label("Group by").select_option("channel")
    expect(first_cells).to_have_text(["app", "web"])
    expect(tab.locator("[data-label='Mean csat']")).to_have_text(["1.00", "4.50"])
    tab.get_by_label("Period", exact=True).select_option("week")
    expect(first_cells).to_have_text(["2026-10-05", "2026-10-05", "2026-10-12"])


@pytest.mark.parametrize("arguments", [(), ("--group-by", "agent")], ids=["conversations", "groups"])
def test_summary_download_equals_the_cli_output(tab, first_cells, download_table, cli, write_file, arguments):
    if arguments:
        tab.get_by_label("Group by").select_option("agent")
    cli_output = cli("dialog", "summarize", write_file(TEAM_CSV, "team.csv"), *arguments).stdout
    assert download_table("Download the summary").equals(pl.read_csv(cli_output.encode()))


def test_summary_download_as_xlsx_has_each_conversation(tab, first_cells, download_table):
    tab.locator("#chat-format").select_option("xlsx")
    assert download_table("Download the summary")["conversation"].to_list() == ["calm", "furious", "pleased"]


def test_role_overrides_change_the_summary_and_persist(tab, first_cells):
    expect(tab.locator("#roles")).to_contain_text("the role column 'role'")
    tab.get_by_role("button", name="Change the roles").click()
    tab.get_by_label("Customers").fill("Maya")
    tab.get_by_label("Customers").press("Enter")
    expect(tab.locator("#summary-table q").nth(1)).to_have_text("Done. Sorry for the wait.")

    tab.reload()
    expect(tab.locator("#roles")).to_contain_text("the names that you gave")
    expect(tab.locator(".role").nth(1)).to_have_text("customer")


def test_unknown_agent_error_names_the_control(tab, first_cells):
    tab.get_by_role("button", name="Change the roles").click()
    tab.get_by_label("Agents").fill("Nobody")
    tab.get_by_label("Agents").press("Enter")
    expect(tab.get_by_role("alert")).to_contain_text("Set “Agents” to names among")


def test_time_filter_without_dates_shows_an_error_and_no_table(tab):
    paste_text(tab, "Ann: Hello")
    tab.locator("#display-mode").select_option("summary")
    expect(tab.locator("#summary-count")).to_have_text("1 conversation")
    tab.get_by_label("From", exact=True).fill("2026-10-06")
    expect(tab.get_by_role("alert")).to_contain_text("“From” needs dates")
    expect(tab.locator("#summary-result")).to_be_hidden()


def test_summary_markup_in_cells_and_column_names_stays_text(tab):
    columns = {"conversation": INJECTION_PAYLOAD, "text": INJECTION_PAYLOAD, "<img src=x>": INJECTION_PAYLOAD}
    load_csv(tab, pl.DataFrame(columns | {"__proto__": "kept", "pred_emotion": "anger"}).write_csv())
    tab.locator("#display-mode").select_option("summary")

    expect(tab.locator("#summary-table q")).to_have_text(INJECTION_PAYLOAD)
    expect(tab.locator("[data-label='<img src=x>']")).to_have_text(INJECTION_PAYLOAD)
    expect(tab.locator("[data-label='__proto__']")).to_have_text("kept")
    assert tab.locator("img").count() == 0


def test_summary_at_phone_width_has_no_horizontal_overflow(tab, first_cells):
    tab.set_viewport_size({"width": PHONE_WIDTH, "height": 700})
    tab.locator("#column-chooser-title").click()
    assert tab.evaluate("document.documentElement.scrollWidth") <= PHONE_WIDTH
    assert tab.locator("#summary-table").evaluate("element => element.scrollWidth <= element.clientWidth")


def test_report_edit_button_opens_the_turn_and_the_correction_returns(tab, first_cells):
    tab.get_by_label("From", exact=True).fill("2026-10-06")
    tab.locator("#display-mode").select_option("report")
    report = tab.frame_locator("#report")
    expect(report.locator("article")).to_have_count(2)
    report.locator("#c1-t2").get_by_role("button", name="Edit").click()

    expect(tab.locator(".turn:focus .text")).to_have_text("It is lost.")
    tab.locator(".turn:focus").get_by_label("sentiment").select_option("negative")
    tab.get_by_role("button", name="Back to the report").click()
    expect(report.locator("#c1-t2")).to_contain_text("negative yours")


def test_report_of_pasted_text_names_no_file(tab):
    paste_text(tab, "Ann: Thank you so much!")
    tab.locator("#display-mode").select_option("report")
    expect(tab.frame_locator("#report").locator("h1")).to_have_text("Conversations in pasted text")
