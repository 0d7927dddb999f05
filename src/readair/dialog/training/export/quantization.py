"""Static int8 quantization of an encoder's ONNX graph, and its inverse.

The scheme:

- Word and position embeddings are symmetric int8, with one scale for each row.
- The weight of each encoder `MatMul` is symmetric int8, with one scale for each output channel.
- The input of each such `MatMul` is asymmetric uint8, with one scale and zero point measured on sample data. The
  product and its bias become one `MatMulIntegerToFloat` node, whose output is float32.
- Attention, normalization, recurrent layers and heads stay in float32. So does the last `qkv` weight of a `turn`
  encoder with `cls` pooling, which is applied once for each segment.
- GELU uses its tanh approximation, which is faster, and whose error is far below one quantization step.

The rewrite is written out because ONNX Runtime's tools lack two properties. Its dynamic quantization takes each
activation scale from the current batch, so later turns and other conversations would change a turn's prediction. And
its only protection against 16-bit saturation on CPUs without VNNI is 7-bit weights, which lose more precision than the
pairwise bound in `_GraphQuantizer._quantize_weight`.

Two initializer suffixes are part of the stored format, because `extract_weights` reads them: `NAME.scale` holds the
scales of the int8 tensor NAME, and `NAME.evening` holds the SmoothQuant factors of its inputs.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from readair.array_types import Float32Array
from readair.dialog.runtime.base import create_session
from readair.dialog.runtime.turn_encoder import EncoderBatch
from readair.dialog.windowing import Batch
from readair.parallel.threads import get_cpu_count

type GraphInputs = Batch | EncoderBatch

ONNX_RUNTIME_DOMAIN = "com.microsoft"
PACKED_IDS = "packed_ids"  # The value that indexes the word embeddings in a graph of the `turn` architecture.
_SCALE_SUFFIX = ".scale"
_SMOOTHQUANT_SUFFIX = ".evening"
_FLOAT32_SUFFIX = ".float32"
_INT8_MAX = 127
_UINT8_MAX = 255
# The quantile, over the samples, of each sample's extreme activation. A range that covered every sample would spend
# most of its 256 levels on a few outliers.
_RANGE_QUANTILE = 0.5
_SMOOTHQUANT_ALPHA = 0.7  # The migration strength: 0 equalizes the weights' channels, and 1 the activations'.
_MIN_FRACTION_OF_MEDIAN_ACTIVATION = 0.25
# Lower bounds that prevent a division by zero.
_MIN_CHANNEL_MAGNITUDE = 1e-5
_MIN_ACTIVATION_RANGE = 1e-6
_MIN_WEIGHT_MAGNITUDE = 1e-8


def quantize_graph(model: onnx.ModelProto, samples: Iterable[GraphInputs], *, use_smoothquant: bool) -> None:
    """Quantize the encoder in a float graph, in place.

    The embeddings are quantized first, so the activation ranges include their rounding error, and the graph that is
    serialized to measure those ranges is smaller.

    Args:
        model: A graph from `onnx_graph`, with one output.
        samples: Typical inputs, without padding if they are windows. Each is one sample of the activations' extremes.
        use_smoothquant: Whether to scale down the outlier channels of each activation, and scale up the matching
            weights (Xiao et al., 2023). In a large encoder a few channels are many times larger than the others, and
            would leave those few quantization levels. It costs one elementwise multiplication for each `MatMul`.
    """
    quantizer = _GraphQuantizer(model.graph)
    for node in quantizer.float_nodes:
        if quantizer.is_encoder_embedding(node):
            quantizer.quantize_embedding(node)
        elif node.op_type == "Gelu" and not node.attribute:
            node.attribute.append(helper.make_attribute("approximate", "tanh"))
    quantizer.apply_replacements()
    matmul_nodes = [node for node in quantizer.float_nodes if quantizer.is_encoder_matmul(node)]
    extremes = _measure_extremes(model, sorted({node.input[0] for node in matmul_nodes}), samples)
    for node in matmul_nodes:
        quantizer.quantize_matmul(node, extremes[node.input[0]], use_smoothquant)
    quantizer.apply_replacements()


def store_matrices_as_float16(model: onnx.ModelProto) -> None:
    """Halve the size of the float matrices of a graph, in place. ONNX Runtime casts them back when it loads it."""
    casts = {}
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and len(tensor.dims) == 2:
            tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), tensor.name))
            casts[tensor.name] = helper.make_node(
                "Cast", [tensor.name], [tensor.name + _FLOAT32_SUFFIX], to=TensorProto.FLOAT
            )
    for node in model.graph.node:
        node.input[:] = [casts[name].output[0] if name in casts else name for name in node.input]
    for cast in casts.values():
        model.graph.node.insert(0, cast)


def extract_weights(model: onnx.ModelProto) -> dict[str, Float32Array]:
    """Recover the torch weights from a float or quantized graph.

    Args:
        model: A graph whose encoder, if it has one, is a `Bert`. A traced encoder does not keep its tensor names.

    Returns:
        Each tensor in torch's layout, by its name in the classifier's state dict. A quantized tensor differs from the
        original by its rounding error.
    """
    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    transposed_names = {
        node.input[1].removesuffix(_FLOAT32_SUFFIX) for node in model.graph.node if node.op_type.startswith("MatMul")
    }
    weights = {}
    for name, array in arrays.items():
        if not name.rpartition(".")[2].startswith(("weight", "bias")):
            continue
        values = array.astype(np.float32)
        if array.dtype == np.int8:
            values = values * arrays[name + _SCALE_SUFFIX]
        if name in transposed_names:
            values = values.T * arrays.get(name + _SMOOTHQUANT_SUFFIX, 1)
        weights[name] = values
    return weights


class _GraphQuantizer:
    """Quantizes the initializers of a graph at once, and records node replacements for `apply_replacements`.

    Each replacement produces a value with the name of the original output, so other nodes need no change.

    Attributes:
        float_nodes: Copies of the original nodes, in topological order.
    """

    def __init__(self, graph: onnx.GraphProto) -> None:
        """Index the nodes and initializers of `graph`."""
        self.float_nodes = [onnx.NodeProto.FromString(node.SerializeToString()) for node in graph.node]
        self._graph = graph
        self._initializers = {tensor.name: tensor for tensor in graph.initializer}
        self._consumer_counts = Counter(name for node in self.float_nodes for name in node.input)
        self._last_consumers = {name: node for node in self.float_nodes for name in node.input}
        self._replacements: dict[str, list[onnx.NodeProto]] = {}  # By the first output of the replaced node.
        self._quantized_names: set[str] = set()

    def apply_replacements(self) -> None:
        """Set the graph's nodes to the original nodes, with all replacements so far."""
        del self._graph.node[:]
        for node in self.float_nodes:
            self._graph.node.extend(self._replacements.get(node.output[0], [node]))

    def is_encoder_embedding(self, node: onnx.NodeProto) -> bool:
        """Return whether `node` looks up the word or position embeddings."""
        is_lookup = node.op_type == "Gather" and node.input[0] in self._initializers
        return is_lookup and node.input[1] in ("ids", PACKED_IDS, "positions")

    def is_encoder_matmul(self, node: onnx.NodeProto) -> bool:
        """Return whether `node` multiplies by a weight matrix of the encoder.

        The heads are excluded: they are cheap, and their rounding error would pass directly into the logits.
        """
        weight = self._initializers.get(node.input[1]) if node.op_type == "MatMul" else None
        return weight is not None and weight.name.startswith("encoder.") and len(weight.dims) == 2

    def quantize_embedding(self, node: onnx.NodeProto) -> None:
        """Replace a `Gather` by the lookup of int8 rows and their scales. Only those rows are converted to float."""
        table, indices = node.input
        (output,) = node.output
        self._quantize_weight(table, reduction_axis=1)
        self._replacements[output] = [
            helper.make_node("Gather", [table, indices], [f"{output}.int8"]),
            helper.make_node("Cast", [f"{output}.int8"], [f"{output}.float"], to=TensorProto.FLOAT),
            helper.make_node("Gather", [table + _SCALE_SUFFIX, indices], [f"{output}.scale"]),
            helper.make_node("Mul", [f"{output}.float", f"{output}.scale"], [output]),
        ]

    def quantize_matmul(self, node: onnx.NodeProto, extremes: Float32Array, use_smoothquant: bool) -> None:
        """Replace a `MatMul`, and the addition of its bias, by `QuantizeLinear` and `MatMulIntegerToFloat`.

        Args:
            node: The `MatMul`, whose second input is a weight with shape (in_features, out_features).
            extremes: The minimum and maximum of its first input, with shape (sample_count, 2, in_features).
            use_smoothquant: Whether to rescale the input channels first. A weight that several nodes share, as in
                ALBERT, is not rescaled, because each node would need different factors.
        """
        activations, weight = node.input
        (output,) = node.output
        nodes = []
        if use_smoothquant and self._consumer_counts[weight] == 1:
            factors = self._apply_smoothquant(weight, np.abs(extremes).max(axis=(0, 1)))
            factors_name = self._add_initializer(weight + _SMOOTHQUANT_SUFFIX, factors)
            nodes.append(helper.make_node("Mul", [activations, factors_name], [f"{output}.even"]))
            activations = f"{output}.even"
            extremes = extremes * factors
        self._quantize_weight(weight, reduction_axis=0)

        low, high = _compute_activation_range(extremes)
        step = max(high - low, _MIN_ACTIVATION_RANGE) / _UINT8_MAX
        scale = self._add_initializer(f"{output}.step", np.array(step, np.float32))
        zero_point = self._add_initializer(f"{output}.zero", np.array(round(-low / step), np.uint8))
        quantized_activations = f"{output}.uint8"
        nodes.append(helper.make_node("QuantizeLinear", [activations, scale, zero_point], [quantized_activations]))

        inputs = [quantized_activations, weight, scale, weight + _SCALE_SUFFIX, zero_point]
        fused_output = output
        bias = self._find_bias(output)
        if bias is not None:
            inputs += ["", bias]  # The empty name omits the zero point of the symmetric weight.
            fused_output = self._last_consumers[output].output[0]
            self._replacements[fused_output] = []
        nodes.append(helper.make_node("MatMulIntegerToFloat", inputs, [fused_output], domain=ONNX_RUNTIME_DOMAIN))
        self._replacements[output] = nodes

    def _apply_smoothquant(self, weight_name: str, max_activations: Float32Array) -> Float32Array:
        """Divide each row of a weight by a factor, and return the factors by which to multiply its input channels.

        The product is unchanged: `(x * factors) @ (weight / factors[:, None]) == x @ weight`.

        Args:
            weight_name: A float initializer with shape (in_features, out_features).
            max_activations: The largest magnitude of each input channel, with shape (in_features,).
        """
        weight = numpy_helper.to_array(self._initializers[weight_name])
        # A channel that is small in the samples may be larger in other data, so its amplification is limited.
        floor = max(float(np.median(max_activations)) * _MIN_FRACTION_OF_MEDIAN_ACTIVATION, _MIN_CHANNEL_MAGNITUDE)
        max_activations = max_activations.clip(min=floor)
        max_weights = np.abs(weight).max(axis=1).clip(min=_MIN_CHANNEL_MAGNITUDE)
        factors: Float32Array = max_weights ** (1 - _SMOOTHQUANT_ALPHA) / max_activations**_SMOOTHQUANT_ALPHA
        self._initializers[weight_name].CopyFrom(numpy_helper.from_array(weight / factors[:, None], weight_name))
        return factors

    def _find_bias(self, product: str) -> str | None:
        """Return the constant vector that is added to the value `product`, if that addition is its only consumer."""
        if self._consumer_counts[product] != 1:
            return None
        consumer = self._last_consumers[product]
        bias = self._initializers.get(consumer.input[1]) if consumer.op_type == "Add" else None
        return bias.name if bias is not None and len(bias.dims) == 1 and bias.dims[0] > 1 else None

    def _quantize_weight(self, name: str, reduction_axis: int) -> None:
        """Convert a matrix to symmetric int8, once, and add its scales.

        Args:
            name: The initializer.
            reduction_axis: The axis along which values share a scale: 0 for a `MatMul` weight, whose scales have shape
                (out_features,), and 1 for an embedding table, whose scales have shape (row_count, 1).
        """
        if name in self._quantized_names:
            return
        self._quantized_names.add(name)
        weight = numpy_helper.to_array(self._initializers[name])
        magnitudes = np.abs(weight).max(axis=reduction_axis, keepdims=True)
        if reduction_axis == 0:
            # Without VNNI, x86 sums the uint8 * int8 products of each two adjacent inputs in a saturating int16.
            # Bounding the sum of each such pair of weights by 128 prevents saturation, since 255 * 128 < 2**15, and
            # costs less than half a bit of precision.
            pair_sums = np.add.reduceat(weight, range(0, len(weight), 2))
            magnitudes = np.maximum(magnitudes, np.abs(pair_sums).max(axis=0))
        scales = np.maximum(magnitudes, _MIN_WEIGHT_MAGNITUDE) / _INT8_MAX
        self._initializers[name].CopyFrom(numpy_helper.from_array(np.rint(weight / scales).astype(np.int8), name))
        self._add_initializer(name + _SCALE_SUFFIX, scales[0] if reduction_axis == 0 else scales)

    def _add_initializer(self, name: str, array: NDArray[Any]) -> str:
        """Add a constant to the graph, and return `name`."""
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name


def _measure_extremes(
    model: onnx.ModelProto, value_names: list[str], samples: Iterable[GraphInputs]
) -> dict[str, Float32Array]:
    """Run `model` on `samples`, and return each named value's minima and maxima, (sample_count, 2, channel_count)."""
    graph = model.graph
    # Only graph outputs can be fetched, so the values are outputs while the session is created.
    graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in value_names)
    session = create_session(model.SerializeToString(), threads=get_cpu_count())
    del graph.output[1:]
    extremes: dict[str, list[list[Float32Array]]] = {name: [] for name in value_names}
    for batch in samples:
        feed = {graph_input.name: getattr(batch, graph_input.name) for graph_input in graph.input}
        for name, values in zip(value_names, session.run(value_names, feed), strict=True):
            token_rows = values.reshape(-1, values.shape[-1])
            extremes[name].append([token_rows.min(axis=0), token_rows.max(axis=0)])
    return {name: np.array(sample_extremes) for name, sample_extremes in extremes.items()}


def _compute_activation_range(extremes: Float32Array) -> tuple[float, float]:
    """Return the range of a typical sample, extended to include zero, which must be exactly representable."""
    low = np.quantile(extremes.min(axis=(1, 2)), 1 - _RANGE_QUANTILE)
    high = np.quantile(extremes.max(axis=(1, 2)), _RANGE_QUANTILE)
    return min(float(low), 0), max(float(high), 0)
