"""From the places that pass the threshold to findings with an outline and a name.

A wide search says that something lies within its reach, and spills over healthy tissue. So the
outline is drawn on the finest map, and never across the midline.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from nibabel.affines import apply_affine

from neurofoci.cohort.cells import Cells
from neurofoci.deviations.assessing.verdict import Deviation
from neurofoci.deviations.expectations import SIGNS
from neurofoci.deviations.measuring.places import Places
from neurofoci.deviations.measuring.reading import Reading
from neurofoci.deviations.norms.calibration import Calibration
from neurofoci.deviations.norms.searches import Profile, Search
from neurofoci.findings import Direction, locate
from neurofoci.imaging.atlas import Atlas
from neurofoci.imaging.clusters import Cluster, find_clusters
from neurofoci.imaging.grid import Array, unmask

_EDGE_Z = 1.64
_EDGE_SHARE, _EDGE_REACH_MM = 0.4, 16.0  # of the largest change within this reach
_EVEN_SHARE = 0.5  # of a region's change, that its part outside any outline must have too
_LEAST_SHARE, _SMALL_MM3 = 0.1, 2000  # a small finding beside one ten times its size is a splinter
_MOST_REGIONS, _LEAST_REGION_SHARE = 6, 0.03


@dataclass(frozen=True, eq=False)
class Outlined:
    """A finding with its voxels, and the best score of all searches and of the asymmetries."""

    finding: Deviation
    voxels: Array
    score: float
    asymmetry_score: float


class Outliner:
    """`z` is that of the fine cells, with 0 for no data."""

    def __init__(self, places: Places, reading: Reading, profile: Profile, z: Array) -> None:
        self._places, self._profile, self._z = places, profile, z
        self._fine = places.layers["fine"]
        is_known = True if reading.is_known is None else reading.is_known
        self._is_shown = places.preparation.analysed & is_known
        self._values = reading.values

    def findings(
        self, scores: dict[Search, Array], calibration: Calibration, atlas: Atlas, source: str
    ) -> list[Outlined]:
        """`scores` has those of each search's places, with -inf below the threshold."""
        found = []
        for direction in SIGNS:
            passed = {search: s for search, s in scores.items() if search.direction == direction}
            if passed:
                found += self._in_direction(direction, passed, calibration, atlas, source)
        return sorted(found, key=lambda outlined: -outlined.score)

    def _in_direction(
        self,
        direction: Direction,
        scores: dict[Search, Array],
        calibration: Calibration,
        atlas: Atlas,
        source: str,
    ) -> list[Outlined]:
        sign, brain = SIGNS[direction], self._places.preparation.brain
        on_voxels = {search: self._on_voxels(search, s) for search, s in scores.items()}
        best = np.max(list(on_voxels.values()), axis=0)
        mask = self._with_regions(self._outline_of_cells(sign, scores), sign, scores)
        mask &= self._is_shown
        if not mask[best == best.max()].any():  # the clearest place is always a finding
            mask |= best == best.max()
        heights = unmask(np.maximum(sign * self._voxel_z, 0), brain)
        found: list[Outlined] = []
        for cluster in find_clusters(unmask(mask, brain), heights, self._places.preparation.grid):
            voxels = self._positions(cluster)
            by_kind = {False: -np.inf, True: -np.inf}
            for search, voxel_scores in on_voxels.items():
                kind = search.is_asymmetry
                by_kind[kind] = max(by_kind[kind], float(voxel_scores[voxels].max()))
            score = max(by_kind.values())
            is_clearest = all(score > larger.score for larger in found) and score == best.max()
            if score == -np.inf or (not is_clearest and _is_splinter(cluster, found)):
                continue
            located = locate(cluster, atlas, source, direction)
            finding = Deviation(
                **vars(replace(located, volume_mm3=round(located.volume_mm3, 1))),
                percent=self._percent(voxels),
                z=round(sign * cluster.peak_value, 2),
                p_fwe=round(float(calibration.p_values(np.array(score))), 6),
                by_asymmetry=by_kind[False] == -np.inf,
                regions=self._main_regions(voxels),
            )
            found.append(Outlined(finding, voxels, score, by_kind[True]))
        return found

    def _cells(self, search: Search) -> Cells | None:
        return {"fine": self._places.fine, "wide": self._places.wide}.get(search.layer)

    def _on_voxels(self, search: Search, scores: Array) -> Array:
        if cells := self._cells(search):
            return scores[cells.of_voxel]
        painted = np.full(len(self._values), -np.inf)
        for number in np.flatnonzero(np.isfinite(scores)).tolist():
            painted[self._places.voxels_of(search.layer, number)] = scores[number]
        return painted

    def _outline_of_cells(self, sign: int, scores: dict[Search, Array]) -> Array:
        """Near a cell that passed: the voxels that are unusual, and not just a spill."""
        fine, is_near = self._places.fine, np.zeros(len(self._values), bool)
        for search, cell_scores in scores.items():
            if cells := self._cells(search):
                nearby = _highest_on_side(cells, np.isfinite(cell_scores).astype(np.uint8), 0)
                is_near |= nearby[cells.of_voxel] > 0
        if not is_near.any():
            return is_near
        differences = self._profile.observed - self._profile.expected
        changes = differences if self._places.preparation.is_signed else self._profile.change
        change = np.nan_to_num(sign * changes[self._fine])
        largest = _highest_on_side(fine, change * (sign * self._z > _EDGE_Z), _EDGE_REACH_MM)
        is_large = fine.on_voxels(change - _EDGE_SHARE * largest) >= 0
        return self._bridged(is_near & is_large & (sign * self._voxel_z > _EDGE_Z))

    def _bridged(self, mask: Array) -> Array:
        """A voxel in the plane x = 0 belongs to it if both of its neighbours do."""
        brain, sides = self._places.preparation.brain, self._places.preparation.grid.sides
        volume = unmask(mask, brain)
        for plane in np.flatnonzero(sides[1:-1] == 0) + 1:
            volume[plane] = volume[plane - 1] & volume[plane + 1]
        return volume[brain]

    def _with_regions(self, outline: Array, sign: int, scores: dict[Search, Array]) -> Array:
        """A region that passed belongs to it as a whole, unless the outline explains its change."""
        mask = outline.copy()
        for search, region_scores in scores.items():
            if self._cells(search):
                continue
            for number in np.flatnonzero(np.isfinite(region_scores)).tolist():
                voxels = self._places.voxels_of(search.layer, number)
                rest = voxels[~outline[voxels]]
                changes = [sign * self._change(part) for part in (rest, voxels)]
                if len(rest) == len(voxels) or changes[0] >= _EVEN_SHARE * changes[1]:
                    mask[self._changed_parts(voxels, sign, _EVEN_SHARE * changes[1])] = True
        return mask

    def _changed_parts(self, voxels: Array, sign: int, least: float) -> Array:
        """A target may hold several regions, and not all of them need have changed."""
        labels = self._places.labels[voxels]
        parts = (voxels[labels == label] for label in np.unique(labels))
        changed = [part for part in parts if sign * self._change(part) >= least]
        return np.concatenate(changed) if changed else voxels

    @cached_property
    def _voxel_z(self) -> Array:
        return self._places.fine.on_voxels(self._z)

    @cached_property
    def _expected(self) -> Array:
        """For each voxel: the typical image, with the smooth effect of this person's covariates."""
        expected = self._profile.expected[self._fine]
        return self._places.voxel_weights * self._places.fine.on_voxels(expected)

    def _change(self, voxels: Array) -> float:
        """Unsmoothed, as a share of the expected values; or for a signed map, in its own units."""
        voxels = voxels[self._is_shown[voxels]]
        expected = self._expected[voxels].sum()
        whole = len(voxels) if self._places.preparation.is_signed else expected
        return float((self._values[voxels].sum() / self._profile.divisor - expected) / (whole or 1))

    def _percent(self, voxels: Array) -> float | None:
        return None if self._places.preparation.is_signed else round(100 * self._change(voxels), 1)

    def _positions(self, cluster: Cluster) -> Array:
        """Of its voxels, among those of the brain."""
        grid = self._places.preparation.grid
        indices = np.rint(apply_affine(np.linalg.inv(grid.affine), cluster.coordinates_mm))
        flat = np.ravel_multi_index(tuple(indices.astype(int).T), grid.shape)
        return np.searchsorted(self._flat_brain, flat)

    @cached_property
    def _flat_brain(self) -> Array:
        return np.flatnonzero(self._places.preparation.brain)

    def _main_regions(self, voxels: Array) -> list[str]:
        labels = self._places.labels[voxels]
        counts = Counter(labels[labels > 0].tolist()).most_common(_MOST_REGIONS)
        least = _LEAST_REGION_SHARE * len(voxels)
        return [self._places.region_names[label - 1] for label, n in counts if n >= least]


def _highest_on_side(cells: Cells, values: Array, reach_mm: float) -> Array:
    """Of values that are not negative: the highest near each cell, within its own hemisphere."""
    left, right = (cells.highest_nearby(values * (cells.sides == s), reach_mm) for s in (-1, 1))
    return np.where(cells.sides < 0, left, right)


def _is_splinter(cluster: Cluster, larger: list[Outlined]) -> bool:
    if cluster.volume_mm3 >= _SMALL_MM3:
        return False
    beside = [other.finding for other in larger if other.finding.side != _opposite(cluster.side)]
    return any(cluster.volume_mm3 < _LEAST_SHARE * other.volume_mm3 for other in beside)


def _opposite(side: str) -> str | None:
    return {"left": "right", "right": "left"}.get(side)
