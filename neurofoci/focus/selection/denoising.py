"""The run without its artefacts."""

import numpy as np

from neurofoci.focus.preparation import HIGH_PASS_S, voxel_blocks
from neurofoci.focus.preparation.censoring import bridge
from neurofoci.focus.timecourses.spectra import drift_basis
from neurofoci.imaging.grid import Array

_CHANCE_T = 2.0


def remove_artefacts(
    series: Array, mixing: Array, is_artefact: Array, tr_s: float, censored: Array
) -> None:
    """Subtract, in place, what only the artefacts explain of each voxel (a column of `series`).

    All time courses are fitted together, so variance shared with a kept component stays. So do
    each voxel's mean and drift. Censored volumes count in no fit, and are interpolated.

    Any time course fits some of a voxel's signal by chance. So each weight is shrunk by the
    non-negative garrotte: to nothing where its t value is within chance, and hardly at all where
    the artefact is strong.
    """
    design = np.column_stack([mixing, drift_basis(len(series), tr_s, HIGH_PASS_S)])
    good, artefacts = ~censored, np.flatnonzero(is_artefact)
    unmixing = np.linalg.pinv(design[good], rcond=1e-6)
    n_free = max(good.sum() - round(np.vdot(unmixing.T, design[good])), 1)
    variances = np.square(unmixing[artefacts]).sum(axis=1, keepdims=True).astype(np.float32)
    design, unmixing = design.astype(np.float32), unmixing.astype(np.float32)
    for block in voxel_blocks(series.shape[1]):
        values = series[good, block]
        values -= values.mean(axis=0)
        weights = unmixing @ values
        noise = np.square(values - design[good] @ weights).sum(axis=0) / n_free
        weights = weights[artefacts]
        weights *= np.maximum(1 - _CHANCE_T**2 * variances * noise / (weights**2 + 1e-30), 0)
        series[:, block] -= design[:, artefacts] @ weights
    bridge(series, censored)
