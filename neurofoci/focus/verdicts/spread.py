"""Whether two places fire together, which leads, and whether one is only the other's spread."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from neurofoci.focus.selection.decided_run import DecidedRun, places_in
from neurofoci.focus.selection.places import Place
from neurofoci.focus.timecourses.coupling import Coupling, couple
from neurofoci.focus.verdicts.records import Link

# Correlations of planted foci: independent ones were under the first, linked ones over the second.
_INDEPENDENT, _TOGETHER = 0.4, 0.5
_LEAST_LAG_S, _LEAST_LAG_TRS = 0.6, 0.4  # a shorter lag is within the error of its estimate
_WEAKER = 0.65  # of the response: between planted echoes of up to 0.5 and pairs of like strength


@dataclass(frozen=True, eq=False)
class Source:
    """A focus, and the weaker places that fire with it."""

    place: Place
    spread: list[Place]

    @property
    def places(self) -> list[Place]:
        return [self.place, *self.spread]


def sources_in(runs: Sequence[DecidedRun]) -> tuple[list[Source], list[Place]]:
    """The foci, a reader's first and then the best; and the places that belong to none."""
    places = places_in(runs)
    origins: dict[Place, Place] = {}
    for focus in (place for place in places if place.is_focus):
        if focus in origins:
            continue
        for other in places:
            if other is not focus and other not in origins and _is_spread(runs, other, focus):
                origins |= {place: focus for place in origins if origins[place] is other}
                origins[other] = focus
    rest = [place for place in places if place not in origins]
    sources = [
        Source(place, [other for other in origins if origins[other] is place])
        for place in rest
        if place.is_focus
    ]
    return sources, [place for place in rest if not place.is_focus]


def _is_spread(runs: Sequence[DecidedRun], place: Place, focus: Place) -> bool:
    """A deactivation beside an activation is spread at any size: it often lies far from the source.

    Both responses are locked to the events of whichever place shows them better.
    """
    if place.by_reader or relate(runs, focus, place).firing != "together":
        return False
    if place.best["polarity"] != focus.best["polarity"]:
        return bool(focus.best["polarity"] > 0 or not place.is_focus)
    shares = []
    for index, (here, there) in place.paired_with(focus).items():
        clearer = here if here["score"] > there["score"] else there
        ours, theirs = (runs[index].response(row, clearer) for row in (here, there))
        if ours and theirs and theirs.peak:
            shares.append(ours.peak / theirs.peak)
    return bool(shares) and bool(np.median(shares) < _WEAKER)


def relate_foci(runs: Sequence[DecidedRun], foci: list[Place]) -> list[Link]:
    """A link for each pair of foci, numbered from 1."""
    pairs = combinations(range(len(foci)), 2)
    return [relate(runs, foci[a], foci[b], (a + 1, b + 1)) for a, b in pairs]


def relate(
    runs: Sequence[DecidedRun], first: Place, second: Place, numbers: tuple[int, int] = (1, 2)
) -> Link:
    """By the median over the runs that show both places."""
    pairs = first.paired_with(second)
    if not pairs:
        return Link(foci=numbers, firing="independent")
    couplings = [_coupling(runs[index], *rows) for index, rows in pairs.items()]
    correlation = float(np.median([coupling.correlation for coupling in couplings]))
    beats_chance = np.median([coupling.beats_chance for coupling in couplings]) >= 0.5
    if correlation < _INDEPENDENT:
        return Link(foci=numbers, firing="independent", correlation=round(correlation, 2))
    if correlation < _TOGETHER or not beats_chance:
        return Link(foci=numbers, firing="unclear", correlation=round(correlation, 2))
    lag_s = float(np.median([coupling.lag_s for coupling in couplings]))
    longest_tr_s = max(runs[index].record["tr_s"] for index in pairs)
    leader = None
    if abs(lag_s) >= max(_LEAST_LAG_S, _LEAST_LAG_TRS * longest_tr_s):
        leader = numbers[0] if lag_s > 0 else numbers[1]
    return Link(
        foci=numbers,
        firing="together",
        correlation=round(correlation, 2),
        leader=leader,
        lag_s=round(abs(lag_s), 1),
    )


def _coupling(run: DecidedRun, first: pd.Series, second: pd.Series) -> Coupling:
    if first["component"] != second["component"]:
        return couple(run.course(first), run.course(second), run.record["tr_s"])
    lag_s = -first["second_lag_s"] if first["is_second"] else first["second_lag_s"]
    return Coupling(first["second_correlation"], lag_s, by_chance=-1)
