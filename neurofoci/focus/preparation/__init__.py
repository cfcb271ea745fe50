"""From a template-space run to the matrix that is decomposed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from neurofoci.confounds import count_unsteady
from neurofoci.errors import InputError
from neurofoci.focus.preparation import censoring
from neurofoci.focus.timecourses.spectra import drift_basis, standardise
from neurofoci.imaging.grid import Array, Grid, unmask
from neurofoci.imaging.masks import read_mask_on
from neurofoci.imaging.nifti import Source, read_frames, read_header
from neurofoci.imaging.smoothing import MaskedSmoother
from neurofoci.imaging.template import template_mask
from neurofoci.parallel import thread_map
from neurofoci.tables import parse_number

FWHM_MM = 6.0
HIGH_PASS_S = 128.0
MIN_VOLUMES, MAX_VOLUMES = 10, 5000
MIN_VOXELS = 200
TR_RANGE_S = (0.05, 20.0)
_BLOCK = 8192
_AIR = 0.15  # of the brain's median intensity


@dataclass(frozen=True, eq=False)
class PreparedRun:
    """High-passed and smoothed, in the input's units.

    Attributes
    ----------
    series : float32, shape (n_volumes, n_voxels), the voxels in the order of `data[mask]`.
    mean : each voxel's mean before filtering and smoothing.
    censored : which volumes were replaced by interpolation.
    change : the `volume_change` before they were.
    """

    series: Array
    mean: Array
    mask: Array
    grid: Grid
    tr_s: float
    censored: Array
    change: Array

    @property
    def searched(self) -> Array:
        """Which volumes are decomposed and searched for events: all but the long gaps."""
        return censoring.outside_long_gaps(self.censored, self.tr_s)

    @property
    def drift(self) -> Array:
        """The orthonormal time courses that the high-pass filter removed."""
        return drift_basis(len(self.series), self.tr_s, HIGH_PASS_S)


def high_passed(courses: Array, tr_s: float) -> Array:
    """Time courses filtered as a prepared run is, and standardised."""
    drift = drift_basis(len(courses), tr_s, HIGH_PASS_S)
    return standardise(courses - drift @ (drift.T @ courses))


def voxel_blocks(n_voxels: int) -> list[slice]:
    return [slice(start, start + _BLOCK) for start in range(0, n_voxels, _BLOCK)]


def stored_positions(mask: Array, grid: Grid) -> Array:
    """Where each voxel of `data[mask]` lies in a file's volume.

    Going by these is quicker than masking an array that is in the file's order.
    """
    return grid.to_ras(np.arange(mask.size).reshape(grid.stored_shape, order="F"))[mask]


def read_series(path: Source, mask: Array, n_skipped: int = 0) -> Array:
    """The voxels of `mask` in every volume after the first `n_skipped`, a row per volume."""
    header = read_header(path)
    positions = stored_positions(mask, header.grid)
    series = np.empty((header.n_volumes - n_skipped, len(positions)), np.float32)
    for row, frame in enumerate(islice(read_frames(path), n_skipped, None)):
        series[row] = header.grid.to_stored(frame).ravel("F")[positions]
    return series


def usable_voxels(series: Array, drop_air: bool) -> Array:
    """Which columns are finite and vary; with `drop_air`, also bright enough to be tissue."""
    with np.errstate(invalid="ignore"):
        spread = series.max(axis=0) - series.min(axis=0)
        usable = np.isfinite(spread) & (spread > 0)
        if drop_air and usable.any():
            mean = series.mean(axis=0)
            typical = np.median(mean[usable])
            if typical > np.median(spread[usable]):  # a demeaned run has no intensity to go by
                usable &= mean > _AIR * typical
    return usable


def keep_voxels(series: Array, keep: Array) -> Array:
    """`series[:, keep]` in the memory of `series`, which is overwritten."""
    if keep.all():
        return series
    kept = series.reshape(-1)[: len(series) * keep.sum()].reshape(len(series), -1)
    for row, volume in enumerate(series):
        kept[row] = volume[keep]
    return kept


def prepare(
    series: Array,
    mask: Array,
    grid: Grid,
    tr_s: float,
    fwhm_mm: float = FWHM_MM,
    n_jobs: int = 1,
    motion: Array | None = None,
    blank: Array | None = None,
    censored: Array | None = None,
) -> PreparedRun:
    """Smooth, censor and filter finite float32 voxels, in place: a long run is held only once.

    `blank` flags volumes that held no signal. If censoring would leave too few volumes to
    decompose, only those are censored, and the quality gate sees the rest. Given `censored`, no
    others are sought.
    """
    blank = np.zeros(len(series), bool) if blank is None else blank
    mean, smoother = series.mean(axis=0, dtype=float), MaskedSmoother(mask, grid, fwhm_mm)
    series -= mean.astype(np.float32)
    for row, volume in enumerate(thread_map(smoother, series, n_jobs)):
        series[row] = volume
    change = censoring.volume_change(series, blank)
    if censored is None:
        censored = censoring.censored_volumes(blank, change, motion, tr_s)
    if np.sum(~censored) < MIN_VOLUMES:
        censored = blank
    censoring.bridge(series, censored)
    run = PreparedRun(series, mean, mask, grid, tr_s, censored, change)
    drift = run.drift.astype(np.float32)
    for block in voxel_blocks(series.shape[1]):
        series[:, block] -= drift @ (drift.T @ series[:, block])
    return run


def load_run(
    path: Source,
    tr_s: float,
    mask_path: Source | None = None,
    n_dummy: int | None = None,
    fwhm_mm: float = FWHM_MM,
    n_jobs: int = 1,
    unfiltered_path: Path | None = None,
    motion: Array | None = None,
    censored_volumes: Sequence[int] | None = None,
) -> tuple[PreparedRun, dict[str, Any]]:
    """Read and prepare a run; the record says what was left out.

    Without `n_dummy`, volumes before the steady state are recognised by their brightness.
    `unfiltered_path` gets the analysed voxels and volumes as they were read, as a .npy file.
    `motion` has a row for each volume of the file. `censored_volumes` repeats the censoring of an
    earlier record.
    """
    header = read_header(path)
    grid, mask = header.grid, _search_mask(header.grid, mask_path)
    require_length(path, header.n_volumes - (n_dummy or 0))
    series = read_series(path, mask, n_dummy or 0)
    blank = censoring.blank_volumes(series)
    censoring.bridge(series, blank)
    usable = usable_voxels(series, drop_air=mask_path is None)
    if usable.sum() < MIN_VOXELS:
        raise InputError(
            f"{path}: only {usable.sum()} voxels of {mask_path or 'the template brain'} hold a "
            "finite signal that varies. Check that the mask is not empty, and that the run is in "
            "the same template space."
        )
    series = keep_voxels(series, usable)
    if n_dummy is None:
        n_dummy = count_unsteady(series)
        series, blank = series[n_dummy:], blank[n_dummy:]
    require_length(path, int(np.sum(~blank)))
    if unfiltered_path:
        np.save(unfiltered_path, series)
    motion = None if motion is None else motion[n_dummy:]
    volumes = n_dummy + np.arange(len(series))
    censored = None if censored_volumes is None else np.isin(volumes, censored_volumes)
    mask = unmask(usable, mask)
    run = prepare(series, mask, grid, tr_s, fwhm_mm, n_jobs, motion, blank, censored)
    record = {
        "tr_s": tr_s,
        "n_dummy": n_dummy,
        "censored_volumes": volumes[run.censored].tolist(),
        "n_voxels": int(usable.sum()),
        "n_voxels_left_out": int((~usable).sum()),
        "high_pass_s": HIGH_PASS_S,
        "fwhm_mm": fwhm_mm,
    }
    return run, record


def _search_mask(grid: Grid, mask_path: Source | None) -> Array:
    """The given mask, or else the template's brain and a voxel more."""
    if mask_path is None:
        return ndimage.binary_dilation(template_mask(grid))
    return read_mask_on(mask_path, grid)


def require_length(path: Source, n_volumes: int) -> None:
    if n_volumes < MIN_VOLUMES:
        raise InputError(
            f"{path}: it has only {max(n_volumes, 0)} volumes to analyse, and ICA needs at "
            f"least {MIN_VOLUMES}. Check --dummy-scans; if the run was aborted, leave it out."
        )
    if n_volumes > MAX_VOLUMES:
        raise InputError(
            f"{path}: its {n_volumes:,} volumes are past the limit of {MAX_VOLUMES:,} for focus. "
            "Split it into shorter runs."
        )


def require_tr(path: Source, stated: object, fix: str) -> float:
    """The repetition time in seconds, from a number or from text with a decimal comma."""
    tr_s = round(parse_number(str(stated)) or 0, 6)
    if not TR_RANGE_S[0] <= tr_s <= TR_RANGE_S[1]:
        raise InputError(f"{path}: its repetition time is {stated or 'not given'}. {fix}")
    return tr_s
