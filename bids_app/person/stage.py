"""The last stage before the pages: keep what they need of each person's anatomy.

A page reads nothing outside the output folder. Of several T1w images or masks, the same one is
kept in whichever order the commands come.
"""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nipype.pipeline.engine import Node, Workflow

from bids_app.deviations.results import read_assessments
from bids_app.engine.jobs import Job
from bids_app.engine.runner import Runner
from bids_app.focus.results.runs import read_results
from bids_app.focus.results.sources import path_of
from bids_app.focus.results.stale import retire_job
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.person import files
from bids_app.person.anatomy import (
    Anatomy,
    Lesion,
    anatomies_of,
    anatomy_of_foci,
    is_found_lesion,
    lesions_of,
)
from bids_app.preprocess.files import sidecar_name
from bids_app.preprocess.results import warped_t1w_name
from neurofoci.tables import read_json
from nipype_interfaces.base import Step
from nipype_interfaces.person import KeepAnatomy, KeepLesion

_MEM_GB = 0.7


def keep_anatomies(scans: Iterable[Scan], runner: Runner) -> None:
    """For those of these scans' people who have a result of focus or deviations."""
    output_dir, by_person = runner.settings.output_dir, defaultdict(list)
    for scan in scans:
        by_person[scan.participant_id].append(scan)
    jobs = []
    for person, their_scans in by_person.items():
        if read_results(output_dir, person) or read_assessments(output_dir, person):
            jobs += _jobs(person, their_scans, runner)
    runner.run(jobs)


def _jobs(person: str, scans: list[Scan], runner: Runner) -> list[Job]:
    settings, jobs = runner.settings, []
    anatomies = anatomies_of(scans, settings.output_dir)
    kept_t1w = _kept_source(files.underlay(person), f"{person}_t1w", runner)
    if of_foci := anatomy_of_foci(person, settings):
        jobs.append(_anatomy_job(person, of_foci))
    elif anatomies and not (kept_t1w and kept_t1w < anatomies[0].t1w.uri):
        jobs.append(_anatomy_job(person, anatomies[0]))
    kept_mask = _kept_source(files.lesion(person), f"{person}_lesion", runner)
    lesions = lesions_of(person, [*anatomies, *filter(None, [of_foci])], settings)
    best = min(lesions, key=lambda lesion: _rank(lesion.uri), default=None)
    if best and not (kept_mask and _rank(kept_mask) < _rank(best.uri)):
        jobs.append(_lesion_job(person, best))
    return jobs


def _rank(uri: str) -> tuple[bool, bool, str]:
    """A drawn mask comes before a found one, and one on the T1w before a warped copy."""
    return is_found_lesion(uri), "_space-" in uri, uri


def _kept_source(name: str, job_name: str, runner: Runner) -> str | None:
    """What a kept image was made from. If that has left the input, the image is retired."""
    sidecar = runner.settings.output_dir / sidecar_name(name)
    if not sidecar.exists():
        return None
    uri = read_json(sidecar)["Sources"][0]
    if _has_left(uri, runner.settings):
        retire_job(job_name, runner)
        return None
    return uri


def _has_left(uri: str, settings: Settings) -> bool:
    """A cluster job may see another visit alone, and then knows nothing of this one."""
    path = path_of(uri, settings) if uri.startswith("bids:") else Path(uri)
    return path is not None and path.parents[1].is_dir() and not os.path.lexists(path)


def _anatomy_job(person: str, anatomy: Anatomy) -> Job:
    step = KeepAnatomy(t1w_file=str(anatomy.t1w.path), to_t1w_file=str(anatomy.to_t1w))
    step.inputs.with_warped = not anatomy.t1w.uri.startswith("bids::")  # our own is there already
    outputs = {
        warped_t1w_name(person): "warped_file",
        files.field(person): "field_file",
        files.underlay(person): "underlay_file",
    }
    about = {"Description": "The T1w, to draw on.", "SkullStripped": False}
    sidecar = about | {"Sources": [anatomy.t1w.uri], "SpatialReference": anatomy.t1w.uri}
    return _job(person, "t1w", step, outputs, {sidecar_name(files.underlay(person)): sidecar})


def _lesion_job(person: str, lesion: Lesion) -> Job:
    step = KeepLesion(in_file=str(lesion.path), sidecar={"Type": "Lesion", "Sources": [lesion.uri]})
    if lesion.anatomy:
        step.inputs.to_t1w_file = str(lesion.anatomy.to_t1w)
        step.inputs.t1w_file = str(lesion.anatomy.t1w.path)
    name = files.lesion(person)
    return _job(person, "lesion", step, {name: "mask_file", sidecar_name(name): "sidecar_file"}, {})


def _job(
    person: str, task: str, step: Step, outputs: dict[str, str], sidecars: dict[str, Any]
) -> Job:
    node, workflow = Node(step, task, mem_gb=_MEM_GB), Workflow(f"{task}_wf")
    workflow.add_nodes([node])
    named = {name: (node, output) for name, output in outputs.items()}
    return Job(f"{person}_{task}", workflow, named, sidecars)
