"""Scoring new people with a model, adapted to their scanner if some are known to be controls."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from neurofoci.errors import InputError, UsageError
from neurofoci.imaging.grid import Array
from neurofoci.parallel import thread_map
from neurofoci.progress import track
from neurofoci.regions import metrics
from neurofoci.regions.cohort import Loader
from neurofoci.regions.model import RegionsModel, observed
from neurofoci.regions.outcome import described
from neurofoci.regions.shift import Shift

MIN_LOCAL_CONTROLS = 3
_RELIABILITY_BINS = 5


@dataclass(frozen=True)
class Newcomer:
    """For each of the model's kinds of map, their image at each visit."""

    images: Sequence[Sequence[Loader]]
    years: float = 1.0
    is_local_control: bool = False


@dataclass(frozen=True, eq=False)
class Scored:
    """`table` has `predicted`, `score`, `probability`, and the `reason` for a missing score.

    `shift` says how the cohort differs from the training's, if the scores cannot be trusted.
    """

    table: pd.DataFrame
    shift: str | None


def score_people(
    model: RegionsModel, people: Sequence[Newcomer], covariates: pd.DataFrame, n_jobs: int = 1
) -> Scored:
    training, terms = model.training, model.training.terms(covariates)
    shifts = [Shift(part, training) for part in model.parts]
    controls = np.array([person.is_local_control for person in people], bool)

    def rows(person: Newcomer) -> list[Array]:
        pairs = zip(model.parts, person.images, strict=True)
        return [
            observed([part.prepared(load()) for load in own], person.years) for part, own in pairs
        ]

    def measure(
        chosen: Array, fields: list[tuple[Any, Any]]
    ) -> tuple[Array, list[Array], list[str | None]]:
        """The chosen people's scores, the cells of those who have one, and why others have none."""

        def one(number: int) -> tuple[float, list[Array], str | None]:
            try:
                own = rows(people[number])
            except InputError as error:
                return np.nan, [], str(error)
            parts = zip(own, fields, model.parts, strict=True)
            score = sum(
                (row * gain + offset).astype(float) @ part.weights
                for row, (gain, offset), part in parts
            )
            return score, [shift.pooled(row) for shift, row in zip(shifts, own, strict=True)], None

        scores, cells, reasons = zip(
            *thread_map(one, track(np.flatnonzero(chosen).tolist(), "scoring"), n_jobs), strict=True
        )
        pooled = [np.array(kind) for kind in zip(*filter(None, cells), strict=True)]
        return scores + terms[chosen] @ model.covariate_weights, pooled, list(reasons)

    fields: list[tuple[Any, Any]] = [(1.0, 0.0)] * len(shifts)
    if controls.any():
        scores, pooled, _ = measure(controls, fields)
        _check_controls(model, int(np.isfinite(scores).sum()))
        usable = terms[controls][np.isfinite(scores)]
        fields = [shift.correction(own, usable) for shift, own in zip(shifts, pooled, strict=True)]
    scores, pooled, reasons = measure(np.ones(len(people), bool), fields)
    known = np.isfinite(scores)
    if controls.any():
        scores -= _remaining_offset(scores[controls & known], training.control_scores)
    found = [
        f"the {part.images.kind.title} images are {words}"
        for part, shift, own in zip(model.parts, shifts, pooled, strict=False)
        if not controls.any() and (words := shift.describe(own, terms[known]))
    ]
    return Scored(_table(model, scores, terms).assign(reason=reasons), _shift_message(model, found))


def _check_controls(model: RegionsModel, n_usable: int) -> None:
    if not model.training.has_groups:
        raise UsageError("A model of a numeric outcome has no controls. Drop --local-controls.")
    if not model.training.control_scores:
        raise UsageError(
            "This model keeps no record of its controls. Train it again "
            "with this release to use --local-controls."
        )
    if n_usable < MIN_LOCAL_CONTROLS:
        raise InputError(
            f"Only {n_usable} of the local controls have a usable image. Give at least "
            f"{MIN_LOCAL_CONTROLS}; twenty or more work better."
        )


def _remaining_offset(controls: Array, trained: Sequence[float]) -> float:
    """How far the local controls still score from the training's, less what chance would give."""
    gap, error = controls.mean() - trained[0], trained[1] / len(controls) ** 0.5
    return float(gap * max(0, 1 - (2 * error / (gap or 1e-30)) ** 2))


def _table(model: RegionsModel, scores: Array, terms: Array) -> pd.DataFrame:
    training = model.training
    expected = terms @ training.expected if training.expected else 0 * scores
    predicted = described(training.outcome, 0 * scores).predictions(scores, expected)["predicted"]
    table = pd.DataFrame(
        {"predicted": pd.Series(predicted).where(np.isfinite(scores)), "score": scores}
    )
    if training.has_groups:
        slope = np.nan if training.log_odds_slope is None else training.log_odds_slope
        table["probability"] = special.expit(slope * scores)
    return table


def _shift_message(model: RegionsModel, found: list[str]) -> str | None:
    if not found:
        return None
    fix = "name some of them who are known to be healthy with --local-controls"
    return (
        "The new cohort has shifted from the one that the model was trained on: "
        f"{' and '.join(found)}. Another scanner or pipeline can do that, and the scores cannot "
        "then be trusted. Prepare the images as in training, or "
        f"{fix if model.training.has_groups else 'train a model that includes this site'}."
    )


def external_measures(model: RegionsModel, table: pd.DataFrame, values: Array) -> dict[str, Any]:
    """Of scored people whose outcome is known. They trained nothing, so no interval is widened."""
    outcome, scores = described(model.training.outcome, values), table["score"].to_numpy()
    expected = 0 * scores if model.training.has_groups else table["predicted"].to_numpy() - scores
    found = metrics.with_intervals(outcome.estimates(scores, expected), inflation=1)
    if model.training.log_odds_slope is not None and outcome.is_measurable():
        found |= _reliability(outcome.values, table["probability"].to_numpy())
    return outcome.description | found


def _reliability(labels: Array, probabilities: Array) -> dict[str, Any]:
    """Both groups weigh the same, as the probabilities assume."""
    weights = 1 / np.where(labels, labels.sum(), (~labels).sum())
    bins = np.minimum(probabilities * _RELIABILITY_BINS, _RELIABILITY_BINS - 1).astype(int)
    points = [
        {
            "predicted": np.average(probabilities[own], weights=weights[own]),
            "observed": np.average(labels[own], weights=weights[own]),
            "n": own.sum(),
        }
        for own in (bins == number for number in np.unique(bins))
    ]
    return {
        "brier": np.average((probabilities - labels) ** 2, weights=weights),
        "reliability": points,
    }
