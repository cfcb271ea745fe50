"""What the table of people and the options already rule out, before any image is read."""

import numpy as np

from bids_app.options.settings import Settings
from bids_app.study.comparison import JOINT, Comparison
from bids_app.study.planning import scaling_request
from neurofoci.cohort.acquisition.differences import check_registration_route
from neurofoci.errors import UsageError
from neurofoci.regions.design import design_of
from neurofoci.regions.evaluation.cross_validation import check_folds, make_folds
from neurofoci.regions.stages import check_procedure


def check_comparison(comparison: Comparison, settings: Settings) -> None:
    options = settings.regions
    if options.permutation_shard and options.permutation_shard[1] > options.permutations:
        raise UsageError("--permutation-shard I/N needs --permutations of at least N.")
    check_procedure(options.procedure, not comparison.outcome_column, options.joint)
    with comparison.naming_faults():
        design = design_of(comparison)
        if settings.study.cv_groups:
            check_folds(design, make_folds(design, settings.analysis.seed))
        if comparison.modality != JOINT:
            scans = [member.scan for member in comparison.members]
            lacks_t1w = [scan.kind.has_tracer and not (scan.space or scan.t1w) for scan in scans]
            check_registration_route(np.array(lacks_t1w), comparison.outcome)
            scaling_request(comparison, settings).resolved(scans[0].kind)
