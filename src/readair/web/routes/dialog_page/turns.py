"""The turns that the page shows, and the tagged table that it downloads."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from readair.dialog.formats import Transcript
from readair.dialog.formats.columns import convert_to_strings, find_column, find_predicted_tasks
from readair.dialog.predictions import LANGUAGE_COLUMN, append_predictions
from readair.dialog.reporting.analysis import Analysis
from readair.web import limits
from readair.web.responses import convert_to_records
from readair.web.routes.dialog_page.columns import describe_columns
from readair.web.routes.dialog_page.corrections import has_reviewed_labels
from readair.web.routes.dialog_page.predictions import ReplayTagger, select_untagged

_TURN_COLUMNS = ("conversation_index", "conversation", "turn", "speaker", "role", "text")


def describe_turns(
    transcripts: Sequence[Transcript], analysis: Analysis, turn_ids: Sequence[str], replay: ReplayTagger
) -> dict[str, Any]:
    """Describe the turns in conversation order. Browsers store the result, so keys can be added and not changed."""
    source_rows = []
    offset = 0
    for transcript in transcripts:
        source_rows.append(transcript.conversations.order + offset)
        offset += transcript.frame.height
    turns = analysis.turns
    tasks = analysis.table.tasks
    label_names = [f"{prefix}_{task}" for task in tasks for prefix in ("user", "pred", "prob")]
    rows = pl.DataFrame(
        [
            *(turns[name] for name in (*_TURN_COLUMNS, *label_names)),
            pl.Series("id", turn_ids),
            pl.concat(source_rows).alias("source_row"),
            _get_languages(transcripts, replay),
        ]
    )
    return {
        # The user can select any of the model's labels, including those that the file does not contain.
        "tasks": {task: list(dict.fromkeys([*replay.tasks.get(task, ()), *labels])) for task, labels in tasks.items()},
        "rows": convert_to_records(rows),
        "roles": analysis.roles["description"],
        "columns": describe_columns(transcripts),
        "has_reviewed_labels": has_reviewed_labels(transcripts),
        "predictions": base64.b64encode(replay.serialize()).decode(),
        "max_body_bytes": limits.MAX_BODY_BYTES,
    }


def _get_languages(transcripts: Sequence[Transcript], replay: ReplayTagger) -> pl.Series:
    """Return each turn's language in conversation order. An input with `pred_` columns has its own, or none."""
    predictions = iter(replay.predict_transcripts(select_untagged(transcripts)))
    columns = []
    for transcript in transcripts:
        if not find_predicted_tasks(transcript.frame):
            columns.append(next(predictions)[LANGUAGE_COLUMN])
        elif (column := find_column(transcript.frame, [f"detected_{LANGUAGE_COLUMN}", LANGUAGE_COLUMN])) is not None:
            columns.append(convert_to_strings(column).gather(transcript.conversations.order))
        else:
            columns.append(pl.repeat(None, transcript.frame.height, dtype=pl.String, eager=True))
    return pl.concat(columns).alias(LANGUAGE_COLUMN)


def build_tagged_table(transcripts: Sequence[Transcript], replay: ReplayTagger) -> pl.DataFrame:
    """Build the table of `dialog tag`, except that an input with `pred_` columns keeps them."""
    frames = replay.predict_transcripts(select_untagged(transcripts))
    if len(frames) == len(transcripts):
        return append_predictions(transcripts, frames, replay.tasks)
    predictions = iter(frames)
    tagged_transcripts = [
        transcript
        if find_predicted_tasks(transcript.frame)
        else replace(transcript, frame=append_predictions([transcript], [next(predictions)], replay.tasks))
        for transcript in transcripts
    ]
    no_predictions = [pl.DataFrame(height=transcript.frame.height) for transcript in transcripts]
    return append_predictions(tagged_transcripts, no_predictions, {})
