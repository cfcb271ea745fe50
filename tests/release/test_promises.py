"""What release 0.1.0 documented keeps working, and what it stored keeps opening.

tests/test_docs.py runs the examples of its manual.
"""

import json
import shutil
from importlib import import_module

import numpy as np
import pandas as pd
import pytest

from neurofoci.errors import InputError
from neurofoci.focus.model import Model
from neurofoci.regions.model_file import load_model
from tests.commands import components, neurofoci, tool, verdict

DOCUMENTED = {
    "neurofoci.focus.preparation": "load_run",
    "nipype_interfaces.regions_cohort": "ReadImages BuildMatrix",
    "nipype_interfaces.regions": "Residualise StabilitySelection CrossValidate PermuteLabels "
    "FitClassifier",
    "nipype_interfaces.regions_results": "GatherPermutations TabulateClusters SummariseRegions",
    "nipype_interfaces.focus_preparation": "PrepareRun Denoise",
    "nipype_interfaces.focus_components": "Ica MeasureComponents ClassifyComponents",
}
MODEL = "regions/group/contrast-ADvsCN_mod-GM_model.npz"


@pytest.fixture
def stored(real_data, tmp_path):
    return shutil.copytree(real_data / "release-b3606aa", tmp_path / "stored")


@pytest.mark.parametrize("module", DOCUMENTED)
def test_the_names_in_its_manual_are_where_they_were(module):
    assert set(DOCUMENTED[module].split()) <= set(vars(import_module(module)))


def test_its_regions_model_gives_its_scores(stored):
    assert tool("predict", stored / MODEL, stored / "newcomers", stored / "new.tsv") == 0
    before, now = (pd.read_csv(stored / name, sep="\t") for name in ("scores.tsv", "new.tsv"))
    assert list(now["predicted"]) == list(before["predicted"])
    assert list(now["score"]) == pytest.approx(list(before["score"]), abs=1e-4)


def test_its_regions_folder_gets_a_page(stored):
    assert neurofoci(stored / "newcomers", stored / "regions", "group", "--reports-only") == 0
    metrics = json.loads(next(stored.glob("regions/group/*_metrics.json")).read_text())
    page = (stored / "regions/group.html").read_text()
    assert f"{metrics['balanced_accuracy']:.0%} balanced accuracy" in page


def test_its_focus_folder_is_drawn_exported_and_relabelled(stored):
    out, automatic = stored / "focus", verdict(stored / "focus")["automatic_selected"]
    assert neurofoci(stored / "runs", out, "group", "--reports-only") == 0
    assert (out / "sub-01.html").exists() and (out / "group.html").exists()
    assert components(out)["overridden"].sum() == 2
    assert tool("export", out, stored / "exported") == 0
    assert tool("relabel", out, "--reset", "--run", "sub-01", "--bids-dir", stored / "runs") == 0
    assert verdict(out)["selected"] == automatic and not verdict(out)["overridden"]


def test_its_site_model_decides_a_run(stored):
    model = stored / "site.json"
    assert neurofoci(stored / "runs", stored / "out", "participant", "--focus-model", model) == 0
    assert verdict(stored / "out")["threshold"] == json.loads(model.read_text())["threshold"]


def test_files_of_a_later_format_are_refused(stored, capsys):
    def edit(path, **changes):
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    edit(stored / "site.json", format_version=99)
    with pytest.raises(InputError, match="format version 99"):
        Model.load(stored / "site.json")
    arrays = dict(np.load(stored / MODEL))
    later = json.loads(arrays["description"].tobytes()) | {"format_version": 99}
    arrays["description"] = np.frombuffer(json.dumps(later).encode(), np.uint8)
    np.savez(stored / MODEL, **arrays)
    with pytest.raises(InputError, match="format version 99"):
        load_model(stored / MODEL)
    edit(stored / "focus/dataset_description.json", NeurofociFormatVersion=99)
    assert neurofoci(stored / "runs", stored / "focus", "group", "--reports-only") == 65
    assert tool("export", stored / "focus", stored / "exported") == 65
    assert capsys.readouterr().err.count("format version 99") == 2
