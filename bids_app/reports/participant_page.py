"""sub-*.html: a person's focus results, and the pictures that check their preprocessing."""

from pathlib import Path

from bids_app.reports.focus_run import draw_run
from bids_app.reports.page import Page
from bids_app.reports.provenance import focus_methods, preprocessing_steps
from bids_app.reports.registration_pictures import draw_registration
from bids_app.reports.registrations import read_registrations
from bids_app.results.agreement import agreement
from bids_app.results.focus_runs import deciding_run, read_results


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
