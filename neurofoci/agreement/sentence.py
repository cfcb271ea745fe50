"""One sentence on where a person's findings agree, and where they do not."""

from collections.abc import Iterable, Sequence

from neurofoci.agreement.pairs import agreement_of
from neurofoci.agreement.records import Agreement, NumberedFinding, Pair, SourceSummary
from neurofoci.wording import counted, listing

_MOST_GROUPS, _MOST_NAMED, _MOST_NUMBERS = 3, 2, 4
_SIDES = {"midline": "on the midline", "bilateral": "on both sides"}
_RELATIONS: dict[Agreement | None, str] = {
    "same place": "close by",
    "same lobe": "to the same lobe",
    "same side": "elsewhere on that side",
    "opposite sides": "to the opposite side",
    None: "elsewhere",
}


def summarise(
    findings: Sequence[NumberedFinding],
    pairs: Sequence[Pair],
    groups: Sequence[Sequence[int]],
    sources: Sequence[SourceSummary],
) -> str:
    clauses = _places(findings, pairs, groups) if findings else ["no analysis names a place"]
    if titles := [source.title for source in sources if source.status == "none"]:
        clauses.append(f"{_listed(titles)} {'show' if titles[1:] else 'shows'} nothing")
    if titles := [source.title for source in sources if source.status == "inconclusive"]:
        clauses.append(f"{_listed(titles)} {'are' if titles[1:] else 'is'} inconclusive")
    text = "; ".join(clauses)
    is_a_name = text[1].isupper()  # such as fMRI
    return f"{text[0] if is_a_name else text[0].upper()}{text[1:]}."


def place_of(finding: NumberedFinding) -> str:
    """Such as "the left hippocampus"."""
    side = _SIDES.get(finding.side, f"on the {finding.side}")
    if finding.is_wide:
        return f"a wide area {side}"
    if finding.side in _SIDES:
        return f"the {finding.region} {side}"
    if finding.region.casefold().startswith(finding.side):  # as in a user's atlas
        return f"the {finding.region}"
    return f"the {finding.side} {finding.region}"


def narrowest(findings: Sequence[NumberedFinding], numbers: Iterable[int]) -> NumberedFinding:
    """The finding of a group that says most exactly where the group lies."""
    members = [findings[number - 1] for number in numbers]
    return min(members, key=lambda finding: (finding.side in _SIDES, finding.volume_mm3))


def _places(
    findings: Sequence[NumberedFinding], pairs: Sequence[Pair], groups: Sequence[Sequence[int]]
) -> list[str]:
    if not pairs:
        titles = list(dict.fromkeys(finding.title for finding in findings))
        verb = "name" if titles[1:] else "names"
        places = [f"{place_of(finding)} ({finding.number})" for finding in findings]
        return [f"only {_listed(titles)} {verb} a place: {_listed(_first(places))}"]
    clauses, said = [], set[int]()
    for group in groups[:_MOST_GROUPS]:
        members, anchor = [findings[number - 1] for number in group], narrowest(findings, group)
        unsaid = [member for member in members if member.number not in said]
        clauses.append(f"{_named(members)} agree {_where(members, anchor)}{_wide(unsaid, anchor)}")
        said.update(group)
    rest = [finding for finding in findings if finding.number not in said]
    if len(groups) > 1:
        agreed_sides = {narrowest(findings, group).side for group in groups}
        return clauses + [_beside(alike, agreed_sides) for alike in _by_side(rest)]
    if groups:
        return clauses + _related(rest, narrowest(findings, groups[0]), pairs)
    first = findings[0]
    opening = f"no two sources agree on a place: {_pointing([first], '')}"
    return [opening, *_related(findings[1:], first, pairs)]


def _where(members: Sequence[NumberedFinding], anchor: NumberedFinding) -> str:
    """Findings at one place may lie in neighbouring regions, and the table names those."""
    regions = {member.region for member in members if not member.is_wide}
    return f"{'at or near' if len(regions) > 1 else 'on'} {place_of(anchor)}"


def _beside(findings: Sequence[NumberedFinding], agreed_sides: set[str]) -> str:
    """Findings of one side beside several groups. "The same lobe" would not say as which."""
    is_opposite = len(agreed_sides) == 1 and agreed_sides | {findings[0].side} == {"left", "right"}
    return _pointing(findings, _RELATIONS["opposite sides"] if is_opposite else "")


def _wide(members: Sequence[NumberedFinding], anchor: NumberedFinding) -> str:
    """A wide finding agrees with whatever lies in it, and a bilateral one tells no side."""
    vague = [member for member in members if member.is_wide or member.side == "bilateral"]
    if not (vague := [member for member in vague if member is not anchor]):
        return ""
    parts = [f"({member.number}) covers {place_of(member)}" for member in vague[:_MOST_NAMED]]
    return f", though {_listed(parts)}"


def _related(
    findings: Sequence[NumberedFinding], anchor: NumberedFinding, pairs: Sequence[Pair]
) -> list[str]:
    """A clause for each way in which the findings lie to the `anchor`."""
    known = {frozenset(pair.findings): pair.agreement for pair in pairs}
    by_relation: dict[Agreement | None, list[NumberedFinding]] = {key: [] for key in _RELATIONS}
    for finding in findings:
        numbers = frozenset({finding.number, anchor.number})  # one source's own have no pair
        by_relation[known.get(numbers, agreement_of(finding, anchor, False))].append(finding)
    return [_pointing(alike, _RELATIONS[key]) for key, alike in by_relation.items() if alike]


def _by_side(findings: Sequence[NumberedFinding]) -> list[list[NumberedFinding]]:
    sides = dict.fromkeys(finding.side for finding in findings)
    return [[finding for finding in findings if finding.side == side] for side in sides]


def _pointing(findings: Sequence[NumberedFinding], relation: str) -> str:
    verb = "points" if len({finding.title for finding in findings}) == 1 else "point"
    places = _listed(_first(list(dict.fromkeys(map(place_of, findings)))))
    return f"{_named(findings)} {verb} {f'{relation}, ' if relation else ''}to {places}"


def _named(findings: Sequence[NumberedFinding]) -> str:
    """Such as "fMRI (1, 2) and FDG PET (3)"."""
    numbers: dict[str, list[str]] = {}
    for finding in findings:
        numbers.setdefault(finding.title, []).append(str(finding.number))
    return _listed([f"{title} ({listing(own, _MOST_NUMBERS)})" for title, own in numbers.items()])


def _first(places: list[str]) -> list[str]:
    n_more = len(places) - _MOST_NAMED
    return [*places[:_MOST_NAMED], counted(n_more, "more place")] if n_more > 0 else places


def _listed(parts: Sequence[str]) -> str:
    *first, last = parts
    return f"{', '.join(first)} and {last}" if first else last
