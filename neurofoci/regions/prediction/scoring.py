"""Scoring new people with a model, adapted to their scanner if some are known to be controls."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from neurofoci.cohort.building import observed
from neurofoci.cohort.images.copies import find_matches
from neurofoci.cohort.images.inspection import Inspection
from neurofoci.cohort.images.reading import ImageSource
from neurofoci.cohort.newcomers import covariates_for, outside_training
from neurofoci.cohort.people import roles
from neurofoci.cohort.sample import Sample
from neurofoci.errors import InputError, UsageError
from neurofoci.imaging.grid import Array
from neurofoci.parallel import thread_map
from neurofoci.progress import track
from neurofoci.regions.prediction.model import ImageModel, RegionsModel, Training
from neurofoci.regions.prediction.shift import Correction, Shift

MIN_LOCAL_CONTROLS = 3
TRAINED_ON = "took part in the training"
_MAX_MISSING_WEIGHT = 0.05
Images = Sequence[Sequence[ImageSource]]  # of one person: by kind of map, and then by visit


@dataclass(frozen=True, eq=False)
class Scored:
    """The scores of new people.

    Attributes
    ----------
    table : by person: `predicted`, `score`, `probability` for groups, the `reason` for a missing
        score, and a `note` on what a reader must know of it.
    trained_on : those who are known, by their images, to have trained the model.
    outside : for those with a covariate outside the training's range, which.
    shift : how the cohort differs from the training's, if the scores cannot be trusted.
    notes : what had to be assumed.
    unadapted : with local controls, the scores as they would be without them.
    """

    table: pd.DataFrame
    trained_on: list[str]
    outside: dict[str, str]
    shift: str | None
    notes: list[str]
    unadapted: pd.Series | None = None


@dataclass(frozen=True, eq=False)
class _Measured:
    """The images' part of one person's score; and for each kind of map, their cells and images."""

    score: float
    uncorrected_score: float
    pooled: list[Array]
    inspections: list[list[Inspection]]


def score_people(
    model: RegionsModel,
    sample: Sample[Any],
    images: Sequence[Images],
    local_controls: Collection[str] = (),
    n_jobs: int = 1,
) -> Scored:
    """`sample` has the covariates, and `images` are in its order."""
    training = model.training
    covariates, notes = covariates_for(sample, training.encoding)
    outside_training(covariates, training.encoding)  # so that a code is refused before any work
    reader = _Reader(model, sample, images, covariates, n_jobs)
    corrections = [Correction()] * len(model.parts)
    if local_controls:
        controls, _ = reader.measure([p for p in sample.ids if p in local_controls], corrections)
        _check_controls(training, len(controls))
        corrections = [
            shift.correction(_pooled(controls, number), reader.terms(controls))
            for number, shift in enumerate(reader.shifts)
        ]
    measured, reasons = reader.measure(sample.ids, corrections)
    terms = reader.terms(measured)
    from_images = pd.Series({person: m.score for person, m in measured.items()}, dtype=float)
    scores = from_images + terms @ model.covariate_weights
    unadapted = None
    if local_controls:
        uncorrected = pd.Series({person: m.uncorrected_score for person, m in measured.items()})
        unadapted = uncorrected + terms @ model.covariate_weights
        scores -= _remaining_offset(
            scores[scores.index.isin(local_controls)], training.control_scores
        )
    trained_on = _trained_on(model, measured, n_jobs)
    outside = outside_training(reader.covariates_of(measured), training.encoding)
    remarks = outside | dict.fromkeys(trained_on, TRAINED_ON)
    # Beyond the training's ages, nobody knows what the images should be like.
    comparable = {person: m for person, m in measured.items() if person not in remarks}
    shift = None if local_controls else _shift_message(model, reader, comparable)
    table = _table(training, scores, terms).reindex(sample.ids)
    table["reason"], table["note"] = (
        pd.Series(reasons, dtype=object),
        pd.Series(remarks, dtype=object),
    )
    return Scored(table, trained_on, outside, shift, notes, unadapted)


class _Reader:
    """Reads and prepares new people's images as the model's own were."""

    def __init__(
        self,
        model: RegionsModel,
        sample: Sample[Any],
        images: Sequence[Images],
        covariates: pd.DataFrame,
        n_jobs: int,
    ) -> None:
        self._model, self._covariates, self._n_jobs = model, covariates, n_jobs
        self._images = dict(zip(sample.ids, images, strict=True))
        self._years = {member.participant_id: member.years for member in sample.members}
        self.shifts = [Shift(part, model.training) for part in model.parts]

    def measure(
        self, people: Sequence[str], corrections: Sequence[Correction]
    ) -> tuple[dict[str, _Measured], dict[str, str]]:
        """Those who can be scored, and the reason for each of the others."""

        def attempt(person: str) -> _Measured | str:
            try:
                return self._measure_person(person, corrections)
            except InputError as error:
                return str(error)

        results = thread_map(attempt, track(people, "scoring"), self._n_jobs)
        by_person = dict(zip(people, results, strict=True))
        measured = {p: result for p, result in by_person.items() if isinstance(result, _Measured)}
        return measured, {p: result for p, result in by_person.items() if isinstance(result, str)}

    def _measure_person(self, person: str, corrections: Sequence[Correction]) -> _Measured:
        years = self._years[person] if self._model.training.per_year else None
        score, uncorrected_score, pooled, inspections = 0.0, 0.0, [], []
        for number, part in enumerate(self._model.parts):
            rows, inspected = zip(
                *(_prepared(part, s) for s in self._images[person][number]), strict=True
            )
            row, correction = observed(rows, years), corrections[number]
            score += (row * correction.gain + correction.offset).astype(float) @ part.weights
            uncorrected_score += row.astype(float) @ part.weights
            pooled.append(self.shifts[number].pooled(row))
            inspections.append(list(inspected))
        return _Measured(score, uncorrected_score, pooled, inspections)

    def covariates_of(self, measured: dict[str, _Measured]) -> pd.DataFrame:
        """With the lesion volume, which only the maps can tell."""
        table = self._covariates.loc[list(measured)]
        name = roles.main_column(self._model.training.encoding.order, roles.LESION_VOLUME)
        for number, part in enumerate(self._model.parts):
            if (
                name
                and part.standard.kind.is_lesion
                and (name == roles.LESION_VOLUME or name not in table)
            ):
                table[name] = [person.inspections[number][0].level for person in measured.values()]
        return table

    def terms(self, measured: dict[str, _Measured]) -> Array:
        return self._model.training.terms(self.covariates_of(measured))


def _prepared(part: ImageModel, source: ImageSource) -> tuple[Array, Inspection]:
    values, inspection = part.standard.admit(source)
    preparation = part.standard.preparation
    if len(inspection.missing):
        sizes = np.zeros(len(values))
        sizes[preparation.analysed] = np.abs(part.weights)
        if (lost := sizes[inspection.missing].sum() / (sizes.sum() or 1)) > _MAX_MISSING_WEIGHT:
            raise InputError(f"the image lacks voxels that carry {lost:.0%} of the model's weight")
    return preparation(values), inspection


def _pooled(measured: dict[str, _Measured], number: int) -> Array:
    return np.array([person.pooled[number] for person in measured.values()])


def _trained_on(model: RegionsModel, measured: dict[str, _Measured], n_jobs: int) -> list[str]:
    people, known = list(measured), set()
    for number, part in enumerate(model.parts):
        for visit in range(model.training.n_visits if people and len(part.sketches) else 0):
            sketches = np.array([m.inspections[number][visit].sketch for m in measured.values()])
            known |= set(find_matches(sketches, part.sketches, n_jobs))
    return [people[row] for row in sorted(known)]


def _check_controls(training: Training, n_usable: int) -> None:
    if not training.question.has_groups:
        raise UsageError("A model of a numeric outcome has no controls. Drop --local-controls.")
    if not training.control_scores:
        raise UsageError(
            "This model keeps no record of its controls. Train it again "
            "with this release to use --local-controls."
        )
    if n_usable < MIN_LOCAL_CONTROLS:
        raise InputError(
            f"Only {n_usable} of the local controls have a usable image. Give at least "
            f"{MIN_LOCAL_CONTROLS}; twenty or more work better."
        )


def _remaining_offset(controls: pd.Series, trained: Sequence[float]) -> float:
    """How far the local controls still score from the training's, less what chance would give."""
    mean, spread = trained
    gap, error = controls.mean() - mean, spread / len(controls) ** 0.5
    return float(gap * max(0, 1 - (2 * error / (gap or 1e-30)) ** 2))


def _table(training: Training, scores: pd.Series, terms: Array) -> pd.DataFrame:
    expected = terms @ training.expected if training.expected else np.zeros(len(scores))
    predicted = training.question.predicted(scores.to_numpy(), expected)
    table = pd.DataFrame({"predicted": predicted, "score": scores}, scores.index)
    if training.question.has_groups:
        slope = np.nan if training.log_odds_slope is None else training.log_odds_slope
        table["probability"] = special.expit(slope * scores)
    return table


def _shift_message(
    model: RegionsModel, reader: _Reader, people: dict[str, _Measured]
) -> str | None:
    found = [
        f"the {part.standard.kind.title} images are {words}"
        for number, part in enumerate(model.parts)
        if (words := reader.shifts[number].describe(_pooled(people, number), reader.terms(people)))
    ]
    if not found:
        return None
    fix = "train a model that includes this site"
    if model.training.question.has_groups:
        fix = "name some of them who are known to be healthy with --local-controls"
    return (
        "The new cohort has shifted from the one that the model was trained on: "
        f"{' and '.join(found)}. Another scanner or pipeline can do that, and the scores cannot "
        f"then be trusted. Prepare the images as in training, or {fix}."
    )
