"""Build a `Transcript` from a table whose columns are already identified."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import polars as pl

from readair.dialog.formats.columns import (
    DEFAULT_TASKS,
    build_column_key,
    convert_to_strings,
    find_column,
    find_predicted_tasks,
    normalize_identifiers,
    normalize_speakers,
    parse_labels,
)
from readair.dialog.formats.ordering import compute_turn_order
from readair.dialog.formats.transcript import SPLITS, ConversationStore, SourceDescription, Transcript, parse_split_name
from readair.dialog.roles import parse_role, parse_roles
from readair.dialog.types import MAX_TURN_CHARACTERS, build_turn_length_error
from readair.errors import InputError, format_list
from readair.io.table import Table


@dataclass(frozen=True)
class TurnColumns:
    """The identified columns of a table, each with one value for each row. None means that the table has none.

    Attributes:
        texts: The turns' texts.
        speakers: Their speakers.
        conversation_ids: Their normalized conversation IDs. Without them, all rows are one conversation.
        timestamps: Their times.
        turn_numbers: The numbers that order the turns of a conversation.
        order_values: The times or numbers that order the turns if `turn_numbers` does not.
        roles: Their role names, which `parse_roles` normalizes. The default is `speakers`, if all of them are roles.
        is_speech: Whether each row is speech. Other rows are kept, and the model sees them as empty turns.
        date_order: The order of the dates in `order_values`, as in `ReadOptions`.
    """

    texts: pl.Series
    speakers: pl.Series | None
    conversation_ids: pl.Series | None
    timestamps: pl.Series | None
    turn_numbers: pl.Series | None = None
    order_values: pl.Series | None = None
    roles: pl.Series | None = None
    is_speech: pl.Series | None = None
    date_order: str | None = None


class TablePart(NamedTuple):
    """The consecutive rows of a table that came from the input `name`."""

    name: str
    row_count: int
    description: SourceDescription


class _RowRange(NamedTuple):
    """The arguments of `Series.slice`."""

    start: int
    length: int


def build_transcript(
    table: Table, columns: TurnColumns, tasks: Sequence[str] | None, description: SourceDescription | None = None
) -> Transcript:
    """Group the rows of `table` into ordered conversations, with the labels of `tasks` (see `load_transcripts`).

    Raises:
        InputError: If a turn is too long, a split is unknown, or the order of the turns is ambiguous.
    """
    part = TablePart(table.name, table.frame.height, description or SourceDescription())
    return build_transcripts(table, columns, tasks, [part])[0]


def build_transcripts(
    table: Table, columns: TurnColumns, tasks: Sequence[str] | None, parts: Sequence[TablePart]
) -> list[Transcript]:
    """Apply `build_transcript` to consecutive `parts` of `table`, at the cost of one call and a few slices for each.

    The column that orders the turns, and the splits, are detected in the whole table.
    """
    texts = convert_to_strings(columns.texts).fill_null("")
    if columns.is_speech is not None:
        texts = texts.set(~columns.is_speech, "")
    _validate_turn_lengths(table, texts)
    nulls = pl.repeat(None, len(texts), dtype=pl.String, eager=True)
    speakers = nulls if columns.speakers is None else normalize_speakers(columns.speakers)
    splits = _parse_splits(table, is_strict=tasks is not None)
    row_counts = [part.row_count for part in parts]
    row_offsets = list(accumulate(row_counts[:-1], initial=0))
    part_rows = list(map(_RowRange, row_offsets, row_counts, strict=True))
    part_offsets = pl.Series(np.repeat(np.array(row_offsets, np.uint32), row_counts))
    keys = pl.DataFrame(
        {
            "part": part_offsets,
            "conversation_id": nulls if columns.conversation_ids is None else columns.conversation_ids,
            "split": nulls if splits is None else splits,
        }
    )
    # The index of a conversation's first row identifies it, and sorts conversations by first appearance.
    first_rows = keys.with_row_index().select(pl.col("index").first().over(keys.columns)).to_series()
    order, order_name = compute_turn_order(
        table.name, first_rows, columns.turn_numbers, columns.order_values, columns.date_order
    )
    starts = first_rows[order].is_first_distinct().arg_true()
    _, conversation_ids, conversation_splits = keys[order[starts]]
    start_indices = starts.to_list()
    part_order = order - part_offsets
    labels = _read_labels(table.frame, tasks)
    has_roles = [
        _has_roles(_slice_column(columns.roles, rows), speakers.slice(*rows), _slice_column(columns.is_speech, rows))
        for rows in part_rows
    ]
    roles = parse_roles(speakers if columns.roles is None else columns.roles) if any(has_roles) else None

    transcripts = []
    for part, rows, part_has_roles in zip(parts, part_rows, has_roles, strict=True):
        first_index, end_index = (
            bisect_left(start_indices, rows.start),
            bisect_left(start_indices, rows.start + rows.length),
        )
        store = ConversationStore(
            speakers.slice(*rows),
            texts.slice(*rows),
            {task: column.slice(*rows) for task, column in labels.items()},
            part_order.slice(*rows),
            [start - rows.start for start in start_indices[first_index:end_index]],
        )
        transcripts.append(
            Transcript(
                name=part.name,
                frame=table.frame.slice(*rows),
                conversations=store,
                conversation_ids=conversation_ids.slice(first_index, end_index - first_index),
                splits=conversation_splits.slice(first_index, end_index - first_index),
                timestamps=_slice_column(columns.timestamps, rows),
                roles=_slice_column(roles, rows) if part_has_roles else None,
                role_names=_slice_column(columns.roles, rows),
                is_speech=_slice_column(columns.is_speech, rows),
                description=replace(part.description, order=part.description.order or order_name),
            )
        )
    return transcripts


def _slice_column(column: pl.Series | None, rows: _RowRange) -> pl.Series | None:
    """Return `rows` of an optional column."""
    return None if column is None else column.slice(*rows)


def _has_roles(role_names: pl.Series | None, speakers: pl.Series, is_speech: pl.Series | None) -> bool:
    """Return whether any of `role_names` is a role, or without them, whether every speaker's name is a role."""
    if role_names is not None:
        return any(map(parse_role, convert_to_strings(role_names).unique().to_list()))
    speech_speakers = speakers if is_speech is None else speakers.filter(is_speech)
    names = speech_speakers.drop_nulls() if speech_speakers.has_nulls() else speech_speakers
    return not names.is_empty() and all(map(parse_role, names))


def _validate_turn_lengths(table: Table, texts: pl.Series) -> None:
    """Raise `InputError` for the first turn that is longer than `MAX_TURN_CHARACTERS`."""
    long_rows = (texts.str.len_chars() > MAX_TURN_CHARACTERS).arg_true()
    if not long_rows.is_empty():
        raise build_turn_length_error(table.format_location(long_rows[0]), texts[long_rows[0]])


def _read_labels(frame: pl.DataFrame, tasks: Sequence[str] | None) -> dict[str, pl.Series]:
    """Read the label column of each task that has one."""
    if tasks is None:
        return {}
    if not tasks:
        tasks_by_key = {build_column_key(task): task for task in (*find_predicted_tasks(frame), *DEFAULT_TASKS)}
        tasks = list(tasks_by_key.values())
    labels = {task: parse_labels(frame, task) for task in tasks}
    return {task: column for task, column in labels.items() if column is not None}


def _parse_splits(table: Table, *, is_strict: bool) -> pl.Series | None:
    """Parse the `split` column. With `is_strict`, an unknown value among known ones is an error."""
    column = find_column(table.frame, ["split"])
    if column is None:
        return None
    values = normalize_identifiers(column)
    splits_by_value = {value: parse_split_name(value) for value in values.drop_nulls().unique(maintain_order=True)}
    if not any(splits_by_value.values()):
        return None
    unknown_values = [value for value, split in splits_by_value.items() if split is None]
    if is_strict and unknown_values:
        raise InputError(
            f"the split must be one of {format_list(SPLITS)}, got {unknown_values[0]!r}.",
            location=table.format_location(int(values.index_of(unknown_values[0]) or 0)),
        )
    return values.replace_strict(splits_by_value, default=None, return_dtype=pl.String)
