"""The stable mask beside cluster mass and TFCE, on losses planted in real maps and on painted PET.

    python -m benchmarks.regions.maps --data DIR [--half other] [--cohorts N] [--peer-cohorts N]

Each cohort has two equal groups at 4 mm, with age and sex removed. Every method has a family-wise
error of 5%. The peers are slow, so they may get only the first cohorts; ours is given for both.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits

from benchmarks.common import planted
from benchmarks.common.painted import paint
from benchmarks.common.peer_maps import peer_maps
from benchmarks.common.planted import Maps
from neurofoci import Regions
from neurofoci.imaging.atlas import reference_mask
from neurofoci.imaging.grid import Array, unmask
from neurofoci.imaging.nifti import to_image
from neurofoci.imaging.smoothing import MaskedSmoother

FIRST_SEED, FAR_MM = 5000, 8
KINDS = (*planted.LOSSES, "lesion shape", "strokes", "painted PET", "strong", "precuneus")
OURS = "neurofoci"
_STRONG_LOSS, _SHAPE_LOSS = 0.45, 0.15


@dataclass(frozen=True, eq=False)
class Case:
    """`loss` is the patients' mean loss. True voxels have over a quarter of its peak."""

    maps: Maps
    is_patient: Array
    loss: Array
    kind: str = "GM"


def make_case(data: Path, kind: str, seed: int, half: str) -> Case:
    if kind == "painted PET":
        maps, change = paint(data, seed)
        return Case(maps, (maps.people["group"] == "AD").to_numpy(), np.maximum(-change, 0), "pet")
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    maps, is_patient = planted.two_groups(planted.half_of(planted.read_ixi(data), half), rng)
    if kind == "strokes":  # each patient has their own, on the left, as zeros
        lesions = planted.read_lesions(data)
        on_the_left = lesions[~lesions[:, maps.grid.sides > 0].any(axis=(1, 2, 3))]
        chosen = rng.permutation(on_the_left)[: is_patient.sum()]
        maps.images[is_patient] *= 1 - chosen
        return Case(maps, is_patient, chosen.mean(axis=0))
    if kind == "lesion shape":
        loss = _SHAPE_LOSS * rng.choice(planted.read_lesions(data))
    elif kind == "strong":  # a ball or a Gaussian, on one side
        shape = planted.loss_shape(maps, "narrow", rng) * (maps.grid.sides < 0)[:, None, None]
        loss = _STRONG_LOSS * (shape > 0.25 if seed % 2 else shape)
    elif kind == "precuneus":
        squares = np.square(maps.coordinates_mm - [-8, -56, 40]).sum(axis=-1)
        loss = _STRONG_LOSS * np.exp(-0.5 * squares / 8**2) * (maps.grid.sides < 0)[:, None, None]
    else:
        loss = planted.LOSSES[kind][0] * planted.loss_shape(maps, kind, rng)
    return Case(planted.plant(maps, loss, is_patient, rng), is_patient, loss)


def peers(case: Case, mask: Array, seed: int) -> dict[str, tuple[Array, Array]]:
    """They get PET scaled by the pons, which is the best single region for this disease."""
    images, grid, found = case.maps.images, case.maps.grid, {}
    if case.kind == "pet":
        images = images / images[:, reference_mask("pons", grid)].mean(axis=1)[:, None, None, None]
    for fwhm_mm in (4, 8, 12):
        smooth = MaskedSmoother(mask, grid, fwhm_mm)
        smoothed = np.array([smooth(image[mask]) for image in images])
        results = peer_maps(smoothed, mask, case.is_patient, case.maps.covariates, seed, 99)
        found |= {f"{name}, {fwhm_mm} mm": result for name, result in results.items()}
    return found


def scores(data: Path, kind: str, seed: int, with_peers: bool, half: str = "other") -> pd.DataFrame:
    """A row for each method."""
    case = make_case(data, kind, seed, half)
    grid, imgs = case.maps.grid, [to_image(image, case.maps.grid) for image in case.maps.images]
    regions = Regions(case.kind, tracer="FDG" if case.kind == "pet" else "", random_state=seed)
    regions.fit(imgs, case.is_patient, case.maps.people[["age", "sex"]])
    mask = regions.model_.parts[0].standard.preparation.mask
    ours = {name: image.get_fdata()[mask] for name, image in regions.maps_.items()}
    found = {OURS: (ours["importance"], ours["stable"] > 0)}
    found[f"{OURS}, core"] = ours["importance"], ours["core"] > 0
    found |= peers(case, mask, seed) if with_peers else {}
    truth = case.loss > case.loss.max() / 4
    is_true, is_far = truth[mask], planted.distance_mm(truth, grid)[mask] > FAR_MM
    is_unchanged = planted.distance_mm(case.loss > case.loss.max() / 50, grid)[mask] > 4.5
    is_one_sided = not truth[grid.sides > 0].any()
    rows = {
        name: {
            "true voxels found": chosen[is_true].mean(),
            "share over 8 mm away": is_far[chosen].mean() if chosen.any() else 0,
            "any unchanged voxel": is_unchanged[chosen].any(),
            "crosses": unmask(chosen, mask)[grid.sides > 0].any() if is_one_sided else np.nan,
            "average precision": average_precision_score(is_true, ranking),
        }
        for name, (ranking, chosen) in found.items()
    }
    return pd.DataFrame(rows, dtype=float).T


def mean_of(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables).groupby(level=0, sort=False).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real data")
    parser.add_argument("--half", choices=["other", "tuning", "all"], default="other")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--cohorts", type=int, default=60)
    parser.add_argument("--peer-cohorts", type=int, default=24)
    args = parser.parse_args()
    for kind in args.kinds:
        each = [
            scores(args.data, kind, FIRST_SEED + number, number < args.peer_cohorts, args.half)
            for number in range(args.cohorts)
        ]
        if beside := each[: args.peer_cohorts]:
            print(f"{kind}, {len(beside)} cohorts\n{mean_of(beside).round(2).to_string()}")
        ours = mean_of(each).filter(like=OURS, axis=0).round(3)
        print(f"{kind}, {len(each)} cohorts\n{ours.to_string()}")
        far = [table.loc[OURS, "share over 8 mm away"] for table in each]
        print(f"Median share over 8 mm away: {np.median(far):.3f}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
