"""One-sided activity of healthy motor and visual cortex, which is the nearest thing to a focus.

In real healthy runs, the best candidate mostly lies in the hand area or at the occipital pole.
These areas are laid out by the side of the body and of the visual field, so their activity is
often one-sided. They have large veins, and they respond to brief events: a movement or a blink.
"""

import numpy as np

from neurofoci.focus.timecourses.haemodynamics import event_course
from neurofoci.imaging.grid import Array
from neurofoci.simulate.head import MIRROR, Head, Source
from neurofoci.simulate.scenario import log_uniform
from neurofoci.simulate.timecourses import Courses

# On the right. Each area has its centre, and how far patches scatter around it along each axis.
_HAND_MM = np.array([[38, -22, 60], [8, 6, 6]])
_FACE_MM = np.array([[57, -8, 32], [4, 5, 7]])
_OCCIPITAL_POLE_MM = np.array([[19, -97, -2], [9, 5, 8]])
_SUPPLEMENTARY_MOTOR_MM = np.array([4, -8, 56])


def draw_primary_cortex(
    head: Head, rng: np.random.Generator, courses: Courses, task: str
) -> list[Source]:
    """`rng` draws what belongs to the person, and `courses` what differs between their runs."""
    areas = [_HAND_MM] * rng.integers(3) + [_FACE_MM] * rng.integers(2)
    areas += [_OCCIPITAL_POLE_MM] * rng.integers(4)
    sources = [_spontaneous(head, rng, courses, area) for area in areas]
    if task != "rest" and rng.random() < 0.7:
        sources.append(_moving_hand(head, rng, courses, task))
    return sources


def _spontaneous(head: Head, rng: np.random.Generator, courses: Courses, area_mm: Array) -> Source:
    """Fluctuations, with a few brief rises or falls among them."""
    pattern = _patch(head, rng, area_mm, rng.choice([-1, 1]), log_uniform(rng, 4, 11))
    sign = rng.choice([1, -1], p=[0.75, 0.25])
    events = courses.twitches(per_minute=log_uniform(rng, 0.2, 2.5))
    course = sign * events + log_uniform(rng, 0.15, 0.8) * courses.draw("neural")
    return Source("twitch", log_uniform(rng, 0.5, 1.8) * pattern, course)


def _moving_hand(head: Head, rng: np.random.Generator, courses: Courses, task: str) -> Source:
    """Tapping in blocks, or button presses. Blocks can lower the signal, as the other hand's do."""
    side = rng.choice([-1, 1])
    pattern = _patch(head, rng, _HAND_MM, side, rng.uniform(7, 14))
    pattern += rng.uniform(0, 0.5) * head.blob(_SUPPLEMENTARY_MOTOR_MM * [side, 1, 1], 9)
    if task == "blocks":
        course = rng.choice([1, -1]) * _blocks(rng, courses)
    else:
        course = 0.6 * courses.task(blocks=False)[:, 0]
    course += rng.uniform(0.05, 0.25) * courses.draw("neural")
    return Source("task", log_uniform(rng, 0.7, 3.5) * pattern, course)


def _blocks(rng: np.random.Generator, courses: Courses) -> Array:
    """The hand's turn among up to four conditions. A few such blocks look like seizures."""
    length_s = log_uniform(rng, 10, 40)
    n_turns = int(courses.n_volumes * courses.tr_s / length_s) + 1
    n_conditions = rng.integers(2, 5)
    is_active = (np.arange(n_turns) + rng.integers(n_conditions)) % n_conditions == 0
    if rng.random() < 0.4:
        is_active = courses.rng.permutation(is_active)
    onsets_s = (np.flatnonzero(is_active) - rng.random()) * length_s
    course = event_course(onsets_s, courses.n_volumes, courses.tr_s, durations_s=length_s)
    return course / (course.max() + 1e-9)


def _patch(
    head: Head, rng: np.random.Generator, area_mm: Array, side: int, radius_mm: float
) -> Array:
    """Mostly without a twin in the other hemisphere."""
    centre_mm = np.multiply(rng.normal(*area_mm), [side, 1, 1])
    radii_mm = radius_mm * rng.uniform(0.75, 1.3, 3)
    twin = max(rng.uniform(-0.5, 0.5), 0) * head.blob(centre_mm * MIRROR, radii_mm)
    return (head.blob(centre_mm, radii_mm) + twin) * np.sqrt(head.grey) * head.vessels
