"""What the table of people already rules out, before any image is read."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bids_app.options.settings import Settings
from bids_app.regions.comparison import Comparison, Participant
from neurofoci.errors import InputError, UsageError
from neurofoci.imaging.grid import Array
from neurofoci.regions.covariates import check_covariates
from neurofoci.regions.design import Design
from neurofoci.regions.images import follows_groups
from neurofoci.regions.outcome import TwoGroups
from neurofoci.regions.validation import check_folds, make_folds


def check_comparison(comparison: Comparison, settings: Settings) -> None:
    members, options = comparison.members, settings.regions
    if options.permutation_shard and options.permutation_shard[1] > options.permutations:
        raise UsageError("--permutation-shard I/N needs --permutations of at least N.")
    labels = np.array([member.group == comparison.patients for member in members], bool)
    try:
        TwoGroups(labels, comparison.patients, comparison.reference).check()
        check_covariates(pd.DataFrame([member.covariates for member in members]), labels)
        if comparison.kind.has_tracer:
            _check_anatomies(members, labels)
        if settings.study.cv_groups:
            design = Design.of(labels, units=np.array([member.cv_group for member in members]))
            check_folds(design, make_folds(design, settings.analysis.seed))
    except InputError as error:
        title = f"{comparison.patients} against {comparison.reference}, {comparison.modality}"
        raise type(error)(f"{title}: {error}") from error


def _check_anatomies(members: Sequence[Participant], labels: Array) -> None:
    """Raw PET is registered less closely without a T1w, so that must not follow the groups."""
    alone = np.array([not (member.scan.space or member.scan.t1w) for member in members])
    if follows_groups(alone, labels):
        raise InputError(
            f"{alone[labels].sum()} of {labels.sum()} patients and {alone[~labels].sum()} of "
            f"{(~labels).sum()} others have no T1w. Their coarser registration would look like a "
            "group difference. Add the T1w scans, or register everyone without one: give "
            '--bids-filter-file with {"t1w": {"acquisition": "none"}}.'
        )
