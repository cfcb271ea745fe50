"""`neurofoci-tools export`: each decomposition as a MELODIC-style folder for FSLeyes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from bids_app.engine import terminal
from bids_app.engine.derivative import check_writable
from bids_app.focus.results import files
from bids_app.focus.results.runs import RunResult
from bids_app.focus.results.tool_arguments import add_results, chosen_results, components_of
from bids_app.focus.review.label_files import EXPORT_MARK
from bids_app.options.fields import path
from neurofoci.errors import UsageError
from neurofoci.fsl.labels import write_labels
from neurofoci.fsl.melodic import write_folder
from neurofoci.imaging.nifti import read_volume
from neurofoci.progress import track
from neurofoci.tables import read_own_table, write_json


def add_arguments(parser: ArgumentParser) -> None:
    add_results(parser, needs_runs=False)
    parser.add_argument("folder", type=path, help="where each run gets a folder RUN.ica")


def run(args: Namespace) -> None:
    targets = {args.folder / f"{result.name}.ica": result for result in chosen_results(args)}
    if taken := [target for target in targets if target.exists()]:
        raise UsageError(f"{taken[0]} exists, and may hold edited labels. Choose another folder.")
    check_writable(args.folder)
    args.folder.mkdir(parents=True, exist_ok=True)
    for target in track(targets, "exporting"):
        with TemporaryDirectory(prefix=".", dir=args.folder) as hidden:
            _write(Path(hidden) / target.name, targets[target])
            (Path(hidden) / target.name).rename(target)
    first = next(iter(targets))
    terminal.result(
        f"Wrote {len(targets)} folders in {args.folder}. To review one:\n"
        f"  fsleyes -s melodic {terminal.command(first)}    (load labels.txt, edit, and save it)\n"
        f"  neurofoci-tools relabel {terminal.command(args.output_dir, first / 'labels.txt')}"
    )


def _write(folder: Path, result: RunResult) -> None:
    mean = read_volume(result.path(files.MEAN)).data
    write_folder(folder, components_of(result), mean)
    classes = read_own_table(result.path(files.FEATURES))["classification"]
    write_labels(folder / "labels.txt", ".", list(classes))
    write_json(folder / EXPORT_MARK, {"run": result.name, "decomposition": result.decomposition_id})
