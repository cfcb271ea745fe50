"""What goes with a matrix: who its rows are, where its columns lie, and how it was made."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from neurofoci.cohort.cells import VoxelSpace
from neurofoci.cohort.gaps import Gap
from neurofoci.cohort.images.preparation import Divisor
from neurofoci.cohort.images.standard import ImageStandard
from neurofoci.cohort.matrix import Matrix, write_matrix
from neurofoci.cohort.people.roles import LESION_VOLUME
from neurofoci.cohort.sample import Sample
from neurofoci.imaging.grid import Array


@dataclass(frozen=True)
class ImageQuality:
    """Of a person's worst image: its likeness to the typical one, and its share of the brain."""

    registration_quality: float
    coverage: float


@dataclass(frozen=True, eq=False)
class CohortPart:
    """One kind of map. The arrays have a row for each row of the matrix.

    Attributes
    ----------
    mean : the mean row.
    is_fwhm_given : the user has asked for this smoothing and no other.
    gainless, gains : the scaling for a predictor, and what takes each row to it.
    systems : where the scaling is provisional, the log of each row's mean in each usual reference.
    sketches : of everyone's first image, and then of any second.
    n_constant, n_missing : how many voxels were left out, for each reason.
    """

    standard: ImageStandard
    reference_region: str | None
    mean: Array
    is_fwhm_given: bool
    gainless: Divisor
    gains: Array
    systems: dict[str, Array]
    sketches: Array
    n_constant: int
    n_missing: int
    gaps: list[Gap]

    @property
    def space(self) -> VoxelSpace:
        return self.standard.preparation.space

    def take(self, rows: Array) -> Self:
        by_visit = self.sketches.reshape(-1, len(self.gains), self.sketches.shape[1])
        systems = {name: values[rows] for name, values in self.systems.items()}
        sketches = np.vstack(list(by_visit[:, rows]))
        return replace(self, gains=self.gains[rows], systems=systems, sketches=sketches)


@dataclass(frozen=True, eq=False)
class Cohort:
    """The matrix has a row for each of `sample`, and the voxels of each of `parts` in turn.

    `offered` is the sample before quality control, and `quality` has each of its people.
    """

    sample: Sample[Any]
    offered: Sample[Any]
    parts: tuple[CohortPart, ...]
    quality: dict[str, ImageQuality]
    n_visits: int

    def people_table(self) -> pd.DataFrame:
        """Everyone whose image was read: their source, its quality, and their covariates."""
        members, included = self.offered.members, set(self.sample.ids)
        columns: dict[str, Any] = {"participant_id": self.offered.ids}
        columns |= self.offered.outcome.column if self.offered.outcome else {}
        for name in ("original_group", "cv_group", "family", "years", "source"):
            if any(values := [getattr(member, name) for member in members]):
                columns[name] = values
        columns["included"] = [person in included for person in self.offered.ids]
        quality = pd.DataFrame([vars(self.quality[person]) for person in self.offered.ids])
        table = pd.DataFrame(columns).join(quality.round(4))
        covariates = self.offered.covariates
        if LESION_VOLUME in self.sample.covariate_names:
            volumes = self.sample.covariates[LESION_VOLUME].set_axis(self.sample.ids)
            covariates[LESION_VOLUME] = table["participant_id"].map(volumes)
        return table.join(covariates.rename(columns={name: f"{name}_covariate" for name in table}))


def join_cohorts(
    path: Path, sample: Sample[Any], matrices: Sequence[Matrix], cohorts: Sequence[Cohort]
) -> Cohort:
    """Put several kinds of map side by side, for those of `sample` who are in every matrix."""
    offered = set(sample.ids)
    reasons = {
        person: reason
        for cohort in cohorts
        for person, reason in cohort.sample.excluded.items()
        if person in offered
    }
    analysed, parts, positions = sample.without(reasons), [], []
    for cohort in cohorts:
        row_of = {person: row for row, person in enumerate(cohort.sample.ids)}
        rows = np.array([row_of[person] for person in analysed.ids], int)
        positions.append(rows)
        parts.append(cohort.parts[0].take(rows))
        if LESION_VOLUME in cohort.sample.covariate_names:
            volumes_ml = cohort.sample.covariates[LESION_VOLUME].iloc[rows]
            analysed = analysed.with_covariate(LESION_VOLUME, list(volumes_ml))
    blocks = (
        matrix.voxels(index)[:, rows]
        for matrix, rows in zip(matrices, positions, strict=True)
        for index in matrix.blocks()
    )
    n_voxels = sum(matrix.n_voxels for matrix in matrices)
    write_matrix(path, (len(analysed.members), n_voxels), blocks, by_voxel=True)
    quality = {
        person: ImageQuality(
            float(np.fmin.reduce([c.quality[person].registration_quality for c in cohorts])),
            min(cohort.quality[person].coverage for cohort in cohorts),
        )
        for person in sample.ids
    }
    return Cohort(analysed, sample, tuple(parts), quality, cohorts[0].n_visits)
