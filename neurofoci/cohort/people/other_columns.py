"""How the columns that are not removed go with the outcome. Any of them may be its cause."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from neurofoci.cohort.covariates.association import association
from neurofoci.cohort.outcome import Outcome, TwoGroups
from neurofoci.cohort.people.table import PeopleTable, is_id_column, level_key
from neurofoci.cohort.sample import OtherColumn, Sample
from neurofoci.errors import InputError
from neurofoci.tables import parse_number
from neurofoci.wording import listing

_MOST_COLUMNS, _MOST_LEVELS = 100, 10


def other_columns(
    table: PeopleTable, sample: Sample[Any], used: Sequence[str]
) -> tuple[OtherColumn, ...]:
    """The closest first."""
    if sample.outcome is None:
        return ()
    people = sample.ids
    taken = {cell.column for name in used for cell in table.filled(people, name).values()}
    names = [name for name in table.names(people) if name not in taken and not is_id_column(name)]
    found = []
    for name in names[:_MOST_COLUMNS]:
        if (column := _values(table, people, name)) is not None:
            outcome = sample.outcome.take(column.index.to_numpy())
            p = association(column, outcome.values)
            found.append(OtherColumn(name, p, summaries(column, outcome)))
    return tuple(sorted(found, key=lambda other: other.p))


def _values(table: PeopleTable, people: Sequence[str], name: str) -> pd.Series | None:
    """By row, as numbers or a few levels; or None if they are neither, or all alike."""
    try:
        cells = [table.cell(person, name) for person in people]
    except InputError:  # only a column that is used may stop the analysis
        return None
    texts = pd.Series(
        {row: cell.text for row, cell in enumerate(cells) if cell}, name=name
    ).dropna()
    distinct = texts.unique()
    numbers = {text: parse_number(text) for text in distinct}
    if None not in numbers.values():
        column, most_levels = texts.map(numbers).astype(float), np.inf
    else:
        column = texts.map({text: level_key(text) for text in distinct})
        most_levels = min(_MOST_LEVELS, len(column) / 2)
    return column if 1 < column.nunique() <= most_levels else None


def summaries(column: pd.Series, outcome: Outcome) -> list[str]:
    """A line of text for each group, or for everyone."""
    groups = outcome.strata if isinstance(outcome, TwoGroups) else [np.ones(len(column), bool)]
    if column.dtype.kind not in "iuf" or column.nunique() <= 2:
        texts = column.map(lambda value: f"{value:g}" if isinstance(value, float) else str(value))
        return [_counts(texts[rows]) for rows in groups]
    digits = 1 if column.std() >= 2 else 3
    return [_mean_and_range(column[rows], digits) for rows in groups]


def _counts(texts: pd.Series) -> str:
    return listing(f"{level}: {n}" for level, n in texts.value_counts().sort_index().items())


def _mean_and_range(values: pd.Series, digits: int) -> str:
    if len(values) < 2:
        return ""
    statistics = values.agg(["mean", "std", "min", "max"])
    mean, spread, low, high = (f"{value:,.{digits}f}".replace("-", "−") for value in statistics)
    return f"{mean} ± {spread} ({low} to {high})"
