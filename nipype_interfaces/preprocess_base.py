"""What the preprocessing interfaces share: reading a normalised anatomy, and saving results."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, TraitedSpec, traits

from neurofoci.imaging.grid import Array, Grid
from neurofoci.imaging.masks import read_mask
from neurofoci.imaging.nifti import read_volume, write_volume
from neurofoci.preprocess.registration.coregistration import Coregistration
from neurofoci.preprocess.registration.head import Anatomy, Normalised
from neurofoci.preprocess.registration.itk import read_transform, write_transform
from neurofoci.preprocess.registration.quality_control import RegistrationQuality
from neurofoci.tables import write_json
from nipype_interfaces.base import StepInputSpec


class JudgedInputSpec(StepInputSpec):
    accept = traits.Bool(False, usedefault=True, desc="overrule the quality control")


class NormalisedInputSpec(JudgedInputSpec):
    t1w_file = File(exists=True, requires=["t1w_mask_file", "to_template_file"], desc="corrected")
    t1w_mask_file = File(exists=True, desc="brain mask on the T1w's grid")
    to_template_file = File(exists=True, desc="ITK transform of the T1w onto the template")
    lesion_file = File(exists=True, desc="lesion mask in the T1w's space")


class TemplateImageOutputSpec(TraitedSpec):
    out_file = File(exists=True, desc="the image on the template")
    mask_file = File(exists=True, desc="the brain that it covers")


class SeriesOutputSpec(TemplateImageOutputSpec):
    transform_file = File(exists=True, desc="ITK matrix onto the T1w, or else the template")
    confounds_file = File(exists=True, desc="head motion, a row per volume")
    metrics_file = File(exists=True, desc="registration quality")


def read_normalised(inputs: Any) -> Normalised:
    lesion = read_mask(inputs.lesion_file) if inputs.lesion_file else None
    anatomy = Anatomy(read_volume(inputs.t1w_file), read_mask(inputs.t1w_mask_file).data, lesion)
    return Normalised(anatomy, read_transform(inputs.to_template_file))


def save_images(folder: Path, grid: Grid, **images: Array) -> dict[str, Path]:
    """Write each image, and return it as the output `<keyword>_file`."""
    files = {f"{name}_file": folder / f"{name}.nii.gz" for name in images}
    for path, data in zip(files.values(), images.values(), strict=True):
        write_volume(path, data, grid)
    return files


def save_quality(
    folder: Path, quality: RegistrationQuality, accept: bool, **facts: Any
) -> dict[str, Path]:
    """With `accept`, a registration that is at fault passes, and is marked as overruled."""
    verdict = {"passed": accept or not quality.fault, "overruled": accept and bool(quality.fault)}
    write_json(folder / "metrics.json", verdict | asdict(quality) | facts)
    return {"metrics_file": folder / "metrics.json"}


def save_coregistration(
    folder: Path, found: Coregistration, accept: bool, facts: dict[str, Any]
) -> dict[str, Path]:
    target = "template" if found.linear is found.to_template else "T1w"
    return {
        "transform_file": write_transform(folder / "matrix.txt", found.linear),
        **save_quality(folder, found.quality, accept, target=target, **facts),
    }
