"""Reading a reader's verdicts from a file, and finding the run that they are for."""

from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.engine.terminal import listing
from bids_app.focus.results import files
from bids_app.focus.results.run_names import (
    Entities,
    entities_in,
    entities_of_row,
    runs_with,
    spelled,
)
from bids_app.focus.results.runs import RunResult, read_results
from bids_app.focus.review.kept_verdicts import Overrides, Relabelling, present_overrides
from neurofoci.errors import InputError, UsageError
from neurofoci.focus.decomposition import n_own_components
from neurofoci.focus.files import read_mixing
from neurofoci.focus.selection import CLASSES
from neurofoci.focus.timecourses.spectra import standardise
from neurofoci.focus.verdicts.reader import FURTHER, real_overrides
from neurofoci.fsl import melodic
from neurofoci.fsl.labels import Labels, read_labels
from neurofoci.tables import numbers, read_own_table, read_table, read_text

EXPORT_MARK = "neurofoci.json"
_ALSO = {"noise": "artefact", "artifact": "artefact", "epileptic": "focus"}
_AUTOMATIC = "automatic"  # takes back a verdict
_ALSO |= {FURTHER: _AUTOMATIC}


def read_relabellings(path: Path, results: list[RunResult], output_dir: Path) -> list[Relabelling]:
    """From a table of verdicts, or from a label file of FSLeyes, FIX or ICA-AROMA.

    A verdict that only repeats what the method does is no override.
    """
    changes = []
    for change in _as_given(path, results):
        result = change.result
        runs = [run.saved.decided() for run in read_results(output_dir, result.participant_id)]
        index = [run.name for run in runs].index(result.name)
        changes.append(Relabelling(result, real_overrides(runs, index, change.overrides or {})))
    return changes


def _as_given(path: Path, results: list[RunResult]) -> list[Relabelling]:
    if not (text := read_text(path).strip()):
        raise InputError(f"{path}: it is empty. To say that no component is noise, write [].")
    if "classification" not in text.lower():
        return [_from_fsl(read_labels(path), results)]
    table = read_table(path, ["component", "classification"]).rename(columns=str.lower)
    if table.empty:
        raise InputError(f"{path}: it has a header, but no verdicts.")
    lines: dict[RunResult, list[int]] = {}
    for line, row in table.iterrows():
        lines.setdefault(_named(entities_of_row(row), path, results), []).append(line)
    return [_from_table(path, table.loc[rows], result) for result, rows in lines.items()]


def _named(in_row: Entities, path: Path, results: list[RunResult]) -> RunResult:
    """The one run that fits all that the row and the file's name say; nothing may contradict it.

    A row that names its run may stand in a file that is named for another run of the same person.
    """
    in_name = entities_in(path.name) or entities_in(path.parent.name)
    if any(key != "sub" for key, _ in in_row):
        in_name = frozenset(pair for pair in entities_in(path.name) if pair[0] == "sub")
    named, names = in_row | in_name, listing([result.name for result in results])
    if not (fitting := runs_with(named, results)):
        raise UsageError(
            f"{path}: by its name and columns it is for {spelled(named)}, but the runs to choose "
            f"from are {names}. Give the labels of one of those, or correct --run."
        )
    if len(fitting) > 1:
        raise UsageError(
            f"{path}: it does not say which run it is for. The runs are {names}; choose with --run."
        )
    return fitting[0]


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
        is_known = verdict in (*CLASSES, _AUTOMATIC)
        if number not in range(1, result.verdict.n_components + 1) or not is_known:
            raise InputError(
                f"{path}, line {line}: give a component from 1 to {result.verdict.n_components}"
                f" and one of {', '.join(CLASSES)} or {_AUTOMATIC}."
            )
        if given.setdefault(int(number), verdict) != verdict:
            raise InputError(f"{path}, line {line}: component {number:g} has two verdicts.")
    _require_one_focus(path, given)
    earlier = present_overrides(result)
    if "focus" in given.values():
        earlier = {number: verdict for number, verdict in earlier.items() if verdict != "focus"}
    is_whole = len(given) == result.verdict.n_components  # an edited desc-ica_metrics.tsv
    verdicts = {n: verdict for n, verdict in (earlier | given).items() if verdict != _AUTOMATIC}
    return _differences(result, verdicts) if is_whole else Relabelling(result, verdicts)


def _from_fsl(labels: Labels, results: list[RunResult]) -> Relabelling:
    """These files label every component, so they replace any earlier verdicts."""
    result = _owner(labels, results)
    n_components = result.verdict.n_components
    if labels.n_rows == (n_own := _n_own(result)):  # the back end's file, without the local search
        n_components = n_own
    labels.require_count(n_components)
    given = {n: "artefact" if n in labels.noise else "signal" for n in range(1, n_components + 1)}
    is_ours = labels.n_rows and labels.folder and (labels.folder / EXPORT_MARK).exists()
    # Only a file that neurofoci exported can say that there is no focus; FIX knows of none.
    foci = labels.epileptic or (() if is_ours else (result.verdict.selected or 0,))
    given |= {number: "focus" for number in foci if given.get(number) == "signal"}
    _require_one_focus(labels.path, given)
    return _differences(result, given)


def _owner(labels: Labels, results: list[RunResult]) -> RunResult:
    """The run whose time courses are those of the labels' folder, where that is at hand."""
    folder = labels.folder or labels.path.parent
    if not (folder / melodic.MIX).exists():
        return _named(
            entities_in(folder.name) if labels.folder else frozenset(), labels.path, results
        )
    theirs = melodic.read_mix(folder)
    for result in results:
        ours = read_mixing(result.path(files.MIXING))
        if theirs.shape[1] in (ours.shape[1], _n_own(result)) and len(ours) <= len(theirs):
            ours = ours[:, : theirs.shape[1]]
            changes = [standardise(np.diff(m[-len(ours) :], axis=0)) for m in (ours, theirs)]
            if np.abs(np.mean(changes[0] * changes[1], axis=0)).min() > 0.9:
                return result
    raise InputError(
        f"{labels.path} labels the components in {folder}, which are those of no run here. If the "
        "run was analysed again, export it again."
    )


def _n_own(result: RunResult) -> int:
    return n_own_components(result.decomposition)


def _differences(result: RunResult, given: Overrides) -> Relabelling:
    """A file that lists every component says nothing new of those that nobody has touched."""
    table = read_own_table(result.path(files.FEATURES)).set_index("component")
    untouched = table["automatic_classification"].where(
        ~table["overridden"] & (table["classification"] == table["automatic_classification"])
    )
    return Relabelling(result, {n: given[n] for n in given if given[n] != untouched[n]})


def _require_one_focus(path: Path, given: Overrides) -> None:
    if len(foci := [str(number) for number, verdict in given.items() if verdict == "focus"]) > 1:
        raise InputError(f"{path}: components {listing(foci)} are each a focus. Choose one.")
