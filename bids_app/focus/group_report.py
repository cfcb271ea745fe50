"""What the pages say of many runs at once: the group's table, and the methods."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bids_app.focus import files
from bids_app.focus.results import RunResult, by_participant, read_results
from bids_app.reports.page import records
from neurofoci.focus.features import FEATURES
from neurofoci.focus.maps import Z_THRESHOLD
from neurofoci.tables import read_json, read_own_table


def draw_table(output_dir: Path) -> dict[str, Any]:
    people = records(read_own_table(output_dir / files.PARTICIPANTS))
    now = by_participant(read_results(output_dir))
    runs = [run for person in people for run in now[person["participant_id"]]]
    latest = {run.name: run.metrics for run in runs}
    for person in people:
        current = latest.get(person["run"])
        person["by_reader"] = bool(current and current["overridden"])
        person["outdated"] = not current or any(
            current[key] != person[key] for key in ("status", "selected")
        )
    return {
        "summary": read_json(output_dir / files.SUMMARY),
        "people": people,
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
