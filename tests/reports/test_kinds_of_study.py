"""Joint, change, numeric and pooled studies: their pages, against the tables beside them."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from neurofoci.regions.evaluation.external import reliability_of
from tests.commands import analysis_page, neurofoci, tool
from tests.reports.looking import words

JOINT, POOLED = "contrast-ADvsCN_mod-joint", "contrast-ADMCIvsCN_mod-GM"
CHANGE, NUMERIC = "contrast-ADvsCN_mod-GM_*change", "outcome-score_mod-GM"
TITLES = {"GM": "grey matter", "CBF": "cerebral blood flow"}
SIMULATION = ["--voxel-mm", 8, "--deficit", 0.4, "--sites", 1]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """Six analyses. The patients lose grey matter in both hippocampi, and flow elsewhere."""
    bids = tmp_path_factory.mktemp("kinds") / "bids"
    design = ["--groups", "AD=16", "MCI=6", "CN=16", "--modality", "GM", "CBF", "--follow-up"]
    assert tool("simulate", "regions", bids, *SIMULATION, *design) == 0
    for options in [
        "--modality GM CBF --joint --contrast AD:CN --session-label bl",
        "--modality GM --contrast AD:CN --change bl m24 --label change",
        "--modality GM --contrast AD,MCI:CN --session-label bl",
        "--modality GM --outcome score --session-label bl",
    ]:
        assert neurofoci(bids, bids.with_name("out"), "group", *options.split()) == 0
    return bids.with_name("out")


def table(out, name, ending):
    (path,) = out.glob(f"group/{name}_{ending}.tsv")
    return pd.read_csv(path, sep="\t")


def answer(out, name):
    """The opening statement, which the overview must repeat."""
    text = words(analysis_page(out, name))
    (statement,) = re.findall(r"(?:stable clusters?|mainly): (.*? mL\))\.", text)
    assert statement in words(out / "group.html")
    return statement


def test_a_joint_model_shows_each_cluster_in_its_own_kind_of_map(out):
    clusters, text = table(out, JOINT, "clusters"), words(analysis_page(out, JOINT))
    assert set(clusters["modality"]) == set(TITLES)
    for kind, largest in clusters.groupby("modality").first().iterrows():
        place = rf"{largest['region']}[^;]* \({TITLES[kind]}: lower in AD"
        assert re.search(place, answer(out, JOINT))
        chart = rf"Cluster {largest['cluster']}: [^:]*?Mean ({'|'.join(TITLES.values())})"
        assert re.findall(chart, text) == [TITLES[kind]]


def test_a_change_is_called_a_faster_loss(out):
    values = table(out, CHANGE, "cluster_values").groupby("group")["cluster_1"].mean()
    assert values["AD"] < min(values["CN"], 0)
    assert "faster loss in AD" in answer(out, CHANGE)
    text = words(analysis_page(out, CHANGE))
    assert "lower in AD" not in text
    assert "Change in grey matter per year" in text


def test_a_numeric_outcome_is_predicted_and_has_no_groups(out):
    people, text = table(out, NUMERIC, "predictions"), words(analysis_page(out, NUMERIC))
    r_of_images = np.corrcoef(people["adjusted"], people["score"])[0, 1]
    r_of_all = np.corrcoef(people["observed"], people["predicted"])[0, 1]
    error = (people["observed"] - people["predicted"]).abs().mean()
    assert f"predicts score beyond the covariates with r = {r_of_images:.2f} in held-out" in text
    assert f"the whole prediction has r = {r_of_all:.2f}" in text
    assert f"mean absolute error of {error:.3g}" in text
    assert "higher with higher score" in answer(out, NUMERIC)
    assert not re.search("groups|Cohen|ensitivity", text)


def test_pooled_groups_give_their_parts_and_both_sides_are_named(out):
    assert "22 in AD,MCI (16 AD and 6 MCI) and 16 in CN" in words(analysis_page(out, POOLED))
    clusters = table(out, POOLED, "clusters")
    planted = clusters[clusters["region"] == "hippocampus"]
    volume_ml = planted["volume_mm3"].sum() / 1000
    said = re.match(r"left and right hippocampus \(lower in AD,MCI, (.*?) mL", answer(out, POOLED))
    assert float(said[1]) == pytest.approx(volume_ml, abs=0.5)


def test_each_analysis_is_named_on_screen_and_in_print(out, visit):
    links = visit(out / "group.html").locator(".analysis h3 a")
    titles, files = links.all_inner_texts(), links.evaluate_all("all => all.map(a => a.pathname)")
    assert len(set(titles)) == 6
    for title, file in zip(titles, files, strict=True):
        html = (out / file.rsplit("/", 1)[1]).read_text("utf-8")
        assert f'<b class="here">{title}</b>' in html
        margin = re.search(r'@top-left \{ content: "(.*?)"', html)[1]
        assert re.sub(r"\\(\w{6})", lambda code: chr(int(code[1], 16)), margin) == title


def test_a_person_is_found_with_their_numbers(out, visit):
    page = visit(analysis_page(out, JOINT))
    page.get_by_label("Find a person").fill("030")
    page.wait_for_function("() => document.querySelector('.people tbody').rows.length === 1")
    row = page.locator(".people tbody tr").inner_text().replace("−", "-")
    person = table(out, JOINT, "predictions").set_index("participant_id").loc["sub-030"]
    assert "sub-030" in row and f"{person['score']:.2f}" in row
    overview = visit(out / "group.html")
    overview.get_by_label("Find a person").fill("030")
    overview.wait_for_function("() => document.querySelector('.people tbody').rows.length === 6")


def test_an_adapted_model_says_so_beside_its_other_figures(out, tmp_path):
    new, model = tmp_path / "new", out / f"group/{POOLED}_model.npz"
    scanner = ["--groups", "AD=10", "CN=16", "--gain", 0.85, "--random-seed", 1]
    assert tool("simulate", "regions", new, *SIMULATION, *scanner) == 0
    controls = [f"{number:03}" for number in range(21, 27)]
    assert tool("predict", model, new, tmp_path / "plain.tsv") == 65
    assert tool("predict", model, new, tmp_path / "adapted.tsv", "--local-controls", *controls) == 0

    def accuracy(name):
        is_cleared = pd.read_csv(tmp_path / name, sep="\t")["predicted"] == "CN"
        return ((~is_cleared[:10]).mean() + is_cleared[10:20].mean()) / 2

    training = json.loads((out / f"group/{POOLED}_metrics.json").read_text())["balanced_accuracy"]
    text = words(tmp_path / "adapted.html")
    assert (
        "Adapted with 6 local controls, the model tells AD,MCI from CN in 20 new people with "
        f"{accuracy('adapted.tsv'):.0%} balanced accuracy"
    ) in text
    assert f"Without that adaptation, it has {accuracy('plain.tsv'):.0%} balanced" in text
    assert f"In its training, the model had {training:.0%} balanced" in text
    assert re.search(r"sub-026 CN .{,80}not counted: a local control", text)
    assert "People are divided into 2 equal parts" in text
    assert "these figures cannot be trusted" in words(tmp_path / "plain.html")


@pytest.mark.parametrize(
    ("n_people", "overconfidence", "verdict"),
    [(600, 1, "consistent"), (600, 3, "off"), (16, 1, "too few")],
)
def test_the_verdict_on_probabilities(n_people, overconfidence, verdict):
    """With normal scores at -0.5 and 0.5, the score is itself the true log odds."""
    is_patient = np.arange(n_people) % 2 == 0
    log_odds = np.random.default_rng(0).normal(is_patient - 0.5)
    assert reliability_of(is_patient, expit(overconfidence * log_odds)).verdict == verdict
