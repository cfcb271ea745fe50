import os
import shutil

import numpy as np
import pytest

from tests.commands import components, neurofoci, tool, verdict
from tests.reports import studies
from tests.reports.studies import CENTRES, COVARIATE, PATIENTS, REFERENCE, RUNS
from tests.trees import write


def _analyse_cohort(folder, storage, side, *options):
    studies.write_cohort(folder / "bids", storage, side)
    contrast = ["--contrast", f"{PATIENTS}:{REFERENCE}", "--covariates", COVARIATE]
    assert neurofoci(folder / "bids", folder / "out", "group", *contrast, *options) == 0
    return folder / "out"


@pytest.fixture(scope="session")
def left_cohort(tmp_path_factory):
    """Stored as RAS, with a permutation test."""
    return _analyse_cohort(tmp_path_factory.mktemp("left"), "RAS", "left", "--permutations", 19)


@pytest.fixture(scope="session")
def right_cohort(tmp_path_factory):
    """Stored as LAS, by the paper's procedure, with a second contrast in which nothing differs."""
    options = ["--contrast", f"same:{REFERENCE}", "--procedure", "paper", "--fwhm", 0]
    return _analyse_cohort(tmp_path_factory.mktemp("right"), "LAS", "right", *options)


@pytest.fixture(scope="session")
def foci(tmp_path_factory):
    """Each patient's planted component is their focus, whatever the shipped model says of it."""
    folder = tmp_path_factory.mktemp("foci")
    bids, out = folder / "bids", folder / "out"
    studies.write_runs(bids)
    assert neurofoci(bids, out, "group", "--truth", bids / "derivatives/truth") == 0
    for person, (_, side) in RUNS.items():
        table = components(out, person)
        peaks = table[["peak_x_mm", "peak_y_mm", "peak_z_mm"]].to_numpy()
        near = np.linalg.norm(peaks - CENTRES.get(side, np.inf), axis=1) < 15
        if (
            side
            and (planted := table["peak_value"][near].idxmax()) != verdict(out, person)["selected"]
        ):
            rows = f"run\tcomponent\tclassification\n{person}_task-rest\t{planted}\tfocus"
            assert tool("relabel", out, write(folder / "labels.tsv", rows)) == 0
    return out


@pytest.fixture
def own_foci(foci, tmp_path):
    return shutil.copytree(foci, tmp_path / "out")


@pytest.fixture
def out(analysed, tmp_path):
    """A copy of the results of one patient, whose focus no reader has touched."""
    return shutil.copytree(analysed, tmp_path / "out")


@pytest.fixture(scope="session")
def browser():
    """Chromium, or the Firefox whose path is in NEUROFOCI_FIREFOX."""
    firefox = os.environ.get("NEUROFOCI_FIREFOX")
    if not (program := firefox or shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        if firefox:
            yield driver.firefox.launch(channel="moz-firefox", executable_path=program)
        else:
            yield driver.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def chromium(browser):
    if browser.browser_type.name != "chromium":
        pytest.skip("in a stock Firefox, Playwright cannot print, go back or follow a download")


@pytest.fixture
def visit(browser):
    """Opens a file. No page may ask for another, write to the console, or open a dialog."""
    context, faults = browser.new_context(viewport={"width": 1240, "height": 900}), []
    context.set_default_timeout(20_000)

    def open_page(path):
        page, own = context.new_page(), (path.as_uri(), "data:", "blob:")
        page.on(
            "request", lambda request: request.url.startswith(own) or faults.append(request.url)
        )
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.goto(path.as_uri())
        return page

    yield open_page
    context.close()
    assert not faults
