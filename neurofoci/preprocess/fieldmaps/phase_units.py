"""Phase in radians, from whatever range a scanner or a converter stored it in."""

import numpy as np

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array

_MOST_RADIANS = 50  # of a phase that is unwrapped already
_SIEMENS_LEVELS = 4096  # for a full turn, or for half a turn where the values are signed
_LEAST_WRAPS = 10


def in_radians(path: str, phase: Array, unit: object = None) -> Array:
    """Up to a constant. Sidecars often state the wrong `unit`, so it is the last resort.

    Phase that wraps anywhere, if only in the noise of the air, spans exactly one turn.
    """
    low, high = float(phase.min()), float(phase.max())
    largest, span = max(-low, high), high - low
    wraps = count_wraps(phase) >= _LEAST_WRAPS
    is_in_turns = wraps and span < 2.01  # from 0 to 1, or from -1 to 1
    if largest < _MOST_RADIANS and not is_in_turns:
        return phase
    if wraps:
        turn = span + 1 if np.array_equal(phase, phase.round()) and span % 2 else span
    elif str(unit).lower().startswith("deg"):
        turn = 360
    elif _SIEMENS_LEVELS / 2 <= largest <= _SIEMENS_LEVELS:
        turn = _SIEMENS_LEVELS * (2 if low < 0 else 1)
    else:
        raise InputError(
            f"{path}: its values run from {low:g} to {high:g} and never wrap, so their unit is "
            "unknown. Give the phase in radians, or as the scanner stored it, without a mask."
        )
    return phase * (2 * np.pi / turn)


def count_wraps(image: Array) -> int:
    """The neighbours that lie at opposite ends of the range. Zeros, as of a mask, do not count."""
    values = np.where(image == 0, np.nan, image)
    jump = 0.9 * float(np.ptp(image))
    return sum(int((np.abs(np.diff(values, axis=axis)) > jump).sum()) for axis in range(3))
