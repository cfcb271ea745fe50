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
from neurofoci.focus.verdicts.focus_maps import MAX_FOCUS_MAPS
from nipype_interfaces.preprocess_anatomy import OntoAnatomy


def native_focus_job(scan: Scan, settings: Settings) -> Job | None:
    """For a template-space run whose focus is published; None without a T1w and a transform."""
    source, target = scan.stem(space=scan.space), scan.stem(space="T1w", res=None, cohort=None)
    endings = files.FOCUS_MAP, files.FOCUS_MASK
    return _native_job(scan, "native", source, target, endings, settings)


def native_pooled_jobs(runs: list[RunResult], scan: Scan, settings: Settings) -> list[Job | None]:
    """For each of a person's published foci, onto the T1w of `scan`."""
    person = runs[0].participant_id
    source = str(person_stem(settings.output_dir, runs).relative_to(settings.output_dir))
    target, scan = f"{person}/{person}_space-T1w", replace(scan, entities={"sub": person[4:]})
    endings = [(files.pooled_map(n), files.pooled_mask(n)) for n in range(1, MAX_FOCUS_MAPS + 1)]
    return [
        _native_job(scan, f"native{number}", source, target, pair, settings)
        for number, pair in enumerate(endings, 1)
    ]


def _native_job(
    scan: Scan, task: str, source: str, target: str, endings: tuple[str, str], settings: Settings
) -> Job | None:
    """From the map and mask with these `endings` at one stem, to the same at another."""
    statmap, mask = (f"{source}_{ending}" for ending in endings)
    if not (scan.t1w and scan.to_t1w and (settings.output_dir / statmap).exists()):
        return None
    if not (transform_to_t1w(scan) and scan.t1w.path.exists()):
        terminal.note(
            f"{scan.path.name}: no focus map on the T1w, since {scan.to_t1w} or {scan.t1w.path} "
            "is not there in full. In a DataLad clone, use `datalad get`."
        )
        return None
    sidecar = {"Description": "The focus on the person's T1w.", "SpatialReference": scan.t1w.uri}
    outputs: dict[str, tuple[str, Sidecar]] = {
        "statmap_file": (f"{target}_{endings[0]}", sidecar),
        "mask_file": (f"{target}_{endings[1]}", sidecar | {"Type": "ROI"}),
    }
    # Reports read nothing outside the output folder. The runs' copies serve for the person too.
    if task == "native" and not scan.t1w.path.is_relative_to(settings.output_dir):
        copy = sidecar | {"Description": "The T1w, to draw on.", "SkullStripped": False}
        outputs["underlay_file"] = (f"{target}_{files.UNDERLAY}", copy)
    step = OntoAnatomy(
        with_underlay="underlay_file" in outputs,
        statmap_file=str(settings.output_dir / statmap),
        mask_file=str(settings.output_dir / mask),
        t1w_file=str(scan.t1w.path),
        to_t1w_file=str(scan.to_t1w),
    )
    sources = [f"bids::{statmap}", f"bids::{mask}"]
    return step_job(scan, task, step, onto_anatomy_gb(scan.t1w), outputs, sources)
