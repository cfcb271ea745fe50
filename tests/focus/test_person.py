"""A person with several runs, two foci and marked spikes, through the command and `Focus`."""

import json
import shutil
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from bids_app.cli.simulated_bids import write_run
from neurofoci import Focus
from neurofoci.focus.timecourses.haemodynamics import event_course
from neurofoci.simulate.run import simulate_run
from neurofoci.simulate.scenario import PlantedFocus, Scenario
from tests.commands import file_of, neurofoci, tool, validator_errors
from tests.reports.looking import words
from tests.reports.studies import ball, describe
from tests.trees import write

LEFT, RIGHT = (-48, -24, 10), (42, 20, 30)
START_S = 0.9
# The second run has another session, TR and grid. The right focus fires only in the first.
RUNS = {"1": Scenario(None, n_volumes=130, voxel_mm=7), "2": Scenario(None, 1.5, 150, 8)}


def planted(run, sources):
    """`sources` has each centre's spike times, on the clock of a run that starts at START_S."""
    series, points = run.series.copy(), run.grid.coordinates_mm(run.mask)
    for centre, onsets_s in sources.items():
        weights = np.exp2(-((np.linalg.norm(points - centre, axis=1) / 11) ** 2))
        course = event_course(onsets_s - START_S, len(series), run.tr_s)
        series += np.outer(course, 0.05 * weights * series.mean(axis=0)).astype(np.float32)
    return replace(run, series=series)


def spike_times(seed):
    return np.sort(np.random.default_rng(seed).uniform(10, 210, 9))


def pooled(out, person="sub-01"):
    return json.loads(file_of(out, "desc-pooled_metrics.json", person).read_text())


def in_mask(out, ending, centre):
    image = nib.load(file_of(out, ending))
    return image.get_fdata()[ball(image.shape, image.affine, centre, 8)].mean()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    bids = tmp_path_factory.mktemp("person") / "bids"
    for number, (session, scenario) in enumerate(RUNS.items()):
        sources = {LEFT: spike_times(number)} | ({} if number else {RIGHT: spike_times(9)})
        write_run(
            bids, "01", planted(simulate_run(3, scenario, run=number), sources), {"ses": session}
        )
        (sidecar,) = bids.glob(f"sub-01/ses-{session}/func/*bold.json")
        write(sidecar, json.loads(sidecar.read_text()) | {"StartTime": START_S})
        rows = [(t, "n/a", "IED left" if c == LEFT else "<b>") for c in sources for t in sources[c]]
        rows += [(time, 0, "blink") for time in spike_times(20 + number)]
        events = pd.DataFrame(rows, columns=["onset", "duration", "trial_type"])
        path = sidecar.with_name(f"sub-01_ses-{session}_task-rest_events.tsv")
        events.to_csv(path, sep="\t", index=False)
    write_run(bids, "02", simulate_run(4, Scenario(None, n_volumes=100, voxel_mm=8)))
    describe(bids)
    spikes = ["--spikes", "IED left", "<b>", "blink"]
    assert neurofoci(bids, bids.with_name("out"), "group", *spikes) == 0
    return bids.parent


@pytest.fixture
def own(study, tmp_path):
    return shutil.copytree(study, tmp_path / "study")


def test_every_focus_is_named_with_its_evidence_in_each_run(study):
    out = study / "out"
    result, foci = pooled(out), {focus["side"]: focus for focus in pooled(out)["foci"]}
    assert "same acquisition" not in result["summary"]
    assert len(result["foci"]) == 2 and result["score"] == max(f["score"] for f in foci.values())
    assert foci["left"]["peak_mm"] == pytest.approx(LEFT, abs=8)
    assert foci["right"]["peak_mm"] == pytest.approx(RIGHT, abs=8)
    assert [bool(run["component"]) for run in foci["left"]["runs"]] == [True, True]
    assert [bool(run["component"]) for run in foci["right"]["runs"]] == [True, False]
    first = json.loads(next(out.glob("sub-01/ses-1/func/*focus_metrics.json")).read_text())
    for summary in (result["summary"], first["summary"]):
        assert all(part in summary for part in ("on the left", "on the right", "independently"))
    for ending, focus in zip(["pooled", "pooled2"], result["foci"], strict=True):
        shares = [in_mask(out, f"desc-{ending}_mask.nii.gz", centre) for centre in (LEFT, RIGHT)]
        assert shares == ([1, 0] if focus["side"] == "left" else [0, 1])
    assert pooled(out, "sub-02")["status"] == "none"
    assert validator_errors(out) == []


def test_each_type_of_spike_has_its_own_response(study):
    spikes, out = pooled(study / "out")["spikes"], study / "out"
    assert [one["status"] for one in spikes.values()] == ["focus", "focus", "none"]
    for kind, label, centre in [("IED left", "IEDleft", LEFT), ("<b>", "b", RIGHT)]:
        found = spikes[kind]
        assert found["peak_mm"] == pytest.approx(centre, abs=8) and found["response_peak_s"] == 5
        assert in_mask(out, f"label-{label}_desc-spikes_statmap.nii.gz", centre) > 6
        blind = pooled(out)["foci"][found["focus"] - 1]["runs"]
        best = found["components"][0]
        assert best["component"] in next(r for r in blind if r["run"] == best["run"])["components"]
    assert pooled(out, "sub-02")["spikes"]["blink"]["status"] == "inconclusive"
    without = words(out / "sub-02.html")
    assert "No spike times were given." in without and "analysed: spike times" in without
    assert "0 events" not in without and "general linear model" not in without
    page = (out / "sub-01.html").read_text()
    assert "<h4>&lt;b&gt;" in page and page.index("on the right") < page.index("Time course")


def test_the_estimator_gives_the_commands_verdict(study):
    bolds, masks, confounds, events = (
        sorted(study.glob(f"bids/sub-01/*/func/*_{ending}"))
        for ending in ("bold.nii.gz", "mask.nii.gz", "timeseries.tsv", "events.tsv")
    )
    found = Focus(mask_img=masks, spikes="IED left").fit(bolds, confounds, events)
    expected = pooled(study / "out")
    assert found.status_ == "focus" and found.metrics_["links"] == expected["links"]
    for ours, theirs in zip(found.foci_, expected["foci"], strict=True):
        assert ours["peak_mm"] == theirs["peak_mm"] and set(ours) == set(theirs)
        assert ours["score"] == pytest.approx(theirs["score"], abs=1e-3)
        assert ours["runs"][0]["events_s"] == theirs["runs"][0]["events_s"]
    assert (
        found.metrics_["spikes"]["IED left"]["peak_mm"] == expected["spikes"]["IED left"]["peak_mm"]
    )


def test_the_person_and_the_table_follow_a_reader(own):
    out = own / "out"
    (right,) = [focus["runs"][0] for focus in pooled(out)["foci"] if focus["side"] == "right"]
    rows = "".join(f"01,1,{number},signal\n" for number in right["components"])
    labels = write(own / "labels.csv", f"participant_id,session,component,classification\n{rows}")
    assert tool("relabel", out, labels) == 0
    assert [focus["side"] for focus in pooled(out)["foci"]] == ["left"]
    response = pooled(out)["spikes"]["<b>"]
    assert (response["agrees"], response["focus"]) == (True, None)
    assert not list(out.rglob("*pooled2*"))
    assert pd.read_csv(out / "group/focus_participants.tsv", sep="\t")["n_foci"].tolist() == [1, 0]


def test_a_subset_keeps_the_table_whole_and_a_deleted_run_stops_speaking(own, capsys):
    bids, out = own / "bids", own / "out"
    assert neurofoci(bids, out, "group", "--participant-label", "02") == 0
    assert len(pd.read_csv(out / "group/focus_runs.tsv", sep="\t")) == 3
    shutil.rmtree(bids / "sub-01/ses-1")
    assert neurofoci(bids, out, "group") == 0
    assert "sub-01_ses-1_task-rest has changed or left the input" in capsys.readouterr().err
    assert [focus["side"] for focus in pooled(out)["foci"]] == ["left"]
    assert "spikes" not in pooled(out) and "ses-1" not in (out / "sub-01.html").read_text()
    assert list(out.glob("superseded/*/sub-01/ses-1/func/*desc-focus_metrics.json"))
    shutil.rmtree(bids / "sub-01")
    assert neurofoci(bids, out, "group") == 0
    assert not (out / "sub-01.html").exists() and not list(out.glob("sub-01/*.*"))
    assert "sub-01" not in (out / "group.html").read_text()


def test_a_site_trains_on_the_maps_of_its_spikes(own, capsys):
    out = own / "out"
    for person in ("sub-03", "sub-04"):
        for path in list((out / "sub-01").rglob("*_desc-[ifs]*")):
            content = path.read_bytes()
            if "desc-spikes_metrics" in path.name:
                content = content.replace(b"sub-01", person.encode())
            target = out / str(path.relative_to(out)).replace("sub-01", person)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
    options = ["--spikes", "IED left", "<b>", "--controls", "02"]
    assert tool("train", out, own / "site.json", *options) == 0
    assert "Sensitivity: 3 of 3" in capsys.readouterr().out
    assert tool("train", out, own / "other.json", "--spikes", "GSW") == 66


@pytest.mark.parametrize(
    ("rows", "kind", "message"),
    [
        ("5\t0\tspike", "sharp", "No events table has the trial_type sharp. They have: IED left"),
        ("n/a\t0\tspike", "spike", "line 2: this spike has no onset"),
        ("5000\t0\tspike\n9000\t0\tSpike", "spike", "2 of its 2 onsets of spike lie outside"),
        ("5\t-1\tspike", "spike", "a duration of -1 does not fit"),
    ],
)
def test_faulty_spike_times_stop_the_command_before_any_work(own, capsys, rows, kind, message):
    write(
        next(own.glob("bids/sub-01/ses-1/func/*events.tsv")), f"onset\tduration\ttrial_type\n{rows}"
    )
    assert neurofoci(own / "bids", own / "new", "participant", "--spikes", kind) in (64, 65)
    assert message in capsys.readouterr().err and not (own / "new").exists()


def fitted(run):
    image = nib.Nifti1Image(np.stack(list(run.frames()), axis=-1), run.grid.affine)
    return Focus(run.tr_s, start_time=START_S).fit(image)


@pytest.mark.parametrize("lag_s", [-2.5, 2.5])
def test_of_two_places_that_fire_together_the_earlier_leads(lag_s):
    sources = {LEFT: spike_times(1), RIGHT: spike_times(1) + lag_s}
    found = fitted(planted(simulate_run(3, RUNS["1"]), sources))
    (link,) = found.metrics_["links"]
    assert link["firing"] == "together" and link["lag_s"] == pytest.approx(2.5, abs=0.8)
    assert found.foci_[link["leader"] - 1]["side"] == ("left" if lag_s > 0 else "right")


def test_two_versions_of_one_acquisition_count_once():
    run = planted(simulate_run(3, RUNS["2"]), {LEFT: spike_times(1)})
    data = np.stack(list(run.frames()), axis=-1)
    noisier = data * np.random.default_rng(0).normal(1, 0.002, data.shape).astype(np.float32)
    images = [nib.Nifti1Image(one, run.grid.affine) for one in (data, noisier)]
    events = pd.DataFrame({"onset": spike_times(1), "trial_type": "spike"})
    focus = Focus(run.tr_s, start_time=START_S, spikes="spike")
    once = focus.fit(images[0], events=events).metrics_
    twice = focus.fit(images, events=[events] * 2).metrics_
    assert twice["score"] == pytest.approx(max(one["score"] for one in focus.run_metrics_))
    assert twice["spikes"]["spike"]["z"] == once["spikes"]["spike"]["z"]
    assert "run-2 is the same acquisition as run-1" in twice["summary"]


def test_seizures_are_a_focus():
    seizures = PlantedFocus(LEFT, n_spikes=3, amplitude_percent=4, duration_s=25)
    found = fitted(simulate_run(3, Scenario(seizures, voxel_mm=6)))
    assert [(one["side"], one["polarity"]) for one in found.foci_] == [("left", "positive")]


def test_generalised_discharges_are_called_so_and_are_no_focus():
    found = fitted(simulate_run(3, Scenario(PlantedFocus(spread="generalised"), voxel_mm=7)))
    assert (found.status_, found.foci_) == ("none", [])
    assert "generalised, bilateral pattern" in found.metrics_["summary"]
