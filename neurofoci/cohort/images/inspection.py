"""What is measured in each image as it is read, for quality control and the search for copies."""

import hashlib
from dataclasses import dataclass

import numpy as np

from neurofoci.cohort.images.coverage import Coverage
from neurofoci.cohort.images.patches import Patches
from neurofoci.cohort.images.preparation import Preparation
from neurofoci.cohort.images.probes import Probes
from neurofoci.cohort.images.reading import Image
from neurofoci.imaging.grid import Array, unmask
from neurofoci.kinds import MapKind

SKETCH_BITS = 2048
_BLURS_MM = (8, 16)
_LEAST_CELL = 0.25  # of a full one; a smaller cell holds little but noise


@dataclass(frozen=True, eq=False)
class Inspection:
    """One image's measures. None of them depends on its gain, apart from `level`.

    Attributes
    ----------
    level : its size, relative to the typical image's.
    missing : the positions in the brain of the voxels that it lacks.
    likeness, local_likeness : its correlation with the typical image, as `Patches` measure it.
    smoothness, asymmetry : what `Probes` measure.
    sketch : the signs of its own fine detail, as bytes. They tell a person, but show no image.
    """

    level: float
    missing: Array
    likeness: float
    local_likeness: float
    smoothness: float
    asymmetry: Array
    sketch: Array


class Inspector:
    """Measures images over the whole brain, whatever part of it is analysed."""

    def __init__(self, preparation: Preparation, kind: MapKind, zero_is_missing: bool) -> None:
        self._kind, self._typical = kind, preparation.typical
        space = preparation.brain_space
        self._coverage = Coverage(space, preparation.typical, kind, zero_is_missing)
        if kind.is_lesion:
            return
        self._typical_size = float(np.abs(self._typical).sum(dtype=float))
        self.patches, self.probes = Patches(space), Probes(space.mask, space.grid)
        self._typical_cells = self.patches.pool(self._typical)
        self._sketcher = _Sketcher(self.patches, self._typical_cells)

    def masked_asymmetry(self, values: Array) -> Array:
        """With nothing around the brain, as the typical image has."""
        return self.probes.asymmetry(unmask(values, self.patches.cells.space.mask))

    def __call__(self, image: Image, own_share: float = 0.0) -> tuple[Array, Inspection]:
        """The voxels of the brain, with the typical image filling any gap; and the measures.

        `own_share` is this image's part in the typical one, which would flatter its likeness.
        """
        values = self._coverage.voxels.of(image.data)
        missing = self._coverage.missing(image, values)
        if self._kind.is_lesion:
            return values, _lesion_inspection(image)
        values[missing] = 0
        known_size = self._typical_size - np.abs(self._typical[missing]).sum()
        level = float(np.abs(values).sum() / max(known_size, 1e-30))
        values[missing] = level * self._typical[missing]
        cells = self.patches.pool(values) / (level or 1)
        sketch = self._sketcher(cells)
        others = (self._typical_cells - own_share * cells) / (1 - own_share)
        cells[self.patches.cells.of_voxel[missing]] = np.nan
        return values, Inspection(
            level,
            missing.astype(np.int32),
            self.patches.likeness(cells, others),
            self.patches.local_likeness(cells, others),
            self.probes.smoothness(image.data),
            self.probes.asymmetry(image.data),
            sketch,
        )


def _lesion_inspection(image: Image) -> Inspection:
    """Its level is its volume in mL. Only an equal map is a copy, so its sketch is a digest."""
    volume_ml = float(image.data.sum(dtype=float)) * image.grid.voxel_volume_mm3 / 1000
    digest = hashlib.shake_256(np.packbits(image.data > 0.5).data).digest(SKETCH_BITS // 8)
    sketch = np.frombuffer(digest, np.uint8) * bool(image.data.max() > 0.5)
    return Inspection(volume_ml, np.empty(0, int), np.nan, np.nan, 0, np.empty(0, np.int8), sketch)


class _Sketcher:
    """Differences between neighbouring cells keep a person's anatomy, and drop smooth changes.

    What the typical image has, at any smoothing, is taken out. Of the rest only the signs are
    kept, so that a lesion counts no more than any other place.
    """

    def __init__(self, patches: Patches, typical: Array) -> None:
        cells = patches.cells
        full = np.flatnonzero(cells.sizes >= _LEAST_CELL * cells.sizes.max())
        picks = np.linspace(1, len(full) - 1, SKETCH_BITS).astype(int)
        # In any order, so that the first bits alone cover the whole brain.
        picks = np.random.default_rng(0).permutation(picks)
        self._cells, self._neighbours = full[picks], full[picks - 1]
        sums = (typical * cells.sizes).astype(np.float32)[:, None]
        blurred = [cells.smoothed(sums.copy(), fwhm_mm)[:, 0] for fwhm_mm in _BLURS_MM]
        shared = np.array([self._detail(image) for image in (typical, *blurred)])
        self._shared, self._to_shared = shared, np.linalg.pinv(shared)

    def _detail(self, cells: Array) -> Array:
        return cells[self._cells] - cells[self._neighbours]

    def __call__(self, cells: Array) -> Array:
        detail = self._detail(cells)
        return np.packbits(detail > detail @ self._to_shared @ self._shared)
