"""Predictions that the browser stores and sends back, so that the server keeps no state and tags each file once."""

import hashlib
import json
from collections.abc import Sequence
from io import BytesIO
from typing import Self, override

import polars as pl
from pydantic import BaseModel

from readair.dialog import Tagger
from readair.dialog.formats import Transcript
from readair.dialog.formats.columns import find_predicted_tasks
from readair.errors import InputError
from readair.parallel.threads import ProgressCallback, ignore_progress

_METADATA_KEY = "readair"


class _Metadata(BaseModel):
    """The model that made the predictions, and the digest of the turns that it tagged."""

    model_name: str
    tasks: dict[str, list[str]]
    digest: str


class ReplayTagger(Tagger):
    """A tagger that returns recorded predictions. Only `name`, `tasks` and `predict_transcripts` can be used.

    With it, summaries and reports run the same code as in the CLI, and agree with the turns that the page shows even
    if the server's model has changed since.
    """

    def __init__(self, frame: pl.DataFrame, metadata: _Metadata) -> None:
        """Store `frame`, which has a row for each turn of the transcripts that have no `pred_` columns."""
        self._frame = frame
        self._metadata = metadata

    @classmethod
    def record(cls, tagger: Tagger, transcripts: Sequence[Transcript], progress: ProgressCallback) -> Self:
        """Tag those of `transcripts` that have no `pred_` columns."""
        untagged_transcripts = select_untagged(transcripts)
        frame = pl.DataFrame()
        if untagged_transcripts:
            progress(0, sum(transcript.frame.height for transcript in untagged_transcripts))
            frame = pl.concat(tagger.predict_transcripts(untagged_transcripts, probabilities=True, progress=progress))
        return cls(frame, _Metadata(model_name=tagger.name, tasks=tagger.tasks, digest=_hash_turns(transcripts)))

    @classmethod
    def deserialize(cls, content: bytes, transcripts: Sequence[Transcript]) -> Self | None:
        """Restore the result of `serialize`. Return None if it was recorded for other turns than `transcripts` have.

        Raises:
            InputError: `content` is not a result of `serialize`.
        """
        try:
            metadata = _Metadata.model_validate_json(pl.read_parquet_metadata(BytesIO(content))[_METADATA_KEY])
            frame = pl.read_parquet(content)
        except KeyError, ValueError, OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException:
            raise InputError(
                "The predictions that this browser stored are corrupt.",
                hint="Load the file again. Your corrections are kept.",
            ) from None
        return cls(frame, metadata) if metadata.digest == _hash_turns(transcripts) else None

    def serialize(self) -> bytes:
        """Return the predictions as a Parquet file."""
        buffer = BytesIO()
        self._frame.write_parquet(buffer, metadata={_METADATA_KEY: self._metadata.model_dump_json()})
        return buffer.getvalue()

    @property
    @override
    def name(self) -> str:
        """The description of the model that made the predictions."""
        return self._metadata.model_name

    @property
    @override
    def tasks(self) -> dict[str, list[str]]:
        """The labels of each task of the model that made the predictions."""
        return self._metadata.tasks

    @override
    def predict_transcripts(
        self,
        transcripts: Sequence[Transcript],
        *,
        context: str | None = None,
        probabilities: bool = False,
        progress: ProgressCallback = ignore_progress,
    ) -> list[pl.DataFrame]:
        """Return the recorded predictions. `transcripts` must be the result of `select_untagged`."""
        frame = self._frame
        if not probabilities:
            frame = frame.drop(
                (f"prob_{task}_{label}" for task, labels in self.tasks.items() for label in labels), strict=False
            )
        frames = []
        for transcript in transcripts:
            frames.append(frame.head(transcript.frame.height))
            frame = frame.slice(transcript.frame.height)
        return frames


def select_untagged(transcripts: Sequence[Transcript]) -> list[Transcript]:
    """Select the transcripts that have no `pred_` columns."""
    return [transcript for transcript in transcripts if not find_predicted_tasks(transcript.frame)]


def _hash_turns(transcripts: Sequence[Transcript]) -> str:
    """Return the SHA-256 hex digest of everything that the predictions for `transcripts` depend on."""
    digest = hashlib.sha256()
    for transcript in select_untagged(transcripts):
        store = transcript.conversations
        columns = [store.speakers.gather(store.order).to_list(), store.texts.gather(store.order).to_list()]
        digest.update(json.dumps([store.starts, columns]).encode())
    return digest.hexdigest()
