"""Whether the stable mask, the p-value and the intervals keep their stated error rates.

    python -m benchmarks.regions_error_rates masks|p-values|intervals

Cohorts are small matrices of smooth noise, with brain-wide patterns and an effect of age.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import ndimage
from threadpoolctl import threadpool_limits

from benchmarks.regions_reference import residualised
from neurofoci.imaging.grid import Array
from neurofoci.regions import stability
from neurofoci.regions.classifier import train_classifiers
from neurofoci.regions.design import Design
from neurofoci.regions.metrics import auc, balanced_accuracy, p_value, performance
from neurofoci.regions.validation import cross_validate, make_folds, permutation_scores

N_VOXELS, N_PLANTED, N_PATTERNS = 1000, 30, 5
N_PERMUTATIONS = 19
NULLS = {  # patients, controls, the gap in age (SD 7), and whether age acts in a curve
    "30 + 30": (30, 30, 0, False),
    "12 + 48, 6 years apart": (12, 48, 6, False),
    "30 + 30, 10 years apart": (30, 30, 10, False),
    "15 + 45, 10 years apart, curved": (15, 45, 10, True),
}


def draw(
    labels: Array, age_gap: float, curved: bool, effect: float, seed: int
) -> tuple[Array, Design]:
    rng = np.random.default_rng([seed, 99])
    age = rng.normal(age_gap * labels, 7)
    fields = ndimage.gaussian_filter1d(rng.normal(size=(len(labels) + 1 + N_PATTERNS, N_VOXELS)), 2)
    fields /= fields.std()
    ageing = 0.07 * (age + curved * age**2 / 20)
    loadings = np.column_stack([ageing, rng.normal(0, 0.3, (len(labels), N_PATTERNS))])
    data = fields[: len(labels)] + loadings @ fields[len(labels) :]
    data[:, :N_PLANTED] += effect * labels[:, None]
    return data.astype(np.float32), Design.of(labels, age)


def null_cohort(name: str, seed: int) -> tuple[Array, Design]:
    n_patients, n_controls, age_gap, curved = NULLS[name]
    return draw(np.arange(n_patients + n_controls) < n_patients, age_gap, curved, 0, seed)


def masks(name: str, seed: int) -> dict[str, float]:
    data, design = null_cohort(name, seed)
    matrix, plan = residualised(data, design), stability.ResamplingPlan(seed=seed)
    threshold = stability.calibrate_threshold(matrix, design, 0.05, plan)
    found, _ = stability.stability_maps(matrix, design.response(), plan.counts(design), threshold)
    scores = cross_validate(matrix, design, make_folds(design, seed), seed=seed).scores
    low, high = (result := performance(design.labels, scores))["intervals"]["balanced_accuracy"]
    return {
        "mask not empty": found.max() >= plan.pi,
        "balanced accuracy": result["balanced_accuracy"],
        "interval holds 0.5": low <= 0.5 <= high,
    }


def p_values(name: str, seed: int) -> dict[str, float]:
    data, design = null_cohort(name, seed)
    matrix = residualised(data, design)
    scores = cross_validate(matrix, design, make_folds(design, seed), seed=seed).scores
    permuted = list(permutation_scores(matrix, design, range(1, N_PERMUTATIONS + 1), seed=seed))
    p = p_value(balanced_accuracy(design.labels, scores), permuted)
    return {f"p ≤ {level}": p <= level for level in (0.05, 0.1, 0.25, 0.5)}


def intervals(effect: float, seed: int) -> dict[str, float]:
    """The truth is how the classifier trained on all 60 people does on 600 new ones."""
    data, everyone = draw(np.arange(660) % 2 == 0, 0, False, effect, seed)
    design, rows = everyone.subset(np.arange(60)), np.arange(60)
    scores = cross_validate(
        residualised(data[rows], design), design, make_folds(design, seed)
    ).scores
    bounds = performance(design.labels, scores)["intervals"]
    (fitted,) = train_classifiers(residualised(data, everyone), everyone, [rows])
    new = everyone.labels[60:], fitted.scores[60:]
    truth = {"balanced_accuracy": balanced_accuracy(*new), "auc": auc(*new)}
    return truth | {
        f"{name} held": bounds[name][0] <= x <= bounds[name][1] for name, x in truth.items()
    }


def main() -> None:
    parts = {
        "masks": (masks, list(NULLS), 200),
        "p-values": (p_values, list(NULLS)[::2], 60),
        "intervals": (intervals, [0.5, 0.8, 1.2], 100),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--cohorts", type=int, help="for each row")
    args = parser.parse_args()
    measure, cases, n_cohorts = parts[args.part]
    seeds = np.arange(len(cases) * (args.cohorts or n_cohorts)).reshape(len(cases), -1).tolist()
    for case, own in zip(cases, seeds, strict=True):
        means = pd.DataFrame(measure(case, seed) for seed in own).mean().round(3)
        print(f"{case}, {len(own)} cohorts: {means.to_dict()}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
