"""Real component time courses with human labels (Liu et al. 2019; OpenNeuro ds001769)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neurofoci.errors import MissingInputError
from neurofoci.imaging.grid import Array

TRAINING_SUBJECTS = ("01", "02", "04", "05", "09", "10", "15")
RESERVED_SUBJECTS = ("16", "18", "19")
_TR_S = 2.0


@dataclass(frozen=True, eq=False)
class LabelledRun:
    """`mixing` has a column per component, and `labels` a name such as "Veins" for each."""

    subject: str
    mixing: Array
    labels: Array
    tr_s: float

    @property
    def is_noise(self) -> Array:
        return ~np.isin(self.labels, ["Known Signal", "Unknown Signal"])


def read_labelled_runs(folder: Path, subjects: tuple[str, ...]) -> list[LabelledRun]:
    """Every decomposition in `folder/sub-*.npz`, whose keys end in `_mixing` and `_labels`."""
    runs = []
    for subject in subjects:
        if not (path := folder / f"sub-{subject}.npz").is_file():
            raise MissingInputError(f"{path}: it is absent. Give the folder that holds ic-labels.")
        with np.load(path) as arrays:
            for name in (key.removesuffix("_mixing") for key in arrays if key.endswith("_mixing")):
                mixing = arrays[f"{name}_mixing"].astype(float)
                runs.append(LabelledRun(subject, mixing, arrays[f"{name}_labels"], _TR_S))
    return runs
