"""Shrinkage LDA, solved over people instead of voxels.

For two groups, LDA with a covariance shrunk towards the identity has the direction of ridge
regression on the labels. Its dual form needs only the people × people Gram matrix, and the Gram
matrices of nested sets add up.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from neurofoci.imaging.grid import Array
from neurofoci.regions.covariates import CovariateFit
from neurofoci.regions.design import Design

# Chosen on effects planted in simulated and in real images.
_RIDGE, _RIDGE_DECAY, _LEAST_RIDGE = 75.0, 0.8, 0.02


class KernelRidge:
    """Ridge regression in dual form, with the covariates in `basis` left unpenalised.

    It overwrites `kernel`. Called with targets as columns, it gives their dual weights.
    """

    def __init__(self, kernel: Array, penalty: float, basis: Array) -> None:
        kernel.flat[:: len(kernel) + 1] += penalty
        self._factor = cho_factor(kernel.T, overwrite_a=True, check_finite=False)
        self._basis, solved = basis, self._solve(basis)
        self._to_covariates = solved @ np.linalg.inv(basis.T @ solved)

    def __call__(self, targets: Array) -> Array:
        solved = self._solve(targets)
        return solved - self._to_covariates @ (self._basis.T @ solved)

    def _solve(self, targets: Array) -> Array:
        return cho_solve(self._factor, targets.astype(np.float32), check_finite=False).astype(float)


@dataclass(frozen=True, eq=False)
class Discriminant:
    """A linear score learned from some people, on the `voxels` whose statistic reaches `threshold`.

    Attributes
    ----------
    dual : a voxel's weight is the product of its standardised values with this.
    scores : of everyone, trained on or not.
    """

    threshold: float
    voxels: Array
    dual: Array
    scores: Array


def nested_discriminants(
    block: Array, design: Design, rows: Array, statistic: Array, sizes: Sequence[int]
) -> Iterator[Discriminant]:
    """Train on `rows` with the `sizes[0]` best voxels by `statistic`, then `sizes[1]`, and so on.

    `block` has the standardised voxels as rows.
    """
    fit, response = CovariateFit(design.covariates, rows), design.response(rows)[rows]
    order, gram = np.argsort(-statistic, kind="stable"), np.zeros((block.shape[1],) * 2, np.float32)
    for start, size in zip([0, *sizes], sizes, strict=False):
        added = block[order[start:size]]
        gram += added.T @ added
        dual = np.zeros(len(gram))
        dual[rows] = KernelRidge(gram[rows][:, rows] / size, ridge(size), fit.basis[rows])(response)
        scores = fit.residuals(gram @ dual.astype(np.float32) / size).astype(float)
        yield Discriminant(float(statistic[order[size - 1]]), order[:size], dual / size, scores)


def ridge(n_voxels: int) -> float:
    """The penalty, for a Gram matrix that is averaged over the standardised voxels.

    A narrow set is a blob or two, best simply averaged, so it is shrunk hard. A wide set shares
    brain-wide patterns of noise, which only a lightly shrunk covariance can cancel.
    """
    return max(_LEAST_RIDGE, _RIDGE * max(n_voxels, 1) ** -_RIDGE_DECAY)
