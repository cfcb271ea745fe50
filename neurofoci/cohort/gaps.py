"""Voxels that some people lack: filled in, or left out, and in either case named."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from neurofoci.cohort.images.preparation import Preparation
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.grid import Array

_LEAST_NAMED_MM3 = 250


@dataclass(frozen=True)
class Gap:
    """A region in which `people` lack voxels. These are left out for all, or else filled in."""

    region: str
    volume_mm3: float
    people: list[str]
    is_left_out: bool


def describe_gaps(
    missing: Mapping[str, Array], preparation: Preparation, wanted: Array
) -> list[Gap]:
    """The largest first. `missing` has each person's positions in the brain, and `wanted` is the
    mask as it would be if nobody lacked anything."""
    missing = {person: voxels for person, voxels in missing.items() if len(voxels)}
    if not missing:
        return []
    labels, regions = load_atlas().regions_on(preparation.grid)
    regions = ["the edge of the brain", *regions]
    # Two classes for each region, filled in and left out; and a last for voxels that nobody wanted.
    classes = 2 * labels[preparation.brain] + ~preparation.analysed
    n_classes = 2 * len(regions)
    classes[~wanted[preparation.brain]] = n_classes
    voxel_mm3 = preparation.grid.voxel_volume_mm3
    counts = np.array([np.bincount(classes[v], minlength=n_classes + 1) for v in missing.values()])
    anyone = _any_of(list(missing.values()), len(classes))
    volumes_mm3 = np.bincount(classes[anyone], minlength=n_classes + 1) * voxel_mm3
    gaps = []
    for number in np.argsort(-volumes_mm3[:n_classes], kind="stable"):
        least = max(min(_LEAST_NAMED_MM3, volumes_mm3[number] / 2) / voxel_mm3, 1)
        people = [
            person for person, n in zip(missing, counts[:, number], strict=True) if n >= least
        ]
        if people and volumes_mm3[number] >= _LEAST_NAMED_MM3:
            volume_mm3 = float(volumes_mm3[number])
            gaps.append(Gap(regions[number // 2], volume_mm3, people, bool(number % 2)))
    return gaps


def _any_of(missing: Sequence[Array], n_voxels: int) -> Array:
    is_missing = np.zeros(n_voxels, bool)
    for voxels in missing:
        is_missing[voxels] = True
    return is_missing


def fill_gaps(rows: Array, missing: Sequence[Array], basis: Array, analysed: Array) -> None:
    """Give each person's missing voxels the value that their covariates lead one to expect.

    They then add nothing to any effect there, and the others still count. `rows` are changed in
    place; `basis` is that of a `CovariateFit`, and `analysed` that of a `Preparation`.
    """
    positions = np.cumsum(analysed) - 1
    lacking = [positions[voxels[analysed[voxels]]] for voxels in missing]
    columns = np.flatnonzero(_any_of(lacking, rows.shape[1]))
    if not len(columns):
        return
    coefficients = np.zeros((basis.shape[1], len(columns)))
    step = max(1, 2**22 // len(columns))
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        coefficients += basis[part].T @ rows[part].take(columns, axis=1)
    for row, voxels in enumerate(lacking):
        if len(voxels):
            rows[row, voxels] = basis[row] @ coefficients[:, np.searchsorted(columns, voxels)]
