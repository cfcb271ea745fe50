"""The places at which people are compared: cells at two smoothings, atlas regions and targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage, sparse

from neurofoci.cohort.cells import Cells, pooling
from neurofoci.cohort.images.preparation import Preparation
from neurofoci.deviations.expectations import TARGETS
from neurofoci.imaging.atlas import Atlas, load_atlas
from neurofoci.imaging.grid import Array, Grid

Layer = Literal["fine", "wide", "regions", "targets"]
LAYERS: tuple[Layer, ...] = ("fine", "wide", "regions", "targets")
WIDTHS_MM = 12.0, 24.0
_FINE_CELL_MM, _WIDE_CELL_MM = 4.0, 8.0
_LEAST_SHARE = 0.5  # of a place, that must have data and lie in the mask
_LEAST_REGION_MM3 = 400
_RIM_MM = 2.0  # registration leaves a part of each structure this far outside its label
_CORE, _RIM = 2, 1


@dataclass(frozen=True, eq=False)
class Places:
    """Values have an entry for each place, layer after layer. Voxels are those of the brain.

    Attributes
    ----------
    widths_mm : the smoothing of the fine cells and, unless the user chose one, of the wide ones.
    labels : each voxel's atlas region: 0 for none, and i for `region_names[i - 1]`.
    is_tissue : for each region, whether the images show enough of it to search it.
    target_weights : (targets, voxels), highest inside a target and lower in its rim.
    """

    preparation: Preparation
    widths_mm: tuple[float, ...]
    labels: Array
    region_names: tuple[str, ...]
    is_tissue: Array
    target_names: tuple[str, ...]
    target_weights: Array

    @classmethod
    def of(
        cls, preparation: Preparation, atlas: Atlas, targets: Sequence[str], fwhm_mm: float | None
    ) -> Self:
        grid, brain = preparation.grid, preparation.brain
        labels, names = atlas.regions_on(grid)
        whole = np.bincount(labels.ravel(), minlength=len(names) + 1)[1:]
        seen = np.bincount(labels[brain], minlength=len(names) + 1)[1:]
        is_tissue = seen >= np.maximum(
            _LEAST_SHARE * whole, _LEAST_REGION_MM3 / grid.voxel_volume_mm3
        )
        structures = (labels, names) if atlas is load_atlas() else load_atlas().regions_on(grid)
        sided = [(side, target) for target in targets for side in ("left", "right")]
        weights = [_target_weights(*place, *structures, grid)[brain] for place in sided]
        return cls(
            preparation,
            WIDTHS_MM if fwhm_mm is None else (float(fwhm_mm),),
            labels[brain],
            tuple(names),
            is_tissue,
            tuple(f"{side} {target}" for side, target in sided),
            np.array(weights, np.uint8).reshape(len(sided), brain.sum()),
        )

    @cached_property
    def fine(self) -> Cells:
        space = self.preparation.brain_space
        return Cells.by_side(space, space.steps(_FINE_CELL_MM))

    @cached_property
    def wide(self) -> Cells:
        space = self.preparation.brain_space
        return Cells.by_side(space, space.steps(_WIDE_CELL_MM))

    @cached_property
    def _members(self) -> dict[Layer, sparse.csr_array]:
        """For each layer, the weight of each voxel in each place."""
        return {
            "fine": pooling(self.fine.of_voxel, len(self.fine)).tocsr(),
            "wide": pooling(self.wide.of_voxel, len(self.wide)).tocsr(),
            "regions": pooling(self.labels, len(self.region_names) + 1).tocsr()[1:],
            "targets": sparse.csr_array(self.target_weights, dtype=np.float32),
        }

    @cached_property
    def layers(self) -> dict[Layer, slice]:
        ends = np.cumsum([0, *(self._members[layer].shape[0] for layer in LAYERS)]).tolist()
        return {layer: slice(ends[i], ends[i + 1]) for i, layer in enumerate(LAYERS)}

    def __len__(self) -> int:
        return self.layers["targets"].stop

    def sums(self, values: Array) -> Array:
        """Over each place's voxels. The cells are smoothed within their own hemisphere."""
        sums = {layer: members @ values for layer, members in self._members.items()}
        # With one width, the wide cells are not searched, but they still set the scaling.
        fine = self.fine.smoothed(sums["fine"][:, None], self.widths_mm[0])
        wide = self.wide.smoothed(sums["wide"][:, None], WIDTHS_MM[1])
        return np.concatenate([fine[:, 0], wide[:, 0], sums["regions"], sums["targets"]])

    @cached_property
    def voxel_weights(self) -> Array:
        """What a voxel is measured against: the typical image, unless that lies around zero."""
        typical = self.preparation.typical
        return np.ones_like(typical) if self.preparation.is_signed else typical

    @cached_property
    def weights(self) -> Array:
        return self.sums(self.voxel_weights)

    def ratios(self, values: Array, is_known: Array | None = None) -> Array:
        """Each place's known voxels against the same of `voxel_weights`. NaN if it has too few."""
        weights = self.weights
        if is_known is not None:
            values, weights = values * is_known, self.sums(self.voxel_weights * is_known)
        has_data = weights > np.maximum(_LEAST_SHARE * self.weights, 0)
        return self.sums(values) / np.where(has_data, weights, np.float32(np.nan))

    @cached_property
    def is_searched(self) -> Array:
        """Whether a place lies in the mask. A cell on the midline would mix the two sides."""
        analysed = self.preparation.analysed * self.voxel_weights
        shares = [
            (members @ analysed) / np.maximum(members @ self.voxel_weights, 1e-30)
            for members in self._members.values()
        ]
        searched = np.concatenate(shares) > _LEAST_SHARE
        searched[self.layers["fine"]] &= self.fine.sides != 0
        searched[self.layers["wide"]] &= (self.wide.sides != 0) & (len(self.widths_mm) > 1)
        searched[self.layers["regions"]] &= self.is_tissue
        return searched

    @cached_property
    def pairs(self) -> Array:
        """The left places that have a mirror image, and those images: (2, pairs)."""
        by_layer = {
            "fine": _mirrored_cells(self.fine),
            "wide": _mirrored_cells(self.wide),
            "regions": self._mirrored_regions(),
            "targets": np.arange(len(self.target_names)).reshape(-1, 2).T,
        }
        return np.hstack([by_layer[layer] + self.layers[layer].start for layer in LAYERS])

    def _mirrored_regions(self) -> Array:
        """By where they lie, since each atlas names its sides in its own way."""
        grid, brain = self.preparation.grid, self.preparation.brain
        points_mm = grid.coordinates_mm(brain)
        mirrored = apply_affine(np.linalg.inv(grid.affine), points_mm * [-1, 1, 1])
        volume = np.zeros(grid.shape, np.int32)
        volume[brain] = self.labels
        opposite = ndimage.map_coordinates(volume, mirrored.T, order=0)
        n_labels = len(self.region_names) + 1
        overlaps = np.bincount(self.labels * n_labels + opposite, minlength=n_labels**2)
        overlaps = overlaps.reshape(n_labels, n_labels)[1:, 1:]
        partners = (overlaps + overlaps.T).argmax(axis=1)
        is_left = np.bincount(self.labels, points_mm[:, 0], n_labels)[1:] < 0
        is_mutual = partners[partners] == np.arange(len(partners))
        left = np.flatnonzero(is_left & ~is_left[partners] & is_mutual & overlaps.any(axis=1))
        return np.array([left, partners[left]])

    def voxels_of(self, layer: Layer, number: int) -> Array:
        """The positions of the voxels of one region or target, without any rim."""
        if layer == "regions":
            return np.flatnonzero(self.labels == number + 1)
        return np.flatnonzero(self.target_weights[number] == _CORE)


def _target_weights(side: str, target: str, labels: Array, names: list[str], grid: Grid) -> Array:
    wanted = [f"{side} {structure}" for structure in TARGETS[target]]
    core = np.isin(labels, [number for number, name in enumerate(names, 1) if name in wanted])
    steps = round(_RIM_MM / grid.voxel_sizes_mm.max())
    near = ndimage.binary_dilation(core, iterations=steps) if steps else core
    is_on_side = grid.sides == (-1 if side == "left" else 1)
    return np.where(core, _CORE, _RIM * near) * is_on_side[:, None, None]


def _mirrored_cells(cells: Cells) -> Array:
    """Cells are counted from the midline, so their planes pair up from there outwards."""
    numbers = np.full(cells.occupied.shape, -1)
    numbers[cells.occupied] = np.arange(len(cells))
    left_planes = np.flatnonzero(cells.plane_sides < 0)[::-1]
    right_planes = np.flatnonzero(cells.plane_sides > 0)
    n_planes = min(len(left_planes), len(right_planes))
    pairs = np.array([numbers[planes[:n_planes]].ravel() for planes in (left_planes, right_planes)])
    return pairs[:, (pairs >= 0).all(axis=0)]
