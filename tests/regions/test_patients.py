"""Sick brains: no rule that guards against bad data may refuse or erase the disease."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.common import planted
from benchmarks.common.painted import paint
from benchmarks.regions.patients import pet_cohort
from neurofoci import Regions
from neurofoci.imaging.atlas import default_structures, load_atlas
from neurofoci.imaging.nifti import to_image
from neurofoci.imaging.resampling import resample
from tests.commands import neurofoci
from tests.regions.studies import PET, analyse, groups, result, table, write_study

HALF = np.arange(60) < 30


@pytest.fixture
def fine(real_data):
    """Sixty real maps at 4 mm."""
    return planted.draw(planted.read_ixi(real_data), 60, np.random.default_rng(2))


def structure(name, grid):
    labels = resample(load_atlas().labels, grid, order=0)
    return np.isin(labels, default_structures().query("name == @name").index)


def fit(maps, **parameters):
    imgs = [to_image(image, maps.grid) for image in maps.images]
    return Regions(**parameters).fit(imgs, groups(HALF), maps.people[["age", "sex"]])


def test_alzheimers_pet_runs_by_default_and_shows_no_rise(real_data, tmp_path):
    maps, _ = paint(real_data, 1, voxel_mm=6)
    write_study(tmp_path, maps, None, PET, {"TracerName": "FDG"}, group=maps.people["group"])
    found, clusters = analyse(tmp_path), table(tmp_path, "clusters")
    higher = clusters["n_voxels"][clusters["direction"] == "higher in AD"].sum()
    assert higher <= 0.02 * found["n_stable_voxels"] and found["n_stable_voxels"] > 3000
    assert found["intensity_scaling"] == "spared" and found["balanced_accuracy"] > 0.82
    assert set(found["errors_by"]) == {"age", "sex"}


@pytest.mark.parametrize(
    ("disease", "share_higher"), [("cerebellar loss", 0), ("putamen rise", 1), ("frontal rise", 1)]
)
def test_a_loss_stays_a_loss_and_a_rise_a_rise(real_data, disease, share_higher):
    found = pet_cohort(real_data, disease, 1, voxel_mm=6)
    assert found["share higher"] == pytest.approx(share_higher, abs=0.02)


def test_the_predictor_does_not_depend_on_the_scaling(real_data):
    maps, _ = paint(real_data, 2, sizes=(30, 30), voxel_mm=6)
    default = fit(maps, kind="pet", tracer="FDG").predictions_
    by_pons = fit(maps, kind="pet", tracer="FDG", reference_region="pons").predictions_
    assert list(default["score"]) == pytest.approx(list(by_pons["score"]), abs=1e-3)


def test_two_resections_do_not_hide_hippocampal_sclerosis(fine):
    left = structure("hippocampus", fine.grid) * (fine.grid.sides < 0)[:, None, None]
    maps = planted.plant(fine, 0.3 * left, HALF, np.random.default_rng(0))
    maps.images[:2, planted.distance_mm(left, fine.grid) <= 12] = 0
    found = fit(maps)
    assert tuple(found.clusters_.loc[0, ["side", "region"]]) == ("left", "hippocampus")
    assert found.stable_mask_img_.get_fdata()[left].mean() > 0.6


def test_strokes_in_grey_matter_maps_are_found(fine, real_data):
    lesions = planted.read_lesions(real_data, number=120)
    on_the_left = lesions[~lesions[:, fine.grid.sides > 0].any(axis=(1, 2, 3))][:30]
    fine.images[HALF] *= on_the_left < 0.5
    stable = fit(fine).stable_mask_img_.get_fdata() > 0
    often_struck = (on_the_left.mean(axis=0) > 0.3) & (fine.images.mean(axis=0) > 0.2)
    assert stable[often_struck].mean() > 0.8 and not stable[fine.grid.sides > 0].any()


def test_a_loss_in_both_hippocampi_is_named_so_with_or_without_a_small_mask(fine, tmp_path, capsys):
    both = structure("hippocampus", fine.grid)
    maps = planted.plant(fine, 0.25 * both, HALF, np.random.default_rng(0))
    root = write_study(tmp_path, maps, group=groups(HALF))
    to_image(both, fine.grid).to_filename(mask := tmp_path / "hippocampi.nii.gz")
    for options in ([], ["--analysis-mask", mask]):
        found, clusters = analyse(root, *options), table(root, "clusters")[:2]
        assert set(clusters["side"]) == {"left", "right"} and not found["excluded"]
        assert set(clusters["region"]) == {"hippocampus"}
        assert "Stable clusters: left and right hippocampus" in capsys.readouterr().out
    regions = table(root, "region_statistics").query("region.str.endswith('hippocampus')")
    assert len(regions) == 2 and (regions["p_fwe"] < 0.01).all()


def test_real_lesion_maps_predict_the_severity_of_a_stroke(real_data, tmp_path):
    out = tmp_path / "derivatives/out"
    assert neurofoci(real_data / "soop-lesions", out, "group", "--outcome", "nihss") == 0
    found = pd.read_json(result(tmp_path, "metrics.json"), typ="series")
    assert found["r_whole"] > 0.56
    assert found["nuisance"]["removed"] == ["age", "sex", "lesion volume"]
    assert len(table(tmp_path, "predictions")) >= 940
    assert table(tmp_path, "clusters").loc[0, "side"] == "left"
