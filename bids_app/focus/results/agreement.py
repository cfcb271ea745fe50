"""Whether a person's runs agree on the place of the focus."""

from itertools import combinations
from math import dist
from pathlib import Path
from typing import Any

from bids_app.engine.publishing import publish
from bids_app.focus.results import files
from bids_app.focus.results.runs import RunResult
from neurofoci.focus.selection.person import SAME_PLACE_MM


def agreement(runs: list[RunResult]) -> dict[str, Any]:
    """Two foci are in one place when their peaks are close and not on opposite sides."""
    usable = [run for run in runs if run.metrics["status"] != "inconclusive"]
    foci = [run.metrics for run in usable if run.metrics["status"] == "focus"]
    distance_mm = max(
        (dist(a["peak_mm"], b["peak_mm"]) for a, b in combinations(foci, 2)), default=None
    )
    opposite = {"left", "right"} <= {focus["side"] for focus in foci}
    counted = f"{len(foci)} of {len(usable)} usable runs"
    if distance_mm is None:
        verdict = "unknown" if foci or len(usable) < 2 else "no focus"
        text = f"A focus was selected in {counted}, so there are no places to compare."
    elif opposite or distance_mm > SAME_PLACE_MM:
        verdict = "disagree"
        text = f"The foci of {counted} disagree: their peaks lie up to {distance_mm:.0f} mm apart"
        text += ", on opposite sides." if opposite else "."
    else:
        verdict = "agree"
        text = f"The foci of {counted} agree: their peaks lie within {distance_mm:.0f} mm."
    return {
        "agreement": verdict,
        "summary": text,
        "largest_distance_mm": distance_mm,
        "runs": {run.name: run.metrics["status"] for run in runs},
    }


def publish_agreement(output_dir: Path, runs: list[RunResult]) -> None:
    """Compare all of a person's published runs, if there are several."""
    person = runs[0].participant_id
    name = f"{person}/{person}_{files.AGREEMENT}"
    content = agreement(runs) if len(runs) > 1 else {}
    publish(output_dir, {name: content} if content else {}, stale=[] if content else [name])
