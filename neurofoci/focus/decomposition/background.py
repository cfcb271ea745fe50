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

    def first(self, n_courses: int) -> Self:
        return type(self)(*(values[..., :n_courses] for values in vars(self).values()))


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
        times = np.arange(n_volumes := volumes.stop - volumes.start)
        hz = times / (2 * n_volumes * tr_s)
        basis = cosines(times, n_volumes, np.sum(hz < _TOP_HZ)).astype(np.float32)
        coefficients = np.stack([scale[:, volumes] @ basis for scale in contrasts], axis=1)
        gram, hz = _gram(coefficients), hz[hz < _TOP_HZ]
        lags_s = np.arange(0, RESPONSE_S, 0.25)
        power = np.abs(np.exp(-2j * np.pi * np.outer(hz, lags_s)) @ double_gamma(lags_s)) ** 2
        power = power / power.max() * (hz > 1 / HIGH_PASS_S)
        responses = basis.T @ double_gamma(np.subtract.outer(times, times) * tr_s)
        thermal = _THERMAL * np.median(np.linalg.eigvalsh(gram)) / (gram.diagonal().mean() + 1e-30)
        return cls(volumes, basis, coefficients, gram, thermal, power, responses.astype(np.float32))

    def diagonalised(self, near: Array) -> tuple[Array, Array, Array]:
        """Axes on which the background away from `near` is white; the source's variance on each;
        and the matrix that takes coordinates on them to the predictable background."""
        gram = self.gram - _gram(self.coefficients[near]) * (near.mean() < 0.5)
        identity = np.eye(len(gram))
        covariance = gram / (gram.diagonal().mean() + 1e-30) + _LOADING * identity
        gains, axes = linalg.eigh(np.diag(self.source_power), covariance, check_finite=False)
        predictable = (covariance - (self.thermal + _LOADING) * identity) @ axes
        return axes.astype(np.float32), gains.clip(0).astype(np.float32), predictable.astype("f4")


@dataclass(frozen=True, eq=False)
class Background:
    segments: list[_Segment]

    @classmethod
    def of(cls, contrasts: list[Array], tr_s: float) -> Self:
        """`contrasts` holds an array of shape (n_places, n_volumes) for each scale."""
        n_volumes = contrasts[0].shape[1]
        edges = np.linspace(0, n_volumes, int(n_volumes * tr_s / _SEGMENT_S) + 2).astype(int)
        return cls([_Segment.of(contrasts, slice(a, b), tr_s) for a, b in pairwise(edges)])

    def fit(self, courses: Array, near: Array) -> LocalFit:
        """Fit float32 columns from one place. Places flagged `near` are not in the background."""
        parts = [segment.diagonalised(near) for segment in self.segments]
        white = [
            axes.T @ (segment.basis.T @ courses[segment.volumes])
            for segment, (axes, _, _) in zip(self.segments, parts, strict=True)
        ]
        squares = np.vstack(white) ** 2
        all_gains = np.concatenate([gains for _, gains, _ in parts])
        expected = 1 + np.outer(_VARIANCES, all_gains)
        levels = (1 / expected) @ squares / len(squares) + 1e-30
        likelihoods = -0.5 * (len(squares) * np.log(levels) + np.log(expected).sum(1)[:, None])
        variances = _VARIANCES[likelihoods.argmax(axis=0)]
        cleaned, activity = courses.copy(), np.empty_like(courses)
        for segment, (axes, gains, predictable), whitened in zip(
            self.segments, parts, white, strict=True
        ):
            shared = predictable @ (whitened / (1 + np.outer(gains, variances)))
            cleaned[segment.volumes] -= segment.basis @ shared
            responses = axes.T @ segment.responses
            sizes = np.linalg.norm(responses, axis=0)
            activity[segment.volumes] = (
                responses / np.maximum(sizes, np.median(sizes))
            ).T @ whitened
        level = 0.5 * np.log(np.average(squares, 0, all_gains / (1 + all_gains) + 1e-9) + 1e-30)
        return LocalFit(likelihoods.max(axis=0) - likelihoods[0], level, cleaned, activity)


def _gram(coefficients: Array) -> Array:
    rows = coefficients.reshape(-1, coefficients.shape[-1])
    return (rows.T @ rows).astype(float)
