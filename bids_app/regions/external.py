"""External validation: the measures and the page for new people whose outcome is known."""

from pathlib import Path
from typing import Any

import pandas as pd

from bids_app.engine.publishing import Content
from bids_app.regions import charts
from bids_app.reports.page import Page
from neurofoci.regions.model import RegionsModel
from neurofoci.regions.outcome import described
from neurofoci.regions.prediction import external_measures

_FEWEST_PEOPLE = 2


def validation_files(
    model: RegionsModel,
    scores: pd.DataFrame,
    known: dict[str, Any],
    facts: dict[str, Any],
    table: Path,
) -> tuple[dict[str, Any], dict[str, Content]]:
    """The metrics, and the files beside the `table` of scores; nothing if too few can be
    counted."""
    scores = scores.set_index("participant_id", drop=False)
    reasons = {person: "no known outcome" for person in scores.index if person not in known}
    reasons |= dict.fromkeys(facts["local_controls"], "a local control") | dict(
        scores["reason"].dropna()
    )
    if len(counted := scores.drop(index=list(reasons))) < _FEWEST_PEOPLE:
        return {}, {}
    outcome = described(model.training.outcome, [known[person] for person in counted.index])
    metrics = external_measures(model, counted, outcome.values) | facts | {"excluded": reasons}
    people, drawn = counted.assign(**outcome.column), {}
    if "auc" in metrics:
        drawn = {"roc": charts.roc(metrics, people), "confusion": charts.confusion(metrics, people)}
    if "reliability" in metrics:
        drawn["reliability"] = charts.reliability(metrics)
    if "r" in metrics:
        drawn["agreement"] = charts.agreement(metrics, people)
    page = Page(table, table.stem)
    figures = page.charts(table.stem, drawn)
    files = page.finish("external.html", m=metrics, figures=figures, n_people=len(counted))
    return metrics, {f"{table.stem}_metrics.json": metrics, **files}
