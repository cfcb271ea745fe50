"""Healthy cortex is no focus, and a focus in the same cortex is still found.

python -m benchmarks.focus.healthy_cortex --data DIR --work DIR [--only PART ...]
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.focus import hybrids
from benchmarks.focus.hybrids import Hybrid, any_run, decided, foci_of, is_found, kept, new_seeds
from neurofoci.focus.events.table import Events
from neurofoci.focus.selection.decided_run import DecidedRun
from neurofoci.focus.stages import measure_task
from neurofoci.focus.timecourses.haemodynamics import event_course
from neurofoci.imaging.template import template_on
from neurofoci.simulate.scenario import PlantedFocus
from neurofoci.simulate.spikes import draw_spike_times

PART_S, STEP_S = 240, 15
PLACES_MM = {"hand area": (38, -22, 58), "occipital pole": (18, -94, 0)}
N_TASKS, N_FOCI = 16, 16


def headline(data: Path, work: Path) -> tuple[int, int]:
    """How many healthy runs and parts of runs have a focus, and how many there are."""
    runs = [run for cases in _stretches(data, work).values() for run in cases]
    return sum(bool(foci_of([run])) for run in runs), len(runs)


def parts(data: Path, work: Path) -> dict[str, object]:
    """Each real run with nothing added, whole and in overlapping parts of 4 minutes."""
    results: dict[str, object] = {}
    for name, cases in _stretches(data, work).items():
        results[f"{name}, no focus"] = [not foci_of([run]) for run in cases]
        best = max(run.table["score"][run.table["rank"].notna()].max() for run in cases)
        results[f"{name}, highest score"] = f"{best:.2f}, against {cases[0].threshold:.2f}"
    return results


def whole_runs(data: Path, work: Path, name: str) -> list[DecidedRun]:
    """One person's runs with nothing added, not yet decided."""
    runs = hybrids.real_people(data, work)[name]
    return kept(work, f"whole-{name}", partial(_healthy, runs), range(len(runs)))


def _stretches(data: Path, work: Path) -> dict[str, list[DecidedRun]]:
    """Each person's whole runs, and then their parts."""
    people = {}
    for name, runs in hybrids.real_people(data, work).items():
        pieces = [part for run in runs for part in run.parts(PART_S, STEP_S)]
        cases = kept(work, f"part-{name}", partial(_healthy, pieces), range(len(pieces)))
        people[name] = [decided(run) for run in whole_runs(data, work, name) + cases]
    return people


def _healthy(stretches: list[hybrids.RealRun], index: int) -> DecidedRun:
    return hybrids.analyse(Hybrid(stretches[index]))


def tasks(data: Path, work: Path) -> dict[str, list[bool]]:
    """One hand taps in blocks, or presses a button now and then, for at most 4 minutes."""
    people = hybrids.real_people(data, work)

    def make(in_blocks: bool, seed: int) -> tuple[DecidedRun, Events]:
        rng, run = np.random.default_rng(seed), any_run(people, seed)
        run = rng.choice(run.parts(min(PART_S, run.duration_s), STEP_S))
        if in_blocks:
            on_s, off_s = rng.uniform(15, 45), rng.uniform(10, 75)
            onsets_s = np.arange(rng.uniform(-on_s, off_s), run.duration_s, on_s + off_s)
        else:
            on_s, onsets_s = 0.0, draw_spike_times(rng, rng.integers(6, 25), run.duration_s)
        events = Events(onsets_s, np.full(len(onsets_s), on_s))
        course = event_course(onsets_s, len(run.series), run.tr_s, durations_s=on_s)
        side = [rng.choice([-1, 1]), 1, 1]
        pattern = run.blob(rng.normal(PLACES_MM["hand area"], 3) * side, rng.uniform(8, 13))
        pattern += rng.uniform(0, 0.5) * run.blob(np.multiply((4, -8, 56), side), 9)
        pattern *= template_on(run.grid, "gm")[run.mask] ** 0.5
        percent = rng.uniform(0.5, 1.5)
        if in_blocks:  # the hemisphere on the hand's own side is deactivated
            percent = rng.choice([rng.uniform(1, 3), -rng.uniform(0.5, 1.5)]) / course.max()
        return hybrids.analyse(Hybrid(run.plus(percent * pattern, course))), events

    results = {}
    for block, (name, in_blocks) in enumerate({"blocks": True, "presses": False}.items(), 40):
        cases = kept(work, "task", partial(make, in_blocks), new_seeds(N_TASKS, block))
        results[f"{name}, no focus"] = [not foci_of([decided(run)]) for run, _ in cases]
        results[f"{name} with events.tsv, no focus"] = [
            not foci_of([decided(_with_task(*case))]) for case in cases
        ]
    return results


def _with_task(run: DecidedRun, events: Events) -> DecidedRun:
    table, record = measure_task(run.table, run.mixing, run.record, {"task": events})
    return replace(run, table=table, record=record)


def strong_foci(data: Path, work: Path) -> dict[str, list[bool]]:
    """Twelve spikes of 3% where healthy brains look like foci; also beside an unrelated task."""
    people = hybrids.real_people(data, work)

    def make(centre_mm: tuple[int, int, int], seed: int) -> DecidedRun:
        rng = np.random.default_rng(seed)
        x_mm, y_mm, z_mm = rng.normal(centre_mm, 2) * [rng.choice([-1, 1]), 1, 1]
        focus = PlantedFocus(centre_mm=(x_mm, y_mm, z_mm))
        return hybrids.analyse(hybrids.plant([any_run(people, seed)], focus, rng)[0])

    results = {}
    blocks = Events(np.arange(10.0, 420, 40), np.full(11, 20.0))
    for block, (name, centre_mm) in enumerate(PLACES_MM.items(), 42):
        cases = kept(work, "strong", partial(make, centre_mm), new_seeds(N_FOCI, block))
        results[name] = [is_found([decided(run)]) for run in cases]
        results[f"{name}, with a task"] = [
            is_found([decided(_with_task(run, blocks))]) for run in cases
        ]
    return results


if __name__ == "__main__":
    hybrids.print_parts(__doc__, [parts, tasks, strong_foci])
