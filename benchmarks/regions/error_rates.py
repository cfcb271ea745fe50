"""Whether the stable mask, the p-value and the intervals keep their stated error rates.

    python -m benchmarks.regions.error_rates masks|p-values|intervals [--data DIR]

With --data, the noise is that of real grey-matter maps. Without, it is Gaussian, on the same grid.
"""

import argparse
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats
from threadpoolctl import threadpool_limits

from benchmarks.common import planted
from benchmarks.regions.reference import design_for, held_out, map_of, prepare
from neurofoci.cohort.cells import VoxelSpace
from neurofoci.cohort.matrix import Matrix
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.grid import Array
from neurofoci.imaging.smoothing import smooth_columns
from neurofoci.regions.design import Design
from neurofoci.regions.evaluation.cross_validation import permutation_scores
from neurofoci.regions.evaluation.metrics import auc, balanced_accuracy, headline, p_value
from neurofoci.regions.evaluation.place_values import place_means, region_statistics
from neurofoci.regions.map_data import MapData
from neurofoci.regions.stages import Analysis
from neurofoci.simulate.cohort import simulate_cohort

N_PERMUTATIONS, FIRST_SEED = 19, 5000


@dataclass(frozen=True)
class Null:
    """A cohort whose groups have equal means, apart from the effect of age.

    Patients vary `spread` times as much, everywhere or in one `lobe`, or have a wider range of
    smooth `gains`. With `older`, the chance of being a patient rises with age. With
    `middle_aged`, the controls are the young and the old. `twins` share 40% of their variance.
    """

    n_patients: int
    n_controls: int
    spread: float = 1.0
    lobe: bool = False
    gains: float = 0.0
    older: bool = False
    numeric: bool = False
    middle_aged: bool = False
    twins: bool = False


NULLS = {
    "50 + 50": Null(50, 50),
    "10 + 10": Null(10, 10),
    "15 + 60, 1.5 times the spread": Null(15, 60, 1.5),
    "15 + 60, the same in one lobe": Null(15, 60, 1.5, lobe=True),
    "15 + 60, gains that vary by 8%": Null(15, 60, gains=0.06),
    "30 + 30, patients older": Null(30, 30, older=True),
    "15 + 60, older and 1.5 times the spread": Null(15, 60, 1.5, older=True),
    "80 people, a skewed number that goes with age": Null(0, 80, numeric=True),
    "40 + 40, patients middle-aged": Null(40, 40, middle_aged=True),
    "24 + 24, in pairs of twins": Null(24, 24, twins=True),
}


@cache
def population(data_dir: Path | None, step: int = 2) -> tuple[Array, VoxelSpace, pd.DataFrame]:
    """178 people's prepared voxels, where those lie, and their table."""
    if data_dir:
        maps = planted.read_ixi(data_dir, step)
        return *prepare(maps.images, maps.grid), maps.people
    cohort = simulate_cohort({"CN": 178}, voxel_mm=2 * step, deficit=0, n_sites=1)
    return *prepare(cohort.images(), cohort.grid), cohort.people


def null_cohort(
    case: Null, seed: int, data_dir: Path | None, step: int = 2
) -> tuple[Array, Design, VoxelSpace]:
    """The ageing is that of the real maps. Only the spread around it is changed."""
    (data, space, everyone), rng = population(data_dir, step), np.random.default_rng([seed, 7])
    order = rng.permutation(len(data))
    n_people = case.n_patients + case.n_controls
    rows = order[:n_people]
    people = everyone.iloc[rows]
    ages = stats.zscore(people["age"].to_numpy())
    if case.numeric:
        return data[rows], design_for(0.5 * ages + rng.lognormal(0, 0.6, n_people), people), space
    propensity = (
        case.older * ages - 5 * case.middle_aged * np.abs(ages) + rng.normal(0, 1.3, n_people)
    )
    labels = np.argsort(np.argsort(-propensity)) < case.n_patients
    usual = design_for(np.arange(len(data)), everyone).fit.fitted(data.T).T
    residuals = (data - usual)[rows]
    if case.twins:
        pairs = np.arange(n_people) // 2
        images = (
            usual[rows] + 0.6**0.5 * residuals + 0.4**0.5 * (data - usual)[order[n_people + pairs]]
        )
        covariates = design_for(labels, people).covariates
        return (
            images.astype(np.float32),
            Design.of(pairs < case.n_patients // 2, covariates, pairs),
            space,
        )
    places = space.grid.coordinates_mm(space.mask)
    where = np.linalg.norm(places - rng.choice(places), axis=1) < (45 if case.lobe else np.inf)
    images = usual[rows] + residuals * (1 + (case.spread - 1) * np.outer(labels, where))
    if case.gains:
        fields = rng.standard_normal((space.n_voxels, case.n_patients), np.float32)
        smooth_columns(fields, space.mask, space.grid, 40)
        gains = fields / fields.std() + rng.normal(size=case.n_patients)
        images[labels] *= 1 + case.gains * gains.T
    return images.astype(np.float32), design_for(labels, people), space


def masks(name: str, seed: int, data_dir: Path | None = None) -> dict[str, float]:
    data, design, space = null_cohort(NULLS[name], seed, data_dir)
    measure, chance = ("r", 0) if NULLS[name].numeric else ("balanced_accuracy", 0.5)
    measures = held_out(data, design, space, seed)
    low, high = measures.intervals[measure]
    return {
        "mask not empty": map_of(data, design, space, seed).stable.any(),
        "a region differs": least_region_p(data, design, space, seed) <= 0.05,
        "held-out": measures.values[measure],
        "interval holds chance": low <= chance <= high,
    }


def least_region_p(data: Array, design: Design, space: VoxelSpace, seed: int) -> float:
    no_clusters = np.zeros((1, *space.grid.shape), int)
    means = place_means(MapData(Matrix(data), space), no_clusters, space.grid, load_atlas()).regions
    residuals = design.fit.residuals(means.to_numpy().T).T
    names = pd.DataFrame({"region": means.columns})
    return region_statistics(residuals, names, design, 0.05, seed)["p_fwe"].min()


def p_values(name: str, seed: int, data_dir: Path | None = None) -> dict[str, float]:
    data, design, space = null_cohort(NULLS[name], seed, data_dir, step=3)
    learner = Analysis(Matrix(np.asfortranarray(data)), design, [space]).learner
    permuted = list(permutation_scores(learner, design, range(1, N_PERMUTATIONS + 1), seed))
    p = p_value(held_out(data, design, space, seed).values[headline(design.outcome)], permuted)
    return {f"p ≤ {level}": p <= level for level in (0.05, 0.1, 0.25, 0.5)}


def intervals(loss: float, seed: int, data_dir: Path | None = None) -> dict[str, float]:
    """The truth is how the predictor trained on 60 people does on the other 118, each of whom
    is scored both with the loss and without."""
    (data, space, _), rng = population(data_dir, 3), np.random.default_rng([seed, 8])
    places, order = space.grid.coordinates_mm(space.mask), rng.permutation(len(data))
    shape = loss * np.exp(-0.5 * np.square(places - rng.choice(places)).sum(axis=1) / 12**2)
    rows = np.concatenate([order, order[60:]])
    labels = np.concatenate([np.arange(60) < 30, np.arange(236) < 118])
    images = (data[rows] * (1 - np.outer(labels * rng.normal(1, 0.4, len(rows)), shape))).astype(
        np.float32
    )
    bounds = held_out(images[:60], Design.of(labels[:60]), space, seed).intervals
    (trained,) = Analysis(Matrix(images), Design.of(labels), [space]).learner.train(
        Design.of(labels), [np.arange(60)], seed, 1
    )
    new = labels[60:], trained.scores[60:]
    truth = {"balanced_accuracy": balanced_accuracy(*new), "auc": auc(*new)}
    return truth | {
        f"{name} held": bounds[name][0] <= x <= bounds[name][1] for name, x in truth.items()
    }


def main() -> None:
    parts = {
        "masks": (masks, list(NULLS), 200),
        "p-values": (p_values, [list(NULLS)[number] for number in (2, 5, 7)], 100),
        "intervals": (intervals, [0.1, 0.2, 0.3], 100),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path, help="the folder that holds ixi-gm")
    parser.add_argument("--cohorts", type=int, help="for each row")
    args = parser.parse_args()
    measure, cases, n_cohorts = parts[args.part]
    seeds = FIRST_SEED + np.arange(len(cases) * (args.cohorts or n_cohorts)).reshape(len(cases), -1)
    for case, own in zip(cases, seeds.tolist(), strict=True):
        means = pd.DataFrame(map(partial(measure, case, data_dir=args.data), own)).mean().round(3)
        print(f"{case}, {len(own)} cohorts: {means.to_dict()}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
