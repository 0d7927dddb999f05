"""Totals, means and rates for groups of conversations, with confidence intervals."""

import re
from collections.abc import Sequence
from typing import Literal

import polars as pl

from readair.dialog.formats.columns import convert_to_strings
from readair.dialog.reporting.conversation_table import DECIMALS
from readair.errors import InputError, format_list, format_option

type Interval = Literal["day", "week", "month"]

INTERVAL_DURATIONS = {"day": "1d", "week": "1w", "month": "1mo"}  # A week starts on Monday.
PERIOD_COLUMN = "period"

_Z_95 = 1.959964
_MEAN_COLUMNS = ("priority", "sentiment_start", "sentiment_end", "sentiment_change", "negative_share")
_IDENTIFIER_NAME_PATTERN = re.compile(r"(?i:(?:^|[\W_])(?:id|no|number|code|ref|phone|zip|order))\W*$|[a-z]I[Dd]$|#")

AGGREGATE_COLUMNS = (
    "conversations", "turns", *_MEAN_COLUMNS, "unanswered_questions", "commitments", "first_response_seconds",
    "scored", "high_priority", "high_priority_rate", "high_priority_rate_low", "high_priority_rate_high",
    "started_negative", "turned_round", "turnaround_rate", "turnaround_rate_low", "turnaround_rate_high",
)  # fmt: skip


def validate_interval(interval: str | None) -> None:
    """Raise `InputError` unless `interval` is an `Interval` or None."""
    if interval is not None and interval not in INTERVAL_DURATIONS:
        raise InputError(
            f"{format_option('interval')} must be one of {format_list(INTERVAL_DURATIONS)}, got {interval!r}."
        )


def compute_periods(conversations: pl.DataFrame, interval: str) -> pl.Series:
    """Return the first day of the period in which each conversation starts."""
    return conversations["start_time"].dt.truncate(INTERVAL_DURATIONS[interval]).dt.date().alias(PERIOD_COLUMN)


def aggregate_conversations(
    conversations: pl.DataFrame, keys: Sequence[pl.Series], source_columns: Sequence[pl.Series] = ()
) -> pl.DataFrame:
    """Aggregate the result of `build_conversation_table`.

    Args:
        conversations: The conversations.
        keys: The columns to group by, with one value for each conversation. Without any, there is one group.
        source_columns: Further columns. Those that hold numbers, and are not identifiers, are averaged.

    Returns:
        One row for each group, sorted by the keys: `keys`, `AGGREGATE_COLUMNS`, and the averaged `source_columns`.
    """
    # The user's column names are replaced by positions, because polars reads some names as regular expressions.
    key_columns = {f"key_{index}": key for index, key in enumerate(keys)}
    numbers = [column for column in map(_parse_measurements, source_columns) if column is not None]
    number_columns = {f"number_{index}": column for index, column in enumerate(numbers)}
    groups = (
        conversations.with_columns(**key_columns, **number_columns, key=0)
        .group_by("key", *key_columns)
        .agg(
            pl.col("turns", "unanswered_questions", "commitments").sum(),
            pl.col(*_MEAN_COLUMNS, *number_columns).mean().round(DECIMALS),
            pl.col("first_response_seconds").median(),
            pl.col("started_negative", "turned_round").sum().cast(pl.Int64),
            conversations=pl.len().cast(pl.Int64),
            scored=pl.col("priority").count().cast(pl.Int64),
            high_priority=pl.col("is_high_priority").sum().cast(pl.Int64),
        )
        .with_columns(
            *build_rate_columns("high_priority_rate", "high_priority", "scored"),
            *build_rate_columns("turnaround_rate", "turned_round", "started_negative"),
        )
    )
    # Numbers that were read as text, such as ratings from 1 to 10, are sorted by value.
    sort_keys = [key for name in key_columns for key in (_parse_numbers(groups[name]), groups[name]) if key is not None]
    groups = groups.sort(["key", *sort_keys], nulls_last=True)
    return pl.DataFrame(
        [
            *(groups[name].alias(key.name) for name, key in key_columns.items()),
            *groups.select(AGGREGATE_COLUMNS),
            *(groups[name].alias(column.name) for name, column in number_columns.items()),
        ]
    )


def build_rate_columns(name: str, count_column: str, total_column: str) -> list[pl.Expr]:
    """Build a rate and the bounds of its 95% Wilson score interval. They are null if the total is 0."""
    total = pl.when(pl.col(total_column) > 0).then(total_column)
    rate = pl.col(count_column) / total
    correction = _Z_95**2 / total
    center = (rate + correction / 2) / (1 + correction)
    half_width = _Z_95 * ((rate * (1 - rate) + correction / 4) / total).sqrt() / (1 + correction)
    columns = {name: rate, f"{name}_low": (center - half_width).abs(), f"{name}_high": center + half_width}
    return [value.round(DECIMALS).alias(column_name) for column_name, value in columns.items()]


def _parse_measurements(column: pl.Series) -> pl.Series | None:
    """Convert `column` to numbers, or return None if it is an identifier or holds anything else."""
    return None if _IDENTIFIER_NAME_PATTERN.search(column.name) else _parse_numbers(column)


def _parse_numbers(column: pl.Series) -> pl.Series | None:
    """Convert `column` to floats, or return None unless it has values and all of them are finite numbers."""
    # Before three digits, a comma could also separate thousands.
    texts = convert_to_strings(column).str.strip_chars().str.replace(r"^(-?\d+),(\d\d?)$", "${1}.${2}")
    numbers = texts.cast(pl.Float64, strict=False)
    return numbers if 0 < numbers.is_finite().sum() == texts.count() else None
