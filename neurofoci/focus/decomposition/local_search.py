"""A local search for sources of spikes, which ICA misses or blurs.

A focus of a few millilitres can dominate its own voxels and still hold less of the whole brain's
variance than the noise does, so that no model order brings it out.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from neurofoci.focus.decomposition.surround import LocalSignals, contrasts_around
from neurofoci.focus.maps import regress
from neurofoci.focus.networks.spikes import SpikeNetwork, overall
from neurofoci.focus.timecourses.events import deconvolve, inverse_spectra
from neurofoci.focus.timecourses.haemodynamics import sampled_response
from neurofoci.focus.timecourses.spectra import autocorrelation, standardise
from neurofoci.imaging.grid import Array

_N_PLACES = 12
_APART_MM = 16.0
_ALIKE = 0.55  # the correlation at which two places show one source
_MIN_LOG_ODDS = -1.0
_SAME_SOURCE, _DUPLICATE = 0.45, 0.8  # correlations with a component here, and with any


def add_local_sources(
    series: Array, coordinates_mm: Array, mixing: Array, tr_s: float, network: SpikeNetwork
) -> Array:
    """`mixing` with the local sources in it: each replaces its blurred copy, or is added."""
    peaks_mm = coordinates_mm[np.abs(regress(series, mixing)[1]).argmax(axis=1)]
    mixing = standardise(mixing)
    sources = _find_sources(series, coordinates_mm, mixing, tr_s, network)
    places_mm, courses = zip(*sources, strict=True)
    local = standardise(np.column_stack(courses))
    found, evidence = (_as_events(network.either_way(c, tr_s)[0]) for c in (local, mixing))
    for index in np.argsort(-found):
        if found[index] < _MIN_LOG_ODDS:
            break
        likeness = np.abs(local[:, index] @ mixing) / len(mixing)
        here = np.linalg.norm(peaks_mm - places_mm[index], axis=1) < _APART_MM
        copies = likeness * (likeness > np.where(here, _SAME_SOURCE, _DUPLICATE))
        if copies[copy := copies.argmax()]:
            if found[index] > evidence[copy]:
                mixing[:, copy], evidence[copy] = local[:, index], found[index]
                peaks_mm[copy] = places_mm[index]
        elif mixing.shape[1] < len(mixing) // 2:
            mixing = np.column_stack([mixing, local[:, index]])
            peaks_mm = np.vstack([peaks_mm, places_mm[index]])
            evidence = np.append(evidence, found[index])
    return mixing


def _find_sources(
    series: Array, coordinates_mm: Array, mixing: Array, tr_s: float, network: SpikeNetwork
) -> Iterator[tuple[Array, Array]]:
    """The likeliest distinct places, each with a blend of the best contrasts around it."""
    contrasts = LocalSignals.of(series, coordinates_mm)
    cleaning = contrasts.cleaning()
    places_mm, courses, activity, prominence = (
        np.concatenate(part) for part in zip(*_shortlists(contrasts, cleaning, tr_s), strict=True)
    )
    log_odds, signs = network.either_way(courses.T, tr_s)
    scores = overall(log_odds) + 3 * np.minimum(prominence, 0.8)
    for _ in range(_N_PLACES):
        if scores[best := scores.argmax()] == -np.inf:
            return
        close = np.linalg.norm(places_mm - places_mm[best], axis=1) < _APART_MM
        scores[close | (np.abs(activity @ activity[best]) > _ALIKE * len(series))] = -np.inf
        nearby = signs[best] * contrasts_around(places_mm[best], series, coordinates_mm)
        nearby = standardise(np.hstack([nearby, cleaning @ nearby, _less_overlaps(nearby, mixing)]))
        yield places_mm[best], nearby @ softmax(_as_events(network.log_odds(nearby, tr_s)))


def _less_overlaps(courses: Array, mixing: Array) -> Array:
    """What is left of the courses of one place without the components that show most there."""
    likeness = np.sqrt(((mixing.T @ standardise(courses) / len(mixing)) ** 2).mean(axis=1))
    overlapping = mixing[:, np.argsort(-likeness)[:2]]
    return courses - overlapping @ np.linalg.lstsq(overlapping, courses)[0]


def _as_events(log_odds: Array) -> Array:
    """Leaves jolts out of the rivals, or an artefact would be shown at its most haemodynamic."""
    return overall(log_odds[:, :2])


def _shortlists(
    contrasts: LocalSignals, cleaning: Array, tr_s: float
) -> Iterator[tuple[Array, Array, Array, Array]]:
    """Places worth the network's time, at each scale with and without cleaning.

    After a matched filter, sparse spikes are skewed and dense ones are prominent: stronger than
    the same contrast nearby, in log units. Yields their places, courses, activity and prominence.
    """
    sample = standardise(np.vstack([scale[::40] for scale in contrasts.scales[:2]]).T)
    typical = inverse_spectra(autocorrelation(sample).mean(axis=1, keepdims=True), tr_s)
    unchanged = np.eye(len(cleaning), dtype=np.float32)
    for treatment in (unchanged, cleaning):
        detector = deconvolve(treatment, sampled_response(tr_s), typical).astype(np.float32)
        for scale in contrasts.scales:
            activity = scale @ detector.T
            level = np.sqrt(np.einsum("ij,ij->i", activity, activity) / len(cleaning)) + 1e-12
            activity /= level[:, None]
            skew = np.abs(np.einsum("ij,ij->i", activity * activity, activity))
            prominence = contrasts.above_surround(np.log(level))
            lists = [(skew, 30), (skew * np.exp(2 * prominence), 30), (prominence, 15)]
            kept = np.unique(np.concatenate([contrasts.peaks(*entry) for entry in lists]))
            courses = scale[kept] @ treatment.T
            yield contrasts.places_mm[kept], courses, activity[kept], prominence[kept]
