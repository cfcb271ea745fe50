"""New people, read as the cohort was from which something has been learned."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from neurofoci.cohort.acquisition.differences import scanners
from neurofoci.cohort.acquisition.head_size import with_head_size
from neurofoci.cohort.acquisition.scan_record import ScanRecord
from neurofoci.cohort.acquisition.steps import UNSTATED_WIDTH, steps_of, tracer_of
from neurofoci.cohort.acquisition.traits import RawSidecars, trait_table
from neurofoci.cohort.covariates.encoding import Encoding
from neurofoci.cohort.images.standard import ImageStandard
from neurofoci.cohort.people import roles
from neurofoci.cohort.people.default_columns import nuisance_columns
from neurofoci.cohort.people.enrolment import Choices, with_covariates
from neurofoci.cohort.people.intervals import interval_term
from neurofoci.cohort.people.measurements import looks_like_a_code
from neurofoci.cohort.people.table import PeopleTable
from neurofoci.cohort.provenance import Provenance
from neurofoci.cohort.sample import Participant, Sample, SampleT
from neurofoci.errors import InputError
from neurofoci.imaging.template import SPACE
from neurofoci.tracers import UNNAMED, usual_name
from neurofoci.wording import listing

_FROM_SCANS = (roles.SITE, roles.HEAD_SIZE, roles.LESION_VOLUME)
_MARGIN = 0.1  # of the training's range, by which a value may lie outside it unremarked


def needs_table(encoding: Encoding) -> bool:
    return any(
        name != roles.INTERVAL and roles.role_of(name) not in _FROM_SCANS for name in encoding.order
    )


def with_table_covariates(
    sample: SampleT, table: PeopleTable, encoding: Encoding, choices: Choices
) -> SampleT:
    """The covariates that the table has of `encoding`, under the same names or other usual ones."""
    columns = {}
    for name in encoding.order:
        role = roles.role_of(name)
        if name == roles.INTERVAL:
            continue
        if table.has_values(sample.ids, name) or not role:
            columns[name] = name
        elif role != roles.SITE and (others := nuisance_columns(table, sample.ids, [role])):
            columns[name] = others[0]
        elif role not in _FROM_SCANS:
            raise table.no_column(name, "--participants-file")
    exact = replace(choices, is_exact=True)
    return with_covariates(sample, table, columns, exact, encoding)


def with_scan_covariates(
    sample: SampleT,
    as_found: Sequence[Participant[Any]],
    raw_sidecars: RawSidecars,
    encoding: Encoding,
    provenance: Provenance,
) -> SampleT:
    """The scanner, from the scans `as_found` before any preprocessing; and the head size."""
    if roles.SCANNER in encoding.order:
        levels = scanners(trait_table(as_found, raw_sidecars), provenance.scanner_fields)
        sample = sample.with_covariate(roles.SCANNER, levels)
    name = roles.main_column(encoding.order, roles.HEAD_SIZE)
    if name and name not in sample.covariate_names:
        sample = with_head_size(sample, Choices())
        if roles.HEAD_SIZE in sample.covariate_names:
            sample = sample.with_covariate(name, list(sample.covariates[roles.HEAD_SIZE]))
    return sample


def covariates_for(sample: Sample[Any], encoding: Encoding) -> tuple[pd.DataFrame, list[str]]:
    """A row for each person, by name; and notes on what had to be assumed."""
    table, notes = sample.covariates.set_axis(sample.ids), []
    for name, levels in encoding.levels.items():
        if roles.role_of(name) == roles.SITE:
            table[name] = table.get(name, "")
            if not table[name].isin(levels.names).all():
                notes.append(
                    f"People whose {name} the model does not know are taken to be from its "
                    "average one."
                )
    if interval := encoding.curves.get(roles.INTERVAL):
        if sample.is_per_year:
            table[roles.INTERVAL] = [interval_term(m.years or 1, True) for m in sample.members]
        table[roles.INTERVAL] = table.get(roles.INTERVAL, interval.mean)
    return table, notes


def outside_training(table: pd.DataFrame, encoding: Encoding) -> dict[str, str]:
    """For each person with a covariate well outside the training's range, which one it is.

    A usual code for a missing value is refused there.
    """
    found = {}
    for name, curve in encoding.curves.items():
        if curve.span is None or name not in table or name == roles.INTERVAL:
            continue
        low, high = curve.span
        values = pd.to_numeric(table[name], "coerce")
        is_code = looks_like_a_code(values.to_numpy(), low, high)
        if roles.role_of(name) not in (roles.AGE, roles.LESION_VOLUME) and is_code.any():
            codes = [f"{value:g} ({person})" for person, value in values[is_code].items()]
            raise InputError(
                f"{name}: {listing(codes)} looks like a code for a missing value, since the "
                f"training's run from {low:g} to {high:g}. Write n/a there."
            )
        distances = np.maximum(low - values, values - high)
        for person, value in values[distances > _MARGIN * (high - low)].items():
            found[str(person)] = (
                f"{name} {value:.4g} is outside the training's {low:.4g} to {high:.4g}"
            )
    return found


def check_like_training(
    scan: ScanRecord, standard: ImageStandard, provenance: Provenance, learned: str = "model"
) -> None:
    """Refuse a scan whose name or sidecars say that it was made in another way.

    `learned` is what messages call the thing that was made from the cohort.
    """
    space = scan.space or SPACE
    if standard.space and space != standard.space:
        where = "is in" if scan.space else "would be taken to"
        raise InputError(
            f"{scan.path} {where} the space {space}, and the images of the {learned} were in "
            f"{standard.space}. Give images from the pipeline that made those; --space chooses "
            "among several."
        )
    tracers = {tracer_of(scan), usual_name(standard.tracer)} - {UNNAMED}
    if standard.kind.has_tracer and len(tracers) > 1:
        raise InputError(
            f"{scan.path} has the tracer {tracer_of(scan)}, and the {learned} {standard.tracer}. "
            "Choose scans with --tracer-label."
        )
    record = provenance.steps.get(standard.kind.name, {})
    for step, value in steps_of(scan).items():
        trained = record.get(step) or [value]
        is_unsure = UNSTATED_WIDTH in (value, *trained) and "none" not in (value, *trained)
        if value.lower() not in map(str.lower, trained) and not is_unsure:
            raise InputError(
                f"{scan.path} has the {step} {value}, and the images of the {learned} had "
                f"{' or '.join(trained)}. Make the images alike, or choose others with "
                "--bids-filter-file."
            )
