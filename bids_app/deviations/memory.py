"""The memory that deviations needs, in GB. The controls' values stay on the disk."""

import math

from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.preprocess.memory import onto_anatomy_gb
from neurofoci.imaging.nifti import read_header
from neurofoci.imaging.template import template_grid


def norms_gb(control: Scan, settings: Settings) -> float:
    return 0.35 + 6e-8 * _n_voxels(control, settings)


def assessment_gb(scan: Scan, settings: Settings) -> float:
    own_gb = 0.2 + 6e-8 * _n_voxels(scan, settings)
    has_t1w = scan.t1w and scan.t1w.path.exists()
    return max(own_gb, onto_anatomy_gb(scan.t1w)) if scan.t1w and has_t1w else own_gb


def _n_voxels(scan: Scan, settings: Settings) -> int:
    """In the template space."""
    if scan.space:
        return math.prod(read_header(scan.path).grid.shape)
    return math.prod(template_grid(settings.preprocessing.voxel_mm).shape)
