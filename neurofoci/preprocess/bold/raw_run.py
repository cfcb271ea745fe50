"""The volumes of a raw BOLD run, and which of them show no head."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from neurofoci.confounds import count_unsteady
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid
from neurofoci.imaging.nifti import read_frames, read_header
from neurofoci.preprocess.bold.echoes import check_echoes, echo_weights
from neurofoci.preprocess.bold.slice_timing import at_middle_time, slice_times
from neurofoci.preprocess.raw_images import nan_as_zero, read_volumes

# In the studyforrest run, a volume moved by 20 mm still correlates with the others by over 0.7.
_LEAST_CORRELATION = 0.5
_LEAST_CONTRAST = 0.05  # the SD over the mean; a head in air has about 1
_LEVELS = 0.3, 8  # of the usual contrast; the first volume of a fast run can be 3 times as bright


@dataclass(frozen=True, eq=False)
class Run:
    """All volumes of a run. The first `n_dummy` are not steady, and the `blank` show no head.

    See `timing.slice_times` for the times.
    """

    frames: Sequence[Array]
    grid: Grid
    tr_s: float
    n_dummy: int = 0
    slice_times_s: Array | None = None
    blank: Sequence[int] = ()

    @cached_property
    def without_gaps(self) -> list[Array]:
        """The volumes, with the nearest sound one in place of each blank one."""
        sound = np.setdiff1d(np.arange(len(self.frames)), self.blank)
        return [self.frames[sound[abs(sound - i).argmin()]] for i in range(len(self.frames))]

    def timed(self, index: int) -> Array:
        """One volume, corrected for slice timing without the help of unsteady or blank ones."""
        if self.slice_times_s is None or index < self.n_dummy or index in self.blank:
            return self.frames[index]
        steady = self.without_gaps[self.n_dummy :]
        return at_middle_time(steady, index - self.n_dummy, self.slice_times_s, self.tr_s)


def find_blank(frames: Sequence[Array]) -> list[int]:
    """The volumes that hold zeros, noise or garbage where the others show a head."""
    samples = np.array([frame[::3, ::3, ::2].ravel() for frame in frames], float)
    means, contrasts = samples.mean(axis=1), samples.std(axis=1)
    patterns = (samples - means[:, None]) / np.maximum(contrasts, 1e-30)[:, None]
    common = patterns.mean(axis=0)
    alike = patterns @ common / len(common) > _LEAST_CORRELATION * common.std()
    alike &= contrasts > _LEAST_CONTRAST * np.abs(means)
    if not alike.any():
        return []  # no volume shows a head, and the registration will say so
    levels = contrasts / np.median(contrasts[alike])
    return np.flatnonzero(~alike | (levels < _LEVELS[0]) | (levels > _LEVELS[1])).tolist()


def read_run(
    paths: Sequence[str | Path],
    metadata: Mapping[str, Any],
    echo_times: Sequence[float] = (),
    n_dummy: int | None = None,
) -> Run:
    """A BOLD run from its file or its echoes. `n_dummy` overrides the count of unsteady volumes."""
    header = read_header(paths[0])
    times_s = slice_times(paths[0], metadata, header.grid)
    if n_dummy and n_dummy >= header.n_volumes:
        raise InputError(
            f"{paths[0]}: it has only {header.n_volumes} volumes. Lower --dummy-scans."
        )
    frames = _read_echoes(paths, echo_times) if len(paths) > 1 else read_volumes(paths[0])
    blank = find_blank(frames)
    if n_dummy is None:
        levels = np.array([[frame.mean(dtype=float)] for frame in frames])
        levels[blank] = np.median(np.delete(levels, blank))
        n_dummy = count_unsteady(levels)
    if set(range(n_dummy, len(frames))) <= set(blank):
        raise InputError(
            f"{paths[0]}: no volume after the first {n_dummy} shows a head. Convert it again from "
            "the scanner's files."
        )
    return Run(frames, header.grid, metadata["RepetitionTime"], n_dummy, times_s, blank)


def _read_echoes(paths: Sequence[str | Path], echo_times: Sequence[float]) -> list[Array]:
    """The combined series of a multi-echo run. Only it is ever held whole."""
    check_echoes(paths)
    first = read_header(paths[0])
    means = [np.mean(read_volumes(path, range(0, first.n_volumes, 10)), axis=0) for path in paths]
    weights = echo_weights(means, echo_times, first.grid)
    volumes = zip(*map(read_frames, paths), strict=True)
    return [(weights * nan_as_zero(np.array(echoes))).sum(axis=0) for echoes in volumes]
