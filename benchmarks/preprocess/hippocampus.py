"""A 30% loss of one hippocampus, planted in raw T1w scans: how much of it reaches the grey matter.

    python -m benchmarks.preprocess.hippocampus --data DIR --work WORK

Each person is set against the other 39, with age, sex and head size removed. The loss is on the
left in every second person. Whatever is up to date in WORK is not computed again.
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.preprocess.registration import GRID, read_person
from benchmarks.preprocess.sick_brains import HIPPOCAMPAL_LOSSES, with_small_hippocampus
from bids_app.cli.main import main as neurofoci
from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.grid import Array
from neurofoci.imaging.nifti import read_volume, write_volume
from neurofoci.imaging.template import SPACE, template_on
from neurofoci.tables import read_json

LOSS = 0.3
SIDES = ("left", "right")


def write_planted(
    data: Path, root: Path, people: list[str], kind: str, sides: tuple[str, str] = SIDES
) -> None:
    for number, person in enumerate(people):
        t1w, labels = read_person(data, person)
        planted = with_small_hippocampus(t1w, labels, sides[number % 2], kind, LOSS)
        path = root / person / "anat" / f"{person}_T1w.nii.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        write_volume(path, planted.data, planted.grid)
    for name in ("participants.tsv", "dataset_description.json"):
        shutil.copyfile(data / "ixi-raw" / name, root / name)


def measures(raw: Path, out: Path, people: list[str]) -> pd.DataFrame:
    """The log of each grey region's sum, and its difference between the sides."""
    neurofoci([str(raw), str(out), "participant", "--modality", "GM", "--nprocs", "1"])
    labels, names = load_atlas().regions_on(GRID)
    sums = []
    for person in people:
        grey = read_volume(out / person / f"anat/{person}_space-{SPACE}_label-GM_probseg.nii.gz")
        sums.append(np.bincount(labels.ravel(), grey.data.ravel())[1:])
    prior = np.bincount(labels.ravel(), template_on(GRID, "gm").ravel()) / np.bincount(
        labels.ravel()
    )
    table = np.log(pd.DataFrame(sums, people, names).loc[:, prior[1:] > 0.4])
    paired = [name.removeprefix("left ") for name in table if name.startswith("left ")]
    asymmetries = {
        f"{name} asymmetry": table[f"left {name}"] - table[f"right {name}"] for name in paired
    }
    return table.join(pd.DataFrame(asymmetries))


def against_the_others(values: pd.DataFrame, healthy: pd.DataFrame, design: Array) -> pd.DataFrame:
    """Each person's t values, from a fit to the other healthy people."""
    rows = []
    for number, covariates in enumerate(design):
        others = np.arange(len(design)) != number
        weights, squares, rank, _ = np.linalg.lstsq(design[others], healthy[others])
        leverage = covariates @ np.linalg.inv(design[others].T @ design[others]) @ covariates
        spread = np.sqrt(squares / (others.sum() - rank) * (1 + leverage))
        rows.append((values.iloc[number] - covariates @ weights) / spread)
    return pd.DataFrame(rows)


def extremes(t_values: pd.DataFrame) -> pd.Series:
    """Each person's lowest region or largest asymmetry."""
    is_asymmetry = t_values.columns.str.endswith("asymmetry")
    return pd.DataFrame(np.where(is_asymmetry, t_values.abs(), -t_values)).max(axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--work", type=Path, required=True)
    args = parser.parse_args()
    table = pd.read_csv(args.data / "ixi-raw/participants.tsv", sep="\t", index_col=0).sort_index()
    people = list(table.index)
    healthy = measures(args.data / "ixi-raw", args.work / "healthy", people)
    records = [
        read_json(args.work / f"healthy/{person}/anat/{person}_desc-registration_metrics.json")
        for person in people
    ]
    print(
        f"Lesions found in {sum('found_lesion_ml' in record for record in records)} healthy people"
    )
    head_sizes = np.log([record["head_size_ml"] for record in records])
    is_male = table["sex"] == "M"
    design = np.column_stack([np.ones(len(people)), table["age"], is_male, head_sizes])
    limit_of_all = np.quantile(extremes(against_the_others(healthy, healthy, design)), 0.95)
    limit_alone = stats.t.isf(
        0.05 / 4, len(people) - 1 - design.shape[1]
    )  # two sides, two measures
    print(f"SD of the asymmetry {healthy['hippocampus asymmetry'].std():.3f}")
    print(f"Limits: {limit_of_all:.2f} over all regions, {limit_alone:.2f} for this one alone")
    is_left = np.arange(len(people)) % 2 == 0
    for kind in HIPPOCAMPAL_LOSSES:
        raw = args.work / f"raw-{kind}"
        if not (raw / "dataset_description.json").exists():
            write_planted(args.data, raw, people, kind)
        planted = measures(raw, args.work / kind, people)
        change = planted - healthy
        kept = np.exp(np.where(is_left, change["left hippocampus"], change["right hippocampus"]))
        t_values = against_the_others(planted, healthy, design)
        by_sum = -np.where(is_left, t_values["left hippocampus"], t_values["right hippocampus"])
        by_asymmetry = t_values["hippocampus asymmetry"] * np.where(is_left, -1, 1)
        best = np.maximum(by_sum, by_asymmetry)
        print(
            f"{kind}: loss {1 - kept.mean():.1%}, t of the sum {by_sum.mean():.1f} and of the "
            f"asymmetry {by_asymmetry.mean():.1f}; found in {np.mean(best > limit_of_all):.0%} "
            f"over all regions, {np.mean(best > limit_alone):.0%} alone"
        )


if __name__ == "__main__":
    main()
