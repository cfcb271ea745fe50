"""The classifier: discriminants on voxel sets from narrow to wide, weighed by inner folds."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from neurofoci.imaging.grid import Array
from neurofoci.parallel import thread_map
from neurofoci.regions.covariates import CovariateFit
from neurofoci.regions.design import Design, Stream
from neurofoci.regions.discriminant import Discriminant, nested_discriminants
from neurofoci.regions.matrix import Matrix
from neurofoci.regions.stability import (
    N_RESAMPLES,
    Resampled,
    ResamplingPlan,
    inverse_root,
    stable_threshold,
)

Procedure = Literal["ensemble", "paper"]
PAPER_PIS = (0.5, 0.7, 0.9)
_PAPER_SIZES = (30, 100, 300, 1000, 3000)
_PAPER_SCREEN = 4
_FEWEST_VOXELS, _WIDEST_SHARE, _N_SIZES = 30, 0.2, 6
_N_INNER_FOLDS = 3
_INNER_VOXELS, _INNER_PRODUCTS = 1024, 150_000_000  # for each set: at least, and what is affordable
_SHARPNESS, _WIDTH_CREDIT, _NEGLIGIBLE_WEIGHT = 2.0, 0.06, 0.2
_BATCH_VALUES = 2**24


@dataclass(frozen=True, eq=False)
class VoxelSet:
    """One grid point: the voxels whose `statistic`, the largest λ that keeps them with
    probability `pi`, reaches the discriminant's threshold."""

    pi: float
    statistic: Array
    discriminant: Discriminant
    gain: float
    offset: float
    weight: float

    @property
    def selected(self) -> Array:
        return self.statistic >= self.discriminant.threshold

    @property
    def description(self) -> dict[str, float]:
        fitted = self.discriminant
        return {
            "n_voxels": fitted.n_voxels,
            "lambda": fitted.threshold,
            "pi": self.pi,
            "weight": self.weight,
        }

    @property
    def scores(self) -> Array:
        """In standard deviations of held-out people; positive means patient."""
        return self.discriminant.scores * self.gain - self.offset


@dataclass(frozen=True, eq=False)
class Classifier:
    """Every grid point, most of them with no weight, and the `gains` that standardise voxels."""

    members: list[VoxelSet]
    rows: Array
    gains: Array

    @property
    def used(self) -> list[VoxelSet]:
        return [member for member in self.members if member.weight]

    @property
    def scores(self) -> Array:
        return np.sum([member.weight * member.scores for member in self.used], axis=0)

    @property
    def selected(self) -> Array:
        return np.any([member.selected for member in self.used], axis=0)

    def linear_form(self, matrix: Matrix, design: Design, removed: Array) -> tuple[Array, Array]:
        """The weights of the voxels, and of an intercept and the covariates, that give `scores`.

        They apply to the voxels as they were before the fit `removed` was taken from them.
        """
        weights, raw_scores = np.zeros(matrix.n_voxels), np.zeros(matrix.n_people)
        for member in self.used:
            dual = member.weight * member.gain * member.discriminant.dual
            for index in matrix.blocks(np.flatnonzero(member.selected)):
                block = matrix.voxels(index)
                part = (block @ dual) * self.gains[index] ** 2
                weights[index] += part
                raw_scores += part @ block
        others = -CovariateFit(design.covariates, self.rows).coefficients(raw_scores)
        others[0] -= sum(member.weight * member.offset for member in self.used)
        return weights, others - weights @ removed


def train_classifiers(
    matrix: Matrix,
    design: Design,
    samples: Sequence[Array],
    procedure: Procedure = "ensemble",
    seed: int = 0,
    n_jobs: int = 1,
    whole_grid: bool = True,
) -> Iterator[Classifier]:
    """Train one classifier on each sample of rows. No other row's label or image shapes it.

    The voxels of `matrix` must be roughly centred, for float32 sums of squares to be accurate.
    Without `whole_grid`, the last grid points are skipped where they have no weight. That
    changes no score.
    """
    trainings = [_Training(design, rows, seed) for rows in samples]
    batch_size = max(1, _BATCH_VALUES // (matrix.n_voxels * (_N_INNER_FOLDS + 2)))
    for start in range(0, len(trainings), batch_size):
        batch = trainings[start : start + batch_size]
        yield from thread_map(
            lambda pair: pair[0].train(matrix, pair[1][0], pair[1][1:], procedure, whole_grid),
            zip(batch, _gains_and_correlations(matrix, batch, n_jobs), strict=True),
            n_jobs,
        )


class _Training:
    """A training sample and its inner folds. `samples` lists the whole, then each inner one."""

    def __init__(self, design: Design, rows: Array, seed: int) -> None:
        self.design, self.rows, self._seed = design, rows, seed
        folds = design.subset(rows).folds(_N_INNER_FOLDS, Stream.INNER_FOLDS.generator(seed))
        splits = [(rows[folds != fold], rows[folds == fold]) for fold in np.unique(folds)]
        splits = [split for split in splits if len(set(design.labels[split[0]])) == 2]
        self.samples = [rows, *(training for training, _ in splits)]
        self._tests = [test for _, test in splits]

    def train(
        self,
        matrix: Matrix,
        gains: Array,
        correlations: Array,
        procedure: Procedure,
        whole_grid: bool,
    ) -> Classifier:
        sizes = _set_sizes(matrix.n_voxels, procedure)

        def grid(number: int, limit: int | None) -> Iterator[tuple[float, Array, Discriminant]]:
            rows = self.samples[number]
            for pi, statistic in self._rankings(matrix, rows, correlations[number], procedure):
                for fitted in nested_discriminants(
                    matrix, self.design, rows, gains, statistic, sizes, limit
                ):
                    yield pi, statistic, fitted

        affordable = max(_INNER_VOXELS, _INNER_PRODUCTS // len(self.rows) ** 2)
        held_out = [
            [fitted.scores[test] for *_, fitted in grid(number, affordable)]
            for number, test in enumerate(self._tests, 1)
        ] or [[fitted.scores[self.rows] for *_, fitted in grid(0, None)]]  # a group of one
        judged = np.concatenate(self._tests or [self.rows])
        blend = _blend(np.hstack(held_out), self.design.labels[judged], procedure)
        if not whole_grid:
            blend = blend[: np.flatnonzero(blend[:, 2])[-1] + 1]
        points = zip(blend, grid(0, None), strict=False)
        members = [VoxelSet(*point, *values) for values, point in points]
        return Classifier(members, self.rows, gains)

    def _rankings(
        self, matrix: Matrix, rows: Array, correlations: Array, procedure: Procedure
    ) -> list[tuple[float, Array]]:
        """For each π, the largest λ at which each voxel is selected with that probability.

        Two complementary halves have correlations on either side of the whole sample's. So over
        such pairs, the λ for π = 1/2 is that correlation, and needs no resampling.
        """
        if procedure == "ensemble":
            return [(0.5, correlations)]
        counts = np.zeros((N_RESAMPLES, matrix.n_people))
        counts[:, rows] = ResamplingPlan("bootstrap", seed=self._seed).counts(
            self.design.subset(rows)
        )
        resampled = Resampled(self.design.response(rows), counts)
        fit = CovariateFit(self.design.covariates, rows)

        def thresholds(block: Array) -> Array:
            sizes = resampled(fit.residuals(block))
            return np.array([stable_threshold(sizes, pi) for pi in PAPER_PIS])

        hopeful = np.sort(np.argsort(correlations)[-_PAPER_SCREEN * _PAPER_SIZES[-1] :])
        statistics = np.zeros((len(PAPER_PIS), matrix.n_voxels), np.float32)
        statistics[:, hopeful] = matrix.stack(thresholds, hopeful)
        return list(zip(PAPER_PIS, statistics, strict=True))


def _set_sizes(n_voxels: int, procedure: Procedure) -> list[int]:
    if procedure == "paper":
        return sorted({min(size, n_voxels) for size in _PAPER_SIZES})
    widest = min(n_voxels, max(_WIDEST_SHARE * n_voxels, 10 * _FEWEST_VOXELS))
    fewest = min(_FEWEST_VOXELS, math.ceil(widest / 10))
    return sorted({round(size) for size in np.geomspace(fewest, widest, _N_SIZES)})


def _gains_and_correlations(matrix: Matrix, trainings: list[_Training], n_jobs: int) -> list[Array]:
    """For each training sample, a row of gains and a row of |r| for each of its `samples`.

    All come from one pass over the matrix. The covariates' part of a voxel's sum of squares is
    subtracted, so that no residual is ever formed.
    """
    design = trainings[0].design
    bases = [CovariateFit(design.covariates, training.rows).basis.T for training in trainings]
    responses = [np.array([design.response(rows) for rows in t.samples]) for t in trainings]
    weights = np.vstack([*bases, *responses], dtype=np.float32)
    inside = np.array([basis.any(axis=0) for basis in bases], np.float32)
    cuts = np.cumsum([len(part) for part in bases + responses])[:-1]

    def measure(block: Array) -> Array:
        products, rows = np.split(weights @ block.T, cuts), []
        for i, squares in enumerate(inside @ np.square(block).T):
            inverse = inverse_root(squares - np.square(products[i]).sum(axis=0), squares)
            rows += [
                inverse * inside[i].sum() ** 0.5,
                *(np.abs(products[len(bases) + i]) * inverse),
            ]
        return np.array(rows)

    stacked = matrix.stack(measure, n_jobs=n_jobs)
    return np.split(stacked, np.cumsum([1 + len(part) for part in responses])[:-1])


def _blend(scores: Array, labels: Array, procedure: Procedure) -> Array:
    """Each grid point's gain, offset and weight, from its held-out scores (points, people).

    Scores average zero over people, so with unequal groups the midpoint of the group means lies
    off zero by a share of their gap. The gap is taken from held-out scores: training scores
    exaggerate it, and would send everyone to the larger group.
    """
    spread = scores.std(axis=1)
    gains = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-12)
    scaled, share = scores * gains[:, None], labels.mean()
    variance = max(share * (1 - share), 1e-12)
    gaps = scaled @ (labels - share) / (len(labels) * variance)
    offsets = gaps * (0.5 - share)
    if procedure == "paper":
        correct = (scaled > offsets[:, None]) == labels
        accuracy = correct @ np.where(labels, 1 - share, share)
        weights = 1.0 * (np.arange(len(scores)) == accuracy.round(9).argmax())
    else:
        weights = _ensemble_weights(gaps * variance**0.5, len(labels))
    return np.column_stack([gains, offsets, weights / weights.sum()])


def _ensemble_weights(correlations: Array, n_people: int) -> Array:
    """Weights that grow with the z of each set's held-out correlation with the labels.

    Inner folds train on two thirds of the people, which costs a wide set more than a narrow one,
    so each step in width earns a little credit. Sets far behind the best get no weight.
    """
    steps = np.arange(len(correlations)) - (len(correlations) - 1) / 2
    z = np.sqrt(n_people) * np.arctanh(correlations.clip(-0.999, 0.999))
    evidence = _SHARPNESS * z * (1 + _WIDTH_CREDIT * steps)
    weights = np.exp(evidence - evidence.max())
    return np.where(weights < _NEGLIGIBLE_WEIGHT, 0, weights)
