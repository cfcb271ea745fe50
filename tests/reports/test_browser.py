"""The pages' controls, in headless Chromium. `visit` fails on any request or console message."""

import io
import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import ndimage

from tests.commands import analysis_page, components, file_of, verdict, voxels
from tests.reports import studies
from tests.reports.studies import COVARIATE, PATIENTS, REFERENCE


def column(table, number):
    return table.locator(f"tbody tr > :nth-child({number})").all_text_contents()


def read_out(page):
    page.wait_for_selector("[aria-busy=true]", state="detached")
    return page.locator("output").first.inner_text().replace("−", "-")


def point_of(page):
    return [int(mm) for mm in read_out(page).split(" at ")[1].split(" mm")[0].split(",")]


def test_names_from_the_users_files_stay_text(right_cohort, visit):
    page = visit(analysis_page(right_cohort, "contrast-img*"))
    assert page.locator("h1").inner_text() == f"{PATIENTS} vs {REFERENCE}, grey matter"
    assert page.locator(".covariates tbody th").nth(1).inner_text() == COVARIATE
    assert page.locator("[onerror], .covariates i, .people i").count() == 0
    overview = visit(right_cohort / "group.html")
    overview.get_by_label("Find a person").fill("01")
    assert PATIENTS in overview.locator(".people tbody tr").first.inner_text()
    assert overview.locator("[onerror]").count() == 0


def test_a_cluster_and_the_pointer_move_the_brain_view(left_cohort, visit):
    page = visit(analysis_page(left_cohort))
    peak = pd.read_csv(next(left_cohort.glob("group/*_clusters.tsv")), sep="\t").iloc[0]
    axial = page.locator("canvas").nth(2)
    frame = axial.bounding_box()
    axial.click(position={"x": 0.75 * frame["width"], "y": 0.3 * frame["height"]})
    x, y, z = point_of(page)
    assert (x, z) == (pytest.approx(40, abs=1), peak["peak_z"])
    assert y > 10
    axial.press("ArrowLeft")
    assert point_of(page) == [x - 2, y, z]

    page.locator(".clusters tbody tr").first.click()
    assert point_of(page) == peak[["peak_x", "peak_y", "peak_z"]].tolist()
    assert read_out(page).startswith("Stable voxels (t)") and "about −" in read_out(page).replace(
        "-", "−"
    )
    page.select_option("[name=overlay]", "All voxels, no threshold (partial r)")
    assert float(read_out(page).split("about ")[1]) == pytest.approx(peak["peak_r"], abs=0.011)
    page.select_option("[name=overlay]", "Selection probability")
    assert read_out(page).startswith("Selection probability")
    assert read_out(page).endswith("about 1")


def test_a_long_table_shows_the_worst_first_and_all_on_request(left_cohort, visit):
    page = visit(analysis_page(left_cohort))
    people = pd.read_csv(next(left_cohort.glob("group/*_participants.tsv")), sep="\t")
    table = page.locator(".people")
    worst = people.loc[people["registration_quality"].idxmin(), "participant_id"]
    assert column(table, 1)[0].strip() == worst
    assert table.locator("tbody tr:visible").count() == 10
    page.locator(".roster").get_by_role("button", name="Show all").click()
    assert table.locator("tbody tr:visible").count() == len(people) + 1 == 25  # one has no scan


def test_components_sort_by_number_with_blanks_last(foci, visit):
    table, saved = visit(foci / "sub-01.html").locator(".components"), components(foci)
    for name, key in [
        ("No.", saved.index.to_series()),
        ("Score", saved["score"]),
        ("Rank", saved["rank"]),
    ]:
        for ascending in (True, False):
            table.get_by_role("button", name=name).click()
            shown = key[[int(text) for text in column(table, 1)]]
            np.testing.assert_array_equal(shown, key.sort_values(ascending=ascending))


def test_choosing_a_component_shows_its_own_evidence(foci, visit):
    page, saved = visit(foci / "sub-02.html"), components(foci, "sub-02")
    number = saved["peak_value"].drop(verdict(foci, "sub-02")["selected"]).idxmax()
    row = saved.loc[number]
    page.locator(f"tr[data-component='{number}'] td").first.click()

    assert page.locator(".chosen h4").inner_text().split()[:2] == ["Component", str(number)]
    assert page.locator(".why").inner_text().lower().startswith(row["reason"].lower())
    assert point_of(page) == row[["peak_x_mm", "peak_y_mm", "peak_z_mm"]].tolist()
    peak = voxels(foci, "desc-ica_components.nii.gz", "sub-02")[..., number - 1].max()
    assert float(read_out(page).split("about ")[1]) == pytest.approx(peak, rel=0.06)
    course = pd.read_csv(file_of(foci, "desc-ica_mixing.tsv", "sub-02"), sep="\t").iloc[
        :, number - 1
    ]
    for name, values in [("course", course), ("spectrum", abs(np.fft.rfft(course))[1:] ** 2)]:
        points = page.locator(f"[data-slot={name}]").get_attribute("points").split()
        heights = [-float(point.split(",")[1]) for point in points]
        assert np.corrcoef(heights, values)[0, 1] > 0.99
    shown = page.locator("dt[title$='(asymmetry)'] + dd").inner_text()
    assert float(shown) == pytest.approx(row["asymmetry"], rel=0.01)

    page.keyboard.press(
        "ArrowUp" if page.locator("[aria-current]:last-child").count() else "ArrowDown"
    )
    assert page.locator(".chosen h4").inner_text().split()[1] != str(number)


def test_a_runner_up_opens_among_the_components(foci, visit):
    page = visit(foci / "sub-01.html")
    page.locator(".runners button").first.click()
    number = verdict(foci)["runners_up"][0]["component"]
    assert page.locator("tr[aria-current]").get_attribute("data-component") == str(number)


@pytest.mark.usefixtures("chromium")
def test_the_menus_name_the_map_that_is_shown_after_going_back(left_cohort, visit):
    page = visit(analysis_page(left_cohort))
    page.select_option("[name=overlay]", "Selection probability")
    page.goto("data:text/html,elsewhere")
    page.go_back()
    assert read_out(page).startswith(page.locator("[name=overlay]").input_value())


@pytest.mark.usefixtures("chromium")
def test_a_page_that_travels_alone_saves_its_figures(left_cohort, visit, tmp_path):
    page = visit(Path(shutil.copy(analysis_page(left_cohort), tmp_path)))
    for kind in ("PNG", "SVG"):
        with page.expect_download() as download:
            page.get_by_role("link", name=f"Save {kind}").first.click()
        original = left_cohort / "group/figures" / download.value.suggested_filename
        saved, expected = download.value.path().read_bytes(), original.read_bytes()
        if kind == "SVG":
            saved, expected = map(ElementTree.canonicalize, (saved, expected))
        assert saved == expected


def test_no_table_overflows_a_laptop_screen(left_cohort, foci, visit):
    for path in (analysis_page(left_cohort), foci / "group.html", foci / "sub-01.html"):
        page = visit(path)
        page.set_viewport_size({"width": 1280, "height": 720})
        hidden = "all => all.map(box => box.scrollWidth - box.clientWidth)"
        assert max(page.locator(".scroll, .list").evaluate_all(hidden)) <= 1


def test_left_and_right_can_be_read_on_a_phone(foci, visit):
    page = visit(foci / "sub-01.html")
    page.set_viewport_size({"width": 390, "height": 720})
    page.wait_for_function("() => innerWidth === 390")
    for picture in (page.locator("figure img").first, page.locator(".detail .planes")):
        picture.scroll_into_view_if_needed()
        read_out(page)
        ink = np.asarray(Image.open(io.BytesIO(picture.screenshot())).convert("L"))[2:, 9:-9] > 110
        (letters,) = ndimage.find_objects(ndimage.label(ink.any(axis=1))[0])[0]
        assert 8 <= letters.stop - letters.start <= 20


@pytest.mark.usefixtures("chromium")
def test_every_printed_page_is_named(own_foci, visit):
    name = 'sub-a"}<b>&é'
    studies.write_preprocessing(own_foci, name, "RAS", "left")
    studies.draw(own_foci, people=[name])
    page = visit(own_foci / f"{name}.html")
    margins = page.evaluate(
        """[...document.styleSheets[0].cssRules].filter((rule) => rule instanceof CSSPageRule)
            .flatMap((rule) => [...rule.cssRules]).map((margin) => margin.style.content)"""
    )
    assert json.dumps(name, ensure_ascii=False) in margins


def test_the_group_page_leads_to_each_participant(foci, visit):
    page = visit(foci / "group.html")
    links = page.locator("#focus-table a").evaluate_all("all => all.map(link => link.href)")
    assert links == [(foci / f"{person}.html").as_uri() for person in studies.RUNS]
    assert visit(foci / "sub-03.html").locator(".answer").inner_text().startswith("Inconclusive")
    back = visit(foci / "sub-03.html").get_by_role("link", name="Group report")
    assert back.evaluate("link => link.href") == (foci / "group.html").as_uri()


@pytest.mark.usefixtures("chromium")
def test_print_has_every_reason_and_a_phone_needs_no_sideways_scrolling(foci, left_cohort, visit):
    for path in (analysis_page(left_cohort), foci / "sub-01.html"):
        page = visit(path)
        page.set_viewport_size({"width": 400, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
    page.emulate_media(media="print")
    assert page.locator(".reason:visible").count() == len(components(foci))
    assert page.locator(".caution").is_visible()
    assert not page.locator(".save").is_visible()
