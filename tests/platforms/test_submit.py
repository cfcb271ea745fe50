"""The array scripts, with stand-ins for SLURM and Apptainer. test_slurm.py uses the real ones."""

import json
import sys

import pytest

from tests.platforms.running import PATH, REPOSITORY, needs, run
from tests.trees import write

pytestmark = [needs("bash"), pytest.mark.skipif(sys.platform != "linux", reason="for Linux")]
APPTAINER = """
import json, os, sys
print(json.dumps(sys.argv[1:]), file=open(os.environ["CALLS"], "a"))
sys.exit(64 if "--typo" in sys.argv else 0)
"""
SBATCH = """
import os, subprocess, sys
script = next(i for i, word in enumerate(sys.argv) if word.endswith(".sbatch"))
flags = dict(word.partition("=")[::2] for word in sys.argv[1:script])
for index in range(1, int(flags.get("--array", "1").split("-")[-1]) + 1):
    job = {"SLURM_ARRAY_TASK_ID": str(index), "SLURM_CPUS_PER_TASK": "3"}
    subprocess.run(sys.argv[script:], env=os.environ | job, check=True)
print(1)
"""


@pytest.fixture
def submit(tmp_path):
    for name, source in {"apptainer": APPTAINER, "sbatch": SBATCH}.items():
        write(tmp_path / "bin" / name, f"#!/usr/bin/env python\n{source}").chmod(0o755)
    for label in ("01", "b2"):
        (tmp_path / "my study" / f"sub-{label}").mkdir(parents=True)
    calls = tmp_path / "calls"

    def submit(*options, first=(), code=0):
        paths = [write(tmp_path / "image.sif", ""), "my study", "out"]
        command = [REPOSITORY / "singularity/submit.sh", *first, *paths, *options]
        run(*command, code=code, cwd=tmp_path, CALLS=calls, PATH=f"{tmp_path / 'bin'}:{PATH}")
        lines = [json.loads(line) for line in calls.read_text().splitlines()]
        assert {tuple(line[5:7]) for line in lines} == {(f"{tmp_path}/my study", f"{tmp_path}/out")}
        return [" ".join(line[7:]) for line in lines], lines[0][3].split(",")

    return submit


def test_each_level_gets_its_own_options(submit):
    commands, _ = submit("--fwhm", "6", "--", "--contrast", "AD:CN", first=["--shards", "2"])
    assert commands == [
        "group --fwhm 6 --contrast AD:CN --dry-run",
        "participant --fwhm 6 --participant-label sub-01 --nprocs 3",
        "participant --fwhm 6 --participant-label sub-b2 --nprocs 3",
        "group --fwhm 6 --contrast AD:CN --permutation-shard 1/2 --nprocs 3",
        "group --fwhm 6 --contrast AD:CN --permutation-shard 2/2 --nprocs 3",
        "group --fwhm 6 --contrast AD:CN --nprocs 3",
    ]


def test_chosen_people_get_one_job_each(submit):
    commands, _ = submit("--participant-label", "b2", "7", "--fwhm", "6")
    assert commands[1:] == [
        "participant --fwhm 6 --participant-label b2 --nprocs 3",
        "participant --fwhm 6 --participant-label 7 --nprocs 3",
        "group --fwhm 6 --participant-label b2 7 --nprocs 3",
    ]


def test_folders_that_options_name_are_bound(submit, tmp_path):
    table = write(tmp_path / "tables/people.tsv", "")
    (tmp_path / "prep").mkdir()
    options = ["-d", "fmriprep=prep", "-w", "work", "--", f"--participants-file={table}"]
    commands, binds = submit(*options, first=["--group-only"])
    names = ["", "my study", "out", "prep", "tables", "work"]
    assert sorted(binds) == [str(tmp_path / name) for name in names]
    assert len(commands) == 2


def test_norms_are_learned_by_the_group_job_and_saved_ones_reach_every_job(submit, tmp_path):
    commands, _ = submit("--controls", "CN", "--modality", "pet", "--participant-label", "01")
    assert commands[1:] == [
        "participant --modality pet --participant-label 01 --nprocs 3",
        "group --modality pet --controls CN --participant-label 01 --nprocs 3",
    ]
    (tmp_path / "calls").unlink()
    norms = [write(tmp_path / name / "norms.npz", "") for name in ("gm", "pet")]
    commands, binds = submit("--norms", *norms)
    assert all(f"--norms {norms[0]} {norms[1]}" in command for command in commands)
    assert {str(path.parent) for path in norms} <= set(binds)


def test_nothing_is_submitted_after_a_mistake(submit):
    assert submit("--typo", code=64)[0] == ["group --typo --dry-run"]
