"""How well held-out scores predict the outcome, with 95% intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from neurofoci.cohort.outcome import Outcome, TwoGroups
from neurofoci.imaging.grid import Array
from neurofoci.intervals import wilson

Z_95 = 1.959964
# In cross-validation each person is tested once and also trains the others' models. When the
# signal is weak, that can double the variance of a mean over people.
CROSS_VALIDATION_INFLATION = 2.0


@dataclass(frozen=True)
class Estimate:
    """For a share, the variance is 1 / the number of cases; for r, it is that of Fisher's z."""

    value: float
    variance: float


Estimates = dict[str, Estimate]


@dataclass(frozen=True)
class Measures:
    """Each measure by its name, and its 95% interval."""

    values: dict[str, float]
    intervals: dict[str, tuple[float, float]]

    def as_json(self) -> dict[str, Any]:
        return {**self.values, "intervals": self.intervals}


def headline(outcome: Outcome) -> str:
    """The name of the main measure."""
    return "balanced_accuracy" if isinstance(outcome, TwoGroups) else "r"


def is_measurable(outcome: Outcome) -> bool:
    if isinstance(outcome, TwoGroups):
        return bool(min(stratum.sum() for stratum in outcome.strata) >= 2)
    return len(outcome.values) >= 5


def estimates_of(outcome: Outcome, scores: Array, expected: Array) -> Estimates:
    """For a number, `expected` is the covariates' part of each prediction."""
    if isinstance(outcome, TwoGroups):
        return classification(outcome.values, scores)
    bounded = outcome.bounded()
    estimates = regression(bounded - expected, scores)
    estimates["mae"] = regression(outcome.values - expected, scores)["mae"]
    return estimates | {"r_whole": regression(bounded, expected + scores)["r"]}


def balanced_accuracy(labels: Array, scores: Array) -> float:
    return float(((scores[labels] > 0).mean() + (scores[~labels] <= 0).mean()) / 2)


def auc(labels: Array, scores: Array) -> float:
    reference = np.sort(scores[~labels])
    below = [np.searchsorted(reference, scores[labels], side) for side in ("left", "right")]
    return float(np.mean(below) / len(reference))


def classification(labels: Array, scores: Array) -> Estimates:
    """A positive score means patient."""
    is_correct = (scores > 0) == labels
    n_patients, n_reference = labels.sum(), (~labels).sum()
    accuracy = Estimate(is_correct.mean(), 1 / len(labels))
    if not (n_patients and n_reference):
        return {"accuracy": accuracy, "sensitivity" if n_patients else "specificity": accuracy}
    balanced_variance = (1 / n_patients + 1 / n_reference) / 4
    return {
        "accuracy": accuracy,
        "balanced_accuracy": Estimate(balanced_accuracy(labels, scores), balanced_variance),
        "sensitivity": Estimate(is_correct[labels].mean(), 1 / n_patients),
        "specificity": Estimate(is_correct[~labels].mean(), 1 / n_reference),
        # Twice the variance of a share gave the right coverage in simulated cohorts.
        "auc": Estimate(auc(labels, scores), 2 * balanced_variance),
    }


def regression(values: Array, scores: Array) -> Estimates:
    errors, n_people = values - scores, len(values)
    spread = values.var() or np.inf
    r = np.corrcoef(values, scores)[0, 1] if scores.std() * values.std() > 0 else 0.0
    r2 = 1 - np.mean(errors**2) / spread
    influence = (errors**2 - (1 - r2) * (values - values.mean()) ** 2) / spread
    return {
        "r": Estimate(r, 1 / max(n_people - 3, 1e-9)),
        "r2": Estimate(r2, influence.var() / n_people),
        "mae": Estimate(np.abs(errors).mean(), np.abs(errors).var() / n_people),
    }


def mean_of(parts: Sequence[Estimates]) -> Estimates:
    """Of independent samples, such as sites, each with the same weight."""
    means = {}
    for name in parts[0]:
        value = sum(part[name].value for part in parts) / len(parts)
        variance = sum(part[name].variance for part in parts) / len(parts) ** 2
        means[name] = Estimate(value, variance)
    return means


def with_intervals(estimates: Estimates, inflation: float = CROSS_VALIDATION_INFLATION) -> Measures:
    """`inflation` multiplies each variance."""
    intervals = {}
    for name, estimate in estimates.items():
        variance = estimate.variance * inflation
        ends = Z_95 * np.sqrt(variance) * np.array([-1, 1])
        if name in ("r", "r_whole"):
            low, high = np.tanh(np.arctanh(np.clip(estimate.value, -0.9999, 0.9999)) + ends)
        elif name == "r2":
            low, high = np.minimum(estimate.value + ends, 1)
        elif name == "mae":
            low, high = np.maximum(estimate.value + ends, 0)
        else:
            low, high = wilson(estimate.value, 1 / variance)
        intervals[name] = float(low), float(high)
    return Measures(
        {name: float(estimate.value) for name, estimate in estimates.items()}, intervals
    )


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
