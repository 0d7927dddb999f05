"""Ridge regression, solved directly because importing scikit-learn would add most of a second to a forecast."""

import numpy as np

from readair.array_types import FloatArray


def solve_ridge(inputs: FloatArray, targets: FloatArray, penalty: float) -> FloatArray:
    """Find the weights that minimize `|inputs @ weights - targets|^2 + penalty * |weights|^2`.

    Args:
        inputs: Shape (sample_count, feature_count).
        targets: Shape (sample_count,).
        penalty: A positive coefficient.

    Returns:
        The weights, of shape (feature_count,).
    """
    gram_matrix = inputs.T @ inputs + penalty * np.eye(inputs.shape[1])
    return np.asarray(np.linalg.solve(gram_matrix, inputs.T @ targets))
