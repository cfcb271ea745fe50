"""External validation: the measures and the page for new people whose outcome is known."""

from pathlib import Path
from typing import Any

from bids_app.engine.publishing import Content
from bids_app.regions.report import charts
from bids_app.reports.page import Page
from neurofoci.regions.evaluation.external import validate_externally
from neurofoci.regions.prediction.model import Training
from neurofoci.regions.prediction.scoring import TRAINED_ON, Scored

_FEWEST_PEOPLE = 2


def validation_files(
    model_name: str,
    training: Training,
    scored: Scored,
    known: dict[str, Any],
    local_controls: list[str],
    table: Path,
) -> tuple[dict[str, Any], dict[str, Content]]:
    """The metrics, and the files beside the `table` of scores; nothing if too few can count."""
    scores = scored.table.assign(participant_id=scored.table.index)
    reasons = {person: "no known outcome" for person in scores.index if person not in known}
    reasons |= dict.fromkeys(local_controls, "a local control")
    reasons |= dict.fromkeys(scored.trained_on, TRAINED_ON)
    reasons |= dict(scores["reason"].dropna())
    counted = scores.drop(index=list(reasons))
    if len(counted) < _FEWEST_PEOPLE:
        return {}, {}
    values = [known[person] for person in counted.index]
    metrics = validate_externally(training, counted, values).as_json()
    metrics |= {"model": model_name, "local_controls": local_controls, "shift": scored.shift}
    metrics |= {"excluded": reasons, "outside_training": scored.outside}
    people, drawn = counted.assign(**training.question.answered_by(values).column), {}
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
