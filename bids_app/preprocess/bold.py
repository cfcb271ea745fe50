"""The two jobs that take a raw BOLD run to the template.

The first needs no anatomy, so it runs beside the T1w's job.
"""

from pathlib import Path
from typing import Any

from bids_app.engine.jobs import Job
from bids_app.inputs.dataset import Dataset
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.preprocess.acceptance import is_accepted
from bids_app.preprocess.anatomy import anatomy_inputs, anatomy_sources
from bids_app.preprocess.files import (
    Sidecar,
    mask_sidecar,
    own_name,
    series_files,
    step_job,
    template_name,
    transform_name,
)
from bids_app.preprocess.memory import raw_bold_gb
from neurofoci.imaging.nifti import read_header
from neurofoci.preprocess.bold.slice_timing import start_time
from neurofoci.preprocess.fieldmaps.field_images import SIDECAR_FIELDS
from neurofoci.tables import read_json
from nipype_interfaces.preprocess_bold import PreprocessBold, RealignBold

_TIMING_FIELDS = ("RepetitionTime", "SliceTiming", "SliceEncodingDirection", "SliceTimingCorrected")


def realignment_job(scan: Scan, settings: Settings) -> Job:
    dataset = Dataset("raw", settings.bids_dir, settings)
    images = scan.field_map
    mean = {"Description": "The realigned mean, corrected for bias alone.", "SkullStripped": False}
    sidecars: dict[str, Sidecar] = {
        "mean_file": mean,
        "shift_file": {"Description": "The distortion, in voxels."},
    }
    files: dict[str, tuple[str, Sidecar]] = {
        output: (name, sidecars.get(output))
        for output, name in _realignment_names(scan, bool(images)).items()
    }
    step = RealignBold(
        field_map=[(image.path, image.suffix, image.metadata) for image in images],
        n_dummy=settings.focus.dummy_scans,
        **_run_inputs(scan, _TIMING_FIELDS + (SIDECAR_FIELDS if images else ())),
    )
    sources = [*_sources(scan), *(dataset.uri(Path(image.path)) for image in images)]
    return step_job(scan, "realign", step, raw_bold_gb(scan), files, sources)


def bold_job(scan: Scan, t1w: Scan | None, settings: Settings) -> Job:
    """It builds on the published files of `realignment_job`."""
    output_dir = settings.output_dir
    correction = read_json(output_dir / _realignment_names(scan, False)["motion_file"])["field_map"]
    realigned = _realignment_names(scan, bool(correction))
    reference = {"Description": "The run's mean, corrected for bias.", "SkullStripped": False}
    files: dict[str, tuple[str, Sidecar]] = {
        "out_file": (template_name(scan, "preproc", "bold.nii.gz"), _sidecar(scan, correction)),
        "mask_file": (
            template_name(scan, "brain", "mask.nii.gz"),
            mask_sidecar("Brain with signal."),
        ),
        "reference_file": (template_name(scan, None, "boldref.nii.gz"), reference),
        **series_files(scan, "boldref", t1w),
    }
    step = PreprocessBold(
        **_run_inputs(scan, _TIMING_FIELDS),
        **{key: str(output_dir / name) for key, name in realigned.items()},
        **anatomy_inputs(t1w, output_dir),
        accept=is_accepted(scan, settings),
    )
    sources = [*_sources(scan), *(f"bids::{name}" for name in realigned.values())]
    return step_job(scan, "bold", step, raw_bold_gb(scan), files, sources + anatomy_sources(t1w))


def _realignment_names(scan: Scan, with_shift: bool) -> dict[str, str]:
    names = {"mean_file": own_name(scan, "hmc", "boldref.nii.gz")}
    if with_shift:
        names["shift_file"] = transform_name(scan, "orig", "boldref", "desc-sdc_xfm.nii.gz")
    return names | {"motion_file": transform_name(scan, "orig", "boldref", "desc-hmc_xfm.json")}


def _run_inputs(scan: Scan, fields: tuple[str, ...]) -> dict[str, Any]:
    return {
        "in_files": [str(echo.path) for echo in scan.echoes or (scan,)],
        "echo_times": [float(echo.metadata["EchoTime"]) for echo in scan.echoes],
        "metadata": _only(scan.metadata, fields),
    }


def _only(metadata: dict[str, Any], fields: tuple[str, ...]) -> dict[str, Any]:
    return {key: metadata[key] for key in fields if key in metadata}


def _sources(scan: Scan) -> list[str]:
    return [echo.uri for echo in scan.echoes or (scan,)]


def _sidecar(scan: Scan, correction: str | None) -> dict[str, Any]:
    sidecar = {
        "Description": "Realigned and registered in one interpolation; not smoothed or filtered.",
        "RepetitionTime": scan.tr_s,
        "TaskName": scan.metadata.get("TaskName", scan.entities.get("task", "n/a")),
        "SkullStripped": True,
        "SliceTimingCorrected": any(
            map(scan.metadata.get, ("SliceTiming", "SliceTimingCorrected"))
        ),
        "DistortionCorrection": correction or "none",
    }
    start_s = start_time(scan.path, scan.metadata, read_header(scan.path).grid)
    return sidecar if start_s is None else sidecar | {"StartTime": round(start_s, 4)}
