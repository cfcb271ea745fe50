"""Whether two time courses rise together, and which of them leads."""

from dataclasses import dataclass

import numpy as np

from neurofoci.focus.timecourses.events import inverse_spectra, tapered
from neurofoci.focus.timecourses.spectra import autocorrelation
from neurofoci.imaging.grid import Array

_STEP_S = 0.1
_NEAR_S, _FAR_S = 8.0, 20.0  # the lags of spread, and lags at which only chance relates two places
_TOP_HZ = 0.16  # above this a haemodynamic response is weaker than the noise
_NEAR_ENOUGH = 0.9  # of the best correlation at a far lag, which rhythmic spikes repeat


@dataclass(frozen=True)
class Coupling:
    """The best correlation within a few seconds, the second course's lag there, and the best
    correlation at far lags, which shows what chance can do."""

    correlation: float
    lag_s: float
    by_chance: float

    @property
    def beats_chance(self) -> bool:
        return self.correlation >= _NEAR_ENOUGH * self.by_chance


def couple(first: Array, second: Array, tr_s: float) -> Coupling:
    """Cross-correlate two courses with events upwards, whitened by one filter, between volumes."""
    courses = tapered(np.column_stack([first, second]), tr_s)
    length = 2 * len(courses)
    weights = inverse_spectra(autocorrelation(courses).mean(axis=1, keepdims=True), tr_s)
    weights *= (np.fft.rfftfreq(length, tr_s) < _TOP_HZ)[:, None]
    spectra = np.fft.rfft(courses, length, axis=0) * np.sqrt(weights)
    spectra /= np.linalg.norm(spectra, axis=0) + 1e-30
    n_steps = round(length * tr_s / _STEP_S)
    correlations = np.fft.irfft(spectra[:, 0].conj() * spectra[:, 1], n_steps) * n_steps / 2
    lags_s = np.fft.fftfreq(n_steps, 1 / (length * tr_s))
    best = np.where(np.abs(lags_s) <= _NEAR_S, correlations, -np.inf).argmax()
    by_chance = correlations[np.abs(lags_s) > _FAR_S].max(initial=0)
    return Coupling(float(correlations[best]), round(float(lags_s[best]), 1), float(by_chance))
