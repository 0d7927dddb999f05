"""Ranking of conversations by priority, or by low confidence if no label is negative."""

from collections.abc import Mapping, Sequence
from typing import TypedDict, cast

import polars as pl

from readair.dialog.labels import POSITIVE_LABELS
from readair.dialog.reporting.analysis import Analysis
from readair.dialog.reporting.conversation_table import DECIMALS, HIGH_PRIORITY, MAX_QUOTE_LENGTH
from readair.errors import format_list, format_option
from readair.io.conversion import cast_to_text

_MAX_NEGATIVE_TURN_POINTS = 5
_BAD_ENDING_POINTS = 3
_ENDING_TURN_COUNT = 3
_MAX_LISTED_CONVERSATIONS = 50


class RankedConversation(TypedDict):
    """One conversation of the ranking. Its labels and scores are those of the customer's turns.

    Attributes:
        place: The conversation's index in the input, from 0.
        conversation: Its title.
        start_time: The time of its first turn in ISO 8601, or None.
        agent: Its main agent, or None.
        priority: The score that the ranking sorts by, from 0 to 1. None if no label is negative.
        needs_manager: Whether `priority` is at least the threshold.
        sentiment_start: The sentiment of the first third of the customer's turns, from -1 to 1, or None.
        sentiment_end: The same for the last third.
        turns: The number of turns of all speakers.
        negative_turns: The number of turns with a negative label for any task.
        ends_badly: Whether one of the three turns up to the customer's last is negative, and no positive one follows.
        confidence: The mean confidence of the labels, or None if the input has no probabilities.
        quote: The start of the most negative turn, or of the least confident turn if no label is negative.
        quote_turn: The number of that turn, from 1.
        points: 1 for each negative turn up to 5, and 3 for a bad ending.
    """

    place: int
    conversation: str
    start_time: str | None
    agent: str | None
    priority: float | None
    needs_manager: bool
    sentiment_start: float | None
    sentiment_end: float | None
    turns: int
    negative_turns: int
    ends_badly: bool
    confidence: float | None
    quote: str
    quote_turn: int
    points: int


class RankingSummary(TypedDict):
    """The ranking of a report.

    Attributes:
        rule: A description of the ranking rule.
        negative_labels: The negative labels of each task that has any.
        threshold: The priority from which a conversation needs a manager.
        needing_manager: The number of such conversations.
        with_negative_turns: The number of conversations with a negative turn of the customer.
        ending_badly: The number of conversations with a bad ending.
        unscored: The number of conversations without a priority.
        conversations: The first 50 conversations of the ranking.
    """

    rule: str
    negative_labels: dict[str, list[str]]
    threshold: float
    needing_manager: int
    with_negative_turns: int
    ending_badly: int
    unscored: int
    conversations: list[RankedConversation]


def rank_conversations(analysis: Analysis) -> pl.DataFrame:
    """Sort `analysis.conversations`, highest rank first, and add the other keys of `RankedConversation`."""
    last_negative_turn = pl.col("turn").filter("is_negative").max().fill_null(0)
    last_positive_turn = pl.col("turn").filter("is_positive").max().fill_null(0)
    has_negative_ending = last_negative_turn + _ENDING_TURN_COUNT > pl.col("turn").max()
    least_confident_index = pl.col("confidence").fill_null(1).arg_min()
    label_counts = (
        _select_customer_turns(analysis)
        .group_by("conversation_index")
        .agg(
            negative_turns=pl.col("is_negative").sum(),
            # The two are equal for a turn that is negative for one task and positive for another.
            ends_badly=(last_negative_turn > 0) & has_negative_ending & (last_negative_turn >= last_positive_turn),
            confidence=pl.col("confidence").mean().round(DECIMALS),
            uncertain_text=pl.col("text").get(least_confident_index),
            uncertain_turn=pl.col("turn").get(least_confident_index),
        )
    )
    conversations = analysis.conversations.join(label_counts, on="conversation_index", how="left").with_columns(
        pl.col("negative_turns").fill_null(0),
        pl.col("ends_badly").fill_null(False),
        place="conversation_index",
        needs_manager=pl.col("is_high_priority").fill_null(False),
        quote=pl.coalesce("quote", pl.col("uncertain_text").str.slice(0, MAX_QUOTE_LENGTH), pl.lit("")),
        quote_turn=pl.coalesce("quote_turn", "uncertain_turn", 1),
    )
    negative_turn_points = pl.col("negative_turns").clip(0, _MAX_NEGATIVE_TURN_POINTS)
    conversations = conversations.with_columns(points=negative_turn_points + _BAD_ENDING_POINTS * pl.col("ends_badly"))
    sort_key = -pl.col("priority") if analysis.polarity.negative_labels else pl.col("confidence")
    return conversations.sort(sort_key, "conversation_index", nulls_last=True)


def summarize_ranking(conversations: pl.DataFrame, negative_labels: dict[str, list[str]]) -> RankingSummary:
    """Summarize the result of `rank_conversations`. If any label is negative, calm conversations are not listed."""
    is_listed = pl.col("needs_manager") | (pl.col("negative_turns") > 0)
    candidates = conversations.filter(is_listed) if negative_labels else conversations
    top_conversations = (
        candidates.head(_MAX_LISTED_CONVERSATIONS)
        .select(*RankedConversation.__annotations__)
        .with_columns(cast_to_text(candidates["start_time"].head(_MAX_LISTED_CONVERSATIONS)))
    )
    return RankingSummary(
        rule=_describe_rule(negative_labels),
        negative_labels=negative_labels,
        threshold=HIGH_PRIORITY,
        needing_manager=int(conversations["needs_manager"].sum()),
        with_negative_turns=int((conversations["negative_turns"] > 0).sum()),
        ending_badly=int(conversations["ends_badly"].sum()),
        unscored=conversations["priority"].null_count(),
        conversations=cast(list[RankedConversation], top_conversations.to_dicts()),
    )


def _select_customer_turns(analysis: Analysis) -> pl.DataFrame:
    """Select the customer's turns, with `is_positive` and `confidence`, the lowest of the tasks that rank."""
    turns = analysis.turns.filter("is_customer")
    tasks = analysis.table.tasks
    # Columns are passed as series, because `pl.col` would read some task names as regular expressions.
    confidences = [
        pl.when(turns[f"user_{task}"].is_null()).then(turns[f"prob_{task}"]).otherwise(1.0)
        for task in analysis.polarity.negative_labels or tasks
    ]
    positive_masks = [pl.lit(turns[f"label_{task}"].str.to_lowercase().is_in(POSITIVE_LABELS)) for task in tasks]
    return turns.select(
        "conversation_index",
        "turn",
        "text",
        is_negative=pl.col("is_negative").fill_null(False),
        is_positive=pl.any_horizontal(positive_masks).fill_null(False),
        confidence=pl.min_horizontal(confidences),
    )


def _describe_rule(negative_labels: Mapping[str, Sequence[str]]) -> str:
    """Describe the rule that `rank_conversations` applies with `negative_labels`."""
    if not negative_labels:
        return (
            "None of these labels is known to be negative, so the conversations with the least certain labels come "
            f"first. To rank by your own labels, name them with {format_option('negative')}."
        )
    label_list = format_list(label for labels in negative_labels.values() for label in labels)
    return (
        "Priority runs from 0 to 1. It combines the customer's most negative turn with the average of all their turns, "
        f"in which later turns weigh more. The negative labels are {label_list}."
    )
