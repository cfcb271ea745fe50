"""Dynamic FDG-PET of a given anatomy, with a known head position, motion and dose."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy.spatial.transform import Rotation

from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.resampling import resample
from neurofoci.imaging.smoothing import smooth

_SHAPE, _VOXEL_MM = (96, 112, 72), np.array([2.1, 2.1, 2.4])
_RESOLUTION_MM = 6.0
_UPTAKE_TIME_S = 900
_NOISE = 0.15  # in grey matter, for a 300 s frame at full uptake and dose 1


@dataclass(frozen=True, eq=False)
class SimulatedPet:
    """`positions` has a matrix per frame, from the anatomy's RAS+ points to the scanner's."""

    frames: list[Array]
    grid: Grid
    positions: list[Array]


def fdg_uptake(grey: Array, white: Array, head: Array) -> Array:
    """Relative activity from tissue fractions: 1 in grey matter, a quarter in white."""
    return (grey + 0.25 * white + 0.1 * head * (1 - grey - white)).astype(np.float32)


def simulate_pet(
    uptake: Volume,
    starts_s: Sequence[float],
    durations_s: Sequence[float],
    rng: np.random.Generator,
    dose: float = 1.0,
) -> SimulatedPet:
    """Decay-corrected frames in Bq/mL, on a scanner's grid of its own.

    The head lies some 7 degrees and 8 mm off the scanner's axes, whose origin is unrelated to the
    anatomy's, and drifts by about 0.7 degrees and 0.7 mm per frame. Short frames are noisier.
    """
    grid = Grid(_SHAPE, from_matvec(np.diag(_VOXEL_MM), rng.uniform(-400, 200, 3)))
    centre = apply_affine(grid.affine, np.array(_SHAPE) / 2)
    brain = uptake.grid.coordinates_mm(uptake.data > uptake.data.max() / 2).mean(axis=0)
    seen = Volume(smooth(uptake.data, uptake.grid, _RESOLUTION_MM), uptake.grid)
    pose = rng.normal(0, [7, 4, 4, 4, 6, 4])
    frames, positions = [], []
    for start, duration in zip(starts_s, durations_s, strict=True):
        pose = pose + rng.normal(0, 0.7, 6)
        turn = Rotation.from_euler("xyz", pose[:3], degrees=True).as_matrix()
        positions.append(from_matvec(turn, centre + pose[3:] - turn @ brain))
        level = dose * (1 - np.exp(-(start + duration / 2) / _UPTAKE_TIME_S))
        clean = level * resample(seen, Grid(_SHAPE, np.linalg.solve(positions[-1], grid.affine)))
        noise = smooth(rng.standard_normal(_SHAPE, np.float32), grid, 4)
        spread = _NOISE * np.sqrt((clean + 0.02 * level) * 300 / duration) / noise.std()
        frames.append((2e4 * (clean + spread * noise)).astype(np.float32))
    return SimulatedPet(frames, grid, positions)
