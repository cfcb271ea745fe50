"""How well held-out scores tell the groups apart. A positive score means patient."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurofoci.imaging.grid import Array
from neurofoci.intervals import wilson

# In cross-validation each person is tested once and also trains the others' classifiers. When
# the signal is weak, that can double the variance of a mean over people.
_VARIANCE_INFLATION = 2.0


def balanced_accuracy(labels: Array, scores: Array) -> float:
    return float(((scores[labels] > 0).mean() + (scores[~labels] <= 0).mean()) / 2)


def auc(labels: Array, scores: Array) -> float:
    reference = np.sort(scores[~labels])
    below = [np.searchsorted(reference, scores[labels], side) for side in ("left", "right")]
    return float(np.mean(below) / len(reference))


def performance(labels: Array, scores: Array) -> dict[str, Any]:
    """Five measures, and under "intervals" the 95% interval of each."""
    correct = (scores > 0) == labels
    n_patients, n_reference = labels.sum(), (~labels).sum()
    n_balanced = 4 / (1 / n_patients + 1 / n_reference)
    measures = {
        "accuracy": (correct.mean(), len(labels)),
        "balanced_accuracy": (balanced_accuracy(labels, scores), n_balanced),
        "sensitivity": (correct[labels].mean(), n_patients),
        "specificity": (correct[~labels].mean(), n_reference),
        # An AUC varies like a proportion of 3/4 of that many, and more when pooled over folds.
        "auc": (auc(labels, scores), 0.5 * n_balanced),
    }
    intervals = {
        name: wilson(value, n / _VARIANCE_INFLATION) for name, (value, n) in measures.items()
    }
    return {name: float(value) for name, (value, _) in measures.items()} | {"intervals": intervals}


def p_value(observed: float, permuted: Sequence[float]) -> float:
    return (1 + sum(score >= observed - 1e-9 for score in permuted)) / (1 + len(permuted))


def holm(p_values: Any) -> Array:
    """Holm's adjustment for family-wise error. A missing p-value is no test, and gives NaN."""
    values = np.array(p_values, float)
    order = np.argsort(values)[: np.isfinite(values).sum()]
    values[order] = np.maximum.accumulate(values[order] * np.arange(len(order), 0, -1))
    return values.clip(max=1)
