"""Studies of real maps in which a finding would be false. Each gives none, or names the cause."""

import json
from dataclasses import replace

import numpy as np
import pytest

from neurofoci import Regions
from neurofoci.cohort.people.measurements import impossible_ages
from neurofoci.cohort.people.roles import role_of
from neurofoci.errors import InputError
from neurofoci.imaging.atlas import reference_mask
from neurofoci.imaging.grid import Grid
from neurofoci.imaging.nifti import to_image
from neurofoci.imaging.smoothing import smooth
from tests.regions.studies import (
    GM,
    PET,
    analyse,
    blob,
    gain_field,
    groups,
    is_nothing,
    table,
    with_loss,
    write_study,
)

HALF = np.arange(60) < 30


def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("told_by", ["site", "hospital", "sidecars", "acq"])
def test_a_site_that_goes_with_the_groups_is_removed(everyone, tmp_path, capsys, told_by):
    maps, is_patient = everyone.take(np.arange(154)), np.arange(154) < 77
    at_a = is_patient ^ (np.arange(154) % 7 == 0)
    images = np.where(at_a[:, None, None, None], maps.images * gain_field(maps, 0.08), maps.images)
    told = {
        "site": {"site": np.where(at_a, "A", "B")},
        "hospital": {"hospital": np.where(at_a, 2, 1 + 2 * (np.arange(154) % 2))},
        "sidecars": {"sidecars": [{"Manufacturer": "GE" if a else "Philips"} for a in at_a]},
        "acq": {
            "name": [GM.replace("_space", "_acq-a_space" if a else "_acq-b_space") for a in at_a]
        },
    }
    root = write_study(tmp_path, maps, images, group=groups(is_patient), **told[told_by])
    assert is_nothing(analyse(root))
    assert "Not available: head size." in capsys.readouterr().out
    assert "Removed: age, sex, " in (root / "derivatives/out/group.html").read_text()
    if told_by == "site":
        unadjusted = analyse(root, "--covariates", "age", "sex")
        assert unadjusted["n_stable_voxels"] and unadjusted["nuisance"]["not_removed"] == ["site"]


def test_head_size_is_removed_and_a_test_score_is_only_shown(everyone, tmp_path):
    size = everyone.people["brain_volume_ml"].to_numpy()
    is_patient = (size - size.mean()) / size.std() + rng().normal(0, 1.2, 178) > 0
    mmse = rng().normal(28 - 6 * is_patient)
    found = analyse(
        write_study(tmp_path, everyone, group=groups(is_patient), eTIV=1000 * size, MMSE=mmse)
    )
    assert is_nothing(found) and found["nuisance"]["removed"] == ["age", "sex", "eTIV"]
    assert [(one["column"], one["p"] < 1e-9) for one in found["other_columns"]] == [("MMSE", True)]


@pytest.mark.parametrize(
    ("role", "names"),
    [
        (
            "age",
            "Age, age_bl, age_baseline, AgeMRI_W1, Age (years), age_at_scan, "
            "AGE_AT_VISIT, scan_age, age_months, interview_age",
        ),
        ("sex", "Sex (M/F), PTGENDER, gender, sex_at_birth, is_female, M/F"),
        (
            "site",
            "SITE_ID, site, Scanner, hospital, centre, imaging_center, FLDSTRENG, scanner_model",
        ),
        (
            "head size",
            "TIV, eTIV, ICV_bl, EstimatedTotalIntraCranialVol, tiv_ml, ICV (mm3), head_size",
        ),
        (
            None,
            "age_at_onset, age_group, age_at_death, stage, brain_age, language, dosage, "
            "composite, lesion_site, brain_volume_ml, MMSE, cognitive, years_education",
        ),
    ],
)
def test_columns_are_recognised_as_real_tables_name_them(role, names):
    assert {name: role_of(name) for name in names.split(", ")} == dict.fromkeys(
        names.split(", "), role
    )


@pytest.fixture
def aged(everyone):
    """A study in which the patients are only older, by any name of the column for age."""
    ages = everyone.people["age"].to_numpy()
    is_patient = ages + rng().normal(0, 18, 178) > 50

    def write(root, **columns):
        sex = {"Sex (M/F)": everyone.people["sex"]}
        return write_study(
            root, everyone, group=groups(is_patient), age=None, sex=None, **sex, **columns
        )

    return write, ages


def test_age_is_removed_by_any_name_and_in_stated_units(aged, tmp_path):
    write, ages = aged
    analyse(write(tmp_path, AgeMRI_W1=12 * ages, age_at_onset=ages - 5), status=65)
    (tmp_path / "participants.json").write_text(json.dumps({"AgeMRI_W1": {"Units": "months"}}))
    found = analyse(tmp_path)
    assert is_nothing(found) and found["nuisance"]["removed"] == ["AgeMRI_W1", "Sex (M/F)"]
    assert list(table(tmp_path, "participants")["AgeMRI_W1"]) == pytest.approx(ages)


def test_doubtful_ages_are_named(aged, tmp_path, capsys):
    write, ages = aged
    analyse(write(tmp_path, age_bl=ages, age_scan_2=ages + 1), status=64)
    assert "age_bl and age_scan_2" in capsys.readouterr().err
    analyse(write(tmp_path, age_bl=np.where(np.arange(178) == 4, 999, ages)), status=65)
    assert "999.0 (sub-004, line 6)" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("ages", "wrong"),
    [
        ([4, 5, 6, 7, 5, 6, 8, 4, 5, 72, 60], [72, 60]),
        ([6, 7, 8, 9, 60, 65, 70, 75], []),
        ([30, 40, -99, 50], [-99]),
    ],
)
def test_only_ages_that_cannot_be_are_refused(ages, wrong):
    assert list(np.array(ages)[impossible_ages(np.array(ages, float))]) == wrong


@pytest.mark.parametrize("noise", [0, 0.05])
def test_one_person_counts_once(everyone, tmp_path, capsys, noise):
    maps = everyone.take(np.arange(100) // 2)
    images = maps.images * (1 + noise * rng().normal(size=maps.images.shape))
    root = write_study(
        tmp_path, maps, images, group=groups(np.arange(100) < 50), person=np.arange(100) // 2
    )
    analyse(root, status=65)
    assert "sub-000 and sub-001; sub-002 and sub-003" in capsys.readouterr().err
    found = analyse(root, "--cv-groups", "person")
    low, high = found["intervals"]["balanced_accuracy"]
    assert is_nothing(found) and high - low > 0.35  # as for 50 people; 100 would give 0.27
    assert len(found["excluded"]) == (0 if noise else 50)


def fit(maps, images, is_patient=HALF, **options):
    return Regions().fit([to_image(image, maps.grid) for image in images], is_patient, **options)


def test_a_smoothed_copy_is_a_copy(sixty):
    images = [*sixty.images[:59], smooth(sixty.images[3], sixty.grid, 8)]
    with pytest.raises(InputError, match=r"near copies, as of one person: \D*4 and \D*60\. "):
        fit(sixty, images)


@pytest.mark.parametrize(("n_patients", "n_controls"), [(30, 0), (21, 5), (15, 15), (9, 9)])
@pytest.mark.parametrize("step", ["smoother", "mirror images"])
def test_a_step_that_no_name_tells_of_must_not_go_with_the_groups(
    sixty, step, n_patients, n_controls
):
    images = sixty.images.copy()
    for row in [*range(n_patients), *range(30, 30 + n_controls)]:
        images[row] = (
            smooth(images[row], sixty.grid, 8) if step == "smoother" else images[row, ::-1]
        )
    if n_patients == n_controls:
        metrics = fit(sixty, images).metrics_
        assert metrics["n_stable_voxels"] == 0
        assert metrics["balanced_accuracy"] < 0.65  # 2.3 standard errors above chance
    else:
        with pytest.raises(InputError, match=f"{step} .* the rest, and that goes with the group"):
            fit(sixty, images)


def test_lesions_on_opposite_sides_are_no_mirror_images(sixty):
    sides = [blob(sixty, (x, -20, 0), sigma_mm=25) for x in (-45, 45)]
    images = sixty.images * (1 - 0.7 * np.repeat(sides, 30, axis=0))
    assert fit(sixty, images).metrics_["balanced_accuracy"] > 0.95


@pytest.mark.parametrize("side", [-1, 1])
def test_a_mask_of_one_hemisphere_has_no_asymmetry_to_check(sixty, side):
    mask = to_image(side * sixty.coordinates_mm[..., 0] > 10, sixty.grid)
    imgs = [to_image(image, sixty.grid) for image in with_loss(sixty, HALF).images]
    model = Regions(mask_img=mask).fit(imgs, HALF)
    assert set(model.clusters_["side"]) == ({"left"} if side < 0 else set())
    assert np.isfinite(model.decision_function(imgs[:3])).all()


def test_a_mirrored_newcomer_gets_no_score(everyone, sixty):
    model = fit(sixty, sixty.images)
    with pytest.raises(InputError, match="left and right are swapped"):
        model.predict([to_image(everyone.images[100, ::-1], everyone.grid)])


def test_a_model_of_few_people_accepts_other_healthy_ones(everyone):
    model = fit(everyone, everyone.images[:6], np.arange(6) < 3)
    others = [to_image(image, everyone.grid) for image in everyone.images[6:]]
    assert np.isfinite(model.decision_function(others)).all()


def test_relatives_are_no_copies_and_one_mixed_family_erases_nothing(everyone, tmp_path):
    maps, is_patient = everyone.take(np.arange(62)), np.arange(62) < 31
    shared = everyone.images[100:131].repeat(2, axis=0)
    alike = with_loss(replace(maps, images=(maps.images + shared) / 2), is_patient)
    root = write_study(tmp_path, alike, group=groups(is_patient), family=np.arange(62) // 2)
    found = analyse(root, "--cv-groups", "family")
    without = analyse(
        root,
        "--cv-groups",
        "family",
        "--participant-label",
        *(f"{n:03}" for n in range(62) if n // 2 != 15),
    )
    assert (
        not found["excluded"] and found["n_stable_voxels"] > 0.6 * without["n_stable_voxels"] > 10
    )


@pytest.mark.parametrize(
    ("names", "sidecars", "options", "named"),
    [
        ((PET.replace("_desc", "_pvc-RL_desc"), PET), None, [], "pvc-RL (30)"),
        ([PET.replace("_desc", f"_cohort-{n}_desc") for n in (2, 5)], None, [], "cohort-2 (30)"),
        ((PET, PET), ({"ReconFilterSize": 2}, {"ReconFilterSize": 6}), [], "ReconFilterSize"),
        (
            (PET, PET),
            ({"SoftwareVersions": "a"}, {"SoftwareVersions": "b"}),
            ["--covariates", "none"],
            "SoftwareVersions",
        ),
        (
            ("x/{}_pvc-RL_pet", "x/{}_pet"),
            None,
            ["--image-pattern", "*/x/{participant_id}_*"],
            "pvc",
        ),
        (
            ("x/swp1{}", "x/wp1{}"),
            None,
            ["--image-pattern", "*/x/*{participant_id}.nii"],
            "swp1 (30)",
        ),
        ((PET, PET.replace("2009cAsym", "6Asym")), None, [], "MNI152NLin6Asym"),
    ],
)
def test_unlike_images_are_never_compared(sixty, tmp_path, capsys, names, sidecars, options, named):
    own = {
        "name": [names[0]] * 30 + [names[1]] * 30,
        "sidecars": sidecars and [sidecars[0]] * 30 + [sidecars[1]] * 30,
    }
    analyse(
        write_study(tmp_path, sixty, group=groups(HALF), **own),
        "--modality",
        "pet",
        *options,
        status=65,
    )
    assert named in capsys.readouterr().err


@pytest.mark.parametrize("shift_mm", [(88, 124, 70), (20, 0, 0)])
def test_images_off_the_template_get_no_side(sixty, shift_mm):
    affine = sixty.grid.affine.copy()
    affine[:3, 3] += shift_mm
    with pytest.raises(InputError, match="does not lie on the MNI template"):
        Regions().fit(
            [to_image(image, Grid(sixty.grid.shape, affine)) for image in sixty.images], HALF
        )


@pytest.fixture
def pet(sixty):
    return np.array(
        [
            smooth(image, sixty.grid, 8) + 0.1 * (sixty.images.mean(0) > 0.02)
            for image in sixty.images
        ]
    )


@pytest.mark.parametrize(
    ("sidecar", "dosed", "status"),
    [
        ({"TracerName": "Florbetapir"}, True, 0),
        ({"Units": "SUVR"}, False, 0),
        ({}, True, 65),
        ({}, False, 65),
        ({"TracerName": "UCB-J"}, True, 64),
    ],
)
def test_a_rise_in_the_whole_cortex_is_never_a_fall(
    sixty, pet, tmp_path, capsys, sidecar, dosed, status
):
    cerebellum = reference_mask("cerebellum-brainstem", sixty.grid)
    pet /= pet[:, cerebellum].mean(axis=1)[:, None, None, None]
    pet[HALF] *= np.where(cerebellum, 1, 1.6)
    pet *= rng().lognormal(0, 0.3 * dosed, 60)[:, None, None, None]
    root = write_study(tmp_path, sixty, pet, PET, sidecar, group=groups(HALF))
    analyse(root, status=status)
    if status:
        assert "--reference-region" in capsys.readouterr().err
        analyse(root, "--reference-region", "cerebellum")
    assert set(table(root, "clusters")["direction"]) == {"higher in AD"}


def test_a_dark_hemisphere_is_disease_and_not_misregistration(sixty, pet, tmp_path):
    pet[:3] *= np.where(sixty.coordinates_mm[..., 0] < 0, 0.65, 1)
    pet[59] = np.roll(pet[59], 3, axis=1) + 0.01
    found = analyse(
        write_study(tmp_path, sixty, pet, PET, {"TracerName": "FDG"}, group=groups(HALF))
    )
    assert list(found["excluded"]) == ["sub-059"]


def test_held_out_sites_are_measured_within_each(everyone, tmp_path):
    sites = np.arange(178) % 3
    is_patient = rng().random(178) < np.array([0.2, 0.5, 0.8])[sites]
    fields = np.array([gain_field(everyone, size) for size in (0.1, -0.1, 0.05)])
    root = write_study(
        tmp_path, everyone, everyone.images * fields[sites], group=groups(is_patient), site=sites
    )
    found = analyse(root, "--cv-groups", "site")
    people = table(root, "predictions").assign(site=sites)
    within = (
        (people["group"] == people["predicted"]).groupby([people["site"], people["group"]]).mean()
    )
    assert found["balanced_accuracy"] == pytest.approx(within.mean()) and is_nothing(found)
    assert found["by_site"]["2"]["sensitivity"] == pytest.approx(within[2, "AD"])


@pytest.mark.parametrize(
    ("names", "stem"),
    [
        (("+", "-"), "plusvsminus"),
        (("Aβ-", "Aτ-"), "AbetavsAtau"),
        (("stage:2", "stage:0"), "stage2vsstage0"),
    ],
)
def test_groups_may_have_any_name(sixty, tmp_path, names, stem):
    found = analyse(
        write_study(tmp_path, sixty, group=np.where(HALF, *names)), "--contrast", ":".join(names)
    )
    assert found["group_sizes"] == dict.fromkeys(names, 30)
    assert (tmp_path / f"derivatives/out/group/contrast-{stem}_mod-GM_model.npz").exists()
