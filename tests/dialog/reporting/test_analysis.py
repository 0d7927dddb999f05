"""Summaries of exports with translated headers, ambiguous dates, private notes and inconsistent spellings."""

import json

import polars as pl
import pytest
from helpers.reporting import make_support_frame

from readair import InputError
from readair.dialog import ReadOptions, Tagger, summarize

EXCHANGE = [("customer", "Where is it?", "n", "question"), ("agent", "It left.")]
AMBIGUOUS_TIMES = ["05/11/2026 09:15", "05/11/2026 09:16"]
ZENDESK_USERS = [{"id": 1, "name": "Ann", "role": "end-user"}, {"id": 2, "name": "Raj", "role": "agent"}]
ZENDESK_TICKET = {
    "id": 7,
    "priority": "high",
    "via": {"channel": "email"},
    "satisfaction_rating": {"score": "bad"},
    "comments": [
        {"author_id": 1, "body": "Where is my refund?", "public": True},
        {"author_id": 2, "body": "I'll ask finance.", "public": False},
    ],
}


@pytest.mark.parametrize(
    ("header", "customer", "agent"),
    [
        pytest.param("Datum;Uhrzeit;Absender;Nachricht", "Kunde", "Berater Jonas", id="de"),
        pytest.param("Data;Hora;Remetente;Mensagem", "Cliente", "Atendente", id="pt"),
        pytest.param("日期;时间;角色;内容", "顾客", "客服小王", id="zh"),
    ],
)
def test_summarize_translated_header_finds_roles_and_times(write_file, header, customer, agent):
    rows = f"{header};pred_emotion\n13/11/2026;09:15;{customer};?;anger\n13/11/2026;09:17;{agent};!;neutral\n"
    row = summarize(write_file(rows, "chat.csv")).conversations.row(0, named=True)
    assert (str(row["start_time"]), row["agent"], row["first_response_seconds"]) == ("2026-11-13 09:15:00", agent, 120)


@pytest.mark.parametrize(("date_order", "expected_date"), [("dmy", "2026-11-05"), ("mdy", "2026-05-11")])
def test_summarize_date_order_resolves_ambiguous_dates(date_order, expected_date):
    frame = make_support_frame(EXCHANGE, timestamp=AMBIGUOUS_TIMES)
    summary = summarize(frame, interval="day", options=ReadOptions(date_order=date_order))
    assert str(summary.frame["period"].item()) == expected_date


def test_summarize_date_order_orders_turns():
    frame = make_support_frame([*EXCHANGE, EXCHANGE[1]], timestamp=["03/03/2026", "01/02/2026", "02/01/2026"])
    start_time = summarize(frame, options=ReadOptions(date_order="dmy")).conversations["start_time"].item()
    assert str(start_time.date()) == "2026-01-02"


def test_summarize_ambiguous_dates_error_names_date_order():
    with pytest.raises(InputError, match="date_order"):
        summarize(make_support_frame(EXCHANGE, timestamp=AMBIGUOUS_TIMES), start="2026-11-01")


def test_summarize_unknown_date_order_raises():
    with pytest.raises(InputError, match="must be one of dmy, mdy, ymd, got 'eu'"):
        summarize(make_support_frame(EXCHANGE), options=ReadOptions(date_order="eu"))


@pytest.mark.parametrize(
    ("values", "expected_seconds"), [(["2026-11-05 09:15:00", "2026-11-05 09:16:00"], 60), ([1, 2], None)]
)
def test_summarize_order_column_gives_times_unless_numeric(values, expected_seconds):
    summary = summarize(make_support_frame(EXCHANGE, when=values), options=ReadOptions(order_column="when"))
    assert summary.conversations["first_response_seconds"].item() == expected_seconds


@pytest.mark.parametrize(
    "timestamps",
    [
        pytest.param(["2026-11-13T09:00+01:00", "2026-11-13T08:01Z"], id="iso-without-seconds"),
        pytest.param(["13/11/2026 09:00:00 +05:30", "13/11/2026 00:31:00 -03:00"], id="day-first"),
        pytest.param(["Fri, 13 Nov 2026 09:00:00 +0100", "Fri, 13 Nov 2026 08:01:00 +0000"], id="rfc-5322"),
        pytest.param(["Fri Nov 13 09:00:00 +0000 2026", "Fri Nov 13 09:01:00 +0000 2026"], id="year-last"),
        pytest.param(["2026-11-13 09:00:00 EST", "2026-11-13 06:01:00 PST"], id="abbreviations"),
        pytest.param(["Nov 13, 2026, 9:00 AM GMT+1", "Nov 13, 2026, 8:01 AM GMT"], id="gmt-offset"),
        pytest.param(["13.11.2026 09:00 Uhr", "13.11.2026 09:01 Uhr"], id="german"),
    ],
)
def test_summarize_time_zones_apply_to_order_and_durations(timestamps):
    row = summarize(make_support_frame(EXCHANGE, timestamp=timestamps)).conversations.row(0, named=True)
    assert str(row["start_time"]) == "2026-11-13 09:00:00"
    assert (row["first_response_seconds"], row["unanswered_questions"]) == (60, 0)


def test_summarize_missing_time_marker_keeps_other_times():
    summary = summarize(make_support_frame(EXCHANGE, timestamp=["2026-11-13 09:00:00", "N/A"]))
    assert str(summary.conversations["start_time"].item()) == "2026-11-13 09:00:00"


def test_summarize_numeric_bound_raises():
    with pytest.raises(InputError, match="must be a date or a time, got '2026'"):
        summarize(make_support_frame(EXCHANGE), start=2026)


@pytest.mark.parametrize(("agent", "expected_agents"), [((), ["Raj", "Zoe"] * 3), ("Fin", ["Fin"] * 6)])
def test_summarize_greeting_bot_without_role_is_not_the_agent(agent, expected_agents):
    conversations = [
        [(customer, "It broke."), ("Fin", "Restart it."), ("Fin", "Connecting you."), (person, "Fixed.")]
        for customer, person in zip("ABCDEF", ["Raj", "Zoe"] * 3, strict=True)
    ]
    assert summarize(make_support_frame(*conversations), agent=agent).frame["agent"].to_list() == expected_agents


def test_summarize_column_that_varies_in_case_comes_along():
    summary = summarize(make_support_frame(EXCHANGE, **{" channel": ["WEB", "Web"]}))
    assert summary.conversations["channel"].item() == "Web"


def test_summarize_negative_task_reads_its_column():
    summary = summarize(make_support_frame(EXCHANGE, Escalate=["yes", None]), negative="escalate=yes")
    assert summary.conversations["negative_share"].item() == 1


@pytest.mark.parametrize(
    ("values", "expected_groups"),
    [(["Web", "web ", "Web"], {"Web": 3}), (["5aB", "5Ab", "5aB "], {"5aB": 2, "5Ab": 1})],
    ids=["names", "case-sensitive-ids"],
)
@pytest.mark.parametrize("column", ["agent", "channel"])
def test_summarize_group_by_merges_spellings(column, values, expected_groups):
    summary = summarize(make_support_frame(*[EXCHANGE[:1]] * 3, **{column: values}), group_by=column)
    assert dict(summary.frame.select(column, "conversations").iter_rows()) == expected_groups


def test_summarize_decimal_commas_are_averaged():
    summary = summarize(make_support_frame(EXCHANGE[:1], EXCHANGE[:1], csat=["2,5", "4"]))
    assert summary.aggregate()["csat"].item() == 3.25


def test_summarize_zendesk_keeps_ticket_fields(write_file):
    path = write_file(json.dumps({"tickets": [ZENDESK_TICKET], "users": ZENDESK_USERS}), "tickets.json")
    row = summarize(path).conversations.select("source_priority", "channel", "satisfaction").row(0)
    assert row == ("high", "email", "bad")


@pytest.mark.parametrize("users", [ZENDESK_USERS, []], ids=["roles", "no-roles"])
def test_summarize_tagged_zendesk_ignores_private_note(write_file, users):
    path = write_file(json.dumps({"tickets": [ZENDESK_TICKET], "users": users}), "tickets.json")
    for source in (path, Tagger().tag_table(path)):
        assert summarize(source).conversations.select("turns", "commitments").row(0) == (1, 0)


def test_summarize_private_chat_without_roles_keeps_turns():
    frame = make_support_frame([("Ann", "Hello."), ("Bo", "Hi.")]).with_columns(private=pl.lit(True))
    assert summarize(frame).conversations["turns"].item() == 2


@pytest.mark.parametrize("command", ["summarize", "report"])
def test_cli_any_language_labels_unsupported_turns(cli, write_file, command):
    path = write_file("Jan: Gdzie jest moja paczka? Czekam już dwa tygodnie.\n", "chat.txt")
    assert "No labels" in cli("dialog", command, path, "--json").stderr
    result = cli("dialog", command, path, "--json", "--any-language")
    assert (result.exit_code, "No labels" in result.stderr) == (0, False)
