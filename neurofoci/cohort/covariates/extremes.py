"""Limits that keep a few extreme values from deciding a result."""

import numpy as np

from neurofoci.cohort.people.roles import AGE, HEAD_SIZE, LESION_VOLUME
from neurofoci.imaging.grid import Array

_FEWEST_VALUES = 10
_REACH = 1.5  # times the range of the middle 80%: five standard deviations from the mean
_MOST_EXTREMES = 0.05  # more are a part of the population


def fences(values: Array, role: str | None = None) -> tuple[float, float]:
    """Values beyond these count as if they lay on them (winsorising).

    Ages and head sizes have been checked for sense, and the largest lesions are true ones.
    """
    span = float(values.min()), float(values.max())
    if len(values) < _FEWEST_VALUES or role in (AGE, HEAD_SIZE, LESION_VOLUME):
        return span
    low = np.quantile(values, 0.1, method="higher")
    high = np.quantile(values, 0.9, method="lower")
    middle = values[(values >= low) & (values <= high)]
    reach = _REACH * (high - low)
    n_extremes = np.sum((values < low - reach) | (values > high + reach))
    if len(np.unique(middle)) < 3 or n_extremes > max(1, _MOST_EXTREMES * len(values)):
        return span
    return max(span[0], float(low - reach)), min(span[1], float(high + reach))
