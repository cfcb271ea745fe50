"""One verdict for a person, from all their runs, as desc-pooled_metrics.json states it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import dist
from typing import Any, Self

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine

from neurofoci.focus.decomposition.matching import acquisitions
from neurofoci.focus.features import PEAK_COLUMNS
from neurofoci.focus.maps import Z_THRESHOLD
from neurofoci.focus.preparation.coverage import unseen_parts
from neurofoci.focus.selection import findings, sentences
from neurofoci.focus.selection.findings import FOCUS_KEYS, DecidedRun
from neurofoci.focus.selection.places import Place
from neurofoci.focus.selection.summary import CAUTION, in_brief
from neurofoci.imaging.atlas import Atlas
from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.resampling import resample

MAX_FOCUS_MAPS = 9  # that are saved and drawn
SAME_PLACE_MM = 20.0  # between the peaks of two maps that agree
_PEAK_REACH_MM = 24.0

MapReader = Callable[[int, int], Volume]
"""The z map of a run, by its index, and a component, by its number."""


@dataclass(frozen=True, eq=False)
class FocusMap:
    """The mean z map of the runs that show a focus, and where it is above the threshold."""

    z: Array
    mask: Array
    grid: Grid

    @classmethod
    def empty(cls, grid: Grid) -> Self:
        return cls(np.zeros(grid.shape, np.float32), np.zeros(grid.shape, bool), grid)


def judge_person(
    runs: Sequence[DecidedRun],
    read_map: MapReader,
    atlas: Atlas,
    spikes: Mapping[str, dict[str, Any]] | None = None,
) -> tuple[dict[str, Any], list[FocusMap]]:
    """The verdict, and a map of each focus. `spikes` has the response to each type of spike."""
    places = findings.places_in(runs)
    found = [place for place in places if place.is_focus]
    maps = [_pooled_map(place, found, read_map) for place in found]
    threshold = runs[0].threshold
    foci = [
        _describe(place, focus_map, runs, atlas) | {"score": threshold + place.margin}
        for place, focus_map in zip(found, maps, strict=True)
    ]
    can_rule_out = any(run.quality.can_rule_out for run in runs)
    coverage = _best_coverage(runs)
    verdict = {
        "status": "focus" if foci else "none" if can_rule_out else "inconclusive",
        "summary": "",
        **{key: foci[0][key] if foci else None for key in FOCUS_KEYS},
        "threshold": threshold,
        "foci": foci,
        "links": findings.relate_foci(runs, found),
        "near_threshold": findings.near_threshold(places, threshold, atlas),
        "generalised": findings.bilateral_patterns(runs, found),
        "unseen": unseen_parts(coverage),
        "coverage_by_part": coverage,
        "runs": [_describe_run(run) for run in runs],
        "automatic": None,
        "caution": CAUTION,
    }
    if any(run.is_relabelled for run in runs):
        alone, _ = judge_person([run.with_overrides({}) for run in runs], read_map, atlas)
        verdict["automatic"] = in_brief(alone["status"], alone["foci"])
    if spikes is not None:
        verdict["spikes"] = {name: _with_agreement(one, foci) for name, one in spikes.items()}
    return verdict | {"summary": _summary(verdict, runs)}, maps


def _pooled_map(place: Place, foci: list[Place], read_map: MapReader) -> FocusMap:
    """The mean map of a focus, on the grid of its best run.

    Two foci in one component share its map, and each gets the nearer voxels of the mask.
    """
    rows = place.best_of_each_run
    best, *others = map(read_map, rows["run"], rows["component"])
    stack = np.array([best.data, *(resample(other, best.grid) for other in others)])
    z = stack.sum(axis=0) / np.maximum(np.count_nonzero(stack, axis=0), 1).astype(np.float32)
    mask = z > Z_THRESHOLD
    if not mask.any():
        z, mask = best.data, best.data > Z_THRESHOLD
    points_mm = best.grid.coordinates_mm(mask)
    own_mm = np.linalg.norm(points_mm - _peak_mm(place), axis=1)
    nearest = np.ones(len(points_mm), bool)
    for other in foci:
        if len(other.members.merge(rows, on=["run", "component"])):
            nearest &= own_mm <= np.linalg.norm(points_mm - _peak_mm(other), axis=1)
    mask[mask.copy()] = nearest
    return FocusMap(z, mask, best.grid)


def _peak_mm(place: Place) -> Array:
    return place.members[PEAK_COLUMNS].to_numpy(float)[0]


def _describe(
    place: Place, focus_map: FocusMap, runs: Sequence[DecidedRun], atlas: Atlas
) -> dict[str, Any]:
    indices = np.argwhere(focus_map.mask)
    points_mm = apply_affine(focus_map.grid.affine, indices)
    near = np.linalg.norm(points_mm - _peak_mm(place), axis=1) <= _PEAK_REACH_MM
    peak_mm = _peak_mm(place)
    if near.any():
        peak_mm = points_mm[near][focus_map.z[focus_map.mask][near].argmax()].round(2)
    polarities = [findings.polarity_of(row) for _, row in place.best_of_each_run.iterrows()]
    return {
        "side": place.members["side"].iloc[0],
        "peak_mm": peak_mm.tolist(),
        "region": atlas.name_at(peak_mm),
        "polarity": next((one for one in polarities if one != "unclear"), "unclear"),
        "volume_mm3": len(indices) * focus_map.grid.voxel_volume_mm3,
        "by_reader": place.by_reader,
        "runs": [
            _evidence(run, place.members[place.members["run"] == index])
            for index, run in enumerate(runs)
        ],
    }


def _evidence(run: DecidedRun, rows: pd.DataFrame) -> dict[str, Any]:
    if rows.empty:
        return {"run": run.name, "component": None, "components": [], "score": None, "events_s": []}
    return {
        "run": run.name,
        "component": int(rows["component"].iloc[0]),
        "components": rows["component"].unique().tolist(),
        "score": float(rows["score"].iloc[0]),
        "events_s": run.events_s(rows.iloc[0]),
    }


def _describe_run(run: DecidedRun) -> dict[str, Any]:
    chosen = run.table.loc[run.table["classification"] == "focus", "component"]
    return {
        "run": run.name,
        "grade": run.quality.grade,
        "usable_s": run.quality.measures["duration_s"],
        "selected": int(chosen.iloc[0]) if len(chosen) else None,
        "relabelled": run.is_relabelled,
    }


def _best_coverage(runs: Sequence[DecidedRun]) -> dict[str, float]:
    """Each part's coverage in the run that shows most of it, of those that can rule out a focus."""
    counted = [run for run in runs if run.quality.can_rule_out] or runs
    return pd.DataFrame([run.quality.coverage_by_part for run in counted]).max().to_dict()


def _with_agreement(response: dict[str, Any], foci: list[dict[str, Any]]) -> dict[str, Any]:
    """Add `agrees`, and as `focus` the number of the blind focus near the response's peak."""
    if response["status"] != "focus":
        return response | {"agrees": None, "focus": None}
    following = {(one["run"], one["component"]) for one in response["components"]}
    for number, focus in enumerate(foci, 1):
        reach_mm = SAME_PLACE_MM
        if following & {(one["run"], one["component"]) for one in focus["runs"]}:
            reach_mm *= 1.5
        opposite = {focus["side"], response["side"]} == {"left", "right"}
        if dist(focus["peak_mm"], response["peak_mm"]) <= reach_mm and not opposite:
            return response | {"agrees": True, "focus": number}
    return response | {"agrees": False, "focus": None}


def _summary(verdict: dict[str, Any], runs: Sequence[DecidedRun]) -> str:
    foci, unseen = verdict["foci"], sentences.unseen(verdict["coverage_by_part"])
    usable = [run for run in runs if run.quality.is_usable]
    if len(foci) > 1:
        opening = sentences.several_foci(foci, verdict["links"])
    elif foci:
        n_showing = sum(one["component"] is not None for one in foci[0]["runs"])
        seen = f", in {n_showing} of {len(runs)} runs" * (len(runs) > 1)
        what = f"possible epileptic {sentences.kind(foci[0])} {sentences.place(foci[0])}"
        opening = f"There is a {what}{seen}."
    elif verdict["status"] == "none":
        opening = f"No focus was found{f' in {len(usable)} usable runs' * (len(usable) > 1)}."
    else:
        opening = f"Inconclusive: {_problems(runs)}."
    doubtful = foci and not any(run.quality.can_rule_out for run in runs)
    return sentences.joined(
        opening,
        "A reader chose it." * (len(foci) == 1 and foci[0]["by_reader"]),
        "A reader chose the first." * (len(foci) > 1 and foci[0]["by_reader"]),
        sentences.reader(verdict, bool(foci) and foci[0]["by_reader"]),
        sentences.other_side(verdict),
        f"Take care: {_problems(runs)}." if doubtful else "",
        _outvoted(verdict),
        _repeated(runs),
        sentences.bilateral(verdict["generalised"]),
        unseen if usable and not foci else "",
        *(sentences.spikes(name, one) for name, one in verdict.get("spikes", {}).items()),
    )


def _problems(runs: Sequence[DecidedRun]) -> str:
    if len(runs) == 1:
        return " and ".join(runs[0].quality.problems)
    return "; ".join(f"in {run.name}, {' and '.join(run.quality.problems)}" for run in runs)


def _repeated(runs: Sequence[DecidedRun]) -> str:
    """A sentence on each run that is another version of an earlier one."""
    firsts = acquisitions([run.mixing for run in runs])
    return " ".join(
        f"{run.name} is the same acquisition as {runs[first].name}, so they count once."
        for run, first in zip(runs, firsts, strict=True)
        if runs[first] is not run and run.quality.is_usable
    )


def _outvoted(verdict: dict[str, Any]) -> str:
    """A sentence on the runs whose own focus is too weak to count for the person."""
    held = {
        (one["run"], number)
        for focus in verdict["foci"]
        for one in focus["runs"]
        for number in one["components"]
    }
    names = [
        run["run"]
        for run in verdict["runs"]
        if run["selected"] and (run["run"], run["selected"]) not in held
    ]
    if not names:
        return ""
    return f"The focus selected in {sentences.listed(names)} is too weak for all runs together."
