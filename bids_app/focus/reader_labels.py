"""A reader's verdicts: taking them from a file, and keeping them beside the run's results."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.engine.terminal import listing
from bids_app.focus import files
from bids_app.focus.results import RunResult
from neurofoci.errors import InputError, UsageError
from neurofoci.focus.files import read_mixing
from neurofoci.focus.selection import CLASSES
from neurofoci.focus.timecourses.spectra import standardise
from neurofoci.fsl import melodic
from neurofoci.fsl.labels import Labels, read_labels
from neurofoci.tables import numbers, read_own_table, read_table, read_text

EXPORT_MARK = "neurofoci.json"
_ALSO = {"noise": "artefact", "artifact": "artefact", "epileptic": "focus"}
Overrides = dict[int, str]


@dataclass(frozen=True)
class Relabelling:
    """All of a reader's verdicts on one run, by component number."""

    result: RunResult
    overrides: Overrides

    def table(self) -> pd.DataFrame:
        """As it is kept. A reader who changed nothing leaves one row without a verdict."""
        verdicts = sorted(self.overrides.items())
        rows = pd.DataFrame(verdicts, columns=["component", "classification"])
        rows = rows.reindex(range(len(rows) or 1))
        return rows.assign(run=self.result.name, decomposition=self.result.decomposition_id)


def kept_overrides(result: RunResult) -> Overrides | None:
    """The reader's verdicts on this very decomposition, or None if nobody has reviewed it."""
    if not result.path(files.READER_LABELS).exists():
        return None
    table = read_own_table(result.path(files.READER_LABELS))
    if set(table["decomposition"]) - {result.decomposition_id}:
        return None
    table = table.dropna(subset="component")
    return dict(zip(map(int, table["component"]), table["classification"], strict=True))


def read_relabellings(path: Path, results: list[RunResult]) -> list[Relabelling]:
    """From a table of verdicts, or from a label file of FSLeyes, FIX or ICA-AROMA."""
    if not (text := read_text(path).strip()):
        raise InputError(f"{path}: it is empty. To say that no component is noise, write [].")
    if "classification" not in text.lower():
        return [_from_fsl(read_labels(path), results)]
    table = read_table(path, ["component", "classification"]).rename(columns=str.lower)
    if table.empty:
        raise InputError(f"{path}: it has a header, but no verdicts.")
    runs = table["run"].fillna("") if "run" in table else pd.Series("", table.index)
    return [
        _from_table(path, rows, _named(run, path, results)) for run, rows in table.groupby(runs)
    ]


def _named(name: str, path: Path, results: list[RunResult]) -> RunResult:
    """The run that a table names, or that the file's name starts with, or else the only one."""
    fitting = [r for r in results if r.name == name or (not name and f"{r.name}_" in path.name)]
    if not (fitting or name) and len(results) == 1:
        fitting = results
    if not fitting:
        cause = f"there is no run {name}" if name else "it does not say which run it is for"
        names = listing([result.name for result in results])
        raise UsageError(f"{path}: {cause}. The runs are {names}; choose with --run.")
    return max(fitting, key=lambda result: len(result.name))


def _from_table(path: Path, rows: pd.DataFrame, result: RunResult) -> Relabelling:
    if set(rows.get("decomposition", pd.Series()).dropna()) - {result.decomposition_id}:
        raise InputError(
            f"{path}: it was saved for another decomposition of {result.name}, whose components "
            "have other numbers. Label the run again in its current report."
        )
    given: Overrides = {}
    for line, number in numbers(rows["component"], path).items():
        text = str(rows["classification"][line]).lower()
        verdict = _ALSO.get(text, text)
        if number not in range(1, result.metrics["n_components"] + 1) or verdict not in CLASSES:
            raise InputError(
                f"{path}, line {line}: give a component from 1 to {result.metrics['n_components']}"
                f" and one of {', '.join(CLASSES)}."
            )
        if given.setdefault(int(number), verdict) != verdict:
            raise InputError(f"{path}, line {line}: component {number:g} has two verdicts.")
    _require_one_focus(path, given)
    earlier = kept_overrides(result) or {}
    if "focus" in given.values():
        earlier = {number: verdict for number, verdict in earlier.items() if verdict != "focus"}
    if len(given) == result.metrics["n_components"]:  # an edited copy of desc-ica_metrics.tsv
        return _differences(result, given)
    return Relabelling(result, earlier | given)


def _from_fsl(labels: Labels, results: list[RunResult]) -> Relabelling:
    """These files label every component, so they replace any earlier verdicts."""
    result = _owner(labels, results)
    labels.require_count(n_components := result.metrics["n_components"])
    given = {n: "artefact" if n in labels.noise else "signal" for n in range(1, n_components + 1)}
    is_ours = labels.n_rows and labels.folder and (labels.folder / EXPORT_MARK).exists()
    # Only a file that neurofoci exported can say that there is no focus; FIX knows of none.
    foci = labels.epileptic or (() if is_ours else (result.metrics["selected"],))
    given |= {number: "focus" for number in foci if given.get(number) == "signal"}
    _require_one_focus(labels.path, given)
    return _differences(result, given)


def _owner(labels: Labels, results: list[RunResult]) -> RunResult:
    """The run whose time courses are those of the labels' folder, where that is at hand."""
    folder = labels.folder or labels.path.parent
    if not (folder / melodic.MIX).exists():
        return _named("", labels.path, results)
    theirs = melodic.read_mix(folder)
    for result in results:
        ours = read_mixing(result.path(files.MIXING))
        if ours.shape[1] == theirs.shape[1] and len(ours) <= len(theirs):
            changes = [standardise(np.diff(m[-len(ours) :], axis=0)) for m in (ours, theirs)]
            if np.abs(np.mean(changes[0] * changes[1], axis=0)).min() > 0.9:
                return result
    raise InputError(
        f"{labels.path} labels the components in {folder}, which are those of no run here. If the "
        "run was analysed again, export it again."
    )


def _differences(result: RunResult, given: Overrides) -> Relabelling:
    table = read_own_table(result.path(files.FEATURES))
    automatic = dict(zip(table["component"], table["automatic_classification"], strict=True))
    return Relabelling(
        result, {n: verdict for n, verdict in given.items() if verdict != automatic[n]}
    )


def _require_one_focus(path: Path, given: Overrides) -> None:
    if len(foci := [str(number) for number, verdict in given.items() if verdict == "focus"]) > 1:
        raise InputError(f"{path}: components {listing(foci)} are each a focus. Choose one.")
