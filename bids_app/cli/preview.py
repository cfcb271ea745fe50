"""`--dry-run`: which earlier results a real run would reuse, and which it would replace."""

from collections.abc import Iterable

from bids_app.cli.plan import Plan
from bids_app.deviations.stage import assess
from bids_app.deviations.workflow import assessment_job_name, norms_job_name
from bids_app.engine import terminal
from bids_app.engine.jobs import Job
from bids_app.engine.publishing import is_current, recorded_files
from bids_app.engine.runner import Runner, movable_folders
from bids_app.engine.superseded import SUPERSEDED
from bids_app.focus.workflow import focus_job, job_name
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.regions.workflow import regions_jobs
from bids_app.study.preprocessing import to_template


class _DryRunner(Runner):
    """Runs nothing. A job that would run counts as failed, so that nothing reads its files."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings, settings.output_dir)
        self.stale: set[str] = set()

    def run(self, jobs: Iterable[Job]) -> dict[Job, BaseException]:
        faults: dict[Job, BaseException] = {}
        for job in jobs:
            fingerprint = job.fingerprint(movable_folders(self.settings))
            if is_current(self.settings.output_dir, job.name, fingerprint):
                self.reused.add(job.name)
            else:
                self.stale.add(job.name)
                faults[job] = RuntimeError("not run")
        return faults


def describe_changes(plan: Plan, settings: Settings) -> list[str]:
    output_dir, runner = settings.output_dir, _DryRunner(settings)
    ready = _ready_scans(plan.unclaimed, runner)
    visits = [member.scans for one in plan.comparisons for member in one.members]
    ready |= to_template(visits, runner)[0]
    runner.run(focus_job(ready[scan], settings) for scan in plan.runs if scan in ready)
    runner.stale |= {job_name(scan, "focus") for scan in plan.runs if scan not in ready}
    if all(scan.space or scan in ready for own in visits for scan in own):
        runner.run(regions_jobs([one.with_scans(ready, {}) for one in plan.comparisons], settings))
    elif not settings.regions.permutation_shard:
        runner.stale |= {one.stem.removeprefix("group/") for one in plan.comparisons}
    _try_deviations(plan, runner)
    lines = []
    if runner.reused:
        lines.append(f"Up to date, and would be reused: {terminal.listing(sorted(runner.reused))}.")
    if replaced := sorted(name for name in runner.stale if recorded_files(output_dir, name)):
        lines.append(
            f"Would be computed again: {terminal.listing(replaced)}. Where the new results differ, "
            f"the earlier ones would move to {output_dir / SUPERSEDED}/."
        )
    return lines


def _try_deviations(plan: Plan, runner: _DryRunner) -> None:
    for assessing in plan.deviations:
        names = {assessment_job_name(scan) for scan in assessing.scans}
        controls = assessing.controls.scans if assessing.controls else []
        if len(_ready_scans(controls, runner)) == len(controls):
            assess([assessing], runner)
        else:
            names.add(norms_job_name(assessing))
        runner.stale |= names - runner.reused


def _ready_scans(scans: list[Scan], runner: Runner) -> dict[Scan, Scan]:
    """Those that are in a template space, or whose preprocessing is up to date."""
    ready = {scan: scan for scan in scans if scan.space}
    if raw := [scan for scan in scans if not scan.space]:
        from bids_app.preprocess.stage import preprocess

        ready |= preprocess(raw, runner)[0]
    return ready
