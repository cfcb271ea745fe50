"""The stable mask: stability selection at several smoothings, with one family-wise error rate.

Each smoothing is searched twice: as it is, and without a few brain-wide patterns, in which the
groups differ by chance. Permutations put all the searches on one scale and set the threshold.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurofoci.imaging.grid import Array
from neurofoci.regions import stability
from neurofoci.regions.design import Design
from neurofoci.regions.equalising import equalised
from neurofoci.regions.matrix import Matrix
from neurofoci.regions.scale_search import Scale, Setting
from neurofoci.regions.scales import VoxelSpace
from neurofoci.regions.searches import stable_thresholds
from neurofoci.regions.stability import N_RESAMPLES, PI, corrected_p, null_quantile

N_NULL_MAPS = 999  # for p = 0.001
_CONTRARY_Z = 2.0
_CELL_MM = 4.6  # of the finest lattice for wide smoothings: 4 mm for 2 mm voxels, 6 for 3
_SCREEN_MARGIN = 2.5  # standard errors below λ, where the selection probability is under 1%


@dataclass(frozen=True, eq=False)
class StableMap:
    """A value per voxel, and `threshold`: λ at the finest smoothing, as a correlation.

    Attributes
    ----------
    selection : the selection probability, in the search that selects the voxel most often.
    evidence : the signed statistic of its best search, in standard errors on a common scale.
    importance : the selection probability averaged over all λ, which ranks every voxel.
    p : the family-wise corrected p-value; 1 where it is above 0.5.
    scale_mm : the finest smoothing at which it is stable, or else its best one.
    correlations : the ordinary partial correlation with the outcome, at the finest smoothing.
    """

    selection: Array
    evidence: Array
    importance: Array
    p: Array
    scale_mm: Array
    correlations: Array
    threshold: float
    n_patterns: int
    n_null_maps: int


def stable_map(
    matrix: Matrix, design: Design, space: VoxelSpace, alpha: float, seed: int = 0, n_jobs: int = 1
) -> StableMap:
    """`matrix` may still hold the effects of the covariates."""
    people = equalised(matrix, design.fit, space)
    n_maps = max(N_NULL_MAPS, math.ceil(5 / alpha) - 1)
    setting = Setting(people, design, n_maps, seed)
    finest, wide = Scale(people, setting, space.fwhm_mm), []
    if space.wider_mm:
        fine = space.cells(_CELL_MM)
        sums = np.zeros((len(fine.sizes), matrix.n_people), np.float32)
        finest.search(n_jobs, (fine, sums))
        for fwhm_mm in sorted(space.wider_mm, reverse=True):  # the narrowest overwrites the sums
            cells = fine if fwhm_mm == min(space.wider_mm) else space.cells(fwhm_mm / 3, fine)
            own = sums if cells is fine else cells.merged(sums, fine)
            places = Matrix(cells.smoothed(own, space.further_mm(fwhm_mm)).T)
            wide.append(Scale(places, setting, fwhm_mm, cells, space))
            wide[-1].search(n_jobs)
    else:
        finest.search(n_jobs)
    r = stability.correlations(design.fit.removed_from(matrix), design.response(), n_jobs)
    return _combine([finest, *reversed(wide)], alpha, setting, r)


def paper_map(
    matrix: Matrix, design: Design, space: VoxelSpace, alpha: float, seed: int = 0, n_jobs: int = 1
) -> StableMap:
    """The paper's selection: bootstrap samples, at one smoothing, with no correction."""
    residuals, plan = (
        design.fit.removed_from(matrix),
        stability.ResamplingPlan("bootstrap", seed=seed),
    )
    nulls = stability.null_maxima(residuals, design, alpha, plan, n_jobs)
    threshold, response, counts = (
        null_quantile(nulls, alpha),
        design.response(),
        plan.counts(design),
    )
    selection, importance = stability.stability_maps(residuals, response, counts, threshold, n_jobs)
    resampled, lambdas = stability.Resampled(response, counts), np.zeros_like(selection)
    hopeful = np.flatnonzero(selection)
    lambdas[hopeful] = residuals.stack(
        lambda block: stability.stable_threshold(resampled(block), PI), hopeful, n_jobs
    )
    r = stability.correlations(residuals, response, n_jobs)
    evidence = r * (len(response) - design.fit.rank) ** 0.5
    p, scale_mm = corrected_p(nulls, lambdas), np.full_like(selection, space.fwhm_mm)
    return StableMap(selection, evidence, importance, p, scale_mm, r, threshold, 0, len(nulls))


def _combine(scales: list[Scale], alpha: float, setting: Setting, r: Array) -> StableMap:
    """Each voxel takes its best search, after each search's null maxima are made equally high."""
    searches = [search for scale in scales for search in scale.searches]
    levels = np.array([np.quantile(search.largest[1:], 0.8) for search in searches])
    offsets = dict(zip(searches, levels[0] - levels, strict=True))
    nulls = np.sort(np.max([search.largest[1:] + offsets[search] for search in searches], axis=0))
    n_voxels, threshold = scales[0].places.n_voxels, null_quantile(nulls, alpha)
    selection, evidence, best, scale_mm = np.zeros((4, n_voxels), np.float32)
    for scale in scales:
        found, before = best > null_quantile(nulls, 0.05), best.copy()
        to_voxels = scale.cells.interpolation() if scale.cells else None
        for number, search in enumerate(scale.searches):
            trust, offset = scale.trust(number, scales[0], found), offsets[search]
            own, shares = _select(scale, number, trust, threshold - offset, to_voxels)
            signed = scale.statistics[number] * trust
            signed = signed if to_voxels is None else to_voxels @ signed
            # A voxel takes no part in a wide effect that its own values contradict.
            agrees = scales[0].statistics[number] * np.sign(signed) > -_CONTRARY_Z
            selection = np.maximum(selection, shares * agrees)
            best = np.maximum(best, (own + offset) * agrees)
            size = np.maximum(np.abs(signed) + offset * np.minimum(np.abs(signed), 1), 0) * agrees
            evidence = np.where(size > np.abs(evidence), np.copysign(size, signed), evidence)
        scale_mm[(best > before) & (before <= threshold)] = scale.fwhm_mm
    return StableMap(
        selection,
        evidence,
        np.abs(evidence) / (np.abs(evidence).max() or 1),
        corrected_p(nulls, best),
        scale_mm,
        r,
        threshold / setting.freedom**0.5,
        setting.patterns.shape[1],
        len(nulls),
    )


def _select(
    scale: Scale, number: int, trust: Array, threshold: float, to_voxels: Any
) -> tuple[Array, Array]:
    """Each voxel's λ in one search, and the share of half-samples that pass `threshold`."""
    sizes = np.abs(scale.statistics[number]) * trust
    if to_voxels is None:
        lambdas, shares = np.zeros((2, len(sizes)), np.float32)
        for index in scale.places.blocks(np.flatnonzero(sizes > threshold - _SCREEN_MARGIN)):
            halves = scale.in_halves(number, index) * trust[index, None]
            lambdas[index], shares[index] = (
                stable_thresholds(halves),
                (halves > threshold).mean(axis=1),
            )
        return lambdas, shares
    halves = np.zeros((len(sizes), N_RESAMPLES), np.float32)
    for index in scale.places.blocks(np.flatnonzero(sizes)):
        halves[index] = scale.in_halves(number, index) * trust[index, None]
    shares = np.zeros(to_voxels.shape[0], np.float32)
    for index in scale.places.blocks(np.flatnonzero(to_voxels @ halves[:, -1] > threshold)):
        shares[index] = (to_voxels[index] @ halves > threshold).mean(axis=1)
    return to_voxels @ stable_thresholds(halves), shares
