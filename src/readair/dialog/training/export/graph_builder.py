"""A builder of ONNX graphs whose constants are the weights of a `TurnClassifier`.

Other code depends on these conventions:

- The input and output names are the interface of `readair.dialog.runtime`, and are stored in every model.
- An initializer has the name of its tensor in the classifier's state dict. A linear layer's weight is transposed to
  (in_features, out_features); other tensors keep torch's layout. `quantization.extract_weights` relies on this to
  recover the weights of a model that has no safetensors file.
- A linear layer is a `MatMul` followed by an `Add` whose second input is the bias, which `quantization` fuses.

The graphs compute what the classifier computes in evaluation mode, so they have no dropout.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from readair.dialog.training.export.quantization import ONNX_RUNTIME_DOMAIN
from readair.dialog.training.modeling.classifier import TurnClassifier

type TensorType = tuple[int, list[str | int]]  # The element type and the shape, in which a string is a dynamic axis.

OPSET_VERSION = 23  # The first with the Attention operator.
_IR_VERSION = 10


class GraphBuilder:
    """Accumulates the nodes and initializers of one graph.

    ONNX identifies values by name, so each `add_*` method takes the names of its inputs and returns the name of its
    output. A `module_name` is a path in the classifier, such as `encoder.layers.0.qkv`.

    Attributes:
        weights: The classifier's state dict.
        nodes: The nodes, in topological order.
        initializers: The constant tensors.
    """

    def __init__(self, classifier: TurnClassifier) -> None:
        """Start an empty graph that can refer to the weights of `classifier`."""
        self.weights = {name: tensor.cpu().numpy() for name, tensor in classifier.state_dict().items()}
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[TensorProto] = []

    def build_model(
        self, inputs: Mapping[str, TensorType], outputs: Mapping[str, TensorType], opset_version: int = OPSET_VERSION
    ) -> onnx.ModelProto:
        """Assemble the nodes into a model. Inputs that no node reads are omitted."""
        used_names = {name for node in self.nodes for name in node.input}
        graph = helper.make_graph(
            self.nodes,
            "readair",
            [helper.make_tensor_value_info(name, *inputs[name]) for name in inputs if name in used_names],
            [helper.make_tensor_value_info(name, *outputs[name]) for name in outputs],
            self.initializers,
        )
        opsets = [helper.make_opsetid("", opset_version), helper.make_opsetid(ONNX_RUNTIME_DOMAIN, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="readair")

    def add_node(self, operator: str, inputs: Sequence[str], **attributes: Any) -> str:
        """Add a node with one output, whose name is generated."""
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def add_split(self, values: str, part_count: int, axis: int) -> list[str]:
        """Add the division of `values` into equal parts."""
        outputs = [f"Split_{len(self.nodes)}.{index}" for index in range(part_count)]
        self.nodes.append(helper.make_node("Split", [values], outputs, axis=axis, num_outputs=part_count))
        return outputs

    def add_integers(self, values: int | Sequence[int]) -> str:
        """Add an int64 constant, such as a shape or an axis, whose name is generated."""
        return self.add_initializer(f"integers_{len(self.initializers)}", np.array(values, np.int64))

    def add_reshape(self, values: str, shape: Sequence[int]) -> str:
        """Add a change of shape, in which 0 copies an axis of `values` and -1 is inferred."""
        return self.add_node("Reshape", [values, self.add_integers(shape)])

    def add_initializer(self, name: str, array: NDArray[Any] | None = None) -> str:
        """Add a constant: `array`, or by default the classifier's tensor called `name`."""
        self.initializers.append(numpy_helper.from_array(self.weights[name] if array is None else array, name))
        return name

    def add_embedding(self, module_name: str, indices: str) -> str:
        """Add the lookup of `indices` in an `nn.Embedding`."""
        return self.add_node("Gather", [self.add_initializer(f"{module_name}.weight"), indices])

    def add_linear(self, module_name: str, values: str) -> str:
        """Add an `nn.Linear`, storing its weight transposed."""
        weight = self.add_initializer(f"{module_name}.weight", self.weights[f"{module_name}.weight"].T)
        product = self.add_node("MatMul", [values, weight])
        return self.add_node("Add", [product, self.add_initializer(f"{module_name}.bias")])

    def add_residual_norm(self, module_name: str, values: str, residual: str, epsilon: float) -> str:
        """Add an `nn.LayerNorm` of `values + residual`."""
        total = self.add_node("Add", [values, residual])
        parameters = [self.add_initializer(f"{module_name}.{suffix}") for suffix in ("weight", "bias")]
        return self.add_node("LayerNormalization", [total, *parameters], epsilon=epsilon)

    def add_bert_layer_output(self, module_name: str, heads: str, residual: str, epsilon: float) -> str:
        """Add the part of a `Bert` layer after attention, given the result `heads` and the layer's input `residual`."""
        attention_output = self.add_linear(f"{module_name}.mix", heads)
        hidden = self.add_residual_norm(f"{module_name}.mix_norm", attention_output, residual, epsilon)
        activations = self.add_node("Gelu", [self.add_linear(f"{module_name}.expand", hidden)])
        feed_forward_output = self.add_linear(f"{module_name}.shrink", activations)
        return self.add_residual_norm(f"{module_name}.norm", feed_forward_output, hidden, epsilon)
