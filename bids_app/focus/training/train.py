"""`neurofoci-tools train`: a focus model from a site's analysed runs."""

from argparse import ArgumentParser, Namespace

from bids_app.engine import terminal
from bids_app.engine.derivative import check_writable
from bids_app.engine.publishing import publish
from bids_app.focus.results.group_table import describe_share
from bids_app.focus.training.epileptic_components import labelled_runs
from bids_app.options.fields import existing_path, number, path
from neurofoci.errors import UsageError
from neurofoci.focus.fitting import site
from neurofoci.focus.fitting.curves import FAMILIES
from neurofoci.focus.verdicts.records import CAUTION


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=existing_path, help="an output folder of neurofoci")
    add("target", type=path, help="the model's JSON file")
    labels = parser.add_mutually_exclusive_group(required=True).add_argument
    labels("--labels", type=existing_path, metavar="TABLE", help="participant_id, component[, run]")
    labels(
        "--eeg-fmri", type=existing_path, metavar="DIR", help="*_statmap.nii.gz and *_events.tsv"
    )
    labels("--spikes", nargs="+", metavar="TYPE", help="the maps that neurofoci --spikes made")
    add("--controls", nargs="+", default=[], metavar="LABEL", help="people without epilepsy")
    add("--features", choices=FAMILIES, default="default", help="as in that shipped model")
    add("--specificity", type=number(float, 0.5, 1), default=0.95, help="to aim at (default: 0.95)")
    add("--map-threshold", type=number(float, 0), default=3.1, help="of --eeg-fmri (default: 3.1)")


def run(args: Namespace) -> None:
    if args.target.suffix != ".json":
        raise UsageError(f"A model is a JSON file. Name it {args.target.stem}.json.")
    check_writable(args.target.parent)
    runs, stem = labelled_runs(args), args.target.stem
    design = FAMILIES[args.features].within(runs)
    held_out = site.leave_one_patient_out(runs, design, args.specificity)
    model = site.train_site(runs, design, stem, args.specificity)
    outputs = {
        f"{stem}_heldout.tsv": held_out,
        f"{stem}_features.tsv": site.compare_features(runs),
        args.target.name: model.as_json(),
    }
    publish(args.target.parent, outputs)
    people = held_out.drop_duplicates("participant_id")
    correct, has_focus = people["person_correct"], people["person_has_epileptic"]
    lines = [
        f"Trained on {model.trained_on}. Of the people, leaving one out at a time:",
        describe_share("sensitivity", correct[has_focus].sum(), has_focus.sum()),
        describe_share("specificity", correct[~has_focus].sum(), (~has_focus).sum()),
        f"Each run is in {stem}_heldout.tsv, and each feature's test in {stem}_features.tsv.",
        f"Use the model with: --focus-model {terminal.command(args.target)}",
    ]
    terminal.result("\n".join([*lines, CAUTION]))
