"""The background model: the part of a local signal that the rest of the brain does not explain.

Networks, tasks and artefacts recur in many places, so their time courses make up the covariance
between volumes, taken over places. A local contrast is modelled as that background plus a
haemodynamic source of its own, whose variance is fitted by maximum likelihood. The place itself is
left out of the covariance, or a strong focus would cancel itself.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import linalg

from neurofoci.focus.preparation import HIGH_PASS_S
from neurofoci.focus.timecourses.haemodynamics import RESPONSE_S, double_gamma
from neurofoci.focus.timecourses.spectra import cosines
from neurofoci.imaging.grid import Array

_SEGMENT_S = 440.0  # longer runs are modelled in parts, which keeps the cost linear in their length
_TOP_HZ = 0.25  # a haemodynamic response has no power above this
# The next two were chosen on simulated and planted foci, by how many were recovered.
_LOADING = 0.02  # mean eigenvalues added to the diagonal
_THERMAL = 0.7  # of the median eigenvalue: the part of the background that nothing can predict
_VARIANCES = np.append(0, np.logspace(-1.5, 2.5, 13)).astype(np.float32)  # over the background's


@dataclass(frozen=True, eq=False)
class LocalFit:
    """An entry, or a column, for each course.

    Attributes
    ----------
    evidence : the log likelihood ratio of a source of its own, against the background alone.
    level : the logarithm of the whitened course's amplitude where responses have their power.
    cleaned : the course less its likeliest share of the background.
    activity : the whitened matched filter for a response that starts at each volume.
    """

    evidence: Array
    level: Array
    cleaned: Array
    activity: Array

    def first(self, n_courses: int) -> "LocalFit":
        return LocalFit(
            evidence=self.evidence[:n_courses],
            level=self.level[:n_courses],
            cleaned=self.cleaned[:, :n_courses],
            activity=self.activity[:, :n_courses],
        )


@dataclass(frozen=True, eq=False)
class _Whitening:
    """One segment's background, away from one place.

    Attributes
    ----------
    axes : a column for each direction along which that background is white.
    gains : the variance that a source adds along each.
    predictable : takes coordinates on the axes to the predictable part of the background.
    """

    axes: Array
    gains: Array
    predictable: Array


@dataclass(frozen=True, eq=False)
class _Segment:
    """Some volumes in a cosine `basis`: each place's coefficients, and what a source would add."""

    volumes: slice
    basis: Array
    coefficients: Array
    gram: Array
    thermal: float
    source_power: Array
    responses: Array

    @classmethod
    def of(cls, contrasts: list[Array], volumes: slice, tr_s: float) -> Self:
        n_volumes = volumes.stop - volumes.start
        times = np.arange(n_volumes)
        hz = times / (2 * n_volumes * tr_s)
        hz = hz[hz < _TOP_HZ]
        basis = cosines(times, n_volumes, len(hz)).astype(np.float32)
        coefficients = np.stack([scale[:, volumes] @ basis for scale in contrasts], axis=1)
        gram = _gram(coefficients)
        thermal = _THERMAL * np.median(np.linalg.eigvalsh(gram)) / _mean_eigenvalue(gram)
        lags_s = np.subtract.outer(times, times) * tr_s
        responses = (basis.T @ double_gamma(lags_s)).astype(np.float32)
        return cls(volumes, basis, coefficients, gram, thermal, _response_power(hz), responses)

    def whitening(self, near: Array) -> _Whitening:
        """Without the places flagged `near`, unless they are most of what the run covers."""
        gram = self.gram
        if near.mean() < 0.5:
            gram = gram - _gram(self.coefficients[near])
        identity = np.eye(len(gram))
        covariance = gram / _mean_eigenvalue(gram) + _LOADING * identity
        gains, axes = linalg.eigh(np.diag(self.source_power), covariance, check_finite=False)
        predictable = (covariance - (self.thermal + _LOADING) * identity) @ axes
        return _Whitening(
            axes=axes.astype(np.float32),
            gains=gains.clip(0).astype(np.float32),
            predictable=predictable.astype(np.float32),
        )

    def matched_filters(self, whitening: _Whitening) -> Array:
        """A row for a response at each volume. Those that the end cuts off stay small."""
        responses = whitening.axes.T @ self.responses
        sizes = np.linalg.norm(responses, axis=0)
        return (responses / np.maximum(sizes, np.median(sizes))).T


@dataclass(frozen=True, eq=False)
class Background:
    segments: list[_Segment]

    @classmethod
    def of(cls, contrasts: list[Array], tr_s: float) -> Self:
        """`contrasts` holds an array of shape (n_places, n_volumes) for each scale."""
        n_volumes = contrasts[0].shape[1]
        n_segments = int(n_volumes * tr_s / _SEGMENT_S) + 1
        edges = np.linspace(0, n_volumes, n_segments + 1).astype(int)
        return cls([_Segment.of(contrasts, slice(*ends), tr_s) for ends in pairwise(edges)])

    def fit(self, courses: Array, near: Array) -> LocalFit:
        """Fit float32 columns from one place. Places flagged `near` are not in the background."""
        whitenings = [segment.whitening(near) for segment in self.segments]
        whitened = [
            whitening.axes.T @ (segment.basis.T @ courses[segment.volumes])
            for segment, whitening in zip(self.segments, whitenings, strict=True)
        ]
        squares = np.vstack(whitened) ** 2
        gains = np.concatenate([whitening.gains for whitening in whitenings])
        likelihoods = _log_likelihoods(squares, gains)
        variances = _VARIANCES[likelihoods.argmax(axis=0)]

        cleaned = courses.copy()
        activity = np.empty_like(courses)
        for segment, whitening, white in zip(self.segments, whitenings, whitened, strict=True):
            background = white / (1 + np.outer(whitening.gains, variances))
            cleaned[segment.volumes] -= segment.basis @ (whitening.predictable @ background)
            activity[segment.volumes] = segment.matched_filters(whitening) @ white

        evidence = likelihoods.max(axis=0) - likelihoods[0]
        power = np.average(squares, axis=0, weights=gains / (1 + gains) + 1e-9)
        return LocalFit(evidence, 0.5 * np.log(power + 1e-30), cleaned, activity)


def _log_likelihoods(squares: Array, gains: Array) -> Array:
    """A row for each of `_VARIANCES` and a column for each course, whose own scale is fitted."""
    n_axes = len(squares)
    expected = 1 + np.outer(_VARIANCES, gains)
    scales = (1 / expected) @ squares / n_axes + 1e-30
    log_determinants = np.log(expected).sum(axis=1, keepdims=True)
    return -0.5 * (n_axes * np.log(scales) + log_determinants)


def _response_power(hz: Array) -> Array:
    """The spectrum of a haemodynamic response after the high-pass filter, with a peak of 1."""
    lags_s = np.arange(0, RESPONSE_S, 0.25)
    waves = np.exp(-2j * np.pi * np.outer(hz, lags_s))
    power = np.abs(waves @ double_gamma(lags_s)) ** 2
    return np.where(hz > 1 / HIGH_PASS_S, power / power.max(), 0)


def _gram(coefficients: Array) -> Array:
    rows = coefficients.reshape(-1, coefficients.shape[-1])
    return (rows.T @ rows).astype(float)


def _mean_eigenvalue(gram: Array) -> float:
    return gram.diagonal().mean() + 1e-30
