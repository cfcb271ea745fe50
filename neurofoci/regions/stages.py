"""The stages of regions, which `Regions` and the Nipype interfaces both call.

`building.build_matrix` comes first. Then, in order: `select_stable`, `validate`, `fit_model`,
`summarise`, `summaries.cluster_table` and `tabulate_values`. Each removes the covariates itself,
from the people that it learns from. `spaces` says where the matrix's voxels lie, for each kind of
map in it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from neurofoci.errors import UsageError
from neurofoci.imaging.atlas import Atlas
from neurofoci.imaging.grid import Array, Volume
from neurofoci.regions import metrics, shift, stability, validation
from neurofoci.regions.design import Design
from neurofoci.regions.learning import Learner
from neurofoci.regions.matrix import Matrix
from neurofoci.regions.model import RegionsModel
from neurofoci.regions.outcome import TwoGroups, described
from neurofoci.regions.scales import FWHM_MM, VoxelSpace, as_volume
from neurofoci.regions.sparse import COMPACT_SIZES, SparseLearner
from neurofoci.regions.stable_map import paper_map, stable_map
from neurofoci.regions.summaries import mean_values, projection, with_effect_sizes

Summary = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Analysis:
    """What every stage works on, and how."""

    matrix: Matrix
    design: Design
    spaces: Sequence[VoxelSpace]
    procedure: validation.Procedure = "ensemble"
    seed: int = 0
    n_jobs: int = 1

    def __post_init__(self) -> None:
        check_procedure(
            self.procedure, isinstance(self.design.outcome, TwoGroups), len(self.spaces) > 1
        )

    @property
    def parts(self) -> list[tuple[Matrix, VoxelSpace]]:
        matrices = self.matrix.split([space.n_voxels for space in self.spaces])
        return list(zip(matrices, self.spaces, strict=True))

    @cached_property
    def learner(self) -> Learner:
        return validation.make_learner(self.matrix, self.spaces, self.procedure, self.n_jobs)

    def volumes(self, **maps: Array) -> dict[str, Array]:
        return {name: as_volume(values, self.spaces) for name, values in maps.items()}


def check_procedure(procedure: str, has_groups: bool, is_joint: bool) -> None:
    if procedure not in ("ensemble", "paper"):
        raise UsageError(f"The procedure is ensemble or paper, not {procedure}.")
    if procedure == "paper" and (is_joint or not has_groups):
        raise UsageError(
            "The paper's procedure compares two groups on one kind of map. Drop --procedure paper."
        )


def smoothing_of(procedure: str, fwhm_mm: float | None) -> float | None:
    """The one smoothing to use, or None to search several."""
    return FWHM_MM if fwhm_mm is None and procedure == "paper" else fwhm_mm


def select_stable(analysis: Analysis, alpha: float) -> tuple[dict[str, Array], Summary]:
    """The stable mask and the maps around it, by name. Several kinds of map share `alpha`."""
    design, n_parts, is_paper = analysis.design, len(analysis.spaces), analysis.procedure == "paper"
    found = [
        (paper_map if is_paper else stable_map)(
            matrix, design, space, alpha / n_parts, analysis.seed, analysis.n_jobs
        )
        for matrix, space in analysis.parts
    ]
    joined = {
        name: np.concatenate([getattr(one, name) for one in found])
        for name in ("selection", "importance", "evidence", "scale_mm", "p")
    }
    r = np.concatenate([one.correlations for one in found])
    freedom = len(design.labels) - design.fit.rank - 1
    maps = analysis.volumes(
        stable=joined["selection"] >= stability.PI,
        logp=np.log10(1 / np.minimum(n_parts * joined.pop("p"), 1)),
        effect=r,
        t=r * np.sqrt(freedom / np.maximum(1 - r**2, 1e-7)),
        **joined,
    )
    summary = {
        "n_stable_voxels": maps["stable"].sum(),
        "lambda": found[0].threshold,
        "pi": stability.PI,
    }
    summary |= {
        "resampling": "bootstrap" if is_paper else "halves",
        "n_resamples": stability.N_RESAMPLES,
    }
    return maps, summary | {"n_null_maps": found[0].n_null_maps, "n_patterns": found[0].n_patterns}


def validate(analysis: Analysis) -> Summary:
    """Held-out scores: of the predictor, its sets of voxels, the compact one and the covariates."""
    design, how = analysis.design, (analysis.seed, analysis.n_jobs)
    validation.check_folds(design, folds := validation.make_folds(design, analysis.seed))
    held_out = validation.cross_validate(analysis.learner, design, folds, *how)
    compact = validation.cross_validate(
        SparseLearner(analysis.matrix, COMPACT_SIZES), design, folds, *how
    )
    expected, alone = validation.from_covariates(design, folds)
    return vars(held_out) | {
        "folds": folds,
        "labels": design.labels,
        "units": design.units,
        "expected": expected,
        "covariate_scores": alone if design.covariates.size else None,
        "compact_scores": compact.scores,
    }


def permute(analysis: Analysis, numbers: Iterable[int]) -> list[float]:
    how = analysis.seed, analysis.n_jobs
    return list(validation.permutation_scores(analysis.learner, analysis.design, numbers, *how))


def fit_model(
    analysis: Analysis, blank: RegionsModel, held_out_scores: Array | None
) -> tuple[RegionsModel, dict[str, Array], Summary]:
    """Train on everyone. The held-out scores turn its scores into probabilities."""
    matrix, design, training = analysis.matrix, analysis.design, blank.training
    (trained,) = analysis.learner.train(
        design, [np.arange(matrix.n_people)], analysis.seed, analysis.n_jobs
    )
    weights, covariate_weights, selected = trained.linear_form(matrix, design)
    own_weights = np.split(weights, np.cumsum([space.n_voxels for space in analysis.spaces])[:-1])
    parts = [
        replace(part, weights=own, profile=shift.profile(values, design, space, analysis.n_jobs))
        for part, own, (values, space) in zip(blank.parts, own_weights, analysis.parts, strict=True)
    ]
    if not training.has_groups:
        training = replace(training, expected=design.fit.coefficients(design.labels).tolist())
    elif held_out_scores is not None:
        controls = held_out_scores[~design.labels]
        slope = metrics.log_odds_slope(design.labels, held_out_scores)
        training = replace(
            training, log_odds_slope=slope, control_scores=[controls.mean(), controls.std()]
        )
    maps = analysis.volumes(selected=selected, weights=weights)
    summary = {
        "n_voxels": maps["selected"].sum(),
        "grid": trained.grid,
        "projection": projection(matrix, design, trained.scores, selected),
    }
    return RegionsModel(training, parts, covariate_weights), maps, summary


def summarise(
    cohort: Summary, stable: Summary, held_out: Summary, fitted: Summary, permuted: list[float]
) -> tuple[Summary, pd.DataFrame]:
    """The metrics and each person's held-out prediction, from the earlier stages' summaries."""
    outcome = described(cohort, held_out["labels"])
    design = Design.of(outcome, units=held_out["units"])
    scores, expected = np.array(held_out["scores"]), np.array(held_out["expected"])
    x, y = np.transpose(fitted["projection"])
    predictions = {"participant_id": cohort["participants"]} | outcome.predictions(scores, expected)
    predictions |= {"score": scores, "fold": np.add(held_out["folds"], 1)}
    alone, mean = held_out["covariate_scores"], np.full(len(scores), outcome.values.mean())
    found = outcome.description | validation.measures(design, scores, expected) | stable
    found |= {
        name: value for name, value in cohort.items() if name not in ("participants", "sites")
    }
    found |= {
        "n_voxels": fitted["n_voxels"],
        "covariates_alone": None
        if alone is None
        else validation.measures(design, np.array(alone), mean),
        "compact": {"max_voxels": COMPACT_SIZES[-1]}
        | validation.measures(design, np.array(held_out["compact_scores"]), expected),
        "n_folds": len(set(held_out["folds"])),
        "is_mean_of_sites": bool(validation.held_out_sites(design)),
        "by_site": _by_site(design, cohort["sites"], scores, expected),
        "grid": [
            point | {outcome.headline: validation.statistic(design, np.array(own), expected)}
            for point, own in zip(fitted["grid"], held_out["grid_scores"], strict=True)
        ],
        "p_value": metrics.p_value(found[outcome.headline], permuted) if permuted else None,
        "n_permutations": len(permuted),
        "permutation_scores": permuted,
    }
    return found, pd.DataFrame(predictions | {"projection_x": x, "projection_y": y})


def _by_site(design: Design, columns: list[Array], scores: Array, expected: Array) -> Summary:
    """The measures within each site, by the first of these columns that has several."""
    for column in columns:
        if len(sites := validation.measurable(design.outcome, np.asarray(column))) > 1:
            return {
                name: {"n_people": rows.sum()}
                | metrics.with_intervals(
                    design.outcome.take(rows).estimates(scores[rows], expected[rows])
                )
                for name, rows in sites.items()
            }
    return {}


def tabulate_values(
    analysis: Analysis, cohort: Summary, clusters: pd.DataFrame, numbers: Array, atlas: Atlas
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The clusters with their effect sizes, and each person's value in each cluster and region."""
    parts = dict(zip((kind["name"] for kind in cohort["kinds"]), analysis.parts, strict=True))
    in_clusters, in_regions = mean_values(parts, Volume(numbers, analysis.spaces[0].grid), atlas)
    outcome = described(cohort, analysis.design.labels)
    who = pd.DataFrame({"participant_id": cohort["participants"]} | outcome.column)
    return (
        with_effect_sizes(clusters, in_clusters, analysis.design),
        who.join(in_clusters),
        pd.concat([who, in_regions], axis=1),
    )
