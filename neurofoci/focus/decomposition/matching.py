"""Whether time courses from elsewhere are a decomposition of this very run."""

import numpy as np

from neurofoci.focus.preparation import PreparedRun
from neurofoci.imaging.grid import Array

_ENOUGH_VOXELS = 10_000
_MIN_DIMENSIONS = 20
_MIN_SHARE = 1 / 3


def belongs_to(mixing: Array, run: PreparedRun) -> bool:
    """A run's own components lie among its leading principal ones, and stop doing so if shifted.

    Each course is compared with all its circular shifts, which have the same spectrum. One from
    another run beats 95% of them once in twenty times; a third of the courses must.
    """
    series = run.series[:, :: max(run.series.shape[1] // _ENOUGH_VOXELS, 1)]
    series = series / np.linalg.norm(series, axis=0).clip(1e-30)
    n_leading = min(max(mixing.shape[1], _MIN_DIMENSIONS), len(series) // 2)
    leading = np.linalg.eigh(series @ series.T)[1][:, -n_leading:]
    courses = mixing - run.drift @ (run.drift.T @ mixing)
    spectra, n_own = np.fft.rfft(leading, axis=0), 0
    for course in np.fft.rfft(courses, axis=0).T:
        inside = (np.fft.irfft(spectra * course.conj()[:, None], len(series), 0) ** 2).sum(axis=1)
        n_own += inside[0] > np.quantile(inside[1:], 0.95)
    return bool(n_own >= _MIN_SHARE * mixing.shape[1])
