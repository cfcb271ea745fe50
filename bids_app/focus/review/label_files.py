"""Reading a reader's verdicts from a file, and finding the run that they are for."""

import re
from dataclasses import dataclass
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
from bids_app.focus.review.kept_verdicts import KeptVerdicts, Relabelling
from neurofoci.errors import InputError, UsageError
from neurofoci.focus.decomposition import n_own_components
from neurofoci.focus.files import read_mixing
from neurofoci.focus.selection import CLASSES
from neurofoci.focus.selection.decided_run import DecidedRun
from neurofoci.focus.timecourses.spectra import standardise
from neurofoci.focus.verdicts.reader import FURTHER, real_overrides, shown_verdicts
from neurofoci.focus.verdicts.reviews import Classes, ReaderVerdicts
from neurofoci.fsl import melodic
from neurofoci.fsl.labels import Labels, read_labels
from neurofoci.tables import numbers, read_table, read_text

EXPORT_MARK = "neurofoci.json"
_TABLE_HEADER = re.compile(r"classification|(^|[\t;,|])\W*component\W*([\t;,|]|$)", re.I | re.M)
_ALSO = {"noise": "artefact", "artifact": "artefact", "epileptic": "focus"}
_AUTOMATIC = "automatic"  # takes back a verdict
_ALSO |= {FURTHER: _AUTOMATIC}


@dataclass(frozen=True)
class _Given:
    """What a file says of one run. A list of all components `is_whole`."""

    result: RunResult
    classes: Classes
    is_whole: bool


def read_relabellings(path: Path, results: list[RunResult], output_dir: Path) -> list[Relabelling]:
    """From a table of verdicts, or from a label file of FSLeyes, FIX or ICA-AROMA.

    A verdict that only repeats what the method does is kept as a confirmation.
    """
    changes, kept = [], KeptVerdicts(output_dir)
    for given in _as_given(path, results):
        result = given.result
        runs = [run.saved.decided() for run in read_results(output_dir, result.participant_id)]
        index = [run.name for run in runs].index(result.name)
        earlier = kept.recall(result).verdicts
        if given.is_whole:
            classes = _news(given.classes, earlier.classes, runs, index)
        else:
            classes = _added(given.classes, earlier.classes)
        firm = [number for number, was in earlier.overrides.items() if classes.get(number) == was]
        overrides = real_overrides(runs, index, classes, firm)
        confirmations = {number: classes[number] for number in classes.keys() - overrides}
        changes.append(Relabelling(result, ReaderVerdicts(overrides, confirmations)))
    return changes


def _added(given: Classes, earlier: Classes) -> Classes:
    if "focus" in given.values():
        earlier = {number: verdict for number, verdict in earlier.items() if verdict != "focus"}
    return {
        number: verdict for number, verdict in (earlier | given).items() if verdict != _AUTOMATIC
    }


def _news(given: Classes, earlier: Classes, runs: list[DecidedRun], index: int) -> Classes:
    """A file that lists every component says nothing new of those that nobody has touched.

    Nor does it reject the selected component by preferring another of the person's foci.
    """
    run, shown = runs[index], shown_verdicts(runs)[index]
    table = run.table.set_index("component")
    is_automatic = table["classification"] == table["automatic_classification"]
    untouched = table["classification"][is_automatic].drop(list(earlier), errors="ignore").to_dict()
    news = {
        number: verdict for number, verdict in given.items() if verdict != untouched.get(number)
    }
    prefers_another = any(shown[number] == FURTHER for number in news if news[number] == "focus")
    selected = run.selected()
    if prefers_another and selected and news.get(selected) == "signal":
        del news[selected]
    return _added(news, {})


def _as_given(path: Path, results: list[RunResult]) -> list[_Given]:
    if not (text := read_text(path).strip()):
        raise InputError(f"{path}: it is empty. To say that no component is noise, write [].")
    if not _TABLE_HEADER.search(text):
        return [_from_fsl(read_labels(path), results)]
    table = read_table(path, ["component", "classification"]).rename(columns=str.lower)
    if table.empty:
        raise InputError(f"{path}: it has a header, but no verdicts.")
    lines: dict[RunResult, list[int]] = {}
    for line, row in table.iterrows():
        lines.setdefault(_named(entities_of_row(row), path, results, line), []).append(line)
    return [_from_table(path, table.loc[rows], result) for result, rows in lines.items()]


def _named(in_row: Entities, path: Path, results: list[RunResult], line: int = 0) -> RunResult:
    """The one run that fits all that the row and the file's name say; nothing may contradict it.

    A row that names its run may stand in a file that is named for another run of the same person.
    """
    in_name = entities_in(path.name) or entities_in(path.parent.name)
    if any(key != "sub" for key, _ in in_row):
        in_name = frozenset(pair for pair in entities_in(path.name) if pair[0] == "sub")
    named, names = in_row | in_name, listing([result.name for result in results])
    where = f"{path}, line {line}" if line and in_row else path
    if not (fitting := runs_with(named, results)):
        raise UsageError(
            f"{where}: by its name and columns it is for {spelled(named)}, but the runs to choose "
            f"from are {names}. Give the labels of one of those, or correct --run."
        )
    if len(fitting) > 1:
        raise UsageError(
            f"{where}: it does not say which run it is for. The runs are {names}; "
            "choose with --run."
        )
    return fitting[0]


def _from_table(path: Path, rows: pd.DataFrame, result: RunResult) -> _Given:
    if set(rows.get("decomposition", pd.Series()).dropna()) - {result.decomposition_id}:
        raise InputError(
            f"{path}: it was saved for another decomposition of {result.name}, whose components "
            "have other numbers. Label the run again in its current report."
        )
    given: Classes = {}
    for line, number in numbers(rows["component"], path).items():
        text = rows["classification"][line] or ""
        word = text.lower().rstrip(".")
        verdict = _ALSO.get(word, word)
        if number not in range(1, result.verdict.n_components + 1):
            raise InputError(
                f"{path}, line {line}: give a component from 1 to {result.verdict.n_components}."
            )
        if verdict not in (*CLASSES, _AUTOMATIC):
            raise InputError(
                f"{path}, line {line}: its classification is {repr(text) if text else 'empty'}. "
                f"Give one of {', '.join(CLASSES)} or {_AUTOMATIC}, or remove the row."
            )
        if given.setdefault(int(number), verdict) != verdict:
            raise InputError(f"{path}, line {line}: component {number:g} has two verdicts.")
    _require_one_focus(path, given)
    is_whole = len(given) == result.verdict.n_components  # an edited desc-ica_metrics.tsv
    return _Given(result, given, is_whole)


def _from_fsl(labels: Labels, results: list[RunResult]) -> _Given:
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
    return _Given(result, given, is_whole=True)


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


def _require_one_focus(path: Path, given: Classes) -> None:
    if len(foci := [str(number) for number, verdict in given.items() if verdict == "focus"]) > 1:
        raise InputError(f"{path}: components {listing(foci)} are each a focus. Choose one.")
