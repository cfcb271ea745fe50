"""A person's verdict from all their runs, drawn: each focus, and the response to known spikes."""

from dataclasses import dataclass, field, replace

from bids_app.focus.report import charts
from bids_app.focus.report.pictures import map_picture, spike_response, warped_anatomy
from bids_app.focus.results.people import PersonResult
from bids_app.inputs.names import as_label
from bids_app.preprocess.results import Registration
from bids_app.reports.page import Figure, Page
from neurofoci.findings import Point
from neurofoci.focus.maps import Z_THRESHOLD
from neurofoci.focus.verdicts.focus_maps import MAX_FOCUS_MAPS
from neurofoci.focus.verdicts.records import PersonVerdict
from neurofoci.imaging.grid import Volume


@dataclass(frozen=True)
class DrawnMap:
    """`under` says what lies under the map."""

    figure: Figure
    under: str
    charts: dict[str, Figure] = field(default_factory=dict)


@dataclass(frozen=True)
class DrawnPerson:
    """A picture of each of the first foci, and of each significant response by its type."""

    verdict: PersonVerdict
    foci: list[DrawnMap]
    spikes: dict[str, DrawnMap]


def draw_person(
    page: Page, person: PersonResult, registrations: list[Registration]
) -> DrawnPerson | None:
    """None where one run with at most one focus says it all."""
    verdict = person.verdict
    if (
        len(verdict.runs) + len(verdict.failed) == 1
        and len(verdict.foci) <= 1
        and not verdict.spikes
    ):
        return None
    anatomy = warped_anatomy(person.best_run, registrations)

    def drawn(stem: str, z: Volume, peak_mm: Point, title: str, low: float) -> DrawnMap:
        picture = map_picture(z, peak_mm, title, anatomy, low)
        figure = page.picture(f"{person.participant_id}_{stem}", picture.png, title)
        return DrawnMap(figure, picture.under)

    foci = []
    for number, focus in enumerate(verdict.foci[:MAX_FOCUS_MAPS], 1):
        z, title = person.z_map(number), f"z of focus {number}"
        shown = drawn(f"desc-pooled{number}", z, focus.peak_mm, title, Z_THRESHOLD)
        stem = f"{person.participant_id}_focus-{number}"
        foci.append(replace(shown, charts=page.charts(stem, charts.responses(focus))))
    spikes = {}
    for kind, found in (verdict.spikes or {}).items():
        if found.peak_mm and found.threshold:
            z = spike_response(person, kind, found)
            title = "z of the response" if found.sign > 0 else "z of the deactivation"
            stem = f"label-{as_label(kind)}_desc-spikes"
            spikes[kind] = drawn(stem, z, found.peak_mm, title, found.threshold)
    return DrawnPerson(verdict, foci, spikes)
