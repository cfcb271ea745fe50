import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurofoci import migrations
from neurofoci.errors import InputError
from neurofoci.focus.maps import Components
from neurofoci.focus.model import Curve, Model, model_path
from neurofoci.focus.preparation.quality import RunQuality
from neurofoci.focus.selection import decide, reasons
from neurofoci.focus.selection.artefacts import label_artefacts
from neurofoci.focus.selection.decided_run import DecidedRun
from neurofoci.focus.verdicts.reader import real_overrides
from neurofoci.focus.verdicts.run import judge_run
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.grid import Grid

MODEL = Model("test", "nothing", {"event_z": Curve([0, 10], [-10, 0])}, 10, threshold=4)


def table(event_z, noise=(), n_clusters=1):
    features = pd.DataFrame({"component": np.arange(len(event_z)) + 1, "event_z": event_z})
    features = features.assign(n_clusters=n_clusters, peak_value=3 + 5 * np.array(n_clusters))
    place = {"peak_x_mm": -40, "peak_y_mm": 40 * features["component"], "peak_z_mm": 0}
    features = features.assign(
        side="left", core_ml=1, spike_odds=0, laterality=1, response_z=0, polarity=-1, **place
    )
    return label_artefacts(migrations.component_table(features), noise, "a test")


def test_the_best_candidate_above_the_threshold_is_the_only_focus():
    result = decide(table([9, 5, 7, 8, 1], noise=[1], n_clusters=[1, 1, 1, 0, 1]), MODEL)
    assert list(result["classification"]) == ["artefact", "signal", "focus", "signal", "signal"]
    assert result["rank"].fillna(0).tolist() == [0, 2, 1, 0, 3]
    for reason, words in zip(
        result["reason"],
        ["noise by a test", "further focus", "highest", "no voxel is above", "no clear brief"],
        strict=True,
    ):
        assert words in reason


def test_there_is_no_best_of_the_rest():
    assert "focus" not in set(decide(table([1, 4, 3]), MODEL)["classification"])
    assert "focus" not in set(decide(table([9]), MODEL, usable=False)["classification"])


def test_overrides_keep_the_automatic_verdict_and_can_be_undone():
    automatic = decide(table([9, 5, 1], noise=[3]), MODEL)
    demoted = decide(automatic, MODEL, overrides={1: "artefact"})
    assert list(demoted["classification"]) == ["artefact", "focus", "artefact"]
    chosen = decide(demoted, MODEL, overrides={3: "focus"})
    assert list(chosen["classification"]) == ["signal", "signal", "focus"]
    assert list(chosen["automatic_classification"]) == ["focus", "signal", "artefact"]
    pd.testing.assert_frame_equal(decide(chosen, MODEL), automatic)


@pytest.mark.parametrize(
    "overrides", [{0: "signal"}, {1: "focus", 2: "focus"}, {1: "?"}, {3: "focus"}]
)
def test_impossible_overrides_are_refused(overrides):
    with pytest.raises(InputError):
        decide(table([9, 5, 1], n_clusters=[1, 1, 0]), MODEL, overrides=overrides)


@pytest.mark.parametrize(
    ("event_z", "grade", "status"),
    [(9, "doubtful", "focus"), (1, "doubtful", "inconclusive"), (1, "good", "none")],
)
def test_a_doubtful_run_can_show_a_focus_but_not_rule_one_out(event_z, grade, status):
    decided = decide(table([event_z]), MODEL)
    mixing, mask = np.random.default_rng(0).normal(size=(50, 1)), np.ones((2, 2, 2), bool)
    found = Components(np.full((1, 8), 8.0), mixing, mask, Grid((2, 2, 2), np.eye(4)), 2.0)
    record = {
        "tr_s": 2,
        "n_dummy": 0,
        "start_time_s": 0,
        "censored_volumes": [],
        "quality": vars(RunQuality(grade, ["it is short"], {})),
    }
    summary = judge_run(DecidedRun("", decided, mixing, record, 4), found, MODEL, load_atlas())
    assert summary.status == status
    assert ("it is short" in summary.summary) == (grade == "doubtful")
    assert summary.polarity == ("negative" if status == "focus" else None)
    forced = decide(decided, MODEL, overrides={1: "focus"})
    sentence = judge_run(DecidedRun("", forced, mixing, record, 4), found, MODEL, load_atlas())
    assert ("chosen by a reader" in sentence.summary) == (status != "focus")


def summary_of(decided):
    n = len(decided)
    mixing, mask = np.random.default_rng(0).normal(size=(50, n)), np.ones((2, 2, 2), bool)
    found = Components(np.full((n, 8), 8.0), mixing, mask, Grid((2, 2, 2), np.eye(4)), 2.0)
    return judge_run(as_run(decided, mixing), found, MODEL, load_atlas()).summary


@pytest.mark.parametrize(
    ("scores", "x_mm", "is_named"),
    [([9, 3.9], 40, True), ([9, 3], 40, False), ([9, 3.9], -40, False), ([3.9, 3.9], 40, False)],
)
def test_a_focus_on_one_side_does_not_hide_a_near_miss_on_the_other(scores, x_mm, is_named):
    sides = ["left", "right" if x_mm > 0 else "left"]
    summary = summary_of(decide(table(scores).assign(peak_x_mm=[-40, x_mm], side=sides), MODEL))
    assert ("just under the threshold, lies on the right" in summary) == is_named
    assert ("weaker candidate" in summary) == is_named


def as_run(decided, mixing=None, seed=0):
    mixing = np.random.default_rng(seed).normal(size=(50, 2)) if mixing is None else mixing
    record = {
        "tr_s": 2,
        "n_dummy": 0,
        "start_time_s": 0,
        "censored_volumes": [],
        "quality": vars(RunQuality("good", [], {})),
    }
    return DecidedRun("", decided, mixing, record, MODEL.threshold)


@pytest.mark.parametrize(
    ("event_z", "overrides", "said"),
    [
        ([9, 1], {1: "signal"}, "a reader rejected component 1. .* alone found a possible deact"),
        ([9, 1], {1: "artefact"}, "a reader rejected component 1. .* peak at -40, 40, 0 mm"),
        ([9, 8], {1: "artefact"}, "Component 2 is .* reader's decision.* -40, 40, 0 .* -40, 80, 0"),
        ([9, 8], {2: "signal"}, "Component 1 is .* reader's decision.* and a possible"),
        ([1, 1], {2: "focus"}, "chosen by a reader .* The method alone found no focus"),
        ([9, 1], {2: "artefact"}, "A reader changed some verdicts, .* the same result"),
    ],
)
def test_a_summary_says_that_a_reader_decided_and_what_the_method_found(event_z, overrides, said):
    assert "reader" not in summary_of(decide(table(event_z), MODEL))
    summary = summary_of(decide(table(event_z), MODEL, overrides=overrides))
    assert re.search(said, summary)
    assert "none scores above" not in summary


@pytest.mark.parametrize(
    ("scores", "verdicts", "overridden"),
    [
        ([[9, 1]], {1: "focus", 2: "signal"}, []),
        ([[9, 1]], {1: "signal", 2: "signal"}, [1]),
        ([[9, 8]], {2: "signal"}, [2]),  # rules out a further focus
        ([[9, 8]], {1: "artefact", 2: "signal"}, [1, 2]),
        ([[3.9, 1], [9, 1]], {1: "signal"}, [1]),  # supports the other run's focus
        ([[4.01, 1], [1, 1]], {1: "focus"}, [1]),  # too weak for both runs together
    ],
)
def test_a_verdict_that_changes_nothing_is_no_override(scores, verdicts, overridden):
    runs = [as_run(decide(table(own), MODEL), seed=n) for n, own in enumerate(scores)]
    assert sorted(real_overrides(runs, 0, verdicts)) == overridden


@pytest.mark.parametrize(("odds", "is_unlike"), [(1.3, False), (-1.3, True)])
def test_a_reason_does_not_deny_what_its_feature_says(odds, is_unlike):
    reason = reasons._fault("spike_odds", odds, is_too_high=False)
    assert ("does not look like" in reason) == is_unlike


def test_a_reason_gives_the_direction_in_plain_words():
    curves = {"fluid_fraction": Curve([0.2, 0.9], [0, -2]), "response_z": Curve([0, 5], [-1, 0])}
    curves |= {"skewness": Curve([0, 1, 2], [-1, 0, -1])}
    features = table([0, 0, 0, 0], n_clusters=[1, 1, 1, 0]).assign(
        fluid_fraction=[0.83, 0.1, 0.1, 0.1],
        response_z=[7.4e-8, 6, np.nan, 6],
        skewness=[1, 3, 1, 1],
        peak_value=6.1,
    )
    reasons = decide(features, Model("", "", curves, 0, threshold=1))["reason"]
    assert [reason.split(": ")[1] for reason in reasons] == [
        "83% lies in fluid; it has no clear spike-like responses",
        "its skewness is too high",
        "its evidence of haemodynamic events cannot be measured in this run",
        "its voxels above z = 5 are too few to form a cluster of 0.24 mL",
    ]


def test_the_thesis_model_has_the_four_published_features():
    names = {"n_clusters", "asymmetry", "activelet_gini", "sine_gini"}
    assert set(Model.load(model_path("thesis")).curves) == names


JSON = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["event_z", "knots", "values"]), inner)
    ),
    max_leaves=6,
)


@given(key=st.sampled_from(list(MODEL.as_json())), value=JSON)
def test_a_damaged_model_is_refused_or_still_scores(tmp_path_factory, key, value):
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_text(json.dumps(MODEL.as_json() | {key: value}))
    try:
        model = Model.load(path)
    except InputError as error:
        assert "damaged.json" in str(error)
    else:
        assert np.isfinite(model.score(table([1, 5]))).all()
