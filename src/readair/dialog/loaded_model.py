"""One saved model, loaded for inference."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property

from readair.array_types import Float32Array, FloatArray
from readair.dialog.model_io import SavedModel, build_corrupt_model_error, compute_task_probabilities
from readair.dialog.runtime.factory import create_runtime
from readair.dialog.types import Conversation, TaskLabels
from readair.dialog.windowing import CONTEXTS, Context
from readair.errors import InputError, format_option, format_quoted_list
from readair.parallel.threads import ProgressCallback, ignore_progress


class LoadedModel:
    """A saved model with its runtime. Threads can share one.

    Args:
        saved: The model.
        threads: The number of inference threads. The default is the number of available CPUs.
        tasks: The model's labels, in the order in which to return their probabilities. The default is its own order.

    Attributes:
        saved: The model's directory and manifest.
        runtime: Its graphs.

    Raises:
        CorruptFileError: A file of the model is corrupt, or its labels are not those of `tasks`.
    """

    def __init__(self, saved: SavedModel, threads: int | None, tasks: TaskLabels | None = None) -> None:
        """Load the graphs and verify their checksums."""
        self.saved = saved
        self.runtime = create_runtime(saved.read_graphs(), saved.load_window_builder(), threads)
        own_tasks = saved.manifest.task_labels
        label_count = sum(map(len, own_tasks.values()))
        if self.runtime.output_count != label_count:
            cause = f"the graph has {self.runtime.output_count} outputs, but the manifest has {label_count} labels"
            raise build_corrupt_model_error(saved.directory, cause)
        self._label_indices: dict[str, list[int]] = {}
        for task, labels in (tasks or {}).items():
            if sorted(own_tasks.get(task, ())) != sorted(labels):
                cause = f"task {task!r} must have the labels {format_quoted_list(labels)}"
                raise build_corrupt_model_error(saved.directory, cause)
            if own_tasks[task] != list(labels):
                self._label_indices[task] = [own_tasks[task].index(label) for label in labels]

    @cached_property
    def digest(self) -> str:
        """A SHA-256 hex digest of what determines the predictions. A copy of the directory has the same digest."""
        fields = self.saved.manifest.model_dump(include={"checksums", "tasks", "languages", "window_tokens", "pooling"})
        return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()

    def resolve_context(self, context: str) -> Context:
        """Return the trained context that serves a request for `context`, or raise `InputError`."""
        manifest = self.saved.manifest
        for trained_context in manifest.contexts:
            if trained_context == context or (manifest.serves_any_context and context in CONTEXTS):
                return trained_context
        raise InputError(
            f"the model was trained for context {format_quoted_list(manifest.contexts)}, not {context!r}.",
            location=self.saved.name if self.saved.is_bundled else self.saved.directory,
            hint=f"Set {format_option('context')} to one of those.",
        )

    def predict_probabilities(
        self, conversations: Sequence[Conversation], context: Context, progress: ProgressCallback = ignore_progress
    ) -> dict[str, FloatArray]:
        """Return each task's probabilities with shape (turn_count, label_count). The row of an empty turn is NaN."""
        context = self.resolve_context(context)
        return self.compute_probabilities(self.runtime.predict_logits(conversations, context, progress), context)

    def compute_probabilities(self, logits: Float32Array, context: Context) -> dict[str, FloatArray]:
        """Convert logits of shape (turn_count, output_count) to each task's (turn_count, label_count)."""
        probabilities = compute_task_probabilities(self.saved.manifest.tasks, logits, context)
        for task, label_indices in self._label_indices.items():
            probabilities[task] = probabilities[task][:, label_indices]
        return probabilities
