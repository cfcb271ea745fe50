"""From scored components to places: those of one source are merged, and runs add their evidence.

It reads only the tables of components, so runs may differ in TR, grid, session and back end.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurofoci.focus.features import PEAK_COLUMNS, SECOND_COLUMNS
from neurofoci.imaging.clusters import side_of
from neurofoci.imaging.grid import Array

_SAME_PLACE_MM = (14.0, 24.0)  # between two peaks: for small cores, and at most
# A component supports a place from this far below the threshold. In most simulated control runs,
# no component comes that close.
_SUPPORT = 0.45
# The threshold rises by this much for e times as many runs. It kept 95% of 60 simulated controls
# without a focus, at any number of runs up to eight.
_COST_OF_RUNS = 0.33
# A component's second peak is a place of its own from these. No single planted focus had both.
_SECOND_Z, _SECOND_CORRELATION = 7.0, 0.6
_FAINT_CORRELATION = 0.5  # a fainter second peak supports no focus, but can be one's spread


@dataclass(frozen=True, eq=False)
class Place:
    """Attributes
    ----------
    members : the rows of the components that show it, best first, with `run` as an index into
        the tables, `margin` above that run's threshold, and `is_second` where the row stands for
        a component's second peak.
    margin : of all runs together, above the threshold.
    """

    members: pd.DataFrame
    margin: float

    @property
    def by_reader(self) -> bool:
        return bool(self.members["by_reader"].any())

    @property
    def is_focus(self) -> bool:
        return self.by_reader or self.margin > 0

    @property
    def best(self) -> pd.Series:
        return self.members.iloc[0]

    @property
    def peak_mm(self) -> Array:
        return self.best[PEAK_COLUMNS].to_numpy(float)

    @property
    def best_of_each_run(self) -> pd.DataFrame:
        return self.members.drop_duplicates("run")

    def components_in(self, run: int) -> list[int]:
        """The numbers of one run's components here, best first."""
        return self.members.loc[self.members["run"] == run, "component"].unique().tolist()

    def paired_with(self, other: "Place") -> dict[int, tuple[pd.Series, pd.Series]]:
        """For each run that shows both places, its best row here and its best row there."""
        here = self.best_of_each_run.set_index("run")
        there = other.best_of_each_run.set_index("run")
        return {run: (here.loc[run], there.loc[run]) for run in here.index if run in there.index}


def find_places(
    tables: Sequence[pd.DataFrame],
    thresholds: Sequence[float],
    usable: Sequence[bool],
    acquisitions: Sequence[int] | None = None,
) -> list[Place]:
    """Every place with some support, a reader's choice first and then the best.

    Each table comes from `decide`. In a run that is not usable, only a reader's focus counts.
    Runs with the same number in `acquisitions` count once, by their best component at each place.
    """
    numbers = np.arange(len(tables)) if acquisitions is None else np.array(acquisitions)
    n_usable = len(set(numbers[np.array(usable, bool)]))
    supporters = map(_supporters, tables, thresholds, usable)
    rows = pd.concat([table.assign(run=run) for run, table in enumerate(supporters)])
    rows = rows.sort_values(["by_reader", "margin", "is_second"], ascending=[False, False, True])
    places = []
    while len(rows):
        here = _at_first_place(rows)
        _, firsts = np.unique(numbers[rows["run"][here]], return_index=True)
        margins = rows["margin"].to_numpy()[here][firsts]
        places.append(Place(rows[here], pooled_margin(margins, n_usable)))
        rows = rows[~here]
    return sorted(places, key=lambda place: (not place.by_reader, -place.margin))


def pooled_margin(margins: Array, n_runs: int) -> float:
    """The margins of the runs that show a place, as one. A single run keeps its own.

    They add up less than fully, since a healthy patch also returns in every run, and each further
    run is a further chance of a false alarm. A run that shows nothing takes nothing away.
    """
    if n_runs <= 1:
        return float(margins.max())
    support = np.linalg.norm(np.maximum(margins + _SUPPORT, 0))
    return float(support - _SUPPORT - _COST_OF_RUNS * np.log(n_runs))


def _supporters(table: pd.DataFrame, threshold: float, usable: bool) -> pd.DataFrame:
    """The candidates near or above the threshold, and their second peaks as further rows."""
    table = table.assign(
        margin=table["score"] - threshold,
        by_reader=table["overridden"] & (table["classification"] == "focus"),
        is_second=False,
    )
    automatic = table["rank"].notna() & ~table["overridden"] & (table["margin"] > -_SUPPORT)
    rows = table[automatic & usable | table["by_reader"]].copy()
    if rows.empty:
        return rows
    has_second = rows["second_correlation"] >= _FAINT_CORRELATION
    seconds = rows[has_second].assign(is_second=True, by_reader=False)
    is_clear = (seconds["second_value"] >= _SECOND_Z) & (
        seconds["second_correlation"] >= _SECOND_CORRELATION
    )
    seconds["margin"] = seconds["margin"].where(is_clear, -_SUPPORT)
    seconds[PEAK_COLUMNS] = seconds[SECOND_COLUMNS].to_numpy()
    rows.loc[has_second, "side"] = _sides(rows[has_second])
    return pd.concat([rows, seconds.assign(side=_sides(seconds))])


def _sides(rows: pd.DataFrame) -> list[str]:
    """The side of each peak, since the map as a whole has two places."""
    return [side_of(x_mm + np.linspace(-8, 8, 5)) for x_mm in rows["peak_x_mm"]]


def _at_first_place(rows: pd.DataFrame) -> Array:
    """Which peaks lie within the two cores' radii of the first row's, and not on the other side."""
    peaks_mm, sides = rows[PEAK_COLUMNS].to_numpy(float), rows["side"].to_numpy()
    radii_mm = np.cbrt(rows["core_ml"].to_numpy(float) * 3000 / (4 * np.pi))
    reach_mm = np.clip(radii_mm + radii_mm[0], *_SAME_PLACE_MM)
    opposite = np.array([{side, sides[0]} == {"left", "right"} for side in sides])
    return (np.linalg.norm(peaks_mm - peaks_mm[0], axis=1) <= reach_mm) & ~opposite
