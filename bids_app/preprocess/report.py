"""Pictures by which to check a brain mask, a registration and a PET scan's motion."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from bids_app.preprocess.results import Registration
from bids_app.reports.chart import Axis, Chart
from bids_app.reports.colours import INK
from bids_app.reports.cuts import Box, overview
from bids_app.reports.layers import WHITE_MATTER, Outline, Underlay
from bids_app.reports.mosaic import mosaic
from bids_app.reports.page import Figure, Page
from neurofoci.imaging.grid import Volume
from neurofoci.imaging.nifti import read_volume
from neurofoci.tables import read_json, read_own_table

# For each kind of scan: the name of each picture, its image on the template, and what it shows.
_ON_TEMPLATE = {
    "T1w": {
        "fine": ("desc-fine_T1w", "The brain after the fine warp"),
        "grey": ("label-GM_probseg", "Modulated grey matter"),
    },
    "coarse": {"coarse": ("desc-preproc_T1w", "The coarse warp, which keeps atrophy")},
    "bold": {"bold": ("boldref", "The run's mean image")},
    "pet": {"pet": ("desc-preproc_pet", "The static PET image")},
    "pairedGM": {"pairedGM": ("desc-pairedGM_T1w", "The mean of both sessions, finely warped")},
    "pairedT1w": {"pairedT1w": ("desc-pairedT1w_T1w", "The mean of both, coarsely warped")},
}
_CLOSE = "The outline is the template's white matter: it should follow this person's."
_LOOSE = "The outline is the template's white matter: a rough match is enough."


def draw_registration(page: Page, scan: Registration) -> list[tuple[Figure, str]]:
    """Figures with their captions."""
    figures = [_brain_mask(page, scan)] if scan.kind == "T1w" else []
    if scan.metrics.get("found_lesion_ml"):
        figures.append(_found_lesion(page, scan))
    for name, (ending, title) in _ON_TEMPLATE[scan.kind].items():
        if (path := scan.on_template(f"{ending}.nii.gz")).exists():
            png = on_template(read_volume(path))
            figure = page.picture(f"{scan.stem.name}_desc-{name}", png, title)
            is_coarse = name in ("coarse", "pairedT1w")
            figures.append((figure, f"{title}. {_LOOSE if is_coarse else _CLOSE}"))
    if figures and scan.metrics.get("overruled"):
        figure, caption = figures[-1]
        warning = f"The user overruled quality control: the registration {scan.metrics['fault']}."
        figures[-1] = figure, f"{warning} {caption}"
    if scan.kind == "pet" and (chart := _frame_motion(scan.file("desc-confounds_timeseries.tsv"))):
        caption = "How far each frame that was used had to be moved to align it."
        figures.append((page.charts(scan.stem.name, {"frames": chart})["frames"], caption))
    return figures


def on_template(volume: Volume) -> bytes:
    return mosaic(overview(), [Underlay.of(volume), WHITE_MATTER])


def _brain_mask(page: Page, scan: Registration) -> tuple[Figure, str]:
    head = read_volume(scan.file("desc-preproc_T1w.nii.gz"))
    mask = read_volume(scan.file("desc-brain_mask.nii.gz"))
    box = Box.around((mask.data > 0) | ~mask.data.any(), mask.grid, 12)
    png = mosaic(overview(box), [Underlay.of(head), Outline.of(mask)])
    caption = "The brain mask on the T1w, in scanner coordinates. It should hold all of the brain."
    return page.picture(f"{scan.stem.name}_desc-brainmask", png, "The brain mask"), caption


def _found_lesion(page: Page, scan: Registration) -> tuple[Figure, str]:
    head = read_volume(scan.file("desc-preproc_T1w.nii.gz"))
    lesion = read_volume(scan.file("label-lesion_desc-found_mask.nii.gz"))
    box = Box.around(lesion.data > 0, lesion.grid, 30)
    png = mosaic(overview(box), [Underlay.of(head), Outline.of(lesion)])
    caption = (
        f"A lesion of about {scan.metrics['found_lesion_ml']:.0f} mL was found. It did not steer "
        "the warp, and counts as no grey matter. If the outline is wrong, give a lesion mask."
    )
    return page.picture(f"{scan.stem.name}_desc-lesion", png, "The lesion"), caption


def _frame_motion(path: Path) -> Chart | None:
    table = read_own_table(path)
    if len(table) < 2:
        return None
    shifts = np.linalg.norm([table[f"trans_{axis}"] for axis in "xyz"], axis=0)
    frames = table["frame"].to_numpy()
    x = Axis.over("Frame", frames, n_ticks=min(len(frames) - 1, 10))
    y = Axis.over("Shift (mm)", [0, max(1.1 * shifts.max(), 1)], pad=0, n_ticks=4)
    chart = Chart("Motion between frames", x, y, (1040, 170))
    chart.line(frames, shifts, INK)
    chart.points(frames, shifts, INK, "circle")
    return chart


def preprocessing_steps(registrations: Iterable[Registration]) -> dict[str, list[dict[str, Any]]]:
    """For each kind of image that was made, the scores and sidecar of every one."""
    steps: dict[str, list[dict[str, Any]]] = {}
    for scan in registrations:
        sidecar = scan.on_template(f"desc-preproc_{scan.kind}.json")
        facts = read_json(sidecar) if scan.kind in ("bold", "pet") and sidecar.exists() else {}
        steps.setdefault(scan.kind, []).append(facts | scan.metrics)
        if scan.kind == "T1w" and scan.on_template("label-GM_probseg.nii.gz").exists():
            steps.setdefault("GM", []).append({})
    return steps
