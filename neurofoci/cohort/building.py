"""From a sample's images to its matrix: quality control, the mask, smoothing and scaling."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from neurofoci.cohort import safeguards
from neurofoci.cohort.cells import FWHM_MM
from neurofoci.cohort.covariates.encoding import Encoding
from neurofoci.cohort.covariates.overlap import check_covariates
from neurofoci.cohort.covariates.regression import CovariateFit
from neurofoci.cohort.gaps import describe_gaps, fill_gaps
from neurofoci.cohort.images.copies import check_copies
from neurofoci.cohort.images.inspection import Inspection
from neurofoci.cohort.images.preparation import Divisor, Preparation
from neurofoci.cohort.images.reading import ImageSource, common_grid
from neurofoci.cohort.images.scaling import Scaling, ScalingRequest, system_voxels
from neurofoci.cohort.images.standard import ImageStandard, Limits
from neurofoci.cohort.images.survey import Survey, read_as, survey_images
from neurofoci.cohort.matrix import keep_rows, mean_row, write_matrix
from neurofoci.cohort.people.roles import LESION_VOLUME, role_of
from neurofoci.cohort.records import Cohort, CohortPart, ImageQuality
from neurofoci.cohort.sample import Sample
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid
from neurofoci.imaging.masks import read_mask_on
from neurofoci.imaging.nifti import Source
from neurofoci.kinds import MapKind
from neurofoci.parallel import thread_map
from neurofoci.progress import track
from neurofoci.tracers import UNNAMED, tracer_in, usual_name

Visits = Sequence[ImageSource]
_MIN_COVERAGE = 0.85
_GAIN_CHECK_VALUES = 2_000_000


@dataclass(frozen=True)
class MatrixOptions:
    """`mask` is the user's analysis mask. Without `fwhm_mm`, an analysis may smooth further.
    `space` is only recorded."""

    kind: MapKind
    scaling: ScalingRequest = field(default_factory=ScalingRequest)
    fwhm_mm: float | None = None
    mask: Source | None = None
    space: str = ""


@dataclass(frozen=True, eq=False)
class _Measured:
    """One image. `gain` takes its scaled row to the predictor's scaling, and `systems` has the
    log of its scaled mean in each of the usual reference systems."""

    inspection: Inspection
    divisor: float
    gain: float
    systems: Array


def build_cohort(
    path: Path,
    sample: Sample[Any],
    images: Sequence[Visits],
    options: MatrixOptions,
    n_jobs: int = 1,
) -> Cohort:
    """Check the images, and write those that pass to `path` as a people × voxels matrix.

    Each person has one image, or two whose difference is analysed.
    """
    grids = [[image.grid for image in visits] for visits in images]
    if sample.outcome is not None:
        for visit in zip(*grids, strict=True):
            safeguards.check_resampling(sample.ids, visit, sample.outcome)
    grid = common_grid([grid for visits in grids for grid in visits])
    reading = _Reading(path, sample, images, grid, options, n_jobs)
    quality, rejected = reading.quality(), reading.rejections()
    if len(rejected) == len(sample.members):
        raise InputError(f"No image is usable. The first: {next(iter(rejected.values()))}.")
    if sample.outcome is not None:
        safeguards.check_rejections(rejected, sample.ids, sample.outcome)
    sound = sample.without(rejected)
    if reading.was_shaped_by(rejected):
        kept = [
            visits
            for person, visits in zip(sample.ids, images, strict=True)
            if person not in rejected
        ]
        reading = _Reading(path, sound, kept, grid, options, n_jobs)
    analysed = sound.without(check_copies(reading.sketches(sound), sound, n_jobs))
    if analysed.adds_lesion_volume and LESION_VOLUME not in map(role_of, analysed.covariate_names):
        volumes_ml = [visits[0].inspection.level for visits in reading.of(analysed)]
        analysed = analysed.with_covariate(LESION_VOLUME, volumes_ml)
    check_sample(analysed)
    part = reading.finish(analysed)
    return Cohort(analysed, sample, (part,), quality, len(images[0]))


def check_sample(sample: Sample[Any]) -> None:
    """Refuse covariates that leave nothing to find, saying who has been left out."""
    try:
        if sample.outcome is None or np.ptp(1.0 * sample.outcome.values):
            check_covariates(sample.covariates, sample.outcome)
    except InputError as error:
        raise with_exclusions(error, sample) from error


def with_exclusions(error: InputError, sample: Sample[Any]) -> InputError:
    first = list(sample.excluded.items())[:6]
    told = "".join(f" {person} was left out ({reason})." for person, reason in first)
    return type(error)(f"{error}{told}")


class _Reading:
    """One pass over everyone's images, which writes the matrix and keeps their measures."""

    def __init__(
        self,
        path: Path,
        sample: Sample[Any],
        images: Sequence[Visits],
        grid: Grid,
        options: MatrixOptions,
        n_jobs: int,
    ) -> None:
        self._path, self._sample, self._images, self._options = path, sample, images, options
        self._n_visits = len(images[0])
        self._rows = {person: row for row, person in enumerate(sample.ids)}
        within = read_mask_on(options.mask, grid) if options.mask else None
        everyone = [image for visits in images for image in visits]
        self._survey = survey_images(everyone, grid, options.kind, within, n_jobs)
        self._surveyed = set(self._survey.surveyed.tolist())
        self._scaling = options.scaling.resolved(options.kind)
        fwhm_mm = FWHM_MM if options.fwhm_mm is None else options.fwhm_mm
        preparation = _preparation(self._survey, grid, fwhm_mm, self._scaling)
        self._standard = ImageStandard(
            options.kind,
            options.space,
            options.scaling.tracer,
            self._survey.zero_is_missing,
            preparation,
        )
        self._gainless = _gainless_scaling(self._standard, self._n_visits)
        is_provisional = self._scaling.is_provisional and preparation.scaling == "mode"
        seeks_spared = is_provisional and options.kind.has_tracer
        self._systems = system_voxels(preparation.brain_space) if seeks_spared else {}
        self._inspector = self._standard.inspector
        self._measured: list[list[_Measured]] = []
        shape = len(images), preparation.space.n_voxels
        self._stride = 1 + shape[0] * shape[1] // _GAIN_CHECK_VALUES
        self._thinned_rows: list[Array] = []
        write_matrix(path, shape, self._read_everyone(n_jobs))

    def _read_everyone(self, n_jobs: int) -> Iterator[Array]:
        people = track(range(len(self._images)), "reading and smoothing images")
        for row, measured in thread_map(self._read_person, people, n_jobs):
            self._measured.append(measured)
            self._thinned_rows.append(row[:: self._stride].copy())
            yield row

    def _read_person(self, person: int) -> tuple[Array, list[_Measured]]:
        visits = [self._read_image(person, visit) for visit in range(self._n_visits)]
        rows, measured = zip(*visits, strict=True)
        return observed(rows, self._sample.members[person].years), list(measured)

    def _read_image(self, person: int, visit: int) -> tuple[Array, _Measured]:
        preparation = self._standard.preparation
        image = read_as(self._options.kind, self._images[person][visit], preparation.grid)
        is_surveyed = person * self._n_visits + visit in self._surveyed
        own_share = 1 / len(self._surveyed) if is_surveyed and len(self._surveyed) > 1 else 0
        values, inspection = self._inspector(image, own_share)
        row = preparation.smoothed(values)
        with np.errstate(all="ignore"):  # an empty image is named later
            divisor = preparation.divisor(preparation.scaling, values, row)
            gain = 1.0
            if self._gainless != preparation.scaling:
                gain = float(divisor / preparation.divisor(self._gainless, values, row))
            systems = np.log([values[voxels].mean() / divisor for voxels in self._systems.values()])
            if preparation.scaling != "none":
                row /= divisor
        return row, _Measured(inspection, float(divisor), gain, systems)

    def of(self, sample: Sample[Any]) -> list[list[_Measured]]:
        return [self._measured[self._rows[person]] for person in sample.ids]

    def sketches(self, sample: Sample[Any], visit: int = 0) -> Array:
        return np.array([visits[visit].inspection.sketch for visits in self.of(sample)])

    def _standard_of(self, sample: Sample[Any]) -> ImageStandard:
        if self._options.kind.is_lesion:
            return self._standard
        inspections = [image.inspection for visits in self.of(sample) for image in visits]
        return replace(self._standard, limits=Limits.of(inspections))

    def _coverage(self, inspection: Inspection) -> float:
        """The share that an image has of the voxels that most people have."""
        return 1 - self._survey.covered[inspection.missing].sum() / self._survey.n_covered

    def quality(self) -> dict[str, ImageQuality]:
        return {
            person: ImageQuality(
                min(image.inspection.likeness for image in visits),
                min(self._coverage(image.inspection) for image in visits),
            )
            for person, visits in zip(self._sample.ids, self._measured, strict=True)
        }

    def rejections(self) -> dict[str, str]:
        standard, reasons = self._standard_of(self._sample), {}
        for person, visits in zip(self._sample.ids, self._measured, strict=True):
            for image in visits:
                if fault := standard.fault(image.inspection):
                    reasons[person] = fault
                elif (coverage := self._coverage(image.inspection)) < _MIN_COVERAGE:
                    reasons[person] = f"the image covers only {coverage:.0%} of the brain"
        return reasons

    def was_shaped_by(self, people: dict[str, str]) -> bool:
        """Whether any of them is among those whose images gave the mask."""
        surveyed = {self._sample.ids[image // self._n_visits] for image in self._surveyed}
        return not surveyed.isdisjoint(people)

    def finish(self, sample: Sample[Any]) -> CohortPart:
        """Keep the rows of this sample, fill their gaps, and check them against its outcome."""
        preparation, measured = self._standard.preparation, self.of(sample)
        is_whole = not self._options.kind.is_lesion
        extent = preparation.brain if is_whole else preparation.mask
        safeguards.check_on_template(extent, preparation.grid, is_whole)
        divisors = np.array([[image.divisor for image in visits] for visits in measured])
        if not (np.isfinite(divisors) & (divisors > 0)).all():
            raise InputError(
                "Some images cannot be scaled: they are zero or negative in the reference region. "
                "Check the region and the images' units."
            )
        keep_rows(self._path, [self._rows[person] for person in sample.ids])
        missing = [np.unique(np.concatenate([i.inspection.missing for i in v])) for v in measured]
        table = sample.covariates
        basis = CovariateFit(Encoding.of(table).columns(table)).basis
        fill_gaps(np.load(self._path, mmap_mode="r+"), missing, basis, preparation.analysed)
        systems = np.array([[image.systems for image in visits] for visits in measured])
        if contrast := safeguards.Contrast.of_sample(sample):
            self._check_scaling(sample, divisors, systems, contrast)
            self._check_alike(sample, contrast)
        years = [member.years for member in sample.members]
        by_system = np.array([observed(*person) for person in zip(systems, years, strict=True)])
        gaps = describe_gaps(
            dict(zip(sample.ids, missing, strict=True)), preparation, self._survey.wanted
        )
        region = self._scaling.region
        return CohortPart(
            standard=self._standard_of(sample),
            reference_region=Path(str(region)).name if region else None,
            mean=mean_row(self._path),
            is_fwhm_given=self._options.fwhm_mm is not None,
            gainless=self._gainless,
            gains=np.array([visits[0].gain for visits in measured], np.float32),
            systems=dict(zip(self._systems, by_system.T, strict=True)),
            sketches=np.vstack([self.sketches(sample, v) for v in range(self._n_visits)]),
            n_constant=self._survey.n_constant,
            n_missing=int(self._survey.wanted.sum() - preparation.mask.sum()),
            gaps=gaps,
        )

    def _check_alike(self, sample: Sample[Any], contrast: safeguards.Contrast) -> None:
        kind, tracer = self._options.kind, self._options.scaling.tracer
        known = tracer_in(tracer)
        is_fdg = bool(known and known.target == "glucose") or self._scaling.is_provisional
        for visit in zip(*self.of(sample), strict=True) if not kind.is_lesion else ():
            asymmetries = np.array([image.inspection.asymmetry for image in visit])
            safeguards.check_mirroring(asymmetries, sample.ids, contrast.outcome)
            # With a tracer such as amyloid, the disease changes the contrast of the whole image.
            if is_fdg or not kind.has_tracer:
                smoothness = np.array([image.inspection.smoothness for image in visit])
                safeguards.check_smoothness(smoothness, sample.ids, contrast)

    def _check_scaling(
        self, sample: Sample[Any], divisors: Array, systems: Array, contrast: safeguards.Contrast
    ) -> None:
        if not self._scaling.is_provisional or self._standard.preparation.scaling != "mode":
            return
        is_unnamed = usual_name(self._options.scaling.tracer) == UNNAMED
        if "cerebellum" in self._systems and is_unnamed:
            cerebellum = systems[:, 0, list(self._systems).index("cerebellum")]
            safeguards.check_unnamed_tracer(cerebellum, contrast)
        elif not self._options.kind.has_tracer and self._n_visits == 1:
            scaled = np.transpose([self._thinned_rows[self._rows[person]] for person in sample.ids])
            safeguards.check_gains(scaled, divisors[:, 0], contrast)


def observed(visits: Sequence[Array], years: float | None) -> Array:
    """What is analysed of a person: their one image, or the change from the first to the second."""
    if len(visits) == 1:
        return visits[0]
    return (visits[1] - visits[0]) / np.float32(years or 1)


def _preparation(survey: Survey, grid: Grid, fwhm_mm: float, scaling: Scaling) -> Preparation:
    preparation = Preparation(
        grid, survey.brain, survey.mask, fwhm_mm, survey.typical, scaling.divisor, survey.steady
    )
    if preparation.is_signed:
        return replace(preparation, scaling="none")
    if (region := scaling.mask(grid)) is None:
        return preparation
    reference = region[survey.brain] & survey.covered
    if not reference.any():
        raise InputError(
            "The reference region lies outside the voxels that the images cover. Give another."
        )
    return replace(preparation, reference=reference)


def _gainless_scaling(standard: ImageStandard, n_visits: int) -> Divisor:
    """A predictor needs no reference, since any weighted sum of the voxels can serve it as one.

    That does not hold where a mask hides the reference, or for a difference of two images.
    """
    preparation = standard.preparation
    if standard.kind.is_lesion and n_visits == 1:
        return "norm"  # or the largest lesions would outweigh all others
    is_hidden = (
        preparation.scaling == "region" and not preparation.analysed[preparation.reference].any()
    )
    if preparation.scaling == "none" or is_hidden or n_visits > 1:
        return preparation.scaling
    return "mean"
