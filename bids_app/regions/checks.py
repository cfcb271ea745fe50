"""What the table of people and the options already rule out, before any image is read."""

import pandas as pd

from bids_app.inputs.tracers import tracer_of, units_of
from bids_app.options.settings import Settings
from bids_app.regions.comparison import JOINT, Comparison
from neurofoci.errors import InputError, UsageError
from neurofoci.kinds import kind_named
from neurofoci.regions.building import Sample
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
            choose_scaling(
                kind_named(comparison.modality), *scaling_inputs(comparison, settings).values()
            )
    except InputError as error:
        raise type(error)(f"{comparison.title}: {error}") from error
