"""The columns of the inputs that describe a whole conversation, such as a channel or a satisfaction score."""

import logging
from collections.abc import Iterable, Sequence

import polars as pl

from readair.dialog.formats import Transcript
from readair.dialog.formats.columns import (
    COLUMN_ALIASES,
    build_column_key,
    convert_to_strings,
    find_column,
    normalize_speakers,
)
from readair.dialog.labels import build_case_mapping
from readair.errors import format_count
from readair.io.conversion import cast_to_text, concat_frames

logger = logging.getLogger(__name__)

AGENT_COLUMNS = ("agent", "agent_name", "assignee", "assigned_to", "agent_id")

_TURN_COLUMNS = ("conversation", "speaker", "text", "role", "end", "turn_time", *COLUMN_ALIASES["turn_number"])
# One reopened or transferred ticket must not remove a column from the whole summary.
_MAX_VARYING_SHARE = 0.05


def read_agent_names(transcript: Transcript) -> pl.Series | None:
    """Return each row's value in a column that names the conversation's agent, or None if there is no such column."""
    frame = transcript.frame.drop(transcript.description.fields.values(), strict=False)
    column = find_column(frame, AGENT_COLUMNS)
    if column is None or column.dtype == pl.Boolean or column.dtype.is_nested():
        return None
    return normalize_speakers(column)


def merge_spellings(column: pl.Series) -> pl.Series:
    """Give the texts of `column` that differ only in case or padding their most frequent spelling.

    A text with a digit keeps its case, because it may be a case-sensitive ID.
    """
    if column.dtype != pl.String:
        return column
    texts = column.str.strip_chars()
    counts = texts.filter(~texts.str.contains(r"\d")).alias("text").value_counts()
    spellings = counts.sort("count", "text", descending=[True, False])["text"]
    return texts.replace(build_case_mapping(spellings))


def select_constant_columns(
    transcripts: Sequence[Transcript], conversation_indices: pl.Series, tasks: Iterable[str]
) -> list[pl.Series]:
    """Select the columns that have one value in a conversation, ignoring case and empty cells.

    Args:
        transcripts: The inputs.
        conversation_indices: The conversation of each turn of all inputs, in turn order.
        tasks: The task names, whose label and prediction columns are excluded.

    Returns:
        Columns with one row for each conversation. In the few conversations where a value varies, it is the last.
    """
    tasks = list(tasks)
    frame = concat_frames(_select_candidates(transcript, tasks) for transcript in transcripts)
    multi_turn_count = conversation_indices.filter(conversation_indices.is_duplicated()).n_unique()
    columns = []
    for column in frame:
        values = pl.col("value").drop_nulls()
        groups = (
            pl.DataFrame({"conversation": conversation_indices, "value": _read_cell_texts(column)})
            .with_row_index()
            .group_by("conversation", maintain_order=True)
            .agg(varies=values.n_unique() > 1, last_row=pl.col("index").filter(pl.col("value").is_not_null()).last())
        )
        varying_count = int(groups["varies"].sum())
        if varying_count > _MAX_VARYING_SHARE * multi_turn_count or not groups["last_row"].count():
            continue
        if varying_count:
            conversations = format_count(varying_count, "conversation")
            logger.info("The column %r varies within %s, where its last value is used.", column.name, conversations)
        columns.append(column.gather(groups["last_row"]))
    return columns


def _select_candidates(transcript: Transcript, tasks: Sequence[str]) -> pl.DataFrame:
    """Return the rows of `transcript` in turn order, without the columns that were read as turns or labels."""
    time_names = [] if transcript.timestamps is None else [transcript.timestamps.name]
    excluded_names = [*_TURN_COLUMNS, *transcript.description.fields.values(), *time_names, *tasks]
    excluded_keys = set(map(build_column_key, excluded_names))
    prediction_keys = tuple(build_column_key(f"{prefix}_{task}") for prefix in ("pred", "prob") for task in tasks)
    columns = [
        (cast_to_text(column) if column.dtype == pl.Object else column).gather(transcript.conversations.order)
        for column in transcript.frame
        if (key := build_column_key(column.name)) not in excluded_keys and not key.startswith(prediction_keys)
    ]
    # An empty column keeps the row count if there is no other.
    return pl.DataFrame([pl.repeat(None, transcript.frame.height, eager=True).alias("text"), *columns])


def _read_cell_texts(column: pl.Series) -> pl.Series:
    """Convert `column` to trimmed, lowercase NFKC text, with null for an empty cell or NaN."""
    return convert_to_strings(column).str.normalize("NFKC").str.to_lowercase().str.strip_chars().replace("", None)
