"""Whether marked spikes would fit a run far better at other times than those given."""

import numpy as np

from neurofoci.focus.eeg.glm import N_SHIFTS, PEAKS_S, SpikeModel
from neurofoci.focus.preparation import high_passed
from neurofoci.focus.timecourses.events import whiten, whitening_taps
from neurofoci.focus.timecourses.spectra import autocorrelation, standardise
from neurofoci.imaging.grid import Array

_USUAL_LAG_S = 5.0  # either way from the usual response, which the response shapes allow for
_CLEARLY_BETTER = 1.3


def better_shift_s(model: SpikeModel, mixing: Array) -> float | None:
    """What to add to the onsets, if a component then follows them and follows no surrogate so well.

    Each surrogate train gets the same search over shifts and components, so a run without any
    response gives a shift once in 200 times.
    """
    tr_s, n_volumes = model.timeline.tr_s, len(mixing)
    correlations = autocorrelation(standardise(mixing)).mean(axis=1, keepdims=True)
    taps = whitening_taps(correlations, tr_s)[:, 0]

    def spectra(columns: Array) -> Array:
        white = whiten(high_passed(columns, tr_s), taps)
        return np.fft.rfft(standardise(white).astype(np.float32), axis=0)

    courses = spectra(mixing)
    trains = spectra(model.regressors[:, PEAKS_S.index(5.0) :: len(PEAKS_S)])
    fits = np.empty((1 + N_SHIFTS, n_volumes))
    for index, train in enumerate(trains.T):
        products = np.fft.irfft(courses * train.conj()[:, None], n_volumes, axis=0)
        fits[index] = np.abs(products).max(axis=1)
    shifts_s = np.fft.fftfreq(n_volumes, 1 / (n_volumes * tr_s))
    best, as_given = fits[0].max(), fits[0][np.abs(shifts_s) <= _USUAL_LAG_S].max()
    if best > fits[1:].max() and best > _CLEARLY_BETTER * as_given:
        return round(float(shifts_s[fits[0].argmax()]), 1)
    return None
