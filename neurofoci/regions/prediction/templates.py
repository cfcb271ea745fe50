"""One kind of map's candidate scores: templates from narrow to wide, and a ridge on everything.

A template is a weighted mean of the voxels that go with the outcome most. Much of its noise is
shared with the rest of the brain, so the part that the whole image predicts among people of equal
outcome is subtracted. That is LDA with a sparse difference of means and a full, shrunk covariance.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neurofoci.cohort.matrix import Index, Matrix, unit_rows
from neurofoci.imaging.grid import Array
from neurofoci.parallel import thread_map
from neurofoci.regions.map_data import MapData, View
from neurofoci.regions.prediction.ridge import Features, Ridge, RidgeFit
from neurofoci.regions.prediction.training import TrainingSample, VoxelWeights, gains_and_products

SHARES = np.array([0.003, 0.02, 0.1, 0.4])  # of the brain, in each template
# In units of a person's mean squared residual. The first suits grey matter, and is kept unless
# another does better by a margin in z.
_PENALTIES, _PENALTY_MARGIN = (0.15, 0.02, 1.5, 15.0), 0.25


@dataclass(frozen=True, eq=False)
class _Ranking:
    """For one view and one sample: each place's statistic and gain, and each template's limit."""

    statistics: Array
    thresholds: Array
    gains: Array


def _templates(statistics: Array, thresholds: Array, gains: Array) -> Array:
    """The soft-thresholded statistics as weights of the places: (..., templates, places)."""
    limits, statistics = thresholds[..., None], statistics[..., None, :]
    return (statistics - np.clip(statistics, -limits, limits)) * gains


class _Whitener:
    """For one sample of rows: what the whole image predicts of any score, within the outcome."""

    def __init__(self, ridge: Ridge, targets: Array) -> None:
        self.ridge, self._response = ridge, ridge.fit.residuals(targets)
        self.whole = ridge(targets[None])

    def __call__(self, raw: Array) -> tuple[Array, Array, RidgeFit]:
        """For raw scores (templates, people): the cleared scores in the outcome's units, with the
        ridge's own as a last row; the templates' gains; and the fit that was subtracted."""
        dual = self.whole.duals[0]
        slopes = raw @ dual / max(self._response @ dual, 1e-300)
        gains = np.divide(1, slopes, out=np.zeros_like(slopes), where=slopes > 0)[:, None]
        noise = self.ridge((raw - slopes[:, None] * self._response) * gains)
        cleared = self.ridge.fit.residuals(gains * raw) - noise.predicted
        return np.vstack([cleared, self.whole.predicted]), gains[:, 0], noise


@dataclass(frozen=True, eq=False)
class Candidates:
    """For one training sample. `scores` and `held_out` have a row for each template, view by view,
    and a last for the ridge."""

    scores: Array
    held_out: Array
    whitener: _Whitener
    gains: Array
    noise: RidgeFit
    rankings: list[_Ranking]


class Modality:
    """The views of one kind of map. Of a bare matrix, where the voxels lie is unknown."""

    def __init__(
        self, data: MapData | Matrix, n_jobs: int, over_people: bool | None = None
    ) -> None:
        self._data = data
        if isinstance(data, Matrix):
            self.views: list[View] = []
            self._places = [data.centred()]
            features = self._places[0].stack(np.transpose, n_jobs=n_jobs)
        else:
            sums = data.coarse_sums()
            features = np.empty(sums.T.shape, np.float32)
            np.divide(sums.T, np.sqrt(data.coarse_cells.sizes, dtype=np.float32), out=features)
            self.views = [data.fine, data.wide(sums)] if data.may_smooth else [data.fine]
            self._places = [view.places for view in self.views]
        self.features = Features(features, n_jobs, over_people)

    @property
    def values_per_training(self) -> int:
        """How many numbers the work on one sample of rows holds."""
        return max(2 * sum(places.n_voxels for places in self._places), self.features.gram.size)

    def candidates(self, batch: Sequence[TrainingSample], n_jobs: int) -> list[Candidates]:
        whiteners = list(thread_map(self._whiteners, batch, n_jobs))
        duals = [unit_rows(np.vstack([w.whole.duals for w in each])) for each in whiteners]
        by_view = [_raw_scores(places, batch, duals, n_jobs) for places in self._places]

        def cleared(number: int) -> Candidates:
            raw = np.concatenate([view[number][0] for view in by_view], axis=1)
            whole, *inner = whiteners[number]
            scores, gains, noise = whole(raw[0])
            inner_scores = [whiten(part)[0] for whiten, part in zip(inner, raw[1:], strict=True)]
            rankings = [view[number][1] for view in by_view]
            return Candidates(
                scores, batch[number].held_out(inner_scores), whole, gains, noise, rankings
            )

        return list(thread_map(cleared, range(len(batch)), n_jobs))

    def _whiteners(self, training: TrainingSample) -> list[_Whitener]:
        """For the whole sample and each inner one, with the penalty that the inner folds choose."""
        whole, *inner = self.features.problems(training.samples, training.fits)
        best_merit, best_penalty, best = -np.inf, _PENALTIES[0], []
        for penalty in _PENALTIES:
            tried = [_Whitener(p.ridge(penalty * p.noise), training.targets) for p in inner]
            (merit,) = training.merits(training.held_out([w.whole.predicted for w in tried]))
            merit += _PENALTY_MARGIN * (penalty == _PENALTIES[0])
            if merit > best_merit:
                best_merit, best_penalty, best = merit, penalty, tried
        del inner, tried
        return [_Whitener(whole.ridge(best_penalty * whole.noise), training.targets), *best]

    def sets(self, found: Candidates) -> list[tuple[int, float]]:
        """Each candidate's number of voxels, and its smoothing."""
        sizes = [view.cells.sizes for view in self.views] or [
            np.ones(self._places[0].n_voxels, int)
        ]
        widths = [view.fwhm_mm for view in self.views] or [0.0]
        sets = []
        for ranking, counts, fwhm_mm in zip(found.rankings, sizes, widths, strict=True):
            is_kept = np.abs(ranking.statistics) > ranking.thresholds[:, None]
            sets += [(int(n_voxels), fwhm_mm) for n_voxels in is_kept @ counts]
        return [*sets, (int(sizes[0].sum()), widths[0])]

    def voxel_weights(self, found: Candidates, shares: Array) -> VoxelWeights:
        """Of the score `shares` · `found.scores`. The candidates with a share select their
        voxels."""
        ridge = found.whitener.ridge
        weights = shares[-1] * ridge.weights(found.whitener.whole)[0]
        weights -= shares[:-1] @ ridge.weights(found.noise)
        if isinstance(self._data, MapData):
            cells = self._data.coarse_cells
            weights = (weights / np.sqrt(cells.sizes))[cells.of_voxel]
        selected = np.zeros(len(weights), bool)
        by_view = (shares[:-1] * found.gains).reshape(len(self._places), -1)
        for number, (ranking, view_shares) in enumerate(zip(found.rankings, by_view, strict=True)):
            template = view_shares @ _templates(
                ranking.statistics, ranking.thresholds, ranking.gains
            )
            view = self.views[number] if self.views else None
            weights += view.voxel_weights(template) if view else template
            selected |= (template[view.cells.of_voxel] if view else template) != 0
        return VoxelWeights(weights, selected if selected.any() else weights != 0)


def _raw_scores(
    places: Matrix, batch: Sequence[TrainingSample], duals: Sequence[Array], n_jobs: int
) -> list[tuple[Array, _Ranking]]:
    """For each training: (samples, templates, people), and the whole sample's ranking.

    Places are ranked by their weight in the ridge regression, which brain-wide noise sways less
    than it does a correlation.
    """
    measured = gains_and_products(places, batch, duals, n_jobs)
    gains = np.array([rows[0] for rows in measured])
    statistics = np.vstack([rows[1:] for rows in measured])
    owners = np.repeat(np.arange(len(batch)), [len(rows) for rows in duals])
    ranked = np.sort(np.pad(np.abs(statistics), [(0, 0), (1, 0)]), axis=1)
    thresholds = ranked[:, -1 - np.ceil(SHARES * places.n_voxels).astype(int)]

    def score(index: Index) -> Array:
        weights = _templates(statistics[:, index], thresholds, gains[:, index][owners, None])
        return weights.reshape(-1, weights.shape[-1]) @ places.voxels(index)

    raw: Array = np.zeros((len(owners) * len(SHARES), places.n_people))
    for part in thread_map(score, places.blocks(), n_jobs):
        raw += part
    raw = raw.reshape(len(owners), len(SHARES), -1)
    return [
        (raw[owners == number], _Ranking(rows[1], thresholds[owners == number][0], rows[0]))
        for number, rows in enumerate(measured)
    ]
