"""Runs as people bring them, through the command."""

import json
import shutil
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from nibabel.orientations import axcodes2ornt, ornt_transform

from bids_app.cli.simulated_bids import write_run
from neurofoci.imaging.grid import Grid, unmask
from neurofoci.simulate.run import simulate_run
from neurofoci.simulate.scenario import Scenario
from tests.commands import components, file_of, neurofoci, verdict, voxels

BOLD, MASK, CONFOUNDS = "preproc_bold.nii.gz", "brain_mask.nii.gz", "confounds_timeseries.tsv"


def write_dataset(root, run):
    write_run(root, "01", run)
    description = {"Name": "test", "BIDSVersion": "1.10.0", "DatasetType": "derivative"}
    (root / "dataset_description.json").write_text(json.dumps(description))
    return root


def analyse(root, *options):
    assert neurofoci(root, root.parent / "out", "participant", *options) == 0
    return root.parent / "out"


def given(root, ending):
    return file_of(root, f"desc-{ending}")


def edit(path, change):
    image = nib.load(path)
    nib.save(nib.Nifti1Image(change(image.get_fdata(dtype="f4")), image.affine), path)


def record(out):
    return json.loads(file_of(out, "desc-ica_decomposition.json").read_text())


def assert_same_focus(out, baseline):
    for key in ("status", "side", "peak_mm"):
        assert verdict(out)[key] == verdict(baseline)[key]


@pytest.fixture(scope="module")
def baseline(left_focus, tmp_path_factory):
    return analyse(write_dataset(tmp_path_factory.mktemp("baseline") / "in", left_focus))


@pytest.fixture
def dataset(baseline, tmp_path):
    return shutil.copytree(baseline.parent / "in", tmp_path / "in")


def test_the_planted_focus_is_selected_with_its_side_and_spikes(baseline, left_focus):
    result, table = verdict(baseline), components(baseline)
    assert (result["status"], result["side"], result["polarity"]) == ("focus", "left", "positive")
    assert np.linalg.norm(np.subtract(result["peak_mm"], [-48, -24, 10])) < 15
    assert table.index[table["classification"] == "focus"].tolist() == [result["selected"]]
    assert table["reason"].notna().all()
    z = voxels(baseline, "desc-ica_components.nii.gz")[..., result["selected"] - 1]
    assert np.array_equal(voxels(baseline, "desc-focus_statmap.nii.gz"), z)
    assert np.array_equal(voxels(baseline, "desc-focus_mask.nii.gz"), z > 5)
    assert (z[left_focus.truth.onset_zone] > 5).mean() > 0.8
    gaps_s = np.abs(np.subtract.outer(result["events_s"], left_focus.truth.spike_times_s))
    assert len(gaps_s) >= 4
    assert gaps_s.min(axis=1).max() < 4


def test_the_denoised_run_has_the_same_mean_and_less_motion(baseline, left_focus):
    denoised = voxels(baseline, "desc-denoised_bold.nii.gz")[left_focus.mask].T
    # Interpolating the few censored volumes moves a voxel's mean a little.
    np.testing.assert_allclose(denoised.mean(axis=0), left_focus.series.mean(axis=0), rtol=2e-3)
    basis = np.linalg.qr(np.diff(left_focus.motion, axis=0))[0]
    before, after = (
        np.sum((basis.T @ np.diff(s, axis=0)) ** 2) for s in (left_focus.series, denoised)
    )
    assert after < 0.9 * before


@pytest.mark.parametrize("axes", ["LAS", "PSR"])
def test_storage_order_changes_neither_maps_nor_sides(dataset, baseline, axes):
    turn = ornt_transform(axcodes2ornt("RAS"), axcodes2ornt(axes))
    for path in (given(dataset, BOLD), given(dataset, MASK)):
        nib.save(nib.load(path).as_reoriented(turn), path)
    out = analyse(dataset)
    maps = nib.load(file_of(out, "desc-ica_components.nii.gz"))
    assert "".join(nib.aff2axcodes(maps.affine)) == axes
    expected = voxels(baseline, "desc-ica_components.nii.gz")
    np.testing.assert_allclose(nib.as_closest_canonical(maps).get_fdata(), expected, atol=1e-3)
    assert components(out)["side"].equals(components(baseline)["side"])
    assert_same_focus(out, baseline)


def test_a_mirrored_head_on_a_lopsided_grid_has_its_focus_on_the_right(left_focus, tmp_path):
    affine = left_focus.grid.affine.copy()
    affine[0, 3] += 2.5
    mirrored = replace(
        left_focus,
        series=np.array([frame[::-1][left_focus.mask[::-1]] for frame in left_focus.frames()]),
        mask=left_focus.mask[::-1],
        grid=Grid(left_focus.grid.shape, affine),
    )
    result = verdict(analyse(write_dataset(tmp_path / "in", mirrored)))
    assert result["side"] == "right"
    assert result["peak_mm"][0] > 35


def test_nan_outside_the_brain_equals_the_baseline(dataset, baseline):
    for ending in (BOLD, MASK):
        edit(given(dataset, ending), lambda data: np.where(data == 0, np.nan, data))
    out = analyse(dataset)
    for ending in ("desc-ica_components.nii.gz", "desc-denoised_bold.nii.gz"):
        assert np.array_equal(voxels(out, ending), voxels(baseline, ending))


def test_constant_voxels_are_left_out_and_counted(dataset, baseline, left_focus):
    flat = np.zeros(left_focus.mask.shape, bool)
    flat[:, :, 18] = flat[4:6, 13, 12] = True

    def flatten(data):
        data[flat] = 100
        data[:, :, 18] = 0
        return data

    edit(given(dataset, BOLD), flatten)
    out = analyse(dataset)
    assert record(out)["n_voxels_left_out"] == np.sum(flat & left_focus.mask)
    maps = voxels(out, "desc-ica_components.nii.gz")
    assert np.isfinite(maps).all()
    assert not maps[flat].any()
    assert verdict(out)["side"] == "left"


def test_an_empty_mask_is_named(dataset, capsys):
    edit(given(dataset, MASK), np.zeros_like)
    assert neurofoci(dataset, dataset.parent / "out", "participant") != 0
    assert given(dataset, MASK).name in capsys.readouterr().err


def test_no_mask_and_no_confounds_are_no_fault(dataset):
    given(dataset, MASK).unlink()
    given(dataset, CONFOUNDS).unlink()
    rng = np.random.default_rng(0)
    edit(given(dataset, BOLD), lambda data: np.where(data == 0, rng.rayleigh(8, data.shape), data))
    out = analyse(dataset)
    assert verdict(out)["side"] == "left"
    assert (
        voxels(out, "desc-ica_boldref.nii.gz")[voxels(out, "desc-ica_mask.nii.gz") > 0].min() > 100
    )


@pytest.mark.parametrize("flagged", [True, False])
def test_non_steady_volumes_leave_image_and_confounds_alike(dataset, baseline, flagged):
    edit(given(dataset, BOLD), lambda data: np.concatenate([2 * data[..., :3], data], axis=3))
    table = pd.read_csv(given(dataset, CONFOUNDS), sep="\t")
    table = pd.concat([table[:3] + 1, table], ignore_index=True)
    for volume in range(3 * flagged):
        table[f"non_steady_state_outlier{volume:02}"] = (table.index == volume).astype(int)
    table.to_csv(given(dataset, CONFOUNDS), sep="\t", index=False)
    out = analyse(dataset)
    assert (record(out)["n_dummy"], record(baseline)["n_dummy"]) == (3, 0)
    pd.testing.assert_frame_equal(components(out), components(baseline))
    assert verdict(out)["events_s"] == [time + 6 for time in verdict(baseline)["events_s"]]


def test_the_sidecar_tr_sets_frequencies_and_outputs(dataset, left_focus):
    def add_wave(data):  # nibabel gives the edited file a header TR of 1
        data[15:18, 18:21, 12:15] += 30 * np.sin(2 * np.pi * 0.05 * 2 * np.arange(130))
        return data * left_focus.mask[..., None]

    edit(given(dataset, BOLD), add_wave)
    out = analyse(dataset)
    wave = voxels(out, "desc-ica_components.nii.gz")[16, 19, 13].argmax() + 1
    assert components(out).loc[wave, "peak_hz"] == pytest.approx(0.05)
    assert verdict(out)["side"] == "left"
    assert nib.load(file_of(out, "desc-denoised_bold.nii.gz")).header.get_zooms()[3] == 2


def test_only_edge_motion_and_fast_noise_leave_no_candidate(left_focus, tmp_path):
    rng, mask = np.random.default_rng(0), left_focus.mask
    slopes = np.array([slope[mask] for slope in np.gradient(1000.0 * mask, 7)])
    noise = np.diff(rng.normal(1000, 8, (131, mask.sum())), axis=0)
    motion = rng.normal(0, 0.1, (130, 6)) * [1, 1, 1, 0, 0, 0]
    series = (1000 + motion[:, :3] @ slopes + noise).astype(np.float32)
    out = analyse(write_dataset(tmp_path / "in", replace(left_focus, series=series, motion=motion)))
    assert (verdict(out)["status"], verdict(out)["runners_up"]) == ("none", [])
    assert "no candidate" in verdict(out)["summary"]
    assert components(out)["reason"].str.startswith("artefact: ").all()
    assert not voxels(out, "desc-focus_statmap.nii.gz").any()


@pytest.mark.parametrize("fault", ["moves", "lasts only", "covers only"])
def test_an_unusable_run_is_inconclusive(left_focus, tmp_path, fault):
    slab = left_focus.mask & (np.abs(np.indices(left_focus.mask.shape)[2] - 12) < 2)
    changes = {
        "moves": {
            "motion": left_focus.motion + np.resize([[0.5], [-0.5]], (130, 1)) * [1, 1, 0, 0, 0, 0]
        },
        "lasts only": {"series": left_focus.series[:21], "motion": left_focus.motion[:21]},
        "covers only": {"series": left_focus.series[:, slab[left_focus.mask]], "mask": slab},
    }
    out = analyse(write_dataset(tmp_path / "in", replace(left_focus, **changes[fault])))
    assert (verdict(out)["status"], verdict(out)["selected"]) == ("inconclusive", None)
    assert fault in verdict(out)["summary"]


def test_blank_and_jolted_volumes_are_censored_wherever_they_are(dataset, baseline, left_focus):
    def spoil(data):
        data[..., [0, 129]], data[..., 40] = 0, np.nan
        for volume in range(70, 100):
            data[..., volume] = np.roll(data[..., volume], volume % 3 + 1, axis=1)
        return data

    edit(given(dataset, BOLD), spoil)
    out = analyse(dataset)
    spoiled = {0, 40, *range(70, 100), 129}
    assert (
        spoiled
        <= set(record(out)["censored_volumes"])
        <= spoiled | {100} | set(record(baseline)["censored_volumes"])
    )
    quality = verdict(out)["quality"]
    assert quality["measures"]["duration_s"] == 2 * (130 - quality["n_censored"])
    assert (verdict(out)["status"], verdict(out)["side"]) == ("focus", "left")
    gaps_s = np.abs(np.subtract.outer(verdict(out)["events_s"], left_focus.truth.spike_times_s))
    assert max(verdict(out)["events_s"]) > 200 and np.sum(gaps_s.min(axis=1) > 3) <= 1
    denoised = voxels(out, "desc-denoised_bold.nii.gz")[left_focus.mask]
    assert np.abs(denoised.mean(axis=0) / left_focus.series.mean() - 1).max() < 0.02


def test_the_start_time_moves_every_time_and_stays_in_the_outputs(dataset, baseline):
    sidecar = given(dataset, "preproc_bold.json")
    sidecar.write_text(json.dumps({"RepetitionTime": 2, "StartTime": 0.975}))
    out = analyse(dataset)
    assert verdict(out)["events_s"] == [time + 0.975 for time in verdict(baseline)["events_s"]]
    assert json.loads(file_of(out, "desc-denoised_bold.json").read_text())["StartTime"] == 0.975
    times_s = pd.read_csv(file_of(out, "desc-ica_timeseries.tsv"), sep="\t")["time_s"]
    assert list(times_s[:2]) == [0.975, 2.975]


@pytest.mark.parametrize("lost_by", ["mask", "dropout"])
def test_a_negative_verdict_names_the_lobe_that_was_not_seen(tmp_path, lost_by):
    run = simulate_run(1, Scenario(None, n_volumes=100, voxel_mm=7))
    x, y, z = run.grid.coordinates_mm(run.mask).T
    lost = (x > 25) & (y > -62) & (y < 5) & (z < -12)
    if lost_by == "mask":
        run = replace(run, series=run.series[:, ~lost], mask=unmask(~lost, run.mask))
    else:
        run.series[:, lost] *= 0.05
    result = verdict(analyse(write_dataset(tmp_path / "in", run)))
    assert (result["status"], result["quality"]["grade"]) == ("none", "partial")
    assert "right inferior temporal lobe" in result["summary"] and "left" not in result["summary"]


def test_a_failed_ica_selects_nothing(dataset, capsys):
    out = dataset.parent / "out"
    assert neurofoci(dataset, out, "participant", "--ica-max-iterations", 2) != 0
    assert "did not converge" in capsys.readouterr().err
    assert not list(out.rglob("*desc-focus*"))
