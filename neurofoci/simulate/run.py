"""An fMRI run in template space whose every source is known."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from neurofoci.imaging.clusters import side_of
from neurofoci.imaging.grid import Array, Grid, unmask
from neurofoci.imaging.smoothing import MaskedSmoother
from neurofoci.simulate.activity import draw_networks, draw_task, draw_twitches
from neurofoci.simulate.artefacts import draw_artefacts, draw_motion, motion_sources
from neurofoci.simulate.head import Head, Source
from neurofoci.simulate.labelled import LabelledRun
from neurofoci.simulate.primary_cortex import draw_primary_cortex
from neurofoci.simulate.scenario import PlantedFocus, Scenario
from neurofoci.simulate.spikes import draw_onsets, spike_sources
from neurofoci.simulate.timecourses import Courses


@dataclass(frozen=True, eq=False)
class Truth:
    """`onset_zone` is a 3D mask of where the response is at least half its peak."""

    onset_zone: Array | None
    side: str | None
    spike_times_s: Array


@dataclass(frozen=True, eq=False)
class SimulatedRun:
    """A realigned run with scanner-like intensities, neither filtered nor scaled.

    Attributes
    ----------
    series : float32, shape (n_volumes, n_voxels), the voxels in the order of `data[mask]`.
    motion : shape (n_volumes, 6): shifts along x, y and z in mm, then angles in radians.
    """

    series: Array
    grid: Grid
    mask: Array
    tr_s: float
    motion: Array
    truth: Truth
    sources: list[Source]

    def frames(self) -> Iterator[Array]:
        """Each volume as a 3D array, as `write_frames` takes them."""
        return (unmask(volume, self.mask) for volume in self.series)


def simulate_run(
    seed: int, scenario: Scenario | None = None, real: LabelledRun | None = None, run: int = 1
) -> SimulatedRun:
    """A patient with a clear focus, unless `scenario` says otherwise.

    Networks and physiological noise borrow their time courses from `real`, if it is given.
    The `seed` is the person: another `run` has the same head, sources and focus, and new time
    courses and noise.
    """
    scenario = scenario or Scenario()
    rng, disease, primary = np.random.default_rng(seed).spawn(3)
    noise = np.random.default_rng([seed, 3, run])
    courses = Courses(noise, scenario.n_volumes, scenario.tr_s, real)
    primary_courses = replace(courses, rng=np.random.default_rng([seed, 5, run]))
    head = Head.draw(rng, scenario.voxel_mm)
    head, epileptic, truth = _add_disease(head, disease, courses, scenario)
    mean = _mean_image(head, rng, scenario.dropout)
    motion = draw_motion(courses, scenario.motion_mm)
    sources = [
        *epileptic,
        *draw_networks(head, rng, courses, scenario),
        *draw_twitches(head, rng, courses),
        *motion_sources(head, rng, courses, mean, motion),
        *draw_artefacts(head, rng, courses, scenario.artefact_percent),
        *draw_task(head, rng, courses, scenario.task),
        *draw_primary_cortex(head, primary, primary_courses, scenario.task),
    ]
    series = _mix(sources) + _background(head, courses, scenario.background_percent)
    series += _drift(head, noise, scenario.n_volumes)
    series = (1 + series / 100) * mean
    series += _thermal_noise(head, noise, scenario) * np.median(mean) / 100
    if scenario.fwhm_mm:
        smoother = MaskedSmoother(head.mask, head.grid, scenario.fwhm_mm)
        series = np.array([smoother(volume) for volume in series])
    return SimulatedRun(series, head.grid, head.mask, scenario.tr_s, motion, truth, sources)


def _add_disease(
    head: Head, rng: np.random.Generator, courses: Courses, scenario: Scenario
) -> tuple[Head, list[Source], Truth]:
    if scenario.lesion:
        head = _remove_tissue(head, 0.7 * head.blob(head.pick_grey(rng), rng.uniform(8, 16), 4))
    if (focus := scenario.focus) is None:
        return head, [], Truth(None, None, np.empty(0))
    centre_mm = _draw_centre(head, rng, focus)
    if focus.cavity:
        distance_mm = np.linalg.norm(head.coordinates_mm - centre_mm, axis=1)
        beside_mm = head.pick(rng, np.abs(distance_mm - focus.radius_mm - 12) < 3)
        head = _remove_tissue(head, head.blob(beside_mm, 14, 8))
    duration_s = scenario.n_volumes * scenario.tr_s
    times_s = draw_onsets(courses.rng, focus, duration_s)
    sources = spike_sources(head, rng, focus, centre_mm, times_s, courses)
    for other in scenario.further_foci:
        onsets_s = draw_onsets(courses.rng, other, duration_s)
        other_mm = _draw_centre(head, rng, other)
        sources += spike_sources(head, rng, other, other_mm, onsets_s, courses)
    if focus.spread == "generalised":
        return head, sources, Truth(None, None, times_s)
    zone = sources[0].weights / focus.amplitude_percent >= 0.5
    return head, sources, Truth(head.volume(zone), side_of(head.coordinates_mm[zone, 0]), times_s)


def _draw_centre(head: Head, rng: np.random.Generator, focus: PlantedFocus) -> Array:
    if focus.centre_mm:
        return np.array(focus.centre_mm)
    if focus.heterotopic:
        return head.pick(rng, (np.abs(head.coordinates_mm[:, 0]) >= 12) & (head.fluid < 0.4))
    return head.pick_grey(rng, 12)


def _remove_tissue(head: Head, share: Array) -> Head:
    return replace(head, grey=head.grey * (1 - share), white=head.white * (1 - share))


def _mean_image(head: Head, rng: np.random.Generator, dropout: bool) -> Array:
    mean = 1000 * head.grey + 800 * head.white + rng.uniform(900, 1400) * head.fluid
    mean *= np.clip(head.depth_mm / 7, 0.5, 1) * np.exp(0.08 * head.texture(rng, 60))
    if dropout:
        mean *= 1 - 0.9 * head.blob(np.array([rng.choice([-46, 46]), -16, -30]), 20, 4)
    return mean.astype(np.float32)


def _mix(sources: list[Source]) -> Array:
    courses = np.array([source.course - source.course.mean() for source in sources], np.float32)
    return courses.T @ np.array([source.weights for source in sources], np.float32)


def _background(head: Head, courses: Courses, percent: float) -> Array:
    """Slow local fluctuations of high rank, partly shared by the two hemispheres."""
    rng = courses.rng
    rank = 100
    fwhm_mm = rng.uniform(5, 14)
    shared = rng.uniform(0, 0.6)
    patterns = np.array([head.volume(head.texture(rng, fwhm_mm)) for _ in range(rank)])
    patterns = (patterns + shared * patterns[:, ::-1])[:, head.mask] / np.hypot(1, shared)
    strength = percent * (0.2 + head.grey) * head.vessels / np.sqrt(rank)
    return courses.slow(rank).astype(np.float32) @ (patterns * strength).astype(np.float32)


def _drift(head: Head, rng: np.random.Generator, n_volumes: int) -> Array:
    time = np.linspace(-1, 1, n_volumes)
    trend = rng.normal(0, 0.5) * time + rng.normal(0, 0.3) * time**2
    return np.outer(trend.astype(np.float32), 1 + 0.5 * head.texture(rng, 40))


def _thermal_noise(head: Head, rng: np.random.Generator, scenario: Scenario) -> Array:
    """In percent. It is stronger deep in the head, and a little correlated in time."""
    noise = rng.standard_normal((scenario.n_volumes, len(head.grey)), np.float32)
    memory = rng.uniform(0, 0.35)
    for before, volume in pairwise(noise):
        volume += memory * before
    gain = scenario.noise_percent * np.sqrt(1 - memory**2) * (0.85 + head.depth_mm / 100)
    return noise * gain.astype(np.float32)
