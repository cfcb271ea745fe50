"""`Regions` gives the command's checks and numbers, and behaves as scikit-learn's users expect."""

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from neurofoci import Regions
from neurofoci.errors import InputError, UsageError
from neurofoci.imaging.nifti import to_image
from tests.commands import tool
from tests.regions.studies import PET, analyse, groups, result, table, with_loss, write_study
from tests.trees import plan_of

HALF = np.arange(60) < 30
MEASURES = "balanced_accuracy", "auc", "lambda", "n_stable_voxels"


@pytest.fixture
def sick(sixty):
    return with_loss(sixty, HALF)


def images_of(maps):
    return [to_image(image, maps.grid) for image in maps.images]


def both_ways(root, *options, **parameters):
    """The estimator, fitted on the files and the table of a study, once it equals the command."""
    expected = analyse(root, *options)
    people = pd.read_csv(root / "participants.tsv", sep="\t")
    paths = sorted(path for path in root.glob("sub-*/*/*.nii") if "_mask" not in path.name)
    found = Regions(**parameters).fit(paths, people["group"], people)
    assert {key: found.metrics_[key] for key in MEASURES} == pytest.approx(
        {key: expected[key] for key in MEASURES}, rel=1e-4
    )
    assert found.metrics_["intensity_scaling"] == expected["intensity_scaling"]
    assert found.metrics_["nuisance"]["removed"] == expected["nuisance"]["removed"]
    mask = nib.load(result(root, "desc-stable_mask.nii.gz")).get_fdata()
    assert mask.any() and np.array_equal(found.stable_mask_img_.get_fdata(), mask)
    names = ["side", "region", "direction"]
    assert found.clusters_[names].equals(table(root, "clusters")[names])
    return found, paths, people


def test_the_estimator_gives_the_commands_result(sick, tmp_path):
    sites = np.repeat(np.arange(30), [1, 2, 3] * 10)
    site = np.random.default_rng(0).permutation(sites)
    root = write_study(tmp_path, sick, group=groups(HALF), site=site, MMSE=28 - 6 * HALF)
    found, paths, people = both_ways(root, "--permutations", 3, permutations=3, n_jobs=-1)
    assert found.clusters_["direction"][0] == "lower in AD"
    assert tool("predict", result(root, "model.npz"), root, tmp_path / "scores.tsv") == 0
    scores = pd.read_csv(tmp_path / "scores.tsv", sep="\t")
    assert list(found.predict(paths, people)) == list(scores["predicted"])
    loaded = Regions.load(result(root, "model.npz"))
    for estimator in (found, loaded):
        own = estimator.score_table(paths, people)["score"]
        assert list(own) == pytest.approx(list(scores["score"]), abs=1e-3)


def test_pet_frames_inherited_sidecars_and_brain_masks_count_in_python_too(sick, sixty, tmp_path):
    frames = np.stack([sick.images, sixty.images[::-1]], axis=-1) + 0.05
    root = write_study(tmp_path, sick, frames, PET, group=groups(HALF))
    (root / "pet.json").write_text(
        '{"TracerName": "FDG", "FrameTimesStart": [1800, 3540], "FrameDuration": [1740, 60]}'
    )
    brain = sick.images.mean(axis=0) > 0.05
    brain[:, :8] = False
    for path in root.glob("sub-*/pet/*.nii"):
        name = path.name.replace("desc-preproc_pet", "desc-brain_mask")
        to_image(brain, sick.grid).to_filename(path.with_name(name))
    found, _, _ = both_ways(root, kind="pet")
    assert not found.maps_["importance"].get_fdata()[:, :8].any()


def test_a_numeric_race_and_scanner_numbers_are_categories(sick):
    people = sick.people[["age"]].assign(race=[1, 2, 5] * 20, scanner=[1670451.0, 1670452.0] * 30)
    found = Regions().fit(images_of(sick), groups(HALF), people)
    named = people.assign(race=list("abc") * 20, scanner=list("xy") * 30)
    expected = Regions().fit(images_of(sick), groups(HALF), named)
    assert list(found.predictions_["score"]) == pytest.approx(list(expected.predictions_["score"]))


@pytest.mark.parametrize(
    ("labels", "contrast"),
    [
        (["AD", "CN"], None),
        (["patient", "Control"], None),
        ([True, False], None),
        ([1, 0], None),
        (["a", "b"], ("a", "b")),
        ([1, 2], (1, 2)),
    ],
)
def test_the_patients_are_the_patients(sick, labels, contrast):
    y, imgs = np.where(HALF, *labels), images_of(sick)
    found = Regions(contrast=contrast).fit(imgs, y)
    assert found.maps_["evidence"].get_fdata()[found.stable_mask_img_.get_fdata() > 0].max() < 0
    assert found.score(imgs, y) > 0.9
    likeliest = found.classes_[found.predict_proba(imgs).argmax(axis=1)]
    assert np.array_equal(likeliest, found.predict(imgs))
    assert np.array_equal(found.classes_[1 * (found.decision_function(imgs) > 0)], likeliest)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", "b"] * 30, "contrast="),
        (["AD", "CN"] * 29 + ["AD", np.nan], "no value in row 59"),
        (pd.Categorical([0, 1, 2] * 20), "contrast="),
        ([*range(59), -99], "code for a missing value"),
    ],
)
def test_an_unclear_outcome_gets_a_message(sick, y, message):
    with pytest.raises((InputError, UsageError), match=message):
        Regions().fit(images_of(sick), y)


def test_pandas_objects_are_paired_by_their_index(sick):
    people = sick.people.set_index("participant_id").assign(group=groups(HALF))
    imgs, covariates = images_of(sick), people[["age", "sex"]]
    expected = Regions().fit(imgs, people["group"], covariates)
    found = Regions().fit(imgs, people["group"], covariates.sort_values("age"))
    assert found.predictions_.equals(expected.predictions_)
    with pytest.raises(InputError, match="index of covariates differs"):
        Regions().fit(imgs, people["group"], covariates.rename(index=str.upper))


def test_a_failed_refit_leaves_the_old_fit_whole(sick):
    imgs = images_of(sick)
    found = Regions().fit(imgs, groups(HALF))
    before = found.predict(imgs)
    with pytest.raises(InputError, match="copies"):
        found.fit([imgs[1], *imgs[1:]], np.where(HALF, "control", "sick"))
    assert np.array_equal(found.predict(imgs), before)
    with pytest.raises(InputError, match="local_controls must be True or False"):
        found.predict(imgs, local_controls=groups(HALF))


def test_it_takes_what_scikit_learn_and_nilearn_take(sick, tmp_path):
    with pytest.raises(NotFittedError):
        Regions().predict_proba(images_of(sick))
    nib.concat_images(images_of(sick)).to_filename(path := tmp_path / "everyone.nii")
    found = Regions(random_state=None).fit(path, groups(HALF))
    assert found.metrics_["group_sizes"] == {"AD": 30, "CN": 30}
    # The groups are sorted, so folds that were not stratified would train on one of them.
    assert cross_val_score(clone(found), images_of(sick), groups(HALF), cv=2).min() > 0.7


@pytest.mark.parametrize("column", ["age_month6", "age_week12"])
def test_a_visits_name_is_no_unit_of_age(sixty, tmp_path, column):
    ages = sixty.people["age"]
    write_study(tmp_path, sixty, group=groups(HALF), age=None, **{column: ages})
    (comparison,) = plan_of(tmp_path, "group", "--contrast", "AD:CN").comparisons
    assert list(comparison.covariates[column]) == pytest.approx(list(ages))


def test_a_squared_or_centred_age_is_accepted(sixty, tmp_path):
    ages = sixty.people["age"]
    write_study(tmp_path, sixty, group=groups(HALF), age=ages - ages.mean(), age2=ages**2)
    found = analyse(tmp_path, "--covariates", "age", "age2")
    assert found["nuisance"]["removed"] == ["age", "age2"]
