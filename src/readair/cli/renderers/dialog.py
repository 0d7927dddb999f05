"""Terminal rendering of the scores and statistics of the `dialog` commands."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, cast

from rich.console import Console
from rich.table import Table
from rich.text import Text

from readair.cli.console import create_literal_text, create_table
from readair.dialog.metrics import METRIC_NAMES
from readair.errors import format_count

if TYPE_CHECKING:
    from readair.dialog.dataset_stats import DatasetStats, LengthDistribution
    from readair.dialog.evaluation import EvaluationReport, TaskReport

_BASELINE_TITLES = {"majority": "Majority", "question_mark": "“?” rule"}
_MAX_CONFUSION_ROWS = 12
_BOX_PLOT_WIDTH = 60
# DailyDialog has six emotions besides neutral, and its literature calls their accuracy "six-way".
_SIX_WAY_LABEL_COUNT = 6


def render_scores(report: EvaluationReport, title: str | None = None) -> None:
    """Print each task's scores with their intervals and baselines, under `title` or else the name of the split."""
    console = Console()
    title = title or (report["split"] and f"{report['split'].capitalize()} split")
    prefix = f"{title}: " if title else ""
    console.print(create_literal_text(f"{prefix}{_format_size(report)}, context {report['context']}\n"))
    console.print(_build_score_table(report))
    notes = [f"Intervals resample {report['resampled']}."]
    if any("accuracy_without_neutral" in task_report for task_report in report["tasks"].values()):
        notes.append("Micro-F1 and n-way accuracy exclude the neutral label.")
    if "without_near_copies" in report:
        notes.append(f"“No copies” excludes {report['near_copies']:,} near duplicates of training conversations.")
    console.print(Text("\n" + "\n".join(notes), "dim"))


def render_evaluation(report: EvaluationReport) -> None:
    """Print the scores, and then each task's per-label scores and confusion matrix."""
    render_scores(report)
    console = Console()
    for task, task_report in report["tasks"].items():
        table = create_table(task, "Precision", "Recall", "F1", "Turns")
        for label, scores in task_report["labels"].items():
            percentages = map(format_percentage, (scores["precision"], scores["recall"], scores["f1"]))
            table.add_row(create_literal_text(label), *percentages, f"{scores['turns']:,}")
        console.print("", table, Text(f"Expected calibration error: {task_report['calibration_error']:.3f}\n", "dim"))
        labels = list(task_report["labels"])
        build_table = _build_confusion_matrix if len(labels) <= _MAX_CONFUSION_ROWS else _build_confusion_list
        console.print(build_table(labels, task_report["confusion"]))


def render_stats(stats: DatasetStats) -> None:
    """Print the length distributions as a table and as box plots, and then each task's label counts."""
    console = Console()
    empty_turns = f", {stats['empty_turns']:,} of them empty" if stats["empty_turns"] else ""
    console.print(Text(f"{_format_size(stats)}{empty_turns}\n"))
    distributions = {
        "turns per conversation": stats["turns_per_conversation"],
        "tokens per turn": stats["tokens_per_turn"],
    }
    length_table = create_table("", "Mean", "Min", "Q1", "Median", "Q3", "Max")
    for title, lengths in distributions.items():
        quantiles = (lengths["min"], lengths["q1"], lengths["median"], lengths["q3"], lengths["max"])
        length_table.add_row(title, f"{lengths['mean']:,.2f}", *(f"{quantile:,g}" for quantile in quantiles))
    console.print(length_table)
    for title, lengths in distributions.items():
        console.print(Text(f"\n{title}\n{_format_box_plot(lengths)}"))
    for task, counts in stats["labels"].items():
        total_count = sum(counts.values())
        label_table = create_table(task, "Turns", "Share")
        for label, count in counts.items():
            label_table.add_row(create_literal_text(label), f"{count:,}", f"{format_percentage(count / total_count)}%")
        console.print("", label_table)


def _build_score_table(report: EvaluationReport) -> Table:
    """Build a table with one row per task and metric, and one for ALLACC."""
    baseline_names = list(report["allacc_baselines"])
    deduplicated = report.get("without_near_copies")
    headers = [_BASELINE_TITLES[name] for name in baseline_names]
    if deduplicated:
        headers.append("No copies")
    table = create_table("Score", "Model", "95% interval", *headers)
    for task, task_report in report["tasks"].items():
        baselines = task_report["baselines"]
        for metric, interval in task_report["intervals"].items():
            if metric == "micro_f1" and "accuracy_without_neutral" not in task_report:
                continue  # Without a neutral label, micro-F1 equals accuracy.
            other_scores = [baselines[name][metric] if name in baselines else None for name in baseline_names]
            if deduplicated:
                other_scores.append(deduplicated["tasks"][task][metric])
            # Every key of `intervals` is also the key of a score.
            score = cast(Mapping[str, float], task_report)[metric]
            _add_score_row(table, f"{task} {_format_metric_name(metric, task_report)}", score, interval, other_scores)
    other_scores = list(report["allacc_baselines"].values())
    if deduplicated:
        other_scores.append(deduplicated["allacc"])
    _add_score_row(table, "ALLACC", report["allacc"], report["allacc_interval"], other_scores)
    return table


def _add_score_row(
    table: Table, title: str, score: float, interval: Sequence[float], other_scores: Sequence[float | None]
) -> None:
    """Add the model's score and interval to `table`, followed by `other_scores`, in which None is an empty cell."""
    table.add_row(
        create_literal_text(title),
        Text(format_percentage(score), "bold"),
        " to ".join(map(format_percentage, interval)),
        *("" if other_score is None else format_percentage(other_score) for other_score in other_scores),
    )


def _build_confusion_matrix(labels: Sequence[str], confusion: Sequence[Sequence[int]]) -> Table:
    """Build the full confusion matrix. Its columns are numbered, because label names would be too wide."""
    table = create_table("true \\ predicted", *(str(index + 1) for index in range(len(labels))))
    for true_index, (label, counts) in enumerate(zip(labels, confusion, strict=True)):
        cells = (Text(f"{count:,}", "bold" if index == true_index else "") for index, count in enumerate(counts))
        table.add_row(create_literal_text(f"{true_index + 1} {label}"), *cells)
    return table


def _build_confusion_list(labels: Sequence[str], confusion: Sequence[Sequence[int]]) -> Table:
    """Build a table of the largest off-diagonal counts, for a task with too many labels for a matrix."""
    errors = []
    for true_index, counts in enumerate(confusion):
        for predicted_index, count in enumerate(counts):
            if count and predicted_index != true_index:
                errors.append((count, true_index, predicted_index))
    table = create_table("Most confused (--json has them all)", "Predicted", "Turns")
    for count, true_index, predicted_index in sorted(errors, reverse=True)[:_MAX_CONFUSION_ROWS]:
        table.add_row(
            create_literal_text(labels[true_index]), create_literal_text(labels[predicted_index]), f"{count:,}"
        )
    return table


def _format_box_plot(lengths: LengthDistribution) -> str:
    """Draw a one-line box plot whose axis ends at the whiskers, because outliers would make the box too narrow."""
    low, high = lengths["whiskers"]

    def compute_column(value: float) -> int:
        """Convert a length to its position on the axis."""
        clipped_value = min(max(value, low), high)
        return round((clipped_value - low) / max(high - low, 1) * _BOX_PLOT_WIDTH)

    box_columns = range(compute_column(lengths["q1"]), compute_column(lengths["q3"]) + 1)
    column_count = _BOX_PLOT_WIDTH + 1 if high > low else 1
    characters = ["▒" if column in box_columns else "─" for column in range(column_count)]
    characters[compute_column(lengths["median"])] = "█"
    outlier = f" ··· {lengths['max']:,}" if lengths["max"] > high else ""
    return f"{low:,} ├{''.join(characters)}┤ {high:,}{outlier}"


def _format_size(result: EvaluationReport | DatasetStats) -> str:
    """Format the numbers of conversations and turns."""
    return f"{format_count(result['conversations'], 'conversation')}, {format_count(result['turns'], 'turn')}"


def _format_metric_name(metric: str, task_report: TaskReport) -> str:
    """Return the display name of `metric`. The accuracy without neutral is named after the remaining label count."""
    if metric != "accuracy_without_neutral":
        return METRIC_NAMES[metric]
    label_count = len(task_report["labels"]) - 1
    return "six-way accuracy" if label_count == _SIX_WAY_LABEL_COUNT else f"{label_count}-way accuracy"


def format_percentage(fraction: float) -> str:
    """Format a fraction as a percentage with one decimal, without the percent sign."""
    return f"{100 * fraction:.1f}"
