"""From a table of people to a sample: who has what it takes, and their covariates."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from neurofoci.cohort.covariates.encoding import Encoding
from neurofoci.cohort.people import roles
from neurofoci.cohort.people.categories import (
    holds_categories,
    over_visits,
    pooled_sites,
    read_categories,
)
from neurofoci.cohort.people.default_columns import families, nuisance_columns
from neurofoci.cohort.people.intervals import check_intervals, interval_term, intervals_vary
from neurofoci.cohort.people.measurements import Reading, read_measurements, without_missing_codes
from neurofoci.cohort.people.other_columns import other_columns
from neurofoci.cohort.people.table import Cell, PeopleTable, level_key
from neurofoci.cohort.sample import SampleT
from neurofoci.errors import InputError, UsageError
from neurofoci.tables import column_key, parse_number
from neurofoci.wording import listing


@dataclass(frozen=True)
class Choices:
    """What the user has said about the table.

    Attributes
    ----------
    covariates : the columns to remove. None takes the usual nuisance variables that it has.
    is_exact : nothing is added to `covariates`, and their levels are not pooled.
    asked_about : the column of the groups or the outcome.
    cv_groups : a column whose values each stay in one fold.
    drop_incomplete : a person who lacks a value is left out, and does not stop the analysis.
    """

    covariates: Sequence[str] | None = None
    is_exact: bool = False
    asked_about: str = ""
    cv_groups: str | None = None
    drop_incomplete: bool = False


def read_outcome(
    table: PeopleTable, people: Sequence[str], name: str
) -> tuple[dict[str, float], Sequence[str]]:
    """A numeric outcome, of those who have a value; and notes on how it was read."""
    cells = without_missing_codes(table.cells(people, name, "--outcome"), table)
    filled = {person: cell for person, cell in cells.items() if cell.text is not None}
    if not filled:
        raise InputError(f"{table.path}: the column {name} is empty. Fill it in.")
    if all(parse_number(str(cell.text)) is None for cell in filled.values()):
        raise UsageError(
            f"The column {name} holds no numbers. To compare its groups, "
            f"use --group-column {shlex.quote(name)} --contrast A:B."
        )
    reading = read_measurements(list(filled.values()), table, roles.role_of(name))
    return dict(zip(filled, map(float, reading.values), strict=True)), reading.notes


def enrol(
    sample: SampleT, table: PeopleTable, choices: Choices, nuisance: Collection[str]
) -> SampleT:
    """The sample with its covariates, folds and families. `nuisance` are the roles that matter."""
    if choices.covariates is None:
        groups = {member.participant_id: member.group for member in sample.members if member.group}
        in_table = [role for role in nuisance if role != roles.LESION_VOLUME]
        names = nuisance_columns(table, sample.ids, in_table, choices.asked_about, groups)
    else:
        names = _named_columns(choices.covariates, choices.asked_about)
        sample = replace(sample, not_removed=_left_in(table, sample.ids, names, choices, nuisance))
    sample = _with_cv_groups(sample, table, choices)
    if roles.LESION_VOLUME in nuisance:
        names, sample = _with_lesion_volume(sample, table, names, choices)
    sample = with_covariates(sample, table, {name: name for name in names}, choices)
    sample = _with_families(sample, table, choices)
    others = other_columns(table, sample, [*names, choices.asked_about, choices.cv_groups or ""])
    return replace(sample, other_columns=others)


def _named_columns(names: Sequence[str], asked_about: str) -> list[str]:
    if asked_about and column_key(asked_about) in map(column_key, names):
        raise UsageError(
            f"{asked_about} is what the images should predict, so it cannot be one of --covariates."
        )
    return list(dict.fromkeys(names))


def _with_lesion_volume(
    sample: SampleT, table: PeopleTable, names: list[str], choices: Choices
) -> tuple[list[str], SampleT]:
    """It is measured in the maps, unless the user names a column that has it."""
    if roles.role_of(choices.asked_about) == roles.LESION_VOLUME:
        return names, sample
    named = roles.main_column(names, roles.LESION_VOLUME)
    if named and table.has_values(sample.ids, named):
        return names, sample
    if choices.is_exact and not named:
        return names, sample.leaving_in(roles.LESION_VOLUME)
    return [name for name in names if name != named], replace(sample, adds_lesion_volume=True)


def _left_in(
    table: PeopleTable,
    people: Sequence[str],
    names: Sequence[str],
    choices: Choices,
    nuisance: Collection[str],
) -> tuple[str, ...]:
    """The table's nuisance columns that the user's own list leaves out."""
    left = set(nuisance) - set(map(roles.role_of, [*names, choices.asked_about]))
    known = [name for name in table.names(people) if not roles.may_be_the_group(name)]
    return tuple(name for name in known if roles.role_of(name) in left)


def with_covariates(
    sample: SampleT,
    table: PeopleTable,
    columns: Mapping[str, str],
    choices: Choices,
    known: Encoding | None = None,
) -> SampleT:
    """`columns` has the table's column for each covariate.

    For new people, the `known` encoding says which covariates are categories.
    """
    cells = {}
    for name, column in columns.items():
        cells[name] = table.cells(sample.ids, column, "--covariates")
        if roles.role_of(column) not in (roles.SEX, roles.SITE):
            cells[name] = without_missing_codes(cells[name], table)
    sample = _without_incomplete(sample, list(cells.values()), choices)
    measured = {roles.main_column(columns, role): role for role in (roles.AGE, roles.HEAD_SIZE)}
    for name, column in columns.items() if sample.members else ():
        filled = [cells[name][person] for person in sample.ids]
        if name in known.levels if known else holds_categories(column, filled, table):
            reading = _levels_over_visits(table, column, filled, choices)
        else:
            role = roles.AGE if column_key(column).startswith("ageses") else measured.get(name)
            reading = read_measurements(filled, table, role)
        sample = sample.with_covariate(name, reading.values, *reading.notes)
    return sample


def _levels_over_visits(
    table: PeopleTable, name: str, first: Sequence[Cell], choices: Choices
) -> Reading:
    """A level that changes between the visits, as with a new scanner, is a level of its own."""
    readings = [read_categories(name, first, table)]
    for visit in range(1, table.n_visits):
        later = [table.cell(cell.participant_id, name, visit) for cell in first]
        filled = [new if new and new.text else old for old, new in zip(first, later, strict=True)]
        readings.append(read_categories(name, filled, table))
    by_person = zip(*(reading.values for reading in readings), strict=True)
    levels = [over_visits(list(map(str, visits))) for visits in by_person]
    notes = list(readings[0].notes)
    changed = [
        cell.participant_id for cell, level in zip(first, levels, strict=True) if " then " in level
    ]
    if changed:
        notes.append(f"{name} changes between the visits of {listing(changed, 6)}.")
    if roles.role_of(name) == roles.SITE and not choices.is_exact:
        pooled = pooled_sites(levels)
        if len(set(pooled)) < len(set(levels)):
            notes.append(f"The smallest values of {name} count as one.")
        levels = pooled
    return Reading(levels, notes)


def _without_incomplete(
    sample: SampleT, columns: Sequence[Mapping[str, Cell]], choices: Choices
) -> SampleT:
    gaps = {
        person: cell for cells in columns for person, cell in cells.items() if cell.text is None
    }
    if gaps and not choices.drop_incomplete:
        places = [f"{person} (column {cell.column})" for person, cell in gaps.items()]
        raise InputError(
            f"{next(iter(gaps.values())).path}: the value is n/a or empty for "
            f"{listing(places)}. Fill it in, choose other --covariates, or leave these people "
            "out with --drop-incomplete."
        )
    return sample.without({person: f"no value for {cell.column}" for person, cell in gaps.items()})


def _with_cv_groups(sample: SampleT, table: PeopleTable, choices: Choices) -> SampleT:
    if not choices.cv_groups:
        return sample
    cells = table.cells(sample.ids, choices.cv_groups, "--cv-groups")
    sample = _without_incomplete(sample, [cells], choices)
    members = tuple(
        replace(member, cv_group=level_key(str(cells[member.participant_id].text)))
        for member in sample.members
    )
    return replace(sample, members=members)


def _with_families(sample: SampleT, table: PeopleTable, choices: Choices) -> SampleT:
    column, family_of = families(table, sample.ids)
    if column is None or column_key(column) == column_key(choices.cv_groups or ""):
        return sample
    members = tuple(
        replace(member, family=family_of.get(member.participant_id)) for member in sample.members
    )
    note = f"Relatives stay in one fold: {len(family_of)} people share a {column} with another."
    return replace(sample, members=members).with_notes(note)


def with_intervals(sample: SampleT, years: Mapping[str, float], is_per_year: bool) -> SampleT:
    """For a change. Unless everyone's interval is alike, it is a covariate, whatever the rest
    are."""
    years = {person: years[person] for person in sample.ids}
    if is_per_year and years:
        check_intervals(years)
        members = (replace(m, years=years[m.participant_id]) for m in sample.members)
        sample = replace(sample, members=tuple(members))
    if not (years and intervals_vary(years)):
        return sample
    terms = [interval_term(span, is_per_year) for span in years.values()]
    return sample.with_covariate(roles.INTERVAL, terms)
