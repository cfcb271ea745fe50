"""Deciding: verdicts from the table of features alone, so they can be made again at no cost."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from neurofoci.errors import InputError
from neurofoci.focus.maps import Z_THRESHOLD
from neurofoci.focus.model import Model
from neurofoci.focus.selection import reasons
from neurofoci.focus.selection.places import find_places

CLASSES = ("artefact", "signal", "focus")
_FOLLOWS_TASK = 0.4
# Planted generalised discharges passed both. No component of the real healthy runs did.
_PATTERN_ODDS, _PATTERN_Z = 5.0, 5.0
# The features that ask for one place. Without them, 1% of the simulated controls have a two-sided
# component that passes the threshold by this margin.
_OF_ONE_PLACE = (
    *("mirror_correlation", "mirror_value", "mirror_ratio", "laterality"),
    *("distant_correlation", "rival_value", "n_clusters", "focality"),
)
_PAIR_MARGIN, _TWO_SIDED = 0.35, 0.75


def decide(
    table: pd.DataFrame,
    model: Model,
    usable: bool = True,
    overrides: Mapping[int, str] | None = None,
) -> pd.DataFrame:
    """Add `score`, `pair_margin`, `rank`, `classification`, `focus_number` and `reason`.

    At most one component is classed as the focus. `focus_number` counts every place above the
    threshold from 1, and is the same for the components of one place.

    Parameters
    ----------
    table : from `filter_artefacts` or `label_artefacts`, or an earlier result of this function.
    usable : in an unusable run, only a reader can choose a focus.
    overrides : a reader's class for some component numbers. `automatic_classification` keeps
        what would have been decided without them.
    """
    table = table.assign(score=model.score(table), spread_of=table.get("spread_of", np.nan))
    for_one_place = model.contributions(table).filter(_OF_ONE_PLACE).sum(axis=1)
    table["pair_margin"] = table["score"] - for_one_place - model.threshold
    automatic = assign_classes(table, model.threshold, usable, {})
    table = assign_classes(table, model.threshold, usable, overrides or {})
    low = reasons.low_scores(table, model)
    why = []
    for row in table.index:
        if table.loc[row, "overridden"]:
            reason = _reason(automatic.loc[row], low[row], model.threshold, usable)
            why.append(f"set by a reader. The method's own reasoning: {reason}")
        else:
            why.append(_reason(table.loc[row], low[row], model.threshold, usable))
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
    return kept & (table["n_clusters"] > 0) & ~follows_task(table)


def follows_task(table: pd.DataFrame | pd.Series) -> pd.Series:
    return table["task_correlation"] >= _FOLLOWS_TASK


def is_bilateral_pattern(table: pd.DataFrame) -> pd.Series:
    """Clear events in both hemispheres at once, as generalised discharges give; or a component
    that only its second side keeps from being a clear focus, as two mirrored foci give."""
    has_clear_events = (table["spike_odds"] > _PATTERN_ODDS) & (table["response_z"] > _PATTERN_Z)
    is_generalised = has_clear_events & (table["laterality"] < 0.5)
    is_pair = (table["pair_margin"] > _PAIR_MARGIN) & (table["laterality"] < _TWO_SIDED)
    is_kept = (table["classification"] != "artefact") & ~follows_task(table)
    return is_kept & (table["n_clusters"] > 1) & (is_generalised | is_pair)


def _focus_numbers(table: pd.DataFrame, threshold: float, usable: bool) -> pd.Series:
    numbers = pd.Series(pd.NA, table.index, "Int64")
    foci = [place for place in find_places([table], [threshold], [usable]) if place.is_focus]
    candidates = {number for place in foci for number in place.components_in(0)}
    for place in foci:
        if place.best["spread_of"] in candidates and not place.by_reader:
            continue
        members = place.members
        counted = members.index[(members["margin"] > 0) | members["by_reader"]].unique()
        numbers[counted[numbers[counted].isna()]] = numbers.nunique() + 1
    return numbers


def _classify(
    table: pd.DataFrame, threshold: float, usable: bool, overrides: Mapping[int, str]
) -> pd.Series:
    kept = table["artefact_reason"].isna()
    given = table["component"].map(overrides.get)
    classes = given.where(given.notna(), kept.map({True: "signal", False: "artefact"}))
    eligible = is_candidate(table, kept) & given.isna() & (table["score"] > threshold)
    eligible &= ~table["spread_of"].isin(table["component"][eligible])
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
    if follows_task(row):
        return f"it follows the task of events.tsv (r = {row['task_correlation']:.2f})"
    if row["score"] <= threshold:
        return low_score
    if not usable:
        return "it scores above the threshold, but the run is unusable"
    if pd.isna(row["focus_number"]):
        return "it scores above the threshold, but is the weaker spread of a focus"
    if row["focus_number"] == 1:
        return "it scores above the threshold, and shows the same place as the selected component"
    return "it scores above the threshold, and shows a further focus"


def _check_overrides(table: pd.DataFrame, overrides: Mapping[int, str]) -> None:
    require_known(table, overrides)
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


def require_known(table: pd.DataFrame, numbers: Collection[int]) -> None:
    if unknown := sorted(set(numbers) - set(table["component"])):
        raise InputError(
            f"There is no component {unknown[0]}: this run's are numbered from 1 to {len(table)}. "
            "Give labels that were made for this decomposition."
        )
