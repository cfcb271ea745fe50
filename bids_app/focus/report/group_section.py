"""What the pages say of many runs at once: the group's table, and the methods."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bids_app.focus.results import files
from bids_app.focus.results.people import read_people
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
        row["by_reader"] = bool(person and any(run.metrics["overridden"] for run in person.runs))
        metrics = person.metrics if person else {"foci": []}
        row["automatic"], row["spikes"] = metrics.get("automatic"), metrics.get("spikes", {})
        row["automatic_status"] = (row["automatic"] or row)["status"]
        row["other_sides"] = sorted({focus["side"] for focus in metrics["foci"]} - {row["side"]})
        row["outdated"] = not person or (row["status"], row["side"], row["n_runs"]) != (
            person.metrics["status"],
            person.metrics["side"],
            len(person.runs),
        )
    return {
        "summary": read_json(output_dir / files.SUMMARY),
        "people": people,
        "n_unlisted": len(now) - len(listed),
        "methods": focus_methods(runs),
    }


def focus_methods(runs: Iterable[RunResult]) -> list[dict[str, Any]]:
    """Each distinct way in which runs were analysed, with what varied among its `runs`."""
    ways: dict[str, dict[str, Any]] = {}
    for run in runs:
        made, metrics = read_json(run.path(files.DECOMPOSITION)), run.metrics
        way = {name: made.get(name) for name in ("method", "version", "high_pass_s", "fwhm_mm")}
        way |= {name: metrics[name] for name in ("space", "atlas", "artefact_source")}
        way["features"] = [FEATURES.get(name, name) for name in metrics["model"]["features"]]
        way["z_threshold"] = Z_THRESHOLD
        way |= {"model": metrics["model"], "threshold": metrics["threshold"]}
        own = made | {"name": run.name, "overridden": metrics["overridden"]}
        ways.setdefault(repr(way), way | {"runs": []})["runs"].append(own)
    return list(ways.values())
