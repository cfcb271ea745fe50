"""Every analysis's findings for one person, read from the output folder with their voxels."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from bids_app.deviations.results import PublishedAssessment, read_assessments
from bids_app.focus.report.pictures import spike_response
from bids_app.focus.results.failures import read_failures
from bids_app.focus.results.people import PersonResult, read_people
from bids_app.person import files
from bids_app.person.anatomy import is_found_lesion
from bids_app.preprocess.files import sidecar_name
from neurofoci.agreement.lesions import outline_lesions
from neurofoci.agreement.outlines import Outline
from neurofoci.agreement.records import Outlined, Source, Status
from neurofoci.findings import Finding
from neurofoci.focus.verdicts.focus_maps import MAX_FOCUS_MAPS, core_mask
from neurofoci.focus.verdicts.records import ComparedSpikeVerdict, PersonFocus
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.grid import Volume
from neurofoci.imaging.masks import read_mask
from neurofoci.imaging.resampling import sample_at
from neurofoci.kinds import kind_named
from neurofoci.tables import read_json

_STATUS: dict[str, Status] = {
    "focus": "found",
    "abnormal": "found",
    "none": "none",
    "inconclusive": "inconclusive",
}
_FMRI = "fMRI"
_NO_SPIKES = Source("spikes", "spike times", "not given")


def read_sources(output_dir: Path, participant_id: str) -> list[Source]:
    """The foci first, so that they keep their numbers. Empty if no analysis has a result."""
    people = read_people(output_dir, participant_id)
    assessments = read_assessments(output_dir, participant_id)
    if not (people or assessments):
        return []
    if people:
        sources = [_foci(people[0]), *_spikes(people[0])]
    else:
        has_failed = read_failures(output_dir, participant_id)
        sources = [
            Source("focus", _FMRI, "inconclusive" if has_failed else "not given"),
            _NO_SPIKES,
        ]
    sources += map(_deviations, assessments)
    are_pet = {kind_named(assessment.modality).has_tracer for assessment in assessments}
    if True not in are_pet:
        sources.append(Source("pet", "PET", "not given"))
    if False not in are_pet:
        sources.append(Source("GM", "structural MRI", "not given"))
    return [*sources, _lesion(output_dir, participant_id)]


def _foci(person: PersonResult) -> Source:
    places = []
    findings = zip(person.verdict.foci, person.findings(), strict=False)
    for number, (focus, finding) in enumerate(findings, 1):
        outline = Outline.of_point(focus.peak_mm)
        if number <= MAX_FOCUS_MAPS:
            outline = Outline.at(core_mask(person.z_map(number), focus.peak_mm), focus.peak_mm)
        places.append(Outlined(finding, outline, _caveat(focus, person)))
    return Source("focus", _FMRI, _STATUS[person.verdict.status], places)


def _caveat(focus: PersonFocus, person: PersonResult) -> str | None:
    caveats = []
    if focus.by_reader:
        caveats.append("chosen by a reader")
    if focus.polarity == "negative":
        caveats.append("a deactivation, which may lie far from the source")
    if not any(run.verdict.quality.can_rule_out for run in person.runs):
        caveats.append("from poor runs")
    return "; ".join(caveats) or None


def _spikes(person: PersonResult) -> Iterator[Source]:
    given = {
        kind: found for kind, found in (person.verdict.spikes or {}).items() if found.has_times
    }
    if not given:
        yield _NO_SPIKES
    for kind, response in given.items():
        finding = person.spike_finding(kind)
        places = [_spike_place(person, kind, response, finding)] if finding else []
        title = f"EEG-fMRI of {kind}" if len(given) > 1 else "EEG-fMRI"
        yield Source("spikes", title, _STATUS[response.status], places)


def _spike_place(
    person: PersonResult, kind: str, response: ComparedSpikeVerdict, finding: Finding
) -> Outlined:
    """Above its threshold alone, a strong response would reach, and agree with, distant places."""
    z = spike_response(person, kind, response)
    (peak_z,) = sample_at(z, np.array([finding.peak_mm]))
    core = z.data >= max(response.threshold or 0, peak_z / 2)
    outline = Outline.at(Volume(core, z.grid), finding.peak_mm)
    finding = replace(finding, volume_mm3=outline.volume_mm3)
    caveats = ["a deactivation"] if response.polarity == "negative" else []
    if response.clock_doubt:
        caveats.append("the spike times may be on another clock")
    return Outlined(finding, outline, "; ".join(caveats) or None, at_focus=response.focus or 0)


def _deviations(assessment: PublishedAssessment) -> Source:
    places = []
    if assessment.findings and assessment.mask_path:
        mask = read_mask(assessment.mask_path)
        for finding in assessment.findings:
            caveat = "only against the other side" if finding.by_asymmetry else None
            places.append(Outlined(finding, Outline.at(mask, finding.peak_mm), caveat))
    status = _STATUS[assessment.status]
    return Source(assessment.modality, assessment.title, status, places, assessment.norms.tracer)


def _lesion(output_dir: Path, participant_id: str) -> Source:
    name = files.lesion(participant_id)
    if not (output_dir / name).exists():
        return Source("lesion", "lesion mask", "not given")
    is_found = is_found_lesion(read_json(output_dir / sidecar_name(name))["Sources"][0])
    caveat = "found in the T1w, not drawn: check it" if is_found else None
    places = outline_lesions(read_mask(output_dir / name), load_atlas(), caveat)
    places = [replace(place, finding=replace(place.finding, map=name)) for place in places]
    if not places:
        return Source("lesion", "the lesion mask", "none")
    return Source("lesion", "the lesion", "found", places)
