"""The group level and `predict`, through the command line."""

import json
import shutil
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.orientations import axcodes2ornt, ornt_transform
from nilearn.image import resample_img
from scipy import ndimage

from bids_app.cli import tools
from bids_app.cli.main import main
from bids_app.cli.simulated_bids import write_cohorts
from neurofoci.cohort.images.reading import ImageFile
from neurofoci.errors import InputError
from neurofoci.regions import stages
from neurofoci.regions.prediction.model_file import load_model
from neurofoci.simulate.cohort import Region, simulate_cohort

STEM = "group/contrast-ADvsCN_mod-GM"
LEFT = [Region("left", (-44, -20, 40), 20)]


def simulate(folder, sizes, modalities=("GM",), **options):
    options = {"voxel_mm": 8, "regions": LEFT, "deficit": 0.5} | options
    cohorts = [simulate_cohort(sizes, modality, **options) for modality in modalities]
    write_cohorts(folder, cohorts)
    return cohorts[0]


def analyse(root, out, *options):
    defaults = ["group", "--modality", "GM", "--contrast", "AD:CN", "--nprocs", "1"]
    return main([str(part) for part in (root, out, *defaults, *options)])


def predict(out, root, table, *options):
    return tools.main(
        [str(part) for part in ("predict", out / f"{STEM}_model.npz", root, table, *options)]
    )


def metrics(out):
    return json.loads((out / f"{STEM}_metrics.json").read_text())


def table(out, name):
    return pd.read_csv(out / f"{STEM}_{name}.tsv", sep="\t")


def voxels(out, name):
    return nib.as_closest_canonical(nib.load(out / f"{STEM}_desc-{name}.nii.gz")).get_fdata()


def rewrite(root, change):
    for number, path in enumerate(sorted(root.glob("sub-*/anat/*.nii.gz"))):
        change(nib.load(path), number).to_filename(path)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A dataset, its truth and its results. The last 16 people are kept for prediction."""
    folder = tmp_path_factory.mktemp("study")
    sizes = {"AD": 14, "CN": 14, "newAD": 8, "newCN": 8}
    severity = {"AD": 1, "CN": 0, "newAD": 1, "newCN": 0}
    cohort = simulate(folder / "bids", sizes, severity=severity)
    assert analyse(folder / "bids", folder / "out") == 0
    return folder / "bids", cohort, folder / "out"


@pytest.fixture
def copy(study, tmp_path):
    return shutil.copytree(study[0], tmp_path / "bids")


def test_the_planted_region_is_found_and_named(study):
    _, cohort, out = study
    stable, result = voxels(out, "stable_mask") > 0, metrics(out)
    assert (stable & cohort.truth).sum() > 0.7 * cohort.truth.sum()
    assert ndimage.distance_transform_edt(~cohort.truth)[stable].max() <= 1  # one voxel of 8 mm
    core = voxels(out, "core_mask") > 0
    assert core.sum() > 0.5 * cohort.truth.sum() and (core & ~cohort.truth).sum() <= 1
    assert np.array_equal(stable, voxels(out, "selection_probseg") >= result["pi"])
    assert cohort.truth.flat[voxels(out, "importance_statmap").argmax()]
    assert voxels(out, "selected_mask").sum() == result["n_voxels"]
    top = table(out, "clusters").iloc[0]
    assert (top["side"], top["direction"]) == ("left", "lower in AD") and top["peak_x"] < -20
    people = table(out, "predictions")
    assert (people["predicted"] == people["group"]).mean() == result["accuracy"] > 0.85
    assert result["p_value"] is None and result["group_sizes"] == {"AD": 14, "CN": 14}


def test_storage_order_changes_no_map_or_side(study, copy, tmp_path):
    def restore(image, number):
        axes = ["PSR", "LAS", "RAS"][number % 3]
        return image.as_reoriented(ornt_transform(axcodes2ornt("RAS"), axcodes2ornt(axes)))

    rewrite(copy, restore)
    assert analyse(copy, out := tmp_path / "out", "--nprocs", 2, "--mem-mb", 400) == 0
    assert nib.aff2axcodes(nib.load(out / f"{STEM}_desc-stable_mask.nii.gz").affine) == tuple("PSR")
    for name in ("stable_mask", "selection_probseg", "importance_statmap", "selected_mask"):
        assert np.array_equal(voxels(out, name), voxels(study[2], name))
    for name in ("clusters", "predictions"):
        assert table(out, name).equals(table(study[2], name))


def test_a_difference_in_age_alone_is_no_finding(tmp_path, capsys):
    simulate(root := tmp_path / "bids", {"AD": 30, "CN": 30}, deficit=0, mean_age={"AD": 84})
    assert analyse(root, tmp_path / "out") == 0
    result = metrics(tmp_path / "out")
    assert result["n_stable_voxels"] == 0 and table(tmp_path / "out", "clusters").empty
    assert 0.3 < result["balanced_accuracy"] < 0.7 < result["covariates_alone"]["balanced_accuracy"]
    assert "No voxel differs stably" in capsys.readouterr().out


def test_a_second_session_adds_nobody(tmp_path):
    simulate(root := tmp_path / "bids", {"AD": 10, "CN": 10}, deficit=0)
    for path in list(root.glob("sub-*/anat/*.nii.gz")):
        for session in ("ses-a", "ses-b"):
            (folder := path.parents[1] / session / "anat").mkdir(parents=True)
            shutil.copy(path, folder / path.name.replace("_", f"_{session}_", 1))
        shutil.rmtree(path.parent)
    assert analyse(root, tmp_path / "out") == 0
    assert len(table(tmp_path / "out", "predictions")) == 20
    assert metrics(tmp_path / "out")["balanced_accuracy"] < 0.8


def test_one_patient_is_refused_with_the_group_sizes(study, tmp_path, capsys):
    labels = [f"{number:03}" for number in range(14, 29)]
    assert analyse(study[0], tmp_path / "out", "--participant-label", *labels) == 65
    assert "1 AD and 14 CN" in capsys.readouterr().err


def test_shards_gather_to_one_local_run(study, tmp_path, monkeypatch):
    options = ["--permutations", 4, "--cv-groups", "site"]
    assert analyse(study[0], tmp_path / "local", *options) == 0
    assert analyse(study[0], tmp_path / "out", *options, "--permutation-shard", "2/2") == 0
    assert (
        analyse(
            study[0], tmp_path / "out", *options, "--permutation-shard", "1/2", "--random-seed", 1
        )
        == 0
    )
    computed, real = [], stages.permute

    def spy(analysis, numbers):
        computed.extend(numbers := list(numbers))
        return real(analysis, numbers)

    monkeypatch.setattr(stages, "permute", spy)
    assert analyse(study[0], tmp_path / "out", *options) == 0
    assert computed == [1, 3]  # the shard with another seed is not taken
    assert metrics(tmp_path / "out") == metrics(tmp_path / "local")
    assert (metrics(tmp_path / "out")["p_value"], metrics(tmp_path / "out")["n_folds"]) == (0.2, 2)


def test_several_experiments_read_each_image_once(tmp_path, monkeypatch):
    simulate(root := tmp_path / "bids", {"AD": 8, "pMCI": 8, "CN": 8}, ["GM", "pet"])
    read, real = [], ImageFile.read
    monkeypatch.setattr(ImageFile, "read", lambda file: read.append(file.path) or real(file))
    options = ["--modality", "pet", "--contrast", "pMCI:CN", "--permutations", 1]
    assert analyse(root, tmp_path / "out", *options) == 0
    summary = pd.read_csv(tmp_path / "out/group/regions_summary.tsv", sep="\t")
    assert len(read) == len(set(read)) == 48
    assert list(summary["patients"] + summary["modality"]) == ["ADGM", "pMCIGM", "ADpet", "pMCIpet"]
    assert (summary["p_adjusted"] == 1).all() and summary["p_value"][0] == 0.5


def test_predict_repeats_the_training_scores_and_tells_new_people_apart(study, tmp_path):
    root, cohort, out = study
    assert predict(out, root, tmp_path / "scores.tsv") == 0
    scores = pd.read_csv(tmp_path / "scores.tsv", sep="\t")
    assert list(scores["score"][:28]) == pytest.approx(
        table(out, "predictions")["projection_x"], abs=1e-3
    )
    assert ("new" + scores["predicted"][28:] == cohort.people["group"][28:]).mean() > 0.85


def test_predict_resamples_other_grids_and_refuses_what_it_would_misread(
    study, copy, tmp_path, capsys
):
    def change(image, number):
        data = image.get_fdata()
        if number == 0:
            finer = image.affine @ np.diag([0.5, 0.5, 0.5, 1])
            return resample_img(image, finer, 2 * np.array(image.shape), "linear")
        data = {1: np.roll(data, 3, axis=1), 2: 255 * data}.get(number, data)
        data[:7] *= number != 3
        return nib.Nifti1Image(data, image.affine)

    rewrite(copy, change)
    assert (
        predict(
            study[2],
            copy,
            tmp_path / "scores.tsv",
            "--participant-label",
            "001",
            "002",
            "003",
            "004",
        )
        == 65
    )
    scores = pd.read_csv(tmp_path / "scores.tsv", sep="\t")
    assert scores["score"][0] == pytest.approx(
        table(study[2], "predictions")["projection_x"][0], abs=0.02
    )
    assert list(scores["reason"][1:].str[:11]) == ["misregister", "other units", "the image l"]
    assert scores["score"][1:].isna().all()
    for path in copy.glob("sub-*/anat/*"):
        path.rename(path.with_name(path.name.replace("2009aSym", "6Asym")))
    assert predict(study[2], copy, tmp_path / "other.tsv") == 65
    assert "space MNI152NLin6Asym" in capsys.readouterr().err


@pytest.mark.parametrize("fault", ["cut", "pickle", "version", "shape"])
def test_a_damaged_model_is_refused(study, tmp_path, fault):
    source, path = study[2] / f"{STEM}_model.npz", tmp_path / "model.npz"
    arrays = dict(np.load(source))
    newer = arrays["description"].tobytes().replace(b'"format_version": 3', b'"format_version": 9')
    changes = {
        "pickle": {"weights": np.array([print], object)},
        "version": {"description": np.frombuffer(newer, np.uint8)},
        "shape": {"weights": arrays["weights"][1:]},
    }
    np.savez(path, **arrays | changes.get(fault, {}))
    if fault == "cut":
        path.write_bytes(source.read_bytes()[:5000])
    with pytest.raises(InputError, match=r"not a whole neurofoci regions model|format version 9"):
        load_model(path)


def test_a_dynamic_template_space_pet_equals_its_duration_weighted_mean(tmp_path):
    simulate(tmp_path / "static", {"AD": 8, "CN": 8}, ["pet"])
    root, rng = shutil.copytree(tmp_path / "static", tmp_path / "dynamic"), np.random.default_rng(0)
    for path in root.glob("sub-*/pet/*.nii.gz"):
        mean = (image := nib.load(path)).get_fdata()
        change = 0.05 * mean * rng.random(mean.shape)
        frames = np.stack([mean + 10 * change, mean + 2 * change, mean - 2 * change], -1)
        nib.Nifti1Image(frames, image.affine).to_filename(path)
    (root / "pet.json").write_text(json.dumps({"FrameDuration": [60, 300, 600]}))
    scores = []
    for name in ("static", "dynamic"):
        out = tmp_path / f"{name}-out"
        assert main([str(tmp_path / name), str(out), "group", "--contrast", "AD:CN"]) == 0
        scores.append(pd.read_csv(next(out.glob("group/*_predictions.tsv")), sep="\t")["score"])
    assert list(scores[1]) == pytest.approx(list(scores[0]), abs=1e-2)


def test_interrupted_permutations_resume_from_their_last_chunk(tmp_path, monkeypatch):
    simulate(tmp_path / "bids", {"AD": 5, "CN": 5})
    options, computed = ["--permutations", 30, "--work-dir", tmp_path / "work"], []

    def recording(analysis, numbers):
        computed.append(list(numbers))
        if len(computed) == 2:
            raise KeyboardInterrupt
        return [number / 100 for number in numbers]

    monkeypatch.setattr(stages, "permute", recording)
    assert analyse(tmp_path / "bids", tmp_path / "out", *options) == 130
    assert analyse(tmp_path / "bids", tmp_path / "out", *options) == 0
    assert computed[2:] == computed[1:2]
    assert metrics(tmp_path / "out")["permutation_scores"] == [n / 100 for n in range(1, 31)]


def test_predict_needs_a_table_of_people_only_for_covariates(study, copy, tmp_path, capsys):
    assert analyse(copy, plain := tmp_path / "plain", "--covariates", "none") == 0
    (copy / "participants.tsv").unlink()
    assert predict(plain, copy, tmp_path / "scores.tsv") == 0
    scores = pd.read_csv(tmp_path / "scores.tsv", sep="\t")["score"]
    assert len(scores) == 44
    assert list(scores[:28]) == pytest.approx(table(plain, "predictions")["projection_x"], abs=1e-3)
    assert predict(study[2], copy, tmp_path / "other.tsv") == 66
    assert "participants.tsv" in capsys.readouterr().err


def test_too_little_room_is_refused_before_the_matrix_is_written(
    study, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100_000))
    assert analyse(study[0], tmp_path / "out", "--work-dir", tmp_path / "work") == 74
    assert "--work-dir" in capsys.readouterr().err
    assert not list(tmp_path.glob("work/**/*.npy"))


def test_one_contrast_writes_little_besides_its_matrix(study, tmp_path):
    assert analyse(study[0], tmp_path / "out", "--work-dir", tmp_path / "work") == 0
    assert not list(tmp_path.glob("work/**/*.arrays"))
    assert analyse(study[0], tmp_path / "small", "--mem-mb", 400) == 0
    assert metrics(tmp_path / "out") == metrics(tmp_path / "small")
