"""A trained classifier of components: one curve per feature, summed, against a threshold."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from neurofoci import migrations
from neurofoci.errors import InputError
from neurofoci.focus.features import FEATURES
from neurofoci.focus.networks import SHIPPED
from neurofoci.imaging.grid import Array
from neurofoci.tables import read_json

FOCUS_MODELS = ("default", "thesis")
ARTEFACT_FILTER = "artefacts.json"
MAX_KNOTS = 100


@dataclass(frozen=True)
class Curve:
    """What a feature adds to the score: linear between knots, and level beyond them.

    It is 0 for the typical member of the class sought.
    """

    knots: list[float]
    values: list[float]

    def at(self, inputs: Array) -> Array:
        """A feature that is not measured, as at a TR outside its range, adds the least it can."""
        known = np.interp(inputs, self.knots, self.values)
        return np.where(np.isnan(inputs), min(self.values), known)


@dataclass(frozen=True)
class Model:
    """With `relative`, each feature is first scaled from 0 to 1 over the run's components."""

    name: str
    trained_on: str
    curves: dict[str, Curve]
    intercept: float
    threshold: float
    relative: bool = False

    def contributions(self, features: pd.DataFrame) -> pd.DataFrame:
        """What each feature adds to the score of each component of one run."""
        inputs = model_inputs(features, list(self.curves), self.relative)
        parts = {name: curve.at(inputs[name].to_numpy()) for name, curve in self.curves.items()}
        return pd.DataFrame(parts, features.index)

    def score(self, features: pd.DataFrame) -> pd.Series:
        return self.contributions(features).sum(axis=1) + self.intercept

    def as_json(self) -> dict[str, Any]:
        version = migrations.FOCUS_MODEL_VERSION
        return {"format_version": version, "kind": "components", **asdict(self)}

    @classmethod
    def load(cls, path: str | Path) -> Self:
        content = migrations.focus_model(read_json(path), path)
        try:
            if content["kind"] != "components":
                raise ValueError("it has another kind")
            curves = {name: _curve(name, curve) for name, curve in content["curves"].items()}
            if not curves or not np.isfinite([content["intercept"], content["threshold"]]).all():
                raise ValueError("it needs curves, and a finite intercept and threshold")
            return cls(
                str(content["name"]),
                str(content["trained_on"]),
                curves,
                float(content["intercept"]),
                float(content["threshold"]),
                bool(content["relative"]),
            )
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"{path}: not a focus model that this version can read ({cause}). Make one with "
                "`neurofoci-tools train`."
            ) from error


def model_path(name_or_path: str | Path) -> Path:
    """The file of a shipped focus model, or else the path itself."""
    return SHIPPED / f"{name_or_path}.json" if name_or_path in FOCUS_MODELS else Path(name_or_path)


def model_inputs(features: pd.DataFrame, names: list[str], relative: bool) -> pd.DataFrame:
    inputs = features[names].astype(float)
    return (inputs - inputs.min()) / (inputs.max() - inputs.min() + 1e-12) if relative else inputs


def _curve(name: str, content: dict[str, Any]) -> Curve:
    if name not in FEATURES:
        raise ValueError(f"there is no feature {name}")
    knots, values = points = np.array([content["knots"], content["values"]], float)
    if knots.ndim != 1 or not 0 < len(knots) <= MAX_KNOTS:
        raise ValueError(f"the curve of {name} needs from 1 to {MAX_KNOTS} knots")
    if not np.isfinite(points).all() or (np.diff(knots) <= 0).any():
        raise ValueError(f"the curve of {name} needs finite values at rising knots")
    return Curve(knots.tolist(), values.tolist())
