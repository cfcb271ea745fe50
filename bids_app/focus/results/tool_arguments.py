"""What the tools that work on published focus results share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from bids_app.engine.derivative import check_version
from bids_app.engine.moves import finish_moves
from bids_app.engine.terminal import listing
from bids_app.focus.results import files
from bids_app.focus.results.runs import RunResult, read_results
from bids_app.options.fields import existing_path
from neurofoci.errors import MissingInputError, NothingSelectedError
from neurofoci.focus.files import read_components
from neurofoci.focus.maps import Components


def add_results(parser: ArgumentParser, needs_runs: bool = True) -> None:
    parser.add_argument("output_dir", type=existing_path, help="the output folder of neurofoci")
    parser.add_argument(
        "--run",
        nargs="+",
        default=[],
        metavar="ENTITIES",
        help="only the runs that have these entities: sub-01 or sub-01_task-rest_run-2",
    )
    if needs_runs:
        parser.add_argument(
            "--bids-dir", type=existing_path, help="the input dataset, if it has moved since"
        )


def all_results(output_dir: Path) -> list[RunResult]:
    check_version(output_dir)
    finish_moves(output_dir)
    if not (results := read_results(output_dir)):
        raise MissingInputError(f"{output_dir} holds no focus result. Run neurofoci first.")
    return results


def chosen_results(args: Namespace) -> list[RunResult]:
    results = all_results(args.output_dir)
    wanted = [set(name.split("_")) if "-" in name else {f"sub-{name}"} for name in args.run]
    chosen = [
        result
        for result in results
        if not wanted or any(pairs <= set(result.stem.name.split("_")) for pairs in wanted)
    ]
    if not chosen:
        names = listing([result.name for result in results])
        raise NothingSelectedError(f"No run fits --run {' '.join(args.run)}. There are {names}.")
    return chosen


def components_of(result: RunResult) -> Components:
    maps, mixing, mask = map(result.path, [files.COMPONENTS, files.MIXING, files.ICA_MASK])
    tr_s = result.decomposition["tr_s"]
    return read_components(maps, mixing, mask, tr_s)
