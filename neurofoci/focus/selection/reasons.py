"""Why a component is an artefact, or scores too low, in plain words that give the direction."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from neurofoci.focus.features import FEATURES
from neurofoci.focus.features.spatial import MIN_CLUSTER_MM3
from neurofoci.focus.maps import Z_THRESHOLD
from neurofoci.focus.model import Model, model_inputs

_MOST_FAULTS = 2
# What it means when a feature is too low for a focus, or too high. Each takes the feature's value.
_TOO_LOW = {
    "spike_odds": "its time course does not look like responses to spikes",
    "jolt_odds": "its events look more like sudden jumps than like responses to spikes",
    "event_z": "it has no clear brief events",
    "response_z": "it has no clear spike-like responses",
    "recurrence": "it has fewer than three clear events",
    "polarity": "its events lower the signal",
    "activelet_gini": "its time course is not made of a few brief responses",
    "sine_gini": "its time course is spread over many frequencies",
    "local_evidence": "there is little sign of a separate source at its peak",
    "local_evidence_rate": "there is little sign of a separate source at its peak",
    "skewness": "its time course has no large events",
    "local_match": "its time course differs from the signal at its peak",
    "core_ml": "the core of its map is small ({:.1f} mL)",
    "local_excess": "its peak is not much more active than the rest of the brain",
    "local_prominence": "its peak is not much more active than the tissue around it",
    "local_skewness": "the signal at its peak has no clear brief events",
    "local_recurrence": "the signal at its peak has fewer than three clear events",
    "local_purity": "much of the signal at its peak is shared with other places",
    "wide_amplitude": "its signal is weak",
    "extent_ml": "it is small ({:.1f} mL)",
    "asymmetry": "its map differs little between left and right",
    "laterality": "its map is not confined to one side",
    "focality": "only {:.0%} of its map lies near its peak",
    "grey_fraction": "only {:.0%} lies in grey matter",
}
_TOO_HIGH = {
    "fast_fraction": "{:.0%} of its signal is fast fluctuation",
    "too_fast_fraction": "{:.0%} of its signal is too fast for a BOLD response",
    "noise_rhythm": "its time course looks like noise",
    "periodicity": "its time course repeats regularly, as in a task",
    "abruptness": "its signal jumps too suddenly for a BOLD response",
    "motion_correlation": "it follows head motion (r = {:.2f})",
    "mirror_correlation": "the same place in the other hemisphere follows it (r = {:.2f})",
    "distant_correlation": "a distant place follows it (r = {:.2f})",
    "mirror_value": "it also shows in the other hemisphere (z = {:.1f})",
    "mirror_ratio": "it also shows in the other hemisphere, at {:.0%} of its peak",
    "healthy_odds": "healthy brains often give candidates at this place",
    "white_fraction": "{:.0%} lies in white matter",
    "sure_fluid_fraction": "{:.0%} lies in fluid",
    "rival_value": "it has a second peak far away (z = {:.1f})",
    "n_clusters": "it is spread over {:.0f} clusters",
    "dipole": "a strong negative patch lies beside its peak",
    "elongation": "it is long and thin",
    "flatness": "it is flat, like a single slice",
    "fluid_fraction": "{:.0%} lies in fluid",
    "edge_fraction": "{:.0%} lies at the edge of the brain",
}


# A feature can cost score while it is still on the better side of its neutral value.
_MILDLY_LOW = {
    "spike_odds": (0, "its time course is less like responses to spikes than a typical focus's"),
    "jolt_odds": (0, "its events are more sudden than a typical focus's"),
    "event_z": (2, "its brief events stand out less than a typical focus's"),
    "response_z": (2, "its spike-like responses stand out less than a typical focus's"),
    "polarity": (0, "the direction of its events is unlike a typical focus's"),
}
_MILDLY_HIGH = {
    "noise_rhythm": (0, "its time course is more like noise than a typical focus's"),
    "abruptness": (0, "its signal changes more suddenly than a typical focus's"),
    "healthy_odds": (0, "healthy brains give candidates here more often than at the rarest places"),
}


def artefact(row: pd.Series, signs: Iterable[str]) -> str:
    """`signs` are the features that are too high."""
    return "artefact: " + _faults(row, [(name, True) for name in signs])


def no_cluster(row: pd.Series) -> str:
    if row["peak_value"] <= Z_THRESHOLD:
        return f"it shows no place: no voxel is above z = {Z_THRESHOLD:g}"
    return (
        f"it shows no place: its voxels above z = {Z_THRESHOLD:g} are too few to form a cluster "
        f"of {MIN_CLUSTER_MM3 / 1000:g} mL"
    )


def low_scores(table: pd.DataFrame, model: Model) -> pd.Series:
    """For each component, the features that cost it most against a typical focus."""
    parts = model.contributions(table)
    best = {name: curve.knots[np.argmax(curve.values)] for name, curve in model.curves.items()}
    is_too_high = model_inputs(table, list(best), model.relative) > pd.Series(best)

    def reason(row: int) -> str:
        costs = parts.loc[row].nsmallest(_MOST_FAULTS)
        names = costs.index[costs < 0]
        faults = _faults(table.loc[row], is_too_high.loc[row, names].items())
        return "it scores below the threshold" + (f": {faults}" if faults else "")

    return table.index.to_series().map(reason)


def _faults(row: pd.Series, is_too_high: Iterable[tuple[str, bool]]) -> str:
    return "; ".join(dict.fromkeys(_fault(name, row[name], high) for name, high in is_too_high))


def _fault(name: str, value: float, is_too_high: bool) -> str:
    if pd.isna(value):
        return f"its {FEATURES[name]} cannot be measured in this run"
    if mild := (_MILDLY_HIGH if is_too_high else _MILDLY_LOW).get(name):
        neutral, mild_phrase = mild
        if (value <= neutral) if is_too_high else (value > neutral):
            return mild_phrase
    if phrase := (_TOO_HIGH if is_too_high else _TOO_LOW).get(name):
        return phrase.format(value)
    return f"its {FEATURES[name]} is too {'high' if is_too_high else 'low'}"
