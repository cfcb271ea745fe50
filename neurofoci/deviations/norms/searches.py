"""The searches that one person goes through, and the evidence that each has at each place."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from neurofoci.deviations.expectations import SIGNS, Expectation
from neurofoci.deviations.measuring.measurer import Measurer
from neurofoci.deviations.measuring.places import LAYERS, Layer, Places
from neurofoci.findings import Direction
from neurofoci.imaging.grid import Array

# Of the part of alpha that the targets leave: for a layer's own values, and for its asymmetry.
_SHARES = {"fine": (0.2, 0.07), "wide": (0.35, 0.2), "regions": (0.1, 0.08)}
SMALL_PLACES = ("fine", "regions")
_UNUSUAL_SHARE = 0.25  # of the usual direction's
_LEAD = 1.0  # in standard deviations: an asymmetry is more often a change in the usual direction
_FAR_CLEARER = 2.0  # in standard deviations
_FENCE = 2.0  # in interquartile ranges
_MEDIAN_SIZE = 0.675  # of a standard normal value
_SAMPLED_PLACES = 2000


@dataclass(frozen=True)
class Search:
    layer: Layer
    is_asymmetry: bool
    direction: Direction

    def share(self, expectation: Expectation) -> float:
        """Of alpha, in proportion to the other searches'."""
        for_targets = expectation.target_share, expectation.target_asymmetry_share
        is_unusual = expectation.usual not in (None, self.direction)
        if self.layer == "targets":
            return 0.0 if is_unusual else for_targets[self.is_asymmetry]
        share = (1 - sum(for_targets)) * _SHARES[self.layer][self.is_asymmetry]
        return share * _UNUSUAL_SHARE if is_unusual else share


SEARCHES = tuple(
    Search(layer, is_asymmetry, direction)
    for layer in LAYERS
    for is_asymmetry in (False, True)
    for direction in SIGNS
)


@dataclass(frozen=True, eq=False)
class Profile:
    """One person against the controls. Each array has an entry for each place, NaN for no data.

    Attributes
    ----------
    observed, expected : the scaled ratios to the typical image.
    asymmetry_t : of the place less its mirror image.
    mirror_t : the mirror image's own t.
    divisor, level_t : one number each, for what the image was divided by.
    """

    observed: Array
    expected: Array
    t: Array
    asymmetry_t: Array
    mirror_t: Array
    divisor: float
    level_t: float

    @classmethod
    def of(cls, measurer: Measurer, measures: Array, expected: Array, t: Array) -> Self:
        place_t, pair_t, level_t = measurer.split(t)
        left, right = measurer.places.pairs
        asymmetry_t, mirror_t = np.full((2, len(place_t)), np.nan, np.float32)
        asymmetry_t[left], asymmetry_t[right] = pair_t, -pair_t
        mirror_t[left], mirror_t[right] = place_t[right], place_t[left]
        observed, _, log_divisor = measurer.split(measures)
        expected = measurer.split(expected)[0]
        divisor = float(np.exp(log_divisor))
        return cls(observed, expected, place_t, asymmetry_t, mirror_t, divisor, float(level_t))

    @cached_property
    def change(self) -> Array:
        """From the expected value, as a share of it. For a map that is above zero."""
        return self.observed / np.maximum(self.expected, 1e-30) - 1


def evidence_of(profile: Profile, measurer: Measurer) -> list[Array]:
    """For each of `SEARCHES`, a t for each of its places: 0 unless it speaks for the search."""
    places, expectation = measurer.places, measurer.expectation
    is_open = dict.fromkeys(SIGNS.values(), places.is_searched)
    if expectation.scaling == "spared":
        stands_out = _stands_out(profile, places.layers["wide"], -expectation.sign)
        is_open[-expectation.sign] = places.is_searched & stands_out
    lead = _LEAD * SIGNS[expectation.usual] if expectation.usual else 0
    may_mirror = {sign: _may_mirror(profile, places, sign) for sign in SIGNS.values()}
    found = {}
    for layer, part in places.layers.items():
        for is_asymmetry in (False, True):
            t = (profile.asymmetry_t if is_asymmetry else profile.t)[part]
            if layer in SMALL_PLACES:
                # A noisy image or an unusual anatomy makes small places stray all over the brain.
                t = t / max(1.0, dispersion(t))
            for direction, sign in SIGNS.items():
                counts = is_open[sign][part] & (sign * t > 0)
                if is_asymmetry:  # it belongs to the side that lies further from its own norm
                    counts &= sign * (profile.t[part] + profile.mirror_t[part] + lead) > 0
                    counts &= ~may_mirror[sign][part]
                found[Search(layer, is_asymmetry, direction)] = np.where(counts, sign * t, 0)
    return [found[search] for search in SEARCHES]


def maxima_of(evidence: list[Array]) -> Array:
    return np.array([t.max(initial=0) for t in evidence])


def _stands_out(profile: Profile, wide: slice, sign: int) -> Array:
    """Whether each place lies beyond the rest of this brain, whatever its level is taken to be.

    Under a wide and gradual loss no level is sure, and the tissue that is spared most must not
    pass for a rise.
    """
    change = sign * profile.change
    first, third = np.nanquantile(change[wide], [0.25, 0.75])
    return change > third + _FENCE * (third - first)


def _may_mirror(profile: Profile, places: Places, sign: int) -> Array:
    """Whether each place's asymmetry may come from a far clearer change, of the opposite sign,
    in the other hemisphere. At the rim of such a change, the two places alone cannot tell.

    Only wide cells count here: healthy people have extreme small ones. A target is a whole
    structure, whose own two sides tell.
    """
    t = np.nan_to_num(sign * profile.t[places.layers["wide"]])
    hemispheres = [t[places.wide.sides == side] for side in (-1, 1)]
    may_mirror = np.zeros(len(places), bool)
    for paired, own, other in zip(places.pairs, hemispheres, hemispheres[::-1], strict=True):
        may_mirror[paired] = -other.min(initial=0) > own.max(initial=0) + _FAR_CLEARER
    may_mirror[places.layers["targets"]] = False
    return may_mirror


def dispersion(t: Array) -> float:
    """A robust standard deviation about zero."""
    sampled = t[:: 1 + len(t) // _SAMPLED_PLACES]
    sizes = np.abs(sampled[np.isfinite(sampled)])
    return float(np.median(sizes)) / _MEDIAN_SIZE if len(sizes) else 1.0
