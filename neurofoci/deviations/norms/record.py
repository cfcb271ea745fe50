"""The norms of one kind of map, and their file. It has means and spreads, and no one's image."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import msgspec
import numpy as np

from neurofoci.archives import checked_array, open_archive, write_archive
from neurofoci.cohort.covariates.encoding import Encoding
from neurofoci.cohort.images.inspection import SKETCH_BITS
from neurofoci.cohort.images.standard import ImageStandard
from neurofoci.cohort.images.standard_file import restored_standard, stored_standard
from neurofoci.cohort.provenance import Provenance
from neurofoci.deviations.expectations import Asked, Expectation
from neurofoci.deviations.measuring.level import LevelReference
from neurofoci.deviations.measuring.measurer import Measurer
from neurofoci.deviations.measuring.places import Places
from neurofoci.deviations.norms.ageing import SpreadByAge
from neurofoci.deviations.norms.experience import Experience
from neurofoci.deviations.norms.fitting import NormativeModel
from neurofoci.deviations.norms.regression import Design, Regression
from neurofoci.deviations.norms.searches import SEARCHES
from neurofoci.deviations.norms.summary import NormsSummary
from neurofoci.errors import check_format
from neurofoci.imaging.grid import Array
from neurofoci.records import to_json
from neurofoci.tracers import UNNAMED, usual_name

FORMAT, FORMAT_VERSION = "neurofoci norms file", 1
_ADVICE = "Give a group/*_norms.npz file from a run with --controls."


@dataclass(frozen=True)
class Description:
    """How the norms were made. `direction` and `alpha` are the defaults for using them."""

    controls: str
    direction: Asked
    alpha: float
    reference_region: str | None
    atlas: str
    provenance: Provenance
    version: str


@dataclass(frozen=True, eq=False)
class Norms:
    """`sketches` tell the controls again, in the order of the model's `surprises`."""

    description: Description
    standard: ImageStandard
    measurer: Measurer
    model: NormativeModel
    experience: Experience
    sketches: Array

    @property
    def n_controls(self) -> int:
        return len(self.sketches)

    @property
    def encoding(self) -> Encoding:
        return self.model.design.encoding

    @cached_property
    def summary(self) -> NormsSummary:
        curves, tracer = self.encoding.curves, usual_name(self.standard.tracer)
        constant = [name for name, levels in self.encoding.levels.items() if len(levels.names) == 1]
        return NormsSummary(
            controls=self.description.controls,
            covariates=tuple(name for name in self.encoding.order if name not in constant),
            ranges={name: curve.span for name, curve in curves.items() if curve.span},
            tracer=None if tracer == UNNAMED else tracer,
            scaling=self.measurer.expectation.scaling,
            reference_region=self.description.reference_region,
            widths_mm=self.measurer.places.widths_mm,
            atlas=self.description.atlas,
            targets=self.measurer.expectation.targets,
            version=self.description.version,
        )


@dataclass(frozen=True)
class _Stored:
    description: Description
    expectation: Expectation
    widths_mm: tuple[float, ...]
    region_names: tuple[str, ...]
    target_names: tuple[str, ...]
    encoding: Encoding
    fallbacks: dict[str, str]
    spread_by_age: SpreadByAge
    experience: Experience


def save_norms(norms: Norms, path: str | Path) -> None:
    measurer, places, model = norms.measurer, norms.measurer.places, norms.model
    standard, arrays = stored_standard(norms.standard)
    stored = _Stored(
        description=norms.description,
        expectation=measurer.expectation,
        widths_mm=places.widths_mm,
        region_names=places.region_names,
        target_names=places.target_names,
        encoding=model.design.encoding,
        fallbacks=model.design.fallbacks,
        spread_by_age=model.spread_by_age,
        experience=norms.experience,
    )
    arrays |= {
        "labels": places.labels.astype(np.min_scalar_type(len(places.region_names))),
        "is_tissue": places.is_tissue,
        "in_target": places.in_target,
        "is_measured": places.is_measured,
        "level_centre": measurer.level_reference.centre,
        "level_spread": measurer.level_reference.spread,
        "to_terms": model.design.to_terms,
        "coefficients": model.regression.coefficients,
        "squares": np.nan_to_num(model.regression.squares, posinf=0),
        "surprises": model.surprises,
        "sketches": norms.sketches,
    }
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "standard": standard}
    write_archive(path, header | to_json(stored), arrays)


def load_norms(path: str | Path) -> Norms:
    with open_archive(path, FORMAT, _ADVICE) as (content, arrays):
        check_format(path, content["format_version"], FORMAT_VERSION)
        stored = msgspec.convert(content, _Stored)
        standard = restored_standard(content["standard"], arrays)
        measurer = _measurer(stored, standard, arrays)
        n_controls = len(arrays["sketches"])
        sketches = checked_array(arrays, "sketches", n_controls, SKETCH_BITS // 8).astype(np.uint8)
        model = _model(stored, arrays, n_controls, len(measurer))
        return Norms(stored.description, standard, measurer, model, stored.experience, sketches)


def shared_norms(path: Path) -> Norms:
    """As `load_norms`, but a file that has not changed is read only once."""
    if not path.is_file():
        return load_norms(path)  # for its message
    status = path.stat()
    return _loaded(path, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(maxsize=4)
def _loaded(path: Path, stamp: tuple[int, ...]) -> Norms:
    return load_norms(path)


def _measurer(stored: _Stored, standard: ImageStandard, arrays: dict[str, Array]) -> Measurer:
    n_voxels = len(standard.preparation.typical)
    places = Places(
        standard.preparation,
        stored.widths_mm,
        checked_array(arrays, "labels", n_voxels).astype(np.int32),
        stored.region_names,
        checked_array(arrays, "is_tissue", len(stored.region_names)).astype(bool),
        stored.target_names,
        checked_array(arrays, "in_target", len(stored.target_names), n_voxels).astype(bool),
        checked_array(arrays, "is_measured", n_voxels).astype(bool),
    )
    if not 0 <= places.labels.min() <= places.labels.max() <= len(stored.region_names):
        raise ValueError("its array labels is damaged")
    centre = checked_array(arrays, "level_centre", len(places.wide))
    spread = checked_array(arrays, "level_spread", len(places.wide))
    return Measurer(places, stored.expectation, LevelReference(centre, spread))


def _model(
    stored: _Stored, arrays: dict[str, Array], n_controls: int, n_measures: int
) -> NormativeModel:
    n_terms = len(arrays["coefficients"])
    to_terms = checked_array(arrays, "to_terms", 1 + stored.encoding.n_columns, n_terms)
    squares = checked_array(arrays, "squares", n_measures)
    regression = Regression(
        n_controls,
        checked_array(arrays, "coefficients", n_terms, n_measures),
        np.where(squares > 0, squares, np.float32(np.inf)),
    )
    return NormativeModel(
        Design(stored.encoding, stored.fallbacks, to_terms),
        regression,
        stored.spread_by_age,
        checked_array(arrays, "surprises", n_controls, len(SEARCHES)),
    )
