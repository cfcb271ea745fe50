"""Which components are artefacts: by the built-in filter, or by labels from elsewhere."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from neurofoci.focus.model import Model
from neurofoci.focus.selection import reasons, require_known


@dataclass(frozen=True)
class Sign:
    """A feature's value in a `typical` network, and a `limit` that few networks pass."""

    feature: str
    typical: float
    limit: float

    def excess(self, features: pd.DataFrame) -> pd.Series:
        """0 at the limit, and 1 as far beyond it as the limit is from a typical network."""
        return (features[self.feature] - self.limit) / (self.limit - self.typical)


# The networks were those of seven real runs, model-labelled. The signs of one kind tend to come
# together, so only the strongest of each kind counts.
SIGNS = {
    "speed": [Sign("too_fast_fraction", 0.04, 0.17), Sign("abruptness", -1, 6)],
    "motion": [Sign("motion_correlation", 0.2, 0.55)],
    "place": [
        Sign("edge_fraction", 0.2, 0.5),
        Sign("sure_fluid_fraction", 0.05, 0.2),
        Sign("white_fraction", 0.25, 0.55),
    ],
    "shape": [Sign("dipole", 0.25, 0.55), Sign("flatness", 1.3, 3.0)],
}
_ENOUGH = 1.0
_CLEAR_NOISE = 3.0  # the log odds of a noisy rhythm that are worth as much as a strong sign
_RHYTHM_RANGE = (-0.5, 1.0)


def filter_artefacts(features: pd.DataFrame, model: Model) -> pd.DataFrame:
    """Add `artefact_score`, and an `artefact_reason` for each component that is rejected.

    That takes a score above the `model`'s threshold, some sign, and enough evidence in all. So
    neither an unusual rhythm nor a marginal sign rejects a component alone. At a TR at which
    rhythm cannot be judged there is no score, and the signs decide.
    """
    signs = [sign for kind in SIGNS.values() for sign in kind]
    excess = pd.DataFrame({sign.feature: sign.excess(features) for sign in signs})
    excess = excess.clip(lower=0).fillna(0)
    by_signs = sum(excess[[sign.feature for sign in kind]].max(axis=1) for kind in SIGNS.values())
    by_rhythm = (features["noise_rhythm"] / _CLEAR_NOISE).clip(*_RHYTHM_RANGE)
    scores = model.score(features).where(by_rhythm.notna())
    is_artefact = (by_signs > 0) & (by_signs + by_rhythm.fillna(0) >= _ENOUGH)
    is_artefact &= ~(scores <= model.threshold)
    why: list[str | None] = [None] * len(features)
    for position in np.flatnonzero(is_artefact):
        strongest = excess.iloc[position].nlargest(2)
        why[position] = reasons.artefact(features.iloc[position], strongest.index[strongest > 0])
    return features.assign(artefact_source="builtin", artefact_score=scores, artefact_reason=why)


def label_artefacts(features: pd.DataFrame, noise: Collection[int], source: str) -> pd.DataFrame:
    """As `filter_artefacts`, with the numbers (from 1) of the components that `source` rejects."""
    require_known(features, noise)
    why = [f"labelled noise by {source}" if n in noise else None for n in features["component"]]
    return features.assign(artefact_source=source, artefact_score=np.nan, artefact_reason=why)


def label_added_components(
    labelled: pd.DataFrame, filtered: pd.DataFrame, local_copies: Sequence[int | None]
) -> pd.DataFrame:
    """Labels from elsewhere know nothing of the components that the local search has added.

    Each of those takes the label of its blurred copy, or else its verdict in `filtered`.
    """
    why = labelled["artefact_reason"].astype(object)
    for row, copy in enumerate(local_copies, len(labelled) - len(local_copies)):
        why.iloc[row] = why.iloc[copy - 1] if copy else filtered["artefact_reason"].iloc[row]
    return labelled.assign(artefact_reason=why)
