"""One verdict for a person, from all their runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import dist

import pandas as pd

from neurofoci.focus.decomposition.matching import acquisitions
from neurofoci.focus.preparation.coverage import unseen_parts
from neurofoci.focus.selection.decided_run import DecidedRun, places_in
from neurofoci.focus.selection.places import Place
from neurofoci.focus.verdicts import candidates, sentences
from neurofoci.focus.verdicts.focus_maps import FocusMap, MapReader, pooled_map
from neurofoci.focus.verdicts.links import relate_foci
from neurofoci.focus.verdicts.records import (
    AutomaticVerdict,
    ComparedSpikeVerdict,
    PersonFocus,
    PersonVerdict,
    RunEvidence,
    RunSummary,
    ScoredPlace,
    SpikeVerdict,
    Status,
    place_fields,
)
from neurofoci.imaging.atlas import Atlas

SAME_PLACE_MM = 20.0  # between the peaks of two maps that agree


def judge_person(
    runs: Sequence[DecidedRun],
    read_map: MapReader,
    atlas: Atlas,
    spikes: Mapping[str, SpikeVerdict] | None = None,
) -> tuple[PersonVerdict, list[FocusMap]]:
    """The verdict, and a map of each focus. `spikes` has the response to each type of spike."""
    places = places_in(runs)
    found = [place for place in places if place.is_focus]
    maps = [pooled_map(place, found, read_map) for place in found]
    foci = [_describe(*pair, runs, atlas) for pair in zip(found, maps, strict=True)]
    threshold, coverage = runs[0].threshold, _best_coverage(runs)
    verdict = PersonVerdict(
        status=_status(runs, bool(foci)),
        **(place_fields(foci[0]) if foci else {}),
        threshold=threshold,
        foci=foci,
        links=relate_foci(runs, found),
        near_threshold=candidates.near_threshold(places, threshold, atlas),
        generalised=candidates.bilateral_patterns(runs, found),
        unseen=unseen_parts(coverage),
        coverage_by_part=coverage,
        runs=[_describe_run(run) for run in runs],
        automatic=_automatic(runs, read_map, atlas),
    )
    if spikes is not None:
        compared = {kind: _compared(response, foci) for kind, response in spikes.items()}
        verdict = replace(verdict, spikes=compared)
    return replace(verdict, summary=_summary(verdict, runs)), maps


def _status(runs: Sequence[DecidedRun], has_focus: bool) -> Status:
    if has_focus:
        return "focus"
    return "none" if any(run.quality.can_rule_out for run in runs) else "inconclusive"


def _automatic(
    runs: Sequence[DecidedRun], read_map: MapReader, atlas: Atlas
) -> AutomaticVerdict | None:
    if not any(run.is_relabelled for run in runs):
        return None
    alone, _ = judge_person([run.with_overrides({}) for run in runs], read_map, atlas)
    foci = [ScoredPlace(**place_fields(focus)) for focus in alone.foci]
    return AutomaticVerdict(status=alone.status, foci=foci)


def _describe(
    place: Place, focus_map: FocusMap, runs: Sequence[DecidedRun], atlas: Atlas
) -> PersonFocus:
    peak_mm = focus_map.peak_near(place.peak_mm)
    polarities = [candidates.polarity_of(row) for _, row in place.best_of_each_run.iterrows()]
    clear = [polarity for polarity in polarities if polarity != "unclear"]
    return PersonFocus(
        side=place.best["side"],
        peak_mm=peak_mm,
        region=atlas.name_at(peak_mm),
        polarity=clear[0] if clear else "unclear",
        score=runs[0].threshold + place.margin,
        volume_mm3=int(focus_map.mask.sum()) * focus_map.grid.voxel_volume_mm3,
        by_reader=place.by_reader,
        runs=[_evidence(place, run, index) for index, run in enumerate(runs)],
    )


def _evidence(place: Place, run: DecidedRun, index: int) -> RunEvidence:
    rows = place.members[place.members["run"] == index]
    if rows.empty:
        return RunEvidence(run=run.name, component=None, components=[], score=None, events_s=[])
    best = rows.iloc[0]
    return RunEvidence(
        run=run.name,
        component=int(best["component"]),
        components=place.components_in(index),
        score=float(best["score"]),
        events_s=run.events_s(best),
    )


def _describe_run(run: DecidedRun) -> RunSummary:
    return RunSummary(
        run=run.name,
        grade=run.quality.grade,
        usable_s=run.quality.measures["duration_s"],
        selected=run.selected(),
        relabelled=run.is_relabelled,
    )


def _best_coverage(runs: Sequence[DecidedRun]) -> dict[str, float]:
    """Each part's coverage in the run that shows most of it, of those that can rule out a focus."""
    counted = [run for run in runs if run.quality.can_rule_out] or runs
    return pd.DataFrame([run.quality.coverage_by_part for run in counted]).max().to_dict()


def _compared(response: SpikeVerdict, foci: list[PersonFocus]) -> ComparedSpikeVerdict:
    """With the focus near the response's peak, of those found without the spike times."""
    if response.peak_mm is None:
        return ComparedSpikeVerdict(**vars(response), agrees=None, focus=None)
    following = {(follower.run, follower.component) for follower in response.components}
    for number, focus in enumerate(foci, 1):
        reach_mm = SAME_PLACE_MM
        if following & {(evidence.run, evidence.component) for evidence in focus.runs}:
            reach_mm *= 1.5
        is_opposite = {focus.side, response.side} == {"left", "right"}
        if dist(focus.peak_mm, response.peak_mm) <= reach_mm and not is_opposite:
            return ComparedSpikeVerdict(**vars(response), agrees=True, focus=number)
    return ComparedSpikeVerdict(**vars(response), agrees=False, focus=None)


def _summary(verdict: PersonVerdict, runs: Sequence[DecidedRun]) -> str:
    foci = verdict.foci
    by_reader = bool(foci) and foci[0].by_reader
    parts = [_opening(verdict, runs)]
    if by_reader:
        parts.append("A reader chose it." if len(foci) == 1 else "A reader chose the first.")
    parts += [sentences.reader(verdict, is_named=by_reader), sentences.other_side(verdict)]
    if foci and not any(run.quality.can_rule_out for run in runs):
        parts.append(f"Take care: {_problems(runs)}.")
    parts += [_outvoted(verdict), _repeated(runs), sentences.bilateral(verdict.generalised)]
    if not foci and any(run.quality.is_usable for run in runs):
        parts.append(sentences.unseen(verdict.coverage_by_part))
    for kind, response in (verdict.spikes or {}).items():
        parts.append(sentences.spikes(kind, response))
    return sentences.joined(*parts)


def _opening(verdict: PersonVerdict, runs: Sequence[DecidedRun]) -> str:
    if len(verdict.foci) > 1:
        return sentences.several_foci(verdict.foci, verdict.links)
    if verdict.foci:
        (focus,) = verdict.foci
        n_showing = sum(evidence.component is not None for evidence in focus.runs)
        seen = f", in {n_showing} of {len(runs)} runs" if len(runs) > 1 else ""
        return (
            f"There is a possible epileptic {sentences.kind(focus)} {sentences.place(focus)}{seen}."
        )
    if verdict.status == "inconclusive":
        return f"Inconclusive: {_problems(runs)}."
    n_usable = sum(run.quality.is_usable for run in runs)
    if n_usable > 1:
        return f"No focus was found in {n_usable} usable runs."
    return "No focus was found."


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


def _outvoted(verdict: PersonVerdict) -> str:
    """A sentence on the runs whose own focus is too weak to count for the person."""
    counted = {
        (evidence.run, number)
        for focus in verdict.foci
        for evidence in focus.runs
        for number in evidence.components
    }
    names = [
        run.run for run in verdict.runs if run.selected and (run.run, run.selected) not in counted
    ]
    if not names:
        return ""
    return f"The focus selected in {sentences.listed(names)} is too weak for all runs together."
