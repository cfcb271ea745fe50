"""The focus stage of a command: analyse each run, then bring all that follows from it in line."""

from collections.abc import Iterable

from bids_app import terminal
from bids_app.inputs.scan import Scan
from bids_app.jobs import Job
from bids_app.results.agreement import publish_agreement
from bids_app.results.focus_runs import RunResult, by_participant, read_result
from bids_app.results.reader_labels import KEPT, Relabelling, kept_overrides
from bids_app.runner import Runner
from bids_app.workflows.focus import focus_job
from bids_app.workflows.relabel import relabel_job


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
    results, native = [_result(scan, runner) for scan in runs], _onto_anatomy(runs, runner)
    for scan, result in zip(runs, results, strict=True):
        if scan not in native:  # an earlier copy would show an earlier focus
            for path in result.stem.parent.glob(result.native_path("desc-focus_*").name):
                path.unlink()
    for person, own in by_participant(results).items():
        for result in own:
            terminal.result(f"{result.name}: {result.metrics['summary']}")
        if sentence := publish_agreement(runner.settings.output_dir, person):
            terminal.result(f"{person}: {sentence}")
    return results


def _onto_anatomy(runs: list[Scan], runner: Runner) -> set[Scan]:
    """The runs whose focus is now on the T1w."""
    if not (registered := [scan for scan in runs if scan.to_t1w]):
        return set()
    from bids_app.workflows.native import native_focus_job  # only now, since it loads ITK

    jobs = {scan: job for scan in registered if (job := native_focus_job(scan, runner.settings))}
    faults = runner.run(jobs.values())
    return {scan for scan, job in jobs.items() if job not in faults}


def _result(scan: Scan, runner: Runner) -> RunResult:
    return read_result(runner.settings.output_dir / scan.stem())


def _restore_labels(scan: Scan, runner: Runner) -> Job | None:
    """A reader's verdicts outlive a new analysis, as long as it found the same components."""
    result = _result(scan, runner)
    if (overrides := kept_overrides(result)) is None and result.path(KEPT).exists():
        terminal.note(f"{result.path(KEPT)} is for earlier components, and is not applied.")
    if overrides and sorted(overrides) != result.metrics["overridden"]:
        return relabel_job(scan, Relabelling(result, overrides))
    return None
