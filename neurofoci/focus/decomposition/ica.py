"""Spatial independent component analysis: principal components, then a rotation to sparse maps."""

from dataclasses import dataclass

import numpy as np

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array

MAX_ITERATIONS = 500
_MIN_ORDER, _MAX_ORDER = 5, 70
_ATTEMPTS = 3
_TOLERANCE = 1e-5
_BLOCK_VOXELS = 2048  # so that a block stays in the processor's cache


class ConvergenceError(InputError):
    """No attempt at the ICA converged."""


@dataclass(frozen=True, eq=False)
class IcaFit:
    """`mixing` has a time course per column; `seeds` lists every attempt, the last one kept."""

    mixing: Array
    seeds: list[int]
    n_iterations: int


@dataclass(frozen=True, eq=False)
class _Contrast:
    """The sum of |map|³ under one rotation, and its derivatives for each component."""

    value: float
    gradient: Array
    curvature: Array


def fit_ica(
    series: Array, order: int | None = None, seed: int = 0, max_iterations: int = MAX_ITERATIONS
) -> IcaFit:
    """Decompose float32 `series` of shape (n_volumes, n_voxels)."""
    variances, courses = _principal_components(series)
    order = min(order or estimate_order(variances), len(variances))
    scales = np.sqrt(variances[:order])
    courses = courses[:, :order]
    courses = courses * np.sign((courses**3).sum(axis=0) + 1e-12)  # eigh's signs are arbitrary
    white = (courses / scales).T.astype(np.float32) @ series
    seeds = []
    for attempt in range(_ATTEMPTS):
        seeds.append(seed + attempt)
        if found := _rotate(white, np.random.default_rng(seeds[-1]), max_iterations):
            rotation, n_iterations = found
            return IcaFit(courses * scales @ rotation.T, seeds, n_iterations)
    raise ConvergenceError(
        f"ICA with {order} components did not converge within {max_iterations} iterations, with "
        f"any of the seeds {seeds}. Raise --ica-max-iterations, or lower --ica-components."
    )


def _principal_components(series: Array) -> tuple[Array, Array]:
    """The variances above zero in falling order, and a column with the time course of each."""
    covariance = (series @ series.T).astype(float) / series.shape[1]
    variances, courses = np.linalg.eigh(covariance)
    rank = int(np.sum(variances > 1e-6 * variances[-1]))
    return variances[::-1][:rank], courses[:, ::-1][:, :rank]


def estimate_order(variances: Array) -> int:
    """How many eigenvalues, given in falling order, stand above those of noise.

    Smoothing and autocorrelation widen the noise spectrum by an unknown amount, so its upper edge
    is extrapolated from its own quartiles. Under the Marchenko-Pastur law the square roots of the
    eigenvalues are close to a semicircle, whose edge is 2.5 quartile gaps above its median;
    the cut is at 3.
    """
    roots = np.sqrt(variances)
    median, lower = np.quantile(roots, [0.5, 0.25])
    n_above_noise = int(np.sum(roots > median + 3 * (median - lower)))
    highest = min(len(variances) // 3, _MAX_ORDER)
    order = min(max(n_above_noise, _MIN_ORDER), highest)
    return max(order, 1)


def _rotate(white: Array, rng: np.random.Generator, limit: int) -> tuple[Array, int] | None:
    """Maximise the mean of |map|³ over rotations; None if that takes over `limit` steps.

    This is FastICA's fixed point. The contrast is convex, so without the Newton term no step
    can lower it; halving that term after a bad step therefore rules out oscillation.
    """
    rotation = _orthogonalise(rng.standard_normal((len(white), len(white))))
    contrast = _contrast(rotation, white)
    newton = 1.0
    for iteration in range(1, limit + 1):
        newton_term = newton * contrast.curvature[:, None] * rotation
        trial = _orthogonalise(contrast.gradient - newton_term)
        trial_contrast = _contrast(trial, white)
        gain = trial_contrast.value / contrast.value - 1
        if abs(gain) < _TOLERANCE:
            return trial, iteration
        if gain < 0:
            newton /= 2
        else:
            rotation = trial
            contrast = trial_contrast
            newton = min(1.0, 1.2 * newton)
    return None


def _contrast(rotation: Array, white: Array) -> _Contrast:
    gradient = np.zeros(rotation.shape)
    curvature = np.zeros(len(rotation))
    unmixing = rotation.astype(np.float32)
    for start in range(0, white.shape[1], _BLOCK_VOXELS):
        block = white[:, start : start + _BLOCK_VOXELS]
        maps = unmixing @ block
        magnitudes = np.abs(maps)
        curvature += 2 * magnitudes.sum(axis=1)
        maps *= magnitudes
        gradient += maps @ block.T
    return _Contrast(float(np.vdot(gradient, rotation)), gradient, curvature)


def _orthogonalise(matrix: Array) -> Array:
    left, _, right = np.linalg.svd(matrix)
    return left @ right
