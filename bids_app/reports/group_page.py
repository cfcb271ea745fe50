"""group.html: every regions experiment, and the table of focus results."""

from pathlib import Path
from typing import Any

import numpy as np

from bids_app.reports.experiment import METRICS, draw_experiment
from bids_app.reports.page import Page
from bids_app.reports.provenance import focus_methods, preprocessing_steps, regions_methods
from bids_app.reports.registrations import read_registrations
from bids_app.results.focus_runs import by_participant, read_results
from bids_app.results.focus_table import PARTICIPANTS, SUMMARY
from neurofoci.regions.metrics import holm
from neurofoci.tables import read_json, read_table


def draw_group(output_dir: Path) -> dict[str, bytes]:
    page = Page(output_dir, "group")
    paths = sorted(output_dir.glob(f"group/contrast-*{METRICS}"))
    experiments = [draw_experiment(page, Path(str(p).removesuffix(METRICS))) for p in paths]
    _adjust(experiments)
    registrations = read_registrations(output_dir, "sub-*")
    return page.finish(
        "group.html",
        experiments=experiments,
        regions_methods=regions_methods(one["metrics"] for one in experiments),
        focus=_focus(output_dir) if (output_dir / SUMMARY).exists() else None,
        registrations=sorted(registrations, key=lambda one: one.margin),
        steps=preprocessing_steps(registrations),
        link=page.link,
    )


def _adjust(experiments: list[dict[str, Any]]) -> None:
    """Over all that the page shows, which may come from several commands."""
    tested = [one for one in experiments if one["metrics"]["p_value"] is not None]
    adjusted = holm(np.array([one["metrics"]["p_value"] for one in tested], float))
    for one in experiments:
        one["p_adjusted"] = None
    for one, value in zip(tested, adjusted, strict=True):
        one["p_adjusted"] = float(value)


def _focus(output_dir: Path) -> dict[str, Any]:
    people = read_table(output_dir / PARTICIPANTS).to_dict("records")
    now = by_participant(read_results(output_dir))
    runs = [run for person in people for run in now[person["participant_id"]]]
    latest = {run.name: run.metrics for run in runs}
    for person in people:
        current = latest.get(person["run"])
        person["by_reader"] = bool(current and current["overridden"])
        person["outdated"] = not current or (current["status"], current["selected"] or 0) != (
            person["status"],
            int(float(person["selected"] or 0)),
        )
    return {
        "summary": read_json(output_dir / SUMMARY),
        "people": people,
        "methods": focus_methods(runs),
    }
