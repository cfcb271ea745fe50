"""The two kinds of page, put together from each analysis's part."""

from pathlib import Path

from bids_app.focus.report.sections import group_part, participant_part
from bids_app.preprocess.report import draw_registration, preprocessing_steps
from bids_app.preprocess.results import read_registrations
from bids_app.regions.report import draw_experiments, regions_methods
from bids_app.reports.page import Page


def draw_group(output_dir: Path) -> dict[str, bytes]:
    page = Page(output_dir, "group")
    experiments = draw_experiments(page)
    registrations = read_registrations(output_dir, "sub-*")
    return page.finish(
        "group.html",
        experiments=experiments,
        regions_methods=regions_methods(experiments),
        focus=group_part(page),
        registrations=sorted(registrations, key=lambda one: one.margin),
        steps=preprocessing_steps(registrations),
        link=page.link,
    )


def draw_participant(output_dir: Path, participant_id: str) -> dict[str, bytes]:
    page = Page(output_dir, participant_id)
    registrations = read_registrations(output_dir, participant_id)
    return page.finish(
        "participant.html",
        participant_id=participant_id,
        registrations=[(one, draw_registration(page, one)) for one in registrations],
        steps=preprocessing_steps(registrations),
        **participant_part(page, registrations),
    )


def draw_page(output_dir: Path, name: str) -> dict[str, bytes]:
    return draw_group(output_dir) if name == "group" else draw_participant(output_dir, name)
