"""The part of each page that focus supplies. The templates take each as `focus`."""

from typing import Any

from bids_app.focus.report.group_section import draw_table, focus_methods
from bids_app.focus.report.person_section import draw_person
from bids_app.focus.report.run_section import draw_run, verdicts_shown
from bids_app.focus.results import files
from bids_app.focus.results.agreement import agreement
from bids_app.focus.results.people import read_people
from bids_app.inputs.checks import CHILD_TEMPLATE
from bids_app.preprocess.results import Registration
from bids_app.reports.page import Page


def participant_part(page: Page, registrations: list[Registration]) -> dict[str, Any]:
    """The entries that participant.html reads, for the person whose page this is."""
    person = next(iter(read_people(page.output_dir, page.name)), None)
    results = person.runs if person else []
    spaces = [result.metrics["space"] for result in results]
    return {
        "person": person and draw_person(page, person, registrations),
        "agreement": agreement(results) if len(results) > 1 else None,
        "runs": [
            draw_run(page, result, registrations) | verdicts
            for result, verdicts in zip(results, verdicts_shown(results), strict=True)
        ],
        "child_template": next(filter(CHILD_TEMPLATE.search, spaces), None),
        "ways": focus_methods(results),
    }


def group_part(page: Page) -> dict[str, Any] | None:
    """What the macros of focus_group.html take; None if there is no table of participants."""
    return draw_table(page.output_dir) if (page.output_dir / files.SUMMARY).exists() else None
