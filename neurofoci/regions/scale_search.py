"""The searches at one smoothing: as the images are, and without their brain-wide patterns."""

import numpy as np
from scipy import linalg, ndimage

from neurofoci.imaging.grid import Array, unmask
from neurofoci.parallel import thread_map
from neurofoci.regions.design import Design, Stream
from neurofoci.regions.equalising import sample_of, unmixed
from neurofoci.regions.matrix import Index, Matrix, block_slices, inverse_root, unit_rows
from neurofoci.regions.scales import Cells, VoxelSpace
from neurofoci.regions.searches import Search, draw_halves

# These were chosen on losses planted in real grey-matter maps.
_PEOPLE_PER_PATTERN, _MOST_PATTERNS = 16, 8
_CHANCE_Z = 3.3  # a pattern that follows the outcome more than this may be the effect itself
_PLAIN_Z = 1.0  # a corrected statistic counts only where the plain one agrees by this much
_OWN_SHARE = 0.55  # of a wide effect, which must remain without the voxels found at finer scales
_PEAK_SHARE = 0.6  # of the highest statistic within half the smoothing's width: where a blur ends
_PATTERN_VOXELS = 4000
_PLACES_AT_ONCE = 512  # with 1,000 responses, their correlations stay in the processor's cache


class Setting:
    """What all smoothings share: the responses, the brain-wide patterns and the half-samples."""

    def __init__(self, people: Matrix, design: Design, n_maps: int, seed: int) -> None:
        rng = Stream.NULL_MAPS.generator(seed)
        outcomes = [design.outcome, *(design.permuted_outcome(rng) for _ in range(n_maps))]
        values = design.fit.residuals(np.array([one.values for one in outcomes], float))
        self.responses = unit_rows(values).astype(np.float32)
        self.freedom, self.basis = people.n_people - design.fit.rank, design.fit.basis
        self.patterns = _patterns(people, min(self.freedom // _PEOPLE_PER_PATTERN, _MOST_PATTERNS))
        self.imbalance = self.responses @ self.patterns
        left = 1 - np.square(self.imbalance).sum(axis=1)
        self.stretches = inverse_root(left, np.ones_like(left))  # to unit norm, without patterns
        self.halves = draw_halves(design, seed)

    def searches(self) -> list[Search]:
        """The plain search, and the corrected one if there are patterns."""
        n_patterns, ones = self.patterns.shape[1], np.ones(len(self.responses), np.float32)
        found = [Search(self.responses, ones * self.freedom**0.5, self.halves, 0 * ones)]
        if n_patterns:
            by_chance = np.abs(self.imbalance).max(axis=1) * self.freedom**0.5 < _CHANCE_Z
            responses = unit_rows(self.responses - self.imbalance @ self.patterns.T)
            gains = ones * by_chance * (self.freedom - n_patterns) ** 0.5
            found.append(Search(responses, gains, self.halves, 0 * ones))
        return found


def _patterns(people: Matrix, number: int) -> Array:
    """The first principal components over people, as columns. The outcome plays no part."""
    n = people.n_people
    if not number:
        return np.empty((n, 0), np.float32)
    gram = np.zeros((n, n), np.float32)
    for block in people.map(unit_rows, sample_of(people, _PATTERN_VOXELS)):
        gram += block.T @ block
    return linalg.eigh(gram, subset_by_index=(n - number, n - 1))[1]


class Scale:
    """One smoothing. Its places are the voxels, or else `cells`.

    After `search`, `statistics` and `effects` have a row per search for the real response: signed
    standard errors, and the effect in the images' units.
    """

    def __init__(
        self,
        places: Matrix,
        setting: Setting,
        fwhm_mm: float,
        cells: Cells | None = None,
        space: VoxelSpace | None = None,
    ) -> None:
        self.places, self.setting, self.fwhm_mm, self.cells = places, setting, fwhm_mm, cells
        self.further_mm = space.further_mm(fwhm_mm) if space else 0.0
        self.searches = setting.searches()
        shape = len(self.searches), places.n_voxels
        self.statistics, self.effects, self.spreads = (np.ones(shape, np.float32) for _ in range(3))
        self._variances = self._local_variances(space) if space else None

    def versions(self, block: Array) -> list[tuple[Array, Array]]:
        """For each search, the block at unit norm and the norms that it had."""
        patterns = self.setting.patterns
        blocks = [block, block - block @ patterns @ patterns.T][: len(self.searches)]
        squares = [np.vecdot(one, one) for one in blocks]
        return [
            (one * inverse_root(own, squares[0])[:, None], np.sqrt(own))
            for one, own in zip(blocks, squares, strict=True)
        ]

    def _local_variances(self, space: VoxelSpace) -> tuple[Array, list[Array]]:
        """Each place's region, and for each search everyone's variance in each region.

        Equal variances in fine detail need not be equal at a wide smoothing, where one group may
        have a wider range of gains. So each response is also judged by the variance that it has.
        """
        assert self.cells
        regions = Cells(self.cells.occupied, self.cells.grid, np.full(3, 2))
        setting, shape = self.setting, (len(regions.sizes), self.places.n_people)
        sums = [np.zeros(shape, np.float32) for _ in self.searches]
        for index in self.places.blocks():
            for total, (block, _) in zip(
                sums, self.versions(self.places.voxels(index)), strict=True
            ):
                regions.add(total, np.square(block), index)
        bases = setting.basis, np.hstack([setting.basis, setting.patterns])
        variances = [
            unmixed(
                regions.smoothed(total, 2 * self.fwhm_mm) * (len(basis) - basis.shape[1]), basis
            )
            for total, basis in zip(sums, bases, strict=False)
        ]
        return regions.of_voxel, variances

    def search(self, n_jobs: int, pool: tuple[Cells, Array] | None = None) -> None:
        """One pass over the places. On the way, they are added to the sums of `pool`."""
        indices = block_slices(self.places.n_voxels, self.places.n_people, _PLACES_AT_ONCE)
        measured = thread_map(self._measure, indices, n_jobs)
        for index, (block, parts) in zip(indices, measured, strict=True):
            if pool:
                pool[0].add(pool[1], block, index)
            for search, part in zip(self.searches, parts, strict=True):
                search.see(*part)

    def _measure(self, index: Index) -> tuple[Array, list[tuple[Array, Array, Array | None]]]:
        block, parts = self.places.voxels(index), []
        versions = self.versions(block)
        correlations = self._correlations(versions)
        for number, ((values, norms), r) in enumerate(zip(versions, correlations, strict=True)):
            search, spreads = self.searches[number], None
            self.effects[number, index] = r[:, 0] * norms
            if self._variances:
                regions, own = np.unique(self._variances[0][index], return_inverse=True)
                variances = self._variances[1][number][regions] @ np.square(search.responses).T
                spreads = np.sqrt(np.maximum(variances, 1e-6))[own]
                self.spreads[number, index] = spreads[:, 0]
                r /= spreads
            self.statistics[number, index] = r[:, 0] * search.gains[0]
            parts.append((values, np.abs(r, out=r), spreads))
        return block, parts

    def _correlations(self, versions: list[tuple[Array, Array]]) -> list[Array]:
        """(places, responses) for each search. The corrected ones follow from the plain ones."""
        (values, norms), setting = versions[0], self.setting
        plain = values @ setting.responses.T
        if len(versions) == 1:
            return [plain]
        corrected = (values @ setting.patterns) @ -setting.imbalance.T
        corrected += plain
        left = versions[1][1]
        corrected *= (norms * inverse_root(left**2, norms**2))[:, None]
        corrected *= setting.stretches
        return [plain, corrected]

    def trust(self, number: int, finest: "Scale", found: Array) -> Array:
        """From 0 to 1 for each place: how much of its statistic counts.

        Smoothing spreads a strong effect over healthy tissue, and removing patterns spreads it
        over the brain. These guards only ever lower the real statistic, so the error rate holds.
        """
        own = self.statistics[number]
        trust = np.ones_like(own)
        if number:
            trust *= self.statistics[0] * np.sign(own) > _PLAIN_Z
        if self.cells:
            reach = 1 + 2 * np.round(self.fwhm_mm / 2 / self.cells.grid.voxel_sizes_mm).astype(int)
            for sign in (-1, 1):
                volume = unmask(sign * own, self.cells.occupied)
                peaks = ndimage.maximum_filter(volume, reach)[self.cells.occupied]
                trust *= (sign * own <= 0) | (sign * own >= _PEAK_SHARE * peaks)
        if self.cells and found.any():
            cells, rest = self.cells, finest.effects[number] * ~found
            sums = np.bincount(cells.of_voxel, rest).astype(np.float32)[:, None]
            left = cells.smoothed(sums, self.further_mm, np.bincount(cells.of_voxel, ~found))[:, 0]
            whole = _OWN_SHARE * self.effects[number]
            trust *= np.divide(left, whole, out=np.zeros_like(left), where=whole != 0).clip(0, 1)
        return trust

    def in_halves(self, number: int, places: Index) -> Array:
        search = self.searches[number]
        values = self.versions(self.places.voxels(places))[number][0]
        scales = search.gains[0] / self.spreads[number, places]
        return search.in_halves(values, np.abs(self.statistics[number, places]), scales)
