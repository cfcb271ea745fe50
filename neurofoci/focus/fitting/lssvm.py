"""The linear least-squares support vector machine: ridge regression on ±1 with a free bias."""

import numpy as np

from neurofoci.imaging.grid import Array


def solve(features: Array, targets: Array, weights: Array, gamma: float) -> tuple[Array, float]:
    """The slopes w and the intercept that minimise |w|² + `gamma` · Σ weight · error²."""
    design, normal = _normal_equations(features, weights, gamma)
    solution = np.linalg.solve(normal, design.T @ (weights * targets))
    return solution[:-1], float(solution[-1])


def leave_one_out_errors(features: Array, targets: Array, weights: Array, gamma: float) -> Array:
    """Each ±1 target less the score that a machine fitted without it gives, in closed form."""
    design, normal = _normal_equations(features, weights, gamma)
    influence = np.linalg.solve(normal, design.T * weights)
    leverage = np.einsum("ij,ji->i", design, influence)
    return (targets - design @ (influence @ targets)) / np.maximum(1 - leverage, 1e-12)


def _normal_equations(features: Array, weights: Array, gamma: float) -> tuple[Array, Array]:
    design = np.column_stack([features, np.ones(len(features))])
    penalty = np.append(np.full(features.shape[1], 1 / gamma), 0)
    return design, design.T * weights @ design + np.diag(penalty)
