"""The memory that focus needs, in GB: for the scheduler, `--mem-mb` and `--dry-run`.

The constants give about 1.2 times the peaks that `python -m benchmarks.focus.speed --memory`
measures.
"""

import math

from bids_app.focus.results import files
from bids_app.focus.results.runs import RunResult
from bids_app.inputs.scan import Scan
from bids_app.options.focus import FocusOptions
from bids_app.options.settings import Settings
from neurofoci.imaging.nifti import read_header

_MAX_BRAIN_MM3 = 2.4e6
_LIBRARIES_GB = 0.38
# Real MELODIC 3.15 took 1.64 GB for 200 volumes at 2 mm: about 7 times the brain's series
# in float32. The step that waits for it has one of these copies to spare.
_MELODIC_COPIES = 6


def focus_gb(scan: Scan, settings: Settings | None = None) -> float:
    """The most that any step of the run's analysis needs."""
    options = settings.focus if settings else FocusOptions()
    uses_fsl = options.ica == "melodic" or options.denoise == "fix"
    return max(run_gb(scan), fsl_gb(scan) * uses_fsl, spikes_gb(scan) * bool(options.spikes))


def run_gb(scan: Scan) -> float:
    """For a step that holds the run, a sample of its voxels and the local search's contrasts."""
    n_volumes, n_voxels = _size(scan)
    return _LIBRARIES_GB + 4e-9 * (n_volumes * (n_voxels + 110_000) + 200 * n_voxels)


def fsl_gb(scan: Scan) -> float:
    """For MELODIC, and the step that waits for it. FIX was not measured, and gets the same."""
    return run_gb(scan) + 4e-9 * _MELODIC_COPIES * math.prod(_size(scan))


def spikes_gb(scan: Scan) -> float:
    """One run at a time, and the sum of the runs' maps at each shift of the spikes."""
    return run_gb(scan) + 4e-9 * 900 * _size(scan)[1]


def pooling_gb(runs: list[RunResult]) -> float:
    """A few volumes of each run."""
    n_voxels = math.prod(read_header(runs[0].path(files.ICA_MASK)).grid.shape)
    return _LIBRARIES_GB + 4e-9 * 4 * len(runs) * n_voxels


def _size(scan: Scan) -> tuple[int, float]:
    """The volumes, and at most how many voxels the brain has."""
    header = read_header(scan.path)
    n_voxels = min(math.prod(header.grid.shape), _MAX_BRAIN_MM3 / header.grid.voxel_volume_mm3)
    return header.n_volumes, n_voxels
