"""Options of deviations."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bids_app.options.fields import existing_path, option


@dataclass(frozen=True)
class DeviationsOptions:
    """deviations (one person against controls)"""

    controls: str | None = option(
        "--controls",
        metavar="GROUP",
        help="learn norms from this group, and assess everyone against them (group level); pool "
        "groups as in CN,SCD",
    )
    norms: tuple[Path, ...] = option(
        "--norms",
        default=(),
        nargs="+",
        action="extend",
        type=existing_path,
        metavar="FILE",
        help="assess people against saved norms: a group/*_norms.npz file for each kind of map",
    )
    direction: Literal["lower", "higher", "both"] | None = option(
        "--direction",
        choices=("lower", "higher", "both"),
        help="which changes to search for (default: lower for FDG, higher for amyloid and tau, "
        "and both for other maps)",
    )

    @property
    def is_asked(self) -> bool:
        return bool(self.controls or self.norms)
