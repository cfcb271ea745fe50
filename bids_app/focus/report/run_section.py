"""One run's focus analysis, read from its files and drawn."""

from typing import Any

import numpy as np
import pandas as pd

from bids_app.focus.report import charts, glossary
from bids_app.focus.report.pictures import focus_picture, warped_anatomy
from bids_app.focus.results import files
from bids_app.focus.results.runs import RunResult
from bids_app.preprocess.report import on_template
from bids_app.preprocess.results import Registration
from bids_app.reports.packing import pack_underlay, pack_z_map
from bids_app.reports.page import Figure, Page, records
from neurofoci.focus.features import PEAK_COLUMNS
from neurofoci.focus.files import read_mixing
from neurofoci.focus.maps import Z_THRESHOLD
from neurofoci.focus.preparation.quality import LIMITS
from neurofoci.focus.timecourses.spectra import power_spectra
from neurofoci.focus.verdicts.reader import shown_verdicts
from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.nifti import read_frames, read_header, read_volume
from neurofoci.tables import read_own_table

MAP_BYTES = 45_000
_LEAST_Z = 2.0


def draw_run(page: Page, result: RunResult, registrations: list[Registration]) -> dict[str, Any]:
    verdict, name = result.verdict, result.name
    table = read_own_table(result.path(files.FEATURES))
    series = read_own_table(result.path(files.TIMESERIES))
    mixing, times_s = read_mixing(result.path(files.MIXING)), series["time_s"].to_numpy()
    made = result.decomposition
    hz, power = power_spectra(mixing, made["tr_s"])
    mean = read_volume(result.path(files.MEAN))
    anatomy = warped_anatomy(result, registrations)
    shown = verdict.selected or next((other.component for other in verdict.runners_up), None)
    drawn = {"scores": charts.scores(table, verdict.threshold)} | charts.motion(times_s, series)
    if shown:
        drawn["timecourse"] = charts.time_course(times_s, mixing[:, shown - 1], verdict.events_s)
    if verdict.foci:
        drawn |= charts.responses(verdict.foci[0])
    pictures, under = _pictures(page, result, mean, anatomy)
    explorer = {
        "run": name,
        "decomposition": result.decomposition_id,
        "first": shown or 1,
        "threshold": Z_THRESHOLD,
        "underlays": _underlays(page, mean, anatomy),
        "features": _features(table),
        "components": _components(result, table, mixing, power),
    }
    return {
        "name": name,
        "title": " ".join(name.split("_")[1:]) or name,
        "verdict": verdict,
        "figures": pictures | page.charts(name, drawn),
        "frames": [charts.course_frame(times_s, series), charts.spectrum_frame(hz)],
        "under": under,
        "shown": shown,
        "first_local": len(table) + 1 - made.get("n_local_components", 0),
        "limits": LIMITS,
        "coverage": _coverage_rows(verdict.quality.coverage_by_part),
        "components": _best_first(table),
        "explorer": explorer,
    }


def verdicts_shown(results: list[RunResult]) -> list[dict[str, dict[int, str]]]:
    """For each of a person's runs, its components' verdicts now, and without any reader."""
    runs = [result.saved.decided() for result in results]
    shown = automatic = shown_verdicts(runs)
    if any(run.is_relabelled for run in runs):
        automatic = shown_verdicts([run.with_overrides({}) for run in runs])
    return [
        {"verdicts": now, "automatic": alone} for now, alone in zip(shown, automatic, strict=True)
    ]


def _pictures(
    page: Page, result: RunResult, mean: Volume, anatomy: Volume | None
) -> tuple[dict[str, Figure], str | None]:
    """The mask and any focus, and what lies under the focus."""
    name, under = result.name, None
    pictures = {"mask": page.picture(f"{name}_desc-mask", on_template(mean), "The voxels analysed")}
    if result.verdict.selected:
        drawn = focus_picture(page.output_dir, result, anatomy)
        pictures["focus"] = page.picture(f"{name}_desc-focus", drawn.png, result.verdict.summary)
        under = drawn.under
    return pictures, under


def _underlays(page: Page, mean: Volume, anatomy: Volume | None) -> list[dict[str, str]]:
    personal = {"This person's T1w": pack_underlay(anatomy)} if anatomy else {}
    return page.underlays(personal | {"Mean BOLD": pack_underlay(mean)}, template_first=not anatomy)


def _coverage_rows(coverage: dict[str, float]) -> dict[str, list[float]]:
    """Each part's left and right share, the least covered first."""
    parts = {name.split(" ", 1)[1] for name in coverage}
    rows = {part: [coverage[f"{side} {part}"] for side in ("left", "right")] for part in parts}
    return dict(sorted(rows.items(), key=lambda row: (min(row[1]), row[0])))


def _best_first(table: pd.DataFrame) -> list[dict[str, Any]]:
    return records(table.sort_values(["rank", "score"], ascending=[True, False]))


def _features(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Whichever numbers the table holds, besides those that the page shows elsewhere."""
    elsewhere = ["component", "score", "rank", "focus_number", *PEAK_COLUMNS]
    elsewhere += [name for name in table if name.startswith("second_")]
    elsewhere += ["spread_of", "pair_margin", "peak_baseline"]
    numeric = table.drop(columns=elsewhere, errors="ignore").select_dtypes("number")
    return [
        {
            "title": glossary.TITLES.get(name, name.replace("_", " ")),
            "meaning": glossary.MEANINGS.get(name, ""),
            "isShare": name in glossary.SHARES,
            "column": name,
            "values": [round(float(f"{v:.3g}"), 4) + 0 if np.isfinite(v) else None for v in values],
        }
        for name, values in numeric.dropna(axis="columns", how="all").items()
    ]


def _components(
    result: RunResult, table: pd.DataFrame, mixing: Array, power: Array
) -> list[dict[str, Any]]:
    path = result.path(files.COMPONENTS)
    grid = read_header(path).grid
    courses = _percent(mixing - mixing.min(axis=0))
    return [
        {
            "map": pack_z_map(z, grid, _LEAST_Z, MAP_BYTES),
            "peak": row[PEAK_COLUMNS].tolist(),
            "peakValue": row["peak_value"],
            "course": course,
            "spectrum": spectrum,
        }
        for z, (_, row), course, spectrum in zip(
            read_frames(path), table.iterrows(), courses, _percent(power), strict=True
        )
    ]


def _percent(columns: Array) -> list[list[int]]:
    """Each column, as whole hundredths of its largest value."""
    return (100 * columns / np.maximum(columns.max(axis=0), 1e-30)).round().astype(int).T.tolist()
