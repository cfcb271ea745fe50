"""What the pages say, against the files that they were drawn from."""

import re
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bids_app.reports import wording
from bids_app.reports.chart import Axis
from tests.commands import components, file_of, verdict
from tests.reports import studies
from tests.reports.looking import words
from tests.trees import write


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


def test_runs_with_foci_on_opposite_sides_give_two_foci(own_foci):
    for path in (own_foci / "sub-02/func").iterdir():
        name = path.name.replace("sub-02_task-rest", "sub-01_task-sleep")
        shutil.copy(path, own_foci / "sub-01/func" / name)
    studies.draw(own_foci)
    text = words(own_foci / "sub-01.html")
    opening = text[: text.index("Time course")]
    assert all(part in opening for part in ("2 possible epileptic foci", "the left", "the right"))
    assert len(list(own_foci.glob("sub-01/figures/*_desc-focus.png"))) == 2
    assert re.search("also (left|right)", words(own_foci / "group.html"))


def test_a_template_of_children_is_pointed_out(out):
    assert "children" not in words(out / "sub-01.html")
    studies.edit_json(file_of(out, "desc-focus_metrics.json"), space="MNIPediatricAsym")
    studies.draw(out)
    assert "MNIPediatricAsym is a template of children" in words(out / "sub-01.html")


def test_a_failed_registration_is_shown_first(own_foci):
    studies.write_preprocessing(own_foci, "sub-04", "RAS", "left")
    studies.write_preprocessing(own_foci, "sub-05", "RAS", "left", fault="scores 0.40")
    studies.draw(own_foci)
    assert "Preprocessing passed" in words(own_foci / "sub-04.html")
    assert "1 of 1 registration failed" in words(own_foci / "sub-05.html")
    group = words(own_foci / "group.html")
    assert group.index("sub-05 T1w template 0.40") < group.index("sub-04 T1w template 0.90")


@given(st.lists(st.floats(-1e4, 1e4).map(lambda value: round(value, 4)), min_size=1))
def test_an_axis_holds_its_values_and_has_distinct_ticks(values):
    axis = Axis.over("", values)
    assert all(0 < share < 1 for share in axis.shares(values))
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 8


def test_rounding_claims_no_perfection():
    shown = [wording.percent(share) for share in (0, 0.002, 0.5, 0.998, 1)]
    assert shown == ["0%", "<1%", "50%", ">99%", "100%"]
    assert wording.number(-0.001) == "0.00"
