"""Export turns as Label Studio tasks with predictions, for review."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from readair.dialog.formats import ConversationSource, ReadOptions, Transcript, get_source_paths, load_transcripts
from readair.dialog.formats.nested.label_studio import CONTEXT_KEY
from readair.dialog.model_io import ModelPath
from readair.dialog.tagger import Tagger, resolve_tagger
from readair.errors import InputError
from readair.io.atomic import validate_output_path, write_file_atomically
from readair.io.conversion import to_json
from readair.parallel.threads import ProgressCallback, ignore_progress

_CONTEXT_TURN_COUNT = 5


def export_tasks(
    data: ConversationSource,
    output_path: str | os.PathLike[str],
    model: Tagger | ModelPath | None = None,
    *,
    options: ReadOptions | None = None,
    progress: ProgressCallback = ignore_progress,
) -> int:
    """Write a Label Studio task for each non-empty turn, with the model's predictions, least certain first.

    A prediction's score is the turn's lowest confidence over the model's tasks. A turn that the model does not label
    has no prediction, and precedes the others. Label Studio's export of the annotated tasks is valid training data.

    Args:
        data: The path of a file, directory or zip archive; a polars or pandas data frame; or a list of these.
        output_path: The JSON file to write, atomically.
        model: A `Tagger`, or any `model` that `Tagger` accepts. By default a bundled model is selected by language.
        options: The format, columns, sheet or encoding, where detection is not enough.
        progress: Called with the number of tagged turns and the total.

    Returns:
        The number of Label Studio tasks.

    Raises:
        InputError: `data` or `model` cannot be read, or `output_path` is an input or is not a writable `.json` file.
    """
    output_path = Path(output_path)
    validate_output_path(output_path, get_source_paths(data))
    if output_path.suffix.lower() != ".json" or output_path.is_dir():
        raise InputError(
            "the output must be a file with the extension .json.", location=output_path, hint="Name it tasks.json."
        )
    transcripts = load_transcripts(data, options)
    tagger = resolve_tagger(model)
    predictions = pl.concat(tagger.predict_transcripts(transcripts, progress=progress))
    scores = predictions.select(pl.min_horizontal(f"prob_{task}" for task in tagger.tasks)).to_series()
    turn_data = dict(_iter_turn_data(transcripts))
    row_indices = sorted(turn_data, key=scores.fill_null(0).to_list().__getitem__)
    with write_file_atomically(output_path) as staging_path, staging_path.open("w", encoding="utf-8") as file:
        file.write("[")
        for position, row_index in enumerate(row_indices):
            task: dict[str, Any] = {"data": _add_context_text(turn_data[row_index]), "predictions": []}
            if (score := scores[row_index]) is not None:
                results = _build_results(predictions.row(row_index, named=True), tagger.tasks)
                task["predictions"].append({"model_version": "readair", "score": score, "result": results})
            file.write((",\n" if position else "\n") + to_json(task))
        file.write("\n]\n")
    return len(row_indices)


def _iter_turn_data(transcripts: Sequence[Transcript]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield each non-empty turn's index among all turns, and its task's `data`."""
    row_offset = 0
    for transcript in transcripts:
        file_name = transcript.name if len(transcripts) > 1 else None
        conversations = zip(transcript.conversations, transcript.conversation_ids, transcript.splits, strict=True)
        for turns, conversation_id, split in conversations:
            # Conversation IDs are unique only within one file and one split.
            unique_id = " / ".join(filter(None, (file_name, split, conversation_id))) or "1"
            conversation_fields = {"conversation": unique_id} | ({"split": split} if split else {})
            previous_turns: deque[dict[str, Any]] = deque(maxlen=_CONTEXT_TURN_COUNT)
            for index, turn in enumerate(turns):
                if not turn.is_empty:
                    fields = {"turn": index + 1, "speaker": turn.speaker or "", "text": turn.text}
                    yield row_offset + index, conversation_fields | fields | {CONTEXT_KEY: list(previous_turns)}
                    previous_turns.append(fields)
            row_offset += len(turns)


def _add_context_text(data: dict[str, Any]) -> dict[str, Any]:
    """Return `data` with `context`: its previous turns as one string, which Label Studio's `Text` tag displays."""
    lines = (f"{turn['speaker']}: {turn['text']}" if turn["speaker"] else turn["text"] for turn in data[CONTEXT_KEY])
    return data | {"context": "\n".join(lines)}


def _build_results(prediction_row: dict[str, Any], task_names: Iterable[str]) -> list[dict[str, Any]]:
    """Build the result of a `Choices` control for each task of the model."""
    return [
        {
            "from_name": name,
            "to_name": "text",
            "type": "choices",
            "value": {"choices": [prediction_row[f"pred_{name}"]]},
            "score": prediction_row[f"prob_{name}"],
        }
        for name in task_names
    ]
