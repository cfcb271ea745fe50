"""The maps of one regions analysis: as rows of slices, and for the view that can be browsed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bids_app.regions import files
from bids_app.regions.results import Result
from bids_app.regions.stored_records import StoredCluster
from bids_app.reports.cuts import Cut, Point, fullest_levels, through
from bids_app.reports.layers import TEMPLATE, Overlay
from bids_app.reports.mosaic import mosaic
from bids_app.reports.packing import Packed, pack_overlay, pack_underlay
from bids_app.reports.page import Figure, Page
from bids_app.reports.wording import opening
from neurofoci.imaging.grid import Volume
from neurofoci.imaging.nifti import read_frames, read_header, read_volume
from neurofoci.kinds import LESION

_CENTRE_MM = (0.0, -18.0, 10.0)
_EASILY_SEEN_MM3 = 250
_N_SLICES = 6
_LEAST_SELECTED, _LEAST_DAMAGED = 0.05, 0.01


@dataclass(frozen=True, eq=False)
class StableMap:
    """The stable voxels of one `kind` of map, with its `core` if that has any voxel."""

    kind: str
    stable: Overlay
    core: Overlay | None
    clusters: list[StoredCluster]


@dataclass(frozen=True)
class Browser:
    """What clusters.js takes. `map_of_kind` has the place of each stable map in `overlays`."""

    underlays: list[dict[str, str]]
    overlays: list[Packed]
    start: Point
    map_of_kind: dict[str, int]


def merged_stable_map(result: Result) -> StableMap:
    """Of all kinds of map in one. Release 0.1.0 has only the correlation to colour it by."""
    stable = _read(result, files.STABLE)
    core = _read(result, files.CORE) if result.has(files.CORE) else None
    name = "Stable voxels" if stable.data.any() else "No stable voxel"
    if result.has(files.EVIDENCE):
        unit = "t" if result.metrics.method_version >= 3 else "z"
        values, steps = _read(result, files.EVIDENCE), 1
    else:
        unit = "partial r"
        values, steps = _read(result, files.EFFECT), 10
    shown = _within(f"{name} ({unit})", values, stable, steps)
    if result.metrics.settings.procedure == "paper":  # its core is all of it
        core = None
    core_shown = _core_of(shown, core, f"Core ({unit})")
    return StableMap(result.metrics.modality, shown, core_shown, result.clusters)


def stable_maps_by_kind(result: Result) -> list[StableMap]:
    """Those of a joint model's kinds that have a stable voxel; for any other result, its map."""
    if not (result.clusters and result.has(files.STABLE_BY_KIND)):
        return [merged_stable_map(result)]
    grid = read_header(files.STABLE.of(result.stem)).grid
    evidences = read_frames(files.STABLE_BY_KIND.of(result.stem))
    cores = read_frames(files.CORE_BY_KIND.of(result.stem))
    maps = []
    for kind, evidence, core in zip(result.metrics.kinds, evidences, cores, strict=True):
        if clusters := [cluster for cluster in result.clusters if cluster.modality == kind.name]:
            values, title = Volume(evidence, grid), opening(kind.title)
            stable = _within(f"{title}: stable voxels (t)", values, values, 1)
            core_shown = _core_of(stable, Volume(core, grid), f"{title}: core (t)")
            maps.append(StableMap(kind.name, stable, core_shown, clusters))
    return sorted(maps, key=lambda shown: shown.clusters[0].cluster)


def draw_slices(page: Page, result: Result, shown: StableMap) -> Figure:
    """A row for the stable voxels, and one for any core."""
    analysed = _read(result, files.ANALYSED)
    weights = (shown.stable.volume.data != 0) + 1e-9 * analysed.data
    levels = fullest_levels(weights, analysed.grid, _N_SLICES)
    cuts = [_aimed(cut, shown.clusters) for cut in levels]
    rows = [(TEMPLATE, overlay) for overlay in (shown.stable, shown.core) if overlay]
    of_kind = "" if shown.kind == result.metrics.modality else shown.kind
    file_stem = f"{result.stem.name}_desc-slices{of_kind}"
    return page.picture(file_stem, mosaic(cuts, *rows), f"Axial slices. {shown.stable.title}")


def draw_peak(page: Page, result: Result) -> Figure | None:
    """Three planes through the largest cluster's peak, in its own kind of map."""
    if not result.clusters:
        return None
    shown = stable_maps_by_kind(result)[0].stable
    untitled = replace(shown, title="")  # so small a picture has room only for the key
    png = mosaic(through(result.clusters[0].peak_mm), [TEMPLATE, untitled], scale=1)
    description = f"Three planes through the largest cluster. {shown.title}"
    return page.picture(f"{result.stem.name}_desc-peak", png, description)


def make_browser(page: Page, result: Result, stable_maps: Sequence[StableMap]) -> Browser:
    metrics = result.metrics
    overlays: list[Overlay] = []
    map_of_kind: dict[str, int] = {}
    for shown in stable_maps if result.clusters else ():
        map_of_kind[shown.kind] = len(overlays)
        overlays += filter(None, [shown.stable, shown.core])
    effect, selected = _read(result, files.EFFECT), _read(result, files.SELECTED)
    selection = _read(result, files.SELECTION)
    unit = "strongest partial r of any kind" if result.is_joint else "partial r"
    overlays.append(_within(f"All voxels, no threshold ({unit})", effect, effect, 10))
    overlays.append(_within(f"The predictor's voxels ({unit})", effect, selected, 10))
    if selection.data.any():
        overlays.append(Overlay(selection, "Selection probability", _LEAST_SELECTED, 1, "share"))
    # The mean is that of the first kind of map. A mean change shows no anatomy.
    backgrounds, mean, first = {}, _read(result, files.MEAN), metrics.kinds[0]
    if first.name == LESION.name and not metrics.settings.change:
        most = math.ceil(20 * mean.data.max()) / 20
        title = "Share of people with a lesion"
        overlays.append(Overlay(mean, title, _LEAST_DAMAGED, most, "share"))
    elif not metrics.settings.change:
        backgrounds[f"Mean {first.title}"] = pack_underlay(mean)
    return Browser(
        underlays=page.underlays(backgrounds, template_first=True),
        overlays=list(map(pack_overlay, overlays)),
        start=result.clusters[0].peak_mm if result.clusters else _CENTRE_MM,
        map_of_kind=map_of_kind,
    )


def _read(result: Result, file: files.Output) -> Volume:
    return read_volume(file.of(result.stem))


def _core_of(stable: Overlay, core: Volume | None, title: str) -> Overlay | None:
    """In the same colours."""
    if core is None or not core.data.any():
        return None
    return replace(stable, volume=Volume(stable.volume.data * core.data, core.grid), title=title)


def _aimed(cut: Cut, clusters: Sequence[StoredCluster]) -> Cut:
    """Where every cluster is small enough to overlook, point at the largest on this cut."""
    here = [cluster for cluster in clusters if abs(cluster.peak_z - cut.mm) <= 0.5]
    if not here or clusters[0].volume_mm3 > _EASILY_SEEN_MM3:
        return cut
    return replace(cut, mark=here[0].peak_mm)


def _within(title: str, values: Volume, where: Volume, steps: int) -> Overlay:
    """The values wherever a map is not zero, on a scale that ends at whole `steps` per unit."""
    is_shown, sizes = where.data != 0, np.abs(values.data)
    high = max(math.ceil(steps * sizes.max()), 1)
    low = min(math.floor(steps * sizes[is_shown].min()), high - 1) if is_shown.any() else 0
    volume = Volume(values.data * is_shown, values.grid)
    return Overlay(volume, title, low / steps, high / steps, signed=True)
