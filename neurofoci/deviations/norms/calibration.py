"""One error rate for all the searches, taken from the controls' own extremes.

One person's image is far from normally distributed, so no table gives its threshold. Each
search's largest t becomes a score: -log p, on the scale of what healthy people reach in that
search, plus the log of its share of alpha. A person's best score is ranked among the controls'.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from scipy import special

from neurofoci.deviations.expectations import Expectation
from neurofoci.deviations.norms.searches import SEARCHES
from neurofoci.errors import InputError, UsageError
from neurofoci.findings import Direction
from neurofoci.imaging.grid import Array

# Healthy scores have an exponential tail. A plain abnormality lies where one healthy person is
# expected in ten sets of controls. Whoever is left out of the norms adds to the error rate.
_PLAIN_SETS, _MOST_IN_A_SET, _LEAST_TAIL = 10, 100, 1.5
_FEWEST_CONTROLS = 10
_CAPPED_SHARE = 0.03  # of the controls: the highest, who may be sick, do not lengthen a tail
_PRIOR_CONTROLS = 20  # the weight of a normal tail, since few controls measure a poor one
_GRID_OF_T = np.sinh(np.linspace(0, 8, 801))


def controls_needed(alpha: float) -> int:
    """With n controls, the smallest p-value is 1 / (n + 1)."""
    if not 0.001 <= alpha <= 0.5:
        raise UsageError(f"alpha must be from 0.001 to 0.5, not {alpha}.")
    return max(math.ceil(1 / alpha - 1e-9) - 1, _FEWEST_CONTROLS)


def check_enough(n_controls: int, alpha: float) -> None:
    if n_controls >= (needed := controls_needed(alpha)):
        return
    fix = "Add controls."
    if n_controls >= _FEWEST_CONTROLS:
        fix = f"Add controls, or raise --alpha to {math.ceil(1000 / (n_controls + 1)) / 1000:g}."
    raise InputError(
        f"An error rate of {alpha:g} needs at least {needed} controls, and there are only "
        f"{n_controls}. {fix}"
    )


@lru_cache(maxsize=16)
def _surprises(freedom: int) -> Array:
    """A table is many times faster than the function. It keeps rising where p underflows."""
    tails = np.maximum(special.stdtr(freedom, -_GRID_OF_T), 1e-300)
    return -np.log(tails) + 1e-6 * _GRID_OF_T


def surprise(t: Array, freedom: int) -> Array:
    """-log of the one-sided p-value of t ≥ 0."""
    return np.interp(t, _GRID_OF_T, _surprises(freedom))


def t_for(surprises: Array, freedom: int) -> Array:
    """The inverse of `surprise`."""
    return np.interp(surprises, _surprises(freedom), _GRID_OF_T)


def z_of(t: Array, freedom: int) -> Array:
    """The standard normal value with the same centile."""
    grid_of_z = -special.ndtri_exp(-_surprises(freedom))
    return np.sign(t) * np.interp(np.abs(t), _GRID_OF_T, grid_of_z)


@dataclass(frozen=True, eq=False)
class Tails:
    """Above its median, each search's largest surprise has an exponential tail. With normal images
    its length would be 1. Real anatomy makes some far longer, and those must not use up alpha."""

    medians: Array
    lengths: Array
    log_shares: Array

    @classmethod
    def of(cls, ordered: Array, log_shares: Array) -> Self:
        """From (controls, searches), sorted within each search."""
        medians, upper_half = np.median(ordered, axis=0), ordered[-(len(ordered) // 2) :]
        n_capped = max(1, int(_CAPPED_SHARE * len(ordered)))
        excesses = np.minimum(upper_half, ordered[-1 - n_capped]) - medians
        lengths = (excesses.sum(axis=0) + _PRIOR_CONTROLS) / (len(excesses) + _PRIOR_CONTROLS)
        return cls(medians, np.maximum(lengths, 1), log_shares)

    def scores(self, surprises: Array, search: int | slice = slice(None)) -> Array:
        """Of surprises with an entry for each search, or of those of one `search`."""
        return (surprises - self.medians[search]) / self.lengths[search] + self.log_shares[search]

    def surprises(self, score: float) -> Array:
        """What each search needs for this score."""
        return (score - self.log_shares) * self.lengths + self.medians


@dataclass(frozen=True, eq=False)
class Calibration:
    """`tails` take each search's surprise to its score, and `scores` are the controls' best."""

    tails: Tails
    scores: Array

    @classmethod
    def of(
        cls, surprises: Array, expectation: Expectation, directions: Sequence[Direction]
    ) -> Self:
        """From (controls, searches): each one's largest surprise against the other controls."""
        shares = [s.share(expectation) * (s.direction in directions) for s in SEARCHES]
        with np.errstate(divide="ignore"):
            log_shares = np.log(shares)
        ordered = np.sort(surprises, axis=0)
        # The controls who set the threshold lie at the top of a search, and must not judge
        # themselves.
        scores = Tails.of(ordered[:-1], log_shares).scores(surprises).max(axis=1)
        return cls(Tails.of(ordered, log_shares), np.sort(scores))

    def p_values(self, scores: Array) -> Array:
        """Between two controls' scores it is interpolated, so that alpha is met with any number."""
        n_controls = len(self.scores)
        ranks = np.arange(n_controls, 0, -1) / (n_controls + 1)
        return np.interp(scores, self.scores, ranks, left=1.0)

    def threshold(self, alpha: float) -> float:
        """The lowest score whose p-value is at most alpha; infinite with too few controls."""
        n_controls = len(self.scores)
        ranks = np.arange(1, n_controls + 1) / (n_controls + 1)
        return float(np.interp(alpha + 1e-12, ranks, self.scores[::-1], left=np.inf))

    @property
    def plain_score(self) -> float:
        """Hardly any healthy person reaches it."""
        median, decile = np.quantile(self.scores, [0.5, 0.9], method="lower")
        tail = max((decile - median) / math.log(0.5 / 0.1), _LEAST_TAIL)
        n_above_median = _PLAIN_SETS * min(len(self.scores), _MOST_IN_A_SET) / 2
        return float(median + tail * math.log(n_above_median))
