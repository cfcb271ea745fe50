"""Held-out performance on real grey-matter maps, beside SVMs, ridge and DecoderRegressor.

    python -m benchmarks.regions.accuracy --data DIR [groups] [planted] [age]

All get the same matrix, folds and in-fold covariate removal. The SVMs have C = 1 and balanced
class weights, and are run on raw and on standardised voxels.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import nibabel as nib
import numpy as np
import pandas as pd
from nilearn.decoding import DecoderRegressor
from nilearn.image import index_img
from sklearn.feature_selection import f_classif
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.common import planted
from benchmarks.regions.reference import design_for, held_out, prepare
from neurofoci.cohort.cells import VoxelSpace
from neurofoci.cohort.covariates.regression import CovariateFit
from neurofoci.imaging.grid import Array, unmask
from neurofoci.regions.design import Design
from neurofoci.regions.evaluation.cross_validation import make_folds
from neurofoci.regions.evaluation.metrics import balanced_accuracy

ANOVA_SHARES = (0.01, 0.05, 0.2)
N_REPEATS, N_COHORTS, FIRST_SEED = 10, 20, 5000


def svm_scores(data: Array, design: Design, test: Array) -> Iterator[tuple[str, Array]]:
    """A linear SVM through its kernel, which gives the same solution sooner."""
    labels = design.labels[~test]
    residuals = CovariateFit(design.covariates, ~test).residuals(data.T)
    seen = residuals[:, ~test]
    best_first = np.argsort(-np.nan_to_num(f_classif(seen.T, labels)[0]))
    subsets = {"linear SVM": slice(None)}
    subsets |= {f"ANOVA {s:.0%} + SVM": best_first[: int(s * len(seen))] for s in ANOVA_SHARES}
    standardised = residuals / np.maximum(seen.std(axis=1, keepdims=True), 1e-9)
    for units, values in [("raw", residuals), ("standardised", standardised)]:
        for name, subset in subsets.items():
            kernel = (chosen := values[subset]).T @ chosen
            svm = SVC(kernel="precomputed", class_weight="balanced").fit(
                kernel[~test][:, ~test], labels
            )
            yield f"{name}, {units}", svm.decision_function(kernel[test][:, ~test])


def svm_accuracies(data: Array, design: Design, seed: int) -> dict[str, float]:
    folds, scores = make_folds(design, seed), {}
    for fold in np.unique(folds):
        for name, values in svm_scores(data, design, folds == fold):
            scores.setdefault(name, np.zeros(len(folds)))[folds == fold] = values
    return {name: balanced_accuracy(design.labels, values) for name, values in scores.items()}


def compare(data: Array, design: Design, space: VoxelSpace, seed: int) -> dict[str, float]:
    ours = held_out(data, design, space, seed).values["balanced_accuracy"]
    return {"neurofoci": ours} | svm_accuracies(data, design, seed)


def groups(data_dir: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each task at 2 mm, with a row for each repeat of the folds and a column for each method."""
    everyone = planted.read_ixi(data_dir, 1)
    ends = everyone.take(np.flatnonzero(everyone.people["age_group"] != "middle"))
    tasks = {
        "old against young, sex removed": (ends, ends.people["age_group"] == "old", "sex"),
        "male against female, age removed": (everyone, everyone.people["sex"] == "M", "age"),
    }
    for title, (maps, labels, covariate) in tasks.items():
        data, space = prepare(maps.images, maps.grid)
        design = design_for(labels.to_numpy(), maps.people, [covariate])
        yield (
            title,
            100 * pd.DataFrame(compare(data, design, space, seed) for seed in range(N_REPEATS)),
        )


def planted_losses(data_dir: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    """A row for each cohort of 50 + 50 people at 4 mm."""
    for kind in ("narrow", "wide"):
        rows = []
        for seed in range(FIRST_SEED, FIRST_SEED + N_COHORTS):
            maps, labels, _ = planted.cohort_with_loss(planted.read_ixi(data_dir), kind, seed)
            data, space = prepare(maps.images, maps.grid)
            rows.append(compare(data, design_for(labels, maps.people), space, seed))
        yield f"{kind} loss", 100 * pd.DataFrame(rows)


def age(data_dir: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    """Mean absolute error in years at 4 mm, with no covariate. Ridge is tuned inside the folds."""
    maps = planted.read_ixi(data_dir)
    data, space = prepare(maps.images, maps.grid)
    design, rows = Design.of(ages := maps.people["age"].to_numpy()), []
    images = nib.Nifti1Image(unmask(data.T, space.mask), maps.grid.affine)
    mask = nib.Nifti1Image(space.mask.astype(np.uint8), maps.grid.affine)
    ridge = RidgeCV(np.logspace(-3, 6, 19))
    for seed in range(3):
        split, decoded = PredefinedSplit(make_folds(design, seed)), np.zeros(len(ages))
        for seen, unseen in split.split():
            with warnings.catch_warnings(action="ignore"):
                decoder = DecoderRegressor(mask=mask, cv=3).fit(index_img(images, seen), ages[seen])
                decoded[unseen] = decoder.predict(index_img(images, unseen))
        predicted = {
            "ridge, raw": cross_val_predict(ridge, data, ages, cv=split),
            "ridge, standardised": cross_val_predict(
                make_pipeline(StandardScaler(), ridge), data, ages, cv=split
            ),
            "DecoderRegressor": decoded,
        }
        errors = {name: np.abs(values - ages).mean() for name, values in predicted.items()}
        rows.append({"neurofoci": held_out(data, design, space, seed).values["mae"]} | errors)
    yield "age, mean absolute error", pd.DataFrame(rows)


def main() -> None:
    parts = {"groups": groups, "planted": planted_losses, "age": age}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds ixi-gm")
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    args = parser.parse_args()
    for name in args.parts or parts:
        for title, results in parts[name](args.data):
            print(f"{title}, {len(results)} times 10 folds")
            print(results.agg(["mean", "std"]).T.round(2).to_string(), flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
