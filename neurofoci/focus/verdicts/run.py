"""The verdict on one run."""

from dataclasses import replace

import numpy as np

from neurofoci.focus.maps import Components
from neurofoci.focus.model import Model
from neurofoci.focus.preparation.coverage import unseen_parts
from neurofoci.focus.selection.decided_run import DecidedRun
from neurofoci.focus.verdicts import candidates, sentences
from neurofoci.focus.verdicts.candidates import describe_component
from neurofoci.focus.verdicts.foci import describe_foci
from neurofoci.focus.verdicts.records import (
    AutomaticVerdict,
    ModelSummary,
    RunFocus,
    RunVerdict,
    ScoredPlace,
    Status,
    place_fields,
)
from neurofoci.focus.verdicts.spread import relate_foci, sources_in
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
    sources, others_near = sources_in([run])
    described = describe_foci(sources, [run], lambda _, number: components.z_map(number), atlas)
    foci = [
        RunFocus(
            **vars(focus.finding),
            component=int(focus.place.best["component"]),
            components=focus.place.components_in(0),
        )
        for focus in described
    ]
    taken = [place for source in sources for place in source.places]
    verdict = RunVerdict(
        status=_status(run, bool(selected)),
        selected=selected,
        threshold=model.threshold,
        **(place_fields(foci[0]) if foci else {}),
        volume_mm3=foci[0].volume_mm3 if foci else 0.0,
        events_s=run.events_s(table.iloc[selected - 1]) if selected else [],
        start_time_s=run.record["start_time_s"],
        foci=foci,
        links=relate_foci([run], [source.place for source in sources]),
        near_threshold=candidates.near_threshold(others_near, model.threshold, atlas),
        task_responses=candidates.task_responses([run], atlas),
        generalised=candidates.bilateral_patterns([run], taken, atlas),
        unseen=unseen_parts(run.quality.coverage_by_part),
        runners_up=[describe_component(row, atlas) for _, row in runners_up.iterrows()],
        n_components=len(table),
        n_artefacts=int((table["classification"] == "artefact").sum()),
        artefact_source=table["artefact_source"].iloc[0],
        automatic_selected=run.selected("automatic_classification"),
        automatic=_automatic(run, components, atlas) if run.is_relabelled else None,
        overridden=table.loc[table["overridden"], "component"].tolist(),
        quality=run.quality,
        model=ModelSummary(
            name=model.name, trained_on=model.trained_on, features=list(model.curves)
        ),
    )
    return replace(verdict, summary=_summary(verdict))


def _status(run: DecidedRun, has_focus: bool) -> Status:
    if has_focus:
        return "focus"
    return "none" if run.quality.can_rule_out else "inconclusive"


def _automatic(run: DecidedRun, components: Components, atlas: Atlas) -> AutomaticVerdict:
    alone = [run.with_overrides({})]
    sources, _ = sources_in(alone)
    described = describe_foci(sources, alone, lambda _, number: components.z_map(number), atlas)
    foci = [ScoredPlace(**place_fields(focus.finding)) for focus in described]
    return AutomaticVerdict(status=_status(run, bool(foci)), foci=foci)


def _summary(verdict: RunVerdict) -> str:
    opening = _opening(verdict)
    return sentences.joined(
        opening,
        sentences.spread(verdict.foci),
        sentences.task(verdict.task_responses),
        sentences.bilateral(verdict.generalised),
        sentences.unseen(verdict.quality.coverage_by_part) if verdict.quality.is_usable else "",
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
    if verdict.task_responses:
        return "none scores above the threshold apart from the task"
    if not verdict.runners_up:
        return "there is no candidate"
    if verdict.runners_up[0].score > verdict.threshold:
        return "a reader chose none"
    return "none scores above the threshold"
