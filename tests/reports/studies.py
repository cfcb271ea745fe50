"""Small datasets with a blob on a known side, written with nibabel alone, and drawing them."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.orientations import axcodes2ornt, ornt_transform

from bids_app.cli.parser import parse_settings
from bids_app.cli.stages import report
from bids_app.engine.runner import Runner
from neurofoci.imaging.template import SPACE, template_grid, template_on
from neurofoci.simulate.run import simulate_run
from neurofoci.simulate.scenario import PlantedFocus, Scenario
from tests.trees import write

PATIENTS, REFERENCE = '<img src=x onerror="alert(1)">', "</script>{{ 7 * 7 }} & co"
COVARIATE = "<i>dose</i>"
CENTRES = {"left": (-44, -24, 10), "right": (44, -24, 10)}
# The storage order of each person's run, and the side of their focus.
RUNS = {"sub-01": ("RAS", "left"), "sub-02": ("LAS", "right"), "sub-03": ("RAS", None)}


def save(path, ras_data, affine, storage):
    image = nib.Nifti1Image(np.asarray(ras_data, np.float32), affine)
    path.parent.mkdir(parents=True, exist_ok=True)
    turn = ornt_transform(axcodes2ornt("RAS"), axcodes2ornt(storage))
    image.as_reoriented(turn).to_filename(path)


def ball(shape, affine, centre_mm, radius_mm=16):
    points = nib.affines.apply_affine(affine, np.stack(np.indices(shape), axis=-1))
    return np.linalg.norm(points - centre_mm, axis=-1) < radius_mm


def describe(root):
    description = {"Name": "test", "BIDSVersion": "1.10.0", "DatasetType": "derivative"}
    write(root / "dataset_description.json", description | {"GeneratedBy": [{"Name": "test"}]})


def write_cohort(root, storage, side):
    """Twelve patients with a deficit, twelve others, and twelve more who are just like those."""
    grid, rng = template_grid(6), np.random.default_rng(0)
    grey = 0.2 * (template_on(grid, "brain") > 0.5) + 0.6 * template_on(grid, "gm")
    deficit = 0.4 * ball(grid.shape, grid.affine, CENTRES[side])
    groups = [PATIENTS] * 12 + [REFERENCE] * 12 + ["same"] * 12
    people = [f"sub-{number:02}" for number in range(1, 37)]
    for person, group in zip(people, groups, strict=True):
        image = grey * (1 - deficit * (group == PATIENTS)) * rng.normal(1, 0.05, grid.shape)
        name = f"{person}/anat/{person}_space-{SPACE}_label-GM_probseg.nii"
        save(root / name, image, grid.affine, storage)
    table = {"participant_id": people, "group": groups, COVARIATE: np.arange(36) % 12}
    absent = {"participant_id": ["sub-99"], "group": [PATIENTS], COVARIATE: [3]}
    both = pd.concat([pd.DataFrame(table), pd.DataFrame(absent)])
    both.to_csv(root / "participants.tsv", sep="\t", index=False)
    describe(root)


def write_runs(root):
    """Two patients with their onset zones, and a control whose run is too short to use."""
    for seed, (person, (storage, side)) in enumerate(RUNS.items()):
        focus = side and PlantedFocus(CENTRES[side], radius_mm=12, amplitude_percent=6)
        run = simulate_run(seed, Scenario(focus, n_volumes=150 if side else 50, voxel_mm=6))
        stem = root / f"{person}/func/{person}_task-rest_space-{SPACE}_desc-preproc_bold"
        series = np.stack(list(run.frames()), axis=-1)
        save(stem.with_suffix(".nii"), series, run.grid.affine, storage)
        write(stem.with_suffix(".json"), {"RepetitionTime": run.tr_s})
        if side:
            zone = f"derivatives/truth/{person}/anat/{person}_space-{SPACE}_label-SOZ_mask.nii.gz"
            save(root / zone, run.truth.onset_zone, run.grid.affine, storage)
    describe(root)
    describe(root / "derivatives/truth")


def write_preprocessing(output_dir, person, storage, side, fault=None):
    """A T1w with a bright ball, as preprocessing would publish it; its head lies off centre."""
    grid, stem = template_grid(4), output_dir / person / "anat" / person
    brain, blob = template_on(grid, "brain") > 0.5, ball(grid.shape, grid.affine, CENTRES[side], 24)
    image = np.where(blob, 1, 0.3 * brain)
    native = nib.affines.from_matvec(np.eye(3), [-2 * CENTRES[side][0], 0, 0]) @ grid.affine
    for ending, data, affine in [
        ("desc-preproc_T1w", image, native),
        ("desc-brain_mask", brain, native),
        (f"space-{SPACE}_desc-fine_T1w", image, grid.affine),
    ]:
        save(stem.with_name(f"{person}_{ending}.nii.gz"), data, affine, storage)
    metrics = {"passed": not fault, "score": 0.4 if fault else 0.9, "minimum": 0.75}
    metrics |= {"fault": fault, "target": "template"}
    write(stem.with_name(f"{person}_desc-registration_metrics.json"), metrics)
    return np.where(blob, 9, 0.1 * brain), native


def edit_json(path, **changes):
    write(path, json.loads(path.read_text()) | changes)


def draw(output_dir, *options, people=None):
    """The pages, and the failures by name."""
    settings = parse_settings([str(output_dir), str(output_dir), "group", *options])
    runner = Runner(settings, output_dir / "unused")
    people = people or [path.name for path in sorted(output_dir.glob("sub-*/"))]
    return report(set(people), "group", runner), runner.failures
