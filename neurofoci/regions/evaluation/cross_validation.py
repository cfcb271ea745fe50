"""Cross-validation and the permutation test. Both repeat the whole of training."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurofoci.cohort.covariates.regression import CovariateFit
from neurofoci.cohort.outcome import LARGEST_FAMILY, Outcome
from neurofoci.errors import UsageError
from neurofoci.imaging.grid import Array
from neurofoci.parallel import thread_map
from neurofoci.regions.design import Design, Stream
from neurofoci.regions.evaluation import metrics
from neurofoci.regions.prediction.training import Learner

N_FOLDS = 10


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Each person's score, and their score from each set of voxels alone: (sets, people)."""

    scores: Array
    grid_scores: Array


def make_folds(design: Design, seed: int) -> Array:
    return design.folds(N_FOLDS, Stream.FOLDS.generator(seed))


def check_folds(design: Design, folds: Array) -> None:
    if any(len(np.unique(design.labels[folds != fold])) < 2 for fold in np.unique(folds)):
        raise UsageError(
            "One value of --cv-groups, or one family, holds all the people of a group, so nobody "
            "is left to learn that group from when it is held out. Choose another column, or omit "
            "the option."
        )


def cross_validate(
    learner: Learner, design: Design, folds: Array, seed: int = 0, n_jobs: int = 1
) -> HeldOut:
    """Score each fold with a predictor that was trained without it."""
    tests = [folds == fold for fold in np.unique(folds)]
    predictors = learner.train(design, [np.flatnonzero(~test) for test in tests], seed, n_jobs)
    parts = []
    for test in tests:
        trained = next(predictors)
        parts.append(np.vstack([trained.scores, trained.grid_scores]) * test)
        del trained  # it holds large matrices
    scores = np.sum(parts, axis=0)
    return HeldOut(scores[0], scores[1:])


def from_covariates(design: Design, folds: Array) -> tuple[Array, Array]:
    """Each held-out person's outcome as the covariates alone predict it, and that as a score.

    For groups, the score is its distance from their midpoint; for a number, from the mean.
    """
    expected, scores = np.zeros((2, len(folds)))
    for fold in np.unique(folds):
        is_test = folds == fold
        fitted = CovariateFit(design.covariates, ~is_test).fitted(design.outcome.bounded(~is_test))
        centre = design.labels.mean()
        if design.has_groups:
            centre = np.mean([fitted[group & ~is_test].mean() for group in design.outcome.strata])
        expected[is_test], scores[is_test] = fitted[is_test], (fitted[is_test] - centre).round(12)
    return expected, scores


def measurable(outcome: Outcome, sites: Array) -> dict[Any, Array]:
    """The people of each site that is large and varied enough to be measured on its own."""
    names, sizes = np.unique(sites, return_counts=True)
    members = {name: sites == name for name in names[sizes > LARGEST_FAMILY].tolist()}
    return {
        name: rows for name, rows in members.items() if metrics.is_measurable(outcome.take(rows))
    }


def held_out_sites(design: Design) -> list[Array]:
    """The units, if they are sites that hold most of the people; else nothing."""
    sites = list(measurable(design.outcome, design.units).values())
    return sites if 2 * np.sum(sites) > len(design.units) else []


def estimates(design: Design, scores: Array, expected: Array) -> metrics.Estimates:
    """Over everyone; or, where whole sites are held out, the mean of those within each site.

    Pooled over held-out sites, a measure would mostly tell how the sites differ.
    """
    sites = held_out_sites(design) or [np.ones(len(scores), bool)]
    within = [
        metrics.estimates_of(design.outcome.take(rows), scores[rows], expected[rows])
        for rows in sites
    ]
    return metrics.mean_of(within)


def measures(design: Design, scores: Array, expected: Array) -> metrics.Measures:
    """The `estimates` with their intervals, in which each family counts as one person."""
    sizes = np.bincount(design.families)
    people_per_case = sizes.sum() / np.where(sizes > LARGEST_FAMILY, sizes, 1).sum()
    inflation = metrics.CROSS_VALIDATION_INFLATION * people_per_case
    return metrics.with_intervals(estimates(design, scores, expected), inflation)


def statistic(design: Design, scores: Array, expected: Array) -> float:
    """What the permutation test compares: balanced accuracy, or r."""
    return float(estimates(design, scores, expected)[metrics.headline(design.outcome)].value)


def permutation_scores(
    learner: Learner, design: Design, numbers: Iterable[int], seed: int = 0, n_jobs: int = 1
) -> Iterator[float]:
    """The held-out `statistic` under each numbered permutation of the outcome."""

    def score(number: int) -> float:
        permuted = design.permuted(Stream.PERMUTATIONS.generator(seed, number))
        folds = make_folds(permuted, seed)
        scores = cross_validate(learner, permuted, folds, seed).scores
        expected, _ = from_covariates(permuted, folds)
        return statistic(permuted, scores, expected)

    return thread_map(score, numbers, n_jobs)
