"""The job that takes two sessions of one person to the template together.

Its files lie in a folder of their own, where no search for scans takes them for a session's own.
"""

from pathlib import PurePath
from statistics import mean

from bids_app.engine.jobs import Job
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.preprocess import anatomy
from bids_app.preprocess.acceptance import is_accepted
from bids_app.preprocess.files import Sidecar, covered_sidecar, step_job, transform_name
from bids_app.preprocess.memory import pair_gb
from neurofoci.imaging.template import SPACE
from nipype_interfaces.preprocess_pairs import WarpPair

POSITIONS = ("first", "second")


def pair_job(t1ws: tuple[Scan, Scan], modality: str, settings: Settings) -> Job:
    """It builds on the published anatomy of each T1w."""
    is_grey, person = modality == "GM", t1ws[0].participant_id
    label = "+".join(t1w.entities.get("ses", "") for t1w in t1ws)
    folder, desc = f"{person}/pair-{label}", f"paired{modality}"
    stem = f"{folder}/{person}_pair-{label}"
    midway = {"Description": "The mean of both sessions after the warp.", "SkullStripped": True}
    files: dict[str, tuple[str, Sidecar]] = {
        "mask_file": (f"{stem}_space-{SPACE}_desc-{desc}_mask.nii.gz", covered_sidecar()),
        "midway_file": (f"{stem}_space-{SPACE}_desc-{desc}_T1w.nii.gz", midway),
    }
    sidecar = anatomy.T1W_SIDECAR
    if is_grey:
        both = [anatomy.grey_matter_sidecar(t1w, settings.output_dir) for t1w in t1ws]
        sidecar = both[0] | {"HeadSize": round(mean(session["HeadSize"] for session in both), 1)}
    for position, t1w, other in zip(POSITIONS, t1ws, t1ws[::-1], strict=True):
        image = anatomy.map_name(t1w, modality, "paired")
        transform = transform_name(t1w, "T1w", SPACE, f"desc-{desc}_xfm.h5")
        paired = sidecar | {"PairedWith": other.uri}
        files[f"{position}_file"] = (f"{folder}/{PurePath(image).name}", paired)
        files[f"{position}_transform_file"] = (f"{folder}/{PurePath(transform).name}", None)
    files["metrics_file"] = (f"{stem}_desc-{desc}_metrics.json", None)
    first, second = (anatomy.map_inputs(t1w, settings) | {"in_file": str(t1w.path)} for t1w in t1ws)
    step = WarpPair(
        accept=any(is_accepted(t1w, settings) for t1w in t1ws),
        first=first,
        second=second,
        grey_matter=is_grey,
        voxel_mm=settings.preprocessing.voxel_mm,
    )
    sources = [uri for t1w in t1ws for uri in (t1w.uri, *anatomy.anatomy_sources(t1w))]
    task = f"{desc}_{t1ws[1].entities.get('ses', '')}".replace("+", "_")
    return step_job(t1ws[0], task, step, pair_gb(t1ws, settings), files, sources)
