"""The design of a study never makes or erases a finding. The maps are real and healthy."""

import json
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from benchmarks.common import planted
from neurofoci import Regions
from neurofoci.imaging.nifti import to_image
from tests.commands import tool
from tests.regions.studies import (
    GM,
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
from tests.trees import plan_of, write

HALF = np.arange(60) < 30
CHANGE = "--change", "1", "2"


def rng():
    return np.random.default_rng(0)


def follow_up(root, maps, change, years, date_format="%Y-%m-%d", **second_visit):
    """Two sessions. `second_visit` has further columns, whose value at the first is "A"."""
    later = maps.images * (change + rng().normal(0, 0.02, maps.images.shape))
    write_study(root, maps, session="ses-1")
    write_study(root, maps, later, session="ses-2", group=groups(HALF))
    for row, span in enumerate(years):
        first = date(2020, 1, 15 - row % 14)
        days = [day.strftime(date_format) for day in (first, first + timedelta(365.25 * span))]
        columns = {name: ["A", values[row]] for name, values in second_visit.items()}
        sessions = pd.DataFrame({"session_id": ["ses-1", "ses-2"], "acq_time": days} | columns)
        sessions.to_csv(root / f"sub-{row:03}/sub-{row:03}_sessions.tsv", sep="\t", index=False)
    return root


def test_curved_ageing_is_no_difference_between_groups(everyone):
    ages, n_maps, accuracies = everyone.people["age"].to_numpy(), 0, []
    for seed in range(8):
        spread = np.abs(ages - 47) + np.random.default_rng(seed).normal(0, 6, len(ages))
        maps = everyone.take(np.argsort(spread)[np.r_[:40, -40:0]])
        imgs = [to_image(image, maps.grid) for image in maps.images]
        found = Regions().fit(imgs, np.arange(80) < 40, maps.people[["age", "sex"]]).metrics_
        n_maps += found["n_stable_voxels"] > 0
        accuracies.append(found["balanced_accuracy"])
    assert n_maps <= 1 and np.mean(accuracies) == pytest.approx(0.5, abs=0.07)


def test_twins_stay_in_one_fold(everyone, tmp_path):
    pairs, maps = np.arange(48) // 2, everyone.take(np.arange(48))
    mean = everyone.images.mean(axis=0)
    shared = everyone.images[48 + pairs] - mean
    images = np.maximum(mean + 0.6**0.5 * (maps.images - mean) + 0.4**0.5 * shared, 0)
    write_study(tmp_path, maps, images, group=groups(pairs < 12), family_id=pairs)
    assert is_nothing(analyse(tmp_path))
    assert (table(tmp_path, "predictions").groupby(pairs)["fold"].nunique() == 1).all()


def test_unequal_follow_up_makes_no_finding(sixty, tmp_path, capsys):
    follow_up(tmp_path, sixty, 0.99, np.where(HALF, 1, 2))
    analyse(tmp_path, *CHANGE, status=65)
    assert "interval" in capsys.readouterr().err
    follow_up(tmp_path, sixty, 0.99, np.where(HALF, 1, 1.5) + rng().uniform(0, 1.5, 60))
    assert is_nothing(analyse(tmp_path, *CHANGE))


@pytest.mark.parametrize("years", [1 / 365, 182])
def test_a_mistyped_date_is_named(sixty, tmp_path, capsys, years):
    analyse(follow_up(tmp_path, sixty, 1, [2] * 7 + [years] + [2] * 52), *CHANGE, status=65)
    assert "sub-007" in capsys.readouterr().err


@pytest.mark.parametrize("date_format", ["%d.%m.%Y", "%d-%b-%y", "%m/%d/%Y", "%Y%m%d"])
def test_dates_are_read_as_people_write_them(sixty, tmp_path, date_format):
    years = 2 + np.arange(60) / 60
    follow_up(tmp_path, sixty, 1, years, date_format)
    (comparison,) = plan_of(tmp_path, "group", "--contrast", "AD:CN", *CHANGE).comparisons
    assert [member.years for member in comparison.members] == pytest.approx(years, abs=0.01)


def test_a_new_scanner_at_the_second_visit_is_removed(sixty, tmp_path):
    is_new = HALF ^ (np.arange(60) % 5 == 0)
    change = np.where(is_new[:, None, None, None], gain_field(sixty, 0.03), 1)
    follow_up(tmp_path, sixty, change, [2] * 60, scanner=np.where(is_new, "B", "A"))
    assert is_nothing(analyse(tmp_path, *CHANGE))


def test_someone_without_a_second_scan_is_left_out_for_that_reason(sixty, tmp_path):
    follow_up(tmp_path, sixty, 1, [2] * 60)
    next(tmp_path.glob("sub-004/ses-2/anat/*.nii")).unlink()
    found = analyse(tmp_path, "--outcome", "age", *CHANGE)
    assert found["excluded"] == {"sub-004": "no GM scan in session 2"}


def test_each_modality_brings_its_own_visits_diagnosis_and_age(sixty, tmp_path):
    write_study(tmp_path, sixty, name=GM, session="ses-1")
    write_study(tmp_path, sixty, name=PET, session="ses-2", age=None)
    for row, age in enumerate(sixty.people["age"]):
        first, second = groups([row < 20, row < 30])
        rows = f"session_id\tgroup\tage\nses-1\t{first}\t{age}\nses-2\t{second}\t{age + 5}\n"
        write(tmp_path / f"sub-{row:03}/sub-{row:03}_sessions.tsv", rows)
    options = "--contrast", "AD:CN", "--modality", "GM", "pet"
    grey, pet = plan_of(tmp_path, "group", *options).comparisons
    assert (grey.group_sizes["AD"], pet.group_sizes["AD"]) == (20, 30)
    assert list(pet.covariates["age"] - grey.covariates["age"]) == pytest.approx([5] * 60)


@pytest.fixture
def graded(sixty):
    """Scores from 17 to 30, and maps with a loss that goes with them."""
    scores = rng().integers(17, 31, 60).astype(float)
    images = sixty.images * (1 - np.multiply.outer((30 - scores) / 26, blob(sixty)))
    return planted.Maps(images, sixty.grid, sixty.people), scores


@pytest.mark.parametrize("codes", [[-9], [-1], [190], [-1, -4, -1]])
def test_a_code_among_scores_is_named(graded, tmp_path, capsys, codes):
    maps, scores = graded
    scores[5 : 5 + len(codes)] = codes
    analyse(write_study(tmp_path, maps, MMSE=scores), "--outcome", "MMSE", status=65)
    message = capsys.readouterr().err
    assert all(f"sub-{5 + row:03}" in message for row in range(len(codes)))


def test_one_true_extreme_score_does_not_erase_a_result(graded, tmp_path):
    maps, scores = graded
    expected = analyse(write_study(tmp_path, maps, MMSE=scores), "--outcome", "MMSE")
    scores[scores.argmax()] = 0
    found = analyse(write_study(tmp_path, maps, MMSE=scores), "--outcome", "MMSE")
    assert found["n_stable_voxels"] > 0.5 * expected["n_stable_voxels"] > 0
    assert found["r"] > 0.5 * expected["r"]


def test_codes_of_age_bands_are_taken_as_ages(sixty, tmp_path):
    bands = (sixty.people["age"] // 10).astype(int)
    write_study(tmp_path, sixty, group=groups(HALF), age=bands)
    levels = {str(band): f"{10 * band}-{10 * band + 9} years" for band in set(bands)}
    write(tmp_path / "participants.json", {"age": {"Levels": levels}})
    (comparison,) = plan_of(tmp_path, "group", "--contrast", "AD:CN").comparisons
    assert list(comparison.covariates["age"]) == list(10 * bands + 4.5)


def test_people_who_trained_the_model_count_in_no_measure(everyone, tmp_path, capsys):
    is_patient = np.arange(178) % 2 == 0
    maps, young = with_loss(everyone, is_patient), np.flatnonzero(everyone.people["age"] < 55)
    trained, strangers = young[:60], young[60:79]
    oldest = everyone.people["age"].argmax()
    root = write_study(tmp_path / "a", maps.take(trained), group=groups(is_patient[trained]))
    analyse(root)
    rows = np.r_[oldest, strangers, trained[:30]]  # under other labels than in the training
    new = write_study(tmp_path / "b", maps.take(rows), group=groups(is_patient[rows]))
    assert tool("predict", result(root, "model.npz"), new, tmp_path / "scores.tsv") == 0
    notes = pd.read_csv(tmp_path / "scores.tsv", sep="\t")["note"].fillna("")
    assert list(notes.str.contains("training$")) == [False] * 20 + [True] * 30
    assert "age" in notes[0] and "sub-020" in capsys.readouterr().err
    measured = json.loads((tmp_path / "scores_metrics.json").read_text())
    assert sum(measured["group_sizes"].values()) == 20
