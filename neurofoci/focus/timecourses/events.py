"""Evidence that a time course is driven by brief events.

Whitening a course by its own spectrum and correlating it with a response shape gives the best
linear estimate of the activity behind it. That estimate is Gaussian for a network's fluctuations
and skewed for spikes, even when their responses overlap.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from neurofoci.focus.timecourses.haemodynamics import RESPONSE_S, double_gamma, sampled_response
from neurofoci.focus.timecourses.spectra import autocorrelation, standardise
from neurofoci.imaging.grid import Array

# These were chosen on simulated time courses.
_PEAKS_S = (3.5, 5.0, 7.0)  # of the response shapes that are tried
_MEMORY_S = 6.0  # the order of the autoregressive model, in seconds
_NOISE_FLOOR = 0.03
_FADE_S = 14.0
_N_PURSUED = 12  # events, at most, that matching pursuit fits
_EVENT_COST = 4.5  # in log likelihood: an event must stand 3 standard deviations out


@dataclass(frozen=True, eq=False)
class Events:
    """An entry, or a column of `activity`, per course.

    Attributes
    ----------
    z : the skewness of the activity, in standard errors of a Gaussian course's.
    activity : standardised, with events upwards at their onsets.
    """

    z: Array
    activity: Array


def tapered(courses: Array, tr_s: float) -> Array:
    """Faded in and out: a smooth course that starts or ends away from 0 holds a false jolt."""
    inside_s = (np.minimum(volumes := np.arange(len(courses)), volumes[::-1]) + 0.5) * tr_s
    return standardise(
        courses * np.sin(np.pi / 2 * np.minimum(inside_s / _FADE_S, 1))[:, None] ** 2
    )


def measure_events(courses: Array, tr_s: float) -> Events:
    """The evidence of brief events in each column, whose events must point upwards."""
    courses = standardise(courses)
    columns = np.arange(courses.shape[1])
    weights = inverse_spectra(autocorrelation(courses), tr_s)
    responses = [sampled_response(tr_s, peak_s) for peak_s in _PEAKS_S]
    activities = np.array([standardise(deconvolve(courses, h, weights)) for h in responses])
    scores = np.array([_skewness_z(activity) for activity in activities])
    best = scores.argmax(axis=0)
    return Events(scores[best, columns], activities[best, :, columns].T)


def abruptness(courses: Array, tr_s: float) -> Array:
    """The log odds that jolts or steps, of either sign, explain a course and not responses.

    Courses are standardised, with events upwards.
    """
    time_s = np.arange(0, RESPONSE_S, tr_s)
    jolts = [[1], [1, 1], [1, 0.3, 0.1], [1, 0.5, 0.25, 0.1], np.exp(-time_s / 25)]
    responses = [
        double_gamma(time_s + lead * tr_s, peak_s, undershoot)
        for peak_s, lead, undershoot in product(_PEAKS_S, (0, 0.5), (0, 0.25))
    ]
    weights = inverse_spectra(autocorrelation(courses), tr_s)
    by_jolts = [_evidence(courses, np.asarray(jolt), weights, signed=True) for jolt in jolts]
    by_responses = [_evidence(courses, shape, weights, signed=False) for shape in responses]
    return np.max(by_jolts, axis=0) - np.max(by_responses, axis=0)


def _evidence(courses: Array, shape: Array, weights: Array, signed: bool) -> Array:
    """The penalised log likelihood of the best few copies of `shape`, by matching pursuit."""
    volumes, columns = np.arange(len(courses))[:, None], np.arange(courses.shape[1])
    total = self_overlaps(courses, weights)[0] + 1e-12
    overlaps = self_overlaps(shape[:, None], weights)
    matches, left, evidence = deconvolve(courses, shape, weights), 1.0, []
    for n_events in range(1, _N_PURSUED + 1):
        onsets = (np.abs(matches) if signed else matches).argmax(axis=0)
        sizes = matches[onsets, columns] / overlaps[0]
        matches -= sizes * overlaps[volumes - onsets, columns]
        left = np.maximum(left - sizes**2 * overlaps[0] / total, 1e-6)
        evidence.append(-len(courses) / 2 * np.log(left) - _EVENT_COST * n_events)
    return np.max(evidence, axis=0)


def recurrence(activity: Array) -> float:
    """The height of the third event: one or two may be a deep breath or a swallow."""
    return float(np.sort(_peak_heights(activity))[-3])


def _peak_heights(activity: Array) -> Array:
    """The height of each local maximum, in standard deviations of the lower half; 0 elsewhere."""
    quiet, low = np.quantile(activity, [0.5, 0.16])
    padded = np.pad(activity, 1, constant_values=-np.inf)
    peaks = (activity > padded[:-2]) & (activity >= padded[2:])
    return peaks * (activity - quiet) / (quiet - low + 1e-9)


def whitening_taps(correlations: Array, tr_s: float, floor: float = _NOISE_FLOOR) -> Array:
    """The filter that undoes an autoregressive fit to each column of autocorrelations.

    `floor` is white noise added to the fit, as a share of the variance, to limit the gain.
    """
    order = min(max(round(_MEMORY_S / tr_s), 2), len(correlations) // 4)
    lags = np.abs(np.subtract.outer(np.arange(order), np.arange(order)))
    matrices = correlations.T[:, lags] + floor * np.eye(order)
    fitted = np.linalg.solve(matrices, correlations.T[:, 1 : order + 1, None])[..., 0].T
    return np.vstack([np.ones(fitted.shape[1]), -fitted])


def whiten(courses: Array, taps: Array) -> Array:
    """Each column through one filter. Importing scipy.signal for this takes 0.4 s."""
    return np.apply_along_axis(np.convolve, 0, courses, taps)[: len(courses)]


def inverse_spectra(correlations: Array, tr_s: float) -> Array:
    """The inverse power spectrum of the autoregressive fit that `whitening_taps` undoes."""
    taps = whitening_taps(correlations, tr_s)
    return np.abs(np.fft.rfft(taps, 2 * len(correlations), axis=0)) ** 2


def deconvolve(courses: Array, response: Array, weights: Array) -> Array:
    """The whitened matched filter; `weights` comes from `inverse_spectra`."""
    length = 2 * len(courses)
    gain = np.fft.rfft(response, length).conj()[:, None] * weights
    return np.fft.irfft(np.fft.rfft(courses, length, axis=0) * gain, axis=0)[: len(courses)]


def self_overlaps(columns: Array, weights: Array) -> Array:
    """Each whitened column against itself, at every lag; `weights` comes from `inverse_spectra`."""
    length = 2 * (len(weights) - 1)
    return np.fft.irfft(abs(np.fft.rfft(columns, length, axis=0)) ** 2 * weights, axis=0)


def _skewness_z(activity: Array) -> Array:
    dependence = np.maximum(2 * (autocorrelation(activity)[:12] ** 3).sum(axis=0) - 1, 0.5)
    return (activity**3).mean(axis=0) / np.sqrt(6 * dependence / len(activity))
