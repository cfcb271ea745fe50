"""Whether time courses from elsewhere are a decomposition of this very run."""

from collections.abc import Sequence

import numpy as np

from neurofoci.focus.preparation import PreparedRun
from neurofoci.focus.timecourses.spectra import standardise
from neurofoci.imaging.grid import Array

_ENOUGH_VOXELS = 10_000
_MIN_DIMENSIONS = 20
_MIN_SHARE = 1 / 3
# The median correlation of each component with its best match in another decomposition. It was at
# most 0.36 between runs of one person, 0.61 for one run processed in two ways, and 0.96 for copies.
_SAME_ACQUISITION = 0.5
_MOST_TRIMMED = 12  # volumes that one version of a run may lack at its start
_SAME_COMPONENT = 0.7
_LATERAL_MM = 12.0  # a peak nearer to the midline tells no side


def acquisitions(mixings: Sequence[Array]) -> list[int]:
    """For each run's time courses, the index of the first run that is the same acquisition.

    A copied file, another reconstruction, or another pipeline's version is no new evidence.
    """
    firsts: list[int] = []
    for index, mixing in enumerate(mixings):
        same = (firsts[other] for other in range(index) if _is_same(mixings[other], mixing))
        firsts.append(next(same, index))
    return firsts


def is_mirrored(first: Array, second: Array, first_x_mm: Array, second_x_mm: Array) -> bool:
    """Whether the matching components of one acquisition's two versions lie on opposite sides."""
    rows, columns = np.nonzero(_correlations(first, second) > _SAME_COMPONENT)
    products = first_x_mm[rows] * second_x_mm[columns]
    n_opposite = np.sum(products < -(_LATERAL_MM**2))
    n_alike = np.sum(products > _LATERAL_MM**2)
    return bool(n_opposite >= 3 and n_opposite > 2 * n_alike)


def _is_same(first: Array, second: Array) -> bool:
    if abs(len(first) - len(second)) > _MOST_TRIMMED:
        return False
    fewer, more = sorted((first, second), key=lambda mixing: mixing.shape[1])
    return bool(np.median(_correlations(fewer, more).max(axis=1)) > _SAME_ACQUISITION)


def _correlations(first: Array, second: Array) -> Array:
    n_volumes = min(len(first), len(second))
    return np.abs(standardise(first[-n_volumes:]).T @ standardise(second[-n_volumes:])) / n_volumes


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
    spectra = np.fft.rfft(leading, axis=0)
    n_own = 0
    for spectrum in np.fft.rfft(courses, axis=0).T:
        products = np.fft.irfft(spectra * spectrum.conj()[:, None], len(series), axis=0)
        explained = (products**2).sum(axis=1)  # at each shift, from none onwards
        if explained[0] > np.quantile(explained[1:], 0.95):
            n_own += 1
    return bool(n_own >= _MIN_SHARE * mixing.shape[1])
