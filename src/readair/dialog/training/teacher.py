"""The teacher of a distillation run: an ensemble of saved models, and a disk cache of its outputs."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from readair.array_types import FloatArray
from readair.dialog.model_io import ModelPath, SavedModel
from readair.dialog.tagger import Tagger
from readair.dialog.training.checkpoint import delete_run_file
from readair.dialog.training.device import DeviceConfig
from readair.dialog.training.modeling.tagging_model import TaggingModel
from readair.dialog.training.train_dataset import TeacherOutputs
from readair.dialog.types import Conversation, TaskLabels, hash_conversations
from readair.errors import InputError, format_quoted_list
from readair.io.atomic import write_file_atomically

_CACHE_ARRAY_KEY = "answers"  # Stored in the cache files of unfinished runs.
_DIGEST_LENGTH = 16
_PROBABILITY_EPSILON = 1e-9


class Teacher:
    """One or more saved models with the same labels, whose probabilities are averaged.

    Attributes:
        models: The saved models.
        tasks: Each task's labels, in the order of the first model.
    """

    def __init__(self, model_directories: Sequence[ModelPath], device: DeviceConfig) -> None:
        """Open the models, each as `Tagger` accepts it. Their weights are loaded on first use.

        Raises:
            InputError: A model cannot be opened, or the models have different tasks or labels.
        """
        self.models = [SavedModel.load(directory, for_training=True) for directory in model_directories]
        self._members = [_EnsembleMember(model, device) for model in self.models]
        self.tasks = self._members[0].tasks
        for member in self._members:
            if _to_label_sets(member.tasks) != _to_label_sets(self.tasks):
                raise InputError(
                    f"the tasks or labels differ from those of {self.models[0].directory} "
                    f"({format_quoted_list(self.tasks)}).",
                    location=member.model.directory,
                    hint="Use models that were trained on the same labels.",
                )

    @property
    def license(self) -> str | None:
        """The first inherited license among the models, if any."""
        return next(filter(None, (model.manifest.inherited_licence for model in self.models)), None)

    def compute_digest(self) -> str:
        """Hash the manifests, which include the checksums of the weights."""
        return hashlib.sha256(b"".join(model.manifest.to_bytes() for model in self.models)).hexdigest()

    def predict_probabilities(self, conversations: Sequence[Conversation]) -> dict[str, FloatArray]:
        """Return each task's mean probabilities, with shape (turn_count, label_count) and NaN for an empty turn.

        Each model uses its widest context.
        """
        member_probabilities: dict[str, list[FloatArray]] = {task: [] for task in self.tasks}
        for member in self._members:
            probabilities = member.predict_probabilities(conversations)
            for task, labels in self.tasks.items():
                # Each model orders its labels by their frequency in its training data.
                columns = [member.tasks[task].index(label) for label in labels]
                member_probabilities[task].append(probabilities[task][:, columns])
        return {task: np.mean(arrays, axis=0) for task, arrays in member_probabilities.items()}


class TeacherCache:
    """Stores a teacher's outputs on disk, so that a resumed run does not compute them again."""

    def __init__(self, teacher: Teacher, directory: Path) -> None:
        """Use `directory` for the outputs of `teacher`."""
        self._teacher = teacher
        self._directory = directory
        self._paths: list[Path] = []

    def get_log_probabilities(self, conversations: Sequence[Conversation]) -> TeacherOutputs:
        """Read the outputs for `conversations`, or compute and store them if their file is missing or corrupt."""
        teacher_digest = self._teacher.compute_digest()[:_DIGEST_LENGTH]
        path = self._directory / f"{teacher_digest}-{hash_conversations(conversations)[:_DIGEST_LENGTH]}.npz"
        self._paths.append(path)
        with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), np.load(path) as archive:
            cached_outputs: TeacherOutputs = archive[_CACHE_ARRAY_KEY]
            return cached_outputs
        probabilities = np.concatenate(list(self._teacher.predict_probabilities(conversations).values()), axis=1)
        outputs: TeacherOutputs = np.log(np.nan_to_num(probabilities) + _PROBABILITY_EPSILON).astype(np.float16)
        with write_file_atomically(path) as temporary_path, temporary_path.open("wb") as file:
            np.savez(file, allow_pickle=False, **{_CACHE_ARRAY_KEY: outputs})
        return outputs

    def delete_files(self) -> None:
        """Delete the files that this object has read or written."""
        for path in self._paths:
            delete_run_file(path)


class _EnsembleMember:
    """One saved model, run by the faster of ONNX Runtime and torch."""

    def __init__(self, model: SavedModel, device: DeviceConfig) -> None:
        """Store `model`, without loading its weights."""
        self.model = model
        self.tasks = model.manifest.task_labels
        self._device = device

    def predict_probabilities(self, conversations: Sequence[Conversation]) -> dict[str, FloatArray]:
        """Return each task's probabilities in the model's widest context."""
        manifest = self.model.manifest
        # ONNX Runtime is faster only in int8 on a CPU.
        if manifest.precision == "int8" and self._device.device.type == "cpu":
            return self._tagger.predict_probabilities(conversations)
        return self._torch_model.predict_probabilities(
            conversations, manifest.contexts[0], manifest.tasks, self._device
        )

    @cached_property
    def _tagger(self) -> Tagger:
        """The model in ONNX Runtime."""
        return Tagger(self.model.directory)

    @cached_property
    def _torch_model(self) -> TaggingModel:
        """The model in torch, on the device."""
        model = TaggingModel.from_saved_model(self.model)
        model.classifier.to(self._device.device)
        return model


def _to_label_sets(tasks: TaskLabels) -> dict[str, set[str]]:
    """Convert each task's labels to a set, for comparison regardless of order."""
    return {task: set(labels) for task, labels in tasks.items()}
