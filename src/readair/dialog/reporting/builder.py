"""The `report` function, which combines the ranking, the other sections and the label distributions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path, PurePath
from typing import TypedDict

import polars as pl

from readair.dialog.formats import ConversationSource, ReadOptions, get_source_paths, load_transcripts
from readair.dialog.model_io import ModelPath
from readair.dialog.reporting import sections
from readair.dialog.reporting.aggregates import compute_periods, validate_interval
from readair.dialog.reporting.analysis import analyze_conversations
from readair.dialog.reporting.distributions import LabelDistribution, count_label_distribution
from readair.dialog.reporting.ranking import RankingSummary, rank_conversations, summarize_ranking
from readair.dialog.reporting.role_assignment import RoleSummary
from readair.dialog.reporting.turn_times import TimeBound, TimeRange, require_dates
from readair.dialog.tagger import Tagger
from readair.dialog.types import Names
from readair.errors import InputError, format_list, format_option
from readair.io.atomic import validate_output_path
from readair.io.conversion import cast_to_text
from readair.parallel.threads import ProgressCallback, ignore_progress
from readair.reports.dialog_html import USER_LABEL_PERCENT, ConversationView, render_report_page
from readair.reports.html import save_page

_MAX_TITLE_FILE_NAMES = 3


class ReportFigures(TypedDict):
    """The numbers of a report. `report` documents the keys."""

    title: str
    source: str
    tagged: bool
    conversations: int
    turns: int
    first_date: str | None
    last_date: str | None
    roles: RoleSummary
    attention: RankingSummary
    agents: sections.AgentFigures
    trend: sections.TrendFigures
    unanswered: sections.TurnList
    commitments: sections.TurnList
    tasks: dict[str, LabelDistribution]


@dataclass(frozen=True)
class Report:
    """The result of `report`.

    Attributes:
        figures: The dictionary that `readair dialog report --json` prints. `report` documents its keys. It covers
            every turn, even if the page omits some transcripts.
    """

    figures: ReportFigures
    _turns: pl.DataFrame = field(repr=False)
    _ranked_conversations: pl.DataFrame = field(repr=False)
    _input_paths: list[Path] = field(repr=False)

    def html(self) -> str:
        """Render the report as one offline HTML page, which includes the text of the conversations."""
        return render_report_page(self.figures, self._iter_conversation_views(), self.figures["conversations"])

    def save(self, path: str | PathLike[str]) -> None:
        """Write the HTML page atomically.

        Args:
            path: The output file, which must end with `.html` or `.htm`.

        Raises:
            InputError: `path` has another extension, is one of the inputs, or cannot be written.
        """
        validate_report_path(Path(path), self._input_paths)
        save_page(self.html(), Path(path))

    def _iter_conversation_views(self) -> Iterator[ConversationView]:
        """Yield the conversations in the order of the ranking."""
        turns = self._turns
        is_agent = turns["role"].is_in(["agent", "bot"]).fill_null(False).cast(pl.Int8)
        columns = [turns["speaker"], turns["text"], is_agent]
        for task in self.figures["tasks"]:
            percentages = (100 * turns[f"prob_{task}"]).round().cast(pl.Int8)
            columns.append(turns[f"label_{task}"])
            columns.append(percentages.set(turns[f"user_{task}"].is_not_null(), USER_LABEL_PERCENT))
        rows = pl.DataFrame(columns)
        first_turns = turns.select("conversation_index", "turn").with_row_index().filter(turn=1)
        first_row_indices = dict(first_turns.select("conversation_index", "index").iter_rows())
        ranking = self._ranked_conversations
        interval = self.figures["trend"]["interval"]
        details = ranking.select(
            "agent",
            cast_to_text(ranking["start_time"]),
            period=compute_periods(ranking, interval).cast(pl.String) if interval else None,
            priority=pl.col("priority").round(2),
        )
        conversations = ranking.select("conversation_index", "conversation", "turns").iter_rows()
        for (index, title, turn_count), detail_row in zip(conversations, details.iter_rows(), strict=True):
            iter_turns = rows.slice(first_row_indices[index], turn_count).iter_rows
            yield ConversationView(index, title, turn_count, detail_row, iter_turns)


def report(
    data: ConversationSource,
    model: Tagger | ModelPath | None = None,
    *,
    customer: Names = (),
    agent: Names = (),
    start: TimeBound = None,
    end: TimeBound = None,
    interval: str | None = None,
    retag: bool | None = None,
    labels: Names = (),
    negative: Names | None = None,
    options: ReadOptions | None = None,
    progress: ProgressCallback = ignore_progress,
) -> Report:
    """Rank conversations by priority, compare agents and periods, and list unanswered questions and commitments.

    The labels come from an input's `pred_<task>` columns. An input without them is tagged first. The non-empty cells
    of a column that is named after a task, such as `emotion`, override the predictions.

    Args:
        data: The path of a file, directory or zip archive; a polars or pandas data frame; or a list of these.
        model: A `Tagger`, or any `model` that `Tagger` accepts. By default a bundled model is selected by language.
        customer: The speakers, or values of the role column, that are customers. They override the detected roles.
        agent: The same for agents.
        start: The earliest time at which a conversation may start: a date, a datetime or an ISO 8601 string.
        end: The latest such time. A date includes that whole day.
        interval: The period of the trend: `day`, `week` or `month`. The default depends on the range of dates.
        retag: Whether to tag inputs that already have `pred_` columns. The default is true if `model` is given.
        labels: Further columns of your own labels to include as tasks.
        negative: The negative labels, each as `"label"` or `"task=label"`. The default is anger, disgust, fear,
            sadness, negative and similar labels. A turn is negative if its label for any task is.
        options: The format, columns, sheet or encoding, where detection is not enough.
        progress: Called with the number of tagged turns and the total.

    Returns:
        A `Report`. Its method `save(path)` writes an HTML page, and its dictionary `figures` has these keys:

        - `title`, `conversations`, `turns`, `first_date`, `last_date`: the input's name, size and range of dates.
        - `source`, `tagged`: a sentence on where the labels came from, and whether any input was tagged.
        - `roles`: how the roles were found, as in `Summary.roles`.
        - `attention`: the ranking, with its `rule` in words, the `negative_labels` by task, the `threshold` of
          priority, the conversation counts `needing_manager`, `with_negative_turns`, `ending_badly` and `unscored`,
          and the top 50 `conversations`. Each has `place` (its index in the input), `conversation` (its title),
          `start_time`, `agent`, `priority`, `needs_manager`, `sentiment_start`, `sentiment_end`, `turns`,
          `negative_turns`, `ends_badly`, `confidence`, `quote`, `quote_turn` and `points`.
        - `agents`: the team's `turnaround` rate, and `rows` with each agent's rate and `rank`.
        - `trend`: the share `needing_manager` in each of the `periods`, and a `verdict` on its direction.
        - `unanswered`, `commitments`: their `count`, and the first 200 `turns`.
        - `tasks`: for each task, the label `counts`; the same `by_speaker`, `by_position`, `by_date` (for each
          `period`) and `after` each previous label; and the numbers of `corrected` and `unlabelled` turns.

    Raises:
        InputError: `data` or `model` cannot be read; `customer`, `agent`, `labels` or `negative` names something that
            the input lacks; `start`, `end` or `interval` is invalid or the input has no dates; or no conversation
            starts between `start` and `end`.

    Example:
        >>> report("examples/support-team.csv").save("report.html")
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
    turns, conversations = analysis.turns, analysis.conversations
    if conversations.is_empty():
        raise InputError(
            "No conversation starts in the requested time range.",
            hint=f"Change {format_option('start')} or {format_option('end')}.",
        )
    start_times = conversations["start_time"]
    if interval:
        require_dates(start_times, "interval")
    dates = start_times.drop_nulls().sort().dt.date().cast(pl.String)
    ranking = rank_conversations(analysis)
    figures = ReportFigures(
        title=format_list((PurePath(transcript.name).name for transcript in transcripts), _MAX_TITLE_FILE_NAMES),
        source=analysis.source,
        tagged=analysis.table.tagged_input_count > 0,
        conversations=conversations.height,
        turns=turns.height,
        first_date=dates[0] if len(dates) else None,
        last_date=dates[-1] if len(dates) else None,
        roles=analysis.roles,
        attention=summarize_ranking(ranking, analysis.polarity.negative_labels),
        agents=sections.compare_agents(conversations),
        trend=sections.compute_trend(conversations, interval or sections.select_interval(start_times)),
        unanswered=sections.list_unanswered_turns(turns, conversations),
        commitments=sections.list_commitments(turns, conversations),
        tasks={task: count_label_distribution(turns, task) for task in analysis.table.tasks},
    )
    return Report(figures, turns, ranking, get_source_paths(data))


def validate_report_path(path: Path, input_paths: Sequence[Path]) -> None:
    """Raise `InputError` unless `path` is a writable HTML file that is not among `input_paths`."""
    validate_output_path(path, input_paths)
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError("a report is an HTML file.", location=path, hint="Name a file that ends with .html.")
