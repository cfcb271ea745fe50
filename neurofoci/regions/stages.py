"""The stages of regions, which `Regions` and the Nipype interfaces both call.

In order: `build_matrix`, `covariates.residualise_file`, then `select_stable`, `validate` and
`fit_model` on the residuals, and `summarise`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid
from neurofoci.imaging.masks import read_mask_on
from neurofoci.imaging.nifti import Source
from neurofoci.kinds import MapKind
from neurofoci.regions import stability
from neurofoci.regions.classifier import Procedure, train_classifiers
from neurofoci.regions.cohort import Cohort, Loader, assemble_cohort
from neurofoci.regions.covariates import Encoding, check_covariates
from neurofoci.regions.design import Design
from neurofoci.regions.images import check_resampling, common_grid
from neurofoci.regions.matrix import Matrix
from neurofoci.regions.metrics import p_value
from neurofoci.regions.model import RegionsModel, Training
from neurofoci.regions.outcome import TwoGroups
from neurofoci.regions.summaries import projection
from neurofoci.regions.validation import check_folds, covariate_scores, cross_validate, make_folds

Summary = dict[str, Any]


@dataclass(frozen=True)
class MatrixOptions:
    kind: MapKind
    fwhm_mm: float
    mask: Source | None = None
    reference_region: Source | None = None
    space: str = ""
    tracer: str = ""


@dataclass(frozen=True, eq=False)
class BuiltMatrix:
    """What goes with a matrix. `model` has no weights yet, and `people` has everyone's quality."""

    design: Design
    model: RegionsModel
    mean: Array
    people: pd.DataFrame
    summary: Summary


def build_matrix(
    path: Path,
    loaders: Sequence[Loader],
    grids: Sequence[Grid],
    people: pd.DataFrame,
    covariates: pd.DataFrame,
    outcome: TwoGroups,
    options: MatrixOptions,
    n_jobs: int = 1,
) -> BuiltMatrix:
    """Check the images, and write those that pass to `path` as a people × voxels matrix.

    `people` has `participant_id` and optionally `cv_group`, in the order of the other arguments.
    """
    names, grid = list(people["participant_id"]), common_grid(grids)
    check_resampling(names, grids, outcome.values)
    within, reference = (
        read_mask_on(one, grid) if one else None for one in (options.mask, options.reference_region)
    )
    cohort = assemble_cohort(
        loaders, grid, options.kind, options.fwhm_mm, within, reference, n_jobs
    )
    kept, survey = np.array(cohort.kept), cohort.survey
    rejected = {names[row]: why for row, why in cohort.rejected.items()}
    outcome = outcome.take(kept)
    try:
        outcome.check()
        check_covariates(covariates.iloc[kept], outcome.values)
    except InputError as error:
        left_out = "".join(f" {who} was left out ({why})." for who, why in rejected.items())
        raise type(error)(f"{error}{left_out}") from error
    encoding = Encoding.of(covariates.iloc[kept])
    units = people["cv_group"].to_numpy(str)[kept] if "cv_group" in people else None
    training = Training(
        outcome.patients,
        outcome.reference,
        options.kind,
        options.space,
        options.tracer,
        dict(encoding.terms),
        survey.min_likeness,
        survey.zero_is_missing,
        float(np.median(survey.levels)),
    )
    summary = {"participants": [names[row] for row in kept], "excluded": rejected}
    return BuiltMatrix(
        Design.of(outcome, encoding.columns(covariates.iloc[kept]), units),
        RegionsModel(
            training, cohort.preparation, 0 * survey.typical, np.zeros(1 + encoding.n_columns)
        ),
        cohort.write(path, n_jobs),
        _people_table(people, covariates, cohort),
        summary | outcome.description | _describe(cohort),
    )


def select_stable(
    matrix: Matrix, design: Design, alpha: float, procedure: Procedure, seed: int, n_jobs: int
) -> tuple[dict[str, Array], Summary]:
    """The stable mask and the maps around it, by name."""
    plan = stability.ResamplingPlan("bootstrap" if procedure == "paper" else "halves", seed=seed)
    threshold = stability.calibrate_threshold(matrix, design, alpha, plan, n_jobs)
    response, counts = design.response(), plan.counts(design)
    selection, importance = stability.stability_maps(matrix, response, counts, threshold, n_jobs)
    maps = {"stable": selection >= plan.pi, "selection": selection, "importance": importance}
    summary = {"n_stable_voxels": maps["stable"].sum(), "lambda": threshold, "pi": plan.pi}
    summary |= {"resampling": plan.resampling, "n_resamples": plan.n_resamples}
    return maps | {"effect": stability.correlations(matrix, response, n_jobs)}, summary


def validate(
    matrix: Matrix, design: Design, procedure: Procedure, seed: int, n_jobs: int
) -> Summary:
    """Held-out scores of the classifier, of each of its voxel sets, and of the covariates."""
    check_folds(design, folds := make_folds(design, seed))
    held_out = vars(cross_validate(matrix, design, folds, procedure, seed, n_jobs))
    alone = covariate_scores(design, folds) if design.covariates.size else None
    return held_out | {"labels": design.labels, "covariate_scores": alone}


def fit_model(
    blank: RegionsModel,
    removed: Array,
    matrix: Matrix,
    design: Design,
    procedure: Procedure,
    seed: int,
    n_jobs: int,
) -> tuple[RegionsModel, dict[str, Array], Summary]:
    """Train on everyone. `removed` is the fit of the covariates that `matrix` lacks."""
    everyone = [np.arange(matrix.n_people)]
    (classifier,) = train_classifiers(matrix, design, everyone, procedure, seed, n_jobs)
    weights, others = classifier.linear_form(matrix, design, removed)
    summary = {
        "n_voxels": classifier.selected.sum(),
        "grid": [member.description for member in classifier.members],
        "projection": projection(matrix, classifier),
    }
    maps = {"selected": classifier.selected, "weights": weights}
    return replace(blank, weights=weights, covariate_weights=others), maps, summary


def summarise(
    cohort: Summary, stable: Summary, held_out: Summary, fitted: Summary, permuted: list[float]
) -> tuple[Summary, pd.DataFrame]:
    """The metrics and each person's held-out prediction, from the earlier stages' summaries."""
    outcome = TwoGroups(np.array(held_out["labels"]), cohort["patients"], cohort["reference"])
    scores, alone = np.array(held_out["scores"]), held_out["covariate_scores"]
    x, y = np.transpose(fitted["projection"])
    predictions = {"participant_id": cohort["participants"]} | outcome.predictions(scores)
    predictions |= {"score": scores, "fold": np.add(held_out["folds"], 1)}
    metrics = outcome.description | outcome.measures(scores) | stable
    metrics |= {name: value for name, value in cohort.items() if name != "participants"}
    metrics |= {
        "n_voxels": fitted["n_voxels"],
        "covariates_alone": None if alone is None else outcome.measures(np.array(alone)),
        "n_folds": len(set(held_out["folds"])),
        "grid": [
            point | {"balanced_accuracy": outcome.statistic(np.array(own))}
            for point, own in zip(fitted["grid"], held_out["grid_scores"], strict=True)
        ],
        "p_value": p_value(outcome.statistic(scores), permuted) if permuted else None,
        "n_permutations": len(permuted),
        "permutation_scores": permuted,
    }
    return metrics, pd.DataFrame(predictions | {"projection_x": x, "projection_y": y})


def _people_table(people: pd.DataFrame, covariates: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    table = people.assign(
        included=[row not in cohort.rejected for row in people.index],
        registration_quality=cohort.first_look.likeness.round(4),
        coverage=cohort.first_look.coverage.round(4),
    )
    return table.join(covariates.rename(columns={name: f"{name}_covariate" for name in table}))


def _describe(cohort: Cohort) -> dict[str, Any]:
    survey = cohort.survey
    return {
        "mask": {
            "n_voxels": survey.mask.sum(),
            "n_constant": survey.n_constant,
            "n_missing": survey.n_missing,
            "voxel_mm": cohort.preparation.grid.voxel_sizes_mm.round(3),
        },
        "intensity_scaling": cohort.preparation.scaling,
        "min_registration_quality": cohort.first_look.min_likeness,
    }
