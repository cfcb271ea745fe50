"""Healthy brain activity: networks, small patches of cortex, tasks and small movements.

`rng` draws what belongs to the person, and `courses` what differs between their runs.
"""

from functools import cache
from importlib.metadata import distribution

import numpy as np
import pandas as pd

from neurofoci.imaging.grid import Array
from neurofoci.simulate.head import MIRROR, Head, Source
from neurofoci.simulate.scenario import Scenario, log_uniform
from neurofoci.simulate.timecourses import Courses

DEFAULT_NETWORK_MM = np.array([[0, -54, 28], [0, 52, 4], [-46, -66, 32], [46, -66, 32]])
_HANDS_MM = (  # motor cortex, supplementary motor area and the opposite cerebellum
    [[-38, -22, 58], [-4, -10, 54], [18, -52, -20]],
    [[38, -22, 58], [4, -10, 54], [-18, -52, -20]],
)
_ONE_SIDED_MM = (
    [[-50, 22, 12], [-56, -42, 4], [-54, -8, -14]],  # language
    [[-44, 24, 30], [-44, -54, 46], [-58, -48, -10]],  # left fronto-parietal
    [[44, 26, 30], [46, -52, 46], [34, 54, 4]],  # right fronto-parietal
    *_HANDS_MM,
    [[54, -44, 18], [50, 24, 2]],  # ventral attention
)
_MOUTH_MM = np.array([[-58, -6, 28], [-52, -12, 40]])
_SENSES_MM = ([-12, -94, 0], [-28, -92, 4], [-42, -74, -8], [-8, -78, 8], [-54, -20, 6])


def draw_networks(
    head: Head, rng: np.random.Generator, courses: Courses, scenario: Scenario
) -> list[Source]:
    networks = [_bilateral(head, rng, nodes) for nodes in _atlas_parts(rng, scenario.atlas)]
    networks += [_one_sided(head, rng, np.array(n)) for n in _ONE_SIDED_MM if rng.random() < 0.7]
    parcels = [_parcel(head, rng) for _ in range(rng.integers(0, 16))]

    def source(kind: str, pattern: Array) -> Source:
        percent = scenario.network_percent * log_uniform(rng, 0.6, 1.5)
        return Source(kind, percent * _in_cortex(head, rng, pattern), courses.draw("neural"))

    everywhere = rng.uniform(0.2, 0.7) * (1 + 0.3 * head.texture(rng, 30))
    return [
        *(source("network", pattern) for pattern in networks),
        *(source("parcel", pattern) for pattern in parcels),
        *(source("parcel", _speck(head, rng)) for _ in range(rng.integers(0, 7))),
        source("network", everywhere),
    ]


def draw_task(head: Head, rng: np.random.Generator, courses: Courses, task: str) -> list[Source]:
    """Sensory areas of both hemispheres, which prefer different trials, and sometimes one hand."""
    if task == "rest":
        return []
    areas = rng.permutation(_SENSES_MM)[: rng.integers(1, 5)]
    patterns = [_bilateral(head, rng, area[None]) for area in areas]
    if rng.random() < 0.4:
        patterns.append(_one_sided(head, rng, np.array(_HANDS_MM[rng.integers(2)])))
    responses = courses.task(task == "blocks", len(patterns)).T
    return [
        Source("task", log_uniform(rng, 0.8, 4) * _in_cortex(head, rng, pattern), response)
        for pattern, response in zip(patterns, responses, strict=True)
    ]


def draw_twitches(head: Head, rng: np.random.Generator, courses: Courses) -> list[Source]:
    """Swallows, small movements of a hand, and lone transients of a patch or a midline vein.

    Each was seen in real healthy runs, where they are the closest thing to a focus.
    """
    hand = np.array(_HANDS_MM[rng.integers(2)])
    rates = [  # a pattern, and how often a minute it responds at most
        (_bilateral(head, rng, _MOUTH_MM), 0.8),
        (_one_sided(head, rng, hand[:1]) + 0.4 * _nodes(head, rng, hand[1:]), 0.4),
        *((_parcel(head, rng), 0.15) for _ in range(2)),
    ]
    sources = []
    for pattern, most_per_minute in rates:
        weights = log_uniform(rng, 0.5, 1.8) * _in_cortex(head, rng, pattern)
        course = courses.twitches(rng.uniform(0, most_per_minute)) + 0.1 * courses.slow()
        sources.append(Source("twitch", weights, course))
    midline = (np.abs(head.coordinates_mm[:, 0]) < 6) & (head.fluid > 0.3)
    vein = log_uniform(rng, 1.5, 5) * head.blob(head.pick(rng, midline), rng.uniform(5, 9, 3))
    return [*sources, Source("twitch", vein, courses.twitches(0.08) + 0.05 * courses.slow())]


def _in_cortex(head: Head, rng: np.random.Generator, pattern: Array) -> Array:
    """Real healthy maps are never alone: each also shows faintly in patches all over the brain."""
    scatter = rng.uniform(0.02, 0.12) * head.texture(rng, 12)
    return (pattern + scatter) * head.grey * head.vessels


@cache
def _atlas(name: str) -> list[Array]:
    """The node coordinates of each network, from the tables that nilearn bundles."""
    file, separator, column = {
        "seitzman": ("seitzman_2018_ROIs_300inVol_MNI_allInfo.txt", " ", "netName"),
        "dosenbach": ("dosenbach_2010.csv", ",", "network"),
    }[name]
    path = distribution("nilearn").locate_file(f"nilearn/datasets/data/{file}")
    table = pd.read_csv(str(path), sep=separator)
    return [nodes[["x", "y", "z"]].to_numpy(float) for _, nodes in table.groupby(column)]


def _atlas_parts(rng: np.random.Generator, atlas: str) -> list[Array]:
    """A few nodes at a time, as ICA splits the large networks."""
    parts = []
    for nodes in _atlas(atlas):
        for _ in range(1 + len(nodes) // 12):
            n_nodes = min(int(rng.integers(1, 6)), len(nodes))
            parts.append(nodes[rng.choice(len(nodes), n_nodes, replace=False)])
    order = rng.permutation(len(parts))
    n_parts = rng.integers(6, 20)
    return [parts[index] for index in order[:n_parts]]


def _bilateral(head: Head, rng: np.random.Generator, nodes_mm: Array) -> Array:
    weaker = rng.uniform(0.5, 1)
    pattern = _nodes(head, rng, nodes_mm) + weaker * _nodes(head, rng, nodes_mm * MIRROR)
    opposed = rng.uniform(0, 0.3) * head.blob(head.pick_grey(rng), 20)
    return np.minimum(pattern, 1.2) - opposed


def _one_sided(head: Head, rng: np.random.Generator, nodes_mm: Array) -> Array:
    echo = max(rng.uniform(-0.3, 0.4), 0)
    return _nodes(head, rng, nodes_mm) + echo * _nodes(head, rng, nodes_mm * MIRROR)


def _nodes(head: Head, rng: np.random.Generator, nodes_mm: Array) -> Array:
    radius_mm = rng.uniform(8, 15)
    blobs = []
    for node_mm in nodes_mm:
        height = rng.uniform(0.5, 1.1)
        centre_mm = node_mm + rng.normal(0, 3, 3)
        radii_mm = radius_mm * rng.uniform(0.75, 1.3, 3)
        blobs.append(height * head.blob(centre_mm, radii_mm))
    return np.sum(blobs, axis=0)


def _speck(head: Head, rng: np.random.Generator) -> Array:
    """A strong source of a voxel or two near the surface, as over a small draining vein."""
    centre_mm = head.pick(rng, (head.depth_mm <= head.depth_mm.min() + 5) & (head.grey > 0.4))
    return rng.uniform(2, 6) * head.blob(centre_mm, rng.uniform(2.5, 4.5, 3))


def _parcel(head: Head, rng: np.random.Generator) -> Array:
    """One patch, mostly with a fainter twin in the other hemisphere: the hardest negative."""
    centre_mm = head.pick_grey(rng)
    radii_mm = log_uniform(rng, 3, 9) * rng.uniform(0.7, 1.4, 3)
    twin = head.blob(centre_mm * MIRROR + rng.normal(0, 4, 3), radii_mm)
    twin_share = max(rng.uniform(-0.15, 0.9), 0)
    return head.blob(centre_mm, radii_mm) + twin_share * twin
