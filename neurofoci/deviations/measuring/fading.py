"""The end of a PET scan's field of view, once smoothing has turned it into a slope without zeros.

The uptake is then low at the very bottom or top of the brain, on both sides, and rises steeply from
there. A disease spares one side, or goes on at its low level.
"""

from collections.abc import Iterable

import numpy as np

from neurofoci.cohort.images.preparation import Preparation
from neurofoci.imaging.grid import Array

_LIMITS_MM = -25, 45  # of z: no cut from below or from above is followed further
_TISSUE = 0.6  # of the typical image's mean
_FADED, _EMPTY = 0.75, 0.2  # of the usual uptake
_STEEP_PER_MM = 0.01
_SLAB_MM, _LATERAL_MM, _LEAST_MM3 = 4, 8, 400  # the last for a slab on each side
_SAMPLED_VOXELS = 5000


class Fading:
    def __init__(self, preparation: Preparation) -> None:
        grid, self._typical = preparation.grid, preparation.typical
        x_mm, _, z_mm = grid.coordinates_mm(preparation.brain).T
        tissue = np.flatnonzero(self._typical > _TISSUE)
        self._sampled = tissue[:: 1 + len(tissue) // _SAMPLED_VOXELS]
        self._least_voxels = _LEAST_MM3 / grid.voxel_volume_mm3
        self._slab_mm = max(_SLAB_MM, float(grid.voxel_sizes_mm[2]))
        self._slab_of = np.floor(z_mm / self._slab_mm + 0.25).astype(np.int16)
        self._sides = [tissue[sign * x_mm[tissue] > _LATERAL_MM] for sign in (-1, 1)]
        slabs = np.unique(self._slab_of)
        below, above = np.divide(_LIMITS_MM, self._slab_mm)
        self._ends = slabs[slabs < below], slabs[slabs > above][::-1]

    def __call__(self, values: Array, is_missing: Array) -> Array:
        """Which voxels of the brain lie on such a slope, or beyond it."""
        level = np.median(values[self._sampled] / self._typical[self._sampled])
        sides = [voxels[~is_missing[voxels]] for voxels in self._sides]
        slabs_of_sides = [self._slab_of[voxels] for voxels in sides]

        def uptake(slab: int) -> float | None:
            """In the better side's lower quartile, since the scanner's planes may be tilted."""
            parts = [v[slabs == slab] for v, slabs in zip(sides, slabs_of_sides, strict=True)]
            if min(map(len, parts)) < self._least_voxels:
                return None
            return max(np.quantile(values[v] / self._typical[v], 0.25) for v in parts) / level

        lost: list[int] = []
        for end in self._ends if level > 0 else ():
            lost += end[: self._n_faded(map(uptake, end))].tolist()
        return np.isin(self._slab_of, lost)

    def _n_faded(self, uptakes: Iterable[float | None]) -> int:
        """How many slabs, counted from the brain's end, lie before the slope levels out."""
        n_faded, before = 0, None
        for number, uptake in enumerate(uptakes):
            if uptake is None:
                continue
            if before is None:
                if uptake > _FADED:
                    break
            elif before < _EMPTY or uptake - before > _STEEP_PER_MM * self._slab_mm:
                n_faded = number
            else:
                break
            before = uptake
        return n_faded
