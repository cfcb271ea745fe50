"""What the regions benchmarks and tests share: the paper's literal loop, and prepared cohorts."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from neurofoci.imaging.grid import Array, Volume
from neurofoci.kinds import kind_named
from neurofoci.regions.cohort import assemble_cohort
from neurofoci.regions.covariates import CovariateFit
from neurofoci.regions.design import Design
from neurofoci.regions.images import Image
from neurofoci.regions.matrix import Matrix
from neurofoci.regions.preparation import FWHM_MM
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


def prepare(volumes: Sequence[Volume], modality: str = "GM") -> tuple[Array, Array]:
    """The matrix and mask that the app makes of these images by default."""
    loaders = [partial(Image.of, volume) for volume in volumes]
    cohort = assemble_cohort(loaders, volumes[0].grid, kind_named(modality), FWHM_MM)
    if cohort.rejected:
        raise ValueError(f"Quality control left out {cohort.rejected}.")
    return np.array(list(cohort.rows())), cohort.preparation.mask


def residualised(data: Array, design: Design) -> Matrix:
    """The matrix after `Residualise`."""
    return Matrix(np.asfortranarray(CovariateFit(design.covariates).residuals(data.T).T))


def prepare_simulated(cohort: SimulatedCohort) -> tuple[Array, Array, Design]:
    """The matrix, mask and design, with the first group as patients and age and sex removed."""
    data, mask = prepare([Volume(image, cohort.grid) for image in cohort.images()], cohort.modality)
    people = cohort.people
    covariates = np.column_stack([people["age"], people["sex"] == "M"])
    return data, mask, Design.of((people["group"] == people["group"][0]).to_numpy(), covariates)
