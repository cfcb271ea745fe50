"""The stable map of each regions experiment, for the figures of a paper."""

from collections.abc import Iterator
from pathlib import Path

from bids_app.engine import terminal
from bids_app.regions import files
from bids_app.regions.report.experiment_page import stable_overlay
from bids_app.regions.results import Result, read_results
from bids_app.reports import wording
from bids_app.reports.paper import PaperMap


def stable_maps(output_dir: Path, n_clusters: int) -> Iterator[PaperMap]:
    """With the peaks of each map's largest clusters."""
    for result in read_results(output_dir):
        if (clusters := result.table(files.CLUSTERS)).empty:
            terminal.result(f"{result.stem.name}: no voxel is stable, so there is no figure.")
            continue
        peaks = {
            f"Cluster {c.cluster} of {len(clusters)}: {c.side}, {c.region}, "
            f"{wording.number(c.volume_mm3 / 1000, 1)} mL": (c.peak_x, c.peak_y, c.peak_z)
            for c in clusters[:n_clusters].itertuples()
        }
        label = result.metrics["settings"]["label"]
        shown = (files.STABLE, files.EVIDENCE, files.EFFECT, files.CLUSTERS, files.METRICS)
        yield PaperMap(
            owner="group",
            stem=result.stem.name,
            title=f"{result.question}, {result.images}" + (f" ({label})" if label else ""),
            overlay=stable_overlay(result),
            peaks=peaks,
            sources=[Path(file.of(result.stem)) for file in shown],
            note=_colours(result),
        )


def _colours(result: Result) -> str:
    m = result.metrics
    if result.has_groups:
        return f"Blue is lower in {m['patients']} than in {m['reference']}, and orange is higher."
    return f"Blue falls as {m['outcome']} rises, and orange rises with it."
