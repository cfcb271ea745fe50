"""What the pages of regions say, against the files that they were drawn from."""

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
from bids_app.regions.results import read_results
from tests.commands import analysis_page
from tests.reports import studies
from tests.reports.looking import words
from tests.reports.studies import COVARIATE, PATIENTS, REFERENCE

SVG = "{http://www.w3.org/2000/svg}"


def test_the_answer_and_the_people_of_an_experiment(left_cohort):
    text = words(analysis_page(left_cohort))
    metrics = json.loads(next(left_cohort.glob("group/*_metrics.json")).read_text())
    low, high = metrics["intervals"]["balanced_accuracy"]
    answer = (
        f"Grey matter tells {PATIENTS} from {REFERENCE} with {metrics['balanced_accuracy']:.0%} "
        f"balanced accuracy in held-out people (95% interval {low:.0%} to {high:.0%}; chance is "
        "50%; p = 0.05). The stable cluster: left "
    )
    assert answer in text and answer in words(left_cohort / "group.html")
    assert f"The stable mask: {metrics['n_stable_voxels']} voxels" in text
    assert f"sub-99 {metrics['excluded']['sub-99']}" in text
    assert f"{COVARIATE} 5.5 ± 3.6 (0.0 to 11.0) 5.5 ± 3.6 (0.0 to 11.0)" in text
    assert "Research use only" in text


def test_no_difference_is_said_plainly(right_cohort):
    text = words(right_cohort / "group.html")
    assert "better than chance in 1 of 2 analyses" in text
    assert f"does not reliably tell same from {REFERENCE}" in text
    assert "No voxel differs stably" in text


@pytest.mark.parametrize(
    ("low", "n_permutations", "p_value", "expected"),
    [(0.6, 0, None, True), (0.5, 99, 0.01, False), (0.6, 99, 0.2, False), (0.6, 4, 0.2, True)],
)
def test_chance_is_beaten_by_the_interval_and_any_test(
    left_cohort, tmp_path, low, n_permutations, p_value, expected
):
    shutil.copytree(left_cohort / "group", tmp_path / "group")
    studies.edit_json(
        next(tmp_path.glob("group/*_metrics.json")),
        n_permutations=n_permutations,
        p_value=p_value,
        intervals={"balanced_accuracy": [low, 1]},
    )
    assert read_results(tmp_path)[0].beats_chance is expected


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
    usual, paper = (
        words(analysis_page(out, "contrast-img*")) for out in (left_cohort, right_cohort)
    )
    for phrase in ("smoothed by 4 mm", "50 complementary pairs", "Shah RD", "19 permutations"):
        assert phrase in usual
        assert phrase not in paper
    for phrase in ("not smoothed", "100 bootstrap samples", "one point of a grid"):
        assert phrase in paper
        assert phrase not in usual


def test_a_headline_gives_the_side_and_explains_a_result_below_chance(right_cohort, tmp_path):
    out = shutil.copytree(right_cohort, tmp_path / "out")
    studies.edit_json(next(out.glob("group/*same*_metrics.json")), balanced_accuracy=0.3)
    studies.draw(out)
    real, null = (words(analysis_page(out, f"contrast-{name}*")) for name in ("img", "same"))
    assert re.search(r"stable clusters?: right \w+", real)
    explanation = "below chance does not mean a reversed effect"
    assert explanation in null and explanation not in real


@given(st.lists(st.tuples(st.booleans(), st.integers(-3, 3))))
def test_the_roc_curve_is_that_of_scikit_learn(people):
    labels, scores = map(np.array, zip(*people, (True, 0), (False, 1), strict=True))
    expected = roc_curve(labels, scores, drop_intermediate=False)[:2]
    np.testing.assert_allclose(roc_points(labels, scores), expected, atol=1e-12)
