"""From the options, the scans and the table of people to who is assessed against which norms."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from bids_app.deviations import files
from bids_app.deviations.saved_norms import chosen_norms
from bids_app.engine import terminal
from bids_app.inputs.discovery import Finder
from bids_app.inputs.names import as_label, natural_order
from bids_app.inputs.people import People
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.study.comparison import Comparison
from bids_app.study.planning import Study, choices_of, scaling_request, with_acquisition
from bids_app.study.scans import CohortScans, cohort_scans
from neurofoci.cohort.acquisition.steps import tracer_of
from neurofoci.cohort.building import MatrixOptions
from neurofoci.cohort.covariates.encoding import Encoding
from neurofoci.cohort.newcomers import check_like_training, needs_table, with_table_covariates
from neurofoci.cohort.people.table import level_key
from neurofoci.deviations.norms.calibration import check_enough
from neurofoci.deviations.norms.experience import PIPELINE, Origin, origins_of
from neurofoci.deviations.norms.learning import NormsOptions, check_controls, check_size
from neurofoci.deviations.norms.record import Norms, shared_norms
from neurofoci.errors import (
    InputError,
    MissingInputError,
    NothingSelectedError,
    UsageError,
    together,
)
from neurofoci.wording import listing

_OURS = "neurofoci"


@dataclass(frozen=True, eq=False)
class Assessing:
    """The people who are set against one set of norms.

    Attributes
    ----------
    stem : of the group's files, under the output folder.
    norms_file : it is yet to be made if there are `controls`.
    studies, visits : everyone's first session; then the second of those who have one; and so on.
    rejected : the scans that failed quality control in an earlier command, with the reason.
    origins : what is known of each scan's site, scanner and processing.
    """

    modality: str
    stem: str
    norms_file: Path
    controls: Comparison | None
    finder: Finder
    studies: list[Study]
    visits: list[Comparison]
    rejected: dict[Scan, str]
    origins: dict[Scan, Origin] = field(default_factory=dict)

    @property
    def scans(self) -> list[Scan]:
        return [scan for visit in self.visits for scan in visit.scans if scan not in self.rejected]

    @property
    def unassessed(self) -> dict[str, str]:
        """The reason for each person who has an image of this kind, and gets no verdict."""
        return {person: why for visit in self.visits for person, why in visit.excluded.items()}

    def needs(self, scans: Collection[Scan]) -> bool:
        """Whether the norms would be made from any of these."""
        return self.controls is not None and any(scan in scans for scan in self.controls.scans)

    def described(
        self, sound: Mapping[Scan, Scan], faults: Mapping[Scan, InputError], settings: Settings
    ) -> Self:
        """With what the scans' sidecars say, and with the covariates. Faulty scans are left out."""
        lost = {scan: str(fault) for scan, fault in faults.items()}
        controls = self.controls and self.controls.with_scans(sound, {})
        if self.needs(faults):
            return replace(self, controls=controls)
        if controls:
            controls = with_acquisition(controls, self.finder, settings)
            encoding = Encoding.of(controls.covariates)
        else:
            encoding = shared_norms(self.norms_file).encoding
        visits: list[Comparison] = []
        origins: dict[Scan, Origin] = {}
        for study, found in zip(self.studies, self.visits, strict=True):
            visit = _with_covariates(found.with_scans(sound, lost), study, encoding, settings)
            visits.append(visit)
            origins |= _origins(visit, study, self.finder, settings)
        return replace(self, controls=controls, visits=visits, origins=origins)


def plan_deviations(
    modalities: Sequence[str], finder: Finder, settings: Settings
) -> list[Assessing]:
    if settings.deviations.controls:
        people = People(settings)
        return [_with_controls(name, finder, people, settings) for name in modalities]
    chosen = chosen_norms(settings)
    people = People(settings, any(needs_table(norms.encoding) for norms in chosen.values()))
    kinds = [norms.standard.kind for norms in chosen.values()]
    planned, absent = [], {}
    for path, norms in chosen.items():
        has_rival = kinds.count(norms.standard.kind) > 1
        try:
            planned.append(_with_norms(path, norms, has_rival, finder, people, settings))
        except (MissingInputError, NothingSelectedError) as error:  # few patients have every scan
            absent[path] = error
    if not planned:
        raise together(absent.values())
    for path, why in absent.items():
        terminal.note(f"{path.name} is not used. {why}")
    return planned


def check_options(settings: Settings) -> None:
    """What no dataset could make right."""
    options = settings.deviations
    if options.controls and options.norms:
        raise UsageError("Give either --controls, to learn norms, or --norms, to use saved ones.")
    if options.controls and settings.analysis_level != "group":
        raise UsageError(
            "--controls belongs to the group level. Write group instead of participant, or give "
            "saved norms with --norms."
        )
    if options.direction and not options.is_asked:
        raise UsageError("--direction belongs to deviations. Add --controls or --norms.")
    if options.is_asked and settings.study.change:
        raise UsageError("deviations assesses each session by itself. Drop --change.")
    if options.is_asked and settings.inputs.modalities == ("bold",):
        raise UsageError("deviations needs a --modality such as GM or pet; bold is for focus.")


def _with_controls(modality: str, finder: Finder, people: People, settings: Settings) -> Assessing:
    found = cohort_scans(modality, finder, people, settings)
    study = Study(modality, found, people, settings)
    asked = str(settings.deviations.controls)
    if settings.inputs.participants and not study.groups.levels(asked):
        raise UsageError(
            f"--participant-label chooses the controls too, and it names nobody of {asked}. Learn "
            "the norms without it; then --norms assesses the people whom you choose."
        )
    levels = study.groups.required(asked)
    name = ",".join(levels.values())
    members = tuple(
        study.participant(person, name)
        for person, group in study.groups.of_person.items()
        if group and level_key(group) in levels
    )
    listed = Comparison(members, reference=name, modality=modality)
    enrolled = study.completed(listed, settings.study.group_column)
    ids = {member.participant_id for member in members}
    excluded = {person: why for person, why in enrolled.excluded.items() if person in ids}
    notes = tuple(note for note in enrolled.notes if "--change" not in note)
    stem = files.group_stem(name, modality, settings.regions.label)
    norms_file = settings.output_dir / f"{stem}_{files.NORMS}"
    assessing = _everyone(modality, stem, norms_file, found, finder, people, settings)
    controls = replace(enrolled, excluded=excluded, notes=notes)
    return replace(assessing, controls=controls.with_scans({}, assessing.rejected))


def _with_norms(
    path: Path, norms: Norms, has_rival: bool, finder: Finder, people: People, settings: Settings
) -> Assessing:
    """It `has_rival` if norms of another tracer are given too."""
    modality, tracer, label = norms.standard.kind.name, norms.summary.tracer, settings.regions.label
    if tracer and (has_rival or not settings.inputs.tracers):
        present = {tracer_of(finder.with_metadata(scan)) for scan in finder.scans(modality)}
        if has_rival or len(present) > 1:
            settings = replace(settings, inputs=replace(settings.inputs, tracers=(tracer,)))
    if tracer and has_rival:
        label = f"{label or ''}{as_label(tracer)}"
    found = cohort_scans(modality, finder, people, settings)
    stem = files.group_stem(norms.description.controls, modality, label)
    return _everyone(modality, stem, path, found, finder, people, settings)


def _everyone(
    modality: str,
    stem: str,
    norms_file: Path,
    found: CohortScans,
    finder: Finder,
    people: People,
    settings: Settings,
) -> Assessing:
    studies = [Study(modality, one, people, settings) for one in _by_visit(found, people)]
    visits = []
    for study in studies:
        groups: dict[str, str | None] = {}
        with suppress(UsageError):  # saved norms need no groups
            groups = study.groups.of_person
        ids = sorted(study.scans, key=natural_order)
        members = tuple(study.participant(person, groups.get(person) or "") for person in ids)
        visits.append(Comparison(members, excluded=dict(found.unused), modality=modality))
    scans = [scan for visit in visits for scan in visit.scans]
    rejected = {scan: why for scan in scans if (why := finder.rejection(scan))}
    return Assessing(modality, stem, norms_file, None, finder, studies, visits, rejected)


def _by_visit(found: CohortScans, people: People) -> list[CohortScans]:
    visits: list[dict[str, dict[str, Scan]]] = []
    for person, scans in found.by_person.items():
        first = people.first_session(person, set(scans))
        for number, session in enumerate([first, *sorted(set(scans) - {first}, key=natural_order)]):
            if number == len(visits):
                visits.append({})
            visits[number][person] = {session: scans[session]}
    return list(map(CohortScans, visits))


def _with_covariates(
    visit: Comparison, study: Study, encoding: Encoding, settings: Settings
) -> Comparison:
    people = study.table.people
    if needs_table(encoding):
        absent = [person for person in visit.ids if not people.has_exactly(person)]
        visit = visit.without(dict.fromkeys(absent, f"not in {people.path.name}"))
    if not visit.members:
        return visit
    visit = with_table_covariates(visit, study.table, encoding, choices_of(settings))
    return visit.with_notes(*study.spelling_notes(visit.ids))


def _origins(
    visit: Comparison, study: Study, finder: Finder, settings: Settings
) -> dict[Scan, Origin]:
    """A raw scan has the origin that it will have once it is preprocessed."""
    if not visit.members:
        return {}
    window_min = settings.preprocessing.pet_window_min
    by_person = origins_of(visit.members, study.table, finder.raw_metadata, window_min)
    origins = {scan: by_person[scan.participant_id] for scan in visit.scans}
    for scan, origin in origins.items():
        if not scan.space or origin.get(PIPELINE, "").split()[:1] == [_OURS]:
            origin[PIPELINE] = _OURS  # of any version, or each release would outdate all norms
            if scan.kind.has_tracer:
                origin["registration"] = "through a T1w" if scan.t1w else "without a T1w"
    return origins


def alpha_of(settings: Settings, norms: Norms | None = None) -> float:
    """Saved norms have their own default."""
    default = norms.description.alpha if norms else settings.regions.alpha
    return settings.regions.given_alpha or default


def check_assessing(assessing: Assessing, settings: Settings) -> None:
    """What the table, the sidecars and the options rule out, before any image is read."""
    if controls := assessing.controls:
        with controls.naming_faults():
            check_size(controls, alpha_of(settings))
            images = MatrixOptions(controls.scans[0].kind, scaling_request(controls, settings))
            check_controls(controls, NormsOptions(images, alpha=alpha_of(settings)))
        return
    norms = shared_norms(assessing.norms_file)
    check_enough(norms.n_controls, alpha_of(settings, norms))
    for scan in assessing.scans:
        check_like_training(scan, norms.standard, norms.description.provenance, "norms")
    if not any(visit.members for visit in assessing.visits):
        reasons = [f"{person} ({why})" for person, why in assessing.unassessed.items()]
        raise InputError(f"Nobody can be assessed: {listing(reasons, 6)}.")
