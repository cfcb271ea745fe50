"""Stability selection as the paper has it, at one smoothing, as stacked matrix products.

With standardised voxels, the soft threshold of Janousova et al. (2011, eq. 2) keeps a voxel when
its correlation with the labels exceeds λ in size. A resample is a vector of counts over people,
so the sums behind the correlations of all resamples are two matrix products.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from neurofoci.cohort.matrix import Matrix, centred, inverse_root, unit_rows
from neurofoci.imaging.grid import Array
from neurofoci.parallel import thread_map
from neurofoci.regions.design import Design, Resampling, Stream
from neurofoci.regions.selection.searches import null_quantile

N_RESAMPLES = 100
PI = 0.75
_SCREEN_MARGIN = 2.0
_MIN_NULL_MAPS = 199
_MIN_NULL_VOXELS = 256


@dataclass(frozen=True)
class ResamplingPlan:
    """How to resample, and the share `pi` of resamples that makes a voxel stable."""

    resampling: Resampling = "halves"
    n_resamples: int = N_RESAMPLES
    pi: float = PI
    seed: int = 0

    def counts(self, design: Design, rng: np.random.Generator | None = None) -> Array:
        rng = rng or Stream.RESAMPLES.generator(self.seed)
        return design.resamples(self.resampling, self.n_resamples, rng)


class Resampled:
    """Absolute correlations of voxels with a response, in each of some resamples."""

    def __init__(self, response: Array, counts: Array) -> None:
        half = len(counts) // 2
        self._paired = np.array_equal(counts[:half], 1 - counts[half:])
        sizes = counts.sum(axis=1, keepdims=True)
        response_means = counts @ response[:, None] / sizes
        spread = counts @ response[:, None] ** 2 - sizes * response_means**2
        gains = np.where(spread > 1e-12, np.maximum(spread, 1e-12) ** -0.5, 0)
        if self._paired:  # a half's sums and the total give the other half's
            counts = np.vstack([counts[:half], np.ones_like(response)])
        arrays = (counts, np.vstack([counts, counts * response]), sizes, response_means, gains)
        self._counts, self._weights, self._sizes, self._means, self._gains = (
            array.astype(np.float32) for array in arrays
        )

    def __call__(self, block: Array) -> Array:
        """(resamples, voxels), for a block of shape (voxels, people)."""
        block = centred(block)
        sums, products = map(self._complete, np.split(self._weights @ block.T, 2))
        squares = self._complete(self._counts @ np.square(block, out=block).T)
        products -= self._means * sums
        spread = squares - sums * sums / self._sizes
        return np.abs(products * self._gains * inverse_root(spread, squares), out=products)

    def _complete(self, sums: Array) -> Array:
        return np.vstack([sums[:-1], sums[-1] - sums[:-1]]) if self._paired else sums


def stable_threshold(sizes: Array, pi: float) -> Array:
    """The λ below which a voxel is kept in a share `pi` of the resamples (the first axis)."""
    return np.sort(sizes.T, axis=-1)[..., len(sizes) - math.ceil(pi * len(sizes) - 1e-9)]


def partial_correlations(matrix: Matrix, design: Design, n_jobs: int = 1) -> Array:
    """Each voxel's correlation with the outcome, given the covariates."""
    vectors = np.vstack([design.response(), design.fit.basis.T], dtype=np.float32)

    def correlate(block: Array) -> Array:
        products, squares = vectors @ block.T, np.vecdot(block, block)
        return products[0] * inverse_root(squares - np.square(products[1:]).sum(axis=0), squares)

    return matrix.centred().stack(correlate, n_jobs=n_jobs).clip(-1, 1)


def selection_probabilities(
    matrix: Matrix, response: Array, counts: Array, threshold: float, n_jobs: int = 1
) -> Array:
    """The share of resamples that keep each voxel at λ = `threshold`.

    A resample's correlation has a standard deviation of about 1 / √people around the cohort's.
    Voxels more than two of those below λ, whose probability is about 2% at most, get 0 unseen.
    """
    floor = threshold - _SCREEN_MARGIN / math.sqrt(matrix.n_people)
    hopeful = np.flatnonzero(matrix.stack(partial(_may_exceed, floor, response), n_jobs=n_jobs))
    resampled, probabilities = Resampled(response, counts), np.zeros(matrix.n_voxels, np.float32)
    probabilities[hopeful] = matrix.stack(
        lambda block: _share(resampled(block) > threshold), hopeful, n_jobs
    )
    return probabilities


def _may_exceed(floor: float, response: Array, block: Array) -> Array:
    """Whether |r| may be above `floor`, from raw sums: no copy, and rounding errs towards yes."""
    n_people = len(response)
    products, sums = block @ response.astype(np.float32), block @ np.ones(n_people, np.float32)
    squares = np.vecdot(block, block)
    return products**2 >= max(floor, 0) ** 2 * ((1 - 1e-5) * squares - sums**2 / n_people)


def _share(kept: Array) -> Array:
    return kept.mean(axis=0, dtype=np.float32)


def calibrate_threshold(
    matrix: Matrix, design: Design, alpha: float, plan: ResamplingPlan, n_jobs: int = 1
) -> float:
    """The λ at which any voxel is stable in at most a share `alpha` of permuted cohorts."""
    return null_quantile(null_maxima(matrix, design, alpha, plan, n_jobs), alpha)


def null_maxima(
    matrix: Matrix, design: Design, alpha: float, plan: ResamplingPlan, n_jobs: int = 1
) -> Array:
    """The highest λ at which any voxel is stable, in each permuted cohort, in rising order."""
    n_maps = max(_MIN_NULL_MAPS, math.ceil(10 / alpha) - 1)
    generators = [Stream.NULL_MAPS.generator(plan.seed, number) for number in range(n_maps)]
    designs = [design.permuted(rng) for rng in generators]
    responses = np.array([permuted.response() for permuted in designs])
    strongest = _strongest_voxels(matrix, responses.astype(np.float32), n_jobs)

    def largest(number: int) -> float:
        counts = plan.counts(designs[number], generators[number])
        resampled = Resampled(responses[number], counts)
        blocks = map(matrix.voxels, matrix.blocks(np.sort(strongest[number])))
        return max(stable_threshold(resampled(block), plan.pi).max() for block in blocks)

    return np.sort(list(thread_map(largest, range(n_maps), n_jobs)))


def _strongest_voxels(matrix: Matrix, responses: Array, n_jobs: int) -> Array:
    """For each response, the few hundred voxels among which its most stable one lies."""

    def correlate(block: Array) -> Array:
        return np.abs(responses @ unit_rows(centred(block)).T)

    keep = max(_MIN_NULL_VOXELS, matrix.n_voxels // 1000)
    best = np.empty((len(responses), 0), np.float32)
    voxels, start = np.empty(best.shape, np.int32), 0
    for sizes in matrix.map(correlate, n_jobs=n_jobs):
        new = np.arange(start, start + sizes.shape[1], dtype=np.int32)
        start += sizes.shape[1]
        best = np.hstack([best, sizes])
        voxels = np.hstack([voxels, np.broadcast_to(new, sizes.shape)])
        if best.shape[1] > keep:
            top = np.argpartition(best, -keep, axis=1)[:, -keep:]
            best, voxels = np.take_along_axis(best, top, 1), np.take_along_axis(voxels, top, 1)
    return voxels


def stability_maps(
    matrix: Matrix, response: Array, counts: Array, threshold: float, n_jobs: int = 1
) -> tuple[Array, Array]:
    """Every voxel's selection probability at λ = `threshold`, and its importance.

    Importance is that probability averaged over every λ from 0 to the one that keeps no voxel.
    The integral of a probability over λ is the mean of |r| over the resamples.
    """
    resampled = Resampled(response, counts)

    def summarise(block: Array) -> Array:
        sizes = resampled(block)
        return np.array([_share(sizes > threshold), sizes.mean(axis=0), sizes.max(axis=0)])

    probabilities, mean, largest = matrix.stack(summarise, n_jobs=n_jobs)
    return probabilities, mean / (largest.max() or 1)
