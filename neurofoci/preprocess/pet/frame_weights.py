"""Which frames of a dynamic PET scan make its static image, and with what weights."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array
from neurofoci.preprocess.pet.frame_times import (
    REFERENCE_FIELD,
    START_FIELDS,
    frame_times,
    knows_injection,
)

DEFAULT_WINDOW_S = 1800  # the usual length of a static FDG scan
HALF_LIVES_S = {"F18": 6586.2, "C11": 1221.8, "N13": 597.9, "O15": 122.2, "GA68": 4062.6}


@dataclass(frozen=True, eq=False)
class FrameWeights:
    """The static image is the sum of `weights` times the frames `used`, which count from 0.

    `window_s` is what they cover, in seconds after the injection, or None if that is unknown.
    """

    used: Array
    weights: Array
    window_s: tuple[float, float] | None


def frame_weights(
    path: str | Path,
    metadata: Mapping[str, Any],
    n_volumes: int,
    window_min: tuple[float, float] | None = None,
) -> FrameWeights:
    """Weigh each frame by its time within the window: by default, the scan's last 30 minutes.

    `metadata` is the BIDS sidecar of the image at `path`. A single frame is taken as it is,
    unless it is known to miss the window.
    """
    sidecar = f"{Path(path).name.split('.')[0]}.json (the sidecar of {path})"
    try:
        starts, ends = frame_times(sidecar, metadata, n_volumes)
    except InputError:
        if n_volumes > 1:
            raise
        return FrameWeights(np.zeros(1, int), np.ones(1), None)
    if window_min and not knows_injection(metadata):
        raise InputError(
            f"{sidecar}: it has no InjectionStart, from which --pet-window counts. Add it there, "
            "or give the raw dataset, with this one as --derivatives."
        )
    first, last = max(starts.min(), ends.max() - DEFAULT_WINDOW_S), ends.max()
    if window_min:
        first, last = 60 * window_min[0], 60 * window_min[1]
    within = np.clip(np.minimum(ends, last) - np.maximum(starts, first), 0, None)
    if window_min and not within.sum() >= 0.8 * (last - first) > 0:
        raise InputError(
            f"{sidecar}: its frames run from {starts.min() / 60:g} to {ends.max() / 60:g} minutes "
            f"after the injection, and do not fill four fifths of a window from {first / 60:g} to "
            f"{last / 60:g}. Choose another --pet-window, or leave this scan out."
        )
    weights = within / within.sum()
    if n_volumes == 1:
        first, last = starts[0], ends[0]
    elif metadata.get("ImageDecayCorrected") is False:
        weights *= _decay_factors(sidecar, metadata, starts, ends)
    used = np.flatnonzero(within)
    covered = float(max(first, starts[used].min())), float(min(last, ends[used].max()))
    has_start = n_volumes > 1 or any(key in metadata for key in (*START_FIELDS, REFERENCE_FIELD))
    is_dated = has_start and knows_injection(metadata)
    return FrameWeights(used, weights[used], covered if is_dated else None)


def _decay_factors(sidecar: str, metadata: Mapping[str, Any], starts: Array, ends: Array) -> Array:
    """What corrects each frame's mean activity to the time of the injection."""
    name = str(metadata.get("TracerRadionuclide", "")).upper()
    element, mass = ("".join(filter(kind, name)) for kind in (str.isalpha, str.isdigit))
    if element + mass not in HALF_LIVES_S:
        raise InputError(
            f"{sidecar}: ImageDecayCorrected is false, and TracerRadionuclide is none of "
            f"{', '.join(HALF_LIVES_S)}. Name it there, or correct the frames for decay."
        )
    rate = np.log(2) / HALF_LIVES_S[element + mass]
    return rate * (ends - starts) / (np.exp(-rate * starts) - np.exp(-rate * ends))
