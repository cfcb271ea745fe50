"""Cross-validation and the permutation test. Both repeat the whole of training."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from neurofoci.errors import UsageError
from neurofoci.imaging.grid import Array
from neurofoci.parallel import thread_map
from neurofoci.regions import metrics
from neurofoci.regions.covariates import CovariateFit
from neurofoci.regions.design import Design, Stream
from neurofoci.regions.ensemble import Ensemble
from neurofoci.regions.learning import Learner
from neurofoci.regions.matrix import Matrix
from neurofoci.regions.outcome import LARGEST_FAMILY, Outcome
from neurofoci.regions.scales import VoxelSpace
from neurofoci.regions.sparse import PAPER_PIS, PAPER_SIZES, SparseLearner

Procedure = Literal["ensemble", "paper"]
N_FOLDS = 10


def make_learner(
    matrix: Matrix,
    spaces: Sequence[VoxelSpace] = (),
    procedure: Procedure = "ensemble",
    n_jobs: int = 1,
) -> Learner:
    if procedure == "paper":
        return SparseLearner(matrix, PAPER_SIZES, PAPER_PIS)
    return Ensemble(matrix, spaces, n_jobs)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Each person's score, and their score from each set of voxels alone: (sets, people)."""

    scores: Array
    grid_scores: Array


def make_folds(design: Design, seed: int) -> Array:
    return design.folds(N_FOLDS, Stream.FOLDS.generator(seed))


def check_folds(design: Design, folds: Array) -> None:
    if any(len(set(design.labels[folds != fold])) < 2 for fold in np.unique(folds)):
        raise UsageError(
            "One value of --cv-groups holds all the people of a group, so nobody is left to learn "
            "that group from when it is held out. Choose another column, or omit the option."
        )


def cross_validate(
    learner: Learner, design: Design, folds: Array, seed: int = 0, n_jobs: int = 1
) -> HeldOut:
    """Score each fold with a predictor that was trained without it."""
    tests = [folds == fold for fold in np.unique(folds)]
    trained = learner.train(design, [np.flatnonzero(~test) for test in tests], seed, n_jobs)
    parts = [
        np.vstack([one.scores, one.grid_scores]) * test
        for one, test in zip(trained, tests, strict=True)
    ]
    scores = np.sum(parts, axis=0)
    return HeldOut(scores[0], scores[1:])


def from_covariates(design: Design, folds: Array) -> tuple[Array, Array]:
    """Each held-out person's outcome as the covariates alone predict it, and that as a score."""
    expected, scores = np.zeros((2, len(folds)))
    for fold in np.unique(folds):
        test = folds == fold
        fitted = CovariateFit(design.covariates, ~test).fitted(design.labels * 1.0)
        expected[test], scores[test] = fitted[test], design.outcome.baseline(fitted, ~test)[test]
    return expected, scores


def measurable(outcome: Outcome, sites: Array) -> dict[Any, Array]:
    """The people of each site that is large and varied enough to be measured on its own."""
    names, sizes = np.unique(sites, return_counts=True)
    members = {name: sites == name for name in names[sizes > LARGEST_FAMILY].tolist()}
    return {name: rows for name, rows in members.items() if outcome.take(rows).is_measurable()}


def held_out_sites(design: Design) -> list[Array]:
    """The units, if they are sites that hold most of the people; else nothing."""
    sites = list(measurable(design.outcome, design.units).values())
    return sites if 2 * np.sum(sites) > len(design.units) else []


def estimates(design: Design, scores: Array, expected: Array) -> metrics.Estimates:
    """Over everyone; or, where whole sites are held out, the mean of those within each site.

    Pooled over held-out sites, a measure would mostly tell how the sites differ.
    """
    sites = held_out_sites(design) or [np.ones(len(scores), bool)]
    return metrics.mean_of(
        [design.outcome.take(s).estimates(scores[s], expected[s]) for s in sites]
    )


def measures(design: Design, scores: Array, expected: Array) -> dict[str, Any]:
    """The `estimates` with their intervals, in which each family counts as one person."""
    sizes = np.bincount(design.families)
    per_case = sizes.sum() / np.where(sizes > LARGEST_FAMILY, sizes, 1).sum()
    inflation = metrics.CROSS_VALIDATION_INFLATION * per_case
    return metrics.with_intervals(estimates(design, scores, expected), inflation)


def statistic(design: Design, scores: Array, expected: Array) -> float:
    """What the permutation test compares: balanced accuracy, or r."""
    return float(estimates(design, scores, expected)[design.outcome.headline][0])


def permutation_scores(
    learner: Learner, design: Design, numbers: Iterable[int], seed: int = 0, n_jobs: int = 1
) -> Iterator[float]:
    """The held-out `statistic` under each numbered permutation of the outcome."""

    def score(number: int) -> float:
        permuted = design.permuted(Stream.PERMUTATIONS.generator(seed, number))
        folds = make_folds(permuted, seed)
        scores = cross_validate(learner, permuted, folds, seed).scores
        return statistic(permuted, scores, from_covariates(permuted, folds)[0])

    return thread_map(score, numbers, n_jobs)
