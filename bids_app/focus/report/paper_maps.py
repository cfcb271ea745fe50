"""A person's foci, and their responses to marked spikes, for the figures of a paper."""

from collections.abc import Iterator

import numpy as np

from bids_app.focus.report.pictures import above, spike_response, warped_anatomy
from bids_app.focus.results import files
from bids_app.focus.results.people import PersonResult
from bids_app.inputs.names import as_label
from bids_app.preprocess.results import read_registrations
from bids_app.reports.paper import PaperMap
from neurofoci.focus.maps import Z_THRESHOLD
from neurofoci.focus.verdicts import sentences
from neurofoci.focus.verdicts.focus_maps import MAX_FOCUS_MAPS
from neurofoci.focus.verdicts.records import ScoredPlace, SpikeVerdict
from neurofoci.imaging.grid import Volume

_CAUTION = "The method has not been validated on patients."


def person_maps(person: PersonResult) -> Iterator[PaperMap]:
    name, verdict = person.participant_id, person.verdict
    registrations = read_registrations(person.stem.parents[1], name)
    anatomy = warped_anatomy(person.best_run, registrations)
    sources = [person.path(files.POOLED), *(run.path(files.VERDICT) for run in person.runs)]

    def shown(
        label: str, title: str, z: Volume, low: float, found: ScoredPlace | SpikeVerdict, note: str
    ) -> PaperMap:
        kept = Volume(np.where(z.data > low, z.data, 0), z.grid)
        peaks = {f"{str(found.side).capitalize()}, {found.region}": found.peak_mm or ()}
        overlay, note = above(kept, "z", low), sentences.joined(note, _CAUTION)
        stem = f"{name}_{label}"
        return PaperMap(name, stem, f"{name}: {title}", overlay, peaks, sources, note, anatomy)

    reader = sentences.reader(verdict, is_named=False)
    for number, focus in enumerate(verdict.foci[:MAX_FOCUS_MAPS], 1):
        title = f"possible epileptic {sentences.kind(focus)}"
        if len(verdict.foci) > 1:
            title += f" {number} of {len(verdict.foci)}"
        yield shown(f"focus-{number}", title, person.z_map(number), Z_THRESHOLD, focus, reader)
    for kind, found in (verdict.spikes or {}).items():
        if found.status == "focus" and found.threshold:
            title = f"{'response' if found.sign > 0 else 'deactivation'} after {kind} events"
            z, note = spike_response(person, kind, found), "The family-wise error is 5%."
            yield shown(f"label-{as_label(kind)}", title, z, found.threshold, found, note)
