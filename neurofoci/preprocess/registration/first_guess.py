"""First guesses at where a head lies, which trust the header's axes but not its origin."""

import numpy as np
from nibabel.affines import from_matvec
from nibabel.eulerangles import euler2mat

from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.preprocess.registration.greedy import Target
from neurofoci.preprocess.registration.morphology import dilate, foreground
from neurofoci.preprocess.registration.regridding import coarsened

_CAP_MM = 70  # about the skull above the eyes
_RIM_MM = 8  # the outline is most of what a blurred image shows, so both its sides must count


def head_target(image: Volume, voxel_mm: float) -> Target:
    """A BOLD or PET image as the fixed one of a registration: only what it covers counts."""
    small = coarsened(image, voxel_mm)
    return Target(small.data, dilate(foreground(small), small.grid, _RIM_MM), small.grid)


def crown(mask: Array, grid: Grid) -> Array:
    """The centre of the top of a head or brain, in mm. Neck and shoulders do not move it."""
    points = grid.coordinates_mm(mask)
    return points[points[:, 2] > np.percentile(points[:, 2], 99.8) - _CAP_MM].mean(axis=0)


def placed(
    source_mm: Array, destination_mm: Array, pitch_deg: float = 0, scale: float = 1
) -> Array:
    """The matrix that takes one point to another, nodding and scaling about it."""
    turn = scale * euler2mat(x=np.radians(pitch_deg))
    return from_matvec(turn, destination_mm - turn @ source_mm)
