"""Build a transcript from the records of a known layout."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import polars as pl

from readair.dialog.formats.assembly import build_transcript
from readair.dialog.formats.base import build_turn_table, identify_turn_columns, report_skipped_items
from readair.dialog.formats.columns import find_timestamps
from readair.dialog.formats.cues import CUE_START_KEY
from readair.dialog.formats.nested.conversations import iter_message_lists, sample_messages
from readair.dialog.formats.nested.layouts import Layout
from readair.dialog.formats.nested.parser import ORDER_KEY, TIME_KEY, LayoutParser
from readair.dialog.formats.nested.paths import compile_getter, normalize_path
from readair.dialog.formats.nested.records import RecordStream
from readair.dialog.formats.ordering import compute_turn_order
from readair.dialog.formats.transcript import ReadOptions, SourceDescription, Transcript
from readair.errors import format_count
from readair.io.table import Table

logger = logging.getLogger(__name__)


def apply_options(layout: Layout, records: Sequence[Any], options: ReadOptions) -> Layout | None:
    """Replace the paths of `layout` with those in `options`. Return None if one has no value in the sample."""
    if options.order_column == "none":
        layout = replace(layout, order=())
        options = replace(options, order_column=None)
    if options.speaker_column:
        layout = replace(layout, user_id=())
    if options.role_column:
        layout = replace(layout, role=(), roles=())
    requested_paths = {
        "role": None if options.role_column == "none" else options.role_column,
        "text": options.text_column,
        "speaker": options.speaker_column,
        "order": options.order_column,
        "conversation": options.conversation_column,
    }
    container_prefixes = ["", *(f"{path}." for path in layout.containers)]
    message_prefixes = ["", *(f"{prefix}{path}." for prefix in container_prefixes for path in layout.messages)]
    changes: dict[str, Any] = {}
    for field_name, path in requested_paths.items():
        if not path:
            continue
        if field_name == "conversation":
            changes["thread"] = ()
            conversations = [item.fields for record in records for item in iter_message_lists(layout, record)]
            if id_paths := _resolve_path(path, container_prefixes, conversations):
                changes |= {"id": id_paths, "conversation": ()}
                continue
        messages = sample_messages(layout, records)
        changes[field_name] = _resolve_path(path, message_prefixes, messages, scalar_only=field_name != "text")
        if not changes[field_name]:
            return None
    return replace(layout, **changes)


def read_layout(
    layout: Layout,
    stream: RecordStream,
    tasks: Sequence[str] | None,
    *,
    other_streams: Iterable[RecordStream] = (),
    users: Iterable[Any] = (),
) -> Transcript:
    """Read `stream`, and the `other_streams` and `users` of the same export, into rows in conversation order."""
    parser = LayoutParser(layout)
    parser.add_users(users)
    description = _describe_layout(layout, stream.sample)
    turns = chain.from_iterable(map(parser.iter_turns, chain([stream], other_streams)))
    unit = "segment" if layout.start else stream.unit
    table = build_turn_table(turns, stream.name, unit, stream.default_conversation_id)
    report_skipped_items(stream.name, parser.skipped_counts, has_turns=not table.frame.is_empty())
    for noun, count in parser.unlabelled_counts.items():
        logger.info("%s: kept %s without labels.", stream.name, format_count(count, noun))
    if layout.order:
        table = _sort_turns(table, TIME_KEY if layout.order == layout.time else ORDER_KEY, description.order)
    if layout.keeps_fields:
        timestamps = find_timestamps(table.frame)
    else:
        timestamps = table.frame.get_column(CUE_START_KEY if layout.start else TIME_KEY, default=None)
    table, columns = identify_turn_columns(table, timestamps)
    return build_transcript(table, columns, tasks, description)


def _resolve_path(
    path: str, prefixes: Sequence[str], records: Sequence[Any], *, scalar_only: bool = True
) -> tuple[str, ...]:
    """Return `path` without the first of `prefixes` that leaves a path with a value in `records`, or nothing."""
    relative_paths = tuple(normalize_path(path).removeprefix(prefix) for prefix in prefixes)
    found_path = _find_used_path(relative_paths, records, scalar_only=scalar_only)
    return () if found_path is None else (found_path,)


def _find_used_path(paths: Iterable[str], records: Sequence[Any], *, scalar_only: bool = True) -> str | None:
    """Return the first of `paths` that has a value in one of `records`, or None."""
    for path in paths:
        get_field = compile_getter((path,), scalar_only=scalar_only)
        if any(isinstance(record, dict) and get_field(record) is not None for record in records):
            return path
    return None


def _describe_layout(layout: Layout, records: Sequence[Any]) -> SourceDescription:
    """Describe the paths of `layout` that have values in `records`."""
    messages = sample_messages(layout, records)
    conversations = [item.fields for record in records for item in iter_message_lists(layout, record)]
    fields = {
        "text": _find_used_path(layout.text, messages, scalar_only=False),
        "speaker": _find_used_path(layout.speaker + layout.user_id, messages),
        "role": _find_used_path(layout.role, messages),
        "time": _find_used_path(layout.time or layout.start or layout.order, messages),
        "conversation": _find_used_path(layout.thread + layout.conversation, messages)
        or _find_used_path(layout.id, conversations),
    }
    used_fields = {name: path for name, path in fields.items() if path}
    return SourceDescription(layout.name, used_fields, _find_used_path(layout.order, messages))


def _sort_turns(table: Table, column_name: str, path: str | None) -> Table:
    """Sort the rows by conversation and then by `column_name`, which was read from `path`, and renumber the turns."""
    values = table.frame.get_column(column_name, default=None)
    if values is None:
        return table
    frame = table.frame.drop(ORDER_KEY, strict=False)
    first_rows = frame.select(pl.int_range(pl.len()).first().over("conversation")).to_series()
    order, _ = compute_turn_order(table.name, first_rows, None, values.alias(path or column_name))
    frame = frame[order].with_columns(turn=pl.int_range(1, pl.len() + 1).over("conversation"))
    return replace(table, frame=frame, line_numbers=None if table.line_numbers is None else table.line_numbers[order])
