"""A person's findings, numbered once and compared in pairs."""

from collections.abc import Sequence
from dataclasses import fields
from functools import cache
from itertools import combinations

from neurofoci.agreement.pairs import Entry, pair_of
from neurofoci.agreement.records import (
    Comparison,
    NumberedFinding,
    Outlined,
    Pair,
    Source,
    SourceSummary,
)
from neurofoci.agreement.sentence import summarise
from neurofoci.findings import Finding
from neurofoci.imaging.atlas import UNLABELLED, Atlas, default_structures, load_atlas


def compare(sources: Sequence[Source]) -> Comparison:
    """Findings are numbered in the order of the `sources`, so give the foci first."""
    listed = [(place, source) for source in sources for place in source.places]
    entries = [
        Entry(_numbered(number, place, source), place, source)
        for number, (place, source) in enumerate(listed, 1)
    ]
    pairs = [pair_of(a, b) for a, b in combinations(entries, 2) if a.source.kind != b.source.kind]
    findings = [entry.finding for entry in entries]
    summaries = [
        SourceSummary(
            source=source.name,
            title=source.title,
            status=source.status,
            findings=[entry.finding.number for entry in entries if entry.source is source],
        )
        for source in sources
    ]
    groups = _groups(findings, pairs)
    summary = summarise(findings, pairs, groups, summaries)
    return Comparison(
        summary=summary, findings=findings, pairs=pairs, groups=groups, sources=summaries
    )


def _numbered(number: int, place: Outlined, source: Source) -> NumberedFinding:
    shared = {field.name: getattr(place.finding, field.name) for field in fields(Finding)}
    lobe = _lobe_of_region().get(place.finding.region) or _main_lobe(place)
    return NumberedFinding(
        **shared, number=number, title=source.title, lobe=lobe, caveat=place.caveat
    )


def _main_lobe(place: Outlined) -> str | None:
    """For a region of another atlas, or one that belongs to no lobe."""
    lobes = Atlas(load_atlas().labels, default_structures()["lobe"].dropna().to_dict())
    return next(
        (name for name in lobes.shares(place.outline.points_mm) if name != UNLABELLED), None
    )


@cache
def _lobe_of_region() -> dict[str, str]:
    return default_structures().set_index("name")["lobe"].dropna().to_dict()


def _groups(findings: list[NumberedFinding], pairs: list[Pair]) -> list[list[int]]:
    """Within a group, every two findings lie at one place. So a wide finding, which may be in
    several groups, joins no distant ones."""
    together = {frozenset(pair.findings) for pair in pairs if pair.agreement == "same place"}
    grown = []
    for seed in sorted(together, key=sorted):
        group = set(seed)
        for finding in findings:
            if all({finding.number, member} in together for member in group):
                group.add(finding.number)
        grown.append(sorted(group))
    groups: list[list[int]] = []
    for members in sorted(grown, key=lambda members: (-len(members), members)):
        if not set(members) <= {number for group in groups for number in group}:
            groups.append(members)
    return groups
