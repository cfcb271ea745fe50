"""Anatomical names for places in the template space, and masks of lobes and reference regions."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

from neurofoci.errors import InputError, MissingInputError, UsageError
from neurofoci.imaging.clusters import side_of
from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.reference_regions import REFERENCE_REGIONS
from neurofoci.imaging.resampling import resample, sample_at
from neurofoci.imaging.template import template_grid, template_on
from neurofoci.tables import numbers, read_own_table, read_table

DEFAULT_ATLAS = "IXI40"
UNLABELLED = "unlabelled"
REACH_MM = 5
_FOLDER = Path(__file__).with_name("data")
_SIDE_WORDS = {"left": {"left", "lh", "l"}, "right": {"right", "rh", "r"}}
_OTHER_SIDE = {"left": "right", "right": "left"}
_REFERENCE_GAP_MM = 4  # about half of a PET scanner's resolution, against spill-in from the cortex


@dataclass(frozen=True, eq=False)
class Atlas:
    """An image of integer labels, and the name of each. `unpaired` names have no two halves."""

    labels: Volume
    names: dict[int, str]
    unpaired: frozenset[str] = frozenset()

    def name_at(self, point_mm: Array | tuple[float, float, float]) -> str:
        """The region at a point, or the nearest within `REACH_MM`."""
        offsets = np.indices([2 * REACH_MM + 1] * 3).reshape(3, -1).T - REACH_MM
        distances = np.linalg.norm(offsets, axis=1)
        nearest_first = np.argsort(distances, kind="stable")[: np.sum(distances <= REACH_MM)]
        names = self._names(np.asarray(point_mm) + offsets[nearest_first])
        return next((name for name in names if name != UNLABELLED), UNLABELLED)

    def shares(self, coordinates_mm: Array) -> dict[str, float]:
        """The fraction of these points, shape (n, 3), in each region, largest first."""
        counts = Counter(self._names(coordinates_mm))
        return {name: count / len(coordinates_mm) for name, count in counts.most_common()}

    def regions_on(self, grid: Grid) -> tuple[Array, list[str]]:
        """The regions that reach `grid`: labels, with 0 for none and i for `names[i - 1]`.

        Left and right are kept apart and so named. A region that lies on both sides is divided
        at x = 0, and its voxels on that plane belong to neither half.
        """
        everywhere = _coordinates_mm(grid)
        found = sample_at(self.labels, everywhere).astype(int)
        sides, x_mm = self.sides(), everywhere[:, 0]
        labels = np.zeros(len(found), np.int32)
        numbered: dict[str, int] = {}
        voxels_of = ndimage.value_indices(found, ignore_value=0)
        for label in (label for label in self.names if label in voxels_of):
            (voxels,), name = voxels_of[label], self.names[label]
            if name in self.unpaired or sides[label] in _sides_named(name):
                parts = {name: voxels}
            elif sides[label] in _SIDE_WORDS:
                parts = {f"{sides[label]} {name}": voxels}
            else:
                left, right = voxels[x_mm[voxels] < -1e-3], voxels[x_mm[voxels] > 1e-3]
                parts = {f"left {name}": left, f"right {name}": right}
            for title, part in parts.items():
                if len(part):
                    labels[part] = numbered.setdefault(title, len(numbered) + 1)
        return labels.reshape(grid.shape), list(numbered)

    def sides(self) -> dict[int, str]:
        """Where each label lies, in the words of `clusters.side_of`."""
        row = self.labels.grid.affine[0]
        voxels_of = ndimage.value_indices(self.labels.data, ignore_value=0)
        return {int(i): side_of(row[:3] @ np.array(v) + row[3]) for i, v in voxels_of.items()}

    def _names(self, coordinates_mm: Array) -> list[str]:
        labels = sample_at(self.labels, coordinates_mm).astype(int)
        return [self.names.get(label, UNLABELLED) for label in labels.tolist()]


def load_atlas(path: str | Path | None = None) -> Atlas:
    """A label image with a table of `index` and `name` beside it; by default `DEFAULT_ATLAS`.

    The default covers the whole brain, and its names carry no side. See docs/atlas.md.
    """
    if path is None:
        return _default_atlas()
    table_path = Path(re.sub(r"\.nii(\.gz)?$", "", str(path)) + ".tsv")
    if not table_path.exists():
        raise MissingInputError(
            f"{path}: the atlas needs its names in {table_path.name}, beside it, with the columns "
            "index and name."
        )
    table = read_table(table_path, ["index", "name"]).dropna(subset=["index", "name"])
    indices = numbers(table["index"], table_path).astype(int)
    if indices.duplicated().any():
        raise InputError(
            f"{table_path}: index {indices[indices.duplicated()].iloc[0]} is repeated."
        )
    image = read_volume(path)
    labels = Volume(np.rint(np.nan_to_num(image.data)).astype(np.int32), image.grid)
    names = {index: name for index, name in zip(indices, table["name"], strict=True) if index}
    if not np.isin(labels.data, list(names)).any():
        raise InputError(
            f"{table_path}: it names none of the labels in {Path(path).name}. Give a row with "
            "index and name for each."
        )
    atlas = Atlas(labels, names)
    _check_sides(atlas, path)
    return atlas


def atlas_name(path: str | Path | None) -> str:
    """What a result records of the atlas that named its places."""
    return Path(path).name if path else DEFAULT_ATLAS


def lobe_masks(grid: Grid) -> dict[str, Array]:
    """Each lobe with its white matter, and the other large parts of the default atlas.

    The keys are such as "left temporal lobe", "right cerebellum" and "brainstem".
    """
    lobe_of = default_structures()["lobe"].dropna().to_dict()
    lobes = Atlas(_default_atlas().labels, lobe_of, frozenset({"brainstem"}))
    labels, names = lobes.regions_on(grid)
    return {name: labels == number for number, name in enumerate(names, 1)}


def reference_mask(name: str, grid: Grid) -> Array:
    """One of `REFERENCE_REGIONS` on `grid`: its tissue that is clear of the cerebral cortex."""
    if name not in REFERENCE_REGIONS:
        raise UsageError(
            f"There is no reference region {name!r}. Name one of {', '.join(REFERENCE_REGIONS)}, "
            "or give a mask file."
        )
    fine, structures = template_grid(2), default_structures()
    labels = resample(_default_atlas().labels, fine, order=0)

    def mask_of(names: Iterable[str]) -> Array:
        return np.isin(labels, structures.index[structures["name"].isin(names)])

    cortex = mask_of(structures["name"][structures["tissue"] == "cortex"])
    clear = ndimage.distance_transform_edt(~cortex, fine.voxel_sizes_mm) > _REFERENCE_GAP_MM
    tissue = template_on(fine, "gm") + template_on(fine, "wm") > 0.5
    region = (mask_of(REFERENCE_REGIONS[name]) & clear & tissue).astype(np.float32)
    if not (mask := resample(Volume(region, fine), grid) > 0.5).any():
        raise InputError(
            f"The reference region {name} lies outside the images. Choose one that they cover."
        )
    return mask


def default_structures() -> pd.DataFrame:
    """By label: `name`, `lobe`, `tissue`, `paired`, and the `muse_labels` that it was made from."""
    return read_own_table(_FOLDER / f"{DEFAULT_ATLAS}.tsv", ["muse_labels"]).set_index("index")


@cache
def _default_atlas() -> Atlas:
    structures = default_structures()
    unpaired = frozenset(structures["name"][structures["paired"] == "no"])
    labels = read_volume(_FOLDER / f"{DEFAULT_ATLAS}.nii.gz")
    compact = Volume(labels.data.astype(np.uint8), labels.grid)
    return Atlas(compact, structures["name"].to_dict(), unpaired)


def _coordinates_mm(grid: Grid) -> Array:
    return grid.coordinates_mm(np.ones(grid.shape, bool))


def _sides_named(name: str) -> set[str]:
    """The sides that a name such as "Left-Putamen", "Insula_R" or "ctx-lh-cuneus" may state."""
    words = set(re.split(r"[\W_]+", name.casefold()))
    return {side for side, spellings in _SIDE_WORDS.items() if words & spellings}


def _check_sides(atlas: Atlas, path: str | Path) -> None:
    """Refuse an atlas whose names mostly state the other side than the one they lie on."""
    lying = [(atlas.names.get(label, ""), side) for label, side in atlas.sides().items()]
    n_agreeing = sum(side in _sides_named(name) for name, side in lying)
    mirrored = [
        (name, side) for name, side in lying if _sides_named(name) == {_OTHER_SIDE.get(side)}
    ]
    if len(mirrored) > max(n_agreeing, 1):
        raise InputError(
            f"{path}: {len(mirrored)} regions lie opposite to the side in their names, such as "
            f"{mirrored[0][0]} on the {mirrored[0][1]}. Correct its orientation or its names."
        )
