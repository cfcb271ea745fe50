"""Whether a person's runs agree on the place of the focus."""

from dataclasses import dataclass
from itertools import combinations
from math import dist
from pathlib import Path

from bids_app.engine.publishing import publish
from bids_app.focus.results import files
from bids_app.focus.results.runs import RunResult
from neurofoci.focus.verdicts.person import SAME_PLACE_MM
from neurofoci.records import to_json


@dataclass(frozen=True)
class Agreement:
    """The content of desc-agreement_metrics.json. `runs` has each run's status."""

    agreement: str
    summary: str
    largest_distance_mm: float | None
    runs: dict[str, str]


def compare_runs(runs: list[RunResult]) -> Agreement:
    """Two foci are in one place when their peaks are close and not on opposite sides."""
    usable = [run.verdict for run in runs if run.verdict.status != "inconclusive"]
    peaks_mm = [verdict.peak_mm for verdict in usable if verdict.peak_mm]
    distance_mm = max((dist(a, b) for a, b in combinations(peaks_mm, 2)), default=None)
    is_opposite = {"left", "right"} <= {verdict.side for verdict in usable}
    counted = f"{len(peaks_mm)} of {len(usable)} usable runs"
    if distance_mm is None:
        agreement = "unknown" if peaks_mm or len(usable) < 2 else "no focus"
        text = f"A focus was selected in {counted}, so there are no places to compare."
    elif is_opposite or distance_mm > SAME_PLACE_MM:
        agreement = "disagree"
        text = f"The foci of {counted} disagree: their peaks lie up to {distance_mm:.0f} mm apart"
        text += ", on opposite sides." if is_opposite else "."
    else:
        agreement = "agree"
        text = f"The foci of {counted} agree: their peaks lie within {distance_mm:.0f} mm."
    return Agreement(agreement, text, distance_mm, {run.name: run.verdict.status for run in runs})


def publish_agreement(output_dir: Path, runs: list[RunResult]) -> None:
    """Compare all of a person's published runs, if there are several."""
    person = runs[0].participant_id
    name = f"{person}/{person}_{files.AGREEMENT}"
    if len(runs) > 1:
        publish(output_dir, {name: to_json(compare_runs(runs))})
    else:
        publish(output_dir, {}, stale=[name])
