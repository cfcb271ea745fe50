"""A person's verdict from all their runs, drawn: each focus, and the response to known spikes."""

from typing import Any

from bids_app.focus.report.pictures import map_picture, spike_response, warped_anatomy
from bids_app.focus.results.people import PersonResult
from bids_app.inputs.names import as_label
from bids_app.preprocess.results import Registration
from bids_app.reports.page import Page
from neurofoci.focus.selection.person import MAX_FOCUS_MAPS
from neurofoci.imaging.grid import Volume


def draw_person(
    page: Page, person: PersonResult, registrations: list[Registration]
) -> dict[str, Any] | None:
    """None where one run with at most one focus says it all."""
    metrics = person.metrics
    if len(person.runs) == 1 and len(metrics["foci"]) <= 1 and "spikes" not in metrics:
        return None
    anatomy = warped_anatomy(person.best_run, registrations)

    def drawn(stem: str, z: Volume, found: dict[str, Any], title: str, **low: float) -> dict:
        picture = map_picture(z, found["peak_mm"], title, anatomy, **low)
        figure = page.picture(f"{person.participant_id}_{stem}", picture.png, title)
        return {"figure": figure, "under": picture.under}

    foci = [
        focus | drawn(f"desc-pooled{number}", person.z_map(number), focus, f"z of focus {number}")
        for number, focus in enumerate(metrics["foci"][:MAX_FOCUS_MAPS], 1)
    ]
    spikes = dict(metrics.get("spikes", {}))
    for kind, found in spikes.items():
        if found["status"] == "focus":
            z = spike_response(person, kind)
            title = "z of the response" if found["z"] > 0 else "z of the deactivation"
            stem = f"label-{as_label(kind)}_desc-spikes"
            spikes[kind] = found | drawn(stem, z, found, title, low=found["threshold"])
    return {"metrics": metrics, "foci": foci, "spikes": spikes}
