"""Head motion. Parameters have a row per volume: three shifts in mm, then three angles in rad."""

import numpy as np

from neurofoci.imaging.grid import Array

HEAD_RADIUS_MM = 50.0


def in_millimetres(motion: Array) -> Array:
    """The parameters with each angle as an arc on the head's surface."""
    return motion * np.repeat([1.0, HEAD_RADIUS_MM], 3)


def framewise_displacement(motion: Array) -> Array:
    """How far the head moved before each volume, in mm (Power et al. 2012); 0 for the first."""
    moved = in_millimetres(motion)
    return np.abs(np.diff(moved, axis=0, prepend=moved[:1])).sum(axis=1)
