"""The statistical part of the norms, and the controls who must be left out of it."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from neurofoci.deviations.expectations import directions_of
from neurofoci.deviations.measuring.measurer import Measurer
from neurofoci.deviations.norms.ageing import SpreadByAge
from neurofoci.deviations.norms.calibration import Calibration, surprise
from neurofoci.deviations.norms.regression import Comparison, Design, Regression, in_blocks
from neurofoci.deviations.norms.searches import Profile, dispersion, evidence_of, maxima_of
from neurofoci.imaging.grid import Array

_BY_SCORE = 0.05  # the share of the controls who are suspects for their score alone
_MOST_SUSPECTS = 0.25
_FAR = 1.6  # times the distance at which most controls have their farthest cell


@dataclass(frozen=True, eq=False)
class NormativeModel:
    """`surprises` is (controls, searches): each one's largest, against the other controls."""

    design: Design
    regression: Regression
    spread_by_age: SpreadByAge
    surprises: Array

    @classmethod
    def of(cls, measurer: Measurer, measures: Array, table: pd.DataFrame, rows: Array) -> Self:
        """From these `rows` of everyone's measures and covariates."""
        table = table.iloc[rows]
        design = Design.of(table)
        terms = design.terms(table)
        regression = Regression.of(measures, rows, terms)
        maxima, dispersions = [], []
        for part, block in in_blocks(measures, rows):
            comparison = regression.against_others(block, terms[part])
            for profile in profiles_of(measurer, block, comparison):
                maxima.append(maxima_of(evidence_of(profile, measurer)))
                dispersions.append(dispersion(profile.t[measurer.places.layers["wide"]]))
        spread_by_age = SpreadByAge.of(table, np.maximum(dispersions, 1e-3))
        surprises = surprise(maxima / spread_by_age.factors(table), regression.freedom - 1)
        return cls(design, regression, spread_by_age, surprises)

    def surprises_of(self, measurer: Measurer, measures: Array, table: pd.DataFrame) -> Array:
        """The same of new people."""
        comparison = self.regression.against_all(measures, self.design.terms(table))
        profiles = profiles_of(measurer, measures, comparison)
        maxima = [maxima_of(evidence_of(profile, measurer)) for profile in profiles]
        return surprise(maxima / self.spread_by_age.factors(table), comparison.freedom)


def profiles_of(measurer: Measurer, measures: Array, comparison: Comparison) -> list[Profile]:
    people = zip(measures, comparison.expected, comparison.t, strict=True)
    return [Profile.of(measurer, *person) for person in people]


def fit_to_the_healthy(
    measurer: Measurer, measures: Array, table: pd.DataFrame, rows: Array
) -> tuple[NormativeModel, Array]:
    """The model, and those of `rows` who are left out of it as plainly abnormal.

    Controls with the same disease hide each other. So all suspects are set aside together, and
    each is judged against the rest.
    """
    model = NormativeModel.of(measurer, measures, table, rows)
    suspects = _suspects(model, measurer, measures, rows)
    core = NormativeModel.of(measurer, measures, table, np.setdiff1d(rows, suspects))
    calibration = Calibration.of(core.surprises, measurer.expectation, directions_of("both"))
    surprises = [
        core.surprises_of(measurer, block, table.iloc[suspects[part]])
        for part, block in in_blocks(measures, suspects)
    ]
    scores = calibration.tails.scores(np.vstack(surprises)).max(axis=1)
    abnormal = suspects[scores > calibration.plain_score]
    if len(abnormal):
        model = NormativeModel.of(measurer, measures, table, np.setdiff1d(rows, abnormal))
    return model, abnormal


def _suspects(model: NormativeModel, measurer: Measurer, measures: Array, rows: Array) -> Array:
    calibration = Calibration.of(model.surprises, measurer.expectation, directions_of("both"))
    scores = calibration.tails.scores(model.surprises).max(axis=1)
    by_score = np.argsort(-scores)[: math.ceil(_BY_SCORE * len(rows))]
    wide = measurer.places.layers["wide"]
    distances = np.array([measurer.level_reference.farthest(measures[row, wide]) for row in rows])
    farthest = np.argsort(-distances)[: int(_MOST_SUSPECTS * len(rows))]
    by_distance = farthest[distances[farthest] > _FAR * np.median(distances)]
    return rows[np.union1d(by_score, by_distance)]
