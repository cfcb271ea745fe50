"""Three searches for an effect, tested together by permutation.

They look for a high peak in the fine cells; for a heavy cluster at the wide smoothing; and for
such a cluster once the brain-wide patterns, in which groups differ by chance, are removed.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components

from neurofoci.cohort.cells import Cells
from neurofoci.cohort.matrix import Matrix, inverse_root, unit_rows
from neurofoci.imaging.grid import Array
from neurofoci.regions.design import Design, Stream
from neurofoci.regions.map_data import View
from neurofoci.regions.selection.equalising import equalised, sample_of

N_NULL_MAPS = 999  # for p = 0.001
# These were chosen on losses planted in real grey-matter maps.
CLUSTER_Z = 2.7
_PEOPLE_PER_PATTERN, _MOST_PATTERNS = 12, 8
_CHANCE_Z = 3.3  # a pattern that follows the outcome more than this may be the effect itself
_PATTERN_PLACES = 800


@dataclass(frozen=True, eq=False)
class Search:
    """What one search has found.

    Attributes
    ----------
    patterns : (people, patterns), orthonormal, which it removes besides the covariates.
    strengths : for each cell, its own z or the mass of its cluster, with its sign.
    null_maxima : the greatest strength under each permutation.
    """

    view: View
    patterns: Array
    strengths: Array
    null_maxima: Array
    is_voxelwise: bool = False


def draw_responses(design: Design, alpha: float, seed: int) -> Array:
    """The outcome and its permutations as rows, each less its fit on the covariates, at norm 1."""
    n_maps = max(N_NULL_MAPS, math.ceil(5 / alpha) - 1)
    rng = Stream.NULL_MAPS.generator(seed)
    responses = np.empty((1 + n_maps, len(design.labels)), np.float32)
    responses[0] = design.response()
    for response in responses[1:]:
        response[:] = design.fit.residuals(1.0 * design.exchanger(rng))
    return unit_rows(responses)


def peak_search(view: View, design: Design, responses: Array, n_jobs: int) -> Search:
    people = equalised(design.fit.removed_from(view.places), design.fit, view.cells)

    def measure(block: Array) -> tuple[Array, Array]:
        correlations = unit_rows(block) @ responses.T
        highest = np.maximum(correlations.max(axis=0), -correlations.min(axis=0))
        return correlations[:, 0].copy(), highest

    real, highest = zip(*people.map(measure, n_jobs=n_jobs), strict=True)
    gain = math.sqrt(people.n_people - design.fit.rank)
    null_maxima = gain * np.max(highest, axis=0)[1:]
    no_patterns = np.empty((people.n_people, 0), np.float32)
    return Search(view, no_patterns, gain * np.concatenate(real), null_maxima, is_voxelwise=True)


def cluster_searches(view: View, design: Design, responses: Array, n_jobs: int) -> list[Search]:
    """As the images are; and without their patterns, if there are people enough to find any."""
    people = equalised(design.fit.removed_from(view.places), design.fit, view.cells)
    freedom = people.n_people - design.fit.rank
    patterns = _patterns(people, min(freedom // _PEOPLE_PER_PATTERN, _MOST_PATTERNS))
    imbalances = responses @ patterns
    is_chance = np.abs(imbalances).max(axis=1, initial=0) * math.sqrt(freedom) < _CHANCE_Z
    left = 1 - np.square(imbalances).sum(axis=1)
    gains = is_chance * inverse_root(left, np.ones_like(left))
    gains *= math.sqrt(freedom - patterns.shape[1])

    def measure(block: Array) -> list[sparse.coo_array]:
        """For each search, the z of this block's cells where it passes: (cells, responses)."""
        correlations = unit_rows(block) @ responses.T
        loadings = block @ patterns
        rest = 1 - np.square(loadings).sum(axis=1)
        partial = correlations - loadings @ imbalances.T
        partial *= inverse_root(rest, np.ones_like(rest))[:, None]
        partial *= gains
        correlations *= math.sqrt(freedom)
        return [_passing(correlations), _passing(partial)]

    plain, corrected = map(sparse.vstack, zip(*people.map(measure, n_jobs=n_jobs), strict=True))
    searches = [Search(view, patterns[:, :0], *_masses(plain, view.cells))]
    if patterns.shape[1]:
        searches.append(Search(view, patterns, *_masses(corrected, view.cells)))
    return searches


def _passing(z: Array) -> sparse.coo_array:
    flat = np.flatnonzero(np.abs(z) > CLUSTER_Z)
    return sparse.coo_array((z.ravel()[flat], np.divmod(flat, z.shape[1])), z.shape)


def _patterns(people: Matrix, number: int) -> Array:
    """The first principal components over people, as columns. The outcome plays no part."""
    places = unit_rows(people.voxels(sample_of(people, _PATTERN_PLACES)))
    number = min(number, len(places) // _PEOPLE_PER_PATTERN)
    if not number:
        return np.empty((people.n_people, 0), np.float32)
    is_wide = len(places) < people.n_people
    gram = places @ places.T if is_wide else places.T @ places
    vectors = linalg.eigh(gram, subset_by_index=(len(gram) - number, len(gram) - 1))[1]
    return unit_rows(vectors.T @ places).T if is_wide else vectors


def _masses(z: sparse.coo_array, cells: Cells) -> tuple[Array, Array]:
    """The signed mass of each cell's cluster for the real response, and the null maxima.

    A cluster's mass is its volume times its mean excess over the threshold.
    """
    places, responses = z.coords
    clusters = cluster_numbers(cells, places, 2 * responses + (z.data > 0))
    masses = np.bincount(clusters, (np.abs(z.data) - CLUSTER_Z) * cells.sizes[places])[clusters]
    maxima, real = np.zeros(z.shape[1]), np.zeros(len(cells))
    np.maximum.at(maxima, responses, masses)
    is_real = responses == 0
    real[places[is_real]] = np.copysign(masses, z.data)[is_real]
    return real, maxima[1:]


def cluster_numbers(cells: Cells, places: Array, layers: Array) -> Array:
    """Number the clusters of some cells. Those of different `layers`, or sides, never join."""
    if not len(places):
        return np.empty(0, int)
    keys = layers.astype(np.int64) * len(cells) + places
    order = np.argsort(keys)
    keys, places = keys[order], places[order]
    starts, ends = [], []
    for following in cells.neighbours()[:, places]:
        wanted = keys - places + following
        found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        is_joined = (following >= 0) & (keys[found] == wanted)
        starts.append(order[is_joined])
        ends.append(order[found[is_joined]])
    edges = np.concatenate(starts), np.concatenate(ends)
    graph = sparse.coo_array((np.ones(len(edges[0]), bool), edges), (len(keys), len(keys)))
    return connected_components(graph, directed=False)[1]


def corrected_p_values(searches: list[Search]) -> list[Array]:
    """For each search and cell, the chance that any search finds as much when nothing differs.

    Each search is first put on a scale on which chance passes 1 in one of twenty permutations.
    """
    scaled_nulls, scaled_strengths = [], []
    for search in searches:
        usual, rare = np.quantile(search.null_maxima, [0.5, 0.95])
        width = rare - usual or search.null_maxima.max() or 1
        scaled_nulls.append((search.null_maxima - usual) / width)
        scaled_strengths.append((np.abs(search.strengths) - usual) / width)
    nulls = np.max(scaled_nulls, axis=0)
    return [
        np.where(search.strengths == 0, 1, p_values(nulls, strengths))
        for search, strengths in zip(searches, scaled_strengths, strict=True)
    ]


def p_values(null_maxima: Array, statistics: Array) -> Array:
    n_lower = np.searchsorted(np.sort(null_maxima), statistics - 1e-5 * np.abs(statistics))
    return (1 + len(null_maxima) - n_lower) / (1 + len(null_maxima))


def null_quantile(null_maxima: Array, alpha: float) -> float:
    """The value above which a p-value is at most `alpha`."""
    return float(np.sort(null_maxima)[-math.floor(alpha * (len(null_maxima) + 1) + 1e-9)])
