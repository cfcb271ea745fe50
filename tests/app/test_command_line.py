import os
import subprocess
import sys
from pathlib import Path

import pytest

from bids_app.cli.main import main
from bids_app.cli.parser import parse_settings
from tests.trees import make_tree, plan_of, write


@pytest.fixture
def dataset(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_tree(tmp_path / "bids", "sub-01_T1w.nii", "sub-02_T1w.nii")
    write(tmp_path / "bids/participants.tsv", "participant_id\tgroup\nsub-01\tA\nsub-02\tB\n")
    write(tmp_path / "other/dataset_description.json", {"GeneratedBy": [{"Name": "fMRIPrep"}]})
    made_by = [{"Name": "neurofoci-tools simulate"}]
    write(tmp_path / "simulated/dataset_description.json", {"GeneratedBy": made_by})
    return tmp_path / "bids"


@pytest.mark.parametrize(
    ("command", "code", "cause"),
    [
        ("bids", 64, "required"),
        ("--participant-label 01 bids out participant", 64, "before any option"),
        ("bids out participant --focus-model thesys", 64, "neither default, thesis"),
        ("bids out group --contrast A:B --reference-region pons", 64, "PET alone"),
        ("bids out group --contrast A:B --participant-label 01", 64, "within --participant-label"),
        ("bids out subject", 17, "participant or group"),
        ("bids out group --contrast A", 64, "PATIENTS:REFERENCE"),
        ("bids out group --nprocs 0", 64, "at least 1"),
        ("bids out group", 64, "A (n = 1), B (n = 1)"),
        ("bids out participant --contrast A:B", 64, "group level"),
        ("bids out participant --participant-label 03", 18, "no participant 03"),
        ("bids out participant", 66, "no bold scan"),
        ("nowhere out participant", 66, "not a folder"),
        ("bids bids participant", 64, "derivatives/neurofoci"),
        ("bids other participant", 64, "did not write"),
        ("bids simulated participant", 64, "did not write"),
        ("bids bids/participants.tsv/out participant", 73, "cannot be written"),
    ],
)
def test_a_fault_gets_its_exit_code_and_one_paragraph(dataset, capsys, command, code, cause):
    assert main(command.split()) == code
    (message,) = capsys.readouterr().err.splitlines()
    assert cause in message
    assert not (dataset.parent / "out").exists()


def test_all_bad_images_are_reported_together(dataset, capsys):
    for path in dataset.glob("sub-*/anat/*"):
        path.write_text("")
    assert main(["bids", "out", "participant", "--modality", "T1w"]) == 65
    assert capsys.readouterr().err.count("not a whole NIfTI image") == 2


@pytest.fixture
def cohort(dataset):
    make_tree(dataset, *(f"sub-{n:02}_T1w.nii" for n in range(1, 13)), "sub-01_task-a_bold.nii")
    rows = [f"sub-{n:02},{'AB'[n > 6]},{'xy'[n > 6]}" for n in range(1, 13)]
    write(dataset / "participants.tsv", "\n".join(["participant_id,group,site", *rows]))
    return dataset


def test_a_dry_run_lists_the_files_and_writes_nothing(cohort, capsys):
    command = ["bids", "out", "group", "--contrast", "A:B", "--covariates", "none", "--dry-run"]
    assert main(command) == 0
    listed = capsys.readouterr().out
    assert all(part in listed for part in ("A (n = 6) against B (n = 6)", "sub-02_T1w.nii", " GB"))
    (unfetched := cohort / "sub-02/anat/sub-02_T1w.nii").unlink()
    unfetched.symlink_to("../../.git/annex/objects/absent")
    write(cohort / "sub-03/anat/sub-03_T1w.nii", "/annex/objects/absent")
    assert main(command) == 0
    assert capsys.readouterr().out.count("content missing") == 2
    assert not (cohort.parent / "out").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("group --contrast A:B --covariates site", "site"),
        ("group --contrast A:B --analysis-mask bids/participants.tsv", "not a whole NIfTI"),
        ("participant --use-plugin bids/participants.tsv", "must be YAML"),
        ("participant --dummy-scans 25", "only 5 volumes"),
        ("participant --denoise fix", "--fix-model"),
    ],
)
def test_a_dry_run_stops_where_the_real_one_would(cohort, capsys, options, cause):
    command = ["bids", "out", *options.split()]
    code, message = main(command), capsys.readouterr().err
    assert code and cause in message
    assert (main([*command, "--dry-run"]), capsys.readouterr().err) == (code, message)


def test_the_spellings_of_fmriprep_are_understood():
    command = "in out group --n_cpus 3 --mem 8G --participant_label sub-01 02 --modality gm PET"
    settings = parse_settings(command.split())
    assert (settings.execution.nprocs, settings.execution.mem_mb) == (3, 8000)
    assert settings.inputs.participants == ("01", "02")
    assert settings.inputs.modalities == ("GM", "pet")


def test_a_usage_error_imports_no_numerical_library():
    program = "import sys; from bids_app.cli.main import main; main([]); print(*sys.modules)"
    output = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
    assert "argparse" in output.split()
    assert "numpy" not in output.split()


def test_pet_cohorts_in_which_one_group_lacks_its_t1w_are_refused(tmp_path, capsys):
    make_tree(tmp_path, *(f"sub-{n}_pet.nii" for n in range(8)))
    make_tree(tmp_path, *(f"sub-{n}_T1w.nii" for n in range(4)))
    rows = [f"sub-{n},{'AB'[n < 4]}" for n in range(8)]
    write(tmp_path / "participants.tsv", "\n".join(["participant_id,group", *rows]))
    command = [str(tmp_path), str(tmp_path / "out"), "group", "--modality=pet", "--contrast=A:B"]
    assert main(command) == 65
    assert "4 of 4 patients and 0 of 4 others have no T1w" in capsys.readouterr().err
    filters = write(tmp_path / "filters.json", {"t1w": {"acquisition": "none"}})
    assert main([*command, "--bids-filter-file", str(filters), "--dry-run"]) == 0
    plan = plan_of(tmp_path, *command[2:], "--bids-filter-file", filters)
    assert [scan.t1w for scan in plan.scans] == [None] * 8


def test_the_participant_level_keeps_to_the_tracer_asked_for(tmp_path):
    make_tree(tmp_path, "sub-1_trc-18FFDG_pet.nii", "sub-1_trc-PIB_pet.nii")
    (scan,) = plan_of(tmp_path, "participant", "--modality=pet", "--tracer-label=FDG").scans
    assert scan.entities["trc"] == "18FFDG"


def test_a_closed_pipe_is_no_fault(cohort):
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [Path(sys.executable).with_name("neurofoci"), "bids", "out", "participant"]
    done = subprocess.run([*command, "--dry-run"], stdout=write_end, stderr=subprocess.PIPE)
    os.close(write_end)
    assert (done.returncode, done.stderr) == (0, b"")
