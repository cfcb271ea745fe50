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
from neurofoci.imaging.grid import Array

Layer = Literal["fine", "wide", "regions", "targets"]
LAYERS: tuple[Layer, ...] = ("fine", "wide", "regions", "targets")
WIDTHS_MM = 12.0, 24.0
_FINE_CELL_MM, _WIDE_CELL_MM = 4.0, 8.0
_LEAST_SHARE = 0.5  # of a place, that must have data and lie in the mask
_LEAST_MEASURED = 0.25  # low, since the scalp beside a place may be as bright as the brain
_LEAST_REGION_MM3 = 400


@dataclass(frozen=True, eq=False)
class Places:
    """Values have an entry for each place, layer after layer. Voxels are those of the brain.

    Attributes
    ----------
    widths_mm : the smoothing of the fine cells and, unless the user chose one, of the wide ones.
    labels : each voxel's atlas region: 0 for none, and i for `region_names[i - 1]`.
    is_tissue : for each region, whether the images show enough of it to search it.
    in_target : (targets, voxels).
    is_measured : the voxels that count at all. The others may be scalp.
    """

    preparation: Preparation
    widths_mm: tuple[float, ...]
    labels: Array
    region_names: tuple[str, ...]
    is_tissue: Array
    target_names: tuple[str, ...]
    in_target: Array
    is_measured: Array

    @classmethod
    def of(
        cls,
        preparation: Preparation,
        atlas: Atlas,
        targets: Sequence[str],
        fwhm_mm: float | None,
        measured: Array,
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
        targets_voxels = [_target_mask(*place, *structures)[brain] for place in sided]
        return cls(
            preparation,
            WIDTHS_MM if fwhm_mm is None else (float(fwhm_mm),),
            labels[brain],
            tuple(names),
            is_tissue,
            tuple(f"{side} {target}" for side, target in sided),
            np.array(targets_voxels, bool).reshape(len(sided), brain.sum()),
            measured[brain],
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
            "targets": sparse.csr_array(self.in_target, dtype=np.float32),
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
        counts, weights = self.is_measured, self._measured_weights
        if is_known is not None:
            counts = counts & is_known
            weights = self.sums(self.voxel_weights * counts)
        least = np.maximum(_LEAST_SHARE * self._measured_weights, _LEAST_MEASURED * self.weights)
        has_data = weights > np.maximum(least, 0)
        return self.sums(values * counts) / np.where(has_data, weights, np.float32(np.nan))

    @cached_property
    def _measured_weights(self) -> Array:
        return self.sums(self.voxel_weights * self.is_measured)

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
        """The positions of the voxels of one region or target."""
        if layer == "regions":
            return np.flatnonzero(self.labels == number + 1)
        return np.flatnonzero(self.in_target[number])


def _target_mask(side: str, target: str, labels: Array, names: list[str]) -> Array:
    wanted = [f"{side} {structure}" for structure in TARGETS[target]]
    return np.isin(labels, [number for number, name in enumerate(names, 1) if name in wanted])


def _mirrored_cells(cells: Cells) -> Array:
    """Cells are counted from the midline, so their planes pair up from there outwards."""
    numbers = np.full(cells.occupied.shape, -1)
    numbers[cells.occupied] = np.arange(len(cells))
    left_planes = np.flatnonzero(cells.plane_sides < 0)[::-1]
    right_planes = np.flatnonzero(cells.plane_sides > 0)
    n_planes = min(len(left_planes), len(right_planes))
    pairs = np.array([numbers[planes[:n_planes]].ravel() for planes in (left_planes, right_planes)])
    return pairs[:, (pairs >= 0).all(axis=0)]
