"""The people whom `predict` scores: found, checked and prepared as the model's own were."""

from dataclasses import replace
from typing import Any

from bids_app.engine import terminal
from bids_app.engine.derivative import check_folders
from bids_app.inputs.checks import check_scans
from bids_app.inputs.discovery import Finder
from bids_app.inputs.people import People
from bids_app.options.settings import Settings
from bids_app.study.comparison import Comparison
from bids_app.study.planning import Study, choices_of, studies_of
from neurofoci.cohort.newcomers import (
    check_like_training,
    needs_table,
    with_scan_covariates,
    with_table_covariates,
)
from neurofoci.cohort.people.roles import INTERVAL
from neurofoci.errors import InputError, UsageError, together
from neurofoci.regions.prediction.model import ImageModel, RegionsModel, Training


def as_trained(settings: Settings, model: RegionsModel, given: dict[str, Any]) -> Settings:
    """With the model's modalities and preprocessing, and by default its sessions and groups."""
    trained, asked = model.training.provenance, settings.preprocessing
    window_min = trained.pet_window_min if trained.voxel_mm else asked.pet_window_min
    if asked.pet_window_min and tuple(asked.pet_window_min) != window_min:
        used = "--pet-window {:g} {:g}".format(*window_min) if window_min else "the default frames"
        raise UsageError(
            f"The model was trained with {used}, and uses the same. Drop --pet-window."
        )
    change = settings.study.change or trained.change
    if bool(change) != (model.training.n_visits == 2):
        raise UsageError(
            "A model of change needs --change FIRST SECOND, and no other model takes it."
        )
    modalities = tuple(part.standard.kind.name for part in model.parts)
    group_column = given.get("study.group_column", trained.group_column)
    voxel_mm = trained.voxel_mm or asked.voxel_mm
    return replace(
        settings,
        inputs=replace(settings.inputs, modalities=modalities),
        study=replace(settings.study, change=change, group_column=group_column),
        preprocessing=replace(asked, pet_window_min=window_min, voxel_mm=voxel_mm),
    )


def find_people(model: RegionsModel, settings: Settings) -> tuple[list[Comparison], Study]:
    """For each kind of map, everyone who has it; and the first kind's study, for its table."""
    training, finder = model.training, Finder(settings)
    people = People(settings, required=needs_table(training.encoding))
    studies = studies_of(settings.inputs.modalities, finder, people, settings, is_joint=True)
    parts = []
    for part, study in zip(model.parts, studies, strict=True):
        found = _from_table(study, training, settings)
        parts.append(_prepared(found, part, training, finder, settings))
    return parts, studies[0]


def _from_table(study: Study, training: Training, settings: Settings) -> Comparison:
    people, ids = study.table.people, sorted(study.scans)
    if needs_table(training.encoding) and (absent := sorted(set(ids) - set(people.ids))):
        raise InputError(
            f"{people.path} has no row for {terminal.listing(absent)}, and the model needs "
            f"their {', '.join(training.encoding.order)}. Add them, or use --participant-label."
        )
    found = Comparison(tuple(map(study.participant, ids)), modality=study.modality)
    found = with_table_covariates(found, study.table, training.encoding, choices_of(settings))
    if training.per_year:
        found = study.with_intervals(found)
        if not found.is_per_year:
            raise InputError(
                "The model takes the change per year. Give each session's acq_time in sessions.tsv."
            )
    elif INTERVAL in training.encoding.order:
        years, _ = study.intervals(found.ids)
        if len(years) == len(found.ids):
            found = found.with_covariate(INTERVAL, list(years.values()))
    return found.with_notes(*study.spelling_notes(found.ids))


def _prepared(
    found: Comparison, part: ImageModel, training: Training, finder: Finder, settings: Settings
) -> Comparison:
    window_min = settings.preprocessing.pet_window_min
    sound, faults = check_scans(found.scans, finder.with_metadata, window_min)
    if faults:
        raise together(faults.values())
    rejected = {scan: why for scan in sound if (why := finder.rejection(scan))}
    found = found.with_scans(sound, rejected)
    for scan in found.scans:
        check_like_training(scan, part.standard, training.provenance)
    ready = _in_template(found, settings)
    as_found = {member.participant_id: member for member in found.members}
    return with_scan_covariates(
        ready,
        [as_found[person] for person in ready.ids],
        finder.raw_metadata,
        training.encoding,
        training.provenance,
    )


def _in_template(found: Comparison, settings: Settings) -> Comparison:
    if all(scan.space for scan in found.scans):
        return found
    from bids_app.engine.runner import open_runner  # only now, since it loads Nipype
    from bids_app.study.preprocessing import to_template

    check_folders(settings)
    with open_runner(settings) as runner:
        return found.with_scans(*to_template([member.scans for member in found.members], runner))
