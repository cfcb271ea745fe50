"""The tables of people: each with their numbers, and the covariates of each group."""

from collections.abc import Mapping, Sequence
from functools import partial

import pandas as pd

from bids_app.regions.results import Result
from bids_app.reports import wording
from bids_app.reports.roster import Column, Roster
from neurofoci.cohort.people.other_columns import summaries
from neurofoci.cohort.people.roles import INTERVAL
from neurofoci.regions.question import Question

_MOST_COVARIATES = 4
_NOT_COVARIATES = (
    *("participant_id", "group", "original_group", "observed", "cv_group", "family", "years"),
    *("source", "included", "registration_quality", "coverage"),
)
_as_given = partial(wording.significant, digits=4)


def prediction_columns(
    question: Question, people: pd.DataFrame, has_covariates: bool
) -> list[Column]:
    """Who each person is, their true outcome, and what the model makes of them."""
    columns = [Column.of_text("Participant", people["participant_id"])]
    if not question.has_groups:
        columns.append(Column.of_numbers(question.outcome, people["observed"], _as_given))
        columns.append(Column.of_numbers("Predicted", people["predicted"], wording.significant))
        if has_covariates:
            columns.append(Column.of_numbers("Images' part", people["score"], wording.significant))
        return columns
    columns.append(Column.of_text("Group", people.get("original_group", people["group"])))
    columns.append(Column.of_text("Predicted", _with_verdict(people)))
    if "probability" in people and people["probability"].notna().any():
        title = f"Probability of {question.patients}"
        columns.append(Column.of_numbers(title, people["probability"], wording.percent))
    columns.append(Column.of_numbers("Score", people["score"], wording.number))
    return columns


def covariate_columns(covariates: pd.DataFrame) -> list[Column]:
    return [
        Column.of_numbers(name, values, _as_given)
        if pd.api.types.is_numeric_dtype(values)
        else Column.of_text(name, values)
        for name, values in list(covariates.items())[:_MOST_COVARIATES]
    ]


def analysis_roster(result: Result, value_titles: Mapping[str, str]) -> Roster:
    """The worst registration first. `value_titles` names some columns of the clusters' values."""
    people = _everyone(result)
    columns = prediction_columns(result.question, people, bool(result.metrics.settings.covariates))
    ids = people["participant_id"]
    values = result.cluster_values.set_index("participant_id").reindex(ids)
    for column, title in value_titles.items():
        columns.append(Column.of_numbers(title, values[column], wording.significant))
    columns += covariate_columns(
        _covariates(result.people.set_index("participant_id")).reindex(ids)
    )
    if people["registration_quality"].notna().any():
        quality = people["registration_quality"]
        columns.append(Column.of_numbers("Registration", quality, wording.number))
    if (people["coverage"] < 1).any():
        columns.append(Column.of_numbers("Coverage", people["coverage"], wording.percent))
    if result.metrics.excluded:
        columns.append(Column.of_text("Left out", people["reason"].str.split(":").str[0]))
    return Roster(columns)


def overview_roster(results: Sequence[Result], titles: Sequence[str]) -> Roster:
    """A row for each person in each analysis, of which only a search shows any."""
    headings = "Participant", "Analysis", "Group or outcome", "Prediction"
    cells: list[list[str]] = [[] for _ in headings]
    for result, title in zip(results, titles, strict=True):
        people = _everyone(result)
        ids, known, predicted, *numbers = prediction_columns(result.question, people, False)
        predictions = pd.Series(predicted.cells)
        if numbers:
            name = numbers[0].title[0].lower() + numbers[0].title[1:]
            predictions += f"; {name}: " + pd.Series(numbers[0].cells)
        predictions = predictions.mask(people["reason"].notna(), "left out: " + people["reason"])
        rows = ids.cells, [title] * len(people), known.cells, predictions.tolist()
        for column, more in zip(cells, rows, strict=True):
            column += more
    return Roster(list(map(Column, headings, cells)), n_listed=0)


def covariate_summaries(result: Result) -> dict[str, list[str]]:
    """For each covariate, a line for each group or for everyone."""
    analysed, question = result.people[result.people["included"]], result.question
    known = analysed["group"] == question.patients if question.has_groups else analysed["observed"]
    outcome = question.answered_by(known)
    return {name: summaries(values, outcome) for name, values in _covariates(analysed).items()}


def _covariates(people: pd.DataFrame) -> pd.DataFrame:
    """For a change per year, the covariate is the inverse of the interval, which tells less."""
    if INTERVAL in people and "years" in people:
        people = people.drop(columns=INTERVAL).rename(columns={"years": "years between visits"})
    return people.drop(columns=list(_NOT_COVARIATES), errors="ignore")


def _everyone(result: Result) -> pd.DataFrame:
    """With their predictions, and the `reason` of those who were left out, even unread."""
    read = result.people.set_index("participant_id").filter(_NOT_COVARIATES)
    read = read.sort_values("registration_quality", kind="stable")
    predictions = result.predictions.set_index("participant_id")
    people = read.join(predictions.filter(["predicted", "score", "probability"]))
    reasons = pd.Series(result.metrics.excluded, dtype=str)
    people = people.reindex(people.index.union(reasons.index, sort=False))
    return people.assign(reason=reasons).rename_axis("participant_id").reset_index()


def _with_verdict(people: pd.DataFrame) -> pd.Series:
    predicted = people["predicted"]
    is_wrong = people["group"].notna() & predicted.notna() & (predicted != people["group"])
    return predicted.mask(is_wrong, predicted + " (wrong)")
