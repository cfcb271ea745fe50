"""The usual EEG-fMRI model of one run, fitted at the true spike times and at surrogate ones."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy import linalg

from neurofoci.focus.events.table import Events
from neurofoci.focus.preparation import HIGH_PASS_S, voxel_blocks
from neurofoci.focus.preparation.timing import Timeline
from neurofoci.focus.timecourses.events import whiten, whitening_taps
from neurofoci.focus.timecourses.haemodynamics import double_gamma, event_course
from neurofoci.focus.timecourses.spectra import autocorrelation, drift_basis, standardise
from neurofoci.imaging.grid import Array

PEAKS_S = (3.0, 5.0, 7.0, 9.0)  # of the responses tried, as is usual in EEG-fMRI
N_SHIFTS = 199
_LEAST_SHIFT_S = 16.0  # a train that is shifted by less still fits the true response
_N_NOISE_MODELS = 6


@dataclass(frozen=True, eq=False)
class SpikeModel:
    """Attributes
    ----------
    regressors : shape (n_volumes, (1 + N_SHIFTS) * len(PEAKS_S)): each response at the true times,
        then each at the first shift, and so on.
    nuisance : drifts, motion and the responses to the other types of discharge.
    """

    regressors: Array
    nuisance: Array
    timeline: Timeline

    @classmethod
    def of(
        cls,
        kind: str,
        events: Mapping[str, Events],
        timeline: Timeline,
        motion: Array | None,
        rng: np.random.Generator,
    ) -> Self:
        nuisance = [drift_basis(len(timeline.times_s), timeline.tr_s, HIGH_PASS_S)]
        nuisance += [] if motion is None else [standardise(motion)]
        nuisance += [_responses(other, timeline) for name, other in events.items() if name != kind]
        trains = [events[kind], *_shifted(events[kind], timeline, rng)]
        regressors = np.hstack([_responses(train, timeline) for train in trains])
        return cls(regressors, np.hstack(nuisance), timeline)

    @property
    def weight(self) -> float:
        """How much this run can tell: the size of its regressor, apart from the nuisance."""
        good = ~self.timeline.censored
        basis, true = linalg.orth(self.nuisance[good]), self.regressors[good, 1]
        return float(np.linalg.norm(true - basis @ (basis.T @ true)))

    def z_values(self, series: Array) -> Iterator[tuple[Array, Array]]:
        """Some columns of `series` at a time, with a row of z values for each regressor.

        Columns of like autocorrelation share an autoregressive model of their noise, which is
        fitted without the spikes, so that it is the same at every shift.
        """
        good, tr_s = ~self.timeline.censored, self.timeline.tr_s
        lag = max(round(2 / tr_s), 1)
        power = np.einsum("ij,ij->j", series, series) + 1e-30
        order = np.argsort(np.einsum("ij,ij->j", series[lag:], series[:-lag]) / power)
        for group in np.array_split(order, min(_N_NOISE_MODELS, len(order))):
            sample = standardise(series[:, group[:: max(len(group) // 300, 1)]])
            taps = whitening_taps(autocorrelation(sample).mean(1, keepdims=True), tr_s, 0.003)[:, 0]
            whitening = whiten(np.eye(len(series)), taps)[good]
            basis = linalg.orth(whitening @ self.nuisance)
            whitening = (whitening - basis @ (basis.T @ whitening)).astype(np.float32)
            regressors = _unit(whitening @ self.regressors.astype(np.float32))
            n_free = max(good.sum() - basis.shape[1] - 1, 2)
            for block in voxel_blocks(len(group)):
                columns = np.sort(group[block])
                r = regressors.T @ _unit(whitening @ series.take(columns, axis=1))
                yield columns, np.copysign(np.sqrt(-n_free * np.log1p(-0.9999 * r * r)), r)


def _unit(columns: Array) -> Array:
    return columns / np.maximum(np.linalg.norm(columns, axis=0), np.float32(1e-6))


def _responses(train: Events, timeline: Timeline) -> Array:
    course = partial(
        event_course,
        train.onsets_s - timeline.times_s[0],
        len(timeline.times_s),
        timeline.tr_s,
        durations_s=train.durations_s,
    )
    return np.column_stack([course(partial(double_gamma, peak_s=peak_s)) for peak_s in PEAKS_S])


def _shifted(train: Events, timeline: Timeline, rng: np.random.Generator) -> Iterator[Events]:
    """Surrogate trains: the same events and intervals in a random order, shifted circularly.

    Shifts alone keep the train's spectrum, so they resemble each other. They gave a false response
    in 8% of real runs, where 5% was intended.
    """
    start_s, length_s = timeline.times_s[0], len(timeline.times_s) * timeline.tr_s
    least_s = min(_LEAST_SHIFT_S + train.durations_s.mean(), length_s / 4)
    by_time = np.argsort(train.onsets_s)
    times_s, durations_s = train.onsets_s[by_time] - start_s, train.durations_s[by_time]
    intervals_s = np.diff(times_s, append=times_s[0] + length_s).clip(0)
    for shift_s in rng.uniform(least_s, length_s - least_s, N_SHIFTS):
        order = rng.permutation(len(times_s))
        onsets_s = times_s[0] + shift_s + np.cumsum(intervals_s[order]) - intervals_s[order]
        yield Events(onsets_s % length_s + start_s, durations_s[order])
