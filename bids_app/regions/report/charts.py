"""The charts of a regions analysis and of an external validation.

Their tables of people have `participant_id`, and `group` or the `observed` outcome.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bids_app.regions.stored_records import StoredMetrics, chance_level, main_measure
from bids_app.reports.chart import Axis, Chart, scatter_offsets, shorten
from bids_app.reports.colours import BLUE, GREY, INK, VERMILION
from neurofoci.imaging.grid import Array
from neurofoci.regions.evaluation.external import ReliabilityBin
from neurofoci.regions.evaluation.metrics import Measures
from neurofoci.regions.question import Question

MOST_POINTS = 1000
_STYLES = ((VERMILION, "triangle"), (BLUE, "circle"))
_SQUARE, _WIDE, _LOW = (290, 265), (420, 255), (360, 200)


def projection(question: Question, people: pd.DataFrame) -> Chart:
    x = Axis.over("Score, trained on everyone", np.append(people["projection_x"], 0))
    y = Axis.over("Main other pattern", people["projection_y"], n_ticks=5)
    chart = Chart("People projected in two dimensions", x, y, _WIDE)
    chart.upright(0)
    groups = _drawn_groups(question, people, "projection_x")
    for (name, members), style in zip(groups.items(), _STYLES, strict=True):
        names = members["participant_id"]
        chart.points(members["projection_x"], members["projection_y"], *style, names)
        chart.key(shorten(name, 20), *style)
    return chart


def scores(question: Question, people: pd.DataFrame) -> Chart:
    x = Axis.over("Score from a model that never saw this person", np.append(people["score"], 0))
    chart = _strips("Scores", x, question, people, "score", _WIDE)
    chart.upright(0, "boundary")
    return chart


def roc_points(is_patient: Array, scores: Array) -> tuple[Array, Array]:
    """The false and true positive rates at every threshold, from the highest."""
    thresholds = np.append(np.inf, np.unique(scores)[::-1])

    def share_above(group_scores: Array) -> Array:
        return 1 - np.searchsorted(np.sort(group_scores), thresholds) / len(group_scores)

    return share_above(scores[~is_patient]), share_above(scores[is_patient])


def roc(question: Question, people: pd.DataFrame, measures: Measures | None) -> Chart:
    """Of all people together. `measures` give its AUC, if they were taken in the same way."""
    x, y = Axis.percent("100% − specificity"), Axis.percent("Sensitivity")
    chart = Chart("ROC curve", x, y, _SQUARE)
    chart.guide([0, 1], [0, 1])
    is_patient = (people["group"] == question.patients).to_numpy()
    false_rates, true_rates = roc_points(is_patient, people["score"].to_numpy())
    corners = _evenly(len(false_rates), MOST_POINTS)
    chart.line(false_rates[corners], true_rates[corners], BLUE, 2)
    is_called = (people["predicted"] == question.patients).to_numpy()
    chart.points(is_called[~is_patient].mean(), is_called[is_patient].mean(), INK, "circle")
    if measures:
        chart.label(f"AUC {measures.values['auc']:.2f}", 0.78, 0.1, font_size=15)
    return chart


def confusion(question: Question, people: pd.DataFrame) -> Chart:
    names = question.patients, question.reference
    ticks = {float(place): shorten(name, 10) for place, name in enumerate(names)}
    x = Axis("Predicted group", -0.5, 1.5, ticks)
    y = Axis("True group", 1.5, -0.5, ticks)
    chart = Chart("Confusion matrix", x, y, _SQUARE)
    for row, true_group in enumerate(names):
        predicted = people.loc[people["group"] == true_group, "predicted"]
        for column, name in enumerate(names):
            count = int((predicted == name).sum())
            share = count / len(predicted)
            shade = np.array([240, 245, 250]) - share * np.array([240, 141, 82])
            colour = "#{:02x}{:02x}{:02x}".format(*shade.astype(int))
            chart.box([column - 0.5, column + 0.5], [row - 0.5, row + 0.5], colour)
            ink = "white" if share > 0.65 else INK
            chart.label(f"{count:,}", column, row, font_size=24, fill=ink)
            chart.label(f"{share:.0%}", column, row + 0.2, fill=ink)
    return chart


def voxel_curve(metrics: StoredMetrics) -> Chart:
    sizes = np.array([max(tried.n_voxels, 1) for tried in metrics.grid])
    measures = np.array([tried.measure for tried in metrics.grid])
    low, high = sizes.min() / 2, sizes.max() * 2
    ticks = {10.0**power: f"{10**power:,}" for power in range(8) if low <= 10**power <= high}
    if metrics.question.has_groups:
        y = Axis.percent("Balanced accuracy", min(0.4, np.floor(10 * measures.min()) / 10), 1, 0.1)
    else:
        y = Axis.over("Held-out r", [0, 1, *measures], pad=0, n_ticks=5)
    chart = Chart("Accuracy against voxels", Axis("Voxels", low, high, ticks, log=True), y, _SQUARE)
    chart.level(chance_level(metrics.question), "chance")
    line_starts = np.flatnonzero(np.diff(sizes) < 0) + 1
    for line in np.split(np.arange(len(sizes)), line_starts):
        chart.line(sizes[line], measures[line], GREY, 1.2)
    names = np.array(
        [
            f"{tried.n_voxels:,} voxels, "
            + (f"π {tried.pi}" if tried.pi else f"{tried.fwhm_mm:g} mm")
            + f", weight {tried.weight:.2f}"
            for tried in metrics.grid
        ]
    )
    is_used = np.array([tried.weight > 0 for tried in metrics.grid])
    for title, chosen, style in [
        ("tried", ~is_used, (GREY, "circle")),
        ("in the final model", is_used, (VERMILION, "triangle")),
    ]:
        if chosen.any():
            chart.points(sizes[chosen], measures[chosen], *style, names[chosen])
            chart.key(title, *style)
    return chart


def permutations(metrics: StoredMetrics) -> Chart:
    if metrics.question.has_groups:
        x = Axis.percent("Balanced accuracy")
    else:
        x = Axis.over("Held-out r", [-1, 1], pad=0, n_ticks=5)
    counts, edges = np.histogram(metrics.permutation_scores, 40, (x.low, x.high))
    y = Axis.over("Permutations", [0, max(counts.max() * 1.1, 5)], pad=0, n_ticks=5)
    chart = Chart("Permutation distribution", x, y, _SQUARE)
    for index in np.flatnonzero(counts):
        chart.box(edges[index : index + 2], [0, counts[index]], GREY)
    chart.upright(metrics.measures.values[main_measure(metrics.question)], "real", VERMILION)
    return chart


def registration(question: Question, people: pd.DataFrame, limit: float) -> Chart:
    column = "registration_quality"
    x = Axis.over("Correlation with the cohort", np.append(people[column], limit), n_ticks=5)
    chart = _strips("Registration quality", x, question, people, column, (420, 180))
    chart.upright(limit, "limit")
    return chart


def agreement(question: Question, people: pd.DataFrame) -> Chart:
    """Predicted against observed values of a numeric outcome."""
    both, name = people[["observed", "predicted"]].to_numpy(float), shorten(question.outcome, 24)
    x, y = Axis.over(f"Observed {name}", both), Axis.over(f"Predicted {name}", both, n_ticks=5)
    chart = Chart("Predicted against observed", x, y, _SQUARE)
    chart.guide([both.min(), both.max()], [both.min(), both.max()])
    drawn = _spread(people, "predicted", MOST_POINTS)
    chart.points(drawn["observed"], drawn["predicted"], BLUE, "circle", drawn["participant_id"])
    return chart


def reliability(question: Question, bins: Sequence[ReliabilityBin]) -> Chart:
    x = Axis.percent("Predicted probability")
    y = Axis.percent(f"Share in {shorten(question.patients, 20)}")
    chart = Chart("Reliability", x, y, _SQUARE)
    chart.guide([0, 1], [0, 1])
    for part in bins:
        colour, shape = _STYLES[0] if part.is_off else _STYLES[1]
        chart.line([part.predicted, part.predicted], [part.low, part.high], colour)
        chart.points(part.predicted, part.observed, colour, shape, [f"{part.n:,} people"])
    return chart


def values(question: Question, people: pd.DataFrame, column: str, quantity: str) -> Chart:
    """Each person's value in one cluster or region."""
    people = people.dropna(subset=column)
    axis = Axis.over(shorten(quantity, 40), people[column], n_ticks=4)
    if question.has_groups:
        return _strips(quantity, axis, question, people, column, _LOW)
    outcome = Axis.over(shorten(question.outcome, 30), people["observed"], n_ticks=4)
    chart = Chart(quantity, outcome, axis, (360, 265))
    drawn = _spread(people, column, MOST_POINTS)
    chart.points(drawn["observed"], drawn[column], BLUE, "circle", drawn["participant_id"])
    return chart


def _strips(
    title: str,
    x: Axis,
    question: Question,
    people: pd.DataFrame,
    column: str,
    size: tuple[int, int],
) -> Chart:
    """A row of points for each group, or one for everyone."""
    groups = _drawn_groups(question, people, column)
    chart = Chart(title, x, Axis.rows(list(groups)), size)
    for row, members in enumerate(groups.values()):
        heights = row + scatter_offsets(len(members))
        chart.points(members[column], heights, *_STYLES[row], members["participant_id"])
    return chart


def _drawn_groups(question: Question, people: pd.DataFrame, column: str) -> dict[str, pd.DataFrame]:
    """Each group's people. Of too many, each group gets the same room, so a small one shows."""
    if not question.has_groups:
        return {"Everyone": _spread(people, column, MOST_POINTS)}
    most = MOST_POINTS if len(people) <= MOST_POINTS else MOST_POINTS // 2
    return {
        name: _spread(people[people["group"] == name], column, most)
        for name in (question.patients, question.reference)
    }


def _spread(people: pd.DataFrame, column: str, most: int) -> pd.DataFrame:
    """At `most` so many, at even ranks of a column from its lowest value to its highest."""
    order = np.argsort(people[column].to_numpy(), kind="stable")
    return people.iloc[np.sort(order[_evenly(len(people), most)])]


def _evenly(count: int, most: int) -> Array:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
