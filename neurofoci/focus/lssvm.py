"""The linear least-squares support vector machine: ridge regression on ±1 with a free bias."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from neurofoci.imaging.grid import Array


class LSSVM(ClassifierMixin, BaseEstimator):
    """Minimises |w|² + `gamma` · Σ weight · error², for two classes."""

    def __init__(self, gamma: float = 1.0) -> None:
        self.gamma = gamma

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        features, labels = validate_data(self, X, y, dtype=float)
        if (kind := type_of_target(labels, input_name="y", raise_unknown=True)) != "binary":
            raise ValueError(f"Only binary classification is supported. The target is {kind}.")
        self.classes_, index = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("The labels hold only one class.")
        weights = _check_sample_weight(sample_weight, features)
        self.coef_, self.intercept_ = solve(features, 2 * index - 1, weights, self.gamma)
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        check_is_fitted(self)
        return validate_data(self, X, reset=False) @ self.coef_ + self.intercept_

    def predict(self, X: ArrayLike) -> Array:
        positive = self.decision_function(X) > 0
        return self.classes_[positive.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def solve(features: Array, targets: Array, weights: Array, gamma: float) -> tuple[Array, float]:
    """The slopes and the intercept for ±1 targets, with no check of the input."""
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
