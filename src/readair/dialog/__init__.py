"""Label each turn of a conversation with an emotion, a dialogue act and a sentiment. This package needs no torch.

`Tagger` labels conversations and tables, and its `Session` labels a live conversation. `summarize` gives a row for each
conversation, and `report` answers a support team's questions in one page.
`evaluate` scores a model, `stats` describes a data set, and `export_tasks` writes turns for review in Label Studio.
To train a model, see `readair.dialog.training`.
"""

from typing import TYPE_CHECKING

from readair.lazy_exports import create_lazy_exports

if TYPE_CHECKING:
    from readair.dialog.dataset_stats import stats
    from readair.dialog.evaluation import evaluate
    from readair.dialog.formats import ReadOptions
    from readair.dialog.reporting.builder import Report, report
    from readair.dialog.reporting.summary import Summary, summarize
    from readair.dialog.session import Session
    from readair.dialog.tagger import Tagger
    from readair.dialog.task_export import export_tasks
    from readair.dialog.types import TaggedTurn
else:
    __getattr__, __dir__ = create_lazy_exports(
        __name__,
        {
            "dataset_stats": ["stats"],
            "evaluation": ["evaluate"],
            "formats": ["ReadOptions"],
            "reporting.builder": ["Report", "report"],
            "reporting.summary": ["Summary", "summarize"],
            "session": ["Session"],
            "tagger": ["Tagger"],
            "task_export": ["export_tasks"],
            "types": ["TaggedTurn"],
        },
    )

__all__ = [
    "ReadOptions",
    "Report",
    "Session",
    "Summary",
    "TaggedTurn",
    "Tagger",
    "evaluate",
    "export_tasks",
    "report",
    "stats",
    "summarize",
]
