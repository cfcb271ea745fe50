"""The targets of regions, each beside its peer."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.common.measuring import apart
from benchmarks.common.rows import Row, benchmark, faster

RANKED_COHORT = 430, 2.0, 0.05  # people, voxel size, loss of grey matter
FURTHER_SEEDS = range(101, 107)
N_NULL_COHORTS, N_PLANTED_COHORTS, N_PET_COHORTS = 200, 24, 6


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
    yield faster(what, 40, found["command_s"], peer, found["decoder_s"])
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
    leads = {"narrow": 1.4, "wide": 1.4}
    leads |= dict.fromkeys(["lobe", "hemisphere", "lesion shape", "strokes", "painted PET"], 1)
    for kind, lead in leads.items():
        means = module.mean_of([module.scores(data, kind, seed, True) for seed in seeds])
        found = means["true voxels found"]
        best = found.filter(regex="TFCE|cluster mass").idxmax()
        ours, ratio = found["neurofoci"], found["neurofoci"] / found[best]
        what, peer = f"True voxels found: {kind}", f"{best}: {found[best]:.2f}"
        yield Row(what, f"≥ {lead}×", f"{ours:.2f}", peer, ratio, ratio >= lead)
    for kind in ("strong", "precuneus"):
        means = module.mean_of([module.scores(data, kind, seed, False) for seed in seeds])
        for measure, most in [("share over 8 mm away", 0.05), ("crosses", 0.1)]:
            ours = means[measure]["neurofoci"]
            yield Row(f"{kind}: {measure}", f"≤ {most:.0%}", f"{ours:.1%}", met=ours <= most)


def patients(data: Path) -> Iterator[Row]:
    module = benchmark("regions.patients")
    _, cohorts = next(module.pet(data, N_PET_COHORTS))
    means = cohorts.astype(float).mean()
    ours, svm = means["balanced accuracy"], means.filter(like="SVM").max()
    what, peer = "Painted FDG-PET: balanced accuracy", f"linear SVM: {svm:.2f}"
    yield Row(what, "≥ the SVM + 0.04", f"{ours:.2f}", peer, met=ours >= svm + 0.04)
    higher = means["share higher"]
    yield Row(
        "The same: stable voxels that are higher", "≤ 2%", f"{higher:.1%}", met=higher <= 0.02
    )
    _, draws = next(module.lesions(data, N_PET_COHORTS))
    r = draws["r_whole"].mean()
    yield Row("NIHSS from real strokes: held-out r", "≥ 0.58", f"{r:.3f}", met=r >= 0.58)


def many_people(work: Path) -> Iterator[Row]:
    module = benchmark("regions.scale")
    small = module.measure(module.THOUSAND, work)
    large = module.measure(module.TEN_THOUSAND, work)
    ratio, times = large.wall_s / small.wall_s, f"{large.wall_s:.0f} s and {small.wall_s:.1f} s"
    yield Row("10,000 people against 1,000", "≤ 12×", times, ratio=ratio, met=ratio <= 12)
    cost = module.measure(module.BIOBANK, work)
    is_met = cost.wall_s <= 600 and cost.peak_gb <= 8
    yield Row("40,000 people at 4 mm", "≤ 600 s, 8 GB", str(cost), met=is_met)


def full_size(work: Path) -> Iterator[Row]:
    module = benchmark("regions.scale")
    cost = module.measure(module.PAPER, work)
    for reader, read_s in apart(module.reading_s, module.PAPER.dataset(work)).items():
        ratio, peer = cost.wall_s / read_s, f"{reader} alone: {read_s:.1f} s"
        yield Row("429 gzipped T1w at 1 mm", "≤ 2× reading", str(cost), peer, ratio, ratio <= 2)


def real_accuracy(data: Path) -> Iterator[Row]:
    module = benchmark("regions.accuracy")
    for measure, lead in [(module.groups, 0), (module.planted_losses, 5), (module.age, None)]:
        for task, results in measure(data):
            ours = (means := results.mean()).pop("neurofoci")
            best = means.idxmin() if lead is None else means.idxmax()
            met = ours <= means[best] if lead is None else ours >= means[best] + lead
            target = "≤ every peer" if lead is None else f"≥ the best SVM + {lead} points"
            yield Row(f"IXI: {task}", target, f"{ours:.2f}", f"{best}: {means[best]:.2f}", met=met)
