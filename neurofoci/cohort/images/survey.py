"""A first look at some of a cohort's images, for its mask and its typical image.

With these known, every image needs to be read only once. Nothing here knows the groups.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from neurofoci.cohort.cells import VoxelSpace
from neurofoci.cohort.images.coverage import Coverage
from neurofoci.cohort.images.patches import Patches
from neurofoci.cohort.images.reading import Image, ImageSource
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid, unmask
from neurofoci.kinds import MapKind
from neurofoci.parallel import thread_map

_N_SURVEYED = 48
_TISSUE_SHARE = 0.15  # of the bright voxels' mean; near the usual 0.1 to 0.2 of VBM
_NO_ZEROS = 1e-4  # of the brain: a map with fewer zeros comes from a program that writes none
_MOST_MISSING = 0.15  # the share of people who may lack a voxel that is analysed
_LEAST_SHARE_COVERED = 0.1
_LEAST_LESIONS = 5  # people with a lesion in a voxel, for it to be analysed


@dataclass(frozen=True, eq=False)
class Survey:
    """What the images have in common.

    Attributes
    ----------
    surveyed : the positions of the images that were looked at.
    brain : the voxels that hold tissue and vary between people.
    wanted : those of them within the user's mask.
    mask : those of them that few people lack.
    typical : the mean image in `brain`, with each person's mean intensity divided out.
    covered : the voxels of `brain` that few people lack.
    steady : the voxels of `brain` that are fit to scale images by.
    zero_is_missing : whether these images have no true zeros in the brain.
    """

    surveyed: Array
    brain: Array
    wanted: Array
    mask: Array
    typical: Array
    covered: Array
    steady: Array
    n_constant: int
    zero_is_missing: bool

    @cached_property
    def n_covered(self) -> int:
        return int(self.covered.sum())


def survey_images(
    images: Sequence[ImageSource],
    grid: Grid,
    kind: MapKind,
    within: Array | None = None,
    n_jobs: int = 1,
) -> Survey:
    """Lesions differ too much for a few maps to tell their mask, so all of those are looked at."""
    surveyed = np.arange(len(images))
    if not kind.is_lesion:
        surveyed = np.sort(np.random.default_rng(0).permutation(surveyed)[:_N_SURVEYED])

    def over_images(function: Callable[[Image], Any]) -> Iterator[Any]:
        return thread_map(
            lambda number: function(read_as(kind, images[number], grid)), surveyed.tolist(), n_jobs
        )

    if kind.is_lesion:
        return _survey_lesions(over_images(lambda image: image.data), surveyed, within)
    held = list(over_images(_Held))
    brain, wanted, n_constant = _tissue(held, within)
    space = VoxelSpace(brain, grid)
    values = [image.within(brain) for image in held]
    fewest_zeros = min(np.mean(person == 0) for person in values)
    writes_no_zeros = fewest_zeros < _NO_ZEROS and not kind.is_modulated
    zero_is_missing = not kind.has_true_zeros or bool(writes_no_zeros)
    levels = np.array([level_of(person) or 1 for person in values], np.float32)
    rough = np.zeros(space.n_voxels, np.float32)
    for person, level in zip(values, levels, strict=True):
        rough += person / (level * len(held))
    coverage = Coverage(space, rough, kind, zero_is_missing)
    missing = [coverage.missing(h.image, v) for h, v in zip(held, values, strict=True)]
    n_lacking = np.bincount(np.concatenate(missing), minlength=space.n_voxels)
    is_covered = n_lacking <= max(1, _MOST_MISSING * len(held))
    mask = wanted & unmask(is_covered, brain)
    _check_covered(mask, wanted)
    total = np.zeros(space.n_voxels, np.float32)
    for person, level, lacking in zip(values, levels, missing, strict=True):
        relative = person / level
        relative[lacking] = 0
        total += relative
    typical = np.where(n_lacking < len(held), total / np.maximum(len(held) - n_lacking, 1), rough)
    steady = is_covered if kind.quantitative else _steady(space, values, missing) & is_covered
    return Survey(
        surveyed,
        brain,
        wanted,
        mask,
        typical.astype(np.float32),
        is_covered,
        steady,
        n_constant,
        zero_is_missing,
    )


def read_as(kind: MapKind, source: ImageSource, grid: Grid) -> Image:
    """On the cohort's grid. A lesion map may hold 255 or labels in place of 1."""
    image = source.read()
    if kind.is_lesion:
        top = image.data.max()
        is_graded = top > 1 and len(np.unique(image.data[image.data > 0])) > 16
        image = Image(np.clip(image.data / (top if is_graded else 1), 0, 1), image.grid)
    return image.on(grid, not kind.has_true_zeros)


def level_of(values: Array) -> float:
    """An image's mean intensity, where it has any."""
    return float(np.abs(values).sum() / max(1, np.count_nonzero(values)))


class _Held:
    """A surveyed image without its background, which would take most of the memory."""

    def __init__(self, image: Image) -> None:
        data = np.ascontiguousarray(image.data)
        filled = data != 0
        self._shape, self._bits, self._values = data.shape, np.packbits(filled), data[filled]
        self._masks = [
            None if m is None else np.packbits(m) for m in (image.unknown, image.outside)
        ]
        self._grid = image.grid

    def _unpacked(self, bits: Array) -> Array:
        return np.unpackbits(bits, count=np.prod(self._shape)).view(bool).reshape(self._shape)

    @property
    def data(self) -> Array:
        return unmask(self._values, self._unpacked(self._bits))

    @property
    def image(self) -> Image:
        """Its masks alone."""
        unknown, outside = (None if bits is None else self._unpacked(bits) for bits in self._masks)
        return Image(np.empty(0), self._grid, unknown, outside)

    @property
    def level(self) -> float:
        return level_of(self._values)

    def within(self, mask: Array) -> Array:
        """Its voxels in a mask. The rest are then given up."""
        values, self._values = self.data[mask], np.empty(0)
        return values


def _tissue(held: Sequence[_Held], within: Array | None) -> tuple[Array, Array, int]:
    """The brain, its part `within` a mask, and how many voxels were left out as constant."""
    first = held[0].data
    total, varies = np.zeros(first.shape, np.float32), np.zeros(first.shape, bool)
    for image in held:
        data = image.data
        varies |= data != first
        np.abs(data, out=data)
        data /= np.float32(image.level or 1)
        total += data
    allowed = varies if within is None else varies & within
    if not allowed.any():
        raise InputError(
            "The analysis mask is empty: no voxel differs between the images. Check that they "
            "are not blank or copies of one file, and that any mask lies over them."
        )
    wanted = _bright_part(total * allowed)
    brain = wanted if within is None else wanted | _bright_part(total * varies)
    n_constant = np.sum((total > 0 if within is None else within) & ~varies)
    return brain, wanted, int(n_constant)


def _bright_part(sizes: Array) -> Array:
    return sizes > _TISSUE_SHARE * np.percentile(sizes[sizes > 0], 98)


def _check_covered(mask: Array, wanted: Array) -> None:
    if mask.sum() <= _LEAST_SHARE_COVERED * wanted.sum():
        raise InputError(
            f"The analysis mask is all but empty: of {wanted.sum()} voxels, only {mask.sum()} have "
            "a value in most images. Check that the images are in one space, and fill or avoid "
            "their missing voxels. For lesion maps, give --modality lesion."
        )


def _steady(space: VoxelSpace, values: Sequence[Array], missing: Sequence[Array]) -> Array:
    patches = Patches(space)
    pooled = np.array([patches.pool(*person) for person in zip(values, missing, strict=True)])
    return patches.steady(pooled)[patches.cells.of_voxel]


def _survey_lesions(maps: Iterator[Array], surveyed: Array, within: Array | None) -> Survey:
    total = next(maps).copy(order="K")
    for data in maps:
        total += data
    least = np.clip(len(surveyed) // 10, 2, _LEAST_LESIONS)
    brain = np.ascontiguousarray(total > 0)
    mask = np.ascontiguousarray(total >= least)
    if within is not None:
        mask &= within
    if not mask.any():
        raise InputError(
            f"The analysis mask is empty: no voxel lies in the lesions of {least} people. Check "
            "that the maps are in one space, with 1 in the lesion and 0 elsewhere."
        )
    typical = total[brain] / total[brain].mean()
    everywhere = np.ones(len(typical), bool)
    return Survey(surveyed, brain, mask, mask, typical, everywhere, everywhere, 0, False)
