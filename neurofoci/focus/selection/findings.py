"""What one run, or several together, show: foci, how they relate, and bilateral patterns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd

from neurofoci.focus.decomposition.matching import acquisitions
from neurofoci.focus.features import PEAK_COLUMNS
from neurofoci.focus.preparation.quality import RunQuality
from neurofoci.focus.preparation.timing import Timeline
from neurofoci.focus.selection import assign_classes, is_bilateral_pattern
from neurofoci.focus.selection.places import Place, find_places
from neurofoci.focus.timecourses.coupling import couple
from neurofoci.focus.timecourses.events import event_onsets
from neurofoci.imaging.atlas import Atlas
from neurofoci.imaging.grid import Array

FOCUS_KEYS = ("side", "peak_mm", "region", "polarity", "score")
_NEAR_THRESHOLD = 0.25  # half the gap between the threshold and the best score of a real control
_CLEAR_EVENTS_Z = 2.0  # standard errors
_CLEAR_ODDS = 1.0  # long events give the spike network evidence, but no skewed matched filter
# Correlations of planted foci: independent ones were under the first, linked ones over the second.
_INDEPENDENT, _TOGETHER = 0.4, 0.5
_LEAST_LAG_S, _LEAST_LAG_TRS = 0.6, 0.4  # a shorter lag is within the error of its estimate


@dataclass(frozen=True, eq=False)
class DecidedRun:
    """`table` comes from `decide` with this `threshold`, and `record` from `prepare_run`."""

    name: str
    table: pd.DataFrame
    mixing: Array
    record: dict[str, Any]
    threshold: float

    @property
    def quality(self) -> RunQuality:
        return RunQuality(**self.record["quality"])

    @property
    def timeline(self) -> Timeline:
        return Timeline.of(self.record, len(self.mixing))

    @property
    def is_relabelled(self) -> bool:
        return bool(self.table["overridden"].any())

    def with_overrides(self, overrides: Mapping[int, str]) -> Self:
        """The same run under other verdicts of a reader; with none, as the method left it."""
        table = assign_classes(self.table, self.threshold, self.quality.is_usable, overrides)
        return replace(self, table=table)

    def course(self, row: pd.Series) -> Array:
        """A component's time course with its events upwards, without the long gaps."""
        return row["polarity"] * self.mixing[self.timeline.searched, row["component"] - 1]

    def events_s(self, row: pd.Series) -> list[float]:
        timeline = self.timeline
        volumes = event_onsets(self.course(row), timeline.tr_s, _is_sustained(row))
        return timeline.times_s[timeline.searched][volumes].round(3).tolist()


def places_in(runs: Sequence[DecidedRun]) -> list[Place]:
    tables, thresholds = [run.table for run in runs], [run.threshold for run in runs]
    usable = [run.quality.is_usable for run in runs]
    return find_places(tables, thresholds, usable, acquisitions([run.mixing for run in runs]))


def describe_component(row: pd.Series, atlas: Atlas) -> dict[str, Any]:
    peak_mm = row[PEAK_COLUMNS].to_numpy(float)
    return {
        "component": int(row["component"]),
        "side": row["side"],
        "peak_mm": peak_mm.tolist(),
        "region": atlas.name_at(peak_mm),
        "polarity": polarity_of(row),
        "score": float(row["score"]),
    }


def near_threshold(places: list[Place], threshold: float, atlas: Atlas) -> list[dict[str, Any]]:
    """The places that only just fail to be a focus, best first."""
    described = [
        describe_component(place.members.iloc[0], atlas) | {"score": threshold + place.margin}
        for place in places
        if not place.is_focus and place.margin > -_NEAR_THRESHOLD
    ]
    return [{key: one[key] for key in FOCUS_KEYS} for one in described]


def polarity_of(row: pd.Series) -> str:
    if row["event_z"] < _CLEAR_EVENTS_Z and not _is_sustained(row):
        return "unclear"
    return "positive" if row["polarity"] > 0 else "negative"


def _is_sustained(row: pd.Series) -> bool:
    return row["event_z"] < _CLEAR_EVENTS_Z and row["spike_odds"] > _CLEAR_ODDS


def bilateral_patterns(runs: Sequence[DecidedRun], foci: list[Place]) -> list[dict[str, Any]]:
    """Components with clear events in both hemispheres at once, unless they show one of `foci`."""
    taken = {
        pair for place in foci for pair in map(tuple, place.members[["run", "component"]].values)
    }
    return [
        {
            "run": run.name,
            "component": int(row["component"]),
            "polarity": polarity_of(row),
            "events_s": run.events_s(row),
        }
        for index, run in enumerate(runs)
        for _, row in run.table[is_bilateral_pattern(run.table)].iterrows()
        if run.quality.is_usable and (index, row["component"]) not in taken
    ]


def relate_foci(runs: Sequence[DecidedRun], foci: list[Place]) -> list[dict[str, Any]]:
    """For each pair of foci, numbered from 1: whether they fire together, and which leads."""
    return [
        {"foci": [a, b], **_relation(runs, first, second, (a, b))}
        for (a, first), (b, second) in combinations(enumerate(foci, 1), 2)
    ]


def _relation(
    runs: Sequence[DecidedRun], first: Place, second: Place, numbers: tuple[int, int]
) -> dict[str, Any]:
    ours, theirs = (place.best_of_each_run.set_index("run") for place in (first, second))
    shared = ours.index.intersection(theirs.index)
    relation: dict[str, Any] = dict.fromkeys(["firing", "correlation", "leader", "lag_s"])
    if shared.empty:  # they never fire in the same run
        return relation | {"firing": "independent"}
    links = [_link(runs[run], ours.loc[run], theirs.loc[run]) for run in shared]
    correlation, lag_s, beats_chance = np.median(links, axis=0)
    relation["correlation"] = round(correlation, 2)
    if correlation < _TOGETHER or beats_chance < 0.5:
        return relation | {"firing": "independent" if correlation < _INDEPENDENT else "unclear"}
    least_s = max(_LEAST_LAG_S, *(_LEAST_LAG_TRS * runs[run].record["tr_s"] for run in shared))
    leader = numbers[int(lag_s < 0)] if abs(lag_s) >= least_s else None
    return relation | {"firing": "together", "leader": leader, "lag_s": round(abs(lag_s), 1)}


def _link(run: DecidedRun, first: pd.Series, second: pd.Series) -> tuple[float, float, bool]:
    """The correlation of two places in one run, the second's lag, and whether it beats chance."""
    if first["component"] == second["component"]:
        lag_s = first["second_lag_s"] * (-1 if first["is_second"] else 1)
        return first["second_correlation"], lag_s, True
    coupling = couple(run.course(first), run.course(second), run.record["tr_s"])
    return coupling.correlation, coupling.lag_s, coupling.beats_chance
