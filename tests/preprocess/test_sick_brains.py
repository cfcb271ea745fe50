"""Disease is data: it fails no check, and is neither warped away nor taken for grey matter."""

import nibabel as nib
import numpy as np
from nibabel.affines import apply_affine

from benchmarks.preprocess.dynamic_pet import simulate_pet
from benchmarks.preprocess.registration import dice, grey_and_white, read_person
from benchmarks.preprocess.sick_brains import with_lesion
from benchmarks.preprocess.stress import low_contrast, real_person_and_mean, slices
from bids_app.cli.pages import draw_page
from neurofoci.imaging.grid import Volume
from neurofoci.imaging.nifti import write_volume
from neurofoci.preprocess.bold.raw_run import Run
from neurofoci.preprocess.bold.registered_run import flattened, realign, register_run
from neurofoci.preprocess.registration.itk import voxel_centres
from tests.commands import file_of, validator_errors, voxels
from tests.preprocess import study
from tests.trees import write


def test_a_large_infarct_is_found_on_its_side_and_holds_no_grey_matter(real_data, tmp_path):
    """The infarct takes the left parietal and occipital lobes. In the PET, it is hot."""
    t1w, labels = read_person(real_data, "sub-IXI130")
    brain = labels.data > 1
    offsets = voxel_centres(t1w.grid) - t1w.grid.coordinates_mm(brain).mean(axis=0)
    lesion = brain & (np.linalg.norm(offsets - [-42, -25, 20], axis=-1) < 36)
    rng = np.random.default_rng(0)
    grey, white = grey_and_white(labels)
    pet = simulate_pet(Volume(np.where(lesion, 3, grey + white / 4), t1w.grid), [3000], [900], rng)
    root, out = tmp_path / "raw", tmp_path / "out"
    write(root / "sub-a/anat/sub-a_T1w.json", {})
    write(root / "sub-a/pet/sub-a_pet.json", {"TracerName": "FDG"})
    sick = with_lesion(t1w, labels, lesion, "infarct", rng)
    write_volume(root / "sub-a/anat/sub-a_T1w.nii", sick.data, t1w.grid)
    write_volume(root / "sub-a/pet/sub-a_pet.nii", pet.frames[0], pet.grid)

    _, ready, failed = study.preprocessed(root, out, "--modality", "GM", "pet")

    assert not failed
    found = voxels(out, "label-lesion_desc-found_mask.nii.gz", "sub-a") > 0
    assert dice(found, t1w.grid.to_stored(lesion)) > 0.7
    hot = nib.load(ready["a", "pet"].path)
    warped = hot.get_fdata() > 0.55 * np.percentile(hot.get_fdata(), 99)
    assert apply_affine(hot.affine, np.argwhere(warped))[:, 0].mean() < -30
    assert warped.sum() > lesion.sum()  # the template is the larger brain
    grey = nib.load(ready["a", "GM"].path).get_fdata()
    assert grey[warped].sum() < 0.3 * grey[::-1][warped].sum()
    assert b"A lesion of about" in draw_page(out, "sub-a")["sub-a.html"]
    assert file_of(out, "desc-found_mask.json", "sub-a").exists()
    assert not [error for error in validator_errors(out) if "lesion" in str(error)]


def test_a_dull_slab_is_registered_by_its_first_volume(real_data):
    person, mean = real_person_and_mean(real_data)
    assert person.anatomy.lesion is None
    first, dull = slices(mean, 22, 35), slices(low_contrast(mean, 0), 22, 35)
    run = Run([1.5 * first.data, *[dull.data] * 4], first.grid, 0.5, n_dummy=1)
    motion, realigned = realign(run)
    quality = register_run(run, motion, flattened(realigned), None, person).coregistration.quality
    assert quality.fault is None and quality.score > 0.4
