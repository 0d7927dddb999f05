"""The architecture of a network, and a fitted network. `kernels` defines the array layouts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from readair.array_types import FloatArray, IntArray
from readair.bp import kernels
from readair.bp.kernels import RealArray

_ACTIVATIONS = {"linear": kernels.LINEAR, "tanh": kernels.TANH, "logistic": kernels.LOGISTIC, "relu": kernels.RELU}


@dataclass(frozen=True)
class Architecture:
    """The layer sizes and activations of a multilayer perceptron.

    Attributes:
        sizes: The number of inputs, the size of each hidden layer, and the number of outputs.
        activation: The activation of the hidden layers.
        output_activation: The activation of the output layer.
    """

    sizes: tuple[int, ...]
    activation: str = "tanh"
    output_activation: str = "linear"

    @property
    def layers(self) -> IntArray:
        """The layer table of the kernels, of shape (layer_count, 5)."""
        return _build_layer_table(self)

    @property
    def weight_count(self) -> int:
        """The number of weights and biases, excluding slopes."""
        return sum(unit_count * (input_count + 1) for input_count, unit_count in pairwise(self.sizes))

    def split_by_layer(self, values: FloatArray) -> list[FloatArray]:
        """Split `values` of shape (parameter_count, ...) into a view per layer, of shape (unit_count, fan_in, ...)."""
        return [
            values[offset : offset + unit_count * fan_in].reshape(unit_count, fan_in, *values.shape[1:])
            for unit_count, fan_in, _, offset, _ in self.layers.tolist()
        ]

    def initialize_parameters(self, rng: np.random.Generator, learn_slopes: bool) -> FloatArray:
        """Draw weights and biases uniformly within 1 / sqrt(input_count), as `torch.nn.Linear` does. Slopes are 1."""
        slope_count = sum(self.sizes[1:-1]) if learn_slopes else 0
        parameters = np.zeros(self.weight_count + slope_count)
        for matrix in self.split_by_layer(parameters):
            input_count = matrix.shape[1] - 1
            matrix[:] = rng.uniform(-1, 1, matrix.shape) / np.sqrt(input_count)
        return parameters

    def fold_slopes(self, parameters: FloatArray) -> FloatArray:
        """Return the weights, of shape (weight_count,), of the equivalent network without slopes."""
        weights = np.empty(self.weight_count)
        kernels.fold_slopes(self.layers, parameters, weights)
        return weights

    def iter_activations(self, weights: FloatArray, inputs: RealArray) -> Iterator[tuple[slice, FloatArray]]:
        """Run the forward pass block by block.

        Args:
            weights: The result of `fold_slopes`.
            inputs: Shape (sample_count, input_count).

        Yields:
            The block's rows in `inputs`, and its activations of shape (node_count, block_size), with the outputs last.
        """
        node_count = sum(self.sizes) + len(self.layers)
        for start in range(0, len(inputs), kernels.MAX_BLOCK_SIZE):
            rows = slice(start, start + kernels.MAX_BLOCK_SIZE)
            activations = np.ones((node_count, len(inputs[rows])))
            activations[: self.sizes[0]] = inputs[rows].T
            kernels.run_forward_pass(self.layers, weights, activations)
            yield rows, activations


@lru_cache
def _build_layer_table(architecture: Architecture) -> IntArray:
    """Build `Architecture.layers`. The cache serves the hundreds of short fits of a backtest."""
    unit_counts = np.array(architecture.sizes[1:])
    fan_ins = np.array(architecture.sizes[:-1]) + 1
    hidden_layer_count = len(unit_counts) - 1
    activation_names = [architecture.activation] * hidden_layer_count + [architecture.output_activation]
    activations = [_ACTIVATIONS[name] for name in activation_names]
    weight_counts = unit_counts * fan_ins
    weight_offsets = np.cumsum(weight_counts) - weight_counts
    node_offsets = np.cumsum(fan_ins)
    return np.column_stack([unit_counts, fan_ins, activations, weight_offsets, node_offsets]).astype(np.int64)


@dataclass(frozen=True)
class Network:
    """A fitted network. A hidden unit computes f(slope * (weights @ x + bias)).

    Attributes:
        architecture: The layer sizes and activations.
        parameters: All weights, biases and slopes, of shape (parameter_count,).
    """

    architecture: Architecture
    parameters: FloatArray

    @property
    def weights(self) -> list[FloatArray]:
        """The weights of each layer, of shape (unit_count, input_count)."""
        return [matrix[:, :-1] for matrix in self.architecture.split_by_layer(self.parameters)]

    @property
    def biases(self) -> list[FloatArray]:
        """The biases of each layer, of shape (unit_count,)."""
        return [matrix[:, -1] for matrix in self.architecture.split_by_layer(self.parameters)]

    @property
    def slopes(self) -> FloatArray:
        """The slopes of all hidden units, in layer order. Empty unless `learn_slopes` was set."""
        return self.parameters[self.architecture.weight_count :] + 1

    def predict(self, inputs: RealArray) -> FloatArray:
        """Compute the outputs in float64.

        Args:
            inputs: Shape (sample_count, input_count).

        Returns:
            An array of shape (sample_count, output_count).
        """
        output_count = self.architecture.sizes[-1]
        weights = self.architecture.fold_slopes(self.parameters)
        outputs = np.empty((len(inputs), output_count))
        for rows, activations in self.architecture.iter_activations(weights, inputs):
            outputs[rows] = activations[-output_count:].T
        return outputs


def predict_ensemble_mean(networks: Sequence[Network], inputs: RealArray) -> FloatArray:
    """Average the predictions of `networks` for `inputs`, giving shape (sample_count, output_count)."""
    return np.asarray(sum(network.predict(inputs) for network in networks) / len(networks))
