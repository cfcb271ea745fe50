"""The train of events behind a time course, and the mean response to them."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import ndimage, sparse

from neurofoci.focus.timecourses.haemodynamics import double_gamma
from neurofoci.imaging.grid import Array

# These were chosen on foci planted in real runs.
_PEAKS_S = (3.5, 4.5, 5.5, 7.0)  # of the response shapes that are tried
_UNDERSHOOTS = (0.05, 0.25)
_STEP_S = 1.0  # between the onsets that are tried
_MEMORY_S = 1.7  # of the noise, as a first-order autoregression
_EVENT_COST = 5.0  # in log likelihood: an event must stand over 3 standard deviations out
_LEAST_SIZE = 0.5  # of a typical event; anything smaller only mends the response's shape
_SAME_EVENT_S = 2.5
_TAIL_S = 60.0  # every shape is under 1e-8 of its peak by then
_HALF_RISE_S, _SHORTEST_S = 6.0, 6.0  # of the response to a long event


@dataclass(frozen=True, eq=False)
class EventTrain:
    """`onsets_s` count from the first volume, and each stands for `counts` events."""

    onsets_s: Array
    counts: Array


def brief_events(course: Array, tr_s: float, drift: Array) -> EventTrain:
    """Add upward responses one by one, each where it explains most, while they beat the noise.

    `drift` has the orthonormal courses that a filter has taken out of `course`.
    """
    n_volumes = len(course)
    onsets_s = np.arange(-2 * _STEP_S, (n_volumes - 1) * tr_s - 2 * _STEP_S, _STEP_S)
    memory = np.exp(-tr_s / _MEMORY_S)
    whitening = sparse.eye_array(n_volumes) - memory * sparse.eye_array(n_volumes, k=-1)
    nuisance = np.linalg.qr(whitening @ drift)[0]
    target = _without(whitening @ course, nuisance)
    trials = []
    for peak_s, undershoot in product(_PEAKS_S, _UNDERSHOOTS):
        atoms = _responses(onsets_s, n_volumes, tr_s, peak_s, undershoot) @ whitening.T
        chosen, evidence = _select_forward(atoms, target, nuisance)
        trials.append((evidence, onsets_s[chosen], atoms[chosen]))
    _, onsets_s, atoms = max(trials, key=lambda trial: trial[0])
    sizes = np.linalg.lstsq(_without(atoms.toarray().T, nuisance), target)[0]
    return _distinct_events(onsets_s, sizes)


def long_events(course: Array, tr_s: float) -> EventTrain:
    """Each starts a response's rise time before the course passes half of its height."""
    above = course > np.quantile(course, [0.1, 0.97]).mean()
    lasting = ndimage.binary_opening(above, np.ones(round(_SHORTEST_S / tr_s) + 1))
    starts = np.flatnonzero(np.diff(lasting.astype(int), prepend=0) > 0)
    onsets_s = np.maximum(starts * tr_s - _HALF_RISE_S, 0)
    return EventTrain(onsets_s, np.ones(len(onsets_s)))


def _responses(
    onsets_s: Array, n_volumes: int, tr_s: float, peak_s: float, undershoot: float
) -> sparse.csr_array:
    """A row for each onset. It is sparse, so that a long run costs no more for each event."""
    first_volumes = np.ceil(onsets_s / tr_s).astype(int).clip(0)
    volumes = first_volumes[:, None] + np.arange(int(_TAIL_S / tr_s) + 1)
    values = double_gamma(volumes * tr_s - onsets_s[:, None], peak_s, undershoot)
    inside = volumes < n_volumes
    events, _ = np.nonzero(inside)
    return sparse.csr_array((values[inside], (events, volumes[inside])), (len(onsets_s), n_volumes))


def _without(courses: Array, orthonormal: Array) -> Array:
    return courses - orthonormal @ (orthonormal.T @ courses)


def _select_forward(
    atoms: sparse.csr_array, target: Array, nuisance: Array
) -> tuple[list[int], float]:
    """The rows that are worth their cost, and their penalised log likelihood ratio.

    `target` is already free of the orthonormal columns of `nuisance`.
    """
    n_volumes = len(target)
    matches = atoms @ target
    energies = (atoms**2).sum(axis=1) - ((atoms @ nuisance) ** 2).sum(axis=1)
    least_energy = 0.05 * np.median(energies)
    total = left = float(target @ target) + 1e-30
    basis = np.empty((n_volumes // 4, n_volumes))
    chosen: list[int] = []
    evidence = [0.0]
    for step in range(len(basis)):
        is_open = (energies > least_energy) & (matches > 0)
        gains = np.where(is_open, matches**2 / np.maximum(energies, least_energy), 0)
        best = int(gains.argmax())
        if not gains[best] or step > 2 * np.argmax(evidence) + 20:
            break
        atom = _without(atoms[[best]].toarray()[0], nuisance)
        direction = _without(atom, basis[:step].T)
        basis[step] = direction / np.linalg.norm(direction)
        overlaps = atoms @ basis[step]
        matches = matches - overlaps * (basis[step] @ target)
        energies = energies - overlaps**2
        left = max(left - gains[best], 1e-6 * total)
        chosen.append(best)
        evidence.append(n_volumes / 2 * np.log(total / left) - _EVENT_COST * len(chosen))
    return chosen[: np.argmax(evidence)], max(evidence)


def _distinct_events(onsets_s: Array, sizes: Array) -> EventTrain:
    """Close onsets merge. A response of twice the typical size stands for two events."""
    if not len(sizes):
        return EventTrain(onsets_s, sizes)
    order = np.argsort(onsets_s)
    onsets_s, sizes = onsets_s[order], sizes[order]
    is_close = np.abs(np.subtract.outer(onsets_s, onsets_s)) < _SAME_EVENT_S
    is_largest = sizes >= np.where(is_close, sizes, -np.inf).max(axis=1)
    onsets_s, sizes = onsets_s[is_largest], (is_close @ sizes.clip(1e-12))[is_largest]
    by_size = np.quantile(sizes, 0.3, weights=sizes, method="inverted_cdf")
    is_clear = sizes > _LEAST_SIZE * by_size
    onsets_s, sizes = onsets_s[is_clear], sizes[is_clear]
    return EventTrain(onsets_s, np.maximum(np.rint(sizes / np.median(sizes)), 1))


def locked_response(
    series: Array, times_s: Array, events: EventTrain, lags_s: Array, drift: Array
) -> Array:
    """The mean response at evenly spaced lags after an event, with the events' overlaps undone.

    `series`, `times_s` and `drift` have a row for each volume that counts.
    """
    step_s = lags_s[1] - lags_s[0]
    since_s = np.subtract.outer(times_s, events.onsets_s)
    tents = [np.maximum(1 - np.abs(since_s - lag) / step_s, 0) @ events.counts for lag in lags_s]
    design = np.column_stack(tents)
    design -= drift @ np.linalg.lstsq(drift, design)[0]
    return np.linalg.lstsq(design, series, rcond=0.05)[0]
