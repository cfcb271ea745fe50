"""A run whose components have their verdicts: all that a verdict on a person needs of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from neurofoci.focus.decomposition.matching import acquisitions
from neurofoci.focus.features.peaks import signal_name
from neurofoci.focus.preparation import HIGH_PASS_S
from neurofoci.focus.preparation.quality import RunQuality
from neurofoci.focus.preparation.timing import Timeline
from neurofoci.focus.selection import assign_classes
from neurofoci.focus.selection.places import Place, find_places
from neurofoci.focus.timecourses.event_trains import (
    EventTrain,
    brief_events,
    locked_response,
    long_events,
)
from neurofoci.focus.timecourses.spectra import drift_basis
from neurofoci.imaging.grid import Array

_CLEAR_EVENTS_Z = 2.0  # standard errors
_CLEAR_ODDS = 1.0  # long events give the spike network evidence, but no skewed matched filter
_BRIEF_LAGS_S, _LONG_LAGS_S = np.arange(-1.0, 22, 2), np.arange(-4.0, 61, 4)
_PEAK_FROM_S, _BRIEF_PEAK_UNTIL_S = 2.0, 12.0


@dataclass(frozen=True, eq=False)
class Response:
    """The mean signal around an event at one place, and its `peak` with the place's own sign.

    Both are in percent of the mean intensity if `is_percent`, and otherwise in the run's units.
    """

    lags_s: Array
    signal: Array
    peak: float
    is_percent: bool
    n_events: float


@dataclass(frozen=True, eq=False)
class DecidedRun:
    """`table` comes from `decide` with this `threshold`, and `record` from `prepare_run`.

    `peak_signals` comes from `measure_peaks`. Results of earlier releases have none.
    """

    name: str
    table: pd.DataFrame
    mixing: Array
    record: dict[str, Any]
    threshold: float
    peak_signals: pd.DataFrame | None = None
    _trains: dict[int, EventTrain] = field(default_factory=dict, repr=False)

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
        """On the clock of the input run's events.tsv."""
        return (self.timeline.times_s[0] + self._train(row).onsets_s).round(3).tolist()

    def response(self, row: pd.Series, to: pd.Series) -> Response | None:
        """At the place of a row of `Place.members`, locked to the events of another or its own."""
        train, timeline = self._train(to), self.timeline
        if self.peak_signals is None or not len(train.onsets_s):
            return None
        series = self.peak_signals[signal_name(row["component"], row["is_second"])].to_numpy()
        baseline = row["second_baseline" if row["is_second"] else "peak_baseline"]
        if is_percent := bool(np.isfinite(baseline)):
            series = 100 * series / baseline
        lags_s = _LONG_LAGS_S if has_long_events(to) else _BRIEF_LAGS_S
        good = ~timeline.censored
        times_s = timeline.times_s[good] - timeline.times_s[0]
        signal = locked_response(series[good], times_s, train, lags_s, self._drift[good])
        until_s = np.inf if has_long_events(to) else _BRIEF_PEAK_UNTIL_S
        around_peak = signal[(lags_s >= _PEAK_FROM_S) & (lags_s <= until_s)]
        peak = around_peak.max() if row["polarity"] > 0 else around_peak.min()
        return Response(lags_s, signal, float(peak), is_percent, train.counts.sum())

    @property
    def _drift(self) -> Array:
        return drift_basis(len(self.mixing), self.record["tr_s"], HIGH_PASS_S)

    def _train(self, row: pd.Series) -> EventTrain:
        number, timeline = row["component"], self.timeline
        if number not in self._trains:
            course = row["polarity"] * self.mixing[:, number - 1]
            if has_long_events(row):
                train = long_events(course, timeline.tr_s)
            else:
                train = brief_events(course, timeline.tr_s, self._drift)
            volumes = np.clip(train.onsets_s // timeline.tr_s, 0, len(course) - 1).astype(int)
            seen = timeline.searched[volumes]
            self._trains[number] = EventTrain(train.onsets_s[seen], train.counts[seen])
        return self._trains[number]


def places_in(runs: Sequence[DecidedRun]) -> list[Place]:
    tables = [run.table for run in runs]
    thresholds = [run.threshold for run in runs]
    usable = [run.quality.is_usable for run in runs]
    return find_places(tables, thresholds, usable, acquisitions([run.mixing for run in runs]))


def has_brief_events(row: pd.Series) -> bool:
    return bool(row["event_z"] >= _CLEAR_EVENTS_Z)


def has_long_events(row: pd.Series) -> bool:
    return not has_brief_events(row) and bool(row["spike_odds"] > _CLEAR_ODDS)
