"""Whether a new cohort's images differ from the training's as a whole, and undoing that."""

import numpy as np

from neurofoci.imaging.grid import Array
from neurofoci.regions.covariates import CovariateFit
from neurofoci.regions.design import Design
from neurofoci.regions.matrix import Matrix
from neurofoci.regions.model import ImageModel, Training
from neurofoci.regions.scales import VoxelSpace

_CELL_MM, _FIELD_MM = 16.0, 16.0  # a scanner's gain changes slowly across the head
_BEYOND_CHANCE = 9.0  # the square of three standard errors, as if the cells all moved together
_LEAST_SHIFT = 0.04  # of the images' level; sites within one study often differ by less
_LEAST_SPREADS = 0.5  # the same in standard deviations, for images that have no level


def profile(matrix: Matrix, design: Design, space: VoxelSpace, n_jobs: int) -> Array:
    """For each coarse cell: the weights of (1, covariates) that give its mean, its change for one
    standard deviation of the outcome, and its variance among people. For two groups, the mean is
    the controls'."""
    cells = space.cells(_CELL_MM)
    means = cells.sums(matrix, n_jobs) / cells.sizes[:, None]
    values = 1.0 * design.labels
    standard = (values - (0 if design.labels.dtype == bool else values.mean())) / values.std()
    fit = CovariateFit(np.column_stack([design.covariates, standard]))
    variances = np.square(fit.residuals(means)).sum(axis=1) / (len(values) - fit.rank)
    return np.column_stack([fit.coefficients(means), variances])


class Shift:
    """Compares new people with the `profile` of one kind of map. `terms` are their (1,
    covariates)."""

    def __init__(self, part: ImageModel, training: Training) -> None:
        self._part, self._cells = part, part.space.cells(_CELL_MM)
        self._has_gain = training.n_visits == 1 and not part.is_signed
        # The mean outcome of new people, in standard deviations: from all controls to all patients.
        sizes = list(training.outcome.get("group_sizes", {}).values())
        self._n_trained = sum(sizes) or training.outcome.get("n_people", 1)
        self._reach = (0, sum(sizes) / np.prod(sizes) ** 0.5) if sizes else (-2, 2)

    def pooled(self, row: Array) -> Array:
        return np.bincount(self._cells.of_voxel, row) / self._cells.sizes

    def _expected(self, terms: Array) -> Array:
        return self._part.profile[:, :-2] @ terms.mean(axis=0)

    def describe(self, pooled: Array, terms: Array) -> str | None:
        """In words, if they lie further off than chance and any share of patients explain."""
        if not self._part.profile.size:
            return None
        expected, (effect, variances) = self._expected(terms), self._part.profile[:, -2:].T
        weights, gap = self._cells.sizes / self._cells.sizes.sum(), pooled.mean(axis=0) - expected
        outcome = weights @ (gap * effect) / max(weights @ effect**2, 1e-30)
        squares = weights @ np.square(gap - np.clip(outcome, *self._reach) * effect)
        by_chance = weights @ variances * (1 / len(pooled) + 1 / self._n_trained)
        level = weights @ expected**2
        least = (
            _LEAST_SHIFT**2 * level if self._has_gain else _LEAST_SPREADS**2 * weights @ variances
        )
        if squares < _BEYOND_CHANCE * by_chance or squares - by_chance < least:
            return None
        if not self._has_gain:
            return f"{np.sqrt(squares / (weights @ variances)):.1f} standard deviations off"
        overall = weights @ gap / (weights @ expected)
        return (
            f"{np.sqrt(weights @ gap**2 / level):.0%} off, and {abs(overall):.0%} "
            f"{'brighter' if overall > 0 else 'darker'} overall"
        )

    def correction(self, controls: Array, terms: Array) -> tuple[Array | float, Array | float]:
        """The smooth gain and offset of each voxel that make these controls like the training's."""
        if not self._part.profile.size:
            return 1.0, 0.0
        both = np.column_stack([self._expected(terms), controls.mean(axis=0)])
        sums = (both * self._cells.sizes[:, None]).astype(np.float32)
        expected, found = (self._cells.interpolation() @ self._cells.smoothed(sums, _FIELD_MM)).T
        if self._has_gain and (np.minimum(expected, found) > 0).all():
            return expected / found, 0.0
        return 1.0, expected - found
