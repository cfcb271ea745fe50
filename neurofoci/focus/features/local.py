"""Features of the place at a component's peak, measured on the run and not on the map.

The z map of a small component is too high, because its time course came from the voxels that it
is tested on. These features ask instead how far the place departs from the rest of the brain.
"""

from typing import Any

import numpy as np
from scipy.special import softmax

from neurofoci.focus.decomposition.surround import SIZES_MM, LocalSignals
from neurofoci.focus.features.temporal import USUAL_RUN_S
from neurofoci.focus.timecourses.coupling import couple
from neurofoci.focus.timecourses.events import recurrence
from neurofoci.focus.timecourses.spectra import standardise
from neurofoci.imaging.grid import Array

LOCAL_COLUMNS = (
    "local_evidence",
    "local_evidence_rate",
    "local_excess",
    "local_prominence",
    "local_match",
    "local_size_mm",
    "local_skewness",
    "local_recurrence",
    "local_purity",
)
# How contrasts near the peak are weighed: by evidence, skewness and likeness to the component.
_WEIGHING = np.array([0.3, 3.0, 10.0])


def local_features(signals: LocalSignals, course: Array, peak_mm: Array) -> dict[str, float]:
    """The `LOCAL_COLUMNS` of one component, whose standardised `course` has events upwards."""
    raw = signals.contrasts_around(peak_mm)
    fit, excess, prominence = signals.fit_with_neighbours(peak_mm, raw)
    match = course @ standardise(fit.cleaned) / len(course)
    activity = standardise(fit.activity * np.sign(match))
    weights = softmax(_WEIGHING @ [fit.evidence, (activity**3).mean(axis=0), np.abs(match)])
    blend = standardise(activity @ weights)
    relative_length = len(blend) * signals.sample.tr_s / USUAL_RUN_S
    values = [
        fit.evidence @ weights,
        fit.evidence @ weights / relative_length,
        excess,
        prominence,
        np.abs(match) @ weights,
        np.repeat(SIZES_MM, len(weights) // len(SIZES_MM)) @ weights,
        (blend**3).mean() * np.sqrt(relative_length),
        recurrence(blend),
        (fit.cleaned.std(0) / raw.std(0)) @ weights,
    ]
    return dict(zip(LOCAL_COLUMNS, values, strict=True))


def second_place_features(
    signals: LocalSignals, course: Array, peak_mm: Array, second_mm: Array
) -> dict[str, Any]:
    """How well the map's second peak follows the component, and how long after the first peak."""

    def likest(place_mm: Array) -> Array:
        contrasts = standardise(signals.contrasts_around(place_mm))
        match = course @ contrasts
        return np.sign(match[best := np.abs(match).argmax()]) * contrasts[:, best]

    coupling = couple(likest(peak_mm), likest(second_mm), signals.sample.tr_s)
    return {"second_correlation": coupling.correlation, "second_lag_s": coupling.lag_s}
