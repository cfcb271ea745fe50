"""The clusters of the stable mask, each named by what it holds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from scipy import ndimage

from neurofoci.findings import Direction, Finding, locate
from neurofoci.imaging.atlas import Atlas
from neurofoci.imaging.clusters import Cluster, find_clusters, side_of
from neurofoci.imaging.grid import Array, Grid, bounding_box

_COLUMNS = """cluster n_voxels volume_mm3 peak_x peak_y peak_z peak_r side direction region
other_regions p_fwe scale_mm further_peaks peak_region modality n_core_voxels"""
_MIN_SHARE = 0.1  # of a cluster, for a region to be named
_LARGE_MM3, _PEAK_GAP_MM, _MOST_PEAKS = 4000, 20, 8
Maps = Mapping[str, Array]


@dataclass(frozen=True, kw_only=True)
class StableCluster(Finding):
    """Its `source` is its kind of map. `voxels` are its flat indices on the maps' grid."""

    voxels: Array
    n_core_voxels: int | None
    peak_r: float
    other_regions: str
    further_peaks: str
    p_fwe: float | None
    scale_mm: float | None


def stable_clusters(by_kind: Mapping[str, Maps], grid: Grid, atlas: Atlas) -> list[StableCluster]:
    """Largest first. Each has one kind of map, and one direction of effect.

    The maps are those of `stages.select_stable`, of which only `stable` and `effect` are needed.
    """
    clusters = [c for kind, maps in by_kind.items() for c in _clusters(kind, maps, grid, atlas)]
    return sorted(clusters, key=lambda cluster: (-len(cluster.voxels), -abs(cluster.peak_r)))


def _clusters(kind: str, maps: Maps, grid: Grid, atlas: Atlas) -> Iterator[StableCluster]:
    stable = maps["stable"] > 0
    if not stable.any():
        return
    signs = np.sign(maps.get("evidence", maps["effect"]))
    # A peak is where the ordinary correlation is highest, in the cluster's own direction.
    heights = np.maximum(maps["effect"] * signs, 1e-9) * stable
    is_summit, box = np.zeros(grid.shape, bool), bounding_box(stable)
    is_summit[box] = heights[box] == ndimage.maximum_filter(heights[box], 3)
    directions: dict[Direction, Array] = {"lower": signs < 0, "higher": signs > 0}
    for direction, has_sign in directions.items():
        for cluster in find_clusters(stable & has_sign, heights, grid):
            indices = np.rint(apply_affine(np.linalg.inv(grid.affine), cluster.coordinates_mm))
            voxels = tuple(indices.astype(int).T)
            order = np.argsort(-heights[voxels], kind="stable")
            summits = cluster.coordinates_mm[order[is_summit[voxels][order]]]
            finding = locate(cluster, atlas, kind, direction)
            values = {name: volume[voxels] for name, volume in maps.items()}
            yield StableCluster(
                **vars(finding),
                voxels=np.ravel_multi_index(voxels, grid.shape),
                n_core_voxels=int(values["core"].sum()) if "core" in maps else None,
                peak_r=round(float(values["effect"][order[0]]), 4),
                other_regions=_other_regions(cluster, atlas, finding.region),
                further_peaks=_further_peaks(cluster, summits, atlas),
                p_fwe=float(f"{10 ** -values['logp'].max():.4g}") if "logp" in maps else None,
                scale_mm=_upper_median(values["scale_mm"]) if "scale_mm" in maps else None,
            )


def _upper_median(values: Array) -> float:
    return float(np.quantile(values, 0.5, method="higher"))


def _other_regions(cluster: Cluster, atlas: Atlas, main: str) -> str:
    shares = atlas.shares(cluster.coordinates_mm)
    others = [name for name, share in shares.items() if name != main and share >= _MIN_SHARE]
    return ", ".join(f"{name} ({shares[name]:.0%})" for name in others)


def _further_peaks(cluster: Cluster, summits: Array, atlas: Atlas) -> str:
    """A large cluster's next highest local maxima, each well apart from all higher ones."""
    peaks = [np.array(cluster.peak_mm)]
    for summit in summits if cluster.volume_mm3 >= _LARGE_MM3 else ():
        if len(peaks) > _MOST_PEAKS:
            break
        if np.linalg.norm(peaks - summit, axis=1).min() >= _PEAK_GAP_MM:
            peaks.append(summit)
    return "; ".join(
        f"{side_of(peak[:1])} {atlas.name_at(peak)} ({', '.join(str(round(mm)) for mm in peak)})"
        for peak in peaks[1:]
    )


def cluster_table(clusters: Sequence[StableCluster], directions: tuple[str, str]) -> pd.DataFrame:
    """`directions` are the words for lower and for higher."""
    rows = []
    for number, cluster in enumerate(clusters, 1):
        x, y, z = cluster.peak_mm
        derived = {"cluster": number, "n_voxels": len(cluster.voxels), "modality": cluster.source}
        derived |= {"direction": directions[cluster.direction == "higher"]}
        rows.append(vars(cluster) | derived | {"peak_x": x, "peak_y": y, "peak_z": z})
    return pd.DataFrame(rows, columns=_COLUMNS.split())


def cluster_numbers(clusters: Sequence[StableCluster], kinds: Sequence[str], grid: Grid) -> Array:
    """Each voxel's cluster, from 1, for each kind of map: (kinds, x, y, z)."""
    numbers = np.zeros((len(kinds), *grid.shape), np.int32)
    for number, cluster in enumerate(clusters, 1):
        numbers[list(kinds).index(cluster.source)].flat[cluster.voxels] = number
    return numbers
