"""The participant's page: all findings together, each analysis, and then the preprocessing."""

from collections.abc import Callable
from pathlib import Path

from bids_app.deviations.report import person_section as deviations
from bids_app.focus.report import pages as focus
from bids_app.person.summary import draw_summary
from bids_app.preprocess.report import draw_registration, preprocessing_steps
from bids_app.preprocess.results import Registration, read_registrations
from bids_app.reports.page import Page, Section

Supplier = Callable[[Page, list[Registration]], Section | None]
"""Draws an analysis's section, or gives None if the person has no result of it."""

SUPPLIERS: list[Supplier] = [focus.participant_section, deviations.participant_section]


def draw_participant(output_dir: Path, participant_id: str) -> dict[str, bytes]:
    page = Page(output_dir, participant_id)
    registrations = read_registrations(output_dir, participant_id)
    supplied = [supply(page, registrations) for supply in SUPPLIERS]
    sections = [section for section in supplied if section]
    if registrations:
        sections.append(_preprocessing(page, registrations, is_alone=not sections))
    scripts = dict.fromkeys(name for section in sections for name in section.scripts)
    return page.finish(
        "participant.html",
        participant_id=participant_id,
        summary=draw_summary(page, registrations),
        sections=sections,
        scripts=scripts,
    )


def _preprocessing(page: Page, registrations: list[Registration], is_alone: bool) -> Section:
    content = {
        "registrations": [(scan, draw_registration(page, scan)) for scan in registrations],
        "steps": preprocessing_steps(registrations),
        "is_alone": is_alone,
    }
    return Section("preprocessing_section.html", content)
