"""Cross-validation and the permutation test. Both repeat the whole of training."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from neurofoci.errors import UsageError
from neurofoci.imaging.grid import Array
from neurofoci.parallel import thread_map
from neurofoci.regions.classifier import Classifier, Procedure, train_classifiers
from neurofoci.regions.covariates import CovariateFit
from neurofoci.regions.design import Design, Stream
from neurofoci.regions.matrix import Matrix

N_FOLDS = 10


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Each person's fold and score, and their score at each grid point: (points, people)."""

    folds: Array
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
    matrix: Matrix,
    design: Design,
    folds: Array,
    procedure: Procedure = "ensemble",
    seed: int = 0,
    n_jobs: int = 1,
) -> HeldOut:
    """Score each fold with a classifier that was trained without it."""
    trained = _train_by_fold(matrix, design, folds, procedure, seed, n_jobs, whole_grid=True)
    scores = np.sum(
        [
            np.array([fitted.scores, *(member.scores for member in fitted.members)]) * test
            for test, fitted in trained
        ],
        axis=0,
    )
    return HeldOut(folds, scores[0], scores[1:])


def _train_by_fold(
    matrix: Matrix,
    design: Design,
    folds: Array,
    procedure: Procedure,
    seed: int,
    n_jobs: int,
    whole_grid: bool,
) -> Iterator[tuple[Array, Classifier]]:
    tests = [folds == fold for fold in np.unique(folds)]
    samples = [np.flatnonzero(~test) for test in tests]
    classifiers = train_classifiers(matrix, design, samples, procedure, seed, n_jobs, whole_grid)
    return zip(tests, classifiers, strict=True)


def permutation_scores(
    matrix: Matrix,
    design: Design,
    numbers: Iterable[int],
    procedure: Procedure = "ensemble",
    seed: int = 0,
    n_jobs: int = 1,
) -> Iterator[float]:
    """The held-out balanced accuracy under each numbered permutation of the labels."""

    def score(number: int) -> float:
        permuted = design.permuted(Stream.PERMUTATIONS.generator(seed, number))
        folds = make_folds(permuted, seed)
        trained = _train_by_fold(matrix, permuted, folds, procedure, seed, 1, whole_grid=False)
        scores = np.sum([fitted.scores * test for test, fitted in trained], axis=0)
        return permuted.outcome.statistic(scores)

    return thread_map(score, numbers, n_jobs)


def covariate_scores(design: Design, folds: Array) -> Array:
    """Held-out scores of LDA on the covariates alone."""
    scores, labels = np.zeros(len(folds)), design.labels
    for fold in np.unique(folds):
        training = folds != fold
        fitted = labels - CovariateFit(design.covariates, training).residuals(labels * 1.0)
        midpoint = (fitted[training & labels].mean() + fitted[training & ~labels].mean()) / 2
        scores[~training] = (fitted - midpoint)[~training].round(12)
    return scores
