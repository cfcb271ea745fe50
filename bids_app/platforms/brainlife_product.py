"""What brainlife shows and archives of a run: product.json and the headline mask."""

import base64
import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from bids_app.deviations.cohort_table import cohort_lines
from bids_app.deviations.results import read_assessments, read_cohorts
from bids_app.engine.publishing import publish
from bids_app.focus.results.runs import headline
from bids_app.regions.report import summary_table
from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.resampling import resample
from neurofoci.imaging.template import template_grid, template_on

PRODUCT = "product.json"
MASK = "mask/mask.nii.gz"
_KINDS = {"focus": "success", "abnormal": "success", "none": "info", "inconclusive": "warning"}
_WHITE, _RED = 14, 15  # a palette of 16 colours keeps the picture within a few kB
_PALETTE = [*np.linspace(0, 255, _WHITE + 1).astype(int).repeat(3).tolist(), 230, 40, 30]


def write_product(folder: Path, output_dir: Path, level: str) -> None:
    analyses = (_regions, _cohorts) if level == "group" else (_focus, _deviations)
    told = [headline_of(output_dir) for headline_of in analyses]
    messages = [item for own, _ in told for item in own]
    mask = next((own for _, own in told if own), None)
    items = [*messages, message("info", "For research use only. The reports are in the output.")]
    if mask:
        picture = base64.b64encode(_picture(read_volume(mask))).decode()
        items.append({"type": "image/png", "name": mask.name.split(".")[0], "base64": picture})
    publish(folder, ({MASK: mask} if mask else {}) | {PRODUCT: {"brainlife": items}})


def message(kind: str, text: str) -> dict[str, Any]:
    """brainlife shows the text as it is, never as HTML, so nothing is escaped."""
    return {"type": kind, "msg": text}


def _focus(output_dir: Path) -> tuple[list[dict[str, Any]], Path | None]:
    verdicts, mask = headline(output_dir)
    return [message(_KINDS[status], text) for status, text in verdicts], mask


def _deviations(output_dir: Path) -> tuple[list[dict[str, Any]], Path | None]:
    """The mask is the first that has a finding, if any has."""
    people = sorted(folder.name for folder in output_dir.glob("sub-*/"))
    results = [result for person in people for result in read_assessments(output_dir, person)]
    messages = [
        message(_KINDS[r.status], f"{r.participant_id}, {r.title}: {r.summary}") for r in results
    ]
    by_findings = sorted(results, key=lambda result: not result.findings)
    return messages, next((result.mask_path for result in by_findings if result.mask_path), None)


def _cohorts(output_dir: Path) -> tuple[list[dict[str, Any]], None]:
    texts = [". ".join(cohort_lines(cohort)) for cohort in read_cohorts(output_dir)]
    return [message("success", text) for text in texts], None


def _regions(output_dir: Path) -> tuple[list[dict[str, Any]], Path | None]:
    texts, mask = summary_table.headline(output_dir)
    return [message("success", text) for text in texts], mask


def _picture(mask: Volume) -> bytes:
    """The mask seen through the template, from above and from behind, the left on the left."""
    grid = template_grid()
    anatomy, marked = template_on(grid, "t1"), resample(mask, grid) > 0.25
    views = [_view(anatomy.mean(axis), marked.max(axis)) for axis in (2, 1)]
    picture = Image.new("P", (sum(v.width for v in views), max(v.height for v in views)))
    picture.paste(views[0])
    picture.paste(views[1], (views[0].width, 0))
    picture.putpalette(_PALETTE)
    buffer = io.BytesIO()
    picture.save(buffer, "PNG", optimize=True)
    return buffer.getvalue()


def _view(anatomy: Array, marked: Array) -> Image.Image:
    pixels = np.where(marked, _RED, (_WHITE - 2) * anatomy / anatomy.max())
    view = Image.fromarray(np.rot90(pixels).repeat(2, 0).repeat(2, 1).astype(np.uint8)).convert("P")
    draw = ImageDraw.Draw(view)
    draw.text((4, 4), "L", _WHITE)
    draw.text((view.width - 10, 4), "R", _WHITE)
    return view
