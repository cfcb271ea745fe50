"""Whether images are scaled and by what, so that the scaling invents no effect."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from neurofoci.errors import InputError, UsageError
from neurofoci.imaging.atlas import reference_mask
from neurofoci.imaging.grid import Array, Grid
from neurofoci.imaging.masks import read_mask_on
from neurofoci.imaging.nifti import Source
from neurofoci.imaging.reference_regions import REFERENCE_REGIONS
from neurofoci.kinds import MapKind
from neurofoci.regions.cohort import Cohort
from neurofoci.regions.design import Design
from neurofoci.tracers import UNNAMED, is_ratio, tracer_in, usual_name

SCALINGS = ("auto", "none", "mode")
_CLEAR_P = 0.001
_LEAST_CHANGE, _CEREBELLUM_CHANGE = 0.02, 0.05  # smaller shifts cannot make a map on their own
_LEAST_SHARE = 0.1  # of the brain
_MOST_VALUES = 4_000_000  # in a very large cohort, only some of the cells are looked at


@dataclass(frozen=True)
class Scaling:
    """`method` is "none", "mode" or "region". It is `checked` unless the user chose it."""

    method: str
    region: Source | None = None
    checked: bool = False

    def mask(self, grid: Grid) -> Array | None:
        if self.region in REFERENCE_REGIONS:
            return reference_mask(str(self.region), grid)
        return read_mask_on(self.region, grid) if self.region else None


def choose_scaling(
    kind: MapKind,
    asked: str = "auto",
    region: Source | None = None,
    tracer: str = "",
    units: str = "",
) -> Scaling:
    """`units` is any text that says what the values are, such as "SUVR" or "Bq/mL"."""
    if asked not in SCALINGS or (region and asked != "auto"):
        raise UsageError(f"Give either a reference region, or a scaling of {', '.join(SCALINGS)}.")
    if region or asked != "auto":
        return Scaling("region" if region else asked, region)
    if kind.quantitative or is_ratio(units):
        return Scaling("none")
    if not kind.has_tracer or usual_name(tracer) == UNNAMED:
        return Scaling("mode", checked=True)
    if known := tracer_in(tracer):
        usual = known.reference_region
        return Scaling("region", usual) if usual else Scaling("mode", checked=True)
    raise UsageError(
        f"The tracer is {tracer}, whose uptake may differ over most of the brain, so the images "
        f"cannot be scaled to each other. Give --reference-region ({', '.join(REFERENCE_REGIONS)}, "
        "or a mask), or --scaling none if they are already quantitative."
    )


def check_scaling(cohort: Cohort, rows: Array, design: Design) -> None:
    """Stop if scaling to the bulk of the brain may itself make the difference.

    `rows` are the images of the `design`'s people, among those of the cohort's survey.
    """
    survey, patches = cohort.survey, cohort.survey.patches
    usable = (survey.pooled > 0)[rows].all(axis=0)
    if cohort.preparation.scaling != "mode" or usable.mean() < 0.5:
        return
    step = 1 + int(usable.sum()) * len(rows) // _MOST_VALUES
    usable = usable & (np.arange(len(patches.sizes)) % step == 0)
    raw = np.log(survey.pooled[np.ix_(rows, usable)] * survey.levels[rows, None], dtype=float)
    raw -= raw.mean(axis=0)
    gains = np.median(raw[:, survey.steady_patches[usable]], axis=1)
    scaled, response = raw - gains[:, None], design.response()
    span = np.ptp(1.0 * design.labels) / (response @ design.labels)

    def change(values: Array) -> tuple[Array, Array]:
        """The log ratio between the ends of the outcome, and whether it is beyond chance."""
        freedom = len(values) - design.fit.rank - 1
        effects, total = response @ values, np.square(design.fit.residuals(values.T)).sum(axis=-1)
        t = effects * np.sqrt(freedom / np.maximum(total - effects**2, 1e-30))
        return effects * span, 2 * special.stdtr(freedom, -np.abs(t)) < _CLEAR_P

    fix = (
        "Give a --reference-region that the condition spares; or --scaling none, if the "
        "images are already in comparable units; or --scaling mode to accept this scaling."
    )
    (shift, is_shifted), (after, differs) = change(gains), change(scaled)
    invented = differs & (np.abs(change(raw)[0]) < np.abs(after) / 3)
    if is_shifted and abs(shift) > _LEAST_CHANGE and invented.mean() > _LEAST_SHARE:
        raise InputError(
            f"Scaling would make a difference in {invented.mean():.0%} of the brain where the "
            f"images as given have none, because their overall level goes with the "
            f"{design.outcome.noun} (by {np.expm1(abs(shift)):.0%}). {fix}"
        )
    if (
        cohort.kind.has_tracer
        and (spared := reference_mask("cerebellum", patches.grid)[patches.occupied][usable]).any()
    ):
        size, is_clear = change(scaled[:, spared].mean(axis=1))
        if is_clear and abs(size) > _CEREBELLUM_CHANGE:
            raise InputError(
                f"Once the images are scaled to each other, the cerebellum goes with the "
                f"{design.outcome.noun} (by {np.expm1(abs(size)):.0%}). A change in most of the "
                f"rest of the brain would look the same. {fix}"
            )
