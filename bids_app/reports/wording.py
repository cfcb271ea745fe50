"""Numbers and names as the pages write them."""

import html
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from bids_app.engine.terminal import counted, listing

MISSING = "–"


def number(value: float | None, digits: int = 2) -> str:
    if value is None or pd.isna(value):
        return MISSING
    return f"{round(value, digits) + 0:,.{digits}f}".replace("-", "−")


def significant(value: float, digits: int = 3) -> str:
    """To so many significant digits; a large number is written whole."""
    text = f"{value:,.0f}" if abs(value) >= 10**digits - 0.5 else f"{value + 0:.{digits}g}"
    return text.replace("-", "−")


def plain(value: float) -> str:
    return f"{value:g}"


def percent(share: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if share is None or pd.isna(share):
        return MISSING
    return ">99%" if 0.995 <= share < 1 else "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


def signed_percent(value: float | None) -> str:
    """A change that is in percent already."""
    if value is None or pd.isna(value):
        return MISSING
    return f"{'+' * (round(value) > 0)}{number(value, 0)}%"


def interval(ends: Sequence[float]) -> str:
    return f"{percent(ends[0])} to {percent(ends[1])}"


def point(mm: Iterable[float]) -> str:
    return ", ".join(number(value, 0) for value in mm)


def p_value(value: float | None) -> str:
    return MISSING if pd.isna(value) else f"{value:.2g}"


def listed(items: Iterable[Any]) -> str:
    *first, last = map(str, items)
    return f"{', '.join(first)} and {last}" if first else last


def by_reason(reasons: Mapping[str, str]) -> dict[str, list[str]]:
    """From each person's reason, the people of each reason."""
    people: dict[str, list[str]] = {}
    for person, reason in reasons.items():
        people.setdefault(reason, []).append(person)
    return people


def opening(text: str) -> str:
    """With a capital at the start, and the rest as it is."""
    return text[:1].upper() + text[1:]


def css_text(text: str) -> str:
    """For a string in a style sheet, where no character of it can end the string or the sheet."""
    return "".join(c if c.isalnum() else f"\\{ord(c):06x}" for c in html.unescape(text))


FILTERS: dict[str, Callable[..., Any]] = {
    function.__name__: function
    for function in (
        number,
        significant,
        plain,
        percent,
        signed_percent,
        interval,
        point,
        p_value,
        counted,
        listed,
        listing,
        by_reason,
        opening,
        css_text,
    )
}
