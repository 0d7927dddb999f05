"""The forward pass, back-propagation and five gradient descent optimizers, compiled by numba.

They are hand-written because a framework's overhead per step exceeds the arithmetic of networks this small. They share
one file because numba invalidates a cached function only when that function's file changes. No kernel checks bounds.

Layer l has a weight matrix W_l, whose last column is the biases, and an activation f_l. With one sample per column:

    forward     Z_l = W_l [A_(l-1); 1]        A_l = f_l(Z_l)          A_0 is the input
    backward    D_l = dL/dZ_l = f_l'(Z_l) * dL/dA_l                   dL/dA_(l-1) = W_l^T D_l, without its last row
    gradient    dL/dW_l = D_l [A_(l-1); 1]^T

The kernels share these arrays, which are C-contiguous:

    layers       (layer_count, 5) integers, one row per hidden or output layer, with the columns
                     UNIT_COUNT      the rows of W_l
                     FAN_IN          the columns of W_l: the layer's inputs, plus one for the bias
                     ACTIVATION      LINEAR, TANH, LOGISTIC or RELU
                     WEIGHT_OFFSET   the index of W_l's first element in `weights`
                     NODE_OFFSET     the index of A_l's first row in `activations`
    weights      (weight_count,): W_1, W_2, ..., each in row-major order.
    parameters   (parameter_count,): the same layout, followed by `slope - 1` for each hidden unit if slopes are
                 learned. `fold_slopes` converts it to `weights`.
    activations  (node_count, block_size): the rows of A_0, a row of ones, A_1, a row of ones, ..., and the outputs.
                 [A_(l-1); 1] is therefore contiguous. Samples are on the inner axis so that loops vectorize.
    deltas       The layout of `activations`, holding dL/dA_l and then D_l.

Training uses float32, and prediction and Levenberg-Marquardt use float64. Scalars are cast with `dtype(...)`, because
a float64 literal would promote a float32 loop and halve its vector width.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from readair.array_types import FloatArray, IntArray
from readair.bp import simd
from readair.bp.jit import get_view, kernel

type RealArray = NDArray[Any]  # float32 or float64.

# Activations.
LINEAR, TANH, LOGISTIC, RELU = range(4)
# Optimizers.
SGD, MOMENTUM, ADAGRAD, RMSPROP, ADAM = range(5)
# Columns of `layers`.
UNIT_COUNT, FAN_IN, ACTIVATION, WEIGHT_OFFSET, NODE_OFFSET = range(5)
# Columns of `loss_curves`.
TRAINING_LOSS, VALIDATION_LOSS = range(2)
# Stop reasons. Only Levenberg-Marquardt returns CONVERGED.
MAX_STEPS_REACHED, TOLERANCE_REACHED, EARLY_STOPPED, DIVERGED, CONVERGED = range(5)

MAX_BLOCK_SIZE = 256  # Samples per forward pass. A larger batch accumulates its gradient over several blocks.
_MIN_BLAS_MULTIPLICATIONS = 20_000  # In a smaller matrix product, the overhead of a BLAS call exceeds its gain.
# Samples per vector. Each value gives enough independent sums to hide the latency of a multiply-add.
_PRODUCT_LANES = 32
_DOT_LANES = 16
_FLUSH_THRESHOLD = 1e-30
_MAX_LOSS_GROWTH = 1e8
_TANH_SATURATION = 8
# The defaults of torch.optim.
_ADAGRAD_EPSILON = 1e-10
_RMSPROP_EPSILON = 1e-8
_ADAM_EPSILON = 1e-8


class SolverParams(NamedTuple):
    """The hyperparameters of `BPConfig` as scalars of fixed types, so that one compiled loop serves every fit.

    Attributes:
        optimizer: SGD, MOMENTUM, ADAGRAD, RMSPROP or ADAM.
        learning_rate: The initial step size.
        momentum: The decay rate of MOMENTUM's velocity.
        rho: The decay rate of RMSPROP's second moment.
        beta1: The decay rate of ADAM's first moment.
        beta2: The decay rate of ADAM's second moment.
        weight_decay: The coefficient of the L2 penalty's gradient.
        use_cosine_schedule: Whether the learning rate is annealed to 0 at `max_steps`.
        use_absolute_loss: Whether the loss is the mean absolute error instead of the mean squared error.
        batch_size: Samples per update, from 1 to the number of training samples.
        max_steps: The maximum number of updates.
        tolerance: Training stops when an epoch's mean training loss is below this value.
        max_epochs_without_improvement: Training stops this many epochs after the lowest validation loss.
        seed: The seed for shuffling.
    """

    optimizer: int
    learning_rate: float
    momentum: float
    rho: float
    beta1: float
    beta2: float
    weight_decay: float
    use_cosine_schedule: bool
    use_absolute_loss: bool
    batch_size: int
    max_steps: int
    tolerance: float
    max_epochs_without_improvement: int
    seed: int


@kernel
def _approximate_tanh(x: Any, dtype: Any) -> Any:
    """Compute tanh(x) within 4e-7 as x (1 + s P(s)) / (1 + s Q(s)), where s = x^2. Unlike libm, this vectorizes."""
    limit = dtype(_TANH_SATURATION)
    x = limit if x > limit else -limit if x < -limit else x
    s = x * x
    p = dtype(1.2930350040e-1) + s * (dtype(2.9558025703e-3) + s * dtype(1.1475056573e-5))
    q = dtype(4.6263604233e-1) + s * (dtype(2.383576455e-2) + s * (dtype(2.393141914e-4) + s * dtype(2.4732140597e-7)))
    return x * (dtype(1) + s * p) / (dtype(1) + s * q)


@kernel
def _apply_activation(activation: int, layer_outputs: RealArray) -> None:
    """Replace Z with A = f(Z) in `layer_outputs`. The logistic function is computed as (1 + tanh(z / 2)) / 2."""
    dtype = layer_outputs.dtype.type
    values = get_view(layer_outputs, 0, layer_outputs.size)
    if activation == TANH:
        for i in range(len(values)):
            values[i] = _approximate_tanh(values[i], dtype)
    elif activation == LOGISTIC:
        for i in range(len(values)):
            values[i] = dtype(0.5) + dtype(0.5) * _approximate_tanh(dtype(0.5) * values[i], dtype)
    elif activation == RELU:
        for i in range(len(values)):
            values[i] = dtype(0) if values[i] < 0 else values[i]


@kernel
def _multiply_by_derivative(activation: int, layer_outputs: RealArray, layer_deltas: RealArray) -> None:
    """Multiply `layer_deltas` by f'(Z), computed from A: 1 - A^2 (tanh), A (1 - A) (logistic) or [A > 0] (ReLU)."""
    dtype = layer_outputs.dtype.type
    values = get_view(layer_outputs, 0, layer_outputs.size)
    deltas = get_view(layer_deltas, 0, layer_deltas.size)
    if activation == TANH:
        for i in range(len(values)):
            deltas[i] *= dtype(1) - values[i] * values[i]
    elif activation == LOGISTIC:
        for i in range(len(values)):
            deltas[i] *= values[i] * (dtype(1) - values[i])
    elif activation == RELU:
        for i in range(len(values)):
            deltas[i] = deltas[i] if values[i] > 0 else dtype(0)


@kernel
def _multiply_matrices(left: RealArray, right: RealArray, product: RealArray) -> None:
    """Write `left @ right` to `product`, with shapes (m, k) @ (k, block_size) = (m, block_size)."""
    if left.size * right.shape[1] >= _MIN_BLAS_MULTIPLICATIONS:
        np.dot(left, right, product)
        return
    zero = left.dtype.type(0)
    block_size = right.shape[1]
    if block_size < _PRODUCT_LANES:
        for i in range(left.shape[0]):
            for sample in range(block_size):
                product[i, sample] = zero
            for k in range(left.shape[1]):
                factor = left[i, k]
                for sample in range(block_size):
                    product[i, sample] += factor * right[k, sample]
        return
    for chunk in range((block_size + _PRODUCT_LANES - 1) // _PRODUCT_LANES):
        sample = min(chunk * _PRODUCT_LANES, block_size - _PRODUCT_LANES)  # The last two chunks may overlap.
        for i in range(left.shape[0]):
            totals = simd.broadcast(zero, _PRODUCT_LANES)
            for k in range(left.shape[1]):
                factors = simd.broadcast(left[i, k], _PRODUCT_LANES)
                totals = simd.add_product(totals, factors, simd.load(right, k, sample, _PRODUCT_LANES))
            simd.store(product, i, sample, totals)


@kernel
def _multiply_by_transpose(left: RealArray, right: RealArray, product: RealArray) -> None:
    """Write `left @ right.T` to `product`, with shapes (m, block_size) @ (block_size, k) = (m, k)."""
    if left.size * right.shape[0] >= _MIN_BLAS_MULTIPLICATIONS:
        np.dot(left, right.T, product)
        return
    zero = left.dtype.type(0)
    block_size = left.shape[1]
    if block_size % _DOT_LANES:
        for i in range(left.shape[0]):
            for k in range(right.shape[0]):
                total = zero
                for sample in range(block_size):
                    total += left[i, sample] * right[k, sample]
                product[i, k] = total
        return
    last_row = right.shape[0] - 1
    for group in range(last_row // 4 + 1):  # Four rows of `right` share each load from `left`.
        k0 = 4 * group
        k1, k2, k3 = min(k0 + 1, last_row), min(k0 + 2, last_row), min(k0 + 3, last_row)
        for i in range(left.shape[0]):
            totals0 = totals1 = totals2 = totals3 = simd.broadcast(zero, _DOT_LANES)
            for chunk in range(block_size // _DOT_LANES):
                sample = chunk * _DOT_LANES
                factors = simd.load(left, i, sample, _DOT_LANES)
                totals0 = simd.add_product(totals0, factors, simd.load(right, k0, sample, _DOT_LANES))
                totals1 = simd.add_product(totals1, factors, simd.load(right, k1, sample, _DOT_LANES))
                totals2 = simd.add_product(totals2, factors, simd.load(right, k2, sample, _DOT_LANES))
                totals3 = simd.add_product(totals3, factors, simd.load(right, k3, sample, _DOT_LANES))
            product[i, k0] = simd.sum_lanes(totals0)
            product[i, k1] = simd.sum_lanes(totals1)
            product[i, k2] = simd.sum_lanes(totals2)
            product[i, k3] = simd.sum_lanes(totals3)


@kernel
def _get_layer_weights(layers: IntArray, layer: int, weights: RealArray) -> RealArray:
    """Return a view of W_l in `weights` or in a gradient, of shape (unit_count, fan_in)."""
    return get_view(weights, layers[layer, WEIGHT_OFFSET], (layers[layer, UNIT_COUNT], layers[layer, FAN_IN]))


@kernel
def _get_layer_inputs(layers: IntArray, layer: int, nodes: RealArray) -> RealArray:
    """Return a view of the rows of [A_(l-1); 1] in `activations` or `deltas`, of shape (fan_in, block_size)."""
    fan_in = layers[layer, FAN_IN]
    block_size = nodes.shape[1]
    return get_view(nodes, (layers[layer, NODE_OFFSET] - fan_in) * block_size, (fan_in, block_size))


@kernel
def _get_layer_outputs(layers: IntArray, layer: int, nodes: RealArray) -> RealArray:
    """Return a view of the rows of A_l in `activations` or `deltas`, of shape (unit_count, block_size)."""
    block_size = nodes.shape[1]
    return get_view(nodes, layers[layer, NODE_OFFSET] * block_size, (layers[layer, UNIT_COUNT], block_size))


@kernel
def run_forward_pass(layers: IntArray, weights: RealArray, activations: RealArray) -> None:
    """Compute A_l = f_l(W_l [A_(l-1); 1]) for every layer, in place.

    Args:
        layers: The layer table, of shape (layer_count, 5).
        weights: Shape (weight_count,), with any slopes folded in.
        activations: Shape (node_count, block_size). On entry, the inputs and the rows of ones must be set.
    """
    for layer in range(len(layers)):
        layer_outputs = _get_layer_outputs(layers, layer, activations)
        layer_inputs = _get_layer_inputs(layers, layer, activations)
        _multiply_matrices(_get_layer_weights(layers, layer, weights), layer_inputs, layer_outputs)
        _apply_activation(layers[layer, ACTIVATION], layer_outputs)


@kernel
def run_backward_pass(layers: IntArray, weights: RealArray, activations: RealArray, deltas: RealArray) -> None:
    """Compute D_l = f_l'(Z_l) * (W_(l+1)^T D_(l+1)) for every layer, in place, starting at the output layer.

    Args:
        layers: The layer table, of shape (layer_count, 5).
        weights: Shape (weight_count,), with any slopes folded in.
        activations: The result of `run_forward_pass`, of shape (node_count, block_size).
        deltas: The same shape. On entry, the output rows hold dL/dA. On return, the rows of each layer hold
            D_l = dL/dZ_l. The input and bias rows are not meaningful.
    """
    for layer in range(len(layers) - 1, -1, -1):
        layer_deltas = _get_layer_outputs(layers, layer, deltas)
        _multiply_by_derivative(layers[layer, ACTIVATION], _get_layer_outputs(layers, layer, activations), layer_deltas)
        if layer > 0:
            input_deltas = _get_layer_inputs(layers, layer, deltas)
            _multiply_matrices(_get_layer_weights(layers, layer, weights).T, layer_deltas, input_deltas)


@kernel
def fold_slopes(layers: IntArray, parameters: RealArray, weights: RealArray) -> None:
    """Multiply each hidden unit's weights by its slope, so that the forward and backward passes need no slopes.

    A unit with slope a computes f(a (w.x + b)) = f((a w).x + a b). The stored parameter is s = a - 1, so it starts at
    0, and weight decay moves the slope toward 1.

    Args:
        layers: The layer table, of shape (layer_count, 5).
        parameters: Shape (parameter_count,). If it has no slopes, it is copied unchanged.
        weights: The output, of shape (weight_count,): (1 + s) w for each weight and bias w.
    """
    for i in range(len(weights)):
        weights[i] = parameters[i]
    if len(parameters) == len(weights):
        return
    slope_index = len(weights)
    for layer in range(len(layers) - 1):
        for unit_weights in _get_layer_weights(layers, layer, weights):
            for i in range(len(unit_weights)):
                unit_weights[i] += unit_weights[i] * parameters[slope_index]
            slope_index += 1


@kernel
def unfold_gradients(layers: IntArray, parameters: RealArray, weight_count: int, gradients: RealArray) -> None:
    """Apply the chain rule through `fold_slopes`, in place.

    For a hidden unit with folded weights u_i = (1 + s) w_i:

        dL/ds = sum_i w_i dL/du_i        dL/dw_i = (1 + s) dL/du_i

    Args:
        layers: The layer table, of shape (layer_count, 5).
        parameters: Shape (parameter_count,). If it has no slopes, `gradients` is unchanged.
        weight_count: The number of weights and biases, which is also the index of the first slope.
        gradients: Shape (parameter_count, column_count), with one gradient per column. On entry, its first
            `weight_count` rows hold dL/du.
    """
    if len(parameters) == weight_count:
        return
    slope_index = weight_count
    weight_index = 0
    for layer in range(len(layers) - 1):
        for _ in range(layers[layer, UNIT_COUNT]):
            gradients[slope_index] = 0
            for _ in range(layers[layer, FAN_IN]):
                for column in range(gradients.shape[1]):
                    gradients[slope_index, column] += gradients[weight_index, column] * parameters[weight_index]
                    gradients[weight_index, column] += gradients[weight_index, column] * parameters[slope_index]
                weight_index += 1
            slope_index += 1


@kernel
def _flush_to_zero(x: Any, dtype: Any) -> Any:
    """Return 0 for a tiny `x`, because arithmetic on subnormal numbers is many times slower."""
    return dtype(0) if abs(x) < dtype(_FLUSH_THRESHOLD) else x


@kernel
def _update_parameters(
    solver: SolverParams,
    step: int,
    parameters: RealArray,
    gradient: RealArray,
    first_moment: RealArray,
    second_moment: RealArray,
) -> None:
    """Take one optimizer step in place, with the update rules of torch.optim.

    Notation: w is `parameters`, g = `gradient` + weight_decay w, m and v are the moments, which start at 0, and
    t = `step` + 1. The rate r is learning_rate, times (1 + cos(pi step / max_steps)) / 2 with the cosine schedule.
    All four arrays have shape (parameter_count,).
    """
    dtype = parameters.dtype.type
    schedule_factor = (1 + np.cos(np.pi * step / solver.max_steps)) / 2 if solver.use_cosine_schedule else 1.0
    scheduled_rate = solver.learning_rate * schedule_factor
    rate = dtype(scheduled_rate)
    parameter_count = len(parameters)
    for i in range(parameter_count):
        gradient[i] = _flush_to_zero(gradient[i] + dtype(solver.weight_decay) * parameters[i], dtype)
    if solver.optimizer == SGD:
        # w <- w - r g
        for i in range(parameter_count):
            parameters[i] -= rate * gradient[i]
    elif solver.optimizer == MOMENTUM:
        # m <- momentum m + g;  w <- w - r m                                  (Polyak, 1964)
        for i in range(parameter_count):
            first_moment[i] = _flush_to_zero(dtype(solver.momentum) * first_moment[i] + gradient[i], dtype)
            parameters[i] -= rate * first_moment[i]
    elif solver.optimizer == ADAGRAD:
        # v <- v + g^2;  w <- w - r g / (sqrt(v) + epsilon)                   (Duchi, Hazan and Singer, 2011)
        for i in range(parameter_count):
            second_moment[i] += gradient[i] * gradient[i]
            parameters[i] -= rate * gradient[i] / (np.sqrt(second_moment[i]) + dtype(_ADAGRAD_EPSILON))
    elif solver.optimizer == RMSPROP:
        # v <- rho v + (1 - rho) g^2;  w <- w - r g / (sqrt(v) + epsilon)     (Tieleman and Hinton, 2012)
        for i in range(parameter_count):
            second_moment[i] = _flush_to_zero(
                dtype(solver.rho) * second_moment[i] + dtype(1 - solver.rho) * gradient[i] * gradient[i], dtype
            )
            parameters[i] -= rate * gradient[i] / (np.sqrt(second_moment[i]) + dtype(_RMSPROP_EPSILON))
    else:
        # m <- beta1 m + (1 - beta1) g;  v <- beta2 v + (1 - beta2) g^2       (Kingma and Ba, 2015)
        # w <- w - r (m / (1 - beta1^t)) / (sqrt(v / (1 - beta2^t)) + epsilon)
        rate = dtype(scheduled_rate / (1 - solver.beta1 ** (step + 1)))
        bias_correction = dtype(1 / (1 - solver.beta2 ** (step + 1)))
        for i in range(parameter_count):
            first_moment[i] = _flush_to_zero(
                dtype(solver.beta1) * first_moment[i] + dtype(1 - solver.beta1) * gradient[i], dtype
            )
            second_moment[i] = _flush_to_zero(
                dtype(solver.beta2) * second_moment[i] + dtype(1 - solver.beta2) * gradient[i] * gradient[i], dtype
            )
            parameters[i] -= (
                rate * first_moment[i] / (np.sqrt(second_moment[i] * bias_correction) + dtype(_ADAM_EPSILON))
            )


@kernel
def _gather_transposed(source: RealArray, sample_indices: IntArray, block: RealArray) -> None:
    """Copy `source[sample_indices].T` to the first rows and columns of `block`.

    The inner loops write along the rows of `block`. Its row stride is usually a power of two, so writing along a column
    would cause cache conflicts. The unsigned index omits numba's check for a negative index.
    """
    sample_count = len(sample_indices)
    column_count = source.shape[1]
    tile_size = simd.TILE_SIZE
    if min(sample_count, column_count) < tile_size:
        for column in range(column_count):
            for sample in range(sample_count):
                block[column, sample] = source[np.uintp(sample_indices[sample]), column]
        return
    for column_tile in range((column_count + tile_size - 1) // tile_size):
        column = min(column_tile * tile_size, column_count - tile_size)  # The last two tiles may overlap.
        for sample_tile in range((sample_count + tile_size - 1) // tile_size):
            sample = min(sample_tile * tile_size, sample_count - tile_size)
            simd.gather_tile(source, sample_indices, sample, column, block)


@kernel
def _shuffle_prefix(values: IntArray, count: int) -> None:
    """Shuffle the first `count` of `values` in place (Fisher-Yates), with numba's generator for this thread."""
    for i in range(count - 1, 0, -1):
        j = int(np.random.random() * (i + 1))
        values[i], values[j] = values[j], values[i]


@kernel
def _compute_loss(
    outputs: RealArray, targets: RealArray, sample_count: int, use_absolute_loss: bool, scale: float, deltas: RealArray
) -> float:
    """Return the summed loss of a block, and write `scale` times its derivative to `deltas`.

    With e = output - target, the loss is e^2 with derivative 2 e, or |e| with derivative sign(e). The arrays have shape
    (output_count, block_size). Columns from `sample_count` on are padding, and get a derivative of 0.
    """
    dtype = outputs.dtype.type
    total = dtype(0)
    for output in range(len(outputs)):
        for sample in range(sample_count):
            error = outputs[output, sample] - targets[output, sample]
            factor = np.sign(error) if use_absolute_loss else error
            total += factor * error
            deltas[output, sample] = factor * dtype(scale if use_absolute_loss else 2 * scale)
        for sample in range(sample_count, deltas.shape[1]):
            deltas[output, sample] = 0
    return float(total)


@kernel
def run_gradient_descent(
    layers: IntArray,
    parameters: RealArray,
    inputs: RealArray,
    targets: RealArray,
    train_count: int,
    solver: SolverParams,
    loss_curves: FloatArray,
) -> tuple[int, int, int]:
    """Train a network in place by mini-batch gradient descent.

    The loss L is the mean over a batch's samples and outputs. All buffers are allocated once, before the loops over
    epochs, batches and blocks.

    Args:
        layers: The layer table, of shape (layer_count, 5).
        parameters: Shape (parameter_count,). On return, the final parameters, or those with the lowest validation
            loss if there are validation samples.
        inputs: Shape (sample_count, input_count), with the dtype of `parameters`.
        targets: Shape (sample_count, output_count), with the dtype of `parameters`.
        train_count: The number of leading samples to train on. Any remaining samples are the validation set.
        solver: The hyperparameters.
        loss_curves: The output, of shape (max_epoch_count, 2): TRAINING_LOSS and VALIDATION_LOSS of each epoch.
            A batch's training loss is measured before its update, and the validation loss after the epoch.

    Returns:
        The number of updates, the number of epochs and the stop reason. DIVERGED means that an epoch's training
        loss was not finite, or exceeded 1e8 times the greater of 1 and the first epoch's.
    """
    dtype = parameters.dtype
    sample_count = len(inputs)
    output_count = targets.shape[1]
    last_layer = len(layers) - 1
    weight_count = layers[last_layer, WEIGHT_OFFSET] + layers[last_layer, UNIT_COUNT] * layers[last_layer, FAN_IN]
    block_size = min(solver.batch_size, MAX_BLOCK_SIZE)
    has_validation_set = train_count < sample_count
    is_single_block = sample_count <= block_size

    padded_size = block_size + (-block_size % _DOT_LANES if block_size > _DOT_LANES else 0)
    activations = np.ones((layers[last_layer, NODE_OFFSET] + output_count, padded_size), dtype)
    deltas = np.zeros(activations.shape, dtype)
    block_targets = np.zeros((output_count, padded_size), dtype)
    outputs = _get_layer_outputs(layers, last_layer, activations)
    output_deltas = _get_layer_outputs(layers, last_layer, deltas)
    weights = np.zeros(weight_count, dtype)
    block_gradient = np.zeros(weight_count, dtype)
    gradient = np.zeros_like(parameters)
    first_moment = np.zeros_like(parameters)
    second_moment = np.zeros_like(parameters)

    best_parameters = parameters.copy()
    best_loss = np.inf
    best_epoch = 0
    sample_order = np.arange(sample_count)
    np.random.seed(solver.seed)
    step = 0
    epoch = 0
    stop_reason = MAX_STEPS_REACHED  # Until another criterion is met.
    while step < solver.max_steps and stop_reason == MAX_STEPS_REACHED:
        if solver.batch_size < train_count:
            _shuffle_prefix(sample_order, train_count)
        loss = 0.0
        batch_start = 0
        while batch_start < train_count and step < solver.max_steps:
            batch_end = min(batch_start + solver.batch_size, train_count)
            fold_slopes(layers, parameters, weights)
            gradient[:] = 0
            for block_start in range(batch_start, batch_end, block_size):
                indices = get_view(sample_order, block_start, min(block_size, batch_end - block_start))
                if step == 0 or not is_single_block:  # A single block stays in the buffers.
                    _gather_transposed(inputs, indices, activations)
                    _gather_transposed(targets, indices, block_targets)
                run_forward_pass(layers, weights, activations)
                scale = 1 / ((batch_end - batch_start) * output_count)
                loss += _compute_loss(
                    outputs, block_targets, len(indices), solver.use_absolute_loss, scale, output_deltas
                )
                run_backward_pass(layers, weights, activations, deltas)
                for layer in range(len(layers)):  # dL/dW_l = D_l [A_(l-1); 1]^T
                    layer_deltas = _get_layer_outputs(layers, layer, deltas)
                    layer_inputs = _get_layer_inputs(layers, layer, activations)
                    layer_gradient = _get_layer_weights(layers, layer, block_gradient)
                    _multiply_by_transpose(layer_deltas, layer_inputs, layer_gradient)
                for i in range(weight_count):
                    gradient[i] += block_gradient[i]
            batch_start = batch_end
            # The update is skipped, so that with a full batch the returned parameters meet the tolerance.
            if batch_end == train_count and loss < solver.tolerance * train_count * output_count:
                stop_reason = TOLERANCE_REACHED
            else:
                unfold_gradients(layers, parameters, weight_count, get_view(gradient, 0, (len(gradient), 1)))
                _update_parameters(solver, step, parameters, gradient, first_moment, second_moment)
                step += 1

        loss_curves[epoch, TRAINING_LOSS] = loss / (batch_start * output_count)
        max_loss = _MAX_LOSS_GROWTH * max(loss_curves[0, TRAINING_LOSS], 1)
        if not loss_curves[epoch, TRAINING_LOSS] <= max_loss or np.isinf(loss):  # `not <=` is also true for NaN.
            return step, epoch, DIVERGED

        if has_validation_set:
            fold_slopes(layers, parameters, weights)
            loss = 0.0
            for block_start in range(train_count, sample_count, block_size):
                indices = sample_order[block_start : block_start + block_size]
                _gather_transposed(inputs, indices, activations)
                _gather_transposed(targets, indices, block_targets)
                run_forward_pass(layers, weights, activations)
                loss += _compute_loss(
                    outputs, block_targets, len(indices), solver.use_absolute_loss, 0.0, output_deltas
                )
            loss_curves[epoch, VALIDATION_LOSS] = loss / ((sample_count - train_count) * output_count)
            if loss < best_loss:
                best_parameters = parameters.copy()
                best_loss = loss
                best_epoch = epoch
            elif epoch - best_epoch >= solver.max_epochs_without_improvement:
                stop_reason = EARLY_STOPPED
        epoch += 1

    if has_validation_set:
        for i in range(len(parameters)):
            parameters[i] = best_parameters[i]
    return step, epoch, stop_reason
