"""When each analysed volume was taken, and whether it counts."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from neurofoci.errors import InputError
from neurofoci.focus.preparation.censoring import outside_long_gaps
from neurofoci.imaging.grid import Array
from neurofoci.tables import parse_number

_MAX_START_S = 600.0


@dataclass(frozen=True, eq=False)
class Timeline:
    """Volume k of the input run was taken at StartTime + k · TR, on the clock of its events.tsv."""

    times_s: Array
    censored: Array
    tr_s: float

    @classmethod
    def of(cls, record: Mapping[str, Any], n_volumes: int) -> Self:
        """From a run's record."""
        volumes, tr_s = record["n_dummy"] + np.arange(n_volumes), record["tr_s"]
        censored = np.isin(volumes, record["censored_volumes"])
        return cls(record["start_time_s"] + volumes * tr_s, censored, tr_s)

    @property
    def searched(self) -> Array:
        return outside_long_gaps(self.censored, self.tr_s)


def stated_start_time(path: object, metadata: Mapping[str, Any]) -> float:
    """A sidecar's StartTime in seconds, or its first VolumeTiming; 0 if it has neither."""
    stated = metadata.get("StartTime", next(iter(np.ravel(metadata.get("VolumeTiming", []))), None))
    seconds = 0.0 if stated in (None, "n/a") else parse_number(str(stated))
    if seconds is None or abs(seconds) > _MAX_START_S:
        raise InputError(
            f"{path}: its StartTime is {stated}. Give the time of the first volume in seconds, in "
            "its JSON sidecar, or remove it."
        )
    return seconds
