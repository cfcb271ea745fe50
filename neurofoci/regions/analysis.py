"""`Regions`: the whole group analysis, from images to maps, measures and a model."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import nibabel as nib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import threadpool_limits

from neurofoci.errors import InputError, UsageError
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.grid import Array
from neurofoci.imaging.nifti import Source, as_source, to_image
from neurofoci.kinds import kind_named
from neurofoci.regions import stages
from neurofoci.regions.building import (
    BuiltMatrix,
    MatrixOptions,
    Sample,
    build_matrix,
    join_matrices,
)
from neurofoci.regions.images import Image
from neurofoci.regions.matrix import Matrix
from neurofoci.regions.model_file import save_model
from neurofoci.regions.nuisance import checked_table, nuisance_record
from neurofoci.regions.outcome import TwoGroups, outcome_of
from neurofoci.regions.packing import ON_DISK_MB, pack_images
from neurofoci.regions.prediction import Newcomer, score_people
from neurofoci.regions.scaling import choose_scaling
from neurofoci.regions.summaries import cluster_table
from neurofoci.regions.validation import Procedure
from neurofoci.tables import plain


class Regions(BaseEstimator):
    """Finds the voxels that go with a group or a number, and measures how well they predict it.

    The parameters are the command's options of the same names. `kind` is its `--modality`; a list
    of kinds gives one model on all of them. `tracer` and `units` say what PET sidecars would.

    Attributes
    ----------
    stable_mask_img_ : the stable mask.
    maps_ : every map by name: stable, selection, importance, evidence, effect, t, logp, scale_mm,
        selected and weights.
    clusters_, cluster_values_, region_values_, predictions_ : the tables of those names.
    metrics_ : the content of metrics.json.
    """

    def __init__(
        self,
        kind: str | Sequence[str] = "GM",
        *,
        fwhm: float | None = None,
        alpha: float = 0.05,
        permutations: int = 0,
        procedure: Procedure = "ensemble",
        scaling: str = "auto",
        reference_region: Any = None,
        tracer: str = "",
        units: str = "",
        mask_img: Any = None,
        atlas: Any = None,
        random_state: int = 0,
        n_jobs: int = 1,
    ) -> None:
        self.kind = kind
        self.fwhm = fwhm
        self.alpha = alpha
        self.permutations = permutations
        self.procedure = procedure
        self.scaling = scaling
        self.reference_region = reference_region
        self.tracer = tracer
        self.units = units
        self.mask_img = mask_img
        self.atlas = atlas
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self, imgs: Any, y: Any, covariates: Any = None, groups: Any = None, years: Any = None
    ) -> Self:
        """Run the analysis.

        Parameters
        ----------
        imgs : a path or nibabel image for each person, or a pair whose change is analysed. For
            several kinds of map, a list of such lists.
        y : numbers, or two values of which the later in sorted order means patient.
        covariates : a DataFrame, all of whose columns are removed.
        groups : each person's site or family, which stays within one fold.
        years : the time between each pair of images, for the change per year.
        """
        if not 0.001 <= self.alpha <= 0.5:
            raise UsageError(f"alpha must be from 0.001 to 0.5, not {self.alpha}.")
        by_kind, outcome = self._sources(imgs), outcome_of(y)
        names = [str(visits[0]) for visits in by_kind[0]]
        if len(set(names)) < len(names):
            names = [f"{name} ({number})" for number, name in enumerate(names, 1)]
        _require_one_each(len(names), y=y, groups=groups, years=years, covariates=covariates)
        columns = {
            "participant_id": names,
            "cv_group": groups,
            "years": None if years is None else _checked_years(years),
        }
        people = pd.DataFrame({k: np.asarray(v) for k, v in columns.items() if v is not None})
        sample = Sample(people, checked_table(_table(covariates, len(names))), outcome)
        sample.design({})
        self.classes_ = np.unique(y) if isinstance(outcome, TwoGroups) else None
        with TemporaryDirectory() as folder, threadpool_limits(1):
            path = Path(folder, "matrix.npy")
            built = self._build(path, sample, by_kind)
            how = self.procedure, self.random_state, self.n_jobs
            self._analyse(
                stages.Analysis(Matrix.open(path), built.design, built.model.spaces, *how), built
            )
        is_modulated = any(part.images.kind.is_modulated for part in built.model.parts)
        self.metrics_["nuisance"] = nuisance_record(list(sample.covariates), is_modulated)
        return self

    @property
    def _kinds(self) -> list[str]:
        return [self.kind] if isinstance(self.kind, str) else list(self.kind)

    def _sources(self, imgs: Any) -> list[list[list[Source]]]:
        """By kind, person and visit."""
        lists = [imgs] if isinstance(self.kind, str) else list(imgs)
        by_kind = [
            [
                [
                    as_source(img, f"image {number}")
                    for img in (own if isinstance(own, list | tuple) else [own])
                ]
                for number, own in enumerate(
                    nib.four_to_three(one) if hasattr(one, "affine") else one, 1
                )
            ]
            for one in lists
        ]
        shapes = {(len(people), len(visits)) for people in by_kind for visits in people}
        if len(lists) != len(self._kinds) or len(shapes) != 1 or min(shapes)[1] not in (1, 2):
            raise InputError(
                "Give every person one image, or every person a pair, for each kind of map."
            )
        return by_kind

    def _build(self, path: Path, sample: Sample, by_kind: list[list[list[Source]]]) -> BuiltMatrix:
        paths = (
            [path.with_stem(str(n)) for n in range(len(by_kind))] if len(by_kind) > 1 else [path]
        )
        built = []
        for name, people, target in zip(self._kinds, by_kind, paths, strict=True):
            kind, region = kind_named(name), self.reference_region
            if not kind.has_tracer and len(by_kind) > 1:
                region = None
            elif region is not None and not isinstance(region, str):
                region = as_source(region, "reference_region")
            scaling = choose_scaling(kind, self.scaling, region, self.tracer, self.units)
            mask = None if self.mask_img is None else as_source(self.mask_img, "mask_img")
            fwhm_mm = stages.smoothing_of(self.procedure, self.fwhm)
            options = MatrixOptions(kind, scaling, fwhm_mm, mask, tracer=self.tracer)
            readers = [partial(Image.read, source) for visits in people for source in visits]
            packed = iter(pack_images(readers, path.parent, ON_DISK_MB if mask else 0, self.n_jobs))
            images = [[next(packed) for _ in visits] for visits in people]
            built.append(build_matrix(target, sample, images, options, self.n_jobs))
            del packed, images  # before the next kind of map is read
        if len(built) == 1:
            return built[0]
        models, tables, summaries = zip(
            *((b.model, b.people, b.summary) for b in built), strict=True
        )
        return join_matrices(path, sample, list(map(Matrix.open, paths)), models, tables, summaries)

    def _analyse(self, analysis: stages.Analysis, built: BuiltMatrix) -> None:
        maps, stable = stages.select_stable(analysis, self.alpha)
        held_out = stages.validate(analysis)
        self.model_, own_maps, fitted = stages.fit_model(analysis, built.model, held_out["scores"])
        permuted = stages.permute(analysis, range(1, self.permutations + 1))
        metrics, self.predictions_ = stages.summarise(
            built.summary, stable, held_out, fitted, permuted
        )
        self.metrics_ = plain(metrics) | {
            "modality": self.kind if isinstance(self.kind, str) else "joint"
        }
        grid, atlas = analysis.spaces[0].grid, load_atlas(self.atlas)
        clusters, numbers = cluster_table(maps, grid, atlas, analysis.design.outcome.directions)
        tables = stages.tabulate_values(analysis, built.summary, clusters, numbers, atlas)
        self.clusters_, self.cluster_values_, self.region_values_ = tables
        self.maps_ = {name: to_image(values, grid) for name, values in (maps | own_maps).items()}
        self.stable_mask_img_ = self.maps_["stable"]

    def score_table(
        self, imgs: Any, covariates: Any = None, years: Any = None, local_controls: Any = None
    ) -> pd.DataFrame:
        """`predicted`, `score` and, for groups, `probability` for each new person.

        `local_controls` is True for those known to be healthy, who adapt the model to a new
        scanner.
        An unusable image, or a cohort that has shifted, raises an error.
        """
        check_is_fitted(self)
        people, training = list(zip(*self._sources(imgs), strict=True)), self.model_.training
        _require_one_each(
            len(people), covariates=covariates, years=years, local_controls=local_controls
        )
        if len(people[0][0]) != training.n_visits or (years is not None) != training.per_year:
            raise InputError("Give images and years in the same form as to fit.")
        times = np.ones(len(people)) if years is None else _checked_years(years)
        controls = np.broadcast_to(False if local_controls is None else local_controls, len(people))
        newcomers = [
            Newcomer(
                [[partial(Image.read, source) for source in visits] for visits in own],
                time,
                bool(is_control),
            )
            for own, time, is_control in zip(people, times, controls, strict=True)
        ]
        table = (
            _table(covariates, len(people)).rename(columns=str).filter(list(training.covariates))
        )
        scored = score_people(self.model_, newcomers, checked_table(table), self.n_jobs)
        for row, reason in scored.table.pop("reason").dropna().items():
            raise InputError(f"{people[row][0][0]} has no score: {reason}.")
        if scored.shift:
            raise InputError(scored.shift)
        if self.classes_ is not None:
            scored.table["predicted"] = self.classes_[1 * (scored.table["score"] > 0)]
        return scored.table

    def predict(self, imgs: Any, covariates: Any = None, **more: Any) -> Array:
        """Each new person's group or number. `more` are further arguments of `score_table`."""
        return self.score_table(imgs, covariates, **more)["predicted"].to_numpy()

    def decision_function(self, imgs: Any, covariates: Any = None, **more: Any) -> Array:
        """Each new person's score. For groups, positive means patient."""
        return self.score_table(imgs, covariates, **more)["score"].to_numpy()

    def predict_proba(self, imgs: Any, covariates: Any = None, **more: Any) -> Array:
        """The probability of each of `classes_`, where both are equally likely beforehand."""
        if self.classes_ is None:
            raise UsageError("A numeric outcome has no probabilities. Use predict.")
        patient = self.score_table(imgs, covariates, **more)["probability"].to_numpy()
        return np.column_stack([1 - patient, patient])

    def save(self, path: str | Path) -> None:
        """Write the model as a .npz file, for `neurofoci-tools predict`."""
        check_is_fitted(self)
        save_model(self.model_, path)


def _require_one_each(n_people: int, **given: Any) -> None:
    for name, values in given.items():
        if values is not None and len(values) != n_people:
            raise InputError(
                f"There are images of {n_people} people, but {name} has {len(values)} rows."
            )
        if name == "groups" and values is not None and pd.isna(np.asarray(values)).any():
            raise InputError("groups has a missing value. Give each person a site or family.")


def _table(covariates: Any, n_people: int) -> pd.DataFrame:
    table = pd.DataFrame(index=range(n_people)) if covariates is None else pd.DataFrame(covariates)
    return table.reset_index(drop=True)


def _checked_years(years: Any) -> Array:
    if not ((values := np.asarray(years, float)) > 0).all():
        raise InputError("years must be above zero for every person.")
    return values
