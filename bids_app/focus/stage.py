"""The focus stage of a command: analyse each run, then bring all that follows from it in line."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from bids_app.engine import terminal
from bids_app.engine.jobs import Job
from bids_app.engine.runner import Runner
from bids_app.focus import files
from bids_app.focus.agreement import publish_agreement
from bids_app.focus.reader_labels import Relabelling, kept_overrides
from bids_app.focus.results import RunResult, by_participant, read_result
from bids_app.focus.table import publish_table
from bids_app.focus.workflow import focus_job, relabel_job
from bids_app.inputs.scan import Scan


def run_focus(
    runs: list[Scan],
    faults: Mapping[Scan, object],
    onset_zones: dict[str, Path] | None,
    runner: Runner,
) -> None:
    """Analyse these template-space runs. `faults` says why other scans did not get this far."""
    output_dir = runner.settings.output_dir
    results, lost = analyse_runs(runs, runner)
    if results and runner.settings.analysis_level == "group":
        faults = {**faults, **lost}
        reasons = {s.path.name: str(why) for s, why in faults.items() if s.modality == "bold"}
        terminal.result(publish_table(output_dir, results, reasons, onset_zones))
    if results:
        terminal.result(f"For research use only. Results: {output_dir}")


def analyse_runs(runs: Iterable[Scan], runner: Runner) -> tuple[list[RunResult], dict[Scan, str]]:
    """The result of each template-space run, and the reason for each that has none."""
    jobs = {scan: focus_job(scan, runner.settings) for scan in runs}
    faults = runner.run(jobs.values())
    done = [scan for scan, job in jobs.items() if job not in faults]
    runner.run(filter(None, (_restore_labels(scan, runner) for scan in done)))
    failed = {scan: str(faults[job]) for scan, job in jobs.items() if job in faults}
    return follow_verdicts(done, runner), failed


def follow_verdicts(runs: list[Scan], runner: Runner) -> list[RunResult]:
    """Put each published focus on the person's T1w, compare their runs, and tell the result."""
    results = [_result(scan, runner) for scan in runs]
    _onto_anatomy(runs, runner)
    for person, own in by_participant(results).items():
        for result in own:
            terminal.result(f"{result.name}: {result.metrics['summary']}")
        if sentence := publish_agreement(runner.settings.output_dir, person):
            terminal.result(f"{person}: {sentence}")
    return results


def _onto_anatomy(runs: list[Scan], runner: Runner) -> None:
    if registered := [scan for scan in runs if scan.to_t1w]:
        from bids_app.focus.native import native_focus_job  # only now, since it loads ITK

        runner.run(filter(None, (native_focus_job(scan, runner.settings) for scan in registered)))


def _result(scan: Scan, runner: Runner) -> RunResult:
    return read_result(runner.settings.output_dir / scan.stem())


def _restore_labels(scan: Scan, runner: Runner) -> Job | None:
    """A reader's verdicts outlive a new analysis, as long as it found the same components."""
    result = _result(scan, runner)
    if (overrides := kept_overrides(result)) is None and result.path(files.READER_LABELS).exists():
        terminal.note(
            f"{result.path(files.READER_LABELS)} is for earlier components, and is not applied."
        )
    if overrides and sorted(overrides) != result.metrics["overridden"]:
        return relabel_job(scan, Relabelling(result, overrides))
    return None
