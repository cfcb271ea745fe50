"""`neurofoci-tools predict`: score new people with a saved regions model."""

from argparse import ArgumentParser, Namespace

import numpy as np
import pandas as pd

from bids_app.engine import terminal
from bids_app.engine.derivative import check_writable
from bids_app.engine.publishing import publish
from bids_app.inputs.checks import check_scans
from bids_app.inputs.discovery import Finder
from bids_app.inputs.people import People
from bids_app.inputs.scan import Scan
from bids_app.inputs.tracers import tracer_of
from bids_app.options.arguments import add_options, settings_of
from bids_app.options.fields import path
from bids_app.options.settings import Settings
from bids_app.regions.cohort import cohort_scans, static_weights
from bids_app.regions.study import Study
from neurofoci.errors import InputError, UsageError, together
from neurofoci.parallel import thread_map
from neurofoci.progress import track
from neurofoci.regions.images import Image
from neurofoci.regions.model import RegionsModel, Training

# The options of the main command that choose people and scans.
_SHARED_OPTIONS = """--participant-label --session-label --tracer-label --derivatives --space
--nprocs --bids-filter-file --participants-file --image-pattern --image-column --pet-window"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=path, help="a group/*_model.npz file")
    parser.add_argument("bids_dir", type=path, help="the new people, in the model's space")
    parser.add_argument("out_file", type=path, help="the table to write, such as scores.tsv")
    add_options(parser, _SHARED_OPTIONS.split())


def run(args: Namespace) -> None:
    if args.out_file.suffix != ".tsv" or args.out_file.name == "participants.tsv":
        raise UsageError(f"{args.out_file}: name a new .tsv file for the scores.")
    check_writable(args.out_file.parent)
    model = RegionsModel.load(args.model)
    settings = settings_of(args, args.out_file.parent, "group")
    table = _predict(model, settings)
    publish(args.out_file.parent, {args.out_file.name: table})
    counts = ", ".join(f"{n} {group}" for group, n in table["predicted"].value_counts().items())
    terminal.result(
        f"Predicted: {counts or 'nobody'}. For research use only.\nScores: {args.out_file}"
    )
    if len(refused := table.dropna(subset="reason")):
        raise together(
            InputError(f"{row.participant_id} has no score: {row.reason}.")
            for row in refused.itertuples()
        )


def _predict(model: RegionsModel, settings: Settings) -> pd.DataFrame:
    training, finder = model.training, Finder(settings)
    people = People(settings, required=bool(training.covariates))
    found = cohort_scans(training.kind.name, finder, people, settings)
    sound, faults = check_scans(found.values(), finder.with_metadata)
    if faults:
        raise together(faults.values())
    scans = {person: _checked(sound[scan], training) for person, scan in sorted(found.items())}
    if training.covariates and (absent := sorted(set(scans) - set(people.ids))):
        raise InputError(
            f"{people.path} has no row for {terminal.listing(absent)}, and the model needs their "
            f"{', '.join(training.covariates)}. Add them, or use --participant-label."
        )
    members, _, notes = Study(people, scans, settings).members(
        dict.fromkeys(scans, ""), list(training.covariates)
    )
    for note in notes:
        terminal.note(note)
    scores = model.covariate_scores(pd.DataFrame([m.covariates for m in members], list(scans)))

    def image_score(scan: Scan) -> tuple[float, str | None]:
        image = Image.read(scan.path, scan.mask, static_weights(scan, settings))
        try:
            return model.image_score(image), None
        except InputError as error:
            return np.nan, str(error)

    results = thread_map(
        image_score, track(scans.values(), "scoring"), settings.execution.n_threads
    )
    from_images, reasons = zip(*results, strict=True)
    table = pd.DataFrame(
        {"participant_id": list(scans), "predicted": None, "score": scores + from_images}
    )
    table.loc[table["score"] > 0, "predicted"] = training.patients
    table.loc[table["score"] <= 0, "predicted"] = training.reference
    return table.assign(reason=reasons)


def _checked(scan: Scan, training: Training) -> Scan:
    if scan.space is None:
        raise InputError(
            f"{scan.path} is not in a template space. Run `neurofoci BIDS_DIR OUT participant "
            f"--modality {training.kind.name}`, then add --derivatives OUT here."
        )
    if scan.space != training.space:
        raise InputError(
            f"{scan.path} is in the space {scan.space}, and the model in {training.space}. Give "
            "images in the model's space; --space chooses among several."
        )
    if training.kind.has_tracer and tracer_of(scan) != training.tracer:
        raise InputError(
            f"{scan.path} has the tracer {tracer_of(scan)}, and the model {training.tracer}. "
            "Choose scans with --tracer-label."
        )
    return scan
