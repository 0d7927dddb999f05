"""The output columns `pred_<task>`, `prob_<task>`, `prob_<task>_<label>` and `language`, for a table or a turn."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count, groupby, takewhile
from operator import attrgetter
from typing import Literal, NamedTuple

import numpy as np
import polars as pl

from readair.array_types import FloatArray
from readair.dialog.formats import Transcript
from readair.dialog.types import TaggedTurn, TaskLabels
from readair.io.conversion import concat_frames
from readair.io.headers import deduplicate_column_names

LANGUAGE_COLUMN = "language"
_DECIMALS = 4
_ROUNDING_SCALE: int = 10**_DECIMALS


class _Column(NamedTuple):
    """An output column with a task's predicted label, its confidence, or the probability of `label`."""

    name: str
    task: str
    kind: Literal["label", "confidence", "probability"]
    label: str = ""


def _list_columns(tasks: TaskLabels, *, by_label: bool) -> list[_Column]:
    """List the output columns in order. `by_label` adds one for the probability of each label."""
    columns = []
    for task in tasks:
        columns.append(_Column(f"pred_{task}", task, "label"))
        columns.append(_Column(f"prob_{task}", task, "confidence"))
    if by_label:
        for task, labels in tasks.items():
            columns.extend(_Column(f"prob_{task}_{label}", task, "probability", label) for label in labels)
    return columns


def build_prediction_frame(
    tasks: TaskLabels, probabilities: Mapping[str, FloatArray], languages: Sequence[str | None], *, by_label: bool
) -> pl.DataFrame:
    """Build the output columns from each task's probabilities of shape (turn_count, label_count). NaN becomes null."""
    series = []
    for name, task, kind, label in _list_columns(tasks, by_label=by_label):
        matrix = probabilities[task]
        if kind == "label":
            label_indices = pl.Series(matrix.argmax(axis=1)).set(pl.Series(np.isnan(matrix[:, 0])), None)
            series.append(pl.Series(name, tasks[task]).gather(label_indices))
        else:
            values = matrix.max(axis=1) if kind == "confidence" else matrix[:, tasks[task].index(label)]
            series.append(pl.Series(name, values.round(_DECIMALS), nan_to_null=True))
    return pl.DataFrame([*series, pl.Series(LANGUAGE_COLUMN, languages, pl.String)])


def build_prediction_fields(
    turn: TaggedTurn, tasks: TaskLabels, *, by_label: bool, language_column: str = LANGUAGE_COLUMN
) -> dict[str, str | float | None]:
    """Build one turn's row of `build_prediction_frame`, without the cost of creating a frame."""
    fields: dict[str, str | float | None] = {}
    for name, task, kind, label in _list_columns(tasks, by_label=by_label):
        if task not in turn.labels:
            fields[name] = None
        elif kind == "label":
            fields[name] = turn.labels[task]
        else:
            value = turn.confidence[task] if kind == "confidence" else turn.probabilities[task][label]
            # NumPy scales before it rounds, so `round(value, _DECIMALS)` could differ from the table's value.
            fields[name] = round(value * _ROUNDING_SCALE) / _ROUNDING_SCALE
    fields[language_column] = turn.language
    return fields


def select_language_column(input_names: Iterable[str]) -> str:
    """Return the name for the detected languages that differs from all `input_names`. Excel ignores their case."""
    used_names = {name.casefold() for name in input_names}
    return next(name for name in _iter_language_columns() if name not in used_names)


def _iter_language_columns() -> Iterator[str]:
    """Yield the names that the column of detected languages can have, in order of preference."""
    yield LANGUAGE_COLUMN
    yield "detected_language"
    yield from (f"detected_language_{number}" for number in count(2))


def _drop_stale_columns(frame: pl.DataFrame, output_names: Sequence[str], languages: pl.Series | None) -> pl.DataFrame:
    """Drop the output columns of an earlier run. A column of languages is dropped only if `languages` repeats it."""
    stale_names = list(output_names)
    if languages is not None and any(name.startswith("pred_") for name in frame.columns):
        for name in takewhile(frame.columns.__contains__, _iter_language_columns()):
            if frame[name].dtype in (pl.String, pl.Null) and frame[name].cast(pl.String).equals(languages):
                stale_names.append(name)
    return frame if set(stale_names).isdisjoint(frame.columns) else frame.drop(stale_names, strict=False)


def append_predictions(
    transcripts: Sequence[Transcript], predictions: Sequence[pl.DataFrame], tasks: TaskLabels
) -> pl.DataFrame:
    """Append predictions to the rows of their transcripts, in the order of the input's rows.

    Args:
        transcripts: The inputs.
        predictions: The output columns of each transcript, in turn order.
        tasks: The model's tasks. All of their output columns are removed from the inputs first.

    Returns:
        One table. If there are several transcripts, its first column is `file`. If an input has its own column
        `language`, that column is unchanged, and the detected languages are in `detected_language`.
    """
    output_names = [column.name for column in _list_columns(tasks, by_label=True)]
    input_frames = []
    row_predictions = []
    for transcript, turn_predictions in zip(transcripts, predictions, strict=True):
        row_indices = transcript.conversations.order
        frame = turn_predictions if row_indices.is_sorted() else turn_predictions[row_indices.arg_sort()]
        row_predictions.append(frame)
        input_frames.append(
            _drop_stale_columns(transcript.frame, output_names, frame.get_column(LANGUAGE_COLUMN, default=None))
        )
    table = input_frames[0] if len(input_frames) == 1 else _concat_inputs(transcripts, input_frames)
    language_column = select_language_column(table.columns)
    return table.hstack(pl.concat(row_predictions).rename({LANGUAGE_COLUMN: language_column}, strict=False))


def _concat_inputs(transcripts: Sequence[Transcript], frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate the frames of several transcripts, with each row's file name as the first column."""
    # `concat_frames` takes a query for each frame, so adjacent frames of one schema are joined first.
    table = concat_frames(pl.concat(group) for _, group in groupby(frames, attrgetter("schema")))
    file_column_name = deduplicate_column_names([*table.columns, "file"], "the output")[-1]
    file_names = pl.Series(file_column_name, [transcript.name for transcript in transcripts])
    file_indices = np.repeat(range(len(frames)), [frame.height for frame in frames])
    return table.insert_column(0, file_names.gather(file_indices))
