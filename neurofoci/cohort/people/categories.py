"""Which columns hold categories, and their levels as people type them."""

import re
from collections import Counter
from collections.abc import Sequence

from neurofoci.cohort.people.measurements import Reading, band_middles
from neurofoci.cohort.people.roles import AGE, HEAD_SIZE, SEX, SITE, role_of, sex_named
from neurofoci.cohort.people.table import Cell, PeopleTable, level_key
from neurofoci.errors import InputError
from neurofoci.tables import column_key

POOLED = "other"
_CODED = re.compile(  # but not composite, centred, tracer or family_income
    "(?<!compo)site|cent(er|re)(?!e?d)|scanner|batch|cohort|serial|(?<!t)race|ethnic|manufacturer"
    "|family($|id|code|n[our])"
)
_NUMBER_LIKE = re.compile(r"[^\w]?\d[\d.,' ]*([eE][+-]?\d+| ?(%|ml|mm3|cm3|kg|years?))?", re.I)
_PEOPLE_PER_SITE = 4


def holds_categories(name: str, cells: Sequence[Cell], table: PeopleTable) -> bool:
    """Words are categories. So are numbers that the sidecar or the column's name calls codes."""
    role = role_of(name)
    if role in (SEX, SITE):
        return True
    if band_middles(cells, table):
        return False
    keys, levels = [level_key(str(cell.text)) for cell in cells], table.levels(cells[0])
    if 2 * sum(key in levels and levels[key] != key for key in keys) > len(keys):
        return True
    if role in (AGE, HEAD_SIZE):
        return False
    is_coded = _CODED.search(column_key(name)) and not any("." in key for key in keys)
    return bool(is_coded or not _are_numbers(cells) or set(keys) <= set(levels))


def _are_numbers(cells: Sequence[Cell]) -> bool:
    return 2 * sum(bool(_NUMBER_LIKE.fullmatch(str(cell.text))) for cell in cells) > len(cells)


def read_categories(name: str, cells: Sequence[Cell], table: PeopleTable) -> Reading:
    """Each filled cell's level, in one spelling."""
    if role_of(name) == SEX:
        return Reading(_sexes(cells, table.levels(cells[0])))
    keys = [level_key(str(cell.text)) for cell in cells]
    return Reading(keys, [f"{name} is read as categories."] if _are_numbers(cells) else [])


def _sexes(cells: Sequence[Cell], levels: dict[str, str]) -> list[str]:
    keys = [level_key(str(cell.text)) for cell in cells]
    sexes = [sex_named(levels.get(key, "")) or sex_named(key) or key for key in keys]
    codes = [cell for cell, sex in zip(cells, sexes, strict=True) if sex.isdigit()]
    if codes and {"male", "female"} & set(sexes):
        raise InputError(
            f"{codes[0].place}: the code {codes[0].text} stands among letters or words. Write M or "
            "F, or give its meaning under Levels in participants.json."
        )
    return sexes


def over_visits(levels: Sequence[str]) -> str:
    """One level for all of a person's visits: "a", or "a then b" if it changed."""
    return " then ".join(dict.fromkeys(levels))


def pooled_sites(sites: Sequence[str]) -> list[str]:
    """The smallest sites as one, until there are four people or more for each on average."""
    sizes = Counter(sites)
    most_sites = max(len(sites) / _PEOPLE_PER_SITE, 1)
    least_size = 2
    while sum(size >= least_size for size in sizes.values()) > most_sites:
        least_size += 1
    return [site if sizes[site] >= least_size else POOLED for site in sites]
