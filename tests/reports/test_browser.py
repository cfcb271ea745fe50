"""The pages' controls, in headless Chromium. `visit` fails on any request or console message."""

import numpy as np
import pandas as pd
import pytest

from bids_app.focus.results import read_results
from tests.commands import components, file_of, tool, verdict, voxels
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
    page = visit(right_cohort / "group.html")
    assert page.locator("h2").first.inner_text() == f"{PATIENTS} vs {REFERENCE}, grey matter"
    assert page.locator(".covariates tbody th").nth(1).inner_text() == COVARIATE
    assert page.locator("[onerror], .covariates i").count() == 0


def test_a_cluster_and_the_pointer_move_the_brain_view(left_cohort, visit):
    page = visit(left_cohort / "group.html")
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
    assert read_out(page).startswith("Stable voxels (z)") and "about −" in read_out(page).replace(
        "-", "−"
    )
    page.select_option("[name=overlay]", "All voxels, no threshold (partial r)")
    assert float(read_out(page).split("about ")[1]) == pytest.approx(peak["peak_r"], abs=0.011)
    page.select_option("[name=overlay]", "Selection probability")
    assert read_out(page).startswith("Selection probability")
    assert read_out(page).endswith("about 1")


def test_a_long_table_shows_the_worst_first_and_all_on_request(left_cohort, visit):
    page = visit(left_cohort / "group.html")
    people = pd.read_csv(next(left_cohort.glob("group/*_participants.tsv")), sep="\t")
    table = page.locator(".people")
    worst = people.loc[people["registration_quality"].idxmin(), "participant_id"]
    assert column(table, 1)[0].strip() == worst
    assert table.locator("tbody tr:visible").count() == 10
    page.get_by_role("button", name="Show all").last.click()
    assert table.locator("tbody tr:visible").count() == len(people) == 24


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

    assert page.locator(".detail h4").inner_text().split()[:2] == ["Component", str(number)]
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
    assert page.locator(".detail h4").inner_text().split()[1] != str(number)


def test_a_runner_up_opens_among_the_components(foci, visit):
    page = visit(foci / "sub-01.html")
    page.locator(".runners button").first.click()
    number = verdict(foci)["runners_up"][0]["component"]
    assert page.locator("tr[aria-current]").get_attribute("data-component") == str(number)


def test_saved_verdicts_are_what_relabel_reads(own_foci, visit, tmp_path):
    first, second = verdict(own_foci)["selected"], verdict(own_foci)["runners_up"][0]["component"]
    page = visit(own_foci / "sub-01.html")
    assert page.locator(".save").is_disabled()
    page.get_by_label(f"Verdict on component {second}", exact=True).select_option("focus")
    with page.expect_download() as download:
        page.locator(".save").click()
    path = tmp_path / download.value.suggested_filename
    download.value.save_as(path)

    (result,) = read_results(own_foci, "sub-01")
    assert (
        page.locator(".saving code").inner_text() == f"neurofoci-tools relabel OUT_DIR {path.name}"
    )
    assert path.name == "sub-01_task-rest_labels.tsv"
    assert path.read_text().splitlines() == ["run\tdecomposition\tcomponent\tclassification"] + [
        f"sub-01_task-rest\t{result.decomposition_id}\t{number}\t{given}"
        for number, given in sorted({first: "signal", second: "focus"}.items())
    ]

    assert tool("relabel", own_foci, path) == 0
    page = visit(own_foci / "sub-01.html")
    row = page.locator(f"tr[data-component='{second}']")
    assert row.locator("select").input_value() == "focus"
    assert row.locator(".automatic").inner_text() == "signal"
    assert "A reader chose it" in page.locator(".answer").inner_text()


def test_the_group_page_leads_to_each_participant(foci, visit):
    page = visit(foci / "group.html")
    links = page.locator("#focus-table a").evaluate_all("all => all.map(link => link.href)")
    assert links == [(foci / f"{person}.html").as_uri() for person in studies.RUNS]
    assert visit(foci / "sub-03.html").locator(".answer").inner_text().startswith("Inconclusive")


def test_print_has_every_reason_and_a_phone_needs_no_sideways_scrolling(foci, left_cohort, visit):
    for path in (left_cohort / "group.html", foci / "sub-01.html"):
        page = visit(path)
        page.set_viewport_size({"width": 400, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
    page.emulate_media(media="print")
    assert page.locator(".reason:visible").count() == len(components(foci))
    assert page.locator(".caution").is_visible()
    assert not page.locator(".save").is_visible()
