"""Cohorts of template-space images with a planted deficit, age, sex and site effects."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd

from neurofoci.imaging.atlas import default_structures, load_atlas
from neurofoci.imaging.grid import Array, Grid, unmask
from neurofoci.imaging.resampling import resample
from neurofoci.imaging.smoothing import smooth
from neurofoci.imaging.template import template_grid, template_mask, template_on

Modality = Literal["GM", "T1w", "pet", "CBF"]


@dataclass(frozen=True)
class Region:
    """A ball in template space. The deficit covers the grey matter in it."""

    name: str
    centre_mm: tuple[float, float, float]
    radius_mm: float


MEDIAL_TEMPORAL = (
    Region("left hippocampus", (-26, -16, -18), 13),
    Region("right hippocampus", (26, -16, -18), 10),
)
POSTERIOR = (
    Region("posterior cingulate", (0, -52, 30), 14),
    Region("left parietal", (-42, -62, 42), 13),
)
# Alzheimer's disease lowers the uptake of FDG in most of the cerebrum. These are rough shares of
# its deepest loss, by structure, or else by tissue. The cerebellum and brainstem are spared.
_FDG_LOSSES = {
    1.0: ("angular gyrus",),
    0.75: ("middle temporal gyrus", "inferior temporal gyrus", "supramarginal gyrus"),
    0.6: ("posterior cingulate gyrus", "precuneus", "superior parietal lobule"),
    0.2: ("precentral gyrus", "postcentral gyrus", "supplementary motor cortex", "thalamus"),
    0.05: ("calcarine cortex", "lingual gyrus", "putamen", "pallidum", "internal capsule"),
}
_OTHER_CORTEX_LOSS, _OTHER_TISSUE_LOSS, _FDG_PEAK, _PET_FWHM_MM = 0.45, 0.3, 1.5, 8.0
FDG_AGE_GAP_YEARS = 9  # by which patients are older than a clinic's controls
# The share of the full deficit in each group of Janousova et al. (2011).
PAPER_SEVERITY = {"AD": 1.0, "pMCI": 0.8, "sMCI": 0.35, "CN": 0.0}

MODALITIES: tuple[Modality, ...] = get_args(Modality)
_N_MODES = 12
_LOCAL_SD, _LOCAL_FWHM_MM = 0.10, 6.0
_MODE_SD, _MODE_FWHM_MM = 0.015, 24.0
_LOSS_PER_YEAR, _SEX_SD, _SITE_SD = 0.005, 0.03, 0.03
_SEVERITY_SD = 0.25
_BEST_SCORE, _SCORE_LOSS, _SCORE_SD = 29, 8, 1.5  # much like the MMSE
_PROGRESS_PER_YEAR, _RESCAN_SD = 0.1, 0.02  # the first as a share of a person's deficit


@dataclass(frozen=True, eq=False)
class SimulatedCohort:
    """People and their images, which are made on demand.

    Attributes
    ----------
    people : `participant_id`, `group`, `age`, `sex`, `site` and `score`, a row per person.
    brain : where the images are not zero.
    planted : the mask of each region, by name.
    """

    people: pd.DataFrame
    modality: Modality
    grid: Grid
    brain: Array
    planted: dict[str, Array]
    _seed: int
    _anatomy: Array
    _patterns: Array
    _loadings: Array
    _gains: Array

    @property
    def truth(self) -> Array:
        """All planted voxels."""
        return np.any([np.zeros_like(self.brain), *self.planted.values()], axis=0)

    def image(self, row: int, years: float = 0) -> Array:
        """The float32 image of the person in `row` of `people`, at first or `years` later."""
        rng = np.random.default_rng([self._seed, 2, MODALITIES.index(self.modality), row])
        local = _field(rng, self.brain, self.grid, _LOCAL_FWHM_MM)
        change = self._loadings[row] @ self._patterns + _LOCAL_SD * local
        if years:
            rates = np.array([_PROGRESS_PER_YEAR * self._loadings[row, 0], -_LOSS_PER_YEAR])
            change += years * rates @ self._patterns[:2]
            change += _RESCAN_SD * _field(rng, self.brain, self.grid, _LOCAL_FWHM_MM)
        return unmask(self._gains[row] * self._anatomy * np.exp(change), self.brain)

    def images(self) -> Iterator[Array]:
        return map(self.image, range(len(self.people)))

    def with_loss(self, row: int, loss: Array) -> "SimulatedCohort":
        """One person alone loses this volume, in log units. It is `planted` under their name."""
        is_affected = np.arange(len(self.people)) == row
        truth = self.brain & (loss > loss.max() / 4)
        return replace(
            self,
            planted=self.planted | {self.people["participant_id"][row]: truth},
            _patterns=np.vstack([self._patterns, -loss[self.brain]], dtype=np.float32),
            _loadings=np.column_stack([self._loadings, is_affected]),
        )


def simulate_cohort(
    sizes: Mapping[str, int],
    modality: Modality = "GM",
    *,
    voxel_mm: float = 4.0,
    regions: Sequence[Region] | None = None,
    deficit: float = 0.2,
    severity: Mapping[str, float] | None = None,
    mean_age: Mapping[str, float] | None = None,
    age_gap: float = 0.0,
    n_sites: int = 2,
    gain: float = 1.0,
    seed: int = 0,
) -> SimulatedCohort:
    """Simulate groups of the given sizes. One seed gives the same people in every modality.

    People differ by smooth local noise (10%) and by a dozen brain-wide patterns. T1w and PET
    images also have an arbitrary gain each, like scanner units or a dose.

    Parameters
    ----------
    regions : where the deficit is; by default medial temporal, or posterior for CBF. PET has
        the wide loss of Alzheimer's disease, which at its deepest is 1.5 times the deficit.
    deficit : the loss of signal there at severity 1, in log units (0.2 is 18%). 0 plants nothing.
    severity : each group's mean share of the deficit; people vary around it. By default the
        paper's groups have `PAPER_SEVERITY`; otherwise it falls evenly from the first group
        (1) to the last (0).
    mean_age : each group's mean age; 70 where not given. The standard deviation is 7 years.
    age_gap : the years by which a group's mean age is higher at severity 1.
    gain : of every image, as from another scanner.
    """
    rng = np.random.default_rng([seed, 0])
    severity = severity or _default_severity(list(sizes))
    ages = {group: (mean_age or {}).get(group, 70) + age_gap * severity[group] for group in sizes}
    people = _people(rng, sizes, ages, n_sites)
    burden = people["group"].map(severity).to_numpy(float)
    burden = burden + _SEVERITY_SD * rng.standard_normal(len(people))
    scores = rng.normal(_BEST_SCORE - _SCORE_LOSS * burden, _SCORE_SD)
    people["score"] = scores.round().clip(0, 30).astype(int)

    grid = template_grid(voxel_mm)
    brain, grey = template_mask(grid), template_on(grid, "gm")
    if regions is None and modality == "pet":
        loss = _FDG_PEAK * fdg_loss(grid) * brain
        planted = {"most of the cerebrum": loss > _FDG_PEAK / 10}
    else:
        usual = POSTERIOR if modality == "CBF" else MEDIAL_TEMPORAL
        balls = usual if regions is None else regions
        planted = {region.name: _ball(region, brain & (grey > 0.3), grid) for region in balls}
        loss = np.any([np.zeros_like(brain), *planted.values()], axis=0)

    rng = np.random.default_rng([seed, 1, MODALITIES.index(modality)])
    fields = [_field(rng, brain, grid, _MODE_FWHM_MM) for _ in range(2 + n_sites + _N_MODES)]
    patterns = np.array([loss[brain], grey[brain] * (1 + 0.5 * fields[0]), *fields[1:]])
    loadings = np.column_stack(
        [
            -deficit * burden,
            -_LOSS_PER_YEAR * (people["age"] - 70),
            _SEX_SD * (people["sex"] == "M"),
            *(_SITE_SD * (people["site"] == f"site{site + 1}") for site in range(n_sites)),
            _MODE_SD * rng.standard_normal((len(people), _N_MODES)),
        ]
    )
    has_units = modality in ("GM", "CBF")
    gains = np.ones(len(people)) if has_units else rng.lognormal(6, 0.3, len(people))
    arrays = (_anatomy(modality, grid)[brain], patterns, loadings, gain * gains)
    single: Any = [array.astype(np.float32) for array in arrays]
    return SimulatedCohort(people, modality, grid, brain, planted, seed, *single)


def _people(
    rng: np.random.Generator, sizes: Mapping[str, int], mean_age: Mapping[str, float], n_sites: int
) -> pd.DataFrame:
    groups = [group for group, size in sizes.items() for _ in range(size)]
    return pd.DataFrame(
        {
            "participant_id": [f"sub-{row + 1:03}" for row in range(len(groups))],
            "group": groups,
            "age": rng.normal([mean_age[group] for group in groups], 7).round(1),
            "sex": rng.choice(["F", "M"], len(groups)),
            "site": [f"site{site + 1}" for site in rng.integers(n_sites, size=len(groups))],
        }
    )


def fdg_loss(grid: Grid) -> Array:
    """From 0 to about 1."""
    structures = default_structures()
    shares = pd.Series(_OTHER_TISSUE_LOSS, structures.index)
    shares[structures["tissue"] == "cortex"] = _OTHER_CORTEX_LOSS
    for share, names in _FDG_LOSSES.items():
        shares[structures["name"].isin(names)] = share
    is_spared = structures["lobe"].isin(["cerebellum", "brainstem"]) | (
        structures["tissue"] == "fluid"
    )
    shares[is_spared] = 0
    labels = resample(load_atlas().labels, grid, order=0).astype(int)
    painted = shares.reindex(range(shares.index.max() + 1), fill_value=0).to_numpy()[labels]
    return smooth(painted, grid, _PET_FWHM_MM) / np.maximum(
        smooth(labels > 0, grid, _PET_FWHM_MM), 0.1
    )


def _default_severity(groups: list[str]) -> Mapping[str, float]:
    if set(groups) <= set(PAPER_SEVERITY):
        return PAPER_SEVERITY
    return dict(zip(groups, np.linspace(1, 0, len(groups)), strict=True))


def _anatomy(modality: Modality, grid: Grid) -> Array:
    if modality == "T1w":
        return template_on(grid, "t1")
    grey = template_on(grid, "gm")
    if modality == "GM":
        return 0.01 + 0.8 * grey
    uptake = smooth(grey + 0.25 * template_on(grid, "wm"), grid, 6.0)
    return 60 * uptake if modality == "CBF" else uptake  # in mL / 100 g / min


def _ball(region: Region, tissue: Array, grid: Grid) -> Array:
    distance_mm = np.linalg.norm(grid.coordinates_mm(tissue) - region.centre_mm, axis=1)
    return unmask(distance_mm <= region.radius_mm, tissue)


def _field(rng: np.random.Generator, brain: Array, grid: Grid, fwhm_mm: float) -> Array:
    """Smooth noise of unit variance in the brain's voxels."""
    values = smooth(rng.standard_normal(grid.shape, np.float32), grid, fwhm_mm)[brain]
    return values / values.std()
