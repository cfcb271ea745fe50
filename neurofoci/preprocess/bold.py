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
from neurofoci.preprocess.anatomy import Normalised
from neurofoci.preprocess.bias import bias_field, without_bias
from neurofoci.preprocess.coregistration import Coregistration, coregister
from neurofoci.preprocess.greedy import SQUARED_DIFFERENCE
from neurofoci.preprocess.itk import mapped_points, pull
from neurofoci.preprocess.morphology import foreground, largest_part
from neurofoci.preprocess.motion import Motion, estimate_motion
from neurofoci.preprocess.timing import at_middle_time
from neurofoci.progress import track

_MOTION_FWHM_MM = 5
_SAMPLED_VOLUMES = 20
_LEAST_SIGNAL = 0.3  # of the brain's median


@dataclass(frozen=True, eq=False)
class Run:
    """All volumes of a run. The first `n_dummy` are not steady; see `timing.slice_times`."""

    frames: Sequence[Array]
    grid: Grid
    tr_s: float
    n_dummy: int = 0
    slice_times_s: Array | None = None

    def timed(self, index: int) -> Array:
        """One volume, corrected for slice timing without the help of non-steady ones."""
        if self.slice_times_s is None or index < self.n_dummy:
            return self.frames[index]
        steady = self.frames[self.n_dummy :]
        return at_middle_time(steady, index - self.n_dummy, self.slice_times_s, self.tr_s)


@dataclass(frozen=True, eq=False)
class RegisteredRun:
    """`reference` is the run's mean on the template, and `mask` the brain that has signal."""

    run: Run
    motion: Motion
    coregistration: Coregistration
    reference: Volume
    mask: Array

    def frames(self, n_jobs: int = 1) -> Iterator[Array]:
        """Each volume on the template by cubic splines, with zeros outside the mask."""
        points = mapped_points(self.coregistration.to_template, self.reference.grid)[self.mask]

        def resampled(index: int) -> Array:
            return unmask(self.motion.sample(index, self.run.timed(index), points, 3), self.mask)

        return thread_map(resampled, track(range(len(self.run.frames)), "resampling"), n_jobs)

    def confounds(self) -> pd.DataFrame:
        """Motion and non-steady volumes, under fMRIPrep's column names."""
        table = self.motion.table()
        table["framewise_displacement"] = framewise_displacement(table.to_numpy())
        table.loc[0, "framewise_displacement"] = np.nan
        for index in range(self.run.n_dummy):
            table[f"non_steady_state_outlier{index:02d}"] = (table.index == index).astype(int)
        return table


def register_run(run: Run, person: Normalised | None) -> RegisteredRun:
    """Estimate motion, and the way to the template through the person's T1w if there is one."""
    sampled = np.unique(np.linspace(run.n_dummy, len(run.frames) - 1, _SAMPLED_VOLUMES, dtype=int))
    typical = _most_typical(run.frames, sampled)
    motion = estimate_motion(run.frames, run.grid, typical, SQUARED_DIFFERENCE, _MOTION_FWHM_MM)
    mean = motion.average(run.frames, sampled, np.full(len(sampled), 1 / len(sampled)))
    flat = flattened(mean)
    coregistration = coregister(flat, person, 0)
    grid = template_grid(output_voxel_mm(run.grid))
    reference = pull(flat, coregistration.to_template, grid)
    covered = template_mask(grid) & motion.seen(mapped_points(coregistration.to_template, grid))
    bright = covered & (reference > _LEAST_SIGNAL * np.median(flat.data[foreground(flat)]))
    mask = ndimage.binary_fill_holes(largest_part(bright)) & covered
    return RegisteredRun(run, motion, coregistration, Volume(reference, grid), mask)


def flattened(mean: Volume) -> Volume:
    """An EPI without the coil's bias."""
    return without_bias(mean, bias_field(mean, foreground(mean)))


def output_voxel_mm(grid: Grid) -> float:
    """Cubes of about the run's own voxel volume, in steps of 0.5 mm from 2 to 4."""
    return float(np.clip(round(2 * np.cbrt(grid.voxel_volume_mm3)) / 2, 2, 4))


def _most_typical(frames: Sequence[Array], indices: Array) -> int:
    """The volume nearest the median, and so neither a spike nor caught in mid-movement."""
    stack = np.array([frames[index][::2, ::2] for index in indices])
    return int(indices[np.abs(stack - np.median(stack, axis=0)).sum(axis=(1, 2, 3)).argmin()])
