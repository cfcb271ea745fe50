"""From the controls' images to their norms."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from importlib.metadata import version
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from neurofoci.cohort.building import MatrixOptions, build_cohort, check_sample, with_exclusions
from neurofoci.cohort.images.copies import check_copies
from neurofoci.cohort.images.reading import ImageSource
from neurofoci.cohort.images.standard import ImageStandard
from neurofoci.cohort.matrix import require_space
from neurofoci.cohort.provenance import Provenance
from neurofoci.cohort.sample import Sample
from neurofoci.deviations.expectations import Asked, Expectation, directions_of, expectation_of
from neurofoci.deviations.measuring.level import LevelReference
from neurofoci.deviations.measuring.measurer import Measurer, Unscaled
from neurofoci.deviations.measuring.places import Places
from neurofoci.deviations.measuring.reading import Reader, UnusableImageError
from neurofoci.deviations.norms.calibration import check_enough
from neurofoci.deviations.norms.experience import Experience, Origin
from neurofoci.deviations.norms.fitting import fit_to_the_healthy
from neurofoci.deviations.norms.record import Description, Norms
from neurofoci.errors import InputError
from neurofoci.imaging.atlas import atlas_name, load_atlas
from neurofoci.imaging.grid import Array
from neurofoci.imaging.template import template_mask
from neurofoci.parallel import thread_map
from neurofoci.progress import track

PLAINLY_ABNORMAL = "plainly abnormal"
_ENOUGH_FOR_A_MEAN = 48  # for the mask, the typical image and the reference of the scaling


@dataclass(frozen=True)
class NormsOptions:
    """Without a `direction`, the kind of map decides. `controls` is the name of their group."""

    images: MatrixOptions
    direction: Asked | None = None
    alpha: float = 0.05
    atlas: str | Path | None = None
    controls: str = "controls"


def check_controls(sample: Sample[Any], options: NormsOptions) -> None:
    """What can be refused before any image is read."""
    expectation_of(options.images.kind, options.images.scaling)
    directions_of(options.direction or "both")
    check_size(sample, options.alpha)
    check_sample(sample)


def check_size(sample: Sample[Any], alpha: float) -> None:
    try:
        check_enough(len(sample.members), alpha)
    except InputError as error:
        raise with_exclusions(error, sample) from error


def learn_norms(
    sample: Sample[Any],
    images: Mapping[str, ImageSource],
    origins: Mapping[str, Origin],
    options: NormsOptions,
    provenance: Provenance,
    folder: Path,
    n_jobs: int = 1,
) -> tuple[Norms, Sample[Any]]:
    """The norms, and the sample with the reason for each control who is not in them.

    `images` and `origins` are by person. `folder` is for temporary files.
    """
    check_controls(sample, options)
    standard, sample = _standard_of(sample, images, options.images, folder, n_jobs)
    standard, measured = _without_the_scalp(standard, options.images.mask is not None)
    request, preparation = options.images.scaling, standard.preparation
    expectation = expectation_of(standard.kind, request, preparation.is_signed)
    atlas = load_atlas(options.atlas)
    places = Places.of(preparation, atlas, expectation.targets, options.images.fwhm_mm, measured)
    controls = _Controls(standard, places, expectation)
    path = folder / "measures.bin"
    measures = controls.measure({person: images[person] for person in sample.ids}, path, n_jobs)
    sample = sample.without(controls.faults)
    check_controls(sample, options)
    table, sketches = sample.covariates.set_axis(sample.ids), np.array(controls.sketches)
    sample = sample.without(check_copies(sketches, sample, n_jobs))
    rows = np.flatnonzero(table.index.isin(sample.ids))
    model, abnormal = fit_to_the_healthy(controls.measurer, measures, table, rows)
    path.unlink()
    sample = sample.without(dict.fromkeys(table.index[abnormal], PLAINLY_ABNORMAL))
    check_controls(sample, options)
    rows = np.setdiff1d(rows, abnormal)
    experience = Experience.of(
        table.iloc[rows],
        [origins.get(person, {}) for person in sample.ids],
        [controls.smoothness[row] for row in rows],
    )
    region = request.resolved(standard.kind).region if expectation.scaling == "region" else None
    description = Description(
        controls=options.controls,
        direction=options.direction or expectation.direction,
        alpha=options.alpha,
        reference_region=Path(str(region)).name if region else None,
        atlas=atlas_name(options.atlas),
        provenance=provenance,
        version=version("neurofoci"),
    )
    norms = Norms(description, standard, controls.measurer, model, experience, sketches[rows])
    return norms, sample


def _standard_of(
    sample: Sample[Any],
    images: Mapping[str, ImageSource],
    options: MatrixOptions,
    folder: Path,
    n_jobs: int,
) -> tuple[ImageStandard, Sample[Any]]:
    """From some of the controls; and the sample without any of those who fail its checks."""
    n_chosen = min(len(sample.members), _ENOUGH_FOR_A_MEAN)
    chosen = [sample.members[i * len(sample.members) // n_chosen] for i in range(n_chosen)]
    few = Sample(tuple(replace(member, covariates={}) for member in chosen))
    path, unsmoothed = folder / "matrix.npy", replace(options, fwhm_mm=0.0)
    cohort = build_cohort(path, few, [[images[person]] for person in few.ids], unsmoothed, n_jobs)
    path.unlink()
    return cohort.parts[0].standard, sample.without(cohort.sample.excluded)


def _without_the_scalp(standard: ImageStandard, has_own_mask: bool) -> tuple[ImageStandard, Array]:
    """Also the voxels that are measured. The scalp, the eye muscles and the glands take up tracers
    too, and vary far more than the brain. They would be findings, and would shift the scaling."""
    preparation = standard.preparation
    if not standard.kind.has_tracer:
        return standard, preparation.brain
    measured = template_mask(preparation.grid)
    if has_own_mask:
        return standard, measured | preparation.mask
    within = replace(preparation, mask=preparation.mask & measured)
    return replace(standard, preparation=within), measured


class _Controls:
    """One pass over the controls' images. The lists have an entry for each usable one."""

    measurer: Measurer

    def __init__(self, standard: ImageStandard, places: Places, expectation: Expectation) -> None:
        self._reader, self._places, self._expectation = Reader(standard), places, expectation
        self.faults: dict[str, str] = {}
        self.sketches: list[Array] = []
        self.smoothness: list[float] = []

    def measure(self, images: Mapping[str, ImageSource], path: Path, n_jobs: int) -> Array:
        """A row for each usable image, in a file at `path`."""
        usable = self._usable(images, n_jobs)
        if not (first := list(islice(usable, _ENOUGH_FOR_A_MEAN))):
            raise InputError(f"No control's image is usable: {next(iter(self.faults.values()))}.")
        wide = np.array([image.ratios[self._places.layers["wide"]] for image in first])
        self.measurer = Measurer(self._places, self._expectation, LevelReference.of(wide))
        require_space(path.parent, 4 * len(images) * len(self.measurer))
        with path.open("wb") as file:
            for image in chain(first, usable):
                file.write(self.measurer(image).data)
        return np.memmap(path, np.float32, "r").reshape(-1, len(self.measurer))

    def _usable(self, images: Mapping[str, ImageSource], n_jobs: int) -> Iterator[Unscaled]:
        def attempt(source: ImageSource) -> tuple[Unscaled, Array, float] | str:
            try:
                reading = self._reader(source)
                image = Unscaled.of(reading, self._places)
            except UnusableImageError as error:
                return str(error)
            return image, reading.sketch, reading.smoothness

        results = thread_map(attempt, track(images.values(), "measuring controls"), n_jobs)
        for person, result in zip(images, results, strict=True):
            if isinstance(result, str):
                self.faults[person] = result
                continue
            image, sketch, smoothness = result
            self.sketches.append(sketch)
            self.smoothness.append(smoothness)
            yield image
