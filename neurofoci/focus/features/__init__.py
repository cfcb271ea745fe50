"""Measuring: a row of numbers for each component. Nothing is decided here."""

import numpy as np
import pandas as pd

from neurofoci.focus.features.spatial import MaskGeometry, spatial_features
from neurofoci.focus.features.temporal import temporal_features
from neurofoci.focus.maps import Components, regress
from neurofoci.focus.networks import Networks, shipped_networks
from neurofoci.focus.preparation import PreparedRun
from neurofoci.imaging.grid import Array
from neurofoci.parallel import thread_map

# What a model may use, with the words for it in a verdict's reason.
MAP_FEATURES = {
    "n_clusters": "number of clusters",
    "asymmetry": "activation asymmetry",
    "peak_value": "peak z",
    "core_ml": "volume above half the peak",
    "amplitude": "amplitude",
    "laterality": "laterality",
    "focality": "share of the map near its peak",
    "rival": "height of a distant peak",
    "dipole": "negative lobe beside the peak",
    "elongation": "elongation",
    "mirror_correlation": "correlation with the other hemisphere",
    "distant_correlation": "correlation with a distant place",
    "grey_fraction": "share in grey matter",
    "fluid_fraction": "share in fluid",
    "edge_fraction": "share at the brain's edge",
}
FEATURES = MAP_FEATURES | {
    "activelet_gini": "sparsity in activelets",
    "sine_gini": "sparsity in sines",
    "spike_odds": "log odds of spikes",
    "event_z": "evidence of brief events",
    "response_z": "evidence of haemodynamic events",
    "recurrence": "height of the third event",
    "polarity": "polarity of the events",
    "abruptness": "abruptness of outliers",
    "fast_fraction": "share of fast fluctuations",
    "noise_rhythm": "likeness to labelled noise",
    "motion_correlation": "correlation with head motion",
}


def measure(
    run: PreparedRun,
    components: Components,
    motion: Array | None = None,
    n_jobs: int = 1,
    networks: Networks | None = None,
) -> pd.DataFrame:
    """Every feature, with `component` numbered from 1, the side and the peak's place."""
    anatomy = MaskGeometry.of(components.mask, components.grid)
    mixing, tr_s = components.mixing, components.tr_s
    table = pd.DataFrame(
        thread_map(lambda z: spatial_features(z, anatomy), components.maps, n_jobs)
    )
    table.insert(0, "component", np.arange(1, len(table) + 1))
    return table.assign(
        amplitude=amplitudes(run.series, components),
        **connections(run.series, components, anatomy),
        **temporal_features(mixing, tr_s, motion, networks or shipped_networks()),
    )


def amplitudes(series: Array, components: Components) -> Array:
    """Each component's standard deviation at its peak, over that of a typical voxel."""
    at_peaks = series.take(components.maps.argmax(axis=1), axis=1)
    typical = np.median(series[:, ::20].std(axis=0)) + 1e-30
    return np.diag(regress(at_peaks, components.mixing)[0]) / typical


def connections(series: Array, components: Components, anatomy: MaskGeometry) -> dict[str, Array]:
    """How well each time course correlates with the run away from its own peak.

    A map shows only what no other component explains, so a network's node can look focal in it.
    """
    courses = components.mixing.T.astype(np.float32) / len(series) ** 0.5
    correlations = courses @ series / (np.sqrt(np.einsum("ij,ij->j", series, series)) + 1e-30)
    mirrored, distant = [], []
    for z, course, by_voxel in zip(components.maps, courses, correlations, strict=True):
        core = (z > 0.5 * z.max()) & (anatomy.mirror >= 0)
        opposite = series.take(anatomy.mirror[core], axis=1) @ z[core]
        mirrored.append(course @ opposite / (np.linalg.norm(opposite) + 1e-30))
        distant.append(by_voxel[~anatomy.near(z.argmax())].max(initial=0))
    return {"mirror_correlation": np.array(mirrored), "distant_correlation": np.array(distant)}
