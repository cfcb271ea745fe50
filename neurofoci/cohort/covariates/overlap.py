"""Whether the covariates leave enough of the people, and of the outcome, to analyse."""

import shlex

import pandas as pd

from neurofoci.cohort.covariates.encoding import Encoding
from neurofoci.cohort.covariates.regression import CovariateFit
from neurofoci.cohort.outcome import Outcome
from neurofoci.cohort.people.roles import INTERVAL
from neurofoci.errors import InputError, UsageError

# Of the outcome's variance, by straight lines and by curves. Groups of one mean age but another
# range of ages are far apart on a curve, and can still be compared where they meet.
MAX_EXPLAINED, _MAX_EXPLAINED_BY_CURVES = 0.7, 0.9
_MIN_DEGREES_OF_FREEDOM = 4


def check_covariates(table: pd.DataFrame, outcome: Outcome | None) -> None:
    names, n_people = list(table.columns), len(table)
    rank = _fit(table).rank
    if rank > 1 and n_people - rank < max(_MIN_DEGREES_OF_FREEDOM, n_people / 2):
        raise UsageError(
            f"The covariates {', '.join(names)} make {rank - 1} terms, too many for {n_people} "
            "people. Name fewer with --covariates, or use --covariates none."
        )
    if outcome is not None and _is_determined(table, outcome):
        raise _too_little_overlap(table, outcome)


def _fit(table: pd.DataFrame, may_bend: bool = True) -> CovariateFit:
    return CovariateFit(Encoding.of(table, may_bend).columns(table))


def _is_determined(table: pd.DataFrame, outcome: Outcome) -> bool:
    by_lines = _explained(table, outcome, may_bend=False)
    return by_lines > MAX_EXPLAINED or _explained(table, outcome) > _MAX_EXPLAINED_BY_CURVES


def _explained(table: pd.DataFrame, outcome: Outcome, may_bend: bool = True) -> float:
    """Adjusted R², since many sites explain much by chance alone."""
    fit, values = _fit(table, may_bend), outcome.bounded()
    left = fit.residuals(values).var() / values.var()
    return float(1 - left * (len(table) - 1) / (len(table) - fit.rank))


def _too_little_overlap(table: pd.DataFrame, outcome: Outcome) -> InputError:
    names, noun = list(table.columns), outcome.noun
    kept = sorted(names, key=lambda name: _explained(table[[name]], outcome))
    while _is_determined(table[kept], outcome):
        kept.pop()
    culprits = [name for name in names if name not in kept]
    if INTERVAL in culprits:
        return InputError(
            f"The time between the visits nearly determines the {noun}. Any step between two "
            "scans, such as a scanner's drift, would then look like an effect. Choose sessions "
            "or people whose intervals overlap."
        )
    others = shlex.join(name for name in names if name in kept and name != INTERVAL)
    return UsageError(
        f"The covariates nearly determine the {noun}: with {' and '.join(culprits)}, they "
        f"explain {_explained(table, outcome):.0%} of its variance, "
        f"so their effect cannot be told from that of the {noun}. If that "
        f"effect is the question, use --covariates {others or 'none'}; otherwise compare people "
        "who overlap more."
    )
