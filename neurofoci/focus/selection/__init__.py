"""Deciding: verdicts from the table of features alone, so they can be made again at no cost."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from neurofoci.errors import InputError
from neurofoci.focus.maps import Z_THRESHOLD
from neurofoci.focus.model import Model
from neurofoci.focus.selection import reasons
from neurofoci.focus.selection.places import find_places

CLASSES = ("artefact", "signal", "focus")
# Positive evidence of an artefact: a feature's value in a typical network, and a limit that few of
# the networks in seven real runs passed. Those components were model-labelled.
ARTEFACT_SIGNS = {
    "too_fast_fraction": (0.04, 0.17),
    "motion_correlation": (0.2, 0.55),
    "abruptness": (-1, 6),
    "edge_fraction": (0.2, 0.5),
    "fluid_fraction": (0.15, 0.3),
    "grey_fraction": (0.62, 0.35),
    "dipole": (0.25, 0.55),
    "flatness": (1.3, 3.0),
}
# Planted generalised discharges passed both. No component of the real healthy runs did.
_PATTERN_ODDS, _PATTERN_Z = 5.0, 5.0


def filter_artefacts(features: pd.DataFrame, model: Model) -> pd.DataFrame:
    """Add `artefact_score`, and an `artefact_reason` for each component that is rejected.

    That takes both a score above the `model`'s threshold and one of `ARTEFACT_SIGNS`. So no rhythm,
    however unusual, rejects a component in grey matter that has no tie to motion.
    """
    scores = model.score(features)
    excess = pd.DataFrame(
        {
            name: (features[name] - limit) / (limit - typical)
            for name, (typical, limit) in ARTEFACT_SIGNS.items()
            if name in features
        }
    )
    signs = {row: own[own > 0].nlargest(2).index for row, own in excess.iterrows()}
    is_high = {name: limit > typical for name, (typical, limit) in ARTEFACT_SIGNS.items()}
    why = [
        reasons.artefact(features.loc[row], {name: is_high[name] for name in signs[row]})
        if scores[row] > model.threshold and len(signs[row])
        else None
        for row in features.index
    ]
    return features.assign(artefact_source="builtin", artefact_score=scores, artefact_reason=why)


def label_artefacts(features: pd.DataFrame, noise: Collection[int], source: str) -> pd.DataFrame:
    """As `filter_artefacts`, with the numbers (from 1) of the components that `source` rejects."""
    _require_known(features, noise)
    why = [f"labelled noise by {source}" if n in noise else None for n in features["component"]]
    return features.assign(artefact_source=source, artefact_score=np.nan, artefact_reason=why)


def label_added_components(
    labelled: pd.DataFrame, filtered: pd.DataFrame, local_copies: Sequence[int | None]
) -> pd.DataFrame:
    """Labels from elsewhere know nothing of the components that the local search has added.

    Each of those takes the label of its blurred copy, or else its verdict in `filtered`.
    """
    why = labelled["artefact_reason"].astype(object)
    for row, copy in enumerate(local_copies, len(labelled) - len(local_copies)):
        why.iloc[row] = why.iloc[copy - 1] if copy else filtered["artefact_reason"].iloc[row]
    return labelled.assign(artefact_reason=why)


def decide(
    table: pd.DataFrame,
    model: Model,
    usable: bool = True,
    overrides: Mapping[int, str] | None = None,
) -> pd.DataFrame:
    """Add `score`, `rank`, `classification`, `focus_number` and `reason`.

    At most one component is classed as the focus. `focus_number` counts every place above the
    threshold from 1, and is the same for the components of one place.

    Parameters
    ----------
    table : from `filter_artefacts` or `label_artefacts`, or an earlier result of this function.
    usable : in an unusable run, only a reader can choose a focus.
    overrides : a reader's class for some component numbers. `automatic_classification` keeps
        what would have been decided without them.
    """
    table = table.assign(score=model.score(table))
    automatic = assign_classes(table, model.threshold, usable, {})
    table = assign_classes(table, model.threshold, usable, overrides or {})
    low = reasons.low_scores(table, model)
    why = []
    for row in table.index:
        own = automatic if table.loc[row, "overridden"] else table
        reason = _reason(own.loc[row], low[row], model.threshold, usable)
        if own is automatic:
            reason = f"set by a reader. The method's own reasoning: {reason}"
        why.append(reason)
    return table.assign(reason=why)


def assign_classes(
    table: pd.DataFrame, threshold: float, usable: bool, overrides: Mapping[int, str]
) -> pd.DataFrame:
    """The part of `decide` that needs only the scores. It leaves `reason` as it is."""
    _check_overrides(table, overrides)
    final = _classify(table, threshold, usable, overrides)
    ranks = table["score"].where(is_candidate(table, final != "artefact"))
    table = table.assign(
        rank=ranks.rank(ascending=False, method="first").astype("Int64"),
        classification=final,
        automatic_classification=_classify(table, threshold, usable, {}),
        overridden=table["component"].isin(list(overrides)),
    )
    return table.assign(focus_number=_focus_numbers(table, threshold, usable))


def is_candidate(table: pd.DataFrame, kept: pd.Series) -> pd.Series:
    """A component without a cluster localises nothing, whatever its score."""
    return kept & (table["n_clusters"] > 0)


def is_bilateral_pattern(table: pd.DataFrame) -> pd.Series:
    """Clear events in both hemispheres at once, as generalised discharges give."""
    return (
        (table["classification"] != "artefact")
        & (table["laterality"] < 0.5)
        & (table["n_clusters"] > 1)
        & (table["spike_odds"] > _PATTERN_ODDS)
        & (table["response_z"] > _PATTERN_Z)
    )


def _focus_numbers(table: pd.DataFrame, threshold: float, usable: bool) -> pd.Series:
    numbers = pd.Series(pd.NA, table.index, "Int64")
    foci = [place for place in find_places([table], [threshold], [usable]) if place.is_focus]
    for number, place in reversed(list(enumerate(foci, 1))):
        numbers[place.members.index[(place.members["margin"] > 0) | place.members["by_reader"]]] = (
            number
        )
    return numbers


def _classify(
    table: pd.DataFrame, threshold: float, usable: bool, overrides: Mapping[int, str]
) -> pd.Series:
    kept = table["artefact_reason"].isna()
    given = table["component"].map(overrides.get)
    classes = given.where(given.notna(), kept.map({True: "signal", False: "artefact"}))
    eligible = is_candidate(table, kept) & given.isna() & (table["score"] > threshold)
    if usable and eligible.any() and "focus" not in overrides.values():
        classes[table.loc[eligible, "score"].idxmax()] = "focus"
    return classes.astype(str)


def _reason(row: pd.Series, low_score: str, threshold: float, usable: bool) -> str:
    if row["classification"] == "artefact":
        return row["artefact_reason"]
    if row["classification"] == "focus":
        rest = "" if row["automatic_classification"] == "focus" else " that a reader left"
        return f"it has the highest score{rest}, above the threshold of {threshold:.2f}"
    if not row["n_clusters"]:
        return reasons.no_cluster(row)
    if row["score"] <= threshold:
        return low_score
    if not usable:
        return "it scores above the threshold, but the run is unusable"
    if row["focus_number"] == 1:
        return "it scores above the threshold, and shows the same place as the selected component"
    return "it scores above the threshold, and shows a further focus"


def _check_overrides(table: pd.DataFrame, overrides: Mapping[int, str]) -> None:
    _require_known(table, overrides)
    foci = [number for number, verdict in overrides.items() if verdict == "focus"]
    if len(foci) > 1 or not set(overrides.values()) <= set(CLASSES):
        raise InputError(
            f"A verdict is one of {', '.join(CLASSES)}, and a run has at most one focus."
        )
    if (table.loc[table["component"].isin(foci), "peak_value"] <= Z_THRESHOLD).any():
        raise InputError(
            f"Component {foci[0]} has no voxel above z = {Z_THRESHOLD:g}, so it shows no place and "
            "cannot be the focus. Call it signal, or choose another."
        )


def _require_known(table: pd.DataFrame, numbers: Collection[int]) -> None:
    if unknown := sorted(set(numbers) - set(table["component"])):
        raise InputError(
            f"There is no component {unknown[0]}: this run's are numbered from 1 to {len(table)}. "
            "Give labels that were made for this decomposition."
        )
