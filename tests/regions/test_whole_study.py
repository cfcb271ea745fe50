"""Outcomes, other maps, several modalities, change and external validation, on real maps."""

import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from neurofoci import Regions
from neurofoci.imaging.nifti import to_image
from tests.commands import analysis_page, tool, validator_errors
from tests.regions.studies import (
    PET,
    analyse,
    blob,
    gain_field,
    groups,
    is_nothing,
    result,
    table,
    with_loss,
    write_study,
)

HALF = np.arange(60) < 30
FA = "dwi/{}_space-MNI152NLin2009cAsym_FA"


def predict(root, new, *options, status=0):
    assert (
        tool("predict", result(root, "model.npz"), new, new / "out/scores.tsv", *options) == status
    )
    metrics = new / "out/scores_metrics.json"
    return pd.read_csv(new / "out/scores.tsv", sep="\t"), metrics.exists() and json.loads(
        metrics.read_text()
    )


def is_left_temporal(cluster):
    return (
        cluster["side"] == "left"
        and np.linalg.norm(cluster["peak_x":"peak_z"] - [-28, -20, -14]) < 15
    )


def test_a_numeric_outcome_is_found_predicted_and_validated(everyone, tmp_path):
    score = np.random.default_rng(0).normal(25, 3, 178)
    images = everyone.images * (1 + np.multiply.outer(0.05 * (score - 25), blob(everyone)))
    root = write_study(
        tmp_path / "a", everyone.take(np.arange(100)), images[:100], MMSE=score[:100]
    )
    found = analyse(root, "--outcome", "MMSE", "--permutations", 3)
    people, top = table(root, "predictions"), table(root, "clusters").iloc[0]
    assert (
        found["r"] > 0.6
        and found["p_value"] == 0.25
        and result(root, "model.npz").name.startswith("outcome-MMSE_mod-GM_")
    )
    assert found["mae"] == pytest.approx((people["predicted"] - score[:100]).abs().mean(), rel=1e-5)
    assert is_left_temporal(top) and top["direction"] == "rises with MMSE"
    new = write_study(
        tmp_path / "b", everyone.take(np.arange(100, 178)), images[100:], MMSE=score[100:]
    )
    scores, external = predict(root, new)
    assert external["mae"] == pytest.approx(
        (scores["predicted"] - score[100:]).abs().mean(), rel=1e-5
    )
    assert external["mae"] < 0.8 * np.abs(score - 25).mean()
    estimator = Regions().fit(
        [to_image(x, everyone.grid) for x in images[:100]],
        score[:100],
        everyone.people[["age", "sex"]][:100],
    )
    assert estimator.metrics_["mae"] == pytest.approx(found["mae"], rel=1e-3)


def test_an_outcome_that_only_goes_with_age_is_no_finding(everyone, tmp_path):
    score = everyone.people["age"] + np.random.default_rng(0).normal(0, 18, 178)
    root = write_study(tmp_path, everyone, score=score)
    assert is_nothing(analyse(root, "--outcome", "score"))
    assert analyse(root, "--outcome", "age")["nuisance"]["removed"] == ["sex"]


def test_each_persons_values_and_the_clusters_statistics(sixty, tmp_path):
    maps = with_loss(sixty, HALF)
    root = write_study(tmp_path, maps, group=np.where(HALF, ["AD", "pMCI"] * 30, "CN"))
    found = analyse(root, "--contrast", "AD,pMCI:CN", "--fwhm", 0, "--covariates", "none")
    assert found["group_sizes"] == {"AD,pMCI": 30, "CN": 30} and found["smoothings_mm"] == [0]
    numbers, t, logp = (
        nib.load(result(root, f"desc-{end}.nii.gz")).get_fdata()
        for end in ("clusters_dseg", "t_statmap", "logp_statmap")
    )
    means, top = maps.images[:, numbers == 1].mean(axis=1), table(root, "clusters").iloc[0]
    assert list(table(root, "cluster_values")["cluster_1"]) == pytest.approx(means, rel=1e-4)
    expected = stats.ttest_ind(maps.images[HALF], maps.images[~HALF]).statistic
    assert t[numbers > 0] == pytest.approx(expected[numbers > 0], rel=1e-3)
    assert top["effect_size"] == pytest.approx(
        stats.ttest_ind(means[HALF], means[~HALF]).statistic / 15**0.5, abs=0.002
    )
    assert top["p_fwe"] == 0.001 and np.array_equal(numbers > 0, logp >= -np.log10(0.05) - 1e-6)
    regions = (
        table(root, "region_values")
        .groupby("group")[["left hippocampus", "right hippocampus"]]
        .mean()
    )
    left, right = regions.loc["AD,pMCI"] / regions.loc["CN"]
    assert left < 0.8 and right == pytest.approx(1, abs=0.06)
    assert (
        "circular" in analysis_page(root / "derivatives/out").read_text()
        and found["compact"]["auc"] > 0.85
    )


def test_a_signed_map_runs_under_its_own_name(sixty, tmp_path):
    images = with_loss(sixty, HALF).images - sixty.images.mean(axis=0)
    root = write_study(
        tmp_path,
        sixty,
        images,
        "func/{}_space-MNI152NLin6Asym_stat-effect_statmap",
        group=groups(HALF),
    )
    found = analyse(root, "--modality", "statmap")
    assert (
        not found["excluded"]
        and found["intensity_scaling"] == "none"
        and is_left_temporal(table(root, "clusters").iloc[0])
    )
    assert (
        "grey matter"
        not in analysis_page(root / "derivatives/out")
        .read_text()
        .split('id="methods"')[1]
        .split("<script")[0]
    )
    assert ((predict(root, root)[0]["score"] > 0) == HALF).mean() > 0.9


def test_a_joint_model_joins_what_each_modality_knows(everyone, tmp_path):
    maps, other = everyone.take(np.arange(88)), everyone.take(np.arange(88, 176))
    is_patient, in_first = np.arange(88) < 44, np.arange(88) % 2 == 0
    write_study(
        tmp_path, with_loss(other, is_patient & ~in_first, 0.7, centre_mm=(40, 20, 0)), name=FA
    )
    root = write_study(
        tmp_path, with_loss(maps, is_patient & in_first, 0.7), group=groups(is_patient)
    )
    shutil.rmtree(root / "sub-087/dwi")
    analyse(root, "--modality", "GM", "FA", "--joint", "--permutations", 1)
    rows = pd.read_csv(
        root / "derivatives/out/group/regions_summary.tsv", sep="\t", index_col="modality"
    )
    assert rows.loc["joint", "auc"] > rows["auc"][["GM", "FA"]].max() + 0.05
    assert list(rows["n_reference"]) == [44, 43, 43]
    stem = root / "derivatives/out/group/contrast-ADvsCN_mod-joint"
    assert set(pd.read_csv(f"{stem}_clusters.tsv", sep="\t")["side"]) == {"left", "right"}
    assert tool("predict", f"{stem}_model.npz", root, tmp_path / "out/scores.tsv") == 65
    scores, trained = (
        pd.read_csv(path, sep="\t")
        for path in (tmp_path / "out/scores.tsv", f"{stem}_predictions.tsv")
    )
    same = np.isclose(scores["score"][:87], trained["projection_x"], atol=2e-3)
    assert same.sum() >= 86  # one real map has a hole, which `predict` fills


@pytest.mark.parametrize("loss", [0, 0.03])
def test_change_is_per_year_and_free_of_anatomy(sixty, tmp_path, capsys, loss):
    rng, years = np.random.default_rng(0), np.where(HALF, 3, 1) + np.arange(60) % 2
    rates = 0.01 + np.multiply.outer(loss * HALF, blob(sixty))
    later = sixty.images * (
        1 - years[:, None, None, None] * rates + rng.normal(0, 0.02, sixty.images.shape)
    )
    write_study(tmp_path, sixty, session="ses-bl")
    root = write_study(tmp_path, sixty, later, session="ses-m24", group=groups(HALF))
    for row, span in enumerate(years):
        (root / f"sub-{row:03}/sub-{row:03}_sessions.tsv").write_text(
            f"session_id\tacq_time\nses-bl\t2015-03-01\nses-m24\t{2015 + span}-03-01\n"
        )
    found = analyse(root, "--change", "bl", "m24")
    if not loss:
        assert found["n_stable_voxels"] == 0
        assert is_nothing(analyse(root, "--session-label", "bl", "m24"))
        assert (
            "first session is analysed (ses-bl). For the change between two, use --change bl m24"
            in capsys.readouterr().out
        )
        return
    assert is_left_temporal(table(root, "clusters").iloc[0]) and found["balanced_accuracy"] > 0.9
    assert list(predict(root, root)[0]["score"]) == pytest.approx(
        list(table(root, "predictions")["projection_x"]), abs=2e-3
    )


def test_a_new_scanner_is_noticed_and_local_controls_undo_it(everyone, tmp_path, capsys):
    is_patient = np.arange(178) % 5 < 2
    maps, new = with_loss(everyone, is_patient, 0.2, sigma_mm=30), np.arange(80, 178)
    root = write_study(
        tmp_path / "a",
        maps.take(np.arange(80)),
        group=groups(is_patient[:80]),
        site=["A", "B"] * 40,
    )
    analyse(root)
    columns = {"group": groups(is_patient[new]), "site": ["C"] * 98}
    scores, same = predict(root, write_study(tmp_path / "b", maps.take(new), **columns))
    assert same["specificity"] == (scores["predicted"] == "CN")[~is_patient[new]].mean() > 0.75
    assert ((scores["probability"] > 0.5) == (scores["predicted"] == "AD")).all() and same[
        "brier"
    ] < 0.2
    assert "Reliability" in (tmp_path / "b/out/scores.html").read_text()
    moved = write_study(
        tmp_path / "c", maps.take(new), 0.9 * maps.images[new] * gain_field(maps, 0.05), **columns
    )
    predict(root, moved, status=65)
    assert "has shifted" in (message := capsys.readouterr().err) and "--local-controls" in message
    local = np.flatnonzero(~is_patient[new])[:20]
    _, adapted = predict(root, moved, "--local-controls", *(f"{row:03}" for row in local))
    others = np.setdiff1d(np.flatnonzero(~is_patient[new]), local)
    assert adapted["group_sizes"]["CN"] == len(others)
    assert adapted["specificity"] == pytest.approx(
        (scores["predicted"][others] == "CN").mean(), abs=0.08
    )


def test_the_model_carries_its_pet_window(sixty, tmp_path, capsys):
    early, late = with_loss(sixty, HALF, 0.6).images + 0.05, sixty.images + 0.05
    timing = {"FrameTimesStart": [0, 1800], "FrameDuration": [1800, 1800], "TracerName": "FDG"}
    root = write_study(
        tmp_path, sixty, np.stack([early, late], -1), PET, timing, group=groups(HALF)
    )
    analyse(root, "--pet-window", 0, 30)
    assert list(predict(root, root)[0]["score"]) == pytest.approx(
        list(table(root, "predictions")["projection_x"]), abs=2e-3
    )
    predict(root, root, "--pet-window", 30, 60, status=64)


def test_a_label_keeps_analyses_side_by_side_and_a_departed_person_is_flagged(sixty, tmp_path):
    root, out = write_study(tmp_path, sixty, group=groups(HALF)), tmp_path / "derivatives/out"
    analyse(root)
    shutil.copy(result(root, "metrics.json"), out / "group/contrast-ADvsCN_mod-GM_old_metrics.json")
    shutil.rmtree(root / "sub-003")
    analyse(root, "--label", "plain", "--covariates", "none")
    page = (out / "group.html").read_text()
    assert page.count("<article") == 2 and page.count("it includes sub-003") == 1
    assert not validator_errors(out)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--outcome age --contrast AD:CN", "either --contrast or --outcome"),
        ("--outcome group", "holds no numbers"),
        ("--outcome age --covariates age", "cannot be one of --covariates"),
        ("--outcome age --procedure paper", "compares two groups"),
        ("--joint", "needs several modalities"),
        ("--change a a", "two different sessions"),
        ("--contrast AD,CN:CN", "on both sides"),
    ],
)
def test_combinations_without_sense_are_refused(sixty, tmp_path, capsys, options, words):
    analyse(write_study(tmp_path, sixty, group=groups(HALF)), *options.split(), status=64)
    assert words in capsys.readouterr().err
