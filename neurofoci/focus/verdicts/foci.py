"""A focus as a verdict describes it: its place, its size, its response and its spread."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from neurofoci.findings import locate
from neurofoci.focus.selection.decided_run import DecidedRun, Response
from neurofoci.focus.selection.places import Place
from neurofoci.focus.verdicts.candidates import polarity_of
from neurofoci.focus.verdicts.focus_maps import FocusMap, MapReader, pooled_map
from neurofoci.focus.verdicts.records import (
    FocusFinding,
    LockedResponse,
    MeasuredPlace,
    Polarity,
    Spread,
    direction_of,
)
from neurofoci.focus.verdicts.spread import Source, relate
from neurofoci.imaging.atlas import Atlas


@dataclass(frozen=True, eq=False)
class DescribedFocus:
    place: Place
    finding: FocusFinding
    map: FocusMap


def describe_foci(
    sources: list[Source], runs: Sequence[DecidedRun], read_map: MapReader, atlas: Atlas
) -> list[DescribedFocus]:
    all_places = [place for source in sources for place in source.places]
    described = []
    for source in sources:
        focus, spread = source.place, []
        for place in source.spread:
            link = relate(runs, focus, place)
            lag_s = link.lag_s or 0.0
            measured = _measure(place, focus, pooled_map(place, all_places, read_map), runs, atlas)
            lag_s = -lag_s if link.leader == 2 else lag_s if link.leader else 0.0
            spread.append(Spread(**vars(measured), correlation=link.correlation, lag_s=lag_s))
        focus_map = pooled_map(focus, all_places, read_map)
        measured = _measure(focus, focus, focus_map, runs, atlas)
        score = runs[0].threshold + focus.margin
        finding = FocusFinding(**vars(measured), score=score, spread=spread)
        described.append(DescribedFocus(focus, finding, focus_map))
    return described


def _measure(
    place: Place, focus: Place, focus_map: FocusMap, runs: Sequence[DecidedRun], atlas: Atlas
) -> MeasuredPlace:
    """Of a focus or its spread. The response is locked to the focus's events."""
    rows = [row for _, row in place.best_of_each_run.iterrows()]
    clear = [polarity for polarity in map(polarity_of, rows) if polarity != "unclear"]
    polarity: Polarity = clear[0] if clear else "unclear"
    finding = locate(focus_map.core_near(place.peak_mm), atlas, "focus", direction_of(polarity))
    volumes_mm3 = [row["second_half_mm3" if row["is_second"] else "peak_half_mm3"] for row in rows]
    is_measured = bool(np.isfinite(volumes_mm3).any())
    above_z_mm3 = focus_map.mask.sum() * focus_map.grid.voxel_volume_mm3
    volume_mm3 = np.nanmedian(volumes_mm3) if is_measured else above_z_mm3
    finding = replace(finding, side=place.best["side"], volume_mm3=round(float(volume_mm3), 1))
    responses = [runs[index].response(*pair) for index, pair in place.paired_with(focus).items()]
    peak, response = _mean_response([found for found in responses if found and found.is_percent])
    return MeasuredPlace(
        **vars(finding),
        polarity=polarity,
        volume_above="half of the peak" if is_measured else "z = 5",
        percent_signal_change=peak,
        response=response,
    )


def _mean_response(responses: list[Response]) -> tuple[float | None, LockedResponse | None]:
    """Over all events of the runs whose events are, like the best run's, brief or long."""
    if not responses:
        return None, None
    lags_s = responses[0].lags_s
    alike = [response for response in responses if np.array_equal(response.lags_s, lags_s)]
    weights = [response.n_events for response in alike]
    peak = np.average([response.peak for response in alike], weights=weights)
    signal = np.average([response.signal for response in alike], axis=0, weights=weights)
    locked = LockedResponse(lags_s=lags_s.tolist(), percent=signal.round(3).tolist())
    return round(float(peak), 2), locked
