"""Measuring: a row of numbers for each component. Nothing is decided here."""

import numpy as np
import pandas as pd

from neurofoci.focus.decomposition.sample import VoxelSample
from neurofoci.focus.decomposition.surround import LocalSignals
from neurofoci.focus.features.geometry import MaskGeometry
from neurofoci.focus.features.healthy_places import shipped_places
from neurofoci.focus.features.in_run import connections, sizes
from neurofoci.focus.features.local import LOCAL_COLUMNS, local_features, second_place_features
from neurofoci.focus.features.spatial import PEAK_COLUMNS, SECOND_COLUMNS, spatial_features
from neurofoci.focus.features.temporal import temporal_features
from neurofoci.focus.features.tissues import Tissues
from neurofoci.focus.maps import Components
from neurofoci.focus.networks import Networks, shipped_networks
from neurofoci.focus.preparation import PreparedRun
from neurofoci.focus.preparation.censoring import bridge
from neurofoci.focus.preparation.coverage import has_signal
from neurofoci.focus.timecourses.spectra import standardise
from neurofoci.imaging.grid import Array
from neurofoci.parallel import thread_map

_MIN_FOCALITY = 0.3  # a map that is more scattered has no one place to measure
# What a model may use, with the words for it in a verdict's reason.
FEATURES = {
    "n_clusters": "number of clusters",
    "asymmetry": "activation asymmetry",
    "peak_value": "peak z",
    "core_ml": "volume above half the peak",
    "amplitude": "amplitude",
    "wide_amplitude": "amplitude around the peak",
    "extent_ml": "volume above half the amplitude",
    "laterality": "laterality",
    "focality": "share of the map near its peak",
    "rival": "height of a distant peak",
    "rival_value": "z of a distant peak",
    "mirror_value": "z in the other hemisphere",
    "mirror_ratio": "height in the other hemisphere",
    "flatness": "flatness",
    "dipole": "negative lobe beside the peak",
    "elongation": "elongation",
    "mirror_correlation": "correlation with the other hemisphere",
    "distant_correlation": "correlation with a distant place",
    "grey_fraction": "share in grey matter",
    "white_fraction": "share in white matter",
    "fluid_fraction": "share in fluid",
    "sure_fluid_fraction": "share in sure fluid",
    "edge_fraction": "share at the brain's edge",
    "healthy_odds": "log odds of a healthy source at its place",
    "local_evidence": "evidence of a source of its own",
    "local_evidence_rate": "evidence of a source of its own, for the run's length",
    "local_excess": "level above the rest of the brain",
    "local_prominence": "level above its surround",
    "local_match": "likeness to the signal at its peak",
    "local_size_mm": "size of the local source",
    "local_skewness": "skewness of the local events",
    "local_recurrence": "height of the third local event",
    "local_purity": "share of the local signal that is its own",
    "activelet_gini": "sparsity in activelets",
    "sine_gini": "sparsity in sines",
    "spike_odds": "log odds of spikes",
    "jolt_odds": "log odds of spikes against jolts",
    "skewness": "skewness",
    "periodicity": "periodicity",
    "event_z": "evidence of brief events",
    "response_z": "evidence of haemodynamic events",
    "recurrence": "height of the third event",
    "polarity": "polarity of the events",
    "abruptness": "abruptness of outliers",
    "fast_fraction": "share of fast fluctuations",
    "too_fast_fraction": "share of fluctuations too fast for BOLD",
    "noise_rhythm": "likeness to labelled noise",
    "motion_correlation": "correlation with head motion",
}


def measure(
    run: PreparedRun,
    components: Components,
    motion: Array | None = None,
    n_jobs: int = 1,
    networks: Networks | None = None,
    tissues: Tissues | None = None,
) -> pd.DataFrame:
    """Every feature, with `component` numbered from 1, the side and the peak's place."""
    anatomy = MaskGeometry.of(components.mask, components.grid, has_signal(run), tissues)
    mixing = standardise(components.mixing[run.searched])
    if motion is not None:
        motion = motion.copy()
        bridge(motion, run.censored)
        motion = motion[run.searched]
    table = pd.DataFrame(
        thread_map(lambda z: spatial_features(z, anatomy), components.maps, n_jobs)
    )
    table.insert(0, "component", np.arange(1, len(table) + 1))
    table = table.assign(
        healthy_odds=shipped_places().at(table[PEAK_COLUMNS].to_numpy()),
        task_correlation=0.0,  # until a task is known
        **sizes(run.series, components, anatomy),
        **connections(run.series, components, anatomy),
        **temporal_features(mixing, components.tr_s, motion, networks or shipped_networks()),
    )
    signals = LocalSignals.of(VoxelSample.of(run))
    upwards = mixing * table["polarity"].to_numpy()

    def at_peaks(index: int) -> dict[str, float]:
        return _at_peaks(signals, upwards[:, index], table.iloc[index])

    rows = thread_map(at_peaks, table.index, n_jobs)
    return table.join(pd.DataFrame(rows))


def _at_peaks(signals: LocalSignals, course: Array, row: pd.Series) -> dict[str, float]:
    features = dict.fromkeys([*LOCAL_COLUMNS, "second_correlation", "second_lag_s"], 0.0)
    if row["focality"] > _MIN_FOCALITY:
        peak_mm = row[PEAK_COLUMNS].to_numpy(float)
        features |= local_features(signals, course, peak_mm)
        if row["second_value"]:
            second_mm = row[SECOND_COLUMNS].to_numpy(float)
            features |= second_place_features(signals, course, peak_mm, second_mm)
    return features
