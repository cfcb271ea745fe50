"""The time between a person's two visits: checked for sense, and made a covariate."""

from collections.abc import Mapping

import numpy as np

from neurofoci.errors import InputError
from neurofoci.wording import listing

_FURTHEST_RATIO = 8  # to the usual interval
_LEAST_SPREAD = 0.05  # of the usual interval; less cannot make a difference


def check_intervals(years: Mapping[str, float]) -> None:
    """A change per year is divided by the interval, so one wrong date can outweigh everyone."""
    usual = float(np.median(list(years.values())))
    wrong = [
        f"{person} ({_spelled(span)})"
        for person, span in years.items()
        if not usual / _FURTHEST_RATIO < span < usual * _FURTHEST_RATIO
    ]
    if wrong:
        raise InputError(
            f"The time between the visits is usually {_spelled(usual)}, but not for "
            f"{listing(wrong)}. Correct the dates, or leave these people out."
        )


def interval_term(years: float, is_per_year: bool) -> float:
    """What a change depends on besides its rate.

    Two scans differ by a step, such as a scanner's drift, and by a rate times the interval. Per
    year, the step is divided by the interval.
    """
    return 1 / years if is_per_year else years


def intervals_vary(years: Mapping[str, float]) -> bool:
    spans = np.array(list(years.values()))
    return bool(spans.std() > _LEAST_SPREAD * spans.mean())


def _spelled(years: float) -> str:
    days = round(years * 365.25)
    return f"{years:.3g} years" if days > 365 else f"{days} day{'' if days == 1 else 's'}"
