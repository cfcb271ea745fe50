"""Simulated runs taken through the analysis, with each component labelled by the truth."""

import numpy as np
import pandas as pd

from neurofoci.focus.decomposition import decompose
from neurofoci.focus.fitting.evaluation import overlap
from neurofoci.focus.maps import Components, z_maps
from neurofoci.focus.networks import Networks
from neurofoci.focus.preparation import PreparedRun, high_passed, prepare
from neurofoci.focus.timecourses.spectra import standardise
from neurofoci.imaging.grid import Array, unmask
from neurofoci.simulate.run import SimulatedRun

_MATCH = 0.3  # the correlation in time, times that in space
_RECOVERED = 0.5  # the correlation in time


def analyse(
    simulated: SimulatedRun, networks: Networks | None = None
) -> tuple[PreparedRun, Components]:
    """Prepare and decompose a run with the default settings. Its series is overwritten."""
    run = prepare(
        simulated.series, simulated.mask, simulated.grid, simulated.tr_s, motion=simulated.motion
    )
    return run, z_maps(run, decompose(run, networks=networks)[0])


def label_components(
    simulated: SimulatedRun, run: PreparedRun, components: Components
) -> pd.DataFrame:
    """A row per component.

    `source` is the kind of source that it matches, or "none". `epileptic` says that it follows the
    spikes or touches an onset zone at its peak, and the other columns come from `label_focus`.
    """
    courses = np.array([source.course for source in simulated.sources]).T
    weights = np.array([source.weights for source in simulated.sources], np.float32).T
    in_time = np.abs(components.mixing.T @ high_passed(courses, run.tr_s)) / len(courses)
    peaks = np.sign(components.maps) * np.maximum(np.abs(components.maps) - 2, 0)
    in_space = np.abs(standardise(peaks.T).T @ standardise(weights)) / len(weights)
    likeness = in_time * np.sqrt(in_space)
    kinds = np.array([source.kind for source in simulated.sources])[likeness.argmax(axis=1)]
    table = label_focus(run, components, None, None)
    for focus in (source for source in simulated.sources if source.kind == "focus"):
        zone = unmask(np.abs(focus.weights) >= np.abs(focus.weights).max() / 2, simulated.mask)
        table |= label_focus(run, components, zone, focus.course)
    table["source"] = np.where(likeness.max(axis=1) > _MATCH, kinds, "none")
    table["epileptic"] = table["peak_cluster"] | table["source"].isin(["focus", "spread"])
    return table


def label_focus(
    run: PreparedRun, components: Components, onset_zone: Array | None, course: Array | None
) -> pd.DataFrame:
    """Each map's `Overlap` with the zone, and `recovered` for the one that is the focus."""
    n_components = len(components.maps)
    if onset_zone is None or course is None:
        return pd.DataFrame(False, range(n_components), ["anywhere", "peak_cluster", "recovered"])
    table = pd.DataFrame(
        overlap(components.volume(index), onset_zone, run.grid) for index in range(n_components)
    )
    in_time = np.abs(components.mixing.T @ high_passed(course, run.tr_s)) / len(course)
    in_time *= table["peak_cluster"].to_numpy()
    return table.assign(recovered=(in_time == in_time.max()) & (in_time > _RECOVERED))
