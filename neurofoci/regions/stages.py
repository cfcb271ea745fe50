"""The stages of regions, which `Regions` and the Nipype interfaces both call.

They follow `cohort.building.build_cohort`, in this order: `select_stable`, `validate`, `fit_model`,
`permute` and `tabulate_values`. Each removes the covariates itself, from the people that it learns
from.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from neurofoci.cohort.cells import VoxelSpace, as_volume
from neurofoci.cohort.covariates.encoding import Encoding
from neurofoci.cohort.matrix import Matrix
from neurofoci.cohort.people.roles import LESION_VOLUME, role_of
from neurofoci.cohort.provenance import Provenance
from neurofoci.cohort.records import Cohort
from neurofoci.errors import UsageError
from neurofoci.imaging.atlas import Atlas
from neurofoci.imaging.grid import Array, Grid
from neurofoci.regions.design import Design
from neurofoci.regions.evaluation import cross_validation, metrics
from neurofoci.regions.evaluation.place_values import (
    effect_sizes,
    place_means,
    projection,
    with_adjusted,
)
from neurofoci.regions.map_data import WIDE_MM, MapData
from neurofoci.regions.prediction import shift
from neurofoci.regions.prediction.compact import (
    COMPACT_SIZES,
    PAPER_PIS,
    PAPER_SIZES,
    CompactLearner,
)
from neurofoci.regions.prediction.ensemble import Ensemble
from neurofoci.regions.prediction.model import ImageModel, RegionsModel, Training
from neurofoci.regions.prediction.training import Learner, covariate_weights
from neurofoci.regions.question import Question
from neurofoci.regions.selection import resampling
from neurofoci.regions.selection.spared_tissue import rescaled, spared_systems
from neurofoci.regions.selection.stable_map import StableMap, paper_map, run_searches, stable_map
from neurofoci.regions.summaries import FitSummary, StableSummary, Validation

Procedure = Literal["ensemble", "paper"]
Maps = dict[str, Array]


@dataclass(frozen=True, eq=False)
class Analysis:
    """What every stage works on, and how.

    `spaces` says where the voxels of each kind of map lie, if that is known. A `cohort` also says
    how the rows were scaled.
    """

    matrix: Matrix
    design: Design
    spaces: Sequence[VoxelSpace] = ()
    procedure: Procedure = "ensemble"
    seed: int = 0
    n_jobs: int = 1
    cohort: Cohort | None = None

    def __post_init__(self) -> None:
        check_procedure(self.procedure, self.design.has_groups, len(self.spaces) > 1)

    @property
    def grid(self) -> Grid:
        """That of the first kind of map, on which all results lie."""
        return self.spaces[0].grid

    @property
    def kinds(self) -> list[str]:
        return [part.standard.kind.name for part in self.cohort.parts] if self.cohort else [""]

    @cached_property
    def data(self) -> list[MapData]:
        """Each kind of map, as it is in the matrix."""
        matrices = self.matrix.split([space.n_voxels for space in self.spaces])
        is_given = bool(self.cohort and self.cohort.parts[0].is_fwhm_given)
        may_smooth = not is_given and self.procedure != "paper"
        pairs = zip(matrices, self.spaces, strict=False)
        return [MapData(matrix, space, may_smooth, self.n_jobs) for matrix, space in pairs]

    @cached_property
    def gainless(self) -> list[MapData]:
        """The same as the predictor takes it, whatever the reference of the scaling."""
        if not self.cohort:
            return self.data
        pairs = zip(self.data, self.cohort.parts, strict=True)
        return [data.of(data.matrix.times(part.gains)) for data, part in pairs]

    def scaled_to(self, number: int, systems: Sequence[str]) -> MapData:
        """One kind of map, with these spared systems as its reference."""
        data, cohort = self.data[number], self.cohort
        if not cohort:
            return data
        return data.of(rescaled(data.matrix, cohort.parts[number], systems, cohort.n_visits > 1))

    @cached_property
    def gainless_matrix(self) -> Matrix:
        if not self.cohort or all((part.gains == 1).all() for part in self.cohort.parts):
            return self.matrix
        gains = np.array([part.gains for part in self.cohort.parts])
        kind_of = np.repeat(np.arange(len(gains)), [space.n_voxels for space in self.spaces])
        return self.matrix.through(lambda block, index: block * gains[kind_of[index]])

    @cached_property
    def learner(self) -> Learner:
        if self.procedure == "paper":
            return CompactLearner(self.gainless_matrix, PAPER_SIZES, PAPER_PIS)
        return Ensemble(self.gainless or [self.matrix], self.n_jobs)

    def volumes(self, values: Array) -> list[Array]:
        """A value for each column of the matrix, as a volume for each kind of map."""
        parts = np.split(values, np.cumsum([space.n_voxels for space in self.spaces])[:-1])
        return [as_volume(v, space, self.grid) for v, space in zip(parts, self.spaces, strict=True)]


def check_procedure(procedure: str, has_groups: bool, is_joint: bool) -> None:
    if procedure not in ("ensemble", "paper"):
        raise UsageError(f"The procedure is ensemble or paper, not {procedure}.")
    if procedure == "paper" and (is_joint or not has_groups):
        raise UsageError(
            "The paper's procedure compares two groups on one kind of map. Drop --procedure paper."
        )


def furthest_from_zero(volumes: Sequence[Array]) -> Array:
    """One volume for several kinds of map."""
    merged, *others = volumes
    for other in others:
        merged = np.where(np.abs(other) > np.abs(merged), other, merged)
    return merged


def merged_maps(by_kind: Sequence[Maps]) -> Maps:
    """Where only some kinds of map are stable, a voxel takes its values from those."""
    if len(by_kind) == 1:
        return by_kind[0]
    anywhere = np.any([maps["stable"] for maps in by_kind], axis=0)
    counts = [maps["stable"] | ~anywhere for maps in by_kind]
    return {
        name: furthest_from_zero([maps[name] * c for maps, c in zip(by_kind, counts, strict=True)])
        for name in by_kind[0]
    }


def select_stable(analysis: Analysis, alpha: float) -> tuple[dict[str, Maps], StableSummary]:
    """For each kind of map, the stable mask and the maps around it. The kinds share `alpha`."""
    design, n_kinds = analysis.design, len(analysis.spaces)
    found = [_stable_map(analysis, number, alpha / n_kinds) for number in range(n_kinds)]
    freedom = len(design.labels) - design.fit.rank - 1
    by_kind = {}
    for kind, space, (result, _) in zip(analysis.kinds, analysis.spaces, found, strict=True):
        r = result.correlations
        values = {
            "stable": result.stable,
            "core": result.core,
            "selection": result.selection,
            "importance": result.importance,
            "evidence": result.evidence,
            "scale_mm": result.scale_mm,
            "logp": np.log10(1 / np.minimum(n_kinds * result.p, 1), dtype=np.float32),
            "effect": r,
            "t": r * np.sqrt(freedom / np.maximum(1 - r**2, 1e-7)),
        }
        by_kind[kind] = {name: as_volume(v, space, analysis.grid) for name, v in values.items()}
    first, data = found[0][0], analysis.data[0]
    summary = StableSummary(
        n_stable_voxels=int(np.any([maps["stable"] for maps in by_kind.values()], axis=0).sum()),
        n_core_voxels=int(np.any([maps["core"] for maps in by_kind.values()], axis=0).sum()),
        threshold=first.threshold,
        pi=resampling.PI,
        resampling="bootstrap" if analysis.procedure == "paper" else "halves",
        n_resamples=resampling.N_RESAMPLES,
        n_null_maps=first.n_null_maps,
        n_patterns=first.n_patterns,
        smoothings_mm=[data.space.fwhm_mm, WIDE_MM] if data.may_smooth else [data.space.fwhm_mm],
        spared=[list(systems) for _, systems in found],
    )
    return by_kind, summary


def _stable_map(analysis: Analysis, number: int, alpha: float) -> tuple[StableMap, Sequence[str]]:
    """And the spared systems that it is scaled to.

    Those are chosen with the outcome. So they are used only once the images differ under the
    scaling that is blind to it, and the error rate stays that of the blind test.
    """
    design, seed, cohort = analysis.design, analysis.seed, analysis.cohort
    blind = analysis.data[number]
    systems = spared_systems(cohort.parts[number], design) if cohort else ()
    if analysis.procedure == "paper":
        result = paper_map(blind, design, alpha, seed)
        if systems and result.stable.any():
            return paper_map(analysis.scaled_to(number, systems), design, alpha, seed), systems
        return result, ()
    tested = run_searches(blind, design, alpha, seed)
    if not systems or tested.least_p > alpha:
        return stable_map(tested, design, alpha, seed, _without_lesion_volume(analysis, number)), ()
    retested = run_searches(analysis.scaled_to(number, systems), design, alpha, seed)
    return stable_map(retested.behind(tested), design, alpha, seed), systems


def _without_lesion_volume(analysis: Analysis, number: int) -> Design | None:
    cohort = analysis.cohort
    if not (cohort and cohort.parts[number].standard.kind.is_lesion):
        return None
    table = cohort.sample.covariates
    others = table[[name for name in table if role_of(name) != LESION_VOLUME]]
    return replace(analysis.design, covariates=Encoding.of(others).columns(others))


def validate(analysis: Analysis) -> Validation:
    """Held-out scores: of the predictor, its sets of voxels, the compact one and the covariates."""
    design, seed, n_jobs = analysis.design, analysis.seed, analysis.n_jobs
    folds = cross_validation.make_folds(design, seed)
    cross_validation.check_folds(design, folds)
    compact_learner = CompactLearner(analysis.gainless_matrix, COMPACT_SIZES)
    compact = cross_validation.cross_validate(compact_learner, design, folds, seed, n_jobs)
    held_out = cross_validation.cross_validate(analysis.learner, design, folds, seed, n_jobs)
    expected, covariate_scores = cross_validation.from_covariates(design, folds)
    alone = None
    if design.covariates.size:
        mean = np.full(len(folds), design.labels.mean())
        alone = cross_validation.measures(design, covariate_scores, mean)
    return Validation(
        labels=(1.0 * design.labels).tolist(),
        scores=held_out.scores.tolist(),
        expected=expected.tolist(),
        folds=folds.tolist(),
        measures=cross_validation.measures(design, held_out.scores, expected),
        compact=cross_validation.measures(design, compact.scores, expected),
        covariates_alone=alone,
        grid=[cross_validation.statistic(design, row, expected) for row in held_out.grid_scores],
        is_mean_of_sites=bool(cross_validation.held_out_sites(design)),
    )


def permute(analysis: Analysis, numbers: Iterable[int]) -> list[float]:
    if not (numbers := list(numbers)):
        return []
    return list(
        cross_validation.permutation_scores(
            analysis.learner, analysis.design, numbers, analysis.seed, analysis.n_jobs
        )
    )


def fit_model(
    analysis: Analysis, provenance: Provenance, held_out_scores: Array | None
) -> tuple[RegionsModel, Maps, FitSummary]:
    """Train on everyone. The held-out scores turn its scores into probabilities."""
    design, cohort = analysis.design, analysis.cohort
    assert cohort is not None
    everyone = np.arange(len(design.labels))
    (trained,) = analysis.learner.train(design, [everyone], analysis.seed, analysis.n_jobs)
    voxels = trained.voxel_weights()
    by_kind = np.split(voxels.weights, np.cumsum([s.n_voxels for s in analysis.spaces])[:-1])
    parts = []
    for part, data, weights in zip(cohort.parts, analysis.gainless, by_kind, strict=True):
        preparation = replace(part.standard.preparation, scaling=part.gainless)
        standard = replace(part.standard, preparation=preparation)
        parts.append(ImageModel(standard, weights, shift.profile(data, design), part.sketches))
    matrices = [data.matrix for data in analysis.gainless]
    training = _training(cohort, design, provenance, held_out_scores)
    if held_out_scores is not None:
        folds = cross_validation.make_folds(design, analysis.seed)
        expected, _ = cross_validation.from_covariates(design, folds)
        held_out = cross_validation.measures(design, held_out_scores, expected)
        training = replace(training, held_out=held_out)
    others = covariate_weights(trained.scores, matrices, voxels.weights, design)
    maps = {
        "selected": furthest_from_zero(analysis.volumes(voxels.selected)),
        "weights": furthest_from_zero(analysis.volumes(voxels.weights)),
    }
    summary = FitSummary(
        n_voxels=int(maps["selected"].sum()),
        grid=trained.grid,
        scores=trained.scores.tolist(),
        pattern=projection(matrices, design, trained.scores, voxels.selected).tolist(),
        log_odds_slope=training.log_odds_slope,
    )
    return RegionsModel(training, parts, others), maps, summary


def _training(
    cohort: Cohort, design: Design, provenance: Provenance, held_out_scores: Array | None
) -> Training:
    training = Training(
        Question.of(design.outcome),
        Encoding.of(cohort.sample.covariates),
        cohort.n_visits,
        cohort.sample.is_per_year,
        provenance,
    )
    if not design.has_groups:
        expected = design.fit.coefficients(design.outcome.bounded())
        return replace(training, expected=tuple(expected.tolist()))
    if held_out_scores is None:
        return training
    controls = held_out_scores[~design.labels]
    return replace(
        training,
        log_odds_slope=metrics.log_odds_slope(design.labels, held_out_scores),
        control_scores=(float(controls.mean()), float(controls.std())),
    )


@dataclass(frozen=True, eq=False)
class ValueTables:
    """The tables of those names. `region_means` has a column for each row of `regions`."""

    clusters: pd.DataFrame
    cluster_values: pd.DataFrame
    region_values: pd.DataFrame
    regions: pd.DataFrame
    region_means: Array


def tabulate_values(
    analysis: Analysis,
    clusters: pd.DataFrame,
    numbers: Array,
    atlas: Atlas,
    spared: Sequence[Sequence[str]] = (),
) -> ValueTables:
    """The clusters with their effect sizes, and each person's value in each cluster and region.

    `numbers` are those of `clusters.cluster_numbers`, and `spared` that of a `StableSummary`.
    """
    assert analysis.cohort is not None
    design, kinds = analysis.design, analysis.kinds
    in_clusters, in_regions, regions = [], [], []
    for number, kind in enumerate(kinds):
        data = analysis.scaled_to(number, spared[number] if spared else ())
        means = place_means(data, numbers, analysis.grid, atlas)
        ending = f"_{kind}" if len(kinds) > 1 else ""
        in_clusters.append(means.clusters.add_suffix(ending))
        in_regions.append(means.regions.add_suffix(ending))
        regions.append(pd.DataFrame({"region": means.regions.columns, "modality": kind}))
    cluster_values, region_values = pd.concat(in_clusters, axis=1), pd.concat(in_regions, axis=1)
    names = [f"cluster_{number}" for number in clusters["cluster"]]
    if len(kinds) > 1:
        names = [f"{name}_{kind}" for name, kind in zip(names, clusters["modality"], strict=True)]
    sizes = effect_sizes(cluster_values.reindex(columns=names).to_numpy().T, design)
    who = pd.DataFrame({"participant_id": analysis.cohort.sample.ids} | design.outcome.column)
    return ValueTables(
        clusters.join(sizes.drop(columns="t")),
        pd.concat([who, with_adjusted(cluster_values, design)], axis=1),
        pd.concat([who, with_adjusted(region_values, design)], axis=1),
        pd.concat(regions, ignore_index=True),
        region_values.to_numpy(np.float32),
    )
