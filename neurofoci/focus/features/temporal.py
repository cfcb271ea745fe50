"""Features of component time courses. Each takes standardised columns and gives a value each."""

import numpy as np
from scipy.special import expit

from neurofoci.focus.features.activelets import activelet_coefficients
from neurofoci.focus.networks import Networks
from neurofoci.focus.networks.rhythm import rhythm_statistics
from neurofoci.focus.networks.spikes import SpikeNetwork, overall
from neurofoci.focus.timecourses.events import abruptness, measure_events, recurrence, tapered
from neurofoci.focus.timecourses.spectra import power_spectra, standardise
from neurofoci.imaging.grid import Array
from neurofoci.motion import framewise_displacement

RESTING_BAND_HZ = (0.01, 0.1)
_FAST_HZ = 0.12


def temporal_features(
    mixing: Array, tr_s: float, motion: Array | None, networks: Networks
) -> dict[str, Array]:
    hz, power = power_spectra(mixing, tr_s)
    return {
        "activelet_gini": gini(activelet_coefficients(mixing.astype(np.float32), tr_s)),
        "sine_gini": gini(sine_coefficients(mixing, tr_s)),
        **event_features(mixing, tr_s, networks.spikes),
        "noise_rhythm": networks.rhythm.log_odds(rhythm_statistics(mixing, tr_s)),
        "peak_hz": hz[power.argmax(axis=0)],
        "fast_fraction": power[hz > min(_FAST_HZ, 0.75 * hz[-1])].sum(axis=0),
        "motion_correlation": motion_correlation(mixing, motion),
    }


def event_features(mixing: Array, tr_s: float, network: SpikeNetwork) -> dict[str, Array]:
    log_odds, polarity = network.either_way(mixing, tr_s)
    courses = tapered(mixing * polarity, tr_s)
    events, sudden = measure_events(courses, tr_s), abruptness(courses, tr_s)
    return {
        "spike_odds": overall(log_odds),
        "polarity": polarity,
        "event_z": events.z,
        "response_z": events.z * expit(-sudden),
        "recurrence": np.array([recurrence(activity) for activity in events.activity.T]),
        "abruptness": sudden,
    }


def gini(coefficients: Array) -> Array:
    """How unequal the magnitudes down each column are, from 0 to 1; 0 for all zeros."""
    magnitudes, count = np.sort(np.abs(coefficients), axis=0), len(coefficients)
    weights = 2 * np.arange(1, count + 1) - count - 1
    return weights @ magnitudes / np.maximum(count * magnitudes.sum(axis=0), 1e-300)


def sine_coefficients(courses: Array, tr_s: float) -> Array:
    """Over the sines and cosines of the resting band that fit the run a whole number of times.

    These atoms are orthogonal, so matching pursuit ends at their Fourier coefficients.
    """
    hz = np.fft.rfftfreq(len(courses), tr_s)
    band = np.fft.rfft(courses, axis=0)[(hz >= RESTING_BAND_HZ[0]) & (hz <= RESTING_BAND_HZ[1])]
    return np.vstack([band.real, band.imag]) * np.sqrt(2 / len(courses))


def motion_correlation(courses: Array, motion: Array | None) -> Array:
    """How well head motion predicts a course, beyond chance; 0 where motion is unknown.

    Changes between volumes are compared, since any two slow courses correlate by accident.
    """
    if motion is None:
        return np.zeros(courses.shape[1])
    predictors = np.column_stack([motion, framewise_displacement(motion)])
    predictors, steps = (standardise(np.diff(x, axis=0)) for x in (predictors, courses))
    explained = (predictors @ np.linalg.lstsq(predictors, steps)[0]).var(axis=0)
    chance = min(2 * predictors.shape[1] / len(steps), 0.9)
    return np.sqrt(np.maximum(explained - chance, 0) / (1 - chance))
