"""Spatial independent component analysis: principal components, then a rotation to sparse maps."""

from dataclasses import dataclass

import numpy as np

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array

MAX_ITERATIONS = 500
_MIN_ORDER, _MAX_ORDER = 5, 70
_ATTEMPTS = 3
_TOLERANCE = 1e-5


class ConvergenceError(InputError):
    """No attempt at the ICA converged."""


@dataclass(frozen=True, eq=False)
class IcaFit:
    """`mixing` has a time course per column; `seeds` lists every attempt, the last one kept."""

    mixing: Array
    seeds: list[int]
    n_iterations: int


def fit_ica(
    series: Array, order: int | None = None, seed: int = 0, max_iterations: int = MAX_ITERATIONS
) -> IcaFit:
    """Decompose float32 `series` of shape (n_volumes, n_voxels)."""
    variances, courses = np.linalg.eigh((series @ series.T).astype(float) / series.shape[1])
    rank = int(np.sum(variances > 1e-6 * variances[-1]))
    variances, courses = variances[::-1][:rank], courses[:, ::-1]
    order = min(order or estimate_order(variances), rank)
    scales, courses = np.sqrt(variances[:order]), courses[:, :order]
    courses = courses * np.sign((courses**3).sum(axis=0) + 1e-12)
    white = (courses / scales).T.astype(np.float32) @ series
    seeds = list(range(seed, seed + _ATTEMPTS))
    for attempt, start in enumerate(seeds, 1):
        if found := _rotate(white, np.random.default_rng(start), max_iterations):
            return IcaFit(courses * scales @ found[0].T, seeds[:attempt], found[1])
    raise ConvergenceError(
        f"ICA with {order} components did not converge within {max_iterations} iterations, with "
        f"any of the seeds {seeds}. Raise --ica-max-iterations, or lower --ica-components."
    )


def estimate_order(variances: Array) -> int:
    """How many eigenvalues, given in falling order, stand above those of noise.

    Smoothing and autocorrelation widen the noise spectrum by an unknown amount, so its upper edge
    is extrapolated from its own quartiles. Under the Marchenko-Pastur law the square roots of the
    eigenvalues are close to a semicircle, whose edge is 2.5 quartile gaps above its median;
    the cut is at 3.
    """
    median, lower = np.quantile(np.sqrt(variances), [0.5, 0.25])
    above = int(np.sum(np.sqrt(variances) > median + 3 * (median - lower)))
    return max(min(max(above, _MIN_ORDER), len(variances) // 3, _MAX_ORDER), 1)


def _rotate(white: Array, rng: np.random.Generator, limit: int) -> tuple[Array, int] | None:
    """Maximise the mean of |map|³ over rotations; None if that takes over `limit` steps.

    This is FastICA's fixed point. The contrast is convex, so without the Newton term no step
    can lower it; halving that term after a bad step therefore rules out oscillation.
    """
    rotation = _orthogonalise(rng.standard_normal((len(white), len(white))))
    contrast, gradient, curvature = _contrast(rotation, white)
    newton = 1.0
    for iteration in range(1, limit + 1):
        trial = _orthogonalise(gradient - newton * curvature[:, None] * rotation)
        measured = _contrast(trial, white)
        gain = measured[0] / contrast - 1
        if abs(gain) < _TOLERANCE:
            return trial, iteration
        if gain < 0:
            newton /= 2
        else:
            rotation, (contrast, gradient, curvature) = trial, measured
            newton = min(1.0, 1.2 * newton)
    return None


def _contrast(rotation: Array, white: Array) -> tuple[float, Array, Array]:
    gradient, curvature = np.zeros(rotation.shape), np.zeros(len(rotation))
    single = rotation.astype(np.float32)
    for start in range(0, white.shape[1], 2048):  # blocks that stay in the cache
        block = white[:, start : start + 2048]
        maps = single @ block
        magnitudes = np.abs(maps)
        curvature += 2 * magnitudes.sum(axis=1)
        maps *= magnitudes
        gradient += maps @ block.T
    return float(np.vdot(gradient, rotation)), gradient, curvature


def _orthogonalise(matrix: Array) -> Array:
    left, _, right = np.linalg.svd(matrix)
    return left @ right
