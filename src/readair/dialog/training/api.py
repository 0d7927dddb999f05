"""The entry points of training and distillation."""

import logging
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from readair.dialog.config import Settings
from readair.dialog.formats import ConversationSource, ReadOptions, get_source_paths
from readair.dialog.model_io import ModelPath
from readair.dialog.training.checkpoint import get_checkpoint_directory
from readair.dialog.training.cross_validation import train_with_folds
from readair.dialog.training.dataset import TrainingData
from readair.dialog.training.device import DeviceConfig
from readair.dialog.training.distillation import (
    DistillationResult,
    build_distillation_dataset,
    compare_with_teacher,
    replace_labels,
)
from readair.dialog.training.evaluator import warn_about_weak_tasks
from readair.dialog.training.export.exporter import validate_model_size
from readair.dialog.training.export.saving import TrainingResult, save_model, validate_output_directory
from readair.dialog.training.model_selection import build_student, select_model
from readair.dialog.training.teacher import Teacher, TeacherCache
from readair.dialog.training.train_dataset import SupervisedDataset
from readair.dialog.training.trainer import Trainer, TrainingOutput
from readair.errors import format_option
from readair.parallel.threads import ProgressCallback, ignore_progress

logger = logging.getLogger(__name__)


def train(
    data: ConversationSource,
    output: str | PathLike[str],
    settings: Settings | None = None,
    *,
    validation: ConversationSource | None = None,
    overwrite: bool = False,
    options: ReadOptions | None = None,
    progress: ProgressCallback = ignore_progress,
) -> TrainingResult:
    """Train a model on labelled conversations, and save it.

    Checkpoints are written to the directory `OUTPUT.unfinished`. After an interruption, a call with the same data and
    settings resumes. A run on a CPU configures the process to keep freed memory for reuse.

    Args:
        data: Labelled conversations: paths, the name of a data set, or a data frame. A test split is never used.
        output: The model directory to create.
        settings: The training settings. By default all are chosen from the data.
        validation: Validation conversations. The default is the validation split of `data`, or a tenth of `data`.
            Up to 500 labelled turns are cross-validated instead.
        overwrite: Whether to replace a model that exists in `output`.
        options: How to read the data.
        progress: Called with the completed and total numbers of steps.

    Returns:
        The model directory, with its validation scores and learning curves.

    Raises:
        InputError: The data, the settings, the encoder or `output` is invalid, or the loss diverged.
    """
    output_directory = Path(output)
    settings = settings or Settings()
    validate_output_directory(output_directory, [*get_source_paths(data), *get_source_paths(validation)], overwrite)
    training_data = TrainingData.load(data, validation, settings, options, allow_folds=True)
    training_output = fit_model(training_data, settings, output_directory, progress)
    result = save_model(training_output, training_data, output_directory, overwrite=overwrite)
    warn_about_weak_tasks(result.validation["tasks"])
    return result


def fit_model(
    data: TrainingData,
    settings: Settings,
    output_directory: Path | None = None,
    progress: ProgressCallback = ignore_progress,
) -> TrainingOutput:
    """Select a model for `data` and train it, without saving it.

    Args:
        data: The training and validation conversations. If it has folds, they are cross-validated.
        settings: The user's settings.
        output_directory: The directory in which the model will be saved. If set, the run writes checkpoints and
            resumes from them.
        progress: Called with the completed and total numbers of steps.

    Returns:
        The trained model and the state of its run.

    Raises:
        InputError: The settings or the encoder is invalid, or the loss diverged.
    """
    device = DeviceConfig.from_settings(settings)
    device.configure_process()
    model, resolved_settings = select_model(data, settings, device)
    if output_directory:
        validate_model_size(model.classifier, resolved_settings)
    if data.folds:
        return train_with_folds(model, resolved_settings, data, output_directory, progress)
    trainer = Trainer(model, resolved_settings, SupervisedDataset(data.train), data.validation)
    return trainer.train(output_directory, progress)


def distil(
    model: ModelPath | Sequence[ModelPath],
    data: ConversationSource,
    output: str | PathLike[str],
    settings: Settings | None = None,
    *,
    validation: ConversationSource | None = None,
    overwrite: bool = False,
    options: ReadOptions | None = None,
    progress: ProgressCallback = ignore_progress,
) -> DistillationResult:
    """Train a small student model to reproduce the predictions of a teacher, and save it.

    An interrupted run resumes as `train` does, and reuses the teacher outputs that it had computed.

    Args:
        model: The teacher: any `model` that `Tagger` accepts, or several whose probabilities are averaged.
        data: Conversations, with or without labels. With the teacher's training data, the validation turns are those
            that `train` held out.
        output: The model directory to create.
        settings: The training settings. By default all are chosen from the data and the teacher.
        validation: Validation conversations. The default is the validation split of `data`, or a tenth of `data`.
        overwrite: Whether to replace a model that exists in `output`.
        options: How to read the data.
        progress: Called with the completed and total numbers of labelled copies, and then of steps.

    Returns:
        The student, and its comparison with the teacher on the validation turns.

    Raises:
        InputError: The teacher, the data, the settings or `output` is invalid, or the loss diverged.
    """
    output_directory = Path(output)
    settings = settings or Settings()
    device = DeviceConfig.from_settings(settings)
    device.configure_process()
    teacher = Teacher([model] if isinstance(model, str | PathLike) else model, device)
    teacher_directories = [saved_model.directory for saved_model in teacher.models]
    input_paths = [*get_source_paths(data), *get_source_paths(validation), *teacher_directories]
    validate_output_directory(output_directory, input_paths, overwrite)
    label_names = teacher.models[0].manifest.label_names
    training_data = TrainingData.load_for_distillation(data, validation, teacher.tasks, options, label_names)
    if validation is None and any(saved_model.manifest.settings.get("folds") for saved_model in teacher.models):
        logger.warning(
            "The teacher was trained on all of its data. If the data includes those turns, the validation scores are "
            "too high. Pass other turns as %s.",
            format_option("validation"),
        )

    student, resolved_settings = build_student(training_data, settings, teacher)
    validate_model_size(student.classifier, resolved_settings)
    teacher_cache = TeacherCache(teacher, get_checkpoint_directory(output_directory))
    train_dataset = build_distillation_dataset(training_data.train, student, resolved_settings, teacher_cache, progress)
    teacher_probabilities = teacher.predict_probabilities(training_data.validation)
    # Agreement with the teacher selects the checkpoint, since it covers every turn. Calibration uses the true labels.
    eval_dataset = replace_labels(training_data.validation, teacher.tasks, teacher_probabilities)
    training_output = Trainer(student, resolved_settings, train_dataset, eval_dataset).train(output_directory, progress)

    teacher_names = [directory.name for directory in teacher_directories]
    result = save_model(training_output, training_data, output_directory, overwrite=overwrite, teachers=teacher_names)
    teacher_cache.delete_files()
    comparison = compare_with_teacher(result.tagger(), teacher, teacher_probabilities, training_data.validation)
    return DistillationResult(result, comparison)
