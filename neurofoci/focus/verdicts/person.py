"""One verdict for a person, from all their runs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from math import dist

import pandas as pd

from neurofoci.findings import SAME_PLACE_MM
from neurofoci.focus.decomposition.matching import acquisitions, is_mirrored
from neurofoci.focus.features import PEAK_COLUMNS
from neurofoci.focus.preparation.coverage import unseen_parts
from neurofoci.focus.selection.decided_run import DecidedRun
from neurofoci.focus.selection.places import Place
from neurofoci.focus.verdicts import candidates, sentences
from neurofoci.focus.verdicts.foci import DescribedFocus, describe_foci
from neurofoci.focus.verdicts.focus_maps import FocusMap, MapReader
from neurofoci.focus.verdicts.records import (
    AutomaticVerdict,
    ComparedSpikeVerdict,
    FailedRun,
    PersonFocus,
    PersonVerdict,
    RunEvidence,
    RunSummary,
    ScoredPlace,
    SpikeVerdict,
    Status,
    place_fields,
)
from neurofoci.focus.verdicts.spread import relate_foci, sources_in
from neurofoci.imaging.atlas import Atlas


def judge_person(
    runs: Sequence[DecidedRun],
    read_map: MapReader,
    atlas: Atlas,
    spikes: Mapping[str, SpikeVerdict] | None = None,
    failed: Sequence[FailedRun] = (),
) -> tuple[PersonVerdict, list[FocusMap]]:
    """The verdict, and a map of each focus.

    `spikes` has the response to each type of spike, and `failed` the runs that have no result.
    """
    conflict = _mirrored_copy(runs)
    sources, others_near = ([], []) if conflict else sources_in(runs)
    described = describe_foci(sources, runs, read_map, atlas)
    foci = [_with_evidence(focus, runs) for focus in described]
    taken = [place for source in sources for place in source.places]
    is_counted = [run.quality.is_usable if foci else run.quality.can_rule_out for run in runs]
    threshold, coverage = runs[0].threshold, _best_coverage(runs)
    alone = None
    if any(run.is_relabelled for run in runs):
        alone, _ = judge_person([run.with_overrides({}) for run in runs], read_map, atlas)
    verdict = PersonVerdict(
        status="inconclusive" if conflict else _status(runs, bool(foci)),
        **(place_fields(foci[0]) if foci else {}),
        threshold=threshold,
        foci=foci,
        links=relate_foci(runs, [source.place for source in sources]),
        near_threshold=candidates.near_threshold(others_near, threshold, atlas),
        generalised=candidates.bilateral_patterns(runs, taken, atlas),
        task_responses=candidates.task_responses(runs, atlas),
        unseen=unseen_parts(coverage),
        coverage_by_part=coverage,
        runs=[_describe_run(run) for run in runs],
        rests_on=[] if conflict else [run.name for run in compress(runs, is_counted)],
        failed=list(failed),
        conflict=conflict,
        automatic=_automatic(alone) if alone else None,
    )
    if spikes is not None and not conflict:
        blind_foci = (alone or verdict).foci
        compared = {kind: _compared(found, foci, blind_foci) for kind, found in spikes.items()}
        verdict = replace(verdict, spikes=compared)
    return replace(verdict, summary=_summary(verdict, runs)), [focus.map for focus in described]


def _mirrored_copy(runs: Sequence[DecidedRun]) -> str | None:
    """Of one acquisition and its mirror image, nothing tells which has the true sides."""
    firsts = acquisitions([run.mixing for run in runs])
    for run, first in zip(runs, (runs[index] for index in firsts), strict=True):
        x_mm = [version.table["peak_x_mm"].to_numpy() for version in (first, run)]
        if run is not first and is_mirrored(first.mixing, run.mixing, *x_mm):
            return (
                f"{run.name} is the same acquisition as {first.name}, with left and right swapped. "
                "Find out which has the true sides, and take the other out of the dataset."
            )
    return None


def _status(runs: Sequence[DecidedRun], has_focus: bool) -> Status:
    if has_focus:
        return "focus"
    return "none" if any(run.quality.can_rule_out for run in runs) else "inconclusive"


def _automatic(alone: PersonVerdict) -> AutomaticVerdict:
    foci = [ScoredPlace(**place_fields(focus)) for focus in alone.foci]
    return AutomaticVerdict(status=alone.status, foci=foci)


def _with_evidence(focus: DescribedFocus, runs: Sequence[DecidedRun]) -> PersonFocus:
    evidence = [_evidence(focus.place, run, index) for index, run in enumerate(runs)]
    return PersonFocus(**vars(focus.finding), by_reader=focus.place.by_reader, runs=evidence)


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


def _compared(
    response: SpikeVerdict, foci: list[PersonFocus], blind_foci: list[PersonFocus]
) -> ComparedSpikeVerdict:
    """`blind_foci` are the method's own. A reader may have seen the EEG."""
    agrees = _focus_at(response, blind_foci) is not None if response.peak_mm else None
    return ComparedSpikeVerdict(**vars(response), agrees=agrees, focus=_focus_at(response, foci))


def _focus_at(response: SpikeVerdict, foci: list[PersonFocus]) -> int | None:
    """The number of the focus near the response's peak."""
    if response.peak_mm is None:
        return None
    following = {(follower.run, follower.component) for follower in response.components}
    for number, focus in enumerate(foci, 1):
        reach_mm = SAME_PLACE_MM
        if following & {(evidence.run, evidence.component) for evidence in focus.runs}:
            reach_mm *= 1.5
        is_opposite = {focus.side, response.side} == {"left", "right"}
        if dist(focus.peak_mm, response.peak_mm) <= reach_mm and not is_opposite:
            return number
    return None


def _summary(verdict: PersonVerdict, runs: Sequence[DecidedRun]) -> str:
    if verdict.conflict:
        return f"Inconclusive: {verdict.conflict}"
    foci = verdict.foci
    by_reader = bool(foci) and foci[0].by_reader
    parts = [_opening(verdict, runs)]
    if by_reader:
        parts.append("A reader chose it." if len(foci) == 1 else "A reader chose the first.")
    parts += [sentences.spread(foci, are_numbered=True), _left_out(verdict, runs)]
    parts.append(sentences.task(verdict.task_responses))
    parts += [sentences.reader(verdict, is_named=by_reader), sentences.other_side(verdict)]
    if foci and not any(run.quality.can_rule_out for run in runs):
        parts.append(f"Take care: {_problems(runs)}.")
    parts += [_outvoted(verdict, runs), _repeated(runs), sentences.bilateral(verdict.generalised)]
    if any(run.quality.is_usable for run in runs):
        parts.append(sentences.unseen(verdict.coverage_by_part))
    return sentences.joined(*parts, sentences.spikes(verdict.spikes or {}))


def _opening(verdict: PersonVerdict, runs: Sequence[DecidedRun]) -> str:
    if len(verdict.foci) > 1:
        return sentences.several_foci(verdict.foci, verdict.links, are_numbered=True)
    if verdict.foci:
        (focus,) = verdict.foci
        n_showing = sum(evidence.component is not None for evidence in focus.runs)
        n_counted = max(len(verdict.rests_on), n_showing)
        seen = f", in {n_showing} of {n_counted} usable runs" if n_counted > 1 else ""
        return (
            f"There is a possible epileptic {sentences.kind(focus)} {sentences.place(focus)}{seen}."
        )
    if verdict.status == "inconclusive":
        return f"Inconclusive: {_problems(runs)}."
    if len(verdict.rests_on) > 1:
        return f"No focus was found in {len(verdict.rests_on)} usable runs."
    return "No focus was found."


def _left_out(verdict: PersonVerdict, runs: Sequence[DecidedRun]) -> str:
    """A run that failed, or is too poor, speaks neither for nor against a focus."""
    causes = [f"{failure.run} could not be analysed" for failure in verdict.failed]
    if not verdict.rests_on:
        return f"Besides, {sentences.listed(causes)}." if causes else ""
    for run in runs:
        if run.name not in verdict.rests_on:
            causes.append(f"in {run.name}, {' and '.join(run.quality.problems)}")
    if not causes:
        return ""
    return (
        f"This rests on {sentences.listed(verdict.rests_on)} alone. The rest speaks neither for "
        f"nor against a focus: {'; '.join(causes)}."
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


def _outvoted(verdict: PersonVerdict, runs: Sequence[DecidedRun]) -> str:
    """A sentence on the runs whose own focus is too weak to count for the person."""
    counted = {
        (evidence.run, number)
        for focus in verdict.foci
        for evidence in focus.runs
        for number in evidence.components
    }
    spread_mm = [place.peak_mm for focus in verdict.foci for place in focus.spread]
    counted |= {
        (run.name, row["component"])
        for run in runs
        for _, row in run.table[run.table["classification"] == "focus"].iterrows()
        if any(dist(row[PEAK_COLUMNS], peak_mm) <= SAME_PLACE_MM for peak_mm in spread_mm)
    }
    names = [
        run.run for run in verdict.runs if run.selected and (run.run, run.selected) not in counted
    ]
    if not names:
        return ""
    return f"The focus selected in {sentences.listed(names)} is too weak for all runs together."
