import json
import shutil

import numpy as np
import pandas as pd
import pytest
from fsl.data import fixlabels

from bids_app.focus.results.runs import read_results
from bids_app.focus.review.kept_verdicts import KeptVerdicts
from neurofoci.focus.features import PEAK_COLUMNS
from tests.commands import components, file_of, neurofoci, tool, verdict, voxels
from tests.trees import write


@pytest.fixture
def out(analysed, tmp_path):
    return shutil.copytree(analysed, tmp_path / "out")


@pytest.fixture
def first(analysed):
    return verdict(analysed)["selected"]


@pytest.fixture
def second(analysed):
    return verdict(analysed)["runners_up"][0]["component"]


def relabel(out, rows, header="component\tclassification"):
    return tool("relabel", out, write(out.parent / "labels.tsv", "\n".join([header, *rows])))


def test_every_output_follows_the_reader_and_both_verdicts_stay(out, analysed, first, second):
    maps = file_of(out, "desc-ica_components.nii.gz")
    written = maps.stat().st_mtime_ns
    assert relabel(out, [f"{first};Noise", f"{second};focus"], "Component;Classification") == 0

    assert (verdict(out)["selected"], verdict(out)["automatic_selected"]) == (second, first)
    row = components(out).loc[first]
    assert (row["classification"], row["automatic_classification"]) == ("artefact", "focus")
    chosen = voxels(out, "desc-ica_components.nii.gz")[..., second - 1]
    assert np.array_equal(voxels(out, "desc-focus_mask.nii.gz"), chosen > 5)
    zone = voxels(analysed, "desc-focus_statmap.nii.gz") > 10
    before, after = (voxels(o, "desc-denoised_bold.nii.gz")[zone].mean(0) for o in (analysed, out))
    assert np.diff(after).std() < 0.7 * np.diff(before).std()
    summary = json.loads((out / "group/focus_summary.json").read_text())
    assert (summary["peak_sensitivity"], summary["relabelled"]) == (0, ["sub-01"])
    assert maps.stat().st_mtime_ns == written

    assert tool("relabel", out, "--reset", "--run", "sub-01") == 0
    assert verdict(out) == verdict(analysed)


def test_the_run_is_denoised_again_only_if_its_artefacts_change(out, analysed, first, capsys):
    for given, is_new in [("signal", False), ("artefact", True), ("automatic", True)]:
        assert relabel(out, [f"{first}\t{given}"]) == 0
        assert ("removing artefacts" in capsys.readouterr().err) == is_new
        before, after = (voxels(o, "desc-denoised_bold.nii.gz") for o in (analysed, out))
        assert np.allclose(before, after, atol=1) == (given != "artefact")


def test_verdicts_that_are_put_back_leave_no_override(out, analysed, first, second, capsys):
    assert relabel(out, [f"{first}\tsignal", f"{second}\tfocus"]) == 0
    said = capsys.readouterr().out
    assert f"component {first}: focus -> signal" in said
    assert f"component {second}: signal -> focus" in said
    assert "The method alone found a possible focus on the left" in said
    for name in ("runs", "participants"):
        (row,) = pd.read_csv(out / f"group/focus_{name}.tsv", sep="\t").itertuples()
        assert row.relabelled and row.automatic.startswith("a possible focus on the left")

    for expected in (f"component {first}: signal -> focus", "no verdict changed"):
        assert relabel(out, [f"{first}\tfocus", f"{second}\tsignal"]) == 0
        assert expected in capsys.readouterr().out
        assert verdict(out) == verdict(analysed)


def test_verdicts_are_kept_for_every_decomposition(out, patient, first, second, capsys):
    focus = components(out).loc[first]
    assert relabel(out, [f"{first}\tartefact", f"{second}\tfocus"]) == 0
    assert neurofoci(patient, out, "participant", "--focus-model", "thesis") == 0
    assert (verdict(out)["selected"], verdict(out)["model"]["name"]) == (second, "thesis")

    assert neurofoci(patient, out, "participant", "--random-seed", 3, "--fwhm", 7) == 0
    assert "carried over" in capsys.readouterr().err
    table = components(out)
    (match,) = table.index[table["overridden"] & (table["classification"] == "artefact")]
    assert np.abs(table.loc[match, PEAK_COLUMNS] - focus[PEAK_COLUMNS]).max() <= 6
    other = table.index[~table["overridden"] & (table["classification"] == "artefact")][0]
    assert relabel(out, [f"{other}\tsignal"]) == 0
    assert {match, other} <= set(verdict(out)["overridden"])

    assert neurofoci(patient, out, "participant") == 0
    assert verdict(out)["overridden"] == sorted([first, second])
    assert tool("relabel", out, "--reset", "--run", "sub-01") == 0
    assert neurofoci(patient, out, "participant") == 0
    assert verdict(out)["overridden"] == []


def test_a_verdict_without_a_clear_match_is_not_applied(out, patient, second, capsys):
    assert relabel(out, [f"{second}\tfocus"]) == 0
    assert neurofoci(patient, out, "participant", "--ica-components", 1) == 0
    assert verdict(out)["overridden"] == []
    assert "no component clearly matches 1 verdict" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("sub-02_task-rest_labels.csv", "component,classification\n1,noise"),
        ("sub-01_task-rest_run-2_labels.csv", "component,classification\n1,noise"),
        ("labels.csv", "Participant ID,component,classification\nsub-02,1,noise"),
        ("sub-01_labels.csv", "subject,component,classification\n02,1,noise"),
        ("sub-02.csv", "run,component,classification\nsub-01_task-rest,1,noise"),
        ("sub-02/noise.txt", "[1]"),
    ],
)
def test_verdicts_never_go_to_another_person_or_run(out, analysed, capsys, name, text):
    assert tool("relabel", out, write(out.parent / name, text), "--run", "sub-01") == 64
    assert "the runs to choose from are sub-01_task-rest" in capsys.readouterr().err
    assert verdict(out) == verdict(analysed)


def test_a_failure_at_the_last_step_leaves_every_file_as_it_was(out, first):
    def contents():
        return {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}

    next(out.glob("group/onset_zones/*")).unlink()
    before = contents()
    assert relabel(out, [f"{first}\tartefact"]) == 66
    assert contents() == before


def test_a_scored_study_is_relabelled_after_it_has_moved(patient, tmp_path, first):
    bids = shutil.copytree(patient, tmp_path / "here/bids")
    assert neurofoci(bids, bids.with_name("out"), "group", "--truth", bids / "derivatives") == 0
    out = bids.parent.rename(tmp_path / "there") / "out"
    assert relabel(out, [f"{first}\tartefact"]) == 0
    summary = json.loads((out / "group/focus_summary.json").read_text())
    assert summary["counts"]["sensitivity"] == [0, 1]
    assert "A reader changed verdicts" in (out / "group.html").read_text()


def test_a_review_that_changed_nothing_holds_only_for_the_components_reviewed(out):
    (result,) = read_results(out)
    assert tool("relabel", out, result.path("desc-ica_metrics.tsv")) == 0
    assert KeptVerdicts(out).is_reviewed(result)
    result.path("desc-ica_mixing.tsv").write_text("of a later analysis")
    assert not KeptVerdicts(out).is_reviewed(result)


def test_labels_edited_in_an_exported_folder_come_back(out, tmp_path, first, second):
    assert tool("export", out, tmp_path / "review") == 0
    path = tmp_path / "review/sub-01_task-rest.ica/labels.txt"
    folder, tags = fixlabels.loadLabelFile(path)
    assert tags[first - 1] == ["Signal", "Epileptic"]
    tags[first - 1], tags[second - 1] = ["Signal"], ["Movement"]
    fixlabels.saveLabelFile(tags, tmp_path / "edited.txt", folder)
    assert tool("relabel", out, tmp_path / "edited.txt") == 0
    assert verdict(out)["overridden"] == sorted([first, second])
    assert list(components(out)["classification"][[first, second]]) == ["signal", "artefact"]
    assert tool("export", out, tmp_path / "review") == 64


def test_a_bare_noise_list_leaves_the_focus_selected(out, tmp_path, first, second):
    assert tool("relabel", out, write(tmp_path / "noise.txt", f"[{second}]")) == 0
    assert (verdict(out)["selected"], verdict(out)["n_artefacts"]) == (first, 1)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (["0\tsignal\t"], "line 2: give a component from 1"),
        (["1\tmaybe\t"], "is 'maybe'. Give one of artefact, signal, focus"),
        (["1\tfocus\t", "2\tfocus\t"], "components 1, 2 are each a focus"),
        (["1\tsignal\tx0123456789a"], "another decomposition"),
    ],
)
def test_labels_that_do_not_fit_change_nothing(out, analysed, capsys, rows, cause):
    assert relabel(out, rows, "component\tclassification\tdecomposition") == 65
    assert cause in capsys.readouterr().err
    assert verdict(out) == verdict(analysed)
    assert not list(out.rglob("*reader*"))


def test_a_table_without_its_verdicts_is_not_taken_for_fix_s(out, capsys):
    assert relabel(out, ["1,noise"], "Component,Verdict") == 65
    assert "no column classification" in capsys.readouterr().err


def test_an_empty_file_is_not_taken_for_a_run_without_noise(out, tmp_path, capsys):
    assert tool("relabel", out, write(tmp_path / "labels.tsv", "")) == 65
    assert "it is empty" in capsys.readouterr().err


def test_a_dataset_that_has_moved_is_asked_for(out, patient, tmp_path, capsys):
    (result,) = read_results(out)
    description = out / "dataset_description.json"
    kept = {
        key: value
        for key, value in json.loads(description.read_text()).items()
        if "Links" not in key
    }
    write(description, kept | {"DatasetLinks": {"raw": "file:///gone"}})
    row = f"{result.name}\t{result.decomposition_id}\t1\tsignal"
    assert relabel(out, [row], "run\tdecomposition\tcomponent\tclassification") == 66
    assert "--bids-dir" in capsys.readouterr().err
    assert tool("relabel", out, tmp_path / "labels.tsv", "--bids-dir", patient) == 0
