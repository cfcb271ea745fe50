"""Fitting the rhythm network, on time courses with human labels."""

import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from neurofoci.focus.networks.rhythm import RhythmNetwork, rhythm_statistics
from neurofoci.focus.preparation import high_passed
from neurofoci.focus.timecourses.spectra import resample_courses, standardise
from neurofoci.imaging.grid import Array
from neurofoci.simulate.labelled import LabelledRun
from neurofoci.simulate.scenario import draw_focus, draw_seizures
from neurofoci.simulate.spikes import draw_course
from neurofoci.simulate.timecourses import Courses

_N_NETWORKS = 4


def fit_rhythm_network(real: list[LabelledRun], seed: int) -> RhythmNetwork:
    """A few small networks, averaged into one wider one."""
    rng = np.random.default_rng(seed)
    examples = [example for run in real for example in _rhythm_examples(run, rng)]
    statistics, is_noise = (np.concatenate(part) for part in zip(*examples, strict=True))
    centre, scale = statistics.mean(axis=0), statistics.std(axis=0)
    hidden, outputs, bias = [], [], 0.0
    for member in range(_N_NETWORKS):
        network = MLPClassifier(
            (48,), alpha=0.15, learning_rate_init=0.002, max_iter=25, random_state=seed + member
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            network.fit((statistics - centre) / scale, is_noise)  # stopped early on purpose
        slopes = network.coefs_[0] / scale[:, None]
        hidden.append(np.vstack([slopes, network.intercepts_[0] - centre @ slopes]))
        outputs.append(network.coefs_[1][:, 0])
        bias += network.intercepts_[1][0]
    output = np.append(np.concatenate(outputs), bias) / _N_NETWORKS
    return RhythmNetwork(np.hstack(hidden).astype(np.float32), output.astype(np.float32))


def _rhythm_examples(run: LabelledRun, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """The run as labelled, then shorter or slower copies that also hold simulated courses."""
    yield rhythm_statistics(high_passed(run.mixing, run.tr_s), run.tr_s), run.is_noise
    for tr_s in (run.tr_s, float(rng.choice([2.0, 2.4, 3.0, 4.0]))):
        mixing = resample_courses(run.mixing, run.tr_s, tr_s)
        n_volumes = rng.integers(70, min(len(mixing), 350))
        columns = rng.permutation(mixing.shape[1])[: rng.integers(15, 70)]
        window = mixing[rng.integers(len(mixing) - n_volumes) :][:n_volumes, columns]
        courses = Courses(rng, int(n_volumes), tr_s)
        signal = [courses.draw("neural"), courses.slow(), *(_spiking(courses) for _ in range(3))]
        signal += [standardise(courses.task(blocks)[:, 0]) for blocks in (True, False)]
        signal = [course + rng.uniform(0.05, 0.6) * courses.white() for course in signal]
        noise = [courses.white(), courses.jolts(int(rng.integers(1, 20))) + 0.05 * courses.white()]
        labels = np.concatenate([run.is_noise[columns], [False] * len(signal), [True] * len(noise)])
        together = high_passed(np.column_stack([window, *signal, *noise]), tr_s)
        yield rhythm_statistics(together, tr_s), labels


def _spiking(courses: Courses) -> Array:
    rng, focus = courses.rng, draw_focus(courses.rng)
    focus = draw_seizures(rng, focus) if rng.random() < 0.2 else focus
    return np.sign(focus.amplitude_percent) * standardise(draw_course(courses, focus))
