"""Deciding: verdicts from the table of features alone, so they can be made again at no cost."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from neurofoci.errors import InputError
from neurofoci.focus.features import FEATURES
from neurofoci.focus.maps import Z_THRESHOLD
from neurofoci.focus.model import Model

CLASSES = ("artefact", "signal", "focus")


def filter_artefacts(features: pd.DataFrame, model: Model) -> pd.DataFrame:
    """Add `artefact_score`, and an `artefact_reason` for each component that `model` rejects."""
    scores, parts = model.score(features), model.contributions(features)
    # Against the least that each feature can add, which is what clean signal gets.
    parts -= pd.Series({name: min(curve.values) for name, curve in model.curves.items()})
    reasons = [
        f"artefact by its {_name(features.loc[row], parts.loc[row].nlargest(2).index)}"
        if scores[row] > model.threshold
        else None
        for row in features.index
    ]
    return features.assign(
        artefact_source="builtin", artefact_score=scores, artefact_reason=reasons
    )


def label_artefacts(features: pd.DataFrame, noise: Collection[int], source: str) -> pd.DataFrame:
    """As `filter_artefacts`, with the numbers (from 1) of the components that `source` rejects."""
    _require_known(features, noise)
    reasons = [f"labelled noise by {source}" if n in noise else None for n in features["component"]]
    return features.assign(artefact_source=source, artefact_score=np.nan, artefact_reason=reasons)


def decide(
    table: pd.DataFrame,
    model: Model,
    usable: bool = True,
    overrides: Mapping[int, str] | None = None,
) -> pd.DataFrame:
    """Add `score`, `rank`, `classification` and `reason`; at most one component is the focus.

    Parameters
    ----------
    table : from `filter_artefacts` or `label_artefacts`, or an earlier result of this function.
    usable : in an unusable run, only a reader can choose a focus.
    overrides : a reader's class for some component numbers. `automatic_classification` keeps
        what would have been decided without them.
    """
    overrides = overrides or {}
    _check_overrides(table, overrides)
    table = table.assign(score=model.score(table))
    automatic = _classify(table, model.threshold, usable, {})
    final = _classify(table, model.threshold, usable, overrides)
    ranks = table["score"].where(is_candidate(table, final != "artefact"))
    table = table.assign(
        rank=ranks.rank(ascending=False, method="first").astype("Int64"),
        classification=final,
        automatic_classification=automatic,
        overridden=table["component"].isin(list(overrides)),
    )
    parts = model.contributions(table)
    reasons = [_reason(table.loc[row], parts.loc[row], model, usable) for row in table.index]
    return table.assign(reason=reasons)


def is_candidate(table: pd.DataFrame, kept: pd.Series) -> pd.Series:
    """A component without a cluster localises nothing, whatever its score."""
    return kept & (table["n_clusters"] > 0)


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


def _reason(row: pd.Series, parts: pd.Series, model: Model, usable: bool) -> str:
    if row["overridden"]:
        return f"set by a reader; the automatic verdict was {row['automatic_classification']}"
    if row["classification"] == "artefact":
        return row["artefact_reason"]
    if row["classification"] == "focus":
        return f"the highest score, above the threshold of {model.threshold:.2f}"
    if not row["n_clusters"]:
        return f"no cluster above z = {Z_THRESHOLD:g}"
    if row["score"] <= model.threshold:
        return (
            f"below the threshold; least like a focus in its {_name(row, parts.nsmallest(2).index)}"
        )
    return "above the threshold, but " + ("another was chosen" if usable else "the run is unusable")


def _name(row: pd.Series, features: Collection[str]) -> str:
    return " and ".join(f"{FEATURES[name]} ({row[name]:.2g})" for name in features)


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
