"""The fine detail of images, which shows smoothing and mirroring that no file name tells of."""

import numpy as np
from nibabel.affines import apply_affine

from neurofoci.imaging.grid import Array, Grid

_STEP_MM, _MIDLINE_MM = 2.0, 8.0
_MOST_PAIRS, _FEWEST_PAIRS = 4000, 320
_BLOCKS = 4, 2, 2  # from back to front, from bottom to top, and from the side to the midline
# Of 16 blocks. By chance, 0.2% of people reach this; a lesion lies in only a few of the blocks.
_OPPOSED_BLOCKS = 14


class Probes:
    """Voxels spread over the tissue in mirrored pairs, each with its neighbours along the axes."""

    def __init__(self, tissue: Array, grid: Grid) -> None:
        flat, rng = np.flatnonzero(tissue), np.random.default_rng(0)
        flat = rng.choice(flat, min(len(flat), 12 * _MOST_PAIRS), replace=False)
        left = np.transpose(np.unravel_index(flat, grid.shape))
        left = left[apply_affine(grid.affine, left)[:, 0] < -_MIDLINE_MM]
        # Where x = 0 lies between two planes of the lattice, take the one nearer the grid's centre.
        midline = np.linalg.inv(grid.affine)[0, 3]
        twice = round(2 * midline + 0.01 * np.sign(grid.shape[0] - 1 - 2 * midline))
        pairs = np.array([left, left * [-1, 1, 1] + [twice, 0, 0]])
        steps = np.diag(np.maximum(1, np.round(_STEP_MM / grid.voxel_sizes_mm)).astype(int))
        voxels = pairs + np.multiply.outer(np.arange(-2, 3), steps)[:, :, None, None]
        index = np.ravel_multi_index(tuple(np.moveaxis(voxels, -1, 0)), grid.shape, mode="clip")
        inside = np.flatnonzero(tissue.ravel()[index].all(axis=(0, 1, 2)))[:_MOST_PAIRS]
        self._index = index[..., inside[_in_blocks(left[inside])]]

    def measure(self, data: Array) -> tuple[float, Array]:
        """An image's smoothness, and its asymmetry at each pair. Neither depends on a gain.

        Smoothness is the log of how much more the image curves over two steps than over one.
        """
        if self._index.shape[-1] < _FEWEST_PAIRS:
            return 0.0, np.empty(0, np.int8)
        first, before, centre, after, last = data.ravel()[self._index]
        near, far = before + after - 2 * centre, first + last - 2 * centre
        sizes = [np.abs(curvature).mean(dtype=float) + 1e-30 for curvature in (far, near)]
        left, right = np.sign(far.sum(axis=0)).astype(np.int8)
        return float(np.log(sizes[0] / sizes[1])), left - right


def _in_blocks(voxels: Array) -> Array:
    """An order of the voxels in which each equal part is a compact block of the brain."""
    parts = [np.arange(len(voxels))]
    for axis, number in zip((1, 2, 0), _BLOCKS, strict=True):
        ordered = (part[np.argsort(voxels[part, axis], stable=True)] for part in parts)
        parts = [piece for part in ordered for piece in np.array_split(part, number)]
    return np.concatenate(parts)


def opposed(asymmetries: Array, reference: Array) -> Array:
    """Who has, all over the brain, the opposite asymmetry of the `reference` people."""
    votes = np.zeros(len(asymmetries), int)
    for block in np.array_split(asymmetries, np.prod(_BLOCKS), axis=1):
        values = block.astype(np.float32)
        own_part = reference * np.vecdot(values, values)
        votes += values @ values[reference].sum(axis=0) < own_part
    return votes >= _OPPOSED_BLOCKS
