"""Store each run as one JSON file, named by the fingerprint of its settings and data, and by its seed."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydantic_core import from_json, to_json

from readair.errors import InputError
from readair.io.atomic import write_file_atomically
from readair.io.config import CorruptFileError, parse_versioned_json
from readair.study.experiment import TrialResult, VariantSettings

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1


class RunRecord(TrialResult):
    """A trial's result and provenance. The field names are keys of stored run files.

    Attributes:
        format_version: The version of the file format.
        kind: The name of the experiment.
        variant: The variant's name at the time of the run. It is not hashed, so a renamed variant keeps its runs.
        settings: The variant's settings, without defaults.
        seed: The seed of the run.
        data_checksum: The `TrialData.checksum` of its data.
        versions: The version of Python and of each library, on the worker.
        seconds: The wall-clock duration.
        error: The error message if the run failed, and otherwise None.
    """

    format_version: int
    kind: str
    variant: str
    settings: VariantSettings
    seed: int
    data_checksum: str
    versions: dict[str, str]
    seconds: float
    error: str | None


class RunIdentity(NamedTuple):
    """The values that name a run's file, and that its record must repeat.

    Attributes:
        fingerprint: The hash of `kind`, `settings` and `data_checksum`.
        kind: The name of the experiment.
        settings: The variant's settings, without defaults.
        data_checksum: The `TrialData.checksum` of its data.
        seed: The seed of the run.
    """

    fingerprint: str
    kind: str
    settings: VariantSettings
    data_checksum: str
    seed: int


@dataclass(frozen=True)
class RunStore:
    """A directory of run files."""

    directory: Path

    def read_record(self, run: RunIdentity) -> RunRecord | None:
        """Read a run's record, or return None if it is missing, is corrupt or belongs to another run.

        Such a file is renamed with the suffix `.damaged`, so that the run is repeated and the file is not lost.

        Raises:
            InputError: The file is unreadable, or has a newer format.
        """
        path = self._get_path(run)
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InputError(
                f"the run file cannot be read ({error.strerror}).",
                location=path,
                hint="Check its permissions, or use another output directory.",
            ) from None
        try:
            return _parse_record(content, run, path)
        except CorruptFileError as error:
            backup_path = path.with_suffix(".damaged")
            logger.warning("%s Renamed it to %s; the run counts as missing.", error, backup_path.name)
            path.replace(backup_path)
            return None

    def write_record(self, run: RunIdentity, record: RunRecord) -> None:
        """Write a record, unless a successful one exists, which a concurrent command may have just written."""
        existing_record = self.read_record(run)
        if existing_record is None or existing_record.error:
            with write_file_atomically(self._get_path(run)) as staging_path:
                staging_path.write_text(record.model_dump_json() + "\n", "utf-8")

    def _get_path(self, run: RunIdentity) -> Path:
        """Return the path of a run's file."""
        return self.directory / f"{run.fingerprint}-seed{run.seed}.json"


def _parse_record(content: bytes, run: RunIdentity, path: Path) -> RunRecord:
    """Parse a run file, raising `CorruptFileError` if it is invalid, has no result, or is not the record of `run`."""
    record = parse_versioned_json(content, RunRecord, max_version=FORMAT_VERSION, location=path)
    for field_name in ("kind", "settings", "data_checksum", "seed"):
        # The stored form of a tuple is a list, and that of infinity is null.
        expected_value = from_json(to_json(getattr(run, field_name), inf_nan_mode="null"))
        value = getattr(record, field_name)
        if value != expected_value:
            raise CorruptFileError(
                f"the file is the record of another run ({field_name} must be {expected_value!r}, got {value!r}).",
                location=path,
            )
    if not (record.scores or record.error):
        raise CorruptFileError("the file is corrupt (it has neither scores nor an error).", location=path)
    return record
