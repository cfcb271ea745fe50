"""One search for stable voxels: a set of places, a response, and its permutations.

A place's statistic is its correlation with the response, in standard errors. Its λ is the highest
threshold that a share `PI` of the half-samples still pass.
"""

import math
from dataclasses import dataclass

import numpy as np

from neurofoci.imaging.grid import Array
from neurofoci.regions.design import Design, Stream
from neurofoci.regions.stability import N_RESAMPLES, PI

_RANK = N_RESAMPLES - math.ceil(PI * N_RESAMPLES)  # of λ among the half-samples, from the lowest
_PAIRS_AT_ONCE = 2048


def draw_halves(design: Design, seed: int) -> Array:
    """±1 for the two halves of each pair: (people, pairs). A family stays together."""
    n_families = design.families.max() + 1
    signs = np.tile(np.resize(np.array([1, -1], np.float32), n_families), (N_RESAMPLES // 2, 1))
    return Stream.RESAMPLES.generator(seed).permuted(signs, axis=1).T[design.families]


@dataclass(frozen=True, eq=False)
class Search:
    """Statistics of places whose values are residuals of unit norm, a row per place.

    Attributes
    ----------
    responses : (1 + permutations, people), of unit norm, with the real one first.
    gains : for each response, from a correlation to standard errors; 0 where it is not searched.
    halves : from `draw_halves`.
    largest : for each response, the highest λ of the places seen so far. It is exact for those
        above their median, which are all that a p-value under 0.5 needs.
    """

    responses: Array
    gains: Array
    halves: Array
    largest: Array

    def deviations(self, values: Array, responses: Array) -> Array:
        """How far the correlation of each half-sample lies from the whole's: (places, pairs).

        To first order it is the signed sum of each person's part in it. The other half of the
        pair lies as far on the other side.
        """
        r = np.vecdot(values, responses)[:, None]
        return ((values - r * responses) * responses) @ self.halves

    def in_halves(self, values: Array, sizes: Array, scales: Array) -> Array:
        """The real response's statistic in each half-sample, in rising order: (places, halves)."""
        moves = self.deviations(values, self.responses[0]) * scales[:, None]
        return sizes[:, None] + np.sort(np.hstack([moves, -moves]), axis=1)

    def see(self, values: Array, sizes: Array, spreads: Array | None = None) -> None:
        """Raise `largest` by these places, whose absolute correlations are `sizes`.

        Both `sizes` and the `spreads` that they were divided by are (places, responses). A
        place's λ is never above its statistic, so only the few that could set a record are
        resampled.
        """
        highest = sizes.max(axis=0) * self.gains
        floor = np.median(self.largest)
        hopeful = np.flatnonzero(highest > np.maximum(self.largest, floor))
        own = sizes[:, hopeful] * self.gains[hopeful]
        self._resample(values, spreads, own.argmax(axis=0), hopeful, highest[hopeful])
        places, columns = np.nonzero(
            own > np.maximum(self.largest[hopeful], np.median(self.largest))
        )
        self._resample(values, spreads, places, hopeful[columns], own[places, columns])

    def _resample(
        self, values: Array, spreads: Array | None, places: Array, numbers: Array, sizes: Array
    ) -> None:
        for start in range(0, len(places), _PAIRS_AT_ONCE):
            part = slice(start, start + _PAIRS_AT_ONCE)
            place, number = places[part], numbers[part]
            moves = np.sort(np.abs(self.deviations(values[place], self.responses[number])), axis=1)
            scales = self.gains[number] / (1 if spreads is None else spreads[place, number])
            np.maximum.at(self.largest, number, sizes[part] - scales * moves[:, -1 - _RANK])


def stable_thresholds(in_halves: Array) -> Array:
    """Each place's λ, from `Search.in_halves`."""
    return in_halves[:, _RANK]
