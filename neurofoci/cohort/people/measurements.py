"""Cells as measurements. A code, a band or a slip of the hand is never taken for one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from neurofoci.cohort.covariates.extremes import fences
from neurofoci.cohort.people.roles import AGE, HEAD_SIZE, years_per_unit
from neurofoci.cohort.people.table import Cell, PeopleTable, level_key
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array
from neurofoci.tables import numbers, parse_number
from neurofoci.wording import listing

# As ADNI, NACC, the UK Biobank and users of SPSS write them.
CODES_FOR_MISSING = [-1, -2, -3, -4, -7, -8, -9, -88, -99, -888, -999, -9999]
CODES_FOR_MISSING += [88, 99, 777, 888, 999, 8888, 9999]
_MEANS_MISSING = re.compile(
    r"(?i)unknown|missing|refus|declin|prefer not|n/a|(do ?n.t|not) know|no (data|answer)"
    r"|not (available|applicable|done|assessed|collected|recorded|reported|tested|administered)"
)
_BAND = re.compile(r"\W*(\d+(?:\.\d+)?) ?(?:-|–|to) ?(\d+(?:\.\d+)?)\b\D*")
_OPEN_BAND = re.compile(r"\D*(\d+(?:\.\d+)?)\D*")
_CAPPED_AGE = re.compile(r"(\d+) ?\+")
_OLDEST_YEARS = 122  # the longest life on record
_SCHOOL_AGE_YEARS = 6
_TYPO_GAP = 8  # times the range of the other values


@dataclass(frozen=True)
class Reading:
    """The values of some cells, and notes on how they were read."""

    values: Sequence[float | str]
    notes: Sequence[str] = ()


def without_missing_codes(cells: dict[str, Cell], table: PeopleTable) -> dict[str, Cell]:
    """A number that the table's sidecar explains as "unknown", or the like, is an empty cell."""
    first = next(iter(cells.values()), None)
    levels = table.levels(first) if first else {}
    codes = {
        code
        for code, meaning in levels.items()
        if parse_number(code) is not None and _MEANS_MISSING.search(meaning)
    }
    if not codes:
        return cells
    return {
        person: replace(cell, text=None) if level_key(cell.text or "") in codes else cell
        for person, cell in cells.items()
    }


def band_middles(cells: Sequence[Cell], table: PeopleTable) -> dict[str, float]:
    """The middle of each band, if the sidecar explains most of these cells as bands."""
    levels = table.levels(cells[0])
    closed = {code: _BAND.fullmatch(meaning) for code, meaning in levels.items()}
    middles = {code: (float(band[1]) + float(band[2])) / 2 for code, band in closed.items() if band}
    n_in_bands = sum(level_key(str(cell.text)) in middles for cell in cells) if middles else 0
    if 2 * n_in_bands <= len(cells):
        return {}
    opened = {code: _OPEN_BAND.fullmatch(meaning) for code, meaning in levels.items()}
    return {code: float(band[1]) for code, band in opened.items() if band} | middles


def read_measurements(cells: Sequence[Cell], table: PeopleTable, role: str | None) -> Reading:
    """Filled cells as numbers. Ages are in years and head sizes in mL, and both must make sense."""
    name, notes = cells[0].column, []
    texts = [str(cell.text) for cell in cells]
    if middles := band_middles(cells, table):
        texts = [str(middles.get(level_key(text), f"{text} (no band)")) for text in texts]
        notes.append(f"{name} holds codes of bands. Each is taken as the middle of its band.")
    if role == AGE:
        texts, capped = _uncapped(cells, texts)
        notes += capped
    values = _as_numbers(cells, texts)
    if role in (AGE, HEAD_SIZE):
        factor = _unit_factor(role, cells[0], values, table)
        values = values * factor
        _refuse_impossible(role, cells, values)
        if factor != 1:
            notes.append(f"{name} is converted to {'years' if role == AGE else 'mL'}.")
    else:
        _refuse_codes(cells, values)
    return Reading(values.tolist(), notes + _extreme_notes(cells, values, role))


def _uncapped(cells: Sequence[Cell], texts: list[str]) -> tuple[list[str], list[str]]:
    """BIDS writes the oldest people's age as 89+."""
    caps = [_CAPPED_AGE.fullmatch(text) for text in texts]
    taken = [
        f"{cell.participant_id}: age {cell.text} is taken as {cap[1]}"
        for cell, cap in zip(cells, caps, strict=True)
        if cap
    ]
    uncapped = [cap[1] if cap else text for cap, text in zip(caps, texts, strict=True)]
    return uncapped, [f"{listing(taken, 3)}."] if taken else []


def _as_numbers(cells: Sequence[Cell], texts: list[str]) -> Array:
    for cell, text in zip(cells, texts, strict=True):
        if parse_number(text) is None:
            raise InputError(
                f"{cell.place}: {text!r} is not a number. Write one number; or, for a "
                "covariate, leave the column out with --covariates."
            )
    lines = [f"{cell.line} ({cell.participant_id})" for cell in cells]
    column = pd.Series(texts, lines, name=cells[0].column, dtype=object)
    return numbers(column, cells[0].path).to_numpy()


def _unit_factor(role: str, cell: Cell, values: Array, table: PeopleTable) -> float:
    if role == AGE:
        return years_per_unit(cell.column, table.units(cell))
    usual = np.median(values)
    if usual > 1e5:  # mm³
        return 1e-3
    return 1e3 if 0.5 < usual < 2.5 else 1.0  # litres


def _refuse_impossible(role: str, cells: Sequence[Cell], values: Array) -> None:
    if _is_centred(values):
        return
    if role == AGE:
        is_wrong, why = impossible_ages(values), "cannot be an age in years beside the others"
    else:  # adults' heads differ by about a tenth, and children's by more
        usual = np.median(values)
        is_wrong = (values < usual / 3) | (values > usual * 2)
        why = f"cannot be a head size beside the usual {usual:g}"
    if is_wrong.any():
        raise InputError(
            f"{_named(cells, is_wrong)} {why}. Correct the cells, write n/a for an unknown value, "
            "or state the column's Units in participants.json."
        )


def _is_centred(values: Array) -> bool:
    """Whether the user has subtracted the mean, so that no range can be expected."""
    negative = values[values < 0]
    return len(np.unique(negative)) > 2 and len(negative) > len(values) / 5


def impossible_ages(years: Array) -> Array:
    """Which ages nobody has, stand for "unknown", or are in other units than the rest."""
    is_impossible = (years < 0) | (years > _OLDEST_YEARS)
    if years[years > 0].min(initial=np.inf) > _SCHOOL_AGE_YEARS:
        is_impossible |= years == 0
    # In a study of children, months may stand among years, or the reverse.
    ordered = np.sort(years[~is_impossible & (years > 0)])
    lower, upper = ordered[:-1], ordered[1:]
    below_gaps = lower[(upper > 5 * lower) & (upper - lower > 30)]
    is_apart = years > (below_gaps[-1] if len(below_gaps) else np.inf)
    if is_apart.mean() > 0.5:
        is_apart = ~is_apart
    return is_impossible | (is_apart & (is_apart.mean() < 0.25))


def _refuse_codes(cells: Sequence[Cell], values: Array) -> None:
    rest = values[~np.isin(values, CODES_FOR_MISSING)]
    if len(np.unique(rest)) > 2:
        is_code = looks_like_a_code(values, rest.min(), rest.max())
        if 0 < is_code.mean() < 0.5:
            raise InputError(
                f"{_named(cells, is_code)} looks like a code for a missing value, since the others "
                f"run from {rest.min():g} to {rest.max():g}. Write n/a there."
            )
    if (is_typo := _typos(values)).any():
        others = values[~is_typo]
        raise InputError(
            f"{_named(cells, is_typo)} cannot be right beside the others, which run from "
            f"{others.min():g} to {others.max():g}. Correct it, or write n/a there."
        )


def looks_like_a_code(values: Array, low: float, high: float) -> Array:
    """Which values are usual codes, and lie well outside a range of true values."""
    width = high - low
    # Below a scale that has no negative values, a small gap is enough.
    reach_below = max(0.1 * width, 1) if low >= 0 else 2 * width
    is_below = (values < min(low - reach_below, 0)) | (values < low - 2 * width)
    # Scores such as -1, -2 and -3 that lead on from zero without a gap are true ones.
    negatives = np.unique(values[(values < 0) & (values > -10)])
    if low <= 0 and len(negatives) > 1 and negatives[0] == -len(negatives):
        is_below &= values <= -10
    return np.isin(values, CODES_FOR_MISSING) & (is_below | (values > high + 2 * width))


def _typos(values: Array) -> Array:
    """The few values that lie further from the rest than any skewed measure would put them."""
    ordered, n_suspects = np.sort(values), max(1, len(values) // 20)
    if len(np.unique(ordered[n_suspects:-n_suspects])) < 5:
        return np.zeros(len(values), bool)
    low, high = ordered[n_suspects], ordered[-1 - n_suspects]
    reach = _TYPO_GAP * (high - low)
    is_typo = np.zeros(len(values), bool)
    if low > 0:  # a ratio to the rest must be as far out as the difference
        is_typo |= (values > high + reach) & (values / high > (high / low) ** 2)
        is_typo |= (values < low - reach) & (values <= 0)
    return is_typo


def _extreme_notes(cells: Sequence[Cell], values: Array, role: str | None) -> list[str]:
    low, high = fences(values, role)
    is_extreme = (values < low) | (values > high)
    if not is_extreme.any():
        return []
    extremes = [f"{cell.text} ({cell.participant_id})" for cell in _chosen(cells, is_extreme)]
    return [
        f"{cells[0].column} has extreme values: {listing(extremes, 6)}. So that they cannot decide "
        f"the result alone, values count only from {low:.3g} to {high:.3g}."
    ]


def _chosen(cells: Sequence[Cell], is_chosen: Array) -> list[Cell]:
    return [cells[row] for row in np.flatnonzero(is_chosen).tolist()]


def _named(cells: Sequence[Cell], is_chosen: Array) -> str:
    chosen = _chosen(cells, is_chosen)
    values = [f"{cell.text} ({cell.participant_id}, line {cell.line})" for cell in chosen]
    return f"{chosen[0].path}, column {chosen[0].column}: {listing(values)}"
