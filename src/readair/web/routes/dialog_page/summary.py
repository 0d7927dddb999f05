"""The summary table that the page shows."""

from typing import Any

from readair.dialog import Summary
from readair.dialog.reporting.conversation_table import HIGH_PRIORITY, SUMMARY_COLUMNS
from readair.io.conversion import iter_rows


def describe_summary(summary: Summary) -> dict[str, Any]:
    """Describe `summary.frame`. Its rows are lists, because the user's column names are not safe as JavaScript keys.

    Returns:
        The `header` and `rows`; `quote_positions`, with each conversation's index and its quote's turn number; the
        `group_columns` that can be selected; and the `high_priority` threshold.
    """
    return {
        "header": summary.frame.columns,
        "rows": list(iter_rows(summary.frame)),
        "quote_positions": summary.quote_positions.rows(),
        "group_columns": ["agent", *summary.conversations.columns[len(SUMMARY_COLUMNS) :]],
        "high_priority": HIGH_PRIORITY,
    }
