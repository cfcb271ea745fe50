"""The quality gate: whether a run can show a focus, and whether it can rule one out."""

from dataclasses import dataclass, field

import numpy as np

from neurofoci.focus.networks.spikes import TRAINED_TR_S
from neurofoci.focus.preparation import PreparedRun
from neurofoci.focus.preparation.censoring import MAX_CHANGE
from neurofoci.focus.preparation.coverage import coverage_by_part, unseen_parts
from neurofoci.imaging.grid import Array
from neurofoci.imaging.template import template_on
from neurofoci.motion import framewise_displacement

_GREY_MATTER_MM3 = 1.09e6  # the template's, where it is more than half of a voxel


@dataclass(frozen=True)
class Limit:
    """Past `doubtful`, a run can still show a focus, but cannot rule one out."""

    doubtful: float
    unusable: float
    wording: str

    def severity(self, value: float) -> int:
        direction = np.sign(self.unusable - self.doubtful)
        return sum(
            bool(direction * (value - limit) > 0) for limit in (self.doubtful, self.unusable)
        )


# Judgement, not measurement, except for the TR: no model was trained on a longer one.
LIMITS = {
    "duration_s": Limit(180, 120, "the usable part lasts only {:.0f} s"),
    "n_volumes": Limit(60, 45, "it has only {} volumes"),
    "tr_s": Limit(TRAINED_TR_S[1], np.inf, "a TR of {:g} s is too long to show spikes"),
    "mean_displacement_mm": Limit(0.55, 1.0, "the head moves {:.2f} mm a volume on average"),
    "disturbed_fraction": Limit(0.25, 0.4, "{:.0%} of the volumes change abruptly"),
    "coverage": Limit(0.75, 0.5, "the run covers only {:.0%} of the grey matter"),
}


@dataclass(frozen=True)
class RunQuality:
    """`measures` has the keys of `LIMITS`; `grade` is good, partial, doubtful or unusable.

    A partial run would be good, but misses a part of the cerebrum.
    """

    grade: str
    problems: list[str]
    measures: dict[str, float | None]
    n_censored: int = 0
    coverage_by_part: dict[str, float] = field(default_factory=dict)

    @property
    def is_usable(self) -> bool:
        """Whether a focus that is found in the run stands."""
        return self.grade != "unusable"

    @property
    def can_rule_out(self) -> bool:
        """Whether finding no focus means something, for the parts of the brain that it shows."""
        return self.grade in ("good", "partial")


def assess(run: PreparedRun, motion: Array | None) -> RunQuality:
    """Judge a run by the volumes that censoring has left."""
    grey, good = template_on(run.grid, "gm")[run.mask] > 0.5, ~run.censored
    moved_mm = None if motion is None else framewise_displacement(motion)[good].mean()
    measures = {
        "duration_s": good.sum() * run.tr_s,
        "n_volumes": int(good.sum()),
        "tr_s": run.tr_s,
        "mean_displacement_mm": moved_mm,
        "disturbed_fraction": np.mean(run.change[good] > MAX_CHANGE),
        "coverage": min(grey.sum() * run.grid.voxel_volume_mm3 / _GREY_MATTER_MM3, 1.0),
    }
    severities = {name: LIMITS[name].severity(v) for name, v in measures.items() if v is not None}
    problems = [LIMITS[name].wording.format(measures[name]) for name, s in severities.items() if s]
    n_censored = int(run.censored.sum())
    if n_censored and (severities["duration_s"] or severities["n_volumes"]):
        problems.insert(0, f"{n_censored} volumes are blank or the head moves in them")
    grade = ("good", "doubtful", "unusable")[max(severities.values())]
    coverage = {name: round(share, 3) for name, share in coverage_by_part(run).items()}
    if grade == "good" and any("cerebellum" not in name for name in unseen_parts(coverage)):
        grade = "partial"
    return RunQuality(grade, problems, measures, n_censored, coverage)
