"""A table in which a reader can find one person, among ten or among a hundred thousand."""

import base64
import json
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from bids_app.reports.wording import MISSING

MOST_LISTED = 1000


@dataclass(frozen=True)
class Column:
    title: str
    cells: list[str]
    is_number: bool = False

    @classmethod
    def of_text(cls, title: str, values: pd.Series) -> Self:
        return cls(title, _written(values, str))

    @classmethod
    def of_numbers(cls, title: str, values: pd.Series, write: Callable[[float], str]) -> Self:
        return cls(title, _written(values, write), is_number=True)


def _written(values: pd.Series, write: Callable[[Any], str]) -> list[str]:
    pairs = zip(values.tolist(), values.isna().tolist(), strict=True)
    return [MISSING if is_missing else write(value) for value, is_missing in pairs]


@dataclass(frozen=True)
class Roster:
    """The first column names the person.

    The first `n_listed` rows stand in the page. The rest travel in it compressed, for roster.js
    to search.
    """

    columns: Sequence[Column]
    n_listed: int = MOST_LISTED

    @property
    def n_rows(self) -> int:
        return len(self.columns[0].cells)

    @property
    def listed(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells[: self.n_listed] for column in self.columns), strict=True))

    @property
    def packed(self) -> str:
        """The other rows, column by column."""
        rest = [column.cells[self.n_listed :] for column in self.columns]
        text = json.dumps(rest, ensure_ascii=False, separators=(",", ":"))
        return base64.b64encode(zlib.compress(text.encode(), 5)).decode()
