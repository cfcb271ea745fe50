"""The field in Hz from a gradient-echo field map: its phase images, or the scanner's own map."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.smoothing import smooth
from neurofoci.preprocess.fieldmaps.distortion import Field
from neurofoci.preprocess.registration.morphology import dilate, erode, foreground, largest_part

_FWHM_MM = 4  # about one voxel: the field is steep where it matters


@dataclass(frozen=True, eq=False)
class GradientEcho:
    """`values` are the later echo's phase less the earlier one's, in radians, and `delay_s` the
    time between them. Without a delay, they are the field in Hz."""

    values: Array
    delay_s: float | None
    magnitude: Volume

    def field(self) -> Field:
        mask = _trusted(self.magnitude)
        if self.delay_s:
            hz = unwrap(self.values, self.magnitude.data, mask) / (2 * np.pi * self.delay_s)
            return _cleaned(hz, self.magnitude, mask)
        measured = mask & (self.values != 0)  # scanners and scripts put 0 outside their own mask
        is_enough = measured.sum() > mask.sum() / 2
        return _cleaned(self.values, self.magnitude, measured if is_enough else mask)


def unwrap(phase: Array, magnitude: Array, mask: Array) -> Array:
    """Add whole turns within a connected mask, so that neighbours differ by under half a turn.

    It follows a minimum spanning tree, which crosses the steep and the dark places last.
    """
    numbers = np.where(mask, mask.cumsum().reshape(mask.shape) - 1, -1)
    pairs = [np.moveaxis(numbers, axis, 0) for axis in range(3)]
    edges = np.hstack([[planes[:-1].ravel(), planes[1:].ravel()] for planes in pairs])
    first, second = edges[:, edges.min(axis=0) >= 0]
    values = phase[mask].astype(float)
    signal = np.maximum(magnitude[mask], 1e-6)
    steps = np.abs((values[first] - values[second] + np.pi) % (2 * np.pi) - np.pi)
    costs = (steps + 0.1) / np.minimum(signal[first], signal[second]) * signal.mean()
    graph = sparse.coo_matrix((costs, (first, second)), shape=(len(values), len(values)))
    _, parents = breadth_first_order(minimum_spanning_tree(graph), 0, directed=False)
    parents = np.maximum(parents, 0)
    turns = np.round((values[parents] - values) / (2 * np.pi))
    while parents.any():  # each pass doubles the length of path that is summed
        turns, parents = turns + turns[parents], parents[parents]
    unwrapped = np.zeros(mask.shape, np.float32)
    unwrapped[mask] = values + 2 * np.pi * turns
    return unwrapped


def _trusted(magnitude: Volume) -> Array:
    """The brain without the scalp, whose fat has a phase of its own."""
    head, grid = foreground(magnitude), magnitude.grid
    return largest_part(dilate(largest_part(erode(head, grid, 5)), grid, 5) & head)


def _cleaned(hz: Array, magnitude: Volume, mask: Array) -> Field:
    """Without lone wild voxels, smoothed, and continued outside the mask.

    The median is removed: a constant only moves the whole image, which registration undoes.
    """
    grid = magnitude.grid
    nearest = ndimage.distance_transform_edt(~mask, grid.voxel_sizes_mm, False, True)
    filled = ndimage.median_filter(hz[tuple(nearest)] - np.median(hz[mask]), 3, mode="nearest")
    weights = smooth(np.ones_like(hz), grid, _FWHM_MM)
    return Field(smooth(filled, grid, _FWHM_MM) / weights, magnitude)
