"""The focus folders and site models of every release keep opening."""

import json

import pandas as pd
import pytest

from neurofoci.errors import InputError
from neurofoci.focus.model import Model
from tests.commands import components, file_of, neurofoci, tool, verdict
from tests.trees import write


def test_the_folder_is_drawn_exported_and_relabelled(stored):
    out = stored / "focus"
    before, scores = verdict(out), components(out)["score"]
    assert neurofoci(stored / "runs", out, "group", "--reports-only") == 0
    assert (out / "group.html").exists() == (out / "group").exists()
    assert "A reader set the verdict" in (out / "sub-01.html").read_text()
    assert verdict(out) == before and components(out)["overridden"].sum() == 2
    assert tool("export", out, stored / "exported") == 0
    assert tool("relabel", out, "--reset", "--run", "sub-01", "--bids-dir", stored / "runs") == 0
    assert verdict(out)["selected"] == before["automatic_selected"]
    assert not verdict(out)["overridden"]
    assert list(components(out)["score"]) == pytest.approx(list(scores), abs=1e-4)


def test_one_more_verdict_leaves_the_stored_ones(stored):
    out = stored / "focus"
    before = components(out).query("overridden")["classification"].to_dict()
    other = components(out).query("not overridden and classification == 'artefact'").index[0]
    labels = write(stored / "labels.csv", f"component,classification\n{other},signal")
    assert tool("relabel", out, labels, "--bids-dir", stored / "runs") == 0
    expected = before | {other: "signal"}
    kept = pd.read_csv(file_of(out, "desc-reader_labels.tsv"), sep="\t", index_col="component")
    assert kept["classification"].to_dict() == expected
    assert components(out).query("overridden")["classification"].to_dict() == expected


def test_the_site_model_decides_a_run(stored):
    model = stored / "site.json"
    assert neurofoci(stored / "runs", stored / "out", "participant", "--focus-model", model) == 0
    assert verdict(stored / "out")["threshold"] == json.loads(model.read_text())["threshold"]


@pytest.mark.parametrize("stored", ["0.2.0"], indirect=True)
def test_files_of_a_later_format_are_refused(stored, capsys):
    def edit(path, **changes):
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    edit(stored / "site.json", format_version=99)
    with pytest.raises(InputError, match="format version 99"):
        Model.load(stored / "site.json")
    edit(stored / "focus/dataset_description.json", NeurofociFormatVersion=99)
    assert neurofoci(stored / "runs", stored / "focus", "group", "--reports-only") == 65
    assert tool("export", stored / "focus", stored / "exported") == 65
    assert capsys.readouterr().err.count("format version 99") == 2
