import numpy as np
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from neurofoci.cohort.covariates.regression import CovariateFit
from neurofoci.cohort.matrix import Matrix
from neurofoci.regions.design import Design
from neurofoci.regions.estimators import CovariateRemover, RegionsClassifier, StabilitySelector
from neurofoci.regions.evaluation.cross_validation import cross_validate, make_folds
from neurofoci.regions.stages import Analysis


@pytest.mark.filterwarnings("ignore:No features were selected")
@parametrize_with_checks([CovariateRemover(), StabilitySelector(0.2), RegionsClassifier()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture
def cohort():
    rng = np.random.default_rng(0)
    labels = np.arange(60) < 25
    age = rng.normal(70 + 4 * labels, 7)
    voxels = 100 + rng.normal(size=(60, 800)) + 0.1 * age[:, None]
    voxels[:, :20] += 1.8 * labels[:, None]
    return voxels, age[:, None], labels


def test_covariates_are_removed_with_the_training_fit(cohort):
    voxels, age, _ = cohort
    both = np.hstack([voxels, age])
    expected = voxels[40:] - LinearRegression().fit(age[:40], voxels[:40]).predict(age[40:])
    assert CovariateRemover(1).fit(both[:40]).transform(both[40:]) == pytest.approx(expected)


@pytest.mark.parametrize("procedure", ["ensemble", "paper"])
def test_the_apps_folds_equal_refitting_on_raw_training_rows(cohort, procedure):
    voxels, age, labels = cohort
    design = Design.of(labels, age)
    folds = make_folds(design, 0)
    once = Matrix(CovariateFit(age).residuals(voxels.T).T)
    expected = cross_val_predict(
        RegionsClassifier(1, procedure=procedure),
        np.hstack([voxels, age]),
        labels,
        cv=PredefinedSplit(folds),
        method="decision_function",
    )
    assert cross_validate(
        Analysis(once, design, (), procedure).learner, design, folds
    ).scores == pytest.approx(expected, abs=2e-3)


def test_a_users_pipeline_finds_the_planted_voxels(cohort):
    voxels, age, labels = cohort
    both = np.hstack([voxels, age])
    lda = LinearDiscriminantAnalysis("lsqr", "auto")
    pipeline = make_pipeline(CovariateRemover(1), StabilitySelector(), lda)
    assert cross_val_score(pipeline, both, labels, cv=3).mean() > 0.9
    chosen = pipeline.fit(both, labels, stabilityselector__covariates=age)[1].get_support(True)
    assert len(chosen) >= 15 and chosen.max() < 20
