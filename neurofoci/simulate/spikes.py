"""Responses to interictal spikes, for simulated runs and for planting in real ones."""

from dataclasses import replace
from functools import partial

import numpy as np

from neurofoci.focus.timecourses.haemodynamics import Response, balloon, double_gamma, event_course
from neurofoci.imaging.grid import Array
from neurofoci.simulate.activity import DEFAULT_NETWORK_MM
from neurofoci.simulate.head import MIRROR, Head, Source
from neurofoci.simulate.scenario import PlantedFocus
from neurofoci.simulate.timecourses import Courses

# Thalamus, and medial frontal, lateral frontal and parietal cortex, on the left.
GENERALISED_MM = np.array([[-10, -18, 8], [-6, 20, 42], [-42, 14, 34], [-38, -44, 48]])


def plant_spikes(
    series: Array,
    region: Array,
    spike_times_s: Array,
    tr_s: float,
    amplitude_percent: float = 2.0,
    response: Response = double_gamma,
) -> Array:
    """A float32 copy of a series in which `region` responds to each spike: a hybrid run.

    Parameters
    ----------
    series : shape (x, y, z, n_volumes) in any space, or any other shape with time last.
    region : a mask, or weights up to 1, with the shape of one volume.
    amplitude_percent : the peak response to one spike, relative to each voxel's mean.
    """
    hybrid = series.astype(np.float32)
    inside = region != 0
    course = event_course(spike_times_s, series.shape[-1], tr_s, response)
    peak = hybrid[inside].mean(axis=-1) * region[inside] * amplitude_percent / 100
    hybrid[inside] += np.outer(peak, course)
    return hybrid


def draw_spike_times(
    rng: np.random.Generator, n_spikes: int, duration_s: float, bursts: bool = False
) -> Array:
    """Times at random, or in groups of about three within a few seconds."""
    latest_s = max(duration_s - 12, duration_s / 2)
    if not bursts:
        return np.sort(rng.uniform(0, latest_s, n_spikes))
    starts_s = rng.uniform(0, latest_s, max(n_spikes // 3, 2))
    return np.sort(np.resize(starts_s, n_spikes) + rng.uniform(0, 6, n_spikes))


def draw_onsets(rng: np.random.Generator, focus: PlantedFocus, duration_s: float) -> Array:
    """When a focus fires in a run of this length. Long events do not overlap."""
    free_s = max(duration_s - focus.n_spikes * focus.duration_s, duration_s / 4)
    onsets_s = draw_spike_times(rng, focus.n_spikes, free_s, focus.bursts)
    return onsets_s + np.arange(focus.n_spikes) * focus.duration_s


def focus_course(
    rng: np.random.Generator,
    onsets_s: Array,
    duration_s: float,
    response: Response,
    n_volumes: int,
    tr_s: float,
) -> Array:
    """The response to events of uneven size. That to one event, short or long, peaks near 1."""
    sizes = rng.lognormal(0, rng.uniform(0, 0.35), len(onsets_s))
    peak = event_course(np.zeros(1), 100, 0.5, response, durations_s=duration_s).max()
    return event_course(onsets_s, n_volumes, tr_s, response, sizes / peak, duration_s)


def draw_course(courses: Courses, focus: PlantedFocus) -> Array:
    """A focus's time course, with event times and a response shape drawn at random."""
    rng, n_volumes, tr_s = courses.rng, courses.n_volumes, courses.tr_s
    onsets_s = draw_onsets(rng, focus, n_volumes * tr_s)
    response = draw_response(rng, focus.response)
    return focus_course(rng, onsets_s, focus.duration_s, response, n_volumes, tr_s)


def draw_response(rng: np.random.Generator, family: str) -> Response:
    if family == "balloon":
        stretch = rng.uniform(1, 1.5)
        return lambda time_s: balloon(time_s / stretch)
    return partial(
        double_gamma,
        peak_s=rng.uniform(3.5, 7.5),
        undershoot=rng.uniform(0, 0.35),
        sharpness=rng.uniform(4, 8),
    )


def draw_zone(head: Head, rng: np.random.Generator, centre_mm: Array, focus: PlantedFocus) -> Array:
    """The response's strength in each voxel, up to 1. It follows the grey matter more or less."""
    radii_mm = focus.radius_mm * rng.uniform(0.8, 1.25, 3)
    shape = head.blob(centre_mm, radii_mm, power=rng.choice([2, 2, 4, 8]))
    zone = shape if focus.heterotopic else shape * head.grey ** rng.choice([0, 0.5, 1])
    return zone / zone.max()


def spike_sources(
    head: Head,
    rng: np.random.Generator,
    focus: PlantedFocus,
    centre_mm: Array,
    times_s: Array,
    courses: Courses,
) -> list[Source]:
    """The onset zone first, then whatever else responds. `rng` draws what all runs share."""
    response = draw_response(rng, focus.response)
    n_volumes, tr_s = courses.n_volumes, courses.tr_s

    def source(kind: str, pattern: Array, onsets_s: Array) -> Source:
        course = focus_course(courses.rng, onsets_s, focus.duration_s, response, n_volumes, tr_s)
        return Source(kind, focus.amplitude_percent * pattern, course)

    def network(nodes_mm: Array) -> Array:
        return np.max([head.blob(node, 15) for node in nodes_mm], axis=0) * head.grey

    if focus.spread == "generalised":
        both_sides = network(np.vstack([GENERALISED_MM, GENERALISED_MM * MIRROR]))
        return [source("network", both_sides - 0.5 * network(DEFAULT_NETWORK_MM), times_s)]
    sources = [source("focus", draw_zone(head, rng, centre_mm, focus), times_s)]
    if focus.spread == "deactivation":
        pattern = -0.8 * focus.spread_share * network(DEFAULT_NETWORK_MM)
        sources.append(source("spread", pattern, times_s + 1))
    elif focus.spread != "none":
        place_mm = centre_mm * MIRROR if rng.random() < 0.4 else head.pick_grey(rng, 12)
        zone = focus.spread_share * draw_zone(head, rng, place_mm, focus)
        onsets_s = times_s[courses.rng.random(len(times_s)) < 0.8] + focus.spread_lag_s
        if focus.spread == "second_focus":
            fewer = replace(focus, n_spikes=1 + focus.n_spikes // 2, bursts=False)
            onsets_s = draw_onsets(courses.rng, fewer, n_volumes * tr_s)
        sources.append(source("spread", zone, onsets_s))
    return sources
