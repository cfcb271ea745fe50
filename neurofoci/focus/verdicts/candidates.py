"""Single components in a verdict's terms: candidates, near misses and bilateral patterns."""

from collections.abc import Sequence

import pandas as pd

from neurofoci.focus.features import PEAK_COLUMNS
from neurofoci.focus.selection import is_bilateral_pattern
from neurofoci.focus.selection.decided_run import DecidedRun, has_brief_events, has_long_events
from neurofoci.focus.selection.places import Place
from neurofoci.focus.verdicts.records import (
    Candidate,
    PatternInRun,
    Polarity,
    ScoredPlace,
    place_fields,
)
from neurofoci.imaging.atlas import Atlas

_NEAR_THRESHOLD = 0.25  # half the gap between the threshold and the best score of a real control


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


def polarity_of(row: pd.Series) -> Polarity:
    if not has_brief_events(row) and not has_long_events(row):
        return "unclear"
    return "positive" if row["polarity"] > 0 else "negative"


def bilateral_patterns(runs: Sequence[DecidedRun], foci: list[Place]) -> list[PatternInRun]:
    """Components with clear events in both hemispheres at once, unless they show one of `foci`."""
    patterns = []
    for index, run in enumerate(runs):
        if not run.quality.is_usable:
            continue
        in_foci = {number for place in foci for number in place.components_in(index)}
        for _, row in run.table[is_bilateral_pattern(run.table)].iterrows():
            if row["component"] not in in_foci:
                pattern = PatternInRun(
                    run=run.name,
                    component=int(row["component"]),
                    polarity=polarity_of(row),
                    events_s=run.events_s(row),
                )
                patterns.append(pattern)
    return patterns
