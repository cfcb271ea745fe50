"""What the predictors share: inner folds, and a score that is linear in the voxels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from neurofoci.imaging.grid import Array
from neurofoci.regions.covariates import CovariateFit
from neurofoci.regions.design import Design, Stream
from neurofoci.regions.matrix import Matrix, inverse_root

N_INNER_FOLDS = 3


@dataclass(frozen=True, eq=False)
class Trained:
    """A predictor, with the `scores` that it gives everyone, trained on or not.

    Attributes
    ----------
    grid : the size and weight of each set of voxels that it tried.
    grid_scores : the scores of each set alone: (sets, people).
    voxel_weights : gives each voxel's weight, and which voxels were selected.
    """

    scores: Array
    grid: list[dict[str, float]]
    grid_scores: Array
    voxel_weights: Callable[[], tuple[Array, Array]]

    def linear_form(self, matrix: Matrix, design: Design) -> tuple[Array, Array, Array]:
        """The weights of the voxels, those of an intercept and the covariates, and the
        selection."""
        weights, selected = self.voxel_weights()
        from_voxels = np.zeros(matrix.n_people)
        for index in matrix.blocks(None if weights.all() else np.flatnonzero(weights)):
            from_voxels += weights[index].astype(float) @ matrix.voxels(index)
        return weights, design.fit.coefficients(self.scores - from_voxels), selected


class Learner(Protocol):
    def train(
        self, design: Design, samples: Sequence[Array], seed: int, n_jobs: int
    ) -> Iterator[Trained]:
        """One predictor for each sample of rows. No other row's label or image shapes it."""


class TrainingSample:
    """Some `rows` and their inner folds. `samples` lists the whole, then each inner one."""

    def __init__(self, design: Design, rows: Array, seed: int) -> None:
        self.design, self.rows = design, rows
        own = design.subset(rows)
        if not own.units.any():  # of two sites, one is left, and only its people can be held out
            own = Design.of(own.outcome, own.covariates)
        folds = own.folds(N_INNER_FOLDS, Stream.INNER_FOLDS.generator(seed))
        splits = [(rows[folds != fold], rows[folds == fold]) for fold in np.unique(folds)]
        splits = [split for split in splits if len(set(design.labels[split[0]])) > 1]
        # With a group of one, nobody can be held out, and the training scores have to serve.
        splits = splits or [(rows, rows)]
        self.samples = [rows, *(training for training, _ in splits)]
        self._tests = [test for _, test in splits]
        self.fits = [CovariateFit(design.covariates, sample) for sample in self.samples]
        judged = np.concatenate(self._tests)
        self.outcome = design.outcome.take(judged)
        self.adjusted = self.fits[0].residuals(design.labels * 1.0)[judged]

    def held_out(self, inner_scores: Sequence[Array]) -> Array:
        """From each inner sample's scores of everyone, those of the people it left out."""
        return np.hstack([s[..., test] for s, test in zip(inner_scores, self._tests, strict=True)])


def gains_and_products(
    matrix: Matrix, trainings: Sequence[TrainingSample], vectors: Sequence[Array], n_jobs: int
) -> list[Array]:
    """For each training sample, a row of the gains that standardise the voxels, and then the
    standardised voxels' product with each of its `vectors` over people.

    All come from one pass over the centred matrix. The covariates' part of a voxel's sum of
    squares is subtracted, so that no residual is ever formed.
    """
    bases = [training.fits[0].basis.T for training in trainings]
    weights = np.vstack([*bases, *vectors], dtype=np.float32)
    inside = np.array([basis.any(axis=0) for basis in bases], np.float32)
    cuts = np.cumsum([len(part) for part in [*bases, *vectors]])[:-1]

    def measure(block: Array) -> Array:
        products, rows = np.split(weights @ block.T, cuts), []
        for i, squares in enumerate(inside @ np.square(block).T):
            gains = inverse_root(squares - np.square(products[i]).sum(axis=0), squares)
            gains *= inside[i].sum() ** 0.5
            rows += [gains, *(products[len(bases) + i] * gains)]
        return np.array(rows)

    stacked = matrix.stack(measure, n_jobs=n_jobs)
    return np.split(stacked, np.cumsum([1 + len(part) for part in vectors])[:-1])


def correlations_with(scores: Array, adjusted: Array) -> Array:
    """Of each row of scores."""
    scores, adjusted = scores - scores.mean(axis=1, keepdims=True), adjusted - adjusted.mean()
    norms = np.linalg.norm(scores, axis=1) * np.linalg.norm(adjusted)
    return scores @ adjusted / np.maximum(norms, 1e-30)
