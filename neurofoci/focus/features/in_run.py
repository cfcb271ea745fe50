"""Features of a component as the run itself shows it: its amplitude, and what it is tied to."""

import numpy as np
from scipy.spatial.distance import cdist

from neurofoci.focus.features.geometry import MaskGeometry
from neurofoci.focus.maps import Components
from neurofoci.imaging.grid import Array

_WIDE_MM = 7.0  # the width of a middling focus
_AROUND_MM = 22.0  # the reach of a large one


def sizes(series: Array, components: Components, anatomy: MaskGeometry) -> dict[str, Array]:
    """Each component's amplitude and extent, from its regression weights around the peak.

    Amplitudes are in standard deviations of a typical voxel.
    """
    typical = np.median(series[:, ::20].std(axis=0)) + 1e-30
    unmixing = np.linalg.pinv(components.mixing, rcond=1e-5).astype(np.float32)
    at_peaks, around_peaks, extents_ml = [], [], []
    for z, weights in zip(components.maps, unmixing, strict=True):
        peak_mm = anatomy.coordinates_mm[z.argmax()]
        distances_mm = cdist([peak_mm], anatomy.coordinates_mm)[0]
        near = np.flatnonzero(distances_mm < _AROUND_MM)
        betas = weights @ series.take(near, axis=1) / typical
        at_peak = betas[distances_mm[near].argmin()]
        nearness = np.exp(-(distances_mm[near] ** 2) / 2 / _WIDE_MM**2)
        n_above_half = np.sum(betas > at_peak / 2)
        at_peaks.append(at_peak)
        around_peaks.append(np.average(betas, weights=nearness))
        extents_ml.append(n_above_half * components.grid.voxel_volume_mm3 / 1000)
    return {
        "amplitude": np.array(at_peaks, float),
        "wide_amplitude": np.array(around_peaks),
        "extent_ml": np.array(extents_ml),
    }


def connections(series: Array, components: Components, anatomy: MaskGeometry) -> dict[str, Array]:
    """How well each time course correlates with the run away from its own peak.

    A map shows only what no other component explains, so a network's node can look focal in it.
    """
    courses = components.mixing.T.astype(np.float32) / len(series) ** 0.5
    norms = np.sqrt(np.einsum("ij,ij->j", series, series))
    correlations = courses @ series / (norms + 1e-30)
    mirrored, distant = [], []
    for z, course, by_voxel in zip(components.maps, courses, correlations, strict=True):
        core = (z > 0.5 * z.max()) & (anatomy.mirror >= 0)
        opposite = series.take(anatomy.mirror[core], axis=1) @ z[core]
        mirrored.append(course @ opposite / (np.linalg.norm(opposite) + 1e-30))
        distant.append(by_voxel[~anatomy.near(z.argmax())].max(initial=0))
    return {"mirror_correlation": np.array(mirrored), "distant_correlation": np.array(distant)}
