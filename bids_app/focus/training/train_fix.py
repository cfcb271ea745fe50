"""`neurofoci-tools train-fix`: a FIX model from the runs that a reader has reviewed."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace

from nipype.interfaces.utility import Merge
from nipype.pipeline.engine import Node, Workflow

from bids_app.engine import terminal
from bids_app.engine.derivative import check_writable
from bids_app.engine.jobs import Job
from bids_app.engine.runner import open_runner
from bids_app.focus.backends import fix_features
from bids_app.focus.memory import fsl_gb, run_gb
from bids_app.focus.results import files
from bids_app.focus.results.runs import RunResult
from bids_app.focus.results.sources import recorded_scan, recorded_settings
from bids_app.focus.results.tool_arguments import add_results, chosen_results
from bids_app.focus.review.kept_verdicts import KeptVerdicts
from bids_app.inputs.scan import Scan
from bids_app.options.fields import number
from neurofoci.errors import InputError, UsageError, together
from neurofoci.focus.decomposition import n_own_components
from neurofoci.fsl.fix import Installation
from neurofoci.tables import read_own_table
from nipype_interfaces.focus_preparation import PrepareRun
from nipype_interfaces.fsl import TrainFix


def add_arguments(parser: ArgumentParser) -> None:
    add_results(parser)
    parser.add_argument("name", help="of the model, which is saved in OUTPUT_DIR/group")
    parser.add_argument("--leave-one-out", action="store_true", help="let FIX test it run by run")
    parser.add_argument("--nprocs", type=number(int, 1), metavar="N", help="threads in all")


def run(args: Namespace) -> None:
    if not args.name.replace("-", "").replace("_", "").isalnum():
        raise UsageError(f"A model's name has only letters, digits, - and _, unlike {args.name}.")
    model = f"group/{args.name}{Installation.find().model_extension}"
    settings = recorded_settings(args.output_dir, args.bids_dir)
    settings = replace(settings, execution=replace(settings.execution, nprocs=args.nprocs))
    check_writable(args.output_dir)
    reviewed = list(filter(KeptVerdicts(args.output_dir).is_reviewed, chosen_results(args)))
    if len(reviewed) < 2:
        raise InputError(
            f"{args.output_dir} has {len(reviewed)} reviewed runs, and FIX needs several. Give "
            "each run's labels to `neurofoci-tools relabel` first, even where nothing changes."
        )
    workflow = Workflow("train_fix_wf")
    classes = [_classes(result) for result in reviewed]
    train = Node(TrainFix(classes=classes, leave_one_out=args.leave_one_out), "train", mem_gb=2)
    folders = Node(Merge(len(reviewed)), "folders")
    workflow.connect(folders, "out", train, "fix_dirs")
    for position, result in enumerate(reviewed, 1):
        features = _add_features(workflow, position, result, recorded_scan(result, settings))
        workflow.connect(features, "fix_dir", folders, f"in{position}")
    outputs = {f"group/{args.name}_training.txt": (train, "log_file"), model: (train, "model_file")}
    with open_runner(settings) as runner:
        if faults := runner.run([Job(f"fix-{args.name}", workflow, outputs)]):
            raise together(faults.values())
    terminal.result(
        f"Trained on {len(reviewed)} runs. Use it with: --denoise fix --fix-model "
        f"{terminal.command(args.output_dir / model)}"
    )


def _classes(result: RunResult) -> list[str]:
    """Of the components that FIX is asked about: not those that were added to a back end's."""
    table = read_own_table(result.path(files.FEATURES))
    return list(table["classification"][: n_own_components(result.decomposition)])


def _add_features(workflow: Workflow, position: int, result: RunResult, scan: Scan) -> Node:
    """Prepare the run as it was prepared for its ICA, and extract FIX's features."""
    record = result.decomposition
    mask_file = str(result.path(files.ICA_MASK))
    settings = {name: record[name] for name in ("tr_s", "n_dummy", "fwhm_mm")}
    prepare = PrepareRun(in_file=str(scan.path), mask_file=mask_file, **settings)
    prepare.inputs.censored_volumes = record["censored_volumes"]
    step = fix_features(scan)
    step.inputs.trait_set(
        timeseries_file=str(result.path(files.TIMESERIES)),
        decomposition_file=str(result.path(files.DECOMPOSITION)),
        mixing_file=str(result.path(files.MIXING)),
    )
    features = Node(step, f"features_{position}", mem_gb=fsl_gb(scan))
    source = Node(prepare, f"prepare_{position}", mem_gb=run_gb(scan))
    workflow.connect(source, "prepared_files", features, "prepared_files")
    return features
