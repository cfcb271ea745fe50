"""The memory that preprocessing needs, in GB: for the scheduler, and for `--dry-run`."""

import math

from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from neurofoci.imaging.nifti import read_header
from neurofoci.kinds import BOLD
from neurofoci.preprocess.pet.frame_weights import frame_weights

# Each is about 1.2 times the peak measured on IXI, studyforrest and simulated PET.


def anatomy_gb(t1w: Scan) -> float:
    return 0.55 + 8e-9 * _n_voxels(t1w)


def anatomical_map_gb(t1w: Scan, settings: Settings) -> float:
    return anatomy_gb(t1w) + 0.75 / settings.preprocessing.voxel_mm**3


def pair_gb(t1ws: tuple[Scan, Scan], settings: Settings) -> float:
    return 0.3 + max(anatomical_map_gb(t1w, settings) for t1w in t1ws)


def raw_bold_gb(scan: Scan) -> float:
    return 0.6 + 5.5e-9 * _n_voxels(scan) * read_header(scan.path).n_volumes


def raw_pet_gb(scan: Scan, settings: Settings) -> float:
    n_frames, window_min = read_header(scan.path).n_volumes, settings.preprocessing.pet_window_min
    used = frame_weights(scan.path, scan.metadata, n_frames, window_min).used
    return 0.5 + 4e-9 * _n_voxels(scan) * (len(used) + 4)


def onto_anatomy_gb(t1w: Scan) -> float:
    return 0.5 + 8e-9 * _n_voxels(t1w)


def _n_voxels(scan: Scan) -> int:
    return math.prod(read_header(scan.path).grid.shape)


def preprocessing_gb(scan: Scan, settings: Settings) -> float:
    """The most that any step needs to take this scan to the template."""
    if scan.space:
        return 0
    if scan.kind.raw_suffix == "T1w":
        return anatomical_map_gb(scan, settings)
    series_gb = raw_bold_gb(scan) if scan.kind is BOLD else raw_pet_gb(scan, settings)
    return max(series_gb, anatomy_gb(scan.t1w) if scan.t1w else 0)
