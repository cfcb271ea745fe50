"""Two T1w images of one person, brought together so that one warp to the template serves both.

Each step treats the two alike. Resampling only one of them would blur it alone, and that would
look like change.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk
from nibabel.affines import apply_affine, from_matvec
from scipy.linalg import polar
from scipy.spatial.transform import Rotation

from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.preprocess.registration.bias_field import bias_field, gain_on, robust_smooth
from neurofoci.preprocess.registration.greedy import RIGID, Target, Warp, align, deform
from neurofoci.preprocess.registration.head import WORKING_MM, Anatomy, Normalised
from neurofoci.preprocess.registration.itk import (
    field_of_view,
    linear,
    linear_part,
    pull,
    scaled_field,
)
from neurofoci.preprocess.registration.morphology import dilate
from neurofoci.preprocess.registration.quality_control import (
    PAIR_MINIMUM,
    RegistrationQuality,
    detail_correlation,
    judged,
)
from neurofoci.preprocess.registration.regridding import blurred, coarsened, pull_smooth, regrid

_MARGIN_MM = 12  # room around the brain for a warp's local correlation
_RIGID_MM = 3


@dataclass(frozen=True, eq=False)
class Session:
    """A T1w on its own grid, with the pair's mask and shading.

    `matrix` takes the midway space's RAS+ points to its own, and `head` is the image there.
    """

    anatomy: Anatomy
    matrix: Array
    head: Array


@dataclass(frozen=True, eq=False)
class Pair:
    """`midway` is the mean of both sessions, and `start` an affine from the template to it."""

    sessions: list[Session]
    midway: Anatomy
    start: Array
    quality: RegistrationQuality

    def local_warps(self) -> list[Warp]:
        """Each session onto the midway image, by half of the deformation between the two."""
        grid = self.midway.t1w.grid
        near = dilate(self.midway.mask, grid, 4)
        if self.midway.lesion:
            near &= ~dilate(self.midway.lesion.data, grid, 4)
        first, second = (session.head for session in self.sessions)

        def deformation(fixed: Array, moving: Array) -> sitk.Image:
            target = Target(fixed, near, grid)
            return deform(target, Volume(moving, grid), np.eye(4), "10x10", (2.0, 0.8)).field

        twice = deformation(first, second) - deformation(second, first)
        return [
            Warp(scaled_field(twice, share), session.matrix)
            for share, session in zip((-0.25, 0.25), self.sessions, strict=True)
        ]


def register_pair(people: Sequence[Normalised], raw: Sequence[Volume]) -> Pair:
    """Align two sessions rigidly in the space halfway between them.

    Their own results give the start and the masks. The images come from the `raw` ones, on the
    same grids, since two separate corrections for bias would differ by a few percent.
    """
    matrices = _halves(_between(*people))
    grid = _midway_grid(people, matrices)
    transforms = [linear(matrix) for matrix in matrices]
    mask, lesion = _shared_masks([person.anatomy for person in people], transforms, grid)
    healthy = mask & ~lesion.data if lesion else mask
    heads = [
        pull(blurred(t1w, WORKING_MM), transform, grid)
        for t1w, transform in zip(raw, transforms, strict=True)
    ]
    gains = _gains(heads, healthy, grid)
    heads = [head / gain for head, gain in zip(heads, gains, strict=True)]
    midway = Anatomy(Volume(np.mean(heads, axis=0), grid), mask, lesion)
    sessions = []
    for person, t1w, matrix, gain, head in zip(people, raw, matrices, gains, heads, strict=True):
        # Each keeps its own lesion, or a stroke between the two would be no change.
        anatomy = _session_anatomy(t1w, matrix, midway, gain)
        sessions.append(Session(replace(anatomy, lesion=person.anatomy.lesion), matrix, head))
    starts = np.linalg.solve(matrices, [linear_part(person.transform) for person in people])
    score = detail_correlation(heads[0], heads[1], healthy, grid)
    return Pair(sessions, midway, starts.mean(axis=0), judged(score, PAIR_MINIMUM, matrices[0]))


def _between(first: Normalised, second: Normalised) -> Array:
    """From the first's points to the second's: the mean of a registration in each direction."""
    there, back = _rigid_fit(first, second), _rigid_fit(second, first)
    return there @ _halves(back @ there)[0]


def _rigid_fit(fixed: Normalised, moving: Normalised) -> Array:
    small = coarsened(fixed.anatomy.t1w, _RIGID_MM)
    brain = regrid(Volume(fixed.anatomy.mask, fixed.anatomy.t1w.grid), small.grid) > 0.5
    affine = linear_part(moving.transform) @ np.linalg.inv(linear_part(fixed.transform))
    turn, centre = polar(affine[:3, :3])[0], small.grid.coordinates_mm(brain).mean(axis=0)
    start = from_matvec(turn, apply_affine(affine, centre) - turn @ centre)
    target = Target(small.data, brain, small.grid)
    return align(target, blurred(moving.anatomy.t1w, _RIGID_MM), start, RIGID).matrix


def _halves(rigid: Array) -> tuple[Array, Array]:
    """Half of a rigid movement, backwards and forwards."""
    turn = Rotation.from_rotvec(Rotation.from_matrix(rigid[:3, :3]).as_rotvec() / 2).as_matrix()
    half = from_matvec(turn, np.linalg.solve(turn + np.eye(3), rigid[:3, 3]))
    return np.linalg.inv(half), half


def _midway_grid(people: Sequence[Normalised], matrices: Sequence[Array]) -> Grid:
    brains = []
    for person, matrix in zip(people, matrices, strict=True):
        brain_mm = person.anatomy.t1w.grid.coordinates_mm(person.anatomy.mask)
        brains.append(apply_affine(np.linalg.inv(matrix), brain_mm))
    points = np.concatenate(brains)
    low, high = points.min(axis=0) - _MARGIN_MM, points.max(axis=0) + _MARGIN_MM
    n_x, n_y, n_z = (int(size) + 1 for size in (high - low) / WORKING_MM)
    return Grid((n_x, n_y, n_z), from_matvec(WORKING_MM * np.eye(3), low))


def _shared_masks(
    anatomies: Sequence[Anatomy], transforms: Sequence[sitk.Transform], grid: Grid
) -> tuple[Array, Volume | None]:
    """What either session has as brain, if both imaged it; and what either has as a lesion."""
    imaged, brains, lesions = [], [], []
    for anatomy, transform in zip(anatomies, transforms, strict=True):
        imaged.append(field_of_view(anatomy.t1w.grid, transform, grid))
        brains.append(pull(Volume(anatomy.mask, anatomy.t1w.grid), transform, grid) > 0.5)
        if anatomy.lesion:
            lesions.append(pull(anatomy.lesion, transform, grid) > 0.25)
    lesion = Volume(np.any(lesions, axis=0), grid) if lesions else None
    return np.any(brains, axis=0) & np.all(imaged, axis=0), lesion


def _gains(heads: Sequence[Array], brain: Array, grid: Grid) -> list[Array]:
    """For each image, the bias of their mean times half of the smooth ratio between them."""
    bright = np.all([brain & (head > np.percentile(head[brain], 40)) for head in heads], axis=0)
    first, second = (np.log(head, where=bright, out=np.zeros_like(head)) for head in heads)
    log_ratio = np.full_like(first, np.median((first - second)[bright]))
    for _ in range(2):  # smoothing flattens a slope at the brain's edge; a second pass restores it
        log_ratio += robust_smooth(first - second - log_ratio, bright, grid)
    half = np.exp(log_ratio / 2)
    shared = gain_on(bias_field(Volume(heads[0] / half + heads[1] * half, grid), brain), grid)
    return [shared * half, shared / half]


def _session_anatomy(raw: Volume, matrix: Array, midway: Anatomy, gain: Array) -> Anatomy:
    def carried(data: Array) -> Array:
        return pull_smooth(Volume(data, midway.t1w.grid), linear(np.linalg.inv(matrix)), raw.grid)

    even = Volume(raw.data / np.exp(carried(np.log(gain))), raw.grid)
    return Anatomy(even, carried(midway.mask) > 0.5)
