"""Construction of the float ONNX graphs of a `TurnClassifier`, node by node.

A model has one graph or two:

- `window` architecture: one graph from the arrays of a `Batch` to `logits`.
- `turn` architecture: the graph of `turn_encoder_graph`, and a context graph from its `vectors`, `relations` and
  `state` to `logits` and `final_state`. The runtime can then cache vectors and stream turns.

`torch.onnx.export` is used only for encoders other than `Bert`. A hand-built graph has one `Attention` node for each
layer and none of the shape arithmetic of a trace. `graph_builder` states its conventions.
"""

import logging
import warnings
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper
from torch import nn

from readair.dialog.training.export.graph_builder import OPSET_VERSION, GraphBuilder, TensorType
from readair.dialog.training.modeling.bert import Bert
from readair.dialog.training.modeling.classifier import TurnClassifier
from readair.dialog.training.modeling.transformers_encoder import TransformersEncoder

_WINDOW_INPUTS: dict[str, TensorType] = {
    "ids": (TensorProto.INT64, ["windows", "tokens"]),
    "positions": (TensorProto.INT64, ["windows", "tokens"]),
    "speakers": (TensorProto.INT64, ["windows", "tokens"]),
    "attention_bias": (TensorProto.FLOAT, ["windows", 1, "tokens", "tokens"]),
    "pooling": (TensorProto.FLOAT, ["windows", "pieces", "tokens"]),
    "n_pieces": (TensorProto.INT32, ["windows"]),
}
# For each gate in ONNX's order, its index in torch's order. A GRU is (update, reset, new) in ONNX and (reset, update,
# new) in torch. An LSTM is (input, output, forget, cell) in ONNX and (input, forget, cell, output) in torch.
_TORCH_GATE_INDICES = {"RNN": [0], "GRU": [1, 0, 2], "LSTM": [0, 3, 1, 2]}


def build_window_graph(classifier: TurnClassifier) -> onnx.ModelProto:
    """Build the graph of the `window` architecture.

    Args:
        classifier: A classifier without a context layer.

    Returns:
        A graph whose inputs are the fields of `Batch` (`n_pieces` only if there are recurrent layers), and whose output
        `logits` has shape (window_count, segment_count, output_count).
    """
    graph = GraphBuilder(classifier)
    words_name = next(name for name, module in classifier.named_modules() if module is classifier.encoder.words)
    embedded = graph.add_node(
        "Add", [graph.add_embedding(words_name, "ids"), graph.add_embedding("speakers", "speakers")]
    )
    if isinstance(classifier.encoder, Bert):
        hidden = _add_bert(graph, classifier.encoder, embedded)
    else:
        hidden = _add_traced_encoder(graph, classifier.encoder, embedded)
    vectors = graph.add_node("MatMul", ["pooling", hidden])
    if classifier.recurrent is not None:
        vectors = _add_recurrent_layers(graph, classifier.recurrent, vectors)
    _add_heads(graph, classifier, vectors)
    logits_type: TensorType = (TensorProto.FLOAT, ["windows", "pieces", classifier.output_count])
    return graph.build_model(_WINDOW_INPUTS, {"logits": logits_type})


def build_context_graph(classifier: TurnClassifier) -> onnx.ModelProto:
    """Build the context graph of the `turn` architecture: the context layer and the heads.

    Args:
        classifier: A classifier with a context layer.

    Returns:
        A graph with the inputs `vectors` (step_count, sequence_count, width), `relations` (step_count, sequence_count)
        and `state` (1, sequence_count, hidden_size), and the outputs `logits` (step_count, sequence_count,
        output_count) and `final_state`. Passing `final_state` as the next `state` continues the conversations. With a
        backward GRU, the scalar input `backward_weight` multiplies its contribution: 1 for the context `full`, else 0.
    """
    assert classifier.context is not None
    graph = GraphBuilder(classifier)
    gru = classifier.context.gru
    inputs = graph.add_node("Add", ["vectors", graph.add_embedding("context.relations", "relations")])
    weights = _add_recurrent_weights(graph, "context.gru", gru, layer_index=0)
    gru_inputs = [inputs, *weights, "", "state"]  # The empty name omits the optional sequence lengths.
    graph.nodes.append(helper.make_node("GRU", gru_inputs, ["states", "final_state"], **_get_recurrent_attributes(gru)))
    direction_axis = graph.add_integers([1])
    states = graph.add_node("Squeeze", ["states", direction_axis])
    vectors = graph.add_node("Add", ["vectors", graph.add_linear("context.projection", states)])
    if (backward_gru := classifier.context.backward_gru) is not None:
        weights = _add_recurrent_weights(graph, "context.backward_gru", backward_gru, layer_index=0)
        attributes = _get_recurrent_attributes(backward_gru) | {"direction": "reverse"}
        states = graph.add_node("Squeeze", [graph.add_node("GRU", [inputs, *weights], **attributes), direction_axis])
        projected = graph.add_linear("context.backward_projection", states)
        vectors = graph.add_node("Add", [vectors, graph.add_node("Mul", [projected, "backward_weight"])])
    _add_heads(graph, classifier, vectors)
    state_type: TensorType = (TensorProto.FLOAT, [1, "sequences", gru.hidden_size])
    return graph.build_model(
        {
            "vectors": (TensorProto.FLOAT, ["steps", "sequences", classifier.encoder.width]),
            "relations": (TensorProto.INT64, ["steps", "sequences"]),
            "state": state_type,
            "backward_weight": (TensorProto.FLOAT, []),
        },
        {"logits": (TensorProto.FLOAT, ["steps", "sequences", classifier.output_count]), "final_state": state_type},
    )


def _add_heads(graph: GraphBuilder, classifier: TurnClassifier, vectors: str) -> None:
    """Add every task's head, and concatenate their outputs as `logits`."""
    task_logits = []
    for index in range(len(classifier.heads)):
        features = vectors
        if f"heads.{index}.hidden.weight" in graph.weights:
            features = graph.add_node("Relu", [graph.add_linear(f"heads.{index}.hidden", vectors)])
        task_logits.append(graph.add_linear(f"heads.{index}.output", features))
    graph.nodes.append(helper.make_node("Concat", task_logits, ["logits"], axis=-1))


def _add_bert(graph: GraphBuilder, encoder: Bert, embedded: str) -> str:
    """Add `Bert.forward` of the word vectors `embedded`, which reads the inputs `positions` and `attention_bias`."""
    config = encoder.config
    positions = graph.add_embedding("encoder.positions", "positions")
    hidden = graph.add_residual_norm("encoder.norm", embedded, positions, config.norm_epsilon)
    for index in range(config.n_layers):
        layer = f"encoder.layers.{index}"
        attention_inputs = [*graph.add_split(graph.add_linear(f"{layer}.qkv", hidden), 3, axis=-1), "attention_bias"]
        heads = graph.add_node("Attention", attention_inputs, q_num_heads=config.n_heads, kv_num_heads=config.n_heads)
        hidden = graph.add_bert_layer_output(layer, heads, hidden, config.norm_epsilon)
    return hidden


def _add_traced_encoder(graph: GraphBuilder, encoder: TransformersEncoder, embedded: str) -> str:
    """Insert the traced nodes of `encoder`, with the prefix `encoder.`, and return its hidden states."""
    traced_graph = onnx.compose.add_prefix_graph(_trace_encoder(encoder), "encoder.")
    for source, traced_input in zip((embedded, "positions", "attention_bias"), traced_graph.input, strict=True):
        graph.nodes.append(helper.make_node("Identity", [source], [traced_input.name]))
    for node in traced_graph.node:
        node.ClearField("metadata_props")  # Stack traces, which contain this machine's paths.
    graph.nodes.extend(traced_graph.node)
    graph.initializers.extend(traced_graph.initializer)
    return str(traced_graph.output[0].name)


def _trace_encoder(encoder: TransformersEncoder) -> onnx.GraphProto:
    """Export `encoder` with torch, with dynamic row and token axes, and without the exporter's warnings."""
    # torch specializes an axis whose example size is 1, so the example has 2 rows of 7 tokens.
    example = (torch.zeros(2, 7, encoder.words.embedding_dim), torch.arange(7).repeat(2, 1), torch.zeros(2, 1, 7, 7))
    dynamic = torch.export.Dim.DYNAMIC
    dynamic_shapes = ({0: dynamic, 1: dynamic}, {0: dynamic, 1: dynamic}, {0: dynamic, 2: dynamic, 3: dynamic})
    exporter_logger = logging.getLogger("torch.onnx")
    previous_level = exporter_logger.level
    exporter_logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                encoder, example, dynamic_shapes=dynamic_shapes, opset_version=OPSET_VERSION, verbose=False
            )
    finally:
        exporter_logger.setLevel(previous_level)
    assert program is not None
    return program.model_proto.graph


def _add_recurrent_layers(graph: GraphBuilder, recurrent: nn.RNNBase, vectors: str) -> str:
    """Add the recurrent layers of the `window` architecture, over (window_count, segment_count, width) `vectors`."""
    values = graph.add_node("Transpose", [vectors], perm=[1, 0, 2])  # ONNX Runtime needs the step axis first.
    for layer_index in range(recurrent.num_layers):
        inputs = [values, *_add_recurrent_weights(graph, "recurrent", recurrent, layer_index), "n_pieces"]
        states = graph.add_node(type(recurrent).__name__, inputs, **_get_recurrent_attributes(recurrent))
        # From (steps, directions, windows, hidden_size) to (steps, windows, directions * hidden_size).
        values = graph.add_reshape(graph.add_node("Transpose", [states], perm=[0, 2, 1, 3]), [0, 0, -1])
    return graph.add_node("Transpose", [values], perm=[1, 0, 2])


def _get_recurrent_attributes(recurrent: nn.RNNBase) -> dict[str, Any]:
    """Return the attributes of the ONNX operator that computes one layer of `recurrent`."""
    attributes = {
        "hidden_size": recurrent.hidden_size,
        "direction": "bidirectional" if recurrent.bidirectional else "forward",
    }
    if isinstance(recurrent, nn.GRU):
        attributes["linear_before_reset"] = 1  # torch applies the reset gate after the hidden projection.
    return attributes


def _add_recurrent_weights(graph: GraphBuilder, module_name: str, recurrent: nn.RNNBase, layer_index: int) -> list[str]:
    """Add the input weights, hidden weights and biases of one recurrent layer, and return their names.

    The tensors are stored in torch's layout, so that training can read them back. Nodes rearrange them into ONNX's
    layout, and ONNX Runtime folds those nodes when it loads the graph.
    """
    gate_indices = _TORCH_GATE_INDICES[type(recurrent).__name__]
    rows = np.arange(len(gate_indices) * recurrent.hidden_size).reshape(len(gate_indices), -1)[gate_indices]
    # The leading axis of the indices becomes the direction axis of the result.
    row_indices = graph.add_initializer(f"{module_name}.gate_rows_{layer_index}", rows.reshape(1, -1))
    suffixes = ["", "_reverse"] if recurrent.bidirectional else [""]

    def stack_directions(tensor_name: str) -> str:
        """Reorder the gates of a tensor such as `weight_ih`, and stack its directions."""
        tensors = [graph.add_initializer(f"{module_name}.{tensor_name}_l{layer_index}{suffix}") for suffix in suffixes]
        return graph.add_node("Concat", [graph.add_node("Gather", [tensor, row_indices]) for tensor in tensors], axis=0)

    biases = graph.add_node("Concat", [stack_directions("bias_ih"), stack_directions("bias_hh")], axis=1)
    return [stack_directions("weight_ih"), stack_directions("weight_hh"), biases]
