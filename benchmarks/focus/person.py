"""A person's verdict: several runs, several foci, seizures, spike times and another back end.

    python -m benchmarks.focus.person --data DIR --work DIR [--only PART ...]

Everything is planted in real healthy runs, except the part `specificity`, which is simulated.
"""

import warnings
from collections import Counter
from functools import partial
from itertools import combinations
from math import dist
from pathlib import Path

import numpy as np
from sklearn.decomposition import FastICA
from threadpoolctl import threadpool_limits

from benchmarks.focus import hybrids
from benchmarks.focus.accuracy import simulated_run
from benchmarks.focus.hybrids import Hybrid, RealRun, decided, kept, new_seeds, plant, share
from neurofoci.focus.decomposition import extend_decomposition
from neurofoci.focus.decomposition.ica import estimate_order
from neurofoci.focus.eeg.events import Discharges
from neurofoci.focus.eeg.response import SpikeRun, respond
from neurofoci.focus.features.spatial import PEAK_COLUMNS
from neurofoci.focus.selection.decided_run import DecidedRun, places_in
from neurofoci.focus.selection.places import Place
from neurofoci.focus.stages import measure_components
from neurofoci.focus.timecourses.haemodynamics import event_course
from neurofoci.focus.verdicts.candidates import bilateral_patterns
from neurofoci.focus.verdicts.links import relate_foci
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.grid import Volume
from neurofoci.imaging.template import template_on
from neurofoci.simulate.activity import DEFAULT_NETWORK_MM
from neurofoci.simulate.labelled import RESERVED_SUBJECTS, read_labelled_runs
from neurofoci.simulate.scenario import PlantedFocus, draw_focus, draw_scenario, draw_seizures
from neurofoci.simulate.spikes import GENERALISED_MM, draw_onsets, draw_spike_times
from neurofoci.simulate.timecourses import Courses
from training.labelling import label_focus

People = dict[str, list[RealRun]]
PAIRS = {"independent": None, "0 s apart": 0.0, "1.5 s apart": 1.5, "3 s apart": 3.0}


def main() -> None:
    parts = [runs, specificity, two_foci, seizures, bilateral, spikes, back_end]
    args = hybrids.read_arguments(__doc__, [part.__name__ for part in parts])
    for part in (part for part in parts if part.__name__ in args.only):
        for label, hits in part(args.data, args.work).items():
            figure = dict(hits) if isinstance(hits, Counter) else share(hits)
            print(f"{part.__name__}, {label}: {figure}")


def headline(data: Path, work: Path) -> dict[str, float]:
    """The figures that have a target."""
    hits = {
        "four_runs": runs(data, work)["four runs"],
        "person_specificity": specificity(data, work)["4 runs"],
        "spike_times": spikes(data, work)["found in four runs"],
    }
    return {name: float(np.mean(own)) for name, own in hits.items()}


def foci_of(own: list[DecidedRun]) -> list[Place]:
    return [place for place in places_in(own) if place.is_focus]


def is_found(own: list[DecidedRun]) -> bool:
    """Whether the best component of the best focus touches the onset zone."""
    return any(place.members["anywhere"].iloc[0] for place in foci_of(own)[:1])


def any_run(people: People, seed: int) -> RealRun:
    """Of each person in turn."""
    own = list(people.values())[seed % len(people)]
    return own[seed // len(people) % len(own)]


def runs(data: Path, work: Path) -> dict[str, list[bool]]:
    """The four runs of sub-01."""
    four = hybrids.real_people(data, work)["sub-01"]

    def make(seed: int) -> tuple[list[DecidedRun], float]:
        focus = draw_focus(rng := np.random.default_rng(seed), held_out=True)
        return list(map(hybrids.analyse, plant(four, focus, rng))), abs(focus.amplitude_percent)

    cases = [(list(map(decided, own)), a) for own, a in kept(work, "four", make, new_seeds(40, 10))]
    healthy = [decided(hybrids.analyse(Hybrid(run))) for run in four]
    return {
        "one run": [is_found([run]) for own, _ in cases for run in own],
        "four runs": [is_found(own) for own, _ in cases],
        "four runs, under 1.5% a spike": [is_found(own) for own, size in cases if size < 1.5],
        "four runs, only one focus named": [len(foci_of(own)) <= 1 for own, _ in cases],
        "spikes in one run of four": [
            is_found([*healthy[:i], own[i], *healthy[i + 1 :]])
            for own, _ in cases
            for i in range(4)
        ],
        "no focus in any subset of the healthy runs": [
            not foci_of(list(some)) for n in range(1, 5) for some in combinations(healthy, n)
        ],
    }


def specificity(data: Path, work: Path) -> dict[str, list[bool]]:
    """Simulated controls, whose healthy sources return at the same places in each run."""
    real = read_labelled_runs(data / "ic-labels", RESERVED_SUBJECTS)

    def make(seed: int) -> list[DecidedRun]:
        scenario = draw_scenario(seed, patient=False, held_out=True)
        n_runs = 8 if seed % 4 == 0 else 4
        return [simulated_run(real, seed, scenario, run) for run in range(1, n_runs + 1)]

    people = kept(work, "controls", make, new_seeds(24, 17))  # block 11 set the cost of more runs
    people = [list(map(decided, own)) for own in people]
    results = {}
    for n in (1, 2, 4, 8):
        enough = [own[:n] for own in people if len(own) >= n]
        results[f"{n} runs"] = [not foci_of(own) for own in enough]
        results[f"{n} runs, each alone"] = [not any(foci_of([r]) for r in own) for own in enough]
    return results


def two_foci(data: Path, work: Path) -> dict[str, Counter]:
    """Both hippocampi, or two random places; 15 spikes of 2.5% in each."""
    people = hybrids.real_people(data, work)

    def make(lag_s: float | None, seed: int) -> tuple[DecidedRun, list]:
        rng, run = np.random.default_rng(seed), any_run(people, seed // 2)
        places_mm = rng.permutation([[-27, -20, -14], [27, -20, -14]])
        while seed % 2 and dist(*(places_mm := [run.grey_place(rng) for _ in range(2)])) < 45:
            continue
        first_s, other_s = (draw_spike_times(rng, 15, run.duration_s) for _ in range(2))
        trains = first_s, other_s if lag_s is None else first_s + lag_s
        for place_mm, onsets_s in zip(places_mm, trains, strict=True):
            course = event_course(onsets_s, len(run.series), run.tr_s)
            run = run.plus(2.5 * run.blob(place_mm, 9), course)
        return hybrids.analyse(Hybrid(run)), places_mm

    results = {}
    for block, (name, lag_s) in enumerate(PAIRS.items(), 30):
        cases = kept(work, "pair", partial(make, lag_s), new_seeds(12, block))
        results[name] = Counter(describe_pair(decided(run), places) for run, places in cases)
    return results


def describe_pair(run: DecidedRun, places_mm: list) -> str:
    foci = foci_of([run])
    peaks_mm = [place.members[PEAK_COLUMNS].to_numpy()[0] for place in foci]
    numbers = [
        next((n for n, peak in enumerate(peaks_mm, 1) if dist(peak, place) < 15), None)
        for place in places_mm
    ]
    if None in numbers:
        pattern = " and a bilateral pattern" * bool(bilateral_patterns([run], foci))
        return f"{2 - numbers.count(None)} found{pattern}"
    (link,) = [one for one in relate_foci([run], foci) if list(one.foci) == sorted(numbers)]
    leader = {numbers[0]: ", the first leads", numbers[1]: ", the second leads"}
    return link.firing + leader.get(link.leader, "")


def seizures(data: Path, work: Path) -> dict[str, list[bool]]:
    people = hybrids.real_people(data, work)

    def make(fixed: bool, seed: int) -> DecidedRun:
        focus = draw_seizures(rng := np.random.default_rng(seed), draw_focus(rng, held_out=True))
        focus = PlantedFocus(n_spikes=3, amplitude_percent=4, duration_s=25) if fixed else focus
        return hybrids.analyse(plant([any_run(people, seed)], focus, rng)[0])

    cases = {
        "3 events of 25 s at 4%": kept(work, "seizure", partial(make, True), new_seeds(16, 12)),
        "the simulator's ranges": kept(work, "seizure", partial(make, False), new_seeds(32, 13)),
    }
    return {name: [is_found([decided(run)]) for run in own] for name, own in cases.items()}


def bilateral(data: Path, work: Path) -> dict[str, list[bool]]:
    """Generalised discharges, and task blocks in both motor or auditory cortices, at 3%."""
    people = hybrids.real_people(data, work)

    def make(is_task: bool, seed: int) -> DecidedRun:
        rng, run = np.random.default_rng(seed), any_run(people, seed)
        nodes_mm = rng.choice([[[-38, -22, 56]], [[-54, -20, 6]]]) if is_task else GENERALISED_MM
        pattern = np.max([run.blob(n, 13) for n in [*nodes_mm, *nodes_mm * [-1, 1, 1]]], axis=0)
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
        cases = kept(work, "bilateral", partial(make, is_task), new_seeds(16, 14 + is_task))
        cases = [[decided(run)] for run in cases]
        results[f"{name}, no focus"] = [not foci_of(own) for own in cases]
        results[f"{name}, pattern named"] = [bool(bilateral_patterns(o, [])) for o in cases]
    return results


def spikes(data: Path, work: Path) -> dict[str, list[bool]]:
    """Found means a significant response whose peak lies within 6 mm of the onset zone."""
    people, atlas = hybrids.real_people(data, work), load_atlas()

    def make(n_runs: int, is_real: bool, seed: int) -> bool:
        own = people["sub-01"] if n_runs == 4 else [any_run(people, seed)]
        focus = draw_focus(rng := np.random.default_rng(seed), held_out=True)
        cases = plant(own, focus, rng) if is_real else []
        cases = cases or [Hybrid(r, onsets_s=draw_onsets(rng, focus, r.duration_s)) for r in own]
        found = respond("spike", list(map(with_spike_times, cases)), atlas, seed).verdict
        if found.status != "focus" or not is_real:
            return found.status == "focus"
        zone_mm = own[0].grid.coordinates_mm(cases[0].zone)
        return np.linalg.norm(zone_mm - found.peak_mm, axis=1).min() <= 6

    parts = {
        "found in one run": (1, True, new_seeds(60, 60)),
        "found in four runs": (4, True, new_seeds(20, 61)),
        "false times in one run": (1, False, new_seeds(200, 62)),
        "false times in four runs": (4, False, new_seeds(20, 63)),
    }
    return {
        name: kept(work, "spikes", partial(make, n_runs, is_real), seeds)
        for name, (n_runs, is_real, seeds) in parts.items()
    }


def with_spike_times(hybrid: Hybrid) -> SpikeRun:
    run, motion = hybrid.run.prepared(), hybrid.run.motion
    events = {"spike": Discharges(hybrid.onsets_s, 0 * hybrid.onsets_s)}
    record, mask = hybrids.record_of(run, motion), Volume(run.mask, run.grid)
    return SpikeRun("run", record, mask, run.series[:, :1], motion, events, lambda: run)


def back_end(data: Path, work: Path) -> dict[str, list[bool]]:
    """scikit-learn's FastICA on variance-normalised voxels stands in for MELODIC."""
    people = hybrids.real_people(data, work)

    def make(seed: int) -> list[DecidedRun]:
        focus = draw_focus(rng := np.random.default_rng(seed), held_out=True)
        (hybrid,) = plant([any_run(people, seed)], focus, rng)
        run, motion, results = hybrid.run.prepared(), hybrid.run.motion, []
        sample = run.series[:, ::3].astype(float)
        voxels = sample.T / (np.diff(sample, axis=0).std(axis=0)[:, None] + 1e-6)
        order = estimate_order(np.linalg.eigvalsh(voxels.T @ voxels).clip(0)[::-1])
        with warnings.catch_warnings(action="ignore"):
            own = FastICA(order, fun="cube", max_iter=60, random_state=0).fit(voxels).mixing_
        extended, record = extend_decomposition(run, own)
        for mixing, copies in [(own, ()), (extended, record["local_copies"])]:
            components, table = measure_components(run, mixing, motion, local_copies=copies)
            table = table.join(label_focus(run, components, hybrid.zone, hybrid.course))
            results.append(hybrids.measured(run, components, table, motion))
        return results

    cases = kept(work, "back-end", make, new_seeds(32, 16))
    names = ["its own components", "with the local search"]
    return {name: [is_found([decided(case[i])]) for case in cases] for i, name in enumerate(names)}


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
