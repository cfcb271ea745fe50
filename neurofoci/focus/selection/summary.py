"""The result for one run, as desc-focus_metrics.json states it."""

from typing import Any

import numpy as np
import pandas as pd

from neurofoci.focus.maps import Z_THRESHOLD, Components
from neurofoci.focus.model import Model
from neurofoci.focus.preparation.coverage import unseen_parts
from neurofoci.focus.preparation.quality import RunQuality
from neurofoci.focus.selection import findings, sentences
from neurofoci.focus.selection.findings import FOCUS_KEYS, DecidedRun, describe_component
from neurofoci.imaging.atlas import Atlas
from neurofoci.imaging.grid import Array

CAUTION = "For research use only. The method has not been validated on patients."
_RUNNERS_UP = 3


def focus_map(table: pd.DataFrame, components: Components) -> Array:
    """The selected component's 3D z map, or zeros."""
    chosen = np.flatnonzero(table["classification"] == "focus")
    return components.volume(chosen[0]) if len(chosen) else np.zeros(components.grid.shape)


def summarise(
    run: DecidedRun, components: Components, model: Model, atlas: Atlas
) -> dict[str, Any]:
    """Event times are on the clock of the input run's events.tsv."""
    table, quality = run.table, run.quality
    chosen = table[table["classification"] == "focus"]
    others = table[table["rank"].notna() & (table["classification"] != "focus")].sort_values("rank")
    focus = describe_component(chosen.iloc[0], atlas) if len(chosen) else {}
    places = findings.places_in([run])
    foci = [place for place in places if place.is_focus]
    patterns = findings.bilateral_patterns([run], foci)
    automatic = table.loc[table["automatic_classification"] == "focus", "component"]
    n_voxels = np.count_nonzero(focus_map(table, components) > Z_THRESHOLD)
    result = {
        "status": "focus" if focus else "none" if quality.can_rule_out else "inconclusive",
        "summary": "",
        "selected": focus.get("component"),
        **{key: focus.get(key) for key in FOCUS_KEYS},
        "threshold": model.threshold,
        "volume_mm3": n_voxels * components.grid.voxel_volume_mm3,
        "events_s": run.events_s(chosen.iloc[0]) if focus else [],
        "start_time_s": run.record.get("start_time_s", 0.0),
        "foci": [
            describe_component(place.members.iloc[0], atlas)
            | {"components": place.members["component"].unique().tolist()}
            for place in foci
        ],
        "links": findings.relate_foci([run], foci),
        "near_threshold": findings.near_threshold(places, model.threshold, atlas),
        "generalised": [{k: v for k, v in one.items() if k != "run"} for one in patterns],
        "unseen": unseen_parts(quality.coverage_by_part),
        "runners_up": [
            describe_component(row, atlas) for _, row in others[:_RUNNERS_UP].iterrows()
        ],
        "n_components": len(table),
        "n_artefacts": int((table["classification"] == "artefact").sum()),
        "artefact_source": table["artefact_source"].iloc[0],
        "automatic_selected": int(automatic.iloc[0]) if len(automatic) else None,
        "automatic": _automatic(run, atlas) if run.is_relabelled else None,
        "overridden": table.loc[table["overridden"], "component"].tolist(),
        "quality": vars(quality),
        "model": {
            "name": model.name,
            "trained_on": model.trained_on,
            "features": list(model.curves),
        },
        "caution": CAUTION,
    }
    text = _summary(result, quality)
    parts = text, sentences.reader(result, "a reader" in text), sentences.other_side(result)
    return result | {"summary": sentences.joined(*parts)}


def in_brief(status: str, foci: list[dict[str, Any]]) -> dict[str, Any]:
    """What is kept of the method's own verdict, beside a reader's."""
    return {"status": status, "foci": [{key: one[key] for key in FOCUS_KEYS} for one in foci]}


def _automatic(run: DecidedRun, atlas: Atlas) -> dict[str, Any]:
    places = [place for place in findings.places_in([run.with_overrides({})]) if place.is_focus]
    status = "focus" if places else "none" if run.quality.can_rule_out else "inconclusive"
    return in_brief(status, [describe_component(one.members.iloc[0], atlas) for one in places])


def _summary(result: dict[str, Any], quality: RunQuality) -> str:
    problems, bilateral = " and ".join(quality.problems), sentences.bilateral(result["generalised"])
    unseen = sentences.unseen(quality.coverage_by_part)
    if result["status"] == "inconclusive":
        return sentences.joined(f"Inconclusive: {problems}.", bilateral, unseen * quality.is_usable)
    if result["status"] == "none":
        cause = "there is no candidate"
        if rejected := result["automatic_selected"]:
            cause = f"a reader rejected component {rejected}"
        elif result["runners_up"]:
            is_high = result["runners_up"][0]["score"] > result["threshold"]
            cause = "a reader chose none" if is_high else "none scores above the threshold"
        return sentences.joined(f"No component selected: {cause}.", bilateral, unseen)
    by_reader = result["selected"] != result["automatic_selected"]
    by_reader &= result["selected"] in result["overridden"]
    selected = (
        f"Component {result['selected']} {'was chosen by a reader as' if by_reader else 'is'}"
    )
    doubt = f", but {problems}" if problems else ""
    if len(result["foci"]) > 1:
        foci = sentences.several_foci(result["foci"], result["links"])
        return sentences.joined(foci, f"{selected} the selected one{doubt}.", bilateral)
    what = f"a possible epileptic {sentences.kind(result)} {sentences.place(result)}"
    return sentences.joined(f"{selected} {what}{doubt}.", bilateral)
