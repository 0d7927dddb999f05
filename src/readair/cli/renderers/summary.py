"""Terminal rendering of the tables of `readair dialog summarize`."""

from collections.abc import Mapping
from typing import Any

import polars as pl
from rich.console import Console
from rich.text import Text

from readair.cli.console import create_literal_text, create_table
from readair.errors import format_count
from readair.io.conversion import cast_to_text

_MAX_CONVERSATIONS = 20
_MAX_GROUPS = 100


def render_conversations(conversations: pl.DataFrame) -> None:
    """Print the conversations with the highest priority, each with its quote."""
    table = create_table("Conversation", "Priority", "Sentiment", "Unanswered")
    table.add_column("Quote", overflow="fold", ratio=1)
    ranking = conversations.sort("priority", descending=True, nulls_last=True, maintain_order=True)
    for row in ranking.head(_MAX_CONVERSATIONS).iter_rows(named=True):
        is_scored = row["priority"] is not None
        table.add_row(
            create_literal_text(row["conversation"] + (f" ({row['agent']})" if row["agent"] else "")),
            f"{row['priority']:.2f}" if is_scored else "",
            f"{row['sentiment_start']:+.1f} → {row['sentiment_end']:+.1f}" if is_scored else "",
            str(row["unanswered_questions"] or ""),
            create_literal_text(row["quote"] or ""),
        )
    shown = f"{table.row_count} of {format_count(conversations.height, 'conversation')}"
    Console().print(table, Text(f"\nShowing {shown}, highest priority first. -o writes every row and column.", "dim"))


def render_aggregates(groups: pl.DataFrame) -> None:
    """Print the main columns of `Summary.aggregate`."""
    keys = [cast_to_text(column).fill_null("(none)") for column in groups[:, : groups.columns.index("conversations")]]
    headers = ("Chats", "Mean priority", "High priority", "Turned round", "No answer", "First reply")
    table = create_table(", ".join(key.name for key in keys), *headers)
    for index, row in enumerate(groups.head(_MAX_GROUPS).iter_rows(named=True)):
        table.add_row(
            create_literal_text(", ".join(key[index] for key in keys)),
            f"{row['conversations']:,}",
            "" if row["priority"] is None else f"{row['priority']:.2f}",
            _format_rate(row, "high_priority_rate", "high_priority", "scored"),
            _format_rate(row, "turnaround_rate", "turned_round", "started_negative"),
            f"{row['unanswered_questions']:,}",
            "" if row["first_response_seconds"] is None else f"{row['first_response_seconds']:,.0f} s",
        )
    shown = f"{table.row_count} of {format_count(groups.height, 'group')}"
    note = f"\nShowing {shown}, with 95% intervals in brackets. -o writes every row and column."
    Console().print(table, Text(note, "dim"))


def _format_rate(row: Mapping[str, Any], rate: str, count: str, total: str) -> str:
    """Format a count, its total and the interval of their ratio, such as `3/12 (9–53%)`."""
    if not row[total]:
        return ""
    return f"{row[count]:,}/{row[total]:,} ({100 * row[f'{rate}_low']:.0f}–{row[f'{rate}_high']:.0%})"
