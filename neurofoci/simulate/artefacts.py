"""What is not neural: motion, fluid, vessels, white matter and the scanner."""

from itertools import pairwise

import numpy as np

from neurofoci.imaging.grid import Array
from neurofoci.motion import HEAD_RADIUS_MM, framewise_displacement, in_millimetres
from neurofoci.simulate.head import MIRROR, Head, Source
from neurofoci.simulate.scenario import log_uniform
from neurofoci.simulate.timecourses import Courses

# Rough paths in template space. Those off the midline are mirrored, each side on its own.
_ARTERIES_MM = (
    [[0, -26, -44], [0, -14, -22], [0, 4, -18]],  # basilar
    [[0, 8, -12], [0, 34, 0], [0, 26, 24]],  # anterior cerebral
    [[12, 2, -20], [34, 8, -18], [44, 4, -4], [44, -18, 8]],  # middle cerebral
    [[8, -16, -18], [20, -28, -12], [12, -42, -2]],  # posterior cerebral
)
_VEINS_MM = (
    [[0, 44, 48], [0, -6, 74], [0, -56, 68]],  # superior sagittal, front
    [[0, -56, 68], [0, -88, 38], [0, -94, -14]],  # superior sagittal, back
    [[0, -26, 8], [0, -48, 4], [0, -88, -12]],  # straight
    [[6, -92, -20], [38, -80, -24], [54, -54, -30], [42, -40, -46]],  # transverse and sigmoid
)
_MOBILITY = (0.5, 1, 1.3, 1.3, 0.6, 0.5)  # a lying head mostly nods, and slides along y and z


def draw_motion(courses: Courses, mean_displacement_mm: float) -> Array:
    """Drift, tremor, breathing and sudden moves, some of which stay: shape (n_volumes, 6)."""
    rng = courses.rng
    most_jolts = 2 + courses.n_volumes // 25
    passing = courses.jolts(int(rng.integers(1, most_jolts + 1)))
    lasting = courses.jolts(int(rng.integers(1, most_jolts + 1))).cumsum()
    drifts = [0.3 * np.cumsum(courses.white()) for _ in range(6)]
    tremors = [0.4 * courses.white() for _ in range(3)]
    moves = np.column_stack([*drifts, *tremors, courses.pulse(), 14 * passing, 6 * lasting])
    directions = rng.normal(size=(moves.shape[1], 6))
    motion = moves @ directions * _MOBILITY
    motion = (motion - motion[0]) / np.repeat([1, HEAD_RADIUS_MM], 3)
    return motion * mean_displacement_mm / framewise_displacement(motion).mean()


def motion_sources(
    head: Head, rng: np.random.Generator, courses: Courses, mean: Array, motion: Array
) -> list[Source]:
    """What realignment leaves: changes at edges, spin-history stripes and field distortion."""
    slopes = np.gradient(head.volume(mean), *head.grid.voxel_sizes_mm)
    percent_per_mm = 100 * np.column_stack([s[head.mask] for s in slopes]) / mean[:, None]
    turning = np.cross(head.coordinates_mm - [0, -18, 10], percent_per_mm) / HEAD_RADIUS_MM
    left_over = log_uniform(rng, 0.04, 0.25)
    position_mm = in_millimetres(motion)
    patterns = np.hstack([percent_per_mm, turning]).T
    sources = [
        Source("motion", left_over * pattern, course)
        for pattern, course in zip(patterns, position_mm.T, strict=True)
    ]
    stripes = np.cos(head.coordinates_mm[:, 2] * 2 * np.pi / rng.uniform(7, 14))
    history = stripes * (1 + head.texture(rng, 50)) - rng.uniform(0, 1)
    sources.append(
        Source("motion", rng.uniform(0.1, 0.6) * history, framewise_displacement(motion))
    )
    for centre_mm in ([0, 34, -22], [-50, -22, -30], [50, -22, -30]):
        pattern = head.blob(centre_mm + rng.normal(0, 4, 3), 13) * (1 + head.texture(rng, 14))
        course = position_mm @ rng.normal(0, 0.6, 6) + 0.1 * courses.draw("scanner")
        sources.append(Source("motion", pattern, course))
    return sources


def draw_artefacts(
    head: Head, rng: np.random.Generator, courses: Courses, percent: float
) -> list[Source]:
    patterns = [
        *(("artery", tube) for tube in _vessels(head, rng, _ARTERIES_MM)),
        *(("vein", tube) for tube in _vessels(head, rng, _VEINS_MM)),
        *(("vein", _surface_vein(head, rng)) for _ in range(rng.integers(0, 5))),
        *(("fluid", pattern) for pattern in _fluid_spaces(head, rng)),
        ("white", 0.2 * head.white**2 * (1 + 0.5 * head.texture(rng, 30))),
        *(("scanner", _slab(head, rng) * 0.3 * head.texture(rng, 20)) for _ in range(2)),
        *(("scanner", _part_of_slab(head, rng)) for _ in range(rng.choice([0, 0, 2, 8]))),
        *(("artery", _small_vessels(head, rng)) for _ in range(rng.integers(0, 4))),
    ]
    sources = [
        Source(kind, percent * log_uniform(rng, 0.5, 2) * pattern, courses.draw(kind))
        for kind, pattern in patterns
    ]
    return sources + [_spike_artefact(head, rng, courses, percent) for _ in range(rng.integers(4))]


def _vessels(head: Head, rng: np.random.Generator, paths_mm: tuple[list, ...]) -> list[Array]:
    paths = [np.array(path, float) for path in paths_mm]
    paths += [path * MIRROR for path in paths if path[:, 0].any()]
    return [_tube(head, rng, path) for path in paths if rng.random() < 0.6]


def _tube(head: Head, rng: np.random.Generator, path_mm: Array) -> Array:
    corners = path_mm + rng.normal(0, 2, path_mm.shape)
    points = np.vstack([np.linspace(a, b, 6, endpoint=False) for a, b in pairwise(corners)])
    radius_mm = rng.uniform(3, 5.5)
    return np.max([rng.uniform(0.4, 1.5) * head.blob(p, radius_mm) for p in points], axis=0)


def _surface_vein(head: Head, rng: np.random.Generator) -> Array:
    surface = head.depth_mm <= head.depth_mm.min()
    return 1.5 * head.blob(head.pick(rng, surface), rng.uniform(3, 8, 3)) * (1 - head.white)


def _fluid_spaces(head: Head, rng: np.random.Generator) -> list[Array]:
    ventricles = head.fluid**2 * head.blob(np.array([0, -12, 14]), np.array([30, 40, 20]), 6)
    cisterns = head.fluid * head.blob(np.array([0, -34, -28]), 24, 4)
    rim = head.fluid * (head.depth_mm < 7) * (0.4 + 0.3 * head.texture(rng, 40))
    horn = head.blob(np.array([rng.choice([-24, 24]), -40, 12]), 14) * head.fluid
    return [ventricles * (1 + 0.4 * head.texture(rng, 20)), cisterns, rim, horn]


def _small_vessels(head: Head, rng: np.random.Generator) -> Array:
    """Specks of either sign in the fissures and at the base of the brain."""
    specks = head.texture(rng, 6)
    return 0.25 * specks**3 * head.fluid * head.blob(np.array([0, -10, -5]), np.array([70, 60, 30]))


def _slab(head: Head, rng: np.random.Generator, through_mm: Array | None = None) -> Array:
    """A slice or two. Slices are tilted against the template's axial plane."""
    through_mm = head.pick_grey(rng) if through_mm is None else through_mm
    tilt = rng.uniform(-0.1, 0.4)
    normal = np.array([0, np.sin(tilt), np.cos(tilt)])
    distances_mm = (head.coordinates_mm - through_mm) @ normal
    half_thickness_mm = rng.uniform(2, 5)
    return np.exp2(-((distances_mm / half_thickness_mm) ** 2))


def _part_of_slab(head: Head, rng: np.random.Generator) -> Array:
    centre_mm = head.pick_grey(rng)
    return 0.6 * _slab(head, rng, centre_mm) * head.blob(centre_mm, rng.uniform(15, 50))


def _spike_artefact(
    head: Head, rng: np.random.Generator, courses: Courses, percent: float
) -> Source:
    """One-sided and sparse in time like a focus, but too abrupt to be haemodynamic.

    Those in the real runs all lay within slices; a round one is kept as the harder case.
    """
    pattern = head.blob(head.pick_grey(rng, 15), rng.uniform(6, 16))
    if rng.random() < 0.75:
        pattern = _part_of_slab(head, rng)
    course = courses.spike_artefact()
    peak_percent = rng.choice([-1, 1]) * percent * rng.uniform(1.5, 5)
    return Source("spike", peak_percent * pattern, course)
