"""Two images of one person, found by their sketches."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurofoci.cohort.images.inspection import SKETCH_BITS
from neurofoci.cohort.outcome import LARGEST_FAMILY
from neurofoci.cohort.sample import Sample
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array
from neurofoci.parallel import thread_map

# Of the distance to other people. Among 178 real maps the closest pair has 0.8, and an image and
# its copy smoothed by 8 mm have up to 0.5.
_COPY_DISTANCE, _SURE_DISTANCE = 0.56, 0.3
# Smooth images have less detail, so strangers come closer by chance: in PET, to 5 deviations.
_CHANCE_DEVIATIONS = 7.5
_SCREEN_BYTES, _SCREEN_MARGIN = 48, 0.18  # the margin is four standard errors of so few bits
_N_OTHERS = 101  # enough for the usual distance
_ROWS_AT_ONCE = 512


@dataclass(frozen=True)
class Match:
    """The position of the other image, and whether the two have the same sketch."""

    other: int
    is_identical: bool


def find_matches(
    sketches: Array, earlier: Array | None = None, n_jobs: int = 1
) -> dict[int, Match]:
    """For each sketch that is of the same person as an `earlier` one, that one.

    Without `earlier`, each is compared with those before it. Two images are of one person when
    they are far closer to each other than to most others.
    """
    known = sketches if earlier is None else earlier
    others = known[:: 1 + len(known) // _N_OTHERS]
    limits = _copy_limits(sketches, others)
    known_limits = limits if earlier is None else _copy_limits(known, others)
    known_signs = _signs(known[:, :_SCREEN_BYTES])

    def search(start: int) -> list[tuple[int, Match]]:
        rows = slice(start, start + _ROWS_AT_ONCE)
        candidates = known_signs[: rows.stop] if earlier is None else known_signs
        products = _signs(sketches[rows, :_SCREEN_BYTES]) @ candidates.T
        farthest = limits[rows, None] + _SCREEN_MARGIN
        found = []
        for offset, other in np.argwhere(products > (1 - farthest) * 8 * _SCREEN_BYTES):
            row = start + offset
            if earlier is None and other >= row:
                continue
            distance = _distances(sketches[row], known[other])
            limit = min(limits[row], known_limits[other])
            if distance < limit and sketches[row].any():
                found.append((int(row), Match(int(other), bool(distance == 0))))
        return found

    batches: Iterator[list[tuple[int, Match]]]
    batches = thread_map(search, range(0, len(sketches), _ROWS_AT_ONCE), n_jobs)
    return dict(reversed([pair for batch in batches for pair in batch]))


def _signs(sketches: Array) -> Array:
    return 2 * np.unpackbits(sketches, axis=1).astype(np.float32) - 1


def _distances(first: Array, second: Array) -> Array:
    """1 less the correlation of their signs."""
    differing = np.bitwise_count(first.view(np.uint64) ^ second.view(np.uint64)).sum(axis=-1)
    return 2 * differing / SKETCH_BITS


def _copy_limits(sketches: Array, others: Array) -> Array:
    """For each sketch, the distance below which another is of the same person."""
    distances = np.array([_distances(sketches, other) for other in others])
    usual = np.quantile(distances, 0.5, axis=0, method="higher")
    deviation = 1.48 * np.median(np.abs(distances - usual))  # robust, as a standard deviation
    fisher_z = np.arctanh(np.clip(1 - usual, -0.99, 0.99))
    beyond_chance = 1 - np.tanh(fisher_z + _CHANCE_DEVIATIONS * deviation)
    return np.clip(beyond_chance, _SURE_DISTANCE * usual, _COPY_DISTANCE * usual)


def check_copies(sketches: Array, sample: Sample[Any], n_jobs: int = 1) -> dict[str, str]:
    """Stop if one person stands twice, unless both rows are declared to belong together.

    Returns the people to leave out, who are exact copies within a family, with the reason.
    """
    matches, names = dict(sorted(find_matches(sketches, n_jobs=n_jobs).items())), sample.ids
    declared = [np.array(groups) for groups in (sample.cv_groups, sample.families) if groups]

    def belong_together(row: int, other: int) -> bool:
        return any(
            groups[row] == groups[other] and np.sum(groups == groups[row]) <= LARGEST_FAMILY
            for groups in declared
        )

    pairs = [
        f"{names[match.other]} and {names[row]}"
        for row, match in matches.items()
        if not belong_together(row, match.other)
    ]
    if pairs:
        more = f"; and {len(pairs) - 30} more pairs" if len(pairs) > 30 else ""
        raise InputError(
            "These images are copies or near copies, as of one person: "
            f"{'; '.join(pairs[:30])}{more}. A person who stands twice makes any result look real. "
            "Keep one of each pair, or give both the same value in a column family_id."
        )
    return {
        names[row]: f"a copy of {names[match.other]}"
        for row, match in matches.items()
        if match.is_identical
    }
