"""Quantization to int8, and recovery of the weights."""

import numpy as np
import onnx
import safetensors.numpy
import torch

from readair.dialog.model_io import BUILTIN_DIRECTORY, GRAPH_FILE, WEIGHTS_FILE
from readair.dialog.runtime.window_runtime import WindowRuntime
from readair.dialog.training.export.onnx_graph import build_window_graph
from readair.dialog.training.export.quantization import extract_weights, quantize_graph
from readair.dialog.types import Turn

TEXTS = ["the parcel came late", "lovely indeed", "whether a ticket went today ?", "awful plain ticket"]
CONVERSATIONS = [[Turn("A", first), Turn("B", second)] for first in TEXTS for second in TEXTS]


def build_quantized_graph(model, use_smoothquant):
    builder = model.batch_builder
    batches = [builder.collate([window], "full") for window in builder.build_inference_windows(CONVERSATIONS, "full")]
    graph = build_window_graph(model.classifier)
    quantize_graph(graph, batches, use_smoothquant=use_smoothquant)
    return graph


def test_extract_weights_matches_float_weights_within_rounding(training_result):
    expected = safetensors.numpy.load_file(training_result.folder / WEIGHTS_FILE)
    restored = extract_weights(onnx.load(training_result.folder / GRAPH_FILE))
    assert restored.keys() == expected.keys()
    for name, weight in expected.items():
        assert np.abs(restored[name] - weight).max() <= np.abs(weight).max() / 127


def test_extract_weights_reverses_smoothquant(make_model):
    model, _ = make_model()
    expected = model.classifier.encoder.layers[0].shrink.weight.detach().numpy()
    restored = extract_weights(build_quantized_graph(model, use_smoothquant=True))["encoder.layers.0.shrink.weight"]
    assert np.abs(restored - expected).mean() < np.abs(expected).mean() / 20


def test_builtin_weights_cannot_saturate_int16_without_vnni():
    graph = onnx.load(BUILTIN_DIRECTORY / GRAPH_FILE).graph
    weight_names = {node.input[1] for node in graph.node if node.op_type == "MatMulIntegerToFloat"}
    weights = [onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer if tensor.name in weight_names]
    assert weights
    for weight in weights:
        assert 255 * np.abs(weight[0::2].astype(int) + weight[1::2]).max() < 2**15


def test_smoothquant_reduces_outlier_channel_error(make_model, make_encoder):
    model, _ = make_model(encoder=make_encoder(initializer_range=0.2))
    layer = model.classifier.encoder.layers[0]
    with torch.no_grad():  # Make one value channel 1,000 times larger, and the attention output more important.
        layer.qkv.weight[-1] *= 1000
        layer.qkv.bias[-1] *= 1000
        layer.mix.weight[:, -1] /= 1000
        layer.mix.weight *= 10
    windows = model.batch_builder.build_inference_windows(CONVERSATIONS, "full")
    expected = model.predict_window_logits(windows, "full", 2 * len(CONVERSATIONS))
    errors = {}
    for use_smoothquant in (False, True):
        graph = build_quantized_graph(model, use_smoothquant).SerializeToString()
        logits = WindowRuntime(graph, model.batch_builder.window_builder).predict_logits(CONVERSATIONS, "full")
        errors[use_smoothquant] = np.abs(logits - expected).mean()
    assert errors[True] < errors[False] / 5
