"""Writing of a trained model's directory."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NotRequired, TypedDict, cast

import polars as pl
import safetensors.torch

from readair.array_types import Float32Array
from readair.dialog import model_io
from readair.dialog.evaluation import EvaluationReport, TaskReport, score_predictions
from readair.dialog.tagger import Tagger
from readair.dialog.training.calibration import calibrate_tasks
from readair.dialog.training.dataset import TrainingData
from readair.dialog.training.evaluator import Evaluator
from readair.dialog.training.export.exporter import ExportedModel, export_model
from readair.dialog.training.export.model_card import render_model_card
from readair.dialog.training.trainer import TrainingOutput
from readair.dialog.windowing import Context
from readair.errors import InputError, format_option, format_quoted_list
from readair.io.atomic import validate_output_path, write_directory_atomically
from readair.io.writers import write_table
from readair.reports.dialog_plots import plot_curves

logger = logging.getLogger(__name__)

_FILE_MANAGER_FILES = (".DS_Store", "Thumbs.db")


class UnlabeledReport(TypedDict):
    """The validation report of a student whose data has no labels. `tasks` is empty."""

    split: str
    context: str
    tasks: dict[str, TaskReport]


class ValidationReport(EvaluationReport):
    """The validation scores of a run. `folds` is present only if they are cross-validated."""

    folds: NotRequired[int]


@dataclass(frozen=True)
class TrainingResult:
    """A saved model, and the record of its training.

    Attributes:
        folder: The model directory.
        validation: The saved model's validation scores, in the form that `evaluate` returns. Cross-validated scores
            also have the key `folds`.
        curves: One row for each validation, with the columns `step`, `train.*` and `validation.*`. With
            cross-validation, only the last row has validation scores.
        best_step: The step whose weights were saved.
        seconds: The training time, without loading and export.
    """

    folder: Path
    validation: ValidationReport | UnlabeledReport
    curves: pl.DataFrame
    best_step: int
    seconds: float

    def tagger(self) -> Tagger:
        """Load the model for tagging."""
        return Tagger(self.folder)


def validate_output_directory(output_directory: Path, input_paths: Iterable[Path], overwrite: bool) -> None:
    """Check before training that a model can be saved in `output_directory`.

    Raises:
        InputError: The path is not writable, or saving would replace an input, other files, or without `overwrite`, a
            model.
    """
    validate_output_path(output_directory, input_paths)
    _validate_replaceable(output_directory, overwrite)


def save_model(
    output: TrainingOutput,
    data: TrainingData,
    output_directory: Path,
    *,
    overwrite: bool = False,
    teachers: Sequence[str] = (),
) -> TrainingResult:
    """Export and calibrate a trained model, write its directory atomically, and delete its checkpoint.

    Args:
        output: The result of `Trainer.train`.
        data: The data of the run. Its validation labels are used for calibration and for the reported scores.
        output_directory: The model directory.
        overwrite: Whether to replace a model in that directory.
        teachers: The names of the teachers, for the model card.

    Returns:
        The saved model and its scores.

    Raises:
        InputError: `output_directory` cannot be replaced or written.
    """
    model = output.model
    state = output.state
    logger.info("Selected step %d. Exporting and calibrating.", state.best_step)
    evaluator = output.evaluator
    if evaluator.conversations is not data.validation:  # A student was validated on its teacher's labels.
        evaluator = Evaluator(model, data.validation, output.settings)
    exported = export_model(model, output.settings, data.train, evaluator)
    # With folds, the exported model was trained on the validation turns.
    logits = output.validation_logits if data.folds else exported.validation_logits
    tasks = calibrate_tasks(evaluator, logits, output.settings, output.label_counts)
    report = _build_validation_report(evaluator, logits, tasks, len(data.folds))

    weights = {name: tensor.clone().contiguous() for name, tensor in model.classifier.state_dict().items()}
    files = {
        **exported.graphs,
        model_io.TOKENIZER_FILE: model.tokenizer.backend.to_str().encode(),
        model_io.WEIGHTS_FILE: safetensors.torch.save(weights),
    }
    del weights
    manifest = _build_manifest(output, exported, tasks, files)
    files[model_io.MANIFEST_FILE] = manifest.to_bytes()
    files[model_io.CARD_FILE] = render_model_card(manifest, data, state, report["tasks"], teachers).encode()
    curves = pl.DataFrame(state.curves, infer_schema_length=None)

    _validate_replaceable(output_directory, overwrite)  # Another run may have written there during training.
    with write_directory_atomically(output_directory) as temporary_directory:
        for name, content in files.items():
            (temporary_directory / name).write_bytes(content)
        write_table(curves, temporary_directory / model_io.CURVES_TABLE_FILE)
        plot_curves(curves.to_dict(as_series=False), state.best_step, temporary_directory / model_io.CURVES_PLOT_FILE)
    if output.checkpoint:
        output.checkpoint.delete()
    return TrainingResult(output_directory, report, curves, state.best_step, state.seconds)


def _build_validation_report(
    evaluator: Evaluator, context_logits: Mapping[Context, Float32Array], tasks: list[model_io.Task], fold_count: int
) -> ValidationReport | UnlabeledReport:
    """Score the calibrated logits of the widest context."""
    context, logits = next(iter(context_logits.items()))
    if not evaluator.targets:
        return UnlabeledReport(split="validation", context=context, tasks={})
    probabilities = model_io.compute_task_probabilities(tasks, logits, context)
    scores = score_predictions(evaluator.conversations, evaluator.targets, probabilities)
    report = cast(ValidationReport, {"split": "validation", "context": context, **scores})
    if fold_count:
        report["folds"] = fold_count
    return report


def _build_manifest(
    output: TrainingOutput, exported: ExportedModel, tasks: list[model_io.Task], files: dict[str, bytes]
) -> model_io.Manifest:
    """Build the content of `model.json`, with the checksums of `files`."""
    settings = output.settings
    return model_io.Manifest(
        architecture=settings.architecture,
        tasks=tasks,
        contexts=list(settings.contexts),
        serves_any_context=settings.serves_any_context,
        window_tokens=settings.window_tokens,
        pooling=settings.pooling,
        recurrent=settings.recurrent != "none",
        precision=exported.precision,
        checksums={name: model_io.compute_checksum(content) for name, content in files.items()},
        encoder=output.model.classifier.encoder.serialize_config(),
        inherited_licence=output.model.inherited_license,
        settings=settings.model_dump(mode="json"),
    )


def _validate_replaceable(directory: Path, overwrite: bool) -> None:
    """Require that `directory` is absent or empty, or with `overwrite`, contains only a model."""
    if not directory.exists() or (directory.is_dir() and not any(directory.iterdir())):
        return
    if not (directory / model_io.MANIFEST_FILE).is_file():
        raise InputError("the path exists, and is not a model directory.", location=directory, hint="Use a new path.")
    if not overwrite:
        raise InputError(
            "the directory already contains a model.",
            location=directory,
            hint=f"Use a new path, or pass {format_option('overwrite')} to replace the model.",
        )
    expected_files = {*model_io.MODEL_FILES, *_FILE_MANAGER_FILES}
    unexpected_files = sorted(path.name for path in directory.iterdir() if path.name not in expected_files)
    if unexpected_files:
        raise InputError(
            f"replacing the model would also delete {format_quoted_list(unexpected_files)}.",
            location=directory,
            hint="Move those files out of the directory.",
        )
