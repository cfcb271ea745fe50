"""Checks of a whole cohort, each against one way of finding what is not there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import ndimage, special

from neurofoci.cohort.covariates.association import association, count_by_group, follows
from neurofoci.cohort.covariates.encoding import Encoding
from neurofoci.cohort.covariates.regression import CovariateFit
from neurofoci.cohort.images.probes import opposed
from neurofoci.cohort.images.reading import common_grid, same_lattice
from neurofoci.cohort.outcome import Outcome, TwoGroups
from neurofoci.cohort.sample import Sample
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.resampling import resample
from neurofoci.imaging.template import template_grid, template_mask

# In real grey-matter maps of 2 mm, old and young differ by 0.02, or one standard deviation, and a
# smoothing of 3 mm adds 0.26. Images that are smooth already gain less, but also vary less.
_SMOOTHNESS_GAPS, _SMOOTHNESS_SDS, _SMOOTHNESS_P = (0.04, 0.15), 3, 0.01
_TEMPLATE_MM, _MARGIN_MM = 4.0, 8.0  # templates of the MNI family differ by less than the margin
_MAX_OFFSET_MM = np.array([8, 20, 35])  # of a whole brain's centre; a neck pulls it down
_MOST_REJECTED = 0.25  # of a group
_CLEAR_P = 0.001
_LEAST_SHIFT = 0.02  # a smaller one cannot make a map on its own
_CEREBELLUM_CHANGE = 0.05
_LEAST_SHARE = 0.1  # of the brain


@dataclass(frozen=True, eq=False)
class Contrast:
    """Measures how values go with an outcome, beyond the covariates."""

    outcome: Outcome
    covariates: Array
    fit: CovariateFit
    response: Array

    @classmethod
    def of(cls, outcome: Outcome, covariates: Array) -> Self:
        fit = CovariateFit(covariates)
        adjusted = fit.residuals(outcome.bounded())
        return cls(outcome, covariates, fit, adjusted / (np.linalg.norm(adjusted) or 1))

    @classmethod
    def of_sample(cls, sample: Sample[Any]) -> Self | None:
        if sample.outcome is None:
            return None
        table = sample.covariates
        return cls.of(sample.outcome, Encoding.of(table).columns(table))

    def change(self, values: Array) -> tuple[Array, Array]:
        """From controls to patients, or over two standard deviations of a number; and its t.

        The last axis of `values` runs over people.
        """
        outcome = self.outcome.bounded()
        span = 1 if isinstance(self.outcome, TwoGroups) else 2 * outcome.std()
        effects = values @ self.response
        squares = np.square(self.fit.residuals(values)).sum(axis=-1)
        t = effects * np.sqrt(self.freedom / np.maximum(squares - effects**2, 1e-30))
        return effects * span / (self.response @ outcome or 1), t

    @property
    def freedom(self) -> int:
        return len(self.response) - self.fit.rank - 1

    def is_clear(self, t: Array) -> Array:
        return 2 * special.stdtr(self.freedom, -np.abs(t)) < _CLEAR_P


def check_on_template(tissue: Array, grid: Grid, is_whole: bool) -> None:
    """Sides and names come from coordinates, so the images must lie where the template does.

    `tissue` `is_whole` if it is all that the images would show of a brain.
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


def check_resampling(names: Sequence[str], grids: Sequence[Grid], outcome: Outcome) -> None:
    """Interpolation blurs an image, so it must not go with the outcome more than by chance."""
    grid = common_grid(grids)
    is_moved = np.array([not (grid.matches(other) or same_lattice(grid, other)) for other in grids])
    if follows(is_moved, outcome.values):
        raise InputError(
            f"The voxel grid goes with the outcome: {count_by_group(is_moved, outcome.values)} are "
            f"off the commonest one, such as {names[int(is_moved.argmax())]}. Resampling them "
            "would look like an effect. Write all images onto one grid with one pipeline."
        )


def check_smoothness(smoothness: Array, names: Sequence[str], contrast: Contrast) -> None:
    """Stop if the images themselves show that a smoothing goes with the outcome."""
    outcome, response = contrast.outcome, contrast.response
    gap, _ = contrast.change(smoothness)
    p = association(pd.Series(smoothness), outcome.bounded(), contrast.covariates)
    within = contrast.fit.residuals(smoothness) - response * (response @ smoothness)
    if abs(gap) > np.clip(_SMOOTHNESS_SDS * within.std(), *_SMOOTHNESS_GAPS) and p < _SMOOTHNESS_P:
        is_smoother = smoothness > smoothness.mean()
        raise InputError(
            f"Some images are much smoother than the rest, and that goes with the {outcome.noun}: "
            f"{count_by_group(is_smoother, outcome.values)}, such as "
            f"{names[int(smoothness.argmax())]}. It would look like an effect. Give images that "
            "are all smoothed alike, or not at all. If they come from different scanners, add a "
            "site column."
        )


def check_mirroring(asymmetries: Array, names: Sequence[str], outcome: Outcome) -> None:
    """Templates are not symmetric, so a mirrored image differs all over the brain."""
    values = outcome.values
    for reference in (values <= values.mean(), values > values.mean()):
        is_mirrored = opposed(asymmetries, reference)
        if is_mirrored.sum() >= 3 and follows(is_mirrored, values):
            raise InputError(
                "Some images are mirror images of the rest, and that goes with the "
                f"{outcome.noun}: {count_by_group(is_mirrored, values)}, such as "
                f"{names[int(is_mirrored.argmax())]}. It would look like an effect. Check left and "
                "right in their headers. If you mirrored them to bring lesions to one side, mirror "
                "the same share of the others."
            )


def check_rejections(rejected: dict[str, str], names: Sequence[str], outcome: Outcome) -> None:
    """Quality control that removes much of one group may be removing the disease."""
    is_out = np.array([name in rejected for name in names])
    share = max(is_out[stratum].mean() for stratum in outcome.strata if stratum.any())
    if len(rejected) > 3 and share > _MOST_REJECTED and follows(is_out, outcome.values):
        name, reason = next(iter(rejected.items()))
        raise InputError(
            f"Quality control would leave out {len(rejected)} images, which go with the "
            f"{outcome.noun}, such as {name} ({reason}). Those who remain would not stand for the "
            "rest. Look at these images; repair them, or leave them out of the table."
        )


def check_gains(scaled: Array, divisors: Array, contrast: Contrast) -> None:
    """Stop if scaling to the bulk of the brain may itself make the difference.

    `scaled` has some voxels of the scaled images as rows, and `divisors` what each was divided by.
    """
    logs = np.log(scaled[(scaled > 0).all(axis=1)], dtype=float)
    shift, shift_t = contrast.change(np.log(divisors))
    after, after_t = contrast.change(logs)
    is_invented = contrast.is_clear(after_t) & (np.abs(after + shift) < np.abs(after) / 3)
    share = is_invented.sum() / len(scaled)
    if contrast.is_clear(shift_t) and abs(shift) > _LEAST_SHIFT and share > _LEAST_SHARE:
        raise InputError(
            f"Scaling would make a difference in {share:.0%} of the brain where the images as "
            f"given have none, because their overall level goes with the {contrast.outcome.noun} "
            f"(by {np.expm1(abs(shift)):.0%}). Give --scaling none, if the images are already in "
            "comparable units; or --scaling mode to accept this scaling."
        )


def check_unnamed_tracer(cerebellum: Array, contrast: Contrast) -> None:
    """With FDG, a low cerebellum is a loss there. With amyloid or tau, it is a rise elsewhere.

    `cerebellum` has its log in each scaled image.
    """
    change, t = contrast.change(cerebellum)
    may_be_disease = change < 0 or not isinstance(contrast.outcome, TwoGroups)
    if contrast.is_clear(t) and abs(change) > _CEREBELLUM_CHANGE and may_be_disease:
        raise InputError(
            f"Once the images are scaled to each other, the cerebellum goes with the "
            f"{contrast.outcome.noun} (by {np.expm1(abs(change)):.0%}). With amyloid or tau, a "
            "rise "
            "in the rest of the brain looks the same, and no tracer is named. Give TracerName in "
            "the sidecars, such as FDG; or a --reference-region that the condition spares; or "
            "--scaling none, if the images are already in comparable units."
        )
