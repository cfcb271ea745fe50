"""Covariates as numbers, and their removal by least squares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from neurofoci.errors import InputError, UsageError
from neurofoci.imaging.grid import Array
from neurofoci.regions.matrix import Matrix, write_matrix
from neurofoci.regions.nuisance import SITE, role_of

MAX_EXPLAINED = 0.7
_MIN_DEGREES_OF_FREEDOM = 4


@dataclass(frozen=True)
class Encoding:
    """For each covariate its mean if it is numeric, or else its levels."""

    terms: Mapping[str, float | Sequence[str]]

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self:
        numeric = table.select_dtypes("number")
        return cls(
            {
                name: float(column.mean()) if name in numeric else sorted(set(column))
                for name, column in table.items()
            }
        )

    @property
    def n_columns(self) -> int:
        return sum(1 if isinstance(term, float) else len(term) for term in self.terms.values())

    def columns(self, table: pd.DataFrame) -> Array:
        """A row per person: centred numbers, and an indicator of every level.

        `CovariateFit` makes the effects of a covariate's levels sum to zero. So a person from a
        new site, who has no indicator, is taken to come from the average site.
        """
        columns = [np.empty((len(table), 0))]
        for name, term in self.terms.items():
            if name not in table:
                raise InputError(f"The model needs each person's {name}. Add that column.")
            values = table[name]
            if isinstance(term, float):
                unknown, known = values[pd.to_numeric(values, "coerce").isna()], "numbers"
            else:
                unknown, known = values[~values.isin(term)], ", ".join(term)
            if len(unknown) and (isinstance(term, float) or role_of(name) != SITE):
                raise InputError(
                    f"{unknown.index[0]}: {name} is {unknown.iloc[0]}, but the model only knows "
                    f"{known}. Correct it, or train a model without this covariate."
                )
            if isinstance(term, float):
                columns.append(values.to_numpy(float) - term)
            else:
                columns.extend((values == level).to_numpy(float) for level in term)
        return np.column_stack(columns)


class CovariateFit:
    """The least-squares fit of an intercept and covariates on some `rows`, applied to everyone.

    Attributes
    ----------
    basis : (people, rank), orthonormal on `rows` and zero elsewhere.
    extended : the same combinations of the covariates, for everyone.
    """

    def __init__(self, covariates: Array, rows: Array | slice = slice(None)) -> None:
        mean, spread = covariates[rows].mean(axis=0), np.ptp(covariates[rows], axis=0)
        gain = np.divide(1, spread, out=np.zeros_like(mean), where=spread > 0)
        standardise = np.diag([1, *gain])
        standardise[0, 1:] = -mean * gain
        design = with_intercept(covariates) @ standardise
        _, singular, axes = np.linalg.svd(design[rows], full_matrices=False)
        kept = singular > 1e-7 * singular[0]
        self._to_basis = standardise @ (axes[kept].T / singular[kept])
        self.extended = design @ (axes[kept].T / singular[kept])
        self.rank = int(kept.sum())
        self.basis = np.zeros_like(self.extended)
        self.basis[rows] = self.extended[rows]

    def residuals(self, values: Array) -> Array:
        """`values`, whose last axis runs over people, less their fit."""
        return values - self.fitted(values)

    def fitted(self, values: Array) -> Array:
        dtype = np.result_type(values, np.float32)
        return (values @ self.basis.astype(dtype)) @ self.extended.T.astype(dtype)

    def removed_from(self, matrix: Matrix) -> Matrix:
        return matrix.centred().through(lambda block, _: self.residuals(block))

    def coefficients(self, values: Array) -> Array:
        """The fit's intercept and slopes, along the last axis."""
        return values @ self.basis @ self._to_basis.T


def with_intercept(covariates: Array) -> Array:
    return np.column_stack([np.ones(len(covariates)), covariates])


def residualise_file(source: str | Path, target: Path, covariates: Array, n_jobs: int = 1) -> Array:
    """Write a .npy matrix's residuals in Fortran order. Returns each voxel's coefficients."""
    fit, matrix = CovariateFit(covariates), Matrix.open(source)
    if matrix.n_people != len(covariates):
        raise InputError(
            f"{source}: it has {matrix.n_people} rows. Give one for "
            f"each of {len(covariates)} people."
        )
    coefficients = matrix.stack(lambda block: fit.coefficients(block).T, n_jobs=n_jobs).T
    if not np.isfinite(coefficients).all():
        raise InputError(f"{source}: it holds NaN or infinite values. Leave those voxels out.")
    blocks = fit.removed_from(matrix).map(lambda block: block, n_jobs=n_jobs)
    write_matrix(target, (matrix.n_people, matrix.n_voxels), blocks, by_voxel=True)
    return coefficients


def follows(trait: Array, values: Array) -> bool:
    """Whether a yes-or-no trait goes with the outcome more than chance allows (χ², p < 0.05)."""
    mixed = trait.any() and not trait.all()
    return bool(mixed and len(trait) * np.corrcoef(trait, values)[0, 1] ** 2 > 3.84)


def count_by_group(trait: Array, values: Array) -> str:
    if values.dtype != bool:
        return f"{trait.sum()} of {len(trait)} people"
    return (
        f"{trait[values].sum()} of {values.sum()} patients and {trait[~values].sum()} of "
        f"{(~values).sum()} others"
    )


def association(trait: pd.Series, values: Array, covariates: Array) -> float:
    """The p-value of the F test that a trait, numeric or not, goes with `values`."""
    terms = Encoding.of(trait.to_frame()).columns(trait.to_frame())
    without, both = CovariateFit(covariates), CovariateFit(np.hstack([covariates, terms]))
    before, after = (np.square(fit.residuals(1.0 * values)).sum() for fit in (without, both))
    added, left = both.rank - without.rank, len(values) - both.rank
    if not (added and left) or before < 1e-12:
        return 1.0
    return float(
        special.fdtrc(added, left, max(before - after, 0) / added / max(after / left, 1e-12))
    )


def check_covariates(table: pd.DataFrame, values: Array, what: str = "group") -> None:
    """Refuse covariates that leave too little of the outcome, or too few people."""
    names, n_people = list(table.columns), len(table)

    def fit(subset: list[str]) -> CovariateFit:
        return CovariateFit(Encoding.of(table[subset]).columns(table))

    def explained(subset: list[str]) -> float:
        """Adjusted R², since many sites explain much by chance alone."""
        left = fit(subset).residuals(1.0 * values).var() / values.var()
        return float(1 - left * (n_people - 1) / (n_people - fit(subset).rank))

    if (n_terms := fit(names).rank - 1) and n_people - n_terms - 1 < max(
        _MIN_DEGREES_OF_FREEDOM, n_people / 2
    ):
        raise UsageError(
            f"The covariates {', '.join(names)} make {n_terms} terms, too many for {n_people} "
            "people. Name fewer with --covariates, or use --covariates none."
        )
    if (share := explained(names)) > MAX_EXPLAINED:
        kept = sorted(names, key=lambda name: explained([name]))
        while explained(kept) > MAX_EXPLAINED:
            kept.pop()
        culprits = [name for name in names if name not in kept]
        raise UsageError(
            f"The covariates nearly determine the {what}: with {' and '.join(culprits)}, they "
            f"explain {share:.0%} of its variance (the limit is {MAX_EXPLAINED:.0%}), so their "
            f"effect cannot be told from that of the {what}. If that effect is the question, use "
            f"--covariates {' '.join(n for n in names if n in kept) or 'none'}; otherwise compare "
            "people who overlap more."
        )
