"""Each analysis in a running process: as Nipype interfaces, and as its estimator.

Each function imports its own libraries, which would otherwise count in the caller's memory.
"""

from pathlib import Path

from benchmarks.common.measuring import Cost, run_function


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


def regions_estimator(bids: Path) -> Cost:
    import pandas as pd

    from neurofoci import Regions

    people = pd.read_csv(bids / "participants.tsv", sep="\t")
    imgs = [next(bids.glob(f"{person}/anat/*.nii.gz")) for person in people["participant_id"]]
    covariates = people[["age", "sex", "site"]]
    return run_function(lambda: Regions().fit(imgs, people["group"] == "AD", covariates))[0]


def focus_estimator(bids: Path) -> Cost:
    from neurofoci import Focus

    bold, mask = (next(bids.rglob(name)) for name in ("*_bold.nii.gz", "*brain_mask.nii.gz"))
    return run_function(lambda: Focus(mask_img=mask).fit(bold))[0]
