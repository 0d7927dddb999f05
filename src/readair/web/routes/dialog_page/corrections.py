"""The IDs under which a browser stores the corrections of turns, and the merging of corrections into the inputs."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice, pairwise

import polars as pl

from readair.dialog.formats import Transcript
from readair.dialog.formats.columns import convert_to_strings, find_column, find_predicted_tasks
from readair.dialog.reporting.turn_table import TurnTable
from readair.errors import InputError
from readair.io.sources import InputFile

# The user's label for each task, by turn ID. None removes the label that the file has.
type Corrections = Mapping[str, Mapping[str, str | None]]

_ID_DIGIT_COUNT = 20


def has_reviewed_labels(transcripts: Sequence[Transcript]) -> bool:
    """Return whether an input has both `pred_<task>` and `<task>` columns, as every download of the page has."""
    return any(
        find_column(transcript.frame, [task]) is not None
        for transcript in transcripts
        for task in find_predicted_tasks(transcript.frame)
    )


def hash_files(files: Sequence[InputFile]) -> str:
    """Return the SHA-256 hex digest of the names and contents of `files`."""
    return _hash_json([(file.name, hashlib.sha256(file.read()).hexdigest()) for file in files])


def build_turn_ids(turn_table: TurnTable, scope: str) -> list[str]:
    """Build the ID of each turn. Browsers store corrections under these IDs, so the computation must not change.

    An ID depends on the title, speakers, texts and file's labels of the turn's whole conversation. A correction thus
    follows its conversation into a later export, and never reaches another conversation or overrides an edited label.

    Args:
        turn_table: The turns, before any correction is applied.
        scope: Further text that the IDs depend on, or an empty string.
    """
    turns = turn_table.turns
    tasks = sorted(turn_table.tasks)
    rows = turns.select("speaker", "text", *(turns[f"user_{task}"] for task in tasks)).iter_rows()
    titles = turns["conversation"]
    occurrence_counts: Counter[str] = Counter()
    turn_ids: list[str] = []
    for start, end in pairwise([*(turns["turn"] == 1).arg_true(), turns.height]):
        # Tasks without a label are omitted, so that the IDs do not depend on the model's tasks.
        contents = [
            (speaker, text, {task: label for task, label in zip(tasks, labels, strict=True) if label})
            for speaker, text, *labels in islice(rows, end - start)
        ]
        digest = _hash_json([scope, titles[start], contents])
        occurrence_counts[digest] += 1
        prefix = f"{digest[:_ID_DIGIT_COUNT]}.{occurrence_counts[digest]}"
        turn_ids.extend(f"{prefix}.{number}" for number in range(1, end - start + 1))
    return turn_ids


def apply_corrections(
    transcripts: Sequence[Transcript], tasks: Sequence[str], turn_ids: Sequence[str], corrections: Corrections
) -> list[Transcript]:
    """Return `transcripts` with a label column for each of `tasks`, in which `corrections` replace the file's labels.

    Raises:
        InputError: A key of `corrections` is not among `turn_ids`.
    """
    if not corrections.keys() <= set(turn_ids):
        raise InputError(
            "The server now reads other turns from the file than those that were corrected.",
            hint="Load the file again.",
        )
    corrected_transcripts = []
    offset = 0
    for transcript in transcripts:
        row_indices = transcript.conversations.order
        corrections_by_row = {
            row_indices[index]: corrections[turn_id]
            for index, turn_id in enumerate(turn_ids[offset : offset + len(row_indices)])
            if turn_id in corrections
        }
        columns = [_build_label_column(transcript.frame, task, corrections_by_row) for task in tasks]
        corrected_transcripts.append(replace(transcript, frame=transcript.frame.with_columns(columns)))
        offset += len(row_indices)
    return corrected_transcripts


def _build_label_column(
    frame: pl.DataFrame, task: str, corrections_by_row: Mapping[int, Mapping[str, str | None]]
) -> pl.Series:
    """Return the file's column for `task`, or else an empty one, with the corrected cells replaced."""
    column = find_column(frame, [task])
    if column is None:
        column = pl.repeat(None, frame.height, dtype=pl.String, eager=True).alias(task)
    labels_by_row = {row: labels[task] for row, labels in sorted(corrections_by_row.items()) if task in labels}
    if not labels_by_row:
        return column
    labels = pl.Series(list(labels_by_row.values()), dtype=pl.String)
    return convert_to_strings(column).clone().scatter(list(labels_by_row), labels)


def _hash_json(value: object) -> str:
    """Return the SHA-256 hex digest of `value` as JSON."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
