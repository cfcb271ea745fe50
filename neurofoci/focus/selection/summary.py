"""The result for one run, as desc-focus_metrics.json states it."""

from typing import Any

import numpy as np
import pandas as pd

from neurofoci.focus.maps import Z_THRESHOLD, Components
from neurofoci.focus.model import Model
from neurofoci.focus.preparation.quality import RunQuality
from neurofoci.focus.timecourses.events import event_onsets, measure_events, tapered
from neurofoci.imaging.atlas import Atlas
from neurofoci.imaging.grid import Array

CAUTION = "For research use only. The method has not been validated on patients."
_RUNNERS_UP = 3
_CLEAR_EVENTS_Z = 2.0
_PLACES = {"midline": "on the midline", "bilateral": "on both sides"}


def focus_map(table: pd.DataFrame, components: Components) -> Array:
    """The selected component's 3D z map, or zeros."""
    chosen = np.flatnonzero(table["classification"] == "focus")
    return components.volume(chosen[0]) if len(chosen) else np.zeros(components.grid.shape)


def summarise(
    table: pd.DataFrame,
    components: Components,
    quality: RunQuality,
    model: Model,
    atlas: Atlas,
    n_dummy: int = 0,
) -> dict[str, Any]:
    """`table` comes from `decide`. Event times count from the start of the input run."""
    chosen = table[table["classification"] == "focus"]
    others = table[table["rank"].notna() & (table["classification"] != "focus")].sort_values("rank")
    runners_up = [_describe(row, atlas) for _, row in others.head(_RUNNERS_UP).iterrows()]
    focus: dict[str, Any] = dict.fromkeys(
        ["component", "side", "peak_mm", "region", "polarity", "score"]
    )
    events_s = np.empty(0)
    if len(chosen):
        focus = _describe(chosen.iloc[0], atlas)
        course = components.mixing[:, [focus["component"] - 1]] * chosen["polarity"].iloc[0]
        events = measure_events(tapered(course, components.tr_s), components.tr_s)
        events_s = event_onsets(events.activity[:, 0], components.tr_s)
    status = "focus" if len(chosen) else "none" if quality.grade == "good" else "inconclusive"
    automatic = table.loc[table["automatic_classification"] == "focus", "component"]
    by_reader = bool((chosen["automatic_classification"] != "focus").any())
    n_voxels = np.count_nonzero(focus_map(table, components) > Z_THRESHOLD)
    return {
        "status": status,
        "summary": _sentence(status, focus, bool(runners_up), by_reader, quality),
        "selected": focus.pop("component"),
        **focus,
        "threshold": model.threshold,
        "volume_mm3": n_voxels * components.grid.voxel_volume_mm3,
        "events_s": (events_s + n_dummy * components.tr_s).round(3).tolist(),
        "runners_up": runners_up,
        "n_components": len(table),
        "n_artefacts": int((table["classification"] == "artefact").sum()),
        "artefact_source": table["artefact_source"].iloc[0],
        "automatic_selected": int(automatic.iloc[0]) if len(automatic) else None,
        "overridden": table.loc[table["overridden"], "component"].tolist(),
        "quality": vars(quality),
        "model": {
            "name": model.name,
            "trained_on": model.trained_on,
            "features": list(model.curves),
        },
        "caution": CAUTION,
    }


def _describe(row: pd.Series, atlas: Atlas) -> dict[str, Any]:
    peak_mm = np.array([row[f"peak_{axis}_mm"] for axis in "xyz"], float)
    polarity = "positive" if row["polarity"] > 0 else "negative"
    return {
        "component": int(row["component"]),
        "side": row["side"],
        "peak_mm": peak_mm.tolist(),
        "region": atlas.name_at(peak_mm),
        "polarity": polarity if row["event_z"] >= _CLEAR_EVENTS_Z else "unclear",
        "score": float(row["score"]),
    }


def _sentence(
    status: str, focus: dict[str, Any], any_candidate: bool, by_reader: bool, quality: RunQuality
) -> str:
    problems = " and ".join(quality.problems)
    if status == "inconclusive":
        return f"Inconclusive: {problems}."
    if status == "none":
        cause = "none scores above the threshold" if any_candidate else "there is no candidate"
        return f"No component selected: {cause}."
    place = _PLACES.get(focus["side"], f"on the {focus['side']}")
    peak = ", ".join(f"{round(value)}" for value in focus["peak_mm"])
    kind = "deactivation" if focus["polarity"] == "negative" else "focus"
    verb = "was chosen by a reader as" if by_reader else "is"
    doubt = f", but {problems}" if problems else ""
    return (
        f"Component {focus['component']} {verb} a possible epileptic {kind} {place} "
        f"({focus['region']}, peak at {peak} mm){doubt}."
    )
