"""Refusing, before any work, what cannot fit in `--mem-mb`."""

import math

from bids_app.cli.plan import Plan
from bids_app.engine import terminal
from bids_app.focus.memory import focus_gb
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from bids_app.preprocess.memory import preprocessing_gb
from neurofoci.errors import UsageError

_REGIONS_FLOOR_MB = 440  # measured for 429 people at 2 mm, with the matrix on disk


def scan_gb(scan: Scan, settings: Settings) -> float:
    """The most that any step needs for this scan alone."""
    own = focus_gb(scan, settings) if scan.modality == "bold" else 0
    return max(preprocessing_gb(scan, settings), own)


def check_memory(plan: Plan, settings: Settings, limit_mb: int) -> None:
    """regions adapts to the limit, but preprocessing and focus hold a whole scan."""
    needs_mb = {scan: 1024 * scan_gb(scan, settings) for scan in plan.scans}
    if too_large := [scan for scan in needs_mb if needs_mb[scan] > limit_mb]:
        largest = max(too_large, key=needs_mb.__getitem__)
        needed_mb = 100 * math.ceil(needs_mb[largest] / 100)
        others = f", and {len(too_large) - 1} more scans do not fit" if len(too_large) > 1 else ""
        raise UsageError(
            f"{largest.path.name} needs about {needed_mb} MB of memory, but --mem-mb is "
            f"{limit_mb}{others}. Give at least --mem-mb {needed_mb}, or leave the option out."
        )
    if plan.comparisons and limit_mb < _REGIONS_FLOOR_MB:
        terminal.note(
            f"regions will keep its matrix on disk, but may still take {_REGIONS_FLOOR_MB} MB of "
            f"memory, which is more than --mem-mb {limit_mb}."
        )
