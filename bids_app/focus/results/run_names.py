"""Which published run a user's file or table row is about."""

import re
from collections.abc import Mapping

import pandas as pd

from bids_app.focus.results.runs import RunResult
from bids_app.inputs.names import comparable
from neurofoci.tables import column_key

_ENTITY = r"(?<![A-Za-z0-9])(sub|ses|task|acq|ce|rec|dir|run)-([A-Za-z0-9]+)"
_COLUMNS = {
    **dict.fromkeys(["participantid", "participant", "subjectid", "subject", "sub"], "sub"),
    **dict.fromkeys(["sessionid", "session", "ses"], "ses"),
    "task": "task",
    "run": "run",
}

Entities = frozenset[tuple[str, str]]
"""Pairs such as ("sub", "01"). A key may come twice, and then no run fits."""


def entities_in(text: str) -> Entities:
    """Those that tell runs apart, anywhere in a name or path."""
    pairs = re.findall(_ENTITY, text)
    return frozenset(pair for key, value in pairs for pair in comparable({key: value}).items())


def entities_of_row(row: Mapping[str, str | None] | pd.Series) -> Entities:
    """From columns such as participant_id and run. A cell is a label, or has entities itself."""
    cells = [(_COLUMNS.get(column_key(str(name))), cell) for name, cell in row.items()]
    return frozenset(
        pair
        for key, cell in cells
        if key and isinstance(cell, str)
        for pair in entities_in(cell) or comparable({key: label_in(cell)}).items()
    )


def label_in(cell: str) -> str:
    """pandas writes 2 as 2.0 in a column that has gaps."""
    return re.sub(r"(?<=\d)[.,]0+$", "", cell)


def runs_with(entities: Entities, results: list[RunResult]) -> list[RunResult]:
    """The runs that have them all. A run's whole name means that run, and not longer names."""
    fitting = [result for result in results if entities <= entities_in(result.name)]
    return [result for result in fitting if entities == entities_in(result.name)] or fitting


def spelled(entities: Entities) -> str:
    return ", ".join(f"{key}-{value}" for key, value in sorted(entities, reverse=True))
