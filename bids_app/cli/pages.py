"""The two kinds of page, put together from each analysis's part."""

from pathlib import Path

from bids_app.focus.report.pages import group_part
from bids_app.person.page import draw_participant
from bids_app.preprocess.report import preprocessing_steps
from bids_app.preprocess.results import read_registrations
from bids_app.regions.report.experiment_page import draw_experiments, regions_methods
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


def draw_page(output_dir: Path, name: str) -> dict[str, bytes]:
    return draw_group(output_dir) if name == "group" else draw_participant(output_dir, name)
