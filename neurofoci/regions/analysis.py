"""`Regions`: the whole group analysis, from images to maps, measures and a model."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from neurofoci.errors import InputError
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.grid import Array, unmask
from neurofoci.imaging.nifti import Source, as_source, read_header, to_image
from neurofoci.kinds import kind_named
from neurofoci.regions import stages
from neurofoci.regions.classifier import Procedure
from neurofoci.regions.covariates import residualise_file
from neurofoci.regions.images import Image
from neurofoci.regions.matrix import Matrix
from neurofoci.regions.outcome import TwoGroups
from neurofoci.regions.preparation import FWHM_MM
from neurofoci.regions.summaries import cluster_table
from neurofoci.regions.validation import permutation_scores


class Regions(BaseEstimator):
    """Finds the voxels that tell two groups apart, and measures how well they do.

    The parameters are the command's options of the same names, and `kind` is its `--modality`.

    Attributes
    ----------
    stable_mask_img_, clusters_ : the stable mask, and its table of clusters.
    metrics_, predictions_ : the content of metrics.json and predictions.tsv.
    model_ : what `predict` uses. Its `save` writes a file for `neurofoci-tools predict`.
    """

    def __init__(
        self,
        kind: str = "GM",
        *,
        fwhm: float = FWHM_MM,
        alpha: float = 0.05,
        permutations: int = 0,
        procedure: Procedure = "ensemble",
        random_state: int = 0,
        n_jobs: int = 1,
    ) -> None:
        self.kind = kind
        self.fwhm = fwhm
        self.alpha = alpha
        self.permutations = permutations
        self.procedure = procedure
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, imgs: Any, y: Any, covariates: Any = None, groups: Any = None) -> Self:
        """Of the two values in `y`, the later in sorted order means patient."""
        sources, outcome = _sources(imgs), TwoGroups.of(y)
        self.classes_ = np.unique(y)
        people = pd.DataFrame({"participant_id": list(map(str, sources))})
        if groups is not None:
            people["cv_group"] = np.asarray(groups)
        with TemporaryDirectory() as folder, threadpool_limits(1):
            path, residuals = Path(folder, "matrix.npy"), Path(folder, "residuals.npy")
            built = stages.build_matrix(
                path,
                [partial(Image.read, source) for source in sources],
                [read_header(source).grid for source in sources],
                people,
                _table(covariates, len(sources)),
                outcome,
                stages.MatrixOptions(kind_named(self.kind), self.fwhm),
                self.n_jobs,
            )
            removed = residualise_file(path, residuals, built.design.covariates, self.n_jobs)
            self._analyse(Matrix.open(residuals), removed, built)
        return self

    def _analyse(self, matrix: Matrix, removed: Array, built: stages.BuiltMatrix) -> None:
        design, how = built.design, (self.procedure, self.random_state, self.n_jobs)
        maps, stable = stages.select_stable(matrix, design, self.alpha, *how)
        held_out = stages.validate(matrix, design, *how)
        self.model_, _, fitted = stages.fit_model(built.model, removed, matrix, design, *how)
        permuted = list(permutation_scores(matrix, design, range(1, self.permutations + 1), *how))
        self.metrics_, self.predictions_ = stages.summarise(
            built.summary, stable, held_out, fitted, permuted
        )
        mask, grid = self.model_.preparation.mask, self.model_.preparation.grid
        found, effect = unmask(maps["stable"], mask), unmask(maps["effect"], mask)
        self.stable_mask_img_ = to_image(found, grid)
        self.clusters_ = cluster_table(found, effect, grid, load_atlas(), design.outcome.patients)

    def decision_function(self, imgs: Any, covariates: Any = None) -> Array:
        """Each new person's score. Positive means patient."""
        check_is_fitted(self)
        scores = [self.model_.image_score(Image.read(source)) for source in _sources(imgs)]
        return self.model_.covariate_scores(_table(covariates, len(scores))) + scores

    def predict(self, imgs: Any, covariates: Any = None) -> Array:
        return self.classes_[1 * (self.decision_function(imgs, covariates) > 0)]


def _sources(imgs: Sequence[Any]) -> list[Source]:
    return [as_source(img, f"image {number}") for number, img in enumerate(imgs, 1)]


def _table(covariates: Any, n_people: int) -> pd.DataFrame:
    table = pd.DataFrame(index=range(n_people)) if covariates is None else pd.DataFrame(covariates)
    if len(table) != n_people:
        raise InputError(f"There are {n_people} images and {len(table)} rows of covariates.")
    return table.reset_index(drop=True)
