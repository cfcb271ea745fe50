"""`Regions`: the whole group analysis, from images to maps, measures and a model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from neurofoci.cohort.acquisition.given_images import (
    GivenImage,
    describe_images,
    image_file,
    names_of,
)
from neurofoci.cohort.building import MatrixOptions, build_cohort
from neurofoci.cohort.given_study import GivenColumns, enrolled, new_sample, provenance_of
from neurofoci.cohort.images.scaling import ScalingRequest
from neurofoci.cohort.matrix import Matrix, order_for_passes
from neurofoci.cohort.records import Cohort, join_cohorts
from neurofoci.cohort.sample import Participant, Sample, joined
from neurofoci.errors import InputError, UsageError
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.grid import Array
from neurofoci.imaging.nifti import Source, as_source, to_image
from neurofoci.kinds import kind_named
from neurofoci.records import to_json
from neurofoci.regions import stages
from neurofoci.regions.design import design_of, seed_of
from neurofoci.regions.evaluation.clusters import cluster_numbers, cluster_table, stable_clusters
from neurofoci.regions.evaluation.place_values import region_statistics
from neurofoci.regions.given_outcome import classes_of, sample_with_outcome
from neurofoci.regions.prediction.model import RegionsModel
from neurofoci.regions.prediction.model_file import load_model, save_model
from neurofoci.regions.prediction.scoring import score_people
from neurofoci.regions.summaries import CohortSummary, RegionsResult, SampleSummary

Samples = dict[str, Sample[GivenImage]]


class Regions(BaseEstimator):
    """Find the voxels that go with a group or a number, and measure how well they predict it.

    It makes the command's checks, and gives its numbers. Where an image is a file, its sidecars
    and brain mask are used too.

    Parameters
    ----------
    kind : str or list of str, default="GM"
        As `--modality`. A list of kinds gives one model on all of them.
    contrast : (patients, controls), optional
        Two values of `y`, or a list on either side to pool groups. It is not needed for booleans,
        for 0 and 1, or where one of two groups has a usual name for controls, such as CN.
    fwhm : float, optional
        The one smoothing to use, in mm. By default 4 and 12 mm are searched.
    alpha : float, default=0.05
        The chance of any finding where nothing differs.
    permutations : int, default=0
        How often to repeat the cross-validation on a permuted outcome, for its p-value.
    procedure : {"ensemble", "paper"}, default="ensemble"
        As `--procedure`.
    scaling : {"auto", "none", "mode"}, default="auto"
        As `--scaling`.
    reference_region : str, path or image, optional
        For PET: the name of a region, or a mask, whose mean each image is divided by.
    tracer, units : str, optional
        What a PET scan's sidecar would say. They decide the scaling.
    pet_window : (start, end), optional
        The minutes after the injection over which a dynamic PET image is averaged.
    mask_img : path or image, optional
        Analyse only these voxels.
    atlas : path, optional
        A label image with a table beside it, to name places by.
    random_state : int, RandomState or None, default=0
        The seed of the folds, half-samples and permutations.
    n_jobs : int, default=1
        The number of threads, or -1 for all CPUs. It changes no result.

    Attributes
    ----------
    stable_mask_img_ : Nifti1Image
        The stable mask.
    maps_ : dict of Nifti1Image
        Every map by name: stable, core, selection, importance, evidence, effect, t, logp,
        scale_mm, selected and weights.
    clusters_, cluster_values_, region_values_, region_statistics_, predictions_ : DataFrame
        The tables of those names.
    metrics_ : dict
        The content of metrics.json.
    classes_ : ndarray or None
        The two groups in sorted order, or None for a numeric outcome.

    Examples
    --------
    >>> from neurofoci import Regions
    >>> from neurofoci.imaging.nifti import to_image
    >>> from neurofoci.simulate.cohort import simulate_cohort
    >>> cohort = simulate_cohort({"AD": 20, "CN": 20}, voxel_mm=6, deficit=0.4)
    >>> imgs = [to_image(image, cohort.grid) for image in cohort.images()]
    >>> people = cohort.people
    >>> regions = Regions(kind="GM").fit(imgs, people["group"], people[["age", "sex"]])
    >>> regions.clusters_["direction"][0]
    'lower in AD'
    """

    def __init__(
        self,
        kind: str | Sequence[str] = "GM",
        *,
        contrast: Sequence[Any] | None = None,
        fwhm: float | None = None,
        alpha: float = 0.05,
        permutations: int = 0,
        procedure: stages.Procedure = "ensemble",
        scaling: str = "auto",
        reference_region: Any = None,
        tracer: str = "",
        units: str = "",
        pet_window: tuple[float, float] | None = None,
        mask_img: Any = None,
        atlas: Any = None,
        random_state: Any = 0,
        n_jobs: int = 1,
    ) -> None:
        self.kind = kind
        self.contrast = contrast
        self.fwhm = fwhm
        self.alpha = alpha
        self.permutations = permutations
        self.procedure = procedure
        self.scaling = scaling
        self.reference_region = reference_region
        self.tracer = tracer
        self.units = units
        self.pet_window = pet_window
        self.mask_img = mask_img
        self.atlas = atlas
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self, imgs: Any, y: Any, covariates: Any = None, groups: Any = None, years: Any = None
    ) -> Self:
        """Run the analysis. If it fails, an earlier fit stays as it was.

        pandas objects are paired by their index, and anything else by position.

        Parameters
        ----------
        imgs : list, or a 4D image
            A path or nibabel image for each person, or a pair whose change is analysed. For
            several kinds of map, a list of such lists.
        y : array-like
            Each person's group, or a number.
        covariates : DataFrame or "none", optional
            Every column is removed. From a table with a column `participant_id`, only the usual
            nuisance variables are. The images may add the scanner, head size or lesion volume,
            unless this is "none".
        groups : array-like, optional
            Each person's site or family, which stays within one fold.
        years : array-like, optional
            The time between each pair of images, for the change per year.

        Returns
        -------
        Regions
            This estimator.
        """
        if not 0.001 <= self.alpha <= 0.5:
            raise UsageError(f"alpha must be from 0.001 to 0.5, not {self.alpha}.")
        people = self._people(imgs)
        given = GivenColumns.of(_ids(people), y, covariates, groups, years)
        if given.y is None:
            raise InputError("Regions requires y to be passed, but the target y is None.")
        classes = classes_of(given.y, self.contrast)
        stages.check_procedure(self.procedure, classes is not None, len(people) > 1)
        samples = {
            kind: enrolled(sample_with_outcome(members, given.y, classes), given, self.pet_window)
            for kind, members in people.items()
        }
        design_of(joined(samples))
        with TemporaryDirectory() as folder, threadpool_limits(1):
            path = Path(folder, "matrix.npy")
            cohort = self._build(path, samples)
            model, attributes = self._analyse(path, cohort, samples)
        if classes:
            model = replace(model, training=replace(model.training, classes=classes.labels))
        for name, value in attributes.items():
            setattr(self, name, value)
        return self._with_model(model)

    def _people(self, imgs: Any) -> dict[str, list[Participant[GivenImage]]]:
        """For each kind of map, everyone with their images."""
        names = [self.kind] if isinstance(self.kind, str) else list(self.kind)
        lists = [imgs] if isinstance(self.kind, str) else list(imgs)
        if len(lists) != len(names):
            raise InputError("Give a list of images for each kind of map.")
        stated = {"TracerName": self.tracer, "Units": self.units}
        stated = {field: text for field, text in stated.items() if text}
        by_kind = {}
        for kind, images in zip(map(kind_named, names), lists, strict=True):
            is_meant = kind.has_tracer or len(names) == 1
            by_kind[kind.name] = describe_images(images, kind, stated if is_meant else {})
        if len({(len(visits), len(visits[0])) for visits in by_kind.values()}) > 1:
            raise InputError("Give every person as many images of each kind of map.")
        ids = names_of(next(iter(by_kind.values())))
        return {kind: list(map(Participant, ids, visits)) for kind, visits in by_kind.items()}

    def _build(self, path: Path, samples: Samples) -> Cohort:
        paths = [path.with_stem(kind) for kind in samples] if len(samples) > 1 else [path]
        mask = None if self.mask_img is None else as_source(self.mask_img, "mask_img")
        cohorts = []
        for sample, target in zip(samples.values(), paths, strict=True):
            first = sample.members[0].scan
            request = ScalingRequest.of(sample.scans, self.scaling, None)
            if first.kind.has_tracer or len(samples) == 1:
                request = replace(request, reference_region=self._reference_region())
            space = first.entities.get("space", "")
            options = MatrixOptions(first.kind, request, self.fwhm, mask, space)
            images = [_images_of(member, self.pet_window) for member in sample.members]
            cohorts.append(build_cohort(target, sample, images, options, self.n_jobs))
            order_for_passes(target)
        if len(cohorts) == 1:
            return cohorts[0]
        return join_cohorts(path, joined(samples), list(map(Matrix.open, paths)), cohorts)

    def _reference_region(self) -> Source | None:
        region = self.reference_region
        if region is None or isinstance(region, str):
            return region
        return as_source(region, "reference_region")

    def _analyse(
        self, path: Path, cohort: Cohort, samples: Samples
    ) -> tuple[RegionsModel, dict[str, Any]]:
        """The model, and the other fitted attributes by name."""
        design, seed = design_of(cohort.sample), seed_of(self.random_state)
        spaces = [part.space for part in cohort.parts]
        analysis = stages.Analysis(
            Matrix.open(path), design, spaces, self.procedure, seed, self.n_jobs, cohort
        )
        atlas, grid = load_atlas(self.atlas), analysis.grid
        by_kind, stable = stages.select_stable(analysis, self.alpha)
        validation = stages.validate(analysis)
        provenance = provenance_of(samples, self.pet_window)
        model, predictor_maps, fit = stages.fit_model(
            analysis, provenance, np.array(validation.scores)
        )
        permuted = stages.permute(analysis, range(1, self.permutations + 1))
        result = RegionsResult(CohortSummary.of(cohort), stable, validation, fit, permuted)
        clusters = stable_clusters(by_kind, grid, atlas)
        table = cluster_table(clusters, design.outcome.directions)
        numbers = cluster_numbers(clusters, analysis.kinds, grid)
        tables = stages.tabulate_values(analysis, table, numbers, atlas, stable.spared)
        residuals = design.fit.removed_from(Matrix(tables.region_means)).voxels(slice(None)).T
        volumes = stages.merged_maps(list(by_kind.values())) | predictor_maps
        maps = {name: to_image(volume, grid) for name, volume in volumes.items()}
        scans = [sample.members[0].scan for sample in samples.values()]
        described = to_json(SampleSummary.of(cohort.sample, scans, cohort.sample.outcome_column))
        modality = self.kind if isinstance(self.kind, str) else "joint"
        return model, {
            "metrics_": result.as_json() | described | {"modality": modality},
            "predictions_": result.predictions(),
            "clusters_": tables.clusters,
            "cluster_values_": tables.cluster_values,
            "region_values_": tables.region_values,
            "region_statistics_": region_statistics(
                residuals, tables.regions, design, self.alpha, seed
            ),
            "maps_": maps,
            "stable_mask_img_": maps["stable"],
        }

    def _with_model(self, model: RegionsModel) -> Self:
        self.model_ = model
        self.classes_ = np.unique(self._labels) if model.training.question.has_groups else None
        return self

    @property
    def _labels(self) -> Array:
        """For a control and for a patient."""
        training = self.model_.training
        return np.array(
            training.classes or (training.question.reference, training.question.patients)
        )

    def score_table(
        self, imgs: Any, covariates: Any = None, years: Any = None, local_controls: Any = None
    ) -> pd.DataFrame:
        """Score new people.

        Parameters
        ----------
        imgs, covariates, years
            As in `fit`.
        local_controls : array-like of bool, optional
            True for those known to be healthy, who adapt the model to a new scanner.

        Returns
        -------
        DataFrame
            A row per person: `predicted`, `score` (positive means patient), for groups the
            `probability` of being a patient, and a `note` if the person trained the model or lies
            outside its range.

        Raises
        ------
        InputError
            If an image is unusable, or the cohort has shifted from the training's.
        """
        check_is_fitted(self)
        training, people = self.model_.training, self._people(imgs)
        ids = _ids(people)
        given = GivenColumns.of(ids, None, covariates, None, years, local_controls)
        n_visits = len(next(iter(people.values()))[0].scans)
        if n_visits != training.n_visits or (years is not None) != training.per_year:
            raise InputError("Give images and years in the same form as to fit.")
        samples = {
            kind: new_sample(members, given, part.standard, training.encoding, training.provenance)
            for (kind, members), part in zip(people.items(), self.model_.parts, strict=True)
        }
        window_min = training.provenance.pet_window_min
        images = [
            [_images_of(member, window_min) for member in person]
            for person in zip(*people.values(), strict=True)
        ]
        scored = score_people(
            self.model_, joined(samples), images, given.local_controls, self.n_jobs
        )
        for person, reason in scored.table.pop("reason").dropna().items():
            raise InputError(f"{person} has no score: {reason}.")
        if scored.shift:
            raise InputError(scored.shift)
        table = scored.table.reset_index(drop=True)
        if training.question.has_groups:
            table["predicted"] = self._labels[1 * (table["score"] > 0)]
        return table

    def predict(self, imgs: Any, covariates: Any = None, **more: Any) -> Array:
        """Predict each new person's group or number.

        Parameters
        ----------
        imgs, covariates, **more
            As in `score_table`.

        Returns
        -------
        ndarray of shape (people,)
        """
        return np.array(self.score_table(imgs, covariates, **more)["predicted"].tolist())

    def decision_function(self, imgs: Any, covariates: Any = None, **more: Any) -> Array:
        """Give each new person's score. As in scikit-learn, positive means `classes_[1]`.

        Parameters
        ----------
        imgs, covariates, **more
            As in `score_table`, whose own score is positive for patients.

        Returns
        -------
        ndarray of shape (people,)
        """
        scores = self.score_table(imgs, covariates, **more)["score"].to_numpy()
        return -scores if self._patients_come_first else scores

    def predict_proba(self, imgs: Any, covariates: Any = None, **more: Any) -> Array:
        """Give the probability of each of `classes_`, where both are equally likely beforehand.

        Parameters
        ----------
        imgs, covariates, **more
            As in `score_table`.

        Returns
        -------
        ndarray of shape (people, 2)
        """
        check_is_fitted(self)
        if self.classes_ is None:
            raise UsageError("A numeric outcome has no probabilities. Use predict.")
        patient = self.score_table(imgs, covariates, **more)["probability"].to_numpy()
        both = np.column_stack([1 - patient, patient])
        return both[:, ::-1] if self._patients_come_first else both

    @property
    def _patients_come_first(self) -> bool:
        return self.classes_ is not None and bool(self.classes_[0] == self._labels[1])

    def score(self, imgs: Any, y: Any, covariates: Any = None, **more: Any) -> float:
        """Measure the predictions for these people, as scikit-learn's estimators do.

        Parameters
        ----------
        imgs, covariates, **more
            As in `score_table`.
        y : array-like
            Their true groups or numbers.

        Returns
        -------
        float
            The accuracy for groups, or R² for a number.
        """
        check_is_fitted(self)
        given = GivenColumns.of(_ids(self._people(imgs)), y, covariates)
        predicted = self.predict(imgs, given.covariates, **more)
        measure = r2_score if self.classes_ is None else accuracy_score
        return float(measure(np.array(list(np.asarray(given.y))), predicted))

    def save(self, path: str | Path) -> None:
        """Write the model, for `load` and for `neurofoci-tools predict`.

        Parameters
        ----------
        path : str or Path
            A name that ends in .npz.
        """
        check_is_fitted(self)
        save_model(self.model_, path)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Open a model that `save` or the command wrote, in this release or an earlier one.

        Parameters
        ----------
        path : str or Path
            A _model.npz file.

        Returns
        -------
        Regions
            It predicts, but has no maps or measures.
        """
        model = load_model(path)
        kinds = [part.standard.kind.name for part in model.parts]
        return cls(kinds if len(kinds) > 1 else kinds[0])._with_model(model)

    def __sklearn_tags__(self) -> Tags:
        """A classifier, unless it has been fitted to a number."""
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.input_tags.two_d_array = False
        if hasattr(self, "model_") and self.classes_ is None:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type, tags.classifier_tags = (
                "classifier",
                ClassifierTags(multi_class=False),
            )
        return tags


def _ids(people: dict[str, list[Participant[GivenImage]]]) -> list[str]:
    return [member.participant_id for member in next(iter(people.values()))]


def _images_of(
    member: Participant[GivenImage], window_min: tuple[float, float] | None
) -> list[Any]:
    return [image_file(scan, window_min) for scan in member.scans]
