"""Fitting a model to labelled components."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from neurofoci.focus.fitting.lssvm import leave_one_out_errors, solve
from neurofoci.focus.model import Curve, Model, model_inputs
from neurofoci.imaging.grid import Array

_GAMMAS = np.logspace(-1, 3, 9)
_MAX_REFITS = 30


@dataclass(frozen=True)
class CurveFamily:
    """What a model may learn.

    Attributes
    ----------
    knots : for each feature, the values between which its curve is straight.
    monotone : the knots run from least to most like the class sought, and no curve may fall along
        them. Components that are beyond the margin then drop out of the fit.
    """

    knots: dict[str, tuple[float, ...]]
    monotone: bool = True
    relative: bool = False

    def within(self, runs: list[pd.DataFrame]) -> Self:
        """Without the features that some run lacks, as those of an earlier release do."""
        shared = {name: k for name, k in self.knots.items() if all(name in run for run in runs)}
        return replace(self, knots=shared)


# The knots span the values at which simulated foci and their rivals overlap.
FAMILIES = {
    "thesis": CurveFamily(
        dict.fromkeys(["n_clusters", "asymmetry", "activelet_gini", "sine_gini"], (0, 1)),
        monotone=False,
        relative=True,
    ),
    "default": CurveFamily(
        {
            "spike_odds": (-5, -2, 0, 1, 2, 3, 4, 5, 7, 10),
            "skewness": (0, 0.5, 1, 2),
            "jolt_odds": (-2, 0, 1.5, 3, 5, 8),
            "response_z": (1, 3, 4.5, 7),
            "recurrence": (2, 3, 4),
            "polarity": (-1, 1),
            "abruptness": (15, 5, 1, -2, -6),
            "fast_fraction": (0.5, 0.25, 0.1),
            "noise_rhythm": (6, 2, -2),
            "periodicity": (0.7, 0.45, 0.3),
            "local_evidence": (5, 12, 20, 30, 45, 70, 110),
            "local_evidence_rate": (5, 15, 30, 60),
            "local_match": (0.5, 0.7, 0.85, 0.95),
            "healthy_odds": (2, 1.2, 0.6, 0, -0.5),
            "local_excess": (0, 0.3, 0.6, 1, 1.5),
            "local_prominence": (0, 0.2, 0.4, 0.7, 1, 1.4),
            "local_skewness": (0.2, 0.6, 1, 1.5),
            "local_recurrence": (2, 3, 4),
            "local_purity": (0.5, 0.8, 1),
            "mirror_correlation": (0.7, 0.45, 0.25, 0.1),
            "distant_correlation": (0.8, 0.6, 0.45, 0.3),
            "mirror_value": (25, 14, 6, 4, 3),
            "mirror_ratio": (0.9, 0.6, 0.4, 0.2),
            "core_ml": (0.3, 0.7, 1.5, 3),
            "rival_value": (14, 8, 5.5, 4.5),
            "wide_amplitude": (0.1, 0.2, 0.35, 0.6, 1),
            "extent_ml": (0.5, 1, 2, 4),
            "n_clusters": (6, 2, 1),
            "laterality": (0.3, 0.8, 0.95),
            "focality": (0.3, 0.7, 0.9, 0.98),
            "dipole": (0.7, 0.4, 0.15),
            "elongation": (3, 2, 1.4),
            "flatness": (2.2, 1.6, 1.3),
            "grey_fraction": (0.2, 0.4, 0.6),
            "fluid_fraction": (0.6, 0.35, 0.2),
            "edge_fraction": (0.8, 0.55, 0.35),
        }
    ),
}


def fit_model(
    runs: list[pd.DataFrame], design: CurveFamily, name: str, trained_on: str, bias: float = 1.0
) -> Model:
    """An LS-SVM on ramps between the knots, with the threshold still at 0.

    Each run's table has `target`: 1 for the class sought, -1 for the other, 0 to leave a row out.
    Both classes weigh the same in all, except that `bias` multiplies the other's weight.
    """
    names = list(design.knots)
    inputs = pd.concat([model_inputs(run, names, design.relative) for run in runs])
    targets = np.concatenate([run["target"] for run in runs])
    inputs, targets = inputs[targets != 0], targets[targets != 0]
    ramps = [_ramps(inputs[name].to_numpy(), knots) for name, knots in design.knots.items()]
    n_sought, n_other = np.sum(targets > 0), np.sum(targets < 0)
    weights = np.where(targets > 0, 1.0, bias * n_sought / n_other)
    slopes, intercept = _fit_slopes(np.hstack(ramps), targets, weights, design.monotone)
    curves = {}
    for (feature, knots), columns in zip(design.knots.items(), ramps, strict=True):
        rises, slopes = np.split(slopes, [columns.shape[1]])
        typical = float(np.median(columns[targets > 0] @ rises))
        values, order = np.append(0, np.cumsum(rises)) - typical, np.argsort(knots)
        intercept += typical
        if rises.any():
            curves[feature] = Curve(sorted(map(float, knots)), values[order].round(5).tolist())
    return Model(name, trained_on, curves, round(intercept, 5), 0.0, design.relative)


def stack_runs(runs: list[pd.DataFrame], design: CurveFamily) -> pd.DataFrame:
    """The model's inputs for all runs in one table, with `target`, and `run` as an index."""
    tables = [
        model_inputs(run, list(design.knots), design.relative).assign(target=run["target"], run=n)
        for n, run in enumerate(runs)
    ]
    return pd.concat(tables, ignore_index=True)


def fit_focus_model(
    stacked: pd.DataFrame,
    design: CurveFamily,
    name: str,
    trained_on: str,
    is_null: pd.Series,
    specificity: float,
    bias: float = 1.0,
    lowest: float = 0.0,
) -> Model:
    """Fit a model to a table from `stack_runs`, and set its threshold, never below `lowest`.

    The threshold is a quantile of each run's highest score among the components that are not
    epileptic. `is_null` flags the rows of the runs that count for it.
    """
    model = fit_model([stacked], replace(design, relative=False), name, trained_on, bias)
    null = stacked[is_null]
    highest = model.score(null).where(null["target"] < 0, -np.inf).groupby(null["run"]).max()
    threshold = np.quantile(highest.clip(lower=lowest), specificity, method="higher")
    return replace(model, threshold=float(np.ceil(threshold * 1e5) / 1e5), relative=design.relative)


def _ramps(values: Array, knots: tuple[float, ...]) -> Array:
    return np.nan_to_num(np.clip((values[:, None] - knots[:-1]) / np.diff(knots), 0, 1))


def _fit_slopes(
    ramps: Array, targets: Array, weights: Array, monotone: bool
) -> tuple[Array, float]:
    gamma = min(
        _GAMMAS, key=lambda g: weights @ leave_one_out_errors(ramps, targets, weights, g) ** 2
    )
    allowed, active = np.ones(ramps.shape[1], bool), np.ones(len(targets), bool)
    while True:
        for _ in range(_MAX_REFITS):
            rows = ramps[active] * allowed
            slopes, intercept = solve(rows, targets[active], weights[active], gamma)
            within = targets * (ramps @ slopes + intercept) < 1
            if not monotone or (within == active).all() or not within.any():
                break
            active = within
        if not monotone or slopes.min() >= 0:
            return slopes, intercept
        allowed[slopes.argmin()] = False
