"""A local search for sources of spikes, which ICA misses or blurs.

A focus of a few millilitres can dominate its own voxels and still hold less of the whole brain's
variance than the noise does, so that no model order brings it out.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from neurofoci.focus.decomposition.surround import LocalSignals, VoxelSample
from neurofoci.focus.maps import regress
from neurofoci.focus.networks.spikes import SpikeNetwork, overall
from neurofoci.focus.timecourses.spectra import standardise
from neurofoci.imaging.grid import Array

# These were chosen on simulated runs and on foci planted in real ones, by the foci recovered.
_N_PLACES = 14
_N_SHORTLISTED = 22  # for each scale and each way of standing out
_APART_MM = 16.0
_ALIKE = 0.55  # the correlation at which two places show one source
_MIN_MERIT = 1.0
# A run that holds only fast noise has no local source. The mean log likelihood ratio of its best
# places was at most 0.5 in simulation, and over 10 in each of four real people.
_MIN_EVIDENCE = 1.2
# The log odds of spikes that a unit of local evidence, and of prominence, is worth.
_EVIDENCE_WEIGHT, _PROMINENCE_WEIGHT = 0.15, 4.0
_SAME_SOURCE, _DUPLICATE = 0.45, 0.8  # correlations with a component here, and with any


@dataclass(frozen=True, eq=False)
class LocalSource:
    """`copy` is the column of the decomposition that is a blurred copy of it, if there is one."""

    course: Array
    copy: int | None


def find_local_sources(
    sample: VoxelSample, mixing: Array, network: SpikeNetwork
) -> list[LocalSource]:
    """The sources that `mixing` lacks, or shows less clearly, the likeliest first."""
    peaks_mm = sample.coordinates_mm[np.abs(regress(sample.series, mixing)[1]).argmax(axis=1)]
    mixing, tr_s = standardise(mixing), sample.tr_s
    places_mm, courses, distinctness, evidence = map(
        np.array, zip(*_candidates(sample, mixing, network), strict=True)
    )
    if evidence.mean() < _MIN_EVIDENCE:
        return []
    courses = standardise(courses.T)
    own_odds, odds = (_as_events(network.either_way(c, tr_s)[0]) for c in (mixing, courses))
    merits = odds + distinctness
    sources: list[LocalSource] = []
    for index in np.argsort(-merits)[: np.sum(merits >= _MIN_MERIT)]:
        course = courses[:, index]
        if any(abs(course @ other.course) > _DUPLICATE * len(course) for other in sources):
            continue
        likeness = np.abs(course @ mixing) / len(course)
        here = np.linalg.norm(peaks_mm - places_mm[index], axis=1) < _APART_MM
        copies = likeness * (likeness > np.where(here, _SAME_SOURCE, _DUPLICATE))
        if not copies[copy := int(copies.argmax())]:
            if mixing.shape[1] + len(sources) < len(mixing) // 2:
                sources.append(LocalSource(course, None))
        elif odds[index] > own_odds[copy]:
            sources.append(LocalSource(course, copy))
            own_odds[copy] = np.inf
    return sources


def _candidates(
    sample: VoxelSample, mixing: Array, network: SpikeNetwork
) -> Iterator[tuple[Array, Array, float, float]]:
    """The likeliest distinct places. Each comes with a blend of the best contrasts around it, how
    much it stands out, and its log likelihood ratio for a source of its own."""
    signals, tr_s = LocalSignals.of(sample), sample.tr_s
    places_mm, courses, distinctness = _shortlist(signals)
    log_odds, signs = network.either_way(courses, tr_s)
    merits = overall(log_odds) + distinctness
    for _ in range(_N_PLACES):
        if merits[best := merits.argmax()] == -np.inf:
            return
        close = np.linalg.norm(places_mm - places_mm[best], axis=1) < _APART_MM
        merits[close | (np.abs(courses[:, best] @ courses) > _ALIKE * len(courses))] = -np.inf
        fit = signals.fit_at(places_mm[best], signals.contrasts_around(places_mm[best]))
        nearby = signs[best] * fit.cleaned
        nearby = standardise(np.hstack([nearby, _less_overlaps(nearby, mixing)]))
        odds = _as_events(network.log_odds(nearby, tr_s))
        weights = softmax(odds + _EVIDENCE_WEIGHT * np.tile(fit.evidence, 2))
        yield places_mm[best], nearby @ weights, distinctness[best], fit.evidence.max()


def _less_overlaps(courses: Array, mixing: Array) -> Array:
    """The time courses of one place, with the two most similar components regressed out.

    The background model leaves some of a network that is much stronger here than elsewhere.
    """
    likeness = ((mixing.T @ standardise(courses)) ** 2).mean(axis=1)
    overlapping = mixing[:, np.argsort(-likeness)[:2]]
    return courses - overlapping @ np.linalg.lstsq(overlapping, courses)[0]


def _as_events(log_odds: Array) -> Array:
    """The log odds of spikes against noise and activity, but not against jolts.

    Choosing by the odds against jolts would pick the view of an artefact that looks most like a
    response.
    """
    return overall(log_odds[:, :2])


def _shortlist(signals: LocalSignals) -> tuple[Array, Array, Array]:
    """The contrasts that stand out most: their places, cleaned time courses and distinctness.

    Frequent spikes give a place more variance than its background or its surround has. Rare
    spikes make the output of its matched filter skewed.
    """
    shape = (len(signals.scales), len(signals.places_mm))
    evidence, skew, level = np.zeros((3, *shape))
    cleaned = np.empty((*shape, len(signals.sample.series)), np.float32)
    for places, fit in signals.fit_everywhere():
        squares = fit.activity * fit.activity
        skewness = (squares * fit.activity).mean(axis=0) / (squares.mean(axis=0) ** 1.5 + 1e-30)
        skew[:, places] = np.abs(skewness).reshape(shape[0], -1)
        evidence[:, places] = fit.evidence.reshape(shape[0], -1)
        level[:, places] = fit.level.reshape(shape[0], -1)
        cleaned[:, places] = fit.cleaned.T.reshape(shape[0], len(places), -1)
    prominence = np.array([signals.above_surround(at_scale) for at_scale in level])
    distinctness = _EVIDENCE_WEIGHT * evidence + _PROMINENCE_WEIGHT * prominence.clip(0, 1)
    chosen = {
        (scale, place)
        for values in (distinctness, skew, skew * distinctness)
        for scale in range(shape[0])
        for place in signals.peaks(values[scale], _N_SHORTLISTED)
    }
    scales, places = np.transpose(sorted(chosen))
    return (
        signals.places_mm[places],
        standardise(cleaned[scales, places].T),
        distinctness[scales, places],
    )
