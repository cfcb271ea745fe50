"""One scan for each person, or two for a change."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from bids_app.engine.terminal import counted, listing
from bids_app.inputs.discovery import Finder
from bids_app.inputs.people import People
from bids_app.inputs.scan import Scan
from bids_app.inputs.tracers import of_tracers
from bids_app.inputs.variants import best_version, grouped, version, visit
from bids_app.options.settings import Settings
from neurofoci.cohort.acquisition.steps import tracer_of
from neurofoci.errors import InputError, NothingSelectedError, UsageError
from neurofoci.kinds import kind_named


@dataclass(frozen=True)
class CohortScans:
    """The scans of one modality.

    Attributes
    ----------
    by_person : each person's scan in each of their sessions.
    unused : for each other person who has an image of this kind, why it cannot be used.
    had_rivals : the scans that were chosen among several versions.
    """

    by_person: dict[str, dict[str, Scan]]
    unused: dict[str, str] = field(default_factory=dict)
    had_rivals: frozenset[Scan] = frozenset()

    def analysed(
        self, people: People, change: Sequence[str] | None, others: "Sequence[CohortScans]" = ()
    ) -> dict[str, tuple[Scan, ...]]:
        """Each person's first scan; or for a change, both scans of those who have both.

        For a joint model, it is the first of a session that the `others` have too, if there is one.
        """
        if change:
            return self._pairs(change)
        chosen: dict[str, tuple[Scan, ...]] = {}
        for person, by_session in self.by_person.items():
            sessions = set(by_session)
            shared = sessions.intersection(*(other.by_person.get(person, ()) for other in others))
            chosen[person] = (by_session[people.first_session(person, shared or sessions)],)
        return chosen

    def _pairs(self, change: Sequence[str]) -> dict[str, tuple[Scan, ...]]:
        if change[0] == change[1]:
            raise UsageError(f"--change needs two different sessions, not {change[0]} twice.")
        pairs = {
            person: tuple(by_session[session] for session in change)
            for person, by_session in self.by_person.items()
            if set(change) <= set(by_session)
        }
        if not pairs:
            sessions = {session for by_session in self.by_person.values() for session in by_session}
            raise NothingSelectedError(
                f"Nobody has a scan in both {' and '.join(change)}. The sessions are: "
                f"{listing(sorted(sessions - {''})) or 'none'}."
            )
        return pairs

    def version_notes(self, scans: Sequence[Scan]) -> list[str]:
        if not (chosen := [scan for scan in scans if scan in self.had_rivals]):
            return []
        return [
            f"Of several versions of {counted(len(chosen), 'scan')}, those like "
            f"{chosen[0].path.name} are analysed. --bids-filter-file chooses others."
        ]


def cohort_scans(modality: str, finder: Finder, people: People, settings: Settings) -> CohortScans:
    """In each session, a person's first run of the version that most people have."""
    scans, unused = finder.scans(modality), finder.why_unused(modality)
    if kind_named(modality).has_tracer:
        unused |= {
            s.participant_id: f"the image is not of a --tracer-label: {s.path.name}" for s in scans
        }
        scans = _one_tracer(of_tracers(scans, finder, settings.inputs.tracers), finder)
    people.adopt_spelling({*unused, *(scan.participant_id for scan in scans)})
    visits, change = grouped(scans, visit), settings.study.change
    counts, had_rivals = _version_counts(visits, change), set()
    by_person: dict[str, dict[str, Scan]] = defaultdict(dict)
    for versions in visits:
        best = versions[0]
        if len(versions) > 1:
            described = [_with_sidecars(scan, finder) for scan in versions]
            best = versions[versions.index(best_version(described, counts, bool(change)))]
            if len(set(map(version, versions))) > 1 or best != versions[0]:
                had_rivals.add(best)
        person, session = visit(best)
        by_person[person][session] = best
    unused = {person: why for person, why in unused.items() if person not in by_person}
    return CohortScans(dict(by_person), unused, frozenset(had_rivals))


def _version_counts(visits: list[list[Scan]], change: Sequence[str] | None) -> Counter[str]:
    """How many visits have each version. For a change, only those of people with both count."""
    known = {visit(versions[0]) for versions in visits}
    return Counter(
        name
        for versions in visits
        if all((versions[0].participant_id, session) in known for session in change or ())
        for name in set(map(version, versions))
    )


def _with_sidecars(scan: Scan, finder: Finder) -> Scan:
    """A fault in them is reported later, and only if this scan is the one analysed."""
    with suppress(InputError):
        return finder.with_metadata(scan)
    return scan


def _one_tracer(scans: list[Scan], finder: Finder) -> list[Scan]:
    if len(found := sorted({tracer_of(finder.with_metadata(scan)) for scan in scans})) > 1:
        raise UsageError(
            f"The PET scans have several tracers: {listing(found)}. Choose one with --tracer-label."
        )
    return scans
