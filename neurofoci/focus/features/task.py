"""How closely each time course follows the task that events.tsv gives."""

from collections.abc import Mapping

import numpy as np
from scipy import linalg, special

from neurofoci.focus.events.table import Events
from neurofoci.focus.preparation import high_passed
from neurofoci.focus.preparation.timing import Timeline
from neurofoci.focus.timecourses.events import whiten, whitening_taps
from neurofoci.focus.timecourses.haemodynamics import event_course
from neurofoci.focus.timecourses.spectra import autocorrelation, standardise
from neurofoci.imaging.grid import Array

# A focus must hardly ever be lost to a task that it follows by chance. Filtered slow noise passes
# this several times more often than it says.
_ALPHA = 1e-4
_MOST_CONDITIONS = 8  # with more, each is tested alone and all together as one


def task_correlation(mixing: Array, conditions: Mapping[str, Events], timeline: Timeline) -> Array:
    """Each course's multiple correlation with the task, beyond chance; 0 unless it is significant.

    Each condition has the usual response, and its derivative for a response that is early or late.
    """
    responses = [_response(events, timeline) for events in conditions.values()]
    responses = [response for response in responses if np.ptp(response) > 0.1]
    if not responses:
        return np.zeros(mixing.shape[1])
    designs = [np.column_stack(responses)]
    if len(responses) > _MOST_CONDITIONS:
        designs = [response[:, None] for response in [*responses, np.sum(responses, axis=0)]]
    alpha = _ALPHA / len(designs)
    good = ~timeline.censored
    correlations = []
    for design in designs:
        with_derivatives = np.hstack([design, np.gradient(design, axis=0)])
        filtered = high_passed(with_derivatives, timeline.tr_s)[good]
        correlations.append(
            [_correlation(course, filtered, timeline.tr_s, alpha) for course in mixing[good].T]
        )
    return np.max(correlations, axis=0)


def _response(events: Events, timeline: Timeline) -> Array:
    onsets_s = events.onsets_s - timeline.times_s[0]
    n_volumes = len(timeline.times_s)
    return event_course(onsets_s, n_volumes, timeline.tr_s, durations_s=events.durations_s)


def _correlation(course: Array, design: Array, tr_s: float, alpha: float) -> float:
    """The F test is made after whitening by an autoregressive fit to the residuals."""
    share, residuals, rank = _explained(course, design)
    correlations = autocorrelation(standardise(residuals)[:, None])
    taps = whitening_taps(correlations, tr_s, floor=0.003)[:, 0]
    white = whiten(np.column_stack([course, design]), taps)[len(taps) :]
    white_share, _, _ = _explained(white[:, 0], white[:, 1:])
    n_free = len(white) - rank - 1
    if n_free < 1 or special.betaincc(rank / 2, n_free / 2, max(white_share, 0)) > alpha:
        return 0.0
    adjusted_share = 1 - (1 - share) * (n_free + rank) / n_free
    return float(np.sqrt(max(adjusted_share, 0)))


def _explained(course: Array, design: Array) -> tuple[float, Array, int]:
    """The share of a course's variance that a design explains, the residuals, and its rank."""
    course = course - course.mean()
    basis = linalg.orth(design - design.mean(axis=0))
    residuals = course - basis @ (basis.T @ course)
    return 1 - residuals @ residuals / (course @ course + 1e-30), residuals, basis.shape[1]
