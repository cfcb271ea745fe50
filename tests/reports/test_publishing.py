"""When pages are drawn, how large they get, and what a damaged result does."""

import base64
import os
import shutil
import signal
import zlib

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from bids_app.cli import pages as drawing
from bids_app.reports.packing import pack_z_map
from neurofoci.imaging.template import template_grid
from neurofoci.parallel import available_cpus
from tests.commands import components, file_of, neurofoci
from tests.reports import studies


def written(output_dir):
    return {path.stem: path.stat().st_mtime_ns for path in output_dir.glob("*.html")}


def redrawn(output_dir, *options):
    before = written(output_dir)
    studies.draw(output_dir, *options)
    return sorted(name for name, time in written(output_dir).items() if time != before.get(name))


def test_only_what_changed_is_drawn_again(own_foci):
    assert redrawn(own_foci) == []
    studies.edit_json(file_of(own_foci, "desc-focus_metrics.json", "sub-02"), region="elsewhere")
    assert redrawn(own_foci) == ["group", "sub-02"]
    file_of(own_foci, "desc-scores.svg", "sub-03").unlink()
    assert "sub-03" in redrawn(own_foci)
    assert redrawn(own_foci) == []


def test_reports_only_draws_the_same_pages_with_any_threads(own_foci):
    before = {path: path.read_bytes() for path in own_foci.glob("*.html")}
    everything = ["group", *studies.RUNS]
    assert redrawn(own_foci, "--reports-only", "--nprocs", "2") == everything
    assert {path: path.read_bytes() for path in before} == before


def test_a_participant_links_to_the_group_page_only_while_there_is_one(out, patient):
    (out / "group.html").unlink()
    assert neurofoci(patient, out, "participant") == 0
    assert "group.html" not in (out / "sub-01.html").read_text()
    figure = file_of(out, "desc-focus.png").stat().st_mtime_ns
    studies.draw(out)
    assert 'href="group.html"' in (out / "sub-01.html").read_text()
    assert file_of(out, "desc-focus.png").stat().st_mtime_ns == figure


def test_whoever_has_no_results_gets_no_page(tmp_path):
    (tmp_path / "group/permutations").mkdir(parents=True)
    assert studies.draw(tmp_path, people=["sub-01"]) == ([], {})


def test_a_damaged_result_is_named_and_stops_no_other_page(own_foci):
    damaged = file_of(own_foci, "desc-ica_components.nii.gz", "sub-02")
    damaged.write_bytes(damaged.read_bytes()[:5000])
    pages, failures = studies.draw(own_foci)
    assert [path.stem for path in pages] == ["sub-01", "sub-03", "group"]
    assert damaged.name in str(failures["sub-02_report"])
    assert "The page there is an earlier one" in str(failures["sub-02_report"])


@pytest.mark.skipif(available_cpus() < 2, reason="workers need two CPUs")
def test_a_killed_worker_costs_one_page(own_foci, monkeypatch):
    draw = drawing.draw_participant

    def draw_or_die(output_dir, person):
        if person == "sub-01":
            os.kill(os.getpid(), signal.SIGKILL)
        return draw(output_dir, person)

    monkeypatch.setattr(drawing, "draw_participant", draw_or_die)
    pages, failures = studies.draw(own_foci, "--reports-only", "--nprocs", "2")
    assert [path.stem for path in pages] == ["sub-02", "sub-03", "group"]
    assert "memory" in str(failures["sub-01_report"])


def test_a_page_names_the_atlas_that_its_results_used(analysed, real_data, tmp_path):
    page = (analysed / "sub-01.html").read_text()
    assert "IXI40 atlas" in page and "Desikan" not in page
    for name, page_name in [
        ("focus", "sub-01.html"),
        ("regions", "group_*.html"),
    ]:
        out = shutil.copytree(real_data / "release-b3606aa" / name, tmp_path / name)
        assert neurofoci(tmp_path / "unused", out, "group", "--reports-only") == 0
        page = next(out.glob(page_name)).read_text()
        assert "Desikan-Killiany atlas" in page and "IXI40" not in page


def test_results_that_lack_an_entry_give_a_message(own_foci):
    studies.edit_json(file_of(own_foci, "desc-focus_metrics.json"), quality={})
    _, failures = studies.draw(own_foci)
    assert list(failures) == ["sub-01_report", "group_report"]
    assert "come from another version" in str(failures["sub-01_report"])


def test_a_hundred_dense_components_of_a_long_run_stay_under_ten_megabytes(own_foci):
    rng, grid, n_volumes = np.random.default_rng(0), template_grid(4), 1200
    maps = nib.Nifti1Image(rng.integers(-20, 20, (*grid.shape, 100), np.int8), grid.affine)
    maps.to_filename(file_of(own_foci, "desc-ica_components.nii.gz"))
    table = components(own_foci)
    more = table[table["classification"] != "focus"].sample(
        100 - len(table), replace=True, random_state=0
    )
    table = pd.concat([table, more], ignore_index=True).assign(component=np.arange(1, 101))
    for ending, content in {
        "metrics": table,
        "mixing": pd.DataFrame(rng.normal(size=(n_volumes, 100))),
        "timeseries": pd.DataFrame({"time_s": np.arange(n_volumes) * 2, "volume_change": 1}),
    }.items():
        path = file_of(own_foci, f"desc-ica_{ending}.tsv")
        content.to_csv(path, sep="\t", index=False, na_rep="n/a")
    studies.write_preprocessing(own_foci, "sub-01", "RAS", "left")
    (page, _), _ = studies.draw(own_foci, people=["sub-01"])
    assert page.read_text().count("<tr tabindex") == 100
    assert page.stat().st_size < 10e6


def test_a_packed_map_keeps_its_places_and_its_threshold():
    grid = template_grid(4)
    z = np.random.default_rng(0).normal(0, 3, grid.shape).astype(np.float32)
    for max_bytes, n_kept in [(10**6, z.size), (20_000, z[::2, ::2, ::2].size)]:
        packed = pack_z_map(z, grid, 2, max_bytes)
        codes = np.frombuffer(zlib.decompress(base64.b64decode(packed["data"])), np.int8)
        values = packed["step"] * codes.reshape(packed["shape"], order="F")
        to_source = np.linalg.inv(np.vstack([packed["toVoxel"], [0, 0, 0, 1]]) @ grid.affine)
        places = nib.affines.apply_affine(to_source, np.argwhere(np.ones(values.shape)))
        source = z[tuple(places.round().astype(int).T)]
        assert len(source) == n_kept
        assert np.array_equal(abs(values.ravel()) >= 5, abs(source) >= 5)
