"""Small BIDS studies made from real grey-matter maps, and what the command says of them."""

import json

import nibabel as nib
import numpy as np
import pandas as pd

from benchmarks.common import planted
from tests.commands import neurofoci

GM = "anat/{}_space-MNI152NLin2009cAsym_label-GM_desc-modulated_probseg"
PET = "pet/{}_space-MNI152NLin2009cAsym_desc-preproc_pet"


def write_study(root, maps, images=None, name=GM, sidecars=None, session=None, **columns):
    """`name` and `sidecars` are one for all, or a list. A column of None is left out."""
    images = maps.images if images is None else images
    ids = [f"sub-{row:03}" for row in range(len(images))]
    for row, (person, image) in enumerate(zip(ids, images, strict=True)):
        folder, stem = (
            (f"{person}/{session}", f"{person}_{session}") if session else (person, person)
        )
        path = root / folder / (name if isinstance(name, str) else name[row]).format(stem)
        path.parent.mkdir(parents=True, exist_ok=True)
        nib.Nifti1Image(image.astype(np.float32), maps.grid.affine).to_filename(f"{path}.nii")
        if sidecars:
            own = sidecars if isinstance(sidecars, dict) else sidecars[row]
            path.with_suffix(".json").write_text(json.dumps(own))
    table = (
        {"participant_id": ids} | dict(maps.people[["age", "sex"]].reset_index(drop=True)) | columns
    )
    pd.DataFrame({k: v for k, v in table.items() if v is not None}).to_csv(
        root / "participants.tsv", sep="\t", index=False, na_rep="n/a"
    )
    return root


def groups(is_patient):
    return np.where(is_patient, "AD", "CN")


def analyse(root, *options, status=0):
    """The metrics of the only or last experiment; with another `status`, only that is checked."""
    question = [] if {"--outcome", "--contrast"} & set(options) else ["--contrast", "AD:CN"]
    assert neurofoci(root, root / "derivatives/out", "group", *question, *options) == status
    return None if status else json.loads(result(root, "metrics.json").read_text())


def result(root, ending):
    return max(
        root.glob(f"derivatives/out/group/*_mod-*_{ending}"), key=lambda p: p.stat().st_mtime_ns
    )


def table(root, ending):
    return pd.read_csv(result(root, f"{ending}.tsv"), sep="\t")


def blob(maps, centre_mm=(-28, -20, -14), sigma_mm=12):
    """By default around the left hippocampus."""
    return np.exp(-0.5 * np.square(maps.coordinates_mm - centre_mm).sum(axis=-1) / sigma_mm**2)


def gain_field(maps, size):
    x, y, z = np.moveaxis(maps.coordinates_mm, -1, 0)
    return 1 + size * np.sin(x / 40 + 1) * np.cos(y / 50) + size * np.sin(z / 45)


def with_loss(maps, is_patient, loss=0.4, **where):
    return planted.plant(maps, loss * blob(maps, **where), is_patient, np.random.default_rng(0))


def is_nothing(metrics):
    low, high = metrics["intervals"]["r" if "r" in metrics else "balanced_accuracy"]
    return metrics["n_stable_voxels"] == 0 and low < (0 if "r" in metrics else 0.5) < high
