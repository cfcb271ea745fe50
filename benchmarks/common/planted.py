"""Cohorts drawn from the IXI grey-matter maps, with a known loss or with none."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

from neurofoci.imaging.grid import Array, Grid
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.resampling import resample

# The loss at its peak, and the standard deviation in mm of those that are Gaussian.
LOSSES = {"narrow": (0.22, 7), "wide": (0.16, 12), "lobe": (0.12, 0), "hemisphere": (0.10, 0)}
_SEVERITY_SD = 0.4


@dataclass(frozen=True, eq=False)
class Maps:
    """`images` has a person on its first axis, in the order of `people`."""

    images: Array
    grid: Grid
    people: pd.DataFrame

    def take(self, rows: Array) -> "Maps":
        return Maps(self.images[rows], self.grid, self.people.iloc[rows].reset_index(drop=True))

    @property
    def covariates(self) -> Array:
        return np.column_stack([self.people["age"], self.people["sex"] == "M"]).astype(float)

    @property
    def coordinates_mm(self) -> Array:
        everywhere = np.ones(self.grid.shape, bool)
        return self.grid.coordinates_mm(everywhere).reshape(*self.grid.shape, 3)


@cache
def read_ixi(data: Path, step: int = 2) -> Maps:
    """All 178 maps, averaged over cubes of `step` voxels of 2 mm."""
    people = pd.read_csv(data / "ixi-gm/participants.tsv", sep="\t")
    images = []
    for person in people["participant_id"]:
        volume = read_volume(next(data.glob(f"ixi-gm/{person}/anat/*.nii.gz")))
        x, y, z = (size // step for size in volume.grid.shape)
        cubes = volume.data[: x * step, : y * step, : z * step].reshape(x, step, y, step, z, step)
        images.append(cubes.mean(axis=(1, 3, 5)))
    coarser = np.diag([step, step, step, 1.0])
    coarser[:3, 3] = (step - 1) / 2
    return Maps(np.array(images), Grid((x, y, z), volume.grid.affine @ coarser), people)


def half_of(maps: Maps, half: str) -> Maps:
    """The constants of regions were chosen on the "tuning" half, and never on the "other"."""
    rows = {"tuning": slice(0, None, 2), "other": slice(1, None, 2), "all": slice(None)}[half]
    return maps.take(np.arange(len(maps.people))[rows])


@cache
def read_lesions(data: Path, step: int = 2, number: int = 300) -> Array:
    """The first strokes of soop-lesions that fill 10 mL or more, on the grid of `read_ixi`."""
    grid, shapes = read_ixi(data, step).grid, []
    for path in sorted(data.glob("soop-lesions/sub-*/anat/*.nii.gz")):
        volume = read_volume(path)
        if volume.data.sum() * volume.grid.voxel_volume_mm3 >= 10_000:
            shapes.append(resample(volume, grid))
        if len(shapes) == number:
            break
    return np.array(shapes)


def draw(maps: Maps, n_people: int, rng: np.random.Generator) -> Maps:
    return maps.take(rng.permutation(len(maps.people))[:n_people])


def loss_shape(maps: Maps, kind: str, rng: np.random.Generator) -> Array:
    """From 0 to 1: two mirrored Gaussians at a random place, a lobe-sized ball, or one side."""
    places, mean = maps.coordinates_mm, maps.images.mean(axis=0)
    dense = (ndimage.uniform_filter(mean, 3) > 0.5 * mean.max()) & (np.abs(places[..., 0]) > 12)
    centre = rng.choice(places[dense])
    if sigma_mm := LOSSES[kind][1]:
        squares = [np.square(places - centre * [side, 1, 1]).sum(axis=-1) for side in (1, -1)]
        return np.exp(-0.5 * np.min(squares, axis=0) / sigma_mm**2)
    same_side = places[..., 0] * centre[0] > 0
    return 1.0 * same_side * (kind == "hemisphere" or np.linalg.norm(places - centre, axis=-1) < 45)


def plant(maps: Maps, loss: Array, is_patient: Array, rng: np.random.Generator) -> Maps:
    """Each patient loses the share `loss` of their grey matter, times their own severity."""
    severity = is_patient * rng.normal(1, _SEVERITY_SD, len(is_patient))
    images = maps.images * (1 - np.multiply.outer(severity, loss)).astype(np.float32)
    return Maps(images, maps.grid, maps.people)


def two_groups(maps: Maps, rng: np.random.Generator) -> tuple[Maps, Array]:
    size = min(50, len(maps.people) // 2)
    return draw(maps, 2 * size, rng), np.arange(2 * size) < size


def cohort_with_loss(
    maps: Maps, kind: str, seed: int, strength: float = 1
) -> tuple[Maps, Array, Array]:
    """Two equal groups of up to 50; who is a patient; and where the loss is over a quarter of
    its peak."""
    rng = np.random.default_rng([seed, list(LOSSES).index(kind)])
    drawn, is_patient = two_groups(maps, rng)
    shape = loss_shape(drawn, kind, rng)
    return (
        plant(drawn, strength * LOSSES[kind][0] * shape, is_patient, rng),
        is_patient,
        shape > 0.25,
    )


def distance_mm(truth: Array, grid: Grid) -> Array:
    return ndimage.distance_transform_edt(~truth, sampling=grid.voxel_sizes_mm)
