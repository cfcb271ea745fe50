"""`neurofoci-tools relabel`: a reader overrides verdicts, and the outputs follow."""

from argparse import ArgumentParser, Namespace

from bids_app.cli.stages import report
from bids_app.engine import terminal
from bids_app.engine.derivative import check_writable
from bids_app.engine.runner import open_runner
from bids_app.focus.results.group_table import refresh_table
from bids_app.focus.results.runs import RunResult
from bids_app.focus.results.sources import recorded_scan, recorded_settings
from bids_app.focus.results.tool_arguments import add_results, chosen_results
from bids_app.focus.review.changes import describe_changes, verdicts_of
from bids_app.focus.review.kept_verdicts import KeptVerdicts, Relabelling
from bids_app.focus.review.label_files import read_relabellings
from bids_app.focus.review.rollback import all_or_nothing
from bids_app.focus.stage import follow_verdicts
from bids_app.focus.workflow import relabel_job
from bids_app.options.fields import existing_path
from neurofoci.errors import UsageError, together


def add_arguments(parser: ArgumentParser) -> None:
    add_results(parser)
    parser.add_argument(
        "labels",
        nargs="?",
        type=existing_path,
        help="a table with component and classification, as a report saves it; or a label file "
        "of FSLeyes, FIX or ICA-AROMA",
    )
    parser.add_argument("--reset", action="store_true", help="go back to the automatic verdicts")


def run(args: Namespace) -> None:
    settings = recorded_settings(args.output_dir, args.bids_dir)
    check_writable(args.output_dir)
    changes = {recorded_scan(c.result, settings): c for c in _changes(args, chosen_results(args))}
    people = {scan.participant_id for scan in changes}
    before = verdicts_of(args.output_dir, people)
    with (
        all_or_nothing(args.output_dir, people),
        open_runner(settings, keep_earlier=False) as runner,
    ):
        kept, jobs = KeptVerdicts(args.output_dir), []
        for scan, change in changes.items():
            kept.keep(change)
            overrides = change.verdicts.overrides if change.verdicts else {}
            jobs.append(relabel_job(scan, change.result, overrides, settings))
        if not runner.run(jobs):
            follow_verdicts(list(changes), runner)
            refresh_table(settings)
            report(people, "group", runner)
        if runner.failures:
            raise together(runner.failures.values())
    after = verdicts_of(args.output_dir, people)
    for name in (change.result.name for change in changes.values()):
        terminal.result(describe_changes(name, before[name], after[name]))
    terminal.result(f"Both verdicts are in each run's desc-ica_metrics.tsv, in {args.output_dir}.")


def _changes(args: Namespace, results: list[RunResult]) -> list[Relabelling]:
    if args.reset == bool(args.labels) or (args.reset and not args.run):
        raise UsageError("Give a file of labels, before any --run; or --reset with a --run.")
    if args.reset:
        return [Relabelling(result, None) for result in results]
    return read_relabellings(args.labels, results, args.output_dir)
