"""The measures of scored people whose outcome is known, and who trained nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import special

from neurofoci.imaging.grid import Array
from neurofoci.records import to_json
from neurofoci.regions.evaluation import metrics
from neurofoci.regions.evaluation.subgroups import GroupErrors, NumericErrors, Subgroups, errors_by
from neurofoci.regions.prediction.model import Training
from neurofoci.regions.question import Question

_PEOPLE_PER_BIN, _FEWEST_BINS, _MOST_BINS = 20, 2, 5
_ALPHA = 0.05
_WIDEST_TELLING = 0.5  # an interval that is wider leaves almost any probability possible
ReliabilityVerdict = Literal["consistent", "off", "too few"]


@dataclass(frozen=True)
class ReliabilityBin:
    """Of `n` people with like probabilities, of whom `n_patients` are patients.

    Attributes
    ----------
    predicted, observed : their mean probability, and the share who are patients.
    low, high : the interval of that share. Those of all bins hold together 95 times in 100.
    """

    predicted: float
    observed: float
    n: int
    n_patients: int
    low: float
    high: float

    @property
    def is_off(self) -> bool:
        return not self.low <= self.predicted <= self.high


@dataclass(frozen=True)
class Reliability:
    """Both groups weigh the same in it, as the probabilities assume."""

    brier: float
    bins: tuple[ReliabilityBin, ...]

    @property
    def verdict(self) -> ReliabilityVerdict:
        if any(part.is_off for part in self.bins):
            return "off"
        widths = [part.high - part.low for part in self.bins]
        return "too few" if np.median(widths) > _WIDEST_TELLING else "consistent"


@dataclass(frozen=True)
class ExternalValidation:
    """`errors` are by subgroup, for each covariate that divides the people."""

    question: Question
    measures: metrics.Measures
    errors: dict[str, list[GroupErrors | NumericErrors]]
    reliability: Reliability | None

    def as_json(self) -> dict[str, Any]:
        content = self.question.as_json() | self.measures.as_json()
        content["errors_by"] = {
            name: list(map(to_json, rows)) for name, rows in self.errors.items()
        }
        if self.reliability:
            content["brier"] = self.reliability.brier
            content["reliability"] = list(map(to_json, self.reliability.bins))
            content["reliability_verdict"] = self.reliability.verdict
        return content


def validate_externally(
    training: Training, table: pd.DataFrame, values: Any, subgroups: Mapping[str, Subgroups]
) -> ExternalValidation:
    """`table` has rows of that of `score_people`, and `values` their true outcomes."""
    outcome, scores = training.question.answered_by(values), table["score"].to_numpy()
    expected = np.zeros(len(scores))
    if not training.question.has_groups:
        expected = table["predicted"].to_numpy(float) - scores
    reliability = None
    if training.log_odds_slope is not None and metrics.is_measurable(outcome):
        reliability = reliability_of(outcome.values, table["probability"].to_numpy())
    errors = {
        name: errors_by(parts, outcome, scores, expected)
        for name, parts in subgroups.items()
        if len(parts.names) > 1
    }
    measures = independent_measures(metrics.estimates_of(outcome, scores, expected))
    return ExternalValidation(Question.of(outcome), measures, errors, reliability)


def independent_measures(estimates: metrics.Estimates) -> metrics.Measures:
    """No interval is widened, since no person has trained another's model."""
    return metrics.with_intervals(estimates, inflation=1)


def reliability_of(labels: Array, probabilities: Array) -> Reliability:
    """In bins of equally many people. `labels` is True for patients, and has both values."""
    n_patients, n_controls = labels.sum(), (~labels).sum()
    weights = 1 / np.where(labels, n_patients, n_controls)
    n_bins = int(np.clip(len(labels) // _PEOPLE_PER_BIN, _FEWEST_BINS, _MOST_BINS))

    def with_equal_groups(share: float) -> float:
        patients, controls = share / n_patients, (1 - share) / n_controls
        return float(patients / (patients + controls))

    bins = []
    for rows in np.array_split(np.argsort(probabilities, kind="stable"), n_bins):
        count = int(labels[rows].sum())
        low, high = _exact_interval(count, len(rows), _ALPHA / n_bins)
        bins.append(
            ReliabilityBin(
                predicted=float(np.average(probabilities[rows], weights=weights[rows])),
                observed=with_equal_groups(count / len(rows)),
                n=len(rows),
                n_patients=count,
                low=with_equal_groups(low),
                high=with_equal_groups(high),
            )
        )
    brier = float(np.average((probabilities - labels) ** 2, weights=weights))
    return Reliability(brier, tuple(bins))


def _exact_interval(count: int, total: int, alpha: float) -> tuple[float, float]:
    """Clopper and Pearson's, which also holds for the shares near 0 and 1 that are usual here."""
    low = special.betaincinv(count, total - count + 1, alpha / 2) if count else 0.0
    high = special.betaincinv(count + 1, total - count, 1 - alpha / 2) if count < total else 1.0
    return float(low), float(high)
