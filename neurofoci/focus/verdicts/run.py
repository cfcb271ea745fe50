"""The verdict on one run."""

from dataclasses import replace

import numpy as np

from neurofoci.focus.maps import Z_THRESHOLD, Components
from neurofoci.focus.model import Model
from neurofoci.focus.preparation.coverage import unseen_parts
from neurofoci.focus.selection.decided_run import DecidedRun, places_in
from neurofoci.focus.verdicts import candidates, sentences
from neurofoci.focus.verdicts.candidates import describe_component
from neurofoci.focus.verdicts.links import relate_foci
from neurofoci.focus.verdicts.records import (
    AutomaticVerdict,
    BilateralPattern,
    ModelSummary,
    RunFocus,
    RunVerdict,
    ScoredPlace,
    Status,
    place_fields,
)
from neurofoci.imaging.atlas import Atlas
from neurofoci.imaging.grid import Array

_RUNNERS_UP = 3


def selected_map(run: DecidedRun, components: Components) -> Array:
    """The selected component's 3D z map, or zeros."""
    number = run.selected()
    return components.volume(number - 1) if number else np.zeros(components.grid.shape)


def judge_run(run: DecidedRun, components: Components, model: Model, atlas: Atlas) -> RunVerdict:
    """Event times are on the clock of the input run's events.tsv."""
    table, selected = run.table, run.selected()
    others = table[table["rank"].notna() & (table["classification"] != "focus")]
    runners_up = others.sort_values("rank")[:_RUNNERS_UP]
    places = places_in([run])
    foci = [place for place in places if place.is_focus]
    n_voxels = np.count_nonzero(selected_map(run, components) > Z_THRESHOLD)
    verdict = RunVerdict(
        status=_status(run, bool(selected)),
        selected=selected,
        threshold=model.threshold,
        volume_mm3=n_voxels * components.grid.voxel_volume_mm3,
        events_s=[],
        start_time_s=run.record["start_time_s"],
        foci=[
            RunFocus(
                **vars(describe_component(place.best, atlas)), components=place.components_in(0)
            )
            for place in foci
        ],
        links=relate_foci([run], foci),
        near_threshold=candidates.near_threshold(places, model.threshold, atlas),
        generalised=[
            BilateralPattern(component=p.component, polarity=p.polarity, events_s=p.events_s)
            for p in candidates.bilateral_patterns([run], foci)
        ],
        unseen=unseen_parts(run.quality.coverage_by_part),
        runners_up=[describe_component(row, atlas) for _, row in runners_up.iterrows()],
        n_components=len(table),
        n_artefacts=int((table["classification"] == "artefact").sum()),
        artefact_source=table["artefact_source"].iloc[0],
        automatic_selected=run.selected("automatic_classification"),
        automatic=_automatic(run, atlas) if run.is_relabelled else None,
        overridden=table.loc[table["overridden"], "component"].tolist(),
        quality=run.quality,
        model=ModelSummary(
            name=model.name, trained_on=model.trained_on, features=list(model.curves)
        ),
    )
    if selected:
        row = table.iloc[selected - 1]
        fields = place_fields(describe_component(row, atlas))
        verdict = replace(verdict, events_s=run.events_s(row), **fields)
    return replace(verdict, summary=_summary(verdict))


def _status(run: DecidedRun, has_focus: bool) -> Status:
    if has_focus:
        return "focus"
    return "none" if run.quality.can_rule_out else "inconclusive"


def _automatic(run: DecidedRun, atlas: Atlas) -> AutomaticVerdict:
    foci = [
        ScoredPlace(**place_fields(describe_component(place.best, atlas)))
        for place in places_in([run.with_overrides({})])
        if place.is_focus
    ]
    return AutomaticVerdict(status=_status(run, bool(foci)), foci=foci)


def _summary(verdict: RunVerdict) -> str:
    opening = _opening(verdict)
    names_unseen = verdict.status != "focus" and verdict.quality.is_usable
    return sentences.joined(
        opening,
        sentences.bilateral(verdict.generalised),
        sentences.unseen(verdict.quality.coverage_by_part) if names_unseen else "",
        sentences.reader(verdict, is_named="a reader" in opening),
        sentences.other_side(verdict),
    )


def _opening(verdict: RunVerdict) -> str:
    problems = " and ".join(verdict.quality.problems)
    if verdict.status == "inconclusive":
        return f"Inconclusive: {problems}."
    if verdict.status == "none":
        return f"No component selected: {_why_none(verdict)}."
    selected = f"Component {verdict.selected} is"
    if verdict.selected != verdict.automatic_selected and verdict.selected in verdict.overridden:
        selected = f"Component {verdict.selected} was chosen by a reader as"
    doubt = f", but {problems}" if problems else ""
    if len(verdict.foci) > 1:
        several = sentences.several_foci(verdict.foci, verdict.links)
        return f"{several} {selected} the selected one{doubt}."
    what = f"{sentences.kind(verdict.foci[0])} {sentences.place(verdict.foci[0])}"
    return f"{selected} a possible epileptic {what}{doubt}."


def _why_none(verdict: RunVerdict) -> str:
    if verdict.automatic_selected:
        return f"a reader rejected component {verdict.automatic_selected}"
    if not verdict.runners_up:
        return "there is no candidate"
    if verdict.runners_up[0].score > verdict.threshold:
        return "a reader chose none"
    return "none scores above the threshold"
