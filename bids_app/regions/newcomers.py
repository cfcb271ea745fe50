"""The people whom `predict` scores: found, checked and prepared as the model's own were."""

from dataclasses import replace
from typing import Any

import pandas as pd

from bids_app.engine import terminal
from bids_app.engine.derivative import check_folders
from bids_app.inputs.checks import check_scans
from bids_app.inputs.discovery import Finder
from bids_app.inputs.people import People
from bids_app.inputs.scan import Scan
from bids_app.inputs.tracers import tracer_of
from bids_app.options.settings import Settings
from bids_app.regions import making
from bids_app.regions.cohort import cohort_scans
from bids_app.regions.columns import Columns
from bids_app.regions.comparison import Comparison, Participant
from bids_app.regions.study import Study
from bids_app.regions.traits import UNSTATED_WIDTH, steps_of, table_of
from neurofoci.errors import InputError, UsageError, together
from neurofoci.imaging.template import SPACE
from neurofoci.regions import nuisance
from neurofoci.regions.model import RegionsModel, Training, TrainingImages
from neurofoci.tracers import usual_name


def as_trained(settings: Settings, model: RegionsModel, given: dict[str, Any]) -> Settings:
    """With the model's modalities and preprocessing, and its sessions and group column by
    default."""
    made, own = model.training.preprocessing, settings.preprocessing
    window = made.get("pet_window_min", own.pet_window_min)
    if own.pet_window_min and list(own.pet_window_min) != list(window or ()):
        trained = f"--pet-window {window[0]:g} {window[1]:g}" if window else "the default frames"
        raise UsageError(
            f"The model was trained with {trained}, and uses the same. Drop --pet-window."
        )
    change = settings.study.change or made.get("change")
    if bool(change) != (model.training.n_visits == 2):
        raise UsageError(
            "A model of change needs --change FIRST SECOND, and no other model takes it."
        )
    group_column = given.get("study.group_column", made.get("group_column", "group"))
    return replace(
        settings,
        inputs=replace(
            settings.inputs, modalities=tuple(part.images.kind.name for part in model.parts)
        ),
        study=replace(settings.study, change=change, group_column=group_column, covariates=()),
        preprocessing=replace(
            own,
            pet_window_min=window and tuple(window),
            voxel_mm=made.get("voxel_mm", own.voxel_mm),
        ),
    )


def find_people(model: RegionsModel, settings: Settings) -> tuple[list[Comparison], Columns]:
    """For each kind of map, everyone who has it, in the template space and with covariates."""
    training, finder, parts = model.training, Finder(settings), []
    roles = set(map(nuisance.role_of, training.covariates))  # files may give the other two
    people = People(settings, required=bool(roles - {nuisance.SITE, nuisance.HEAD_SIZE}))
    for part in model.parts:
        modality = part.images.kind.name
        study = Study(modality, cohort_scans(modality, finder, people, settings), people, settings)
        ids = sorted(study.scans)
        names = _columns_for(training, study.columns, ids)
        if names and (absent := sorted(set(ids) - set(people.ids))):
            raise InputError(
                f"{people.path} has no row for {terminal.listing(absent)}, and the model needs "
                f"their {', '.join(names)}. Add them, or use --participant-label."
            )
        members, incomplete, notes = study.members(
            [Participant(p, ()) for p in ids], list(names.values())
        )
        members = tuple(
            replace(m, covariates={name: m.covariates[own] for name, own in names.items()})
            for m in members
        )
        found = Comparison(modality, members, excluded=incomplete)
        parts.append(_prepared(found, part.images, training, finder, settings))
        for note in notes:
            terminal.note(note)
    return parts, study.columns


def _columns_for(training: Training, columns: Columns, ids: list[str]) -> dict[str, str]:
    """The table's column for each of the model's covariates, which may have another name here."""
    found = {}
    for name in training.covariates:
        role = nuisance.role_of(name)
        if columns.filled(ids, name) or not role:
            found[name] = name
        elif role != nuisance.SITE and (own := columns.nuisance(ids, [role], "")):
            found[name] = own[0]
        elif role in (nuisance.AGE, nuisance.SEX):
            raise columns.people.no_column(name, "--participants-file")
    return found


def _prepared(
    found: Comparison,
    images: TrainingImages,
    training: Training,
    finder: Finder,
    settings: Settings,
) -> Comparison:
    sound, faults = check_scans(
        found.scans, finder.with_metadata, settings.preprocessing.pet_window_min
    )
    if faults:
        raise together(faults.values())
    found = found.with_scans(
        sound, {scan: why for scan in sound if (why := finder.rejection(scan))}
    )
    if training.per_year and not all(member.years for member in found.members):
        raise InputError(
            "The model takes the change per year. Give each session's acq_time in sessions.tsv."
        )
    for scan in found.scans:
        _check_like_training(scan, images, training)
    if making.SCANNER in training.covariates:
        traits = table_of(found.members, finder.raw_metadata)
        found = found.with_covariate(
            making.SCANNER, making.scanners(traits, training.preprocessing["scanner_fields"]), ""
        )
    if not all(scan.space for scan in found.scans):
        from bids_app.engine.runner import open_runner  # only now, since it loads Nipype
        from bids_app.regions.stage import to_template

        check_folders(settings)
        with open_runner(settings) as runner:
            found = found.with_scans(
                *to_template([member.scans for member in found.members], runner)
            )
    needed = [name for name in training.covariates if nuisance.role_of(name) == nuisance.HEAD_SIZE]
    by_default = replace(settings, study=replace(settings.study, covariates=None))
    return making.with_head_size(found, by_default) if needed else found


def _check_like_training(scan: Scan, images: TrainingImages, training: Training) -> None:
    if images.space and (scan.space or SPACE) != images.space:
        where = (
            f"is in the space {scan.space}"
            if scan.space
            else f"would be taken to the space {SPACE}"
        )
        raise InputError(
            f"{scan.path} {where}, and the model is in {images.space}. Give images from the "
            "pipeline that made the training images; --space chooses among several."
        )
    if images.kind.has_tracer and images.tracer and tracer_of(scan) != usual_name(images.tracer):
        raise InputError(
            f"{scan.path} has the tracer {tracer_of(scan)}, and the model {images.tracer}. "
            "Choose scans with --tracer-label."
        )
    record = training.preprocessing.get("steps", {}).get(images.kind.name, {})
    record = record or {"partial volume correction": training.preprocessing.get("pvc")}
    for step, own in steps_of(scan).items():
        trained = record.get(step) or [own]
        is_unsure = UNSTATED_WIDTH in (own, *trained) and "none" not in (own, *trained)
        if own.lower() not in map(str.lower, trained) and not is_unsure:
            raise InputError(
                f"{scan.path} has the {step} {own}, and the model's images had "
                f"{' or '.join(trained)}. Make the images alike, or choose others with "
                "--bids-filter-file."
            )


def covariates_of(everyone: Comparison, training: Training) -> pd.DataFrame:
    """A new or unknown site counts as the average one; a measured head size stands for a
    table's."""
    table = everyone.covariates
    for name, term in training.covariates.items():
        role = nuisance.role_of(name)
        if role == nuisance.SITE and not isinstance(term, float):
            table[name] = table.get(name, "")
            if not table[name].isin(term).all():
                terminal.note(
                    f"People whose {name} the model does not know are "
                    "taken to be from its average one."
                )
        elif role == nuisance.HEAD_SIZE and name not in table and making.HEAD_SIZE in table:
            table[name] = table[making.HEAD_SIZE]
    return table
