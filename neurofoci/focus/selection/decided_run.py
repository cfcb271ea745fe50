"""A run whose components have their verdicts: all that a verdict on a person needs of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from neurofoci.focus.decomposition.matching import acquisitions
from neurofoci.focus.preparation.quality import RunQuality
from neurofoci.focus.preparation.timing import Timeline
from neurofoci.focus.selection import assign_classes
from neurofoci.focus.selection.places import Place, find_places
from neurofoci.focus.timecourses.events import event_onsets
from neurofoci.imaging.grid import Array

_CLEAR_EVENTS_Z = 2.0  # standard errors
_CLEAR_ODDS = 1.0  # long events give the spike network evidence, but no skewed matched filter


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

    def selected(self, column: str = "classification") -> int | None:
        """The number of the component that is classed as the focus."""
        chosen = self.table.loc[self.table[column] == "focus", "component"]
        return int(chosen.iloc[0]) if len(chosen) else None

    def with_overrides(self, overrides: Mapping[int, str]) -> Self:
        """The same run under other verdicts of a reader; with none, as the method left it."""
        table = assign_classes(self.table, self.threshold, self.quality.is_usable, overrides)
        return replace(self, table=table)

    def course(self, row: pd.Series) -> Array:
        """A component's time course with its events upwards, without the long gaps."""
        return row["polarity"] * self.mixing[self.timeline.searched, row["component"] - 1]

    def events_s(self, row: pd.Series) -> list[float]:
        timeline = self.timeline
        volumes = event_onsets(self.course(row), timeline.tr_s, has_long_events(row))
        return timeline.times_s[timeline.searched][volumes].round(3).tolist()


def places_in(runs: Sequence[DecidedRun]) -> list[Place]:
    tables = [run.table for run in runs]
    thresholds = [run.threshold for run in runs]
    usable = [run.quality.is_usable for run in runs]
    return find_places(tables, thresholds, usable, acquisitions([run.mixing for run in runs]))


def has_brief_events(row: pd.Series) -> bool:
    return bool(row["event_z"] >= _CLEAR_EVENTS_Z)


def has_long_events(row: pd.Series) -> bool:
    return not has_brief_events(row) and bool(row["spike_odds"] > _CLEAR_ODDS)
