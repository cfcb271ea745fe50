"""Whole commands under what clusters and users do to them."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest

from bids_app.cli.parser import parse_settings
from bids_app.cli.plan import make_plan
from bids_app.focus.workflow import init_focus_wf
from tests.commands import file_of, neurofoci, validator_errors, verdict, voxels
from tests.platforms.running import digest

BIN = Path(sys.executable).parent
KILL_AT = """
import os, signal, sys
from pathlib import Path
from bids_app.cli.main import main

replace, left = Path.replace, int(sys.argv[1])

def replace_or_die(part, target):
    global left
    if part.suffix == ".part" and (left := left - 1) == 0:
        os.kill(os.getpid(), signal.SIGKILL)
    return replace(part, target)

Path.replace = replace_or_die
main(sys.argv[2:])
"""


def contents(out):
    files = (path for path in (out / "sub-01").rglob("*") if path.is_file())
    return {path.name: digest(path) for path in files}


def test_the_output_passes_the_bids_validator(analysed):
    assert validator_errors(analysed) == []


def test_a_run_killed_while_saving_mixes_nothing_and_a_rerun_equals_a_fresh_one(
    patient, analysed, tmp_path
):
    out = tmp_path / "out"
    assert neurofoci(patient, out, "participant", "--ica-components", 9) == 0
    earlier = file_of(out, "desc-ica_mixing.tsv")
    killed = subprocess.run([sys.executable, "-c", KILL_AT, "6", patient, out, "participant"])
    assert killed.returncode == -signal.SIGKILL
    assert not earlier.exists()
    assert not list(out.glob("sub-01/**/sub-*_desc-focus_metrics.json"))
    assert neurofoci(patient, out, "participant") == 0
    assert contents(out) == contents(analysed)


def test_a_scheduler_s_stop_leaves_no_temporary_files(patient, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    process = subprocess.Popen(
        [BIN / "neurofoci", patient, tmp_path / "out", "participant"],
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        text=True,
    )
    assert "filtering" in process.stderr.readline()
    process.terminate()
    assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, list(scratch.iterdir())) == (130, [])


def test_an_aborted_run_is_named_and_the_good_one_is_finished(patient, analysed, tmp_path, capsys):
    bids, out = shutil.copytree(patient, tmp_path / "bids"), tmp_path / "out"
    good = file_of(bids, "desc-preproc_bold.nii.gz")
    nib.load(good).slicer[..., :3].to_filename(str(good).replace("task-rest", "task-aborted"))
    assert neurofoci(bids, out, "participant") == 65
    assert "task-aborted" in (message := capsys.readouterr().err.splitlines()[-1])
    assert "only 3 volumes" in message
    assert verdict(out) == verdict(analysed)


def test_scaled_integers_give_the_same_focus_in_floats(patient, analysed, tmp_path):
    bids, out = shutil.copytree(patient, tmp_path / "bids"), tmp_path / "out"
    path = file_of(bids, "desc-preproc_bold.nii.gz")
    image = nib.load(path)
    nib.Nifti1Image(image.get_fdata(), image.affine, image.header, dtype="int16").to_filename(path)
    assert nib.load(path).dataobj.slope != 1
    assert neurofoci(bids, out, "participant") == 0
    assert nib.load(file_of(out, "desc-focus_statmap.nii.gz")).get_data_dtype() == np.float32
    maps = [voxels(folder, "desc-focus_statmap.nii.gz").ravel() for folder in (out, analysed)]
    assert np.corrcoef(maps)[0, 1] > 0.95


@pytest.mark.parametrize("option", ["--atlas", "--focus-model"])
def test_a_bad_atlas_or_model_is_refused_before_any_work(patient, tmp_path, capsys, option):
    assert neurofoci(patient, tmp_path / "out", "participant", option, patient / ".bidsignore") > 64
    (message,) = capsys.readouterr().err.splitlines()
    assert ".bidsignore" in message


def test_a_new_result_removes_the_map_on_the_anatomy_that_it_outdates(analysed, patient, tmp_path):
    out = shutil.copytree(analysed, tmp_path / "out")
    native = "sub-01/func/sub-01_task-rest_space-T1w_desc-focus_mask.nii.gz"
    (out / native).write_text("from a run that had a transform")
    assert neurofoci(patient, out, "participant", "--random-seed", 1) == 0
    assert not (out / native).exists()


def test_the_focus_workflow_runs_under_nipypes_own_defaults(patient, analysed, tmp_path):
    settings = parse_settings([str(patient), str(tmp_path), "participant"])
    workflow = init_focus_wf(make_plan(settings).runs[0], settings)
    workflow.base_dir = str(tmp_path)
    workflow.config["execution"] = {"crashdump_dir": str(tmp_path)}
    workflow.run()  # it removes every file that no connected output names
    table = (tmp_path / "focus_wf/classify/metrics.tsv").read_text()
    assert table == file_of(analysed, "desc-ica_metrics.tsv").read_text()
