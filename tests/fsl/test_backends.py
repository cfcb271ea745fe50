import json
import shutil

import nibabel as nib
import numpy as np
import pytest

from bids_app.cli.simulated_bids import write_runs
from neurofoci.focus.preparation import read_series
from neurofoci.focus.stages import prepare_run
from neurofoci.fsl import melodic
from neurofoci.simulate.scenario import Scenario
from tests.commands import components, file_of, neurofoci, tool, verdict, voxels
from tests.trees import write

FIX = ["--denoise", "fix", "--fix-model"]


def record(out):
    return json.loads(file_of(out, "desc-ica_decomposition.json").read_text())


def artefacts(out):
    """Among the back end's own components."""
    table = components(out)[: record(out)["order"]]
    return list(table.index[table["classification"] == "artefact"])


def test_melodic_and_fix_find_the_same_focus_on_the_same_z_scale(
    stand_ins, patient, analysed, tmp_path
):
    out, work = tmp_path / "out", tmp_path / "work, with spaces"
    options = ["--ica", "melodic", "--random-seed", 5, "-w", work, *FIX, "Standard"]
    assert neurofoci(patient, out, "participant", *options) == 0
    theirs, ours = (voxels(path, "desc-focus_statmap.nii.gz") for path in (out, analysed))
    assert verdict(out)["side"] == "left"
    assert theirs.max() == pytest.approx(ours.max(), rel=0.3)
    assert artefacts(out) == [1, 2]
    assert len(components(out)) == 30 + len(record(out)["local_copies"]) > 30
    assert (record(out)["version"], record(out)["fix"]["version"]) == ("3.15", "pyfix 0.8.1")
    assert "--tr=2 --seed=5" in record(out)["commands"][0]
    assert record(out)["fix"]["commands"][1] == "fix -c run.ica Standard 20"
    assert voxels(out, "desc-fix_bold.nii.gz").shape[3] == 160


def test_the_older_fix_may_reject_every_component_of_the_embedded_ica(
    stand_ins, patient, tmp_path, monkeypatch
):
    monkeypatch.setenv("STAND_IN_FIX", "1.06")
    monkeypatch.setenv("STAND_IN_FAULT", "all noise")
    model, out = write(tmp_path / "our lab, 3T.RData", "weights"), tmp_path / "out"
    assert neurofoci(patient, out, "participant", *FIX, model, "--fix-threshold", 90) == 0
    assert (verdict(out)["status"], verdict(out)["selected"]) == ("none", None)
    assert all("our lab, 3T.RData, threshold 90" in why for why in components(out)["reason"])


def test_a_restart_of_melodic_is_recorded_and_seed_1_differs_from_seed_0(
    stand_ins, patient, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("STAND_IN_FAULT", "melodic restart")
    options = ["--ica", "melodic", "--ica-components", 6, "--random-seed", 1]
    assert neurofoci(patient, tmp_path / "o", "participant", *options) == 0
    made = record(tmp_path / "o")
    assert (made["requested_order"], made["order"]) == (6, 4)
    assert made["restarts"] == ["No convergence after 500 steps"]
    assert "It ended with 4" in capsys.readouterr().err
    assert not {"--seed=0", "--seed=1"} & set(made["commands"][0].split())


def test_melodic_may_give_a_single_component(stand_ins, patient, tmp_path):
    assert (
        neurofoci(patient, tmp_path / "o", "participant", "--ica=melodic", "--ica-components=1")
        == 0
    )
    assert len(components(tmp_path / "o")) == 1


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("melodic silent", "wrote no melodic_mix. It printed: No convergence"),
        ("melodic exit", "exit code 1. It printed: Segmentation fault"),
        ("melodic nan", "not a table of finite time courses"),
        ("melodic short", "159 rows in melodic_mix for 160 volumes"),
        ("fix -f silent", "wrote no features.csv"),
        ("fix -c silent", "wrote no fix4melview_*_thr20.txt. It printed: No valid labelling"),
        ("fix -c exit", "Missing features"),
        ("fix -a silent", "wrote no filtered_func_data_clean"),
        ("another run", "labels components up to 6, but the decomposition has 5"),
    ],
)
def test_a_failure_is_named_and_nothing_stands_in(
    stand_ins, patient, tmp_path, monkeypatch, capsys, fault, message
):
    monkeypatch.setenv("STAND_IN_FAULT", fault)
    options = ["--ica", "melodic"] if "melodic" in fault else [*FIX, "Standard"]
    assert neurofoci(patient, tmp_path / "out", "participant", "--ica-components", 5, *options)
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_missing_program_or_model_is_reported_before_any_work(
    stand_ins, patient, tmp_path, monkeypatch, capsys
):
    def refusal(*options):
        code = neurofoci(patient, tmp_path / "out", "participant", *options)
        (message,) = capsys.readouterr().err.splitlines()
        return f"{code} {message}"

    assert refusal(*FIX, "Nonesuch").startswith("66")
    assert ".pyfix_model models" in refusal(*FIX, write(tmp_path / "old.RData", ""))
    assert refusal("--denoise", "fix").startswith("64")
    assert "neither a file" in refusal(*FIX, "20") and "neither a file" in refusal(
        *FIX, "Threshold"
    )
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    (tmp_path / "bin/smoothest").unlink()
    assert "needs FSL's smoothest" in refusal(*FIX, "Standard")
    monkeypatch.delenv("FSLDIR")
    assert "FSLDIR, which is not set" in refusal(*FIX, "Standard")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "`melodic` is not on PATH" in refusal("--ica", "melodic")
    assert "--denoise builtin" in refusal(*FIX, "Standard")


@pytest.fixture
def pixar(real_data, tmp_path):
    """A run rebuilt from real MELODIC output, whose own series is not published."""
    source = real_data / "melodic-pixar"
    maps, mask = (
        nib.load(source / "melodic_IC.nii.gz"),
        nib.load(source / "mask.nii.gz").get_fdata(),
    )
    series = maps.get_fdata(dtype=np.float32) @ np.loadtxt(source / "melodic_mix", np.float32).T
    series += 1000 + np.random.default_rng(0).normal(0, 2, series.shape).astype(np.float32)
    path = tmp_path / "pixar/sub-01/func/sub-01_task-pixar_space-MNI152_desc-preproc_bold.nii"
    write(path.with_suffix(".json"), {"RepetitionTime": 2})
    nib.Nifti1Image(series * mask[..., None].astype(np.float32), maps.affine).to_filename(path)
    return tmp_path / "pixar"


def test_real_melodic_output_is_taken_with_its_labels_and_without_fsl(real_data, pixar, tmp_path):
    source, out = real_data / "melodic-pixar", tmp_path / "out"
    assert neurofoci(pixar, out, "participant", "--ica-dir", source, "--fwhm", 0) == 0
    assert (
        artefacts(out) == np.loadtxt(source / "classified_motion_ICs.txt", delimiter=",").tolist()
    )
    inside = voxels(out, "desc-ica_mask.nii.gz") > 0
    ours = voxels(out, "desc-ica_components.nii.gz")[inside][:, :29]
    theirs = nib.load(source / "melodic_IC.nii.gz").get_fdata()[inside]
    likeness = [abs(np.corrcoef(a, b)[0, 1]) for a, b in zip(ours.T, theirs.T, strict=True)]
    assert np.median(likeness) > 0.9


def test_a_folder_of_another_run_is_refused(analysed, patient, tmp_path, capsys):
    write_runs(tmp_path / "other", {8: Scenario(n_volumes=160, voxel_mm=6)})
    write_runs(tmp_path / "longer", {7: Scenario(n_volumes=170, voxel_mm=8)})
    assert tool("export", analysed, tmp_path / "ica") == 0
    for name, cause in [("other", "do not explain this run"), ("longer", "160 volumes")]:
        options = ["--ica-dir", tmp_path / "ica"]
        assert neurofoci(tmp_path / name, tmp_path / "out", "participant", *options) == 65
        assert cause in capsys.readouterr().err


def test_a_feat_folder_is_found_by_its_name_with_its_deleted_volumes_and_labels(
    analysed, patient, tmp_path
):
    assert tool("export", analysed, tmp_path / "export") == 0
    feat = tmp_path / "feats" / "sub-01" / "task-rest.feat"
    ica = shutil.move(tmp_path / "export/sub-01_task-rest.ica", feat / "filtered_func_data.ica")
    shutil.copytree(feat, tmp_path / "feats" / "sub-010" / "task-rest.feat")
    np.savetxt(ica / "melodic_mix", np.loadtxt(ica / "melodic_mix")[4:])
    (ica / "labels.txt").unlink()
    write(feat / "design.fsf", "# Delete volumes\nset fmri(ndelete) 4\n")
    write(feat / "fix4melview_Standard_thr20.txt", "filtered_func_data.ica\n[1]\n")
    out = tmp_path / "out"
    assert neurofoci(patient, out, "participant", "--ica-dir", tmp_path / "feats") == 0
    assert (record(out)["n_dummy"], artefacts(out)) == (4, [1])
    assert verdict(out)["selected"] == verdict(analysed)["selected"]


def test_fix_is_trained_on_the_readers_labels_and_the_maps_that_it_classifies(
    stand_ins, patient, tmp_path, monkeypatch
):
    monkeypatch.setenv("STAND_IN_FEATURES", str(tmp_path / "features"))
    bids, out = shutil.copytree(patient, tmp_path / "bids"), tmp_path / "out"
    for path in sorted(bids.glob("sub-01/func/*")):
        shutil.copy(path, path.with_name(path.name.replace("task-rest", "task-again")))
    options = ["--ica", "melodic", *FIX, "Standard"]
    assert neurofoci(bids, out, "participant", *options) == 0
    assert tool("train-fix", out, "ours") == 65
    for task, noise in [("again", "[2]"), ("rest", "[3, 5]")]:
        labels = write(tmp_path / "labels.txt", noise)
        assert tool("relabel", out, labels, "--run", f"task-{task}") == 0
    assert tool("train-fix", out, "ours", "--leave-one-out", "--nprocs", 1) == 0
    assert (out / "group/ours.pyfix_model").read_text() == "[2]\n[3, 5]"
    features = (tmp_path / "features").read_text().splitlines()
    assert len(features) == 4 and len(set(features)) == 1 and features[0].count(",") == 29


@pytest.mark.skipif(not shutil.which("melodic"), reason="FSL's melodic is not on PATH")
def test_real_melodic_finds_the_focus(patient, tmp_path):
    assert neurofoci(patient, tmp_path / "out", "participant", "--ica", "melodic") == 0
    assert verdict(tmp_path / "out")["side"] == "left"


@pytest.mark.skipif(not shutil.which("melodic"), reason="FSL's melodic is not on PATH")
def test_fix_gets_maps_on_the_scale_of_real_melodic(patient, tmp_path):
    run = prepare_run(next(patient.glob("sub-01/func/*_bold.nii.gz")), 2).run
    mixing, _ = melodic.run_melodic(run, tmp_path, 0, 10)
    theirs = read_series(tmp_path / melodic.ICA / "melodic_IC.nii.gz", run.mask)
    ours = melodic.on_melodics_scale(run, mixing).maps
    assert np.linalg.norm(ours - theirs) < 0.1 * np.linalg.norm(theirs)


@pytest.mark.skipif(not shutil.which("fix"), reason="FSL's fix is not on PATH")
@pytest.mark.parametrize("ica", ["builtin", "melodic"])
def test_real_fix_labels_the_components(patient, tmp_path, ica):
    assert neurofoci(patient, tmp_path / "out", "participant", "--ica", ica, *FIX, "Standard") == 0
    assert 0 < len(artefacts(tmp_path / "out")) < len(components(tmp_path / "out"))
