"""`neurofoci-tools predict`: score new people with a saved regions model."""

import glob
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from bids_app.engine import terminal
from bids_app.engine.derivative import check_writable
from bids_app.engine.publishing import Content, publish
from bids_app.options.arguments import add_options, settings_of
from bids_app.options.fields import path
from bids_app.options.settings import Settings
from bids_app.regions.predict.known_outcomes import known_outcomes
from bids_app.regions.predict.newcomers import as_trained, find_people
from bids_app.study.comparison import Comparison, joint_of
from neurofoci.cohort.acquisition.given_images import image_file
from neurofoci.errors import InputError, NothingSelectedError, UsageError, together
from neurofoci.regions.prediction.model_file import load_model
from neurofoci.regions.prediction.scoring import Images, Scored, score_people
from neurofoci.regions.question import Question

# The options of the main command that choose people and scans.
_SHARED_OPTIONS = """--participant-label --session-label --tracer-label --derivatives --space
--nprocs --bids-filter-file --participants-file --image-pattern --image-column --pet-window
--group-column --change --drop-incomplete --accept-registration"""
_SHIFTED = "the cohort has shifted, so the score cannot be trusted"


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
    question = model.training.question
    asked = settings_of(args, folder / f"{table.stem}_preprocessed", "group")
    settings = as_trained(asked, model, vars(args))
    parts, study = find_people(model, settings)
    everyone = joint_of(parts)
    if not everyone.members:
        reasons = ". ".join(f"{person}: {why}" for person, why in everyone.excluded.items())
        raise InputError(f"Nobody can be scored. {reasons}")
    known = known_outcomes(question, study)
    controls = _local_controls(args.local_controls, everyone.ids, known, question)
    images = _images(everyone, parts, settings)
    scored = score_people(model, everyone, images, controls, settings.execution.n_threads)
    scored = _with_unscored(scored, everyone.excluded)
    for note in [*everyone.notes, *scored.notes, *_remarks(scored)]:
        terminal.note(note)
    summary: list[str] = []
    files: dict[str, Content] = {}
    if known:
        from bids_app.regions.predict.validation_page import validate, validation_files

        if validated := validate(model, args.model, everyone, scored, known, controls):
            summary, files = validated.summary, validation_files(validated, table)
    scores = scored.table.rename_axis("participant_id").reset_index()
    unscored = scored.table["reason"].dropna()
    faults = [InputError(f"{person} has no score: {why}.") for person, why in unscored.items()]
    if scored.shift:
        scores["reason"] = scores["reason"].fillna(_SHIFTED)
        faults.append(InputError(scored.shift))
    publish(folder, {table.name: scores, **files}, _earlier_validation(table))
    terminal.result(_describe(scores, summary, question, table))
    if faults:
        raise together(faults)


def _local_controls(
    labels: list[str], ids: list[str], known: dict[str, Any], question: Question
) -> list[str]:
    controls = list(dict.fromkeys(f"sub-{label.removeprefix('sub-')}" for label in labels))
    if absent := [person for person in controls if person not in ids]:
        raise NothingSelectedError(
            f"--local-controls: {terminal.listing(absent)} has no scan to score."
        )
    if question.has_groups and (ill := [person for person in controls if known.get(person)]):
        raise UsageError(
            f"--local-controls must be healthy, but {terminal.listing(ill)} is in the group "
            f"{question.patients}."
        )
    return controls


def _images(everyone: Comparison, parts: list[Comparison], settings: Settings) -> list[Images]:
    window_min = settings.preprocessing.pet_window_min
    by_kind = [{member.participant_id: member.scans for member in part.members} for part in parts]
    return [
        [[image_file(scan, window_min) for scan in scans[person]] for scans in by_kind]
        for person in everyone.ids
    ]


def _with_unscored(scored: Scored, reasons: dict[str, str]) -> Scored:
    table = scored.table.reindex([*scored.table.index, *reasons])
    table.loc[list(reasons), "reason"] = list(reasons.values())
    return replace(scored, table=table)


def _remarks(scored: Scored) -> list[str]:
    remarks = []
    if scored.trained_on:
        remarks.append(
            f"By their images, {terminal.counted(len(scored.trained_on), 'person', 'people')} "
            f"took part in the training: {terminal.listing(scored.trained_on)}. Their scores are "
            "too good, and count in no measure."
        )
    if scored.outside:
        named = [f"{person} ({why})" for person, why in scored.outside.items()]
        remarks.append(f"The model has seen nobody like {terminal.listing(named, 4)}.")
    return remarks


def _earlier_validation(table: Path) -> list[str]:
    """The measures, page and figures of an earlier table of this name, which no longer hold."""
    metrics = f"{table.stem}_metrics.json"
    if not (table.parent / metrics).exists():
        return []
    figures = (table.parent / table.stem).glob(f"figures/{glob.escape(table.stem)}_desc-*.svg")
    return [metrics, f"{table.stem}.html", *(str(f.relative_to(table.parent)) for f in figures)]


def _describe(scores: pd.DataFrame, summary: list[str], question: Question, table: Path) -> str:
    """`summary` is that of a validation, if there is one."""
    counts = ", ".join(f"{n} {group}" for group, n in scores["predicted"].value_counts().items())
    if not question.has_groups:
        counts = (
            f"{question.outcome} of {terminal.counted(scores['score'].count(), 'person', 'people')}"
        )
    lines = [f"Predicted: {counts or 'nobody'}. For research use only.", f"Scores: {table}"]
    if summary:
        lines += [f"  {line}" for line in summary]
        lines.append(f"Report: {table.with_suffix('.html')}")
    return "\n".join(lines)
