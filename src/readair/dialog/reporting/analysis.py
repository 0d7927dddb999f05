"""The scored turns and conversations from which both summaries and reports are built."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import polars as pl

from readair.dialog.formats import ReadOptions, Transcript
from readair.dialog.formats.columns import find_column, normalize_identifiers
from readair.dialog.model_io import ModelPath
from readair.dialog.priority import Polarity
from readair.dialog.reporting.conversation_table import build_conversation_table
from readair.dialog.reporting.follow_ups import find_follow_ups
from readair.dialog.reporting.label_probabilities import build_probabilities, list_task_labels
from readair.dialog.reporting.role_assignment import RoleSummary, assign_roles, summarize_roles
from readair.dialog.reporting.source_columns import read_agent_names
from readair.dialog.reporting.turn_table import TurnTable, build_turn_table
from readair.dialog.reporting.turn_times import TimeRange, read_turn_times, require_dates
from readair.dialog.tagger import Tagger, resolve_tagger
from readair.dialog.types import Names, list_names
from readair.errors import InputError, format_count, format_option, format_quoted_list
from readair.parallel.threads import ProgressCallback

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Analysis:
    """The result of `analyze_conversations`.

    Attributes:
        turns: The turns of the selected conversations: the columns of `TurnTable.merge_labels`, `assign_roles` and
            `find_follow_ups`; `time`, `day` and `seconds`; and the scores `negativity`, `positivity`, `sentiment` and
            `is_negative`, which are null for a turn without labels.
        conversations: The result of `build_conversation_table` for those turns.
        table: The turns of all conversations, including those outside the time range.
        polarity: The negative and positive labels.
        roles: How the roles were found.
        source: A sentence on where the labels came from.
    """

    turns: pl.DataFrame
    conversations: pl.DataFrame
    table: TurnTable
    polarity: Polarity
    roles: RoleSummary
    source: str


def analyze_conversations(
    transcripts: Sequence[Transcript],
    model: Tagger | ModelPath | None,
    *,
    retag: bool | None,
    labels: Names,
    negative: Names | None,
    customer: Names,
    agent: Names,
    time_range: TimeRange,
    options: ReadOptions | None,
    progress: ProgressCallback,
) -> Analysis:
    """Find roles, tag the inputs that have no predictions, and score the conversations that start in `time_range`.

    `readair.dialog.summarize` documents the arguments. The roles and the source of the labels are logged.
    """
    # Invalid roles and times are reported before the slow tagging.
    context = _build_turn_context(transcripts, options.date_order if options else None)
    context = context.hstack(assign_roles(context, list_names(customer), list_names(agent)))
    _validate_role_column(context, options)
    if time_range.is_bounded:
        require_dates(context["time"], "start" if time_range.start else "end")
    start_times = context.select(pl.col("time").drop_nulls().first().over("conversation_index")).to_series()
    is_selected = time_range.contains(start_times)

    get_tagger = cache(partial(resolve_tagger, model))
    table = build_turn_table(
        transcripts if is_selected.all() else _clear_unselected_texts(transcripts, is_selected),
        get_tagger,
        retag=model is not None if retag is None else retag,
        labels=[*list_names(labels), *_find_negative_columns(transcripts, negative)],
        progress=progress,
    )
    task_labels = list_task_labels(table)
    polarity = Polarity(task_labels, None if negative is None else list_names(negative))
    turns = table.merge_labels().hstack(context.drop("conversation_index", "speaker"))
    turns = turns.hstack(_score_turns(table, turns, task_labels, polarity)).filter(is_selected)
    # A row without text, such as a spreadsheet's total, is no conversation, and its numbers must not enter the means.
    turns = turns.filter((pl.col("text").str.strip_chars() != "").any().over("conversation_index"))
    turns = turns.hstack(find_follow_ups(turns, table.tasks))

    role_columns = dict.fromkeys(transcript.description.fields.get("role") for transcript in transcripts)
    roles = summarize_roles(turns if turns.height else context, list(filter(None, role_columns)))
    source = _describe_label_source(table, get_tagger, sum(turns[f"user_{task}"].count() for task in table.tasks))
    logger.info("%s", source)
    logger.info("%s", roles["description"])
    if not roles["methods"] and context["speaker"].count():
        logger.info("To score a customer alone, set %s or %s.", format_option("customer"), format_option("agent"))
    return Analysis(turns, build_conversation_table(turns, polarity), table, polarity, roles, source)


def _build_turn_context(transcripts: Sequence[Transcript], date_order: str | None) -> pl.DataFrame:
    """Build the input of `assign_roles`, with the times and `agent_name`, in the order of `TurnTable.turns`."""
    frames = []
    for transcript in transcripts:
        store = transcript.conversations
        role_names = transcript.role_names
        columns = {
            "speaker": store.speakers,
            "role_name": None if role_names is None else normalize_identifiers(role_names),
            "source_role": None if role_names is None else transcript.roles,
            "agent_name": read_agent_names(transcript),
        }
        frame = pl.DataFrame(columns).cast(pl.String).hstack(read_turn_times(transcript, date_order))
        frame = frame.with_columns(day=pl.col("time").dt.date(), is_speech=store.texts.str.contains(r"\S"))
        frames.append(frame[store.order])
    turn_counts = np.concat([np.diff([*item.conversations.starts, item.frame.height]) for item in transcripts])
    return pl.concat(frames).with_columns(conversation_index=np.repeat(np.arange(len(turn_counts)), turn_counts))


def _find_negative_columns(transcripts: Sequence[Transcript], negative: Names | None) -> list[str]:
    """List each task that `negative` names as `task=label`, and that is a column of some input."""
    tasks = [name.partition("=")[0].strip() for name in list_names(negative or ()) if "=" in name]
    return [task for task in tasks if any(find_column(item.frame, [task]) is not None for item in transcripts)]


def _validate_role_column(context: pl.DataFrame, options: ReadOptions | None) -> None:
    """Raise `InputError` if the role column that the user named gave no role."""
    if options is None or options.role_column in (None, "none"):
        return
    if not context["role_method"].is_in(["override", "column"]).any():
        values = context["role_name"].drop_nulls().unique(maintain_order=True)
        raise InputError(
            f"The role column {options.role_column!r} has no usual name of a role"
            + (f", only {format_quoted_list(values)}." if len(values) else "."),
            hint=f"Set {format_option('customer')} to the value that marks the customer.",
        )


def _clear_unselected_texts(transcripts: Sequence[Transcript], is_selected: pl.Series) -> list[Transcript]:
    """Empty the turns that are not selected, so that the tagger skips them."""
    results = []
    offset = 0
    for transcript in transcripts:
        store = transcript.conversations
        is_row_selected = is_selected.slice(offset, len(store.order)).gather(store.order.arg_sort())
        results.append(replace(transcript, conversations=replace(store, texts=store.texts.set(~is_row_selected, ""))))
        offset += len(store.order)
    return results


def _score_turns(
    table: TurnTable, turns: pl.DataFrame, task_labels: dict[str, list[str]], polarity: Polarity
) -> pl.DataFrame:
    """Build the columns `negativity`, `positivity`, `sentiment` and `is_negative`."""
    probabilities = {task: build_probabilities(table, task, task_labels[task]) for task in polarity.negative_labels}
    negativity, positivity = polarity.score_turns(probabilities, turns.height)
    sentiment = polarity.compute_sentiment(probabilities, turns.height)
    scores = pl.DataFrame(
        {"negativity": negativity, "positivity": positivity, "sentiment": sentiment}, nan_to_null=True
    )
    masks = [turns[f"label_{task}"].is_in(labels).fill_null(False) for task, labels in polarity.negative_labels.items()]
    is_negative = pl.any_horizontal(False, *masks)
    return scores.with_columns(is_negative=pl.when(pl.col("negativity").is_not_null()).then(is_negative))


def _describe_label_source(table: TurnTable, get_tagger: Callable[[], Tagger], user_label_count: int) -> str:
    """Describe where the labels came from."""
    if not table.tagged_input_count:
        description = "The labels are those of the pred_ columns."
    elif table.tagged_input_count == table.input_count:
        description = f"The turns were tagged by {get_tagger().name}."
    else:
        description = (
            f"{table.tagged_input_count:,} of the {table.input_count:,} files were tagged by {get_tagger().name}. "
            "The others have pred_ columns."
        )
    if user_label_count:
        description += f" The predictions are overridden by {format_count(user_label_count, 'label')} of your own."
    return description
