import json
import shutil

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from bids_app.deviations.results import read_assessments
from neurofoci import Deviations
from neurofoci.errors import InputError
from neurofoci.imaging.template import SPACE
from tests.commands import file_of, neurofoci, tool, validator_errors
from tests.platforms.brainlife_task import Task
from tests.reports.looking import marked_sides, words

NORMS = "group/controls-CN_mod-pet_norms.npz"


def table_of(out):
    path = out / "group/controls-CN_mod-pet_participants.tsv"
    return pd.read_csv(path, sep="\t", index_col="participant_id")


def metrics_of(out, person="sub-001"):
    return json.loads(file_of(out, "mod-pet_desc-deviation_metrics.json", person).read_text())


@pytest.fixture
def newcomer(dataset, tmp_path):
    """A dataset of the first patient alone."""
    root = tmp_path / "new"
    shutil.copytree(dataset / "sub-001", root / "sub-001")
    shutil.copy(dataset / "dataset_description.json", root)
    people = pd.read_csv(dataset / "participants.tsv", sep="\t")
    people[:1].drop(columns="group").to_csv(root / "participants.tsv", sep="\t", index=False)
    return root


def test_patients_are_found_on_their_side_and_controls_stand_against_the_others(assessed):
    people = table_of(assessed)
    patients, controls = people[:2], people[people["group"] == "CN"]
    assert set(patients["status"]) == {"abnormal"}
    assert patients["side"].iloc[0] == "left"
    assert controls["in_norms"].all() and not patients["in_norms"].any()
    assert (controls["status"] == "abnormal").sum() <= 1
    assert 0.35 < controls["p_value"].mean() < 0.65


def test_the_reader_gives_the_findings_with_their_voxels(assessed, clinic):
    (result,) = read_assessments(assessed, "sub-001")
    assert (result.modality, result.status, result.title) == ("pet", "abnormal", "FDG PET")
    assert assessed / result.findings[0].map == result.mask_path
    mask = nib.load(result.mask_path)
    is_found = mask.get_fdata() > 0
    assert clinic.planted["sub-001"][is_found].mean() > 0.8
    assert is_found.sum() * 6**3 == sum(finding.volume_mm3 for finding in result.findings)
    worst = result.read_regions().sort_values("z").iloc[0]
    assert worst["side"] == "left" and worst["centile"] < 0.1 and worst["asymmetry"] < -15


def test_saved_norms_the_group_level_and_python_agree(assessed, dataset, newcomer, tmp_path):
    assert neurofoci(newcomer, tmp_path / "out", "participant", "--norms", assessed / NORMS) == 0
    assert metrics_of(tmp_path / "out") == metrics_of(assessed)
    people = pd.read_csv(dataset / "participants.tsv", sep="\t")
    images = sorted(dataset.glob("sub-*/pet/*_pet.nii.gz"))
    fitted = Deviations(kind="pet").fit(images[3:], people[3:])
    (own,) = fitted.assess(images[:1], people[:1])
    assert own.summary == metrics_of(assessed)["summary"]
    published = nib.load(file_of(assessed, "desc-deviation_statmap.nii.gz", "sub-001"))
    np.testing.assert_allclose(own.z_img.get_fdata(), published.get_fdata(), atol=1e-3)


def test_each_session_is_assessed_with_its_own_age(assessed, newcomer, tmp_path):
    folder = newcomer / "sub-001"
    for session in ("a", "b"):
        (folder / f"ses-{session}/pet").mkdir(parents=True)
        for path in (folder / "pet").iterdir():
            name = path.name.replace("sub-001", f"sub-001_ses-{session}")
            shutil.copy(path, folder / f"ses-{session}/pet" / name)
    shutil.rmtree(folder / "pet")
    (folder / "sub-001_sessions.tsv").write_text("session_id\tage\nses-a\t70\nses-b\t25\n")
    assert neurofoci(newcomer, tmp_path / "out", "group", "--norms", assessed / NORMS) == 0
    first, second = read_assessments(tmp_path / "out", "sub-001")
    assert (first.session, first.doubts) == ("a", [])
    assert "age of 25 is outside" in second.doubts[0]
    assert list(table_of(tmp_path / "out")["session_id"]) == ["ses-a", "ses-b"]


def test_an_unusable_image_replaces_the_earlier_verdict_and_maps(assessed, newcomer, tmp_path):
    out = tmp_path / "out"
    assert neurofoci(newcomer, out, "participant", "--norms", assessed / NORMS) == 0
    (path,) = newcomer.glob("sub-001/pet/*.nii.gz")
    image = nib.load(path)
    nib.Nifti1Image(image.get_fdata()[:, ::-1, ::-1], image.affine).to_filename(path)
    assert neurofoci(newcomer, out, "participant", "--norms", assessed / NORMS) == 0
    (result,) = read_assessments(out, "sub-001")
    assert (result.status, result.mask_path, result.statmap_path) == ("inconclusive", None, None)
    assert "quality control" in result.summary


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("group --controls CN --alpha 0.01", "needs at least 99 controls, and there are only 20"),
        ("group --controls healthy", "There is no group healthy"),
        ("group --controls CN --participant-label 001", "chooses the controls too"),
        ("participant --controls CN", "belongs to the group level"),
        ("participant --direction lower", "Add --controls or --norms"),
        ("group --controls CN --norms NORMS", "Give either"),
        ("participant --norms NORMS --modality GM", "no norms for GM"),
        ("participant --norms NORMS --scaling none", "Saved norms fix --scaling"),
        ("participant --norms NORMS --alpha 0.01", "needs at least 99 controls"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(
    assessed, dataset, tmp_path, capsys, options, message
):
    given = [assessed / NORMS if word == "NORMS" else word for word in options.split()]
    assert neurofoci(dataset, tmp_path / "out", *given) in (64, 65)
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("out/sub-*"))


def test_another_tracer_is_refused(assessed, newcomer, tmp_path, capsys):
    (sidecar,) = newcomer.glob("sub-001/pet/*.json")
    sidecar.write_text('{"TracerName": "PiB"}')
    assert neurofoci(newcomer, tmp_path / "out", "participant", "--norms", assessed / NORMS) == 65
    assert "has the tracer PIB, and the norms FDG" in capsys.readouterr().err


def test_a_dry_run_knows_that_everything_is_up_to_date(assessed, dataset, capsys):
    assert neurofoci(dataset, assessed, "group", "--controls", "CN", "--dry-run") == 0
    said = capsys.readouterr().out
    assert "23 scans against CN (n = 20); covariates: age, sex" in said
    assert "would be reused: controls-CN_mod-pet_norms, sub-001" in said
    assert "computed again" not in said


def test_a_brainlife_task_assesses_one_person(assessed, dataset, tmp_path):
    task, (image,) = Task(tmp_path), dataset.glob("sub-001/pet/*.nii.gz")
    person = pd.read_csv(dataset / "participants.tsv", sep="\t").iloc[0]
    known = {"subject": "001", "age": person["age"], "sex": person["sex"], "space": SPACE}
    task.config["pet"] = task.add("pet", image, "pet.nii.gz", **known)
    task.config["norms"] = task.add("norms", assessed / NORMS, "norms.npz")
    assert tool("brainlife", task.save()) == 0
    assert task.product()[0]["msg"] == f"sub-001, FDG PET: {metrics_of(assessed)['summary']}"
    published = file_of(assessed, "desc-deviation_mask.nii.gz", "sub-001")
    assert (task.folder / "mask/mask.nii.gz").read_bytes() == published.read_bytes()


def test_the_pages_say_what_the_records_say(assessed):
    for person in ("sub-001", "sub-003"):
        assert metrics_of(assessed, person)["summary"] in words(assessed / f"{person}.html")
    assert "What this result does not rule out" in words(assessed / "sub-003.html")
    assert "Higher values, which were not searched" in words(assessed / "sub-003.html")
    assert "1 of 1 in TLE; 0 of 1 in headache" in words(assessed / "group.html")
    (picture,) = assessed.glob("sub-001/figures/*_desc-finding1.png")
    assert set(marked_sides(Image.open(picture))) == {"L"}


def test_the_output_is_valid_bids(assessed):
    assert validator_errors(assessed) == []


def test_the_norms_name_nobody_and_damage_is_told(assessed, tmp_path):
    content = (assessed / NORMS).read_bytes()
    assert b"sub-0" not in content and str(assessed.parent).encode() not in content
    (cut := tmp_path / "cut.npz").write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match="not a whole neurofoci norms file"):
        Deviations.load(cut)
