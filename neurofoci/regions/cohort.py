"""From a cohort's images to their prepared voxels, an image at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid
from neurofoci.kinds import MapKind
from neurofoci.parallel import thread_map
from neurofoci.progress import track
from neurofoci.regions.images import Image
from neurofoci.regions.preparation import Preparation
from neurofoci.regions.survey import Survey, survey_cohort

Loader = Callable[[], Image]
_MIN_SHARE_COVERED = 0.1


@dataclass(frozen=True, eq=False)
class Cohort:
    """`first_look` surveys all images, and `survey` those that were not `rejected`."""

    loaders: Sequence[Loader]
    first_look: Survey
    rejected: dict[int, str]
    survey: Survey
    preparation: Preparation
    kind: MapKind

    @property
    def kept(self) -> list[int]:
        return [row for row in range(len(self.loaders)) if row not in self.rejected]

    def prepared(self, number: int) -> Array:
        image = self.loaders[number]().on(self.preparation.grid, not self.kind.has_true_zeros)
        return self.preparation(image.data[self.preparation.mask])


def assemble_cohort(
    loaders: Sequence[Loader],
    grid: Grid,
    kind: MapKind,
    fwhm_mm: float,
    within: Array | None = None,
    reference: Array | None = None,
    scaled: bool | None = None,
    n_jobs: int = 1,
) -> Cohort:
    """Leave out faulty images, and find the mask and scaling for the rest, blind to the groups.

    The analysis keeps `within` a mask if one is given. Images are `scaled`, by default unless
    their kind is quantitative; and to a `reference` region if one is given.
    """

    def look_at(chosen: Sequence[Loader]) -> Survey:
        def over_images(function: Callable[[Image], Any]) -> Iterator[Any]:
            return thread_map(
                lambda load: function(load().on(grid, not kind.has_true_zeros)),
                track(chosen, "checking images"),
                n_jobs,
            )

        return survey_cohort(over_images, grid, kind, within)

    scaled = not kind.quantitative if scaled is None else scaled
    survey = first_look = look_at(loaders)
    if rejected := first_look.rejections(kind.quantitative and not scaled):
        if len(rejected) == len(loaders):
            raise InputError(f"No image is usable. The first: {rejected[0]}.")
        survey = look_at([load for row, load in enumerate(loaders) if row not in rejected])
    if survey.mask.sum() <= _MIN_SHARE_COVERED * survey.n_missing:
        raise InputError(
            f"The analysis mask is all but empty: only {survey.mask.sum()} voxels have a value in "
            f"every image, and {survey.n_missing} are zero or NaN in some. Check that the images "
            "are in one space, and fill or avoid their missing voxels."
        )
    scaling = _scaling(survey, scaled, reference)
    preparation = Preparation(grid, survey.mask, fwhm_mm, survey.typical, *scaling)
    return Cohort(loaders, first_look, rejected, survey, preparation, kind)


def _scaling(survey: Survey, scaled: bool, reference: Array | None) -> tuple[str, Array]:
    if not scaled or survey.is_signed:
        return "none", survey.steady
    if reference is None:
        return "mode", survey.steady
    if not reference[survey.mask].any():
        raise InputError(
            "The reference region lies outside the voxels that every image covers. Give another."
        )
    return "region", reference[survey.mask]
