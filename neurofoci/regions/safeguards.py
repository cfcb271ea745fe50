"""Checks of a whole cohort, each against one way of finding what is not there."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import ndimage

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.resampling import resample
from neurofoci.imaging.template import template_grid, template_mask
from neurofoci.regions.covariates import association, count_by_group, follows
from neurofoci.regions.design import Design
from neurofoci.regions.detail import opposed
from neurofoci.regions.outcome import LARGEST_FAMILY, Outcome
from neurofoci.regions.survey import Survey

# Of the squared distance to other people. Among 178 real maps the closest pair has 0.65, and an
# image and its copy smoothed by 8 mm have up to 0.3.
_COPY_DISTANCE, _IDENTICAL = 0.33, 1e-5
_COPY_CELLS, _BLURS_MM = 4000, (8, 16)
# In real grey-matter maps of 2 mm, old and young differ by 0.02, or one standard deviation, and a
# smoothing of 3 mm adds 0.26. Images that are smooth already gain less, but also vary less.
_SMOOTHNESS_GAPS, _SMOOTHNESS_SDS, _SMOOTHNESS_P = (0.04, 0.15), 3, 0.01
_TEMPLATE_MM, _MARGIN_MM = 4.0, 8.0  # templates of the MNI family differ by less than the margin
_MAX_OFFSET_MM = np.array([8, 20, 35])  # of a whole brain's centre; a neck pulls it down
_MOST_REJECTED = 0.25  # of a group


def check_on_template(tissue: Array, grid: Grid, is_whole: bool) -> None:
    """Sides and names come from coordinates, so the images must lie where the template does.

    Unless a mask of the user's chose it, `tissue` `is_whole`: all that the images show.
    """
    coarse = template_grid(_TEMPLATE_MM)
    brain, seen = template_mask(coarse), resample(Volume(tissue, grid), coarse, order=0)
    near = ndimage.binary_dilation(brain, iterations=round(_MARGIN_MM / _TEMPLATE_MM))
    share_of_brain = tissue.sum() * grid.voxel_volume_mm3 / (brain.sum() * coarse.voxel_volume_mm3)
    inside = (seen & near).sum() / brain.sum() / share_of_brain
    offset = grid.coordinates_mm(tissue).mean(axis=0) - coarse.coordinates_mm(brain).mean(axis=0)
    is_centred = (np.abs(offset) < _MAX_OFFSET_MM).all()
    is_part = not is_whole or share_of_brain < 0.65
    if not (inside > 0.8 if is_part else is_centred and (inside > 0.8 or seen[brain].mean() > 0.8)):
        x, y, z = offset
        raise InputError(
            "The brain in these images does not lie on the MNI template's: its centre is "
            f"({x:.0f}, {y:.0f}, {z:.0f}) mm away, and {max(1 - inside, 0):.0%} of it lies "
            "outside. Sides and region names would be wrong. Restore the images' affine, with its "
            "origin at the anterior commissure, or normalise them to an MNI template."
        )


def find_copies(survey: Survey, rows: Array) -> dict[int, tuple[int, bool]]:
    """For each of `rows` that repeats an earlier one: that one, and whether the two are identical.

    Two images are of one person when they are far closer to each other than to anyone else.
    """
    detail = _own_anatomy(survey)
    distances = 1 - (detail @ detail.T)[np.ix_(rows, rows)]
    usual = np.quantile(distances, 0.5, axis=1, method="higher")
    copies = {}
    for row in range(1, len(distances)):
        ratios = distances[row, :row] / np.maximum(np.minimum(usual[row], usual[:row]), 1e-30)
        if ratios.min() < _COPY_DISTANCE:
            copies[row] = int(ratios.argmin()), bool(ratios.min() < _IDENTICAL)
    return copies


def _own_anatomy(survey: Survey) -> Array:
    """Each image's detail at unit norm, less what the mean image has at any smoothing."""
    patches, pooled = survey.patches, survey.pooled
    known = np.isfinite(pooled).all(axis=0)
    mean, sizes = np.where(known, pooled.mean(axis=0), 0), patches.sizes * known
    sums = (mean * sizes).astype(np.float32)[:, None]
    shared = [mean, *(patches.smoothed(sums.copy(), mm, sizes)[:, 0] for mm in _BLURS_MM)]
    # Differences between neighbouring cells keep a person's anatomy, and drop smooth changes.
    cells = np.flatnonzero(known)
    picks = np.arange(1, len(cells), max(1, len(cells) // _COPY_CELLS))
    detail, usual = (
        np.subtract(values[:, cells[picks]], values[:, cells[picks - 1]], dtype=float)
        for values in (pooled, np.array(shared))
    )
    detail -= detail @ np.linalg.pinv(usual) @ usual
    detail /= np.sqrt(np.vecdot(detail, detail))[:, None] + 1e-30
    return detail


def check_copies(
    survey: Survey, rows: Array, names: Sequence[str], units: Array | None
) -> dict[int, str]:
    """Stop if one person stands twice, unless both rows are in one family of `units`.

    Returns the rows to leave out, which are exact copies within a family, with the reason.
    """
    copies = find_copies(survey, rows)

    def is_declared(row: int, first: int) -> bool:
        return (
            units is not None
            and units[row] == units[first]
            and np.sum(units == units[row]) <= LARGEST_FAMILY
        )

    if pairs := [
        f"{names[first]} and {names[row]}"
        for row, (first, _) in copies.items()
        if not is_declared(row, first)
    ]:
        more = f"; and {len(pairs) - 30} more pairs" if len(pairs) > 30 else ""
        raise InputError(
            "These images are copies or near copies, as of one person: "
            f"{'; '.join(pairs[:30])}{more}. A person who stands twice makes any result look real. "
            "Keep one of each pair, or give both the same value in a column for the person and "
            "name it with --cv-groups."
        )
    return {row: f"a copy of {names[first]}" for row, (first, same) in copies.items() if same}


def check_smoothness(smoothness: Array, names: Sequence[str], design: Design) -> None:
    """Stop if the images themselves show that a smoothing goes with the outcome."""
    values, noun = design.labels, design.outcome.noun
    response, span = design.response(), 1 if values.dtype == bool else 2 * values.std()
    gap = span * (response @ smoothness) / (response @ values)
    p = association(pd.Series(smoothness, name="smoothness"), values, design.covariates)
    within = design.fit.residuals(smoothness) - response * (response @ smoothness)
    if abs(gap) > np.clip(_SMOOTHNESS_SDS * within.std(), *_SMOOTHNESS_GAPS) and p < _SMOOTHNESS_P:
        is_smoother = smoothness > smoothness.mean()
        raise InputError(
            f"Some images are much smoother than the rest, and that goes with the {noun}: "
            f"{count_by_group(is_smoother, values)}, such as {names[int(smoothness.argmax())]}. It "
            "would look like an effect. Give images that are all smoothed alike, or not at all. "
            "If they come from different scanners, add a site column."
        )


def check_mirroring(asymmetries: Array, names: Sequence[str], design: Design) -> None:
    """Templates are not symmetric, so a mirrored image differs all over the brain."""
    values, noun = design.labels, design.outcome.noun
    for reference in (values <= values.mean(), values > values.mean()):
        mirrored = opposed(asymmetries, reference)
        if mirrored.sum() >= 3 and follows(mirrored, values):
            raise InputError(
                f"Some images are mirror images of the rest, and that goes with the {noun}: "
                f"{count_by_group(mirrored, values)}, such as {names[int(mirrored.argmax())]}. It "
                "would look like an effect. Check left and right in their headers. If you "
                "mirrored them to bring lesions to one side, mirror the same share of the others."
            )


def check_rejections(rejected: dict[int, str], names: Sequence[str], outcome: Outcome) -> None:
    """Quality control that removes much of one group may be removing the disease."""
    is_out = np.isin(np.arange(len(names)), list(rejected))
    share = max(is_out[stratum].mean() for stratum in outcome.strata if stratum.any())
    if len(rejected) > 3 and share > _MOST_REJECTED and follows(is_out, outcome.values):
        row = min(rejected)
        raise InputError(
            f"Quality control would leave out {len(rejected)} images, which go with the "
            f"{outcome.noun}, such as {names[row]} ({rejected[row]}). Those who remain would not "
            "stand for the rest. Look at these images; repair them, or leave them out of the table."
        )
