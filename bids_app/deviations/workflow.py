"""The jobs of deviations: one that learns the norms, and one for each scan that is assessed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from nipype.pipeline.engine import Node, Workflow

from bids_app.deviations import files
from bids_app.deviations.memory import assessment_gb, norms_gb
from bids_app.deviations.planning import Assessing, alpha_of
from bids_app.engine.jobs import Job
from bids_app.inputs.companions import transform_to_t1w
from bids_app.inputs.names import as_label
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.preprocess.files import sidecar_name
from bids_app.study.comparison import Comparison
from bids_app.study.node_inputs import cohort_inputs, given, image_inputs
from bids_app.study.planning import choices_of
from neurofoci.cohort.acquisition.given_images import static_weights
from neurofoci.cohort.acquisition.head_size import with_head_size
from neurofoci.cohort.newcomers import with_scan_covariates
from neurofoci.deviations.assessing.assessor import covariates_of
from neurofoci.deviations.norms.learning import check_size
from neurofoci.deviations.norms.record import shared_norms
from nipype_interfaces.base import Step
from nipype_interfaces.deviations import AssessImage, LearnNorms

_Z_MAP = "How far each place lies from the controls' expected value, as a z score."
_FINDINGS = "The places that differ from the controls."
_OTHER_SESSION = (
    "Another session of this person is among the controls. The norms lean towards it, so a "
    "difference may be missed."
)


@dataclass(frozen=True)
class Preprocessed:
    """Each raw scan's derivative on the template, or the reason why it has none."""

    ready: Mapping[Scan, Scan]
    failed: Mapping[Scan, str]


def prepared_controls(controls: Comparison, done: Preprocessed, settings: Settings) -> Comparison:
    with controls.naming_faults():
        return with_head_size(controls.with_scans(done.ready, done.failed), choices_of(settings))


def norms_job(assessing: Assessing, controls: Comparison, settings: Settings) -> Job:
    """From the `prepared_controls`."""
    with controls.naming_faults():
        check_size(controls, alpha_of(settings))
    origins = {scan.participant_id: assessing.origins[scan] for scan in assessing.visits[0].scans}
    step = LearnNorms(
        **cohort_inputs(controls, controls.scans, settings),
        **image_inputs(controls.scans, settings),
        **given(direction=settings.deviations.direction, atlas_file=settings.analysis.atlas),
        origins={person: origins[person] for person in controls.ids},
        excluded=controls.excluded,
        alpha=alpha_of(settings),
    )
    outputs = {
        f"{assessing.stem}_{files.NORMS_SIDECAR}": "sidecar_file",
        f"{assessing.stem}_{files.NORMS}": "norms_file",
    }
    return _job(norms_job_name(assessing), step, norms_gb(controls.scans[0], settings), outputs, {})


def norms_job_name(assessing: Assessing) -> str:
    return f"{PurePath(assessing.stem).name}_norms"


def assessment_job_name(scan: Scan) -> str:
    return f"{PurePath(files.assessment_stem(scan)).name}_deviation"


def assessment_jobs(
    assessing: Assessing, controls: Comparison | None, done: Preprocessed, settings: Settings
) -> dict[Scan, Job]:
    """By the scans as they were found. The norms must be there."""
    norms, jobs = shared_norms(assessing.norms_file), {}
    failed = {**done.failed, **assessing.rejected}
    in_norms = {member.scan: member.covariates for member in controls.members} if controls else {}
    control_ids = set(controls.ids if controls else ())
    shared = {
        "norms_file": str(assessing.norms_file),
        "alpha": alpha_of(settings, norms),
        **given(direction=settings.deviations.direction, atlas_file=settings.analysis.atlas),
    }
    for visit in assessing.visits:
        for scan in filter(failed.__contains__, visit.scans):
            step = AssessImage(participant_id=scan.participant_id, fault=failed[scan], **shared)
            outputs = {f"{files.assessment_stem(scan)}_{files.METRICS}": "metrics_file"}
            jobs[scan] = _job(assessment_job_name(scan), step, 0.2, outputs, {})
        if not (usable := visit.with_scans({}, failed)).members:
            continue
        ready = with_scan_covariates(
            usable.with_scans(done.ready, {}),
            usable.members,
            assessing.finder.raw_metadata,
            norms.encoding,
            norms.description.provenance,
        )
        covariates = covariates_of(ready, norms)
        for found, scan in zip(usable.scans, ready.scans, strict=True):
            person = scan.participant_id
            inputs = shared | {
                "covariates": in_norms.get(scan, covariates[person]),
                "origin": assessing.origins[found],
                "notes": [_OTHER_SESSION] if person in control_ids and scan not in in_norms else [],
            }
            jobs[found] = _assessment_job(found, scan, inputs, settings)
    return jobs


def _assessment_job(found: Scan, scan: Scan, inputs: dict[str, Any], settings: Settings) -> Job:
    """`scan` is what was `found`, in the template space."""
    stem, space = files.assessment_stem(found), as_label(str(scan.space))
    maps = {
        files.in_space(stem, space, files.STATMAP): ("statmap_file", {"Description": _Z_MAP}),
        files.in_space(stem, space, files.MASK): ("mask_file", _mask_sidecar()),
    }
    step = AssessImage(
        participant_id=scan.participant_id,
        in_file=str(scan.path),
        frame_weights=static_weights(scan, settings.preprocessing.pet_window_min),
        mask_name=files.in_space(stem, space, files.MASK),
        **given(brain_mask_file=scan.mask),
        **inputs,
    )
    if scan.t1w and transform_to_t1w(scan) and scan.t1w.path.exists():
        # Reports read nothing outside the output folder.
        with_underlay = not scan.t1w.path.is_relative_to(settings.output_dir)
        step.inputs.trait_set(
            to_t1w_file=str(scan.to_t1w), t1w_file=str(scan.t1w.path), with_underlay=with_underlay
        )
        maps |= _t1w_maps(stem, scan.t1w, with_underlay)
    sources: Sequence[str] = [scan.uri] if scan.uri else []
    sidecars = {
        sidecar_name(name): known | {"Sources": sources} for name, (_, known) in maps.items()
    }
    outputs = {name: output for name, (output, _) in maps.items()}
    outputs[f"{stem}_{files.REGIONS}"] = "regions_file"
    outputs[f"{stem}_{files.METRICS}"] = "metrics_file"  # last, since it says that all is there
    return _job(assessment_job_name(found), step, assessment_gb(scan, settings), outputs, sidecars)


def _mask_sidecar() -> dict[str, Any]:
    return {"Description": _FINDINGS, "Type": "ROI"}


def _t1w_maps(stem: str, t1w: Scan, with_underlay: bool) -> dict[str, tuple[str, dict[str, Any]]]:
    maps = {
        files.STATMAP: ("t1w_statmap_file", {"Description": _Z_MAP}),
        files.MASK: ("t1w_mask_file", _mask_sidecar()),
    }
    if with_underlay:
        sidecar = {"Description": "The T1w, to draw on.", "SkullStripped": False}
        maps[files.UNDERLAY] = "underlay_file", sidecar
    return {
        files.in_space(stem, files.T1W_SPACE, ending): (
            output,
            known | {"SpatialReference": t1w.uri},
        )
        for ending, (output, known) in maps.items()
    }


def _job(
    name: str, step: Step, mem_gb: float, outputs: dict[str, str], sidecars: dict[str, Any]
) -> Job:
    node, workflow = Node(step, "deviations", mem_gb=mem_gb), Workflow("deviations_wf")
    workflow.add_nodes([node])
    return Job(name, workflow, {path: (node, output) for path, output in outputs.items()}, sidecars)
