"""When each frame of a PET scan began and ended, from a sidecar as converters really write it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array

DURATION_FIELDS = ("FrameDuration", "AcquisitionDuration")  # the later names are PETPrep's
START_FIELDS = ("FrameTimesStart", "VolumeTiming")
REFERENCE_FIELD = "FrameReferenceTime"  # DICOM's: the start, middle or end, by the scanner's maker
OF_EACH_FRAME = (
    *DURATION_FIELDS,
    *START_FIELDS,
    REFERENCE_FIELD,
    "DecayCorrectionFactor",
    "ScaleFactor",
    "ScatterFraction",
    "PromptRate",
    "RandomRate",
    "SinglesRate",
)
_LONGEST_SCAN_S = 6 * 3600  # a longer one is in milliseconds, as DICOM has it
_LONGEST_WAIT_S = 14 * 86400  # antibodies with Zr-89 are scanned days after the injection
_ROUNDING_S = 2


def frame_times(sidecar: str, metadata: Mapping[str, Any], n_frames: int) -> tuple[Array, Array]:
    """Each stored frame's start and end, in seconds after the injection.

    The frames may be stored in any order. `sidecar` is for messages.
    """
    length_field, durations = _field(sidecar, metadata, DURATION_FIELDS)
    start_field, starts = _field(sidecar, metadata, (*START_FIELDS, REFERENCE_FIELD))
    if len(durations) == 1 and len(starts) == n_frames:
        durations = durations.repeat(n_frames)
    if start_field not in metadata:
        starts = durations.cumsum() - durations
    if not n_frames == len(durations) == len(starts):
        raise InputError(
            f"{sidecar}: the image has {n_frames} frames, {length_field} has {len(durations)} "
            f"values and {start_field} has {len(starts)}. Give one of each for every frame."
        )
    # Some published datasets give each frame's end in place of its duration.
    if n_frames > 2 and np.allclose(durations[:-1], starts[1:], atol=_ROUNDING_S):
        durations = durations - starts
    if (durations <= 0).any():
        raise InputError(
            f"{sidecar}: by {length_field}, frame {np.argmax(durations <= 0) + 1} has no length. "
            "Give each frame's duration in seconds."
        )
    starts, durations = _in_seconds(starts, durations)
    if start_field == REFERENCE_FIELD:
        starts = _starts_of(starts, durations)
    _check_whole(f"{sidecar}: by {start_field} and {length_field}", starts, durations)
    _check_order(sidecar, start_field, starts, _field(sidecar, metadata, [REFERENCE_FIELD])[1])
    starts = starts - injection_time(sidecar, metadata)
    if not -_LONGEST_SCAN_S < starts.min() < _LONGEST_WAIT_S:
        raise InputError(
            f"{sidecar}: by {start_field} and InjectionStart, the scan began "
            f"{starts.min() / 3600:.1f} hours after the injection. Give both in seconds."
        )
    return starts, starts + durations


def knows_injection(metadata: Mapping[str, Any]) -> bool:
    """A sidecar that does not mention the injection counts its times from it, as is usual."""
    return metadata.get("InjectionStart", 0) not in (None, "n/a")


def injection_time(sidecar: str, metadata: Mapping[str, Any]) -> float:
    if not knows_injection(metadata):
        return 0
    return float(_field(sidecar, metadata, ["InjectionStart"])[1][:1].sum())


def _field(sidecar: str, metadata: Mapping[str, Any], names: Sequence[str]) -> tuple[str, Array]:
    """The first of these fields that is there, and its numbers."""
    name = next((name for name in names if name in metadata), names[0])
    given = metadata.get(name, [])
    values = []
    for position, value in enumerate(given if isinstance(given, list | tuple) else [given], 1):
        try:
            values.append(float(value))
        except (TypeError, ValueError, OverflowError):
            values.append(np.nan)
        if not np.isfinite(values[-1]):
            raise InputError(f"{sidecar}: {name} must be numbers, and value {position} is not.")
    return name, np.array(values)


def _in_seconds(starts: Array, durations: Array) -> tuple[Array, Array]:
    """Either may be in milliseconds. The starts must keep pace with the durations."""
    in_milliseconds = durations.sum() > _LONGEST_SCAN_S
    if in_milliseconds:
        durations = durations / 1000
    if len(starts) > 1:
        in_milliseconds = _pace(starts, durations) > 500
    elif starts[0] <= _LONGEST_SCAN_S:
        in_milliseconds = False
    return starts / (1000 if in_milliseconds else 1), durations


def _pace(starts: Array, durations: Array) -> float:
    """The usual time from one start to the next, in frame lengths: 1 if there are no pauses."""
    order = np.argsort(starts)
    return float(np.median(np.diff(starts[order]) / durations[order][:-1]))


def _gaps(starts: Array, durations: Array) -> tuple[Array, Array]:
    """The frames in the order of time, and the pause after each but the last."""
    order = np.argsort(starts, kind="stable")
    return order, starts[order][1:] - (starts + durations)[order][:-1]


def _starts_of(references: Array, durations: Array) -> Array:
    """The reading of reference times that leaves the least gap and overlap, and starts after 0."""
    readings = [references - share * durations for share in (0.5, 0, 1)]
    possible = [starts for starts in readings if starts.min() > -0.1 * durations.max()] or readings
    return min(possible, key=lambda starts: np.abs(_gaps(starts, durations)[1]).sum().round())


def _check_whole(source: str, starts: Array, durations: Array) -> None:
    order, gaps = _gaps(starts, durations)
    # A reference time that allows for decay lies up to 2% of the frame before its middle.
    if (overlaps := -gaps > _ROUNDING_S + 0.02 * durations[order][1:]).any():
        first, second = order[overlaps.argmax() :][:2]
        raise InputError(
            f"{source}, frames {first + 1} and {second + 1} overlap: one runs from "
            f"{starts[first]:g} to {starts[first] + durations[first]:g} s, and the other starts at "
            f"{starts[second]:g} s. Give both fields in seconds, in the image's own order."
        )
    only_durations = len(starts) > 2 and abs(_pace(starts, durations) - 60) < 1
    both = len(starts) > 1 and 30 < durations.sum() <= 150 and durations.max() < 20
    if only_durations or both:
        raise InputError(
            f"{source}, the longest frame lasts {durations.max():g} s and all together "
            f"{durations.sum():g} s. These look like minutes. Give them in seconds."
        )


def _check_order(sidecar: str, start_field: str, starts: Array, references: Array) -> None:
    """Some converters sort the start times, but leave the frames as the scanner stored them."""
    if len(np.unique(references)) != len(starts):
        return
    if (differ := starts.argsort().argsort() != references.argsort().argsort()).any():
        raise InputError(
            f"{sidecar}: {start_field} and {REFERENCE_FIELD} disagree about the place of frame "
            f"{differ.argmax() + 1} in time. Look at the frames, and remove the wrong field."
        )
