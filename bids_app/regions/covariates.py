"""Covariates as numbers or levels, from cells as people type them."""

import re
from collections.abc import Sequence

import pandas as pd

from bids_app.inputs.people import SYNONYMS, Cell, People, level_key
from neurofoci.errors import InputError
from neurofoci.tables import column_key, numbers, parse_number

_SEXES = dict.fromkeys(("m", "male", "man", "men", "boy"), "male")
_SEXES |= dict.fromkeys(("f", "w", "female", "woman", "women", "girl"), "female")
_CODED = re.compile(  # but not composite, centred, tracer or family_income
    "(?<!compo)site|cent(er|re)(?!e?d)|scanner|batch|cohort|serial|(?<!t)race|ethnic|manufacturer"
    "|family($|id|code|n[our])"
)
_NUMBER_LIKE = re.compile(r"[^\w]?\d[\d.,' ]*([eE][+-]?\d+| ?(%|ml|mm3|cm3|kg|years?))?", re.I)
_CAPPED_AGE = re.compile(r"(\d+) ?\+")


def covariate_values(
    name: str, cells: Sequence[Cell], people: People
) -> tuple[Sequence[float | str], list[str]]:
    """The values of one column's filled cells, and notes on how they were read.

    A column is numeric when most of it is numbers, unless participants.json gives it Levels or
    its name says that its whole numbers are codes, such as site. Age is always numeric.
    """
    key, texts = column_key(name), [str(cell.text) for cell in cells]
    if key in SYNONYMS["age"] or key.startswith("ageses"):
        return _ages(cells)
    levels = people.levels(cells[0])
    if key in SYNONYMS["sex"]:
        return _sexes(cells, levels), []
    n_numbers = sum(bool(_NUMBER_LIKE.fullmatch(text)) for text in texts)
    keys = [level_key(text) for text in texts]
    if 2 * n_numbers <= len(texts):
        return keys, []
    are_codes = _CODED.search(key) and not any("." in level for level in keys)
    if are_codes or 2 * sum(level in levels for level in keys) > len(keys):
        return keys, [f"{name} is read as categories."]
    return _numbers(cells, texts), []


def _sexes(cells: Sequence[Cell], levels: dict[str, str]) -> list[str]:
    keys = [level_key(str(cell.text)) for cell in cells]
    sexes = [_SEXES.get(levels.get(key, "").casefold()) or _SEXES.get(key, key) for key in keys]
    codes = [cell for cell, sex in zip(cells, sexes, strict=True) if sex.isdigit()]
    if codes and {"male", "female"} & set(sexes):
        raise InputError(
            f"{codes[0].place}: the code {codes[0].text} stands among letters or words. Write M or "
            "F, or give its meaning under Levels in participants.json."
        )
    return sexes


def _ages(cells: Sequence[Cell]) -> tuple[list[float], list[str]]:
    texts, notes = [], []
    for cell in cells:
        capped = _CAPPED_AGE.fullmatch(str(cell.text))
        texts.append(capped[1] if capped else str(cell.text))
        if capped:
            notes.append(f"{cell.participant_id}: age {cell.text} is taken as {capped[1]}.")
    return _numbers(cells, texts), notes


def _numbers(cells: Sequence[Cell], texts: list[str]) -> list[float]:
    for cell, text in zip(cells, texts, strict=True):
        if parse_number(text) is None:
            raise InputError(
                f"{cell.place}: {cell.text!r} is not a number. Write one number, or leave the "
                "column out with --covariates."
            )
    column = pd.Series(texts, name=cells[0].column, dtype=object)
    column.index = pd.Index([f"{cell.line} ({cell.participant_id})" for cell in cells])
    return list(numbers(column, cells[0].path))
