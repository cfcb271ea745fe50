"""A study as a Python program gives it, taken through the same steps as the command's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from neurofoci.cohort.acquisition.differences import check_pet_times, with_scanner
from neurofoci.cohort.acquisition.given_images import GivenImage
from neurofoci.cohort.acquisition.head_size import with_head_size
from neurofoci.cohort.acquisition.steps import nuisance_roles, steps_record
from neurofoci.cohort.covariates.encoding import Encoding
from neurofoci.cohort.images.standard import ImageStandard
from neurofoci.cohort.newcomers import (
    check_like_training,
    with_scan_covariates,
    with_table_covariates,
)
from neurofoci.cohort.people import roles
from neurofoci.cohort.people.enrolment import Choices, enrol, with_intervals
from neurofoci.cohort.people.table import FrameTable, is_id_column
from neurofoci.cohort.provenance import Provenance
from neurofoci.cohort.sample import Participant, Sample
from neurofoci.errors import InputError

_GROUPS = "groups of the folds"  # a name that no table has


@dataclass(frozen=True, eq=False)
class GivenColumns:
    """What is given beside the images, with a row for each person in the images' order.

    `covariates` is None if the user asked for none at all.
    """

    y: pd.Series | None
    covariates: pd.DataFrame | None
    groups: pd.Series | None
    years: pd.Series | None
    people: Sequence[str]
    local_controls: Sequence[str]

    @classmethod
    def of(
        cls,
        people: Sequence[str],
        y: Any = None,
        covariates: Any = None,
        groups: Any = None,
        years: Any = None,
        local_controls: Any = None,
    ) -> "GivenColumns":
        wants_none = isinstance(covariates, str) and covariates.lower() == "none"
        given = {"y": y, "covariates": None if wants_none else covariates}
        rows = aligned(
            people, given | {"groups": groups, "years": years, "local_controls": local_controls}
        )
        table = pd.DataFrame(rows.get("covariates"), index=range(len(people)))
        columns = {name: _as_series(rows.get(name), name) for name in ("y", "groups", "years")}
        if years is not None and not (pd.to_numeric(columns["years"], "coerce") > 0).all():
            raise InputError("years must be above zero for every person.")
        controls = _local_controls(people, rows.get("local_controls"))
        return cls(
            covariates=None if wants_none else table,
            people=people,
            local_controls=controls,
            **columns,
        )

    def table(self) -> FrameTable:
        frame = pd.DataFrame(self.covariates, index=range(len(self.people)))
        if self.groups is not None:
            frame = frame.assign(**{_GROUPS: self.groups})
        return FrameTable(frame, self.people, "covariates")

    def with_intervals(self, sample: Sample[GivenImage]) -> Sample[GivenImage]:
        if self.years is None:
            return sample
        years = dict(zip(self.people, self.years.astype(float), strict=True))
        return with_intervals(sample, years, is_per_year=True)


def _local_controls(people: Sequence[str], flags: Any) -> list[str]:
    if flags is None:
        return []
    if not pd.Series(flags).isin([True, False, 0, 1]).all():
        raise InputError(
            'local_controls must be True or False for each person, as in people["group"] == "CN".'
        )
    return [person for person, is_control in zip(people, flags, strict=True) if is_control]


def aligned(people: Sequence[str], given: dict[str, Any]) -> dict[str, Any]:
    """Each argument that is not None, in the order of the images and without an index.

    Rows that name the images' people go by those names. Other pandas objects follow the index of
    the first, and anything else goes by position.
    """
    rows, leader = {}, None
    for name, values in given.items():
        if values is None:
            continue
        if isinstance(values, dict):
            values = pd.DataFrame(values)
        if not hasattr(values, "__len__") or len(values) != len(people):
            size = len(values) if hasattr(values, "__len__") else "no"
            raise InputError(
                f"There are images of {len(people)} people, but {name} has {size} rows."
            )
        if not isinstance(values, pd.Series | pd.DataFrame):
            rows[name] = values
            continue
        if set(values.index) == set(people):
            values = values.loc[list(people)]
        elif leader is not None and not values.index.equals(leader):
            values = _in_order_of(leader, values, name)
        leader = values.index if leader is None else leader
        _check_named_people(values, people, name)
        rows[name] = values.reset_index(drop=True)
    return rows


def _in_order_of(leader: pd.Index, values: Any, name: str) -> Any:
    if leader.is_unique and set(values.index) == set(leader):
        return values.loc[leader]
    if any(index.equals(pd.RangeIndex(len(leader))) for index in (leader, values.index)):
        return values  # one of them only counts its rows
    raise InputError(
        f"The index of {name} differs from that of the arguments before it, so their rows cannot "
        "be paired. Give them one index, or give arrays in the order of the images."
    )


def _check_named_people(values: Any, people: Sequence[str], name: str) -> None:
    listed = list(values["participant_id"]) if "participant_id" in values.keys() else []  # noqa: SIM118
    if listed != list(people) and set(listed) == set(people):
        raise InputError(
            f"{name} has the images' people in another order. Sort the images like the table, or "
            "make participant_id the index."
        )


def _as_series(values: Any, name: str) -> Any:
    if values is None:
        return None
    if np.ndim(values) == 2 and np.shape(values)[1] == 1:
        values = pd.DataFrame(values).iloc[:, 0]
    if np.ndim(values) != 1:
        raise InputError(f"{name} must have one value for each person.")
    series = pd.Series(values)
    if series.isna().any():
        raise InputError(
            f"{name} has no value in row {series.isna().argmax()}. Fill it in, or leave that "
            "person out."
        )
    return series


def choices_for(covariates: pd.DataFrame | None, asked_about: str = "") -> Choices:
    """A table with a participant_id is a table of people, from which the usual columns are taken.

    Of any other, every column is removed, apart from a family's.
    """
    if covariates is None:
        return Choices([], is_exact=True)
    names = list(map(str, covariates))
    if any(map(is_id_column, names)):
        return Choices(asked_about=asked_about)
    return Choices([name for name in names if roles.role_of(name) != roles.FAMILY])


def enrolled(
    sample: Sample[GivenImage], given: GivenColumns, window_min: tuple[float, float] | None = None
) -> Sample[GivenImage]:
    """The sample with its covariates, from the table and from the images' files."""
    asked_about = "" if given.y is None or given.y.name is None else str(given.y.name)
    choices = choices_for(given.covariates, asked_about)
    if given.groups is not None:
        choices = replace(choices, cv_groups=_GROUPS)
    sample = enrol(sample, given.table(), choices, nuisance_roles(sample.scans))
    sample = given.with_intervals(sample)
    sample = with_head_size(sample, choices)
    check_pet_times(sample, window_min)
    return with_scanner(sample, no_raw_sidecars, choices.is_exact)


def no_raw_sidecars(scan: GivenImage) -> dict[str, Any]:
    """Only the command knows where a derivative's raw dataset lies."""
    return {}


def provenance_of(
    samples: Mapping[str, Sample[GivenImage]], window_min: tuple[float, float] | None
) -> Provenance:
    """`samples` are by kind of map. Only a file with a BIDS name says how it was made."""
    steps = {
        kind: steps_record(s for s in sample.scans if s.entities)
        for kind, sample in samples.items()
    }
    fields = dict.fromkeys(name for sample in samples.values() for name in sample.scanner_fields)
    return Provenance(pet_window_min=window_min, scanner_fields=tuple(fields), steps=steps)


def new_sample(
    members: Sequence[Participant[GivenImage]],
    given: GivenColumns,
    standard: ImageStandard,
    encoding: Encoding,
    provenance: Provenance,
    learned: str = "model",
) -> Sample[GivenImage]:
    """New people, with the covariates of an `encoding` that was learned from others."""
    sample = Sample(tuple(members))
    for scan in sample.scans:
        if "space" in scan.entities:
            check_like_training(scan, standard, provenance, learned)
    sample = given.with_intervals(with_table_covariates(sample, given.table(), encoding, Choices()))
    return with_scan_covariates(sample, members, no_raw_sidecars, encoding, provenance)
