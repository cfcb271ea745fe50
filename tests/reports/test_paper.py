"""Figures for a paper: a one-sided blob lies on that side, and no figure outlives its result."""

import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from bids_app.reports.layers import Overlay
from bids_app.reports.paper import PaperMap
from bids_app.reports.paper_plots import draw_figures
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.template import template_grid
from tests.commands import neurofoci, tool, validator_errors, verdict
from tests.reports import studies
from tests.reports.looking import coloured
from tests.trees import write

QUICK = ["--format", "png", "svg", "--dpi", 72]  # so a pixel is a point of the SVG
KINDS = ("planes", "glass", "surface")


def texts(stem, kind):
    """Each text of a figure, with how far across it stands."""
    elements = ElementTree.parse(f"{stem}_desc-{kind}.svg").iter("{http://www.w3.org/2000/svg}text")
    return [(one.text, float(one.get("x", "nan"))) for one in elements]


def blobs(stem, kind):
    """How far across each patch of colour lies. The thin colour keys do not count."""
    rgb = np.asarray(Image.open(f"{stem}_desc-{kind}.png").convert("RGB")).astype(int)
    whole = ndimage.binary_closing(coloured(rgb), np.ones((5, 5)))  # across the lines drawn on it
    boxes = ndimage.find_objects(ndimage.label(whole)[0])
    return [(x.start + x.stop) / 2 for y, x in boxes if y.stop - y.start > 8]


def is_sagittal(stem, across):
    """Each plane has its coordinate at its left edge. Their order depends on nilearn's version."""
    edges = [(x, text) for text, x in texts(stem, "planes") if text[:2] in ("x=", "y=", "z=")]
    return max(edge for edge in edges if edge[0] < across)[1].startswith("x=")


def sides(stem, kind):
    """For each blob, the nearest L or R, or the side in the nearest title."""
    labels = [(text[0], x) for text, x in texts(stem, kind) if text in ("L", "R")]
    titles = ("Left hemi", "Right hemi", "Left, lat", "Right, lat")
    labels += [(text[0], x) for text, x in texts(stem, kind) if text.startswith(titles)]
    places = [x for x in blobs(stem, kind) if kind != "planes" or not is_sagittal(stem, x)]
    return [min(labels, key=lambda label: abs(label[1] - x))[0] for x in places]


@pytest.mark.parametrize(("storage", "x_mm"), [("LAS", -48), ("PSR", 48)])
def test_a_frontal_blob_is_on_its_side_in_every_figure(tmp_path, storage, x_mm):
    grid, peak = template_grid(4), (x_mm, 24, 16)
    blob = 9 * studies.ball(grid.shape, grid.affine, peak, 14)
    studies.save(tmp_path / "z.nii", blob, grid.affine, storage)
    overlay = Overlay(read_volume(tmp_path / "z.nii"), "z", 5, 12)
    shown = PaperMap("group", "x", "$5 <b> or $6", overlay, {"peak": peak}, [], "")
    for ending, content in draw_figures(shown, ["png", "svg"], 72).items():
        (tmp_path / f"x_{ending}").write_bytes(content)

    stem, letter = tmp_path / "x", "LR"[x_mm > 0]
    assert [sides(stem, kind) for kind in KINDS] == [[letter] * n for n in (2, 3, 1)]
    # Seen from its own side, a left hemisphere faces left and a right one faces right.
    middle = dict(texts(stem, "surface"))["Left, lateral" if x_mm < 0 else "Right, lateral"]
    assert np.sign(blobs(stem, "surface")[0] - middle) == np.sign(x_mm)
    assert shown.title in dict(texts(stem, "glass"))


def test_a_stable_map_is_drawn_and_an_empty_one_is_not(right_cohort, tmp_path, capsys):
    out = shutil.copytree(right_cohort, tmp_path / "out")
    assert tool("figures", out, *QUICK) == 0
    assert "no voxel is stable" in capsys.readouterr().out
    (planes,) = out.glob("group/figures/*_desc-planes.png")
    stem = str(planes).removesuffix("_desc-planes.png")
    assert {side for kind in KINDS for side in sides(stem, kind)} == {"R"}

    studies.draw(out, "--reports-only")
    assert planes.exists()
    shutil.copy(
        next(out.glob("group/*same*stable_mask.nii.gz")),
        next(out.glob("group/*img*stable_mask.nii.gz")),
    )
    assert neurofoci(tmp_path / "unused", out, "group", "--reports-only") == 0
    assert not planes.exists()
    assert len(list(out.glob(f"superseded/*/group/figures/{planes.name}"))) == 1


def test_a_focus_is_drawn_until_a_reader_rejects_it(out, patient, capsys):
    assert tool("figures", out, "--participant-label", "01", *QUICK) == 0
    stem = out / "sub-01/figures/sub-01_focus-1"
    assert {side for kind in KINDS for side in sides(stem, kind)} == {"L"}
    assert validator_errors(out) == []
    assert neurofoci(patient, out, "participant") == 0
    assert len(list(out.glob("sub-01/figures/*_focus-1_*"))) == 6

    labels = f"component,classification\n{verdict(out)['selected']},signal"
    assert tool("relabel", out, write(out.parent / "labels.csv", labels)) == 0
    assert "neurofoci-tools figures" in capsys.readouterr().err
    assert not list(out.rglob("*_focus-1_*"))
    assert tool("figures", out) == 0
    assert "no focus to draw" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["regions", "focus"])
def test_results_of_the_first_release_are_drawn(real_data, tmp_path, name):
    out = shutil.copytree(real_data / "release-b3606aa" / name, tmp_path / name)
    assert tool("figures", out, "--format", "pdf", "--dpi", 50) == 0
    drawn = list(out.glob("*/figures/*.pdf"))
    assert len(drawn) == 3 and all(path.read_bytes().startswith(b"%PDF") for path in drawn)


def test_what_is_not_there_is_named(out, tmp_path, capsys):
    assert tool("figures", out, "--participant-label", "02") == 18
    assert "no focus result and no deviations for sub-02" in capsys.readouterr().err
    assert tool("figures", tmp_path) == 66


def test_the_pages_load_no_plotting_library():
    check = "import sys, bids_app.cli.pages, bids_app.reports.pages; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", check], text=True).split()
    assert not {"matplotlib", "nilearn"} & set(loaded)
