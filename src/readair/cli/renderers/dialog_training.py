"""Terminal rendering of the results of `dialog train` and `dialog distil`."""

from typing import TYPE_CHECKING

from rich.console import Console

from readair.cli.console import create_literal_text, create_table
from readair.cli.renderers.dialog import format_percentage, render_scores
from readair.dialog.metrics import METRIC_NAMES

if TYPE_CHECKING:
    from readair.dialog.training.distillation import DistillationComparison
    from readair.dialog.training.export.saving import ValidationReport


def render_validation(report: ValidationReport) -> None:
    """Print the validation scores of a trained model, and whether they are cross-validated."""
    render_scores(report, f"Cross-validation in {report['folds']} folds" if "folds" in report else None)


def render_distillation(comparison: DistillationComparison) -> None:
    """Print the scores, size and speed of the teacher and the student."""
    models = (comparison["teacher"], comparison["student"])
    table = create_table(f"On {comparison['turns']:,} held-out turns", "Teacher", "Student")
    for task, agreement in comparison["agreement"].items():
        for metric in comparison["teacher"]["tasks"].get(task, ()):
            scores = (format_percentage(model["tasks"][task][metric]) for model in models)
            table.add_row(create_literal_text(f"{task} {METRIC_NAMES[metric]}"), *scores)
        table.add_row(create_literal_text(f"{task} agreement with the teacher"), "", format_percentage(agreement))
    table.add_row("size, MB", *(f"{model['megabytes']:,.1f}" for model in models))
    table.add_row("turns per second", *(f"{model['turns_a_second']:,.0f}" for model in models))
    Console().print(table)
