"""A local search for sources of spikes, which ICA misses or blurs.

A focus of a few millilitres can dominate its own voxels and still hold less of the whole brain's
variance than the noise does, so that no model order brings it out.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from neurofoci.focus.decomposition.sample import VoxelSample
from neurofoci.focus.decomposition.surround import LocalSignals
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
_EVIDENCE_WEIGHT = 0.15
_PROMINENCE_WEIGHT = 4.0
_SAME_SOURCE = 0.45  # the correlation from which a component at the same place is a copy
_DUPLICATE = 0.8  # the same for one anywhere


@dataclass(frozen=True, eq=False)
class LocalSource:
    """`copy` is the column of the decomposition that is a blurred copy of it, if there is one."""

    course: Array
    copy: int | None


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A place, with a blend of the best contrasts around it as its `course`.

    `distinctness` is how much it stands out, in log odds. `evidence` is its log likelihood ratio
    for a source of its own.
    """

    place_mm: Array
    course: Array
    distinctness: float
    evidence: float


def find_local_sources(
    sample: VoxelSample, mixing: Array, network: SpikeNetwork
) -> list[LocalSource]:
    """The sources that `mixing` lacks, or shows less clearly, the likeliest first."""
    peak_voxels = np.abs(regress(sample.series, mixing)[1]).argmax(axis=1)
    peaks_mm = sample.coordinates_mm[peak_voxels]
    mixing = standardise(mixing)
    candidates = _candidates(sample, mixing, network)
    if np.mean([candidate.evidence for candidate in candidates]) < _MIN_EVIDENCE:
        return []
    courses = standardise(np.array([candidate.course for candidate in candidates]).T)
    odds = _as_events(network.either_way(courses, sample.tr_s)[0])
    component_odds = _as_events(network.either_way(mixing, sample.tr_s)[0])
    merits = odds + [candidate.distinctness for candidate in candidates]
    n_free = len(mixing) // 2 - mixing.shape[1]  # the z maps need half of the degrees of freedom

    sources: list[LocalSource] = []
    for index in np.argsort(-merits):
        if merits[index] < _MIN_MERIT:
            break
        course = courses[:, index]
        if any(abs(course @ other.course) > _DUPLICATE * len(course) for other in sources):
            continue
        is_here = np.linalg.norm(peaks_mm - candidates[index].place_mm, axis=1) < _APART_MM
        copy = _blurred_copy(course, mixing, is_here)
        if copy is None:
            if len(sources) < n_free:
                sources.append(LocalSource(course, None))
        elif odds[index] > component_odds[copy]:
            sources.append(LocalSource(course, copy))
            component_odds[copy] = np.inf  # a component is replaced only once
    return sources


def _blurred_copy(course: Array, mixing: Array, is_here: Array) -> int | None:
    """The column of `mixing` that shows the same source. `is_here` flags those that peak nearby."""
    correlations = np.abs(course @ mixing) / len(course)
    is_copy = correlations > np.where(is_here, _SAME_SOURCE, _DUPLICATE)
    if not is_copy.any():
        return None
    return int(np.where(is_copy, correlations, 0).argmax())


def _candidates(sample: VoxelSample, mixing: Array, network: SpikeNetwork) -> list[_Candidate]:
    """The likeliest places that differ from each other in position and in time course."""
    signals = LocalSignals.of(sample)
    places_mm, courses, distinctness = _shortlist(signals)
    log_odds, signs = network.either_way(courses, sample.tr_s)
    merits = overall(log_odds) + distinctness
    is_left = np.ones(len(merits), bool)
    candidates: list[_Candidate] = []
    while is_left.any() and len(candidates) < _N_PLACES:
        best = np.where(is_left, merits, -np.inf).argmax()
        place_mm = places_mm[best]
        is_close = np.linalg.norm(places_mm - place_mm, axis=1) < _APART_MM
        is_alike = np.abs(courses[:, best] @ courses) > _ALIKE * len(courses)
        is_left &= ~(is_close | is_alike)

        fit = signals.fit_at(place_mm, signals.contrasts_around(place_mm))
        upwards = signs[best] * fit.cleaned
        views = standardise(np.hstack([upwards, _less_overlaps(upwards, mixing)]))
        odds = _as_events(network.log_odds(views, sample.tr_s))
        blend = views @ softmax(odds + _EVIDENCE_WEIGHT * np.tile(fit.evidence, 2))
        candidates.append(_Candidate(place_mm, blend, distinctness[best], fit.evidence.max()))
    return candidates


def _less_overlaps(courses: Array, mixing: Array) -> Array:
    """The time courses of one place, with the two most similar components regressed out.

    The background model leaves some of a network that is much stronger here than elsewhere.
    """
    shared_variance = ((mixing.T @ standardise(courses)) ** 2).mean(axis=1)
    overlapping = mixing[:, np.argsort(-shared_variance)[:2]]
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
    n_scales = len(signals.scales)
    shape = (n_scales, len(signals.places_mm))
    evidence = np.zeros(shape)
    skew = np.zeros(shape)
    level = np.zeros(shape)
    cleaned = np.empty((*shape, len(signals.sample.series)), np.float32)
    for places, fit in signals.fit_everywhere():
        skew[:, places] = np.abs(_skewness(fit.activity)).reshape(n_scales, -1)
        evidence[:, places] = fit.evidence.reshape(n_scales, -1)
        level[:, places] = fit.level.reshape(n_scales, -1)
        cleaned[:, places] = fit.cleaned.T.reshape(n_scales, len(places), -1)
    prominence = np.array([signals.above_surround(at_scale) for at_scale in level])
    distinctness = _EVIDENCE_WEIGHT * evidence + _PROMINENCE_WEIGHT * prominence.clip(0, 1)
    chosen = {
        (scale, place)
        for values in (distinctness, skew, skew * distinctness)
        for scale in range(n_scales)
        for place in signals.peaks(values[scale], _N_SHORTLISTED)
    }
    scales, places = np.transpose(sorted(chosen))
    courses = standardise(cleaned[scales, places].T)
    return signals.places_mm[places], courses, distinctness[scales, places]


def _skewness(courses: Array) -> Array:
    """Of each column, about zero."""
    squares = courses * courses
    return (squares * courses).mean(axis=0) / (squares.mean(axis=0) ** 1.5 + 1e-30)
