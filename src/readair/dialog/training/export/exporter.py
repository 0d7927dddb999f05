"""Export of a trained model to ONNX, in int8 if that preserves its validation probabilities."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import onnx

from readair.array_types import Float32Array
from readair.dialog.config import Settings
from readair.dialog.metrics import softmax, split_by_task
from readair.dialog.model_io import CONTEXT_GRAPH_FILE, GRAPH_FILE
from readair.dialog.runtime.factory import create_runtime
from readair.dialog.runtime.turn_encoder import batch_segments
from readair.dialog.training.evaluator import Evaluator
from readair.dialog.training.export.onnx_graph import build_context_graph, build_window_graph
from readair.dialog.training.export.quantization import GraphInputs, quantize_graph, store_matrices_as_float16
from readair.dialog.training.export.turn_encoder_graph import build_turn_encoder_graph
from readair.dialog.training.modeling.classifier import TurnClassifier
from readair.dialog.training.modeling.tagging_model import TaggingModel
from readair.dialog.training.sampler import sample_windows
from readair.dialog.types import Conversation
from readair.dialog.windowing import Context
from readair.errors import InputError

logger = logging.getLogger(__name__)

MAX_GRAPH_BYTES = 2_100_000_000  # The limit of one protobuf message.
_RANGE_SAMPLE_WINDOWS = 300
_TURN_SAMPLE_FACTOR = 5  # Only segments of similar length share a batch, so more are needed to fill the batches.
_MIN_SMOOTHQUANT_WIDTH = 512  # Narrower encoders lose little accuracy without it, and it slows them the most.
_MAX_TOTAL_VARIATION = 0.02  # Between the int8 and float probabilities. Above it, `export = "auto"` saves floats.
_FLOAT32_BYTES = 4


@dataclass(frozen=True)
class ExportedModel:
    """The serialized form of a model.

    Attributes:
        graphs: The ONNX graphs, by file name.
        precision: The precision of the encoder in those graphs.
        validation_logits: The logits that the graphs give on the validation turns, in each context.
    """

    graphs: dict[str, bytes]
    precision: Literal["int8", "fp32"]
    validation_logits: dict[Context, Float32Array]


def validate_model_size(classifier: TurnClassifier, settings: Settings) -> None:
    """Check before training that `classifier` will fit in an ONNX graph.

    Raises:
        InputError: The graph would exceed the protobuf limit.
    """
    byte_count = _count_float_bytes(classifier)
    if settings.export != "fp32":
        # Quantization serializes an intermediate graph in which only the embeddings are int8.
        byte_count -= (_FLOAT32_BYTES - 1) * classifier.encoder.words.weight.numel()
    if byte_count > MAX_GRAPH_BYTES:
        action = 'Set export = "int8", or choose' if settings.export == "fp32" else "Choose"
        raise InputError(
            f"the model needs {byte_count / 1e9:.1f} GB, and an ONNX graph is limited to 2 GB.",
            location=settings.encoder,
            hint=f"{action} a smaller encoder.",
        )


def export_model(
    model: TaggingModel, settings: Settings, train_conversations: Sequence[Conversation], evaluator: Evaluator
) -> ExportedModel:
    """Build the graphs of `model` in the precision that `settings.export` selects.

    Args:
        model: The trained model, which is moved to the CPU.
        settings: The resolved settings of its run.
        train_conversations: The data on which the ranges of the activations are measured.
        evaluator: The data on which the int8 and float models are compared.
    """
    classifier = model.classifier
    float_logits = evaluator.predict_logits()
    classifier.cpu()
    if settings.export != "fp32":
        onnx_models = build_graphs(classifier, settings)
        samples = _sample_encoder_inputs(model, settings, train_conversations)
        use_smoothquant = classifier.encoder.width >= _MIN_SMOOTHQUANT_WIDTH
        quantize_graph(onnx_models[GRAPH_FILE], samples, use_smoothquant=use_smoothquant)
        if CONTEXT_GRAPH_FILE in onnx_models:
            store_matrices_as_float16(onnx_models[CONTEXT_GRAPH_FILE])
        graphs = serialize_graphs(onnx_models)
        runtime = create_runtime(graphs, model.batch_builder.window_builder)
        int8_logits = {context: runtime.predict_logits(evaluator.conversations, context) for context in float_logits}
        variation = _compute_total_variation(int8_logits, float_logits, model.label_counts)
        requires_int8 = settings.export == "int8" or _count_float_bytes(classifier) > MAX_GRAPH_BYTES
        if requires_int8 or variation <= _MAX_TOTAL_VARIATION:
            return ExportedModel(graphs, "int8", int8_logits)
        logger.info("int8 changes this model's probabilities by %.3f on average, so it is saved in fp32.", variation)
    return ExportedModel(serialize_graphs(build_graphs(classifier, settings)), "fp32", float_logits)


def build_graphs(classifier: TurnClassifier, settings: Settings) -> dict[str, onnx.ModelProto]:
    """Build the float graphs of `classifier`, by file name."""
    if classifier.context is None:
        return {GRAPH_FILE: build_window_graph(classifier)}
    return {
        GRAPH_FILE: build_turn_encoder_graph(classifier, settings.pooling),
        CONTEXT_GRAPH_FILE: build_context_graph(classifier),
    }


def serialize_graphs(onnx_models: Mapping[str, onnx.ModelProto]) -> dict[str, bytes]:
    """Serialize each graph."""
    return {name: onnx_model.SerializeToString() for name, onnx_model in onnx_models.items()}


def _sample_encoder_inputs(
    model: TaggingModel, settings: Settings, conversations: Sequence[Conversation]
) -> Sequence[GraphInputs]:
    """Sample typical inputs of the encoder's graph."""
    if settings.architecture == "turn":
        windows = sample_windows(model, settings, conversations, _RANGE_SAMPLE_WINDOWS * _TURN_SAMPLE_FACTOR)
        segments = [segment.ids for window, _ in windows for segment in window.segments]
        return [batch for _, batch in batch_segments(segments)]
    windows = sample_windows(model, settings, conversations, _RANGE_SAMPLE_WINDOWS)
    return [model.batch_builder.window_builder.collate([window], context) for window, context in windows]


def _count_float_bytes(classifier: TurnClassifier) -> int:
    """Return the size of the parameters in float32."""
    return _FLOAT32_BYTES * sum(parameter.numel() for parameter in classifier.parameters())


def _compute_total_variation(
    int8_logits: Mapping[Context, Float32Array], float_logits: Mapping[Context, Float32Array], label_counts: list[int]
) -> float:
    """Return the mean total variation distance between the two predictions, in the worst task and context."""
    distances = []
    for context, logits in int8_logits.items():
        int8_tasks = split_by_task(logits, label_counts)
        float_tasks = split_by_task(float_logits[context], label_counts)
        for actual, expected in zip(int8_tasks, float_tasks, strict=True):
            distances.append(np.nanmean(np.abs(softmax(actual) - softmax(expected)).sum(axis=1)) / 2)
    return float(max(distances))
