"""The stable mask, with one family-wise error rate.

Permutations say which clusters or peaks are beyond chance. Around each of those, stability
selection says which voxels belong to it.
"""

from dataclasses import dataclass, replace

import numpy as np

from neurofoci.imaging.grid import Array
from neurofoci.regions.design import Design
from neurofoci.regions.map_data import MapData
from neurofoci.regions.selection import resampling
from neurofoci.regions.selection.half_samples import Effects, select, threshold_of
from neurofoci.regions.selection.resampling import PI, ResamplingPlan
from neurofoci.regions.selection.searches import (
    Search,
    cluster_searches,
    corrected_p_values,
    draw_responses,
    null_quantile,
    p_values,
    peak_search,
)

_HIGHEST_P_SHOWN = 0.5
_CONTEXT_MM = 24.0


@dataclass(frozen=True, eq=False)
class StableMap:
    """A value per voxel, and `threshold`: λ, as a correlation.

    Attributes
    ----------
    selection : the selection probability, in the search that selects the voxel most often.
    core : the stable voxels that differ on their own.
    evidence : the t of that search; or if none selects it, that at the widest smoothing.
    importance : from 0 to 1, to rank every voxel.
    p : the family-wise corrected p-value; 1 where it is above 0.5.
    scale_mm : the finest smoothing at which it is stable, or else the widest.
    correlations : the ordinary partial correlation with the outcome, at the finest smoothing.
    """

    selection: Array
    core: Array
    evidence: Array
    importance: Array
    p: Array
    scale_mm: Array
    correlations: Array
    threshold: float
    n_patterns: int
    n_null_maps: int

    @property
    def stable(self) -> Array:
        return self.selection >= PI


@dataclass(frozen=True, eq=False)
class Tested:
    """The `searches` of some data, and for each the corrected `p` of its cells."""

    data: MapData
    searches: list[Search]
    p: list[Array]

    @property
    def least_p(self) -> float:
        return float(min(p.min() for p in self.p))

    def behind(self, gate: "Tested") -> "Tested":
        """With no p-value below that of an earlier test, which had to pass first."""
        return replace(self, p=[np.maximum(p, gate.least_p) for p in self.p])


def run_searches(data: MapData, design: Design, alpha: float, seed: int = 0) -> Tested:
    """The peak search comes first. The data may still hold the effects of the covariates."""
    responses = draw_responses(design, alpha, seed)
    clustered = data.wide(data.coarse_sums()) if data.may_smooth else data.fine
    searches = [
        peak_search(data.fine, design, responses, data.n_jobs),
        *cluster_searches(clustered, design, responses, data.n_jobs),
    ]
    return Tested(data, searches, corrected_p_values(searches))


def stable_map(
    tested: Tested, design: Design, alpha: float, seed: int = 0, plainer: Design | None = None
) -> StableMap:
    """Removing something that the disease itself causes, such as a pattern or a lesion's volume,
    leaves a mirror of the real effect elsewhere. So a stable voxel must lean the same way without
    that. `plainer` is the design without any such covariate."""
    data, n_jobs = tested.data, tested.data.n_jobs
    halves = ResamplingPlan(seed=seed).counts(design)
    peaks, plain, *corrected = (Effects(search, design, n_jobs) for search in tested.searches)
    peak_z = null_quantile(peaks.search.null_maxima, alpha)
    wide = plain.search.view
    evidence = wide.cells.on_voxels(plain.t).copy()
    selection, p = np.zeros(data.space.n_voxels, np.float32), np.ones(data.space.n_voxels)
    scale_mm = np.full(data.space.n_voxels, wide.fwhm_mm, np.float32)
    for effects, cell_p in zip([peaks, plain, *corrected], tested.p, strict=True):
        search = effects.search
        near_misses = np.where((cell_p > alpha) & (cell_p <= _HIGHEST_P_SHOWN), cell_p, 1)
        p = np.minimum(p, near_misses[search.view.cells.of_voxel])
        for sign in (-1, 1):
            is_seed = (cell_p <= alpha) & (sign * search.strengths > 0)
            if not is_seed.any():
                continue
            least_t = peak_z if search.is_voxelwise else effects.least_t()
            agreeing = effects if search.is_voxelwise else plain
            if plainer:
                agreeing = Effects(agreeing.search, plainer, n_jobs)
            seeds_p = np.where(is_seed, cell_p, np.inf)
            found = select(effects, agreeing.t, seeds_p, sign, least_t, halves, n_jobs)
            is_stable = found.shares >= PI
            stable = found.voxels[is_stable]
            p[stable] = np.minimum(p[stable], found.p[is_stable])
            scale_mm[stable] = np.minimum(scale_mm[stable], search.view.fwhm_mm)
            is_first = selection[found.voxels] < PI
            is_better = is_stable & (is_first | (np.abs(found.t) > np.abs(evidence[found.voxels])))
            evidence[found.voxels[is_better]] = found.t[is_better]
            selection[found.voxels] = np.maximum(selection[found.voxels], found.shares)
    r = resampling.partial_correlations(data.matrix, design, n_jobs)
    freedom = len(design.labels) - design.fit.rank
    own_z = np.minimum(
        np.abs(peaks.search.strengths)[data.fine.cells.of_voxel], np.abs(r) * freedom**0.5
    )
    return StableMap(
        selection=selection,
        core=(selection >= PI) & (own_z > peak_z) & (r * evidence > 0),
        evidence=evidence,
        importance=_importance(peaks, plain, corrected),
        p=p,
        scale_mm=scale_mm,
        correlations=r,
        threshold=threshold_of(plain.least_t()) / freedom**0.5,
        n_patterns=tested.searches[-1].patterns.shape[1],
        n_null_maps=len(peaks.search.null_maxima),
    )


def _importance(peaks: Effects, plain: Effects, corrected: list[Effects]) -> Array:
    """The size of the mean t over the searches. In each, t is the selection probability summed
    over all λ."""
    cells = plain.search.view.cells
    wide = [plain.t, *(effects.t for effects in corrected if effects.search.strengths.any())]
    mean_t = np.mean(wide, axis=0)
    sums = (mean_t * cells.sizes).astype(np.float32)[:, None]
    context = cells.smoothed(sums, _CONTEXT_MM)[:, 0]
    fine_t = peaks.search.view.cells.on_voxels(peaks.t)
    sizes = np.abs(cells.on_voxels(mean_t + context) + fine_t / 2)
    return sizes / (sizes.max() or 1)


def paper_map(data: MapData, design: Design, alpha: float, seed: int = 0) -> StableMap:
    """The paper's selection: bootstrap samples, at one smoothing, with no correction."""
    residuals, n_jobs = design.fit.removed_from(data.matrix), data.n_jobs
    plan = ResamplingPlan("bootstrap", seed=seed)
    nulls = resampling.null_maxima(residuals, design, alpha, plan, n_jobs)
    threshold = null_quantile(nulls, alpha)
    response, counts = design.response(), plan.counts(design)
    selection, importance = resampling.stability_maps(
        residuals, response, counts, threshold, n_jobs
    )
    resampled, lambdas = resampling.Resampled(response, counts), np.zeros_like(selection)
    hopeful = np.flatnonzero(selection)
    lambdas[hopeful] = residuals.stack(
        lambda block: resampling.stable_threshold(resampled(block), PI), hopeful, n_jobs
    )
    p = p_values(nulls, lambdas)
    r = resampling.partial_correlations(data.matrix, design, n_jobs)
    return StableMap(
        selection=selection,
        core=selection >= PI,
        evidence=r * (len(response) - design.fit.rank) ** 0.5,
        importance=importance,
        p=np.where(p > _HIGHEST_P_SHOWN, 1, p),
        scale_mm=np.full_like(selection, data.space.fwhm_mm),
        correlations=r,
        threshold=threshold,
        n_patterns=0,
        n_null_maps=len(nulls),
    )
