"""The coil's shading, read from the white matter of a T1w on the template.

N4 knows no anatomy, so it takes much of a large lesion for shading and evens it out. Here,
whatever is dark for white matter is left out of the fit.
"""

import numpy as np
from numpy.polynomial import polynomial

from neurofoci.imaging.grid import Array, Grid, unmask
from neurofoci.imaging.smoothing import smooth
from neurofoci.imaging.template import template_mask, template_on

_DEGREES = (0, 1, 2, 2, 2, 3, 3, 3, 3)  # a stiff fit first, which a lesion cannot bend
_DARKEST_LOG = -0.1  # half of the way to grey matter, in an image of little contrast
_FWHM_MM = 25
_RADIUS_MM = 80


def relative_to_white(t1w: Array, grid: Grid) -> Array:
    """The image within the template's brain, with healthy white matter at 1 everywhere."""
    brain = template_mask(grid)
    white = brain & (template_on(grid, "wm") > 0.85) & (t1w > 0)
    logs = np.log(t1w, where=t1w > 0, out=np.zeros_like(t1w))
    trend = _polynomial_trend(logs, white, brain, grid)
    for _ in range(2):
        healthy = white & (logs - trend > _DARKEST_LOG)
        weights = smooth(healthy, grid, _FWHM_MM) + 0.02  # far from any, the polynomial holds
        trend += smooth((logs - trend) * healthy, grid, _FWHM_MM) / weights
    return t1w / np.exp(trend) * brain


def _polynomial_trend(logs: Array, white: Array, brain: Array, grid: Grid) -> Array:
    points = grid.coordinates_mm(brain)
    x, y, z = ((points - points.mean(axis=0)) / _RADIUS_MM).T
    sampled = np.flatnonzero(white[brain])[::5]
    values = logs[brain][sampled]
    highest = max(_DEGREES)
    terms = polynomial.polyvander3d(x[sampled], y[sampled], z[sampled], [highest] * 3)
    degrees = np.indices([highest + 1] * 3).sum(axis=0).ravel()
    healthy = np.ones(len(values), bool)
    weights = np.zeros(len(degrees))
    for degree in _DEGREES:
        used = degrees <= degree
        weights[used] = np.linalg.lstsq(terms[healthy][:, used], values[healthy])[0]
        healthy = values - terms @ weights > _DARKEST_LOG
    trend = polynomial.polyval3d(x, y, z, weights.reshape([highest + 1] * 3))
    return unmask(trend.astype(np.float32), brain)
