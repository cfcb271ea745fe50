"""A raw BOLD run to the template: slice timing, then one spatial interpolation for the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import ndimage

from neurofoci.imaging.grid import Array, Grid, Volume, unmask
from neurofoci.imaging.template import template_grid, template_mask
from neurofoci.motion import framewise_displacement
from neurofoci.parallel import thread_map
from neurofoci.preprocess.bold.raw_run import Run
from neurofoci.preprocess.fieldmaps.distortion import Distortion
from neurofoci.preprocess.registration.bias_field import EPI_MM, bias_field, without_bias
from neurofoci.preprocess.registration.coregistration import Coregistration, Rivals, coregister
from neurofoci.preprocess.registration.greedy import SQUARED_DIFFERENCE
from neurofoci.preprocess.registration.head import Normalised
from neurofoci.preprocess.registration.itk import mapped_points, pull, voxel_centres
from neurofoci.preprocess.registration.morphology import foreground, largest_part
from neurofoci.preprocess.registration.realignment import Motion, estimate_motion
from neurofoci.progress import track

_MOTION_FWHM_MM = 5
_SAMPLED_VOLUMES = 20
_LEAST_SIGNAL = 0.3  # of the brain's median
_DULL_SCORE, _CLEAR_GAIN = 0.4, 0.1  # a usual run scores 0.5 to 0.7
_HEADROOM = 8  # over the mean's brightest voxels: for volumes that are not steady, and for spikes


@dataclass(frozen=True, eq=False)
class RegisteredRun:
    """`reference` is the run's mean on the template, and `mask` the brain that has signal."""

    run: Run
    motion: Motion
    distortion: Distortion | None
    coregistration: Coregistration
    reference: Volume
    mask: Array

    def frames(self, n_jobs: int = 1) -> Iterator[Array]:
        """Each volume on the template by cubic splines, with zeros outside the mask."""
        points = mapped_points(self.coregistration.to_template, self.reference.grid)[self.mask]
        offsets, stretch = self.distortion.at(points) if self.distortion else (0, 1)

        def resampled(index: int) -> Array:
            values = self.motion.sample(index, self.run.timed(index), points, 3, offsets)
            return unmask(values * stretch, self.mask)

        return thread_map(resampled, track(range(len(self.run.frames)), "resampling"), n_jobs)

    def peak(self) -> float:
        """A value that no brain signal of `frames` exceeds."""
        typical = self.run.frames[_sampled(self.run)[-1]]
        return _HEADROOM * float(np.percentile(np.abs(typical), 99.9))

    def confounds(self) -> pd.DataFrame:
        """Motion, and the volumes that are not steady or blank, under fMRIPrep's column names."""
        table = self.motion.table()
        table["framewise_displacement"] = framewise_displacement(table.to_numpy())
        table.loc[0, "framewise_displacement"] = np.nan
        flagged = {"non_steady_state": range(self.run.n_dummy), "motion": self.run.blank}
        flags = {
            f"{cause}_outlier{number:02d}": (table.index == index).astype(int)
            for cause, indices in flagged.items()
            for number, index in enumerate(indices)
        }
        return table.join(pd.DataFrame(flags, table.index))


def realign(run: Run) -> tuple[Motion, Volume]:
    """The head's motion, and the mean of some realigned volumes."""
    sampled = _sampled(run)
    frames = run.without_gaps
    typical = _most_typical(frames, sampled)
    motion = estimate_motion(frames, run.grid, typical, SQUARED_DIFFERENCE, _MOTION_FWHM_MM)
    return motion, motion.average(frames, sampled, np.full(len(sampled), 1 / len(sampled)))


def flattened(mean: Volume, distortion: Distortion | None = None) -> Volume:
    """An EPI without the coil's bias, which is not to be confused with piled-up signal."""
    true = distortion.undone(mean) if distortion else mean
    return without_bias(mean, bias_field(true, foreground(true), EPI_MM))


def register_run(
    run: Run, motion: Motion, flat: Volume, distortion: Distortion | None, person: Normalised | None
) -> RegisteredRun:
    """Find the way to the template from the `flattened` mean, through the T1w if there is one."""
    true = distortion.undone(flat) if distortion else flat
    coregistration = _coregistered(flat, distortion, person)
    if coregistration.quality.score < _DULL_SCORE:
        by_first = _coregistered(
            flattened(_first_volume(run, motion), distortion), distortion, person
        )
        if by_first.quality.score > coregistration.quality.score + _CLEAR_GAIN:
            coregistration = by_first
    grid = template_grid(output_voxel_mm(run.grid))
    reference = pull(true, coregistration.to_template, grid)
    brain = template_mask(grid)
    points = mapped_points(coregistration.to_template, grid)[brain]
    offsets = distortion.at(points)[0] if distortion else 0
    covered = unmask(motion.seen(points, offsets), brain)
    bright = covered & (reference > _LEAST_SIGNAL * np.median(true.data[foreground(true)]))
    mask = ndimage.binary_fill_holes(largest_part(bright)) & covered
    return RegisteredRun(run, motion, distortion, coregistration, Volume(reference, grid), mask)


def _coregistered(
    flat: Volume, distortion: Distortion | None, person: Normalised | None
) -> Coregistration:
    if not distortion:
        return coregister(flat, person, 0)
    rivals = Rivals(flat, distortion.reversed().undone(flat))
    return coregister(distortion.undone(flat), person, 0, rivals)


def _first_volume(run: Run, motion: Motion) -> Volume:
    """Realigned. In a fast run, only the volumes before the steady state show the tissues apart.

    It is moved as the first steady volume is, since its other contrast misleads its own motion.
    """
    steady = int(_sampled(run)[0])
    return Volume(motion.sample(steady, run.without_gaps[0], voxel_centres(run.grid)), run.grid)


def output_voxel_mm(grid: Grid) -> float:
    """Cubes of about the run's own voxel volume, in steps of 0.5 mm from 2 to 4."""
    return float(np.clip(round(2 * np.cbrt(grid.voxel_volume_mm3)) / 2, 2, 4))


def _sampled(run: Run) -> Array:
    """Steady volumes with signal, spread over the run."""
    usable = np.setdiff1d(np.arange(run.n_dummy, len(run.frames)), run.blank)
    return usable[np.unique(np.linspace(0, len(usable) - 1, _SAMPLED_VOLUMES, dtype=int))]


def _most_typical(frames: Sequence[Array], indices: Array) -> int:
    """The volume nearest the median, and so neither a spike nor caught in mid-movement."""
    stack = np.array([frames[index][::2, ::2] for index in indices])
    return int(indices[np.abs(stack - np.median(stack, axis=0)).sum(axis=(1, 2, 3)).argmin()])
