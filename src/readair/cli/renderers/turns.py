"""Terminal rendering of labelled turns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import batched, zip_longest
from typing import Any

import polars as pl
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from readair.cli.console import create_literal_text
from readair.dialog.formats import Transcript
from readair.dialog.labels import NEUTRAL
from readair.dialog.language_detection import ENGLISH
from readair.dialog.predictions import LANGUAGE_COLUMN
from readair.dialog.types import Turn

type _Tasks = Mapping[str, Sequence[str]]
# A row of the tagged table, with `pred_<task>` and `prob_<task>`.
type _Row = Mapping[str, Any]

_LABEL_STYLES = {
    NEUTRAL: "dim",
    "anger": "bold red",
    "disgust": "bold magenta",
    "fear": "bold yellow",
    "happiness": "bold green",
    "sadness": "bold blue",
    "surprise": "bold cyan",
    "inform": "default",
    "question": "cyan",
    "directive": "yellow",
    "commissive": "green",
    "negative": "red",
    "positive": "green",
}
_FALLBACK_LABEL_STYLES = ("cyan", "yellow", "green", "magenta", "blue", "red")
_MAX_TEXT_LENGTH = 1000
_MAX_TABLE_WIDTH = 130
_MAX_SPEAKER_WIDTH = 16
_MIN_TEXT_WIDTH = 28
_COLUMN_GAP = 2
# Rich lays out a whole table before it prints any of it, so a long conversation is printed in batches.
_ROW_BATCH_SIZE = 200


@dataclass(frozen=True)
class _TableLayout:
    """The layout of the tables of one command.

    Attributes:
        tasks: The labels of each task.
        probabilities: Whether to list every label of a task, instead of only the prediction.
        table_width: The width of a table, in terminal cells.
        task_widths: The width of each task's column.
        language_column: The column of detected languages.
    """

    tasks: _Tasks
    probabilities: bool
    table_width: int
    task_widths: Sequence[int]
    language_column: str

    @property
    def is_stacked(self) -> bool:
        """Whether the labels go below the text, because columns beside it would leave the text too narrow."""
        fixed_width = sum(width + _COLUMN_GAP for width in (_MAX_SPEAKER_WIDTH, *self.task_widths))
        return self.table_width - fixed_width < _MIN_TEXT_WIDTH

    def create_table(self, speaker_width: int, *, show_header: bool) -> Table:
        """Create an empty table. `speaker_width` is 0 if the conversation names no speakers."""
        table = Table(
            box=box.SIMPLE_HEAD,
            show_edge=False,
            show_header=show_header,
            pad_edge=False,
            padding=(0, 1, 0, 0),
            expand=True,
            width=self.table_width,
        )
        speaker_header = "Speaker" if speaker_width else ""
        table.add_column(speaker_header, width=max(speaker_width, len(speaker_header)), overflow="fold")
        task_headers = [create_literal_text(task.capitalize()) for task in self.tasks]
        if self.is_stacked:
            header = self._stack_cells(Text("Text"), [[header] for header in task_headers])
            table.add_column(header, ratio=1, overflow="fold")
        else:
            table.add_column("Text", ratio=1, overflow="fold")
            for header, width in zip(task_headers, self.task_widths, strict=True):
                table.add_column(header, width=width)
        return table

    def add_turn(self, table: Table, turn: Turn, row: _Row) -> None:
        """Add `turn` and the predictions of its `row` to `table`."""
        speaker = create_literal_text(turn.speaker or "", "bold")
        text = _format_text(turn.text, row.get(self.language_column))
        cells = [_format_prediction(row, task, labels, self.probabilities) for task, labels in self.tasks.items()]
        if self.is_stacked:
            table.add_row(speaker, self._stack_cells(text, cells))
        else:
            table.add_row(speaker, text, *(Text("\n").join(lines) for lines in cells))

    def _stack_cells(self, text: Text, cells: Sequence[Sequence[Text]]) -> Text:
        """Append to `text` the lines of each task's cell, indented and aligned in columns."""
        lines = [text]
        for parts in zip_longest(*cells, fillvalue=Text()):
            line = Text(" " * _COLUMN_GAP)
            for part, width in zip(parts, self.task_widths, strict=True):
                line.append_text(part).pad_right(width - part.cell_len + _COLUMN_GAP)
            line.rstrip()
            lines.append(line)
        return Text("\n").join(lines)


def render_transcripts(
    transcripts: Sequence[Transcript],
    frame: pl.DataFrame,
    tasks: _Tasks,
    *,
    probabilities: bool,
    language_column: str = LANGUAGE_COLUMN,
) -> None:
    """Print each conversation as a table of turns and predictions.

    Args:
        transcripts: The inputs.
        frame: The result of `Tagger.tag_table` for `transcripts`.
        tasks: The labels of each task.
        probabilities: Whether to list every label of a task. `frame` must then have `prob_<task>_<label>`.
        language_column: The column of `frame` with the detected languages.
    """
    console = Console()
    task_widths = [max(map(cell_len, (task, *labels))) + len(" 100%") for task, labels in tasks.items()]
    layout = _TableLayout(tasks, probabilities, min(console.width, _MAX_TABLE_WIDTH), task_widths, language_column)
    rows = _iter_rows_in_turn_order(transcripts, frame)
    for transcript in transcripts:
        for conversation_id, turns in zip(transcript.conversation_ids, transcript.conversations, strict=True):
            heading_parts = []
            if len(transcripts) > 1:
                heading_parts.append(transcript.name)
            if len(transcript.conversation_ids) > 1:
                heading_parts.append(conversation_id)
            if heading_parts:
                console.print(create_literal_text("\n" + ": ".join(filter(None, heading_parts)), "bold underline"))
            _render_conversation(console, layout, turns, rows)


def render_stream_turn(row: _Row, tasks: _Tasks, *, probabilities: bool) -> None:
    """Print the speaker, text and predictions of one turn on one line."""
    predictions = []
    for task, labels in tasks.items():
        predictions += _format_prediction(row, task, labels, probabilities)
    speaker = create_literal_text(row["speaker"] or "", "bold")
    Console().print(speaker, _format_text(row["text"], row.get(LANGUAGE_COLUMN)), *predictions, sep="  ")


def _iter_rows_in_turn_order(transcripts: Sequence[Transcript], frame: pl.DataFrame) -> Iterator[_Row]:
    """Yield the row of each turn. `frame` has the rows in file order, which can differ."""
    row_offset = 0
    for transcript in transcripts:
        for row_index in transcript.conversations.order:
            yield frame.row(row_offset + row_index, named=True)
        row_offset += transcript.frame.height


def _render_conversation(console: Console, layout: _TableLayout, turns: Sequence[Turn], rows: Iterator[_Row]) -> None:
    """Print `turns`, consuming one of `rows` for each."""
    speaker_width = min(max(cell_len(turn.speaker or "") for turn in turns), _MAX_SPEAKER_WIDTH)
    for batch_index, batch in enumerate(batched(turns, _ROW_BATCH_SIZE, strict=False)):
        table = layout.create_table(speaker_width, show_header=batch_index == 0)
        for turn in batch:
            layout.add_turn(table, turn, next(rows))
        console.print(table)


def _format_text(text: str, language: str | None) -> Text:
    """Truncate a turn's text, and append its language code unless that is English."""
    formatted_text = create_literal_text(f"{text[:_MAX_TEXT_LENGTH]}…" if len(text) > _MAX_TEXT_LENGTH else text)
    return formatted_text if language in (None, ENGLISH) else formatted_text.append(f" [{language}]", "dim")


def _format_prediction(row: _Row, task: str, labels: Sequence[str], probabilities: bool) -> list[Text]:
    """Format the predicted label, or all labels by descending probability, as one `label 90%` line each."""
    predicted_label = row[f"pred_{task}"]
    if predicted_label is None:
        return []
    if probabilities:
        label_probabilities = {label: row[f"prob_{task}_{label}"] for label in labels}
    else:
        label_probabilities = {predicted_label: row[f"prob_{task}"]}
    fallback_style = _FALLBACK_LABEL_STYLES[labels.index(predicted_label) % len(_FALLBACK_LABEL_STYLES)]
    lines = []
    for label, probability in sorted(label_probabilities.items(), key=lambda item: item[1], reverse=True):
        style = _LABEL_STYLES.get(label, fallback_style) if label == predicted_label else "dim"
        lines.append(Text.assemble(create_literal_text(label, style), (f" {probability:.0%}", "dim")))
    return lines
