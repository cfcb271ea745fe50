"""What the predictors share: inner folds, calibration, and a score that is linear in the voxels."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from neurofoci.cohort.covariates.regression import CovariateFit
from neurofoci.cohort.matrix import Matrix, inverse_root
from neurofoci.imaging.grid import Array
from neurofoci.regions.design import Design, Stream

N_INNER_FOLDS = 3
_ENOUGH_JUDGED = 1000  # people in equal groups; in a large study, one inner fold holds that many
_CLEAR_T = 2.0


@dataclass(frozen=True)
class VoxelSet:
    """A set of voxels that a predictor tried: at a smoothing, or at the paper's λ and π."""

    n_voxels: int
    weight: float
    fwhm_mm: float | None = None
    threshold: float | None = None
    pi: float | None = None


@dataclass(frozen=True, eq=False)
class VoxelWeights:
    """Every voxel's weight, and which voxels were `selected` for their own effect."""

    weights: Array
    selected: Array


@dataclass(frozen=True, eq=False)
class Trained:
    """A predictor, with the `scores` that it gives everyone, trained on or not.

    Attributes
    ----------
    grid, grid_scores : the sets of voxels that it tried, and the scores of each: (sets, people).
    voxel_weights : works out the weights, which only the final predictor needs.
    """

    scores: Array
    grid: list[VoxelSet]
    grid_scores: Array
    voxel_weights: Callable[[], VoxelWeights]


class Learner(Protocol):
    def train(
        self, design: Design, samples: Sequence[Array], seed: int, n_jobs: int
    ) -> Iterator[Trained]:
        """A predictor for each sample of rows. No other row's label or image shapes it."""


def covariate_weights(
    scores: Array, matrices: Sequence[Matrix], weights: Array, design: Design
) -> Array:
    """The weights of (1, covariates) that complete the voxels' part to these scores."""
    from_voxels, start = np.zeros(len(scores)), 0
    for matrix in matrices:
        part = weights[start : start + matrix.n_voxels]
        start += matrix.n_voxels
        from_voxels += matrix.weighted_sums(part)
    return design.fit.coefficients(scores - from_voxels)


class TrainingSample:
    """Some `rows` and their inner folds. `samples` lists the whole, then each inner one.

    Attributes
    ----------
    targets : everyone's outcome as a number. Only that of `rows` may be read.
    judged : the rows that the inner folds hold out, in their order.
    adjusted : their targets, less the fit on the covariates.
    """

    def __init__(self, design: Design, rows: Array, seed: int) -> None:
        self.design, self.rows = design, rows
        inner = design.subset(rows)
        if not inner.units.any():  # of two sites, one is left, and only its people can be held out
            inner = Design.of(inner.outcome, inner.covariates, inner.relatives)
        folds = inner.folds(N_INNER_FOLDS, Stream.INNER_FOLDS.generator(seed))
        splits = [(rows[folds != fold], rows[folds == fold]) for fold in np.unique(folds)]
        splits = [split for split in splits if len(np.unique(design.labels[split[0]])) > 1]
        # With a group of one, nobody can be held out, and the training scores have to serve.
        splits = _enough(splits, design) or [(rows, rows)]
        self.samples = [rows, *(training for training, _ in splits)]
        self.tests = [test for _, test in splits]
        self.fits = [CovariateFit(design.covariates, sample) for sample in self.samples]
        self.targets = design.outcome.bounded(rows)
        self.judged = np.concatenate(self.tests)
        self._expected = self.fits[0].fitted(self.targets) - self.targets[rows].mean()
        self.adjusted = self.fits[0].residuals(self.targets)[self.judged]

    def held_out(self, inner_scores: Sequence[Array]) -> Array:
        """From each inner sample's scores of everyone, those of the people it left out."""
        pairs = zip(inner_scores, self.tests, strict=True)
        return np.hstack([scores[..., test] for scores, test in pairs])

    def merits(self, held_out: Array) -> Array:
        """The z of each row's correlation with the adjusted outcome of the people judged."""
        scores = held_out - held_out.mean(axis=1, keepdims=True)
        adjusted = self.adjusted - self.adjusted.mean()
        norms = np.linalg.norm(scores, axis=1) * np.linalg.norm(adjusted)
        correlations = scores @ adjusted / np.maximum(norms, 1e-30)
        return np.sqrt(len(adjusted)) * np.arctanh(correlations.clip(-0.999, 0.999))

    def calibration(self, held_out: Array) -> tuple[float, Array]:
        """The gain, and everyone's offset, that turn scores into the predictor's own.

        For a number, the gain is the slope of the outcome on the held-out scores, which shrinks a
        weak predictor. For groups, it gives a spread of 1, with the boundary between them at 0.
        """
        if not self.design.has_groups:
            gain = max(float(held_out @ self.adjusted), 0) / max(float(held_out @ held_out), 1e-30)
            return gain, np.zeros(len(self.targets))
        restored = self._disease_slope(held_out) * self._expected
        scores, labels = held_out + restored[self.judged], self.targets[self.judged]
        gain = 1 / scores.std() if scores.std() > 1e-12 else 0.0
        # Scores average zero over people, so with unequal groups the midpoint of the group means
        # lies off zero by a share of their gap. Training scores would exaggerate that gap.
        share = labels.mean()
        gap = scores @ (labels - share) / max(len(labels) * share * (1 - share), 1e-12)
        training_share = self.targets[self.rows].mean()
        return gain, gain * (restored - gap * (0.5 - training_share))

    def _disease_slope(self, held_out: Array) -> float:
        """The score that being a patient adds, if held-out people show that beyond chance.

        Where patients are older, removing age removes that much of the disease too, and young
        controls look like patients. It is given back, so that within each group the score does
        not depend on the covariates. Where there is no disease, there is nothing to give back.
        """
        squares = self.adjusted @ self.adjusted
        slope = held_out @ self.adjusted / max(squares, 1e-30)
        if slope <= 0:
            return 0.0
        variance = np.var(held_out - slope * self.adjusted) / squares
        return float(max(slope - _CLEAR_T**2 * variance / slope, 0))


def _enough(splits: list[tuple[Array, Array]], design: Design) -> list[tuple[Array, Array]]:
    """The first of these pairs of training and test rows, until enough people are held out."""
    n_judged = 0.0
    for number, (_, test) in enumerate(splits, 1):
        balance = 4 * design.labels[test].var() if design.has_groups else 1
        n_judged += balance * len(test)
        if n_judged >= _ENOUGH_JUDGED:
            return splits[:number]
    return splits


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
    is_inside = np.array([basis.any(axis=0) for basis in bases], np.float32)
    root_sizes = np.sqrt(is_inside.sum(axis=1))
    cuts = np.cumsum([len(part) for part in [*bases, *vectors]])[:-1]

    def measure(block: Array) -> Array:
        products, rows = np.split(weights @ block.T, cuts), []
        for number, squares in enumerate(is_inside @ np.square(block).T):
            explained = np.square(products[number]).sum(axis=0)
            gains = root_sizes[number] * inverse_root(squares - explained, squares)
            rows += [gains[None], products[len(bases) + number] * gains]
        return np.vstack(rows)

    stacked = matrix.stack(measure, n_jobs=n_jobs)
    return np.split(stacked, np.cumsum([1 + len(part) for part in vectors])[:-1])
