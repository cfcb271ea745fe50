"""Single components in a verdict's terms: candidates, near misses and bilateral patterns."""

from collections.abc import Sequence
from dataclasses import replace
from math import dist

import pandas as pd

from neurofoci.focus.features import PEAK_COLUMNS
from neurofoci.focus.selection import follows_task, is_bilateral_pattern
from neurofoci.focus.selection.decided_run import DecidedRun, has_brief_events, has_long_events
from neurofoci.focus.selection.places import Place
from neurofoci.focus.verdicts.records import (
    BilateralPattern,
    Candidate,
    Polarity,
    ScoredPlace,
    TaskResponse,
    place_fields,
)
from neurofoci.imaging.atlas import Atlas

_NEAR_THRESHOLD = 0.25  # half the gap between the threshold and the best score of a real control
_AT_FOCUS_MM = 14.0
_MOST_CLUSTERS = 3  # a pattern with more has no one place


def describe_component(row: pd.Series, atlas: Atlas) -> Candidate:
    x_mm, y_mm, z_mm = map(float, row[PEAK_COLUMNS])
    return Candidate(
        component=int(row["component"]),
        side=row["side"],
        peak_mm=(x_mm, y_mm, z_mm),
        region=atlas.name_at((x_mm, y_mm, z_mm)),
        polarity=polarity_of(row),
        score=float(row["score"]),
    )


def near_threshold(places: list[Place], threshold: float, atlas: Atlas) -> list[ScoredPlace]:
    """The places that only just fail to be a focus, best first."""
    near_misses = []
    for place in places:
        if not place.is_focus and place.margin > -_NEAR_THRESHOLD:
            fields = place_fields(describe_component(place.best, atlas))
            fields["score"] = threshold + place.margin
            near_misses.append(ScoredPlace(**fields))
    return near_misses


def task_responses(runs: Sequence[DecidedRun], atlas: Atlas) -> list[TaskResponse]:
    """Only the task keeps these from being a focus, and the task's rows might be discharges."""
    responses = []
    for run in runs:
        table = run.table
        is_left = (table["classification"] == "signal") & ~table["overridden"]
        rows = table[is_left & follows_task(table) & (table["score"] > run.threshold)]
        for _, row in rows.sort_values("score", ascending=False).iterrows():
            candidate = vars(describe_component(row, atlas))
            conditions = run.record["task_conditions"]
            responses.append(TaskResponse(**candidate, run=run.name, conditions=conditions))
    return responses


def polarity_of(row: pd.Series) -> Polarity:
    if not has_brief_events(row) and not has_long_events(row):
        return "unclear"
    return "positive" if row["polarity"] > 0 else "negative"


def bilateral_patterns(
    runs: Sequence[DecidedRun], foci: list[Place], atlas: Atlas
) -> list[BilateralPattern]:
    """Components with clear events in both hemispheres at once, unless they show one of `foci`."""
    patterns = []
    for index, run in enumerate(runs):
        if not run.quality.is_usable:
            continue
        in_foci = {number for place in foci for number in place.components_in(index)}
        for _, row in run.table[is_bilateral_pattern(run.table)].iterrows():
            peak_mm = row[PEAK_COLUMNS]
            is_at_focus = any(dist(peak_mm, place.peak_mm) < _AT_FOCUS_MM for place in foci)
            if row["component"] not in in_foci and not is_at_focus:
                pattern = BilateralPattern(
                    run=run.name,
                    component=int(row["component"]),
                    polarity=polarity_of(row),
                    events_s=run.events_s(row),
                )
                if row["n_clusters"] <= _MOST_CLUSTERS:
                    peak = describe_component(row, atlas)
                    pattern = replace(pattern, region=peak.region, peak_mm=peak.peak_mm)
                patterns.append(pattern)
    return patterns
