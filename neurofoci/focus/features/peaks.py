"""The signal at a component's peak and at its second place, and how far each reaches."""

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.spatial.distance import cdist

from neurofoci.focus.features.spatial import PEAK_COLUMNS, SECOND_COLUMNS
from neurofoci.focus.maps import Components
from neurofoci.focus.preparation import FWHM_MM, PreparedRun
from neurofoci.imaging.grid import Array, bounding_box, unmask
from neurofoci.imaging.smoothing import MaskedSmoother

_REACH_MM = 32.0  # of the largest focus
_SUMMIT_MM = 10.0  # the amplitude peaks this close to where z does


def signal_name(component: int, is_second: bool = False) -> str:
    """A place's column among the signals."""
    return f"{'second' if is_second else 'peak'}_{component}"


def measure_peaks(
    run: PreparedRun, components: Components, table: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Columns to add to the `table` of features; and each place's signal, in the run's units.

    The columns are each place's volume above half of its peak, and its mean intensity. A run that
    has been demeaned has none, and so no percentages.
    """
    coordinates_mm = run.grid.coordinates_mm(run.mask)
    baseline = MaskedSmoother(run.mask, run.grid, FWHM_MM)(run.mean)
    has_baseline = np.median(baseline) > 10 * np.median(run.series[:, ::20].std(axis=0))
    scale = np.ones_like(baseline)
    if has_baseline:
        scale = np.maximum(baseline, 0.2 * np.median(baseline))  # or dropout would have the peak
    names = ["peak_half_mm3", "peak_baseline", "second_half_mm3", "second_baseline"]
    columns = pd.DataFrame(np.nan, table.index, names)
    signals = {}
    loadings = components.mixing.T.astype(np.float32) @ run.series
    for place, position in {"peak": PEAK_COLUMNS, "second": SECOND_COLUMNS}.items():
        for row, place_mm in table[position].dropna().iterrows():
            distances_mm = cdist([place_mm], coordinates_mm)[0]
            near = distances_mm < _REACH_MM
            amplitudes = loadings[row, near] / scale[near]
            summit = np.where(distances_mm[near] <= _SUMMIT_MM, amplitudes, -np.inf).argmax()
            voxel = np.flatnonzero(near)[summit]
            n_voxels = _n_above_half(amplitudes, summit, unmask(near, run.mask))
            columns.loc[row, f"{place}_half_mm3"] = n_voxels * run.grid.voxel_volume_mm3
            columns.loc[row, f"{place}_baseline"] = scale[voxel] if has_baseline else np.nan
            signals[signal_name(row + 1, place == "second")] = run.series[:, voxel]
    return columns, pd.DataFrame(signals)


def _n_above_half(amplitudes: Array, summit: np.intp, mask: Array) -> int:
    """The voxels above half of the summit that are connected to it.

    Amplitudes are used, since z also follows the noise, and is too high where the course came from.
    """
    mask = mask[bounding_box(mask)]
    above = amplitudes >= min(amplitudes[summit] / 2, amplitudes[summit])
    labels = ndimage.label(unmask(above, mask))[0][mask]
    return int(np.sum(labels == labels[summit]))
