"""One table of all turns in conversation order, with their predicted labels and the user's labels."""

import difflib
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from readair.dialog.formats import Transcript
from readair.dialog.formats.columns import find_predicted_tasks, parse_labels
from readair.dialog.labels import build_case_mapping
from readair.dialog.tagger import Tagger
from readair.errors import InputError, format_option, format_quoted_list
from readair.io.number_parsing import parse_numbers
from readair.io.table import Table
from readair.parallel.threads import ProgressCallback, ignore_progress

logger = logging.getLogger(__name__)

_MIN_MISSPELLING_SIMILARITY = 0.8
_MAX_CHECKED_LABELS = 200


@dataclass(frozen=True)
class TurnTable:
    """The turns of all inputs, with their labels.

    Attributes:
        turns: One row for each turn, ordered by conversation and then by turn. The columns are `conversation_index`
            (from 0, through all inputs), `conversation` (its title), `turn` (from 1), `speaker` and `text`;
            and for each task `user_<task>`, `pred_<task>` and `prob_<task>`.
        tasks: The labels of each task.
        tagged_input_count: The number of inputs that the tagger labeled. The others had `pred_` columns.
        input_count: The number of inputs.
        label_probabilities: For each task, the model's probability of each label, with one value for each turn. A task
            has none if its inputs were tagged earlier without `prob_<task>_<label>` columns.
    """

    turns: pl.DataFrame
    tasks: dict[str, list[str]]
    tagged_input_count: int
    input_count: int
    label_probabilities: dict[str, dict[str, pl.Series]]

    def merge_labels(self) -> pl.DataFrame:
        """Return `turns` with a column `label_<task>` for each task: the user's label, or else the prediction."""
        return self.turns.with_columns(
            self.turns[f"user_{task}"].fill_null(self.turns[f"pred_{task}"]).alias(f"label_{task}")
            for task in self.tasks
        )


def build_turn_table(
    transcripts: Sequence[Transcript],
    get_tagger: Callable[[], Tagger],
    *,
    retag: bool = False,
    labels: Sequence[str] = (),
    progress: ProgressCallback = ignore_progress,
) -> TurnTable:
    """Build the turn table, and tag the inputs that have no `pred_` columns.

    Args:
        transcripts: The inputs.
        get_tagger: Returns the tagger. It is called only if an input must be tagged.
        retag: Whether to tag every input, ignoring its `pred_` columns.
        labels: Further columns of the user's labels, each of which becomes a task.
        progress: Called with the number of tagged turns and the total.

    Raises:
        InputError: No input has a column that `labels` names.
    """
    _validate_label_columns(transcripts, labels)
    stored_tasks = [[] if retag else find_predicted_tasks(transcript.frame) for transcript in transcripts]
    untagged_indices = [index for index, tasks in enumerate(stored_tasks) if not tasks]
    model_tasks: dict[str, list[str]] = {}
    new_predictions: dict[int, pl.DataFrame] = {}
    if untagged_indices:
        tagger = get_tagger()
        model_tasks = tagger.tasks
        untagged_transcripts = [transcripts[index] for index in untagged_indices]
        frames = tagger.predict_transcripts(untagged_transcripts, probabilities=True, progress=progress)
        new_predictions = dict(zip(untagged_indices, frames, strict=True))
    tasks = _merge_task_names(chain(labels, *stored_tasks, model_tasks))

    input_frames = []
    prediction_frames = []
    conversation_offset = 0
    for index, transcript in enumerate(transcripts):
        predictions = new_predictions[index] if index in new_predictions else _read_predictions(transcript, tasks)
        turn_columns = _build_turn_columns(transcript, conversation_offset, include_file_name=len(transcripts) > 1)
        input_frames.append(turn_columns.hstack(_build_label_columns(transcript, predictions, tasks)))
        prediction_frames.append(predictions)
        conversation_offset += len(transcript.conversations)
    turns = pl.concat(input_frames)

    task_labels = {}
    for task in tasks:
        turns, task_labels[task] = _normalize_label_case(turns, task, model_tasks.get(task, []))
        _warn_of_misspelled_labels(turns, task, model_tasks.get(task, []))
    all_predictions = pl.concat(prediction_frames, how="diagonal_relaxed")
    label_probabilities = {
        task: {
            label: all_predictions[name] for name, label in _find_label_columns(all_predictions, task, tasks).items()
        }
        for task in tasks
    }
    return TurnTable(turns, task_labels, len(untagged_indices), len(transcripts), label_probabilities)


def _merge_task_names(names: Iterable[str]) -> list[str]:
    """Deduplicate `names` ignoring case, with the position of the first spelling and the text of the last."""
    return list({name.casefold(): name for name in names}.values())


def _validate_label_columns(transcripts: Sequence[Transcript], labels: Sequence[str]) -> None:
    """Raise `InputError` unless each of `labels` is a column of some transcript."""
    missing_columns = [
        name for name in labels if all(parse_labels(transcript.frame, name) is None for transcript in transcripts)
    ]
    if missing_columns:
        available_columns = transcripts[0].frame.columns
        raise InputError(
            f"no column {format_quoted_list(missing_columns)} among {format_quoted_list(available_columns)}.",
            location=transcripts[0].name,
            hint=f"Set {format_option('labels')} to one of them.",
        )


def _build_turn_columns(transcript: Transcript, conversation_offset: int, *, include_file_name: bool) -> pl.DataFrame:
    """Build the columns from `conversation_index` to `text` for one transcript, in turn order."""
    store = transcript.conversations
    conversation_ids = transcript.conversation_ids.fill_null("1")
    if include_file_name:
        conversation_ids = (
            f"{transcript.name}: " + conversation_ids if len(conversation_ids) > 1 else pl.Series([transcript.name])
        )
    turn_counts = np.diff([*store.starts, len(store.order)])
    conversation_indices = np.repeat(np.arange(len(turn_counts)), turn_counts)
    columns = {
        "conversation_index": conversation_indices + conversation_offset,
        "conversation": conversation_ids.gather(conversation_indices),
        "turn": np.arange(len(store.order)) - np.repeat(store.starts, turn_counts) + 1,
        "speaker": store.speakers.gather(store.order),
        "text": store.texts.gather(store.order),
    }
    return pl.DataFrame(columns)


def _build_label_columns(transcript: Transcript, predictions: pl.DataFrame, tasks: Sequence[str]) -> list[pl.Series]:
    """Build `user_<task>`, `pred_<task>` and `prob_<task>` in turn order. A missing column is filled with null."""
    row_indices = transcript.conversations.order
    nulls = pl.repeat(None, len(row_indices), dtype=pl.String, eager=True)
    columns = []
    for task in tasks:
        user_labels = parse_labels(transcript.frame, task)
        columns += [
            (nulls if user_labels is None else user_labels.gather(row_indices)).alias(f"user_{task}"),
            predictions.get_column(f"pred_{task}", default=nulls).alias(f"pred_{task}"),
            predictions.get_column(f"prob_{task}", default=nulls).cast(pl.Float64).alias(f"prob_{task}"),
        ]
    return columns


def _read_predictions(transcript: Transcript, tasks: Sequence[str]) -> pl.DataFrame:
    """Read the input's `pred_` and `prob_` columns, in the form of `Tagger.predict_transcripts`."""
    columns = {}
    for task in tasks:
        columns[f"pred_{task}"] = parse_labels(transcript.frame, f"pred_{task}")
        columns[f"prob_{task}"] = _parse_confidence(transcript, task)
        for name in _find_label_columns(transcript.frame, task, tasks):
            columns[name] = _parse_probabilities(transcript.name, transcript.frame[name])
    row_indices = transcript.conversations.order
    return pl.DataFrame({name: column.gather(row_indices) for name, column in columns.items() if column is not None})


def _find_label_columns(frame: pl.DataFrame, task: str, tasks: Sequence[str]) -> dict[str, str]:
    """Map the name of each column `prob_<task>_<label>` to its label."""
    prefix = f"prob_{task}_"
    # The columns of a task such as `act_type` also start with the prefix of the task `act`.
    other_prefixes = tuple(f"prob_{other}_" for other in tasks if other.startswith(f"{task}_"))
    names = (name for name in frame.columns if name.startswith(prefix) and not f"{name}_".startswith(other_prefixes))
    return {name: name.removeprefix(prefix) for name in names}


def _parse_confidence(transcript: Transcript, task: str) -> pl.Series | None:
    """Parse the column `prob_<task>` with `_parse_probabilities`, or return None if there is none."""
    expected_names = (f"prob_{task}".casefold(), f"prob {task}".casefold())
    column = next((column for column in transcript.frame if column.name.strip().casefold() in expected_names), None)
    return None if column is None else _parse_probabilities(transcript.name, column)


def _parse_probabilities(source_name: str, column: pl.Series) -> pl.Series:
    """Parse fractions or percentages. A value outside 0 to 1 becomes null."""
    is_percentage = column.dtype == pl.String and column.str.ends_with("%").any()
    if is_percentage:
        column = column.str.strip_suffix("%")
    confidence = parse_numbers(Table(source_name, column.to_frame()), column.name) / (100 if is_percentage else 1)
    return pl.Series(np.where((confidence >= 0) & (confidence <= 1), confidence, np.nan), nan_to_null=True)


def _warn_of_misspelled_labels(turns: pl.DataFrame, task: str, model_labels: Sequence[str]) -> None:
    """Log each user label of `task` that is not a label of the model, but resembles one."""
    known_labels = {*model_labels, *turns[f"pred_{task}"].drop_nulls().unique()}
    for label in turns[f"user_{task}"].drop_nulls().unique(maintain_order=True).head(_MAX_CHECKED_LABELS):
        matches = difflib.get_close_matches(label, known_labels, n=1, cutoff=_MIN_MISSPELLING_SIMILARITY)
        if matches and label not in known_labels:
            logger.warning("The column %r has %r, which counts as a label of its own. Is it %r?", task, label, *matches)


def _normalize_label_case(
    turns: pl.DataFrame, task: str, model_labels: Sequence[str]
) -> tuple[pl.DataFrame, list[str]]:
    """Merge the labels of `task` that differ only in case, under the model's spelling or else the most frequent one.

    Returns:
        The updated turns, and the distinct labels with the model's first.
    """
    columns = [turns[f"pred_{task}"], turns[f"user_{task}"]]
    spellings = list(model_labels)
    for column in columns:
        counts = column.alias("label").drop_nulls().value_counts()
        spellings.extend(counts.sort("count", "label", descending=True)["label"])
    case_mapping = build_case_mapping(spellings)
    normalized_turns = turns.with_columns(column.replace(case_mapping) for column in columns)
    return normalized_turns, list(dict.fromkeys(case_mapping.values()))
