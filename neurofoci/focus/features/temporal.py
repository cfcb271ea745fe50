"""Features of component time courses. Each takes standardised columns and gives a value each."""

import numpy as np
from scipy.special import expit

from neurofoci.focus.features.activelets import activelet_coefficients
from neurofoci.focus.networks import Networks
from neurofoci.focus.networks.rhythm import rhythm_statistics
from neurofoci.focus.networks.spikes import RIVALS, TRAINED_TR_S, SpikeNetwork, overall
from neurofoci.focus.timecourses.events import abruptness, measure_events, recurrence, tapered
from neurofoci.focus.timecourses.spectra import autocorrelation, power_spectra, standardise
from neurofoci.imaging.grid import Array
from neurofoci.motion import framewise_displacement

RESTING_BAND_HZ = (0.01, 0.1)
USUAL_RUN_S = 400.0  # features whose chance level depends on the duration are scaled to this
_FAST_HZ = 0.12
_TOO_FAST_HZ = 0.17  # a haemodynamic response has a hundredth of its peak power there
_LONGEST_TR_FOR_SPEED_S = 2.5  # a slower run has next to no frequencies above that
_PERIODS_S = (15.0, 110.0)  # of the usual block designs
# What the networks and curves learned of these holds only at the TRs that they were trained on.
_BOUND_TO_TR = (
    "spike_odds",
    "jolt_odds",
    "response_z",
    "recurrence",
    "abruptness",
    "noise_rhythm",
    "fast_fraction",
)


def temporal_features(
    mixing: Array, tr_s: float, motion: Array | None, networks: Networks
) -> dict[str, Array]:
    """Volumes of a run that is faster than any in training are averaged in groups.

    In a slower run, the features that depend on the TR are NaN, and count as no evidence.
    """
    features = {"motion_correlation": motion_correlation(mixing, motion)}
    mixing, tr_s = _at_trained_tr(mixing, tr_s)
    hz, power = power_spectra(mixing, tr_s)
    unknown = np.full(mixing.shape[1], np.nan)
    features |= {
        "activelet_gini": gini(activelet_coefficients(mixing.astype(np.float32), tr_s)),
        "sine_gini": gini(sine_coefficients(mixing, tr_s)),
        **event_features(mixing, tr_s, networks.spikes),
        "noise_rhythm": networks.rhythm.log_odds(rhythm_statistics(mixing, tr_s)),
        "periodicity": _periodicity(mixing, tr_s),
        "peak_hz": hz[power.argmax(axis=0)],
        "fast_fraction": power[hz > min(_FAST_HZ, 0.75 * hz[-1])].sum(axis=0),
        "too_fast_fraction": power[hz > _TOO_FAST_HZ].sum(axis=0),
    }
    if tr_s > _LONGEST_TR_FOR_SPEED_S:
        features["too_fast_fraction"] = unknown
    if tr_s > TRAINED_TR_S[1]:
        features |= dict.fromkeys(_BOUND_TO_TR, unknown)
    return features


def _at_trained_tr(mixing: Array, tr_s: float) -> tuple[Array, float]:
    """The courses of a very fast run, averaged in groups of volumes; and their new TR."""
    group_size = min(int(np.ceil(TRAINED_TR_S[0] / tr_s)), len(mixing) // 10)
    if group_size <= 1:
        return mixing, tr_s
    n_groups = len(mixing) // group_size
    groups = mixing[: n_groups * group_size].reshape(n_groups, group_size, -1)
    return standardise(groups.mean(axis=1)), group_size * tr_s


def _periodicity(mixing: Array, tr_s: float) -> Array:
    shortest, longest = (round(period_s / tr_s) for period_s in _PERIODS_S)
    highest = autocorrelation(mixing)[shortest:longest].max(axis=0, initial=0)
    return highest * np.sqrt(len(mixing) * tr_s / USUAL_RUN_S)


def event_features(mixing: Array, tr_s: float, network: SpikeNetwork) -> dict[str, Array]:
    log_odds, polarity = network.either_way(mixing, tr_s)
    courses = tapered(mixing * polarity, tr_s)
    events = measure_events(courses, tr_s)
    sudden = abruptness(courses, tr_s)
    return {
        "spike_odds": overall(log_odds),
        "jolt_odds": log_odds[:, RIVALS.index("jolts")],
        "skewness": polarity * (mixing**3).mean(axis=0),
        "polarity": polarity,
        "event_z": events.z,
        "response_z": events.z * expit(-sudden),
        "recurrence": np.array([recurrence(activity) for activity in events.activity.T]),
        "abruptness": sudden,
    }


def gini(coefficients: Array) -> Array:
    """How unequal the magnitudes down each column are, from 0 to 1; 0 for all zeros."""
    magnitudes = np.sort(np.abs(coefficients), axis=0)
    count = len(coefficients)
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
    positions = np.column_stack([motion, framewise_displacement(motion)])
    predictors = standardise(np.diff(positions, axis=0))
    steps = standardise(np.diff(courses, axis=0))
    explained = (predictors @ np.linalg.lstsq(predictors, steps)[0]).var(axis=0)
    chance = min(2 * predictors.shape[1] / len(steps), 0.9)
    return np.sqrt(np.maximum(explained - chance, 0) / (1 - chance))
