"""A blob planted on one side lies under that side's letter, in files and in the browser."""

import base64
import io

import pytest
from PIL import Image

from tests.commands import analysis_page, file_of
from tests.reports import studies
from tests.reports.looking import bright, marked_sides, words
from tests.trees import write

COHORTS = [("left_cohort", "L"), ("right_cohort", "R")]
PATIENTS = [("sub-01", "L"), ("sub-02", "R")]


def canvas_sides(page, viewer):
    page.wait_for_selector("[aria-busy=true]", state="detached")
    urls = viewer.locator("canvas").evaluate_all("all => all.map(canvas => canvas.toDataURL())")
    images = [Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))) for url in urls]
    return [side for image in images for side in marked_sides(image)]


@pytest.mark.parametrize(("cohort", "letter"), COHORTS)
def test_stable_voxels_in_the_saved_figure(request, cohort, letter):
    figures = request.getfixturevalue(cohort) / "group/figures"
    (path,) = figures.glob("contrast-img*_desc-slices.png")
    sides = marked_sides(Image.open(path))
    assert len(sides) >= 2
    assert set(sides) == {letter}


@pytest.mark.parametrize(("cohort", "letter"), COHORTS)
def test_stable_voxels_in_the_browser(request, visit, cohort, letter):
    page = visit(analysis_page(request.getfixturevalue(cohort), "contrast-img*"))
    assert canvas_sides(page, page.locator(".viewer").first) == [letter, letter]


@pytest.mark.parametrize(("person", "letter"), PATIENTS)
def test_focus_in_the_saved_figure(foci, person, letter):
    assert marked_sides(Image.open(file_of(foci, "desc-focus.png", person))) == [letter, letter]


@pytest.mark.parametrize(("person", "letter"), PATIENTS)
def test_focus_in_the_browser(foci, visit, person, letter):
    page = visit(foci / f"{person}.html")
    assert canvas_sides(page, page.locator(".viewer")) == [letter, letter]


@pytest.mark.parametrize("storage", ["RAS", "LAS", "PSR"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_anatomy_in_the_quality_pictures(tmp_path, storage, side):
    studies.write_preprocessing(tmp_path, "sub-01", storage, side)
    studies.draw(tmp_path)
    for name in ("brainmask", "fine"):
        sides = marked_sides(Image.open(file_of(tmp_path, f"desc-{name}.png")), bright)
        assert set(sides) == {side[0].upper()}


@pytest.mark.parametrize(("person", "letter"), PATIENTS)
def test_focus_on_a_t1w_whose_head_lies_off_centre(own_foci, person, letter):
    storage, side = studies.RUNS[person]
    z, affine = studies.write_preprocessing(own_foci, person, storage, side)
    stem = own_foci / person / "func" / f"{person}_task-rest_space-T1w_desc-focus_statmap"
    studies.save(stem.with_suffix(".nii.gz"), z, affine, storage)
    reference = f"bids::{person}/anat/{person}_desc-preproc_T1w.nii.gz"
    write(stem.with_suffix(".json"), {"SpatialReference": reference})
    studies.draw(own_foci, people=[person])
    assert "T1w, whose coordinates are the scanner's" in words(own_foci / f"{person}.html")
    assert marked_sides(Image.open(file_of(own_foci, "desc-focus.png", person))) == [letter, letter]

    stem.with_suffix(".nii.gz").unlink()  # as a new verdict does
    studies.draw(own_foci, people=[person])
    assert "T1w, warped to the template" in words(own_foci / f"{person}.html")
