"""The columns, filters and aggregates of `summarize`, and its command."""

from datetime import date, datetime

import polars as pl
import pytest
from helpers.reporting import make_support_frame, make_tagged_frame, make_team_frame

from readair import InputError
from readair.dialog import summarize
from readair.dialog.priority import PriorityTracker
from readair.dialog.roles import find_speaker_role
from readair.io.writers import write_table

EXPECTED_COLUMNS = [
    "conversation", "start_time", "agent", "turns", "sentiment_start", "sentiment_end", "sentiment_change",
    "negative_share", "unanswered_questions", "commitments", "first_response_seconds", "priority", "quote",
]  # fmt: skip
EXCHANGE = [("customer", "It is late."), ("agent", "It left.")]
KEYWORD_TURNS = [("Ann", "awful indeed"), ("agent", "lovely indeed"), ("Ann", "plain whether"), ("Ann", "")]


@pytest.fixture
def team_frame():
    """Provide four tickets of two agents in two weeks, with a satisfaction score and an order number."""
    frame = make_team_frame(
        ("Bo", "2026-03-02", "ah"), ("Cy", "2026-03-08", "aa"), ("Bo", "2026-03-09", "nn"), ("Bo", "2026-03-10", "an")
    )
    csat = pl.col("conversation").replace_strict({"1": "10", "2": "2", "3": "9", "4": None})
    return frame.with_columns(csat=csat, order_id="conversation")


@pytest.fixture
def team_path(team_frame, tmp_path):
    """Provide `team_frame` as a CSV file."""
    write_table(team_frame, tmp_path / "team.csv")
    return tmp_path / "team.csv"


def test_summarize_conversation_has_documented_values():
    turns = [
        ("customer", "You lost it!", "a"),
        ("Bo", "I'm sorry. I'll send another.", "s", "commissive"),
        ("customer", "OK."),
        ("customer", "Lovely! When?", "h", "question"),
    ]
    times = [f"2026-03-02 09:{time}" for time in ("00:00", "01:30", "02:00", "03:00")]
    frame = summarize(make_support_frame(turns, timestamp=times)).frame
    assert frame.columns == EXPECTED_COLUMNS
    expected_row = ("1", datetime(2026, 3, 2, 9), "Bo", 4, -1, 1, 2, 0.3333, 1, 1, 90, "You lost it!")
    assert frame.drop("priority").row(0) == expected_row


def test_summarize_builtin_model_ranks_furious_customer_above_polite(tagger):
    polite = [("customer", "Could you change my address?"), ("agent", "Done. I'm terribly sorry about the delay.")]
    furious = [("customer", "You lost it again, I'm sick of this!"), ("agent", "Thanks, have a wonderful day!")]
    frame = make_support_frame(polite, furious).drop("pred_emotion", "pred_act")
    polite_priority, furious_priority = summarize(frame, tagger).conversations["priority"]
    assert polite_priority < 0.3 < 0.6 < furious_priority


@pytest.mark.parametrize("fixture_name", ["keyword_tagger", "window_tagger"])
def test_summarize_priority_equals_that_of_tracker(request, fixture_name):
    tagger = request.getfixturevalue(fixture_name)
    tracker = PriorityTracker(tagger.tasks)
    for turn in tagger.tag(KEYWORD_TURNS):
        tracker.add_turn(turn.probabilities, find_speaker_role(turn.speaker))
    frame = pl.DataFrame(KEYWORD_TURNS, ["speaker", "text"], orient="row")
    assert summarize(frame, tagger).frame["priority"].item() == pytest.approx(tracker.priority, abs=1e-3)


def test_summarize_file_tagged_with_probabilities_equals_raw_file(keyword_tagger, tmp_path):
    frame = pl.DataFrame(KEYWORD_TURNS, ["speaker", "text"], orient="row")
    write_table(keyword_tagger.tag_table(frame, probabilities=True), tmp_path / "tagged.csv")
    # The tagged file also has the column `language`, which comes along.
    assert summarize(tmp_path / "tagged.csv").frame.drop("language").equals(summarize(frame, keyword_tagger).frame)


def test_summarize_edited_prediction_overrides_stale_probabilities():
    frame = make_tagged_frame(chat="n").with_columns(prob_emotion_neutral=0.05, prob_emotion_anger=0.95)
    assert summarize(frame).frame["priority"].item() < 0.2


def test_summarize_correction_overrides_prediction():
    frame = make_tagged_frame(chat="a").with_columns(emotion=pl.lit("Neutral"))
    assert summarize(frame).frame.select("negative_share", "priority").row(0) == (0, 0.1)


def test_summarize_tagged_conversation_does_not_depend_on_others():
    alone = summarize(make_tagged_frame(chat="nh")).frame
    assert alone.equals(summarize(make_tagged_frame(chat="nh", other="as")).frame.head(1))


def test_summarize_own_labels_with_negative_give_priority():
    frame = pl.DataFrame({"ticket": [1, 2, 2], "text": ["a", "b", "c"], "pred_urgent": ["yes", "yes", "no"]})
    summary = summarize(frame, negative="urgent=yes")
    assert summary.frame["negative_share"].to_list() == [1, 0.5]
    assert 1 == summary.frame["priority"][0] > summary.frame["priority"][1]
    assert summary.aggregate()["turned_round"].item() == 1


def test_summarize_no_negative_label_leaves_scores_empty(caplog):
    frame = summarize(pl.DataFrame({"text": ["Why?"], "pred_urgent": ["yes"]})).frame
    assert frame.select("priority", "unanswered_questions").row(0) == (None, 1)
    assert "Set `negative`" in caplog.text


def test_summarize_turns_without_labels_are_not_scored(caplog):
    unlabeled_turn = ("customer", "C'est nul.", None, None)
    frame = summarize(make_support_frame([unlabeled_turn], [unlabeled_turn, ("customer", "Awful!", "a")])).frame
    assert frame.select("negative_share", "priority", "quote").rows() == [(None, None, None), (1, 1, "Awful!")]
    assert "empty for 1 conversation in which" in caplog.text


def test_summarize_constant_columns_come_along():
    columns = {
        "csat": [None, 4, 1, 1],
        "priority": ["low", "low", "high", ""],
        "^.*$": ["x", "x", "y", "y"],
        "message_id": [1, 2, 3, 4],
    }
    frame = summarize(make_support_frame(EXCHANGE, EXCHANGE, **columns)).frame
    assert frame.columns[len(EXPECTED_COLUMNS) :] == ["csat", "source_priority", "^.*$"]
    assert [row[-3:] for row in frame.rows()] == [(4, "low", "x"), (1, "high", "y")]


def test_summarize_agent_column_of_lists_comes_along():
    frame = summarize(make_support_frame(EXCHANGE, agent=[["Bo", "Cy"]] * 2)).frame
    assert frame["source_agent"].to_list() == [["Bo", "Cy"]]


def test_summarize_column_that_seldom_varies_keeps_last_value():
    frame = make_support_frame(*[EXCHANGE] * 20, team=["sales"] + ["billing"] * 39)
    assert set(summarize(frame).frame["team"]) == {"billing"}


def test_summarize_several_inputs_with_different_columns_are_joined(team_frame):
    frame = summarize([make_support_frame(EXCHANGE), team_frame]).frame
    assert frame["csat"].to_list() == [None, "10", "2", "9", None]


@pytest.mark.parametrize(
    ("timestamps", "expected_start", "expected_seconds"),
    [
        pytest.param(["2026-03-02T23:59:30+01:00", "2026-03-02T23:00:15Z"], "2026-03-02 23:59:30", 45, id="offsets"),
        pytest.param([1772442000, 1772442045], "2026-03-02 09:00", 45, id="unix-seconds"),
        pytest.param([1772442000000, 1772442000500], "2026-03-02 09:00", 0.5, id="unix-milliseconds"),
        pytest.param([46083.375, 46083.5], "2026-03-02 09:00", 10_800, id="excel"),
        pytest.param(["25/03/2026 11:59 PM", "26/03/2026 12:01 AM"], "2026-03-25 23:59", 120, id="day-first"),
        pytest.param([datetime(2026, 3, 2, 9), datetime(2026, 3, 2, 10)], "2026-03-02 09:00", 3600, id="datetimes"),
        pytest.param(["23:59:50", "00:00:10"], None, 20, id="times-only"),
        pytest.param([1772442000000000, 1772442045000000], None, None, id="unknown-unit"),
        pytest.param([1.5, 4.0], None, 2.5, id="recording-offsets"),
        pytest.param([date(2026, 3, 2), date(2026, 3, 3)], "2026-03-02", None, id="dates-only"),
        pytest.param(["2026-03-02 09:00:00"] * 2, "2026-03-02 09:00", None, id="ticket-time"),
        pytest.param(["2026-03-02 09:00:00", None], "2026-03-02 09:00", None, id="missing"),
    ],
)
def test_summarize_timestamps_give_start_and_first_response(timestamps, expected_start, expected_seconds):
    frame = summarize(make_support_frame(EXCHANGE, timestamp=timestamps)).frame
    expected_time = expected_start and datetime.fromisoformat(expected_start)
    assert frame.select("start_time", "first_response_seconds").row(0) == (expected_time, expected_seconds)


def test_summarize_first_response_skips_greeting_and_bot():
    turns = [("agent", "Hello."), ("customer", "It is late."), ("bot", "Connecting."), ("agent", "It left.")]
    frame = make_support_frame(turns, start=[0, 10, 11, 70])
    assert summarize(frame).frame["first_response_seconds"].item() == 60


@pytest.mark.parametrize(
    ("bounds", "expected_ids"),
    [
        ({"start": "2026-03-08", "end": "2026-03-09"}, ["2", "3"]),
        ({"end": date(2026, 3, 2)}, ["1"]),
        ({"start": "2026-03-09T09:01"}, ["4"]),
        ({"start": "2027-01-01"}, []),
    ],
    ids=["whole-last-day", "date", "time-within-conversation", "empty"],
)
def test_summarize_time_range_selects_whole_conversations(team_frame, bounds, expected_ids):
    expected_frame = summarize(team_frame).frame.filter(pl.col("conversation").is_in(expected_ids))
    summary = summarize(team_frame, **bounds, interval="day")
    assert summary.conversations.equals(expected_frame)
    assert summary.frame["conversations"].sum() == len(expected_ids)


def test_summarize_time_range_of_untagged_input_keeps_scores(team_frame, keyword_tagger):
    frame = team_frame.drop("pred_emotion", "pred_act").with_columns(text=pl.lit("awful indeed")).reverse()
    expected_frame = summarize(frame, keyword_tagger).frame.filter(conversation="4")
    assert summarize(frame, keyword_tagger, start="2026-03-10").frame.equals(expected_frame)


def test_summarize_group_by_agent_gives_counts_rates_and_means(team_frame):
    frame = summarize(team_frame, group_by="Agent").frame
    columns = ("agent", "conversations", "started_negative", "turned_round", "first_response_seconds", "csat")
    assert frame.select(columns).rows() == [("Bo", 3, 2, 1, 60, 9.5), ("Cy", 1, 1, 0, 60, 2)]
    assert "order_id" not in frame.columns


def test_summarize_interval_week_starts_on_monday(team_frame):
    frame = summarize(team_frame, interval="week", group_by="agent").frame
    expected_rows = [(date(2026, 3, 2), "Bo", 1), (date(2026, 3, 2), "Cy", 1), (date(2026, 3, 9), "Bo", 2)]
    assert frame[:, :3].rows() == expected_rows


def test_aggregate_numeric_keys_sort_by_value(team_frame):
    assert summarize(team_frame).aggregate("csat")["csat"].to_list() == ["2", "9", "10", None]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"group_by": "speaker"}, "no column 'speaker' that is constant.*'agent'"),
        ({"interval": "year"}, "must be one of day, week, month, got 'year'"),
        ({"interval": "week"}, "`interval` needs dates"),
        ({"end": "2026-03-02"}, "`end` needs dates"),
        ({"start": "March"}, "`start` must be a date or a time, got 'March'"),
        ({"start": "2026-03-03", "end": "2026-03-02"}, "is after"),
    ],
)
def test_summarize_invalid_argument_raises_input_error(arguments, expected_message):
    with pytest.raises(InputError, match=expected_message):
        summarize(make_support_frame(EXCHANGE), **arguments)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".jsonl"])
def test_summarize_command_writes_file_and_says_how_roles_were_found(cli, team_path, tmp_path, suffix):
    result = cli("dialog", "summarize", team_path, "-o", tmp_path / f"out{suffix}")
    assert "Roles were found from the speakers' names" in result.stderr
    assert "Wrote 4 rows" in result.stderr


def test_summarize_command_options_reach_json_result(cli, team_path):
    options = ("--from", "2026-03-09", "--to", "2026-03-31", "--interval", "month", "--group-by", "agent")
    result = cli("dialog", "summarize", team_path, *options, "--agent", "Bo", "--agent", "Cy", "--json").json
    assert [(row["period"], row["agent"], row["conversations"]) for row in result["rows"]] == [("2026-03-01", "Bo", 2)]
    assert result["roles"]["methods"] == {"override": 4, "name": 4}


def test_summarize_command_redirected_output_is_csv(cli, team_path):
    assert cli("dialog", "summarize", team_path).stdout.startswith(",".join(EXPECTED_COLUMNS))


@pytest.mark.parametrize(
    ("options", "expected_text"), [((), "4 of 4 conversations"), (("--group-by", "agent"), "2 of 2 groups")]
)
def test_summarize_command_terminal_output_is_table(cli, team_path, monkeypatch, options, expected_text):
    monkeypatch.setattr("readair.cli.commands.dialog_analysis.should_render", lambda _: True)
    assert expected_text in cli("dialog", "summarize", team_path, *options).stdout


def test_summarize_command_error_names_flag(cli, team_path):
    cli("dialog", "summarize", team_path, "--from", "soon").assert_input_error("--from must be a date")


def test_summarize_total_row_is_not_a_conversation(team_frame):
    total_row = pl.DataFrame({"conversation": ["Total"], "csat": ["21"]})
    summary = summarize(pl.concat([team_frame, total_row], how="diagonal"))
    assert summary.conversations["conversation"].to_list() == ["1", "2", "3", "4"]


def test_summarize_misspelled_correction_logs_the_likely_label(caplog):
    frame = pl.DataFrame({"text": ["a", "b"], "pred_sentiment": "negative", "sentiment": ["negtive", "mixed"]})
    summarize(frame)
    assert "'negtive', which counts as a label of its own. Is it 'negative'?" in caplog.text
    assert "'mixed'" not in caplog.text
