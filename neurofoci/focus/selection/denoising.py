"""The run without its artefacts."""

import numpy as np

from neurofoci.focus.preparation import HIGH_PASS_S, voxel_blocks
from neurofoci.focus.timecourses.spectra import drift_basis
from neurofoci.imaging.grid import Array


def remove_artefacts(series: Array, mixing: Array, is_artefact: Array, tr_s: float) -> None:
    """Subtract, in place, what only the artefacts explain of each voxel (a column of `series`).

    All time courses are fitted together, so variance shared with a kept component stays. So do
    each voxel's mean and drift.
    """
    design = np.column_stack([mixing, drift_basis(len(series), tr_s, HIGH_PASS_S)])
    artefacts = np.flatnonzero(is_artefact)
    unmixing = np.linalg.pinv(design, rcond=1e-6)[artefacts].astype(np.float32)
    courses = mixing[:, artefacts].astype(np.float32)
    for block in voxel_blocks(series.shape[1]):
        series[:, block] -= courses @ (unmixing @ series[:, block])
