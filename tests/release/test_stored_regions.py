"""The regions models and folders of every release keep opening."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.commands import analysis_page, neurofoci, tool
from tests.reports.looking import words


def test_each_model_gives_the_scores_of_its_release(stored):
    models = sorted(stored.glob("regions/group/*_model.npz"))
    assert models
    has_sessions = any(stored.glob("newcomers/sub-*/ses-*"))
    for model in models:
        name = model.name.removesuffix("_model.npz")
        session = ["--session-label", "bl"] if has_sessions and "change" not in name else []
        assert tool("predict", model, stored / "newcomers", stored / f"{name}.tsv", *session) == 0
        earlier = stored / "scores" / f"{name}.tsv"
        before = pd.read_csv(earlier if earlier.exists() else stored / "scores.tsv", sep="\t")
        now = pd.read_csv(stored / f"{name}.tsv", sep="\t")
        columns = before.columns.intersection(
            ["participant_id", "predicted", "score", "probability"]
        )
        pd.testing.assert_frame_equal(now[columns], before[columns], atol=1e-3)


def test_the_folder_gets_a_page_with_its_own_figures(stored):
    assert neurofoci(stored / "newcomers", stored / "regions", "group", "--reports-only") == 0
    overview = words(stored / "regions/group.html")
    for path in stored.glob("regions/group/*_metrics.json"):
        name, metrics = path.name.removesuffix("_metrics.json"), json.loads(path.read_text())
        page = words(analysis_page(stored / "regions", name))
        if "r" in metrics:
            figure = f"r = {metrics['r']:.2f} in held-out people"
        else:
            figure = f"{metrics['balanced_accuracy']:.0%} balanced accuracy"
        assert figure in overview and figure in page
        assert f"with neurofoci {metrics['settings']['version']}, which" in page
        assert "The core was" not in page and "ridge" not in page  # methods of later releases
        if "joint" in name:
            assert "did not record which kind each cluster comes from" in page


@pytest.mark.parametrize("stored", ["0.2.0"], indirect=True)
def test_a_model_of_a_later_format_is_refused(stored, capsys):
    model = stored / "regions/group/contrast-ADvsCN_mod-GM_model.npz"
    arrays = dict(np.load(model))
    later = json.loads(arrays["description"].tobytes()) | {"format_version": 99}
    arrays["description"] = np.frombuffer(json.dumps(later).encode(), np.uint8)
    np.savez(model, **arrays)
    assert tool("predict", model, stored / "newcomers", stored / "new.tsv") == 65
    assert "format version 99" in capsys.readouterr().err
