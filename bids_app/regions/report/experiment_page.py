"""One regions experiment, read from its files and drawn."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bids_app.regions import files
from bids_app.regions.report import charts
from bids_app.regions.results import Result, read_results
from bids_app.reports.chart import Chart
from bids_app.reports.cuts import Cut, fullest_levels
from bids_app.reports.layers import TEMPLATE, Overlay
from bids_app.reports.mosaic import mosaic
from bids_app.reports.packing import pack_overlay, pack_underlay
from bids_app.reports.page import Figure, Page, records
from neurofoci.cohort.outcome import Numeric, Outcome, TwoGroups
from neurofoci.cohort.people.other_columns import summaries
from neurofoci.imaging.grid import Volume
from neurofoci.imaging.nifti import read_volume
from neurofoci.regions.evaluation.metrics import holm
from neurofoci.tables import read_json

_N_VALUE_CHARTS = 3
_CENTRE = [0, -18, 10]
_EASILY_SEEN_MM3 = 250
_N_SLICES = 6
_LEAST_SHARE = 0.05
_NOT_COVARIATES = (
    *("participant_id", "group", "observed", "original_group", "cv_group", "family", "source"),
    *("included", "registration_quality", "coverage"),
)


def draw_experiments(page: Page) -> list[dict[str, Any]]:
    """All in the output folder, whichever command made them."""
    results, path = read_results(page.output_dir), page.output_dir / files.OUTDATED
    outdated = read_json(path) if path.exists() else {}
    adjusted = holm([result.metrics["p_value"] for result in results])
    return [
        _draw_experiment(page, result) | {"p_adjusted": p, "gone": outdated.get(result.stem.name)}
        for result, p in zip(results, adjusted, strict=True)
    ]


def _draw_experiment(page: Page, result: Result) -> dict[str, Any]:
    metrics, name = result.metrics, result.stem.name
    predictions, people, clusters = map(
        result.table, (files.PREDICTIONS, files.PEOPLE, files.CLUSTERS)
    )
    drawn = {
        "voxels": charts.voxel_curve(metrics),
        "registration": charts.registration(metrics, people),
    }
    if result.has_groups:
        drawn |= {
            "projection": charts.projection(metrics, predictions),
            "heldout": charts.held_out(metrics, predictions),
            "roc": charts.roc(metrics, predictions),
            "confusion": charts.confusion(metrics, predictions),
        }
    else:
        drawn["heldout"] = charts.agreement(metrics, predictions)
    if metrics["permutation_scores"]:
        drawn["permutations"] = charts.permutations(metrics)
    slices, viewer = _brain(page, result, clusters)
    everyone = people.merge(predictions[["participant_id", "predicted", "score"]], how="left")
    analysed = people[people["included"]]
    outcome: Outcome
    if result.has_groups:
        outcome = TwoGroups((analysed["group"] == metrics["patients"]).to_numpy())
    else:
        outcome = Numeric(analysed["observed"].to_numpy())
    return {
        "name": name,
        "result": result,
        "metrics": metrics,
        "figures": page.charts(name, drawn) | {"slices": slices},
        "value_figures": list(page.charts(name, _value_charts(result, clusters)).values()),
        "viewer": viewer,
        "clusters": records(clusters),
        "people": records(everyone.sort_values("registration_quality", na_position="first")),
        "covariates": {
            c: summaries(analysed[c], outcome) for c in analysed if c not in _NOT_COVARIATES
        },
    }


def _value_charts(result: Result, clusters: pd.DataFrame) -> dict[str, Chart]:
    """Of the largest clusters, and of the regions of the atlas that differ most."""
    drawn = {}
    if result.has(files.CLUSTER_VALUES):
        own, regions = result.table(files.CLUSTER_VALUES), result.table(files.REGION_VALUES)
        own, regions = (table.filter(regex="(?<!_adjusted)$") for table in (own, regions))
        for number, column in enumerate(own.columns[2:][:_N_VALUE_CHARTS], 1):
            drawn[f"cluster{number}"] = charts.values(result.metrics, own, column)
        outcome = (
            regions["group"] == result.metrics["patients"]
            if result.has_groups
            else regions["observed"]
        )
        strongest = regions.iloc[:, 2:].corrwith(outcome * 1.0).abs().nlargest(_N_VALUE_CHARTS)
        for number, column in enumerate(strongest.index if len(clusters) else [], 1):
            drawn[f"region{number}"] = charts.values(result.metrics, regions, column)
    return drawn


def _brain(page: Page, result: Result, clusters: pd.DataFrame) -> tuple[Figure, dict[str, Any]]:
    """The figure of slices, and what the browsable view needs."""
    effect, selection, mean, stable, selected = (
        read_volume(file.of(result.stem))
        for file in (files.EFFECT, files.SELECTION, files.MEAN, files.STABLE, files.SELECTED)
    )
    headline = stable_overlay(result)
    shares = Overlay(selection, "Selection probability", _LEAST_SHARE, 1, "share")
    weights = stable.data + 1e-4 * selection.data + 1e-9 * (effect.data != 0)
    cuts = [_aimed(cut, clusters) for cut in fullest_levels(weights, effect.grid, _N_SLICES)]
    png = mosaic(cuts, [TEMPLATE, headline], [TEMPLATE, shares])
    overlays = [
        *([headline] if len(clusters) else []),
        shares,
        _shown("The predictor's voxels (partial r)", effect, selected, 10),
        _shown("All voxels, no threshold (partial r)", effect, effect, 10),
    ]
    viewer = {
        "underlays": page.underlays({"Cohort mean": pack_underlay(mean)}, template_first=True),
        "overlays": [pack_overlay(overlay) for overlay in overlays],
        "start": clusters.loc[:, "peak_x":"peak_z"].iloc[0].tolist() if len(clusters) else _CENTRE,
    }
    description = "Axial slices with the stable voxels and the selection probabilities"
    return page.picture(f"{result.stem.name}_desc-slices", png, description), viewer


def stable_overlay(result: Result) -> Overlay:
    """The stable voxels, coloured by their evidence; in release 0.1.0, by their correlation."""
    stable = read_volume(files.STABLE.of(result.stem))
    title = "Stable voxels" if stable.data.any() else "No stable voxel"
    if result.has(files.EVIDENCE):
        return _shown(f"{title} (z)", read_volume(files.EVIDENCE.of(result.stem)), stable, 1)
    return _shown(f"{title} (partial r)", read_volume(files.EFFECT.of(result.stem)), stable, 10)


def _aimed(cut: Cut, clusters: pd.DataFrame) -> Cut:
    """Where every cluster is small enough to overlook, point at the largest on this cut."""
    here = clusters[(clusters["peak_z"] - cut.mm).abs() <= 0.5]
    if here.empty or clusters["volume_mm3"].max() > _EASILY_SEEN_MM3:
        return cut
    return replace(cut, mark=tuple(here.loc[:, "peak_x":"peak_z"].iloc[0]))


def _shown(title: str, effect: Volume, where: Volume, steps: int) -> Overlay:
    """The effect wherever a map is not zero, on a scale that ends at whole `steps` per unit."""
    shown = where.data != 0
    high = max(math.ceil(steps * np.abs(effect.data).max()), 1)
    low = min(math.floor(steps * np.abs(effect.data[shown]).min()), high - 1) if shown.any() else 0
    volume = Volume(effect.data * shown, effect.grid)
    return Overlay(volume, title, low / steps, high / steps, signed=True)


def regions_methods(experiments: Iterable[dict[str, Any]]) -> list[list[Result]]:
    """The results, together where one paragraph is true of them all."""
    shared = "kinds space settings n_folds n_permutations n_patterns smoothings_mm is_mean_of_sites"
    alike: dict[str, list[Result]] = {}
    for one in experiments:
        m = one["metrics"]
        facts = [*map(m.get, shared.split()), m["mask"]["voxel_mm"], len(m["grid"]), "outcome" in m]
        alike.setdefault(repr(facts), []).append(one["result"])
    return list(alike.values())
