"""The two kinds of page, put together from each analysis's part."""

from pathlib import Path

from bids_app.focus import files
from bids_app.focus.agreement import agreement
from bids_app.focus.group_report import draw_table, focus_methods
from bids_app.focus.report import draw_run
from bids_app.focus.results import deciding_run, read_results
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
        regions_methods=regions_methods(one["metrics"] for one in experiments),
        focus=draw_table(output_dir) if (output_dir / files.SUMMARY).exists() else None,
        registrations=sorted(registrations, key=lambda one: one.margin),
        steps=preprocessing_steps(registrations),
        link=page.link,
    )


def draw_participant(output_dir: Path, participant_id: str) -> dict[str, bytes]:
    page = Page(output_dir, participant_id)
    results = read_results(output_dir, participant_id)
    registrations = read_registrations(output_dir, participant_id)
    return page.finish(
        "participant.html",
        participant_id=participant_id,
        deciding=deciding_run(results) if results else None,
        agreement=agreement(results) if len(results) > 1 else None,
        runs=[draw_run(page, result, registrations) for result in results],
        registrations=[(one, draw_registration(page, one)) for one in registrations],
        steps=preprocessing_steps(registrations),
        ways=focus_methods(results),
    )


def draw_page(output_dir: Path, name: str) -> dict[str, bytes]:
    return draw_group(output_dir) if name == "group" else draw_participant(output_dir, name)
