"""Stability selection around what a search has found: the voxels that most half-samples keep."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from neurofoci.cohort.matrix import Matrix, block_slices, inverse_root
from neurofoci.imaging.grid import Array
from neurofoci.regions.design import Design
from neurofoci.regions.selection.resampling import PI
from neurofoci.regions.selection.searches import CLUSTER_Z, Search, cluster_numbers

# A half-sample's effect lies about one standard error from the whole's. So the share π of them
# pass a λ that is this far below the whole's t.
_HALF_SAMPLE_LAG = float(special.ndtri(PI))
# These were chosen on losses planted in real grey-matter maps.
_FALSE_DISCOVERIES = 0.1
_PEAK_SHARE, _PEAK_REACH_MM = 1 / 3, 16.0
_AGREEING_T = 1.0


@dataclass(frozen=True, eq=False)
class Selected:
    """Some `voxels`, with the share of half-samples that keep each, its cluster's p, and its t."""

    voxels: Array
    shares: Array
    p: Array
    t: Array


class Effects:
    """The ordinary regression of a search's cells on the outcome, in the whole and in halves.

    Attributes
    ----------
    t : of each cell, in the whole sample.
    """

    def __init__(self, search: Search, design: Design, n_jobs: int) -> None:
        self.search, patterns = search, search.patterns
        residuals = design.fit.removed_from(search.view.places)
        if patterns.size:
            residuals = residuals.through(lambda block, _: block - block @ patterns @ patterns.T)
        self._residuals: Matrix = residuals
        response = design.response()
        response = response - patterns @ (response @ patterns)
        self._response = (response / (np.linalg.norm(response) or 1)).astype(np.float32)
        self._freedom = len(response) - design.fit.rank - patterns.shape[1] - 1
        self.t, self._precisions = residuals.stack(self._whole, n_jobs=n_jobs)

    def _whole(self, block: Array) -> Array:
        slopes, squares = block @ self._response, np.vecdot(block, block)
        unexplained = np.maximum(squares - slopes**2, 2e-5 * squares)
        precisions = self._freedom**0.5 * inverse_root(unexplained, squares)
        return np.array([slopes * precisions, precisions])

    def in_halves(self, cells: Array, halves: Array, n_jobs: int) -> Array:
        """Each half-sample's own slope, in the whole sample's standard errors: (cells, halves)."""
        means = halves @ self._response / np.maximum(halves.sum(axis=1), 1)
        centred = halves * (self._response - means[:, None])
        squares = np.vecdot(centred, centred)
        weights = centred * np.square(inverse_root(squares, np.ones_like(squares)))[:, None]
        slopes = self._residuals.stack(lambda block: weights @ block.T, cells, n_jobs)
        return np.ascontiguousarray((slopes * self._precisions[cells]).T)

    def nearby_peaks(self, sign: int, least_t: float) -> Array:
        """The t that each cell would need to match the peak beside it, both in t and in size.

        Where patients differ in severity, t levels off, and only the size shows the effect's edge.
        """
        cells, t = self.search.view.cells, sign * self.t
        sizes = np.divide(t, self._precisions, out=np.zeros_like(t), where=t > least_t)
        by_size = self._precisions * cells.highest_nearby(sizes, _PEAK_REACH_MM)
        return np.maximum(by_size, cells.highest_nearby(t, _PEAK_REACH_MM))

    def least_t(self) -> float:
        """What a cluster's cells must reach: less where so much of the brain differs that at most
        a tenth of them would then be false (Benjamini and Hochberg, 1995)."""
        sizes = np.sort(np.abs(self.t))[::-1]
        allowed = _FALSE_DISCOVERIES * np.arange(1, len(sizes) + 1) / len(sizes)
        is_passed = 2 * special.stdtr(self._freedom, -sizes) <= allowed
        return float(sizes[is_passed].min(initial=CLUSTER_Z))


def threshold_of(least_t: float) -> float:
    """λ: what a half-sample's statistic must exceed."""
    return least_t - _HALF_SAMPLE_LAG


def select(
    effects: Effects,
    plain_t: Array,
    seeds_p: Array,
    sign: int,
    least_t: float,
    halves: Array,
    n_jobs: int,
) -> Selected:
    """The voxels of one `sign` around the cells whose `seeds_p` is finite.

    A cell is stable if most `halves` keep it, and if it is joined to a seed through stable cells.
    Its `plain_t` must agree.
    """
    cells, t = effects.search.view.cells, sign * effects.t
    # Smoothing spreads a strong effect over healthy tissue, so the threshold rises near a peak.
    nearby = _PEAK_SHARE * effects.nearby_peaks(sign, least_t)
    thresholds = np.maximum(nearby, least_t) - _HALF_SAMPLE_LAG
    hopeful = np.flatnonzero((t > thresholds) & (sign * plain_t > _AGREEING_T))
    kept = sign * effects.in_halves(hopeful, halves, n_jobs) > thresholds[hopeful, None]
    stable = hopeful[kept.mean(axis=1) >= PI]
    clusters = cluster_numbers(cells, stable, np.zeros(len(stable), int))
    cluster_p, cell_p = np.full(len(stable), np.inf), np.full(len(cells), np.inf)
    np.minimum.at(cluster_p, clusters, seeds_p[stable])
    cell_p[stable] = cluster_p[clusters]
    cell_p = cells.to_midline(cell_p)
    voxels = np.flatnonzero(cells.on_voxels(1.0 * np.isfinite(cell_p)) > 0)
    shares, p = np.zeros(len(voxels), np.float32), np.ones(len(voxels))
    if len(voxels):
        touched = np.flatnonzero(cells.highest_nearby(1 * np.isfinite(cell_p)))
        margins = np.zeros((len(cells), len(halves)), np.float32)
        margins[touched] = (
            sign * effects.in_halves(touched, halves, n_jobs) - thresholds[touched, None]
        )
        to_voxels = cells.interpolation(voxels)
        for part in block_slices(len(voxels), len(halves)):
            shares[part] = np.count_nonzero(to_voxels[part] @ margins > 0, axis=1) / len(halves)
        corner_p = np.where(to_voxels.data > 0, cell_p[to_voxels.indices], np.inf)
        p = np.minimum.reduceat(corner_p, to_voxels.indptr[:-1])
    return Selected(voxels, shares, p, cells.on_voxels(effects.t)[voxels])
