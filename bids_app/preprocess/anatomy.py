"""The jobs that start from a raw T1w: its normalisation, and the two maps made from that."""

from pathlib import Path
from typing import Any

from bids_app.engine.jobs import Job
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.preprocess.acceptance import is_accepted
from bids_app.preprocess.files import (
    Sidecar,
    covered_sidecar,
    mask_sidecar,
    metrics_name,
    own_name,
    step_job,
    template_name,
    transform_name,
)
from bids_app.preprocess.memory import anatomical_map_gb, anatomy_gb
from neurofoci.imaging.template import SPACE
from neurofoci.tables import read_json
from nipype_interfaces.preprocess_anatomy import CoarseT1w, ModulatedGrey, NormaliseAnatomy

T1W_SIDECAR: dict[str, Any] = {
    "Description": "Coarsely warped, regressed onto the template's intensities, and not smoothed.",
    "SkullStripped": True,
}
_FOUND_LESION = {"Description": "Where white matter is missing. Check it.", "Type": "Lesion"}


def anatomy_names(t1w: Scan) -> dict[str, str]:
    """The files of `anatomy_job` that later steps read, by the name of their input."""
    return {
        "t1w_file": own_name(t1w, "preproc", "T1w.nii.gz"),
        "t1w_mask_file": own_name(t1w, "brain", "mask.nii.gz"),
        "to_template_file": transform_name(t1w, "T1w", SPACE),
    }


def found_lesion_name(t1w: Scan) -> str:
    """It is there only if no lesion mask was given, and the T1w shows a lesion."""
    return f"{t1w.stem(label='lesion', desc='found')}_mask.nii.gz"


def to_t1w_name(t1w: Scan) -> str:
    return transform_name(t1w, SPACE, "T1w")


def anatomy_inputs(t1w: Scan | None, output_dir: Path) -> dict[str, str]:
    """The inputs of a step that builds on this T1w's published anatomy."""
    names = anatomy_names(t1w) if t1w else {}
    return {key: str(output_dir / name) for key, name in names.items()}


def anatomy_sources(t1w: Scan | None) -> list[str]:
    return [f"bids::{name}" for name in anatomy_names(t1w).values()] if t1w else []


def anatomy_job(t1w: Scan, settings: Settings) -> Job:
    """What every modality shares. No option but --accept-registration makes it stale."""
    names = anatomy_names(t1w)
    corrected = {"Description": "Corrected for bias by N4.", "SkullStripped": False}
    registered = {"Description": "The brain after the fine warp.", "SkullStripped": True}
    files: dict[str, tuple[str, Sidecar]] = {
        "t1w_file": (names["t1w_file"], corrected),
        "t1w_mask_file": (names["t1w_mask_file"], mask_sidecar("The brain and its fluid.")),
        "found_lesion_file": (found_lesion_name(t1w), _FOUND_LESION),
        "to_template_file": (names["to_template_file"], None),
        "to_t1w_file": (to_t1w_name(t1w), None),
        "registered_file": (template_name(t1w, "fine", "T1w.nii.gz"), registered),
        "metrics_file": (metrics_name(t1w), None),
    }
    step = NormaliseAnatomy(in_file=str(t1w.path), accept=is_accepted(t1w, settings))
    if t1w.lesion:
        step.inputs.lesion_file = str(t1w.lesion)
    return step_job(t1w, "anatomy", step, anatomy_gb(t1w), files, [t1w.uri])


def coarse_t1w_job(t1w: Scan, settings: Settings) -> Job:
    files: dict[str, tuple[str, Sidecar]] = {
        "out_file": (map_name(t1w, "T1w", "preproc"), T1W_SIDECAR),
        "mask_file": (template_name(t1w, "brain", "mask.nii.gz"), covered_sidecar()),
        "transform_file": (transform_name(t1w, "T1w", SPACE, "desc-coarse_xfm.h5"), None),
        "metrics_file": (metrics_name(t1w, "coarse"), None),
    }
    step = CoarseT1w(
        accept=is_accepted(t1w, settings),
        voxel_mm=settings.preprocessing.voxel_mm,
        **map_inputs(t1w, settings),
    )
    return step_job(
        t1w, "coarse", step, anatomical_map_gb(t1w, settings), files, anatomy_sources(t1w)
    )


def map_name(t1w: Scan, modality: str, desc: str | None) -> str:
    if modality == "GM":
        return template_name(t1w, desc, "probseg.nii.gz", label="GM")
    return template_name(t1w, desc, "T1w.nii.gz")


def grey_matter_sidecar(t1w: Scan, output_dir: Path) -> dict[str, Any]:
    """It needs the published results of `anatomy_job`."""
    metrics = read_json(output_dir / metrics_name(t1w))
    return {
        "Description": "Grey-matter fraction times the whole warp's Jacobian, and not smoothed.",
        "Modulated": True,
        "HeadSize": metrics["head_size_ml"],
        "HeadSizeSource": metrics["head_size_source"],
    }


def grey_matter_job(t1w: Scan, settings: Settings) -> Job:
    image = grey_matter_sidecar(t1w, settings.output_dir)
    files: dict[str, tuple[str, Sidecar]] = {
        "out_file": (map_name(t1w, "GM", None), image),
        "mask_file": (template_name(t1w, "fine", "mask.nii.gz"), covered_sidecar()),
    }
    step = ModulatedGrey(
        voxel_mm=settings.preprocessing.voxel_mm,
        to_t1w_file=str(settings.output_dir / to_t1w_name(t1w)),
        **map_inputs(t1w, settings),
    )
    return step_job(
        t1w, "grey", step, anatomical_map_gb(t1w, settings), files, anatomy_sources(t1w)
    )


def map_inputs(t1w: Scan, settings: Settings) -> dict[str, str]:
    """`anatomy_inputs`, and the lesion mask that was given or found."""
    inputs = anatomy_inputs(t1w, settings.output_dir)
    lesion = t1w.lesion or settings.output_dir / found_lesion_name(t1w)
    return inputs | {"lesion_file": str(lesion)} if lesion.exists() else inputs
