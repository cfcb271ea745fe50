"""The page of a patient with two foci, two runs, spikes, PET and a lesion, against its records."""

import json
import re
import shutil
from itertools import combinations
from math import dist

import nibabel as nib
import numpy as np
import pytest
from nibabel.affines import apply_affine
from PIL import Image
from scipy import ndimage

from tests.commands import file_of, neurofoci, tool, validator_errors
from tests.reports.looking import marked_sides, words
from tests.reports.patient import LEFT, LESION, PERSON, RIGHT, TO_T1W, write_patient
from tests.reports.studies import ball, draw
from tests.reports.test_reviewing import save
from tests.trees import write

PAGE = f"{PERSON}.html"
FOCUS = ("participant", "--spikes", "spike")


def record(out, desc):
    return json.loads(file_of(out, f"desc-{desc}_metrics.json", PERSON).read_text())


def focus_on(out, side):
    foci = enumerate(record(out, "pooled")["foci"], 1)
    return next((number, focus) for number, focus in foci if focus["side"] == side)


@pytest.fixture(scope="module")
def meeting(tmp_path_factory):
    """The fMRI was analysed first, and the PET then."""
    bids = tmp_path_factory.mktemp("meeting") / "bids"
    write_patient(bids)
    out, norms = bids.with_name("out"), bids.with_name("norms")
    assert neurofoci(bids, norms, "group", "--modality", "pet", "--controls", "CN") == 0
    assert neurofoci(bids, out, *FOCUS) == 0
    assert neurofoci(bids, out, *pet_command(bids)) == 0
    return out


def pet_command(bids):
    (norms,) = bids.with_name("norms").glob("group/*_norms.npz")
    return "participant", "--norms", norms, "--participant-label", PERSON


@pytest.fixture
def own(meeting, tmp_path):
    return shutil.copytree(meeting, tmp_path / "out")


def test_every_source_is_found_where_it_was_planted_on_the_t1w_too(meeting):
    result = record(meeting, "findings")
    left, right = (focus_on(meeting, side)[0] for side in ("left", "right"))
    findings = result["findings"]
    assert [f["source"] for f in findings[:4]] == ["focus", "focus", "spikes", "pet"]
    lesion = len(findings)
    for number, centre in {left: LEFT, right: RIGHT, 3: LEFT, lesion: LESION}.items():
        assert dist(findings[number - 1]["peak_mm"], centre) < (3 if number == lesion else 9)
    for finding in findings:
        assert dist(finding["peak_t1w_mm"], apply_affine(TO_T1W, finding["peak_mm"])) < 0.3
        assert (meeting / finding["map"]).is_file()
    pairs = {tuple(pair["findings"]): pair["agreement"] for pair in result["pairs"]}
    assert [pairs[left, other] for other in (3, 4, lesion)] == ["same place"] * 3
    assert [pairs[right, other] for other in (3, 4, lesion)] == ["opposite sides"] * 3
    planted_mm3 = 4 / 3 * np.pi * 11**3  # at half of its peak; smoothing widens it
    assert planted_mm3 < findings[2]["volume_mm3"] < 3 * planted_mm3
    assert result["groups"][0] == [left, 3, 4, lesion]
    assert f"fMRI ({right}) points to the opposite side" in result["summary"]
    z = nib.load(file_of(meeting, "space-T1w_label-spike_desc-spikes_statmap.nii.gz", PERSON))
    peak_mm = apply_affine(z.affine, np.unravel_index(z.get_fdata().argmax(), z.shape))
    assert dist(peak_mm, apply_affine(TO_T1W, LEFT)) < 9
    assert validator_errors(meeting) == []


def test_the_page_says_what_the_record_says_with_one_numbering(meeting):
    result, text = record(meeting, "findings"), words(meeting / PAGE).replace("−", "-")
    assert text.index(result["summary"]) < text.index(record(meeting, "pooled")["summary"])
    for finding in result["findings"]:
        points = (
            ", ".join(str(round(x)) for x in finding[key]) for key in ("peak_t1w_mm", "peak_mm")
        )
        row = rf"{finding['number']} [\w ,-]+ {finding['side']} [\w ,]+ {' '.join(points)} "
        assert re.search(row, text)
    for pair in result["pairs"]:
        assert re.search(rf"{pair['agreement']} [\w /]+ {round(pair['distance_mm'])} ", text)
    assert "Not given, or not analysed: structural MRI." in text
    assert "runs disagree" not in text and "over the template" not in text
    selected = [
        json.loads(path.read_text())["side"]
        for path in sorted(meeting.rglob("*focus_metrics.json"))
    ]
    assert selected == ["left", "right"]
    for number, focus in enumerate(record(meeting, "pooled")["foci"], 1):
        sides = re.findall(rf"\({number}\),? (?:on the )?(left|right)", text.lower())
        assert set(sides) == {focus["side"]}
        for evidence in focus["runs"]:
            assert f"Component {evidence['component']} shows the person's focus ({number})" in text


def test_the_picture_has_the_pet_on_the_left_and_foci_on_both_sides(meeting):
    def is_colour(colour):
        def filled(rgb):
            return ndimage.binary_dilation((np.abs(rgb - colour) < 40).all(axis=-1), iterations=12)

        return filled

    image = Image.open(meeting / f"{PERSON}/figures/{PERSON}_desc-findings.png")
    assert set(marked_sides(image, is_colour((30, 177, 255)))) == {"L"}
    assert set(marked_sides(image, is_colour((255, 128, 0)))) == {"L", "R"}


def test_the_other_order_of_commands_gives_the_same_and_a_removed_lesion_goes(meeting, tmp_path):
    bids, out = shutil.copytree(meeting.with_name("bids"), tmp_path / "bids"), tmp_path / "out"
    assert neurofoci(bids, out, *pet_command(meeting)) == 0
    assert [f["source"] for f in record(out, "findings")["findings"]][-1] == "lesion"
    assert "analysed: fMRI, spike times, structural MRI." in words(out / PAGE)
    for name in (f"{PERSON}/func", "logs"):  # to spare the ICA
        shutil.copytree(meeting / name, out / name, dirs_exist_ok=True)
    assert neurofoci(bids, out, *FOCUS) == 0
    assert record(out, "findings") == record(meeting, "findings")
    next(bids.rglob("*lesion_roi.nii.gz")).unlink()
    assert neurofoci(bids, out, *FOCUS) == 0
    assert "lesion" not in [finding["source"] for finding in record(out, "findings")["findings"]]


def test_a_rejected_focus_leaves_the_findings_and_the_blind_verdict_stays(own):
    _, left = focus_on(own, "left")
    rows = [f"{run['run']},{n},signal" for run in left["runs"] for n in run["components"]]
    labels = write(own.parent / "labels.csv", "\n".join(["run,component,classification", *rows]))
    assert tool("relabel", own, labels) == 0
    result, text = record(own, "findings"), words(own / PAGE)
    assert [f["side"] for f in result["findings"] if f["source"] == "focus"] == ["right"]
    assert 1 not in result["groups"][0] and result["summary"] in text
    assert "the blind verdict agrees. A reader rejected that focus." in text
    assert "differs" not in text
    (right,) = record(own, "pooled")["foci"]
    assert f"right {right['region']}, scores {right['score']:.2f}" in text


@pytest.mark.usefixtures("chromium")
def test_preferring_one_of_two_foci_rejects_neither(own, visit):
    page, (_, right) = visit(own / PAGE), focus_on(own, "right")
    run = page.locator("#run1")
    run.get_by_label(
        f"Verdict on component {right['runs'][0]['component']}", exact=True
    ).select_option("focus")
    assert tool("relabel", own, save(page, own.parent, run)) == 0
    foci = [f for f in record(own, "findings")["findings"] if f["source"] == "focus"]
    assert [(f["side"], f["caveat"]) for f in foci] == [
        ("right", "chosen by a reader"),
        ("left", None),
    ]
    assert all(run["component"] for run in focus_on(own, "left")[1]["runs"])


@pytest.mark.usefixtures("chromium")
def test_the_summary_prints_on_one_sheet_and_fits_a_phone(meeting, visit):
    page = visit(meeting / PAGE)
    page.set_viewport_size({"width": 390, "height": 720})
    page.wait_for_selector(".pairs.stacked")
    boxes = page.locator("html, .scroll")
    assert boxes.evaluate_all("all => all.every(box => box.scrollWidth <= box.clientWidth + 1)")
    assert sheets_of_summary(page) == 1


def sheets_of_summary(page):
    page.evaluate("document.querySelectorAll('#summary ~ *').forEach(later => later.remove())")
    return len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter")))


@pytest.mark.usefixtures("chromium")
def test_of_many_findings_those_that_agree_stay_on_the_sheet_and_the_rest_follow(own, visit):
    path = file_of(own, "desc-findings_mask.nii.gz", PERSON)
    image = nib.load(path)
    tubers = [ball(image.shape, image.affine, (x, -60, 40), 8) for x in (-45, -25, 25, 45)]
    tubers += [ball(image.shape, image.affine, (x, 50, 10), 8) for x in (-30, 30)]
    mask = np.any([image.get_fdata() > 0, *tubers], axis=0)
    nib.save(nib.Nifti1Image(mask.astype(np.uint8), image.affine), path)
    draw(own, people=[PERSON])
    result, page = record(own, "findings"), visit(own / PAGE)
    rows = page.locator("#summary .pairs tbody th").all_inner_texts()
    on_sheet = {tuple(map(int, re.findall(r"\d+", row))) for row in rows}
    assert set(combinations(result["groups"][0], 2)) <= on_sheet
    assert len(on_sheet) < len(result["pairs"]) == page.locator(".pairs tbody tr:visible").count()
    assert page.locator(".findings tbody tr:visible").count() == len(result["findings"])
    assert sheets_of_summary(page) == 1
