"""Whether a run can show a focus, and whether it can speak against one."""

from dataclasses import dataclass

import numpy as np

from neurofoci.focus.preparation import PreparedRun
from neurofoci.imaging.grid import Array
from neurofoci.imaging.template import template_on
from neurofoci.motion import framewise_displacement

_DISTURBED = 2.0  # times the change between quiet volumes
_GREY_MATTER_MM3 = 1.09e6  # the template's, where it is more than half of a voxel


@dataclass(frozen=True)
class Limit:
    """Past `doubtful`, a focus that is found stands but none cannot be ruled out."""

    doubtful: float
    unusable: float
    wording: str

    def severity(self, value: float) -> int:
        direction = np.sign(self.unusable - self.doubtful)
        return sum(
            bool(direction * (value - limit) > 0) for limit in (self.doubtful, self.unusable)
        )


LIMITS = {
    "duration_s": Limit(180, 120, "the run lasts only {:.0f} s"),
    "n_volumes": Limit(60, 45, "the run has only {} volumes"),
    "mean_displacement_mm": Limit(0.55, 1.0, "the head moves {:.2f} mm a volume on average"),
    "disturbed_fraction": Limit(0.25, 0.4, "{:.0%} of the volumes change abruptly"),
    "coverage": Limit(0.75, 0.5, "the run covers only {:.0%} of the grey matter"),
}


@dataclass(frozen=True)
class RunQuality:
    """`measures` has the keys of `LIMITS`; `grade` is good, doubtful or unusable."""

    grade: str
    problems: list[str]
    measures: dict[str, float | None]


def assess(run: PreparedRun, motion: Array | None, change: Array) -> RunQuality:
    """`change` is the run's `volume_change`."""
    grey = template_on(run.grid, "gm")[run.mask] > 0.5
    measures = {
        "duration_s": len(run.series) * run.tr_s,
        "n_volumes": len(run.series),
        "mean_displacement_mm": None if motion is None else framewise_displacement(motion).mean(),
        "disturbed_fraction": np.mean(change > _DISTURBED),
        "coverage": min(grey.sum() * run.grid.voxel_volume_mm3 / _GREY_MATTER_MM3, 1.0),
    }
    severities = {name: LIMITS[name].severity(v) for name, v in measures.items() if v is not None}
    problems = [LIMITS[name].wording.format(measures[name]) for name, s in severities.items() if s]
    return RunQuality(
        ("good", "doubtful", "unusable")[max(severities.values())], problems, measures
    )


def volume_change(series: Array) -> Array:
    """The typical voxel's change before each volume, relative to that of quiet volumes."""
    sample = series[:, :: max(series.shape[1] // 3000, 1)]
    change = np.median(np.abs(np.diff(sample, axis=0)), axis=1)
    return np.concatenate([[1.0], change / max(np.quantile(change, 0.2), 1e-30)])
