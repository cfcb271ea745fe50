"""A reader reviews a run in the browser: the keyboard, saving, and what the pages then say."""

import shutil

import pytest

from tests.commands import analysis_page, components, tool, verdict
from tests.reports import studies
from tests.reports.looking import words

WINDOWS = [{"width": 1280, "height": 720}, {"width": 390, "height": 720}]


def menu(page, number):
    return page.get_by_label(f"Verdict on component {number}", exact=True)


def menus(page):
    return page.locator(".components select").evaluate_all("all => all.map(menu => menu.value)")


def shown(page):
    return page.locator(".chosen h4").inner_text().split()[1]


def focused_row(page):
    return page.evaluate("document.activeElement.closest('tr')?.dataset.component")


def is_seen(locator):
    """Its top and its bottom are in the window, and nothing lies over them."""
    return locator.evaluate(
        """(target) => {
            const { left, width, top, bottom } = target.getBoundingClientRect();
            const at = (y) => document.elementFromPoint(left + width / 2, y);
            return [top + 3, bottom - 3].every((y) => target.contains(at(y)));
        }"""
    )


def save(page, folder, run=None):
    run = run or page
    with page.expect_download() as download:
        run.locator(".save").click()
    path = folder / download.value.suggested_filename
    assert not path.exists()
    download.value.save_as(path)
    assert run.locator(".command").inner_text() == f"neurofoci-tools relabel OUT_DIR {path.name}"
    return path


@pytest.mark.parametrize("window", WINDOWS, ids=["laptop", "phone"])
def test_name_reason_map_and_save_stay_in_view_along_the_list(analysed, visit, window):
    page = visit(analysed / "sub-01.html")
    page.set_viewport_size(window)
    page.locator(".components tbody td").first.click()
    walked = set()
    for _ in components(analysed).index:
        walked.add(shown(page))
        parts = [".chosen h4", ".why", ".detail .planes", ".save", "[aria-current] select"]
        assert [part for part in parts if not is_seen(page.locator(part))] == []
        page.keyboard.press("ArrowDown")
    assert len(walked) == len(components(analysed))


def test_the_brain_stays_in_view_along_the_clusters(left_cohort, tmp_path, visit):
    out = shutil.copytree(left_cohort, tmp_path / "out")
    path = next(out.glob("group/*_clusters.tsv"))
    header, row = path.read_text().splitlines()[:2]
    path.write_text("\n".join([header, *[row] * 10]))
    studies.draw(out)
    page, (laptop, phone) = visit(analysis_page(out)), WINDOWS
    page.set_viewport_size(laptop)
    page.locator(".clusters tbody tr").first.focus()
    for key in ["ArrowDown"] * 9 + ["ArrowUp"] * 9:
        page.keyboard.press(key)
        assert is_seen(page.locator(".planes"))
        assert is_seen(page.locator("[aria-current] td").first)
    page.keyboard.press("Shift+Tab")
    assert is_seen(page.locator(".clusters thead :focus"))
    page.set_viewport_size(phone)
    page.locator(".clusters.stacked tbody tr").last.click()
    assert is_seen(page.locator(".planes"))


def test_the_keyboard_changes_no_verdict_by_accident_and_reaches_save(analysed, visit):
    page, number = visit(analysed / "sub-01.html"), verdict(analysed)["runners_up"][0]["component"]
    menu(page, number).select_option("artefact")
    before = menus(page)
    for key in ("ArrowDown", "ArrowUp", "ArrowRight", "ArrowLeft", "End", "Home", "PageDown"):
        menu(page, number).focus()
        assert shown(page) == str(number)
        page.keyboard.press(key)
        assert menus(page) == before
        assert shown(page) == focused_row(page)
    page.keyboard.press("Tab")
    assert shown(page) == focused_row(page)
    page.keyboard.press("Tab")
    assert page.locator(".save:focus").count() == 1


def test_a_letter_changes_no_closed_menu(analysed, visit):
    page = visit(analysed / "sub-01.html")
    before = menus(page)
    menu(page, verdict(analysed)["selected"]).focus()
    page.keyboard.press("a")
    assert menus(page) == before


@pytest.mark.usefixtures("chromium")
def test_saved_verdicts_outlive_a_reload_and_are_marked_on_paper(out, visit):
    page, number = visit(out / "sub-01.html"), verdict(out)["selected"]
    menu(page, number).select_option("artefact")
    path = save(page, out.parent)
    page.reload()
    assert path.name in page.locator(".command").inner_text()
    assert menu(page, number).input_value() == "artefact"
    page.emulate_media(media="print")
    marked = f"not yet applied in task-rest: component {number} from focus to artefact"
    assert marked in page.locator("#summary").inner_text()
    assert tool("relabel", out, path) == 0
    page.reload()
    assert "not yet applied" not in page.locator("main").inner_text()
    page.emulate_media(media="screen")
    assert not page.locator(".command").is_visible()


def test_a_focus_that_is_displaced_is_named_and_comes_back(analysed, visit):
    page, metrics = visit(analysed / "sub-01.html"), verdict(analysed)
    before, second = menus(page), metrics["runners_up"][0]["component"]
    menu(page, second).select_option("focus")
    assert f"{metrics['selected']} → signal" in page.get_by_role("status").first.inner_text()
    menu(page, second).select_option("signal")
    assert menus(page) == before
    assert page.locator(".save").is_disabled()


@pytest.mark.usefixtures("chromium")
def test_each_round_has_its_own_file_and_the_last_can_undo_the_first(analysed, out, visit):
    page, first = visit(out / "sub-01.html"), verdict(out)["selected"]
    menu(page, first).select_option("signal")
    assert tool("relabel", out, save(page, out.parent)) == 0
    assert "The method alone found a possible focus on the left" in words(out / "sub-01.html")
    assert "no focus relabelled The method alone: left" in words(out / "group.html")
    answer = visit(out / "sub-01.html").locator(".answer").inner_text()
    assert f"a reader rejected component {first}" in answer
    assert f"{verdict(analysed)['score']:.2f}" not in answer

    menu(page, first).select_option("focus")  # in the page that is still open from before
    assert not page.locator(".command").is_visible()
    assert tool("relabel", out, save(page, out.parent)) == 0
    assert verdict(out) == verdict(analysed)
    assert "reader" not in words(out / "sub-01.html") + words(out / "group.html")


@pytest.mark.usefixtures("chromium")
def test_another_focus_is_chosen_and_then_put_back(analysed, out, visit):
    first, second = verdict(out)["selected"], verdict(out)["runners_up"][0]["component"]
    for number, automatic in [(second, "signal"), (first, "focus")]:
        page = visit(out / "sub-01.html")
        menu(page, number).select_option("focus")
        assert tool("relabel", out, save(page, out.parent)) == 0
        assert components(out).loc[number, "automatic_classification"] == automatic
        assert verdict(out)["selected"] == number
        assert ("chosen by a reader" in words(out / "sub-01.html")) == (number == second)
    assert verdict(out) == verdict(analysed)


def test_every_feature_is_explained(analysed, visit):
    page = visit(analysed / "sub-01.html")
    meanings = page.locator(".features .meaning").all_text_contents()
    assert len(meanings) == page.locator(".features dt").count() > 30
    assert all(meanings)
