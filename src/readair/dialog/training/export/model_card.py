"""The model card: the README.md of a model directory."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from readair.dialog.evaluation import TaskReport
from readair.dialog.metrics import METRIC_NAMES
from readair.dialog.model_io import Manifest
from readair.dialog.training.checkpoint import TrainerState
from readair.dialog.training.dataset import TrainingData, count_turns
from readair.errors import format_list

_TEMPLATE_PATH = Path(__file__).with_name("model_card.md.jinja")


def render_model_card(
    manifest: Manifest,
    data: TrainingData,
    state: TrainerState,
    task_reports: Mapping[str, TaskReport],
    teachers: Sequence[str],
) -> str:
    """Render the card as Markdown, with the validation scores in `task_reports` and the names of any `teachers`."""
    # The output is not HTML, so the `code` filter escapes user text instead of autoescaping.
    environment = jinja2.Environment(undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters |= {
        "code": _format_code_span,
        "format_list": format_list,
        "percent": lambda fraction: f"{100 * fraction:.1f}",
        "thousands": "{:,}".format,
    }
    return environment.from_string(_TEMPLATE_PATH.read_text("utf-8")).render(
        manifest=manifest,
        state=state,
        teachers=teachers,
        sources=[Path(source).name for source in data.sources],
        train_turn_count=count_turns(data.train),
        validation_turn_count=count_turns(data.validation),
        fold_count=len(data.folds),
        task_reports=task_reports,
        metric_names=METRIC_NAMES,
    )


def _format_code_span(text: str) -> str:
    """Quote user text on one line, so that it is not interpreted as Markdown or HTML, even in a table."""
    return "`" + " ".join(text.replace("`", "'").replace("|", "/").split()) + "`"
