"""The level of the tissue that a disease spares, found in one image alone.

A wide deficit pulls a mean, a median and even a mode towards itself, and healthy tissue then
seems to rise. So places are taken as a mixture: healthy ones around the level, many that may lie
far on the disease's side of it, and few on the other side.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from neurofoci.imaging.grid import Array

# The density of each kind of abnormal place, against that of healthy ones at their peak. A mild
# change may fill most of a brain, a deep one a hemisphere, and one in the other direction a lobe.
_MILD_DENSITY, _DEEP_DENSITY, _UNUSUAL_DENSITY = 0.3, 0.05, 0.01
_DEEP_LOG = 0.5  # a loss of 40%
_CANDIDATES = np.linspace(0.05, 0.95, 19)  # quantiles of the places
_STEPS = 12
_LEAST_RATIO = 1e-3  # of the highest, so that a cavity has a log
_LEAST_SPREAD = 0.005


@dataclass(frozen=True, eq=False)
class LevelReference:
    """For each wide cell, the controls' median log ratio to their own level, and its spread."""

    centre: Array
    spread: Array

    @classmethod
    def of(cls, ratios: Array) -> Self:
        """From (controls, cells), with NaN for no data."""
        logs = np.array([_logs(person) for person in ratios])
        logs = np.nan_to_num(logs - np.nanmedian(logs, axis=1, keepdims=True))
        centre = np.median(logs, axis=0)
        spread = 1.4826 * np.median(np.abs(logs - centre), axis=0)
        usual = np.median(spread[np.isfinite(ratios).any(axis=0)])
        steadied = np.sqrt((spread**2 + usual**2) / 2)  # few controls give a poor one
        return cls(centre, np.maximum(steadied, _LEAST_SPREAD))

    def farthest(self, ratios: Array) -> float:
        """In spreads: how far any cell strays. A few sick controls cannot hide each other here."""
        logs = _logs(ratios) - self.centre
        return float(np.nanmax(np.abs(logs - np.nanmedian(logs)) / self.spread))

    def level(self, ratios: Array, sign: int) -> float:
        """`sign` is that of the change that may be wide."""
        is_known = np.isfinite(ratios)
        logs, spread = (_logs(ratios) - self.centre)[is_known], self.spread[is_known]

        def densities(level: Array) -> tuple[Array, Array]:
            z = (logs - level) / spread
            usual = np.where(np.abs(logs - level) < _DEEP_LOG, _MILD_DENSITY, _DEEP_DENSITY)
            towards_disease = np.square(0.5 + 0.5 * np.tanh(sign * z))
            return np.exp(-0.5 * z**2), _UNUSUAL_DENSITY + usual * towards_disease

        candidates = np.quantile(logs, _CANDIDATES).astype(np.float32)
        healthy, abnormal = densities(candidates[:, None])
        level = candidates[np.log(healthy + abnormal).sum(axis=1).argmax()]
        for _ in range(_STEPS):
            healthy, abnormal = densities(level)
            weights = healthy / (healthy + abnormal) / spread**2
            level = weights @ logs / weights.sum()
        return float(np.exp(level))


def _logs(ratios: Array) -> Array:
    return np.log(np.maximum(ratios, _LEAST_RATIO * np.nanmax(np.abs(ratios))))
