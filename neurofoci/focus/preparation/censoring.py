"""Volumes that hold no brain signal, or that a jolt has ruined, and how they are bridged."""

import numpy as np
from scipy import ndimage

from neurofoci.imaging.grid import Array
from neurofoci.motion import framewise_displacement

MAX_DISPLACEMENT_MM = 0.9  # the limit that Siegel et al. (2014) found best for task fMRI
MAX_CHANGE = 2.0  # times the change between quiet volumes; calm real runs stay under 1.7
_MIN_STRETCH_S = 10.0  # a shorter one between two censored volumes is part of the same movement
_MAX_BRIDGE_S = 8.0  # a longer gap could hide a whole response
_BLANK = 0.5  # of the usual intensity
_LOST = 0.05  # of the voxels, not finite in this volume alone
_SAMPLE = 3000  # voxels


def blank_volumes(series: Array) -> Array:
    """Which rows are dark, constant or not finite, as when the scanner or a converter drops one."""
    sample = _sample(series)
    lost = (~np.isfinite(sample)).mean(axis=1)
    sample = np.where(np.isfinite(sample), sample, 0)
    blank = (lost > lost.min() + _LOST) | (np.ptp(sample, axis=1) == 0)
    if np.mean(sample < 0) < 0.2:  # a demeaned run has no intensity to go by
        level = sample.mean(axis=1)
        blank |= level < _BLANK * np.quantile(level, 0.9)
    return blank & ~blank.all()


def volume_change(series: Array, blank: Array) -> Array:
    """A robust DVARS: the typical voxel's change before each volume, over that of quiet volumes.

    What all voxels share is left out, so that a generalised discharge does not count as a jolt.
    """
    steps = np.diff(_sample(series)[~blank], axis=0)
    steps /= np.maximum(np.median(np.abs(steps), axis=0), 1e-30)
    sizes = np.median(np.abs(steps - np.median(steps, axis=1, keepdims=True)), axis=1)
    change = np.ones(len(series))
    change[np.flatnonzero(~blank)[1:]] = sizes / max(np.quantile(sizes, 0.2), 1e-30)
    return change


def censored_volumes(blank: Array, change: Array, motion: Array | None, tr_s: float) -> Array:
    """The blank volumes, those after a jolt, and short stretches that these cut off."""
    jolted = change > MAX_CHANGE
    if motion is not None:
        jolted[~blank] |= framewise_displacement(motion[~blank]) > MAX_DISPLACEMENT_MM
    censored = blank | jolted
    return censored | (_lengths(~censored) * tr_s < _MIN_STRETCH_S) & censored.any()


def bridge(series: Array, censored: Array) -> None:
    """Replace the censored rows, in place, by a straight line between their good neighbours."""
    good = np.flatnonzero(~censored)
    for row in np.flatnonzero(censored):
        position = np.interp(row, good, np.arange(len(good)))
        before, after, share = good[int(position)], good[int(np.ceil(position))], position % 1
        series[row] = (1 - share) * series[before] + share * series[after]


def outside_long_gaps(censored: Array, tr_s: float) -> Array:
    """The volumes in which events are sought. A long bridge would pass for a quiet baseline."""
    return _lengths(censored) * tr_s <= _MAX_BRIDGE_S


def _lengths(flags: Array) -> Array:
    """For each flagged volume, how many in a row are flagged; 0 for the others."""
    stretches, _ = ndimage.label(flags)
    return np.bincount(stretches)[stretches] * flags


def _sample(series: Array) -> Array:
    return series[:, :: max(series.shape[1] // _SAMPLE, 1)]
