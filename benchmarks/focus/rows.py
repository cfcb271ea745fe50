"""The rows that focus has in the table of targets. All but `ica` need the real data."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.common.rows import Row, benchmark, faster


def ica() -> Iterator[Row]:
    module = benchmark("focus.speed")
    found = module.measure(module.USUAL)
    what = "ICA of {n_voxels:,} voxels × {n_volumes} volumes, order {order}".format(**found)
    yield faster(what, 5, found["ica_s"], "`CanICA`, one start", found["canica_s"])
    yield faster("The whole command on it", 1, found["command_s"], "the same", found["canica_s"])


def one_run(data: Path, work: Path) -> Iterator[Row]:
    found = benchmark("focus.accuracy").headline(data, work)
    yield _at_least("Foci planted in one real run that are found", 0.8, found["hybrid_sensitivity"])
    yield _at_least("The same, in the worst person", 0.6, found["worst_person"])
    for score, least in [("sensitivity", 0.8), ("specificity", 0.95)]:
        ours, thesis = found[f"simulated_{score}"], found[f"thesis_{score}"]
        yield _at_least(f"Focus, simulated runs: {score}", least, ours, "`thesis`", thesis)
    yield _at_least("Artefact filter: recovered foci that survive", 0.98, found["survival"])
    what, peer = "Artefact filter: AUC on unseen subjects", "ICA-AROMA's frequency rule"
    yield _at_least(what, 0.93, found["filter_auc"], peer, found["aroma_auc"])


def healthy_runs(data: Path, work: Path) -> Iterator[Row]:
    n_false, n_all = benchmark("focus.healthy_cortex").headline(data, work)
    what = "Healthy real runs and their 4-minute parts with a focus"
    yield Row(what, "none", f"{n_false} of {n_all}", met=n_false == 0)


def several_runs(data: Path, work: Path) -> Iterator[Row]:
    found = benchmark("focus.person").headline(data, work)
    what = "Simulated controls without a focus, at the worst number of runs"
    yield _at_least(what, 0.95, found["person_specificity"])
    yield _at_least("Foci planted in four real runs that are found", 0.95, found["four_runs"])
    yield _at_least("The same, with spike times", 0.95, found["spike_times"])


def denoising(data: Path, work: Path) -> Iterator[Row]:
    own = benchmark("focus.networks").variance_left(data, work)
    planted = benchmark("focus.denoising").responses_left(data, work)
    for what, least, left in [
        ("a real network's own variance", 0.7, own[own["shift_mm"] == 0].min()),
        ("the same, 5 mm misregistered", 0.7, own[own["shift_mm"] != 0].min()),
        ("a planted response", 0.7, planted.min()),
    ]:
        what = f"Left after denoising, at worst: {what}"
        yield _at_least(what, least, left["neurofoci"], "ICA-AROMA's rule", left["aroma"])
    what = "Left after denoising, on average: a planted response"
    ours, aroma = planted["neurofoci"].mean(), planted["aroma"].mean()
    yield _at_least(what, 0.85, ours, "ICA-AROMA's rule", aroma)


def _at_least(what: str, least: float, ours: float, peer: str = "", theirs: float = 0) -> Row:
    against = f"{peer}: {theirs:.3f}" if peer else ""
    ratio = ours / theirs if theirs > 0 else None
    return Row(what, f"≥ {least:.2f}", f"{ours:.3f}", against, ratio, ours >= least)
