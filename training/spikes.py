"""Fitting the spike network, on time courses as a small patch of brain would give them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd import grad
from autograd.misc.optimizers import adam
from autograd.scipy.special import logsumexp
from scipy.signal import lfilter

from neurofoci.focus.networks.spikes import (
    N_VIEWS,
    RIVALS,
    TRAINED_DURATION_S,
    WINDOW,
    SpikeNetwork,
    forward,
    views,
)
from neurofoci.focus.preparation import high_passed
from neurofoci.focus.timecourses.events import deconvolve, inverse_spectra, self_overlaps
from neurofoci.focus.timecourses.haemodynamics import sampled_response
from neurofoci.focus.timecourses.spectra import autocorrelation, resample_courses, standardise
from neurofoci.imaging.grid import Array
from neurofoci.parallel import thread_map
from neurofoci.progress import track
from neurofoci.simulate.labelled import LabelledRun
from neurofoci.simulate.scenario import TRAINING_TRS_S, draw_focus, draw_seizures, log_uniform
from neurofoci.simulate.spikes import draw_course
from neurofoci.simulate.timecourses import Courses

_BATCH = 96
_WIDTH = 32
_STAGES = {3e-3: 0.4, 1.5e-3: 0.3, 5e-4: 0.2, 1e-4: 0.1}  # step sizes, and their share of batches
_TASK_SHARE, _SEIZURE_SHARE = 0.08, 0.12  # of the rivals with activity, and of the foci
_NOISE, _ACTIVITY, _JOLTS, _SPIKES = range(4)
_WEIGHTS = np.array([4, 3, 3, 1], np.float32)  # a search meets far more rivals than foci

Batch = tuple[Array, float, Array]


def fit_spike_network(
    real: list[LabelledRun], seed: int, n_batches: int, n_jobs: int = 1
) -> SpikeNetwork:
    """Every batch is new, and is used once."""

    def draw(index: int) -> Batch:
        return draw_batch(np.random.default_rng([seed, 2, index]), real)

    drawn = thread_map(draw, range(n_batches), n_jobs)
    batches: Iterator[Batch] = iter(track(drawn, "learning spikes", n_batches))
    weights = _initial_weights(np.random.default_rng(seed))
    for step_size, share in _STAGES.items():
        weights = adam(
            lambda weights, _: grad(_loss)(_single(weights), *next(batches)),
            weights,
            num_iters=int(share * n_batches),
            step_size=step_size,
        )
    return SpikeNetwork(_single(weights))


def _initial_weights(rng: np.random.Generator) -> dict[str, Array]:
    shapes = {
        "first": (N_VIEWS * WINDOW, _WIDTH),
        "second": (3 * _WIDTH, _WIDTH),
        "third": (3 * _WIDTH, _WIDTH),
        "fourth": (2 * _WIDTH, 2 * _WIDTH),
        "fifth": (2 * _WIDTH, _WIDTH),
        "level": (_WIDTH, len(RIVALS)),
        "rate": (_WIDTH, len(RIVALS)),
    }
    slopes = {name: rng.normal(0, shape[0] ** -0.5, shape) for name, shape in shapes.items()}
    return slopes | {f"{name}_bias": np.zeros((3, shape[1])) for name, shape in shapes.items()}


def _single(weights: dict[str, Array]) -> dict[str, Array]:
    return {name: values.astype(np.float32) for name, values in weights.items()}


def _loss(weights: dict[str, Any], seen: Array, tr_s: float, classes: Array) -> Any:
    """Weighted cross-entropy, in which the logit of spikes is held at 0."""
    spikes = np.zeros((len(classes), 1), np.float32)
    logits = anp.concatenate([-forward(weights, seen, tr_s, anp), spikes], axis=1)
    chosen = anp.sum(logits * (classes[:, None] == np.arange(len(_WEIGHTS))), axis=1)
    return anp.sum(_WEIGHTS[classes] * (logsumexp(logits, axis=1) - chosen)) / len(classes)


def draw_batch(rng: np.random.Generator, real: list[LabelledRun]) -> Batch:
    """The network's views of some courses from one scanner, its TR, and each course's class."""
    tr_s = float(rng.choice(TRAINING_TRS_S))
    duration_s = np.clip(rng.lognormal(np.log(420), 0.45), *TRAINED_DURATION_S)
    courses = Courses(rng, round(duration_s / tr_s), tr_s)
    series, classes = _rivals(courses, real[rng.integers(len(real))])
    spiking = rng.random(_BATCH) < np.array([0.5, 0.27, 0.15])[classes]
    visible = _visible_amplitude(series[:, spiking], tr_s)
    for column, amplitude in zip(np.flatnonzero(spiking), visible, strict=True):
        series[:, column] += log_uniform(rng, 2, 11) * amplitude * _responses(courses)
    return views(high_passed(series, tr_s), tr_s), tr_s, np.where(spiking, _SPIKES, classes)


def _rivals(courses: Courses, real: LabelledRun) -> tuple[Array, Array]:
    """Time courses without spikes, and their classes: noise alone, or with activity or jolts."""
    rng = courses.rng
    white = rng.standard_normal((courses.n_volumes, _BATCH))
    slow = np.hstack([courses.slow(8) for _ in range(_BATCH // 8)])
    thermal = lfilter([1], [1, -rng.uniform(0, 0.35)], white, axis=0)
    series = standardise(thermal + slow * np.exp(rng.uniform(np.log(0.1), np.log(5), _BATCH)))
    classes = rng.choice([_NOISE, _ACTIVITY, _JOLTS], _BATCH, p=[0.22, 0.6, 0.18])
    borrowed = _real_courses(courses, real, _BATCH // 2)
    for column in np.flatnonzero(classes == _ACTIVITY):
        kind = rng.choice(["neural", "neural", "neural", "vein", "artery"])
        source = borrowed.pop() if borrowed else courses.draw(kind)
        if rng.random() < _TASK_SHARE:
            source = standardise(courses.task(blocks=True)[:, 0]) + rng.uniform(0, 0.6) * source
        series[:, column] += rng.choice([-1, 1, 1]) * log_uniform(rng, 0.5, 10) * source
    for column in np.flatnonzero(classes == _JOLTS):
        size = rng.choice([-1, 1], p=[0.2, 0.8]) * log_uniform(rng, 2, 30)
        series[:, column] += size * courses.spike_artefact()
        series[:, column] += (rng.random() < 0.3) * log_uniform(rng, 0.5, 4) * courses.slow()
    return high_passed(series, courses.tr_s), classes


def _real_courses(courses: Courses, real: LabelledRun, count: int) -> list[Array]:
    """Windows of real time courses at this TR, 60% of them signal; none if `real` is too short."""
    rng, needed = courses.rng, int(courses.n_volumes * courses.tr_s / real.tr_s) + 3
    if needed > len(real.mixing):
        return []
    chances = np.where(real.is_noise, 1 / real.is_noise.sum(), 1.5 / (~real.is_noise).sum())
    columns = rng.choice(len(chances), count, p=chances / chances.sum())
    window = real.mixing[rng.integers(len(real.mixing) - needed + 1) :][:needed, columns]
    resampled = resample_courses(window, real.tr_s, courses.tr_s)[: courses.n_volumes]
    return list(standardise(resampled).T)


def _visible_amplitude(noise: Array, tr_s: float) -> Array:
    """The response that a matched filter would see one standard deviation above each column."""
    weights = inverse_spectra(autocorrelation(noise), tr_s)
    response = sampled_response(tr_s)
    gain = self_overlaps(response[:, None], weights)[0]
    return deconvolve(noise, response, weights).std(axis=0) / gain


def _responses(courses: Courses) -> Array:
    """The time course of a random focus, at about 1 for a spike. Long runs have more events."""
    rng, tr_s, focus = courses.rng, courses.tr_s, draw_focus(courses.rng)
    if rng.random() < _SEIZURE_SHARE:
        focus = draw_seizures(rng, focus)
    duration_s = courses.n_volumes * tr_s
    focus = replace(focus, n_spikes=round(focus.n_spikes * max(duration_s / 600, 1)))
    course = draw_course(courses, focus)
    return 2 * course if focus.duration_s else course  # simulated seizures are twice as strong
