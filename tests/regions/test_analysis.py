import json

import nibabel as nib
import pandas as pd
import pytest

from neurofoci import Regions
from neurofoci.regions.design import Design
from tests.commands import neurofoci, tool


def test_the_later_of_two_names_means_patient():
    assert list(Design.of(["AD", "CN", "AD"]).labels) == [False, True, False]


def test_the_estimator_gives_the_commands_result(tmp_path):
    root, out = tmp_path / "cohort", tmp_path / "out"
    tool(
        "simulate",
        "regions",
        root,
        "--groups",
        "sick=20",
        "healthy=20",
        "--voxel-mm",
        6,
        "--deficit",
        0.4,
    )
    options = ["--contrast", "sick:healthy", "--covariates", "age", "sex", "--permutations", "3"]
    assert neurofoci(root, out, "group", *options) == 0
    stem = out / "group/contrast-sickvshealthy_mod-GM"
    people = pd.read_csv(root / "participants.tsv", sep="\t")
    imgs = [nib.load(path) for path in sorted(root.glob("sub-*/anat/*.nii.gz"))]
    found = Regions(permutations=3, n_jobs=-1).fit(imgs, people["group"], people[["age", "sex"]])
    expected = json.loads(next(out.glob("group/*_metrics.json")).read_text())
    for key in ("balanced_accuracy", "auc", "lambda", "n_stable_voxels", "permutation_scores"):
        assert found.metrics_[key] == pytest.approx(expected[key], rel=1e-4)
    mask = nib.load(f"{stem}_desc-stable_mask.nii.gz").get_fdata()
    assert mask.any() and (found.stable_mask_img_.get_fdata() == mask).all()
    assert list(found.clusters_["side"]) == list(
        pd.read_csv(f"{stem}_clusters.tsv", sep="\t")["side"]
    )
    assert tool("predict", f"{stem}_model.npz", root, tmp_path / "scores.tsv") == 0
    scores = pd.read_csv(tmp_path / "scores.tsv", sep="\t")
    assert list(found.predict(imgs, people)) == list(scores["predicted"])
    assert found.decision_function(imgs, people) == pytest.approx(
        scores["score"].to_numpy(), abs=1e-3
    )
