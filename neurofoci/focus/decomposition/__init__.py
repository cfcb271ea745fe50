"""The embedded decomposition of a run: ICA, then a local search for what it missed."""

from typing import Any

import numpy as np

from neurofoci.focus.decomposition.ica import MAX_ITERATIONS, fit_ica
from neurofoci.focus.decomposition.local_search import add_local_sources
from neurofoci.focus.networks import Networks, shipped_networks
from neurofoci.focus.preparation import PreparedRun
from neurofoci.imaging.grid import Array

_ENOUGH_VOXELS = 24_000  # neighbours closer than the smoothing tell nothing new


def decompose(
    run: PreparedRun,
    order: int | None = None,
    seed: int = 0,
    max_iterations: int = MAX_ITERATIONS,
    networks: Networks | None = None,
) -> tuple[Array, dict[str, Any]]:
    """Time courses by falling variance, local ones last, and a record of how they were found.

    Given an `order`, there are exactly that many, and no local search.
    """
    kept = _thin(run.mask)
    series = np.compress(kept, run.series, axis=1)
    series *= _voxel_weights(series)
    fit = fit_ica(series, order, seed, max_iterations)
    mixing = fit.mixing[:, np.argsort(-np.linalg.norm(fit.mixing, axis=0))]
    if order is None:
        coordinates_mm = run.grid.coordinates_mm(run.mask)[kept]
        spikes = (networks or shipped_networks()).spikes
        mixing = add_local_sources(series, coordinates_mm, mixing, run.tr_s, spikes)
    record = {
        "method": "builtin",
        "order": fit.mixing.shape[1],
        "n_local_components": mixing.shape[1] - fit.mixing.shape[1],
        "seeds": fit.seeds,
        "n_iterations": fit.n_iterations,
    }
    return mixing, record


def _thin(mask: Array) -> Array:
    """An evenly spread share of the mask's voxels."""
    step = max(int(mask.sum()) // _ENOUGH_VOXELS, 1)
    return np.argwhere(mask) @ round(step ** (1 / 3)) ** np.arange(3) % step == 0


def _voxel_weights(series: Array) -> Array:
    """Noisy voxels count less, judged by their change between volumes.

    A strong focus raises that change too, so the weights go only half way to equal noise.
    """
    changes = np.diff(series, axis=0)
    levels = np.sqrt(np.einsum("ij,ij->j", changes, changes) / (2 * len(changes)))
    typical = np.median(levels) + 1e-30
    return 1 / (typical * np.sqrt(np.maximum(levels / typical, 0.1)))
