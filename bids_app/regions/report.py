"""One regions experiment, read from its files and drawn."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_app.regions import charts, files
from bids_app.reports import wording
from bids_app.reports.cuts import Cut, fullest_levels
from bids_app.reports.layers import TEMPLATE, Overlay
from bids_app.reports.mosaic import mosaic
from bids_app.reports.packing import pack_overlay, pack_underlay
from bids_app.reports.page import Figure, Page, records
from neurofoci.imaging.grid import Volume
from neurofoci.imaging.nifti import read_volume
from neurofoci.regions.metrics import holm
from neurofoci.tables import read_json, read_own_table

_SIGNIFICANT = 0.05
_CENTRE = [0, -18, 10]
_EASILY_SEEN_MM3 = 250
_N_SLICES = 6
_LEAST_SHARE = 0.05
_NOT_COVARIATES = ("participant_id", "group", "included", "registration_quality", "coverage")


def draw_experiments(page: Page) -> list[dict[str, Any]]:
    """All in the output folder, whichever command made them."""
    drawn = [_draw_experiment(page, stem) for stem in files.published_stems(page.output_dir)]
    adjusted = holm([one["metrics"]["p_value"] for one in drawn])
    return [one | {"p_adjusted": value} for one, value in zip(drawn, adjusted, strict=True)]


def _draw_experiment(page: Page, stem: Path) -> dict[str, Any]:
    metrics = read_json(files.METRICS.of(stem))
    predictions, people, clusters = (
        read_own_table(file.of(stem), text=["group", "predicted"])
        for file in (files.PREDICTIONS, files.PEOPLE, files.CLUSTERS)
    )
    drawn = {
        "projection": charts.projection(metrics, predictions),
        "heldout": charts.held_out(metrics, predictions),
        "roc": charts.roc(metrics, predictions),
        "confusion": charts.confusion(metrics, predictions),
        "voxels": charts.voxel_curve(metrics),
        "registration": charts.registration(metrics, people),
    }
    if metrics["permutation_scores"]:
        drawn["permutations"] = charts.permutations(metrics)
    slices, viewer = _brain(page, stem, clusters)
    everyone = people.merge(predictions[["participant_id", "predicted", "score"]], how="left")
    return {
        "name": stem.name,
        "metrics": metrics,
        "beats_chance": beats_chance(metrics),
        "figures": page.charts(stem.name, drawn) | {"slices": slices},
        "viewer": viewer,
        "clusters": records(clusters),
        "people": records(everyone.sort_values("registration_quality", na_position="first")),
        "covariates": covariates_by_group(people, [metrics["patients"], metrics["reference"]]),
    }


def beats_chance(metrics: dict[str, Any]) -> bool:
    """By its interval, and by its permutation test if that had enough permutations to tell."""
    is_tested = (metrics["n_permutations"] + 1) * _SIGNIFICANT >= 1
    is_refuted = is_tested and metrics["p_value"] > _SIGNIFICANT
    return metrics["intervals"]["balanced_accuracy"][0] > 0.5 and not is_refuted


def covariates_by_group(people: pd.DataFrame, groups: list[str]) -> dict[str, list[str]]:
    """For each covariate, a line of text per group, of those who were analysed."""
    people = people[people["included"]]
    return {
        name: [_describe(people[name], people["group"] == group) for group in groups]
        for name in people
        if name not in (*_NOT_COVARIATES, "cv_group")
    }


def _describe(column: pd.Series, chosen: pd.Series) -> str:
    column = column.dropna()
    values = pd.to_numeric(column, "coerce")
    if values.isna().any() or values.nunique() <= 2:
        counts = column[chosen].value_counts().sort_index()
        return ", ".join(f"{level}: {count}" for level, count in counts.items())
    own, digits = values[chosen].astype(float), 1 if values.std() >= 2 else 3
    mean, sd, low, high = (
        wording.number(v, digits) for v in own.agg(["mean", "std", "min", "max"])
    )
    return f"{mean} ± {sd} ({low} to {high})"


def _brain(page: Page, stem: Path, clusters: pd.DataFrame) -> tuple[Figure, dict[str, Any]]:
    """The figure of slices, and what the browsable view needs."""
    effect, selection, mean, stable, selected = (
        read_volume(file.of(stem))
        for file in (files.EFFECT, files.SELECTION, files.MEAN, files.STABLE, files.SELECTED)
    )
    headline = _correlations(
        "Stable voxels" if len(clusters) else "No stable voxel", effect, stable
    )
    shares = Overlay(selection, "Selection probability", _LEAST_SHARE, 1, "share")
    weights = stable.data + 1e-4 * selection.data + 1e-9 * (effect.data != 0)
    cuts = [_aimed(cut, clusters) for cut in fullest_levels(weights, effect.grid, _N_SLICES)]
    png = mosaic(cuts, [TEMPLATE, headline], [TEMPLATE, shares])
    overlays = [
        *([headline] if len(clusters) else []),
        shares,
        _correlations("The classifier's voxels", effect, selected),
        _correlations("All voxels, no threshold", effect, effect),
    ]
    viewer = {
        "underlays": page.underlays({"Cohort mean": pack_underlay(mean)}, template_first=True),
        "overlays": [pack_overlay(overlay) for overlay in overlays],
        "start": clusters.loc[:, "peak_x":"peak_z"].iloc[0].tolist() if len(clusters) else _CENTRE,
    }
    description = "Axial slices with the stable voxels and the selection probabilities"
    return page.picture(f"{stem.name}_desc-slices", png, description), viewer


def _aimed(cut: Cut, clusters: pd.DataFrame) -> Cut:
    """Where every cluster is small enough to overlook, point at the largest on this cut."""
    here = clusters[(clusters["peak_z"] - cut.mm).abs() <= 0.5]
    if here.empty or clusters["volume_mm3"].max() > _EASILY_SEEN_MM3:
        return cut
    return replace(cut, mark=tuple(here.loc[:, "peak_x":"peak_z"].iloc[0]))


def _correlations(title: str, effect: Volume, where: Volume) -> Overlay:
    """The effect wherever a map is not zero, on a scale of whole tenths."""
    shown = where.data != 0
    high = max(math.ceil(10 * np.abs(effect.data).max()), 1)
    low = min(math.floor(10 * np.abs(effect.data[shown]).min()), high - 1) if shown.any() else 0
    volume = Volume(effect.data * shown, effect.grid)
    return Overlay(volume, f"{title} (partial r)", low / 10, high / 10, signed=True)


def regions_methods(experiments: Iterable[dict[str, Any]]) -> list[list[dict[str, Any]]]:
    """The experiments' metrics, together where one paragraph is true of them all."""
    shared = ("modality", "space", "settings", "intensity_scaling", "n_folds", "n_permutations")
    alike: dict[str, list[dict[str, Any]]] = {}
    for metrics in experiments:
        facts = [*(metrics[name] for name in shared), metrics["mask"]["voxel_mm"]]
        alike.setdefault(repr([facts, len(metrics["grid"])]), []).append(metrics)
    return list(alike.values())
