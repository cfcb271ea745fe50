"""What a reader looks at besides the maps: the clusters, each person's values, and a projection."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from scipy import ndimage, sparse

from neurofoci.imaging.atlas import Atlas
from neurofoci.imaging.clusters import Cluster, find_clusters, side_of
from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.resampling import resample
from neurofoci.regions.design import Design
from neurofoci.regions.matrix import Matrix, unit_rows
from neurofoci.regions.scales import VoxelSpace

_CLUSTER_COLUMNS = """cluster n_voxels volume_mm3 peak_x peak_y peak_z peak_r side direction region
other_regions p_fwe scale_mm further_peaks"""
_MIN_SHARE = 0.1  # of a cluster, for a region to be named
_LARGE_MM3, _PEAK_GAP_MM, _MOST_PEAKS = 4000, 20, 8
_PROJECTED_VOXELS, _POWER_STEPS = 2000, 50


def cluster_table(
    maps: Mapping[str, Array], grid: Grid, atlas: Atlas, directions: Sequence[str]
) -> tuple[pd.DataFrame, Array]:
    """A row per cluster of the stable mask, largest first, and each voxel's cluster number.

    Each cluster has one direction of effect. `maps` are those of `stages.select_stable`, of which
    only `stable` and `effect` are needed.
    """
    evidence, stable = maps.get("evidence", maps["effect"]), maps["stable"] > 0
    # A peak is where the ordinary correlation is highest, in the cluster's own direction.
    heights = np.maximum(maps["effect"] * np.sign(evidence), 1e-9) * stable
    signed = heights * np.sign(evidence)
    clusters = [
        one
        for sign in (-1, 1)
        for one in find_clusters(stable & (sign * evidence > 0), signed, grid)
    ]
    clusters.sort(key=lambda cluster: (-cluster.n_voxels, -abs(cluster.peak_value)))
    is_summit = heights == ndimage.maximum_filter(heights, 3)
    numbers, rows = np.zeros(grid.shape, np.int32), []
    for number, cluster in enumerate(clusters, 1):
        voxels = tuple(
            np.rint(apply_affine(np.linalg.inv(grid.affine), cluster.coordinates_mm)).astype(int).T
        )
        numbers[voxels], order = number, np.argsort(-heights[voxels], kind="stable")
        summits = cluster.coordinates_mm[order[is_summit[voxels][order]]]
        rows.append(
            (
                number,
                cluster.n_voxels,
                cluster.volume_mm3,
                *cluster.peak_mm,
                round(float(maps["effect"][voxels][order[0]]), 4),
                cluster.side,
                directions[cluster.peak_value > 0],
                *_regions(cluster, atlas),
                float(f"{10 ** -maps['logp'][voxels].max():.4g}") if "logp" in maps else None,
                np.quantile(maps["scale_mm"][voxels], 0.5, method="higher")
                if "scale_mm" in maps
                else None,
                _further_peaks(cluster, summits, atlas),
            )
        )
    return pd.DataFrame(rows, columns=_CLUSTER_COLUMNS.split()), numbers


def _regions(cluster: Cluster, atlas: Atlas) -> tuple[str, str]:
    at_peak, shares = atlas.name_at(cluster.peak_mm), atlas.shares(cluster.coordinates_mm)
    others = [name for name in shares if name != at_peak and shares[name] >= _MIN_SHARE]
    return at_peak, ", ".join(f"{name} ({shares[name]:.0%})" for name in others)


def _further_peaks(cluster: Cluster, summits: Array, atlas: Atlas) -> str:
    """A large cluster's next highest local maxima, each well apart from all higher ones."""
    peaks = [np.array(cluster.peak_mm)]
    for summit in summits if cluster.volume_mm3 >= _LARGE_MM3 else ():
        if (
            len(peaks) <= _MOST_PEAKS
            and np.linalg.norm(peaks - summit, axis=1).min() >= _PEAK_GAP_MM
        ):
            peaks.append(summit)
    return "; ".join(
        f"{side_of(peak[:1])} {atlas.name_at(peak)} ({', '.join(str(round(mm)) for mm in peak)})"
        for peak in peaks[1:]
    )


def mean_values(
    parts: Mapping[str, tuple[Matrix, VoxelSpace]], numbers: Volume, atlas: Atlas
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each person's mean in each cluster, and in each region of the atlas.

    `parts` are by the name of their kind of map, which ends the columns' names if there are
    several.
    """
    names = [f"cluster_{number}" for number in range(1, int(numbers.data.max()) + 1)]
    clusters, regions = [], []
    for kind, (matrix, space) in parts.items():
        ending, (labels, places) = f"_{kind}" * (len(parts) > 1), atlas.regions_on(space.grid)
        own = resample(numbers, space.grid, order=0)[space.mask].astype(int)
        named = labels[space.mask].astype(int)
        sets = np.column_stack([own, np.where(named, named + len(names), 0)]) - 1
        means = _means(matrix, sets, len(names) + len(places))
        clusters.append(pd.DataFrame(means[:, : len(names)], columns=names).add_suffix(ending))
        regions.append(pd.DataFrame(means[:, len(names) :], columns=places).add_suffix(ending))
    return pd.concat(clusters, axis=1).dropna(axis=1), pd.concat(regions, axis=1).dropna(axis=1)


def _means(matrix: Matrix, sets: Array, n_sets: int) -> Array:
    """(people, sets), where `sets` has a row of set numbers for each voxel, or −1 for none.

    An empty set gives NaN.
    """
    voxels, columns = np.nonzero(sets >= 0)
    members = sparse.csr_array(
        (np.ones(len(voxels)), (sets[voxels, columns], voxels)), (n_sets, len(sets))
    )
    sums = [members @ matrix.person(row) for row in range(matrix.n_people)]
    sizes = members.sum(axis=1)
    return sums / np.where(sizes > 0, sizes, np.nan)


def with_effect_sizes(clusters: pd.DataFrame, values: pd.DataFrame, design: Design) -> pd.DataFrame:
    """Add the effect size of each cluster's mean, covariates removed; of several kinds, the
    largest."""
    r = unit_rows(design.fit.residuals(values.to_numpy(float).T)) @ design.response()
    freedom = len(values) - design.fit.rank - 1
    norm = float(design.response() @ design.labels)
    sizes = design.outcome.effect_size(
        r * np.sqrt(freedom / np.maximum(1 - r**2, 1e-12)), norm, freedom
    )
    table = pd.DataFrame(
        np.transpose(sizes).round(3), columns=["effect_size", "effect_size_low", "effect_size_high"]
    )
    table["cluster"] = [int(name.split("_")[1]) for name in values]
    largest = table.sort_values("effect_size", key=abs).drop_duplicates("cluster", keep="last")
    ordered = largest.set_index("cluster").reindex(clusters["cluster"]).set_axis(clusters.index)
    return clusters.join(ordered)


def projection(matrix: Matrix, design: Design, scores: Array, selected: Array) -> Array:
    """(people, 2): the score, and the selected voxels' main pattern apart from it."""
    voxels = np.flatnonzero(selected)
    block = unit_rows(
        design.fit.removed_from(matrix).voxels(voxels[:: 1 + len(voxels) // _PROJECTED_VOXELS])
    )
    known = np.linalg.qr(np.column_stack([np.ones_like(scores), scores]))[0]
    pattern = np.square(block).sum(axis=0)
    for _ in range(_POWER_STEPS):
        pattern = block.T @ (block @ pattern.astype(np.float32))
        pattern -= known @ (known.T @ pattern)
        pattern /= pattern.std() or 1
    return np.column_stack([scores, pattern])
