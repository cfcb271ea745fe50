"""Two sessions of a real head, with a known loss between them."""

import json
import shutil
from types import SimpleNamespace

import nibabel as nib
import numpy as np
import pytest
from nibabel.affines import apply_affine
from scipy import ndimage

from benchmarks.preprocess.atrophy import scanned_again, with_local_loss
from benchmarks.preprocess.registration import read_person
from bids_app.cli.pages import draw_page
from bids_app.cli.parser import parse_settings
from bids_app.cli.plan import make_plan
from bids_app.engine.runner import open_runner
from bids_app.preprocess.stage import preprocess_pairs
from neurofoci.errors import MissingInputError
from neurofoci.imaging.nifti import write_volume

LEFT_HIPPOCAMPUS_MM = (-26, -16, -18)


def plan_of(root, out):
    options = ["participant", "--modality", "GM", "--nprocs", "1"]
    settings = parse_settings([str(root), str(out), *options])
    return settings, {scan.entities["ses"]: scan for scan in make_plan(settings).scans}


@pytest.fixture(scope="module")
def study(real_data, tmp_path_factory):
    """In b, the left hippocampus and amygdala are a fifth smaller than in a. c is someone else."""
    root, out = (tmp_path_factory.mktemp(name) for name in ("raw", "out"))
    (t1w, labels), rng = read_person(real_data, "sub-IXI104"), np.random.default_rng(0)
    planted = np.isin(labels.data, (32, 48))
    heads = t1w, with_local_loss(t1w, planted, 0.2), read_person(real_data, "sub-IXI130")[0]
    for session, head in zip("abc", heads, strict=True):
        (folder := root / f"sub-01/ses-{session}/anat").mkdir(parents=True)
        image = scanned_again(head, rng)
        write_volume(folder / f"sub-01_ses-{session}_T1w.nii.gz", image.data, image.grid)
    shutil.copy(real_data / "ixi-raw/dataset_description.json", root)
    settings, scans = plan_of(root, out)

    def run(first, second):
        with open_runner(settings) as runner:
            ready, failed = preprocess_pairs([(scans[first], scans[second])], runner)
        return [ready.get(scans[one]) for one in (first, second)], failed

    lost_ml = 0.2 * planted.sum() * 2**3 / 1000
    return SimpleNamespace(out=out, run=run, ready=run("a", "b")[0], lost_ml=lost_ml)


def difference(first, second):
    return nib.load(second.path).get_fdata() - nib.load(first.path).get_fdata()


def test_a_planted_loss_is_found_on_its_side_and_at_its_size(study):
    change, affine = difference(*study.ready), nib.load(study.ready[0].path).affine
    points = apply_affine(affine, np.moveaxis(np.indices(change.shape), 0, -1))
    left = np.linalg.norm((points - LEFT_HIPPOCAMPUS_MM) / [14, 26, 18], axis=-1) < 1
    assert left.flat[ndimage.gaussian_filter(change, 2).argmin()]
    assert -change[left].sum() * 2**3 / 1000 == pytest.approx(0.8 * study.lost_ml, rel=0.35)
    assert abs(change[left[::-1]].sum()) * 2**3 / 1000 < 0.4 * study.lost_ml


def test_neither_session_is_favoured(study):
    there, back = difference(*study.ready), difference(*study.run("b", "a")[0])
    assert np.std(there + back) < 0.2 * np.std(there)  # rounding steers the warps a little


def test_paired_maps_are_not_taken_for_a_sessions_own(study, tmp_path):
    first, second = study.ready
    sidecar = json.loads(first.path.with_name(first.path.name[:-7] + ".json").read_text())
    assert sidecar["HeadSize"] == second.metadata["HeadSize"]
    assert "ses-b" in sidecar["PairedWith"] and second.entities["ses"] == "b"
    with pytest.raises(MissingInputError, match="no GM scan"):
        plan_of(study.out, tmp_path)
    assert b"halfway between them" in draw_page(study.out, "sub-01")["sub-01.html"]


def test_another_persons_scan_fails_the_pair(study):
    ready, failed = study.run("a", "c")
    assert ready == [None, None] and len(failed) == 2
    assert all("registration to the other session scores" in why for why in failed.values())
