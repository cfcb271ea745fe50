"""What the preprocessing interfaces share: reading a normalised anatomy, and saving results."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, TraitedSpec

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid
from neurofoci.imaging.masks import read_mask
from neurofoci.imaging.nifti import read_volume, write_volume
from neurofoci.preprocess.anatomy import Anatomy, Normalised
from neurofoci.preprocess.itk import read_transform
from neurofoci.preprocess.morphology import NoHeadError
from neurofoci.preprocess.quality import RegistrationQuality
from neurofoci.tables import write_json
from nipype_interfaces.base import StepInputSpec


class NormalisedInputSpec(StepInputSpec):
    t1w_file = File(exists=True, requires=["t1w_mask_file", "to_template_file"], desc="corrected")
    t1w_mask_file = File(exists=True, desc="brain mask on the T1w's grid")
    to_template_file = File(exists=True, desc="ITK transform of the T1w onto the template")
    lesion_file = File(exists=True, desc="lesion mask in the T1w's space")


class TemplateImageOutputSpec(TraitedSpec):
    out_file = File(exists=True, desc="the image on the template")
    mask_file = File(exists=True, desc="the brain that it covers")


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Say in which file no head was found."""
    try:
        yield
    except NoHeadError as error:
        raise InputError(f"{path}: {error}") from error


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


def save_quality(folder: Path, quality: RegistrationQuality, **facts: Any) -> dict[str, Path]:
    path = folder / "metrics.json"
    write_json(path, {"passed": quality.fault is None} | asdict(quality) | facts)
    return {"metrics_file": path}
