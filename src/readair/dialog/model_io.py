"""Loading of a saved model: a directory with a JSON manifest, a tokenizer and ONNX graphs, and no pickle."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, model_validator
from tokenizers import Tokenizer

from readair.array_types import Float32Array, FloatArray
from readair.dialog.hub import HubReference
from readair.dialog.metrics import softmax, split_by_task
from readair.dialog.tokenizer import TurnTokenizer
from readair.dialog.windowing import Architecture, Context, Pooling, WindowBuilder
from readair.errors import InputError
from readair.io.config import CorruptFileError, parse_versioned_json

type ModelPath = str | PathLike[str]

FORMAT_VERSION = 2
BUILTIN_NAME = "builtin"
BUILTIN_DIRECTORY = Path(__file__).parent / "builtin"
MULTILINGUAL_NAME = "multilingual"
MULTILINGUAL_DIRECTORY = Path(__file__).parent / "multilingual"

MANIFEST_FILE = "model.json"
TOKENIZER_FILE = "tokenizer.json"
GRAPH_FILE = "model.onnx"
CONTEXT_GRAPH_FILE = "context.onnx"
WEIGHTS_FILE = "weights.safetensors"
CARD_FILE = "README.md"
CURVES_TABLE_FILE = "curves.csv"
CURVES_PLOT_FILE = "curves.png"
MODEL_FILES = (
    MANIFEST_FILE,
    TOKENIZER_FILE,
    GRAPH_FILE,
    CONTEXT_GRAPH_FILE,
    WEIGHTS_FILE,
    CARD_FILE,
    CURVES_TABLE_FILE,
    CURVES_PLOT_FILE,
)

_CORRUPT_MODEL_HINT = "Copy the model directory again, or train the model again."


class Task(BaseModel):
    """One classification head, with the calibration that converts its logits to probabilities.

    Attributes:
        name: The task, such as `emotion`.
        labels: The labels, in the order of the logits.
        bias: The value that is added to each logit.
        temperature: The divisor of the biased logits, for each context.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    name: str
    labels: list[str] = Field(min_length=2)
    bias: list[float]
    temperature: dict[Context, PositiveFloat]


class Manifest(BaseModel):
    """The contents of `model.json`. The field names are its keys.

    Attributes:
        format_version: The version of the directory's format.
        architecture: `window` or `turn`. Format 1 has no such key, and is always `window`.
        tasks: The classification heads, in the order of the graph's outputs.
        contexts: The contexts that the model was trained for, widest first.
        serves_any_context: Whether training selected context `none` automatically, so that every context is accepted.
        languages: The ISO 639-1 codes of the supported languages. Turns in other languages get no labels. If it is
            empty, every turn gets labels.
        window_tokens: The maximum token count of a window.
        pooling: How the token vectors of a segment become one vector.
        recurrent: Whether recurrent layers follow the encoder of the `window` architecture.
        precision: The type of the graph's weights.
        checksums: The CRC-32 of each file that inference or training reads, by file name.
        encoder: The encoder's configuration. Only training reads it.
        inherited_licence: The license that the model inherits from its encoder or teacher, if any.
        settings: The training settings. Tagging does not read them.
    """

    model_config = ConfigDict(frozen=True)

    format_version: int = FORMAT_VERSION
    architecture: Architecture = "window"
    tasks: list[Task] = Field(min_length=1)
    contexts: list[Context] = Field(min_length=1)
    serves_any_context: bool = False
    languages: list[str] = []
    window_tokens: int = Field(ge=24)
    pooling: Pooling
    recurrent: bool
    precision: Literal["int8", "fp32"]
    checksums: dict[str, int]
    encoder: dict[str, Any]
    inherited_licence: str | None
    settings: dict[str, Any]

    @model_validator(mode="after")
    def _validate_calibration(self) -> Self:
        """Require a bias for each label and a temperature for each context."""
        for task in self.tasks:
            if len(task.bias) != len(task.labels) or not set(self.contexts) <= set(task.temperature):
                raise ValueError(
                    f"task {task.name!r} must have a bias for each label and a temperature for each context"
                )
        return self

    @property
    def task_labels(self) -> dict[str, list[str]]:
        """The labels of each task, by task name."""
        return {task.name: task.labels for task in self.tasks}

    @property
    def label_names(self) -> dict[str, dict[str, str]]:
        """For each task whose training labels were renamed, the model's label for each of them."""
        return dict(self.settings.get("label_names", {}))

    @property
    def graph_files(self) -> list[str]:
        """The file names of the ONNX graphs."""
        return [GRAPH_FILE, CONTEXT_GRAPH_FILE] if self.architecture == "turn" else [GRAPH_FILE]

    def to_bytes(self) -> bytes:
        """Serialize the manifest as the contents of `model.json`."""
        return f"{self.model_dump_json(indent=2)}\n".encode()


@dataclass(frozen=True)
class SavedModel:
    """A model directory with a valid manifest. The other files are read on demand.

    Attributes:
        directory: The model directory.
        manifest: The contents of its `model.json`.
        hub_reference: The repository that `directory` was downloaded from, if any.
    """

    directory: Path
    manifest: Manifest
    hub_reference: HubReference | None = None

    @classmethod
    def load(cls, model: ModelPath | None, *, for_training: bool = False) -> Self:
        """Load the manifest of a model, and download its files if it is on the hub.

        Args:
            model: `hf://OWNER/NAME[@REVISION]`, or any value that `resolve_model_directory` accepts.
            for_training: Whether a download includes the float weights, which inference does not read.

        Raises:
            InputError: The model has no manifest, the manifest is corrupt or from a newer release, or a download
                fails.
        """
        if model is not None and (reference := HubReference.parse(model)):
            directory = reference.download_file(MANIFEST_FILE).parent
            manifest = _load_manifest(directory)
            has_weights = for_training and WEIGHTS_FILE in manifest.checksums
            for name in (TOKENIZER_FILE, *manifest.graph_files, *([WEIGHTS_FILE] if has_weights else [])):
                reference.download_file(name, commit=directory.name)
            return cls(directory, manifest, reference)
        directory = resolve_model_directory(model)
        return cls(directory, _load_manifest(directory))

    @property
    def is_bundled(self) -> bool:
        """Whether the model is a part of the package."""
        return self.directory in (BUILTIN_DIRECTORY, MULTILINGUAL_DIRECTORY)

    @property
    def name(self) -> str:
        """The model's description for messages, such as `the built-in model` or `the model DIRECTORY_NAME`."""
        if self.is_bundled:
            return "the built-in model" if self.directory == BUILTIN_DIRECTORY else "the multilingual model"
        return f"the model {self.hub_reference or self.directory.resolve().name}"

    def read_file(self, name: str) -> bytes:
        """Read the file `name` and verify its checksum, because corrupt weights would load and predict wrongly.

        Raises:
            CorruptFileError: The file is unreadable, or its checksum differs from the manifest's.
        """
        path = self.directory / name
        content = _read_bytes(path)
        if compute_checksum(content) != self.manifest.checksums.get(name):
            raise build_corrupt_model_error(path, f"the checksum differs from the one in {MANIFEST_FILE}")
        return content

    def read_graphs(self) -> dict[str, bytes]:
        """Read the serialized ONNX graphs, by file name."""
        return {name: self.read_file(name) for name in self.manifest.graph_files}

    def load_tokenizer(self) -> TurnTokenizer:
        """Load the model's tokenizer."""
        return _parse_tokenizer(self.read_file(TOKENIZER_FILE))

    def load_window_builder(self) -> WindowBuilder:
        """Load the tokenizer, and create a window builder with the model's settings."""
        manifest = self.manifest
        return WindowBuilder(self.load_tokenizer(), manifest.window_tokens, manifest.pooling, manifest.recurrent)


def resolve_model_directory(model: ModelPath | None) -> Path:
    """Return the directory of a local `model`: a path, `builtin`, `multilingual`, or None for the built-in model."""
    if model is None:
        return BUILTIN_DIRECTORY
    bundled_directory = {BUILTIN_NAME: BUILTIN_DIRECTORY, MULTILINGUAL_NAME: MULTILINGUAL_DIRECTORY}.get(str(model))
    directory = Path(model)
    # `Path` drops the `./` of `./builtin`, so a path object selects a user's model of that name if there is one.
    if bundled_directory and (isinstance(model, str) or not (directory / MANIFEST_FILE).exists()):
        return bundled_directory
    return directory


def is_saved_model(model: ModelPath) -> bool:
    """Return whether `model` names a readair model, locally or on the hub, without reading or downloading it."""
    return HubReference.parse(model) is not None or (resolve_model_directory(model) / MANIFEST_FILE).exists()


def compute_task_probabilities(tasks: Sequence[Task], logits: Float32Array, context: Context) -> dict[str, FloatArray]:
    """Convert logits of shape (turn_count, output_count) to each task's calibrated (turn_count, label_count)."""
    logits_by_task = split_by_task(logits, [len(task.labels) for task in tasks])
    return {
        task.name: softmax((task_logits + task.bias) / task.temperature[context])
        for task, task_logits in zip(tasks, logits_by_task, strict=True)
    }


def compute_checksum(content: bytes) -> int:
    """Compute the checksum that the manifest stores for a file."""
    return zlib.crc32(content)


def build_corrupt_model_error(path: Path, cause: str) -> CorruptFileError:
    """Build the error for a model whose file or directory `path` is unusable because of `cause`."""
    return CorruptFileError(f"the model is corrupt ({cause}).", location=path, hint=_CORRUPT_MODEL_HINT)


@lru_cache(maxsize=2)
def _parse_tokenizer(content: bytes) -> TurnTokenizer:
    """Parse a tokenizer file. The cache lets language detection share the built-in model's tokenizer."""
    return TurnTokenizer(Tokenizer.from_buffer(content))


def _load_manifest(directory: Path) -> Manifest:
    """Read and validate the manifest in `directory`."""
    manifest_path = directory / MANIFEST_FILE
    if not manifest_path.is_file():
        raise InputError(
            f"not a model directory: {MANIFEST_FILE} is missing." if directory.exists() else "no such directory.",
            location=directory,
            hint=f"Pass a directory that `readair dialog train` wrote, `{BUILTIN_NAME}`, `{MULTILINGUAL_NAME}` or "
            "hf://OWNER/NAME.",
        )
    content = _read_bytes(manifest_path)
    return parse_versioned_json(
        content, Manifest, max_version=FORMAT_VERSION, location=manifest_path, hint=_CORRUPT_MODEL_HINT
    )


def _read_bytes(path: Path) -> bytes:
    """Read a file of a model, and report an `OSError` as a corrupt model."""
    try:
        return path.read_bytes()
    except OSError as error:
        raise build_corrupt_model_error(path, str(error.strerror)) from None
