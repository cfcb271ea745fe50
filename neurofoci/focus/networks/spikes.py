"""How much a time course looks like responses to spikes: a small convolutional network.

It weighs spikes against three rivals: plain noise, the activity of a network or vessel, and jolts.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from neurofoci.errors import check_format
from neurofoci.focus.timecourses.events import tapered, whitening_taps
from neurofoci.focus.timecourses.haemodynamics import sampled_response
from neurofoci.imaging.grid import Array

FORMAT_VERSION = 1
RIVALS = ("noise", "activity", "jolts")
N_VIEWS, WINDOW = 4, 9
TRAINED_TR_S, TRAINED_DURATION_S = (0.5, 4.0), (180.0, 1200.0)
_STEP_S = 1.5
_USUAL_DURATION_S = 450.0
_DEACTIVATION_COST = 1.5  # in log odds: most responses to spikes are positive
_BATCH = 32  # courses whose layers fit in the cache


@dataclass(frozen=True, eq=False)
class SpikeNetwork:
    """`weights` is as `forward` takes it."""

    weights: dict[str, Array]

    def log_odds(self, courses: Array, tr_s: float) -> Array:
        """The log odds of upward spikes: a row for each course, and a column for each rival."""
        return self._apply(views(courses, tr_s), tr_s)

    def either_way(self, courses: Array, tr_s: float) -> tuple[Array, Array]:
        """The log odds in the likelier direction, and that direction: +1 up or -1 down."""
        seen = views(courses, tr_s)
        up, down = self._apply(seen, tr_s), self._apply(-seen, tr_s) - _DEACTIVATION_COST
        raised = overall(up) >= overall(down)
        return np.where(raised[:, None], up, down), np.where(raised, 1, -1)

    def _apply(self, seen: Array, tr_s: float) -> Array:
        batches = (seen[start : start + _BATCH] for start in range(0, len(seen), _BATCH))
        return np.concatenate([forward(self.weights, batch, tr_s) for batch in batches])

    def save(self, path: Path) -> None:
        np.savez(path, allow_pickle=False, format_version=FORMAT_VERSION, **self.weights)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as arrays:
            check_format(path, arrays["format_version"], FORMAT_VERSION)
            return cls({name: arrays[name] for name in arrays if name != "format_version"})


def overall(log_odds: Array) -> Array:
    """Against all rivals together."""
    return -np.logaddexp.reduce(-log_odds, axis=-1)


def views(courses: Array, tr_s: float) -> Array:
    """Each column as it is, whitened, and matched to a quick and a slow response.

    The result has shape (n_courses, n_steps, N_VIEWS), at one rate whatever the TR.
    """
    rows = tapered(courses, tr_s).T.astype(np.float32)
    n_volumes = rows.shape[1]
    length = fft.next_fast_len(n_volumes + int(40 / tr_s), real=True)

    def spectra(series: Array) -> Array:
        return fft.rfft(series.astype(np.float32), length)

    plain = spectra(rows)
    correlations = fft.irfft(abs(plain) ** 2, length)[:, :n_volumes].T / n_volumes
    whitened = plain * spectra(whitening_taps(correlations, tr_s, floor=0.003).T)
    weighted = plain * abs(spectra(whitening_taps(correlations, tr_s).T)) ** 2
    responses = (sampled_response(tr_s, peak_s) for peak_s in (4.0, 6.5))
    filtered = np.stack([plain, whitened, *(weighted * spectra(h).conj() for h in responses)], 1)
    n_steps = round(length * tr_s / _STEP_S)
    seen = fft.irfft(filtered, n_steps)[..., : max(round(n_volumes * n_steps / length), 1)]
    return (seen / (seen.std(axis=-1, keepdims=True) + 1e-20)).transpose(0, 2, 1)


def forward(weights: dict[str, Any], seen: Array, tr_s: float, xp: Any = np) -> Any:
    """Three convolutions, pooling over time, and three dense layers.

    `xp` is numpy, or a stand-in that differentiates. Each layer's bias depends on the TR and the
    duration. Half of the output grows with the duration, as evidence does.
    """
    duration_s = seen.shape[1] * _STEP_S
    pace = np.clip(tr_s, *TRAINED_TR_S) / _STEP_S
    length = np.clip(duration_s, *TRAINED_DURATION_S) / _USUAL_DURATION_S
    context = np.array([1, np.log(pace), np.log(length)], np.float32)

    def linear(name: str, inputs: Any) -> Any:
        return xp.dot(inputs, weights[name]) + xp.dot(context, weights[f"{name}_bias"])

    def rectified(name: str, inputs: Any) -> Any:
        outputs = linear(name, inputs)
        return outputs * (outputs > 0)

    padded = np.pad(seen, [(0, 0), (WINDOW, WINDOW), (0, 0)])  # which also parts the courses
    windows = sliding_window_view(padded, WINDOW, axis=1)[:, ::2]

    def neighbourhoods(steps: Any) -> Any:
        return xp.concatenate([xp.roll(steps, 1, 0), steps, xp.roll(steps, -1, 0)], axis=1)

    steps = rectified("first", windows.reshape(-1, N_VIEWS * WINDOW))
    steps = rectified("second", neighbourhoods(steps))
    steps = steps + rectified("third", neighbourhoods(steps))
    steps = xp.reshape(steps, (*windows.shape[:2], -1))
    steps = steps * np.pad(np.ones(windows.shape[1] - 4, np.float32), 2)[:, None]
    is_highest = steps == xp.max(steps, 1, keepdims=True)  # the slope of max itself is float64
    highest = xp.sum(steps * is_highest, 1) / np.maximum(is_highest.sum(1, np.float32), 1)
    pooled = xp.concatenate([xp.sum(steps, 1) * (6 / seen.shape[1]), highest / 2], axis=1)
    summary = rectified("fifth", rectified("fourth", pooled))
    return linear("level", summary) + linear("rate", summary) * (duration_s / _USUAL_DURATION_S)
