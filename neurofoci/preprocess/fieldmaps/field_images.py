"""The four kinds of BIDS field map, checked and read as the distortion of one run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.nifti import read_frames, read_header
from neurofoci.preprocess.fieldmaps.distortion import (
    ENCODING_FIELDS,
    Distortion,
    Encoding,
    Field,
    distortion_of,
    read_encoding,
)
from neurofoci.preprocess.fieldmaps.gradient_echo import (
    field_from_map,
    field_from_phase,
    in_radians,
)
from neurofoci.preprocess.fieldmaps.opposite_encoding import field_from_opposites
from neurofoci.preprocess.raw_images import read_volumes
from neurofoci.preprocess.registration.morphology import naming
from neurofoci.preprocess.registration.regridding import regrid

OPPOSITE = "opposite phase encoding"
SIDECAR_FIELDS = (*ENCODING_FIELDS, "EchoTime", "EchoTime1", "EchoTime2", "Units")
_KINDS = {
    "phasediff": "phase difference",
    "phase1": "two phase images",
    "phase2": "two phase images",
    "fieldmap": "field map",
}
_MAGNITUDES = "magnitude1", "magnitude", "magnitude2"
_HZ_PER_UNIT = {"hz": 1, "rad/s": 1 / (2 * np.pi), "t": 42.577e6}
_DELAYS_S = 0.0002, 0.03  # wider than any field map's, to catch milliseconds
_MOST_VOLUMES = 10  # of a run that serves as a field map


@dataclass(frozen=True, eq=False)
class FieldImage:
    """One image of a field map, or the run itself, with its BIDS suffix and sidecar."""

    path: str
    suffix: str
    metadata: Mapping[str, Any]

    @property
    def encoding(self) -> Encoding:
        return read_encoding(self.path, self.metadata, read_header(self.path).grid)


def field_map_kind(images: Sequence[FieldImage]) -> str:
    return next((_KINDS[one.suffix] for one in images if one.suffix in _KINDS), OPPOSITE)


def check_field_map(run: FieldImage, images: Sequence[FieldImage]) -> None:
    """All that can be checked without reading voxels."""
    for image in images:
        read_header(image.path)
    if field_map_kind(images) == OPPOSITE:
        _opposites(run, images)
        return
    if run.encoding.readout_s is None:
        raise InputError(
            f"{run.path}: its field map cannot be applied without TotalReadoutTime or "
            "EffectiveEchoSpacing. Give one, in seconds, in the run's sidecar."
        )
    _one(images, *_MAGNITUDES)
    if (source := _one(images, *_KINDS)).suffix == "fieldmap":
        _hz_per_unit(source)
    else:
        _delay_s(images)


def read_distortion(run: FieldImage, mean: Volume, images: Sequence[FieldImage]) -> Distortion:
    """`mean` is the run's realigned mean."""
    if field_map_kind(images) == OPPOSITE:
        field, readout_s = _read_opposites(run, mean, images)
    else:
        field, readout_s = _read_gradient_echo(images), run.encoding.readout_s or 0
    return distortion_of(mean, run.encoding.axis, run.encoding.sign * readout_s, field)


def _read_opposites(
    run: FieldImage, mean: Volume, images: Sequence[FieldImage]
) -> tuple[Field, float]:
    """The field, and the run's readout time. If any is unknown, all are 1, which cancels."""
    pair = _opposites(run, images)
    stated = [one.encoding.readout_s or 0 for one in (*pair, run)]
    readouts_s = stated if all(stated) else [1, 1, 1]
    means, axis = [mean if one is run else _mean(one) for one in pair], pair[0].encoding.axis
    first, second = (
        pair[n].encoding.sign * readouts_s[n] * means[n].grid.voxel_sizes_mm[axis] for n in (0, 1)
    )
    with naming(pair[1].path):
        return field_from_opposites(means[0], means[1], axis, (first, second)), readouts_s[2]


def _read_gradient_echo(images: Sequence[FieldImage]) -> Field:
    source, anatomy = _one(images, *_KINDS), _one(images, *_MAGNITUDES)
    grid = read_header(source.path).grid
    magnitude = Volume(regrid(_mean(anatomy), grid), grid)
    with naming(anatomy.path):
        if source.suffix == "fieldmap":
            return field_from_map(_values(source) * _hz_per_unit(source), magnitude)
        phase = in_radians(_values(source))
        if source.suffix != "phasediff":
            phase = in_radians(_values(_one(images, "phase2"))) - phase
        return field_from_phase(phase, _delay_s(images), magnitude)


def _opposites(run: FieldImage, images: Sequence[FieldImage]) -> tuple[FieldImage, FieldImage]:
    """Two scans encoded in opposite directions. The run is one of them only if it must be."""
    scans = [(image, image.encoding) for image in (*images, run)]
    for second, (other, its) in enumerate(scans):
        for image, own in scans[:second]:
            if own.axis == its.axis and own.sign != its.sign:
                return other, image
    raise InputError(
        f"{run.path}: no scan of its field map ({Path(images[0].path).name}) has the opposite "
        "PhaseEncodingDirection. Check that field in the sidecars."
    )


def _one(images: Sequence[FieldImage], *suffixes: str) -> FieldImage:
    """The image with the first of these suffixes that is there."""
    for suffix in suffixes:
        if found := [image for image in images if image.suffix == suffix]:
            return found[0]
    raise InputError(f"{images[0].path}: this field map has no {suffixes[0]} image. Add it.")


def _hz_per_unit(image: FieldImage) -> float:
    unit = image.metadata.get("Units")
    if str(unit).lower() not in _HZ_PER_UNIT:
        raise InputError(
            f"{image.path}: its Units is {unit or 'not given'}. Give Hz, rad/s or T in its sidecar."
        )
    return _HZ_PER_UNIT[str(unit).lower()]


def _delay_s(images: Sequence[FieldImage]) -> float:
    """From the first echo to the second."""
    source = _one(images, *_KINDS)
    if source.suffix == "phasediff":
        fields = "EchoTime1 and EchoTime2"
        times = [source.metadata.get(f"EchoTime{n}") for n in "12"]
    else:
        first, second = (_one(images, f"phase{n}") for n in "12")
        if not read_header(first.path).grid.matches(read_header(second.path).grid):
            raise InputError(f"{second.path}: its grid is not phase1's. Give the pair as acquired.")
        fields = "the EchoTime of phase1 and phase2"
        times = [one.metadata.get("EchoTime") for one in (first, second)]
    early, late = (time if isinstance(time, int | float) else np.nan for time in times)
    if not _DELAYS_S[0] < abs(late - early) < _DELAYS_S[1]:
        raise InputError(
            f"{source.path}: {fields} are {times[0] or 'not given'} and {times[1] or 'not given'}. "
            "Give two different times in seconds, as numbers without quotes."
        )
    return late - early


def _values(image: FieldImage) -> Array:
    return np.nan_to_num(next(read_frames(image.path)), posinf=0, neginf=0)


def _mean(image: FieldImage) -> Volume:
    """The median of the first volumes, which passes over any that are not steady."""
    volumes = read_volumes(image.path, range(_MOST_VOLUMES))
    return Volume(np.median(volumes, axis=0), read_header(image.path).grid)
