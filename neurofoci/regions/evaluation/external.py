"""The measures of scored people whose outcome is known, and who trained nothing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from neurofoci.imaging.grid import Array
from neurofoci.records import to_json
from neurofoci.regions.evaluation import metrics
from neurofoci.regions.prediction.model import Training
from neurofoci.regions.question import Question

_RELIABILITY_BINS = 5


@dataclass(frozen=True)
class ReliabilityBin:
    """Of `n` people with like probabilities: their mean one, and the share who are patients."""

    predicted: float
    observed: float
    n: int


@dataclass(frozen=True)
class ExternalValidation:
    """Both groups weigh the same in `brier` and `reliability`, as the probabilities assume."""

    question: Question
    measures: metrics.Measures
    brier: float | None = None
    reliability: tuple[ReliabilityBin, ...] = ()

    def as_json(self) -> dict[str, Any]:
        content = self.question.as_json() | self.measures.as_json()
        if self.reliability:
            content |= {"brier": self.brier, "reliability": list(map(to_json, self.reliability))}
        return content


def validate_externally(training: Training, table: pd.DataFrame, values: Any) -> ExternalValidation:
    """`table` is that of `score_people`. No interval is widened, since the scores are
    independent."""
    outcome, scores = training.question.answered_by(values), table["score"].to_numpy()
    expected = np.zeros(len(scores))
    if not training.question.has_groups:
        expected = table["predicted"].to_numpy() - scores
    measures = metrics.with_intervals(metrics.estimates_of(outcome, scores, expected), inflation=1)
    if training.log_odds_slope is None or not metrics.is_measurable(outcome):
        return ExternalValidation(Question.of(outcome), measures)
    labels, probabilities = outcome.values, table["probability"].to_numpy()
    weights = 1 / np.where(labels, labels.sum(), (~labels).sum())
    brier = float(np.average((probabilities - labels) ** 2, weights=weights))
    bins = _reliability(labels, probabilities, weights)
    return ExternalValidation(Question.of(outcome), measures, brier, bins)


def _reliability(labels: Array, probabilities: Array, weights: Array) -> tuple[ReliabilityBin, ...]:
    numbers = np.minimum(probabilities * _RELIABILITY_BINS, _RELIABILITY_BINS - 1).astype(int)
    bins = []
    for rows in (numbers == number for number in np.unique(numbers)):
        predicted = float(np.average(probabilities[rows], weights=weights[rows]))
        observed = float(np.average(labels[rows], weights=weights[rows]))
        bins.append(ReliabilityBin(predicted, observed, int(rows.sum())))
    return tuple(bins)
