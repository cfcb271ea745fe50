"""The BOLD response to a brief event. Each shape peaks at 1 and is 0 before the event."""

from collections.abc import Callable

import numpy as np

from neurofoci.imaging.grid import Array

Response = Callable[[Array], Array]

RESPONSE_S = 30.0
_PEAK_S = 5.0
_TAIL_S = 40.0  # the slowest response here is under a thousandth of its peak by then

# The linearised balloon model of Khalidov et al. (2011), in 1/s.
BALLOON_POLES = np.array([-1.02041, -3.09215, -0.32468 + 0.54872j, -0.32468 - 0.54872j])
BALLOON_ZERO = -11.89811


def double_gamma(
    time_s: Array, peak_s: float = _PEAK_S, undershoot: float = 0.1, sharpness: float = 5.0
) -> Array:
    """A gamma-shaped rise and fall, less a slower one. The defaults are close to SPM's."""

    def bump(centre_s: float, power: float) -> Array:
        ratio = np.maximum(time_s, 1e-9) / centre_s
        return np.exp(power * (np.log(ratio) + 1 - ratio))

    return bump(peak_s, sharpness) - undershoot * bump(peak_s + 9, 13)


def sampled_response(tr_s: float, peak_s: float = _PEAK_S) -> Array:
    """`double_gamma` at each volume after an event, until it has died away."""
    return double_gamma(np.arange(0, RESPONSE_S, tr_s), peak_s)


def balloon(time_s: Array) -> Array:
    """The impulse response of the linearised balloon model."""
    gaps = np.subtract.outer(BALLOON_POLES, BALLOON_POLES) + np.eye(len(BALLOON_POLES))
    residues = (BALLOON_POLES - BALLOON_ZERO) / gaps.prod(axis=1)

    def unscaled(time_s: Array) -> Array:
        return (np.exp(np.maximum(time_s, 0)[..., None] * BALLOON_POLES) @ residues).real

    return unscaled(time_s) / unscaled(np.arange(0, 10, 0.05)).max()


def event_course(
    onsets_s: Array,
    n_volumes: int,
    tr_s: float,
    response: Response = double_gamma,
    amplitudes: Array | float = 1.0,
    durations_s: Array | float = 0.0,
) -> Array:
    """The sum of the responses to events, at the start of each volume.

    An event of up to a second counts as one spike, and a longer one as a spike every second.
    """
    onsets_s, amplitudes, durations_s = np.broadcast_arrays(onsets_s, amplitudes, durations_s)
    counts = np.ceil(np.maximum(durations_s, 1)).astype(int)
    within = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    times_s = np.repeat(onsets_s, counts) + (within + 0.5) * np.repeat(durations_s / counts, counts)
    sizes = np.repeat(amplitudes * np.maximum(durations_s, 1) / counts, counts)
    volumes = np.ceil(times_s / tr_s).astype(int)[:, None] + np.arange(int(_TAIL_S / tr_s) + 1)
    values = sizes[:, None] * response(volumes * tr_s - times_s[:, None])
    inside = (volumes >= 0) & (volumes < n_volumes)
    return np.bincount(volumes[inside], values[inside], n_volumes).astype(float)
