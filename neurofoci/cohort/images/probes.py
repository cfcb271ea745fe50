"""The fine detail of images, which shows smoothing and mirroring that no file name tells of."""

import numpy as np
from nibabel.affines import apply_affine

from neurofoci.cohort.images.reading import Voxels
from neurofoci.imaging.grid import Array, Grid

_STEP_MM, _SURROUND_MM, _MIDLINE_MM = 2.0, 8.0, 8.0
_MOST_PAIRS, _MOST_LINES, _FEWEST_PAIRS = 4000, 2000, 320
_BLOCKS = 4, 2, 2  # from back to front, from bottom to top, and from the side to the midline
# Of 16 blocks. By chance, 0.2% of people reach this; a lesion lies in only a few of the blocks.
_OPPOSED_BLOCKS, _AGREEING_BLOCKS = 14, 3  # the second is the most that may be opposed


class Probes:
    """Voxels spread over the tissue in mirrored pairs, with their neighbours along the axes.

    What they measure does not depend on an image's gain.
    """

    def __init__(self, tissue: Array, grid: Grid) -> None:
        flat, rng = np.flatnonzero(tissue), np.random.default_rng(0)
        flat = rng.choice(flat, min(len(flat), 12 * _MOST_PAIRS), replace=False)
        left = np.transpose(np.unravel_index(flat, grid.shape))
        left = left[apply_affine(grid.affine, left)[:, 0] < -_MIDLINE_MM]
        # Where x = 0 lies between two planes of the lattice, take the one nearer the grid's centre.
        midline = np.linalg.inv(grid.affine)[0, 3]
        twice = round(2 * midline + 0.01 * np.sign(grid.shape[0] - 1 - 2 * midline))
        pairs = np.array([left, left * [-1, 1, 1] + [twice, 0, 0]])

        def around(voxels: Array, step_mm: float, counts: list[int]) -> Array:
            """Flat indices of shape (counts, axes, sides, pairs)."""
            steps = np.diag(np.maximum(1, np.round(step_mm / grid.voxel_sizes_mm)).astype(int))
            moved = voxels + np.multiply.outer(counts, steps)[:, :, None, None]
            return np.ravel_multi_index(tuple(np.moveaxis(moved, -1, 0)), grid.shape, mode="clip")

        lines = around(pairs, _STEP_MM, [-2, -1, 0, 1, 2])
        inside = tissue.ravel()[lines]
        whole = np.flatnonzero(inside.all(axis=(0, 1, 2)))[:_MOST_LINES]
        self._lines = Voxels(lines[..., whole], grid.shape)
        pairs = pairs[:, np.flatnonzero(inside[2, 0].all(axis=0))[:_MOST_PAIRS]]
        pairs = pairs[:, _in_blocks(pairs[0])]
        near = [-1, 1] if grid.voxel_sizes_mm.max() < _STEP_MM + 1 else [0, 0]
        self._centres = Voxels(around(pairs, _STEP_MM, near), grid.shape)
        self._surrounds = Voxels(around(pairs, _SURROUND_MM, [-1, 1]), grid.shape)

    def smoothness(self, data: Array) -> float:
        """The log of how much more the image curves over two steps than over one."""
        if self._lines.indices.shape[-1] < _FEWEST_PAIRS:
            return 0.0
        far, near = self._curvatures(data)
        return float(np.log((far.mean() + 1e-30) / (near.mean() + 1e-30)))

    def usual_smoothness(self, data: Array) -> float:
        """The same by medians, which the sharp edge of one person's lesion hardly moves."""
        far, near = self._curvatures(data)
        is_curved = (far > 0) & (near > 0)
        if is_curved.sum() < _FEWEST_PAIRS:
            return 0.0
        return float(np.log(np.median(far[is_curved]) / np.median(near[is_curved])))

    def _curvatures(self, data: Array) -> tuple[Array, Array]:
        first, before, centre, after, last = self._lines.of(data)
        return np.abs(first + last - 2 * centre), np.abs(before + after - 2 * centre)

    def asymmetry(self, data: Array) -> Array:
        """At each pair: whether the left voxel is brighter than its surround, less the right's."""
        if self._centres.indices.shape[-1] < _FEWEST_PAIRS:
            return np.empty(0, np.int8)
        contrasts = self._centres.of(data) - self._surrounds.of(data)
        left, right = np.sign(contrasts.sum(axis=(0, 1))).astype(np.int8)
        return left - right


def _in_blocks(voxels: Array) -> Array:
    """An order of the voxels in which each equal part is a compact block of the brain."""
    parts = [np.arange(len(voxels))]
    for axis, number in zip((1, 2, 0), _BLOCKS, strict=True):
        ordered = (part[np.argsort(voxels[part, axis], stable=True)] for part in parts)
        parts = [piece for part in ordered for piece in np.array_split(part, number)]
    return np.concatenate(parts)


def opposed(asymmetries: Array, reference: Array) -> Array:
    """Who has, all over the brain, the opposite asymmetry of most of the `reference` people."""
    counts = _opposed_blocks(asymmetries, reference)
    return (counts >= _OPPOSED_BLOCKS) & (np.median(counts[reference]) <= _AGREEING_BLOCKS)


def share_their_sides(asymmetries: Array) -> bool:
    """Whether everyone has one clear pattern of asymmetry, by which a mirror image would show."""
    counts = _opposed_blocks(asymmetries, np.ones(len(asymmetries), bool))
    any_opposed = counts.max() >= _OPPOSED_BLOCKS
    return bool(asymmetries.size and np.median(counts) <= _AGREEING_BLOCKS and not any_opposed)


def _opposed_blocks(asymmetries: Array, reference: Array) -> Array:
    counts = np.zeros(len(asymmetries), int)
    for block in np.array_split(asymmetries, np.prod(_BLOCKS), axis=1):
        values = block.astype(np.float32)
        self_product = reference * np.vecdot(values, values)
        counts += values @ values[reference].sum(axis=0) < self_product
    return counts
