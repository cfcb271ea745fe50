"""Dates as tables spell them. One study is taken to spell all of its dates in one way."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime

import pandas as pd

_TIME_OF_DAY = r"[ T,]+\d{1,2}:\d\d.*$"
# Each is tried on a date whose parts are set apart by spaces.
_NAMED_MONTH = ("%d %b %Y", "%d %B %Y", "%d %b %y", "%d %B %y", "%b %d %Y", "%B %d %Y", "%b %d %y")
_DAY_FIRST = ("%d %m %Y", "%d %m %y")
_MONTH_FIRST = ("%m %d %Y", "%m %d %y")
_YEAR_FIRST = ("%Y %m %d", "%Y %b %d")

Reading = dict[str, datetime]


def iso_date(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text).replace(tzinfo=None)
    return None


def readings(texts: Iterable[str]) -> list[Reading]:
    """The ways of reading these dates, none of them ISO's, that make sense of the most.

    Dates with points have the day first. With slashes, one date such as 15/01/2020 settles the
    order for all.
    """
    spelled = pd.Series(list(dict.fromkeys(texts)), dtype=object)
    parts = spelled.map(_parts)
    orders = [_DAY_FIRST]
    if not spelled.str.match(r"\d+\.").all():
        orders.append(_MONTH_FIRST)
    found = []
    for order in orders:
        dates = pd.Series(pd.NaT, spelled.index, "datetime64[us]")
        for layout in (*_YEAR_FIRST, *_NAMED_MONTH, *order):
            dates = dates.fillna(pd.to_datetime(parts, format=layout, errors="coerce"))
        found.append(dict(zip(spelled[dates.notna()], dates.dropna(), strict=True)))
    return [reading for reading in found if len(reading) == max(map(len, found))]


def _parts(text: str) -> str:
    date = re.sub(_TIME_OF_DAY, "", text)
    if not re.search(r"\d\D+\w+\W*\d", date):  # a spreadsheet's number of days, or a time alone
        return ""
    return " ".join(re.findall(r"\d+|[A-Za-z]{3,}", date))
