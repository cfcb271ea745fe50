"""What focus supplies to the participant's page and to the group's."""

from typing import Any

from bids_app.focus.report.group_section import draw_table, focus_methods
from bids_app.focus.report.person_section import draw_person, focus_numbers
from bids_app.focus.report.run_section import draw_run, verdicts_shown
from bids_app.focus.results import files
from bids_app.focus.results.people import read_people
from bids_app.focus.results.runs import RunResult
from bids_app.focus.review.kept_verdicts import KeptVerdicts
from bids_app.inputs.checks import CHILD_TEMPLATE
from bids_app.preprocess.results import Registration
from bids_app.reports.page import Page, Section
from neurofoci.tables import read_json


def participant_section(page: Page, registrations: list[Registration]) -> Section | None:
    """None if the person has no focus result."""
    if not (people := read_people(page.output_dir, page.name)):
        return None
    person, runs = people[0], people[0].runs
    spaces = [run.verdict.space for run in runs]
    kept = KeptVerdicts(page.output_dir)
    content = {
        "person": draw_person(page, person, registrations),
        "runs": [
            draw_run(page, run, registrations)
            | verdicts
            | {
                "numbers": focus_numbers(person.verdict, run.name),
                "confirmed": sorted(
                    kept.recall(run).verdicts.classes.keys() - run.verdict.overridden
                ),
            }
            for run, verdicts in zip(runs, verdicts_shown(runs), strict=True)
        ],
        "child_template": next(filter(CHILD_TEMPLATE.search, spaces), None),
        "without_t1w": [run.name for run in runs if not _has_t1w(run)],
        "ways": focus_methods(runs),
    }
    return Section("focus_participant.html", content, scripts=("verdicts.js", "components.js"))


def _has_t1w(run: RunResult) -> bool:
    return bool(read_json(run.path(files.SOURCES))["Anatomy"])


def group_part(page: Page) -> dict[str, Any] | None:
    """What the macros of focus_group.html take; None if there is no table of participants."""
    return draw_table(page.output_dir) if (page.output_dir / files.SUMMARY).exists() else None
