import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score

from neurofoci import migrations
from neurofoci.focus.features import FEATURES
from neurofoci.focus.fitting import site
from neurofoci.focus.fitting.curves import FAMILIES, CurveFamily, fit_model
from neurofoci.focus.fitting.lssvm import leave_one_out_errors, solve
from neurofoci.focus.maps import Components
from neurofoci.focus.model import Model
from neurofoci.focus.networks import shipped_networks
from neurofoci.focus.networks.rhythm import rhythm_statistics
from neurofoci.focus.preparation import high_passed
from neurofoci.focus.timecourses.haemodynamics import event_course
from neurofoci.focus.timecourses.spectra import standardise
from neurofoci.imaging.grid import Grid
from neurofoci.simulate.labelled import RESERVED_SUBJECTS, read_labelled_runs
from tests.commands import file_of, tool, verdict


def test_lssvm_is_ridge_regression_with_exact_leave_one_out():
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(20, 3)), np.resize([1, -1], 20), rng.uniform(0.2, 2, 20)
    expected = Ridge(alpha=0.25).fit(x, y, weights).predict(x)
    slopes, intercept = solve(x, y, weights, 4)
    assert x @ slopes + intercept == pytest.approx(expected)
    refitted = [
        Ridge(alpha=0.25).fit(x[m], y[m], weights[m]).predict(x[~m])[0]
        for m in ~np.eye(20, dtype=bool)
    ]
    assert leave_one_out_errors(x, y, weights, 4) == pytest.approx(y - refitted)


def cohort(n_patients=6, n_controls=3, effect=6.0):
    rng, runs = np.random.default_rng(0), []
    for person in range(n_patients + n_controls):
        run = pd.DataFrame(rng.uniform(0, 1, (15, len(FEATURES))), columns=list(FEATURES))
        run = run.assign(component=np.arange(15) + 1, n_clusters=1, artefact_reason=None)
        run = run.assign(side="left", peak_x_mm=-40, peak_y_mm=30 * run["component"], peak_z_mm=0)
        run["epileptic"] = (run["component"] == 4) & (person < n_patients)
        run["response_z"] += effect * run["epileptic"]
        run = migrations.component_table(run)
        runs.append(run.assign(participant_id=f"sub-{person}", run=f"sub-{person}"))
    return runs


def test_a_monotone_model_never_learns_the_wrong_direction():
    runs = [
        run.assign(target=2 * run["epileptic"] - 1, rival=run["response_z"]) for run in cohort()
    ]
    model = fit_model(runs, CurveFamily({"response_z": (0, 3, 6), "rival": (6, 0)}), "test", "")
    assert list(model.curves) == ["response_z"]
    assert np.array_equal(model.score(runs[0]) > 0, runs[0]["epileptic"])


def test_held_out_results_are_right_and_blind_to_the_persons_own_labels():
    runs = cohort()
    before = site.leave_one_patient_out(runs, FAMILIES["default"], 0.95)
    assert before["correct"].all() and before["person_correct"].all()
    runs[0] = runs[0].assign(epileptic=runs[0]["component"] == 9)
    after = site.leave_one_patient_out(runs, FAMILIES["default"], 0.95)
    kept = ["selected", "top_score", "threshold"]
    assert after.loc[0, kept].equals(before.loc[0, kept])
    assert not after.loc[0, "correct"]


def test_each_feature_gets_a_kruskal_wallis_test():
    table, tests = pd.concat(cohort()), site.compare_features(cohort()).set_index("feature")
    groups = [part["response_z"] for _, part in table.groupby("epileptic")]
    expected = stats.mannwhitneyu(*groups, use_continuity=False, method="asymptotic").pvalue
    assert tests.loc["response_z", "p_value"] == pytest.approx(expected)
    assert tests["p_value"].idxmin() == "response_z"


def test_the_thesis_rule_takes_the_largest_overlap_and_correlated_smaller_ones():
    rng, times_s = np.random.default_rng(0), np.array([30, 90, 170, 250])
    activation, maps = np.zeros((40, 1, 1)), np.zeros((5, 40))
    activation[:20], activation[30:] = 8, 4
    maps[0, :15] = maps[1, :4] = maps[2, :4] = maps[3, :1] = maps[4, 30:] = 9
    mixing = rng.normal(size=(150, 5)) + 6 * np.outer(
        event_course(times_s, 150, 2), [0, 1, 0, 1, 1]
    )
    grid = Grid((40, 1, 1), np.eye(4))
    found = Components(maps, standardise(mixing), np.ones(grid.shape, bool), grid, 2.0)
    assert list(site.label_by_eeg_fmri(found, activation, 3.1, times_s)) == [1, 1, 0, 0, 0]


@pytest.fixture
def study(analysed, tmp_path):
    """Four copies of one analysed patient, with that run's focus map as their EEG-fMRI map."""
    for person in ("sub-01", "sub-02", "sub-03", "sub-04"):
        (folder := tmp_path / "out" / person / "func").mkdir(parents=True)
        for path in (analysed / "sub-01" / "func").glob("*_desc-[if]*"):
            shutil.copy(path, folder / path.name.replace("sub-01", person))
        statmap = file_of(tmp_path / "out", "desc-focus_statmap.nii.gz", person)
        (tmp_path / "eeg").mkdir(exist_ok=True)
        shutil.copy(statmap, tmp_path / "eeg")
        onsets = pd.DataFrame({"onset": verdict(analysed)["events_s"]})
        onsets.to_csv(tmp_path / "eeg" / f"{person}_events.tsv", index=False)
    return tmp_path


@pytest.mark.parametrize("source", ["--labels", "--eeg-fmri"])
def test_a_site_trains_from_its_results(study, analysed, source, capsys):
    selected = verdict(analysed)["selected"]
    rows = "".join(f"0{person},{selected}\n" for person in range(1, 5))
    (study / "labels.csv").write_text(f"participant_id,component\n{rows}")
    labels = study / ("labels.csv" if source == "--labels" else "eeg")
    assert tool("train", study / "out", study / "site.json", source, labels) == 0
    assert "Sensitivity: 4 of 4" in capsys.readouterr().out
    assert "4 patients" in Model.load(study / "site.json").trained_on
    assert set(pd.read_csv(study / "site_heldout.tsv", sep="\t")["selected"]) == {selected}
    assert len(pd.read_csv(study / "site_features.tsv", sep="\t")) == len(FEATURES)


@pytest.mark.parametrize(
    ("rows", "message"),
    [("sub-09,1", "sub-09 has no"), ("sub-01,999", "no component 999"), ("sub-01,1", "at least 3")],
)
def test_faulty_labels_are_named(study, rows, message, capsys):
    (study / "labels.csv").write_text(f"participant_id,component\n{rows}\n")
    assert tool("train", study / "out", study / "site.json", "--labels", study / "labels.csv") != 0
    assert message in capsys.readouterr().err
    assert not (study / "site.json").exists()


def test_the_shipped_filter_agrees_with_human_labels_of_unseen_subjects(real_data):
    runs = read_labelled_runs(real_data / "ic-labels", RESERVED_SUBJECTS)
    network = shipped_networks().rhythm
    scores = [network.log_odds(rhythm_statistics(high_passed(r.mixing, 2.0), 2.0)) for r in runs]
    assert roc_auc_score(np.concatenate([r.is_noise for r in runs]), np.concatenate(scores)) > 0.93
