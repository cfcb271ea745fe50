"""Covariates as columns of numbers: a curve for age, and an indicator for each level."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from neurofoci.cohort.covariates.extremes import fences
from neurofoci.cohort.people import roles
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array

# The fewest people for each further knot, beyond the two of a straight line.
_PEOPLE_FOR_KNOTS = {
    roles.AGE: (16, 80, 320),
    roles.HEAD_SIZE: (120,),
    roles.LESION_VOLUME: (40,),
}
# The quantiles of the knots, by their number (Harrell, Regression Modeling Strategies, 2015).
_KNOT_QUANTILES = {
    3: (0.1, 0.5, 0.9),
    4: (0.05, 0.35, 0.65, 0.95),
    5: (0.05, 0.275, 0.5, 0.725, 0.95),
}


@dataclass(frozen=True)
class Curve:
    """A numeric covariate: a line, or with `knots` a natural cubic spline.

    Attributes
    ----------
    span : the lowest and the highest value that it was fitted on, if those are known.
    limits : values beyond these count as if they lay on them. None stands for no limit.
    is_volume : its cube root enters, so that a few large ones do not decide the fit.
    """

    mean: float
    knots: tuple[float, ...] = ()
    span: tuple[float, float] | None = None
    limits: tuple[float | None, float | None] = (None, None)
    is_volume: bool = False

    @classmethod
    def of(cls, values: Array, n_knots: int, role: str | None) -> Self:
        span = float(values.min()), float(values.max())
        is_volume = role == roles.LESION_VOLUME
        values = np.cbrt(values) if is_volume else values
        low, high = fences(values, role)
        limits = (low if low > values.min() else None, high if high < values.max() else None)
        bounded = np.clip(values, low, high)
        knots = np.unique(np.quantile(bounded, _KNOT_QUANTILES.get(n_knots, ())))
        if len(knots) < 3 or len(np.unique(bounded)) <= len(knots):
            knots = knots[:0]
        return cls(float(bounded.mean()), tuple(knots.tolist()), span, limits, is_volume)

    @property
    def n_columns(self) -> int:
        return max(1, len(self.knots) - 1)

    def columns(self, values: Array) -> list[Array]:
        """Beyond its outer knots, a natural spline goes on as a straight line."""
        values = np.clip(np.cbrt(values) if self.is_volume else values, *self.limits)
        if not self.knots:
            return [values - self.mean]
        *inner, last = self.knots

        def cubic(knot: float) -> Array:
            cubes = np.maximum(values - knot, 0) ** 3 - np.maximum(values - last, 0) ** 3
            return cubes / (last - knot) / (last - inner[0])

        return [values - self.mean, *(cubic(knot) - cubic(inner[-1]) for knot in inner[:-1])]


@dataclass(frozen=True)
class Levels:
    """A categorical covariate.

    `CovariateFit` makes the effects of its levels sum to zero. So a person from a new site, who
    has no indicator, is taken to come from the average site.
    """

    names: tuple[str, ...]

    @property
    def n_columns(self) -> int:
        return len(self.names)

    def columns(self, values: Array) -> list[Array]:
        return [1.0 * (values == name) for name in self.names]


@dataclass(frozen=True)
class Encoding:
    """Each covariate is one of `curves` or of `levels`. `order` is that of their columns."""

    order: tuple[str, ...]
    curves: dict[str, Curve]
    levels: dict[str, Levels]

    @classmethod
    def of(cls, table: pd.DataFrame, may_bend: bool = True) -> Self:
        """Age, head size and lesion volume bend as far as the number of people can afford."""
        numeric = list(table.select_dtypes("number"))
        n_knots = {
            roles.main_column(numeric, role): 2 + sum(len(table) >= size for size in sizes)
            for role, sizes in _PEOPLE_FOR_KNOTS.items()
        }
        for name in filter(roles.is_birth_year, numeric):
            n_knots[name] = 2 + sum(len(table) >= size for size in _PEOPLE_FOR_KNOTS[roles.AGE])
        if not may_bend:
            n_knots = {}
        curves = {
            name: Curve.of(table[name].to_numpy(float), n_knots.get(name, 2), roles.role_of(name))
            for name in numeric
        }
        categorical = [name for name in table if name not in curves]
        levels = {name: Levels(tuple(sorted(set(table[name])))) for name in categorical}
        return cls(tuple(table), curves, levels)

    @property
    def n_columns(self) -> int:
        terms: Sequence[Curve | Levels] = [*self.curves.values(), *self.levels.values()]
        return sum(term.n_columns for term in terms)

    def columns(self, table: pd.DataFrame) -> Array:
        """A row per person. Messages name people by the table's index."""
        columns = [np.empty((len(table), 0))]
        for name in self.order:
            if name not in table:
                raise InputError(f"The model needs each person's {name}. Add that column.")
            values = table[name]
            if name in self.curves:
                numbers = pd.to_numeric(values, "coerce")
                _refuse_unknown(name, values[numbers.isna()], "numbers")
                columns += self.curves[name].columns(numbers.to_numpy(float))
                continue
            known = self.levels[name].names
            if roles.role_of(name) != roles.SITE:
                _refuse_unknown(name, values[~values.isin(known)], ", ".join(known))
            columns += self.levels[name].columns(values.to_numpy(object))
        return np.column_stack(columns)


def linear_columns(trait: pd.Series) -> Array:
    """One column if the trait is numeric, and else an indicator of each level."""
    if trait.dtype.kind in "iuf":
        return trait.to_numpy(float)[:, None]
    return pd.get_dummies(trait).to_numpy(float)


def _refuse_unknown(name: str, unknown: pd.Series, known: str) -> None:
    if len(unknown):
        raise InputError(
            f"{unknown.index[0]}: {name} is {unknown.iloc[0]}, but the model only knows {known}. "
            "Correct it, or train a model without this covariate."
        )
