"""The paper's predictor: a discriminant on one small set of voxels, chosen by inner folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from neurofoci.cohort.matrix import Matrix
from neurofoci.imaging.grid import Array
from neurofoci.parallel import thread_map
from neurofoci.regions.design import Design
from neurofoci.regions.evaluation.metrics import balanced_accuracy
from neurofoci.regions.prediction.ridge import Features
from neurofoci.regions.prediction.training import (
    N_INNER_FOLDS,
    Trained,
    TrainingSample,
    VoxelSet,
    VoxelWeights,
    gains_and_products,
)
from neurofoci.regions.selection.resampling import (
    N_RESAMPLES,
    Resampled,
    ResamplingPlan,
    stable_threshold,
)

PAPER_SIZES, PAPER_PIS = (30, 100, 300, 1000, 3000), (0.5, 0.7, 0.9)
COMPACT_SIZES = (30, 100, 200, 400)  # the paper's signatures have up to 400 voxels
_SCREEN = 4  # times the largest set: the most correlated voxels, which alone are resampled
# Chosen on effects planted in simulated and in real images.
_RIDGE, _RIDGE_DECAY, _LEAST_RIDGE = 75.0, 0.8, 0.02


def penalty_of(n_voxels: int) -> float:
    """For standardised voxels.

    A narrow set is a blob or two, best simply averaged, so it is shrunk hard. A wide set shares
    brain-wide patterns of noise, which only a lightly shrunk covariance can cancel.
    """
    return n_voxels * max(_LEAST_RIDGE, _RIDGE * n_voxels**-_RIDGE_DECAY)


@dataclass(frozen=True, eq=False)
class _Discriminant:
    """On the `voxels` that a share `pi` of resamples keep at `threshold`. `scores` are
    everyone's."""

    pi: float
    threshold: float
    voxels: Array
    weights: Array
    scores: Array


@dataclass(frozen=True, eq=False)
class _Shortlist:
    """One training's most correlated `voxels` and their `correlations`, for each of its samples;
    and the `gains` that standardise all voxels."""

    training: TrainingSample
    gains: Array
    voxels: Array
    correlations: Array


@dataclass(frozen=True, eq=False)
class CompactLearner:
    """With `pis`, voxels are ranked by the λ at which that share of bootstrap samples keeps them.

    Without, they are ranked by their correlation, which is the λ for half of all complementary
    half-samples, since the two halves of a pair lie on either side of it.
    """

    matrix: Matrix
    sizes: Sequence[int]
    pis: Sequence[float] = ()

    def train(
        self, design: Design, samples: Sequence[Array], seed: int, n_jobs: int
    ) -> Iterator[Trained]:
        matrix = self.matrix.centred()
        batch_size = max(1, matrix.spare_values // (matrix.n_voxels * (N_INNER_FOLDS + 2)))
        for start in range(0, len(samples), batch_size):
            batch = [
                TrainingSample(design, rows, seed) for rows in samples[start : start + batch_size]
            ]
            responses = [np.array([design.response(rows) for rows in t.samples]) for t in batch]
            measured = gains_and_products(matrix, batch, responses, n_jobs)
            shortlists = list(map(self._shortlist, batch, measured))
            wanted = np.unique([voxel for s in shortlists for voxel in s.voxels.ravel()])
            train = partial(self._train, wanted=wanted, values=matrix.voxels(wanted), seed=seed)
            yield from thread_map(train, shortlists, n_jobs)

    def _shortlist(self, training: TrainingSample, measured: Array) -> _Shortlist:
        n_hopeful = min(self.matrix.n_voxels, max(self.sizes) * (_SCREEN if self.pis else 1))
        sizes = np.abs(measured[1:]) / len(training.rows) ** 0.5
        voxels = np.sort(np.argpartition(sizes, -n_hopeful, axis=1)[:, -n_hopeful:], axis=1)
        return _Shortlist(training, measured[0], voxels, np.take_along_axis(sizes, voxels, axis=1))

    def _train(self, shortlist: _Shortlist, wanted: Array, values: Array, seed: int) -> Trained:
        """`values` has a row for each of the `wanted` voxels."""
        training, grids = shortlist.training, []
        for number, voxels in enumerate(shortlist.voxels):
            block = values[np.searchsorted(wanted, voxels)] * shortlist.gains[voxels, None]
            grids.append(list(self._grid(shortlist, number, block, seed)))
        outer, *inner = grids
        held_out = training.held_out([np.array([point.scores for point in grid]) for grid in inner])
        gains, offsets = map(np.array, zip(*map(training.calibration, held_out), strict=True))
        merits = training.merits(held_out)
        if training.design.has_groups:
            calibrated = gains[:, None] * held_out + offsets[:, training.judged]
            labels = training.design.labels[training.judged]
            merits = np.array([balanced_accuracy(labels, scores) for scores in calibrated])
        best = int(merits.round(9).argmax())
        scores = gains[:, None] * [point.scores for point in outer] + offsets
        grid = [
            VoxelSet(len(point.voxels), float(number == best), None, point.threshold, point.pi)
            for number, point in enumerate(outer)
        ]

        def voxel_weights() -> VoxelWeights:
            weights, chosen = np.zeros(self.matrix.n_voxels), outer[best].voxels
            weights[chosen] = gains[best] * outer[best].weights * shortlist.gains[chosen]
            return VoxelWeights(weights, np.isin(np.arange(len(weights)), chosen))

        return Trained(scores[best], grid, scores, voxel_weights)

    def _grid(
        self, shortlist: _Shortlist, number: int, block: Array, seed: int
    ) -> Iterator[_Discriminant]:
        """For one of the training's samples. `block` has its standardised voxels as rows."""
        design = shortlist.training.design
        rows, fit = shortlist.training.samples[number], shortlist.training.fits[number]
        response = design.response(rows)
        rankings = {0.5: shortlist.correlations[number]}
        if self.pis:
            counts = np.zeros((N_RESAMPLES, len(response)))
            counts[:, rows] = ResamplingPlan("bootstrap", seed=seed).counts(design.subset(rows))
            resampled = Resampled(response, counts)(fit.residuals(block))
            rankings = {pi: stable_threshold(resampled, pi) for pi in self.pis}
        for pi, statistics in rankings.items():
            order = np.argsort(-statistics, kind="stable")
            for size in sorted({min(size, len(block)) for size in self.sizes}):
                chosen = order[:size]
                (problem,) = Features(block[chosen].T).problems([rows], [fit])
                ridge = problem.ridge(penalty_of(size))
                fitted = ridge(response[None])
                voxels, threshold = shortlist.voxels[number, chosen], float(statistics[chosen[-1]])
                yield _Discriminant(
                    pi, threshold, voxels, ridge.weights(fitted)[0], fitted.predicted[0]
                )
