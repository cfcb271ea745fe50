"""A person's verdict: several runs, seizures, spike times and another back end.

    python -m benchmarks.focus.person --data DIR --work DIR [--only PART ...]

Everything is planted in real healthy runs, except the part `specificity`, which is simulated.
"""

import warnings
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
from sklearn.decomposition import FastICA

from benchmarks.focus import hybrids
from benchmarks.focus.accuracy import simulated_run
from benchmarks.focus.healthy_cortex import whole_runs
from benchmarks.focus.hybrids import (
    Hybrid,
    RealRun,
    any_run,
    decided,
    foci_of,
    is_found,
    kept,
    new_seeds,
    plant,
)
from neurofoci.focus.decomposition import decompose, extend_decomposition
from neurofoci.focus.decomposition.ica import estimate_order
from neurofoci.focus.eeg.response import SpikeRun, respond
from neurofoci.focus.events.table import Events
from neurofoci.focus.selection.decided_run import DecidedRun
from neurofoci.focus.stages import measure_components
from neurofoci.focus.verdicts.records import SpikeVerdict
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.grid import Volume
from neurofoci.simulate.labelled import RESERVED_SUBJECTS, read_labelled_runs
from neurofoci.simulate.scenario import PlantedFocus, draw_focus, draw_scenario, draw_seizures
from neurofoci.simulate.spikes import draw_onsets
from training.labelling import label_focus

People = dict[str, list[RealRun]]
RUNS_OF_CONTROLS = [8] * 30 + [4] * 30


def headline(data: Path, work: Path) -> dict[str, float]:
    """The figures that have a target."""
    controls = specificity(data, work)
    by_runs = [np.mean(controls[f"{n} runs"]) for n in range(1, max(RUNS_OF_CONTROLS) + 1)]
    return {
        "four_runs": float(np.mean(runs(data, work)["four runs"])),
        "person_specificity": float(min(by_runs)),
        "spike_times": float(np.mean(spikes(data, work)["found in four runs"])),
    }


def runs(data: Path, work: Path) -> dict[str, list[bool]]:
    """The four runs of sub-01."""
    four = hybrids.real_people(data, work)["sub-01"]

    def make(seed: int) -> tuple[list[DecidedRun], float]:
        focus = draw_focus(rng := np.random.default_rng(seed), held_out=True)
        return list(map(hybrids.analyse, plant(four, focus, rng))), abs(focus.amplitude_percent)

    cases = [
        (list(map(decided, group)), a) for group, a in kept(work, "four", make, new_seeds(60, 10))
    ]
    healthy = [decided(run) for run in whole_runs(data, work, "sub-01")]
    return {
        "one run": [is_found([run]) for group, _ in cases for run in group],
        "four runs": [is_found(group) for group, _ in cases],
        "four runs, under 1.5% a spike": [is_found(group) for group, size in cases if size < 1.5],
        "four runs, only one focus named": [len(foci_of(group)) <= 1 for group, _ in cases],
        "spikes in one run of four": [
            is_found([*healthy[:i], group[i], *healthy[i + 1 :]])
            for group, _ in cases
            for i in range(4)
        ],
        "no focus in any subset of the healthy runs": [
            not foci_of(list(some)) for n in range(1, 5) for some in combinations(healthy, n)
        ],
    }


def specificity(data: Path, work: Path) -> dict[str, list[bool]]:
    """Simulated controls, whose healthy sources return at the same places in each run.

    All have the largest of the held-out voxels, which makes enough of them affordable.
    """
    real = read_labelled_runs(data / "ic-labels", RESERVED_SUBJECTS)

    def make(seed: int, run: int) -> DecidedRun:
        scenario = replace(draw_scenario(seed, patient=False, held_out=True), voxel_mm=4.5)
        return simulated_run(real, seed, scenario, run)

    results = defaultdict(list)
    for seed, n_runs in zip(new_seeds(len(RUNS_OF_CONTROLS), 17), RUNS_OF_CONTROLS, strict=True):
        measured = kept(work, f"control-{seed}", partial(make, seed), range(1, n_runs + 1))
        group = list(map(decided, measured))
        is_clear = [not foci_of([run]) for run in group]
        results["every run alone"] += is_clear
        for n in range(1, n_runs + 1):
            results[f"{n} runs"].append(not foci_of(group[:n]))
            results[f"{n} runs, if any one could decide"].append(all(is_clear[:n]))
    return results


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
    return {name: [is_found([decided(run)]) for run in group] for name, group in cases.items()}


def spikes(data: Path, work: Path) -> dict[str, list[bool]]:
    """Found means a significant response whose peak lies within 6 mm of the onset zone."""
    people, atlas = hybrids.real_people(data, work), load_atlas()

    def make(n_runs: int, is_real: bool, seed: int) -> bool:
        group = people["sub-01"] if n_runs == 4 else [any_run(people, seed)]
        focus = draw_focus(rng := np.random.default_rng(seed), held_out=True)
        cases = plant(group, focus, rng) if is_real else []
        cases = cases or [Hybrid(r, onsets_s=draw_onsets(rng, focus, r.duration_s)) for r in group]
        found = respond("spike", list(map(with_spike_times, cases)), atlas, seed).verdict
        if found.status != "focus" or not is_real:
            return found.status == "focus"
        zone_mm = group[0].grid.coordinates_mm(cases[0].zone)
        return np.linalg.norm(zone_mm - found.peak_mm, axis=1).min() <= 6

    parts = {
        "found in one run": (1, True, new_seeds(30, 60)),
        "found in four runs": (4, True, new_seeds(10, 61)),
        "false times in one run": (1, False, new_seeds(60, 62)),
        "false times in four runs": (4, False, new_seeds(20, 63)),
    }
    return {
        name: kept(work, "spikes", partial(make, n_runs, is_real), seeds)
        for name, (n_runs, is_real, seeds) in parts.items()
    }


def wrong_clock(data: Path, work: Path) -> dict[str, list[bool]]:
    """Twelve spikes of 2% whose times are 10 to 60 s off, in a table without triggers."""
    people, atlas = hybrids.real_people(data, work), load_atlas()

    def make(is_shifted: bool, seed: int) -> SpikeVerdict:
        rng = np.random.default_rng(seed)
        (hybrid,) = plant([any_run(people, seed)], PlantedFocus(amplitude_percent=2), rng)
        onsets_s = hybrid.onsets_s + is_shifted * rng.choice([-1, 1]) * rng.uniform(10, 60)
        onsets_s = onsets_s[(onsets_s > 0) & (onsets_s < hybrid.run.duration_s)]
        run = with_spike_times(replace(hybrid, onsets_s=onsets_s))
        return respond("spike", [replace(run, mixing=decompose(run.load())[0])], atlas).verdict

    wrong = kept(work, "clock", partial(make, True), new_seeds(24, 64))
    right = kept(work, "clock", partial(make, False), new_seeds(24, 65))
    return {
        "wrong times are doubted": [bool(verdict.clock_doubt) for verdict in wrong],
        "right times are doubted": [bool(verdict.clock_doubt) for verdict in right],
    }


def with_spike_times(hybrid: Hybrid) -> SpikeRun:
    run, motion = hybrid.run.prepared(), hybrid.run.motion
    events = {"spike": Events(hybrid.onsets_s, 0 * hybrid.onsets_s)}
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
            group = FastICA(order, fun="cube", max_iter=60, random_state=0).fit(voxels).mixing_
        extended, record = extend_decomposition(run, group)
        for mixing, copies in [(group, ()), (extended, record["local_copies"])]:
            components, table = measure_components(run, mixing, motion, local_copies=copies)
            table = table.join(label_focus(run, components, hybrid.zone, hybrid.course))
            results.append(hybrids.measured(run, components, table, motion))
        return results

    cases = kept(work, "back-end", make, new_seeds(32, 16))
    names = ["its own components", "with the local search"]
    return {name: [is_found([decided(case[i])]) for case in cases] for i, name in enumerate(names)}


if __name__ == "__main__":
    hybrids.print_parts(__doc__, [runs, specificity, seizures, spikes, wrong_clock, back_end])
