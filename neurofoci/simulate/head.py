"""The anatomy under a simulated run, and the sources of signal that are laid on it."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy import ndimage

from neurofoci.imaging.grid import Array, Grid, unmask
from neurofoci.imaging.smoothing import smooth
from neurofoci.imaging.template import template_grid, template_on

MIRROR = np.array([-1.0, 1.0, 1.0])
NEURAL_KINDS = ("focus", "spread", "network", "parcel", "task", "twitch")


@dataclass(frozen=True, eq=False)
class Source:
    """It adds `outer(course, weights)` percent to the signal of the head's voxels."""

    kind: str
    weights: Array
    course: Array


@dataclass(frozen=True, eq=False)
class Head:
    """Apart from the grid and mask, each array has one entry per voxel of the mask.

    `vessels` scales the BOLD response, which is patchy and strongest under the pial surface.
    """

    grid: Grid
    mask: Array
    coordinates_mm: Array
    grey: Array
    white: Array
    depth_mm: Array
    vessels: Array

    @classmethod
    def draw(cls, rng: np.random.Generator, voxel_mm: float) -> Self:
        """The template under a smooth random warp, with more or less of a folding of its own."""
        grid, tissues = _template(voxel_mm)
        shifts = np.array([_smooth_field(rng, grid, 25) for _ in range(3)]) * 1.5 / voxel_mm
        places = np.indices(grid.shape) + shifts
        brain, grey, white = (ndimage.map_coordinates(t, places, order=1) for t in tissues)
        mask = brain > rng.uniform(0.3, 0.75)  # real masks are tight, and cortex reaches their edge
        depth_mm = ndimage.distance_transform_edt(mask, voxel_mm)
        individuality = rng.uniform(0, 1)
        folds = 4 * grey * (1 - grey) * _smooth_field(rng, grid, 7) * individuality
        grey = np.clip(grey + 0.35 * folds, 0, 1)
        white = np.minimum(white, 1 - grey)
        patches = 0.3 * _smooth_field(rng, grid, 8) + np.exp(-depth_mm / 8) - 0.3
        vessels = np.exp(individuality * patches).astype(np.float32)
        coordinates_mm = grid.coordinates_mm(mask).astype(np.float32)
        return cls(
            grid, mask, coordinates_mm, grey[mask], white[mask], depth_mm[mask], vessels[mask]
        )

    @property
    def fluid(self) -> Array:
        return np.clip(1 - self.grey - self.white, 0, 1)

    def pick(self, rng: np.random.Generator, where: Array) -> Array:
        """The coordinates of a random voxel among `where`."""
        return self.coordinates_mm[rng.choice(np.flatnonzero(where))]

    def pick_grey(self, rng: np.random.Generator, min_x_mm: float = 0.0) -> Array:
        """A random place in the grey matter above the cerebellum."""
        x, y, z = self.coordinates_mm.T
        cerebellum = (y < -30) & (z < -20)
        return self.pick(rng, (self.grey > 0.6) & (np.abs(x) >= min_x_mm) & ~cerebellum)

    def blob(self, centre_mm: Array, radius_mm: Array | float, power: float = 2.0) -> Array:
        """1 at the centre and 1/2 at the radius: Gaussian, or flat-topped at a higher power."""
        offsets = (self.coordinates_mm - np.float32(centre_mm)) / np.float32(radius_mm)
        squares = np.einsum("ij,ij->i", offsets, offsets)
        return np.exp2(-np.minimum(squares ** (power / 2), 40))

    def texture(self, rng: np.random.Generator, fwhm_mm: float) -> Array:
        """A smooth random pattern of unit variance."""
        return _smooth_field(rng, self.grid, fwhm_mm)[self.mask]

    def volume(self, values: Array) -> Array:
        return unmask(values, self.mask)


@cache
def _template(voxel_mm: float) -> tuple[Grid, list[Array]]:
    grid = template_grid(voxel_mm)
    return grid, [template_on(grid, "brain"), template_on(grid, "gm"), template_on(grid, "wm")]


def _smooth_field(rng: np.random.Generator, grid: Grid, fwhm_mm: float) -> Array:
    field = smooth(rng.standard_normal(grid.shape, np.float32), grid, fwhm_mm)
    return field / field.std()
