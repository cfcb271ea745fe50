"""Balanced accuracy on real grey-matter maps, beside linear SVM and ANOVA + SVM.

    python -m benchmarks.regions_accuracy --data DIR

All get the same matrix, folds and in-fold covariate removal. The SVMs have C = 1 and balanced
class weights, and are run on raw and on standardised voxels.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_selection import f_classif
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.regions_reference import prepare, residualised
from neurofoci.imaging.grid import Array
from neurofoci.imaging.nifti import read_volume
from neurofoci.regions.covariates import CovariateFit
from neurofoci.regions.design import Design
from neurofoci.regions.metrics import balanced_accuracy
from neurofoci.regions.validation import cross_validate, make_folds

ANOVA_SHARES = (0.05, 0.2)
N_REPEATS = 10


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


def compare(data: Array, design: Design, seed: int) -> dict[str, float]:
    folds = make_folds(design, seed)
    scores = {
        "neurofoci": cross_validate(residualised(data, design), design, folds, seed=seed).scores
    }
    for fold in np.unique(folds):
        for name, values in svm_scores(data, design, folds == fold):
            scores.setdefault(name, np.zeros(len(folds)))[folds == fold] = values
    return {name: balanced_accuracy(design.labels, values) for name, values in scores.items()}


def accuracies(data_dir: Path) -> Iterator[tuple[str, pd.DataFrame]]:
    """Each task, with a row for each repeat of the folds and a column for each method."""
    root = data_dir / "ixi-gm"
    everyone = pd.read_csv(root / "participants.tsv", sep="\t")
    ends = everyone[everyone["age_group"] != "middle"]
    tasks = {
        "old against young, sex removed": (ends, ends["age_group"] == "old", ends["sex"] == "M"),
        "male against female, age removed": (everyone, everyone["sex"] == "M", everyone["age"]),
    }
    for title, (people, labels, covariate) in tasks.items():
        paths = [next(root.glob(f"{person}/anat/*.nii.gz")) for person in people["participant_id"]]
        data, _ = prepare([read_volume(path) for path in paths])
        design = Design.of(labels.to_numpy(), covariate.to_numpy())
        yield title, pd.DataFrame(compare(data, design, seed) for seed in range(N_REPEATS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds ixi-gm")
    for title, results in accuracies(parser.parse_args().data):
        print(f"{title}, {N_REPEATS} repeats of 10 folds")
        print((100 * results).agg(["mean", "std"]).T.round(1).to_string(), flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
