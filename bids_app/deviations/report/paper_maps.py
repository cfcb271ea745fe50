"""A person's z maps, for the figures of a paper."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine

from bids_app.deviations import files
from bids_app.deviations.report.pictures import LEAST_Z, warped_anatomy, z_overlay
from bids_app.deviations.results import PublishedAssessment
from bids_app.preprocess.results import read_registrations
from bids_app.reports.paper import PaperMap
from neurofoci.imaging.grid import Volume
from neurofoci.imaging.nifti import read_volume

_CAUTION = (
    f"Every place beyond z = {LEAST_Z:g} is coloured, without correction; healthy people have some "
    "too."
)


def deviation_maps(
    output_dir: Path, results: Sequence[PublishedAssessment], n_findings: int
) -> Iterator[PaperMap]:
    """Of those `results` whose image was usable."""
    for result in results:
        if not result.statmap_path:
            continue
        z = read_volume(result.statmap_path)
        shown = Volume(np.where(np.abs(z.data) >= LEAST_Z, z.data, 0), z.grid)
        yield PaperMap(
            owner=result.participant_id,
            stem=result.stem.name,
            title=f"{result.participant_id}: {result.title} against {result.n_controls} controls",
            overlay=z_overlay(shown),
            peaks=_peaks(result, z, n_findings),
            sources=[result.statmap_path, Path(f"{result.stem}_{files.METRICS}")],
            note=f"{result.summary} {_CAUTION}",
            anatomy=warped_anatomy(result, read_registrations(output_dir, result.participant_id)),
        )


def _peaks(result: PublishedAssessment, z: Volume, n_findings: int) -> dict[str, Sequence[float]]:
    if not result.findings:
        extreme = np.unravel_index(np.abs(z.data).argmax(), z.data.shape)
        return {"The largest z, which is no finding": tuple(apply_affine(z.grid.affine, extreme))}
    peaks: dict[str, Sequence[float]] = {}
    for finding in result.findings[:n_findings]:
        peaks.setdefault(f"{finding.direction} in {finding.place}".capitalize(), finding.peak_mm)
    return peaks
