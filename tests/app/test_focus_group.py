"""The table of participants, on results written by hand."""

import json

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.affines import from_matvec
from scipy.stats import binomtest

from bids_app.focus.results.group_table import publish_table
from bids_app.focus.results.onset_zones import find_zones
from bids_app.focus.results.people import verdicts_digest
from bids_app.focus.results.runs import read_results
from neurofoci.errors import InputError
from tests.trees import write

AFFINE = from_matvec(10 * np.eye(3), [-50, 0, 0])
LISTS = "foci links near_threshold generalised unseen events_s runners_up overridden"
EMPTY_RUN = {
    **{key: [] for key in LISTS.split()},
    **dict.fromkeys(["selected", "automatic", "automatic_selected"]),
    **dict.fromkeys(["threshold", "volume_mm3", "start_time_s", "n_components", "n_artefacts"], 0),
    "artefact_source": "builtin",
    "quality": {"grade": "good", "problems": [], "measures": {}},
    "model": {"name": "test", "trained_on": "nothing", "features": []},
}


def save(path, z_by_x_mm, affine=AFFINE):
    data = np.zeros((11, 2, 2), np.float32)
    for x_mm, z in z_by_x_mm.items():
        data[round((x_mm - affine[0, 3]) / affine[0, 0]), 0, 0] = z
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.Nifti1Image(data, affine).to_filename(path)


def add_result(out, person, z_by_x_mm, status=None, run=1):
    stem = out / f"sub-{person}/func/sub-{person}_task-a_run-{run}_space-MNI_desc-focus"
    peak = max(z_by_x_mm, key=z_by_x_mm.get, default=None)
    place = {}
    if peak:
        place = {"side": "left" if peak < 0 else "right", "peak_mm": [peak, 0, 0], "score": 1}
        place |= {"region": "insula", "polarity": "positive"}
    metrics = place | {"status": status or ("focus" if peak else "none"), "space": "MNI"}
    write(stem.with_name(f"{stem.name}_metrics.json"), EMPTY_RUN | metrics)
    write(stem.with_name(stem.name.replace("focus", "ica_metrics.tsv")), "")
    if run == 1:
        save(out / f"sub-{person}/sub-{person}_space-MNI_desc-pooled_statmap.nii.gz", z_by_x_mm)
    runs = read_results(out, f"sub-{person}")
    evidence = {"run": runs[0].name, "component": 1, "components": [1], "score": 1, "events_s": []}
    foci = [place | {"volume_mm3": 1, "by_reader": False, "runs": [evidence]}] if peak else []
    pooled = out / f"sub-{person}/sub-{person}_space-MNI_desc-pooled_metrics.json"
    verdict = EMPTY_RUN | metrics | {"foci": foci, "runs": [], "coverage_by_part": {}}
    earlier = json.loads(pooled.read_text()) if pooled.exists() else verdict
    write(pooled, earlier | {"made_from": verdicts_digest(out, runs)})


def test_sensitivity_and_specificity_follow_the_thesis(tmp_path):
    out, truth = tmp_path / "out", tmp_path / "truth"
    patients = {"1": {-40: 9}, "2": {-40: 6, 20: 9}, "3": {40: 9}, "4": {}}
    for person, z in (patients | {"5": {}, "6": {}, "7": {30: 7}}).items():
        add_result(out, person, z)
    add_result(out, "8", {}, "inconclusive")
    add_result(out, "1", {}, run=2)
    flipped = from_matvec(np.diag([-10, 10, 10]), [50, 0, 0])
    for person in patients:
        save(truth / f"sub-{person}/anat/sub-{person}_label-SOZ_mask.nii.gz", {-40: 1}, flipped)
    results = read_results(out)

    publish_table(out, {}, find_zones(truth, {r.participant_id for r in results}))

    summary = json.loads((out / "group/focus_summary.json").read_text())
    counts = {"sensitivity": [2, 4], "peak_sensitivity": [1, 4], "specificity": [2, 3]}
    assert summary["counts"] == counts
    interval = binomtest(2, 3).proportion_ci(method="wilson")
    assert summary["intervals"]["specificity"] == pytest.approx(list(interval))
    people = pd.read_csv(out / "group/focus_participants.tsv", sep="\t")
    assert list(people["truth"]) == ["patient"] * 4 + ["control"] * 4
    assert list(people["n_runs"]) == [2] + [1] * 7


def test_a_zone_in_the_persons_own_space_is_never_laid_over_the_template(tmp_path):
    add_result(tmp_path, "1", {-40: 9})
    zone = tmp_path / "truth/sub-1_space-T1w_label-SOZ_mask.nii.gz"
    save(zone, {-40: 1})
    with pytest.raises(InputError, match="no transform"):
        publish_table(tmp_path, {}, {"sub-1": zone})


def test_a_zone_smaller_than_the_run_s_voxels_is_still_touched(tmp_path):
    add_result(tmp_path, "1", {-40: 9})
    zone = tmp_path / "truth/sub-1_space-MNI_label-SOZ_mask.nii.gz"
    save(zone, {-37: 1}, from_matvec(np.eye(3), [-45, 0, 0]))
    assert "Sensitivity: 1 of 1" in publish_table(tmp_path, {}, {"sub-1": zone})
