"""The reference for FDG: the tissue that the disease spares.

A disease such as Alzheimer's lowers most of the cortex. Scaled to the bulk of the brain, what it
spares then seems to rise. No one region is safe from every disease, so several must agree.
"""

from collections.abc import Sequence

import numpy as np

from neurofoci.cohort.matrix import Matrix
from neurofoci.cohort.outcome import TwoGroups, means_controls
from neurofoci.cohort.records import CohortPart
from neurofoci.cohort.safeguards import Contrast
from neurofoci.regions.design import Design

_N_AGREEING = 3
_CLEAR_RISE_T = 1.5
_OWN_RISE = 0.06  # so far above the third system, one has a rise of its own


def spared_systems(part: CohortPart, design: Design) -> tuple[str, ...]:
    """The three systems that fall least; or none, unless three rise against the bulk of the
    brain."""
    if len(part.systems) <= _N_AGREEING:
        return ()
    names = np.array(list(part.systems))
    contrast = Contrast.of(design.outcome, design.covariates)
    changes, t = contrast.change(np.array(list(part.systems.values())))
    if isinstance(design.outcome, TwoGroups):
        towards_disease = -1 if means_controls(design.outcome.patients) else 1
    else:  # a score may rise or fall with the disease, and most systems tell which
        towards_disease = 1 if np.median(t) > 0 else -1
    changes, t = towards_disease * changes, towards_disease * t
    if np.sum(t > _CLEAR_RISE_T) < _N_AGREEING + (not design.has_groups):
        return ()
    order = np.argsort(-changes)
    plausible = order[changes[order] < changes[order[_N_AGREEING - 1]] + _OWN_RISE]
    return tuple(names[np.sort(plausible[:_N_AGREEING])].tolist())


def rescaled(matrix: Matrix, part: CohortPart, systems: Sequence[str], is_change: bool) -> Matrix:
    """The matrix with each image divided by the geometric mean of these systems."""
    if not systems:
        return matrix
    logs = np.mean([part.systems[name] for name in systems], axis=0).astype(np.float32)
    if not is_change:
        return matrix.times(np.exp(-logs))
    # The reference changes by a few percent at most, so to first order it shifts the difference.
    preparation = part.standard.preparation
    typical = preparation.smoothed(preparation.typical)
    return matrix.through(lambda block, index: block - np.outer(typical[index], logs))
