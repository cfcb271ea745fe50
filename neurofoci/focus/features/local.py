"""Features of the place at a component's peak, measured on the run and not on the map.

The z map of a small component is too high, because its time course came from the voxels that it
is tested on. These features ask instead how far the place departs from the rest of the brain.
"""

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
    skewness = (activity**3).mean(axis=0)
    weights = softmax(_WEIGHING @ [fit.evidence, skewness, np.abs(match)])
    blend = standardise(activity @ weights)
    relative_length = len(blend) * signals.sample.tr_s / USUAL_RUN_S
    sizes_mm = np.repeat(SIZES_MM, len(weights) // len(SIZES_MM))
    purity = fit.cleaned.std(axis=0) / raw.std(axis=0)
    return {
        "local_evidence": fit.evidence @ weights,
        "local_evidence_rate": fit.evidence @ weights / relative_length,
        "local_excess": excess,
        "local_prominence": prominence,
        "local_match": np.abs(match) @ weights,
        "local_size_mm": sizes_mm @ weights,
        "local_skewness": (blend**3).mean() * np.sqrt(relative_length),
        "local_recurrence": recurrence(blend),
        "local_purity": purity @ weights,
    }


def second_place_features(
    signals: LocalSignals, course: Array, peak_mm: Array, second_mm: Array
) -> dict[str, float]:
    """How well the map's second peak follows the component, and how long after the first peak."""

    def best_contrast(place_mm: Array) -> Array:
        contrasts = standardise(signals.contrasts_around(place_mm))
        match = course @ contrasts
        best = np.abs(match).argmax()
        return np.sign(match[best]) * contrasts[:, best]

    coupling = couple(best_contrast(peak_mm), best_contrast(second_mm), signals.sample.tr_s)
    return {"second_correlation": coupling.correlation, "second_lag_s": coupling.lag_s}
