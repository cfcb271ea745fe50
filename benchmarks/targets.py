"""Every target beside its peer, as one Markdown table whose rows appear as they are measured.

    python -m benchmarks.targets [--data DIR] [--work DIR] [--only speed|accuracy]

Rows that time something have the machine to themselves; the accuracy rows then run two at a time.
The rows on real data, and those on the accuracy of focus, need --data. --work keeps the latter's
intermediate results for the next time.
"""

import argparse
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from importlib import import_module
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from benchmarks.common import datasets, paths
from benchmarks.common.measuring import apart, compile_sources, run_command

RANKED_COHORT = 430, 2.0, 0.05  # people, voxel size, loss of grey matter
FURTHER_SEEDS = range(101, 107)
N_NULL_COHORTS, N_PLANTED_COHORTS = 200, 24


@dataclass(frozen=True)
class Row:
    what: str
    target: str
    ours: str
    peer: str = ""
    ratio: float | None = None
    met: bool | None = None

    def __str__(self) -> str:
        ratio = "" if self.ratio is None else f"{self.ratio:,.{2 if self.ratio < 10 else 0}f}×"
        met = "" if self.met is None else "yes" if self.met else "**no**"
        return f"| {self.what} | {self.target} | {self.ours} | {self.peer} | {ratio} | {met} |"


def faster(what: str, times: float, ours_s: float, peer: str, peer_s: float) -> Row:
    ratio, against = peer_s / ours_s, f"{peer}: {peer_s:.3g} s"
    return Row(what, f"≥ {times}× faster", f"{ours_s:.3g} s", against, ratio, ratio >= times)


def benchmark(name: str) -> Any:
    """Imported late: the peers' libraries would count in the memory of the commands before."""
    return import_module(f"benchmarks.{name}")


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


def stability_map() -> Iterator[Row]:
    module = benchmark("regions.speed")
    size = f"{module.N_PEOPLE} × {module.PAPER_VOXELS:,}"
    loop = f"literal loop, scaled from {module.TIMED_RESAMPLES} of 100 resamples"
    for kind, found in apart(module.stability_map).items():
        ours_s, whole_s, loop_s = found["screened_s"], found["every_voxel_s"], found["loop_s"]
        yield faster(f"Stability map, {size}, {kind}, screened", 500, ours_s, loop, loop_s)
        passes, one = ours_s / found["pass_s"], f"one pass: {found['pass_s']:.2g} s"
        yield Row("The same", "≤ 10 passes", f"{ours_s:.3g} s", one, passes, passes <= 10)
        what = "The same, with every voxel resampled"
        yield Row(what, "", f"{whole_s:.3g} s", f"literal loop: {loop_s:.3g} s", loop_s / whole_s)


def nested_analysis() -> Iterator[Row]:
    module = benchmark("regions.speed")
    found, peer = apart(module.whole_command), "`Decoder`, scaled from 1 of 10 folds"
    what = f"regions, whole command, {module.N_PEOPLE} × {found['n_voxels']:,}"
    yield faster(what, 30, found["command_s"], peer, found["decoder_s"])
    yield faster(
        "One permutation of it", 1000, found["permutation_s"], peer, found["decoder_permutation_s"]
    )
    tfce = f"`permuted_ols` with TFCE, scaled from {module.TIMED_NULL_MAPS + 1} permutations"
    yield faster("Its stable map, with 999 null maps", 100, found["map_s"], tfce, found["tfce_s"])
    ours_mb, limit_mb, peer_mb = found["peak_mb"], found["allowed_mb"], found["decoder_mb"]
    target, peer = f"≤ {limit_mb:,.0f} MB", f"`Decoder`: {peer_mb:,.0f} MB"
    yield Row(
        "Its memory", target, f"{ours_mb:.0f} MB", peer, peer_mb / ours_mb, ours_mb <= limit_mb
    )
    ours_mb, limit_mb = found["small_mb"], module.SMALL_MB
    what, target = f"With `--mem-mb {limit_mb}`", f"≤ {limit_mb} MB, with the same predictions"
    met = found["small_is_the_same"] and ours_mb <= limit_mb
    yield Row(what, target, f"{ours_mb:.0f} MB, {found['small_s']:.3g} s", met=met)


def ranking() -> Iterator[Row]:
    found = benchmark("regions.ranking").precisions(*RANKED_COHORT, 0, ["Decoder", "FREM"])
    ours = found.pop("neurofoci")
    what = "Planted region, average precision, one cohort of {} at {:g} mm".format(*RANKED_COHORT)
    yield Row(what, "≥ 0.90", f"{ours:.3f}", met=ours >= 0.9)
    for peer, theirs in found.items():
        against = f"`{peer}`: {theirs:.3f}"
        yield Row("The same", "≥ 2×", f"{ours:.3f}", against, ours / theirs, ours >= 2 * theirs)


def further_ranking() -> Iterator[Row]:
    """Cohorts differ much, and the peers are too slow to run on several."""
    precisions = benchmark("regions.ranking").precisions
    ours = pd.Series(precisions(*RANKED_COHORT, seed, [])["neurofoci"] for seed in FURTHER_SEEDS)
    what, mean = (
        f"Planted region, average precision, mean of {len(ours)} further cohorts",
        ours.mean(),
    )
    yield Row(
        what, "≥ 0.90", f"{mean:.2f}, from {ours.min():.2f} to {ours.max():.2f}", met=mean >= 0.9
    )


def null_cohorts(data: Path | None) -> Iterator[Row]:
    module, name = benchmark("regions.error_rates"), "15 + 60, 1.5 times the spread"
    seeds = range(module.FIRST_SEED, module.FIRST_SEED + N_NULL_COHORTS)
    found = pd.DataFrame(module.masks(name, seed, data) for seed in seeds)
    what = f"{len(found)} {'real' if data else 'simulated'} null cohorts of {name}"
    filled, most = found["mask not empty"].mean(), 0.05 + 2 * (0.05 * 0.95 / len(found)) ** 0.5
    target = f"5%; within sampling error, ≤ {most:.0%}"
    yield Row(f"{what}: stable mask not empty", target, f"{filled:.1%}", met=filled <= most)
    mean, error = found["held-out"].mean(), 2 * found["held-out"].sem()
    target = f"0.5 ± {error:.3f}"
    yield Row("The same: balanced accuracy", target, f"{mean:.3f}", met=abs(mean - 0.5) <= error)


def planted_maps(data: Path) -> Iterator[Row]:
    module = benchmark("regions.maps")
    seeds = range(module.FIRST_SEED, module.FIRST_SEED + N_PLANTED_COHORTS)
    for kinds, times in [(["narrow", "wide"], 2), (["lobe"], 1), (["hemisphere"], 1)]:
        each = [module.scores(data, kind, seed, True) for kind in kinds for seed in seeds]
        means, what = sum(each) / len(each), f"IXI, {' and '.join(kinds)} losses"
        found, precision = means["true voxels found"], means["average precision"]["neurofoci"]
        ours, best = found["neurofoci"], found.filter(like="TFCE").idxmax()
        peer, ratio = f"{best}: {found[best]:.2f}", ours / found[best]
        yield Row(
            f"{what}: true voxels found", f"≥ {times}×", f"{ours:.2f}", peer, ratio, ratio >= times
        )
        yield Row("The same: average precision", "≥ 0.70", f"{precision:.2f}", met=precision >= 0.7)


def real_accuracy(data: Path) -> Iterator[Row]:
    module = benchmark("regions.accuracy")
    for measure, lead in [(module.groups, 0), (module.planted_losses, 5), (module.age, None)]:
        for task, results in measure(data):
            ours = (means := results.mean()).pop("neurofoci")
            best = means.idxmin() if lead is None else means.idxmax()
            met = ours <= means[best] if lead is None else ours >= means[best] + lead
            target = "≤ every peer" if lead is None else f"≥ the best SVM + {lead} points"
            yield Row(f"IXI: {task}", target, f"{ours:.2f}", f"{best}: {means[best]:.2f}", met=met)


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


def speed_rows() -> Iterator[Row]:
    for timed in (
        start_up,
        regions_growth,
        focus_growth,
        cores,
        ica,
        stability_map,
        nested_analysis,
    ):
        yield from rows_apart(timed)


def accuracy_rows(data: Path | None, work: Path) -> Iterator[Row]:
    untimed = [(ranking,), (further_ranking,), (null_cohorts, data)]
    untimed += [(real_accuracy, data), (planted_maps, data)] if data else []
    with ThreadPoolExecutor(2) as pool:
        for done in as_completed([pool.submit(rows_apart, *call) for call in untimed]):
            yield from done.result()
    if data:
        yield from rows_apart(focus_accuracy, data, work)
    else:
        yield Row("Accuracy on real images, and of focus", "", "not measured: give `--data`")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--work", type=Path)
    parser.add_argument("--only", choices=["speed", "accuracy"])
    args = parser.parse_args()
    compile_sources()
    print("| What | Target | neurofoci | Peer | Ratio | Met |\n" + "|---" * 6 + "|", flush=True)
    with TemporaryDirectory() as scratch:
        parts = {
            "speed": speed_rows(),
            "accuracy": accuracy_rows(args.data, args.work or Path(scratch)),
        }
        for row in parts[args.only] if args.only else chain(*parts.values()):
            print(row, flush=True)


if __name__ == "__main__":
    main()
