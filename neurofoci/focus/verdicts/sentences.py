"""The sentences that a verdict is made of."""

from collections.abc import Mapping, Sequence

from neurofoci.focus.preparation.coverage import unseen_parts
from neurofoci.focus.verdicts.records import (
    AutomaticVerdict,
    BilateralPattern,
    ComparedSpikeVerdict,
    FocusFinding,
    Link,
    PersonVerdict,
    RunVerdict,
    ScoredPlace,
    SpikeVerdict,
    Spread,
    TaskResponse,
)

_SIDES = {"midline": "on the midline", "bilateral": "on both sides"}
_MOST_FOCI = 4  # in a sentence; the list of foci has them all


def place(found: ScoredPlace | Spread | SpikeVerdict) -> str:
    side = _SIDES.get(str(found.side), f"on the {found.side}")
    return f"{side} ({found.region}, peak at {_point(found.peak_mm or ())})"


def with_t1w_peak(summary: str, peak_mm: Sequence[float], peak_t1w_mm: Sequence[float]) -> str:
    """Wherever the summary names this peak, it then gives it in the person's T1w too."""
    named = f"peak at {_point(peak_mm)}"
    return summary.replace(f"{named})", f"{named}, or {_point(peak_t1w_mm)} in the T1w)")


def _point(point_mm: Sequence[float]) -> str:
    return ", ".join(f"{round(value)}" for value in point_mm) + " mm"


def kind(focus: ScoredPlace) -> str:
    return "deactivation" if focus.polarity == "negative" else "focus"


def several_foci(
    foci: Sequence[ScoredPlace], links: Sequence[Link], are_numbered: bool = False
) -> str:
    """Only a person's foci `are_numbered`. A run's order may differ, so its foci go by place."""
    places, names = [], _names(foci, are_numbered)
    for name, focus in zip(names, foci[:_MOST_FOCI], strict=False):
        what = "a deactivation" if focus.polarity == "negative" else "" if are_numbered else "one"
        places.append(joined(name if are_numbered else "", what, place(focus)))
    if len(foci) > _MOST_FOCI:
        places.append(f"{len(foci) - _MOST_FOCI} more")
    links = [link for link in links if max(link.foci) <= _MOST_FOCI]
    relations = [_relation(link, names) for link in links if link.firing != "independent"]
    if len(relations) < len(links):
        relations.append(f"{'Otherwise they' if relations else 'They'} fire independently.")
    return joined(f"There are {len(foci)} possible epileptic foci: {listed(places)}.", *relations)


def spread(foci: Sequence[FocusFinding], are_numbered: bool = False) -> str:
    parts = []
    for name, focus in zip(_names(foci, are_numbered), foci[:_MOST_FOCI], strict=False):
        if focus.spread:
            subject = _opening(name) if len(foci) > 1 else "It"
            size = _percent(focus.percent_signal_change, " responds by {} to an event, and")
            places = listed([_spread_place(other) for other in focus.spread])
            parts.append(f"{subject}{size} has spread, which is not a further focus: {places}.")
    return joined(*parts)


def _names(foci: Sequence[ScoredPlace], are_numbered: bool) -> list[str]:
    if are_numbered:
        return [f"({number})" for number in range(1, len(foci) + 1)]
    return [f"the one in the {focus.side} {focus.region}" for focus in foci]


def _opening(text: str) -> str:
    return text[0].upper() + text[1:]


def _spread_place(other: Spread) -> str:
    what = "a deactivation" if other.polarity == "negative" else "a weaker response"
    lead = f", {-other.lag_s:g} s earlier" if other.lag_s < 0 else ""
    return f"{what}{_percent(other.percent_signal_change, ' of {}')} {place(other)}{lead}"


def _percent(value: float | None, phrase: str) -> str:
    return "" if value is None else phrase.format(f"{value:.1f}%")


def task(responses: Sequence[TaskResponse]) -> str:
    if not responses:
        return ""
    conditions = responses[0].conditions
    names = listed(conditions) if len(conditions) <= _MOST_FOCI else f"{len(conditions)} conditions"
    return (
        f"A response {place(responses[0])} follows the task in events.tsv ({names}), so it is not "
        "counted. If those rows mark discharges, name them with --spikes."
    )


def other_side(verdict: RunVerdict | PersonVerdict) -> str:
    """A verdict for one hemisphere must not hide that the other came close to the threshold."""
    sides = {focus.side for focus in verdict.foci}
    for candidate in verdict.near_threshold:
        if len(sides) == 1 and sides | {candidate.side} == {"left", "right"}:
            return f"A weaker candidate, just under the threshold, lies {place(candidate)}."
    return ""


def outcome(verdict: RunVerdict | PersonVerdict | AutomaticVerdict) -> str:
    """What a verdict comes to, as the object of "found"."""
    if not verdict.foci:
        return "no focus" if verdict.status == "none" else "the data inconclusive"
    return listed([f"a possible {kind(focus)} {place(focus)}" for focus in verdict.foci])


def reader(verdict: RunVerdict | PersonVerdict, is_named: bool) -> str:
    """That a reader decided, unless that `is_named` already, and what the method had said."""
    if not verdict.automatic:
        return ""
    before = outcome(verdict.automatic)
    if before == outcome(verdict):
        return "A reader changed some verdicts, and the method alone gives the same result."
    decided = "" if is_named else "This follows a reader's decision."
    return joined(decided, f"The method alone found {before}.")


def bilateral(patterns: Sequence[BilateralPattern]) -> str:
    if not patterns:
        return ""
    regions = list(dict.fromkeys(pattern.region for pattern in patterns if pattern.region))
    if regions:
        return (
            f"A bilateral pattern of events ({listed(regions[:_MOST_FOCI])}, on both sides) is not "
            "counted as a focus: two foci that fire together give one, and so can generalised "
            "discharges or a task."
        )
    return (
        "A generalised, bilateral pattern of events is not counted as a focus: generalised "
        "discharges give one, and so can a task."
    )


def unseen(coverage: dict[str, float]) -> str:
    parts = [f"the {name} ({coverage[name]:.0%} covered)" for name in unseen_parts(coverage)]
    return f"Not seen, and so not ruled out: {listed(parts)}." if parts else ""


def spikes(responses: Mapping[str, ComparedSpikeVerdict]) -> str:
    if responses and not any(found.has_times for found in responses.values()):
        return "No spike times were given."
    return joined(*(_response(name, found) for name, found in responses.items()))


def _response(name: str, found: ComparedSpikeVerdict) -> str:
    if not found.has_times:
        return f"No times were given for {name}."
    doubt = f"Check that the times of {name} count from the first volume: {found.clock_doubt}."
    if found.status == "inconclusive" and found.clock_doubt:
        return f"Nothing can be said of the response to {name}. {doubt}"
    if found.status == "inconclusive":
        return f"No usable run has an event of the type {name}."
    if found.status == "none":
        return f"No response to {name} is significant."
    response = "deactivation" if found.polarity == "negative" else "response"
    agreement = "and the blind verdict agrees" if found.agrees else "but the blind verdict differs"
    sentence = f"The {response} to {name} lies {place(found)}, {agreement}."
    return joined(sentence, _reader_beside(found), doubt if found.clock_doubt else "")


def _reader_beside(found: ComparedSpikeVerdict) -> str:
    """The blind verdict is the method's, so a reader's departure from it is told apart."""
    if found.agrees and not found.focus:
        return "A reader rejected that focus."
    if found.focus and not found.agrees:
        return "The focus that follows the reader's verdicts lies there."
    return ""


def listed(parts: Sequence[str]) -> str:
    *first, last = parts
    return f"{', '.join(first)} and {last}" if first else last


def joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _relation(link: Link, names: Sequence[str]) -> str:
    first, second = (names[number - 1] for number in link.foci)
    if link.firing == "unclear":
        return f"It is unclear whether {first} and {second} fire together."
    lead = "neither clearly leads"
    if link.leader:
        lead = f"{names[link.leader - 1]} leads by about {link.lag_s:g} s"
    return f"{_opening(first)} and {second} fire together, and {lead}."
