"""The removal of covariates by least squares."""

import numpy as np

from neurofoci.cohort.matrix import Matrix
from neurofoci.imaging.grid import Array


class CovariateFit:
    """The least-squares fit of an intercept and covariates on some `rows`, applied to everyone.

    Attributes
    ----------
    basis : (people, rank), orthonormal on `rows` and zero elsewhere.
    extended : the same combinations of the covariates, for everyone.
    """

    def __init__(self, covariates: Array, rows: Array | slice = slice(None)) -> None:
        mean = covariates[rows].mean(axis=0)
        spread = np.ptp(covariates[rows], axis=0)
        gain = np.divide(1, spread, out=np.zeros_like(mean), where=spread > 1e-9 * np.abs(mean))
        standardise = np.diag([1, *gain])
        standardise[0, 1:] = -mean * gain
        design = with_intercept(covariates) @ standardise
        _, singular, axes = np.linalg.svd(design[rows], full_matrices=False)
        is_kept = singular > 1e-7 * singular[0]
        whitening = axes[is_kept].T / singular[is_kept]
        self._to_basis = standardise @ whitening
        self.extended = design @ whitening
        self.rank = int(is_kept.sum())
        self.basis = np.zeros_like(self.extended)
        self.basis[rows] = self.extended[rows]

    def residuals(self, values: Array) -> Array:
        """`values`, whose last axis runs over people, less their fit."""
        return values - self.fitted(values)

    def fitted(self, values: Array) -> Array:
        dtype = np.result_type(values, np.float32)
        return (values @ self.basis.astype(dtype)) @ self.extended.T.astype(dtype)

    def removed_from(self, matrix: Matrix) -> Matrix:
        return matrix.centred().through(lambda block, _: self.residuals(block))

    def coefficients(self, values: Array) -> Array:
        """The fit's intercept and slopes, along the last axis."""
        return values @ self.basis @ self._to_basis.T


def with_intercept(covariates: Array) -> Array:
    return np.column_stack([np.ones(len(covariates)), covariates])
