"""External validation: the measures and the page for new people whose outcome is known."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_app.engine.publishing import Content
from bids_app.regions import files
from bids_app.regions.report import charts
from bids_app.regions.report.people_tables import covariate_columns, prediction_columns
from bids_app.regions.report.statements import images_title, question_title
from bids_app.regions.stored_records import chance_level, main_measure, read_metrics
from bids_app.reports.chart import Chart
from bids_app.reports.page import Page
from bids_app.reports.roster import Column, Roster
from bids_app.study.comparison import Comparison
from neurofoci.errors import InputError
from neurofoci.regions.evaluation.external import (
    ExternalValidation,
    independent_measures,
    validate_externally,
)
from neurofoci.regions.evaluation.metrics import Measures, classification
from neurofoci.regions.evaluation.subgroups import subgroups_of
from neurofoci.regions.prediction.model import RegionsModel
from neurofoci.regions.prediction.scoring import TRAINED_ON, Scored
from neurofoci.wording import counted

_FEWEST_PEOPLE = 2
Known = Mapping[str, bool] | Mapping[str, float]


@dataclass(frozen=True, eq=False)
class Validated:
    """A model on new people.

    Attributes
    ----------
    people : a row for everyone, with their scores and any `group` or `observed` outcome.
    not_counted : the reason for each of them who counts in no measure.
    in_training : the model's own cross-validated measures, if they are known.
    unadapted : with `local_controls`, the measures of the same people without that adaptation.
    """

    model: RegionsModel
    model_name: str
    scored: Scored
    people: pd.DataFrame
    covariates: pd.DataFrame
    local_controls: list[str]
    not_counted: dict[str, str]
    validation: ExternalValidation
    in_training: Measures | None
    unadapted: Measures | None

    @property
    def main_measure(self) -> str:
        """Where the new people are all of one group, it is that group's share of right answers."""
        values = self.validation.measures.values
        names = main_measure(self.validation.question), "sensitivity", "specificity"
        return next(name for name in names if name in values)

    @property
    def knows_its_people(self) -> bool:
        """Models from before release 0.3.0 cannot tell their training images."""
        return any(len(part.sketches) for part in self.model.parts)

    def as_json(self) -> dict[str, Any]:
        return self.validation.as_json() | {
            "model": self.model_name,
            "training": self.in_training and self.in_training.as_json(),
            "local_controls": self.local_controls,
            "unadapted": self.unadapted and self.unadapted.as_json(),
            "shift": self.scored.shift,
            "excluded": self.not_counted,
            "outside_training": self.scored.outside,
        }

    @property
    def summary(self) -> list[str]:
        """Lines for the terminal."""
        measures, main = self.validation.measures, self.main_measure
        lines = [
            f"{_spoken(name)} {measures.values[name]:.2f} (95% interval {low:.2f} to {high:.2f})"
            for name, (low, high) in measures.intervals.items()
        ]
        if self.unadapted:
            lines.append(
                f"Adapted with {counted(len(self.local_controls), 'local control')}. "
                f"Without them: {_spoken(main)} {self.unadapted.values[main]:.2f}."
            )
        if self.in_training:
            lines.append(
                f"Held out in its training: {_spoken(main)} {self.in_training.values[main]:.2f}."
            )
        return lines


def _spoken(measure: str) -> str:
    return measure.replace("_", " ")


def validate(
    model: RegionsModel,
    model_path: Path,
    everyone: Comparison,
    scored: Scored,
    known: Known,
    local_controls: list[str],
) -> Validated | None:
    """None if too few people can count."""
    table, question = scored.table, model.training.question
    reasons = {person: "no known outcome" for person in table.index if person not in known}
    reasons |= dict.fromkeys(local_controls, "a local control")
    reasons |= dict.fromkeys(scored.trained_on, TRAINED_ON)
    reasons |= table["reason"].dropna().to_dict()
    sample = everyone.without(reasons)
    if len(sample.members) < _FEWEST_PEOPLE:
        return None
    values = [known[person] for person in sample.ids]
    subgroups = subgroups_of(sample)
    validation = validate_externally(model.training, table.loc[sample.ids], values, subgroups)
    unadapted = None
    if scored.unadapted is not None:
        estimates = classification(np.array(values), scored.unadapted[sample.ids].to_numpy())
        unadapted = independent_measures(estimates)
    outcomes = pd.DataFrame(question.answered_by(list(known.values())).column, list(known))
    return Validated(
        model=model,
        model_name=model_path.name,
        scored=scored,
        people=table.join(outcomes).assign(participant_id=table.index),
        covariates=everyone.covariates.set_axis(everyone.ids).reindex(table.index),
        local_controls=local_controls,
        not_counted=reasons,
        validation=validation,
        in_training=model.training.held_out or _measures_beside(model_path, model),
        unadapted=unadapted,
    )


def _measures_beside(model_path: Path, model: RegionsModel) -> Measures | None:
    """A model from before release 0.3.0 lacks its measures, but may still lie beside them."""
    stem = str(model_path).removesuffix(files.MODEL.of(""))
    try:
        metrics = read_metrics(files.METRICS.of(stem))
    except (InputError, OSError, KeyError):  # scoring needs no such file
        return None
    stored, trained = metrics.question, model.training.question
    if not trained.n_people:  # release 0.1.0 kept no sizes
        stored = replace(stored, n_people=0, n_patients=0)
    return metrics.measures if stored == trained else None


def validation_files(validated: Validated, table: Path) -> dict[str, Content]:
    """The measures, the page and its figures, by their paths from the folder of the `table`."""
    model, question = validated.model, validated.validation.question
    kind_titles = [part.standard.kind.title for part in model.parts]
    page = Page(table, table.stem)
    drawn = page.finish(
        "external.html",
        validated=validated,
        question_title=question_title(question),
        images=images_title(kind_titles, is_change=model.training.n_visits > 1),
        chance=chance_level(question),
        figures=page.charts(table.stem, _charts(validated)),
        most_points=charts.MOST_POINTS,
        roster=_roster(validated),
        table_name=table.name,
    )
    return {f"{table.stem}_metrics.json": validated.as_json(), **drawn}


def _charts(validated: Validated) -> dict[str, Chart]:
    validation, question = validated.validation, validated.validation.question
    people = validated.people.drop(index=list(validated.not_counted))
    if not question.has_groups:
        return {"agreement": charts.agreement(question, people)}
    drawn = {"scores": charts.scores(question, people)}
    if "auc" in validation.measures.values:
        drawn["roc"] = charts.roc(question, people, validation.measures)
        drawn["confusion"] = charts.confusion(question, people)
    if validation.reliability:
        drawn["reliability"] = charts.reliability(question, validation.reliability.bins)
    return drawn


def _roster(validated: Validated) -> Roster:
    people, training = validated.people, validated.model.training
    columns = prediction_columns(training.question, people, bool(training.encoding.order))
    columns += covariate_columns(validated.covariates)
    notes = dict(validated.scored.outside)
    for person, reason in validated.not_counted.items():
        also = f"; {notes[person]}" if person in notes else ""
        notes[person] = f"not counted: {reason}{also}"
    if notes:
        columns.append(Column.of_text("Note", pd.Series(notes).reindex(people.index)))
    return Roster(columns)
