"""`neurofoci-tools train`: a focus model from a site's analysed runs."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.engine import terminal
from bids_app.engine.derivative import check_writable
from bids_app.engine.publishing import publish
from bids_app.focus import files
from bids_app.focus.published import all_results, components_of
from bids_app.focus.results import RunResult
from bids_app.focus.table import describe_share
from bids_app.inputs.names import NATIVE_SPACES, comparable, read_entities
from bids_app.options.fields import existing_path, number, path
from neurofoci.errors import InputError, MissingInputError, UsageError
from neurofoci.focus.fitting import site
from neurofoci.focus.fitting.curves import FAMILIES
from neurofoci.focus.selection.summary import CAUTION
from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.resampling import resample
from neurofoci.tables import column_key, numbers, read_json, read_own_table, read_table


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=existing_path, help="an output folder of neurofoci")
    add("target", type=path, help="the model's JSON file")
    labels = parser.add_mutually_exclusive_group(required=True).add_argument
    labels("--labels", type=existing_path, metavar="TABLE", help="participant_id, component[, run]")
    labels(
        "--eeg-fmri", type=existing_path, metavar="DIR", help="*_statmap.nii.gz and *_events.tsv"
    )
    add("--controls", nargs="+", default=[], metavar="LABEL", help="people without epilepsy")
    add("--features", choices=FAMILIES, default="default", help="as in that shipped model")
    add("--specificity", type=number(float, 0.5, 1), default=0.95, help="to aim at (default: 0.95)")
    add("--map-threshold", type=number(float, 0), default=3.1, help="of --eeg-fmri (default: 3.1)")


def run(args: Namespace) -> None:
    if args.target.suffix != ".json":
        raise UsageError(f"A model is a JSON file. Name it {args.target.stem}.json.")
    check_writable(args.target.parent)
    runs, design, stem = _labelled_runs(args), FAMILIES[args.features], args.target.stem
    held_out = site.leave_one_patient_out(runs, design, args.specificity)
    model = site.train_site(runs, design, stem, args.specificity)
    outputs = {
        f"{stem}_heldout.tsv": held_out,
        f"{stem}_features.tsv": site.compare_features(runs),
        args.target.name: model.as_json(),
    }
    publish(args.target.parent, outputs)
    correct, has_focus = held_out["correct"], held_out["has_epileptic"]
    lines = [
        f"Trained on {model.trained_on}. Of the runs, leaving one person out at a time:",
        describe_share("sensitivity", correct[has_focus].sum(), has_focus.sum()),
        describe_share("specificity", correct[~has_focus].sum(), (~has_focus).sum()),
        f"Each run is in {stem}_heldout.tsv, and each feature's test in {stem}_features.tsv.",
        f"Use the model with: --focus-model {args.target}",
    ]
    terminal.result("\n".join([*lines, CAUTION]))


def _labelled_runs(args: Namespace) -> list[pd.DataFrame]:
    results = all_results(args.source)
    controls = [r for label in args.controls for r in _runs_of(label, results, "--controls")]
    labels = _from_table(args.labels, results) if args.labels else _from_eeg_fmri(args, results)
    if both := [result for result in controls if labels.get(result)]:
        raise UsageError(f"{both[0].name} is one of --controls, yet has an epileptic component.")
    labels |= {result: set() for result in controls}
    runs = []
    for result in results:
        if result.metrics["quality"]["grade"] == "unusable":
            terminal.note(f"Left out: {result.name} is unusable.")
        elif result not in labels:
            terminal.note(f"Left out: {result.name} has no label.")
        else:
            runs.append(_labelled_table(result, labels[result]))
    return runs


def _labelled_table(result: RunResult, epileptic: set[int]) -> pd.DataFrame:
    table = read_own_table(result.path(files.FEATURES))
    if unknown := epileptic - set(table["component"]):
        raise InputError(
            f"{result.name} has no component {min(unknown):g}: they are numbered from 1 to "
            f"{len(table)}. Correct its label."
        )
    is_epileptic = table["component"].isin(epileptic)
    return table.assign(
        participant_id=result.participant_id, run=result.name, epileptic=is_epileptic
    )


def _runs_of(label: str, results: list[RunResult], source: str) -> list[RunResult]:
    person = f"sub-{label.removeprefix('sub-')}"
    if not (own := [result for result in results if result.participant_id == person]):
        raise InputError(f"{source}: {person} has no focus result. Analyse or remove that person.")
    return own


def _from_table(table_path: Path, results: list[RunResult]) -> dict[RunResult, set[int]]:
    """A row for each epileptic component; one without a component marks a run that has none."""
    table = read_table(table_path, ["participant_id", "component"])
    run_column = next((name for name in table if column_key(name) == "run"), None)
    labels: dict[RunResult, set[int]] = {}
    for line, component in numbers(table["component"], table_path).items():
        row, where = table.loc[line], f"{table_path}, line {line}"
        if row["participant_id"] is None:
            raise InputError(f"{where}: participant_id is empty. Fill it in.")
        own, run = _runs_of(row["participant_id"], results, where), row.get(run_column) or ""
        run = f"run-{run}" if run.isdigit() else run
        named = [r for r in own if not run or (read_entities(run) and _fits(run, r))]
        if not named or (len(named) > 1 and not np.isnan(component)):
            raise InputError(
                f"{where}: say in a column `run` which run is meant, out of "
                f"{terminal.listing([result.name for result in own])}."
            )
        for result in named:
            labels.setdefault(result, set()).update([] if np.isnan(component) else [component])
    return labels


def _from_eeg_fmri(args: Namespace, results: list[RunResult]) -> dict[RunResult, set[int]]:
    labels = {}
    for result in results:
        activation = _file_for(result, args.eeg_fmri, "statmap.nii*")
        spikes = _file_for(result, args.eeg_fmri, "events.tsv")
        if not activation:
            continue
        if not spikes:
            raise MissingInputError(f"{activation} needs the spikes, in {result.name}_events.tsv.")
        if found := _epileptic_by_rule(result, activation, spikes, args.map_threshold):
            labels[result] = found
        else:
            terminal.note(f"No component of {result.name} overlaps the peak of {activation.name}.")
    return labels


def _epileptic_by_rule(
    result: RunResult, map_path: Path, spikes: Path, threshold: float
) -> set[int]:
    if read_entities(map_path.name).get("space") in {*NATIVE_SPACES, None}:
        raise InputError(f"{map_path}: give it in space-{result.metrics['space']}, and name it so.")
    record = read_json(result.path(files.DECOMPOSITION))
    activation, components = read_volume(map_path), components_of(result)
    finite = Volume(np.where(np.isfinite(activation.data), activation.data, 0), activation.grid)
    onsets_s: Array = numbers(read_table(spikes, ["onset"])["onset"], spikes).dropna().to_numpy()
    epileptic = site.label_by_eeg_fmri(
        components,
        resample(finite, components.grid),
        threshold,
        onsets_s - record["n_dummy"] * record["tr_s"],
    )
    return set((np.flatnonzero(epileptic) + 1).tolist())


def _file_for(result: RunResult, folder: Path, ending: str) -> Path | None:
    paths = [p for p in folder.rglob(f"{result.participant_id}_*{ending}") if _fits(p.name, result)]
    if len(paths) > 1:
        raise InputError(f"{paths[0]} and {paths[1]} both fit {result.name}. Keep one.")
    return paths[0] if paths else None


def _fits(name: str, result: RunResult) -> bool:
    """Whether no entity of `name`, such as run-2, contradicts the run's."""
    own, given = comparable(read_entities(result.name)), comparable(read_entities(name))
    return all(own.get(key, value) == value for key, value in given.items())
