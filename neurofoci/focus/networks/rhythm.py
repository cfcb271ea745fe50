"""How much a time course looks like noise to a human rater: a small network on its statistics.

The labels it learns from were given at a TR of 2 s, so faster runs are first sampled at that
rate, and slower ones are covered by training on resampled copies.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from neurofoci.errors import check_format
from neurofoci.focus.timecourses.spectra import (
    autocorrelation,
    power_spectra,
    resample_courses,
    standardise,
)
from neurofoci.imaging.grid import Array

FORMAT_VERSION = 1
_LABELLED_TR_S = 2.0
_BAND_EDGES_HZ = np.array([0, 15, 25, 35, 50, 65, 80, 100, 120, 140, 165, 190, 220, 251]) / 1000


@dataclass(frozen=True, eq=False)
class RhythmNetwork:
    """One hidden layer of rectifiers. The last row of each matrix is the bias."""

    hidden: Array
    output: Array

    def log_odds(self, statistics: Array) -> Array:
        """That each row of `rhythm_statistics` comes from noise."""
        units = np.maximum(statistics @ self.hidden[:-1] + self.hidden[-1], 0)
        return units @ self.output[:-1] + self.output[-1]

    def save(self, path: Path) -> None:
        hidden, output = self.hidden.astype(np.float32), self.output.astype(np.float32)
        np.savez(path, format_version=FORMAT_VERSION, hidden=hidden, output=output)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            check_format(path, arrays["format_version"], FORMAT_VERSION)
            return cls(arrays["hidden"], arrays["output"])


def rhythm_statistics(mixing: Array, tr_s: float) -> Array:
    """A row for each high-passed time course of one run."""
    slow_tr_s = max(tr_s, _LABELLED_TR_S)
    if len(mixing) * tr_s >= 10 * slow_tr_s:
        mixing = resample_courses(mixing, tr_s, slow_tr_s)
    courses = standardise(mixing)
    steps = standardise(np.diff(courses, axis=0))
    bends = standardise(np.diff(steps, axis=0))
    columns = [
        np.full(courses.shape[1], slow_tr_s),
        *_log_band_powers(courses, slow_tr_s),
        *autocorrelation(courses)[1:7],
        *autocorrelation(steps)[1:4],
        *(value for series in (courses, steps, bends) for value in _tails(series)),
        *(value for series in (courses, steps, bends) for value in _company(series)),
        *(value for series in (courses, steps) for value in _allegiance(series, courses)),
    ]
    return np.column_stack(columns)


def _log_band_powers(courses: Array, tr_s: float) -> list[Array]:
    """A band past the Nyquist frequency takes the highest frequencies that there are."""
    hz, power = power_spectra(courses, tr_s)
    edges = np.minimum(np.searchsorted(hz, _BAND_EDGES_HZ), len(hz))
    starts = np.clip(np.minimum(edges[:-1], edges[1:] - 3), 0, None)
    return [
        np.log(len(hz) * power[start : max(stop, start + 1)].mean(axis=0) + 0.01)
        for start, stop in zip(starts, edges[1:], strict=True)
    ]


def _tails(series: Array) -> list[Array]:
    squares, sizes = series * series, np.abs(series)
    persistence = autocorrelation(standardise(sizes))
    return [
        np.arcsinh((squares * series).mean(axis=0)),
        np.log((squares * squares).mean(axis=0) + 0.1),
        sizes.mean(axis=0),
        persistence[1:3].mean(axis=0),
        persistence[3:12].mean(axis=0),
    ]


def _company(series: Array) -> list[Array]:
    """Whether a course moves with the run's smooth or rough courses, and jumps when they do."""
    n_volumes, n_courses = series.shape
    likeness = np.abs(series.T @ series / n_volumes - np.eye(n_courses))
    excess = np.maximum(likeness - 1.5 / np.sqrt(n_volumes), 0) ** 2
    memory = (series[1:] * series[:-1]).mean(axis=0)
    others = np.abs(series).sum(axis=1, keepdims=True) - np.abs(series)
    return [
        likeness.max(axis=0),
        np.sqrt(excess.mean(axis=0)),
        excess @ memory / (excess.sum(axis=0) + 0.01),
        (standardise(np.abs(series)) * standardise(others)).mean(axis=0),
    ]


def _allegiance(series: Array, courses: Array) -> list[Array]:
    """Signed correlations with the run's smooth and rough courses: networks rise together."""
    n_volumes, n_courses = series.shape
    correlations = series.T @ series / n_volumes - np.eye(n_courses)
    smoothness = (courses[1:] * courses[:-1]).mean(axis=0) - 0.4
    columns = [correlations.mean(axis=0), correlations.min(axis=0)]
    for group in (np.maximum(smoothness, 0), np.maximum(-smoothness, 0)):
        weights = group / (group.sum() + 0.1)
        columns += [correlations @ weights, np.sqrt(correlations**2 @ weights)]
    return columns
