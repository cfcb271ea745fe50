"""The usual corrected maps, by permutation: max-T, cluster mass and TFCE."""

import numpy as np
from scipy import ndimage, stats

from neurofoci.imaging.grid import Array, bounding_box, unmask

_STEP = 0.25  # of t; the integral over heights is a sum at this spacing


def tfce(t: Array, step: float = _STEP) -> Array:
    """Smith and Nichols (2009): the integral of √extent × height², for either sign."""
    enhanced = np.zeros(t.shape)
    for signed in (t, -t):
        for height in np.arange(step, signed.max(), step):
            labels, _ = ndimage.label(signed >= height)
            support = np.sqrt(np.bincount(labels.ravel())) * height**2 * step
            support[0] = 0
            enhanced += support[labels]
    return enhanced


def cluster_mass(t: Array, height: float) -> Array:
    mass = np.zeros(t.shape)
    for signed in (t, -t):
        labels, _ = ndimage.label(signed > height)
        sums = np.bincount(labels.ravel(), (signed - height).ravel())
        sums[0] = 0
        mass += sums[labels]
    return mass


def peer_maps(
    data: Array, mask: Array, labels: Array, covariates: Array, seed: int, n_maps: int = 199
) -> dict[str, tuple[Array, Array]]:
    """For each method, its statistic and the voxels that it finds at 5% family-wise error."""
    rng, mask = np.random.default_rng(seed), mask[bounding_box(mask)]
    basis = np.linalg.qr(np.column_stack([np.ones(len(labels)), covariates]))[0]
    tested = np.column_stack([labels, *(rng.permutation(labels) for _ in range(n_maps))])
    residuals = [values - basis @ (basis.T @ values) for values in (1.0 * tested, data)]
    y, x = (values / np.linalg.norm(values, axis=0) for values in residuals)
    r, freedom = y.T @ x, len(labels) - basis.shape[1] - 1
    t, height = r * np.sqrt(freedom / (1 - r**2)), stats.t.isf(0.001, freedom)
    methods = {"max-T": np.abs, "cluster mass": lambda t: cluster_mass(t, height), "TFCE": tfce}
    found = {}
    for name, method in methods.items():
        maxima = sorted(method(unmask(row, mask)).max() for row in t[1:])
        statistic = method(unmask(t[0], mask))[mask]
        found[name] = statistic, statistic > maxima[-((n_maps + 1) // 20)]
    return found
