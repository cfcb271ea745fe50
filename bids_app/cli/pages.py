"""The kinds of page, put together from each analysis's part."""

from pathlib import Path

from bids_app.deviations.report import group_section as deviations
from bids_app.focus.report.pages import group_part
from bids_app.person.page import draw_participant
from bids_app.preprocess.report import preprocessing_steps
from bids_app.preprocess.results import read_registrations
from bids_app.regions.report.analysis_page import draw_analysis
from bids_app.regions.report.overview import regions_overview
from bids_app.reports.page import Page
from bids_app.reports.page_names import GROUP, analysis_of


def draw_group(output_dir: Path) -> dict[str, bytes]:
    page = Page(output_dir, GROUP)
    registrations = read_registrations(output_dir, "sub-*")
    return page.finish(
        "group.html",
        regions=regions_overview(page),
        deviations=deviations.group_part(page),
        focus=group_part(page),
        registrations=sorted(registrations, key=lambda registration: registration.margin),
        steps=preprocessing_steps(registrations),
        link=page.link,
    )


def draw_page(output_dir: Path, name: str) -> dict[str, bytes]:
    if name == GROUP:
        return draw_group(output_dir)
    if stem := analysis_of(name):
        return draw_analysis(output_dir, stem)
    return draw_participant(output_dir, name)
