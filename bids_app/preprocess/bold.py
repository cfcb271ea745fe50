"""The job that takes a raw BOLD run to the template."""

from typing import Any

from bids_app.engine.jobs import Job
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.preprocess.anatomy import anatomy_inputs, anatomy_sources
from bids_app.preprocess.files import Sidecar, mask_sidecar, series_files, step_job, template_name
from bids_app.preprocess.memory import raw_bold_gb
from neurofoci.imaging.nifti import read_header
from neurofoci.preprocess.timing import middle_time, slice_times
from nipype_interfaces.preprocess_functional import PreprocessBold

_TIMING_FIELDS = ("RepetitionTime", "SliceTiming", "SliceEncodingDirection", "SliceTimingCorrected")


def bold_job(scan: Scan, t1w: Scan | None, settings: Settings) -> Job:
    echoes = scan.echoes or (scan,)
    reference = {"Description": "The run's mean, corrected for bias.", "SkullStripped": False}
    files: dict[str, tuple[str, Sidecar]] = {
        "out_file": (template_name(scan, "preproc", "bold.nii.gz"), _sidecar(scan)),
        "mask_file": (
            template_name(scan, "brain", "mask.nii.gz"),
            mask_sidecar("Brain with signal."),
        ),
        "reference_file": (template_name(scan, None, "boldref.nii.gz"), reference),
        **series_files(scan, "boldref", t1w),
    }
    step = PreprocessBold(
        in_files=[str(echo.path) for echo in echoes],
        echo_times=[float(echo.metadata["EchoTime"]) for echo in scan.echoes],
        metadata={key: scan.metadata[key] for key in _TIMING_FIELDS if key in scan.metadata},
        n_dummy=settings.focus.dummy_scans,
        **anatomy_inputs(t1w, settings.output_dir),
    )
    sources = [*(echo.uri for echo in echoes), *anatomy_sources(t1w)]
    return step_job(scan, "bold", step, raw_bold_gb(scan), files, sources)


def _sidecar(scan: Scan) -> dict[str, Any]:
    times_s = slice_times(scan.path, scan.metadata, read_header(scan.path).grid)
    sidecar = {
        "Description": "Realigned and registered in one interpolation; not smoothed or filtered.",
        "RepetitionTime": scan.tr_s,
        "TaskName": scan.metadata.get("TaskName", scan.entities.get("task", "n/a")),
        "SkullStripped": True,
        "SliceTimingCorrected": bool(scan.metadata.get("SliceTimingCorrected")),
    }
    if times_s is not None:
        sidecar |= {"SliceTimingCorrected": True, "StartTime": round(middle_time(times_s), 4)}
    return sidecar
