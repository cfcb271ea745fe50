"""Each analysis in a running process: as Nipype interfaces, and as calls on arrays.

Each function imports its own libraries, which would otherwise count in the caller's memory.
"""

from pathlib import Path

import numpy as np

from benchmarks.measuring import Cost, run_function


def as_interfaces(bids: Path, options: list[str], work: Path) -> Cost:
    """The command's workflow under Nipype's own runner, without reports."""
    from bids_app.cli.parser import parse_settings
    from bids_app.cli.plan import make_plan
    from bids_app.engine.terminal import show_logs
    from bids_app.focus.workflow import focus_job
    from bids_app.regions.workflow import regions_jobs

    show_logs(0)
    plan = make_plan(settings := parse_settings([str(bids), "unused", *options]))
    (job,) = regions_jobs(plan.comparisons, settings) or [focus_job(plan.runs[0], settings)]
    job.workflow.base_dir = str(work)
    return run_function(job.workflow.run)[0]


def regions_on_arrays(work: Path) -> Cost:
    """The stable mask and the cross-validation, from the matrix that `as_interfaces` built."""
    from sklearn.model_selection import cross_val_predict

    from neurofoci.regions.design import Design
    from neurofoci.regions.estimators import CovariateRemover, RegionsClassifier, StabilitySelector

    design = Design.load(next(work.rglob("design.tsv")))
    x = np.hstack([np.load(next(work.rglob("matrix.npy"))), design.covariates], dtype=np.float32)
    y, n = design.labels, design.covariates.shape[1]

    def analyse() -> None:
        StabilitySelector().fit(CovariateRemover(n).fit_transform(x), y, covariates=x[:, -n:])
        cross_val_predict(RegionsClassifier(n_covariates=n), x, y, cv=10)

    return run_function(analyse)[0]


def focus_on_arrays(bids: Path) -> Cost:
    """From the file to the table of features."""
    from neurofoci.focus.decomposition import decompose
    from neurofoci.focus.features import measure
    from neurofoci.focus.maps import z_maps
    from neurofoci.focus.preparation import load_run

    def analyse() -> None:
        run, _ = load_run(next(bids.rglob("*_bold.nii.gz")), 2, next(bids.rglob("*brain_mask.*")))
        measure(run, z_maps(run, decompose(run)[0]))

    return run_function(analyse)[0]
