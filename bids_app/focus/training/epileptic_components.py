"""Which components of a site's runs are epileptic: from a table, or from a map of the spikes."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from bids_app.engine import terminal
from bids_app.focus.person_jobs import current_spikes
from bids_app.focus.results import files
from bids_app.focus.results.people import person_stem
from bids_app.focus.results.run_names import label_in
from bids_app.focus.results.runs import RunResult, by_participant
from bids_app.focus.results.tool_arguments import all_results, components_of
from bids_app.inputs.names import NATIVE_SPACES, as_label, comparable
from neurofoci.bids_files import read_entities
from neurofoci.errors import InputError, MissingInputError, UsageError
from neurofoci.focus.files import read_component_table, read_spike_verdicts
from neurofoci.focus.fitting import site
from neurofoci.focus.preparation.timing import Timeline
from neurofoci.focus.verdicts.records import SpikeVerdict
from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.resampling import resample
from neurofoci.tables import column_key, numbers, read_own_table, read_table


def labelled_runs(args: Namespace) -> list[pd.DataFrame]:
    """Each run's table of components with `epileptic`, by the options of `train`."""
    results = all_results(args.source)
    controls = [r for label in args.controls for r in _runs_of(label, results, "--controls")]
    if args.labels:
        labels = _from_table(args.labels, results)
    elif args.spikes:
        labels = _from_spike_maps(args.source, args.spikes, results)
    else:
        labels = _from_eeg_fmri(args, results)
    if both := [result for result in controls if labels.get(result)]:
        raise UsageError(f"{both[0].name} is one of --controls, yet has an epileptic component.")
    labels |= {result: set() for result in controls}
    runs = []
    for result in results:
        if result.verdict.quality.grade == "unusable":
            terminal.note(f"Left out: {result.name} is unusable.")
        elif result not in labels:
            terminal.note(f"Left out: {result.name} has no label.")
        else:
            runs.append(_labelled_table(result, labels[result]))
    return runs


def _labelled_table(result: RunResult, epileptic: set[int]) -> pd.DataFrame:
    table = read_component_table(result.path(files.FEATURES))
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
    if not (their_runs := [result for result in results if result.participant_id == person]):
        raise InputError(f"{source}: {person} has no focus result. Analyse or remove that person.")
    return their_runs


def _from_table(table_path: Path, results: list[RunResult]) -> dict[RunResult, set[int]]:
    """A row for each epileptic component; one without a component marks a run that has none."""
    table = read_table(table_path, ["participant_id", "component"])
    run_column = next((name for name in table if column_key(name) == "run"), None)
    labels: dict[RunResult, set[int]] = {}
    for line, component in numbers(table["component"], table_path).items():
        row, where = table.loc[line], f"{table_path}, line {line}"
        if row["participant_id"] is None:
            raise InputError(f"{where}: participant_id is empty. Fill it in.")
        their_runs = _runs_of(row["participant_id"], results, where)
        run = label_in(row.get(run_column) or "")
        run = f"run-{run}" if run.isdigit() else run
        named = [r for r in their_runs if not run or (read_entities(run) and _fits(run, r))]
        if not named or (len(named) > 1 and not np.isnan(component)):
            raise InputError(
                f"{where}: say in a column `run` which run is meant, out of "
                f"{terminal.listing([result.name for result in their_runs])}."
            )
        for result in named:
            labels.setdefault(result, set()).update([] if np.isnan(component) else [component])
    return labels


def _from_spike_maps(
    output_dir: Path, types: list[str], results: list[RunResult]
) -> dict[RunResult, set[int]]:
    labels: dict[RunResult, set[int]] = {}
    wanted, found = {as_label(kind).casefold() for kind in types}, set()
    for person, runs in by_participant(results).items():
        path = current_spikes(runs, output_dir)
        for kind, response in (read_spike_verdicts(path) if path else {}).items():
            found.add(as_label(kind).casefold())
            if as_label(kind).casefold() not in wanted:
                continue
            if response.status != "focus":
                terminal.note(f"{person} has no significant response to {kind}.")
                continue
            for result, epileptic in _following(
                person_stem(output_dir, runs), kind, response, runs
            ):
                labels.setdefault(result, set()).update(epileptic)
    if absent := sorted(wanted - found):
        raise MissingInputError(
            f"{output_dir} has no map of the spikes {absent[0]}. Run neurofoci with --spikes first."
        )
    return labels


def _following(
    stem: Path, kind: str, response: SpikeVerdict, runs: list[RunResult]
) -> Iterator[tuple[RunResult, list[int]]]:
    """The epileptic components of each run that has any."""
    z = read_volume(f"{stem}_{files.spike_map(as_label(kind))}")
    ranking = read_own_table(f"{stem}_{files.spike_ranking(as_label(kind))}")
    for result in (run for run in runs if run.name in response.n_events):
        components = components_of(result)
        epileptic = site.label_by_spike_map(
            components,
            response.sign * resample(z, components.grid),
            response.threshold or np.inf,
            ranking[ranking["run"] == result.name].sort_values("component")["z"].to_numpy(),
        )
        if epileptic.any():
            yield result, (np.flatnonzero(epileptic) + 1).tolist()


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
        raise InputError(f"{map_path}: give it in space-{result.verdict.space}, and name it so.")
    record = result.decomposition
    activation, components = read_volume(map_path), components_of(result)
    finite = Volume(np.where(np.isfinite(activation.data), activation.data, 0), activation.grid)
    onsets_s: Array = numbers(read_table(spikes, ["onset"])["onset"], spikes).dropna().to_numpy()
    epileptic = site.label_by_eeg_fmri(
        components,
        resample(finite, components.grid),
        threshold,
        onsets_s - Timeline.of(record, 1).times_s[0],
    )
    return set((np.flatnonzero(epileptic) + 1).tolist())


def _file_for(result: RunResult, folder: Path, ending: str) -> Path | None:
    paths = [p for p in folder.rglob(f"{result.participant_id}_*{ending}") if _fits(p.name, result)]
    if len(paths) > 1:
        raise InputError(f"{paths[0]} and {paths[1]} both fit {result.name}. Keep one.")
    return paths[0] if paths else None


def _fits(name: str, result: RunResult) -> bool:
    """Whether no entity of `name`, such as run-2, contradicts the run's."""
    actual = comparable(read_entities(result.name))
    given = comparable(read_entities(name))
    return all(actual.get(key, value) == value for key, value in given.items())
