"""The response to one type of discharge across a person's runs, and the components that follow it.

The runs' z maps are added with fixed weights. Real noise is not what the model assumes, so the
threshold is not taken from theory but from the highest z that surrogate spike trains reach.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from neurofoci.findings import locate
from neurofoci.focus.decomposition.matching import acquisitions
from neurofoci.focus.eeg.glm import N_SHIFTS, PEAKS_S, SpikeModel
from neurofoci.focus.eeg.misfit import better_shift_s
from neurofoci.focus.events.table import Events
from neurofoci.focus.preparation import PreparedRun, voxel_blocks
from neurofoci.focus.preparation.quality import RunQuality
from neurofoci.focus.preparation.timing import Timeline
from neurofoci.focus.verdicts.records import FollowingComponent, SpikeVerdict, Status
from neurofoci.imaging.atlas import Atlas
from neurofoci.imaging.clusters import find_clusters, side_of
from neurofoci.imaging.grid import Array, Grid, Volume, unmask
from neurofoci.imaging.resampling import resample

ALPHA = 0.05
_LEAST_WEIGHT = 0.3  # of about 1.4 for one whole response: the run holds next to none of it
_ACTIVATION_FIRST = 0.7  # an activation is named if it reaches this share of the deepest z
_RANKING = ["run", "component", "z", "p_fwe"]


@dataclass(frozen=True, eq=False)
class SpikeRun:
    """`load` gives the prepared run, so that only one of a person's is in memory at a time."""

    name: str
    record: dict[str, Any]
    mask: Volume
    mixing: Array
    motion: Array | None
    events: Mapping[str, Events]
    load: Callable[[], PreparedRun]


@dataclass(frozen=True, eq=False)
class SpikeResponse:
    """`z` is zero where no run has the voxel. `ranking` has every component, best first."""

    verdict: SpikeVerdict
    z: Volume
    ranking: pd.DataFrame


def respond(kind: str, runs: Sequence[SpikeRun], atlas: Atlas, seed: int = 0) -> SpikeResponse:
    """The response to one type of discharge, from the usable runs that have such events.

    The map is on the grid of the first of them.
    """
    rng, models = np.random.default_rng(seed), {}
    for run in runs:
        if RunQuality(**run.record["quality"]).is_usable and len(run.events[kind].onsets_s):
            timeline = Timeline.of(run.record, len(run.mixing))
            model = SpikeModel.of(kind, run.events, timeline, run.motion, rng)
            if model.weight > _LEAST_WEIGHT:
                models[run] = model
    n_events = {run.name: len(run.events[kind].onsets_s) for run in models}
    offsets_s = {run.name: run.events[kind].offset_s for run in models}
    verdict = SpikeVerdict(
        status="inconclusive", components=[], n_events=n_events, clock_offset_s=offsets_s
    )
    grid = next(iter(models or runs)).mask.grid
    if not models:
        empty = Volume(np.zeros(grid.shape, np.float32), grid)
        has_times = any(len(run.events[kind].onsets_s) for run in runs)
        return SpikeResponse(
            replace(verdict, has_times=has_times), empty, pd.DataFrame(columns=_RANKING)
        )
    counted = _distinct(models, kind)
    mask = np.any([resample(run.mask, grid, order=0) for run in counted], axis=0)
    true, highest = _combined(counted, mask, grid)
    shapes = np.abs(true).argmax(axis=0)
    z = Volume(unmask(np.choose(shapes, true), mask), grid)
    ranking = pd.concat([_ranking(run, model) for run, model in models.items()])
    ranking = ranking.sort_values("z", key=abs, ascending=False, ignore_index=True)
    following = ranking[ranking["p_fwe"] <= ALPHA].to_dict("records")
    verdict = replace(verdict, components=[FollowingComponent(**row) for row in following])
    peaks_s = unmask(np.take(PEAKS_S, shapes), mask)
    verdict = _with_peak(verdict, z, peaks_s, highest, atlas)
    return SpikeResponse(_with_clock_doubt(verdict, kind, counted), z, ranking)


def _with_clock_doubt(
    verdict: SpikeVerdict, kind: str, models: Mapping[SpikeRun, SpikeModel]
) -> SpikeVerdict:
    """Finding no response means nothing, if the times may be on another clock."""
    doubts = []
    for run, model in models.items():
        if shift_s := better_shift_s(model, run.mixing):
            direction = "later" if shift_s > 0 else "earlier"
            doubts.append(f"in {run.name} they fit the signal {abs(shift_s):g} s {direction}")
        elif verdict.status == "none" and (n_late := run.events[kind].n_unexplained):
            doubts.append(f"{n_late} of them lie after the end of {run.name}")
    if not doubts:
        return verdict
    status: Status = "focus" if verdict.status == "focus" else "inconclusive"
    return replace(verdict, status=status, clock_doubt="; ".join(doubts))


def _distinct(models: Mapping[SpikeRun, SpikeModel], kind: str) -> dict[SpikeRun, SpikeModel]:
    """Without further versions of one acquisition with the same events, which would count twice."""
    firsts: dict[tuple[int, int], SpikeRun] = {}
    for run, number in zip(models, acquisitions([run.mixing for run in models]), strict=True):
        firsts.setdefault((number, len(run.events[kind].onsets_s)), run)
    return {run: models[run] for run in firsts.values()}


def _combined(
    models: Mapping[SpikeRun, SpikeModel], mask: Array, grid: Grid
) -> tuple[Array, Array]:
    """The z of each response shape in the mask's voxels, and the highest |z| at each shift."""
    sums = np.zeros((mask.sum(), (1 + N_SHIFTS) * len(PEAKS_S)), np.float32)
    squares = np.zeros(len(sums), np.float32)
    for run, model in models.items():
        numbered = unmask(np.arange(1, run.mask.data.sum() + 1), run.mask.data)
        sources = resample(Volume(numbered, run.mask.grid), grid, order=0)[mask] - 1
        targets, weight = np.flatnonzero(sources >= 0), np.float32(model.weight)
        series = run.load().series
        if not run.mask.grid.matches(grid):
            series = series.take(sources[targets], axis=1)
        for columns, z in model.z_values(series):
            sums[targets[columns]] += weight * z.T
        squares[targets] += weight**2
    sums /= np.sqrt(squares)[:, None]
    highest = np.max([np.abs(sums[b]).max(axis=0) for b in voxel_blocks(len(sums))], axis=0)
    return sums[:, : len(PEAKS_S)].T.copy(), highest.reshape(-1, len(PEAKS_S)).max(axis=1)[1:]


def _p_value(z: Array | float, highest: Array) -> Array:
    return (1 + (highest >= np.abs(z)[..., None]).sum(axis=-1)) / (1 + len(highest))


def _with_peak(
    verdict: SpikeVerdict, z: Volume, peaks_s: Array, highest: Array, atlas: Atlas
) -> SpikeVerdict:
    """A deactivation often lies far from the source, so a fair activation is preferred to it."""
    threshold = float(np.sort(highest)[-round(ALPHA * (1 + len(highest)))])
    top, bottom = z.data.max(), -z.data.min()
    sign = 1 if top >= bottom or top > max(threshold, _ACTIVATION_FIRST * bottom) else -1
    values = sign * z.data
    peak = np.unravel_index(values.argmax(), values.shape)
    p_fwe = float(_p_value(z.data[peak], highest))
    verdict = replace(verdict, z=float(z.data[peak]), threshold=threshold, p_fwe=p_fwe)
    if values[peak] <= threshold:
        return replace(verdict, status="none")
    above = values > threshold
    cluster = max(find_clusters(above, values, z.grid), key=lambda cluster: cluster.peak_value)
    place = locate(cluster, atlas, "spikes")
    return replace(
        verdict,
        status="focus",
        side=side_of(z.grid.coordinates_mm(above)[:, 0], (values[above] - threshold) ** 2),
        peak_mm=place.peak_mm,
        region=place.region,
        peak_region=place.peak_region,
        volume_mm3=place.volume_mm3,
        polarity="positive" if sign > 0 else "negative",
        response_peak_s=float(peaks_s[peak]),
    )


def _ranking(run: SpikeRun, model: SpikeModel) -> pd.DataFrame:
    """The same test on a run's components, corrected for their number: the semi-blind method."""
    z = np.zeros((model.regressors.shape[1], run.mixing.shape[1]))
    for columns, values in model.z_values(run.mixing.astype(np.float32)):
        z[:, columns] = values
    true, shifted = z[: len(PEAKS_S)], z[len(PEAKS_S) :]
    true = np.choose(np.abs(true).argmax(axis=0), true)
    highest = np.abs(shifted).reshape(N_SHIFTS, -1).max(axis=1)
    p_values = _p_value(true, highest)
    cells = [run.name, np.arange(1, len(true) + 1), true.round(3), p_values]
    return pd.DataFrame(dict(zip(_RANKING, cells, strict=True)))
