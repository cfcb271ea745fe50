"""The selected component over the person's anatomy, as far as the output folder holds it."""

from pathlib import Path

import numpy as np
from nibabel.affines import apply_affine

from bids_app.focus import files
from bids_app.focus.results import RunResult
from bids_app.reports.cuts import Box, through
from bids_app.reports.layers import TEMPLATE, Overlay, Underlay
from bids_app.reports.mosaic import mosaic
from neurofoci.focus.maps import Z_THRESHOLD
from neurofoci.imaging.grid import Volume
from neurofoci.imaging.nifti import read_volume
from neurofoci.tables import read_json

_NATIVE = "this person's T1w, whose coordinates are the scanner's and not the template's"
_WARPED = "this person's T1w, warped to the template"
_GENERIC = "the template, as no T1w of this person is among the results"


def focus_picture(output_dir: Path, result: RunResult, warped: Volume | None) -> tuple[bytes, str]:
    """The picture, and what lies under the map. `warped` is the person's T1w on the template."""
    cuts = through(tuple(result.metrics["peak_mm"]))
    if native := _on_own_t1w(output_dir, result, cuts[0].side):
        return native, _NATIVE
    z = read_volume(result.path(files.FOCUS_MAP))
    underlay, under = (Underlay.of(warped), _WARPED) if warped else (TEMPLATE, _GENERIC)
    return mosaic(cuts, [underlay, _above_threshold(z)]), under


def _on_own_t1w(output_dir: Path, result: RunResult, side: str) -> bytes | None:
    stem = result.stem.with_name(f"{result.name}_space-T1w")
    statmap = Path(f"{stem}_{files.FOCUS_MAP}")
    if not statmap.exists():
        return None
    if not (t1w := Path(f"{stem}_{files.UNDERLAY}")).exists():
        reference = read_json(f"{stem}_{files.FOCUS_MAP_SIDECAR}")["SpatialReference"]
        t1w = output_dir / reference.removeprefix("bids::")
    if not t1w.is_file() or not (z := read_volume(statmap)).data.any():
        return None
    peak = np.unravel_index(z.data.argmax(), z.data.shape)
    box = Box.around(z.data != 0, z.grid, 14)
    cuts = through(tuple(apply_affine(z.grid.affine, peak)), box, side)
    return mosaic(cuts, [Underlay.of(read_volume(t1w)), _above_threshold(z)])


def _above_threshold(z: Volume) -> Overlay:
    high = max(float(np.ceil(z.data.max())), Z_THRESHOLD + 1)
    return Overlay(z, "z of the selected component", Z_THRESHOLD, high)
