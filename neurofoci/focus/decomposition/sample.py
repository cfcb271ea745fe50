"""The voxels that the ICA and the local search work on."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from neurofoci.focus.preparation import PreparedRun
from neurofoci.imaging.grid import Array

_ENOUGH_VOXELS = 24_000  # neighbours closer than the smoothing tell nothing new


@dataclass(frozen=True, eq=False)
class VoxelSample:
    """An even sample of a run's voxels, weighted by their noise, without its long gaps."""

    series: Array
    coordinates_mm: Array
    tr_s: float

    @classmethod
    def of(cls, run: PreparedRun) -> Self:
        is_kept = _even_sample(run.mask)
        series = np.compress(is_kept, run.series, axis=1)
        if not run.searched.all():
            series = series[run.searched]
        series *= _voxel_weights(series)
        return cls(series, run.grid.coordinates_mm(run.mask)[is_kept], run.tr_s)


def _even_sample(mask: Array) -> Array:
    """Flags one voxel in so many, on a slanted lattice that is about as dense along each axis."""
    step = max(int(mask.sum()) // _ENOUGH_VOXELS, 1)
    strides = round(step ** (1 / 3)) ** np.arange(3)
    return np.argwhere(mask) @ strides % step == 0


def _voxel_weights(series: Array) -> Array:
    """Noisy voxels count less, judged by their change between volumes.

    A strong focus raises that change too, so the weights go only half way to equal noise.
    """
    changes = np.diff(series, axis=0)
    levels = np.sqrt(np.einsum("ij,ij->j", changes, changes) / (2 * len(changes)))
    typical = np.median(levels) + 1e-30
    return 1 / (typical * np.sqrt(np.maximum(levels / typical, 0.1)))
