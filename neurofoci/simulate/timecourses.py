"""Time courses for networks and noise: borrowed from real components, or synthetic."""

from dataclasses import dataclass

import numpy as np

from neurofoci.focus.timecourses.haemodynamics import event_course
from neurofoci.focus.timecourses.spectra import resample_courses, standardise
from neurofoci.imaging.grid import Array
from neurofoci.simulate.labelled import LabelledRun
from neurofoci.simulate.scenario import log_uniform

_LABELS = {
    "neural": ("Known Signal", "Unknown Signal"),
    "artery": ("Arteries",),
    "vein": ("Veins",),
    "fluid": ("CSF",),
    "white": ("White Matter",),
    "scanner": ("MRI-related", "Unclassified Noise"),
}
# Of the variance of a synthetic noise course.
_SLOW_SHARES = {"artery": 0.2, "vein": 0.7, "fluid": 0.3, "white": 0.5, "scanner": 0.2}


@dataclass
class Courses:
    """Draws standardised time courses. Each one of `real` is handed out at most once."""

    rng: np.random.Generator
    n_volumes: int
    tr_s: float
    real: LabelledRun | None = None

    def __post_init__(self) -> None:
        self._unused: dict[str, list[Array]] = {kind: [] for kind in _LABELS}
        if self.real is None:
            return
        resampled = resample_courses(self.real.mixing, self.real.tr_s, self.tr_s)
        if (spare := len(resampled) - self.n_volumes) < 0:
            return
        window = resampled[self.rng.integers(spare + 1) :][: self.n_volumes]
        for kind, labels in _LABELS.items():
            columns = self.rng.permutation(np.flatnonzero(np.isin(self.real.labels, labels)))
            self._unused[kind] = list(standardise(window[:, columns]).T)

    def draw(self, kind: str) -> Array:
        if self._unused[kind]:
            return self._unused[kind].pop()
        if kind == "neural":
            return self._neural()
        fast = self.white() if kind in ("white", "scanner") else self.pulse() + 0.5 * self.white()
        share = _SLOW_SHARES[kind] * self.rng.uniform(0.3, 1.2)
        return standardise(share**0.5 * self.slow() + (1 - share) ** 0.5 * standardise(fast))

    def white(self) -> Array:
        return self.rng.standard_normal(self.n_volumes)

    def slow(self, n_courses: int | None = None) -> Array:
        """Gaussian fluctuations below about 0.1 Hz; a column each if `n_courses` is given."""
        hz = np.fft.rfftfreq(2 * self.n_volumes, self.tr_s)
        slope = self.rng.uniform(0, 0.7)
        cutoff_hz = self.rng.uniform(0.06, 0.13)
        gain = (hz + 0.01) ** -slope / (1 + (hz / cutoff_hz) ** 4)
        noise = self.rng.standard_normal((n_courses or 1, 2 * self.n_volumes))
        filtered = np.fft.irfft(np.fft.rfft(noise) * gain)
        courses = standardise(filtered[:, : self.n_volumes].T)  # half, so that it does not wrap
        return courses if n_courses else courses[:, 0]

    def pulse(self) -> Array:
        """Heartbeat or breathing with a wandering rate, aliased by the TR."""
        is_heartbeat = self.rng.random() < 0.6
        hz = self.rng.uniform(0.9, 1.3) if is_heartbeat else self.rng.uniform(0.2, 0.35)
        cycles = np.cumsum(hz * (1 + 0.05 * self.slow()) * self.tr_s)
        return np.sqrt(2) * np.sin(2 * np.pi * cycles)

    def task(self, blocks: bool, n_conditions: int = 1) -> Array:
        """The response to each condition of a task, as columns that peak at 1.

        Blocks of 10 to 45 s follow each other evenly, and events come every 4 to 20 s.
        """
        rng, duration_s = self.rng, self.n_volumes * self.tr_s
        length_s = log_uniform(rng, 10, 45) if blocks else rng.uniform(0, 3)
        period_s = length_s * rng.uniform(1.5, 2.5) if blocks else log_uniform(rng, 4, 20)
        onsets_s = np.arange(rng.uniform(0, period_s / 2), duration_s, period_s)
        jitter = rng.choice([0, 0.05 if blocks else 0.3])
        onsets_s += jitter * rng.normal(0, period_s, len(onsets_s))
        sizes = rng.lognormal(0, 0.15, (n_conditions, len(onsets_s)))
        sizes[1:] *= rng.uniform(0.2, 1, sizes[1:].shape)
        courses = [
            event_course(onsets_s, self.n_volumes, self.tr_s, amplitudes=row, durations_s=length_s)
            for row in sizes
        ]
        return np.transpose(courses) / (np.max(courses) + 1e-9)

    def twitches(self, per_minute: float) -> Array:
        """Responses to a few swallows or small movements, which peak at about 1."""
        rng, duration_s = self.rng, self.n_volumes * self.tr_s
        onsets_s = rng.uniform(0, duration_s, rng.poisson(per_minute * duration_s / 60))
        sizes = rng.lognormal(-0.2, 0.4, len(onsets_s))
        return event_course(onsets_s, self.n_volumes, self.tr_s, amplitudes=sizes)

    def jolts(self, n_jolts: int) -> Array:
        """Sudden changes of a volume or two, with no haemodynamic shape and a peak near 1."""
        course = np.zeros(self.n_volumes)
        sizes = self.rng.uniform(0.5, 1.3, n_jolts)
        volumes = self.rng.integers(self.n_volumes, size=n_jolts)
        course[volumes] = sizes
        if self.rng.random() < 0.3:
            course *= self.rng.choice([-1, 1], self.n_volumes)
        tail = self.rng.choice([0, 0, 0.3, 0.5, 1.0])
        kernel = [1, 1] if tail == 1 else tail ** np.arange(4)
        return np.convolve(course, kernel)[: self.n_volumes]

    def spike_artefact(self) -> Array:
        """A few jolts; or, as from a loose coil element, a level that jumps and stays."""
        course = self.jolts(round(log_uniform(self.rng, 1, 25)))
        if self.rng.random() < 0.15:
            level = np.cumsum(course != 0) % 2
            return 0.3 * standardise(level + 1e-3 * self.white())
        return course

    def _neural(self) -> Array:
        course = self.slow()
        return standardise(course + self.rng.normal(0, 0.04) * course**2)
