"""The memory that focus needs for one run, in GB: for the scheduler, and for `--dry-run`."""

import math

from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from neurofoci.imaging.nifti import read_header

_MAX_BRAIN_MM3 = 2.4e6


def focus_gb(scan: Scan, settings: Settings | None = None) -> float:
    header = read_header(scan.path)
    n_voxels = min(math.prod(header.grid.shape), _MAX_BRAIN_MM3 / header.grid.voxel_volume_mm3)
    return 0.5 + 4e-9 * header.n_volumes * (n_voxels + 150_000)
