"""A static or dynamic PET scan to one image on the template, in one interpolation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.template import template_mask
from neurofoci.preprocess.pet.frame_weights import FrameWeights
from neurofoci.preprocess.raw_images import read_volumes
from neurofoci.preprocess.registration.coregistration import Coregistration, coregister
from neurofoci.preprocess.registration.greedy import LOCAL_CORRELATION
from neurofoci.preprocess.registration.head import Normalised
from neurofoci.preprocess.registration.itk import mapped_points
from neurofoci.preprocess.registration.morphology import foreground
from neurofoci.preprocess.registration.realignment import Motion, estimate_motion
from neurofoci.preprocess.registration.regridding import blurred, box_around, coarsened, regrid

_ARRIVAL_S = 60  # by then a tracer has reached the head

_MOTION_FWHM_MM = 8  # short frames are noisy
_RESOLUTION_MM = 5  # of a usual scanner
_MARGIN_MM = 70  # holds the whole head, even if only its deep nuclei are bright


@dataclass(frozen=True, eq=False)
class RegisteredPet:
    """`static` keeps the scan's units. `mask` is the brain within the field of view."""

    static: Volume
    mask: Array
    motion: Motion
    coregistration: Coregistration


def register_pet(
    frames: Sequence[Array], weights: Array, grid: Grid, person: Normalised | None, output: Grid
) -> RegisteredPet:
    """Realign the frames, and sum them with `weights` on the template grid `output`."""
    frames, grid = _around_head(frames, weights, grid)
    counts = np.round(weights * [frame.any() for frame in frames], 6)
    longest = len(frames) - 1 - int(counts[::-1].argmax())
    motion = estimate_motion(frames, grid, longest, LOCAL_CORRELATION, _MOTION_FWHM_MM)
    mean = motion.average(frames, np.arange(len(frames)), weights)
    coregistration = coregister(mean, person, _RESOLUTION_MM)
    points = mapped_points(coregistration.to_template, output)
    static = np.zeros(output.shape, np.float32)
    for index, (frame, weight) in enumerate(zip(frames, weights, strict=True)):
        if grid.voxel_sizes_mm.min() < 0.75 * output.voxel_sizes_mm.min():
            frame = blurred(Volume(frame, grid), output.voxel_sizes_mm.min()).data
        static += weight * motion.sample(index, frame, points)
    seen = motion.seen(points)
    mask = template_mask(output) & seen
    return RegisteredPet(Volume(static * seen, output), mask, motion, coregistration)


def _around_head(frames: Sequence[Array], weights: Array, grid: Grid) -> tuple[list[Array], Grid]:
    """A body scanner's field of view is mostly air, which would take most of the time."""
    mean = sum(np.float32(weight) * frame for weight, frame in zip(weights, frames, strict=True))
    small = coarsened(Volume(np.asarray(mean), grid), _MOTION_FWHM_MM)
    head = regrid(Volume(foreground(small), small.grid), grid) > 0.5
    box, inner = box_around(head, grid, (_MARGIN_MM / grid.voxel_sizes_mm).astype(int))
    return [frame[box] for frame in frames], inner


def read_pet_frames(path: str | Path, chosen: FrameWeights) -> list[Array]:
    """The frames that are used. Only one that ends around the injection may be empty."""
    frames = read_volumes(path, chosen.used.tolist())
    starts_late = not chosen.window_s or chosen.window_s[0] > _ARRIVAL_S
    has_signal = np.array([frame.any() for frame in frames])
    lost = ~has_signal & (starts_late | np.logical_or.accumulate(has_signal))
    if lost.any():
        raise InputError(
            f"{path}: frame {chosen.used[lost.argmax()] + 1} is empty, and would darken the mean. "
            "Convert it again, or choose a --pet-window without that frame."
        )
    return frames
