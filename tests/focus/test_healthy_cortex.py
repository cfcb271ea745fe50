"""Healthy motor and visual cortex is no focus, and a focus in the same place is still found."""

import nibabel as nib
import numpy as np
import pytest

from benchmarks.focus import hybrids
from neurofoci import Focus
from neurofoci.focus.features.healthy_places import HealthyPlaces, shipped_places
from neurofoci.focus.timecourses.haemodynamics import event_course
from neurofoci.simulate.run import simulate_run
from neurofoci.simulate.scenario import PlantedFocus, Scenario

HAND_MM = (-38, -22, 58)
OCCIPITAL_POLE_MM = (18, -94, 0)
HIPPOCAMPUS_MM = (-27, -20, -14)


def test_the_prior_rises_where_the_rivals_are_and_alike_on_both_sides():
    peaks_mm = np.random.default_rng(0).normal(HAND_MM, 5, (200, 3))
    prior = HealthyPlaces.fit(peaks_mm, np.ones(200))
    left, right, elsewhere = prior.at(np.array([HAND_MM, (38, -22, 58), HIPPOCAMPUS_MM]))
    assert left > 2 and right == pytest.approx(left, abs=0.02)
    assert elsewhere == pytest.approx(np.log(0.3), abs=0.01)  # the share that may lie anywhere


def test_the_shipped_prior_knows_the_hand_area_and_the_occipital_pole():
    places_mm = np.array([HAND_MM, OCCIPITAL_POLE_MM, HIPPOCAMPUS_MM])
    hand, pole, hippocampus = shipped_places().at(places_mm)
    assert min(hand, pole) > np.log(2)
    assert hippocampus < np.log(1.25)  # the commonest focus pays next to nothing for its place


@pytest.mark.parametrize("centre_mm", [HAND_MM, OCCIPITAL_POLE_MM])
def test_a_strong_focus_is_found_where_healthy_brains_look_like_one(centre_mm):
    run = simulate_run(0, Scenario(PlantedFocus(centre_mm, amplitude_percent=4), voxel_mm=6))
    image = nib.Nifti1Image(np.stack(list(run.frames()), axis=-1), run.grid.affine)
    (focus,) = Focus(run.tr_s).fit(image).foci_
    assert focus["peak_mm"] == pytest.approx(centre_mm, abs=9)


@pytest.mark.parametrize("percent", [2, -1])
def test_four_minutes_of_a_motor_task_without_events_are_no_focus(real_data, percent):
    """The hand's own hemisphere is deactivated, and the other one activated."""
    (bold,) = real_data.glob("real-runs/sub-02/func/*_bold.nii.gz")
    run = hybrids.read_run(bold).parts(240, step_s=240)[0]
    blocks = event_course(np.arange(20.0, 240, 60), len(run.series), run.tr_s, durations_s=30)
    tapping = run.plus(percent * run.blob(HAND_MM, 11), blocks / blocks.max())
    decided = hybrids.decided(hybrids.analyse(hybrids.Hybrid(tapping)))
    assert np.abs(np.corrcoef(blocks, decided.mixing.T)[0, 1:]).max() > 0.7
    assert not hybrids.foci_of([decided])
