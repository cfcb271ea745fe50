"""On a real SLURM, which check-slurm.sh starts."""

import os
import re
import signal
import time

import pandas as pd
import pytest

from tests.platforms.running import (
    CONTRAST,
    CONTROLS,
    IMAGE,
    REPOSITORY,
    contents,
    finish,
    results,
    run,
    start,
)
from tests.trees import write

pytestmark = pytest.mark.skipif(
    not os.environ.get("NEUROFOCI_SLURM"), reason="needs SLURM: run tests/platforms/check-slurm.sh"
)
PERMUTED = (*CONTRAST, "--permutations", "12")


def queue():
    return run("squeue", "--me", "--noheader", "--format=%i").split()


def wait_until(condition):
    deadline = time.monotonic() + 600
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.5)


def submit(folder, *arguments):
    """Each job's log by the name of its script, once all have succeeded."""
    text = run(REPOSITORY / "singularity/submit.sh", *arguments, cwd=folder)
    wait_until(lambda: not queue())
    logs = {}
    for name, job_id in re.findall(r"(\w+): job (\d+)", text):
        logs[name] = [path.read_text() for path in folder.glob(f"neurofoci-{name}-*.log")]
        states = re.findall(r"JobState=(\w+)", run("scontrol", "show", "job", job_id))
        assert set(states) == {"COMPLETED"}, logs
    return logs


def plugin_file(folder, **arguments):
    return write(folder / "slurm.yml", {"plugin": "SLURM", "plugin_args": arguments})


def test_an_array_over_participants_then_the_group(runs, tmp_path):
    truth = ["--truth", runs / "derivatives/truth"]
    logs = submit(tmp_path, IMAGE, runs, "out", "--", *truth)
    assert len(logs["participant"]) == 2
    assert all("_focus: " in log for log in logs["participant"])
    assert "_focus: " not in logs["group"][0]
    run("apptainer", "run", "--cleanenv", IMAGE, runs, tmp_path / "local", "group", *truth)
    assert contents(tmp_path / "out") == contents(tmp_path / "local")


def test_an_array_of_permutations_then_the_group(cohort, tmp_path):
    logs = submit(tmp_path, "--group-only", "--shards", "3", IMAGE, cohort, "out", *PERMUTED)
    assert [": permutations, 0 of 4" in log for log in logs["permutations"]] == [True] * 3
    assert ": permutations, " not in logs["group"][0]
    run("apptainer", "run", "--cleanenv", IMAGE, cohort, tmp_path / "local", "group", *PERMUTED)
    assert results(tmp_path / "out") == results(tmp_path / "local")


def test_a_group_job_learns_norms_and_an_array_uses_them(clinic, tmp_path):
    submit(tmp_path, "--group-only", IMAGE, clinic, "learned", *CONTROLS)
    (norms,) = tmp_path.glob("learned/group/*_norms.npz")
    options = "--norms", norms, "--participant-label", "001", "002"
    logs = submit(tmp_path, IMAGE, clinic, "out", *options)
    assert len(logs["participant"]) == 2
    run("apptainer", "run", "--cleanenv", IMAGE, clinic, tmp_path / "local", "group", *options)
    assert contents(tmp_path / "out") == contents(tmp_path / "local")


def test_the_plugin_runs_regions_without_a_work_folder(cohort, local_regions, tmp_path):
    out = tmp_path / "my results"
    run("neurofoci", cohort, out, "group", *CONTRAST, "--use-plugin", plugin_file(tmp_path))
    assert contents(out) == contents(local_regions)


def run_measured(folder, dataset, *options):
    """Each job's name, CPUs, memory asked for and memory used, in MB."""
    usage = folder / "usage"
    columns = "$SLURM_JOB_NAME $SLURM_CPUS_PER_TASK $SLURM_MEM_PER_NODE %M"
    template = f'#!/bin/bash\n/usr/bin/time -ao {usage} -f "{columns}" \\'
    plugin = plugin_file(folder, template=template)
    run("neurofoci", dataset, folder / "out", *options, "--use-plugin", plugin)
    jobs = pd.read_csv(usage, sep=" ", names=["name", "cpus", "asked_mb", "used_mb"])
    return jobs.assign(used_mb=jobs["used_mb"] / 1024)


def test_the_plugin_runs_focus_with_the_threads_asked_for(runs, local_focus, tmp_path):
    jobs = run_measured(tmp_path, runs, "participant", "--omp-nthreads", "2", "-w", tmp_path / "w")
    assert contents(tmp_path / "out") == contents(local_focus)
    assert set(jobs["cpus"]) == {2}


def test_the_plugin_runs_deviations(clinic, tmp_path):
    jobs = run_measured(tmp_path, clinic, "group", *CONTROLS)
    run("neurofoci", clinic, tmp_path / "local", "group", *CONTROLS)
    assert results(tmp_path / "out") == results(tmp_path / "local")
    assert (jobs["used_mb"] < jobs["asked_mb"]).all(), jobs.to_string()


@pytest.mark.parametrize(
    ("dataset", "options"),
    [
        ("ixi-gm", "group --group-column age_group --contrast old:young --covariates sex"),
        ("studyforrest-raw", "participant"),
    ],
)
def test_no_step_uses_more_memory_than_it_asks_for(real_data, tmp_path, dataset, options):
    jobs = run_measured(tmp_path, real_data / dataset, *options.split())
    assert (jobs["used_mb"] < jobs["asked_mb"]).all(), jobs.to_string()


def test_a_refused_job_gives_slurms_reason(cohort, tmp_path):
    plugin = plugin_file(tmp_path, sbatch_args="--partition=absent", max_tries=0)
    command = ["neurofoci", cohort, tmp_path / "out", "group", *CONTRAST, "--use-plugin", plugin]
    assert "invalid partition" in run(*command, code=64)


def test_bad_input_on_a_node_is_reported_as_such(cohort, tmp_path):
    plugin, mask = plugin_file(tmp_path), write(tmp_path / "mask.nii.gz", "no image")
    options = [*CONTRAST, "--use-plugin", plugin, "--analysis-mask", mask]
    text = run("neurofoci", cohort, tmp_path / "out", "group", *options, code=65)
    assert str(mask) in text
    assert "Traceback" not in text


def test_a_cancelled_job_does_not_leave_an_earlier_result_in_its_place(cohort, tmp_path):
    command = ["neurofoci", cohort, tmp_path / "out", "group", *CONTRAST, "-w", tmp_path / "work"]
    run(*command)
    before = results(tmp_path / "out")
    plugin = plugin_file(tmp_path, sbatch_args="--hold", job_finished_timeout=1)
    process = start(*command, "--alpha", "0.2", "--use-plugin", plugin)
    wait_until(lambda: run("scancel", "--me") or process.poll() is not None)
    assert "ended without a result" in finish(process, 1)
    assert results(tmp_path / "out") == before


def test_stopping_the_run_cancels_its_jobs(cohort, tmp_path):
    plugin = plugin_file(tmp_path, sbatch_args="--hold")
    process = start("neurofoci", cohort, tmp_path / "o", "group", *CONTRAST, "--use-plugin", plugin)
    wait_until(queue)
    time.sleep(1)
    process.send_signal(signal.SIGTERM)
    finish(process, 130)
    assert not queue()
