"""How well held-out scores predict the outcome, with 95% intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import special

from neurofoci.imaging.grid import Array
from neurofoci.intervals import wilson

Z_95 = 1.959964
# In cross-validation each person is tested once and also trains the others' models. When the
# signal is weak, that can double the variance of a mean over people.
CROSS_VALIDATION_INFLATION = 2.0

# Each measure's value and variance. For a share, the variance is 1 / the number of cases; for r,
# it is that of Fisher's z.
Estimates = dict[str, tuple[float, float]]


def balanced_accuracy(labels: Array, scores: Array) -> float:
    return float(((scores[labels] > 0).mean() + (scores[~labels] <= 0).mean()) / 2)


def auc(labels: Array, scores: Array) -> float:
    reference = np.sort(scores[~labels])
    below = [np.searchsorted(reference, scores[labels], side) for side in ("left", "right")]
    return float(np.mean(below) / len(reference))


def classification(labels: Array, scores: Array) -> Estimates:
    """A positive score means patient."""
    correct, n_patients, n_reference = (scores > 0) == labels, labels.sum(), (~labels).sum()
    accuracy = correct.mean(), 1 / len(labels)
    if not (n_patients and n_reference):
        return {"accuracy": accuracy, "sensitivity" if n_patients else "specificity": accuracy}
    balanced = (1 / n_patients + 1 / n_reference) / 4
    return {
        "accuracy": accuracy,
        "balanced_accuracy": (balanced_accuracy(labels, scores), balanced),
        "sensitivity": (correct[labels].mean(), 1 / n_patients),
        "specificity": (correct[~labels].mean(), 1 / n_reference),
        # Twice the variance of a share gave the right coverage in simulated cohorts.
        "auc": (auc(labels, scores), 2 * balanced),
    }


def regression(values: Array, scores: Array) -> Estimates:
    errors, n, spread = values - scores, len(values), values.var() or np.inf
    r = np.corrcoef(values, scores)[0, 1] if scores.std() * values.std() > 0 else 0.0
    r2 = 1 - np.mean(errors**2) / spread
    influence = (errors**2 - (1 - r2) * (values - values.mean()) ** 2) / spread
    return {
        "r": (r, 1 / max(n - 3, 1e-9)),
        "r2": (r2, influence.var() / n),
        "mae": (np.abs(errors).mean(), np.abs(errors).var() / n),
    }


def mean_of(parts: Sequence[Estimates]) -> Estimates:
    """Of independent samples, such as sites, each with the same weight."""
    means = {name: np.mean([part[name] for part in parts], axis=0) for name in parts[0]}
    return {name: (value, variance / len(parts)) for name, (value, variance) in means.items()}


def with_intervals(
    estimates: Estimates, inflation: float = CROSS_VALIDATION_INFLATION
) -> dict[str, Any]:
    """Each measure, and under "intervals" its 95% interval, with the variance inflated."""
    intervals = {}
    for name, (value, variance) in estimates.items():
        ends = Z_95 * np.sqrt(variance * inflation) * np.array([-1, 1])
        if name == "r":
            intervals[name] = tuple(np.tanh(np.arctanh(np.clip(value, -0.9999, 0.9999)) + ends))
        elif name in ("r2", "mae"):
            intervals[name] = tuple((value + ends).clip(*{"r2": (None, 1), "mae": (0, None)}[name]))
        else:
            intervals[name] = wilson(value, 1 / (variance * inflation))
    return {name: float(value) for name, (value, _) in estimates.items()} | {"intervals": intervals}


def log_odds_slope(labels: Array, scores: Array) -> float:
    """The log odds of being a patient per unit of score, where both groups are equally likely.

    It is Platt's (1999) fit, whose softened targets keep it finite when no score is wrong.
    """
    sizes = np.where(labels, labels.sum(), (~labels).sum())
    targets = np.where(labels, sizes + 1, 1) / (sizes + 2)
    slope = 0.0
    for _ in range(50):  # Newton's method, which from zero rises steadily to the optimum
        chances = special.expit(slope * scores)
        curvature = (chances * (1 - chances) / sizes) @ scores**2
        slope += ((targets - chances) / sizes) @ scores / max(curvature, 1e-12)
    return max(float(slope), 0.0)


def p_value(observed: float, permuted: Sequence[float]) -> float:
    return (1 + sum(score >= observed - 1e-9 for score in permuted)) / (1 + len(permuted))


def holm(p_values: Any) -> Array:
    """Holm's adjustment for family-wise error. A missing p-value is no test, and gives NaN."""
    values = np.array(p_values, float)
    order = np.argsort(values)[: np.isfinite(values).sum()]
    values[order] = np.maximum.accumulate(values[order] * np.arange(len(order), 0, -1))
    return values.clip(max=1)
