"""The charts of one regions experiment, from its metrics and its table of predictions."""

from typing import Any

import numpy as np
import pandas as pd

from bids_app.reports.chart import Axis, Chart, scatter_offsets, shorten
from bids_app.reports.colours import BLUE, GREY, INK, VERMILION
from neurofoci.imaging.grid import Array

Metrics = dict[str, Any]
_STYLES = ((VERMILION, "triangle"), (BLUE, "circle"))
_SQUARE = (290, 265)


def projection(metrics: Metrics, people: pd.DataFrame) -> Chart:
    x = Axis.over("Discriminant score, trained on everyone", [*people["projection_x"], 0])
    y = Axis.over("Main other pattern", people["projection_y"], n_ticks=5)
    chart = Chart("People projected in two dimensions", x, y, (500, 300))
    chart.upright(0)
    for (name, own), style in zip(_groups(metrics, people), _STYLES, strict=True):
        chart.points(own["projection_x"], own["projection_y"], *style, own["participant_id"])
        chart.key(f"{shorten(name, 22)} ({len(own)})", *style)
    return chart


def held_out(metrics: Metrics, people: pd.DataFrame) -> Chart:
    x = Axis.over("Score from a classifier that never saw this person", [*people["score"], 0])
    chart = Chart("Held-out scores", x, Axis.rows(_names(metrics)), (500, 300))
    chart.upright(0, "boundary")
    for row, (_, own) in enumerate(_groups(metrics, people)):
        rows = row + scatter_offsets(len(own))
        chart.points(own["score"], rows, *_STYLES[row], own["participant_id"])
    return chart


def roc_points(is_patient: Array, scores: Array) -> tuple[Array, Array]:
    """The false and true positive rates at every threshold, from the highest."""
    thresholds = np.append(np.inf, np.unique(scores)[::-1])
    false, true = (
        1 - np.searchsorted(np.sort(own), thresholds) / len(own)
        for own in (scores[~is_patient], scores[is_patient])
    )
    return false, true


def roc(metrics: Metrics, people: pd.DataFrame) -> Chart:
    x, y = Axis.percent("100% − specificity"), Axis.percent("Sensitivity")
    chart = Chart("ROC curve", x, y, _SQUARE)
    chart.guide([0, 1], [0, 1])
    is_patient = (people["group"] == metrics["patients"]).to_numpy()
    chart.line(*roc_points(is_patient, people["score"].to_numpy()), BLUE, 2)
    chart.points(1 - metrics["specificity"], metrics["sensitivity"], INK, "circle")
    chart.label(f"AUC {metrics['auc']:.2f}", 0.78, 0.1, font_size=15)
    return chart


def confusion(metrics: Metrics, people: pd.DataFrame) -> Chart:
    names = _names(metrics)
    ticks = {float(place): shorten(name, 10) for place, name in enumerate(names)}
    x = Axis("Predicted group", -0.5, 1.5, ticks)
    y = Axis("True group", 1.5, -0.5, ticks)
    chart = Chart("Confusion matrix", x, y, _SQUARE)
    for row, (_, own) in enumerate(_groups(metrics, people)):
        for column, name in enumerate(names):
            count = int((own["predicted"] == name).sum())
            share = count / len(own)
            shade = np.array([240, 245, 250]) - share * np.array([240, 141, 82])
            colour = "#{:02x}{:02x}{:02x}".format(*shade.astype(int))
            chart.box([column - 0.5, column + 0.5], [row - 0.5, row + 0.5], colour)
            ink = "white" if share > 0.65 else INK
            chart.label(str(count), column, row, font_size=26, fill=ink)
            chart.label(f"{share:.0%}", column, row + 0.2, fill=ink)
    return chart


def voxel_curve(metrics: Metrics) -> Chart:
    grid = pd.DataFrame(metrics["grid"])
    grid["n_voxels"] = grid["n_voxels"].clip(lower=1)
    low, high = grid["n_voxels"].min() / 2, grid["n_voxels"].max() * 2
    ticks = {10.0**power: f"{10**power:,}" for power in range(8) if low <= 10**power <= high}
    if "r" in grid:
        measure, chance, y = (
            grid["r"],
            0.0,
            Axis.over("Held-out r", [0, 1, *grid["r"]], pad=0, n_ticks=5),
        )
    else:
        measure, chance = grid["balanced_accuracy"], 0.5
        y = Axis.percent("Balanced accuracy", min(0.4, np.floor(10 * measure.min()) / 10), 1, 0.1)
    grid["family"] = [
        f"π {p['pi']}" if "pi" in p else f"{p['fwhm_mm']:g} mm" for p in metrics["grid"]
    ]
    grid["measure"], grid["line"] = measure, (grid["n_voxels"].diff() < 0).cumsum()
    chart = Chart("Accuracy against voxels", Axis("Voxels", low, high, ticks, log=True), y, _SQUARE)
    chart.level(chance, "chance")
    for _, own in grid.groupby("line"):
        chart.line(own["n_voxels"], own["measure"], GREY, 1.2)
    for is_used, own in grid.groupby(grid["weight"] > 0):
        style = (VERMILION, "triangle") if is_used else (GREY, "circle")
        names = [
            f"{p.n_voxels:,} voxels, {p.family}, weight {p.weight:.2f}" for p in own.itertuples()
        ]
        chart.points(own["n_voxels"], own["measure"], *style, names)
        chart.key("in the final model" if is_used else "tried", *style)
    return chart


def permutations(metrics: Metrics) -> Chart:
    counts, edges = np.histogram(
        metrics["permutation_scores"], 40, (-1 if "r" in metrics else 0, 1)
    )
    y = Axis.over("Permutations", [0, max(counts.max() * 1.1, 5)], pad=0, n_ticks=5)
    x = (
        Axis.over("Held-out r", [-1, 1], pad=0, n_ticks=5)
        if "r" in metrics
        else Axis.percent("Balanced accuracy")
    )
    chart = Chart("Permutation distribution", x, y, _SQUARE)
    for index in np.flatnonzero(counts):
        chart.box(edges[index : index + 2], [0, counts[index]], GREY)
    chart.upright(metrics["r" if "r" in metrics else "balanced_accuracy"], "real", VERMILION)
    return chart


def registration(metrics: Metrics, people: pd.DataFrame) -> Chart:
    people, limit = (
        people.dropna(subset="registration_quality"),
        metrics["min_registration_quality"],
    )
    x = Axis.over("Correlation with the cohort", [*people["registration_quality"], limit])
    chart = Chart("Registration quality", x, Axis.rows(_names(metrics)), (500, 200))
    chart.upright(limit, "limit")
    for row, (_, own) in enumerate(_groups(metrics, people)):
        rows = row + scatter_offsets(len(own))
        chart.points(own["registration_quality"], rows, *_STYLES[row], own["participant_id"])
    return chart


def agreement(metrics: Metrics, people: pd.DataFrame) -> Chart:
    """Predicted against observed values of a numeric outcome."""
    both, name = [*people["observed"], *people["predicted"]], shorten(metrics["outcome"], 30)
    x, y = Axis.over(f"Observed {name}", both), Axis.over(f"Predicted {name}", both, n_ticks=5)
    chart = Chart("Predicted against observed", x, y, (500, 300))
    chart.guide([min(both), max(both)], [min(both), max(both)])
    chart.points(people["observed"], people["predicted"], BLUE, "circle", people["participant_id"])
    return chart


def reliability(metrics: Metrics) -> Chart:
    points = pd.DataFrame(metrics["reliability"])
    x, y = Axis.percent("Predicted probability"), Axis.percent("Share who are patients")
    chart = Chart("Reliability", x, y, _SQUARE)
    chart.guide([0, 1], [0, 1])
    chart.line(points["predicted"], points["observed"], BLUE, 2)
    chart.points(
        points["predicted"],
        points["observed"],
        BLUE,
        "circle",
        [f"{n} people" for n in points["n"]],
    )
    return chart


def values(metrics: Metrics, people: pd.DataFrame, column: str) -> Chart:
    """Each person's mean in one cluster or region."""
    title = column.replace("_", " ")
    mean = Axis.over(f"Mean in {shorten(title, 30)}", people[column], n_ticks=4)
    if "patients" not in metrics:
        chart = Chart(
            title,
            Axis.over(shorten(metrics["outcome"], 30), people["observed"], n_ticks=4),
            mean,
            _SQUARE,
        )
        chart.points(people["observed"], people[column], BLUE, "circle", people["participant_id"])
        return chart
    chart = Chart(title, mean, Axis.rows(_names(metrics)), (360, 200))
    for row, (_, own) in enumerate(_groups(metrics, people)):
        chart.points(
            own[column], row + scatter_offsets(len(own)), *_STYLES[row], own["participant_id"]
        )
    return chart


def _names(metrics: Metrics) -> list[str]:
    return [metrics["patients"], metrics["reference"]] if "patients" in metrics else ["Everyone"]


def _groups(metrics: Metrics, people: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    return [
        (name, people[people["group"] == name] if "patients" in metrics else people)
        for name in _names(metrics)
    ]
