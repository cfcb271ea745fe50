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
from threadpoolctl import threadpool_limits

from benchmarks.common import planted
from benchmarks.regions.reference import held_out, prepare
from neurofoci.imaging.grid import Array
from neurofoci.imaging.smoothing import smooth_columns
from neurofoci.regions.covariates import CovariateFit
from neurofoci.regions.design import Design
from neurofoci.regions.matrix import Matrix
from neurofoci.regions.metrics import auc, balanced_accuracy, p_value
from neurofoci.regions.scales import VoxelSpace
from neurofoci.regions.stability import PI
from neurofoci.regions.stable_map import stable_map
from neurofoci.regions.validation import make_learner, permutation_scores
from neurofoci.simulate.cohort import simulate_cohort

N_PERMUTATIONS, FIRST_SEED = 19, 5000


@dataclass(frozen=True)
class Null:
    """A cohort whose groups have equal means, apart from the effect of age.

    Patients vary `spread` times as much, everywhere or in one `lobe`, or have a wider range of
    smooth `gains`. With `older`, the chance of being a patient rises with age.
    """

    n_patients: int
    n_controls: int
    spread: float = 1.0
    lobe: bool = False
    gains: float = 0.0
    older: bool = False
    numeric: bool = False


NULLS = {
    "50 + 50": Null(50, 50),
    "10 + 10": Null(10, 10),
    "15 + 60, 1.5 times the spread": Null(15, 60, 1.5),
    "15 + 60, the same in one lobe": Null(15, 60, 1.5, lobe=True),
    "15 + 60, gains that vary by 8%": Null(15, 60, gains=0.06),
    "30 + 30, patients older": Null(30, 30, older=True),
    "15 + 60, older and 1.5 times the spread": Null(15, 60, 1.5, older=True),
    "80 people, a skewed number that goes with age": Null(0, 80, numeric=True),
}


@cache
def population(data_dir: Path | None, step: int = 2) -> tuple[Array, VoxelSpace, Array]:
    """178 people's prepared voxels, where those lie, and their age and sex."""
    if data_dir:
        maps = planted.read_ixi(data_dir, step)
        return *prepare(maps.images, maps.grid), maps.covariates
    cohort = simulate_cohort({"CN": 178}, voxel_mm=2 * step, deficit=0, n_sites=1)
    covariates = np.column_stack([cohort.people["age"], cohort.people["sex"] == "M"]).astype(float)
    return *prepare(cohort.images(), cohort.grid), covariates


def null_cohort(
    case: Null, seed: int, data_dir: Path | None, step: int = 2
) -> tuple[Array, Design, VoxelSpace]:
    (data, space, covariates), rng = population(data_dir, step), np.random.default_rng([seed, 7])
    rows = rng.permutation(len(data))[: case.n_patients + case.n_controls]
    ages = (covariates[rows, 0] - covariates[:, 0].mean()) / covariates[:, 0].std()
    if case.numeric:
        return (
            data[rows],
            Design.of(0.5 * ages + rng.lognormal(0, 0.6, len(rows)), covariates[rows]),
            space,
        )
    labels = (
        np.argsort(np.argsort(-case.older * ages + rng.normal(0, 1.3, len(rows)))) < case.n_patients
    )
    usual = CovariateFit(covariates).fitted(data.T).T[rows]
    places = space.grid.coordinates_mm(space.mask)
    where = np.linalg.norm(places - rng.choice(places), axis=1) < (45 if case.lobe else np.inf)
    images = usual + (data[rows] - usual) * (1 + (case.spread - 1) * np.outer(labels, where))
    if case.gains:
        fields = rng.standard_normal((space.n_voxels, case.n_patients), np.float32)
        smooth_columns(fields, space.mask, space.grid, 40)
        images[labels] *= (
            1 + case.gains * (fields / fields.std() + rng.normal(size=case.n_patients)).T
        )
    return images.astype(np.float32), Design.of(labels, covariates[rows]), space


def masks(name: str, seed: int, data_dir: Path | None = None) -> dict[str, float]:
    data, design, space = null_cohort(NULLS[name], seed, data_dir)
    measure, chance = ("r", 0) if NULLS[name].numeric else ("balanced_accuracy", 0.5)
    low, high = (result := held_out(data, design, space, seed))["intervals"][measure]
    return {
        "mask not empty": stable_map(Matrix(data), design, space, 0.05, seed).selection.max() >= PI,
        "held-out": result[measure],
        "interval holds chance": low <= chance <= high,
    }


def p_values(name: str, seed: int, data_dir: Path | None = None) -> dict[str, float]:
    data, design, space = null_cohort(NULLS[name], seed, data_dir, step=3)
    learner = make_learner(Matrix(np.asfortranarray(data)), [space])
    permuted = list(permutation_scores(learner, design, range(1, N_PERMUTATIONS + 1), seed))
    p = p_value(held_out(data, design, space, seed)[design.outcome.headline], permuted)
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
    bounds = held_out(images[:60], Design.of(labels[:60]), space, seed)["intervals"]
    (trained,) = make_learner(Matrix(images), [space]).train(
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
