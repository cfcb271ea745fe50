"""Every target beside its peer, as one Markdown table whose rows appear as they are measured.

    python -m benchmarks.targets [--data DIR] [--work DIR] [--only PART ...]

Each part runs in a process of its own, and can be run alone. `speed` and `accuracy` stand for all
parts of that kind. Those on real data need --data. --work keeps large inputs for the next time.
"""

import argparse
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.common import datasets, paths
from benchmarks.common.measuring import apart, compile_sources, run_command
from benchmarks.common.rows import Row, benchmark, faster
from benchmarks.regions import rows as regions

Call = tuple[Any, ...]  # a function that gives rows, and its arguments


def start_up() -> Iterator[Row]:
    def quickest(*command: str, status: int = 0) -> float:
        return min(run_command(*command, status=status).wall_s for _ in range(5))

    ours_s = max(quickest("neurofoci", "--help"), quickest("neurofoci", status=64))
    peer_s = quickest("python", "-c", "import nilearn.image")
    yield faster("`--help`, or a usage error", 3, ours_s, "`import nilearn.image`", peer_s)


def regions_growth() -> Iterator[Row]:
    yield from growth("regions", "people", paths.regions_three_ways, paths.PEOPLE, paths.CONTRAST)


def focus_growth() -> Iterator[Row]:
    yield from growth("focus", "volumes", paths.focus_three_ways, paths.VOLUMES, ["participant"])


def growth(
    analysis: str, unit: str, measure: Any, sizes: tuple[int, ...], options: list[str]
) -> Iterator[Row]:
    """Nipype's and pybids's share at the usual size, then the cost of ten times that size."""
    _, n_usual, n_large = sizes
    with TemporaryDirectory() as name:
        usual = measure(Path(name), n_usual)
        theirs_s, whole_s = paths.overhead(Path(name, "bids"), *options)
    what, share = f"Nipype and pybids in {analysis} on {n_usual} {unit}", theirs_s / whole_s
    yield Row(what, "< 15%", f"{share:.0%}: {theirs_s:.1f} of {whole_s:.1f} s", met=share < 0.15)
    with TemporaryDirectory() as name:
        large = measure(Path(name), n_large)
    for way in usual:
        time, memory = (
            getattr(large[way], name) / getattr(usual[way], name) for name in ("wall_s", "peak_gb")
        )
        what = f"{analysis}, {way}: {n_large:,} {unit} against {n_usual}"
        ours, ratio = f"{time:.1f}× the time, {memory:.1f}× the memory", max(time, memory)
        yield Row(what, "≤ 10×", ours, ratio=ratio, met=ratio <= 10)


def cores() -> Iterator[Row]:
    with TemporaryDirectory() as name:
        apart(datasets.runs, bids := Path(name, "bids"), paths.VOLUMES[1], paths.N_PARTICIPANTS)
        times_s = [
            paths.neurofoci(bids, Path(name, str(turn)), "group", n_cores=n_cores).wall_s
            for turn, n_cores in enumerate([1, 2] * 3)
        ]
    what = f"focus on {paths.N_PARTICIPANTS} people, two cores, the best of 3 turns each"
    yield faster(what, 1.8, min(times_s[1::2]), "one core", min(times_s[::2]))


def ica() -> Iterator[Row]:
    module = benchmark("focus.speed")
    found = module.measure(module.USUAL)
    what = "ICA of {n_voxels:,} voxels × {n_volumes} volumes, order {order}".format(**found)
    yield faster(what, 5, found["ica_s"], "`CanICA`, one start", found["canica_s"])
    yield faster("The whole command on it", 1, found["command_s"], "the same", found["canica_s"])


def focus_accuracy(data: Path, work: Path) -> Iterator[Row]:
    found = benchmark("focus.accuracy").headline(data, work)

    def row(what: str, name: str, least: float, peer: str = "", peers_name: str = "") -> Row:
        ours, theirs = found[name], found.get(peers_name)
        against = peer and f"{peer}: {theirs:.3f}"
        ratio = ours / theirs if theirs and theirs > 0 else None
        return Row(what, f"≥ {least:.2f}", f"{ours:.3f}", against, ratio, ours >= least)

    for score, least in [("sensitivity", 0.8), ("specificity", 0.95)]:
        what = f"Focus, simulated runs: {score}"
        yield row(what, f"simulated_{score}", least, "the `thesis` model", f"thesis_{score}")
    yield row("Focus, hybrid runs: sensitivity", "hybrid_sensitivity", 0.8)
    yield row("Focus, hybrid runs: sensitivity in the worst person", "worst_person", 0.6)
    found |= benchmark("focus.person").headline(data, work)
    yield row("Focus, four hybrid runs together: sensitivity", "four_runs", 0.95)
    yield row("Focus, simulated people with four runs: specificity", "person_specificity", 0.95)
    yield row("Focus, four hybrid runs with spike times: sensitivity", "spike_times", 0.95)
    found |= benchmark("focus.denoising").headline(data, work)
    for how, name, least in [("on average", "mean", 0.85), ("at worst", "min", 0.7)]:
        what = f"Denoising: share of a planted response that is left, {how}"
        yield row(what, f"neurofoci_{name}", least, "ICA-AROMA's rule", f"aroma_{name}")
    yield row("Artefact filter: recovered foci that survive", "survival", 0.98)
    what = "Artefact filter: AUC on unseen subjects"
    yield row(what, "filter_auc", 0.93, "ICA-AROMA's frequency rule", "aroma_auc")


def rows_of(measure: Callable[..., Iterator[Row]], *arguments: Path) -> list[Row]:
    return list(measure(*arguments))


def rows_apart(measure: Callable[..., Iterator[Row]], *arguments: Path) -> list[Row]:
    """A measurement that fails gets a row that says so, and stops no other."""
    try:
        return apart(rows_of, measure, *arguments)
    except Exception:
        traceback.print_exc()
        return [Row(measure.__name__, "", "failed", met=False)]


def parts(data: Path | None, work: Path) -> dict[str, dict[str, Call]]:
    """For each kind, its parts by name."""
    speed: list[Call] = [
        (start_up,),
        (regions_growth,),
        (focus_growth,),
        (cores,),
        (ica,),
        (regions.stability_map,),
        (regions.nested_analysis,),
        (regions.many_people, work),
        (regions.full_size, work),
    ]
    accuracy: list[Call] = [
        (regions.ranking,),
        (regions.further_ranking,),
        (regions.null_cohorts, data),
    ]
    if data:
        accuracy += [
            (regions.real_accuracy, data),
            (regions.planted_maps, data),
            (regions.patients, data),
            (focus_accuracy, data, work),
        ]
    kinds = {"speed": speed, "accuracy": accuracy}
    return {kind: {call[0].__name__: call for call in calls} for kind, calls in kinds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--work", type=Path)
    parser.add_argument("--only", nargs="+", default=["speed", "accuracy"], metavar="PART")
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        work = args.work or Path(scratch)
        by_kind = parts(args.data, work)
        known = [name for kind, calls in by_kind.items() for name in (kind, *calls)]
        if set(args.only) - set(known):
            parser.error(f"the parts are {', '.join(known)}; further ones need --data")
        work.mkdir(parents=True, exist_ok=True)
        compile_sources()
        print("| What | Target | neurofoci | Peer | Ratio | Met |", "|---" * 6 + "|", sep="\n")
        for kind, calls in by_kind.items():
            for name, call in calls.items():
                if kind in args.only or name in args.only:
                    print(*rows_apart(*call), sep="\n", flush=True)


if __name__ == "__main__":
    main()
