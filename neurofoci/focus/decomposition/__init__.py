"""The embedded decomposition of a run: ICA, then a local search for what it missed."""

from typing import Any

import numpy as np

from neurofoci.focus.decomposition.ica import MAX_ITERATIONS, fit_ica
from neurofoci.focus.decomposition.local_search import find_local_sources
from neurofoci.focus.decomposition.sample import VoxelSample
from neurofoci.focus.networks import Networks, shipped_networks
from neurofoci.focus.preparation import PreparedRun, high_passed
from neurofoci.focus.preparation.censoring import bridge
from neurofoci.focus.timecourses.spectra import standardise
from neurofoci.imaging.grid import Array


def decompose(
    run: PreparedRun,
    order: int | None = None,
    seed: int = 0,
    max_iterations: int = MAX_ITERATIONS,
    networks: Networks | None = None,
) -> tuple[Array, dict[str, Any]]:
    """Time courses by falling variance, local ones last, and a record of how they were found.

    A local source takes the place of its blurred copy. Given an `order`, there are exactly that
    many components, and no local search.
    """
    sample = VoxelSample.of(run)
    fit = fit_ica(sample.series, order, seed, max_iterations)
    largest_first = np.argsort(-np.linalg.norm(fit.mixing, axis=0))
    mixing = standardise(fit.mixing[:, largest_first])
    if order is None:
        networks = networks or shipped_networks()
        for source in find_local_sources(sample, mixing, networks.spikes):
            if source.copy is None:
                mixing = np.column_stack([mixing, source.course])
            else:
                mixing[:, source.copy] = source.course
    record = {
        "method": "builtin",
        "order": fit.mixing.shape[1],
        "n_local_components": mixing.shape[1] - fit.mixing.shape[1],
        "seeds": fit.seeds,
        "n_iterations": fit.n_iterations,
    }
    return _at_every_volume(mixing, run), record


def extend_decomposition(run: PreparedRun, mixing: Array) -> tuple[Array, dict[str, Any]]:
    """Another program's time courses as they are, followed by those of the local search.

    The record's `local_copies` has an entry for each added component: the number of the program's
    component that is its blurred copy, or None.
    """
    searched = high_passed(mixing, run.tr_s)[run.searched]
    sources = find_local_sources(VoxelSample.of(run), searched, shipped_networks().spikes)
    record = {
        "n_local_components": len(sources),
        "local_copies": [None if source.copy is None else source.copy + 1 for source in sources],
    }
    added = [_at_every_volume(source.course[:, None], run) for source in sources]
    return np.hstack([mixing, *added]), record


def n_own_components(record: dict[str, Any]) -> int:
    """The number of components in a record, without those that `extend_decomposition` added."""
    return record["n_components"] - len(record.get("local_copies", ()))


def _at_every_volume(courses: Array, run: PreparedRun) -> Array:
    whole = np.zeros((len(run.series), courses.shape[1]))
    whole[run.searched] = courses
    bridge(whole, ~run.searched)
    return whole
