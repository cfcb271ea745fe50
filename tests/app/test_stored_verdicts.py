"""A reader's and a person's verdict outlive new names, kills and commands that run at once."""

import json
import os
import shutil
import signal
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bids_app.cli.simulated_bids import write_run
from bids_app.focus import stage
from neurofoci.focus.verdicts.reviews import Decomposition, ReaderVerdicts, Review, recall
from neurofoci.simulate.run import simulate_run
from neurofoci.simulate.scenario import Scenario
from tests.commands import components, file_of, neurofoci, tool, verdict
from tests.trees import write


def labels(folder, number, given):
    return write(folder / "labels.csv", f"component,classification\n{number},{given}")


def pooled(out, person="sub-01"):
    return json.loads(file_of(out, "desc-pooled_metrics.json", person).read_text())


@pytest.fixture(scope="module")
def rejected(analysed, tmp_path_factory):
    out = shutil.copytree(analysed, tmp_path_factory.mktemp("rejected") / "out")
    assert tool("relabel", out, labels(out.parent, verdict(out)["selected"], "signal")) == 0
    return out


@pytest.mark.parametrize(
    ("old", "new", "person", "seed"),
    [
        ("rest_", "rest_run-1_", "sub-01", 3),
        ("aSym_", "aSym_res-2_", "sub-01", 0),
        ("sub-01", "sub-001", "sub-001", 0),
    ],
)
def test_a_rejection_follows_the_renamed_run(rejected, patient, tmp_path, old, new, person, seed):
    out, bids = shutil.copytree(rejected, tmp_path / "out"), tmp_path / "bids"
    shutil.copytree(patient, bids, ignore=shutil.ignore_patterns("participants.*"))
    for path in sorted(bids.rglob("sub-01*"), reverse=True):
        path.rename(path.with_name(path.name.replace(old, new)))
    if person != "sub-01":  # or nothing would show that it is the same dataset
        shutil.copytree(patient / "sub-01", bids / "sub-01")
    options = ["--random-seed", seed, "--participant-label", person]
    assert neurofoci(bids, out, "participant", *options) == 0
    assert new in file_of(out, "desc-focus_metrics.json", person).name
    assert pooled(out, person)["status"] == "none"
    assert pooled(out, person)["automatic"]["status"] == "focus"


def test_a_new_analysis_is_never_published_without_the_verdicts(
    rejected, patient, tmp_path, monkeypatch
):
    def interrupt(*_):
        raise KeyboardInterrupt

    out = shutil.copytree(rejected, tmp_path / "out")
    monkeypatch.setattr(stage, "_note_restarts", interrupt)
    assert neurofoci(patient, out, "participant", "--random-seed", 3) == 130
    mixings = [file_of(folder, "desc-ica_mixing.tsv").read_bytes() for folder in (out, rejected)]
    assert mixings[0] != mixings[1]
    assert verdict(out)["status"] == "none" and "a reader rejected" in verdict(out)["summary"]


def test_a_confirmation_is_kept_and_holds_when_the_method_changes_its_mind(
    analysed, patient, tmp_path
):
    out, focus = shutil.copytree(analysed, tmp_path / "out"), verdict(analysed)["selected"]
    assert tool("relabel", out, labels(tmp_path, focus, "focus")) == 0
    assert verdict(out) == verdict(analysed)
    model = json.loads(file_of(out, "desc-focus_model.json").read_text()) | {"threshold": 99}
    strict = write(tmp_path / "strict.json", model)
    assert neurofoci(patient, out, "participant", "--focus-model", strict) == 0
    assert (verdict(out)["selected"], verdict(out)["automatic_selected"]) == (focus, None)


@pytest.mark.parametrize(
    "ending", ["reader_timeseries.tsv", "focus_mask.nii.gz", "pooled_metrics.json"]
)
def test_the_same_command_finishes_a_killed_relabel(analysed, rejected, tmp_path, ending):
    out = shutil.copytree(analysed, tmp_path / "out")
    given = labels(tmp_path, verdict(out)["selected"], "signal")

    def relabel_until_killed():
        replace = os.replace

        def replace_or_die(source, target):
            if Path(target).name.endswith(ending):
                os.kill(os.getpid(), signal.SIGKILL)
            replace(source, target)

        os.replace = replace_or_die
        tool("relabel", out, given)

    process = get_context("fork").Process(target=relabel_until_killed)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert tool("relabel", out, given) == 0
    assert pooled(out) == pooled(rejected) and components(out).equals(components(rejected))
    assert not [*out.glob(".relabel*"), *out.rglob("*.part")]


def test_a_slow_command_leaves_the_verdict_of_both_runs(patient, tmp_path, monkeypatch):
    bids, out = shutil.copytree(patient, tmp_path / "bids"), tmp_path / "out"
    write_run(bids, "01", simulate_run(4, Scenario(None, n_volumes=100, voxel_mm=8)), {"run": "2"})
    for path in bids.glob("sub-01/func/*_run-2_*"):
        path.rename(path.with_name(path.name.replace("rest_run-2", "sleep")))
    pooled_job = stage.pooled_job

    def overtaken(*arguments):
        job = pooled_job(*arguments)
        monkeypatch.undo()
        assert neurofoci(bids, out, "participant", "--task-id", "rest") == 0
        return job

    monkeypatch.setattr(stage, "pooled_job", overtaken)
    assert neurofoci(bids, out, "participant", "--task-id", "sleep") == 0
    assert (pooled(out)["status"], len(pooled(out)["runs"])) == ("focus", 2)


def decomposition(name, courses):
    return Decomposition(name, f"x{courses.sum():.6f}", pd.DataFrame(courses, columns=range(1, 9)))


def test_verdicts_go_to_the_same_acquisition_alone_and_the_last_word_holds():
    rng, peaks = np.random.default_rng(0), pd.Series(9.0, range(1, 9))
    courses, others = rng.normal(size=(2, 200, 8))
    others[:, 0] = courses[:, 0]  # as the response to a task is, in every run

    def again(name):
        return decomposition(name, courses[:, ::-1] + 0.1 * rng.normal(size=courses.shape))

    first = Review(
        decomposition("a", courses), ReaderVerdicts({1: "artefact"}, {2: "focus"}), saved="1"
    )
    assert recall(again("b"), peaks, [first]).verdicts == ReaderVerdicts(
        {8: "artefact"}, {7: "focus"}
    )
    assert not recall(decomposition("b", others), peaks, [first]).verdicts.classes
    second = Review(again("b"), ReaderVerdicts({7: "signal"}), saved="2")
    assert recall(again("a"), peaks, [second, first]).verdicts == ReaderVerdicts({7: "signal"})
