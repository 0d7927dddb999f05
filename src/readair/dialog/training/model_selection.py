"""Construction of the model that a run starts from, and selection of its encoder."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from readair.dialog.config import AUTO, Settings
from readair.dialog.language_detection import ENGLISH, detect_turn_languages
from readair.dialog.model_io import BUILTIN_NAME, MULTILINGUAL_NAME, SavedModel
from readair.dialog.training.batching import create_batch_builder
from readair.dialog.training.dataset import TrainingData
from readair.dialog.training.defaults import BUNDLED_NAMES, ResolvedSettings, resolve_settings
from readair.dialog.training.device import DeviceConfig
from readair.dialog.training.linear_probe import ProbeResult, fit_linear_probe
from readair.dialog.training.modeling.classifier import TurnClassifier
from readair.dialog.training.modeling.loading import (
    EncoderUnavailableError,
    PretrainedEncoder,
    load_pretrained_encoder,
)
from readair.dialog.training.modeling.tagging_model import TaggingModel
from readair.dialog.training.pruning import prune_encoder
from readair.dialog.training.sampler import sample_batches
from readair.dialog.training.teacher import Teacher
from readair.dialog.training.validation_split import has_labels
from readair.dialog.types import Conversation, TaskLabels

logger = logging.getLogger(__name__)

SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
BASE_ENCODER = "FacebookAI/roberta-base"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

# These count labelled turns.
_MIN_TURNS_TO_ALWAYS_USE_CONTEXT = 1500
_MAX_PROBE_TURNS = 5000
_MAX_COMPARISON_TURNS = 1000  # Encoding more with every candidate takes longer than training the bundled model.
_MAX_TURNS_FOR_BASE_ENCODER_ON_CPU = 20_000

_CONTEXT_FREE_LOSS_FACTOR = 1.01  # Context wins a near tie, because training makes better use of it than a probe does.
_HUB_ENCODER_LOSS_FACTOR = 1.1  # A bundled model trains and tags several times as fast.
_LANGUAGE_SAMPLE_CONVERSATIONS = 2000
_MAX_UNSUPPORTED_FRACTION = 0.15
_PRUNING_SAMPLE_WINDOWS = 300
_MAX_TEACHER_WIDTH_TO_REUSE = 384
_STUDENT_UNITS = 768
_STUDENT_MINILM_LAYERS = (0, 3)


@dataclass(frozen=True)
class _Candidate:
    """A model that a run could start from.

    Attributes:
        model: The initialized model.
        settings: The settings to train it with.
        inherited_tasks: The tasks whose heads were copied from a saved model.
    """

    model: TaggingModel
    settings: ResolvedSettings
    inherited_tasks: list[str]


def select_model(data: TrainingData, settings: Settings, device: DeviceConfig) -> tuple[TaggingModel, ResolvedSettings]:
    """Build the initial model of a run on labels.

    On small data, a linear probe selects among the candidate encoders, decides whether context helps, and initializes
    the new heads.

    Returns:
        The model, and the complete settings of its run.

    Raises:
        InputError: The encoder cannot be loaded, or does not support the settings.
    """
    uses_probe = _uses_probe(data, settings)
    candidates = []
    context_free_candidates = []
    # With few labelled turns, the neighboring turns often add more noise than information.
    may_drop_context = (
        data.labeled_turn_count < _MIN_TURNS_TO_ALWAYS_USE_CONTEXT and "context" not in settings.model_fields_set
    )
    for encoder_settings, pretrained in _iter_available_encoders(data, settings, device):
        candidate = _build_candidate(data, resolve_settings(encoder_settings, data, pretrained), pretrained)
        candidates.append(candidate)
        if may_drop_context and not candidate.inherited_tasks:
            context_free_settings = resolve_settings(encoder_settings, data, pretrained, drop_context=True)
            context_free_candidates.append(_Candidate(candidate.model, context_free_settings, []))
        if not uses_probe or len(candidate.inherited_tasks) == len(data.tasks):
            break
    best = _select_by_probe(candidates + context_free_candidates, data, device) if uses_probe else candidates[0]
    if settings.encoder == AUTO:
        encoder_name = best.settings.encoder
        is_bundled = encoder_name in BUNDLED_NAMES
        logger.info("Starting from %s.", SavedModel.load(encoder_name).name if is_bundled else encoder_name)
    if best.settings.serves_any_context:
        logger.info(
            "Context does not improve the predictions on this data, so the model will classify each turn alone."
        )
    return best.model, best.settings


def build_model(data: TrainingData, settings: Settings) -> tuple[TaggingModel, ResolvedSettings]:
    """Build a model on the encoder that `settings` names, without a probe, and resolve the settings of its run."""
    pretrained = _load_with_seed(settings)
    resolved_settings = resolve_settings(settings, data, pretrained)
    return _build_candidate(data, resolved_settings, pretrained).model, resolved_settings


def rebuild_model(data: TrainingData, settings: ResolvedSettings, device: DeviceConfig) -> TaggingModel:
    """Build the initial model that `select_model` returned with `settings`, with its new heads fitted to `data`."""
    candidate = _build_candidate(data, settings, _load_with_seed(settings))
    return _select_by_probe([candidate], data, device).model if _uses_probe(data, settings) else candidate.model


def build_student(data: TrainingData, settings: Settings, teacher: Teacher) -> tuple[TaggingModel, ResolvedSettings]:
    """Build the initial model of a distillation run, and resolve the settings of that run."""
    if settings.encoder == AUTO:
        settings = _select_student_encoder(data, settings, teacher)
    pretrained = _load_with_seed(settings)
    resolved_settings = resolve_settings(settings, data, pretrained, teacher=teacher.models[0].manifest)
    return _build_candidate(data, resolved_settings, pretrained, teacher.license).model, resolved_settings


def list_encoder_candidates(data: TrainingData, settings: Settings, device: DeviceConfig) -> list[str]:
    """Return the names of the encoders that suit `data`, in order of preference."""
    if settings.encoder != AUTO:
        return [settings.encoder]
    bundled_name = _select_bundled_model(data)
    small_encoder = SMALL_ENCODER if bundled_name == BUILTIN_NAME else MULTILINGUAL_ENCODER
    is_pruned = settings.keep_layers or settings.keep_heads or settings.keep_units
    if bundled_name is None or is_pruned or settings.reset_weights or settings.frozen_layers:
        return [small_encoder]
    if data.labeled_turn_count <= _MAX_PROBE_TURNS:
        return [bundled_name, small_encoder]
    if bundled_name == MULTILINGUAL_NAME:
        return [MULTILINGUAL_ENCODER]
    if data.labeled_turn_count <= _MAX_TURNS_FOR_BASE_ENCODER_ON_CPU or device.device.type != "cpu":
        return [BASE_ENCODER]
    return [SMALL_ENCODER]


def _uses_probe(data: TrainingData, settings: Settings) -> bool:
    """Return whether the data is small enough for a probe, and the heads are linear functions of the turn vectors."""
    return data.labeled_turn_count <= _MAX_PROBE_TURNS and settings.head == "linear" and settings.recurrent == "none"


def _iter_available_encoders(
    data: TrainingData, settings: Settings, device: DeviceConfig
) -> Iterator[tuple[Settings, PretrainedEncoder]]:
    """Load each candidate encoder on demand, and yield it with the settings that name it."""
    for index, encoder_name in enumerate(list_encoder_candidates(data, settings, device)):
        encoder_settings = settings.model_copy(update={"encoder": encoder_name})
        try:
            pretrained = _load_with_seed(encoder_settings)
        except EncoderUnavailableError:
            if settings.encoder != AUTO or (bundled_name := _select_bundled_model(data)) is None:
                raise
            description = SavedModel.load(bundled_name).name
            logger.warning("%s cannot be downloaded, so training starts from %s.", encoder_name, description)
            if index > 0:  # The bundled model was the first candidate.
                return
            encoder_settings = settings.model_copy(update={"encoder": bundled_name})
            pretrained = _load_with_seed(encoder_settings)
        yield encoder_settings, pretrained


def _select_student_encoder(data: TrainingData, settings: Settings, teacher: Teacher) -> Settings:
    """Return `settings` with the student's encoder: a few layers of a narrow teacher, or else of MiniLM."""
    teacher_model = teacher.models[0]
    bert_config = teacher_model.manifest.encoder.get("bert")
    pruning: dict[str, Any] = {"keep_units": _STUDENT_UNITS}
    if bert_config and bert_config["width"] <= _MAX_TEACHER_WIDTH_TO_REUSE:
        encoder_name = str(teacher_model.directory)
        layer_count = bert_config["n_layers"]
        pruning["keep_layers"] = (0, layer_count // 2) if layer_count > 2 else (0,)
    else:
        encoder_name = SMALL_ENCODER if _select_bundled_model(data) == BUILTIN_NAME else MULTILINGUAL_ENCODER
        pruning["keep_layers"] = _STUDENT_MINILM_LAYERS
    unset_pruning = {name: value for name, value in pruning.items() if name not in settings.model_fields_set}
    return settings.model_copy(update=unset_pruning | {"encoder": encoder_name})


def _select_bundled_model(data: TrainingData) -> str | None:
    """Return the name of the first bundled model that supports nearly all of a sample of the training turns, if any."""
    sample = data.train[:: len(data.train) // _LANGUAGE_SAMPLE_CONVERSATIONS + 1]
    turn_counts = Counter(language for conversation in sample for language in detect_turn_languages(conversation))
    min_count = (1 - _MAX_UNSUPPORTED_FRACTION) * turn_counts.total()
    if turn_counts[ENGLISH] >= min_count:
        return BUILTIN_NAME
    languages = SavedModel.load(MULTILINGUAL_NAME).manifest.languages
    return MULTILINGUAL_NAME if sum(turn_counts[language] for language in languages) >= min_count else None


def _load_with_seed(settings: Settings) -> PretrainedEncoder:
    """Seed torch and load the encoder. The seed also initializes the classifier that is built next."""
    torch.manual_seed(settings.seed)
    return load_pretrained_encoder(settings)


def _build_candidate(
    data: TrainingData, settings: ResolvedSettings, pretrained: PretrainedEncoder, teacher_license: str | None = None
) -> _Candidate:
    """Build a classifier on `pretrained`, copy the reusable weights of a saved model into it, and prune it."""
    classifier = TurnClassifier(pretrained.encoder, [len(labels) for labels in data.tasks.values()], settings)
    batch_builder = create_batch_builder(pretrained.tokenizer, settings)
    model = TaggingModel(classifier, batch_builder, data.tasks, teacher_license or pretrained.license)
    _copy_context_weights(classifier, pretrained, settings)
    has_linear_heads = settings.head == "linear" and settings.recurrent == "none"
    inherited_tasks = _copy_heads(classifier, pretrained, data.tasks) if has_linear_heads else []
    if settings.keep_heads or settings.keep_units:
        batches = sample_batches(model, settings, data.train, _PRUNING_SAMPLE_WINDOWS)
        prune_encoder(classifier, batches, settings.keep_heads, settings.keep_units)
    return _Candidate(model, settings, inherited_tasks)


def _copy_context_weights(classifier: TurnClassifier, pretrained: PretrainedEncoder, settings: Settings) -> None:
    """Copy the speaker embedding of a saved model, and its context layer if the sizes match."""
    if "speakers.weight" in pretrained.weights:
        classifier.speakers.load_state_dict({"weight": pretrained.weights["speakers.weight"]})
    has_same_width = pretrained.architecture_settings.get("recurrent_width") == settings.recurrent_width
    if classifier.context is not None and has_same_width:
        # A backward GRU that the saved model lacks keeps its initial weights.
        weights = classifier.context.state_dict()
        classifier.context.load_state_dict(
            {name: pretrained.weights.get(f"context.{name}", weight) for name, weight in weights.items()}
        )


def _copy_heads(classifier: TurnClassifier, pretrained: PretrainedEncoder, tasks: TaskLabels) -> list[str]:
    """Copy each linear head of a saved model that has a task's name and all of its labels, and return those tasks."""
    inherited_tasks = []
    for head, (task, labels) in zip(classifier.heads, tasks.items(), strict=True):
        if weights := pretrained.find_head_weights(task, labels):
            head.load_state_dict(weights)
            inherited_tasks.append(task)
    return inherited_tasks


def _select_by_probe(candidates: list[_Candidate], data: TrainingData, device: DeviceConfig) -> _Candidate:
    """Return the candidate with the lowest probe loss, with its new heads initialized as its settings require."""
    best = candidates[0]
    complete_probe = None
    if len(candidates) > 1:
        labeled = [conversation for conversation in data.train if has_labels(conversation, data.tasks)]
        sample = labeled[:: math.ceil(data.labeled_turn_count / _MAX_COMPARISON_TURNS)]
        probes = [_fit_probe(candidate, sample, device) for candidate in candidates]
        best, best_probe = min(zip(candidates, probes, strict=True), key=lambda pair: _penalize_probe_loss(*pair))
        complete_probe = best_probe if len(sample) == len(labeled) else None
    if best.settings.initializes_heads and len(best.inherited_tasks) < len(data.tasks):
        _initialize_heads(best, complete_probe or _fit_probe(best, data.train, device))
    return best


def _penalize_probe_loss(candidate: _Candidate, probe: ProbeResult) -> float:
    """Return the loss of `probe`, raised so that a bundled model and the use of context win a near tie."""
    encoder_factor = 1 if candidate.settings.encoder in BUNDLED_NAMES else _HUB_ENCODER_LOSS_FACTOR
    return probe.loss * encoder_factor * (_CONTEXT_FREE_LOSS_FACTOR if candidate.settings.serves_any_context else 1)


def _fit_probe(candidate: _Candidate, conversations: Sequence[Conversation], device: DeviceConfig) -> ProbeResult:
    """Fit a probe on the turn vectors of `candidate` in its widest context."""
    return fit_linear_probe(candidate.model, conversations, candidate.settings.contexts[0], device)


def _initialize_heads(candidate: _Candidate, probe: ProbeResult) -> None:
    """Copy the probe's weights into the new heads. On few turns, a probe finds better heads than gradient descent."""
    for task, head in zip(candidate.model.tasks, candidate.model.classifier.heads, strict=True):
        if task in probe.heads and task not in candidate.inherited_tasks:
            weight, bias = map(torch.tensor, probe.heads[task])
            head.load_state_dict({"output.weight": weight, "output.bias": bias})
