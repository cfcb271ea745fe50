"""The jobs that take all of a person's published runs: their spikes, and their verdict."""

from dataclasses import asdict
from pathlib import Path

from nipype.pipeline.engine import Node, Workflow

from bids_app.engine.jobs import Job
from bids_app.engine.publishing import digest_of
from bids_app.focus.anatomy import transform_to_t1w
from bids_app.focus.events import find_events
from bids_app.focus.memory import pooling_gb, spikes_gb
from bids_app.focus.results import files
from bids_app.focus.results.failures import read_failures
from bids_app.focus.results.people import person_stem, verdicts_digest
from bids_app.focus.results.runs import RunResult
from bids_app.focus.results.sources import recorded_atlas, recorded_scan, scan_with_anatomy
from bids_app.inputs.names import as_label
from bids_app.options.settings import Settings
from neurofoci.focus.verdicts.focus_maps import MAX_FOCUS_MAPS
from neurofoci.tables import read_json
from nipype_interfaces.base import Step
from nipype_interfaces.focus_person import PoolRuns, SpikeResponses


def pooled_job(runs: list[RunResult], settings: Settings) -> Job:
    output_dir, person = settings.output_dir, runs[0].participant_id
    stem = person_stem(output_dir, runs).relative_to(output_dir)
    step = PoolRuns(
        runs=[asdict(run.saved) for run in runs],
        failed=[asdict(failure) for failure in read_failures(output_dir, person)],
        mask_names=[f"{stem}_{files.pooled_mask(n)}" for n in range(1, MAX_FOCUS_MAPS + 1)],
        made_from=verdicts_digest(output_dir, runs),
    )
    if spikes := current_spikes(runs, settings.output_dir):
        step.inputs.spikes_file = str(spikes)
    endings = {}
    for number in range(1, MAX_FOCUS_MAPS + 1):
        endings[files.pooled_map(number)] = f"statmap_{number}"
        endings[files.pooled_mask(number)] = f"mask_{number}"
    endings[files.POOLED] = "summary_file"
    on_t1w = f"{person}/{person}_space-T1w_desc-pooled*"
    outdates = on_t1w, f"{person}/{person}_{files.AGREEMENT}"
    return _job("pooled", step, pooling_gb(runs), endings, runs, settings, outdates)


def spikes_job(runs: list[RunResult], settings: Settings) -> Job:
    types, scans = list(settings.focus.spikes), [recorded_scan(run, settings) for run in runs]
    inputs = [
        {
            "name": run.name,
            "in_file": str(scan.path),
            "mask_file": str(run.path(files.ICA_MASK)),
            "mixing_file": str(run.path(files.MIXING)),
            "timeseries_file": str(run.path(files.TIMESERIES)),
            "decomposition_file": str(run.path(files.DECOMPOSITION)),
            "events_file": str(path) if (path := find_events(scan, settings)) else None,
        }
        for run, scan in zip(runs, scans, strict=True)
    ]
    step = SpikeResponses(
        runs=inputs, types=types, seed=settings.analysis.seed, made_from=_components_digest(runs)
    )
    endings = {}
    for number, kind in enumerate(types, 1):
        endings[files.spike_map(as_label(kind))] = f"statmap_{number}"
        endings[files.spike_ranking(as_label(kind))] = f"ranking_{number}"
    endings[files.SPIKES] = "summary_file"
    outdates = (spike_maps_on_t1w(runs[0].participant_id),)
    return _job("spikes", step, max(map(spikes_gb, scans)), endings, runs, settings, outdates)


def spike_maps_on_t1w(person: str) -> str:
    """A pattern."""
    return f"{person}/{person}_space-T1w_label-*_desc-spikes_*"


def current_spikes(runs: list[RunResult], output_dir: Path) -> Path | None:
    """The file of the responses to spikes, if they were fitted to these runs and components."""
    path = Path(f"{person_stem(output_dir, runs)}_{files.SPIKES}")
    is_current = path.exists() and read_json(path)["made_from"] == _components_digest(runs)
    return path if is_current else None


def _components_digest(runs: list[RunResult]) -> str:
    endings = files.MIXING, files.TIMESERIES
    return digest_of(*(run.path(ending) for run in runs for ending in endings))


def _job(
    task: str,
    step: Step,
    mem_gb: float,
    endings: dict[str, str],
    runs: list[RunResult],
    settings: Settings,
    outdates: tuple[str, ...] = (),
) -> Job:
    """`endings` gives the step's output for each file."""
    step.inputs.space = runs[0].verdict.space
    if atlas := recorded_atlas(runs[0], settings):
        step.inputs.atlas_file = str(atlas)
    if (scan := scan_with_anatomy(runs, settings)) and (to_t1w := transform_to_t1w(scan)):
        step.inputs.to_t1w_file = str(to_t1w)
    node, workflow = Node(step, task, mem_gb=mem_gb), Workflow(f"{task}_wf")
    workflow.add_nodes([node])
    stem = person_stem(settings.output_dir, runs).relative_to(settings.output_dir)
    outputs = {f"{stem}_{ending}": (node, output) for ending, output in endings.items()}
    return Job(f"{runs[0].participant_id}_{task}", workflow, outputs, outdates=outdates)
