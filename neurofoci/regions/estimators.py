"""The regions analysis as scikit-learn estimators, on a people × voxels array."""

from numbers import Integral, Real
from typing import Any, Self, get_args

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags, check_array, check_consistent_length
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, check_scalar, validate_data

from neurofoci.cohort.covariates.regression import CovariateFit, with_intercept
from neurofoci.cohort.matrix import Matrix, block_slices
from neurofoci.imaging.grid import Array
from neurofoci.regions.design import Design, Resampling, seed_of
from neurofoci.regions.prediction.training import covariate_weights
from neurofoci.regions.selection import resampling as stability
from neurofoci.regions.selection.equalising import equalised
from neurofoci.regions.stages import Analysis, Procedure
from neurofoci.regions.summaries import grid_point

_FLOATS = [np.float64, np.float32]


class CovariateRemover(TransformerMixin, BaseEstimator):
    """Regresses an intercept and the last `n_covariates` columns out of the others.

    With the covariates inside X, any splitter keeps them with their people.

    Attributes
    ----------
    coef_ : (voxels, 1 + n_covariates), the intercept first.
    """

    def __init__(self, n_covariates: int = 0) -> None:
        self.n_covariates = n_covariates

    def fit(self, X: Any, y: Any = None) -> Self:
        voxels, covariates = _split(validate_data(self, X, dtype=_FLOATS), self.n_covariates)
        self.coef_ = _coefficients(voxels, covariates)
        return self

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=_FLOATS, reset=False)
        return _residuals(*_split(X, self.n_covariates), self.coef_, X.dtype)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return OneToOneFeatureMixin.get_feature_names_out(self, input_features)[: len(self.coef_)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class StabilitySelector(SelectorMixin, BaseEstimator):
    """Keeps the voxels whose correlation with the labels exceeds λ in most resamples.

    Parameters
    ----------
    threshold : λ. If None, permutations set it so that the chance of any false voxel is `alpha`,
        after each person's values are given the same variance.
    pi : the share of resamples that must keep a voxel.
    resampling : "halves" for complementary pairs of half-samples, or "bootstrap".
    rank_all : whether to resample every voxel, which `importance_` needs. If False, voxels
        whose probability is about 2% at most are given 0 unseen, which is many times faster.

    Attributes
    ----------
    threshold_ : λ.
    probabilities_ : each voxel's selection probability at λ.
    importance_ : that probability averaged over all λ, or None without `rank_all`.
    """

    def __init__(
        self,
        threshold: float | None = None,
        *,
        alpha: float = 0.05,
        pi: float = stability.PI,
        resampling: Resampling = "halves",
        n_resamples: int = stability.N_RESAMPLES,
        rank_all: bool = True,
        random_state: Any = 0,
        n_jobs: int = 1,
    ) -> None:
        self.threshold = threshold
        self.alpha = alpha
        self.pi = pi
        self.resampling = resampling
        self.n_resamples = n_resamples
        self.rank_all = rank_all
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, covariates: Any = None) -> Self:
        """`covariates` are those already removed from X. They are then removed from the labels
        too, and kept in step with them under permutation."""
        self._check_parameters()
        X, y = validate_data(self, X, y, dtype=_FLOATS, ensure_min_samples=2)
        if covariates is not None:
            check_consistent_length(y, covariates := check_array(covariates, ensure_2d=False))
        matrix, design = Matrix(X), Design.of(y == _two_classes(y)[1], covariates)
        plan = stability.ResamplingPlan(
            self.resampling, self.n_resamples, self.pi, seed_of(self.random_state)
        )
        self.threshold_ = self.threshold
        if self.threshold_ is None:
            matrix = equalised(design.fit.removed_from(matrix), design.fit)
            self.threshold_ = stability.calibrate_threshold(
                matrix, design, self.alpha, plan, self.n_jobs
            )
        arguments = matrix, design.response(), plan.counts(design), self.threshold_, self.n_jobs
        self.importance_: Array | None = None
        if self.rank_all:
            self.probabilities_, self.importance_ = stability.stability_maps(*arguments)
        else:
            self.probabilities_ = stability.selection_probabilities(*arguments)
        return self

    def _check_parameters(self) -> None:
        if self.threshold is not None:
            check_scalar(self.threshold, "threshold", Real, min_val=0, max_val=1)
        check_scalar(self.alpha, "alpha", Real, min_val=0.001, max_val=0.5)
        check_scalar(self.pi, "pi", Real, min_val=0, max_val=1, include_boundaries="right")
        check_scalar(self.n_resamples, "n_resamples", Integral, min_val=2)
        if self.resampling not in get_args(Resampling):
            raise ValueError(f"resampling is halves or bootstrap, not {self.resampling}.")

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.probabilities_ >= np.float32(self.pi)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags


class RegionsClassifier(ClassifierMixin, BaseEstimator):
    """The app's classifier at one smoothing: covariate removal, selection and shrinkage LDA.

    Its threshold treats both classes alike, however unequal their sizes.

    Parameters
    ----------
    n_covariates : how many of the last columns of X are covariates, to regress out.
    procedure : "ensemble" or "paper".

    Attributes
    ----------
    coef_, intercept_ : the linear score, over all columns of X.
    support_ : the voxels that were selected for their difference. Others only cancel noise.
    grid_ : the size and weight of each voxel set.
    """

    def __init__(
        self,
        n_covariates: int = 0,
        *,
        procedure: Procedure = "ensemble",
        random_state: Any = 0,
        n_jobs: int = 1,
    ) -> None:
        self.n_covariates = n_covariates
        self.procedure = procedure
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=_FLOATS, ensure_min_samples=2)
        self.classes_ = _two_classes(y)
        voxels, covariates = _split(X, self.n_covariates)
        matrix, design = Matrix(voxels), Design.of(y == self.classes_[1], covariates)
        seed = seed_of(self.random_state)
        learner = Analysis(matrix, design, (), self.procedure, seed, self.n_jobs).learner
        (trained,) = learner.train(design, [np.arange(len(y))], seed, self.n_jobs)
        fitted = trained.voxel_weights()
        others = covariate_weights(trained.scores, [matrix], fitted.weights, design)
        self.coef_ = np.concatenate([fitted.weights, others[1:]])[None]
        self.intercept_, self.support_ = others[:1], fitted.selected
        self.grid_ = list(map(grid_point, trained.grid))
        return self

    def decision_function(self, X: Any) -> Array:
        """Positive for `classes_[1]`, in about the standard deviations of held-out people."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=_FLOATS, reset=False)
        return np.array([row @ self.coef_[0] for row in X]) + self.intercept_

    def predict(self, X: Any) -> Array:
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _split(X: Array, n_covariates: int) -> tuple[Array, Array]:
    check_scalar(n_covariates, "n_covariates", Integral, min_val=0)
    if n_covariates >= X.shape[1]:
        raise ValueError(f"X has {X.shape[1]} feature(s), too few for n_covariates={n_covariates}.")
    return X[:, : X.shape[1] - n_covariates], X[:, X.shape[1] - n_covariates :].astype(float)


def _coefficients(voxels: Array, covariates: Array) -> Array:
    fit, parts = CovariateFit(covariates), block_slices(*voxels.T.shape)
    return np.vstack([fit.coefficients(voxels.T[part]) for part in parts])


def _residuals(voxels: Array, covariates: Array, coefficients: Array, dtype: Any) -> Array:
    residuals, design = np.empty(voxels.shape, dtype, order="F"), with_intercept(covariates)
    for part in block_slices(*voxels.T.shape):
        residuals.T[part] = voxels.T[part] - coefficients[part] @ design.T
    return residuals


def _two_classes(y: Array) -> Array:
    check_classification_targets(y)
    if (kind := type_of_target(y)) != "binary":
        raise ValueError(f"Only binary classification is supported. The target is {kind}.")
    if len(classes := np.unique(y)) < 2:
        raise ValueError("The target has only one class, and two are needed.")
    return classes
