"""A focus is described truly, and a verdict says what it rests on."""

import json
import shutil
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.affines import apply_affine, from_matvec

from bids_app.cli.simulated_bids import write_run
from bids_app.focus.results.people import read_people
from neurofoci import Focus
from neurofoci.errors import InputError
from neurofoci.focus.timecourses.haemodynamics import event_course
from neurofoci.imaging.template import SPACE, template_grid, template_on
from neurofoci.preprocess.registration import itk
from neurofoci.simulate.activity import DEFAULT_NETWORK_MM
from neurofoci.simulate.run import simulate_run
from neurofoci.simulate.scenario import Scenario
from tests.commands import components, file_of, neurofoci, voxels
from tests.reports.studies import ball, describe, save
from tests.trees import write

LEFT, RIGHT = (-48, -18, -12), (48, -18, -12)
SPIKES_S = np.array([14, 37, 66, 85, 118, 141, 177, 199, 228, 250.0])
RADIUS_MM = 12


@pytest.fixture(scope="module")
def healthy():
    return simulate_run(3, Scenario(None, n_volumes=140, voxel_mm=6))


def planted(run, percents):
    points_mm, series = run.grid.coordinates_mm(run.mask), run.series.copy()
    course = event_course(SPIKES_S, len(series), run.tr_s)
    for centre_mm, percent in percents.items():
        weights = np.exp2(-((np.linalg.norm(points_mm - centre_mm, axis=1) / RADIUS_MM) ** 2))
        series += np.outer(course, percent / 100 * weights * run.series.mean(axis=0))
    return replace(run, series=series)


def image_of(run):
    return nib.Nifti1Image(np.stack(list(run.frames()), axis=-1), run.grid.affine)


def pooled(out):
    return json.loads(file_of(out, "desc-pooled_metrics.json").read_text())


def test_a_mirror_echo_is_spread_and_each_place_has_its_size(healthy):
    fit = Focus(healthy.tr_s).fit(image_of(planted(healthy, {LEFT: 5, RIGHT: 2})))
    (focus,) = fit.foci_
    (spread,) = focus["spread"]
    assert (focus["side"], spread["side"]) == ("left", "right")
    assert "has spread" in fit.metrics_["summary"] and "foci" not in fit.metrics_["summary"]
    # Smoothing by 6 mm lowers a peak of this width by a tenth.
    assert focus["percent_signal_change"] == pytest.approx(4.5, rel=0.2)
    assert spread["percent_signal_change"] == pytest.approx(1.8, rel=0.3)
    assert focus["volume_mm3"] == pytest.approx(4 / 3 * np.pi * RADIUS_MM**3, rel=0.3)
    response = focus["response"]
    assert response["lags_s"][np.argmax(response["percent"])] == 5
    assert fit.run_metrics_["events_s"] == pytest.approx(SPIKES_S, abs=2)


def test_a_deactivated_default_network_is_no_further_focus(healthy):
    deactivated = {tuple(node_mm): -1.5 for node_mm in DEFAULT_NETWORK_MM}
    run = planted(healthy, {LEFT: 5, RIGHT: 2} | deactivated)
    (focus,) = Focus(healthy.tr_s).fit(image_of(run)).foci_
    assert (focus["side"], focus["polarity"]) == ("left", "positive")
    assert "right" in [spread["side"] for spread in focus["spread"]]


def test_mirrored_places_of_like_strength_are_two_foci_or_a_bilateral_pattern(healthy):
    found = Focus(healthy.tr_s).fit(image_of(planted(healthy, {LEFT: 4, RIGHT: 4}))).verdict_
    assert not any(focus.spread for focus in found.foci)
    assert len(found.foci) == 2 or "temporal gyrus, on both sides" in found.summary


@pytest.fixture(scope="module")
def study(healthy, tmp_path_factory):
    """Run 1 has the focus, and run 2 none. The T1w lies 10 mm to the right of the template."""
    bids = tmp_path_factory.mktemp("description") / "bids"
    write_run(bids, "01", planted(healthy, {LEFT: 5}), {"task": "cue", "run": "1"})
    quiet = simulate_run(3, Scenario(None, n_volumes=100, voxel_mm=8), run=2)
    write_run(bids, "01", quiet, {"task": "cue", "run": "2"})
    grid, to_t1w = template_grid(6), from_matvec(np.eye(3), [10, 0, 0])
    anat = bids / "sub-01/anat"
    save(
        anat / "sub-01_desc-preproc_T1w.nii.gz",
        template_on(grid, "t1"),
        to_t1w @ grid.affine,
        "RAS",
    )
    for name in ("GM", "WM"):
        path = anat / f"sub-01_space-{SPACE}_label-{name}_probseg.nii.gz"
        save(path, template_on(grid, name.lower()), grid.affine, "LAS")
    transform = itk.linear(np.linalg.inv(to_t1w))
    itk.write_transform(anat / f"sub-01_from-{SPACE}_to-T1w_mode-image_xfm.h5", transform)
    describe(bids)
    assert neurofoci(bids, bids.with_name("out"), "participant") == 0
    return bids.parent


@pytest.fixture
def copy(study, tmp_path):
    return shutil.copytree(study, tmp_path / "study")


def test_a_person_with_a_t1w_gets_their_own_tissues_and_coordinates(study, analysed):
    out = study / "out"
    (focus,) = read_people(out)[0].findings()
    assert focus.peak_t1w_mm == pytest.approx(np.add(focus.peak_mm, [10, 0, 0]))
    on_t1w = nib.load(file_of(out, "space-T1w_desc-pooled_statmap.nii.gz"))
    peak = np.unravel_index(on_t1w.get_fdata().argmax(), on_t1w.shape)
    assert apply_affine(on_t1w.affine, peak) == pytest.approx(focus.peak_t1w_mm)
    assert (out / focus.map).exists() and pooled(out)["foci"][0]["map"] == focus.map
    record = json.loads(next(out.rglob("*run-1*decomposition.json")).read_text())
    assert len(record["tissues"]) == 2
    assert "header alone" not in (out / "sub-01.html").read_text()
    assert "header alone" in (analysed / "sub-01.html").read_text()


@pytest.mark.parametrize("fault", ["truncated", "skipped"])
def test_a_run_that_fails_is_named_and_is_no_evidence(copy, fault):
    bids, out = copy / "bids", copy / "out"
    (bold,) = bids.rglob("*run-1*bold.nii.gz")
    if fault == "truncated":
        bold.write_bytes(bold.read_bytes()[:100_000])
    else:
        write(next(bids.rglob("*run-1*confounds_timeseries.tsv")), "trans_x\n0\n")
    assert neurofoci(bids, out, "participant") == 65
    result = pooled(out)
    assert (result["status"], result["rests_on"]) == ("none", ["sub-01_task-cue_run-2"])
    assert "sub-01_task-cue_run-1 could not be analysed" in result["summary"]
    assert result["failed"][0]["reason"].split(":")[0] in (out / "sub-01.html").read_text()
    for path in bids.rglob("*run-1*"):
        path.unlink()
    assert neurofoci(bids, out, "participant") == 0
    assert pooled(out)["failed"] == []


def test_a_positive_verdict_names_the_poor_run_and_what_was_not_seen(healthy):
    run = planted(healthy, {LEFT: 5})
    x_mm, y_mm, z_mm = run.grid.coordinates_mm(run.mask).T
    run.series[:, (x_mm > 25) & (y_mm > -62) & (y_mm < 5) & (z_mm < -12)] *= 0.05
    short = image_of(healthy).slicer[..., 100:]
    found = Focus(run.tr_s).fit([image_of(run), short]).verdict_
    assert (found.status, found.rests_on) == ("focus", ["run-1"])
    assert "in run-2, the usable part lasts only" in found.summary and "1 of 2" not in found.summary
    assert "not ruled out: the right inferior temporal lobe" in found.summary


def test_a_response_to_the_task_is_named_and_is_no_focus(copy, capsys):
    bids, out = copy / "bids", copy / "out"
    rows = "".join(f"{onset}\t0\tcue\n" for onset in SPIKES_S)
    write(
        bids / "sub-01/func/sub-01_task-cue_run-1_events.tsv",
        f"onset\tduration\ttrial_type\n{rows}",
    )
    assert neurofoci(bids, out, "participant") == 0
    assert pooled(out)["status"] == "none" and pooled(out)["task_responses"][0]["side"] == "left"
    assert "follows the task in events.tsv (cue)" in capsys.readouterr().out
    assert neurofoci(bids, out, "participant", "--ignore-task") == 0
    assert pooled(out)["side"] == "left"


def test_spike_times_on_another_clock_never_give_no_response(healthy):
    events = pd.DataFrame({"onset": SPIKES_S + 24, "trial_type": "spike"})
    fit = Focus(healthy.tr_s, spikes="spike").fit(
        image_of(planted(healthy, {LEFT: 5})), events=events
    )
    assert "fit the signal 24 s earlier" in fit.verdict_.summary
    assert fit.status_ == "focus" and "No response" not in fit.verdict_.summary


def test_the_command_counts_spikes_from_the_first_trigger_and_each_once(copy):
    bids, out = copy / "bids", copy / "out"
    after_the_scan_s = [330, 370]
    spikes = [(24 + onset, 0, "spike") for onset in [*SPIKES_S, *SPIKES_S, *after_the_scan_s]]
    triggers = [(24 + 2 * volume, 0, "R128") for volume in range(140)]
    events = pd.DataFrame(spikes + triggers, columns=["onset", "duration", "trial_type"])
    events.to_csv(bids / "sub-01/func/sub-01_task-cue_run-1_events.tsv", sep="\t", index=False)
    assert neurofoci(bids, out, "participant", "--spikes", "spike") == 0
    response = pooled(out)["spikes"]["spike"]
    assert (response["status"], response["side"], response["agrees"]) == ("focus", "left", True)
    assert response["n_events"]["sub-01_task-cue_run-1"] == len(SPIKES_S)
    assert response["clock_offset_s"]["sub-01_task-cue_run-1"] == 24


def test_a_mirrored_copy_of_a_run_gives_a_message_and_no_side(copy, capsys):
    bids, out = copy / "bids", copy / "out"
    for path in bids.rglob("*run-1*"):
        target = path.with_name(path.name.replace("run-1", "run-2"))
        shutil.copy(path, target)
        if path.name.endswith(".nii.gz"):
            image = nib.load(path)
            nib.Nifti1Image(image.get_fdata(dtype="f4")[::-1], image.affine).to_filename(target)
    assert neurofoci(bids, out, "participant") == 65
    assert "left and right swapped" in capsys.readouterr().err
    assert (pooled(out)["status"], pooled(out)["foci"]) == ("inconclusive", [])
    with pytest.raises(InputError, match="left and right swapped"):
        Focus().fit(sorted(bids.rglob("*_bold.nii.gz")))


def test_a_slow_run_is_denoised_too(tmp_path):
    run = simulate_run(1, Scenario(None, 7.0, 70, 6))
    fluid = 1 - template_on(run.grid, "gm") - template_on(run.grid, "wm")
    ventricles = (fluid > 0.5) & ball(run.grid.shape, run.grid.affine, (0, -12, 18), 30) & run.mask
    pulse = np.random.default_rng(0).normal(0, 40, 70)
    run.series[:, ventricles[run.mask]] += pulse[:, None]
    write_run(tmp_path / "in", "01", run)
    describe(tmp_path / "in")
    assert neurofoci(tmp_path / "in", tmp_path / "out", "participant") == 0
    left = voxels(tmp_path / "out", "desc-denoised_bold.nii.gz")[ventricles].mean(axis=0)
    assert left.var() < 0.5 * pulse.var()
    assert (components(tmp_path / "out")["classification"] == "signal").sum() > 5
