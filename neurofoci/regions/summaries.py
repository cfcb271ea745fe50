"""What each stage says of its work, and the metrics and predictions that are made from that."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import special

from neurofoci.cohort.acquisition.steps import nuisance_roles
from neurofoci.cohort.covariates.encoding import Encoding
from neurofoci.cohort.gaps import Gap
from neurofoci.cohort.people import roles
from neurofoci.cohort.records import Cohort
from neurofoci.cohort.sample import OtherColumn, Sample
from neurofoci.imaging.grid import Array
from neurofoci.records import to_json
from neurofoci.regions.evaluation import metrics
from neurofoci.regions.evaluation.cross_validation import measurable
from neurofoci.regions.evaluation.metrics import Measures
from neurofoci.regions.evaluation.subgroups import Subgroups, errors_by, subgroups_of
from neurofoci.regions.prediction.compact import COMPACT_SIZES
from neurofoci.regions.prediction.training import VoxelSet
from neurofoci.regions.question import Question
from neurofoci.tables import plain
from neurofoci.tracers import UNNAMED, usual_name


@dataclass(frozen=True)
class KindSummary:
    """One kind of map. `gaps` are the places where some people have no data."""

    name: str
    title: str
    scaling: str
    reference_region: str | None
    gaps: list[Gap]
    tracer: str | None = None


@dataclass(frozen=True)
class MaskSummary:
    n_voxels: int
    n_constant: int
    n_missing: int
    voxel_mm: list[float]


@dataclass(frozen=True)
class CohortSummary:
    """Who and what was analysed.

    Attributes
    ----------
    mask : that of the first kind of map.
    cv_groups : each person's, if there are any.
    spline_knots : their number, for each covariate that enters as a curve.
    winsorised : the covariates, and any outcome, whose extreme values were limited.
    """

    question: Question
    participants: list[str]
    excluded: dict[str, str]
    kinds: list[KindSummary]
    mask: MaskSummary
    min_registration_quality: float
    cv_groups: list[str] | None
    subgroups: dict[str, Subgroups]
    spline_knots: dict[str, int]
    winsorised: list[str]

    @classmethod
    def of(cls, cohort: Cohort) -> Self:
        sample, first = cohort.sample, cohort.parts[0]
        assert sample.outcome is not None
        kinds = []
        for part in cohort.parts:
            kind, scaling = part.standard.kind, part.standard.preparation.scaling
            named = usual_name(part.standard.tracer)
            tracer = named if kind.has_tracer and named != UNNAMED else None
            region = part.reference_region
            kinds.append(KindSummary(kind.name, kind.title, scaling, region, part.gaps, tracer))
        curves = Encoding.of(sample.covariates).curves
        winsorised = [name for name, curve in curves.items() if curve.limits != (None, None)]
        if (sample.outcome.bounded() != sample.outcome.values).any():
            winsorised.append(sample.outcome_column)
        voxel_mm = first.space.grid.voxel_sizes_mm.round(3).tolist()
        return cls(
            Question.of(sample.outcome),
            sample.ids,
            sample.excluded,
            kinds,
            MaskSummary(first.space.n_voxels, first.n_constant, first.n_missing, voxel_mm),
            min(part.standard.limits.likeness for part in cohort.parts),
            sample.cv_groups,
            subgroups_of(sample),
            {name: len(curve.knots) for name, curve in curves.items() if curve.knots},
            winsorised,
        )


@dataclass(frozen=True)
class StableSummary:
    """`threshold` is λ. For each kind of map, `spared` has the systems that became its
    reference."""

    n_stable_voxels: int
    n_core_voxels: int
    threshold: float
    pi: float
    resampling: str
    n_resamples: int
    n_null_maps: int
    n_patterns: int
    smoothings_mm: list[float]
    spared: list[list[str]]


@dataclass(frozen=True)
class Validation:
    """What cross-validation gives. The first four have a value for each person.

    Attributes
    ----------
    expected : the outcome as the covariates alone predict it.
    grid : the main measure of each set of voxels alone.
    """

    labels: list[float]
    scores: list[float]
    expected: list[float]
    folds: list[int]
    measures: Measures
    compact: Measures
    covariates_alone: Measures | None
    grid: list[float]
    is_mean_of_sites: bool


@dataclass(frozen=True)
class FitSummary:
    """Of the predictor that was trained on everyone: their `scores`, and a second dimension."""

    n_voxels: int
    grid: list[VoxelSet]
    scores: list[float]
    pattern: list[float]
    log_odds_slope: float | None


@dataclass(frozen=True)
class Nuisance:
    """The variables that were removed; the usual ones that are unknown; and those left in."""

    removed: list[str]
    missing: list[str]
    not_removed: list[str]


@dataclass(frozen=True)
class SampleSummary:
    """What is known before any image is read."""

    nuisance: Nuisance
    notes: list[str] = field(default_factory=list)
    other_columns: list[OtherColumn] = field(default_factory=list)

    @classmethod
    def of(cls, sample: Sample[Any], scans: Sequence[Any], asked_about: str) -> Self:
        """`scans` has one of each kind of map."""
        removed = sample.covariate_names
        if sample.adds_lesion_volume and roles.LESION_VOLUME not in removed:
            removed.append(roles.LESION_VOLUME)
        left_in = [name.split(" (")[0] for name in sample.not_removed]
        known = set(map(roles.role_of, [*removed, *left_in, asked_about]))
        usual = dict.fromkeys(role for scan in scans for role in nuisance_roles([scan]))
        nuisance = Nuisance(removed, [r for r in usual if r not in known], list(sample.not_removed))
        return cls(nuisance, list(sample.notes), list(sample.other_columns))


@dataclass(frozen=True)
class RegionsResult:
    """All stages of one analysis. `permuted` has the main measure under each permutation."""

    cohort: CohortSummary
    stable: StableSummary
    validation: Validation
    fit: FitSummary
    permuted: list[float]

    def predictions(self) -> pd.DataFrame:
        """Each person's held-out prediction."""
        question, validation = self.cohort.question, self.validation
        outcome = question.answered_by(validation.labels)
        scores, expected = np.array(validation.scores), np.array(validation.expected)
        table = pd.DataFrame({"participant_id": self.cohort.participants} | outcome.column)
        table["predicted"] = question.predicted(scores, expected)
        if not question.has_groups:
            table["adjusted"] = outcome.values - expected
        table["score"] = scores
        table["fold"] = np.add(validation.folds, 1)
        table["projection_x"], table["projection_y"] = self.fit.scores, self.fit.pattern
        if self.fit.log_odds_slope is not None:
            table["probability"] = special.expit(self.fit.log_odds_slope * scores)
        return table

    def as_json(self) -> dict[str, Any]:
        """The content of metrics.json, apart from the `SampleSummary` and the command's
        settings."""
        cohort, validation = self.cohort, self.validation
        outcome = cohort.question.answered_by(validation.labels)
        scores, expected = np.array(validation.scores), np.array(validation.expected)
        headline, alone = metrics.headline(outcome), validation.covariates_alone
        observed = validation.measures.values[headline]
        stable, kinds = to_json(self.stable), self._kinds()
        stable["lambda"] = stable.pop("threshold")
        del stable["spared"]
        errors = {
            name: list(map(to_json, errors_by(parts, outcome, scores, expected)))
            for name, parts in cohort.subgroups.items()
        }
        grid = zip(self.fit.grid, validation.grid, strict=True)
        return plain(
            {
                **cohort.question.as_json(),
                **validation.measures.as_json(),
                **stable,
                "mask": to_json(cohort.mask),
                "intensity_scaling": kinds[0]["scaling"],
                "kinds": kinds,
                "spline_knots": cohort.spline_knots,
                "winsorised": cohort.winsorised,
                "min_registration_quality": cohort.min_registration_quality,
                "excluded": dict(sorted(cohort.excluded.items())),
                "n_voxels": self.fit.n_voxels,
                "covariates_alone": alone and alone.as_json(),
                "compact": {"max_voxels": COMPACT_SIZES[-1]} | validation.compact.as_json(),
                "n_folds": len(set(validation.folds)),
                "is_mean_of_sites": validation.is_mean_of_sites,
                "by_site": self._by_site(scores, expected),
                "errors_by": errors,
                "grid": [grid_point(point) | {headline: value} for point, value in grid],
                "p_value": metrics.p_value(observed, self.permuted) if self.permuted else None,
                "n_permutations": len(self.permuted),
                "permutation_scores": self.permuted,
            }
        )

    def _kinds(self) -> list[dict[str, Any]]:
        kinds = list(map(to_json, self.cohort.kinds))
        for kind, systems in zip(kinds, self.stable.spared, strict=False):
            if systems:
                kind |= {"scaling": "spared", "reference_region": ", ".join(systems)}
        return kinds

    def _by_site(self, scores: Array, expected: Array) -> dict[str, Any]:
        """The measures within each site, by the first column that has several."""
        cohort = self.cohort
        outcome = cohort.question.answered_by(self.validation.labels)
        columns = [np.array(cohort.cv_groups)] if cohort.cv_groups else []
        for name, parts in cohort.subgroups.items():
            if roles.role_of(name) == roles.SITE:
                columns.append(np.array(parts.names)[parts.of_person])
        sites = next((s for column in columns if len(s := measurable(outcome, column)) > 1), {})
        within = {}
        for site, rows in sites.items():
            estimates = metrics.estimates_of(outcome.take(rows), scores[rows], expected[rows])
            within[site] = {"n_people": rows.sum()} | metrics.with_intervals(estimates).as_json()
        return within


def grid_point(point: VoxelSet) -> dict[str, Any]:
    described = {"n_voxels": point.n_voxels, "fwhm_mm": point.fwhm_mm}
    described |= {"lambda": point.threshold, "pi": point.pi, "weight": point.weight}
    return {name: value for name, value in described.items() if value is not None}
