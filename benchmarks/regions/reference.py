"""What the regions benchmarks and tests share: the paper's literal loop, and prepared cohorts."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from neurofoci.cohort.building import MatrixOptions, build_cohort
from neurofoci.cohort.cells import VoxelSpace
from neurofoci.cohort.covariates.encoding import Encoding
from neurofoci.cohort.covariates.regression import CovariateFit
from neurofoci.cohort.images.reading import Image
from neurofoci.cohort.matrix import Matrix
from neurofoci.cohort.records import Cohort
from neurofoci.cohort.sample import Participant, Sample
from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.kinds import kind_named
from neurofoci.regions.design import Design
from neurofoci.regions.evaluation import cross_validation
from neurofoci.regions.evaluation.metrics import Measures
from neurofoci.regions.map_data import MapData
from neurofoci.regions.selection.stable_map import StableMap, run_searches, stable_map
from neurofoci.regions.stages import Analysis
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


@dataclass(frozen=True, eq=False)
class ArrayImage:
    data: Array
    grid: Grid

    def read(self) -> Image:
        return Image.of(Volume(self.data, self.grid))


def build(images: Iterable[Array], grid: Grid, options: MatrixOptions) -> tuple[Array, Cohort]:
    """The matrix that the app makes of these images, with no outcome."""
    sources = [[ArrayImage(image, grid)] for image in images]
    sample: Sample = Sample(tuple(Participant(str(row)) for row in range(len(sources))))
    with TemporaryDirectory() as folder:
        path = Path(folder, "matrix.npy")
        cohort = build_cohort(path, sample, sources, options)
        return np.load(path), cohort


def prepare(images: Iterable[Array], grid: Grid, modality: str = "GM") -> tuple[Array, VoxelSpace]:
    """The same by default, and where its voxels lie. Nobody may be left out."""
    data, cohort = build(images, grid, MatrixOptions(kind_named(modality)))
    if cohort.sample.excluded:
        raise ValueError(f"Quality control left out {cohort.sample.excluded}.")
    return data, cohort.parts[0].space


def design_for(
    labels: Array, people: pd.DataFrame, names: Iterable[str] = ("age", "sex")
) -> Design:
    """With these covariates, encoded as the app does."""
    table = people[list(names)]
    return Design.of(labels, Encoding.of(table).columns(table))


def prepare_simulated(cohort: SimulatedCohort) -> tuple[Array, VoxelSpace, Design]:
    data, space = prepare(cohort.images(), cohort.grid, cohort.modality)
    return data, space, design_for((cohort.people["group"] == "AD").to_numpy(), cohort.people)


def map_of(data: Array, design: Design, space: VoxelSpace, seed: int = 0) -> StableMap:
    tested = run_searches(MapData(Matrix(data), space), design, 0.05, seed)
    return stable_map(tested, design, 0.05, seed)


def held_out(data: Array, design: Design, space: VoxelSpace, seed: int) -> Measures:
    learner = Analysis(Matrix(data), design, [space]).learner
    folds = cross_validation.make_folds(design, seed)
    scores = cross_validation.cross_validate(learner, design, folds, seed).scores
    expected, _ = cross_validation.from_covariates(design, folds)
    return cross_validation.measures(design, scores, expected)
