"""Construction of the float encoder graph of the `turn` architecture.

A batch has two layouts. The *padded* layout, (segment_count, padded_length, ...), is that of the inputs and of
attention. All other operators use the *packed* layout, (token_count, ...), which has no padding. So segments of
different lengths share one pass over the weights, and padding costs almost nothing.
"""

from typing import NamedTuple

import onnx
from onnx import TensorProto, helper

from readair.dialog.training.export.graph_builder import GraphBuilder
from readair.dialog.training.export.quantization import PACKED_IDS
from readair.dialog.training.modeling.bert import Bert
from readair.dialog.training.modeling.classifier import TurnClassifier
from readair.dialog.windowing import Pooling

_OPSET_VERSION = 24  # The first in which Attention accepts the length of each sequence.
# The empty names omit Attention's mask and its cached keys and values.
_LENGTH_INPUTS = ("", "", "", "lengths")


class _Layouts(NamedTuple):
    """The names of the values that convert between the two layouts."""

    is_token: str  # (segment_count, padded_length), false for padding
    coordinates: str  # (token_count, 2), the segment and the position of each packed token
    first_indices: str  # (segment_count, 1), the packed index of each segment's first token
    packed_indices: str  # (segment_count, padded_length), in which padding repeats the first token


def build_turn_encoder_graph(classifier: TurnClassifier, pooling: Pooling) -> onnx.ModelProto:
    """Build the encoder graph of the `turn` architecture.

    Args:
        classifier: A classifier with a `Bert` encoder.
        pooling: With `cls`, the last layer computes only the first token.

    Returns:
        A graph from the fields of `EncoderBatch` to `vectors`, with shape (segment_count, width).
    """
    encoder = classifier.encoder
    assert isinstance(encoder, Bert)
    config = encoder.config
    graph = GraphBuilder(classifier)
    layouts = _add_layouts(graph)
    hidden = _add_embeddings(graph, layouts, config.norm_epsilon)
    # Reshaped, the output of `qkv` has three rows for each token.
    query_rows = graph.add_node("Mul", [layouts.packed_indices, graph.add_integers(3)])
    qkv_rows = [query_rows, *(graph.add_node("Add", [query_rows, graph.add_integers(offset)]) for offset in (1, 2))]
    for index in range(config.n_layers):
        layer = f"encoder.layers.{index}"
        if pooling == "cls" and index == config.n_layers - 1:
            padded_hidden = graph.add_node("Gather", [hidden, layouts.packed_indices])
            hidden = graph.add_node("GatherND", [hidden, layouts.first_indices])
            heads = _add_first_token_attention(graph, layer, config.n_heads, hidden, padded_hidden)
        else:
            heads = _add_attention(graph, layer, config.n_heads, hidden, qkv_rows)
            heads = graph.add_node("GatherND", [heads, layouts.coordinates])
        hidden = graph.add_bert_layer_output(layer, heads, hidden, config.norm_epsilon)
    if pooling != "cls":
        hidden = _add_mean_pooling(graph, layouts, hidden)
    graph.nodes.append(helper.make_node("Identity", [hidden], ["vectors"]))
    return graph.build_model(
        {
            "ids": (TensorProto.INT64, ["segments", "tokens"]),
            "positions": (TensorProto.INT64, ["tokens"]),
            "lengths": (TensorProto.INT64, ["segments"]),
        },
        {"vectors": (TensorProto.FLOAT, ["segments", encoder.width])},
        _OPSET_VERSION,
    )


def _add_layouts(graph: GraphBuilder) -> _Layouts:
    """Add the indices of both layouts, from the inputs `positions` and `lengths`."""
    zero = graph.add_integers(0)
    lengths = graph.add_reshape("lengths", [-1, 1])
    is_token = graph.add_node("Less", ["positions", lengths])
    coordinates = graph.add_node("Transpose", [graph.add_node("NonZero", [is_token])])
    first_indices = graph.add_node("CumSum", [lengths, zero], exclusive=1)
    packed_indices = graph.add_node("Add", [first_indices, graph.add_node("Where", [is_token, "positions", zero])])
    return _Layouts(is_token, coordinates, first_indices, packed_indices)


def _add_embeddings(graph: GraphBuilder, layouts: _Layouts, epsilon: float) -> str:
    """Add the normalized sum of the word and position embeddings, with shape (token_count, width)."""
    graph.nodes.append(helper.make_node("GatherND", ["ids", layouts.coordinates], [PACKED_IDS]))
    token_positions = graph.add_node("Gather", [layouts.coordinates, graph.add_integers(1)], axis=1)
    positions = graph.add_node("Gather", [graph.add_embedding("encoder.positions", "positions"), token_positions])
    return graph.add_residual_norm("encoder.norm", graph.add_embedding("encoder.words", PACKED_IDS), positions, epsilon)


def _add_attention(graph: GraphBuilder, layer: str, head_count: int, hidden: str, qkv_rows: list[str]) -> str:
    """Add self-attention from the packed `hidden` to the padded layout."""
    attention_width = len(graph.weights[f"{layer}.qkv.bias"]) // 3
    qkv = graph.add_reshape(graph.add_linear(f"{layer}.qkv", hidden), [-1, attention_width])
    inputs = [graph.add_node("Gather", [qkv, rows]) for rows in qkv_rows]
    return graph.add_node("Attention", [*inputs, *_LENGTH_INPUTS], q_num_heads=head_count, kv_num_heads=head_count)


def _add_first_token_attention(graph: GraphBuilder, layer: str, head_count: int, first_hidden: str, hidden: str) -> str:
    """Add the attention of each segment's first token, without computing a key or a value for any token.

    In each head, `query @ (hidden @ key_weight.T).T == (query @ key_weight) @ hidden.T`, and the weighted mean of the
    values is the value of the weighted mean of `hidden`. So both projections are applied once for each segment. The
    key's bias adds the same amount to all scores, which softmax ignores. Every product with a weight has one row,
    whatever the number of segments, so the batch cannot change which kernel computes it.

    Args:
        graph: The graph to extend.
        layer: The module name of the layer.
        head_count: The number of attention heads.
        first_hidden: The layer's input for the first tokens, with shape (segment_count, width).
        hidden: Its input for all tokens, with shape (segment_count, padded_length, width).

    Returns:
        The concatenated heads, with shape (segment_count, head_count * head_width).
    """
    row_count, width = graph.weights[f"{layer}.qkv.weight"].shape
    head_width = row_count // (3 * head_count)
    weights = graph.add_reshape(graph.add_initializer(f"{layer}.qkv.weight"), [-1, head_width, width])
    query_weight, key_weight, value_weight = graph.add_split(weights, 3, axis=0)
    biases = graph.add_reshape(graph.add_initializer(f"{layer}.qkv.bias"), [-1, 1, head_width])
    query_bias, _, value_bias = graph.add_split(biases, 3, axis=0)

    def project_heads(values: str, weight: str, bias: str) -> str:
        """Map (segment_count, 1 or head_count, 1, width) to (segment_count, head_count, 1, head_width)."""
        product = graph.add_node("MatMul", [values, graph.add_node("Transpose", [weight], perm=[0, 2, 1])])
        return graph.add_node("Add", [product, bias])

    query = project_heads(graph.add_reshape(first_hidden, [-1, 1, 1, width]), query_weight, query_bias)
    # The heads become the query rows of one head, whose keys and values are `hidden`.
    queries = graph.add_reshape(graph.add_node("MatMul", [query, key_weight]), [-1, head_count, width])
    means = graph.add_node(
        "Attention", [queries, hidden, hidden, *_LENGTH_INPUTS], q_num_heads=1, kv_num_heads=1, scale=head_width**-0.5
    )
    heads = project_heads(graph.add_reshape(means, [-1, head_count, 1, width]), value_weight, value_bias)
    return graph.add_reshape(heads, [-1, head_count * head_width])


def _add_mean_pooling(graph: GraphBuilder, layouts: _Layouts, hidden: str) -> str:
    """Add the mean of each segment's rows of the packed `hidden`, with shape (segment_count, width)."""
    mask = graph.add_reshape(graph.add_node("Cast", [layouts.is_token], to=TensorProto.FLOAT), [0, 1, -1])
    sums = graph.add_node("MatMul", [mask, graph.add_node("Gather", [hidden, layouts.packed_indices])])
    lengths = graph.add_reshape(graph.add_node("Cast", ["lengths"], to=TensorProto.FLOAT), [-1, 1])
    return graph.add_node("Div", [graph.add_reshape(sums, [0, -1]), lengths])
