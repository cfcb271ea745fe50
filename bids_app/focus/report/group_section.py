"""What the pages say of many runs at once: the group's table, and the methods."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bids_app.focus.results import files
from bids_app.focus.results.people import PersonResult, read_people
from bids_app.focus.results.runs import RunResult
from bids_app.reports.page import records
from neurofoci.focus.features import FEATURES
from neurofoci.focus.maps import Z_THRESHOLD
from neurofoci.tables import read_json, read_own_table


def draw_table(output_dir: Path) -> dict[str, Any]:
    people = records(read_own_table(output_dir / files.PARTICIPANTS))
    now = {person.participant_id: person for person in read_people(output_dir)}
    listed = [now[row["participant_id"]] for row in people if row["participant_id"] in now]
    runs = [run for person in listed for run in person.runs]
    for row in people:
        person = now.get(row["participant_id"])
        row |= _from_present_verdict(row, person)
    return {
        "summary": read_json(output_dir / files.SUMMARY),
        "people": people,
        "n_unlisted": len(now) - len(listed),
        "methods": focus_methods(runs),
    }


def _from_present_verdict(row: dict[str, Any], person: PersonResult | None) -> dict[str, Any]:
    """What the page adds to a row of the published table, which may be older than the verdict."""
    if not person:
        absent: dict[str, Any] = {
            "by_reader": False,
            "automatic": None,
            "spikes": {},
            "other_sides": [],
        }
        return absent | {"automatic_status": row["status"], "outdated": True}
    verdict = person.verdict
    published = row["status"], row["side"], row["n_runs"]
    return {
        "by_reader": any(run.verdict.overridden for run in person.runs),
        "automatic": verdict.automatic,
        "automatic_status": verdict.automatic.status if verdict.automatic else row["status"],
        "spikes": verdict.spikes or {},
        "other_sides": sorted({focus.side for focus in verdict.foci} - {row["side"]}),
        "outdated": published != (verdict.status, verdict.side, len(person.runs)),
    }


def focus_methods(runs: Iterable[RunResult]) -> list[dict[str, Any]]:
    """Each distinct way in which runs were analysed, with what varied among its `runs`."""
    ways: dict[str, dict[str, Any]] = {}
    for run in runs:
        made, verdict = run.decomposition, run.verdict
        way = {name: made.get(name) for name in ("method", "version", "high_pass_s", "fwhm_mm")}
        way |= {
            "space": verdict.space,
            "atlas": verdict.atlas,
            "artefact_source": verdict.artefact_source,
            "features": [FEATURES.get(name, name) for name in verdict.model.features],
            "has_task": bool(made["task_conditions"]),
            "has_tissues": bool(made["tissues"]),
            "knows_spread": run.saved.peaks_file is not None,
            "z_threshold": Z_THRESHOLD,
            "model": verdict.model,
            "threshold": verdict.threshold,
        }
        particulars = made | {"name": run.name, "overridden": verdict.overridden}
        ways.setdefault(repr(way), way | {"runs": []})["runs"].append(particulars)
    return list(ways.values())
