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
from benchmarks.common.rows import Row, faster
from benchmarks.deviations import rows as deviations
from benchmarks.focus import rows as focus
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
        (focus.ica,),
        (regions.stability_map,),
        (regions.nested_analysis,),
        (regions.many_people, work),
        (regions.full_size, work),
        (deviations.one_person,),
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
            (deviations.healthy_people, data),
            (deviations.single_cases, data),
            (deviations.raw_hippocampus, data, work),
            (focus.one_run, data, work),
            (focus.healthy_runs, data, work),
            (focus.several_runs, data, work),
            (focus.denoising, data, work),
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
