"""A simulated patient with two fMRI runs, spike times, a PET scan, a T1w and a lesion mask."""

from dataclasses import replace

import numpy as np
import pandas as pd
import SimpleITK as sitk
from nibabel.affines import apply_affine, from_matvec
from scipy.spatial.transform import Rotation

from bids_app.cli.simulated_bids import write_cohorts, write_run
from neurofoci.focus.timecourses.haemodynamics import event_course
from neurofoci.imaging.grid import Grid
from neurofoci.imaging.template import SPACE, template_grid, template_on
from neurofoci.simulate.clinic import simulate_clinic
from neurofoci.simulate.run import simulate_run
from neurofoci.simulate.scenario import Scenario
from tests.reports.studies import save

PERSON = "sub-001"
LEFT, RIGHT, LESION = (-54, -18, -14), (42, 20, 30), (-46, -2, -22)
LESION_RADIUS_MM = 10
# The head is tilted, and lies so far to the right that the scanner's x tells no side.
TO_T1W = from_matvec(Rotation.from_euler("x", 12, degrees=True).as_matrix(), [70, 15, -25])


def write_patient(bids, voxel_mm=7, t1w_mm=3, n_volumes=130):
    """The left focus is the stronger in the first run, and the right one in the second."""
    write_cohorts(bids, [simulate_clinic("pet", 20, voxel_mm=min(voxel_mm, 6))])
    for number, strengths in enumerate([(0.07, 0.04), (0.04, 0.06)], 1):
        rng = np.random.default_rng(number)
        onsets_s = {
            centre: np.sort(rng.uniform(10, 2 * n_volumes - 30, 9)) for centre in (LEFT, RIGHT)
        }
        run = simulate_run(3, Scenario(None, n_volumes=n_volumes, voxel_mm=voxel_mm), run=number)
        series, points_mm = run.series.copy(), run.grid.coordinates_mm(run.mask)
        for centre, strength in zip(onsets_s, strengths, strict=True):
            weights = np.exp2(-((np.linalg.norm(points_mm - centre, axis=1) / 11) ** 2))
            course = event_course(onsets_s[centre], len(series), run.tr_s)
            series += np.outer(course, strength * weights * series.mean(axis=0)).astype(np.float32)
        write_run(bids, PERSON[4:], replace(run, series=series), {"run": str(number)})
        events = pd.DataFrame({"onset": onsets_s[LEFT], "duration": 0, "trial_type": "spike"})
        name = f"{PERSON}/func/{PERSON}_task-rest_run-{number}_events.tsv"
        events.to_csv(bids / name, sep="\t", index=False)
    write_anatomy(bids / PERSON / "anat", t1w_mm)
    grid = template_grid(12)
    for other in set(bids.glob("sub-*")) - {bids / PERSON}:  # so that all were registered alike
        path = other / f"anat/{other.name}_desc-preproc_T1w.nii.gz"
        save(path, template_on(grid, "t1"), grid.affine, "RAS")


def write_anatomy(folder, voxel_mm):
    """As fMRIPrep does, and a lesion mask on that T1w."""
    upright = template_grid(voxel_mm)
    affine = from_matvec(np.eye(3), TO_T1W[:3, 3]) @ upright.affine
    in_template = Grid(upright.shape, np.linalg.inv(TO_T1W) @ affine)
    points_mm = apply_affine(in_template.affine, np.stack(np.indices(upright.shape), axis=-1))
    lesion = np.linalg.norm(points_mm - LESION, axis=-1) < LESION_RADIUS_MM
    t1w = template_on(in_template, "t1") * np.where(lesion, 0.3, 1)
    save(folder / f"{PERSON}_desc-preproc_T1w.nii.gz", 1000 * t1w, affine, "LAS")
    save(folder / f"{PERSON}_label-lesion_roi.nii.gz", lesion, affine, "LAS")
    flip = np.diag([-1, -1, 1, 1])
    lps = flip @ np.linalg.inv(TO_T1W) @ flip
    transform = sitk.AffineTransform(lps[:3, :3].ravel().tolist(), lps[:3, 3].tolist())
    sitk.WriteTransform(transform, str(folder / f"{PERSON}_from-{SPACE}_to-T1w_mode-image_xfm.h5"))
