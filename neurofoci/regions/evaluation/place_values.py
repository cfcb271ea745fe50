"""Each person's mean in the clusters and in the regions of the atlas, and the effects on those."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from neurofoci.cohort.covariates.regression import CovariateFit
from neurofoci.cohort.matrix import Index, Matrix, unit_rows
from neurofoci.imaging.atlas import Atlas
from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.resampling import resample
from neurofoci.parallel import thread_map
from neurofoci.regions.design import Design
from neurofoci.regions.evaluation.metrics import Z_95
from neurofoci.regions.map_data import MapData
from neurofoci.regions.selection.searches import draw_responses, p_values

_PROJECTED_VOXELS, _POWER_STEPS = 2000, 50


@dataclass(frozen=True, eq=False)
class PlaceMeans:
    """Of one kind of map: a row per person, and a column for each cluster or region it reaches."""

    clusters: pd.DataFrame
    regions: pd.DataFrame


def place_means(data: MapData, numbers: Array, grid: Grid, atlas: Atlas) -> PlaceMeans:
    """`numbers` has the clusters of each kind of map on `grid`, which may overlap."""
    space, n_clusters = data.space, int(numbers.max())
    labels, regions = atlas.regions_on(space.grid)
    sets = [resample(Volume(layer, grid), space.grid, order=0)[space.mask] for layer in numbers]
    sets.append(np.where(labels[space.mask], labels[space.mask] + n_clusters, 0))
    means = _means(data.matrix, np.transpose(sets) - 1, n_clusters + len(regions), data.n_jobs)
    names = [f"cluster_{number}" for number in range(1, n_clusters + 1)]
    return PlaceMeans(
        pd.DataFrame(means[:, :n_clusters], columns=names).dropna(axis=1),
        pd.DataFrame(means[:, n_clusters:], columns=regions).dropna(axis=1),
    )


def _means(matrix: Matrix, sets: Array, n_sets: int, n_jobs: int) -> Array:
    """(people, sets), where `sets` has a row of set numbers for each voxel, or −1 for none.

    An empty set gives NaN.
    """
    voxels, columns = np.nonzero(sets >= 0)
    entries = np.ones(len(voxels), np.float32), (sets[voxels, columns], voxels)
    members = sparse.csc_array(entries, (n_sets, len(sets)))

    def add_up(index: Index) -> Array:
        return members[:, index] @ matrix.voxels(index)

    sums = np.zeros((n_sets, matrix.n_people))
    for part in thread_map(add_up, matrix.blocks(), n_jobs):
        sums += part
    sizes = members.sum(axis=1)
    return sums.T / np.where(sizes > 0, sizes, np.nan)


def with_adjusted(values: pd.DataFrame, design: Design) -> pd.DataFrame:
    """Add each column as it would be if everyone had the mean covariates.

    Those are fitted together with the outcome, so that its whole effect remains.
    """
    fit = CovariateFit(np.column_stack([design.outcome.bounded(), design.covariates]))
    slopes = fit.coefficients(values.to_numpy(float).T)[:, 2:]
    nuisance = (design.covariates - design.covariates.mean(axis=0)) @ slopes.T
    return pd.concat([values, (values - nuisance).add_suffix("_adjusted")], axis=1)


def effect_sizes(values: Array, design: Design) -> pd.DataFrame:
    """For each row of values: Cohen's d, or the partial r of a number, with its interval; and t."""
    response = design.response()
    r = unit_rows(design.fit.residuals(np.array(values, float))) @ response
    freedom = len(response) - design.fit.rank - 1
    t = r * np.sqrt(freedom / np.maximum(1 - r**2, 1e-12))
    inflation = len(response) / (design.families.max() + 1)  # a family counts as one person
    if design.has_groups:
        norm = float(response @ design.labels)
        size = t / norm
        half = Z_95 * np.sqrt(inflation * (1 / norm**2 + size**2 / (2 * freedom)))
        sizes = np.array([size, size - half, size + half])
    else:
        z = np.arcsinh(t / np.sqrt(freedom))
        half = Z_95 * np.sqrt(inflation / max(freedom - 1, 1))
        sizes = np.tanh([z, z - half, z + half])
    names = ["effect_size", "effect_size_low", "effect_size_high", "t"]
    return pd.DataFrame(np.vstack([sizes, t]).T.round(3), columns=names)


def region_statistics(
    residuals: Array, places: pd.DataFrame, design: Design, alpha: float, seed: int
) -> pd.DataFrame:
    """`residuals` has a column for each of `places`. The p-value is corrected over all of them.

    Each permutation's statistic has its own sandwich standard error, since one group may vary more.
    """
    residuals = np.array(residuals.T, np.float32)
    responses = draw_responses(design, alpha, seed)
    leverage = np.square(design.fit.basis).sum(axis=1).astype(np.float32)
    variances = np.square(residuals) / np.maximum(1 - leverage, 0.1)
    errors = np.sqrt(np.square(responses) @ variances.T)
    sizes = np.abs(responses @ residuals.T) / np.maximum(errors, 1e-30)
    p_fwe = p_values(sizes[1:].max(axis=1, initial=0), sizes[0])
    table = pd.concat([places, effect_sizes(residuals, design)], axis=1).assign(
        p_fwe=p_fwe.round(4)
    )
    order = np.lexsort([-table["t"].abs(), table["p_fwe"]])
    return table.iloc[order].reset_index(drop=True)


def projection(matrices: Sequence[Matrix], design: Design, scores: Array, selected: Array) -> Array:
    """Each person's place on the selected voxels' main pattern, apart from the score."""
    voxels = np.flatnonzero(selected)
    voxels = voxels[:: 1 + len(voxels) // _PROJECTED_VOXELS]
    blocks, start = [], 0
    for matrix in matrices:
        within = voxels[(voxels >= start) & (voxels < start + matrix.n_voxels)] - start
        start += matrix.n_voxels
        if len(within):
            blocks.append(unit_rows(design.fit.removed_from(matrix).voxels(within)))
    block = np.vstack(blocks or [np.zeros((1, len(scores)), np.float32)])
    known = np.linalg.qr(np.column_stack([np.ones_like(scores), scores]))[0]
    pattern = np.square(block).sum(axis=0)
    for _ in range(_POWER_STEPS):
        pattern = block.T @ (block @ pattern.astype(np.float32))
        pattern -= known @ (known.T @ pattern)
        pattern /= pattern.std() or 1
    return pattern
