"""One row for each conversation, from its scored turns."""

import polars as pl

from readair.dialog.priority import Polarity, PriorityAccumulator
from readair.dialog.reporting.source_columns import merge_spellings
from readair.dialog.roles import parse_roles

SUMMARY_COLUMNS = (
    "conversation", "start_time", "agent", "turns", "sentiment_start", "sentiment_end", "sentiment_change",
    "negative_share", "unanswered_questions", "commitments", "first_response_seconds", "priority", "quote",
)  # fmt: skip
HIGH_PRIORITY = 0.6
SENTIMENT_THRESHOLD = 0.25  # A mean sentiment beyond plus or minus this is positive or negative.
MAX_QUOTE_LENGTH = 240
DECIMALS = 4

_PRIORITY_DECIMALS = 6  # More than for the other scores, so that large files have few ties.
_PART_COUNT = 3  # The start and the end are the first and the last third of the customer's turns.
_CONVERSATION = "conversation_index"


def build_conversation_table(turns: pl.DataFrame, polarity: Polarity) -> pl.DataFrame:
    """Summarize each conversation of `Analysis.turns`.

    Returns:
        One row for each conversation in input order, with `conversation_index`, `SUMMARY_COLUMNS`, `quote_turn` (the
        quote's turn number), `is_high_priority`, `started_negative` and `turned_round`. The scores are null if no turn
        of the customer has labels.
    """
    conversations = turns.group_by(_CONVERSATION, maintain_order=True).agg(
        pl.col("conversation").first(),
        start_time=pl.col("time").drop_nulls().first(),
        turns=pl.col("is_speech").sum().cast(pl.Int64),
        unanswered_questions=pl.col("unanswered").count().cast(pl.Int64),
        commitments=pl.col("is_commitment").sum().cast(pl.Int64),
    )
    scored_turns = turns.filter("is_customer", pl.col("negativity").is_not_null())
    for part in (
        _summarize_scores(scored_turns),
        _compute_priorities(scored_turns),
        _find_agents(turns),
        _compute_first_responses(turns),
    ):
        conversations = conversations.join(part, on=_CONVERSATION, how="left", maintain_order="left")
    start, end = pl.col("sentiment_start"), pl.col("sentiment_end")
    started_negative = start <= -SENTIMENT_THRESHOLD
    # Labels such as `escalate=yes` have no positive side, so the best possible ending is one that is not negative.
    has_good_ending = end >= SENTIMENT_THRESHOLD if polarity.has_positive_labels else end > -SENTIMENT_THRESHOLD
    return conversations.with_columns(
        sentiment_change=(end - start).round(DECIMALS),
        is_high_priority=pl.col("priority") >= HIGH_PRIORITY,
        started_negative=started_negative,
        turned_round=started_negative & has_good_ending,
    )


def _summarize_scores(scored_turns: pl.DataFrame) -> pl.DataFrame:
    """Compute the sentiment at the start and the end, the share of negative turns, and the quote."""
    position = pl.int_range(pl.len()).over(_CONVERSATION)
    turn_count = pl.len().over(_CONVERSATION).cast(pl.Int64)
    part_size = (turn_count + _PART_COUNT - 1) // _PART_COUNT
    quote_index = pl.col("negativity").arg_max()
    return (
        scored_turns.with_columns(is_start=position < part_size, is_end=position >= turn_count - part_size)
        .group_by(_CONVERSATION)
        .agg(
            sentiment_start=pl.col("sentiment").filter("is_start").mean().round(DECIMALS),
            sentiment_end=pl.col("sentiment").filter("is_end").mean().round(DECIMALS),
            negative_share=pl.col("is_negative").mean().round(DECIMALS),
            quote=pl.col("text").get(quote_index),
            quote_turn=pl.col("turn").get(quote_index),
        )
        .with_columns(pl.col("quote").str.slice(0, MAX_QUOTE_LENGTH))
    )


def _compute_priorities(scored_turns: pl.DataFrame) -> pl.DataFrame:
    """Pass each conversation's turns through a `PriorityAccumulator`, as a live session does."""
    accumulators: dict[int, PriorityAccumulator] = {}
    for index, negativity, positivity in scored_turns.select(_CONVERSATION, "negativity", "positivity").iter_rows():
        if index not in accumulators:
            accumulators[index] = PriorityAccumulator()
        accumulators[index].add_scores(negativity, positivity)
    priorities = pl.Series("priority", [accumulator.priority for accumulator in accumulators.values()], pl.Float64)
    return pl.DataFrame([pl.Series(_CONVERSATION, list(accumulators), pl.Int64), priorities.round(_PRIORITY_DECIMALS)])


def _find_agents(turns: pl.DataFrame) -> pl.DataFrame:
    """Name the agent with the most turns, the later one in a tie, and a person in preference to a bot.

    A column of agent names replaces a speaker that is missing or is only a role, such as `agent`.
    """
    speakers = (
        turns.filter(pl.col("role").is_in(["agent", "bot"]))
        .group_by(_CONVERSATION, "speaker")
        .agg(is_person=(pl.col("role") == "agent").any(), turn_count=pl.len(), last_turn=pl.col("turn").max())
        .sort("is_person", "turn_count", "last_turn")
        .unique(_CONVERSATION, keep="last")
    )
    speakers = speakers.with_columns(is_generic=parse_roles(speakers["speaker"]).is_not_null())
    names = turns.group_by(_CONVERSATION).agg(pl.col("agent_name").drop_nulls().last())
    agent = pl.coalesce(pl.when(~pl.col("is_generic")).then("speaker"), "agent_name", "speaker")
    agents = names.join(speakers, on=_CONVERSATION, how="left").select(_CONVERSATION, agent=agent).sort(_CONVERSATION)
    return agents.with_columns(merge_spellings(agents["agent"]))


def _compute_first_responses(turns: pl.DataFrame) -> pl.DataFrame:
    """Compute the seconds from the customer's first turn to a person's first reply, or else to a bot's."""
    seconds, role = pl.col("seconds"), pl.col("role")
    opening = pl.col("turn", "speaker", "seconds").filter("is_customer").first().over(_CONVERSATION)
    turns = turns.select(
        _CONVERSATION, "turn", "speaker", "role", "seconds", "is_agent", opening.name.prefix("opening_")
    )
    is_other_side = role.is_not_null() | (pl.col("speaker") != pl.col("opening_speaker"))
    # One timestamp on every turn is the time of the ticket, not of its turns.
    has_turn_times = (seconds.max() > seconds.min()).over(_CONVERSATION)
    delay = (seconds - pl.col("opening_seconds")).round(3)
    return (
        turns.filter("is_agent", is_other_side, pl.col("turn") > pl.col("opening_turn"), has_turn_times)
        .sort(role.eq_missing("bot"), "turn")
        .unique(_CONVERSATION, keep="first")
        .select(_CONVERSATION, first_response_seconds=pl.when(delay >= 0).then(delay))
    )
