"""The page of one regions analysis, drawn from its files."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bids_app.preprocess.report import preprocessing_steps
from bids_app.preprocess.results import read_registrations
from bids_app.regions import files
from bids_app.regions.report import charts
from bids_app.regions.report.brain_pictures import draw_slices, make_browser, stable_maps_by_kind
from bids_app.regions.report.people_tables import analysis_roster, covariate_summaries
from bids_app.regions.report.statements import Statements
from bids_app.regions.results import Result
from bids_app.regions.stored_records import RegionEffect, StoredCluster
from bids_app.reports.chart import Chart
from bids_app.reports.page import Figure, Page
from bids_app.reports.page_names import GROUP, analysis_page
from neurofoci.imaging.template import SPACE
from neurofoci.kinds import GREY_MATTER, PET, T1W
from neurofoci.tables import read_json

_N_VALUE_CHARTS = 3
_ADJUSTED = "_adjusted"
# The steps of preprocessing that make each kind of map: from one session, and from two.
_STEPS = {
    GREY_MATTER.name: (["T1w", "GM"], ["T1w", "GM", "pairedGM"]),
    T1W.name: (["T1w", "coarse"], ["T1w", "coarse", "pairedT1w"]),
    PET.name: (["T1w", "pet"], ["T1w", "pet"]),
}


@dataclass(frozen=True)
class Place:
    """A cluster or a region in one `kind` of map, and its `column` among people's values."""

    name: str
    title: str
    kind: str
    column: str


def draw_analysis(output_dir: Path, stem: str) -> dict[str, bytes]:
    page, result = Page(output_dir, analysis_page(stem)), Result(output_dir / GROUP / stem)
    said, stable_maps = Statements(result), stable_maps_by_kind(result)
    clusters = _cluster_places(said)
    regions, region_values = _region_places(said)
    return page.finish(
        "analysis.html",
        result=result,
        said=said,
        departed=departed_people(output_dir).get(stem),
        slices=[(shown, draw_slices(page, result, shown)) for shown in stable_maps],
        browser=asdict(make_browser(page, result, stable_maps)),
        clear_regions=_clear_regions(result),
        cluster_charts=_draw_values(page, said, "cluster", clusters, result.cluster_values),
        region_charts=_draw_values(page, said, "region", regions, region_values),
        are_values_adjusted=any(place.column.endswith(_ADJUSTED) for place in clusters + regions),
        figures=page.charts(stem, _charts(result)),
        most_points=charts.MOST_POINTS,
        covariates=covariate_summaries(result),
        roster=analysis_roster(result, {place.column: place.name for place in clusters}),
        steps=_preprocessing(output_dir, result),
        link=page.link,
    )


def departed_people(output_dir: Path) -> dict[str, list[str]]:
    """For each result that is out of date, its people who have left the dataset."""
    path = output_dir / files.OUTDATED
    return read_json(path) if path.exists() else {}


def _charts(result: Result) -> dict[str, Chart]:
    metrics, question, predictions = result.metrics, result.question, result.predictions
    drawn = {"voxels": charts.voxel_curve(metrics)}
    checked = result.people.dropna(subset="registration_quality")
    if len(checked):
        limit = metrics.min_registration_quality
        drawn["registration"] = charts.registration(question, checked, limit)
    if question.has_groups:
        pooled_measures = None if metrics.is_mean_of_sites else metrics.measures
        drawn["projection"] = charts.projection(question, predictions)
        drawn["heldout"] = charts.scores(question, predictions)
        drawn["roc"] = charts.roc(question, predictions, pooled_measures)
        drawn["confusion"] = charts.confusion(question, predictions)
    else:
        drawn["heldout"] = charts.agreement(question, predictions)
    if metrics.permutation_scores:
        drawn["permutations"] = charts.permutations(metrics)
    return drawn


def _clear_regions(result: Result) -> list[RegionEffect]:
    alpha = result.metrics.settings.alpha
    return [effect for effect in result.region_effects if effect.p_fwe <= alpha]


def _charted_clusters(result: Result) -> list[StoredCluster]:
    """The largest of each kind of map, and then the largest of all."""
    largest_of_kind = {cluster.modality: cluster for cluster in reversed(result.clusters)}
    chosen = list(dict.fromkeys([*largest_of_kind.values(), *result.clusters]))
    count = max(_N_VALUE_CHARTS, len(largest_of_kind))
    return sorted(chosen[:count], key=lambda cluster: cluster.cluster)


def _cluster_places(said: Statements) -> list[Place]:
    """Each in its own kind of map; or in every kind, where that was not recorded."""
    result, places = said.result, []
    for cluster in _charted_clusters(result):
        recorded = result.kind_named(cluster.modality)
        for kind in [recorded] if recorded else result.metrics.kinds:
            name = f"Cluster {cluster.cluster}" + (f" ({kind.name})" if result.is_joint else "")
            column = result.value_column(f"cluster_{cluster.cluster}", kind.name)
            if column in result.cluster_values:
                title = f"Cluster {cluster.cluster}: {said.place(cluster)}"
                column = _best_column(result, column, result.cluster_values)
                places.append(Place(name, title, kind.name, column))
    return places


def _region_places(said: Statements) -> tuple[list[Place], pd.DataFrame]:
    """The clearest regions, and only their values, since the whole table may be very large."""
    result = said.result
    effects = _clear_regions(result)[:_N_VALUE_CHARTS]
    if not effects:
        return [], pd.DataFrame()
    columns = [result.value_column(effect.region, effect.modality) for effect in effects]
    wanted = {"participant_id", "group", "observed", *columns}
    wanted |= {column + _ADJUSTED for column in columns}
    values = result.table(files.REGION_VALUES, wanted)
    places = []
    for effect, column in zip(effects, columns, strict=True):
        title = f"Region: {effect.region}"
        column = _best_column(result, column, values)
        places.append(Place(effect.region, title, effect.modality, column))
    return places, values


def _best_column(result: Result, column: str, values: pd.DataFrame) -> str:
    """That with the covariates removed, which releases before 0.3.0 lack."""
    is_adjusted = result.metrics.settings.covariates and column + _ADJUSTED in values
    return column + _ADJUSTED if is_adjusted else column


def _draw_values(
    page: Page, said: Statements, noun: str, places: list[Place], values: pd.DataFrame
) -> list[tuple[Place, Figure]]:
    question = said.result.question
    drawn = {
        f"{noun}{number}": charts.values(question, values, place.column, said.quantity(place.kind))
        for number, place in enumerate(places, 1)
    }
    figures = page.charts(said.result.stem.name, drawn)
    return list(zip(places, figures.values(), strict=True))


def _preprocessing(output_dir: Path, result: Result) -> dict[str, list[dict[str, Any]]]:
    """Of all the steps in the folder, those that made this analysis's images."""
    metrics, wanted = result.metrics, set()
    for kind in metrics.kinds:
        of_one_session, of_two = _STEPS.get(kind.name, ([], []))
        wanted.update(of_two if metrics.settings.change else of_one_session)
    if metrics.space != SPACE or not wanted:
        return {}
    people = set(result.people["participant_id"])
    scans = [s for s in read_registrations(output_dir, "sub-*") if s.participant_id in people]
    return {name: made for name, made in preprocessing_steps(scans).items() if name in wanted}
