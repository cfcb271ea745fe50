"""`neurofoci-tools predict`: score new people with a saved regions model."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from bids_app.engine import terminal
from bids_app.engine.derivative import check_writable
from bids_app.engine.publishing import publish
from bids_app.options.arguments import add_options, settings_of
from bids_app.options.fields import path
from bids_app.regions.cohort import static_weights
from bids_app.regions.columns import Columns
from bids_app.regions.comparison import joint_of
from bids_app.regions.newcomers import as_trained, covariates_of, find_people
from neurofoci.errors import InputError, NothingSelectedError, UsageError, together
from neurofoci.regions.images import Image
from neurofoci.regions.model import Training
from neurofoci.regions.model_file import load_model
from neurofoci.regions.prediction import Newcomer, score_people

# The options of the main command that choose people and scans.
_SHARED_OPTIONS = """--participant-label --session-label --tracer-label --derivatives --space
--nprocs --bids-filter-file --participants-file --image-pattern --image-column --pet-window
--group-column --change --drop-incomplete --accept-registration"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=path, help="a group/*_model.npz file")
    parser.add_argument("bids_dir", type=path, help="the new people: raw, or in the model's space")
    parser.add_argument("out_file", type=path, help="the table to write, such as scores.tsv")
    parser.add_argument(
        "--local-controls",
        nargs="+",
        default=[],
        metavar="LABEL",
        help="healthy people among the new ones, who adapt the model to their scanner",
    )
    add_options(parser, _SHARED_OPTIONS.split())


def run(args: Namespace) -> None:
    table, folder = args.out_file, args.out_file.parent
    if table.suffix != ".tsv" or table.name == "participants.tsv":
        raise UsageError(f"{table}: name a new .tsv file for the scores.")
    check_writable(folder)
    model = load_model(args.model)
    settings = as_trained(
        settings_of(args, folder / f"{table.stem}_preprocessed", "group"), model, vars(args)
    )
    parts, columns = find_people(model, settings)
    everyone = joint_of(parts)
    ids = [member.participant_id for member in everyone.members]
    if not ids:
        raise InputError(
            "Nobody can be scored. "
            f"{'. '.join(f'{p}: {why}' for p, why in everyone.excluded.items())}"
        )
    controls = _local_controls(args.local_controls, ids)
    known = _known_outcomes(model.training, columns, controls)
    scans = [{member.participant_id: member.scans for member in part.members} for part in parts]
    newcomers = [
        Newcomer(
            [
                [
                    partial(Image.read, s.path, s.mask, static_weights(s, settings))
                    for s in own[person]
                ]
                for own in scans
            ],
            (model.training.per_year and member.years) or 1.0,
            person in controls,
        )
        for person, member in zip(ids, everyone.members, strict=True)
    ]
    covariates = covariates_of(everyone, model.training).set_axis(ids)
    scored = score_people(model, newcomers, covariates, settings.execution.n_threads)
    unscored = pd.DataFrame(everyone.excluded.items(), columns=["participant_id", "reason"])
    scores = scored.table.assign(participant_id=ids)[["participant_id", *scored.table]]
    scores = pd.concat([scores, unscored], ignore_index=True) if len(unscored) else scores
    metrics: dict[str, Any] = {}
    files: dict[str, Any] = {}
    if known:
        from bids_app.regions.external import validation_files

        facts = {"model": args.model.name, "local_controls": controls, "shift": scored.shift}
        metrics, files = validation_files(model, scores, known, facts, table)
    faults = [
        InputError(f"{row.participant_id} has no score: {row.reason}.")
        for row in scores.dropna(subset="reason").itertuples()
    ]
    if scored.shift:
        scores["reason"] = scores["reason"].fillna(
            "the cohort has shifted, so the score cannot be trusted"
        )
        faults.append(InputError(scored.shift))
    publish(folder, {table.name: scores} | files, _earlier_validation(table))
    terminal.result(_describe(scores, metrics, model.training, table))
    if faults:
        raise together(faults)


def _local_controls(labels: list[str], ids: list[str]) -> list[str]:
    controls = list(dict.fromkeys(f"sub-{label.removeprefix('sub-')}" for label in labels))
    if absent := [person for person in controls if person not in ids]:
        raise NothingSelectedError(
            f"--local-controls: {terminal.listing(absent)} has no scan to score."
        )
    return controls


def _known_outcomes(training: Training, columns: Columns, controls: list[str]) -> dict[str, Any]:
    known = columns.known(training.outcome)
    if training.has_groups and (ill := [person for person in controls if known.get(person)]):
        raise UsageError(
            f"--local-controls must be healthy, but {terminal.listing(ill)} is "
            f"in the group {training.outcome['patients']}."
        )
    return known


def _earlier_validation(table: Path) -> list[str]:
    """The measures and page of an earlier table of this name, which would no longer be its own."""
    metrics = f"{table.stem}_metrics.json"
    return [metrics, f"{table.stem}.html"] if (table.parent / metrics).exists() else []


def _describe(
    scores: pd.DataFrame, metrics: dict[str, Any], training: Training, table: Path
) -> str:
    counts = ", ".join(f"{n} {group}" for group, n in scores["predicted"].value_counts().items())
    if not training.has_groups:
        counts = (
            f"{training.outcome['outcome']} of "
            f"{terminal.counted(scores['score'].count(), 'person', 'people')}"
        )
    lines = [f"Predicted: {counts or 'nobody'}. For research use only.", f"Scores: {table}"]
    for name, (low, high) in metrics.get("intervals", {}).items():
        lines.append(
            f"  {name.replace('_', ' ')} {metrics[name]:.2f} (95% interval {low:.2f} to {high:.2f})"
        )
    return "\n".join(lines + [f"Report: {table.with_suffix('.html')}"] * bool(metrics))
