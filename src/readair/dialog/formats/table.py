"""Tables, whose columns are detected by name."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from readair.dialog.formats.assembly import TurnColumns, build_transcript
from readair.dialog.formats.base import Confidence, FormatReader
from readair.dialog.formats.columns import (
    COLUMN_ALIASES,
    DEFAULT_TASKS,
    PROMPT_ALIASES,
    RESPONSE_ALIASES,
    ColumnRole,
    build_column_key,
    build_header_predicate,
    find_column,
    find_text_columns,
    find_timestamps,
    parse_conversation_ids,
)
from readair.dialog.formats.expansion import (
    SOURCE_ROW_COLUMN,
    convert_html_cells,
    has_transcript_cells,
    is_prompt_and_response,
    split_prompts_and_responses,
    split_transcript_cells,
)
from readair.dialog.formats.ordering import compute_turn_order
from readair.dialog.formats.row_kinds import find_roles, find_speech_rows, read_role_names
from readair.dialog.formats.source import TextSource
from readair.dialog.formats.speakers import split_speakers
from readair.dialog.formats.timestamps import cast_to_numbers
from readair.dialog.formats.transcript import ReadOptions, SourceDescription, Transcript
from readair.errors import InputError, format_option, format_quoted_list
from readair.io.conversion import get_column_values
from readair.io.csv_reader import Layout, detect_layout, parse_delimited
from readair.io.headers import HEADER_SEARCH_ROW_COUNT, deduplicate_column_names
from readair.io.json_reader import build_record_table
from readair.io.readers import TABLE_SUFFIXES
from readair.io.table import Table

logger = logging.getLogger(__name__)

# These usually hold an ID, so they are the text only if their cells are transcripts.
_TRANSCRIPT_COLUMNS = ("conversation", "dialogue", "dialog", "chat", "chat_log", "chat_history", "messages")
# Scene IDs restart in each episode.
_SCENE_PARENT_COLUMNS = ("season", "episode")


class TableReader(FormatReader):
    """Reads delimited text, and JSON records with one object for each turn."""

    name = "table"
    aliases = ("csv", "tsv", "meld")
    suffixes = TABLE_SUFFIXES

    def detect(self, source: TextSource) -> Confidence:
        """Rate `source` by the options, its extension and its first rows."""
        if source.options.text_column:
            return Confidence.DECLARED
        if source.is_json:
            return Confidence.GENERIC
        if source.suffix in self.suffixes:
            return Confidence.DECLARED if detect_table_layout(source).is_recognized else Confidence.GENERIC
        return Confidence.GENERIC if _has_table_shape(source) else Confidence.NONE

    def read(self, source: TextSource, tasks: Sequence[str] | None) -> Transcript:
        """Parse `source` as a table, and detect its columns."""
        if source.is_json:
            records = source.json_records
            table = build_record_table(records.numbered_records, source.name, records.unit)
        else:
            table = parse_delimited(source.text, source.name, build_header_predicate(source.options))
        return parse_table(table, source.options, tasks)


def parse_table(table: Table, options: ReadOptions, tasks: Sequence[str] | None) -> Transcript:
    """Detect the columns of `table`, and group its rows into conversations.

    A row with a prompt and a response, or with a whole transcript, becomes a row for each turn. It is not split if
    it has a label for one of `tasks`, because the label describes the whole row.

    Raises:
        InputError: If the table has no text column or no rows, a text is a list or an object, or a column that
            `options` names is missing.
    """
    has_labels = tasks is not None and any(
        find_column(table.frame, [task]) is not None for task in tasks or DEFAULT_TASKS
    )
    text_columns = _select_text_columns(table, options, has_labels=has_labels)
    if table.frame.is_empty():
        raise InputError(
            "the table has a header and no rows.", location=table.name, hint="Check that it was saved completely."
        )
    for column in text_columns:
        _validate_scalar_cells(table, column)
    text_names = [column.name for column in text_columns]
    columns, fields = _identify_columns(table, options, convert_html_cells(text_columns[0]), text_names)
    if len(text_columns) > 1:
        turns = split_prompts_and_responses(*text_columns)
        fields = {"prompt": text_names[0], "response": text_names[1]} | fields
    elif not (options.speaker_column or has_labels) and has_transcript_cells(columns.texts):
        turns = split_transcript_cells(columns.texts, table.name)
        fields = {"transcript": text_names[0]} | fields
    else:
        return build_transcript(table, columns, tasks, SourceDescription(fields={"text": text_names[0]} | fields))
    fields = {field: name for field, name in fields.items() if field not in ("speaker", "role")}
    table, columns, order_name = _expand_rows(replace(table, frame=table.frame.drop(text_names)), columns, turns)
    transcript = build_transcript(table, columns, tasks)
    return replace(transcript, description=SourceDescription(fields=fields, order=order_name))


def _select_text_columns(table: Table, options: ReadOptions, *, has_labels: bool) -> list[pl.Series]:
    """Select the text column, or else a prompt column and a response column."""
    texts = _select_column(table, "text", options.text_column)
    if texts is not None and options.text_column:
        return [texts]
    prompts = find_column(table.frame, PROMPT_ALIASES)
    responses = find_column(table.frame, RESPONSE_ALIASES)
    if prompts is not None and responses is not None and is_prompt_and_response(prompts, responses):
        if texts is None and has_labels:
            raise InputError(
                f"the labels could describe either {prompts.name!r} or {responses.name!r}.",
                location=table.name,
                hint=f"Set {format_option('text_column')} to the column that they describe.",
            )
        has_speakers = options.speaker_column or find_column(table.frame, COLUMN_ALIASES["speaker"]) is not None
        if texts is None or (texts.name == prompts.name and not has_labels and not has_speakers):
            return [prompts, responses]
    if texts is None:
        texts = find_column(table.frame, _TRANSCRIPT_COLUMNS)
        if texts is None or texts.dtype.is_nested() or not has_transcript_cells(texts):
            raise InputError(
                f"no text column among {format_quoted_list(table.frame.columns)}.",
                location=table.name,
                hint=f"Rename the column with the turns to `text`, or set {format_option('text_column')}.",
            )
    if other_names := [name for name in find_text_columns(table.frame) if name != texts.name]:
        logger.warning(
            "%s: the text was read from %r, not from %s. To change that, set %s.",
            table.name,
            texts.name,
            format_quoted_list(other_names),
            format_option("text_column"),
        )
    return [texts]


def _validate_scalar_cells(table: Table, texts: pl.Series) -> None:
    """Raise `InputError` for the first cell of `texts` that is a list or an object."""
    if not (texts.dtype.is_nested() or texts.dtype == pl.Object):
        return
    for row_index, cell in enumerate(get_column_values(texts)):
        if isinstance(cell, list | dict):
            raise InputError(
                f"{texts.name!r} must be text, got {'a list' if isinstance(cell, list) else 'an object'}.",
                location=table.format_location(row_index),
                hint=f"Set {format_option('format', 'nested')}, and {format_option('text_column')} to the text's path.",
            )


def _identify_columns(
    table: Table, options: ReadOptions, texts: pl.Series, text_names: Sequence[str]
) -> tuple[TurnColumns, dict[str, str]]:
    """Identify the columns besides the text. Also return their names, for `SourceDescription.fields`."""
    timestamps = find_timestamps(table.frame)
    turn_numbers = None
    order_values = None
    if not options.order_column:
        turn_numbers = find_column(table.frame, COLUMN_ALIASES["turn_number"])
        order_values = timestamps
    elif options.order_column != "none":
        order_values = _require_column(table, options.order_column, "order_column")
        if timestamps is None and cast_to_numbers(order_values.drop_nulls()) is None:
            timestamps = order_values
    id_columns = _select_conversation_columns(table, options.conversation_column)
    id_columns = [column for column in id_columns if column.name not in text_names]
    conversation_ids = parse_conversation_ids(id_columns)
    if conversation_ids is None and turn_numbers is not None:
        conversation_ids = _infer_conversation_ids(turn_numbers)
    speakers = None if options.speaker_column == "none" else _select_column(table, "speaker", options.speaker_column)
    roles = _select_roles(table, options.role_column)
    is_speech = find_speech_rows(table.frame, texts, speakers if roles is None else roles)
    named_columns = {"speaker": speakers, "role": roles, "time": timestamps}
    fields = {field: column.name for field, column in named_columns.items() if column is not None}
    if id_columns:
        fields["conversation"] = ",".join(column.name for column in id_columns)
    columns = TurnColumns(
        texts, speakers, conversation_ids, timestamps, turn_numbers, order_values, roles, is_speech, options.date_order
    )
    return columns, fields


def _expand_rows(table: Table, columns: TurnColumns, turns: pl.DataFrame) -> tuple[Table, TurnColumns, str | None]:
    """Repeat each row for its `turns`, and append their columns.

    Returns:
        The new table, its columns, and the name of the column that ordered the source rows, or None.
    """
    row_indices = turns[SOURCE_ROW_COLUMN]
    turns = turns.drop(SOURCE_ROW_COLUMN)
    row_numbers = pl.int_range(1, len(columns.texts) + 1, eager=True)
    row_ids = row_numbers.cast(pl.String) if columns.conversation_ids is None else columns.conversation_ids
    order, order_name = compute_turn_order(
        table.name, row_ids, columns.turn_numbers, columns.order_values, columns.date_order
    )
    keys = pl.DataFrame({"conversation": row_ids[row_indices], "turn": order.arg_sort()[row_indices]})
    keys = keys.with_columns(pl.col("turn").rank("ordinal").over("conversation").cast(pl.Int64))
    has_id_column = find_column(table.frame, COLUMN_ALIASES["conversation"]) is not None
    turns = (keys.drop("conversation") if has_id_column else keys).hstack(turns)
    source_columns = [column[row_indices] for column in table.frame]
    names = deduplicate_column_names([*turns.columns, *table.frame.columns], table.name)[turns.width :]
    frame = pl.DataFrame([*(column.alias(name) for column, name in zip(source_columns, names, strict=True)), *turns])
    line_numbers = row_numbers if table.line_numbers is None else table.line_numbers
    # A row's time has a date, which the times within a transcript usually lack.
    timestamps = (
        turns.get_column("turn_time", default=None) if columns.timestamps is None else columns.timestamps[row_indices]
    )
    turn_columns = TurnColumns(
        texts=turns["text"],
        speakers=turns["speaker"],
        conversation_ids=keys["conversation"],
        timestamps=timestamps,
        turn_numbers=keys["turn"],
        roles=turns.get_column("role", default=None),
    )
    return replace(table, frame=frame, line_numbers=line_numbers[row_indices]), turn_columns, order_name


def detect_table_layout(source: TextSource) -> Layout:
    """Detect the separator and the header row that `source` would have as delimited text."""
    return detect_layout(source.text, build_header_predicate(source.options))


def has_table_header(source: TextSource, min_column_count: int = 2) -> bool:
    """Return whether `source` has a header row that names a text column among at least `min_column_count` columns."""
    if _has_only_speaker_lines(source):
        return False
    layout = detect_table_layout(source)
    return layout.is_recognized and len(layout.header) >= min_column_count and not has_speaker_prefix(layout.header)


def has_speaker_prefix(cells: Sequence[str]) -> bool:
    """Return whether any cell resembles `Name: text`, and so belongs to a transcript and not to a header."""
    return any(": " in cell for cell in cells)


def _has_only_speaker_lines(source: TextSource) -> bool:
    """Return whether each line that could be the header has a speaker prefix. This is faster than a layout's search."""
    return all(has_speaker_prefix([line]) for line in source.get_leading_lines(HEADER_SEARCH_ROW_COUNT))


def _has_table_shape(source: TextSource) -> bool:
    """Return whether text without a table's extension is a table and not a plain transcript."""
    if _has_only_speaker_lines(source):
        return False
    layout = detect_table_layout(source)
    header = layout.header
    if has_speaker_prefix(header):
        return False
    if len(header) <= 1:
        if not layout.is_recognized or layout.header_index != 0:
            return False
        # A single word such as `Transcript` is a title if the lines below it name speakers.
        lines = source.get_leading_lines(HEADER_SEARCH_ROW_COUNT)[1:]
        return not any(speaker for speaker, _ in split_speakers(lines))
    return layout.is_recognized or _has_uniform_rows(layout)


def _has_uniform_rows(layout: Layout) -> bool:
    """Return whether the rows have equal width and, unlike prose, no space after the header's separators."""
    rows = [row for row in layout.rows[layout.header_index :] if row]
    has_equal_widths = len(rows) > 1 and all(len(row) == len(layout.header) for row in rows)
    return has_equal_widths and not any(cell.startswith(" ") for cell in layout.header)


def _select_column(table: Table, role: ColumnRole, requested_name: str | None) -> pl.Series | None:
    """Return the column that the user requested for `role`, or else the one with a usual name for it."""
    if requested_name:
        return _require_column(table, requested_name, f"{role}_column")
    return find_column(table.frame, COLUMN_ALIASES[role])


def _select_roles(table: Table, requested_name: str | None) -> pl.Series | None:
    """Return the role names in the column that the user requested, or else in a detected column."""
    if not requested_name:
        return find_roles(table.frame)
    return None if requested_name == "none" else read_role_names(_require_column(table, requested_name, "role_column"))


def _require_column(table: Table, name: str, option: str) -> pl.Series:
    """Return the column `name`, or raise an `InputError` that names `option`."""
    column = find_column(table.frame, [name])
    if column is None:
        raise InputError(
            f"no column {name!r} among {format_quoted_list(table.frame.columns)}.",
            location=table.name,
            hint=f"Set {format_option(option)} to one of them.",
        )
    return column


def _select_conversation_columns(table: Table, requested_names: str | None) -> list[pl.Series]:
    """Select the columns that together identify a conversation."""
    if requested_names:
        is_single_name = find_column(table.frame, [requested_names]) is not None
        names = [requested_names] if is_single_name else requested_names.split(",")
        columns = [_select_column(table, "conversation", name) for name in names]
    else:
        id_column = find_column(table.frame, COLUMN_ALIASES["conversation"])
        columns = [id_column]
        if id_column is not None and build_column_key(id_column.name) == build_column_key("scene_id"):
            columns = [*(find_column(table.frame, [name]) for name in _SCENE_PARENT_COLUMNS), id_column]
    return [column for column in columns if column is not None]


def _infer_conversation_ids(turn_numbers: pl.Series) -> pl.Series | None:
    """Start a conversation wherever the turn numbers restart. Return None unless the first number is the lowest."""
    numbers = cast_to_numbers(turn_numbers)
    if numbers is None or numbers[0] != numbers.min():
        return None
    is_first_turn: pl.Series = (numbers == numbers[0]) & (numbers.shift() != numbers[0]).fill_null(True)
    return is_first_turn.cum_sum().cast(pl.String)
