"""The default predictor: templates from narrow to wide, each cleared of brain-wide noise.

A template is a weighted mean of the voxels that go with the outcome most. Much of its noise is
shared with the rest of the brain, so the part that the whole image predicts among people of equal
outcome is subtracted. That is LDA with a sparse difference of means and a full, shrunk covariance.
Inner folds weigh the templates, and for several kinds of map, the kinds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import nnls

from neurofoci.imaging.grid import Array
from neurofoci.parallel import thread_map
from neurofoci.regions.design import Design
from neurofoci.regions.discriminant import KernelRidge
from neurofoci.regions.learning import (
    N_INNER_FOLDS,
    Trained,
    TrainingSample,
    correlations_with,
    gains_and_products,
)
from neurofoci.regions.matrix import Index, Matrix, unit_rows
from neurofoci.regions.scales import Cells, VoxelSpace

# All chosen on losses planted in real grey-matter maps, and checked on their age and sex.
_SHARES = np.array([0.003, 0.02, 0.1, 0.4])  # of the brain, in each template
_PENALTY = 0.15  # in units of a person's mean squared residual
_SHARPNESS = 1.5  # the log of a template's weight, per standard error of held-out correlation
_WIDTH_CREDIT = 0.03  # inner folds train on fewer people, which costs a wide template more
_NEGLIGIBLE_WEIGHT = 0.1
_FINE_MM, _WIDE_CELL_MM = 4.0, 8.0
_BATCH_VALUES = 2**23


@dataclass(frozen=True, eq=False)
class _View:
    """Centred values at one smoothing: of the voxels, or of `cells` smoothed by `further_mm`."""

    places: Matrix
    fwhm_mm: float
    cells: Cells | None = None
    further_mm: float = 0.0

    def thresholds(self, statistics: Array) -> Array:
        """For each row of statistics, the size that each template's places exceed."""
        counts = np.ceil(_SHARES * self.places.n_voxels).astype(int)
        ranked = np.sort(np.pad(np.abs(statistics), [(0, 0), (1, 0)]), axis=1)
        return ranked[:, -1 - counts]

    def on_voxels(self, values: Array) -> Array:
        return values[..., self.cells.of_voxel] if self.cells else values

    def voxel_weights(self, weights: Array) -> Array:
        return self.cells.voxel_weights(weights, self.further_mm) if self.cells else weights


def _views(matrix: Matrix, space: VoxelSpace | None, n_jobs: int) -> list[_View]:
    """Neighbouring voxels of a smoothed image tell little that is new, so they are pooled."""
    if space is None:
        return [_View(matrix.centred(), 0)]
    steps = np.maximum(1, (min(space.fwhm_mm, _FINE_MM) + 0.01) // space.grid.voxel_sizes_mm)
    fine = Cells(space.mask, space.grid, steps.astype(int))
    sums = fine.sums(matrix.centred(), n_jobs) if steps.max() > 1 else None
    views = []
    for fwhm_mm in space.wider_mm[:1]:
        cells, further_mm = space.cells(_WIDE_CELL_MM, fine), space.further_mm(fwhm_mm)
        own = cells.sums(matrix.centred(), n_jobs) if sums is None else cells.merged(sums, fine)
        views.append(_View(Matrix(cells.smoothed(own, further_mm).T), fwhm_mm, cells, further_mm))
    if sums is None:
        return [_View(matrix.centred(), space.fwhm_mm), *views]
    return [_View(Matrix(fine.smoothed(sums, 0).T), space.fwhm_mm, fine), *views]


def _templates(statistics: Array, thresholds: Array, gains: Array) -> Array:
    """The soft-thresholded statistics as weights of the places: (..., templates, places)."""
    limits = thresholds[..., None]
    statistics = statistics[..., None, :]
    return (statistics - np.clip(statistics, -limits, limits)) * gains


class _Whitener:
    """For one sample of rows: what the whole image predicts of any score, within the outcome."""

    def __init__(self, gram: Array, training: TrainingSample, number: int) -> None:
        self._gram, self._rows, self._fit = gram, training.samples[number], training.fits[number]
        kernel, basis = gram[self._rows][:, self._rows], self._fit.basis[self._rows]
        noise = (np.trace(kernel) - np.sum(basis * (kernel @ basis.astype(np.float32)))) / len(
            kernel
        )
        # The second term outweighs the rounding of the kernel, where covariates explain nearly all.
        self._ridge = KernelRidge(kernel, _PENALTY * noise + 1e-5 * np.trace(kernel) + 1e-30, basis)
        self._response = self._fit.residuals(training.design.labels * 1.0)[self._rows]
        self.dual = np.zeros(len(gram))
        self.dual[self._rows] = self._ridge(self._response)

    def __call__(self, raw: Array) -> tuple[Array, Array, Array]:
        """For raw scores (templates, people): the cleared scores in the outcome's units, and the
        gains and dual weights that give them as gain × raw − dual · Gram."""
        dual, own = self.dual[self._rows], raw[:, self._rows]
        slopes = own @ dual / max(self._response @ dual, 1e-300)
        gains = np.divide(1, slopes, out=np.zeros_like(slopes), where=slopes > 0)[:, None]
        duals = np.zeros(raw.shape)
        duals[:, self._rows] = self._ridge(((own - slopes[:, None] * self._response) * gains).T).T
        return (
            self._fit.residuals(gains * raw - duals.astype(np.float32) @ self._gram),
            gains,
            duals,
        )


@dataclass(frozen=True, eq=False)
class _Candidates:
    """One kind of map's templates, for one training sample. Each array has a row per template."""

    scores: Array
    held_out: Array
    gains: Array
    duals: Array
    rankings: list[tuple[Array, Array, Array]]  # for each view, the arguments of `_templates`


class _Modality:
    """The views of one kind of map."""

    def __init__(self, matrix: Matrix, space: VoxelSpace | None, n_jobs: int) -> None:
        self.views = _views(matrix, space, n_jobs)
        self.gram = np.zeros((matrix.n_people,) * 2, np.float32)
        for product in self.views[0].places.map(lambda block: block.T @ block, n_jobs=n_jobs):
            self.gram += product

    def candidates(self, batch: list[TrainingSample], n_jobs: int) -> list[_Candidates]:
        def whiteners(training: TrainingSample) -> list[_Whitener]:
            return [_Whitener(self.gram, training, n) for n in range(len(training.samples))]

        solvers = list(thread_map(whiteners, batch, n_jobs))
        duals = [unit_rows(np.array([one.dual for one in own])) for own in solvers]
        by_view = [self._raw_scores(view, batch, duals, n_jobs) for view in self.views]
        found = []
        for number, (training, own) in enumerate(zip(batch, solvers, strict=True)):
            raw = np.concatenate([view[number][0] for view in by_view], axis=1)
            (scores, gains, dual), *inner = (one(s) for one, s in zip(own, raw, strict=True))
            held_out = training.held_out([part[0] for part in inner])
            found.append(
                _Candidates(scores, held_out, gains, dual, [view[number][1] for view in by_view])
            )
        return found

    @staticmethod
    def _raw_scores(
        view: _View, batch: list[TrainingSample], duals: list[Array], n_jobs: int
    ) -> list[tuple[Array, tuple[Array, Array, Array]]]:
        """For each training: (samples, templates, people), and the whole sample's ranking.

        Places are ranked by their weight in a ridge regression, which brain-wide noise sways
        less than it does a correlation.
        """
        measured = gains_and_products(view.places, batch, duals, n_jobs)
        statistics = np.vstack([own[1:] for own in measured])
        owners = np.repeat(np.arange(len(batch)), [len(own) for own in duals])
        gains, thresholds = np.array([own[0] for own in measured]), view.thresholds(statistics)

        def score(index: Index) -> Array:
            weights = _templates(statistics[:, index], thresholds, gains[:, index][owners, None])
            return weights.reshape(-1, weights.shape[-1]) @ view.places.voxels(index)

        raw = sum(part.astype(float) for part in thread_map(score, view.places.blocks(), n_jobs))
        raw = np.reshape(raw, (len(owners), len(_SHARES), -1))
        return [
            (raw[owners == n], (own[1], thresholds[owners == n][0], own[0]))
            for n, own in enumerate(measured)
        ]

    def grid(self, found: _Candidates) -> list[dict[str, float]]:
        described = []
        for view, (statistics, thresholds, _) in zip(self.views, found.rankings, strict=True):
            sizes = view.cells.sizes if view.cells else np.ones(len(statistics), int)
            counts = (np.abs(statistics) > thresholds[:, None]) @ sizes
            described += [{"n_voxels": int(count), "fwhm_mm": view.fwhm_mm} for count in counts]
        return described

    def voxel_weights(self, found: _Candidates, shares: Array) -> tuple[Array, Array]:
        """Of the score `shares` · `found.scores`; and the voxels of the templates with a share."""
        dual = (shares @ found.duals).astype(np.float32)
        weights = -self.views[0].voxel_weights(self.views[0].places.stack(lambda b: b @ dual))
        selected = np.zeros(len(weights), bool)
        by_view = (shares * found.gains[:, 0]).reshape(len(self.views), -1)
        for view, ranking, own in zip(self.views, found.rankings, by_view, strict=True):
            template = own @ _templates(*ranking)
            weights = weights + view.voxel_weights(template)
            selected |= view.on_voxels(template != 0)
        return weights, selected


class Ensemble:
    """Learns from a matrix whose columns are the voxels of each of `spaces` in turn.

    Without `spaces`, where the voxels lie is unknown, and only their own smoothing is used.
    """

    def __init__(self, matrix: Matrix, spaces: Sequence[VoxelSpace] = (), n_jobs: int = 1) -> None:
        parts = matrix.split([space.n_voxels for space in spaces])
        self._modalities = [
            _Modality(part, space, n_jobs) for part, space in zip(parts, spaces, strict=False)
        ] or [_Modality(matrix, None, n_jobs)]
        n_places = sum(view.places.n_voxels for one in self._modalities for view in one.views)
        per_training = (N_INNER_FOLDS + 1) * max(2 * n_places, matrix.n_people**2)
        self._batch_size = max(1, _BATCH_VALUES // per_training)

    def train(
        self, design: Design, samples: Sequence[Array], seed: int, n_jobs: int
    ) -> Iterator[Trained]:
        for start in range(0, len(samples), self._batch_size):
            batch = [
                TrainingSample(design, s, seed) for s in samples[start : start + self._batch_size]
            ]
            found = [modality.candidates(batch, n_jobs) for modality in self._modalities]
            for training, *own in zip(batch, *found, strict=True):
                yield self._blend(training, own)

    def _blend(self, training: TrainingSample, found: list[_Candidates]) -> Trained:
        weights = [_template_weights(one.held_out, training.adjusted) for one in found]
        held_out = np.vstack([one.held_out for one in found])
        spreads = np.maximum(held_out.std(axis=1), 1e-30)
        if len(found) > 1:
            blends = [
                own @ (one.held_out / s[:, None])
                for own, one, s in zip(weights, found, _like(spreads, weights), strict=True)
            ]
            parts = nnls(np.transpose(blends), training.adjusted)[0]
            weights = [
                own * part
                for own, part in zip(weights, parts if parts.any() else parts + 1, strict=True)
            ]
        joined = np.concatenate(weights) / np.concatenate(weights).sum()
        calibrate = partial(training.outcome.calibration, adjusted=training.adjusted)
        gain, offset = calibrate(joined / spreads @ held_out)
        shares, scores = gain * joined / spreads, np.vstack([one.scores for one in found])
        gains, offsets = np.transpose(list(map(calibrate, held_out)))[..., None]
        pairs = list(zip(self._modalities, found, strict=True))
        grid = [point for modality, one in pairs for point in modality.grid(one)]

        def voxel_weights() -> tuple[Array, Array]:
            each = [
                m.voxel_weights(one, own)
                for (m, one), own in zip(pairs, _like(shares, weights), strict=True)
            ]
            return np.concatenate([one[0] for one in each]), np.concatenate(
                [one[1] for one in each]
            )

        grid = [
            point | {"weight": float(weight)} for point, weight in zip(grid, joined, strict=True)
        ]
        return Trained(shares @ scores - offset, grid, scores * gains - offsets, voxel_weights)


def _like(values: Array, parts: list[Array]) -> list[Array]:
    return np.split(values, np.cumsum([len(part) for part in parts])[:-1])


def _template_weights(held_out: Array, adjusted: Array) -> Array:
    """Weights that grow with the z of each template's held-out correlation with the outcome."""
    steps = np.arange(len(held_out)) % len(_SHARES) - (len(_SHARES) - 1) / 2
    z = np.sqrt(len(adjusted)) * np.arctanh(
        correlations_with(held_out, adjusted).clip(-0.999, 0.999)
    )
    evidence = _SHARPNESS * z * (1 + _WIDTH_CREDIT * steps)
    weights = np.exp(evidence - evidence.max())
    return np.where(weights < _NEGLIGIBLE_WEIGHT, 0, weights)
