"""`neurofoci-tools relabel`: a reader overrides verdicts, and the outputs follow."""

from argparse import ArgumentParser, Namespace

from bids_app.cli.stages import report
from bids_app.engine import terminal
from bids_app.engine.derivative import check_writable
from bids_app.engine.publishing import publish
from bids_app.engine.runner import open_runner
from bids_app.focus import files
from bids_app.focus.published import add_results, chosen_results
from bids_app.focus.reader_labels import Relabelling, read_relabellings
from bids_app.focus.results import RunResult
from bids_app.focus.sources import recorded_scan, recorded_settings
from bids_app.focus.stage import follow_verdicts
from bids_app.focus.table import refresh_table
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
    jobs = {scan: relabel_job(scan, change) for scan, change in changes.items()}
    for change in changes.values():  # first, so that no failure loses the reader's work
        name = str(change.result.path(files.READER_LABELS).relative_to(args.output_dir))
        publish(args.output_dir, {} if args.reset else {name: change.table()}, [name] * args.reset)
    with open_runner(settings) as runner:
        faults = runner.run(jobs.values())
        follow_verdicts([scan for scan, job in jobs.items() if job not in faults], runner)
        refresh_table(args.output_dir)
        report({scan.participant_id for scan in jobs}, "group", runner)
    if runner.failures:
        raise together(runner.failures.values())
    terminal.result(f"Both verdicts are in each run's desc-ica_metrics.tsv, in {args.output_dir}.")


def _changes(args: Namespace, results: list[RunResult]) -> list[Relabelling]:
    if args.reset == bool(args.labels) or (args.reset and not args.run):
        raise UsageError("Give a file of labels, before any --run; or --reset with a --run.")
    if args.reset:
        return [Relabelling(result, {}) for result in results]
    return read_relabellings(args.labels, results)
