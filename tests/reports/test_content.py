"""What the pages say, against the files that they were drawn from."""

import json
import re
import shutil
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import roc_curve

from bids_app.regions.report.charts import roc_points
from bids_app.regions.results import Result
from bids_app.reports import wording
from bids_app.reports.chart import Axis
from tests.commands import components, file_of, verdict
from tests.reports import studies
from tests.reports.looking import words
from tests.reports.studies import COVARIATE, PATIENTS, REFERENCE
from tests.trees import write

SVG = "{http://www.w3.org/2000/svg}"


def test_the_answer_and_the_people_of_an_experiment(left_cohort):
    text = words(left_cohort / "group.html")
    metrics = json.loads(next(left_cohort.glob("group/*_metrics.json")).read_text())
    low, high = metrics["intervals"]["balanced_accuracy"]
    assert (
        f"Grey matter tells {PATIENTS} from {REFERENCE} with {metrics['balanced_accuracy']:.0%} "
        f"balanced accuracy in held-out people (95% interval {low:.0%} to {high:.0%}; chance is "
        f"50%; p = 0.05), and {metrics['n_stable_voxels']} voxels differ stably"
    ) in text
    assert f"sub-99 {metrics['excluded']['sub-99']}" in text
    assert f"{COVARIATE} 5.5 ± 3.6 (0.0 to 11.0) 5.5 ± 3.6 (0.0 to 11.0)" in text
    assert "Research use only" in text


def test_pet_motion_is_drawn_at_the_frames_that_were_used(tmp_path):
    stem = tmp_path / "sub-01/pet/sub-01"
    metrics = {"passed": True, "score": 0.8, "minimum": 0.2, "fault": None, "target": "T1w"}
    write(stem.with_name("sub-01_desc-registration_metrics.json"), metrics)
    rows = ["trans_x\ttrans_y\ttrans_z\tframe", "3\t0\t4\t21", "0\t0\t0\t22"]
    write(stem.with_name("sub-01_desc-confounds_timeseries.tsv"), "\n".join(rows))
    studies.draw(tmp_path)
    text = words(tmp_path / "sub-01.html")
    assert "4 21 22 Frame Shift (mm)" in text
    assert "PET frames were realigned, averaged by their duration, registered to the T1w" in text


def test_no_difference_is_said_plainly(right_cohort):
    text = words(right_cohort / "group.html")
    assert "better than chance in 1 of 2 experiments" in text
    assert f"does not reliably tell same from {REFERENCE}" in text
    assert "no single voxel differs stably" in text


@pytest.mark.parametrize(
    ("low", "n_permutations", "p_value", "expected"),
    [(0.6, 0, None, True), (0.5, 99, 0.01, False), (0.6, 99, 0.2, False), (0.6, 4, 0.2, True)],
)
def test_chance_is_beaten_by_the_interval_and_any_test(
    tmp_path, low, n_permutations, p_value, expected
):
    metrics = {"n_permutations": n_permutations, "p_value": p_value}
    metrics |= {"intervals": {"balanced_accuracy": [low, 1]}, "patients": "AD", "kinds": []}
    write(tmp_path / "x_metrics.json", metrics)
    assert Result(tmp_path / "x").beats_chance is expected


def test_saved_charts_are_svg_with_the_right_counts(right_cohort):
    figures = {p.name: ElementTree.parse(p) for p in right_cohort.glob("group/figures/*same*.svg")}
    assert len(figures) == 6
    people = pd.read_csv(next(right_cohort.glob("group/*same*_predictions.tsv")), sep="\t")
    order = ["same", REFERENCE]
    counts = pd.crosstab(people["group"], people["predicted"]).reindex(order, columns=order)
    (confusion,) = (tree for name, tree in figures.items() if "confusion" in name)
    cells = [text for text in confusion.iter(f"{SVG}text") if text.text and text.text.isdigit()]
    cells.sort(key=lambda text: (float(text.get("y")), float(text.get("x"))))
    assert [int(text.text) for text in cells] == counts.fillna(0).to_numpy().ravel().tolist()


def test_regions_methods_follow_the_settings(left_cohort, right_cohort):
    usual, paper = (words(out / "group.html") for out in (left_cohort, right_cohort))
    for phrase in ("smoothed by 4 mm", "50 complementary pairs", "Shah RD", "19 permutations"):
        assert phrase in usual
        assert phrase not in paper
    for phrase in ("not smoothed", "100 bootstrap samples", "one point of a grid"):
        assert phrase in paper
        assert phrase not in usual


@pytest.mark.parametrize(
    ("made", "source", "said", "unsaid"),
    [
        ({}, "builtin", ["built-in spatial", "built-in filter"], ["Beckmann", "Salimi"]),
        (
            {"method": "melodic", "version": "3.15"},
            "FIX (model Standard, threshold 20)",
            [
                "FSL MELODIC 3.15",
                "Beckmann CF",
                "FIX (model Standard, threshold 20)",
                "Khorshidi G",
            ],
            ["built-in"],
        ),
        (
            {"method": "imported", "folder": "<b>a.ica"},
            "nobody",
            ["existing MELODIC", "(<b>a.ica)", "No component was rejected"],
            ["built-in", "Salimi"],
        ),
    ],
)
def test_focus_methods_name_the_back_end(own_foci, made, source, said, unsaid):
    studies.edit_json(file_of(own_foci, "desc-ica_decomposition.json"), **made)
    if source != "builtin":
        studies.edit_json(file_of(own_foci, "desc-focus_metrics.json"), artefact_source=source)
    studies.draw(own_foci)
    methods = words(own_foci / "sub-01.html").rpartition("Methods")[2]
    assert [phrase for phrase in said if phrase not in methods] == []
    assert [phrase for phrase in unsaid if phrase in methods] == []


def test_a_focus_and_the_table_of_participants(foci):
    text, metrics = words(foci / "sub-02.html"), verdict(foci, "sub-02")
    assert metrics["summary"] in text
    assert f"Side Right Region {metrics['region'].capitalize()}" in text
    assert f"onset of a detected event ({len(metrics['events_s'])})" in text
    assert "speaks neither for nor against" in words(foci / "sub-03.html")
    group = words(foci / "group.html")
    assert (
        "2 of 3 participants (1 inconclusive): sensitivity 100% (95% interval 34% to 100%)."
        in group
    )
    assert "Specificity – nobody to measure it on" in group


def test_a_run_without_any_candidate_gives_every_reason(own_foci):
    table = components(own_foci).assign(classification="artefact", rank=np.nan, overridden=False)
    table["reason"] = [f"Noise of kind {number}" for number in table.index]
    table.to_csv(file_of(own_foci, "desc-ica_metrics.tsv"), sep="\t", na_rep="n/a")
    nothing = dict.fromkeys(["selected", "score"]) | {"runners_up": [], "overridden": []}
    studies.edit_json(file_of(own_foci, "desc-focus_metrics.json"), status="none", **nothing)
    studies.draw(own_foci)
    text = words(own_foci / "sub-01.html")
    assert "No component is a candidate" in text
    assert all(f"{reason}." in text for reason in table["reason"])
    assert not list(own_foci.glob("sub-01/figures/*_desc-focus.png"))
    assert "changed since this table was made" in words(own_foci / "group.html")


def test_components_of_the_local_search_are_marked(own_foci):
    studies.edit_json(file_of(own_foci, "desc-ica_decomposition.json"), n_local_components=2)
    studies.draw(own_foci, people=["sub-01"])
    rows = (own_foci / "sub-01.html").read_text().split('<tr tabindex="0" data-component="')[1:]
    marked = [int(row.split('"')[0]) for row in rows if "local search" in row.split("</tr>")[0]]
    assert sorted(marked) == components(own_foci).index[-2:].tolist()


def test_runs_that_disagree_are_said_to(own_foci):
    for path in (own_foci / "sub-02/func").iterdir():
        name = path.name.replace("sub-02_task-rest", "sub-01_task-sleep")
        shutil.copy(path, own_foci / "sub-01/func" / name)
    studies.draw(own_foci)
    text = words(own_foci / "sub-01.html")
    assert "on opposite sides" in text
    assert text.index("on opposite sides") < text.index("Time course")
    assert len(list(own_foci.glob("sub-01/figures/*_desc-focus.png"))) == 2
    assert re.search("also (left|right)", words(own_foci / "group.html"))


def test_a_template_of_children_is_pointed_out(out):
    assert "children" not in words(out / "sub-01.html")
    studies.edit_json(file_of(out, "desc-focus_metrics.json"), space="MNIPediatricAsym")
    studies.draw(out)
    assert "MNIPediatricAsym is a template of children" in words(out / "sub-01.html")


def test_a_headline_gives_the_side_and_explains_a_result_below_chance(right_cohort, tmp_path):
    out = shutil.copytree(right_cohort, tmp_path / "out")
    studies.edit_json(next(out.glob("group/*same*_metrics.json")), balanced_accuracy=0.3)
    studies.draw(out)
    top, rest = words(out / "group.html").split("All experiments")
    assert re.search(r"grey matter ?: right \w+", top)
    assert rest.count("below chance does not mean a reversed effect") == 1


def test_a_failed_registration_is_shown_first(own_foci):
    studies.write_preprocessing(own_foci, "sub-04", "RAS", "left")
    studies.write_preprocessing(own_foci, "sub-05", "RAS", "left", fault="scores 0.40")
    studies.draw(own_foci)
    assert "Preprocessing passed" in words(own_foci / "sub-04.html")
    assert "1 of 1 registration failed" in words(own_foci / "sub-05.html")
    group = words(own_foci / "group.html")
    assert group.index("sub-05 T1w template 0.40") < group.index("sub-04 T1w template 0.90")


@given(st.lists(st.tuples(st.booleans(), st.integers(-3, 3))))
def test_the_roc_curve_is_that_of_scikit_learn(people):
    labels, scores = map(np.array, zip(*people, (True, 0), (False, 1), strict=True))
    expected = roc_curve(labels, scores, drop_intermediate=False)[:2]
    np.testing.assert_allclose(roc_points(labels, scores), expected, atol=1e-12)


@given(st.lists(st.floats(-1e4, 1e4).map(lambda value: round(value, 4)), min_size=1))
def test_an_axis_holds_its_values_and_has_distinct_ticks(values):
    axis = Axis.over("", values)
    assert all(0 < share < 1 for share in axis.shares(values))
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 8


def test_rounding_claims_no_perfection():
    shown = [wording.percent(share) for share in (0, 0.002, 0.5, 0.998, 1)]
    assert shown == ["0%", "<1%", "50%", ">99%", "100%"]
    assert wording.number(-0.001) == "0.00"
