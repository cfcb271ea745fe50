"""Whether a trait of the people or their images goes with the outcome."""

import numpy as np
import pandas as pd
from scipy import special

from neurofoci.cohort.covariates.encoding import linear_columns
from neurofoci.cohort.covariates.regression import CovariateFit
from neurofoci.imaging.grid import Array

_CHI_SQUARED_5_PERCENT = 3.84


def follows(trait: Array, values: Array) -> bool:
    """Whether a yes-or-no trait goes with the outcome more than chance allows (χ², p < 0.05)."""
    if trait.all() or not trait.any():
        return False
    return bool(len(trait) * np.corrcoef(trait, values)[0, 1] ** 2 > _CHI_SQUARED_5_PERCENT)


def count_by_group(trait: Array, values: Array) -> str:
    if values.dtype != bool:
        return f"{trait.sum()} of {len(trait)} people"
    return (
        f"{trait[values].sum()} of {values.sum()} patients and {trait[~values].sum()} of "
        f"{(~values).sum()} others"
    )


def association(trait: pd.Series, values: Array, covariates: Array | None = None) -> float:
    """The p-value of the F test that a trait, numeric or not, goes with `values`."""
    given = np.empty((len(values), 0)) if covariates is None else covariates
    without = CovariateFit(given)
    both = CovariateFit(np.hstack([given, linear_columns(trait)]))
    before = np.square(without.residuals(1.0 * values)).sum()
    after = np.square(both.residuals(1.0 * values)).sum()
    n_added, n_left = both.rank - without.rank, len(values) - both.rank
    if not (n_added and n_left) or before < 1e-12:
        return 1.0
    f_ratio = max(before - after, 0) / n_added / max(after / n_left, 1e-12)
    return float(special.fdtrc(n_added, n_left, f_ratio))
