"""The echoes of a multi-echo run, combined into one series."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid
from neurofoci.imaging.nifti import read_header
from neurofoci.imaging.smoothing import smooth

_FWHM_MM = 6  # the weights stay put while the head moves, so they must have no sharp edges


def check_echoes(paths: Sequence[str | Path]) -> None:
    first, *others = (read_header(path) for path in paths)
    for path, header in zip(paths[1:], others, strict=True):
        if header.n_volumes != first.n_volumes or not header.grid.matches(first.grid):
            raise InputError(
                f"{path}: its grid or number of volumes differs from that of {paths[0]}. Give the "
                "echoes of one run as they were acquired."
            )


def echo_weights(means: Sequence[Array], echo_times: Sequence[float], grid: Grid) -> Array:
    """A weight for each echo and voxel, summing to 1 over the echoes.

    BOLD contrast goes with TE × exp(−TE / T2*) (Posse et al. 1999). An echo's mean image stands
    for the exponential, so there is no T2* fit to fail.
    """
    signals = np.clip([smooth(mean, grid, _FWHM_MM) for mean in means], 1e-6, None)
    contrasts = np.array(echo_times, np.float32)[:, None, None, None] * signals
    return contrasts / contrasts.sum(axis=0)
