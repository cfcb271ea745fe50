"""Whether a focus is described truly: its size and response, its spread, and pairs of foci.

    python -m benchmarks.focus.description --data DIR --work DIR [--only PART ...]

Everything is planted in real healthy runs.
"""

from collections import Counter
from functools import partial
from math import dist
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.focus import accuracy, hybrids
from benchmarks.focus.hybrids import Hybrid, RealRun, any_run, decided, foci_of, kept, new_seeds
from neurofoci.focus.selection.decided_run import DecidedRun
from neurofoci.focus.timecourses.haemodynamics import event_course
from neurofoci.focus.verdicts.candidates import bilateral_patterns
from neurofoci.focus.verdicts.spread import relate, sources_in
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.grid import Array
from neurofoci.imaging.template import template_on
from neurofoci.simulate.activity import DEFAULT_NETWORK_MM
from neurofoci.simulate.head import MIRROR
from neurofoci.simulate.scenario import draw_focus
from neurofoci.simulate.spikes import GENERALISED_MM, draw_spike_times
from neurofoci.simulate.timecourses import Courses

PAIRS = {"independent": None, "0 s apart": 0.0, "1.5 s apart": 1.5, "3 s apart": 3.0}
N_PAIRS, N_ECHOES = 12, 24
_NEAR_MM = 15


def sizes(data: Path, work: Path) -> dict[str, str]:
    """Reported over planted, for the foci that the benchmark of accuracy finds."""
    cohorts, rows = accuracy.cohorts(data, work), []
    for block, (name, runs) in enumerate(hybrids.real_people(data, work).items(), 1):
        for seed, (run, _) in zip(new_seeds(accuracy.N_HYBRIDS, block), cohorts[name], strict=True):
            if not hybrids.is_found([run := decided(run)]):
                continue
            focus = draw_focus(rng := np.random.default_rng(seed), held_out=True)
            (hybrid,) = hybrids.plant([runs[seed % len(runs)]], focus, rng)
            best = foci_of([run])[0].best
            response = run.response(best, best)
            true_mm3 = hybrid.zone.sum() * hybrid.run.grid.voxel_volume_mm3
            change = response.peak / focus.amplitude_percent if response else np.nan
            rows.append((focus.n_spikes, best["peak_half_mm3"] / true_mm3, change))
    table = pd.DataFrame(rows, columns=["n_spikes", "volume", "change"])
    figures = {f"volume, of {len(table)}": _quantiles(table["volume"])}
    for stratum, part in table.groupby(pd.cut(table["n_spikes"], [2, 9, 39, 130])):
        figures[f"signal change, {stratum} spikes, of {len(part)}"] = _quantiles(part["change"])
    return figures


def _quantiles(ratios: pd.Series) -> str:
    return "median {1:.2f}, 80% from {0:.2f} to {2:.2f}".format(*ratios.quantile([0.1, 0.5, 0.9]))


def echoes(data: Path, work: Path) -> dict[str, dict]:
    """15 spikes of 3%, the mirror image at 40%, and in half a deactivated default network."""
    people = hybrids.real_people(data, work)

    def make(seed: int) -> tuple[DecidedRun, Array]:
        rng, run = np.random.default_rng(seed), any_run(people, seed // 2)
        place_mm = _lateral_place(run, rng)
        pattern = run.blob(place_mm, 10) + 0.4 * run.blob(place_mm * MIRROR, 10)
        if seed % 2:
            pattern -= 0.3 * np.max([run.blob(node, 13) for node in DEFAULT_NETWORK_MM], axis=0)
        course = event_course(draw_spike_times(rng, 15, run.duration_s), len(run.series), run.tr_s)
        return hybrids.analyse(Hybrid(run.plus(3 * pattern, course))), place_mm

    def describe(run: DecidedRun, place_mm: Array) -> str:
        sources, _ = sources_in([decided(run)])
        if len(sources) != 1:
            return f"{len(sources)} foci"
        if dist(sources[0].place.peak_mm, place_mm) > _NEAR_MM:
            return "one focus, at a wrong place"
        is_named = any(dist(p.peak_mm, place_mm * MIRROR) < _NEAR_MM for p in sources[0].spread)
        return "one focus, with its spread" if is_named else "one focus, and the echo not named"

    cases = kept(work, "echo", make, new_seeds(N_ECHOES, 35))
    return {"an echo at 40%": dict(Counter(describe(*case) for case in cases))}


def _lateral_place(run: RealRun, rng: np.random.Generator) -> Array:
    while abs((place_mm := run.grey_place(rng))[0]) < 22:
        continue
    return place_mm


def two_foci(data: Path, work: Path) -> dict[str, dict]:
    """15 spikes of 2.5% in each: both hippocampi, other mirrored places, or two random ones."""
    people = hybrids.real_people(data, work)

    def make(lag_s: float | None, seed: int) -> tuple[DecidedRun, list[Array]]:
        rng, run = np.random.default_rng(seed), any_run(people, seed // 3)
        first_mm = (
            _lateral_place(run, rng) if seed % 3 else np.array([rng.choice([-27, 27]), -20, -14])
        )
        second_mm = first_mm * MIRROR
        while seed % 3 == 2 and dist(second_mm := run.grey_place(rng), first_mm) < 45:
            continue
        first_s, other_s = (draw_spike_times(rng, 15, run.duration_s) for _ in range(2))
        trains = first_s, other_s if lag_s is None else first_s + lag_s
        for place_mm, onsets_s in zip([first_mm, second_mm], trains, strict=True):
            course = event_course(onsets_s, len(run.series), run.tr_s)
            run = run.plus(2.5 * run.blob(place_mm, 9), course)
        return hybrids.analyse(Hybrid(run)), [first_mm, second_mm]

    results = {}
    for block, (name, lag_s) in enumerate(PAIRS.items(), 30):
        cases = kept(work, "pair", partial(make, lag_s), new_seeds(N_PAIRS, block))
        results[name] = dict(Counter(_describe_pair(decided(run), mm) for run, mm in cases))
    return results


def _describe_pair(run: DecidedRun, places_mm: list[Array]) -> str:
    sources, _ = sources_in([run])
    found = [
        source
        for place_mm in places_mm
        for source in sources
        if dist(source.place.peak_mm, place_mm) < _NEAR_MM
    ]
    if len(found) == 2:
        link = relate([run], found[0].place, found[1].place)
        return link.firing + {1: ", the first leads", 2: ", the second leads"}.get(link.leader, "")
    if any(source.spread for source in found):
        return "one is called spread"
    taken = [place for source in sources for place in source.places]
    pattern = " and a bilateral pattern" if bilateral_patterns([run], taken, load_atlas()) else ""
    return f"{len(found)} found{pattern}"


def bilateral(data: Path, work: Path) -> dict[str, list[bool]]:
    """Generalised discharges, and task blocks in both motor or auditory cortices, at 3%."""
    people = hybrids.real_people(data, work)

    def make(is_task: bool, seed: int) -> DecidedRun:
        rng, run = np.random.default_rng(seed), any_run(people, seed)
        nodes_mm = rng.choice([[[-38, -22, 56]], [[-54, -20, 6]]]) if is_task else GENERALISED_MM
        pattern = np.max([run.blob(n, 13) for n in [*nodes_mm, *nodes_mm * MIRROR]], axis=0)
        if is_task:
            course = Courses(rng, len(run.series), run.tr_s).task(blocks=True)[:, 0]
        else:
            pattern -= np.max([run.blob(node, 13) for node in DEFAULT_NETWORK_MM], axis=0) / 2
            onsets_s = draw_spike_times(rng, rng.integers(4, 15), run.duration_s)
            course = event_course(onsets_s, len(run.series), run.tr_s)
        grey = template_on(run.grid, "gm")[run.mask]
        return hybrids.analyse(Hybrid(run.plus(3 * pattern * grey, course)))

    results = {}
    for name, is_task in {"generalised discharges": False, "task blocks": True}.items():
        cases = kept(work, "bilateral", partial(make, is_task), new_seeds(12, 14 + is_task))
        cases = [[decided(run)] for run in cases]
        results[f"{name}, no focus"] = [not foci_of(runs) for runs in cases]
        results[f"{name}, pattern named"] = [
            bool(bilateral_patterns(runs, [], load_atlas())) for runs in cases
        ]
    return results


if __name__ == "__main__":
    hybrids.print_parts(__doc__, [sizes, echoes, two_foci, bilateral])
