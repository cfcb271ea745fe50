"""The job that takes a raw PET scan to one static image on the template."""

from typing import Any

from bids_app.engine.jobs import Job
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.preprocess.anatomy import anatomy_inputs, anatomy_sources
from bids_app.preprocess.files import (
    Sidecar,
    covered_sidecar,
    series_files,
    step_job,
    template_name,
)
from bids_app.preprocess.memory import raw_pet_gb
from neurofoci.imaging.nifti import read_header
from neurofoci.preprocess.frames import FrameWeights, frame_weights
from nipype_interfaces.preprocess_functional import PreprocessPet

_OF_EACH_FRAME = (
    "FrameTimesStart",
    "FrameDuration",
    "DecayCorrectionFactor",
    "ScaleFactor",
    "ScatterFraction",
    "PromptRate",
    "RandomRate",
    "SinglesRate",
)


def pet_job(scan: Scan, t1w: Scan | None, settings: Settings) -> Job:
    header, options = read_header(scan.path), settings.preprocessing
    chosen = frame_weights(scan.path, scan.metadata, header.n_volumes, options.pet_window_min)
    sidecar = _sidecar(scan, chosen)
    files: dict[str, tuple[str, Sidecar]] = {
        "out_file": (template_name(scan, "preproc", "pet.nii.gz"), sidecar),
        "mask_file": (template_name(scan, "brain", "mask.nii.gz"), covered_sidecar()),
        **series_files(scan, "petref", t1w),
    }
    step = PreprocessPet(
        in_file=str(scan.path),
        metadata=scan.metadata,
        window_min=options.pet_window_min,
        voxel_mm=options.voxel_mm,
        **anatomy_inputs(t1w, settings.output_dir),
    )
    sources = [scan.uri, *anatomy_sources(t1w)]
    return step_job(scan, "pet", step, raw_pet_gb(scan, settings), files, sources)


def _sidecar(scan: Scan, chosen: FrameWeights) -> dict[str, Any]:
    sidecar: dict[str, Any] = scan.metadata | {
        "Description": "The mean of the realigned frames; not smoothed or normalised.",
        "SkullStripped": False,
        "FramesUsed": (chosen.used + 1).tolist(),
        "FrameWeights": chosen.weights.round(6).tolist(),
    }
    if chosen.window_s:
        (start, end), injection = chosen.window_s, float(sidecar.get("InjectionStart") or 0)
        if sidecar.get("ImageDecayCorrected") is False:
            sidecar |= {"ImageDecayCorrected": True, "ImageDecayCorrectionTime": injection}
        sidecar = {key: value for key, value in sidecar.items() if key not in _OF_EACH_FRAME}
        sidecar |= {"FrameTimesStart": [start + injection], "FrameDuration": [end - start]}
    return sidecar
