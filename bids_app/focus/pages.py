"""The part of each page that focus supplies. The templates take each as `focus`."""

from typing import Any

from bids_app.focus import files
from bids_app.focus.agreement import agreement
from bids_app.focus.group_report import draw_table, focus_methods
from bids_app.focus.report import draw_run
from bids_app.focus.results import deciding_run, read_results
from bids_app.preprocess.results import Registration
from bids_app.reports.page import Page


def participant_part(page: Page, registrations: list[Registration]) -> dict[str, Any]:
    """The entries that participant.html reads, for the person whose page this is."""
    results = read_results(page.output_dir, page.name)
    return {
        "deciding": deciding_run(results) if results else None,
        "agreement": agreement(results) if len(results) > 1 else None,
        "runs": [draw_run(page, result, registrations) for result in results],
        "ways": focus_methods(results),
    }


def group_part(page: Page) -> dict[str, Any] | None:
    """What the macros of focus_group.html take; None if there is no table of participants."""
    return draw_table(page.output_dir) if (page.output_dir / files.SUMMARY).exists() else None
