"""The deviations stage of a command: preprocess, learn the norms, assess, and tell the result."""

from collections.abc import Sequence

from bids_app.deviations.cohort_table import cohort_lines, publish_cohort
from bids_app.deviations.files import PEOPLE, assessment_stem
from bids_app.deviations.planning import Assessing
from bids_app.deviations.results import read_assessment
from bids_app.deviations.workflow import (
    Preprocessed,
    assessment_jobs,
    norms_job,
    prepared_controls,
)
from bids_app.engine import terminal
from bids_app.engine.runner import Runner
from bids_app.inputs.scan import Scan
from bids_app.study.preprocessing import to_template


def run_deviations(planned: Sequence[Assessing], runner: Runner) -> None:
    settings, output_dir = runner.settings, runner.settings.output_dir
    for assessing, assessed in assess(planned, runner).items():
        stems = {scan: output_dir / assessment_stem(scan) for scan in assessed}
        results = {scan: read_assessment(output_dir, stem) for scan, stem in stems.items()}
        if settings.analysis_level == "group":
            cohort = publish_cohort(assessing, results, runner)
            terminal.result("\n  ".join(cohort_lines(cohort)))
            terminal.result(f"Results: {cohort.stem}_{PEOPLE}")
            continue
        for result in results.values():
            terminal.result(f"{result.participant_id}, {result.title}: {result.summary}")
        for person, reason in assessing.unassessed.items():
            terminal.note(f"{person} is not assessed: {reason}.")


def assess(planned: Sequence[Assessing], runner: Runner) -> dict[Assessing, list[Scan]]:
    """For each set of norms that is there, the scans whose verdicts are up to date."""
    settings, assessed = runner.settings, {}
    visits = [(scan,) for assessing in planned for scan in assessing.scans]
    done = Preprocessed(*to_template(visits, runner))
    for assessing in planned:
        controls = assessing.controls and prepared_controls(assessing.controls, done, settings)
        if controls and runner.run([norms_job(assessing, controls, settings)]):
            continue
        jobs = assessment_jobs(assessing, controls, done, settings)
        faults = runner.run(jobs.values())
        assessed[assessing] = [scan for scan, job in jobs.items() if job not in faults]
    return assessed
