"""The job that takes a raw PET scan to one static image on the template."""

from typing import Any

from bids_app.engine.jobs import Job
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.preprocess.acceptance import is_accepted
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
from neurofoci.preprocess.pet.frame_times import OF_EACH_FRAME, injection_time
from neurofoci.preprocess.pet.frame_weights import FrameWeights, frame_weights
from nipype_interfaces.preprocess_pet import PreprocessPet


def pet_job(scan: Scan, t1w: Scan | None, settings: Settings) -> Job:
    header, options = read_header(scan.path), settings.preprocessing
    chosen = frame_weights(scan.path, scan.metadata, header.n_volumes, options.pet_window_min)
    sidecar = _sidecar(scan, chosen, header.n_volumes)
    files: dict[str, tuple[str, Sidecar]] = {
        "out_file": (template_name(scan, "preproc", "pet.nii.gz"), sidecar),
        "mask_file": (template_name(scan, "brain", "mask.nii.gz"), covered_sidecar()),
        **series_files(scan, "petref", t1w),
    }
    step = PreprocessPet(
        in_file=str(scan.path),
        metadata=scan.metadata,
        accept=is_accepted(scan, settings),
        window_min=options.pet_window_min,
        voxel_mm=options.voxel_mm,
        **anatomy_inputs(t1w, settings.output_dir),
    )
    sources = [scan.uri, *anatomy_sources(t1w)]
    return step_job(scan, "pet", step, raw_pet_gb(scan, settings), files, sources)


def _sidecar(scan: Scan, chosen: FrameWeights, n_frames: int) -> dict[str, Any]:
    sidecar: dict[str, Any] = scan.metadata | {
        "Description": "The mean of the realigned frames; not smoothed or normalised.",
        "SkullStripped": False,
        "FramesUsed": (chosen.used + 1).tolist(),
        "FrameWeights": chosen.weights.round(6).tolist(),
    }
    if n_frames == 1:
        return sidecar
    sidecar = {key: value for key, value in sidecar.items() if key not in OF_EACH_FRAME}
    injection = injection_time(str(scan.path), sidecar)
    if sidecar.get("ImageDecayCorrected") is False:
        sidecar |= {"ImageDecayCorrected": True, "ImageDecayCorrectionTime": injection}
    if chosen.window_s:
        start, end = chosen.window_s
        sidecar |= {"FrameTimesStart": [start + injection], "FrameDuration": [end - start]}
    return sidecar
