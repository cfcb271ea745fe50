"""The stages of one command: plan, check, preprocess, analyse, report.

A stage imports its workflows when it starts, so a command loads only the libraries that it uses.
"""

from collections.abc import Callable
from pathlib import Path

from bids_app.cli.plan import Plan, check_plan, make_plan
from bids_app.engine import terminal
from bids_app.engine.derivative import check_folders
from bids_app.engine.moves import finish_moves
from bids_app.engine.publishing import RECORDS
from bids_app.engine.runner import Runner, open_runner
from bids_app.engine.same_dataset import check_same_dataset
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from neurofoci.errors import MissingInputError, together


def run(settings: Settings) -> None:
    """Do what the settings ask. Whatever can be finished is, before any fault is raised."""
    check_folders(settings)
    if not settings.execution.dry_run:
        finish_moves(settings.output_dir)
    if settings.execution.reports_only:
        _rebuild_reports(settings)
        return
    settings = _for_deviations(settings)
    plan = make_plan(settings)
    check_same_dataset(settings)
    if settings.execution.dry_run:
        _dry_run(plan, settings)
        return
    _check(plan, settings)
    with open_runner(settings) as runner:
        ready, failed = _preprocess(plan.unclaimed, runner)
        if plan.runs:
            _focus(plan, ready, failed, runner)
        if plan.deviations and not settings.regions.permutation_shard:
            from bids_app.deviations.stage import run_deviations

            run_deviations(plan.deviations, runner)
        if plan.comparisons:
            from bids_app.regions.stage import run_regions

            run_regions(plan.comparisons, runner)
        elif cohort := [scan for scan in ready if scan.modality != "bold"]:
            terminal.result(_describe_ready(cohort, settings))
        if not settings.regions.permutation_shard:
            if plan.runs or plan.deviations:
                from bids_app.person.stage import keep_anatomies

                keep_anatomies(plan.scans, runner)
            report(plan.participant_ids, settings.analysis_level, runner)
    if faults := [*plan.faults.values(), *runner.failures.values()]:
        raise together(faults)


def _for_deviations(settings: Settings) -> Settings:
    """Saved norms settle how new scans are preprocessed."""
    if not (settings.deviations.is_asked or settings.deviations.direction):
        return settings
    from bids_app.deviations.planning import check_options
    from bids_app.deviations.saved_norms import as_in_norms

    check_options(settings)
    return as_in_norms(settings) if settings.deviations.norms else settings


def _check(plan: Plan, settings: Settings) -> None:
    check_plan(plan, settings)
    if settings.execution.mem_mb:
        from bids_app.cli.memory import check_memory

        check_memory(plan, settings, settings.execution.mem_mb)


def _dry_run(plan: Plan, settings: Settings) -> None:
    from bids_app.cli.dry_run import describe_plan

    terminal.result(describe_plan(plan, settings))
    _check(plan, settings)
    if (settings.output_dir / RECORDS).is_dir():
        from bids_app.cli.preview import describe_changes

        for line in describe_changes(plan, settings):
            terminal.result(line)


def _preprocess(scans: list[Scan], runner: Runner) -> tuple[dict[Scan, Scan], dict[Scan, str]]:
    """Each scan in the template space, or the reason why it is not."""
    ready = {scan: scan for scan in scans if scan.space}
    if not (raw := [scan for scan in scans if not scan.space]):
        return ready, {}
    from bids_app.preprocess.stage import preprocess

    done, failed = preprocess(raw, runner)
    return ready | done, failed


def _describe_ready(cohort: list[Scan], settings: Settings) -> str:
    scans = terminal.counted(len(cohort), "scan")
    if all(scan.space for scan in cohort):
        return f"{scans} in a template space already. Go on to the group level."
    return f"{scans} ready for the group level: {settings.output_dir}"


def _focus(plan: Plan, ready: dict[Scan, Scan], failed: dict[Scan, str], runner: Runner) -> None:
    from bids_app.focus.stage import run_focus

    runs = [ready[scan] for scan in plan.runs if scan in ready]
    run_focus(runs, {**plan.faults, **failed}, plan.onset_zones, runner, plan.unfetched)


def report(participant_ids: set[str], level: str, runner: Runner) -> list[Path]:
    """Draw these people's pages, and at the group level the group's; say which to open."""
    from bids_app.regions.files import published_stems
    from bids_app.reports.pages import publish_reports

    analyses = None
    if level == "group":
        analyses = [stem.name for stem in published_stems(runner.settings.output_dir)]
    pages = publish_reports(runner, sorted(participant_ids), analyses, _drawer)
    if first := min(pages, default=None):  # group.html, if there is one
        others = f" and {len(pages) - 1} more beside it" if len(pages) > 1 else ""
        terminal.result(f"Report: {first}{others}")
    return pages


def _drawer() -> Callable[[Path, str], dict[str, bytes]]:
    from bids_app.cli.pages import draw_page

    return draw_page


def _rebuild_reports(settings: Settings) -> None:
    labels = settings.inputs.participants
    people = {path.name for path in settings.output_dir.glob("sub-*/")}
    with open_runner(settings) as runner:
        pages = report({p for p in people if not labels or p[4:] in labels}, "group", runner)
    if runner.failures:
        raise together(runner.failures.values())
    if not pages:
        raise MissingInputError(f"{settings.output_dir} holds no results. Drop --reports-only.")
