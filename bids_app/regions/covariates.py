"""Covariates as numbers or levels, from cells as people type them."""

import re
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from bids_app.engine.terminal import listing
from bids_app.inputs.people import Cell, People, level_key
from neurofoci.errors import InputError
from neurofoci.regions import nuisance
from neurofoci.tables import column_key, numbers, parse_number

POOLED = "other"
_CODED = re.compile(  # but not composite, centred, tracer or family_income
    "(?<!compo)site|cent(er|re)(?!e?d)|scanner|batch|cohort|serial|(?<!t)race|ethnic|manufacturer"
    "|family($|id|code|n[our])"
)
_NUMBER_LIKE = re.compile(r"[^\w]?\d[\d.,' ]*([eE][+-]?\d+| ?(%|ml|mm3|cm3|kg|years?))?", re.I)
# As ADNI (-1, -4), NACC (-4, 88, 99 and longer) and users of SPSS write them.
_CODES_FOR_MISSING = {-1, -4, -9, -99, -999, -9999, 88, 99, 888, 999, 8888, 9999}
_CAPPED_AGE = re.compile(r"(\d+) ?\+")


def covariate_values(
    name: str, cells: Sequence[Cell], people: People
) -> tuple[Sequence[float | str], list[str]]:
    """The values of one column's filled cells, and notes on how they were read.

    A column is numeric when most of it is numbers, unless participants.json gives it Levels or
    its name says that its numbers are codes, such as site. Age and head size are always numeric.
    """
    role, texts = nuisance.role_of(name), [str(cell.text) for cell in cells]
    if role in (nuisance.AGE, nuisance.HEAD_SIZE) or column_key(name).startswith("ageses"):
        return measured(role or nuisance.AGE, cells, people)
    levels = people.levels(cells[0])
    if role == nuisance.SEX:
        return _sexes(cells, levels), []
    n_numbers = sum(bool(_NUMBER_LIKE.fullmatch(text)) for text in texts)
    keys = [level_key(text) for text in texts]
    if 2 * n_numbers <= len(texts):
        return keys, []
    are_codes = _CODED.search(column_key(name)) and not any("." in level for level in keys)
    if role == nuisance.SITE or are_codes or 2 * sum(level in levels for level in keys) > len(keys):
        return keys, [f"{name} is read as categories."]
    return plain_numbers(cells), []


def pooled_sites(sites: Sequence[str]) -> list[str]:
    """The smallest sites as one, until there are four people or more for each on average."""
    sizes, least = Counter(sites), 2
    while sum(size >= least for size in sizes.values()) > max(len(sites) / 4, 1):
        least += 1
    return [site if sizes[site] >= least else POOLED for site in sites]


def _sexes(cells: Sequence[Cell], levels: dict[str, str]) -> list[str]:
    keys = [level_key(str(cell.text)) for cell in cells]
    sexes = [
        nuisance.sex_named(levels.get(key, "")) or nuisance.sex_named(key) or key for key in keys
    ]
    codes = [cell for cell, sex in zip(cells, sexes, strict=True) if sex.isdigit()]
    if codes and {"male", "female"} & set(sexes):
        raise InputError(
            f"{codes[0].place}: the code {codes[0].text} stands among letters or words. Write M or "
            "F, or give its meaning under Levels in participants.json."
        )
    return sexes


def measured(role: str, cells: Sequence[Cell], people: People) -> tuple[list[float], list[str]]:
    """Ages in years or head sizes in mL, checked for sense."""
    texts, taken = [], []
    for cell in cells:
        capped = _CAPPED_AGE.fullmatch(str(cell.text))
        texts.append(capped[1] if capped else str(cell.text))
        if capped:
            taken.append(f"{cell.participant_id}: {role} {cell.text} is taken as {capped[1]}")
    notes = [f"{listing(taken)}."] if taken else []
    given = pd.Series(_as_numbers(cells, texts))
    factor = nuisance.unit_factor(role, cells[0].column, given, people.units(cells[0]))
    wrong, why = nuisance.senseless(role, given * factor)
    if len(wrong):
        named = listing(
            [
                f"{cells[row].text} ({cells[row].participant_id}, line {cells[row].line})"
                for row in wrong.index
            ]
        )
        raise InputError(
            f"{cells[wrong.index[0]].path}, column {cells[0].column}: {named} {why}. Correct the "
            "cells, write n/a for an unknown value, or state the column's Units in "
            "participants.json."
        )
    if factor != 1:
        notes.append(
            f"{cells[0].column} is converted to {'years' if role == nuisance.AGE else 'mL'}."
        )
    return list(given * factor), notes


def plain_numbers(cells: Sequence[Cell]) -> list[float]:
    """A code such as -99 is refused where it lies over twice the others' range from them."""
    values = _as_numbers(cells, [str(cell.text) for cell in cells])
    rest = {value for value in values if value not in _CODES_FOR_MISSING}
    if len(rest) > 2:
        reach = 2 * (max(rest) - min(rest))
        low, high = min(rest) - reach, max(rest) + reach
        codes = [
            cell for cell, value in zip(cells, values, strict=True) if not low <= value <= high
        ]
        if 0 < len(codes) < len(cells) / 2:
            raise InputError(
                f"{codes[0].place}: {codes[0].text} looks like a code for a missing value, since "
                f"the others run from {min(rest):g} to {max(rest):g}. Write n/a for "
                f"{listing([cell.participant_id for cell in codes])}."
            )
    return values


def _as_numbers(cells: Sequence[Cell], texts: list[str]) -> list[float]:
    for cell, text in zip(cells, texts, strict=True):
        if parse_number(text) is None:
            raise InputError(
                f"{cell.place}: {cell.text!r} is not a number. Write one number; or, for a "
                "covariate, leave the column out with --covariates."
            )
    column = pd.Series(texts, name=cells[0].column, dtype=object)
    column.index = pd.Index([f"{cell.line} ({cell.participant_id})" for cell in cells])
    return list(numbers(column, cells[0].path))
