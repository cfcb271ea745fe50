import base64
import io
import json
import shutil
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from PIL import Image

from benchmarks.preprocess.fields import write_field_map
from bids_app.cli import tools
from bids_app.cli.parser import parse_settings
from bids_app.cli.plan import make_plan
from bids_app.focus.events import find_events
from bids_app.platforms.brainlife import Config
from bids_app.platforms.brainlife_product import write_product
from tests.platforms.brainlife_task import BY_NAME, Task
from tests.platforms.running import REPOSITORY, STEM, contents, results, run
from tests.preprocess import phantom
from tests.preprocess.test_distortion import ENCODED, stored_mean
from tests.trees import found, make_tree, write


@pytest.fixture
def task(tmp_path):
    return Task(tmp_path)


def plan_of_task(task):
    config = Config(task.save())
    dataset = config.dataset(task.folder / "links")
    settings = parse_settings([str(dataset), "out", config.level, *config.options()])
    return settings, make_plan(settings)


def test_main_runs_regions_on_inputs_in_any_order(task, cohort, local_regions):
    task.add_cohort(cohort)
    before = contents(task.save().parent.parent / "staging")
    run(REPOSITORY / "main", cwd=task.folder, NEUROFOCI_IMAGE="")
    there, here = results(task.folder / "output"), results(local_regions)
    assert there | BY_NAME == here | BY_NAME
    assert contents(task.folder.parent / "staging") == before
    metrics = json.loads((local_regions / f"{STEM}_metrics.json").read_text())
    assert f"balanced accuracy {metrics['balanced_accuracy']:.2f}" in task.product()[0]["msg"]
    assert contents(task.folder / "mask")["mask.nii.gz"] == here[f"{STEM}_desc-stable_mask.nii.gz"]
    assert (task.folder / "product.json").stat().st_size < 10_000


def test_focus_on_a_preprocessed_run(task, runs, local_focus):
    task.add_run(runs)
    assert tools.main(["brainlife", str(task.save())]) == 0
    maps = "sub-01/func/*.nii.gz"
    assert contents(task.folder / "output", maps) == contents(local_focus, maps) != {}
    metrics = json.loads(next(local_focus.glob("sub-01/*pooled_metrics.json")).read_text())
    assert metrics["summary"] in task.product()[0]["msg"]
    assert task.product()[-1]["type"] == "image/png"


@pytest.mark.parametrize("x_step", [4, -4])
def test_the_picture_has_the_left_on_the_left(task, local_regions, x_step):
    affine = nib.affines.from_matvec(np.diag([x_step, 4, 4]), [-20 * x_step, -40, -40])
    points = nib.affines.apply_affine(affine, np.moveaxis(np.indices((41, 21, 21)), 0, -1))
    ball = np.linalg.norm(points - [-45, 0, 0], axis=-1) < 12
    shutil.copytree(local_regions / "group", task.folder / "group")
    image = nib.Nifti1Image(ball.astype(np.uint8), affine)
    image.to_filename(task.folder / f"{STEM}_desc-stable_mask.nii.gz")
    write_product(task.folder, task.folder, "group")
    picture = Image.open(io.BytesIO(base64.b64decode(task.product()[-1]["base64"])))
    pixels = np.array(picture.convert("RGB"), int)
    red = np.flatnonzero((pixels[..., 0] > pixels[..., 1] + 100).any(axis=0))
    assert set(red // (picture.width // 4)) == {0, 2}  # the left half of each of two views


@pytest.mark.parametrize("form", ["pasted", "list", "file", "older file"])
def test_group_age_and_sex_come_from_the_projects_table(task, cohort, form):
    task.add_cohort(cohort)
    rows = [entry["meta"] for entry in task.config["_inputs"]]
    for entry in task.config["_inputs"]:
        entry["meta"] = {"subject": entry["meta"]["subject"]}
    older = {row["subject"]: {k: row[k] for k in row if k != "subject"} for row in rows}
    path = write(
        task.folder.parent / "project/participants.json", rows if form == "file" else older
    )
    task.config["participants"] = {"pasted": json.dumps(rows), "list": rows}.get(form, str(path))
    (comparison,) = plan_of_task(task)[1].comparisons
    people = {m.participant_id: (m.group, m.covariates["age"]) for m in comparison.members}
    assert people == {f"sub-{row['subject']}": (row["group"], row["age"]) for row in rows}


def test_runs_are_told_apart_by_their_acquisition(task, tmp_path):
    image = make_tree(tmp_path / "tree", "x/a_bold.nii.gz") / "x/a_bold.nii.gz"
    metas = [{"acquisition": "mb 4", "acq": "other"}, {"acq": "sb"}, {"acq": "sb", "dir": "PA"}]
    task.config["bold"] = [task.add("bold", image, "bold.nii.gz", **meta) for meta in metas]
    assert found(plan_of_task(task)[1]) == [
        f"sub-01_task-rest_{entities}_bold.nii.gz"
        for entities in ("acq-mb4", "acq-sb", "acq-sb_dir-PA")
    ]


def test_a_raw_run_finds_its_anatomy_sidecar_and_options(task, tmp_path):
    tree = make_tree(tmp_path / "tree", "x/a_bold.nii.gz", "x/a_T1w.nii.gz")
    who = {"subject": "P_7", "session": "pre", "datatype": "func"}
    bold = task.add("bold", tree / "x/a_bold.nii.gz", "bold.nii.gz", RepetitionTime=1.5, **who)
    t1 = task.add("t1", tree / "x/a_T1w.nii.gz", "t1.nii.gz", **who)
    task.config |= {"bold": bold, "t1": t1, "confounds": "../absent.tsv", "space": ""}
    task.config |= {"fwhm": 6, "covariates": "age 'scan site'", "dry_run": False, "task_id": None}
    task.config["pet_window"] = "30 60"
    settings, plan = plan_of_task(task)
    (scan,) = plan.scans
    assert scan.path.name == "sub-P7_ses-pre_task-rest_bold.nii.gz"
    assert scan.metadata == {"RepetitionTime": 1.5}
    assert scan.t1w.path.samefile(task.folder / t1)
    assert (settings.analysis.fwhm_mm, settings.study.covariates) == (6, ("age", "scan site"))
    assert settings.preprocessing.pet_window_min == (30, 60)
    assert not settings.execution.dry_run


@pytest.mark.parametrize(
    ("change", "code", "text"),
    [
        (lambda c: c.update(permutation=9), 64, "permutation is neither an input nor an option"),
        (lambda c: c.update(contrast="--dry-run"), 64, "write PATIENTS:REFERENCE"),
        (lambda c: c.update(contrast="<b>:CN"), 64, "<b>"),
        (lambda c: c.pop("space"), 64, "must be in a template space"),
        (lambda c: c["gm"].reverse(), 65, "whose they are is unknown"),
        (lambda c: c["gm"].pop(), 65, "whose they are is unknown"),
        (lambda c: [i["meta"].pop("subject") for i in c["_inputs"]], 65, "the same subject"),
        (
            lambda c: [i.update(meta={"subject": i["meta"]["subject"]}) for i in c["_inputs"]],
            66,
            "Participants Info",
        ),
        (lambda c: c.update(participants='[{"group": "AD"}]'), 65, '"subject": "01"'),
        (
            lambda c: c.update(participants='[{"subject": '),
            65,
            "participants: it is not valid JSON",
        ),
        (lambda c: c.pop("gm"), 66, "names no input"),
    ],
)
def test_a_fault_is_shown_in_the_product(task, cohort, change, code, text):
    task.add_cohort(cohort)
    change(task.config)
    earlier = write(task.folder / "mask/mask.nii.gz", "of an earlier run")
    assert tools.main(["brainlife", str(task.save())]) == code
    (item,) = task.product()
    assert item["type"] == "error"
    assert text in item["msg"]
    assert not earlier.exists()


@pytest.mark.parametrize("kind", [None, "phasediff", "two opposites"])
def test_a_raw_run_gets_the_tasks_field_map_and_events(task, tmp_path, kind):
    mean = stored_mean(tmp_path, "RAS")
    series = np.repeat(mean.get_fdata()[..., None], 12, axis=3)
    source = phantom.save(tmp_path / "run.nii", series, mean.affine, "RAS")
    visit = {"subject": "a", "session": "2"}
    meta = visit | ENCODED | {"RepetitionTime": 2, "B0FieldSource": "pepolar0"}
    task.config["bold"] = task.add("bold", source, "bold.nii", **meta)
    task.config["events"] = str(write(tmp_path / "events.tsv", "onset\tduration\n"))
    task.config["phase1"] = "../absent/phase1.nii.gz"
    if kind:
        write_field_map(tmp_path / "fmap/x", kind, mean, np.zeros(3), "j", IntendedFor="elsewhere")
    keys = {"phasediff": ["magnitude1", "phasediff"], "two opposites": ["epi1", "epi2"], None: []}
    for key, path in zip(keys[kind], sorted(tmp_path.glob("fmap/*.nii")), strict=True):
        task.config[key] = task.add(key, path, f"{key}.nii", **visit)
        task.config[f"{key}_json"] = str(path.with_suffix(".json"))
    settings, plan = plan_of_task(task)
    (scan,) = plan.runs
    assert sorted(Path(image.path).resolve().stem for image in scan.field_map) == keys[kind]
    assert find_events(scan, settings).resolve() == tmp_path / "events.tsv"
