"""What the regions benchmarks and tests share: the paper's literal loop, and prepared cohorts."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.kinds import kind_named
from neurofoci.regions.cohort import assemble_cohort
from neurofoci.regions.covariates import CovariateFit
from neurofoci.regions.design import Design
from neurofoci.regions.images import Image
from neurofoci.regions.matrix import Matrix
from neurofoci.regions.scales import FWHM_MM, VoxelSpace
from neurofoci.regions.validation import (
    cross_validate,
    from_covariates,
    make_folds,
    make_learner,
    measures,
)
from neurofoci.simulate.cohort import SimulatedCohort


def literal_loop(data: Array, response: Array, counts: Array, threshold: float) -> Array:
    """Equations 2 and 3 of the paper as written: copy, standardise and correlate per resample."""
    kept = np.zeros(data.shape[1])
    for drawn in counts:
        rows = np.repeat(np.arange(len(drawn)), drawn.astype(int))
        sample, labels = data[rows], response[rows].astype(data.dtype)
        sample -= sample.mean(axis=0)
        sample /= sample.std(axis=0)
        products = (labels - labels.mean()) / labels.std() @ sample / len(rows)
        kept += np.sign(products) * np.maximum(np.abs(products) - threshold, 0) != 0
    return kept / len(counts)


def residualised(data: Array, design: Design) -> Matrix:
    """The matrix after `Residualise`."""
    return Matrix(np.asfortranarray(CovariateFit(design.covariates).residuals(data.T).T))


def prepare(images: Iterable[Array], grid: Grid, modality: str = "GM") -> tuple[Array, VoxelSpace]:
    """The matrix that the app makes of these images by default, and where its voxels lie."""
    loaders = [partial(Image.of, Volume(image, grid)) for image in images]
    cohort = assemble_cohort(loaders, grid, kind_named(modality), FWHM_MM)
    if cohort.rejected:
        raise ValueError(f"Quality control left out {cohort.rejected}.")
    return np.array(list(map(cohort.prepared, cohort.kept))), VoxelSpace(
        cohort.preparation.mask, grid
    )


def prepare_simulated(cohort: SimulatedCohort) -> tuple[Array, VoxelSpace, Design]:
    """With the first group as patients, and age and sex removed."""
    data, space = prepare(cohort.images(), cohort.grid, cohort.modality)
    people = cohort.people
    covariates = np.column_stack([people["age"], people["sex"] == "M"])
    return data, space, Design.of((people["group"] == people["group"][0]).to_numpy(), covariates)


def held_out(
    data: Array, design: Design, space: VoxelSpace | None = None, seed: int = 0
) -> dict[str, Any]:
    """The app's held-out measures, with their intervals."""
    learner, folds = make_learner(Matrix(data), [space] if space else []), make_folds(design, seed)
    scores = cross_validate(learner, design, folds, seed).scores
    return measures(design, scores, from_covariates(design, folds)[0])
