"""The `summarize` function: one row for each conversation, and aggregates of those rows."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from readair.dialog.formats import ConversationSource, ReadOptions, load_transcripts
from readair.dialog.formats.columns import find_column
from readair.dialog.model_io import ModelPath
from readair.dialog.reporting.aggregates import (
    AGGREGATE_COLUMNS,
    PERIOD_COLUMN,
    aggregate_conversations,
    compute_periods,
    validate_interval,
)
from readair.dialog.reporting.analysis import analyze_conversations
from readair.dialog.reporting.conversation_table import SUMMARY_COLUMNS
from readair.dialog.reporting.role_assignment import RoleSummary
from readair.dialog.reporting.source_columns import merge_spellings, select_constant_columns
from readair.dialog.reporting.turn_times import TimeBound, TimeRange, require_dates
from readair.dialog.tagger import Tagger
from readair.dialog.types import Names, list_names
from readair.errors import InputError, format_count, format_option, format_quoted_list
from readair.io.conversion import cast_to_text
from readair.parallel.threads import ProgressCallback, ignore_progress

logger = logging.getLogger(__name__)

_GROUPABLE_SUMMARY_COLUMNS = ("agent", "conversation")
_RESERVED_NAMES = frozenset((*SUMMARY_COLUMNS, *AGGREGATE_COLUMNS, PERIOD_COLUMN))


@dataclass(frozen=True)
class Summary:
    """The result of `summarize`.

    Attributes:
        frame: The table that `readair dialog summarize` writes: the aggregates if `group_by` or `interval` was given,
            and otherwise `conversations`.
        conversations: One row for each conversation, in input order.
        roles: How the roles were found: a `description`, the number of turns for each of the `methods`, and the number
            of `conversations_without_roles`.
        source: A sentence on where the labels came from.
    """

    frame: pl.DataFrame
    conversations: pl.DataFrame = field(repr=False)
    roles: RoleSummary
    source: str
    _scored_conversations: pl.DataFrame = field(repr=False)

    @property
    def quote_positions(self) -> pl.DataFrame:
        """For each row of `conversations`, its `conversation_index` in the input and its 1-based `quote_turn`."""
        return self._scored_conversations.select("conversation_index", "quote_turn")

    def aggregate(self, group_by: Names = (), interval: str | None = None) -> pl.DataFrame:
        """Aggregate the conversations, without reading or tagging them again.

        Args:
            group_by: The columns to group by: `agent`, or columns of the input that are constant in a conversation.
            interval: `day`, `week` or `month`. It adds the key `period`, the first day of the conversation's period.

        Returns:
            One row for each group, or one row in all without arguments. After the keys come `conversations`; the sums
            of `turns`, `unanswered_questions` and `commitments`; the means of the scores and of the input's numeric
            columns; the median `first_response_seconds`; `high_priority_rate` (`high_priority` of `scored`); and
            `turnaround_rate` (`turned_round` of `started_negative`). Each rate has a 95% interval, `_low` to `_high`.

        Raises:
            InputError: A column is missing or varies within conversations, or `interval` is unknown or lacks dates.
        """
        validate_interval(interval)
        source_columns = self.conversations.get_columns()[len(SUMMARY_COLUMNS) :]
        candidates = pl.DataFrame([*self.conversations.select(_GROUPABLE_SUMMARY_COLUMNS), *source_columns])
        keys = {}
        if interval:
            if self.conversations.height:
                require_dates(self.conversations["start_time"], "interval")
            keys[PERIOD_COLUMN] = compute_periods(self.conversations, interval)
        for name in list_names(group_by):
            key = find_column(candidates, [name, f"source_{name}"])
            if key is None:
                raise InputError(
                    f"There is no column {name!r} that is constant in each conversation.",
                    hint=f"Set {format_option('group_by')} to one of {format_quoted_list(candidates.columns)}.",
                )
            keys[key.name] = key if key.name == "conversation" else merge_spellings(key)
        other_columns = [column for column in source_columns if column.name not in keys]
        return aggregate_conversations(self._scored_conversations, list(keys.values()), other_columns)


def summarize(
    data: ConversationSource,
    model: Tagger | ModelPath | None = None,
    *,
    customer: Names = (),
    agent: Names = (),
    start: TimeBound = None,
    end: TimeBound = None,
    group_by: Names = (),
    interval: str | None = None,
    retag: bool | None = None,
    labels: Names = (),
    negative: Names | None = None,
    options: ReadOptions | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Summary:
    """Summarize each conversation from the customer's side, and optionally aggregate the summaries.

    The labels come from an input's `pred_<task>` columns. An input without them is tagged first. The non-empty cells
    of a column that is named after a task, such as `emotion`, override the predictions.

    Args:
        data: The path of a file, directory or zip archive; a polars or pandas data frame; or a list of these.
        model: A `Tagger`, or any `model` that `Tagger` accepts. By default a bundled model is selected by language.
        customer: The speakers, or values of the role column, that are customers. They override the detected roles.
        agent: The same for agents.
        start: The earliest time at which a conversation may start: a date, a datetime or an ISO 8601 string.
        end: The latest such time. A date includes that whole day.
        group_by: The columns to aggregate by, as for `Summary.aggregate`.
        interval: The period to aggregate by: `day`, `week` or `month`.
        retag: Whether to tag inputs that already have `pred_` columns. The default is true if `model` is given.
        labels: Further columns of your own labels to include as tasks.
        negative: The negative labels, each as `"label"` or `"task=label"`. The default is anger, disgust, fear,
            sadness, negative and similar labels.
        options: The format, columns, sheet or encoding, where detection is not enough.
        progress: Called with the number of tagged turns and the total.

    Returns:
        A `Summary`. Its table `conversations` has the columns `conversation`, `start_time`, `agent`, `turns`,
        `sentiment_start`, `sentiment_end`, `sentiment_change`, `negative_share`, `unanswered_questions`,
        `commitments`, `first_response_seconds`, `priority` (0 to 1, higher is worse) and `quote`, and then the input's
        columns that are constant in a conversation. docs/summaries.md defines them.

    Raises:
        InputError: `data` or `model` cannot be read; `customer`, `agent`, `labels`, `negative` or `group_by` names
            something that the input lacks; or `start`, `end` or `interval` is invalid or the input has no dates.

    Example:
        >>> summary = summarize("examples/support-team.csv")
        >>> worst = summary.conversations.top_k(5, by="priority")
        >>> by_agent = summary.aggregate("agent")
    """
    time_range = TimeRange.parse(start, end)
    validate_interval(interval)
    transcripts = load_transcripts(data, options)
    analysis = analyze_conversations(
        transcripts,
        model,
        retag=retag,
        labels=labels,
        negative=negative,
        customer=customer,
        agent=agent,
        time_range=time_range,
        options=options,
        progress=progress,
    )
    scored = analysis.conversations
    _warn_of_missing_scores(scored, has_negative_labels=bool(analysis.polarity.negative_labels))
    source_columns = select_constant_columns(
        transcripts, analysis.table.turns["conversation_index"], analysis.table.tasks
    )
    source_columns = [column.gather(scored["conversation_index"]) for column in source_columns]
    conversations = _append_source_columns(scored.select(SUMMARY_COLUMNS), source_columns)
    summary = Summary(conversations, conversations, analysis.roles, analysis.source, scored)
    return replace(summary, frame=summary.aggregate(group_by, interval)) if group_by or interval else summary


def _warn_of_missing_scores(conversations: pl.DataFrame, *, has_negative_labels: bool) -> None:
    """Log why the summary has no rows, or rows without a priority."""
    if conversations.is_empty():
        logger.warning("No conversation starts in the requested time range.")
    elif not has_negative_labels:
        logger.warning("No label is known to be negative, so the scores are empty. Set %s.", format_option("negative"))
    elif unscored_count := conversations["priority"].null_count():
        logger.warning(
            "The scores are empty for %s in which no turn of the customer has labels.",
            format_count(unscored_count, "conversation"),
        )


def _append_source_columns(conversations: pl.DataFrame, columns: Sequence[pl.Series]) -> pl.DataFrame:
    """Append `columns`. A name that an output column has, such as `priority`, gets the prefix `source_`."""
    for column in columns:
        name = column.name.strip()
        if name.casefold() == "agent" and cast_to_text(column).equals(conversations["agent"]):
            continue
        while name.casefold() in _RESERVED_NAMES or name in conversations.columns:
            name = f"source_{name}"
        conversations = conversations.hstack([column.alias(name)])
    return conversations
