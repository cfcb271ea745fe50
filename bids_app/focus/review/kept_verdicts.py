"""A reader's verdicts, kept beside a run's results for every decomposition that they reviewed.

desc-reader_labels.tsv has the verdicts, the latest last. desc-reader_timeseries.tsv has the time
course of each such component, by which it is recognised in another decomposition.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.engine.publishing import publish
from bids_app.focus.results import files
from bids_app.focus.results.runs import RunResult
from neurofoci.focus.files import read_mixing
from neurofoci.focus.maps import Z_THRESHOLD
from neurofoci.tables import read_own_table

# Correlations in time. A component that ICA splits or merges gives about 0.7 with each part.
_SAME, _RIVAL = 0.9, 0.8
_RESET = "automatic"  # as the only row of a decomposition: the reader went back to that
_COLUMNS = ["component", "classification", "run", "decomposition"]
Overrides = dict[int, str]


@dataclass(frozen=True)
class Relabelling:
    """All of a reader's verdicts on one run, by component number; None to go back to automatic."""

    result: RunResult
    overrides: Overrides | None

    def keep(self, output_dir: Path) -> None:
        """Save them in place of those on the same decomposition, and of no other."""
        result, earlier = self.result, _read_labels(self.result)
        earlier = earlier[earlier["decomposition"] != result.decomposition_id]
        names = [
            _name(result, end, output_dir) for end in (files.READER_LABELS, files.READER_COURSES)
        ]
        if self.overrides is None and earlier.empty:
            publish(output_dir, {}, names)
            return
        verdicts: list[tuple[int | None, str | None]] = sorted((self.overrides or {}).items())
        verdicts = verdicts or [(None, _RESET if self.overrides is None else None)]
        rows = [(*verdict, result.name, result.decomposition_id) for verdict in verdicts]
        table = pd.DataFrame([*earlier[_COLUMNS].to_numpy(object), *rows], columns=_COLUMNS)
        publish(output_dir, {names[0]: table.astype({"component": "Int64"})})
        keep_courses(result, output_dir)


def keep_courses(result: RunResult, output_dir: Path) -> None:
    """Save the time courses that the present verdicts are about, before a new analysis goes by."""
    kept, numbers = _read_courses(result), kept_overrides(result) or {}
    if absent := [n for n in numbers if f"{result.decomposition_id}_{n}" not in kept]:
        added = _courses(result)[absent].add_prefix(f"{result.decomposition_id}_")
        table = kept.join(added, how="outer").rename_axis("volume").reset_index()
        publish(output_dir, {_name(result, files.READER_COURSES, output_dir): table})


def kept_overrides(result: RunResult) -> Overrides | None:
    """The reader's verdicts on this very decomposition, or None if nobody has reviewed it."""
    table = _read_labels(result)
    table = table[table["decomposition"] == result.decomposition_id]
    if table.empty or (table["classification"] == _RESET).any():
        return None
    table = table.dropna(subset="component")
    return dict(zip(map(int, table["component"]), table["classification"], strict=True))


def carried_overrides(result: RunResult) -> tuple[Overrides, int]:
    """For a decomposition that nobody has reviewed: the earlier verdicts on components that clearly
    match one of it, and how many of the last review's verdicts match none."""
    table, carried, n_lost = _read_labels(result), dict[int, str](), 0
    if table.empty or result.decomposition_id in set(table["decomposition"]):
        return {}, 0
    kept, courses = _read_courses(result), _courses(result)
    peaks = read_own_table(result.path(files.FEATURES)).set_index("component")["peak_value"]
    for decomposition, rows in table.groupby("decomposition", sort=False):
        n_lost = 0
        if (rows["classification"] == _RESET).any():
            carried = {}
        for number, verdict in rows.dropna(subset="component")[_COLUMNS[:2]].to_numpy():
            match = _match(kept.get(f"{decomposition}_{int(number)}"), courses)
            if not match or (verdict == "focus" and peaks[match] <= Z_THRESHOLD):
                n_lost += 1
                continue
            carried = {n: v for n, v in carried.items() if not v == verdict == "focus"}
            carried[match] = verdict
    return carried, n_lost


def present_overrides(result: RunResult) -> Overrides:
    return kept_overrides(result) or carried_overrides(result)[0]


def _match(course: pd.Series | None, courses: pd.DataFrame) -> int | None:
    if course is None or len(course.dropna().index.intersection(courses.index)) < len(courses) / 2:
        return None
    correlations = courses.corrwith(course).abs().sort_values(ascending=False)
    is_clear = correlations.iloc[0] >= _SAME and (correlations.iloc[1:] < _RIVAL).all()
    return int(correlations.index[0]) if is_clear else None


def _courses(result: RunResult) -> pd.DataFrame:
    """By component number, and by the volume's index in the input run."""
    mixing = read_mixing(result.path(files.MIXING))
    volumes = result.decomposition["n_dummy"] + np.arange(len(mixing))
    return pd.DataFrame(mixing.round(3), volumes, range(1, mixing.shape[1] + 1))


def _read_labels(result: RunResult) -> pd.DataFrame:
    path = result.path(files.READER_LABELS)
    return read_own_table(path) if path.exists() else pd.DataFrame(columns=_COLUMNS)


def _read_courses(result: RunResult) -> pd.DataFrame:
    path = result.path(files.READER_COURSES)
    return read_own_table(path).set_index("volume") if path.exists() else pd.DataFrame()


def _name(result: RunResult, ending: str, output_dir: Path) -> str:
    return str(result.path(ending).relative_to(output_dir))
