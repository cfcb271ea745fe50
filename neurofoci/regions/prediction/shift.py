"""Whether a new cohort's images differ from the training's as a whole, and undoing that."""

from dataclasses import dataclass

import numpy as np

from neurofoci.cohort.cells import Cells, VoxelSpace
from neurofoci.cohort.covariates.regression import CovariateFit
from neurofoci.imaging.grid import Array
from neurofoci.regions.design import Design
from neurofoci.regions.map_data import MapData
from neurofoci.regions.prediction.model import ImageModel, Training

_CELL_MM, _FIELD_MM = 16.0, 16.0  # a scanner's gain changes slowly across the head
_BEYOND_CHANCE = 9.0  # the square of three standard errors, as if the cells all moved together
_LEAST_SHIFT = 0.04  # of the images' level; sites within one study often differ by less
_LEAST_SPREADS = 0.5  # the same in standard deviations, for images that have no level
_MOST_SEVERITY = 3.0  # times the training patients'


def _cells(space: VoxelSpace) -> Cells:
    return Cells.cubes(space, space.steps(_CELL_MM))


def profile(data: MapData, design: Design) -> Array:
    """For each coarse cell: the weights of (1, covariates) that give its mean, its change for one
    standard deviation of the outcome, and its variance among people. For two groups, the mean is
    the controls'."""
    cells = _cells(data.space)
    means = cells.sums(data.matrix, data.n_jobs) / cells.sizes[:, None]
    values = design.outcome.bounded()
    standard = (values - (0 if design.has_groups else values.mean())) / values.std()
    fit = CovariateFit(np.column_stack([design.covariates, standard]))
    variances = np.square(fit.residuals(means)).sum(axis=1) / (len(values) - fit.rank)
    return np.column_stack([fit.coefficients(means), variances])


@dataclass(frozen=True, eq=False)
class Correction:
    """A smooth gain and offset for each voxel."""

    gain: Array | float = 1.0
    offset: Array | float = 0.0


class Shift:
    """Compares new people with the `profile` of one kind of map.

    Their `pooled` rows go with their `terms`, which are (1, covariates).
    """

    def __init__(self, part: ImageModel, training: Training) -> None:
        preparation, question = part.standard.preparation, training.question
        self._cells = _cells(preparation.space)
        self._profile = part.profile[:0] if part.standard.kind.is_lesion else part.profile
        self._has_gain = training.n_visits == 1 and not preparation.is_signed
        self._n_trained = question.n_people or 1
        # How far new people's mean outcome may lie, in the training's standard deviations.
        self._reach = -_MOST_SEVERITY, _MOST_SEVERITY
        if question.n_patients:
            share = question.n_patients / question.n_people
            self._reach = 0, _MOST_SEVERITY / (share * (1 - share)) ** 0.5

    def pooled(self, row: Array) -> Array:
        return self._cells.means(row)

    def _expected(self, terms: Array) -> Array:
        return self._profile[:, :-2] @ terms.mean(axis=0)

    def describe(self, pooled: Array, terms: Array) -> str | None:
        """In words, if most of the brain lies further off than chance and the disease explain."""
        if not (self._profile.size and len(pooled)):
            return None
        expected, effect, variances = self._expected(terms), *self._profile[:, -2:].T
        weights = self._cells.sizes / self._cells.sizes.sum()
        gap = pooled.mean(axis=0) - expected
        outcome = weights @ (gap * effect) / max(weights @ effect**2, 1e-30)
        squares = np.square(gap - np.clip(outcome, *self._reach) * effect)
        by_chance = weights @ variances * (1 / len(pooled) + 1 / self._n_trained)
        least = _LEAST_SHIFT**2 * expected**2 if self._has_gain else _LEAST_SPREADS**2 * variances
        is_clear = weights @ squares > max(_BEYOND_CHANCE * by_chance, by_chance + weights @ least)
        # A lesion is large in a few places. A scanner changes most of them.
        is_widespread = weights @ (squares > least / 4 + variances / len(pooled)) > 0.5
        if not (is_clear and is_widespread):
            return None
        if not self._has_gain:
            return (
                f"{np.sqrt(weights @ squares / (weights @ variances)):.1f} standard deviations off"
            )
        overall = weights @ gap / (weights @ expected)
        return (
            f"{np.sqrt(weights @ gap**2 / (weights @ expected**2)):.0%} off, and "
            f"{abs(overall):.0%} {'brighter' if overall > 0 else 'darker'} overall"
        )

    def correction(self, controls: Array, terms: Array) -> Correction:
        """What makes these controls' pooled rows like the training's."""
        if not self._profile.size:
            return Correction()
        both = np.column_stack([self._expected(terms), controls.mean(axis=0)])
        sums = (both * self._cells.sizes[:, None]).astype(np.float32)
        expected, found = map(self._cells.on_voxels, self._cells.smoothed(sums, _FIELD_MM).T)
        if self._has_gain and (np.minimum(expected, found) > 0).all():
            return Correction(gain=expected / found)
        return Correction(offset=expected - found)
