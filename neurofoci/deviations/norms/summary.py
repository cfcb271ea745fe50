"""What a reader of one result must know of the norms behind it."""

from dataclasses import dataclass

from neurofoci.deviations.expectations import Scaling


@dataclass(frozen=True)
class NormsSummary:
    """It is part of every verdict.

    Attributes
    ----------
    controls : the name of their group.
    covariates : what the expected values take into account.
    ranges : the controls' lowest and highest value of each numeric covariate.
    tracer : of PET, if it is named.
    scaling, reference_region : what each image is divided by.
    widths_mm, atlas, targets : the places that are searched.
    version : of the neurofoci that made them.
    """

    controls: str
    covariates: tuple[str, ...]
    ranges: dict[str, tuple[float, float]]
    tracer: str | None
    scaling: Scaling
    reference_region: str | None
    widths_mm: tuple[float, ...]
    atlas: str
    targets: tuple[str, ...]
    version: str
