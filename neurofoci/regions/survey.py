"""A cohort's analysis mask and quality control. Nothing here knows who is in which group."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import ndimage

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid, unmask
from neurofoci.kinds import MapKind
from neurofoci.regions.detail import Probes
from neurofoci.regions.images import Image
from neurofoci.regions.patches import Patches

OverImages = Callable[[Callable[[Image], Any]], Iterator[Any]]
_TISSUE_SHARE = 0.15  # of the bright voxels' mean; near the usual 0.1 to 0.2 of VBM
_NO_ZEROS = 1e-4  # of the brain: a map with fewer zeros comes from a program that writes none
# Set on 178 sound and 3 failed grey-matter maps: robust standard deviations, and a drop in r.
_OUTLIER_Z, _OUTLIER_DROP = 5.0, 0.1
_MIN_COVERAGE, _COMMONLY_COVERED = 0.85, 0.8
MAX_LEVEL_RATIO = 3.0  # beyond any atrophy, and short of percent against fractions


@dataclass(frozen=True, eq=False)
class Survey:
    """What two passes over a cohort's images find.

    Attributes
    ----------
    mask : voxels that hold tissue, vary between people, and are missing in nobody.
    typical : the mean image in `mask`, with each person's mean intensity divided out.
    steady_patches : the cells that are fit to scale images by.
    n_constant, n_missing : how many voxels were left out, for each reason.
    zero_is_missing : whether these images have no true zeros in the brain.
    likeness : each person's correlation with the mean of the others, over 6 mm cells.
    local_likeness : the same within small blocks.
    coverage : each person's share of the cells that most people have.
    levels : each person's mean intensity.
    patches, pooled : the 6 mm cells, and each person's mean in each, relative to their level.
    tissue : the voxels of those cells: `mask`, and those that someone lacks.
    smoothness, asymmetries : what `Probes` measure in each person.
    """

    mask: Array
    typical: Array
    steady_patches: Array
    n_constant: int
    n_missing: int
    zero_is_missing: bool
    likeness: Array
    local_likeness: Array
    coverage: Array
    levels: Array
    patches: Patches
    pooled: Array
    tissue: Array
    smoothness: Array
    asymmetries: Array

    @property
    def steady(self) -> Array:
        """The voxels of `mask` that are fit to scale images by."""
        return self.steady_patches[self.patches.of_voxel[self.mask[self.tissue]]]

    @property
    def is_signed(self) -> bool:
        return is_signed(self.typical)

    @property
    def min_likeness(self) -> tuple[float, float]:
        """An image is misregistered when it is below both of these: the global, and the local."""
        return _outlier_limit(self.likeness), _outlier_limit(self.local_likeness)

    def rejections(self, quantitative: bool) -> dict[int, str]:
        """Why each faulty image should be left out, by its position."""
        reasons, (limit, local_limit), usual = {}, self.min_likeness, np.median(self.likeness)
        ratios = self.levels / np.median(self.levels)
        for row, (likeness, coverage) in enumerate(zip(self.likeness, self.coverage, strict=True)):
            if not self.levels[row]:
                reasons[row] = "empty image"
            elif likeness < limit and self.local_likeness[row] < local_limit:
                reasons[row] = (
                    f"misregistered: correlation with the cohort's mean image {likeness:.2f}, "
                    f"against a median of {usual:.2f}"
                )
            elif coverage < _MIN_COVERAGE:
                reasons[row] = f"the image covers only {coverage:.0%} of the brain"
            elif (
                quantitative
                and not self.is_signed
                and abs(np.log(ratios[row])) > np.log(MAX_LEVEL_RATIO)
            ):
                reasons[row] = f"other units: values {ratios[row]:.3g} times the cohort's"
        return reasons


def survey_cohort(
    over_images: OverImages, grid: Grid, kind: MapKind, within: Array | None = None
) -> Survey:
    """`over_images` yields a function's result for everyone's image on `grid`."""
    tissue, n_constant = _tissue(over_images, grid, within)
    cells, probes = Patches(tissue, grid), Probes(tissue, grid)

    def measure(image: Image) -> tuple[Array, Array, Array, tuple[Any, ...]]:
        values = image.data[tissue]
        zeros, level = values == 0, _level(values)
        missing = ~covered(image, False)[tissue] if kind.has_true_zeros else zeros
        values /= level or 1
        detail = probes.smoothness(image.data), probes.asymmetry(image.data)
        return values, missing, zeros, (cells.pool(values, missing), zeros.mean(), level, *detail)

    total, absent, zeroed = np.zeros(tissue.sum()), *np.zeros((2, tissue.sum()), bool)
    people = []
    for relative, missing, zeros, own in over_images(measure):
        total += relative
        absent |= missing
        zeroed |= zeros
        people.append(own)
    pooled, zero_shares, levels, *details = map(np.array, zip(*people, strict=True))
    people.clear()
    zero_is_missing = not kind.has_true_zeros or float(min(zero_shares)) < _NO_ZEROS
    holes = cells.holes(pooled)
    pooled[holes] = np.nan
    lost = _with_margin(unmask(absent | (zeroed & zero_is_missing), tissue))[tissue]
    # One person's hole may be anatomy, and is in too few resamples to make a voxel stable.
    lost |= (holes.sum(axis=0) > 1)[cells.of_voxel]
    return Survey(
        unmask(~lost, tissue),
        (total[~lost] / len(pooled)).astype(np.float32),
        cells.sizes > 0 if kind.quantitative else cells.steady(pooled),
        n_constant,
        int(lost.sum()),
        zero_is_missing,
        *_quality(pooled, cells),
        levels,
        cells,
        pooled,
        tissue,
        *details,
    )


def is_signed(typical: Array) -> bool:
    """Whether values lie on both sides of zero, as z scores do. They then have no gain."""
    return bool(typical.sum() < 0.9 * len(typical))


def covered(image: Image, zero_is_missing: bool) -> Array:
    """Where an image has data. A slice of nothing but zeros never has."""
    filled = image.data != 0
    if zero_is_missing:
        return filled
    across = filled.any(axis=0)
    covered = image.known & (across.any(axis=1, keepdims=True) & across.any(axis=0))
    covered[~filled.reshape(len(filled), -1).any(axis=1)] = False
    return covered


def _level(values: Array) -> float:
    return float(np.abs(values).sum() / max(1, np.count_nonzero(values != 0)))


def _tissue(over_images: OverImages, grid: Grid, within: Array | None) -> tuple[Array, int]:
    """The voxels that hold tissue and vary, and how many were left out as constant."""
    first = next(over_images(lambda image: image))

    def measure(image: Image) -> tuple[Array, Array]:
        sizes = np.abs(image.data)
        sizes *= np.float32(np.count_nonzero(sizes > 0) / (sizes.sum() or 1))
        return sizes, image.data != first.data

    total, varies = np.zeros(grid.shape, np.float32), np.zeros(grid.shape, bool)
    for sizes, differs in over_images(measure):
        total += sizes
        varies |= differs
    if within is None:
        within = first.known if first.masked else total > 0
        allowed = varies
    else:
        allowed = varies & within
    if not allowed.any():
        raise InputError(
            "The analysis mask is empty: no voxel differs between the images. Check that they "
            "are not blank or copies of one file, and that any mask lies over them."
        )
    return bright_part(total * allowed), int(np.sum(within & ~varies))


def bright_part(sizes: Array) -> Array:
    """Where an image of absolute values holds tissue."""
    filled = sizes[sizes > 0]
    return sizes > _TISSUE_SHARE * (np.percentile(filled, 98) if filled.size else 0)


def _with_margin(missing: Array) -> Array:
    """Add the neighbours of solid missing parts, which interpolation has mixed with them."""
    if not missing.any():
        return missing
    faces = ndimage.generate_binary_structure(3, 1)
    solid = missing & (ndimage.convolve(missing.view(np.uint8), faces.view(np.uint8)) > 3)
    return missing | ndimage.binary_dilation(solid, faces)


def _quality(pooled: Array, cells: Patches) -> tuple[Array, Array, Array]:
    known = np.isfinite(pooled)
    total, counts = np.nansum(pooled, axis=0, dtype=float), known.sum(axis=0)
    common = cells.sizes * (known.mean(axis=0) >= _COMMONLY_COVERED)
    coverage = 1 - ~known @ common / max(1, common.sum())
    likeness = []
    for own in pooled:  # left out of the mean, as a person whom the model scores later will be
        others = (total - own) / np.where(counts > 1, counts - 1, np.nan)
        likeness.append([cells.likeness(own, others), cells.local_likeness(own, others)])
    whole, local = np.transpose(likeness)
    return whole, local, coverage


def _outlier_limit(likeness: Array) -> float:
    """Below this, a person is both an extreme outlier and far from the cohort's median."""
    mismatch = np.log(np.maximum(1 - likeness, 1e-9))
    median = np.median(mismatch)
    extreme = median + _OUTLIER_Z * 1.4826 * np.median(np.abs(mismatch - median))
    return float(min(1 - np.exp(extreme), np.median(likeness) - _OUTLIER_DROP))
