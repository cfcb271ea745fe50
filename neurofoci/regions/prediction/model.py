"""A trained predictor with all that it needs to score new people."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from neurofoci.cohort.covariates.encoding import Encoding
from neurofoci.cohort.covariates.regression import with_intercept
from neurofoci.cohort.images.standard import ImageStandard
from neurofoci.cohort.provenance import Provenance
from neurofoci.imaging.grid import Array
from neurofoci.regions.evaluation.metrics import Measures
from neurofoci.regions.question import Question


@dataclass(frozen=True, eq=False)
class ImageModel:
    """One kind of map's part of the score: `weights` · prepared voxels.

    `profile` is what `shift.profile` keeps of the training images, and `sketches` tell the
    training people. Either may be empty.
    """

    standard: ImageStandard
    weights: Array
    profile: Array
    sketches: Array


@dataclass(frozen=True)
class Training:
    """What a model predicts, and from what besides the images.

    Attributes
    ----------
    n_visits, per_year : 2 for a model of change, which is per year if the dates were known.
    expected : the weights of (1, covariates) that give a numeric outcome without the images.
    log_odds_slope : from a score to a probability; None where there is none.
    control_scores : the mean and standard deviation of the controls' held-out scores.
    classes : from Python, the values of `y` for the reference and for the patients.
    held_out : its cross-validated measures, if they are known.
    """

    question: Question
    encoding: Encoding
    n_visits: int = 1
    per_year: bool = False
    provenance: Provenance = field(default_factory=Provenance)
    expected: tuple[float, ...] = ()
    log_odds_slope: float | None = None
    control_scores: tuple[float, ...] = ()
    classes: tuple[bool | int | float | str, ...] = ()
    held_out: Measures | None = None

    def terms(self, table: pd.DataFrame) -> Array:
        """A row per person: 1, and the covariates as numbers."""
        return with_intercept(self.encoding.columns(table))


@dataclass(frozen=True, eq=False)
class RegionsModel:
    """The score is the sum of the `parts`' scores and `covariate_weights` · (1, covariates)."""

    training: Training
    parts: Sequence[ImageModel]
    covariate_weights: Array
