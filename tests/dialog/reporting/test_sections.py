"""The report's comparison of agents and its trend."""

import pytest
from helpers.reporting import make_team_frame

from readair.dialog import report

DAY = "2026-03-02"


def test_agents_few_conversations_get_no_rank():
    tickets = [("Few", DAY, "ah")] * 3 + [("Good", DAY, "ah")] * 9 + [("Good", DAY, "an")] + [("Poor", DAY, "aa")] * 10
    agents = report(make_team_frame(*tickets, ("Calm", DAY, "nh"))).figures["agents"]
    rows = [(row["agent"], row["rank"], row["comparison"]) for row in agents["rows"]]
    assert rows == [("Good", 1, "above"), ("Poor", 2, "below"), ("Few", None, None), ("Calm", None, None)]
    # The Wilson score interval of 9 in 10.
    assert agents["rows"][0]["turnaround"] == {"count": 9, "total": 10, "rate": 0.9, "low": 0.5958, "high": 0.9821}


@pytest.mark.parametrize(
    ("earlier_codes", "later_codes", "expected_verdict"),
    [
        pytest.param("n" * 10, "a" * 8 + "nn", "worse", id="rate-rises"),
        pytest.param("a" * 8 + "nn", "n" * 10, "better", id="rate-falls"),
        pytest.param("an" * 2, "an" * 20, "unclear", id="only-volume-rises"),
        pytest.param("n", "a", "unclear", id="too-few"),
    ],
)
def test_trend_verdict_compares_rates(earlier_codes, later_codes, expected_verdict):
    tickets = [("Bo", DAY, code) for code in earlier_codes] + [("Bo", "2026-03-04", code) for code in later_codes]
    assert report(make_team_frame(*tickets)).figures["trend"]["verdict"] == expected_verdict


@pytest.mark.parametrize(
    ("last_day", "expected_interval"), [("2026-03-15", "day"), ("2026-05-01", "week"), ("2027-03-01", "month")]
)
def test_trend_default_interval_follows_range_of_dates(last_day, expected_interval):
    result = report(make_team_frame(("Bo", DAY, "a"), ("Bo", last_day, "n")))
    assert result.figures["trend"]["interval"] == expected_interval
    assert f"by {expected_interval}" in result.html()


def test_trend_one_period_has_no_verdict():
    result = report(make_team_frame(("Bo", DAY, "a"), ("Bo", "2026-03-20", "n")), interval="month")
    assert result.figures["trend"]["verdict"] is None
    assert "at least two months" in result.html()


def test_trend_few_conversations_has_unclear_verdict():
    frame = make_team_frame(("Bo", "2026-03-02", "aa"), *[("Bo", "2026-03-03", "h")] * 4)
    assert report(frame).figures["trend"]["verdict"] == "unclear"
