"""regions on patients: real strokes, and FDG-PET painted from a real study of Alzheimer's disease.

python -m benchmarks.regions.patients --data DIR [pet] [pet-null] [lesions] [lesions-null]
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.common.painted import CHANGES, paint
from benchmarks.regions.accuracy import svm_accuracies
from benchmarks.regions.reference import prepare
from neurofoci import Regions
from neurofoci.imaging.nifti import to_image
from neurofoci.regions.design import Design

FIRST_SEED = 8000


def pet_cohort(data: Path, disease: str, seed: int, voxel_mm: float = 4) -> dict[str, float]:
    maps, _ = paint(data, seed, disease, voxel_mm=voxel_mm)
    imgs, people = [to_image(image, maps.grid) for image in maps.images], maps.people
    regions = Regions("pet", tracer="FDG", random_state=seed)
    regions.fit(imgs, people["group"], people[["age", "sex"]])
    evidence = regions.maps_["evidence"].get_fdata()[regions.stable_mask_img_.get_fdata() > 0]
    is_control = people["group"] == "CN"
    is_called = regions.predictions_["predicted"] == "AD"
    found = {
        "mask not empty": len(evidence) > 0,
        "stable voxels": len(evidence),
        "share higher": (evidence > 0).mean() if len(evidence) else np.nan,
        "spared tissue is the reference": regions.metrics_["intensity_scaling"] == "spared",
        "balanced accuracy": regions.metrics_["balanced_accuracy"],
        "controls under 65 called patients": is_called[is_control & (people["age"] < 65)].mean(),
        "controls over 70": is_called[is_control & (people["age"] > 70)].mean(),
    }
    if disease not in CHANGES:
        matrix, _ = prepare(maps.images, maps.grid, "pet")
        svms = svm_accuracies(matrix, Design.of(~is_control, maps.covariates), seed)
        found |= {name: value for name, value in svms.items() if name.startswith("linear")}
    return found


def pet(data: Path, n_cohorts: int) -> Iterator[tuple[str, pd.DataFrame]]:
    for disease in ["Alzheimer's", *(name for name in CHANGES if name != "none")]:
        seeds = range(FIRST_SEED, FIRST_SEED + n_cohorts)
        yield disease, pd.DataFrame(pet_cohort(data, disease, seed) for seed in seeds)


def pet_null(data: Path, n_cohorts: int) -> Iterator[tuple[str, pd.DataFrame]]:
    seeds = range(FIRST_SEED, FIRST_SEED + 10 * n_cohorts)
    yield "older, but no disease", pd.DataFrame(pet_cohort(data, "none", seed, 6) for seed in seeds)


def _strokes(data: Path) -> tuple[list[Path], pd.DataFrame]:
    people = pd.read_csv(data / "soop-lesions/participants.tsv", sep="\t")
    folders = (data / "soop-lesions" / person for person in people["participant_id"])
    return [next(folder.glob("anat/*.nii.gz")) for folder in folders], people


def lesions(data: Path, n_cohorts: int) -> Iterator[tuple[str, pd.DataFrame]]:
    """A row for each draw of the folds."""
    paths, people = _strokes(data)
    fits = (
        Regions("lesion", random_state=n).fit(paths, people["nihss"], people)
        for n in range(n_cohorts)
    )
    rows = [
        fit.metrics_ | {"covariates alone": fit.metrics_["covariates_alone"]["r"]} for fit in fits
    ]
    yield (
        "NIHSS",
        pd.DataFrame(rows)[["r_whole", "r", "mae", "covariates alone", "n_stable_voxels"]],
    )


def lesions_null(data: Path, n_cohorts: int) -> Iterator[tuple[str, pd.DataFrame]]:
    """150 patients each, with their scores shuffled."""
    paths, people = _strokes(data)
    rows = []
    for seed in range(FIRST_SEED, FIRST_SEED + 10 * n_cohorts):
        rng = np.random.default_rng(seed)
        chosen = rng.permutation(len(paths))[:150]
        table = people.iloc[chosen][["age", "sex"]].reset_index(drop=True)
        shuffled = rng.permutation(people["nihss"].to_numpy()[chosen])
        found = Regions("lesion").fit([paths[row] for row in chosen], shuffled, table).metrics_
        rows.append({"mask not empty": found["n_stable_voxels"] > 0, "r": found["r"]})
    yield "shuffled NIHSS", pd.DataFrame(rows)


def main() -> None:
    parts = {"pet": pet, "pet-null": pet_null, "lesions": lesions, "lesions-null": lesions_null}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of real data")
    parser.add_argument("--cohorts", type=int, default=10, help="the null parts get ten times this")
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    args = parser.parse_args()
    for name in args.parts or parts:
        for title, results in parts[name](args.data, args.cohorts):
            summary = results.astype(float).agg(["mean", "min", "max"]).T.round(3)
            print(f"{title}, {len(results)} times\n{summary.to_string()}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
