"""From a cohort's images to its matrix, a person at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid
from neurofoci.kinds import MapKind
from neurofoci.parallel import thread_map
from neurofoci.progress import track
from neurofoci.regions.images import Image
from neurofoci.regions.matrix import write_matrix
from neurofoci.regions.preparation import Preparation
from neurofoci.regions.survey import Survey, survey_cohort

Loader = Callable[[], Image]
_MIN_SHARE_COVERED = 0.1


@dataclass(frozen=True, eq=False)
class Cohort:
    """`first_look` surveys everyone, and `survey` those whom quality control has not `rejected`."""

    loaders: Sequence[Loader]
    first_look: Survey
    rejected: dict[int, str]
    survey: Survey
    preparation: Preparation
    kind: MapKind

    @property
    def kept(self) -> list[int]:
        return [row for row in range(len(self.loaders)) if row not in self.rejected]

    def rows(self, n_jobs: int = 1) -> Iterator[Array]:
        """The prepared voxels of each person who is kept."""

        def prepare(row: int) -> Array:
            image = self.loaders[row]().on(self.preparation.grid, not self.kind.has_true_zeros)
            return self.preparation(image.data[self.preparation.mask])

        return thread_map(prepare, track(self.kept, "smoothing"), n_jobs)

    def write(self, path: Path, n_jobs: int = 1) -> Array:
        """Write the matrix as a .npy file, and return its mean row."""
        total = np.zeros(self.preparation.mask.sum())

        def counted(row: Array) -> Array:
            total[:] += row
            return row

        write_matrix(path, (len(self.kept), len(total)), map(counted, self.rows(n_jobs)))
        if not np.isfinite(total).all():
            raise InputError(
                "Some images cannot be scaled: they are zero in the reference region, or their "
                "values are too large. Check the region and the images' units."
            )
        return total / len(self.kept)


def assemble_cohort(
    loaders: Sequence[Loader],
    grid: Grid,
    kind: MapKind,
    fwhm_mm: float,
    within: Array | None = None,
    reference: Array | None = None,
    n_jobs: int = 1,
) -> Cohort:
    """Leave out faulty images, and find the mask and scaling for the rest, blind to the groups.

    The analysis keeps `within` a mask if one is given. T1w and PET images are scaled, to a
    `reference` region if one is given; grey-matter maps keep their values.
    """
    quantitative = kind.quantitative

    def look_at(chosen: Sequence[Loader]) -> Survey:
        def images() -> Iterator[Image]:
            listed = track(chosen, "checking images")
            return thread_map(lambda load: load().on(grid, not kind.has_true_zeros), listed, n_jobs)

        return survey_cohort(images, grid, quantitative, within)

    survey = first_look = look_at(loaders)
    if rejected := first_look.rejections(quantitative):
        if len(rejected) == len(loaders):
            raise InputError(f"No image is usable. The first: {rejected[0]}.")
        survey = look_at([load for row, load in enumerate(loaders) if row not in rejected])
    if survey.mask.sum() <= _MIN_SHARE_COVERED * survey.n_missing:
        raise InputError(
            f"The analysis mask is all but empty: only {survey.mask.sum()} voxels have a value in "
            f"every image, and {survey.n_missing} are zero or NaN in some. Check that the images "
            "are in one space, and fill or avoid their missing voxels."
        )
    preparation = Preparation(
        grid, survey.mask, fwhm_mm, survey.typical, *_scaling(survey, quantitative, reference)
    )
    return Cohort(loaders, first_look, rejected, survey, preparation, kind)


def _scaling(survey: Survey, quantitative: bool, reference: Array | None) -> tuple[str, Array]:
    # Values on both sides of zero, such as z scores, have no gain to divide by.
    if quantitative or survey.typical.mean() < 0.5:
        return "none", survey.steady
    if reference is None:
        return "mode", survey.steady
    if not reference[survey.mask].any():
        raise InputError(
            "The reference region lies outside the voxels that every image covers. Give another."
        )
    return "region", reference[survey.mask]
