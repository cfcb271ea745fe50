"""The sentences that a verdict is made of."""

from collections.abc import Sequence
from typing import Any

from neurofoci.focus.preparation.coverage import unseen_parts

_SIDES = {"midline": "on the midline", "bilateral": "on both sides"}
_MOST_FOCI = 4  # in a sentence; the list of foci has them all

Finding = dict[str, Any]


def place(focus: Finding) -> str:
    side = _SIDES.get(focus["side"], f"on the {focus['side']}")
    peak = ", ".join(f"{round(value)}" for value in focus["peak_mm"])
    return f"{side} ({focus['region']}, peak at {peak} mm)"


def kind(focus: Finding) -> str:
    return "deactivation" if focus["polarity"] == "negative" else "focus"


def several_foci(foci: Sequence[Finding], links: Sequence[Finding]) -> str:
    places = [
        f"({number}) {'a deactivation ' * (kind(focus) != 'focus')}{place(focus)}"
        for number, focus in enumerate(foci[:_MOST_FOCI], 1)
    ]
    if len(foci) > _MOST_FOCI:
        places.append(f"{len(foci) - _MOST_FOCI} more")
    links = [link for link in links if max(link["foci"]) <= _MOST_FOCI]
    relations = [_relation(link) for link in links if link["firing"] != "independent"]
    if len(relations) < len(links):
        relations.append(f"{'Otherwise they' if relations else 'They'} fire independently.")
    return " ".join(
        [f"There are {len(foci)} possible epileptic foci: {listed(places)}.", *relations]
    )


def other_side(verdict: Finding) -> str:
    """A verdict for one hemisphere must not hide that the other came close to the threshold."""
    sides = {focus["side"] for focus in verdict["foci"]}
    for one in verdict["near_threshold"]:
        if len(sides) == 1 and sides | {one["side"]} == {"left", "right"}:
            return f"A weaker candidate, just under the threshold, lies {place(one)}."
    return ""


def outcome(verdict: Finding) -> str:
    """What a verdict's `status` and `foci` come to, as the object of "found"."""
    if not (foci := verdict["foci"]):
        return "no focus" if verdict["status"] == "none" else "the data inconclusive"
    return listed([f"a possible {kind(focus)} {place(focus)}" for focus in foci])


def reader(verdict: Finding, is_named: bool) -> str:
    """That a reader decided, unless that `is_named` already, and what the method had said."""
    if not verdict.get("automatic"):
        return ""
    if (before := outcome(verdict["automatic"])) == outcome(verdict):
        return "A reader changed some verdicts, and the method alone gives the same result."
    decided = "" if is_named else "This follows a reader's decision."
    return joined(decided, f"The method alone found {before}.")


def bilateral(patterns: Sequence[Finding]) -> str:
    if not patterns:
        return ""
    return (
        "A generalised, bilateral pattern of events is not counted as a focus: generalised "
        "discharges give one, and so can a task."
    )


def unseen(coverage: dict[str, float]) -> str:
    parts = [f"the {name} ({coverage[name]:.0%} covered)" for name in unseen_parts(coverage)]
    return f"Not seen, and so not ruled out: {listed(parts)}." if parts else ""


def spikes(name: str, found: Finding) -> str:
    if found["status"] == "inconclusive":
        return f"No usable run has an event of the type {name}."
    if found["status"] == "none":
        return f"No response to {name} is significant."
    response = "deactivation" if found["polarity"] == "negative" else "response"
    agreement = {True: ", and the blind verdict agrees", False: ", but the blind verdict differs"}
    return f"The {response} to {name} lies {place(found)}{agreement.get(found['agrees'], '')}."


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def joined(*sentences: str) -> str:
    return " ".join(filter(None, sentences))


def _relation(link: Finding) -> str:
    first, second = link["foci"]
    if link["firing"] == "unclear":
        return f"It is unclear whether ({first}) and ({second}) fire together."
    lead = f"({link['leader']}) leads by about {link['lag_s']:g} s" if link["leader"] else ""
    return f"({first}) and ({second}) fire together, and {lead or 'neither clearly leads'}."
