"""What the controls have been like, and the ways in which a new person lies outside that."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from neurofoci.cohort.acquisition.differences import middle_min
from neurofoci.cohort.acquisition.traits import ABSENT, RawSidecars, Stage, stage_of, trait_table
from neurofoci.cohort.covariates.encoding import Encoding
from neurofoci.cohort.people import roles
from neurofoci.cohort.people.table import PeopleTable, level_key
from neurofoci.cohort.sample import Participant
from neurofoci.deviations.norms.regression import FEWEST_ALIKE
from neurofoci.tables import column_key
from neurofoci.wording import listing

Origin = dict[str, str]
PIPELINE, _MINUTES = "Pipeline", "minutes after the injection"
_MINUTES_MARGIN = 10
_STAGES = Stage.SCANNER, Stage.RECONSTRUCTION
_NO_ORIGIN = ("Units", "task-", "dir-")  # a scaled image is the same in any unit
_MANY_ORIGINS = 0.2  # with this share of the controls from rare ones, a new one is nothing new
_AGE_MARGIN, _OTHER_MARGIN = 0.1, 0.5  # of the controls' range
_SMOOTHNESS_SDS, _SMOOTHNESS_GAP = 5.0, 0.12


def origins_of(
    members: Sequence[Participant[Any]],
    table: PeopleTable,
    raw_sidecars: RawSidecars,
    pet_window_min: tuple[float, float] | None,
) -> dict[str, Origin]:
    """For each person, what the table and the files say of the site, scanner and processing."""
    ids = [member.participant_id for member in members]
    traits = trait_table(members, raw_sidecars).set_axis(ids)
    fields = [name for name in traits if stage_of(name) in _STAGES and name not in _NO_ORIGIN]
    origins = {
        person: {name.rstrip("-"): row[name].casefold() for name in fields if row[name] != ABSENT}
        for person, row in traits.to_dict("index").items()
    }
    for member in members if members[0].scan.kind.has_tracer else ():
        if np.isfinite(minutes := middle_min(member.scan, pet_window_min)):
            origins[member.participant_id][_MINUTES] = f"{minutes:.0f}"
    for name in table.names(ids):
        if roles.role_of(name) == roles.SITE and not roles.may_be_the_group(name):
            for person, cell in table.filled(ids, name).items():
                origins[person][column_key(name)] = level_key(str(cell.text))
    return origins


@dataclass(frozen=True)
class Experience:
    """It names no control.

    Attributes
    ----------
    counts : for each part of an origin and each categorical covariate, how many have each value.
    smoothness, smoothness_sd : of the controls' images, as quality control measures it.
    """

    counts: dict[str, dict[str, int]]
    smoothness: float
    smoothness_sd: float

    @classmethod
    def of(cls, table: pd.DataFrame, origins: Sequence[Origin], smoothness: list[float]) -> Self:
        counts: dict[str, Counter[str]] = {}
        for origin, covariates in zip(origins, table.to_dict("index").values(), strict=True):
            for name, value in (origin | _categories(covariates)).items():
                counts.setdefault(name, Counter())[value] += 1
        plain_counts = {name: dict(sorted(values.items())) for name, values in counts.items()}
        return cls(plain_counts, float(np.median(smoothness)), float(np.std(smoothness)))

    def doubts(
        self, encoding: Encoding, covariates: Mapping[str, Any], origin: Origin, smoothness: float
    ) -> list[str]:
        """Each is a clause that says why the controls may not stand for this person."""
        return [
            *_outside_ranges(encoding, covariates),
            *self._unseen_values(origin | _categories(covariates)),
            *self._other_time(origin),
            *_unstated_sites(encoding, covariates),
            *self._other_smoothness(smoothness),
        ]

    def _unseen_values(self, stated: Origin) -> list[str]:
        doubts = []
        for name, value in stated.items():
            counts = {} if name == _MINUTES else self.counts.get(name, {})
            usual = [known for known, count in counts.items() if count >= FEWEST_ALIKE]
            n_rare = sum(count for known, count in counts.items() if known not in usual)
            if value in usual or n_rare >= _MANY_ORIGINS * sum(counts.values()):
                continue
            who = "too few controls have" if value in counts else "no control has"
            what = f"scanner setting {name}" if _is_setting(name) else name.lower()
            doubts.append(f"{who} the {what} {value} (they have {listing(usual, 4)})")
        return doubts

    def _other_time(self, origin: Origin) -> list[str]:
        """A tracer's pattern changes with the time after the injection."""
        known = list(map(float, self.counts.get(_MINUTES, ())))
        if not known or _MINUTES not in origin:
            return []
        low, high, minutes = min(known), max(known), float(origin[_MINUTES])
        if low - _MINUTES_MARGIN <= minutes <= high + _MINUTES_MARGIN:
            return []
        theirs = f"{low:g}" if low == high else f"{low:g} to {high:g}"
        return [f"the image is from {minutes:g} {_MINUTES}, and the controls' are from {theirs}"]

    def _other_smoothness(self, smoothness: float) -> list[str]:
        gap = smoothness - self.smoothness
        if abs(gap) <= max(_SMOOTHNESS_SDS * self.smoothness_sd, _SMOOTHNESS_GAP):
            return []
        return [
            f"the image is much {'smoother' if gap > 0 else 'sharper or noisier'} than the "
            "controls', as from another scanner or pipeline"
        ]


def _is_setting(name: str) -> bool:
    stages = stage_of(name), stage_of(f"{name}-")
    return name != PIPELINE and any(stage in _STAGES for stage in stages)


def _categories(covariates: Mapping[str, Any]) -> Origin:
    """Apart from the sites, whose rare values are pooled there; an origin has them as given."""
    return {
        name: value
        for name, value in covariates.items()
        if isinstance(value, str) and roles.role_of(name) != roles.SITE
    }


def _outside_ranges(encoding: Encoding, covariates: Mapping[str, Any]) -> list[str]:
    """Ageing bends, so it cannot be followed far. Head size and its like act along a line."""
    doubts = []
    for name, curve in encoding.curves.items():
        low, high = curve.span or (-np.inf, np.inf)
        is_age = roles.role_of(name) == roles.AGE or roles.is_birth_year(name)
        margin = (_AGE_MARGIN if is_age else _OTHER_MARGIN) * (high - low)
        if not low - margin <= (value := covariates[name]) <= high + margin:
            doubts.append(
                f"the {name} of {value:.4g} is outside the controls' {low:.4g} to {high:.4g}"
            )
    return doubts


def _unstated_sites(encoding: Encoding, covariates: Mapping[str, Any]) -> list[str]:
    return [
        f"the controls differ by {name}, and this person's is not given"
        for name, levels in encoding.levels.items()
        if len(levels.names) > 1 and not covariates.get(name)
    ]
