"""Find the questions and requests that got no answer, and the commitments that agents made.

The dialogue act decides first. Phrases then separate what one act label covers: a commissive turn may be a
promise or a refusal, and an inform turn may be an answer or a sign-off.
"""

from collections.abc import Iterable

import polars as pl

from readair.dialog.reporting.follow_up_phrases import build_courtesy_pattern, build_phrase_pattern

_ACT_TASK = "act"
_QUESTION_LABELS = ("question",)
_REQUEST_LABELS = ("directive", "request")
_COMMITMENT_LABELS = ("commissive", "commitment", "promise")

_MAX_COURTESY_CHARACTERS = 300


def find_follow_ups(turns: pl.DataFrame, tasks: Iterable[str]) -> pl.DataFrame:
    """Mark the unanswered questions and the commitments.

    Args:
        turns: The result of `TurnTable.merge_labels`, with the columns of `assign_roles`.
        tasks: The task names. Without a task `act`, or for a turn without an act, the text alone decides.

    Returns:
        One row for each turn, with `unanswered` (`question`, `request` or null), `is_commitment`, and `due`: the
        words of a commitment that say when, or null.
    """
    act_task = next((task for task in tasks if task.casefold() == _ACT_TASK), None)
    frame = turns.select(
        "conversation_index",
        "turn",
        "speaker",
        "role",
        "is_customer",
        "is_agent",
        text=pl.col("text").str.normalize("NFKC").str.replace_all("’", "'", literal=True),
        act=turns[f"label_{act_task}"].str.to_lowercase() if act_task else pl.lit(None, pl.String),
        is_user_act=turns[f"user_{act_task}"].is_not_null() if act_task else pl.lit(False),
    )
    short_text = pl.when(pl.col("text").str.len_chars() <= _MAX_COURTESY_CHARACTERS).then("text")
    frame = frame.with_columns(is_courtesy=short_text.str.contains(build_courtesy_pattern()).fill_null(False))
    frame = frame.with_columns(unanswered=_build_unanswered_kind(), is_commitment=_build_commitment_mask())
    # A time before the promise belongs to another statement, as in `It left today. I'll call you tomorrow`.
    text = pl.when("is_commitment").then("text")
    promise_text = text.str.extract(f"(?:{build_phrase_pattern('promise', 'future')})(?s:.*)", 0).fill_null(text)
    due_groups = promise_text.str.extract_groups(build_phrase_pattern("due")).struct.unnest()
    return frame.select("unanswered", "is_commitment", due=pl.coalesce(due_groups))


def _build_unanswered_kind() -> pl.Expr:
    """Build the kind of each customer's question or request after which the other side gives no reply."""
    act, turn, speaker = pl.col("act"), pl.col("turn"), pl.col("speaker")
    has_question_mark = pl.col("text").str.contains(r"[?]\W*$")
    kind = (
        pl.when(act.is_in(_QUESTION_LABELS).fill_null(has_question_mark))
        .then(pl.lit("question"))
        .when(act.is_in(_REQUEST_LABELS))
        .then(pl.lit("request"))
    )
    is_reply = pl.col("is_agent") & ~pl.col("is_courtesy")
    last_reply_turn = turn.filter(is_reply).max().over("conversation_index")
    # Without roles, the last speaker who replies cannot answer their own question.
    last_replier = speaker.filter(is_reply).last().over("conversation_index")
    is_last_replier = pl.col("role").is_null() & (speaker == last_replier).fill_null(False)
    last_other_reply_turn = pl.when(is_reply & ~is_last_replier).then(turn).max().over("conversation_index")
    is_answered = turn < pl.when(is_last_replier).then(last_other_reply_turn).otherwise(last_reply_turn).fill_null(0)
    return pl.when(pl.col("is_customer"), ~pl.col("is_courtesy"), ~is_answered).then(kind)


def _build_commitment_mask() -> pl.Expr:
    """Build the mask of agents' turns that promise an action."""
    text = pl.when("is_agent").then("text").str.replace_all(build_phrase_pattern("false_future"), " cannot ")
    is_refused_or_done = text.str.contains(build_phrase_pattern("refusal", "completed"))
    is_commissive = pl.col("act").is_in(_COMMITMENT_LABELS).fill_null(False)
    has_future_tense = text.str.contains(build_phrase_pattern("promise", "future"))
    is_labeled_promise = is_commissive & (has_future_tense | ~is_refused_or_done)
    # A turn with a promise and a question has the act `question`, so an explicit promise counts under any prediction.
    is_explicit_promise = text.str.contains(build_phrase_pattern("promise")) & ~pl.col("is_user_act")
    return (pl.col("is_agent") & ~pl.col("is_courtesy") & (is_labeled_promise | is_explicit_promise)).fill_null(False)
