"""The targets of deviations, each beside its peer."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.common.rows import Row, benchmark, faster

_PEER = "t test at 8 mm"


def one_person() -> Iterator[Row]:
    """In CPU seconds."""
    timings = benchmark("deviations.speed").measure()
    for way, cost in timings.one.items():
        what = f"deviations, {way}: one new person with saved norms"
        yield Row(what, "≤ 2 s", f"{cost.cpu_s:.2f} s", met=cost.cpu_s <= 2)
    for way, cost in timings.cohort.items():
        what = f"deviations, {way}: each of {timings.n_people} people, the norms included"
        each_s = cost.cpu_s / timings.n_people
        yield faster(what, 20, each_s, "`SecondLevelModel`", timings.peer.cpu_s)


def healthy_people(data: Path) -> Iterator[Row]:
    table = benchmark("deviations.accuracy").false_alarms(data, "other")
    for controls, found in table.iterrows():
        what, most = (
            f"Healthy people called abnormal: {controls} controls",
            0.05 + 2 * found["error"],
        )
        ours = "{abnormal:.1%}; young {young:.1%}, old {old:.1%}".format(**found)
        target = f"5%; within sampling error, ≤ {most:.1%}"
        yield Row(what, target, ours, met=found["abnormal"] <= most)


def single_cases(data: Path) -> Iterator[Row]:
    module = benchmark("deviations.accuracy")
    patients = module.pet(data, "other").loc["Alzheimer's"]
    what = "Painted FDG-PET: Alzheimer's patients called abnormal"
    yield _twice(what, patients["abnormal"], patients["peer_abnormal"])
    cases = module.grey_matter(data, "other")
    for name, case in cases.filter(like="σ", axis=0).iterrows():
        yield _twice(f"Cortical losses found: {name}", case["found"], case["peer_found"])
    for name, case in cases.filter(regex="hippocamp.*30%", axis=0).iterrows():
        ours, peer = case["found"], f"{_PEER}: {case['peer_found']:.2f}"
        yield Row(f"Found in maps: {name}", "≥ 0.90", f"{ours:.2f}", peer, met=ours >= 0.9)


def _twice(what: str, ours: float, theirs: float) -> Row:
    ratio = ours / theirs if theirs else None
    return Row(what, "≥ 2×", f"{ours:.2f}", f"{_PEER}: {theirs:.2f}", ratio, ours >= 2 * theirs)


def raw_hippocampus(data: Path, work: Path) -> Iterator[Row]:
    table = benchmark("deviations.raw_scans").small_hippocampi(data, work / "hippocampi")
    found = table["found"].mean()
    yield Row("Found in raw T1w: one hippocampus, 30%", "≥ 0.90", f"{found:.2f}", met=found >= 0.9)
