"""The focus stage of a command: analyse each run, then bring all that follows from it in line."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from bids_app.engine import terminal
from bids_app.engine.checksums import checksum_of
from bids_app.engine.jobs import Job
from bids_app.engine.publishing import recorded_files
from bids_app.engine.runner import Runner
from bids_app.focus.person_jobs import current_spikes, pooled_job, spike_maps_on_t1w, spikes_job
from bids_app.focus.results import files
from bids_app.focus.results.failures import update_failures
from bids_app.focus.results.group_table import earlier_failures, publish_table
from bids_app.focus.results.onset_zones import find_zones
from bids_app.focus.results.people import read_people, stored_verdict, verdicts_digest
from bids_app.focus.results.runs import RunResult, by_participant, read_results
from bids_app.focus.results.sources import scan_with_anatomy
from bids_app.focus.results.stale import retire_job, retire_stale_results
from bids_app.focus.review.kept_verdicts import KeptVerdicts
from bids_app.focus.workflow import focus_job, relabel_job
from bids_app.inputs.scan import Scan
from neurofoci.errors import InputError
from neurofoci.focus.verdicts.reader import real_overrides


def run_focus(
    runs: list[Scan],
    faults: Mapping[Scan, object],
    onset_zones: dict[str, Path] | None,
    runner: Runner,
    unfetched: Collection[Scan] = (),
) -> None:
    """Analyse these template-space runs. `faults` says why other scans did not get this far.

    An earlier result of such a scan is retired, unless its content is only `unfetched`.
    """
    settings, output_dir = runner.settings, runner.settings.output_dir
    skipped = {scan: why for scan, why in faults.items() if scan.modality == "bold"}
    kept = KeptVerdicts(output_dir)
    done, lost = _analyse_runs(runs, kept, runner)
    changed = retire_stale_results(runner, [scan for scan in skipped if scan not in unfetched])
    changed |= update_failures({**skipped, **lost}, settings)
    runner.run(filter(None, (_align_with_reader(scan, kept, runner) for scan in done)))
    if is_group := settings.analysis_level == "group":
        everyone = by_participant(read_results(output_dir))
        changed |= {
            name
            for name, their_runs in everyone.items()
            if not stored_verdict(output_dir, their_runs)
        }
    follow_verdicts(done, runner, changed)
    if done and is_group:
        if onset_zones is not None and settings.study.truth:  # the table has more than the plan
            onset_zones = find_zones(settings.study.truth, set(everyone))
        failed = {scan.path.name: str(why) for scan, why in {**skipped, **lost}.items()}
        failed = earlier_failures(settings) | failed
        terminal.result(publish_table(output_dir, failed, onset_zones, runner.shelf))
    if done:
        terminal.result(f"For research use only. Results: {output_dir}")


def follow_verdicts(runs: list[Scan], runner: Runner, others: Iterable[str] = ()) -> None:
    """Weigh the runs of these runs' people, and of `others`, together; put each focus on the T1w;
    and tell the results.

    Another command may publish a run of the same person meanwhile. The work is then done again,
    so whichever command ends last leaves a verdict from all runs.
    """
    output_dir = runner.settings.output_dir
    results = by_participant(_result(scan, runner) for scan in runs)
    waiting = {*results, *others}
    while waiting:
        people = _runs_of(waiting, output_dir)
        weighed = _states(people, output_dir)
        _weigh(people, [scan for scan in runs if scan.participant_id in people], runner)
        now = _states(_runs_of(waiting, output_dir), output_dir)
        waiting = {person for person in now if now[person] != weighed.get(person)}
    for person, their_runs in _runs_of({*results, *others}, output_dir).items():
        for result in results.get(person, []):
            terminal.result(f"{result.name}: {result.verdict.summary}")
        (pooled,) = read_people(output_dir, person)
        if pooled.verdict.conflict:
            runner.failures[f"{person}_pooled"] = InputError(pooled.verdict.conflict)
        elif len(their_runs) > 1 or pooled.verdict.spikes or pooled.verdict.failed:
            terminal.result(f"{person}: {pooled.verdict.summary}")


def _states(people: dict[str, list[RunResult]], output_dir: Path) -> dict[str, str]:
    return {person: verdicts_digest(output_dir, runs) for person, runs in people.items()}


def _weigh(people: dict[str, list[RunResult]], analysed: list[Scan], runner: Runner) -> None:
    settings, output_dir = runner.settings, runner.settings.output_dir
    if settings.focus.spikes:
        asked = sorted({scan.participant_id for scan in analysed})
        runner.run(spikes_job(people[person], settings) for person in asked)
    for person, their_runs in people.items():
        had_spikes = recorded_files(output_dir, f"{person}_spikes")
        if had_spikes and not current_spikes(their_runs, output_dir):
            terminal.note(f"{person}: the map of the spikes is out of date. Give --spikes again.")
            retire_job(f"{person}_spikes", runner, spike_maps_on_t1w(person))
    runner.run(pooled_job(their_runs, settings) for their_runs in people.values())
    _onto_anatomy(analysed, people.values(), runner)


def _analyse_runs(
    runs: list[Scan], kept: KeptVerdicts, runner: Runner
) -> tuple[list[Scan], dict[Scan, str]]:
    """The runs that have a result now, and the reason for each other one."""
    output_dir = runner.settings.output_dir
    for their_runs in _runs_of({scan.participant_id for scan in runs}, output_dir).values():
        for earlier in their_runs:
            kept.complete(earlier)
    jobs = {}
    for scan in runs:
        label_files = kept.label_files(scan.participant_id, checksum_of(scan.path).text)
        jobs[scan] = focus_job(scan, runner.settings, label_files)
    faults = runner.run(jobs.values())
    done = [scan for scan, job in jobs.items() if job not in faults]
    for scan in done:
        _note_restarts(_result(scan, runner))
    return done, {scan: str(faults[job]) for scan, job in jobs.items() if job in faults}


def _runs_of(people: set[str], output_dir: Path) -> dict[str, list[RunResult]]:
    return {
        person: their_runs
        for person in sorted(people)
        if (their_runs := read_results(output_dir, person))
    }


def _onto_anatomy(runs: list[Scan], people: Iterable[list[RunResult]], runner: Runner) -> None:
    settings = runner.settings
    anatomies = [
        (their_runs, scan)
        for their_runs in people
        if (scan := scan_with_anatomy(their_runs, settings))
    ]
    if anatomies:
        from bids_app.focus import t1w_jobs  # only now, since it loads ITK

        jobs = [t1w_jobs.native_focus_job(scan, settings) for scan in runs]
        jobs += [job for pair in anatomies for job in t1w_jobs.native_pooled_jobs(*pair, settings)]
        runner.run(filter(None, jobs))


def _result(scan: Scan, runner: Runner) -> RunResult:
    return RunResult(runner.settings.output_dir / scan.stem())


def _align_with_reader(scan: Scan, kept: KeptVerdicts, runner: Runner) -> Job | None:
    """A new analysis has a reader's verdicts already. But a confirmation may have come to matter
    through the person's other runs, and `relabel` may have been killed."""
    result = _result(scan, runner)
    recalled = kept.recall(result)
    verdicts = recalled.verdicts
    if recalled.is_carried:
        terminal.note(
            f"{result.name}: a reader's earlier verdicts were carried over to the matching "
            f"components {terminal.listing([str(number) for number in sorted(verdicts.classes)])}."
        )
    if recalled.n_lost:
        terminal.note(
            f"{result.name}: no component clearly matches "
            f"{terminal.counted(recalled.n_lost, 'verdict')} of a reader. What is not applied is "
            f"kept in the person's {files.READER_LABELS}."
        )
    if not verdicts.classes and not result.verdict.overridden:
        return None
    results = read_results(runner.settings.output_dir, result.participant_id)
    runs = [run.saved.decided() for run in results]
    index = [run.name for run in runs].index(result.name)
    table = runs[index].table.set_index("component")
    applied = table["classification"][table["overridden"]].to_dict()
    standing = [
        number for number, verdict in applied.items() if verdicts.classes.get(number) == verdict
    ]
    overrides = real_overrides(runs, index, verdicts.classes, [*verdicts.overrides, *standing])
    return relabel_job(scan, result, overrides, runner.settings) if overrides != applied else None


def _note_restarts(result: RunResult) -> None:
    record = result.decomposition
    if record.get("restarts") or (record.get("requested_order") or 0) > record.get("order", 0):
        terminal.note(
            f"{result.name}: MELODIC did not converge at first, or lowered the number of "
            f"components. It ended with {record['order']}."
        )
