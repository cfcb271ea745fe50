"""What the files of a regions analysis hold, as records. docs/outputs.md says what each means."""

from dataclasses import dataclass
from typing import Any

from neurofoci import migrations
from neurofoci.cohort.sample import OtherColumn
from neurofoci.records import from_json
from neurofoci.regions.evaluation.metrics import Measures
from neurofoci.regions.evaluation.subgroups import GroupErrors, NumericErrors
from neurofoci.regions.question import Question
from neurofoci.regions.summaries import KindSummary, MaskSummary, Nuisance
from neurofoci.tables import read_json


@dataclass(frozen=True)
class UsedSettings:
    version: str
    procedure: str
    covariates: list[str]
    cv_groups: str | None
    fwhm_mm: float
    alpha: float
    random_seed: int
    analysis_mask: str | None
    atlas: str | None
    change: tuple[str, str] | None
    per_year: bool
    label: str | None


@dataclass(frozen=True)
class TriedSet:
    """A set of voxels that the predictor tried, with the main `measure` of that set alone."""

    n_voxels: int
    weight: float
    measure: float
    fwhm_mm: float | None = None
    pi: float | None = None


@dataclass(frozen=True)
class SiteMeasures(Measures):
    n_people: int


@dataclass(frozen=True)
class CompactMeasures(Measures):
    max_voxels: int


@dataclass(frozen=True)
class StoredMetrics:
    """metrics.json. What an earlier release did not record is None, or empty.

    Attributes
    ----------
    method_version : see `migrations.regions_metrics`.
    threshold : λ.
    group_errors, numeric_errors : whichever fits the question holds `errors_by`.
    """

    question: Question
    measures: Measures
    method_version: int
    settings: UsedSettings
    modality: str
    space: str
    modulated: bool | None
    kinds: list[KindSummary]
    mask: MaskSummary
    min_registration_quality: float
    excluded: dict[str, str]
    nuisance: Nuisance
    spline_knots: dict[str, int]
    winsorised: list[str]
    notes: list[str]
    other_columns: list[OtherColumn]
    n_stable_voxels: int
    n_core_voxels: int | None
    threshold: float
    pi: float
    n_resamples: int
    n_null_maps: int | None
    n_patterns: int | None
    smoothings_mm: list[float]
    n_voxels: int
    grid: list[TriedSet]
    n_folds: int
    is_mean_of_sites: bool
    by_site: dict[str, SiteMeasures]
    compact: CompactMeasures | None
    covariates_alone: Measures | None
    group_errors: dict[str, list[GroupErrors]]
    numeric_errors: dict[str, list[NumericErrors]]
    p_value: float | None
    n_permutations: int
    permutation_scores: list[float]


@dataclass(frozen=True)
class StoredCluster:
    """A row of clusters.tsv."""

    cluster: int
    n_voxels: int
    volume_mm3: float
    peak_x: float
    peak_y: float
    peak_z: float
    peak_r: float
    side: str
    direction: str
    region: str
    peak_region: str
    modality: str
    other_regions: str | None
    n_core_voxels: int | None
    further_peaks: str | None = None
    p_fwe: float | None = None
    scale_mm: float | None = None
    effect_size: float | None = None
    effect_size_low: float | None = None
    effect_size_high: float | None = None

    @property
    def peak_mm(self) -> tuple[float, float, float]:
        return self.peak_x, self.peak_y, self.peak_z

    @property
    def is_lower(self) -> bool:
        """In the patients, or with a higher outcome."""
        return self.direction.startswith(("lower", "falls"))


@dataclass(frozen=True)
class RegionEffect:
    """A row of region_statistics.tsv."""

    region: str
    modality: str
    effect_size: float | None
    effect_size_low: float | None
    effect_size_high: float | None
    p_fwe: float


def main_measure(question: Question) -> str:
    return "balanced_accuracy" if question.has_groups else "r"


def chance_level(question: Question) -> float:
    """Of the `main_measure`."""
    return 0.5 if question.has_groups else 0.0


def read_metrics(path: str) -> StoredMetrics:
    content = migrations.regions_metrics(read_json(path))
    question = _question(content)
    errors = content["errors_by"]
    regrouped = {
        "question": vars(question),
        "measures": _as_measures(content),
        "threshold": content["lambda"],
        "grid": [tried | {"measure": tried[main_measure(question)]} for tried in content["grid"]],
        "by_site": {site: _as_measures(within) for site, within in content["by_site"].items()},
        "compact": _as_measures(content["compact"]),
        "covariates_alone": _as_measures(content["covariates_alone"]),
        "group_errors": errors if question.has_groups else {},
        "numeric_errors": {} if question.has_groups else errors,
    }
    return from_json(StoredMetrics, content | regrouped, path)


def _question(content: dict[str, Any]) -> Question:
    if "outcome" in content:
        return Question(outcome=content["outcome"], n_people=content["n_people"])
    patients, sizes = content["patients"], content["group_sizes"]
    return Question(patients, content["reference"], "", sum(sizes.values()), sizes[patients])


def _as_measures(content: dict[str, Any] | None) -> dict[str, Any] | None:
    """The file has each measure beside its other entries; a record has them in `values`."""
    if content is None:
        return None
    return content | {"values": {name: content[name] for name in content["intervals"]}}
