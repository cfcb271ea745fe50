import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics as reference
from sklearn.linear_model import LogisticRegression

from neurofoci.cohort.covariates.overlap import check_covariates
from neurofoci.cohort.covariates.regression import CovariateFit
from neurofoci.cohort.covariates.residual_file import residualise_file
from neurofoci.cohort.matrix import Matrix
from neurofoci.cohort.outcome import TwoGroups
from neurofoci.errors import UsageError
from neurofoci.regions.design import Design, Stream
from neurofoci.regions.evaluation import metrics
from neurofoci.regions.evaluation.cross_validation import (
    check_folds,
    cross_validate,
    from_covariates,
    make_folds,
    measures,
    permutation_scores,
)
from neurofoci.regions.prediction.compact import PAPER_PIS, PAPER_SIZES, CompactLearner
from neurofoci.regions.prediction.ensemble import Ensemble
from neurofoci.regions.prediction.ridge import Features
from neurofoci.regions.prediction.training import TrainingSample


def make_learner(matrix, procedure="ensemble", n_jobs=1):
    if procedure == "paper":
        return CompactLearner(matrix, PAPER_SIZES, PAPER_PIS)
    return Ensemble([matrix], n_jobs)


def noise(seed, n_patients, n_controls, n_voxels, age_gap=0.0, effect=0.0):
    rng = np.random.default_rng(seed)
    labels = np.arange(n_patients + n_controls) < n_patients
    age = rng.normal(70 + age_gap * labels, 7)
    data = rng.normal(size=(len(labels), n_voxels)) + np.outer(age, rng.normal(0, 0.1, n_voxels))
    data[:, :20] += effect * labels[:, None]
    return data.astype(np.float32), Design.of(labels, age)


def held_out_scores(data, design, folds=None, procedure="ensemble"):
    folds = make_folds(design, 0) if folds is None else folds
    return cross_validate(make_learner(Matrix(data), procedure), design, folds).scores


@pytest.mark.parametrize("procedure", ["ensemble", "paper"])
def test_a_held_out_label_changes_no_score_in_its_fold(procedure):
    data, design = noise(0, 18, 22, 300, age_gap=4, effect=0.6)
    folds, labels = np.arange(40) % 4, design.labels.copy()
    labels[0] = False
    before = held_out_scores(data, design, folds, procedure)
    after = held_out_scores(data, Design.of(labels, design.covariates), folds, procedure)
    assert (before[folds == 0] == after[folds == 0]).all()
    assert (before[folds != 0] != after[folds != 0]).all()


def test_a_held_out_image_changes_no_other_score_in_its_fold():
    data, design = noise(0, 18, 22, 300, age_gap=4, effect=0.6)
    folds, changed = np.arange(40) % 4, data.copy()
    changed[0] += np.random.default_rng(1).normal(0, 5, 300)
    before, after = (held_out_scores(x, design, folds) for x in (data, changed))
    assert after[4::4] == pytest.approx(before[4::4], abs=1e-3)


@pytest.mark.parametrize(
    ("sizes", "n_voxels", "age_gap", "tolerance"),
    [((20, 20), 5000, 0, 0.05), ((20, 20), 300, 10, 0.05), ((4, 36), 300, 0, 0.07)],
)
def test_cohorts_without_an_effect_score_at_chance(sizes, n_voxels, age_gap, tolerance):
    cohorts = [noise(seed, *sizes, n_voxels, age_gap) for seed in range(20)]
    scores = [metrics.balanced_accuracy(d.labels, held_out_scores(x, d)) for x, d in cohorts]
    assert np.mean(scores) == pytest.approx(0.5, abs=tolerance)


def test_a_small_group_is_not_swallowed_by_the_large_one():
    data, design = noise(0, 15, 90, 2000, effect=1.1)
    result = metrics.with_intervals(
        metrics.classification(design.labels, held_out_scores(data, design))
    ).values
    assert min(result["sensitivity"], result["specificity"]) > 0.75


@pytest.mark.parametrize("over_people", [True, False])
def test_the_ridge_is_lda_with_a_shrunk_covariance_in_either_form(over_people):
    data, design = noise(0, 12, 18, 50, effect=1.0)
    labels, data, rows = design.labels, data - data.mean(axis=0), np.arange(30)
    features = Features(data, over_people=over_people)
    (problem,) = features.problems([rows], [CovariateFit(np.empty((30, 0)))])
    means = np.array([data[~labels].mean(axis=0), data[labels].mean(axis=0)])
    within = data - means[labels.astype(int)]
    expected = data @ np.linalg.solve(within.T @ within + 20 * np.eye(50), means[1] - means[0])
    assert np.corrcoef(problem.ridge(20)(1.0 * labels[None]).predicted, expected)[0, 1] > 0.99999


@pytest.mark.parametrize("n_voxels", [60, 400])
def test_a_large_studys_form_of_the_predictor_gives_the_small_ones_result(n_voxels):
    data, design = noise(0, 60, 70, n_voxels, age_gap=5, effect=0.5)
    folds = make_folds(design, 0)
    small, large = (Ensemble([Matrix(data)], over_people=form) for form in (True, False))
    expected = cross_validate(small, design, folds).scores
    assert cross_validate(large, design, folds).scores == pytest.approx(expected, abs=2e-3)
    (first,), (second,) = (form.train(design, [np.arange(130)], 0, 1) for form in (small, large))
    assert first.voxel_weights().weights == pytest.approx(second.voxel_weights().weights, abs=1e-4)


@pytest.mark.parametrize(
    ("n_patients", "n_controls", "n_inner"), [(400, 400, 3), (2000, 2000, 1), (100, 3900, 3)]
)
def test_a_large_study_needs_fewer_inner_folds_and_still_nears_the_best_accuracy(
    n_patients, n_controls, n_inner
):
    """Twenty independent voxels that differ by 0.5 give d' = 2.24, and so at best 86.8%."""
    data, design = noise(0, n_patients, n_controls, 100, effect=0.5)
    assert len(TrainingSample(design, np.arange(len(data)), 0).tests) == n_inner
    scores = held_out_scores(data, design)
    best = stats.norm.cdf(0.5 * 20**0.5 / 2)
    assert metrics.balanced_accuracy(design.labels, scores) == pytest.approx(best, abs=0.04)


def test_within_each_group_the_score_does_not_follow_age():
    """With age merely removed, the young controls score as patients."""
    data, design = noise(0, 150, 150, 300, age_gap=9, effect=1.2)
    scores, age = held_out_scores(data, design), design.covariates[:, 0]
    slopes = [
        stats.pearsonr(age[group], scores[group]).statistic for group in design.outcome.strata
    ]
    assert np.abs(slopes).max() < 0.2


def test_a_permutation_is_the_real_analysis_of_permuted_labels():
    data, design = noise(0, 15, 15, 400, age_gap=5)
    permuted = [design.permuted(Stream.PERMUTATIONS.generator(0, number)) for number in (1, 2, 3)]
    expected = [metrics.balanced_accuracy(d.labels, held_out_scores(data, d)) for d in permuted]
    assert (
        list(permutation_scores(make_learner(Matrix(data)), design, [1, 2, 3], n_jobs=2))
        == expected
    )


@given(st.integers(3, 60), st.integers(3, 60), st.integers(0, 99))
def test_folds_are_stratified(n_patients, n_controls, seed):
    labels = np.arange(n_patients + n_controls) < n_patients
    folds = make_folds(Design.of(labels), seed)
    assert folds.max() + 1 == min(10, n_patients, n_controls)
    assert np.ptp(np.bincount(folds, labels)) <= 1 and np.ptp(np.bincount(folds, ~labels)) <= 1


def test_sites_are_left_out_whole_and_permuted_within():
    rng = np.random.default_rng(0)
    sites = rng.integers(4, size=80)
    design = Design.of(rng.random(80) < 0.2 + 0.2 * sites, units=sites)
    assert pd.crosstab(sites, make_folds(design, 0)).astype(bool).sum().tolist() == [1] * 4
    permuted = design.permuted(rng).labels
    assert (permuted != design.labels).any()
    assert (np.bincount(sites, permuted) == np.bincount(sites, design.labels)).all()


def test_families_of_one_group_exchange_labels_whole():
    design = Design.of(np.arange(40) < 20, units=np.arange(40) // 2)
    permuted = design.permuted(np.random.default_rng(0)).labels
    assert (permuted[::2] == permuted[1::2]).all() and (permuted != design.labels).any()


def test_a_site_that_holds_a_whole_group_is_refused():
    design = Design.of(np.arange(30) < 10, units=np.arange(30) // 10)
    with pytest.raises(UsageError, match="--cv-groups"):
        check_folds(design, make_folds(design, 0))


def test_permutations_keep_the_age_gap():
    _, design = noise(0, 60, 60, 20, age_gap=8)
    age, rng = design.covariates[:, 0], np.random.default_rng(0)
    labels = [design.labels, *(design.permuted(rng).labels for _ in range(20))]
    real, *permuted = (age[y].mean() - age[~y].mean() for y in labels)
    assert permuted == pytest.approx([real] * 20, rel=0.15)


def test_the_covariates_alone_score_as_their_gap_allows():
    _, design = noise(0, 300, 500, 20, age_gap=14)  # two standard deviations: Φ(1) = 0.84
    scores = from_covariates(design, make_folds(design, 0))[1]
    assert metrics.balanced_accuracy(design.labels, scores) == pytest.approx(0.84, abs=0.03)


def test_a_covariate_that_determines_the_group_is_named_with_the_fix():
    labels = np.arange(40) < 20
    table = pd.DataFrame({"age": 30 + 35 * labels + np.arange(40) % 9, "sex": ["F", "M"] * 20})
    with pytest.raises(UsageError, match=r"with age, .* --covariates sex;"):
        check_covariates(table, TwoGroups(labels))
    check_covariates(table[["sex"]], TwoGroups(labels))


def test_metrics_equal_scikit_learns():
    rng = np.random.default_rng(0)
    labels = rng.random(90) < 0.3
    scores = rng.normal(labels - 0.5).round(1)
    found = metrics.with_intervals(metrics.classification(labels, scores)).as_json()
    assert found["auc"] == pytest.approx(reference.roc_auc_score(labels, scores))
    assert found["sensitivity"] == reference.recall_score(labels, scores > 0)
    assert found["specificity"] == reference.recall_score(~labels, scores <= 0)
    assert found["accuracy"] == reference.accuracy_score(labels, scores > 0)
    assert all(low < found[name] < high for name, (low, high) in found["intervals"].items())


def test_p_values():
    assert metrics.p_value(0.7, [0.5, 0.7, 0.8, 0.6]) == 3 / 5
    assert metrics.holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])


@pytest.mark.parametrize("name", ["data.npy", "residuals.npy"])
def test_memory_mapping_threads_and_residualising_first_change_nothing(tmp_path, name):
    data, design = noise(0, 15, 15, 9000, effect=1.0)
    np.save(tmp_path / "data.npy", data)
    residualise_file(tmp_path / "data.npy", tmp_path / "residuals.npy", design.covariates)
    folds, path = make_folds(design, 0), tmp_path / name
    whole = cross_validate(make_learner(Matrix.open(path)), design, folds).scores
    mapped = make_learner(Matrix.open(path, mem_mb=1), n_jobs=2)
    assert (cross_validate(mapped, design, folds, n_jobs=2).scores == whole).all()
    assert whole == pytest.approx(held_out_scores(data, design), abs=0.01)


def test_a_held_out_site_teaches_nothing_about_itself():
    data, design = noise(0, 30, 30, 300, effect=1.0)
    sites = np.arange(60) % 3
    design = Design.of(design.labels, np.eye(3)[sites], sites)
    folds, offset = make_folds(design, 0), np.random.default_rng(0).normal(0, 3, 300)
    (trained,) = make_learner(Matrix(data)).train(design, [np.flatnonzero(sites != 0)], 0, 1)
    moved = (data + np.outer(sites == 0, offset)).astype(np.float32)
    change = (held_out_scores(moved, design, folds) - held_out_scores(data, design, folds))[
        sites == 0
    ]
    assert change == pytest.approx(offset @ trained.voxel_weights().weights, abs=0.01)
    assert abs(change[0]) > 0.1


def test_one_mixed_family_leaves_the_others_free_to_exchange():
    labels, families = np.arange(42) < 21, np.arange(42) // 2
    permuted = Design.of(labels, units=families).permuted(np.random.default_rng(0)).labels
    assert permuted[20] != permuted[21] and (permuted != labels).sum() > 10
    assert (permuted[::2] == permuted[1::2]).sum() == 20


def test_a_numeric_outcome_is_permuted_around_its_fit_and_by_whole_families():
    rng = np.random.default_rng(0)
    age, own = np.repeat(rng.normal(size=100), 2), np.repeat(rng.normal(size=100), 2)
    design = Design.of(3 * age + own, age, np.arange(200) // 2)
    permuted = design.permuted(rng).labels
    assert permuted[::2] == pytest.approx(permuted[1::2])
    assert np.polyfit(age, permuted, 1)[0] == pytest.approx(3, abs=0.4)
    assert abs(np.corrcoef(permuted - 3 * age, own)[0, 1]) < 0.3


def test_intervals_are_wilsons_for_half_the_people_and_families_count_once():
    labels = np.arange(80) < 40
    scores = np.where(labels == (np.arange(80) % 4 > 0), 1.0, -1.0)
    for units, n in [(None, 40), (np.arange(80) // 2, 20)]:
        found = measures(Design.of(labels, units=units), scores, 0 * scores).intervals
        expected = stats.binomtest(3 * n // 4, n).proportion_ci(method="wilson")
        assert found["balanced_accuracy"] == pytest.approx(tuple(expected), abs=1e-6)


def test_regression_measures_and_probabilities_equal_scikit_learns():
    rng = np.random.default_rng(0)
    values = rng.normal(size=4000)
    scores = 0.5 * values + rng.normal(size=4000)
    found = metrics.with_intervals(metrics.regression(values, scores)).values
    assert found["r2"] == pytest.approx(reference.r2_score(values, scores))
    assert found["mae"] == pytest.approx(reference.mean_absolute_error(values, scores))
    labels = values > 0.3
    fit = LogisticRegression(fit_intercept=False, class_weight="balanced", C=1e6).fit(
        scores[:, None], labels
    )
    assert metrics.log_odds_slope(labels, scores) == pytest.approx(fit.coef_[0, 0], rel=0.01)


def test_the_one_site_that_is_left_still_has_inner_folds():
    design = Design.of(np.arange(40) < 20, units=np.arange(40) % 2)
    whole, *inner = TrainingSample(design, np.arange(0, 40, 2), 0).samples
    assert sum(len(whole) - len(rows) for rows in inner) == len(whole)
