"""Roles are found as docs/summaries.md describes."""

import polars as pl
import pytest
from helpers.reporting import make_support_frame

from readair import InputError
from readair.dialog import ReadOptions, summarize


def make_pairs_frame(*pairs, **columns):
    """Build a conversation for each pair of speakers, in which the first is angry and the second is happy."""
    return make_support_frame(
        *([(first, "Angry.", "a"), (second, "Happy.", "h")] for first, second in pairs), **columns
    )


def get_agents(summary):
    """Return the agent of each conversation."""
    return summary.conversations["agent"].to_list()


@pytest.mark.parametrize(
    ("speakers", "columns", "expected_methods"),
    [
        pytest.param(("Ann", "Bo"), {"role": ["End-User", "admin"]}, {"column": 2}, id="role-column"),
        pytest.param(("Ann", "Bo"), {"direction": ["inbound", "outbound"]}, {"column": 2}, id="direction"),
        pytest.param(("Caller", "Bot"), {}, {"name": 2}, id="usual-names"),
        pytest.param(("Ann", "Bo (Support)"), {}, {"name": 1, "counterpart": 1}, id="agent-name"),
        pytest.param(("user", "system"), {}, {"name": 1, "counterpart": 1}, id="customer-name"),
    ],
)
def test_roles_detected_from_source_score_customer_alone(speakers, columns, expected_methods):
    summary = summarize(make_pairs_frame(speakers, **columns))
    assert summary.roles["methods"] == expected_methods
    assert summary.conversations.select("agent", "negative_share").row(0) == (speakers[1], 1)


def test_roles_frequent_speakers_are_agents():
    pairs = [(f"c{index}", "Bo") for index in range(6)] + [("Cy", "d0"), ("d1", "Cy"), ("c0", "Bo"), ("e0", "Di")]
    summary = summarize(make_pairs_frame(*pairs))
    assert get_agents(summary) == ["Bo"] * 6 + ["Cy", "Cy", "Bo", "Di"]
    assert "who appears in many conversations" in summary.roles["description"]
    assert summary.roles["methods"]["first_speaker"] == 1


@pytest.mark.parametrize(
    "pairs",
    [
        pytest.param([("Ann", "Bo")], id="one-chat"),
        pytest.param([("A", "B")] * 5, id="same-names"),
        pytest.param([("Ann", "Bo"), ("Bo", "Cy"), ("Cy", "Ann")] * 3 + [("Ann", "Di")], id="friends"),
        pytest.param([("user 1", "user 2")], id="all-users"),
        pytest.param([("agent_1", "agent_2")], id="all-agents"),
        pytest.param([(None, None)], id="no-speakers"),
    ],
)
def test_roles_absent_everyone_counts(pairs):
    summary = summarize(make_pairs_frame(*pairs))
    assert summary.roles["methods"] == {}
    assert "every speaker counts" in summary.roles["description"]
    assert set(summary.conversations.select("agent", "negative_share").rows()) == {(None, 0.5)}


@pytest.mark.parametrize("override", [{"customer": "lee, ann"}, {"agent": ["BO"]}], ids=["customer", "agent"])
def test_roles_one_override_gives_others_opposite_role(override):
    assert get_agents(summarize(make_pairs_frame(("Lee, Ann", "Bo")), **override)) == ["Bo"]


def test_roles_override_with_commas_names_several_speakers():
    assert get_agents(summarize(make_pairs_frame(("Ann", "Bo"), ("Cy", "Di")), agent="Bo, Cy")) == ["Bo", "Cy"]


def test_roles_override_beats_role_column():
    frame = make_pairs_frame(("Ann", "Bo"), role=["customer", "agent"])
    assert get_agents(summarize(frame, customer="Bo", agent="Ann")) == ["Ann"]


@pytest.mark.parametrize(
    ("values", "customer"),
    [(["client", "staff"], ()), (["Inbound", "Outbound"], ()), (["ext", "int"], "ext"), ([True, False], "true")],
    ids=["usual", "directions", "own-values", "booleans"],
)
def test_roles_named_column_is_read(values, customer):
    frame = make_pairs_frame(("Ann", "Bo"), side=values)
    assert get_agents(summarize(frame, customer=customer, options=ReadOptions(role_column="side"))) == ["Bo"]


def test_roles_column_none_ignores_detected_column():
    frame = make_pairs_frame(("Ann", "Bo"), role=["customer", "agent"])
    assert summarize(frame, options=ReadOptions(role_column="none")).roles["methods"] == {}


def test_roles_named_path_of_nested_records_is_read(write_file, keyword_tagger):
    messages = [
        {"body": "awful indeed", "by": {"name": name, "side": side}}
        for name, side in (("Ann", "client"), ("Bo", "staff"))
    ]
    options = ReadOptions(text_column="log[].body", speaker_column="by.name", role_column="by.side")
    assert get_agents(summarize(write_file([{"log": messages}], "chats.json"), keyword_tagger, options=options)) == [
        "Bo"
    ]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"customer": "Zed"}, "No speaker or role is named 'Zed'.*'Ann', 'Bo'"),
        ({"customer": "Ann", "agent": "ann"}, "both name 'ann'"),
        ({"options": ReadOptions(role_column="side")}, "no usual name of a role, only 'ext', 'int'"),
        ({"options": ReadOptions(role_column="team")}, "no column 'team'"),
    ],
    ids=["unknown-name", "both-roles", "unknown-values", "missing-column"],
)
def test_roles_invalid_argument_raises_input_error(arguments, expected_message):
    with pytest.raises(InputError, match=expected_message):
        summarize(make_pairs_frame(("Ann", "Bo"), side=["ext", "int"]), **arguments)


def test_agent_person_is_preferred_to_bot():
    turns = [("customer", "Hi."), ("bot", "One."), ("bot", "Two."), ("Bo", "Three.")]
    assert get_agents(summarize(make_support_frame(turns))) == ["Bo"]


def test_agent_column_names_generic_speaker():
    summary = summarize(make_pairs_frame(("customer", "agent")).with_columns(agent=pl.lit("Maya")))
    assert get_agents(summary) == ["Maya"]
    assert summary.conversations.columns[-1] == "quote"
