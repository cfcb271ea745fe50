"""Refusing, before any work, what cannot fit in `--mem-mb`."""

import math

from bids_app.cli.plan import Plan
from bids_app.focus.memory import focus_gb
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.preprocess.memory import preprocessing_gb
from bids_app.regions.experiment import matrix_shape
from neurofoci.cohort.memory import least_memory_mb
from neurofoci.errors import UsageError


def scan_gb(scan: Scan, settings: Settings) -> float:
    """The most that any step needs for this scan alone."""
    own = focus_gb(scan, settings) if scan.modality == "bold" else 0
    return max(preprocessing_gb(scan, settings), own)


def check_memory(plan: Plan, settings: Settings, limit_mb: int) -> None:
    """regions can keep its matrix on disk, but preprocessing and focus hold a whole scan."""
    needs_mb = {scan.path.name: 1024 * scan_gb(scan, settings) for scan in plan.scans}
    for comparison in plan.comparisons:
        n_people, n_voxels = matrix_shape(comparison, settings)
        name = f"regions on the {comparison.modality} images of {n_people} people"
        needs_mb[name] = least_memory_mb(n_people, n_voxels)
    if too_large := [name for name in needs_mb if needs_mb[name] > limit_mb]:
        largest = max(too_large, key=needs_mb.__getitem__)
        needed_mb = 50 * math.ceil(needs_mb[largest] / 50)
        others = f", and {len(too_large) - 1} more do not fit" if len(too_large) > 1 else ""
        raise UsageError(
            f"{largest} needs about {needed_mb} MB of memory, but --mem-mb is "
            f"{limit_mb}{others}. Give at least --mem-mb {needed_mb}, or leave the option out."
        )
