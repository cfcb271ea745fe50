"""The inputs of any interface that builds a cohort, to and from the library's records."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from nipype.interfaces.base import File, traits

from neurofoci.cohort.building import MatrixOptions, build_cohort
from neurofoci.cohort.images.packing import SUFFIX, PackedImage
from neurofoci.cohort.images.reading import ImageFile, ImageSource
from neurofoci.cohort.images.scaling import SCALINGS, ScalingRequest
from neurofoci.cohort.memory import threads_within
from neurofoci.cohort.records import Cohort
from neurofoci.cohort.sample import Participant, Sample
from neurofoci.imaging.template import BRAIN_MM3
from neurofoci.kinds import kind_named
from nipype_interfaces.base import StepInputSpec

_IMAGE_KEYS = ("image", "later_image")
_PERSON_KEYS = [field.name for field in fields(Participant) if field.name != "scans"]


class ImagesInputSpec(StepInputSpec):
    in_files = traits.List(File(exists=True), mandatory=True, desc="template-space images")
    mask_files = traits.List(traits.Str, desc="each image's brain mask, or an empty string")
    frame_weights = traits.List(traits.List(traits.Float), desc="for each image; empty if 3D")


class SampleInputSpec(StepInputSpec):
    people = traits.List(
        traits.Dict,
        mandatory=True,
        desc="participant_id; group, or value for a numeric outcome; image, a position in "
        "in_files; covariates, a dict of numbers and levels; and optionally cv_group and family. "
        "For a change, also later_image and optionally years",
    )
    patients = traits.Str(desc="the group that positive scores stand for")
    reference = traits.Str(desc="the other group")
    outcome = traits.Str(desc="the name of a numeric outcome, in place of the two groups")
    preprocessing = traits.Dict(usedefault=True, desc="recorded in the model")


class CohortInputSpec(SampleInputSpec, ImagesInputSpec):
    mem_mb = traits.Int(0, usedefault=True, nohash=True, desc="memory to stay within; 0 for any")
    modality = traits.Str("GM", usedefault=True, desc="the kind of map")
    space = traits.Str("", usedefault=True, desc="recorded in the model")
    tracer = traits.Str("", usedefault=True, desc="decides the scaling of PET")
    units = traits.Str("", usedefault=True, desc="SUVR images are not scaled again")
    scaling = traits.Enum(*SCALINGS, usedefault=True)
    fwhm_mm = traits.Union(None, traits.Float, desc="the one smoothing; by default several")
    mask_file = File(exists=True, desc="analyse only these voxels")
    reference_region = traits.Union(
        traits.Str, File, desc="a mask, or a region's name, to scale by"
    )
    lesion_volume = traits.Bool(True, usedefault=True, desc="of lesion maps: add it as a covariate")


def sample_inputs(sample: Sample[Any], positions: Mapping[Any, int]) -> dict[str, Any]:
    """For a `SampleInputSpec`. `positions` has each scan's place in `in_files`."""
    people = []
    for member in sample.members:
        person = {key: getattr(member, key) for key in _PERSON_KEYS}
        person |= dict(zip(_IMAGE_KEYS, map(positions.get, member.scans), strict=False))
        people.append({key: value for key, value in person.items() if value is not None})
    names = {"patients": sample.patients, "reference": sample.reference}
    names |= {"outcome": sample.outcome_column}
    return {"people": people} | {key: name for key, name in names.items() if name}


def sample_of(inputs: Any, adds_lesion_volume: bool = False) -> Sample[Any]:
    members = tuple(
        Participant(**{key: person[key] for key in _PERSON_KEYS if key in person})
        for person in inputs.people
    )
    question = inputs.patients or "", inputs.reference or "", inputs.outcome or ""
    return Sample(members, *question, adds_lesion_volume=adds_lesion_volume)


def image_sources(inputs: Any) -> list[ImageSource]:
    paths = inputs.in_files
    if paths[0].endswith(SUFFIX):
        return [PackedImage(Path(path)) for path in paths]
    masks = inputs.mask_files or [None] * len(paths)
    weights = inputs.frame_weights or [()] * len(paths)
    return [ImageFile(*image) for image in zip(paths, masks, map(tuple, weights), strict=True)]


def matrix_options(inputs: Any) -> MatrixOptions:
    region = inputs.reference_region or None
    return MatrixOptions(
        kind_named(inputs.modality),
        ScalingRequest(inputs.scaling, region, inputs.tracer, inputs.units),
        inputs.fwhm_mm if isinstance(inputs.fwhm_mm, float) else None,
        inputs.mask_file or None,
        inputs.space,
    )


def built_cohort(inputs: Any, path: Path) -> Cohort:
    """Build the matrix at `path`, from a `CohortInputSpec`."""
    options, sources = matrix_options(inputs), image_sources(inputs)
    images = [
        [sources[person[key]] for key in _IMAGE_KEYS if key in person] for person in inputs.people
    ]
    sample = sample_of(inputs, options.kind.is_lesion and inputs.lesion_volume)
    n_voxels = int(BRAIN_MM3 / sources[0].grid.voxel_volume_mm3)
    n_jobs = threads_within(inputs.mem_mb, len(images), n_voxels, inputs.num_threads)
    return build_cohort(path, sample, images, options, n_jobs)
