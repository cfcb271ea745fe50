"""The memory that each kind of step needs, in GB: for the scheduler, and for `--dry-run`."""

import math

from bids_app.inputs.comparison import Comparison
from bids_app.inputs.scan import Scan
from bids_app.settings import Settings
from neurofoci.imaging.nifti import read_header
from neurofoci.imaging.template import BRAIN_MM3
from neurofoci.preprocess.frames import frame_weights
from neurofoci.regions.matrix import full_memory_mb

ANATOMICAL_MAP_GB = 1.2
_MAX_BRAIN_MM3 = 2.4e6


def anatomy_gb(t1w: Scan) -> float:
    return 0.8 + 24e-9 * _n_voxels(t1w)


def raw_bold_gb(scan: Scan) -> float:
    return 0.8 + 4.4e-9 * _n_voxels(scan) * read_header(scan.path).n_volumes


def raw_pet_gb(scan: Scan, settings: Settings) -> float:
    n_frames, window_min = read_header(scan.path).n_volumes, settings.preprocessing.pet_window_min
    used = frame_weights(scan.path, scan.metadata, n_frames, window_min).used
    return 0.8 + 4e-9 * _n_voxels(scan) * (len(used) + 24)


def onto_anatomy_gb(t1w: Scan) -> float:
    return 1 + 16e-9 * _n_voxels(t1w)


def focus_gb(scan: Scan) -> float:
    header = read_header(scan.path)
    n_voxels = min(math.prod(header.grid.shape), _MAX_BRAIN_MM3 / header.grid.voxel_volume_mm3)
    return 0.5 + 4e-9 * header.n_volumes * (n_voxels + 150_000)


def regions_gb(comparison: Comparison, settings: Settings) -> float:
    scan, voxel_mm3 = comparison.members[0].scan, settings.preprocessing.voxel_mm**3
    if scan.space:
        voxel_mm3 = read_header(scan.path).grid.voxel_volume_mm3
    needed_mb = full_memory_mb(len(comparison.members), int(BRAIN_MM3 / voxel_mm3))
    return min(needed_mb, settings.execution.mem_mb or needed_mb) / 1024


def scan_gb(scan: Scan, settings: Settings) -> float:
    """The most that any step on this one scan needs."""
    needs = [focus_gb(scan)] if scan.modality == "bold" else []
    if scan.space is None:
        needs += [anatomy_gb(scan.t1w)] if scan.t1w else []
        if scan.modality == "bold":
            needs.append(raw_bold_gb(scan))
        elif scan.modality == "pet":
            needs.append(raw_pet_gb(scan, settings))
        else:
            needs += [anatomy_gb(scan), ANATOMICAL_MAP_GB]
    return max(needs, default=0)


def _n_voxels(scan: Scan) -> int:
    return math.prod(read_header(scan.path).grid.shape)
