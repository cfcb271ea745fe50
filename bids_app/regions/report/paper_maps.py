"""The stable map of each regions analysis, for the figures of a paper."""

from collections.abc import Iterator
from pathlib import Path

from bids_app.engine import terminal
from bids_app.regions import files
from bids_app.regions.report.brain_pictures import merged_stable_map
from bids_app.regions.report.statements import Statements
from bids_app.regions.results import Result, read_results
from bids_app.regions.stored_records import StoredCluster
from bids_app.reports import wording
from bids_app.reports.paper import PaperMap

_SOURCES = (files.STABLE, files.EVIDENCE, files.EFFECT, files.CLUSTERS, files.METRICS)


def stable_maps(output_dir: Path, n_clusters: int) -> Iterator[PaperMap]:
    """With the peaks of each map's largest clusters."""
    for result in read_results(output_dir):
        if not result.clusters:
            terminal.result(f"{result.stem.name}: no voxel is stable, so there is no figure.")
            continue
        said, largest = Statements(result), result.clusters[:n_clusters]
        note = said.colours(result.metrics.modality)
        if result.is_joint:
            note += " All kinds of map are shown, and where they overlap, the stronger."
        yield PaperMap(
            owner="group",
            stem=result.stem.name,
            title=said.title,
            overlay=merged_stable_map(result).stable,
            peaks={_caption(result, cluster): cluster.peak_mm for cluster in largest},
            sources=[Path(file.of(result.stem)) for file in _SOURCES],
            note=note,
        )


def _caption(result: Result, cluster: StoredCluster) -> str:
    kind = result.kind_named(cluster.modality)
    of_kind = f", in {kind.title}" if kind and result.is_joint else ""
    return (
        f"Cluster {cluster.cluster} of {len(result.clusters)}{of_kind}: {cluster.side}, "
        f"{cluster.region}, {wording.number(cluster.volume_mm3 / 1000, 1)} mL"
    )
