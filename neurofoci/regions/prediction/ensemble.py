"""The default predictor: inner folds weigh each kind of map's candidates, and then the kinds."""

from collections.abc import Iterator, Sequence

import numpy as np

from neurofoci.cohort.matrix import Matrix
from neurofoci.imaging.grid import Array
from neurofoci.regions.design import Design
from neurofoci.regions.map_data import MapData
from neurofoci.regions.prediction.templates import SHARES, Candidates, Modality
from neurofoci.regions.prediction.training import (
    N_INNER_FOLDS,
    Trained,
    TrainingSample,
    VoxelSet,
    VoxelWeights,
)

# Chosen on losses planted in real grey-matter maps, and checked on their age and sex.
_SHARPNESS = 1.5  # the log of a candidate's weight, per standard error of held-out correlation
_WIDTH_CREDIT = 0.03  # inner folds train on fewer people, which costs a wide template more
_NEGLIGIBLE_WEIGHT = 0.1
_BATCH_VALUES = 2**24
_VALUES_PER_PERSON = 8000  # a batch may hold a third as much as the matrix at 4 mm


class Ensemble:
    """Learns from one or more kinds of map. `over_people` forces one form of the ridge."""

    def __init__(
        self, kinds: Sequence[MapData | Matrix], n_jobs: int = 1, over_people: bool | None = None
    ) -> None:
        self._modalities = [Modality(data, n_jobs, over_people) for data in kinds]
        per_training = (N_INNER_FOLDS + 1) * sum(m.values_per_training for m in self._modalities)
        room = max(_BATCH_VALUES, _VALUES_PER_PERSON * len(self._modalities[0].features.values))
        self._batch_size = max(2, room // per_training)

    def train(
        self, design: Design, samples: Sequence[Array], seed: int, n_jobs: int
    ) -> Iterator[Trained]:
        for start in range(0, len(samples), self._batch_size):
            rows = samples[start : start + self._batch_size]
            batch = [TrainingSample(design, sample, seed) for sample in rows]
            found = [modality.candidates(batch, n_jobs) for modality in self._modalities]
            for training, *candidates in zip(batch, *found, strict=True):
                yield self._blend(training, candidates)
            del found, candidates

    def _blend(self, training: TrainingSample, found: list[Candidates]) -> Trained:
        held_out = np.vstack([kind.held_out for kind in found])
        scores = np.vstack([kind.scores for kind in found])
        spreads = np.maximum(held_out.std(axis=1), 1e-30)
        cuts = np.cumsum([len(kind.scores) for kind in found])[:-1]
        weights = _weights(training, np.split(held_out / spreads[:, None], cuts))
        gain, offsets = training.calibration(weights / spreads @ held_out)
        shares = gain * weights / spreads
        calibrations = map(training.calibration, held_out)
        alone = [g * row + o for row, (g, o) in zip(scores, calibrations, strict=True)]
        pairs = list(zip(self._modalities, found, strict=True))
        sets = [described for modality, kind in pairs for described in modality.sets(kind)]
        grid = [
            VoxelSet(n_voxels, float(weight), fwhm_mm)
            for (n_voxels, fwhm_mm), weight in zip(sets, weights, strict=True)
        ]

        def voxel_weights() -> VoxelWeights:
            parts = [
                modality.voxel_weights(kind, part)
                for (modality, kind), part in zip(pairs, np.split(shares, cuts), strict=True)
            ]
            joined = np.concatenate([part.weights for part in parts])
            return VoxelWeights(joined, np.concatenate([part.selected for part in parts]))

        return Trained(shares @ scores + offsets, grid, np.array(alone), voxel_weights)


def _weights(training: TrainingSample, by_kind: list[Array]) -> Array:
    """From the standardised held-out scores of each kind's candidates. They sum to 1."""
    weights = [_candidate_weights(training.merits(held_out)) for held_out in by_kind]
    if len(by_kind) > 1:
        from scipy.optimize import nnls  # slow to import, and only a joint model needs it

        blends = [w @ held_out for w, held_out in zip(weights, by_kind, strict=True)]
        parts = nnls(np.transpose(blends), training.adjusted)[0]
        if parts.any():
            weights = [w * part for w, part in zip(weights, parts, strict=True)]
    joined = np.concatenate(weights)
    return joined / joined.sum()


def _candidate_weights(merits: Array) -> Array:
    widths = np.arange(len(merits)) % len(SHARES)
    widths[-1] = len(SHARES) - 1  # the ridge counts as the widest
    evidence = _SHARPNESS * merits * (1 + _WIDTH_CREDIT * (widths - (len(SHARES) - 1) / 2))
    weights = np.exp(evidence - evidence.max())
    return np.where(weights < _NEGLIGIBLE_WEIGHT, 0, weights)
