"""Ridge regression with the covariates unpenalised, solved over people or over features.

For two groups it has the direction of LDA with a shrunk covariance. Both forms give one result:
the smaller matrix is factorised, so time grows only linearly once people outnumber features.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from neurofoci.cohort.covariates.regression import CovariateFit
from neurofoci.imaging.grid import Array
from neurofoci.parallel import thread_map

_ROUNDING = 2e-6  # of the trace; it outweighs float32's error where covariates explain nearly all
_ROWS_AT_ONCE = 2048


class Features:
    """`values` has a row for each person, and centred columns."""

    def __init__(self, values: Array, n_jobs: int = 1, over_people: bool | None = None) -> None:
        self.values = values
        n_people, n_features = values.shape
        self.over_people = n_people <= 1.3 * n_features if over_people is None else over_people
        if self.over_people:
            self.gram = values @ values.T
        else:
            self.gram = self._scatter(np.arange(n_people), n_jobs)

    def _scatter(self, rows: Array, n_jobs: int = 1) -> Array:
        def product(start: int) -> Array:
            part = self.values[rows[start : start + _ROWS_AT_ONCE]]
            return part.T @ part

        total = np.zeros((self.values.shape[1],) * 2, np.float32)
        for part in thread_map(product, range(0, len(rows), _ROWS_AT_ONCE), n_jobs):
            total += part
        return total

    def problems(
        self, samples: Sequence[Array], fits: Sequence[CovariateFit]
    ) -> Iterator["Problem"]:
        """One for each sample of rows. The first sample holds all the others."""
        if self.over_people:
            for rows, fit in zip(samples, fits, strict=True):
                yield Problem(self, rows, fit, self.gram[rows][:, rows])
            return
        whole = self.gram - self._scatter(np.setdiff1d(np.arange(len(self.values)), samples[0]))
        for rows, fit in zip(samples, fits, strict=True):
            yield Problem(self, rows, fit, whole - self._scatter(np.setdiff1d(samples[0], rows)))


class Problem:
    """The features of some `rows`, less their `fit` on the covariates.

    Attributes
    ----------
    noise : a person's mean sum of squared residuals, which is the natural unit of a penalty.
    """

    def __init__(self, features: Features, rows: Array, fit: CovariateFit, gram: Array) -> None:
        self.features, self.rows, self.fit = features, rows, fit
        self.least_penalty = _ROUNDING * float(np.trace(gram)) + 1e-30
        basis = fit.basis.astype(np.float32)
        if features.over_people:
            basis = basis[rows]
            products = gram @ basis
            products -= basis @ (basis.T @ products) / 2
            gram -= np.hstack([basis, products]) @ np.hstack([products, basis]).T
        else:
            products = basis.T @ features.values
            gram -= products.T @ products
        self._gram = gram
        self.noise = max(float(np.trace(gram)), 0) / len(rows)

    def ridge(self, penalty: float) -> "Ridge":
        penalty += self.least_penalty
        gram = self._gram.copy()
        gram.flat[:: len(gram) + 1] += penalty
        factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)
        return Ridge(self.features, self.rows, self.fit, factor, penalty)


@dataclass(frozen=True, eq=False)
class RidgeFit:
    """For each target: (targets, people).

    Attributes
    ----------
    predicted : for everyone, less the covariates' fit.
    duals : zero outside the sample. A feature's weight is its product with these.
    """

    predicted: Array
    duals: Array


@dataclass(frozen=True, eq=False)
class Ridge:
    """A factorised problem. Call it with targets (targets, people), of which it reads `rows`."""

    features: Features
    rows: Array
    fit: CovariateFit
    factor: tuple[Array, bool]
    penalty: float

    def __call__(self, targets: Array) -> RidgeFit:
        adjusted = self._within_sample(targets)
        if self.features.over_people:
            duals = np.zeros(adjusted.shape)
            duals[:, self.rows] = self._solve(adjusted[:, self.rows])
            duals = self._within_sample(duals)
            predicted = duals.astype(np.float32) @ self.features.gram
            return RidgeFit(self.fit.residuals(predicted.astype(float)), duals)
        weights = self._solve(adjusted.astype(np.float32) @ self.features.values)
        predicted = self.fit.residuals((weights @ self.features.values.T).astype(float))
        return RidgeFit(predicted, self._within_sample(adjusted - predicted) / self.penalty)

    def weights(self, fitted: RidgeFit) -> Array:
        """Of the features: (targets, features)."""
        if self.features.over_people:
            return fitted.duals.astype(np.float32) @ self.features.values
        adjusted = self._within_sample(fitted.predicted) + self.penalty * fitted.duals
        return self._solve(adjusted.astype(np.float32) @ self.features.values)

    def _within_sample(self, values: Array) -> Array:
        residuals = np.zeros(values.shape)
        residuals[:, self.rows] = self.fit.residuals(values)[:, self.rows]
        return residuals

    def _solve(self, rows: Array) -> Array:
        return cho_solve(self.factor, rows.T.astype(np.float32), check_finite=False).T
