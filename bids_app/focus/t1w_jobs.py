"""The jobs that put published focus maps on the person's own T1w."""

from dataclasses import replace

from bids_app.engine import terminal
from bids_app.engine.jobs import Job
from bids_app.focus.anatomy import transform_to_t1w
from bids_app.focus.results import files
from bids_app.focus.results.people import person_stem
from bids_app.focus.results.runs import RunResult
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.preprocess.files import Sidecar, step_job
from bids_app.preprocess.memory import onto_anatomy_gb
from neurofoci.bids_files import read_entities
from neurofoci.focus.verdicts.focus_maps import MAX_FOCUS_MAPS
from nipype_interfaces.preprocess_anatomy import OntoAnatomy


def native_focus_job(scan: Scan, settings: Settings) -> Job | None:
    """For a template-space run whose focus is published; None without a T1w and a transform."""
    source, target = scan.stem(space=scan.space), scan.stem(space="T1w", res=None, cohort=None)
    endings = files.FOCUS_MAP, files.FOCUS_MASK
    return _native_job(scan, "native", source, target, endings, settings)


def native_pooled_jobs(runs: list[RunResult], scan: Scan, settings: Settings) -> list[Job | None]:
    """For each of a person's published foci and responses to spikes, onto the T1w of `scan`."""
    person, stem = runs[0].participant_id, person_stem(settings.output_dir, runs)
    source, target = str(stem.relative_to(settings.output_dir)), f"{person}/{person}_space-T1w"
    scan = replace(scan, entities={"sub": person[4:]})
    endings: dict[str, tuple[str, str | None]] = {
        f"native{number}": (files.pooled_map(number), files.pooled_mask(number))
        for number in range(1, MAX_FOCUS_MAPS + 1)
    }
    for path in sorted(stem.parent.glob(f"{stem.name}_{files.spike_map('*')}")):
        label = read_entities(path.name)["label"]
        endings[f"native-{label}"] = files.spike_map(label), None
    return [_native_job(scan, task, source, target, endings[task], settings) for task in endings]


def _native_job(
    scan: Scan,
    task: str,
    source: str,
    target: str,
    endings: tuple[str, str | None],
    settings: Settings,
) -> Job | None:
    """From the map and any mask with these `endings` at one stem, to the same at another."""
    (map_ending, mask_ending), output_dir = endings, settings.output_dir
    if not (scan.t1w and scan.to_t1w and (output_dir / f"{source}_{map_ending}").exists()):
        return None
    if not (transform_to_t1w(scan) and scan.t1w.path.exists()):
        terminal.note(
            f"{scan.path.name}: no focus map on the T1w, since {scan.to_t1w} or {scan.t1w.path} "
            "is not there in full. In a DataLad clone, use `datalad get`."
        )
        return None
    step = OntoAnatomy(
        statmap_file=str(output_dir / f"{source}_{map_ending}"),
        t1w_file=str(scan.t1w.path),
        to_t1w_file=str(scan.to_t1w),
    )
    what = "focus" if mask_ending else "response to the spikes"
    sidecar = {"Description": f"The {what} on the person's T1w.", "SpatialReference": scan.t1w.uri}
    outputs: dict[str, tuple[str, Sidecar]] = {"statmap_file": (f"{target}_{map_ending}", sidecar)}
    if mask_ending:
        step.inputs.mask_file = str(output_dir / f"{source}_{mask_ending}")
        outputs["mask_file"] = (f"{target}_{mask_ending}", sidecar | {"Type": "ROI"})
    # Reports read nothing outside the output folder. The runs' copies serve for the person too.
    if task == "native" and not scan.t1w.path.is_relative_to(output_dir):
        copy = sidecar | {"Description": "The T1w, to draw on.", "SkullStripped": False}
        outputs["underlay_file"] = (f"{target}_{files.UNDERLAY}", copy)
        step.inputs.with_underlay = True
    sources = [f"bids::{source}_{ending}" for ending in endings if ending]
    return step_job(scan, task, step, onto_anatomy_gb(scan.t1w), outputs, sources)
