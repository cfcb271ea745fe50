"""A trained predictor with all that it needs to score new people."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, unmask
from neurofoci.kinds import MapKind
from neurofoci.regions.covariates import Encoding, with_intercept
from neurofoci.regions.detail import Probes, opposed
from neurofoci.regions.images import Image
from neurofoci.regions.patches import Patches
from neurofoci.regions.preparation import Preparation
from neurofoci.regions.scales import VoxelSpace
from neurofoci.regions.survey import MAX_LEVEL_RATIO, covered, is_signed

_MAX_MISSING_WEIGHT = 0.05


@dataclass(frozen=True)
class TrainingImages:
    """The images of one kind that a model was trained on.

    `min_likeness`, `zero_is_missing` and `level`, the median intensity, come from their survey.
    `wider_mm` are the further smoothings that were searched. With `has_sides`, they all had the
    asymmetries of their mean.
    """

    kind: MapKind
    space: str
    tracer: str
    min_likeness: Sequence[float]
    zero_is_missing: bool
    level: float
    wider_mm: Sequence[float] = ()
    has_sides: bool = False


@dataclass(frozen=True, eq=False)
class ImageModel:
    """One kind of map's part of the score: `weights` · prepared voxels.

    `profile` is what `shift.profile` keeps of the training images; it may be empty.
    """

    images: TrainingImages
    preparation: Preparation
    weights: Array
    profile: Array = field(default_factory=lambda: np.empty((0, 0)))

    @cached_property
    def space(self) -> VoxelSpace:
        own = self.preparation
        return VoxelSpace(own.mask, own.grid, own.fwhm_mm, tuple(self.images.wider_mm))

    @cached_property
    def _patches(self) -> Patches:
        return Patches(self.preparation.mask, self.preparation.grid)

    @cached_property
    def _probes(self) -> tuple[Probes, Array]:
        """And the asymmetry that they find in the training's mean image."""
        own = self.preparation
        probes = Probes(own.mask, own.grid)
        return probes, probes.asymmetry(unmask(own.typical, own.mask))

    def _is_mirrored(self, image: Image) -> bool:
        probes, usual = self._probes
        both = np.array([probes.asymmetry(image.data * self.preparation.mask), usual])
        return bool(opposed(both, reference=np.array([False, True]))[0])

    @property
    def is_signed(self) -> bool:
        return is_signed(self.preparation.typical)

    def prepared(self, image: Image) -> Array:
        """A new image's voxels. Raises InputError for an image unlike those trained on."""
        training, preparation, patches = self.images, self.preparation, self._patches
        image = image.on(preparation.grid, not training.kind.has_true_zeros)
        values = image.data[preparation.mask]
        missing = ~covered(image, training.zero_is_missing)[preparation.mask]
        means, typical = (patches.pool(part, missing) for part in (values, preparation.typical))
        missing |= patches.holes(np.array([means, typical * training.level]))[0][patches.of_voxel]
        if training.has_sides and self._is_mirrored(image):
            raise InputError("left and right are swapped, compared with the training images")
        likeness, (limit, local_limit) = patches.likeness(means, typical), training.min_likeness
        if likeness < limit and patches.local_likeness(means, typical) < local_limit:
            raise InputError(
                f"misregistered, or another kind of image: correlation with the training mean "
                f"{likeness:.2f}, below {limit:.2f}"
            )
        sizes = np.abs(self.weights)
        if (lost := sizes @ missing / (sizes.sum() or 1)) > _MAX_MISSING_WEIGHT:
            raise InputError(f"the image lacks voxels that carry {lost:.0%} of the model's weight")
        level = np.abs(values[~missing]).sum() / np.abs(preparation.typical[~missing]).sum()
        if self.is_signed:
            level = training.level
        elif preparation.scaling == "none" and not (
            1 / MAX_LEVEL_RATIO < level / training.level < MAX_LEVEL_RATIO
        ):
            raise InputError(f"other units: values {level / training.level:.3g} times the cohort's")
        return preparation(np.where(missing, level * preparation.typical, values))


@dataclass(frozen=True)
class Training:
    """What a model predicts, and from what besides the images.

    Attributes
    ----------
    outcome : the `description` of the outcome.
    covariates : the terms of an `Encoding`.
    n_visits, per_year : 2 for a model of change, which is per year if the dates were known.
    preprocessing : the command's settings that shaped the images.
    expected : the weights of (1, covariates) that give the outcome without the images.
    log_odds_slope : from a score to a probability; None where there is none.
    control_scores : the mean and standard deviation of the controls' held-out scores.
    """

    outcome: dict[str, Any]
    covariates: dict[str, Any]
    n_visits: int = 1
    per_year: bool = False
    preprocessing: dict[str, Any] = field(default_factory=dict)
    expected: Sequence[float] = ()
    log_odds_slope: float | None = None
    control_scores: Sequence[float] = ()

    @property
    def has_groups(self) -> bool:
        return "patients" in self.outcome

    def terms(self, table: pd.DataFrame) -> Array:
        """A row per person: 1, and the covariates as numbers."""
        return with_intercept(Encoding(self.covariates).columns(table))


@dataclass(frozen=True, eq=False)
class RegionsModel:
    """The score is the sum of the `parts`' scores and `covariate_weights` · (1, covariates)."""

    training: Training
    parts: Sequence[ImageModel]
    covariate_weights: Array

    @property
    def spaces(self) -> list[VoxelSpace]:
        return [part.space for part in self.parts]


def observed(visits: Sequence[Array], years: float) -> Array:
    """What is analysed of a person: their one image, or the change from the first to the second."""
    return visits[0] if len(visits) == 1 else (visits[1] - visits[0]) / np.float32(years)
