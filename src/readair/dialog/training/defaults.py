"""Resolution of the settings whose defaults depend on the data, the encoder or the teacher."""

import math
from typing import Any, NamedTuple

from pydantic import Field

from readair.dialog.config import AUTO, PositiveNumber, Settings
from readair.dialog.model_io import BUILTIN_NAME, MULTILINGUAL_NAME, Manifest
from readair.dialog.training.dataset import TrainingData, count_turns
from readair.dialog.training.modeling.bert import Bert
from readair.dialog.training.modeling.loading import PretrainedEncoder
from readair.dialog.windowing import Architecture
from readair.errors import InputError
from readair.io.config import validate_config

BUNDLED_NAMES = (BUILTIN_NAME, MULTILINGUAL_NAME)


class _Schedule(NamedTuple):
    """The defaults for data of up to `max_turns` turns."""

    max_turns: float
    epochs: int
    batch_tokens: int
    learning_rate: float


# By the number of labelled turns. The learning rates are those of MiniLM-L6.
_SUPERVISED_SCHEDULES = (
    _Schedule(250, 16, 256, 2e-4),
    _Schedule(1000, 12, 384, 2e-4),
    _Schedule(3000, 10, 512, 3e-4),
    _Schedule(5000, 5, 512, 1.5e-4),
    _Schedule(20_000, 4, 512, 1.2e-4),
    _Schedule(120_000, 3, 2048, 2e-4),
    _Schedule(math.inf, 3, 1024, 2e-4),
)
# For a bundled model, which has been trained on conversations and so needs fewer epochs.
_BUNDLED_SCHEDULES = (
    _Schedule(60, 20, 256, 2e-4),
    _Schedule(250, 10, 256, 2e-4),
    _Schedule(1000, 6, 256, 2e-4),
    _Schedule(3000, 6, 384, 2e-4),
    _Schedule(5000, 4, 384, 2e-4),
)
# For a bundled model without a head for any of the tasks. Its `cls` vector keeps little besides its own labels, so the
# encoder has to change more.
_NEW_TASK_DEFAULTS = {"pooling": "mean", "learning_rate": 5e-4, "label_smoothing": 0.1, "training_window_tokens": 128}
# By the number of all turns.
_STUDENT_SCHEDULES = (
    _Schedule(2000, 30, 512, 3e-4),
    _Schedule(20_000, 12, 1024, 3e-4),
    _Schedule(200_000, 5, 2048, 3e-4),
    _Schedule(math.inf, 2, 2048, 3e-4),
)
_MINILM_L6_SIZE = 384 * 6  # Width times layers.
_EARLY_STOPPING_PATIENCE = 4
_DEFAULT_VALIDATION_COUNT = 10
_MIN_VALIDATION_COUNT = 2
_MAX_TURNS_TO_LIMIT_VALIDATIONS = 5000
_MAX_TURNS_TO_BALANCE_LABELS = 50_000
# For data whose turn-taking already varies. Strictly alternating speakers get the higher defaults of `Settings`.
_LIGHT_AUGMENTATION = {"vary_speakers": 0.1, "vary_typing": 0.05}
_STUDENT_DEFAULTS = {
    "window_tokens": 256,
    "vary_speakers": 0.4,
    "vary_typing": 0.3,
    "select": "accuracy",
    # The teacher's outputs already include its bias.
    "tune_neutral": False,
    "balance_labels": False,
}
_TARGET_TEACHER_TURNS = 60_000  # The default number of copies gives the teacher about this many turns to label.
_MIN_COPIES = 2


class ResolvedSettings(Settings):
    """Settings with every default resolved.

    `encoder` is a name or a directory. At least one of `epochs` and `max_steps` is set, and exactly one of
    `batch_tokens` and `batch_dialogues`. Elsewhere None means that the feature is off.

    Attributes:
        always_select_best: Whether to select the best checkpoint even on a small validation set. Not serialized.
        serves_any_context: Whether the run, and not the user, chose the context `none`, so that the model accepts
            every context. Not serialized.
        initializes_heads: Whether a linear probe, if the run has one, initializes the new heads. Not serialized.
        validation_count: The number of validations of the run, unless `validate_every` is set. Not serialized.
    """

    architecture: Architecture
    learning_rate: PositiveNumber
    always_select_best: bool = Field(exclude=True)
    serves_any_context: bool = Field(exclude=True)
    initializes_heads: bool = Field(default=True, exclude=True)
    validation_count: int = Field(default=_DEFAULT_VALIDATION_COUNT, exclude=True)


def resolve_settings(
    settings: Settings,
    data: TrainingData,
    pretrained: PretrainedEncoder,
    *,
    teacher: Manifest | None = None,
    drop_context: bool = False,
) -> ResolvedSettings:
    """Fill in every default. A field that is set, and is not None, keeps its value.

    Args:
        settings: The user's settings, with `encoder` naming `pretrained`.
        data: The data of the run.
        pretrained: The encoder that the run starts from.
        teacher: The manifest of the teacher, for a distillation run.
        drop_context: Whether to train on isolated turns, for a model that accepts every context.

    Returns:
        The complete settings.

    Raises:
        InputError: The encoder does not support the settings.
    """
    architecture = _resolve_architecture(settings, pretrained)
    if teacher is None:
        defaults = _get_supervised_defaults(settings, data, pretrained, architecture)
    else:
        defaults = _get_student_defaults(settings, data, teacher)
    if settings.batch_dialogues:
        del defaults["batch_tokens"]
    if architecture == "turn":
        defaults = pretrained.architecture_settings | defaults

    values = dict(Settings()) | defaults | settings.model_dump(exclude_unset=True, exclude_none=True)
    values["architecture"] = architecture
    values["folds"] = len(data.folds)
    values["window_tokens"] = min(values["window_tokens"], pretrained.encoder.max_positions)
    values["always_select_best"] = teacher is not None or "select" in settings.model_fields_set
    if drop_context:
        values["context"] = ("none",)
    inherits_any_context = teacher is not None and teacher.serves_any_context and set(values["context"]) == {"none"}
    values["serves_any_context"] = drop_context or inherits_any_context
    return validate_config(ResolvedSettings, values, "settings")


def _get_supervised_defaults(
    settings: Settings, data: TrainingData, pretrained: PretrainedEncoder, architecture: Architecture
) -> dict[str, Any]:
    """Return the defaults of a run on labels."""
    is_bundled = settings.encoder in BUNDLED_NAMES and architecture == "turn"
    schedules = (*_BUNDLED_SCHEDULES, *_SUPERVISED_SCHEDULES) if is_bundled else _SUPERVISED_SCHEDULES
    schedule = next(row for row in schedules if data.labeled_turn_count <= row.max_turns)
    # Larger encoders need lower rates: a quarter for a base model, and a tenth for a large one.
    rate_scale = min(1.0, _MINILM_L6_SIZE / (pretrained.encoder.width * pretrained.encoder.layer_count))
    defaults: dict[str, Any] = {
        "learning_rate": schedule.learning_rate * rate_scale,
        "batch_tokens": schedule.batch_tokens,
        "balance_labels": settings.tune_neutral and data.labeled_turn_count <= _MAX_TURNS_TO_BALANCE_LABELS,
    }
    if settings.epochs is None and settings.max_steps is None:
        defaults |= {"epochs": schedule.epochs, "patience": None if data.folds else _EARLY_STOPPING_PATIENCE}
        if not data.folds:
            defaults["validation_count"] = _count_affordable_validations(settings, data, schedule.epochs)
    has_saved_head = any(pretrained.find_head_weights(task, labels) for task, labels in data.tasks.items())
    if is_bundled and schedule in _BUNDLED_SCHEDULES and settings.tuning == "tuned" and not has_saved_head:
        # A probe's heads fit the training turns at once, which leaves the encoder little to learn from. A run that is
        # too short to train new heads still needs them.
        is_short_run = settings.max_steps is not None or 2 * (settings.epochs or schedule.epochs) < schedule.epochs
        defaults |= _NEW_TASK_DEFAULTS | {"initializes_heads": is_short_run}
    if not _has_alternating_speakers(data):
        defaults |= _LIGHT_AUGMENTATION
    return defaults


def _count_affordable_validations(settings: Settings, data: TrainingData, epochs: int) -> int:
    """Return the number of validations. On small data, they encode no more turns than the epochs do."""
    if data.labeled_turn_count > _MAX_TURNS_TO_LIMIT_VALIDATIONS:
        return _DEFAULT_VALIDATION_COUNT
    validated_turn_count = max(count_turns(data.validation) * len(settings.contexts), 1)
    affordable_count = epochs * count_turns(data.train) // validated_turn_count
    return min(max(affordable_count, _MIN_VALIDATION_COUNT), _DEFAULT_VALIDATION_COUNT)


def _get_student_defaults(settings: Settings, data: TrainingData, teacher: Manifest) -> dict[str, Any]:
    """Return the defaults of a distillation run."""
    turn_count = count_turns(data.train)
    schedule = next(row for row in _STUDENT_SCHEDULES if turn_count <= row.max_turns)
    return _STUDENT_DEFAULTS | {
        "learning_rate": schedule.learning_rate,
        "batch_tokens": schedule.batch_tokens,
        "epochs": None if settings.max_steps else schedule.epochs,
        "copies": min(max(_TARGET_TEACHER_TURNS // turn_count, _MIN_COPIES), settings.epochs or schedule.epochs),
        "label_names": teacher.label_names,
        # A recurrent teacher reads other turns even in the context `none`.
        "context": ("full", "past") if teacher.recurrent else tuple(teacher.contexts),
    }


def _resolve_architecture(settings: Settings, pretrained: PretrainedEncoder) -> Architecture:
    """Return the requested architecture, or for `auto`, that of the pretrained model."""
    if settings.architecture == "turn" and not isinstance(pretrained.encoder, Bert):
        raise InputError(
            f'architecture "turn" needs a BERT, RoBERTa or DistilBERT encoder, got {settings.encoder}.',
            location="settings",
            hint='Choose another encoder, or set architecture = "window".',
        )
    if settings.architecture == AUTO:
        return pretrained.architecture if settings.recurrent == "none" else "window"
    return "turn" if settings.architecture == "turn" else "window"


def _has_alternating_speakers(data: TrainingData) -> bool:
    """Return whether two speakers strictly alternate in every training conversation, as in DailyDialog."""
    return all(
        first.speaker == third.speaker != second.speaker
        for conversation in data.train
        for first, second, third in zip(conversation, conversation[1:], conversation[2:], strict=False)
    )
