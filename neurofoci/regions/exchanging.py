"""Outcomes as they might have been by chance, with the same relation to the covariates."""

import numpy as np

from neurofoci.cohort.outcome import LARGEST_FAMILY, Outcome, TwoGroups
from neurofoci.imaging.grid import Array

_STRATUM_SIZE = 8  # people who exchange labels: enough to shuffle, and still alike in covariates


def exchangeability(outcome: Outcome, units: Array, relatives: Array | None) -> tuple[Array, Array]:
    """Each person's block and family. Families exchange outcomes whole, and only within a block.

    A unit of the folds is a family itself, or a site whose people may have `relatives`.
    """
    blocks, families = _of_units(outcome, units)
    if relatives is not None:
        inner_blocks, inner_families = _of_units(outcome, relatives)
        is_site = blocks >= 0
        blocks = numbered(np.column_stack([blocks, inner_blocks * is_site]))
        families = np.column_stack([is_site, np.where(is_site, inner_families, families)])
    return blocks, numbered(families)


def _of_units(outcome: Outcome, units: Array) -> tuple[Array, Array]:
    """With groups, a unit that has only one is a family. With a number, a small unit is one, and
    its block has the families of its size. Any other unit is a block."""
    sizes = np.bincount(units)[units]
    if isinstance(outcome, TwoGroups):
        n_patients = np.bincount(units, outcome.values)[units]
        is_family, family_block = (n_patients == 0) | (n_patients == sizes), np.full(len(units), -1)
    else:
        is_family, family_block = sizes <= LARGEST_FAMILY, -sizes
    alone = len(units) + np.arange(len(units))
    return np.where(is_family, family_block, units), np.where(is_family, units, alone)


def numbered(values: Array) -> Array:
    """Equal values, or equal rows, get equal numbers from 0."""
    return np.unique(values, return_inverse=True, axis=0)[1]


class Exchanger:
    """Draws permuted values of an outcome. `fitted` is its fit on the covariates."""

    def __init__(self, outcome: Outcome, fitted: Array, blocks: Array, families: Array) -> None:
        self._outcome, self._fitted, self._families = outcome, fitted, families
        self._firsts = np.unique(families, return_index=True)[1]
        self._strata = blocks[self._firsts]
        if isinstance(outcome, TwoGroups):
            propensities = np.bincount(families, fitted) / np.bincount(families)
            self._strata = _alike_strata(self._strata, propensities.round(9))
        else:
            self._residuals = (outcome.bounded() - fitted)[np.argsort(families, kind="stable")]
        self._strata = numbered(self._strata)
        self._slots = np.argsort(self._strata, kind="stable")

    def __call__(self, rng: np.random.Generator) -> Array:
        """Labels are exchanged among people who are equally likely to be patients, so that the
        groups keep their difference in age or site. Of a number, the residuals are exchanged
        (Freedman and Lane, 1983)."""
        donors = np.empty(len(self._strata), int)
        donors[self._slots] = np.argsort(self._strata + rng.random(len(donors)))
        if isinstance(self._outcome, TwoGroups):
            return self._outcome.values[self._firsts[donors]][self._families]
        residuals = np.empty(len(self._fitted))
        residuals[np.argsort(donors[self._families], kind="stable")] = self._residuals
        return self._fitted + residuals


def _alike_strata(blocks: Array, propensities: Array) -> Array:
    """Each block, cut by the rank of the propensity. Ties stay together."""
    strata = np.zeros(len(blocks), int)
    crowded = np.unique_counts(blocks)
    for block in crowded.values[crowded.counts >= 2 * _STRATUM_SIZE]:
        rows = np.flatnonzero(blocks == block)
        ordered = np.sort(propensities[rows])
        below = np.searchsorted(ordered, propensities[rows])
        up_to = np.searchsorted(ordered, propensities[rows], "right")
        strata[rows] = (below + up_to) / 2 * (len(rows) // _STRATUM_SIZE) / len(rows)
    return np.column_stack([blocks, strata])
