"""A person's verdict from all their runs, drawn: each focus, and the response to known spikes."""

from dataclasses import dataclass, field
from functools import cache, partial

from bids_app.focus.report import charts
from bids_app.focus.report.pictures import map_picture, own_picture, spike_response, warped_anatomy
from bids_app.focus.results import files
from bids_app.focus.results.people import PersonResult
from bids_app.inputs.names import as_label
from bids_app.preprocess.results import Registration
from bids_app.reports.page import Figure, Page
from neurofoci.focus.verdicts.focus_maps import MAX_FOCUS_MAPS
from neurofoci.focus.verdicts.records import PersonVerdict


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
    anatomy = cache(partial(warped_anatomy, person.best_run, registrations))
    foci = []
    for number, focus in enumerate(verdict.foci[:MAX_FOCUS_MAPS], 1):
        title, native = f"z of focus {number}", person.native_map(number)
        picture = native and own_picture(page.output_dir, native, focus, title)
        picture = picture or map_picture(person.z_map(number), focus.peak_mm, title, anatomy())
        figure = page.picture(f"{page.name}_desc-pooled{number}", picture.png, title)
        responses = page.charts(f"{page.name}_focus-{number}", charts.responses(focus))
        foci.append(DrawnMap(figure, picture.under, responses))
    spikes = {}
    for kind, found in (verdict.spikes or {}).items():
        if (place := found.finding) and (low := found.threshold):
            title = "z of the response" if found.sign > 0 else "z of the deactivation"
            native = person.native_path(files.spike_map(as_label(kind)))
            picture = own_picture(page.output_dir, native, place, title, low, found.sign)
            if not picture:
                z = spike_response(person, kind, found)
                picture = map_picture(z, place.peak_mm, title, anatomy(), low)
            stem = f"{page.name}_label-{as_label(kind)}_desc-spikes"
            spikes[kind] = DrawnMap(page.picture(stem, picture.png, title), picture.under)
    return DrawnPerson(verdict, foci, spikes)


def focus_numbers(verdict: PersonVerdict, run_name: str) -> dict[int, list[int]]:
    """For each component of a run that shows any, the numbers of the person's foci."""
    numbers: dict[int, list[int]] = {}
    for number, focus in enumerate(verdict.foci, 1):
        for evidence in (evidence for evidence in focus.runs if evidence.run == run_name):
            for component in evidence.components:
                numbers.setdefault(component, []).append(number)
    return numbers
