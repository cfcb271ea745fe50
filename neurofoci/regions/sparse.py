"""The paper's predictor: a discriminant on one small set of voxels, chosen by inner folds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from neurofoci.imaging.grid import Array
from neurofoci.parallel import thread_map
from neurofoci.regions.covariates import CovariateFit
from neurofoci.regions.design import Design
from neurofoci.regions.discriminant import Discriminant, nested_discriminants
from neurofoci.regions.learning import N_INNER_FOLDS, Trained, TrainingSample, gains_and_products
from neurofoci.regions.matrix import Matrix
from neurofoci.regions.stability import N_RESAMPLES, Resampled, ResamplingPlan, stable_threshold

PAPER_SIZES, PAPER_PIS = (30, 100, 300, 1000, 3000), (0.5, 0.7, 0.9)
COMPACT_SIZES = (30, 100, 200, 400)  # the paper's signatures have up to 400 voxels
_SCREEN = 4  # times the largest set: the most correlated voxels, which alone are resampled


@dataclass(frozen=True, eq=False)
class SparseLearner:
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
        size = max(1, self.matrix.spare_values // (self.matrix.n_voxels * (N_INNER_FOLDS + 2)))
        for start in range(0, len(samples), size):
            batch = [TrainingSample(design, rows, seed) for rows in samples[start : start + size]]
            responses = [np.array([design.response(rows) for rows in t.samples]) for t in batch]
            measured = gains_and_products(self.matrix.centred(), batch, responses, n_jobs)
            pairs = zip(batch, measured, strict=True)
            yield from thread_map(lambda pair: self._train(*pair, seed), pairs, n_jobs)

    def _train(self, training: TrainingSample, measured: Array, seed: int) -> Trained:
        sizes = np.abs(measured[1:]) / len(training.rows) ** 0.5
        outer, *inner = (
            list(self._grid(training.design, rows, measured[0], own, seed))
            for rows, own in zip(training.samples, sizes, strict=True)
        )
        held_out = training.held_out([np.array([f.scores for _, f in grid]) for grid in inner])
        outcome, adjusted = training.outcome, training.adjusted
        gains, offsets = np.transpose([outcome.calibration(s, adjusted) for s in held_out])[
            ..., None
        ]
        expected = outcome.values - adjusted
        merits = [
            outcome.estimates(s, expected)[outcome.headline][0] for s in held_out * gains - offsets
        ]
        best = int(np.round(merits, 9).argmax())
        scores = np.array([fitted.scores for _, fitted in outer]) * gains - offsets
        grid = [
            {
                "n_voxels": len(one.voxels),
                "lambda": one.threshold,
                "pi": pi,
                "weight": 1.0 * (number == best),
            }
            for number, (pi, one) in enumerate(outer)
        ]

        def voxel_weights() -> tuple[Array, Array]:
            weights, chosen = np.zeros(self.matrix.n_voxels), outer[best][1]
            block = self.matrix.centred().voxels(chosen.voxels)
            weights[chosen.voxels] = (
                gains[best] * (block @ chosen.dual) * measured[0, chosen.voxels] ** 2
            )
            return weights, np.isin(np.arange(len(weights)), chosen.voxels)

        return Trained(scores[best], grid, scores, voxel_weights)

    def _grid(
        self, design: Design, rows: Array, gains: Array, correlations: Array, seed: int
    ) -> Iterator[tuple[float, Discriminant]]:
        sizes = sorted({min(size, len(gains)) for size in self.sizes})
        n_hopeful = min(len(gains), sizes[-1] * (_SCREEN if self.pis else 1))
        hopeful = np.sort(np.argpartition(correlations, -n_hopeful)[-n_hopeful:])
        block = self.matrix.centred().voxels(hopeful) * gains[hopeful, None]
        rankings = [(0.5, correlations[hopeful])]
        if self.pis:
            counts = np.zeros((N_RESAMPLES, self.matrix.n_people))
            counts[:, rows] = ResamplingPlan("bootstrap", seed=seed).counts(design.subset(rows))
            residuals = CovariateFit(design.covariates, rows).residuals(block)
            resampled = Resampled(design.response(rows), counts)(residuals)
            rankings = [(pi, stable_threshold(resampled, pi)) for pi in self.pis]
        for pi, statistic in rankings:
            for fitted in nested_discriminants(block, design, rows, statistic, sizes):
                yield pi, replace(fitted, voxels=hopeful[fitted.voxels])
