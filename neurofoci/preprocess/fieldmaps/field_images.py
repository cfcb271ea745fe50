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
from neurofoci.preprocess.fieldmaps.gradient_echo import GradientEcho
from neurofoci.preprocess.fieldmaps.opposite_encoding import field_from_opposites
from neurofoci.preprocess.fieldmaps.phase_units import count_wraps, in_radians
from neurofoci.preprocess.raw_images import nan_as_zero, read_volumes
from neurofoci.preprocess.registration.itk import field_of_view, linear
from neurofoci.preprocess.registration.morphology import erode, foreground, naming
from neurofoci.preprocess.registration.quality_control import detail_correlation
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
_SPREADS_HZ = 3, 2000  # of the field in a head: about 100 at 3 T
_MOST_WRAPS = 0.003  # for each voxel of a magnitude image; the air of a phase image has 0.03
_LIKE_MAGNITUDE = 0.8  # phase shares little detail with the magnitude
_LEAST_OVERLAP = 0.5
_LEAST_SHIFT_MM = 0.4  # near the sinuses, even a fast readout at 1.5 T shifts by over 1 mm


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
    return next((_KINDS[image.suffix] for image in images if image.suffix in _KINDS), OPPOSITE)


def needed_images(run: FieldImage, images: Sequence[FieldImage]) -> list[FieldImage]:
    """The first of these images that make a whole field map."""
    if field_map_kind(images) == OPPOSITE:
        pair = _opposites(run, images)
        return [image for image in images if image in pair]
    source = _first(images, *_KINDS)
    if source.suffix in ("phase1", "phase2"):
        return [_first(images, "phase1"), _first(images, "phase2"), _first(images, *_MAGNITUDES)]
    return [source, _first(images, *_MAGNITUDES)]


def check_field_map(run: FieldImage, images: Sequence[FieldImage]) -> None:
    """All that can be checked without the run's voxels: the sidecars, and what each file holds."""
    is_opposite = field_map_kind(images) == OPPOSITE
    if run.encoding.readout_s is None and not is_opposite:
        raise InputError(
            f"{run.path}: its field map cannot be applied without TotalReadoutTime or "
            "EffectiveEchoSpacing. Give one, in seconds, in the run's sidecar."
        )
    images = needed_images(run, images)
    if is_opposite:
        means = [_mean(image).data for image in images]
        if len(means) == 2 and np.array_equal(means[0], means[1]):
            raise InputError(
                f"{images[0].path} and {Path(images[1].path).name} hold the same image. Give one "
                "for each direction of phase encoding."
            )
    else:
        _read_gradient_echo(images)
    for image in images:
        _check_overlap(run, image)


def read_distortion(run: FieldImage, mean: Volume, images: Sequence[FieldImage]) -> Distortion:
    """`mean` is the run's realigned mean."""
    if field_map_kind(images) == OPPOSITE:
        field, readout_s = _read_opposites(run, mean, images)
    else:
        field, readout_s = _read_gradient_echo(images).field(), run.encoding.readout_s or 0
    return distortion_of(mean, run.encoding.axis, run.encoding.sign * readout_s, field)


def _read_opposites(
    run: FieldImage, mean: Volume, images: Sequence[FieldImage]
) -> tuple[Field, float]:
    """The field, and the run's readout time. If any is unknown, all are 1, which cancels."""
    first, second = _opposites(run, images)
    stated = [image.encoding.readout_s or 0 for image in (first, second, run)]
    first_s, second_s, run_s = stated if all(stated) else [1, 1, 1]
    first_mean, second_mean = (mean if image is run else _mean(image) for image in (first, second))
    axis = first.encoding.axis
    mm_per_hz = (
        first.encoding.sign * first_s * first_mean.grid.voxel_sizes_mm[axis],
        second.encoding.sign * second_s * second_mean.grid.voxel_sizes_mm[axis],
    )
    with naming(second.path):
        field = field_from_opposites(first_mean, second_mean, axis, mm_per_hz)
        spread_hz = _spread(field.hz[foreground(field.magnitude)])
    if spread_hz * abs(mm_per_hz[0]) < _LEAST_SHIFT_MM:
        raise InputError(
            f"{first.path} and {Path(second.path).name} are distorted alike, so they were encoded "
            "in the same direction, whatever their sidecars say. Add --ignore fieldmaps."
        )
    return field, run_s


def _read_gradient_echo(images: Sequence[FieldImage]) -> GradientEcho:
    source, anatomy = _first(images, *_KINDS), _first(images, *_MAGNITUDES)
    is_in_hz = source.suffix == "fieldmap"
    hz_per_unit = _hz_per_unit(source) if is_in_hz else None
    delay_s = None if is_in_hz else _delay_s(images)
    grid = read_header(source.path).grid
    magnitude = Volume(regrid(_mean(anatomy), grid), grid)
    with naming(anatomy.path):
        brain = erode(foreground(magnitude), grid, 8)

    def read(image: FieldImage) -> Array:
        values = _values(image)
        if detail_correlation(values, magnitude.data, brain, grid) > _LIKE_MAGNITUDE:
            raise InputError(
                f"{image.path}: it holds a magnitude image, not what its name says. Convert the "
                "field map again, and look at each of its files."
            )
        if is_in_hz:
            return values
        return in_radians(image.path, values, image.metadata.get("Units"))

    if hz_per_unit:
        hz = read(source) * hz_per_unit
        _check_spread(source, hz[brain])
        return GradientEcho(hz, None, magnitude)
    if source.suffix == "phasediff":
        return GradientEcho(read(source), delay_s, magnitude)
    second = _first(images, "phase2")
    difference = read(second) - read(source)
    if not difference.any():
        raise InputError(f"{second.path} holds the same image as phase1. Give one for each echo.")
    return GradientEcho(difference, delay_s, magnitude)


def _check_spread(image: FieldImage, hz: Array) -> None:
    measured = hz[hz != 0]
    spread_hz = _spread(measured) if len(measured) else 0
    if len(hz) and not _SPREADS_HZ[0] < spread_hz < _SPREADS_HZ[1]:
        raise InputError(
            f"{image.path}: in its Units of {image.metadata['Units']}, the field varies by "
            f"{spread_hz:.3g} Hz over the brain, where about 100 is usual. Correct Units."
        )


def _spread(values: Array) -> float:
    return float(np.ptp(np.percentile(values, [1, 99])))


def _check_overlap(run: FieldImage, image: FieldImage) -> None:
    """One of the two fields of view, at least, lies mostly within the other."""
    grids = read_header(run.path).grid, read_header(image.path).grid
    shares = [field_of_view(a, linear(np.eye(4)), b).mean() for a, b in (grids, grids[::-1])]
    if max(shares) < _LEAST_OVERLAP:
        raise InputError(
            f"{image.path}: by its header, it does not lie where {Path(run.path).name} does. Give "
            "the field map of the same session, as the scanner stored it."
        )


def _opposites(run: FieldImage, images: Sequence[FieldImage]) -> tuple[FieldImage, FieldImage]:
    """Two scans encoded in opposite directions. The run is one of them only if it must be."""
    earlier: list[tuple[FieldImage, Encoding]] = []
    for scan in (*images, run):
        encoding = scan.encoding
        for other, other_encoding in earlier:
            if other_encoding.axis == encoding.axis and other_encoding.sign != encoding.sign:
                return scan, other
        earlier.append((scan, encoding))
    raise InputError(
        f"{run.path}: no scan of its field map ({Path(images[0].path).name}) has the opposite "
        "PhaseEncodingDirection. Check that field in the sidecars."
    )


def _first(images: Sequence[FieldImage], *suffixes: str) -> FieldImage:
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
    source = _first(images, *_KINDS)
    if source.suffix == "phasediff":
        fields = "EchoTime1 and EchoTime2"
        times = [source.metadata.get(f"EchoTime{n}") for n in "12"]
    else:
        first, second = (_first(images, f"phase{n}") for n in "12")
        if not read_header(first.path).grid.matches(read_header(second.path).grid):
            raise InputError(f"{second.path}: its grid is not phase1's. Give the pair as acquired.")
        fields = "the EchoTime of phase1 and phase2"
        times = [image.metadata.get("EchoTime") for image in (first, second)]
    early, late = (time if isinstance(time, int | float) else np.nan for time in times)
    stated = f"{source.path}: {fields} are {times[0] or 'not given'} and {times[1] or 'not given'}."
    if not _DELAYS_S[0] < abs(late - early) < _DELAYS_S[1]:
        raise InputError(
            f"{stated} Give two different times in seconds, as numbers without quotes."
        )
    if late < early and source.suffix == "phasediff":
        raise InputError(
            f"{stated} The first echo must be the earlier one, or the field's sign is unknown. "
            "Exchange the two."
        )
    return late - early


def _values(image: FieldImage) -> Array:
    if (n_volumes := read_header(image.path).n_volumes) > 1:
        raise InputError(f"{image.path}: it holds {n_volumes} volumes. Give the one that it names.")
    values = nan_as_zero(next(read_frames(image.path)))
    if not np.ptp(values):
        raise InputError(f"{image.path}: the image is blank. Convert the field map again.")
    return values


def _mean(image: FieldImage) -> Volume:
    """The median of the first volumes, which passes over any that are not steady."""
    volumes = read_volumes(image.path, range(_MOST_VOLUMES))
    mean = np.median(volumes, axis=0)
    if count_wraps(volumes[0]) > _MOST_WRAPS * mean.size or mean.min() < -mean.max() / 2:
        raise InputError(
            f"{image.path}: it holds phase or a field, where a magnitude image is needed. Convert "
            "the field map again, and look at each of its files."
        )
    return Volume(mean, read_header(image.path).grid)
