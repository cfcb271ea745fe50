"""One error rate for all the searches, taken from the controls' own extremes.

One person's image is far from normally distributed, so no table gives its threshold. Each
search's largest t becomes a score: -log p, less what healthy people reach in that search, plus the
log of its share of alpha. A person's best score is then ranked among the controls'.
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
_PLAIN_SETS, _MOST_IN_A_SET, _LEAST_TAIL = 10, 100, 1.95
_FEWEST_CONTROLS = 10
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
class Calibration:
    """`offsets` take each search's surprise to its score, and `scores` are the controls' best."""

    offsets: Array
    scores: Array

    @classmethod
    def of(
        cls, surprises: Array, expectation: Expectation, directions: Sequence[Direction]
    ) -> Self:
        """From (controls, searches): each one's largest surprise against the other controls."""
        shares = [s.share(expectation) * (s.direction in directions) for s in SEARCHES]
        with np.errstate(divide="ignore"):
            log_shares = np.log(shares)
        # What healthy people reach is the mean of the upper half, without its highest twentieth.
        n_controls = len(surprises)
        upper = np.sort(surprises, axis=0)[
            (n_controls - 1) // 2 : n_controls - n_controls // 20 - 1
        ]
        their_part = np.clip(surprises, upper[0], upper[-1])
        of_others = (upper.sum(axis=0) - their_part) / (len(upper) - 1)
        scores = (surprises - of_others + log_shares).max(axis=1)
        return cls(log_shares - upper.mean(axis=0), np.sort(scores))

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
