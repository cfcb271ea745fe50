"""What the table of people and the options already rule out, before any image is read."""

import numpy as np
import pandas as pd

from bids_app.inputs.tracers import tracer_of, units_of
from bids_app.options.settings import Settings
from bids_app.regions.comparison import JOINT, Comparison
from neurofoci.errors import InputError, UsageError
from neurofoci.kinds import kind_named
from neurofoci.regions.building import Sample
from neurofoci.regions.covariates import count_by_group, follows
from neurofoci.regions.scaling import choose_scaling
from neurofoci.regions.stages import check_procedure
from neurofoci.regions.validation import check_folds, make_folds


def scaling_inputs(comparison: Comparison, settings: Settings) -> dict[str, str]:
    """What decides the scaling, by the names of the inputs of BuildMatrix."""
    is_pet, options = kind_named(comparison.modality).has_tracer, settings.regions
    return {
        "scaling": options.scaling,
        "reference_region": (is_pet and options.reference_region) or "",
        "tracer": tracer_of(comparison.scans[0]) if is_pet else "",
        "units": units_of(comparison.scans),
    }


def check_comparison(comparison: Comparison, settings: Settings) -> None:
    members, options = comparison.members, settings.regions
    if options.permutation_shard and options.permutation_shard[1] > options.permutations:
        raise UsageError("--permutation-shard I/N needs --permutations of at least N.")
    check_procedure(options.procedure, not comparison.outcome_column, options.joint)
    units = (
        {"cv_group": [member.cv_group for member in members]} if settings.study.cv_groups else {}
    )
    try:
        design = Sample(pd.DataFrame(units), comparison.covariates, comparison.outcome).design(
            comparison.excluded
        )
        if units:
            check_folds(design, make_folds(design, settings.analysis.seed))
        if comparison.modality != JOINT:
            _check_anatomies(comparison)
            choose_scaling(
                kind_named(comparison.modality), *scaling_inputs(comparison, settings).values()
            )
    except InputError as error:
        raise type(error)(f"{comparison.title}: {error}") from error


def _check_anatomies(comparison: Comparison) -> None:
    """Raw PET is registered less closely without a T1w, so that must not go with the outcome."""
    scans, values = [member.scan for member in comparison.members], comparison.outcome.values
    alone = np.array([scan.kind.has_tracer and not (scan.space or scan.t1w) for scan in scans])
    if follows(alone, values):
        raise InputError(
            f"{count_by_group(alone, values)} have no T1w. Their coarser registration would look "
            "like an effect. Add the T1w scans, or register everyone without one: give "
            '--bids-filter-file with {"t1w": {"acquisition": "none"}}.'
        )
