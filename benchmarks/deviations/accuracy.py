"""How often deviations calls healthy people abnormal, and finds what was planted, beside nilearn.

    python -m benchmarks.deviations.accuracy --data DIR [--half tuning] [--only PART ...]

The parts are healthy, grey, sick, pet and clean. The constants were chosen on the tuning half of
ixi-gm, and on painted cohorts with seeds below 100. The peer looks for losses alone, and its
threshold gives it the false alarms that deviations has on the same healthy people.
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common.painted import paint
from benchmarks.common.planted import Maps, half_of, read_ixi
from benchmarks.deviations.cases import Case, Cases
from benchmarks.deviations.clinic_pet import clinic_pet
from benchmarks.deviations.peer import SingleCase
from neurofoci import Deviations
from neurofoci.deviations.assessing.assessment import Assessment
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array
from neurofoci.imaging.nifti import to_image

COVARIATES = ["age", "sex"]
_TRUE_SHARE = 0.25  # of the planted peak


@dataclass(frozen=True, eq=False)
class Trial:
    """Norms from some controls, and the people who are not among them."""

    deviations: Deviations
    peer: SingleCase | None
    others: Maps

    @classmethod
    def of(cls, controls: Maps, others: Maps, with_peer: bool = False, **options: str) -> "Trial":
        imgs = [to_image(image, controls.grid) for image in controls.images]
        deviations = Deviations(**options).fit(imgs, controls.people[COVARIATES])
        return cls(deviations, SingleCase(imgs, controls.covariates) if with_peer else None, others)

    def rows(self, name: str, case: Case | None, seed: int) -> Iterator[dict]:
        rng, others = np.random.default_rng(seed), self.others
        for row, image in enumerate(others.images):
            change = case(rng) if case else None
            img = to_image(image if change is None else image * (1 + change), others.grid)
            (result,) = self.deviations.assess([img], others.people[COVARIATES].iloc[[row]])
            scored = {"case": name, "age": others.people["age"][row]} | _scored(result, change)
            if self.peer:
                t = self.peer.t(img, others.covariates[row])
                scored["peer_t"] = -t.min()
                if change is not None:
                    is_true = _truth(change)[self.peer.mask.get_fdata() > 0]
                    scored["peer_true_t"] = -t[is_true].min(initial=0)
            yield scored


def _truth(change: Array) -> Array:
    return np.abs(change) > _TRUE_SHARE * np.abs(change).max()


def _scored(result: Assessment, change: Array | None) -> dict:
    scored = {
        "abnormal": result.status == "abnormal",
        "inconclusive": result.status == "inconclusive",
        "rise": any(finding.direction == "higher" for finding in result.findings),
        "loss": any(finding.direction == "lower" for finding in result.findings),
    }
    if change is None:
        return scored
    mask, truth = result.maps.mask().data, _truth(change)
    x_sides = set(result.maps.places.preparation.grid.sides[truth.any(axis=(1, 2))])
    healthy_side = {"left": -1, "right": 1}.get(result.findings[0].side) if mask.any() else None
    return scored | {
        "found": (mask & truth).any(),
        "wrong_side": healthy_side is not None and healthy_side not in x_sides,
        "inside": truth[mask].mean() if (mask & truth).any() else np.nan,
        "findings": len(result.findings) or np.nan,
    }


def splits(maps: Maps, n_controls: int, n_splits: int, most: int) -> Iterator[tuple[Maps, Maps]]:
    for seed in range(n_splits):
        order = np.random.default_rng([n_controls, seed]).permutation(len(maps.people))
        yield maps.take(order[:n_controls]), maps.take(order[n_controls:][:most])


def summary(rows: list[dict]) -> pd.DataFrame:
    table = pd.DataFrame(rows)
    healthy = table[table["case"] == "healthy"]
    if "peer_t" in table:
        limit = healthy["peer_t"].quantile(1 - healthy["abnormal"].mean())
        table["peer_abnormal"] = table.pop("peer_t") > limit
        if "peer_true_t" in table:
            table["peer_found"] = table.pop("peer_true_t") > limit
    by_case = table.drop(columns="age").set_index("case").astype(float).groupby("case", sort=False)
    return by_case.mean().round(2).assign(n=by_case.size())


def false_alarms(data: Path, half: str) -> pd.DataFrame:
    """By the number of controls and by age. 140 controls need both halves of ixi-gm.

    An infarct is a true finding, so whoever has one may be a control but is not counted.
    """
    rows, everyone = [], read_ixi(data, 2)
    for n_controls, n_splits in [(20, 40), (50, 20), (140, 10)]:
        maps = half_of(everyone, half if n_controls < 89 else "all")
        for split in splits(maps, n_controls, n_splits, 40):
            rows += _healthy_rows(f"grey matter, {n_controls}", *split, kind="GM")
    painted = clinic_pet(data, _first_seed(half) + 50, half, (0, 800))
    for n_controls, n_splits in [(20, 30), (200, 8)]:
        for split in splits(painted, n_controls, n_splits, max(40, n_controls // 2)):
            rows += _healthy_rows(f"PET, {n_controls}", *split, kind="pet")
    table = pd.DataFrame(rows)
    by_age = table.pivot_table("abnormal", "controls", "third of age")
    by_set = table.groupby(["controls", "set"])["abnormal"].mean().groupby("controls")
    overall = table.groupby("controls", sort=False)[["abnormal", "inconclusive", "dropped"]].mean()
    spread = {"error": by_set.sem(), "worst tenth": by_set.quantile(0.9)}
    return overall.assign(**spread).join(by_age).round(3)


def _healthy_rows(name: str, controls: Maps, others: Maps, kind: str) -> list[dict]:
    """None if too few controls are usable, since those norms are refused."""
    try:
        trial = Trial.of(controls, others, kind=kind)
    except InputError as error:
        print(f"{name}: {error}", file=sys.stderr)
        return []
    known = {
        "controls": name,
        "set": controls.people["age"].sum(),
        "dropped": len(trial.deviations.excluded_) / len(controls.people),
    }
    if "has_infarct" in others.people:
        others = others.take(np.flatnonzero(~others.people["has_infarct"]))
        trial = replace(trial, others=others)
    thirds = pd.qcut(others.people["age"], 3, ["young", "middle", "old"])
    rows = zip(trial.rows("healthy", None, 0), thirds, strict=True)
    return [row | known | {"third of age": third} for row, third in rows]


def grey_matter(data: Path, half: str, n_controls: int = 50, n_splits: int = 3) -> pd.DataFrame:
    maps = half_of(read_ixi(data, 1), half)
    cases, rows = Cases(maps, data), []
    planted = {
        "healthy": None,
        "σ 7 mm, 70% loss": cases.blob(7, -0.7),
        "σ 12 mm, 45% loss": cases.blob(12, -0.45),
        "σ 20 mm, 30% loss": cases.blob(20, -0.3),
        "one hippocampus, 30%": cases.structure("hippocampus", -0.3),
        "one hippocampus, 20%": cases.structure("hippocampus", -0.2),
        "both hippocampi, 30%": cases.structure("hippocampus", -0.3, both_sides=True),
    }
    for seed, split in enumerate(splits(maps, n_controls, n_splits, 40)):
        trial = Trial.of(*split, with_peer=True)
        for name, case in planted.items():
            rows += trial.rows(name, case, seed)
    return summary(rows)


def sick_brains(data: Path, half: str) -> pd.DataFrame:
    """Lesions and wide changes, in real grey matter and in painted PET, in both directions."""
    painted = paint(data, _first_seed(half), "none", (0, 89))[0]
    rows = []
    for kind, maps in {"GM": half_of(read_ixi(data, 2), half), "pet": painted}.items():
        cases = Cases(maps, data)
        planted = {
            "stroke, all lost": cases.stroke(-1),
            "stroke, 60% lost": cases.stroke(-0.6),
            "tumour of that shape, twice": cases.stroke(1),
            "σ 12 mm, 80% rise": cases.blob(12, 0.8),
            "hemisphere, 25% loss": cases.hemisphere(-0.25),
            "hemisphere, all lost": cases.hemisphere(-1),
            "two thirds, 25% loss": cases.back(-0.25),
        }
        for seed, split in enumerate(splits(maps, 40, 2, 40)):
            trial = Trial.of(*split, kind=kind, direction="both")
            for name, case in planted.items():
                rows += trial.rows(f"{kind}: {name}", case, seed)
    return summary(rows)


def _first_seed(half: str) -> int:
    return 0 if half == "tuning" else 100


def pet(
    data: Path, half: str, is_clean: bool = False, n_controls: int = 100, n_cohorts: int = 6
) -> pd.DataFrame:
    """With a clinic's flaws, unless it `is_clean`."""
    rows, sizes = [], (92, n_controls + 100)
    for seed in range(_first_seed(half), _first_seed(half) + n_cohorts):
        maps = (
            paint(data, seed, sizes=sizes)[0] if is_clean else clinic_pet(data, seed, half, sizes)
        )
        patients, healthy, controls = map(
            maps.take, np.split(np.arange(len(maps.people)), [92, 192])
        )
        trial = Trial.of(controls, healthy, with_peer=True, kind="pet")
        rows += trial.rows("healthy", None, 0)
        trial = Trial(trial.deviations, trial.peer, patients)
        rows += trial.rows("Alzheimer's", None, 0)
        trial.deviations.set_params(direction="both")
        rows += trial.rows("Alzheimer's, both directions", None, 0)
    return summary(rows)


def main() -> None:
    parts: dict[str, Callable[[Path, str], pd.DataFrame]]
    parts = {"healthy": false_alarms, "grey": grey_matter, "sick": sick_brains, "pet": pet}
    parts["clean"] = partial(pet, is_clean=True, n_cohorts=2)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--half", choices=["tuning", "other"], default="other")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    for name in args.only:
        print(parts[name](args.data, args.half).to_string(), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
