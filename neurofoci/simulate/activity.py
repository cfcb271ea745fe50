"""Healthy brain activity: networks, among them one-sided ones, and small patches of cortex."""

from functools import cache
from importlib.metadata import distribution

import numpy as np
import pandas as pd

from neurofoci.imaging.grid import Array
from neurofoci.simulate.head import MIRROR, Head, Source
from neurofoci.simulate.scenario import Scenario, log_uniform
from neurofoci.simulate.timecourses import Courses

DEFAULT_NETWORK_MM = np.array([[0, -54, 28], [0, 52, 4], [-46, -66, 32], [46, -66, 32]])
_ONE_SIDED_MM = (
    [[-50, 22, 12], [-56, -42, 4], [-54, -8, -14]],  # language
    [[-44, 24, 30], [-44, -54, 46], [-58, -48, -10]],  # left fronto-parietal
    [[44, 26, 30], [46, -52, 46], [34, 54, 4]],  # right fronto-parietal
    [[-38, -22, 58], [-4, -10, 54], [18, -52, -20]],  # right hand
    [[38, -22, 58], [4, -10, 54], [-18, -52, -20]],  # left hand
    [[54, -44, 18], [50, 24, 2]],  # ventral attention
)


def draw_networks(head: Head, courses: Courses, scenario: Scenario) -> list[Source]:
    rng = courses.rng
    networks = [_bilateral(head, rng, nodes) for nodes in _atlas_parts(rng, scenario.atlas)]
    networks += [_one_sided(head, rng, np.array(n)) for n in _ONE_SIDED_MM if rng.random() < 0.7]
    parcels = [_parcel(head, rng) for _ in range(rng.integers(0, 16))]

    def source(kind: str, pattern: Array) -> Source:
        percent = scenario.network_percent * log_uniform(rng, 0.6, 1.5)
        return Source(kind, percent * pattern * head.grey * head.vessels, courses.draw("neural"))

    everywhere = rng.uniform(0.2, 0.7) * (1 + 0.3 * head.texture(rng, 30))
    return [
        *(source("network", pattern) for pattern in networks),
        *(source("parcel", pattern) for pattern in parcels),
        source("network", everywhere),
    ]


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
    parts = [
        nodes[rng.choice(len(nodes), min(int(rng.integers(1, 6)), len(nodes)), replace=False)]
        for nodes in _atlas(atlas)
        for _ in range(1 + len(nodes) // 12)
    ]
    return [parts[index] for index in rng.permutation(len(parts))[: rng.integers(6, 20)]]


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
    blobs = [
        rng.uniform(0.5, 1.1)
        * head.blob(node + rng.normal(0, 3, 3), radius_mm * rng.uniform(0.75, 1.3, 3))
        for node in nodes_mm
    ]
    return np.sum(blobs, axis=0)


def _parcel(head: Head, rng: np.random.Generator) -> Array:
    """One patch, mostly with a fainter twin in the other hemisphere: the hardest negative."""
    centre_mm, radius_mm = head.pick_grey(rng), log_uniform(rng, 4, 12) * rng.uniform(0.7, 1.4, 3)
    twin = head.blob(centre_mm * MIRROR + rng.normal(0, 4, 3), radius_mm)
    return head.blob(centre_mm, radius_mm) + max(rng.uniform(-0.15, 0.9), 0) * twin
