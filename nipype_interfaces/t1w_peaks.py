"""Each peak of a result, also in the coordinates of the person's T1w."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from neurofoci.focus.verdicts.sentences import with_t1w_peak


def add_t1w_peaks(content: dict[str, Any], to_t1w_file: str | None) -> None:
    """Set `peak_t1w_mm` beside every `peak_mm` of a result's JSON, and give it in its summary."""
    if not to_t1w_file or not (places := list(_places(content))):
        return
    # Only now, since they load ITK.
    from neurofoci.preprocess.anat.native_space import point_on_anatomy
    from neurofoci.preprocess.registration.itk import read_transform

    transform = read_transform(to_t1w_file)
    for place in places:
        peak_mm = point_on_anatomy(np.array(place["peak_mm"]), transform)
        place["peak_t1w_mm"] = peak_mm.round(1).tolist()
        if "summary" in content:
            peaks_mm = place["peak_mm"], place["peak_t1w_mm"]
            content["summary"] = with_t1w_peak(content["summary"], *peaks_mm)


def _places(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        if "peak_t1w_mm" in value and value["peak_mm"]:
            yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _places(item)
