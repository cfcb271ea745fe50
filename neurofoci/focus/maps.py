"""z maps on one scale, from a run and the time courses of any decomposition of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurofoci.focus.preparation import PreparedRun, high_passed, voxel_blocks
from neurofoci.imaging.grid import Array, Grid, Volume, unmask
from neurofoci.parallel import thread_map

Z_THRESHOLD = 5.0
_MEDIAN_OF_ABSOLUTE_NORMAL = 0.6745
_MIN_RESIDUAL = 1e-3  # of a voxel's variance, so that noise-free data keep finite maps


@dataclass(frozen=True, eq=False)
class Components:
    """Independent components, whoever found them.

    Attributes
    ----------
    maps : z values, shape (n_components, n_voxels), the voxels in the order of `data[mask]`.
    mixing : standardised time courses, shape (n_volumes, n_components).
    peak_signals : the run at each map's peak and second place, once `measure_peaks` has read it.
    """

    maps: Array
    mixing: Array
    mask: Array
    grid: Grid
    tr_s: float
    peak_signals: pd.DataFrame | None = None

    def volume(self, index: int) -> Array:
        return unmask(self.maps[index], self.mask)

    def z_map(self, number: int) -> Volume:
        """Of a component by its number, from 1."""
        return Volume(self.volume(number - 1), self.grid)


def z_maps(
    run: PreparedRun, mixing: Array, n_jobs: int = 1, local_copies: Sequence[int | None] = ()
) -> Components:
    """Regress the run on all time courses at once, which keep their order.

    Each map of t values is scaled so that its bulk has the width of a standard normal, which
    absorbs autocorrelation. A map and its course are negated together where that makes the heavy
    tail positive.

    `local_copies` comes from `extend_decomposition`. The other program's maps are then made from
    its own courses alone, and the added ones without their copies, with which they would compete.
    """
    mixing, n_own = high_passed(mixing, run.tr_s), mixing.shape[1] - len(local_copies)
    maps = _t_maps(run, mixing[:, :n_own], n_jobs)
    if local_copies:
        design = np.delete(mixing, [number - 1 for number in local_copies if number], axis=1)
        maps = np.vstack([maps, _t_maps(run, design, n_jobs)[-len(local_copies) :]])
    width = np.median(np.abs(maps), axis=1, keepdims=True) / _MEDIAN_OF_ABSOLUTE_NORMAL
    maps /= np.maximum(width, 1e-6)
    signs = np.array([np.copysign(1, (z * z) @ (z * z * z)) for z in maps], np.float32)
    return Components(maps * signs[:, None], mixing * signs, run.mask, run.grid, run.tr_s)


def _t_maps(run: PreparedRun, mixing: Array, n_jobs: int) -> Array:
    rows = slice(None) if run.searched.all() else run.searched
    blocks = (run.series[rows, block] for block in voxel_blocks(run.series.shape[1]))
    return np.hstack(list(thread_map(lambda b: regress(b, mixing[rows])[1], blocks, n_jobs)))


def regress(series: Array, mixing: Array) -> tuple[Array, Array]:
    """Least-squares weights and their t values, each of shape (n_components, n_voxels)."""
    unmixing = np.linalg.pinv(mixing, rcond=1e-5)
    betas = unmixing.astype(np.float32) @ series
    total = np.einsum("ij,ij->j", series, series)
    explained = np.einsum("ij,ij->j", (mixing.T @ mixing).astype(np.float32) @ betas, betas)
    residual = np.maximum(total - explained, _MIN_RESIDUAL * total + 1e-30)
    noise = np.sqrt(residual / max(len(mixing) - mixing.shape[1], 1))
    errors = np.maximum(np.linalg.norm(unmixing, axis=1, keepdims=True), 1e-12).astype(np.float32)
    return betas, betas / errors / noise
