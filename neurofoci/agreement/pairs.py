"""How two findings lie to each other."""

from dataclasses import dataclass
from math import dist

import numpy as np

from neurofoci.agreement.records import Agreement, NumberedFinding, Outlined, Pair, Source
from neurofoci.findings import SAME_PLACE_MM

# A focus lies at the rim of a lesion, and anywhere in a wide area of low uptake.
NEAR_OUTLINE_MM = 10.0


@dataclass(frozen=True, eq=False)
class Entry:
    finding: NumberedFinding
    place: Outlined
    source: Source


def pair_of(first: Entry, second: Entry) -> Pair:
    smaller, larger = sorted([first.place, second.place], key=lambda p: p.outline.volume_mm3)
    distance_mm = dist(first.finding.peak_mm, second.finding.peak_mm)
    to_outline_mm = larger.outline.distance_mm(np.array([smaller.finding.peak_mm]))
    is_one_place = distance_mm <= SAME_PLACE_MM or to_outline_mm <= NEAR_OUTLINE_MM
    if first.finding.source == "focus" and second.place.at_focus is not None:
        is_one_place = second.place.at_focus == first.finding.number
    return Pair(
        findings=(first.finding.number, second.finding.number),
        sources=(first.finding.source, second.finding.source),
        distance_mm=round(distance_mm, 1),
        gap_mm=round(larger.outline.distance_mm(smaller.outline.points_mm), 1),
        overlap=round(smaller.outline.share_in(larger.outline), 3),
        agreement=agreement_of(first.finding, second.finding, is_one_place),
    )


def agreement_of(
    first: NumberedFinding, second: NumberedFinding, is_one_place: bool
) -> Agreement | None:
    """The side comes first: two medial findings can be close and in different hemispheres."""
    sides = {first.side, second.side}
    if sides == {"left", "right"}:
        return "opposite sides"
    if is_one_place:
        return "same place"
    if first.lobe and first.lobe == second.lobe:
        return "same lobe"
    return "same side" if sides in ({"left"}, {"right"}) else None
