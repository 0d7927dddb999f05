"""Conversations are ranked by the rule in docs/reports.md."""

import polars as pl
import pytest
from helpers.reporting import get_ranking, make_support_frame, make_tagged_frame

from readair import InputError
from readair.dialog import report

SENTIMENTS_BY_CODE = {"0": "neutral", "-": "negative", "+": "positive"}


def make_sentiment_frame(emotion_codes, sentiment_codes):
    """Build one conversation with emotion, act and sentiment predictions."""
    sentiments = pl.Series([SENTIMENTS_BY_CODE[code] for code in sentiment_codes])
    return make_tagged_frame(chat=emotion_codes).with_columns(pred_sentiment=sentiments, prob_sentiment=0.8)


@pytest.fixture
def custom_task_frame():
    """Provide two tickets with predictions for a task that has no known negative label."""
    columns = {"ticket": [1, 2, 2], "text": ["a", "b", "c"], "pred_urgent": ["yes", "no", "no"]}
    return pl.DataFrame(columns | {"prob_urgent": ["90%", "60%", "70%"]})


def test_ranking_emotion_labels_follows_documented_rule():
    result = report(
        make_tagged_frame(calm="nnh", solved="aanh", late="nnnsn", early="annnn", many="aaaaaaa", short="a")
    )
    attention = result.figures["attention"]
    assert get_ranking(result) == ["many", "short", "solved", "early", "late"]
    assert [ranked["points"] for ranked in attention["conversations"]] == [8, 4, 2, 1, 4]
    assert [ranked["quote"] for ranked in attention["conversations"]][-1] == "late says 3"
    assert (attention["needing_manager"], attention["with_negative_turns"], attention["ending_badly"]) == (3, 5, 3)


def test_ranking_ignores_turns_of_agents():
    polite = [("customer", "Change my address."), ("agent", "I'm so sorry for the wait.", "s"), ("customer", "Fine.")]
    furious = [("customer", "I hate this!", "a"), ("agent", "No."), ("agent", "No."), ("agent", "Great day!", "h")]
    (ranked,) = report(make_support_frame(polite, furious)).figures["attention"]["conversations"]
    assert (ranked["conversation"], ranked["needs_manager"], ranked["ends_badly"]) == ("2", True, True)


def test_ranking_tagged_file_without_negative_turn_lists_nothing():
    result = report(make_tagged_frame(happy="hnh"))
    assert get_ranking(result) == []
    assert "None. No conversation has a priority" in result.html()


@pytest.mark.parametrize(
    ("emotion_codes", "sentiment_codes", "expected_points"),
    [
        pytest.param("annn", "-000", 1, id="negative-for-both-tasks-counts-once"),
        pytest.param("nnnn", "000-", 4, id="negative-sentiment-alone"),
        pytest.param("nnan", "00-+", 1, id="positive-sentiment-follows"),
        pytest.param("nnna", "000+", 4, id="anger-with-positive-sentiment"),
        pytest.param("nnnh", "000-", 4, id="happiness-with-negative-sentiment"),
    ],
)
def test_ranking_points_count_negative_turns_and_bad_ending(emotion_codes, sentiment_codes, expected_points):
    (ranked,) = report(make_sentiment_frame(emotion_codes, sentiment_codes)).figures["attention"]["conversations"]
    assert ranked["points"] == expected_points


def test_ranking_with_sentiment_quotes_turn_that_is_negative_for_both_tasks():
    (ranked,) = report(make_sentiment_frame("naa", "--0")).figures["attention"]["conversations"]
    assert ranked["quote"] == "chat says 1"


def test_ranking_without_negative_labels_sorts_by_lowest_confidence(custom_task_frame):
    result = report(custom_task_frame)
    assert get_ranking(result) == ["2", "1"]
    assert "Which labels are least certain?" in result.html()
    assert "least certain" in result.figures["attention"]["rule"]


def test_ranking_named_negative_label_ignores_case(custom_task_frame):
    assert get_ranking(report(custom_task_frame, negative=["urgent=YES"])) == ["1"]


def test_ranking_unknown_negative_label_raises_input_error(custom_task_frame):
    with pytest.raises(InputError, match="'maybe'"):
        report(custom_task_frame, negative=["maybe"])
