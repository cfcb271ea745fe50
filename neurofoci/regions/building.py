"""From a study's images to its matrix: quality control, the mask, smoothing and scaling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array
from neurofoci.imaging.masks import read_mask_on
from neurofoci.imaging.nifti import Source
from neurofoci.kinds import MapKind
from neurofoci.parallel import thread_map
from neurofoci.progress import track
from neurofoci.regions import safeguards
from neurofoci.regions.cohort import Cohort, assemble_cohort
from neurofoci.regions.covariates import Encoding, check_covariates
from neurofoci.regions.design import Design
from neurofoci.regions.detail import share_their_sides
from neurofoci.regions.images import check_resampling, common_grid
from neurofoci.regions.matrix import Matrix, write_matrix
from neurofoci.regions.model import ImageModel, RegionsModel, Training, TrainingImages, observed
from neurofoci.regions.nuisance import SITE, role_of
from neurofoci.regions.outcome import Outcome
from neurofoci.regions.packing import PackedImage
from neurofoci.regions.scales import FWHM_MM, WIDER_MM
from neurofoci.regions.scaling import Scaling, check_scaling


@dataclass(frozen=True, eq=False)
class Sample:
    """A row per person. `people` has `participant_id`, and may have `cv_group` and, for a change
    per year, the `years` between the visits. `preprocessing` is recorded in the model."""

    people: pd.DataFrame
    covariates: pd.DataFrame
    outcome: Outcome
    preprocessing: dict[str, Any] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return list(self.people["participant_id"])

    @property
    def units(self) -> Array | None:
        return self.people["cv_group"].to_numpy(str) if "cv_group" in self.people else None

    def take(self, rows: Array) -> "Sample":
        tables = (
            table.iloc[rows].reset_index(drop=True) for table in (self.people, self.covariates)
        )
        return Sample(next(tables), next(tables), self.outcome.take(rows), self.preprocessing)

    def design(self, left_out: dict[str, str]) -> Design:
        """Refuses a sample that is too small, or whose covariates leave nothing to find."""
        try:
            self.outcome.check()
            check_covariates(self.covariates, self.outcome.values, self.outcome.noun)
        except InputError as error:
            told = "".join(
                f" {who} was left out ({why})." for who, why in list(left_out.items())[:6]
            )
            raise type(error)(f"{error}{told}") from error
        return Design.of(
            self.outcome, Encoding.of(self.covariates).columns(self.covariates), self.units
        )


@dataclass(frozen=True)
class MatrixOptions:
    """Without `fwhm_mm`, several smoothings are searched."""

    kind: MapKind
    scaling: Scaling
    fwhm_mm: float | None = None
    mask: Source | None = None
    space: str = ""
    tracer: str = ""


@dataclass(frozen=True, eq=False)
class BuiltMatrix:
    """What goes with a matrix. `model` has no weights yet, and `people` has everyone's quality."""

    design: Design
    model: RegionsModel
    mean: Array
    people: pd.DataFrame
    summary: dict[str, Any]


def build_matrix(
    path: Path,
    sample: Sample,
    images: Sequence[Sequence[PackedImage]],
    options: MatrixOptions,
    n_jobs: int = 1,
) -> BuiltMatrix:
    """Check the images, and write those that pass to `path` as a people × voxels matrix.

    Each person has one image, or two whose difference is analysed.
    """
    n_visits, names = len(images[0]), sample.names
    cohort = _assemble(sample, images, options, n_jobs)
    rejected = {number // n_visits: why for number, why in cohort.rejected.items()}
    safeguards.check_rejections(rejected, names, sample.outcome)
    kept = np.array([row for row in range(len(names)) if row not in rejected], int)
    surveyed = np.searchsorted(cohort.kept, n_visits * kept)
    sound = sample.take(kept)
    copies = safeguards.check_copies(cohort.survey, surveyed, sound.names, sound.units)
    rejected |= {int(kept[row]): why for row, why in copies.items()}
    kept, surveyed = np.delete(kept, list(copies)), np.delete(surveyed, list(copies))
    excluded = {names[row]: why for row, why in rejected.items()}
    analysed = sample.take(kept)
    design = analysed.design(excluded)
    for visit in range(n_visits):
        _check_alike(cohort, surveyed + visit, analysed.names, design, options)
    years = np.broadcast_to(sample.people.get("years", 1.0), len(names))

    def row_of(person: int) -> Array:
        return observed(
            [cohort.prepared(n_visits * person + v) for v in range(n_visits)], years[person]
        )

    rows = thread_map(row_of, track(kept, "smoothing"), n_jobs)
    mean = _write(path, (len(kept), int(cohort.survey.mask.sum())), rows)
    quality = {
        "registration_quality": cohort.first_look.likeness,
        "coverage": cohort.first_look.coverage,
    }
    worst = {
        name: values.reshape(-1, n_visits).min(axis=1).round(4) for name, values in quality.items()
    }
    parts = [_blank_part(cohort, options)]
    return _built(
        sample,
        kept,
        design,
        parts,
        n_visits,
        mean,
        worst,
        _describe(cohort, options) | {"excluded": excluded},
    )


def join_matrices(
    path: Path,
    sample: Sample,
    matrices: Sequence[Matrix],
    models: Sequence[RegionsModel],
    people: Sequence[pd.DataFrame],
    summaries: Sequence[dict[str, Any]],
) -> BuiltMatrix:
    """Put several kinds of map side by side, for those of `sample` who are in every matrix."""
    excluded = {
        who: why for one in summaries for who, why in one["excluded"].items() if who in sample.names
    }
    kept = np.array([row for row, name in enumerate(sample.names) if name not in excluded], int)
    design = sample.take(kept).design(excluded)
    positions = [{name: row for row, name in enumerate(one["participants"])} for one in summaries]
    rows = (
        np.concatenate([m.person(at[name]) for m, at in zip(matrices, positions, strict=True)])
        for name in sample.take(kept).names
    )
    mean = _write(path, (len(kept), sum(matrix.n_voxels for matrix in matrices)), rows)
    everyone = pd.concat(people).groupby("participant_id")[["registration_quality", "coverage"]]
    worst = {name: column.to_numpy() for name, column in everyone.min().loc[sample.names].items()}
    shared = {name: summaries[0][name] for name in ("mask", "intensity_scaling", "smoothings_mm")}
    summary = shared | {
        "excluded": excluded,
        "min_registration_quality": min(one["min_registration_quality"] for one in summaries),
        "kinds": [kind for one in summaries for kind in one["kinds"]],
    }
    parts, n_visits = [model.parts[0] for model in models], models[0].training.n_visits
    return _built(sample, kept, design, parts, n_visits, mean, worst, summary)


def _assemble(
    sample: Sample,
    images: Sequence[Sequence[PackedImage]],
    options: MatrixOptions,
    n_jobs: int,
) -> Cohort:
    for visit in zip(*images, strict=True):
        check_resampling(sample.names, [image.grid for image in visit], sample.outcome.values)
    loaders = [image for own in images for image in own]
    grid = common_grid([image.grid for image in loaders])
    fwhm_mm = FWHM_MM if options.fwhm_mm is None else options.fwhm_mm
    within = read_mask_on(options.mask, grid) if options.mask else None
    scaled, reference = options.scaling.method != "none", options.scaling.mask(grid)
    cohort = assemble_cohort(
        loaders, grid, options.kind, fwhm_mm, within, reference, scaled, n_jobs
    )
    safeguards.check_on_template(cohort.survey.tissue, grid, is_whole=within is None)
    return cohort


def _check_alike(
    cohort: Cohort, rows: Array, names: Sequence[str], design: Design, options: MatrixOptions
) -> None:
    safeguards.check_mirroring(cohort.survey.asymmetries[rows], names, design)
    if options.scaling.checked:
        check_scaling(cohort, rows, design)
    # With a tracer such as amyloid, the disease itself changes the contrast of the whole image.
    if not options.kind.has_tracer or options.scaling.checked or "FDG" in options.tracer.upper():
        safeguards.check_smoothness(cohort.survey.smoothness[rows], names, design)


def _write(path: Path, shape: tuple[int, int], rows: Iterator[Array]) -> Array:
    """Write the matrix as a .npy file, and return its mean row."""
    total = np.zeros(shape[1])

    def counted(row: Array) -> Array:
        total[:] += row
        return row

    write_matrix(path, shape, map(counted, rows))
    if not np.isfinite(total).all():
        raise InputError(
            "Some images cannot be scaled: they are zero in the reference region, or their "
            "values are too large. Check the region and the images' units."
        )
    return total / shape[0]


def _blank_part(cohort: Cohort, options: MatrixOptions) -> ImageModel:
    survey = cohort.survey
    images = TrainingImages(
        options.kind,
        options.space,
        options.tracer,
        survey.min_likeness,
        survey.zero_is_missing,
        float(np.median(survey.levels)),
        WIDER_MM if options.fwhm_mm is None else (),
        share_their_sides(survey.asymmetries),
    )
    return ImageModel(images, cohort.preparation, 0 * survey.typical)


def _built(
    sample: Sample,
    kept: Array,
    design: Design,
    parts: list[ImageModel],
    n_visits: int,
    mean: Array,
    quality: dict[str, Array],
    summary: dict[str, Any],
) -> BuiltMatrix:
    analysed = sample.take(kept)
    encoding, per_year = Encoding.of(analysed.covariates), "years" in sample.people
    training = Training(
        analysed.outcome.description, dict(encoding.terms), n_visits, per_year, sample.preprocessing
    )
    included = np.isin(np.arange(len(sample.people)), kept)
    table = sample.people[["participant_id"]].assign(**sample.outcome.column)
    table = table.join(sample.people.drop(columns="participant_id")).assign(
        included=included, **quality
    )
    table = table.join(
        sample.covariates.rename(columns={name: f"{name}_covariate" for name in table})
    )
    sites = [list(column) for name, column in analysed.covariates.items() if role_of(name) == SITE]
    summary = analysed.outcome.description | summary | {"participants": analysed.names}
    summary["sites"] = [own for own in [analysed.units, *sites] if own is not None]
    model = RegionsModel(training, parts, np.zeros(1 + encoding.n_columns))
    return BuiltMatrix(design, model, mean, table, summary)


def _describe(cohort: Cohort, options: MatrixOptions) -> dict[str, Any]:
    survey, preparation, region = cohort.survey, cohort.preparation, options.scaling.region
    kind = {"name": options.kind.name, "title": options.kind.title, "scaling": preparation.scaling}
    return {
        "mask": {
            "n_voxels": survey.mask.sum(),
            "n_constant": survey.n_constant,
            "n_missing": survey.n_missing,
            "voxel_mm": preparation.grid.voxel_sizes_mm.round(3),
        },
        "intensity_scaling": preparation.scaling,
        "kinds": [kind | {"reference_region": region and Path(str(region)).name}],
        "smoothings_mm": [preparation.fwhm_mm, *(WIDER_MM if options.fwhm_mm is None else ())],
        "min_registration_quality": cohort.first_look.min_likeness[0],
    }
