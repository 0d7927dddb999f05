"""The figures of the report's sections on agents, the trend, unanswered questions and commitments."""

from math import hypot
from typing import Any, Literal, TypedDict, cast

import polars as pl

from readair.dialog.reporting.aggregates import (
    PERIOD_COLUMN,
    aggregate_conversations,
    build_rate_columns,
    compute_periods,
)
from readair.io.conversion import cast_to_text

MIN_RANKED_CONVERSATIONS = 5  # With fewer that start negative, an agent's interval spans most of the range.
MAX_LISTED_TURNS = 200

_MAX_LISTED_AGENTS = 200
_MAX_TURN_TEXT_LENGTH = 400
_MAX_DAYS_BY_INTERVAL = {"day": 21, "week": 182}  # A longer range of dates is shown by month.


class Rate(TypedDict):
    """The share that `count` is of `total`, with its 95% interval. The shares are None if `total` is 0."""

    count: int
    total: int
    rate: float | None
    low: float | None
    high: float | None


class AgentRow(TypedDict):
    """One agent's conversations.

    Attributes:
        agent: The agent's name.
        conversations: The number of conversations in which this is the main agent.
        turnaround: The conversations that were turned round, of those that started negative.
        rank: The position from 1, by the lower bound of `turnaround`. None if too few started negative.
        comparison: `above` or `below` if `turnaround` differs from that of the other agents with 95% confidence.
        sentiment_change: The mean change of the customer's sentiment.
        first_response_seconds: The median time to the first reply.
    """

    agent: str
    conversations: int
    turnaround: Rate
    rank: int | None
    comparison: Literal["above", "below"] | None
    sentiment_change: float | None
    first_response_seconds: float | None


class AgentFigures(TypedDict):
    """The `turnaround` of all `count` agents together, the `minimum` total for a rank, and the first 200 `rows`."""

    count: int
    minimum: int
    turnaround: Rate
    rows: list[AgentRow]


class PeriodRow(TypedDict):
    """The conversations that start in the period whose first day is `period`, and the share that needs a manager."""

    period: str
    conversations: int
    needing_manager: Rate
    priority: float | None
    unanswered_questions: int
    first_response_seconds: float | None


class TrendFigures(TypedDict):
    """The share of conversations that need a manager, over time.

    Attributes:
        interval: `day`, `week` or `month`. None if the conversations have no dates.
        periods: The periods that have conversations, in order.
        verdict: `worse` or `better` if `later` differs from `earlier` with 95% confidence, and otherwise `unclear`.
            None with fewer than two periods.
        split: The first day of the later half of the periods, or None.
        earlier: The share before `split`, or None.
        later: The share from `split`, or None.
    """

    interval: str | None
    periods: list[PeriodRow]
    verdict: Literal["worse", "better", "unclear"] | None
    split: str | None
    earlier: Rate | None
    later: Rate | None


class TurnList(TypedDict):
    """The `count` of some turns, the number of conversations that have them, and the first 200 `turns`.

    Each turn has `place` (its conversation's index in the input), `conversation`, `turn` (from 1), `time`, `speaker`,
    `agent` and `text`. An unanswered turn also has its `kind`, `question` or `request`; a commitment has `due`.
    """

    count: int
    conversations: int
    turns: list[dict[str, Any]]


def compare_agents(conversations: pl.DataFrame) -> AgentFigures:
    """Rank the agents of `Analysis.conversations` by how often they turn a negative start round."""
    conversations = conversations.drop_nulls("agent")
    is_ranked = pl.col("started_negative") >= MIN_RANKED_CONVERSATIONS
    groups = aggregate_conversations(conversations, [conversations["agent"]])
    groups = groups.with_columns(bound=pl.when(is_ranked).then("turnaround_rate_low"))
    groups = groups.with_columns(rank=pl.col("bound").rank("min", descending=True))
    groups = groups.sort("rank", "conversations", descending=[False, True], nulls_last=True, maintain_order=True)
    team_rate = compute_rate(int(groups["turned_round"].sum()), int(groups["started_negative"].sum()))
    rows = []
    for group in groups.head(_MAX_LISTED_AGENTS).iter_rows(named=True):
        rate = compute_rate(group["turned_round"], group["started_negative"])
        others_rate = compute_rate(team_rate["count"] - rate["count"], team_rate["total"] - rate["total"])
        row = {name: group[name] for name in AgentRow.__annotations__ if name in group}
        comparison = _compare_rates(rate, others_rate) if group["rank"] else None
        rows.append(cast(AgentRow, row | {"turnaround": rate, "comparison": comparison}))
    return AgentFigures(count=groups.height, minimum=MIN_RANKED_CONVERSATIONS, turnaround=team_rate, rows=rows)


def select_interval(start_times: pl.Series) -> str | None:
    """Select the period of the trend from the range of `start_times`, or return None if all are null."""
    if not start_times.count():
        return None
    days = start_times.dt.epoch("d")
    day_count = cast(int, (days - days.min()).max())
    return next((interval for interval, limit in _MAX_DAYS_BY_INTERVAL.items() if day_count < limit), "month")


def compute_trend(conversations: pl.DataFrame, interval: str | None) -> TrendFigures:
    """Compute the rate of high priority in each period, and compare the later half of the periods with the earlier."""
    trend = TrendFigures(interval=interval, periods=[], verdict=None, split=None, earlier=None, later=None)
    if interval is None:
        return trend
    conversations = conversations.drop_nulls("start_time")
    groups = aggregate_conversations(conversations, [compute_periods(conversations, interval).cast(pl.String)])
    for group in groups.iter_rows(named=True):
        row = {name: group[name] for name in PeriodRow.__annotations__ if name in group}
        rate = compute_rate(group["high_priority"], group["scored"])
        trend["periods"].append(cast(PeriodRow, row | {"needing_manager": rate}))
    groups = groups.filter(pl.col("scored") > 0)
    if split_index := groups.height // 2:
        halves = (groups[:split_index], groups[split_index:])
        earlier, later = (compute_rate(int(half["high_priority"].sum()), int(half["scored"].sum())) for half in halves)
        comparison = _compare_rates(later, earlier)
        trend["verdict"] = "unclear" if comparison is None else "worse" if comparison == "above" else "better"
        trend |= {"split": groups[PERIOD_COLUMN][split_index], "earlier": earlier, "later": later}
    return trend


def list_unanswered_turns(turns: pl.DataFrame, conversations: pl.DataFrame) -> TurnList:
    """List the unanswered questions and requests of `Analysis.turns`, highest priority first."""
    selected_turns = turns.drop_nulls("unanswered").rename({"unanswered": "kind"})
    return _list_turns(selected_turns, conversations, "kind", "priority")


def list_commitments(turns: pl.DataFrame, conversations: pl.DataFrame) -> TurnList:
    """List the commitments of `Analysis.turns`, latest first."""
    return _list_turns(turns.filter("is_commitment"), conversations, "due", "time")


def compute_rate(count: int, total: int) -> Rate:
    """Compute the share that `count` is of `total`, with its interval."""
    frame = pl.DataFrame({"count": count, "total": total})
    rate, low, high = frame.select(build_rate_columns("rate", "count", "total")).row(0)
    return Rate(count=count, total=total, rate=rate, low=low, high=high)


def _compare_rates(rate: Rate, reference: Rate) -> Literal["above", "below"] | None:
    """Return on which side of `reference` `rate` is, or None if Newcombe's interval of their difference includes 0."""
    # The interval is an approximation, which calls 1 of 1 against 0 of 3 a clear difference.
    if min(rate["total"], reference["total"]) < MIN_RANKED_CONVERSATIONS:
        return None
    first, second = cast(dict[str, float], rate), cast(dict[str, float], reference)
    lower, higher = (first, second) if first["rate"] < second["rate"] else (second, first)
    if higher["rate"] - lower["rate"] <= hypot(higher["rate"] - higher["low"], lower["high"] - lower["rate"]):
        return None
    return "above" if higher is first else "below"


def _list_turns(turns: pl.DataFrame, conversations: pl.DataFrame, detail_column: str, sort_column: str) -> TurnList:
    """Build a `TurnList` with the further key `detail_column`, sorted by descending `sort_column`."""
    listed_turns = (
        turns.select("conversation_index", "conversation", "turn", "time", "speaker", "text", detail_column)
        .join(conversations.select("conversation_index", "agent", "priority"), on="conversation_index")
        .sort(sort_column, "conversation_index", "turn", descending=[True, False, False], nulls_last=True)
        .head(MAX_LISTED_TURNS)
        .drop("priority")
        .rename({"conversation_index": "place"})
    )
    text = pl.col("text").str.slice(0, _MAX_TURN_TEXT_LENGTH)
    return TurnList(
        count=turns.height,
        conversations=turns["conversation_index"].n_unique(),
        turns=listed_turns.with_columns(text, cast_to_text(listed_turns["time"])).to_dicts(),
    )
