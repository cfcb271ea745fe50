"""The charts of one run: scores, time courses and head motion."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bids_app.reports.chart import Axis, Chart, scatter_offsets
from bids_app.reports.colours import BLUE, GREY, INK, VERMILION
from neurofoci.focus.verdicts.records import FocusFinding
from neurofoci.imaging.grid import Array

_TIME = "Time from the start of the run (s)"
_PLACE_COLOURS = (VERMILION, BLUE, GREY)
_NAMED = 4
_NAME_GAP = 0.06  # of the axis, so that no number hides another
_TRACES = {  # a chart's name: its column, its title, and the least top of its axis
    "displacement": ("framewise_displacement", "Displacement (mm)", 0.5),
    "change": ("volume_change", "Signal change (×)", 2.0),
}


def scores(table: pd.DataFrame, threshold: float) -> Chart:
    """Every component against the threshold. Only the best candidates are numbered."""
    x = Axis.over("Focus score", [*table["score"].dropna(), threshold], pad=0.08)
    chart = Chart(
        "Scores against the threshold", x, Axis.rows(["candidates", "ruled out"]), (440, 230)
    )
    chart.upright(threshold, "threshold", INK)
    table = table.dropna(subset="score").sort_values("score", ascending=False)
    is_candidate = table["rank"].notna() | (table["classification"] == "focus")
    named_at = np.inf
    for row, group in enumerate([table[is_candidate], table[~is_candidate]]):
        offsets = scatter_offsets(len(group))
        for place, (shift, point) in enumerate(zip(offsets, group.itertuples(), strict=True)):
            style = (GREY, "circle") if row else (BLUE, "circle")
            if is_focus := point.classification == "focus":
                style = (VERMILION, "diamond")
            chart.points(point.score, row + shift, *style, [f"component {point.component}"])
            if not row and place < _NAMED and named_at - point.score > _NAME_GAP * (x.high - x.low):
                named_at = point.score
                chart.label(str(point.component), point.score, shift - (0.16 if is_focus else 0.1))
    return chart


def time_course(times_s: Array, course: Array, events_s: Sequence[float]) -> Chart:
    top = course.max() + 0.14 * np.ptp(course)
    y = Axis.over("Signal (SD)", [course.min(), top], n_ticks=5)
    chart = Chart("Time course", _time_axis(times_s), y, (660, 230))
    chart.line(times_s, course, BLUE, 1.3)
    if events_s:
        chart.points(events_s, top, VERMILION, "triangle", [f"{time:g} s" for time in events_s])
        chart.key(f"onset of a detected event ({len(events_s)})", VERMILION, "triangle")
    return chart


def responses(focus: FocusFinding) -> dict[str, Chart]:
    """The event-locked response of a focus and of its spread; nothing if it was not measured."""
    if not focus.response:
        return {}
    curves = [(f"focus: {focus.side} {focus.region}", focus.response)]
    for place in focus.spread:
        if place.response and len(curves) < len(_PLACE_COLOURS):
            curves.append((f"spread: {place.side} {place.region}", place.response))
    values = [value for _, response in curves for value in response.percent]
    x = Axis.over("Time from an event's onset (s)", focus.response.lags_s, pad=0, n_ticks=6)
    y = Axis.over("Signal change (%)", [0, *values], n_ticks=5)
    chart = Chart("Mean response to an event", x, y, (1050, 240))
    for (title, response), colour in zip(curves, _PLACE_COLOURS, strict=False):
        chart.line(np.array(response.lags_s), np.array(response.percent), colour, 1.6)
        chart.key(title, colour, "circle")
    return {"response": chart}


def motion(times_s: Array, series: pd.DataFrame) -> dict[str, Chart]:
    """Displacement where it is known, and how much the image changes between volumes."""
    charts = {}
    for name, (column, title, least) in _TRACES.items():
        if column in series:
            values = series[column].fillna(0)
            y = Axis.over(title, [0, max(1.05 * values.max(), least)], pad=0, n_ticks=4)
            charts[name] = Chart(title, _time_axis(times_s), y, (520, 170))
            charts[name].line(times_s, values, INK, 1.1)
            if len(censored := series[series.get("censored", 0 * values) > 0]):
                charts[name].points(censored["time_s"], values[censored.index], VERMILION, "circle")
                charts[name].key(f"censored ({len(censored)})", VERMILION, "circle")
    return charts


def course_frame(times_s: Array, series: pd.DataFrame) -> Chart:
    """For any component's time course, above the run's motion."""
    column = next(column for column, *_ in _TRACES.values() if column in series)
    name = "change" if column == "volume_change" else "motion"
    y = Axis("", 0, 1, {0.0: name, 0.62: "signal"})
    chart = Chart("The component's time course", _time_axis(times_s), y, (450, 180))
    values = series[column].fillna(0)
    chart.line(times_s, 0.2 * values / (values.max() or 1), GREY, 1)
    chart.slot("course", times_s[[0, -1]], [0.25, 1.1], BLUE)
    return chart


def spectrum_frame(hz: Array) -> Chart:
    x = Axis.over("Frequency (Hz)", [0, hz[-1]], pad=0, n_ticks=5)
    chart = Chart("The component's spectrum", x, Axis("Power", 0, 1, {0.0: "0"}), (300, 180))
    chart.slot("spectrum", hz[[0, -1]], [0, 1.1], BLUE)
    return chart


def _time_axis(times_s: Array) -> Axis:
    return Axis.over(_TIME, np.append(times_s, 0), pad=0, n_ticks=8)
