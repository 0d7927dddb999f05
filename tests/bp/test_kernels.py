"""Tests of the gradients and the optimizers against finite differences and torch.

Only the torch test imports torch, which takes seconds and belongs to an optional extra.
"""

import numpy as np
import pytest

from readair.bp import Network
from readair.bp.config import OPTIMIZERS, BPConfig
from readair.bp.levenberg_marquardt import compute_normal_equations
from readair.bp.network import Architecture
from readair.bp.training import fit_network

FINITE_DIFFERENCE_STEP = 1e-7


@pytest.fixture(params=range(12), ids="seed-{}".format)
def gradient_case(request, make_regression_data):
    """Provide a random network, inputs, targets, and the finite-difference gradient of the mean squared error."""
    seed = request.param
    rng = np.random.default_rng(seed)
    hidden_sizes = rng.integers(1, 14, size=seed % 4).tolist()
    activation = ["tanh", "logistic", "relu"][seed % 3]
    output_activation = rng.choice(["linear", "tanh", "logistic"])
    sample_count = [7, 300][seed % 2]  # One block, and several.
    inputs, targets = make_regression_data(sample_count, *rng.integers(1, 9, size=2), seed)
    architecture = Architecture((inputs.shape[1], *hidden_sizes, targets.shape[1]), activation, output_activation)
    parameters = architecture.initialize_parameters(rng, learn_slopes=seed > 4)
    parameters += rng.normal(0, 0.2, len(parameters))

    def compute_loss(offset):
        return np.mean((Network(architecture, parameters + offset).predict(inputs) - targets) ** 2)

    offsets = FINITE_DIFFERENCE_STEP * np.eye(len(parameters))
    gradient = [(compute_loss(offset) - compute_loss(-offset)) / (2 * FINITE_DIFFERENCE_STEP) for offset in offsets]
    return Network(architecture, parameters), inputs, targets, gradient


def test_gradient_descent_gradient_matches_finite_differences(gradient_case):
    """One SGD step with a learning rate of 1 subtracts the gradient."""
    network, inputs, targets, expected = gradient_case
    architecture = network.architecture
    config = BPConfig(
        hidden=architecture.sizes[1:-1],
        activation=architecture.activation,
        output=architecture.output_activation,
        optimizer="sgd",
        learning_rate=1,
        max_iter=1,
    )
    result = fit_network(inputs, targets, config, initial_parameters=network.parameters)
    assert np.allclose(network.parameters - result.network.parameters, expected, atol=2e-5)


@pytest.mark.parametrize("input_count", [7, 8, 19], ids="{}-inputs".format)
@pytest.mark.parametrize("sample_count", [7, 16, 17, 33, 259], ids="{}-samples".format)
def test_gradient_descent_sizes_around_vector_widths_match_numpy_gradient(sample_count, input_count):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(sample_count, input_count))
    targets = rng.normal(size=(sample_count, 2))
    weights = rng.normal(size=(2, input_count + 1))
    design = np.column_stack([inputs, np.ones(sample_count)])
    expected = 2 * (design @ weights.T - targets).T @ design / targets.size
    config = BPConfig(hidden=(), optimizer="sgd", learning_rate=1, max_iter=1)
    result = fit_network(inputs, targets, config, initial_parameters=weights.ravel())
    assert np.allclose(weights.ravel() - result.network.parameters, expected.ravel(), atol=2e-5)


def test_normal_equations_gradient_matches_finite_differences(gradient_case):
    network, inputs, targets, expected = gradient_case
    _, half_gradient = compute_normal_equations(network.architecture, network.parameters, inputs, targets)
    assert np.allclose(2 * half_gradient, expected, atol=2e-5)


def train_with_torch(matrices, inputs, targets, config):
    """Train a network with one hidden layer in torch, and return its loss curve and its flat parameters."""
    torch = pytest.importorskip("torch")
    optimizer_class, options = {
        "sgd": (torch.optim.SGD, {}),
        "momentum": (torch.optim.SGD, {"momentum": 0.9}),
        "adagrad": (torch.optim.Adagrad, {}),
        "rmsprop": (torch.optim.RMSprop, {}),
        "adam": (torch.optim.Adam, {}),
    }[config.optimizer]
    activation = {"tanh": torch.tanh, "logistic": torch.sigmoid, "relu": torch.relu}[config.activation]
    hidden_layer, output_layer = (torch.tensor(matrix, requires_grad=True) for matrix in matrices)
    optimizer = optimizer_class([hidden_layer, output_layer], lr=0.01, weight_decay=config.weight_decay, **options)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, config.max_iter)
    losses = []
    for _ in range(config.max_iter):
        hidden_outputs = activation(torch.tensor(inputs) @ hidden_layer[:, :-1].T + hidden_layer[:, -1])
        outputs = hidden_outputs @ output_layer[:, :-1].T + output_layer[:, -1]
        loss = torch.nn.functional.mse_loss(outputs, torch.tensor(targets))
        losses.append(loss.item())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if config.schedule == "cosine":
            scheduler.step()
    return losses, torch.cat([hidden_layer.flatten(), output_layer.flatten()]).detach().numpy()


@pytest.mark.slow
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize(
    "overrides",
    [{}, {"weight_decay": 0.01, "activation": "logistic", "schedule": "cosine"}, {"activation": "relu"}],
    ids=["tanh", "logistic-decay-cosine", "relu"],
)
def test_optimizer_matches_torch_at_every_step(optimizer, overrides, make_regression_data):
    inputs, targets = make_regression_data()
    config = BPConfig(optimizer=optimizer, max_iter=30, **overrides)
    architecture = Architecture((6, 9, 1), config.activation)
    parameters = architecture.initialize_parameters(np.random.default_rng(1), learn_slopes=False)
    matrices = architecture.split_by_layer(parameters)
    expected_losses, expected_parameters = train_with_torch(matrices, inputs, targets, config)
    result = fit_network(inputs, targets, config, initial_parameters=parameters)
    assert np.allclose(result.loss_curve, expected_losses, rtol=1e-3)
    assert np.allclose(result.network.parameters, expected_parameters, atol=2e-4)
