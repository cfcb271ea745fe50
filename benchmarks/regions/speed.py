"""CPU time and memory of regions beside the literal loop and nilearn's Decoder, on one thread.

    python -m benchmarks.regions.speed map|command

The peers repeat identical work, so a stated part of it is timed and scaled up.
"""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from benchmarks.common.measuring import Cost, apart, run_command, run_function
from benchmarks.common.paths import CONTRAST, neurofoci
from benchmarks.regions.reference import literal_loop
from neurofoci.cohort.matrix import Matrix
from neurofoci.cohort.memory import full_memory_mb
from neurofoci.imaging.grid import Array
from neurofoci.regions.design import Design, Stream
from neurofoci.regions.evaluation.cross_validation import N_FOLDS, make_folds
from neurofoci.regions.prediction.model_file import load_model
from neurofoci.regions.selection import resampling as stability
from neurofoci.regions.stages import Analysis, permute, select_stable

SIZES = {"AD": 198, "CN": 231}
N_PEOPLE, PAPER_VOXELS, N_PLANTED = sum(SIZES.values()), 1_650_857, 3000
VOXEL_MM = 1.98
TIMED_RESAMPLES, TIMED_PERMUTATIONS, TIMED_NULL_MAPS = 2, 25, 10
SMALL_MB = 400
STEM = "group/contrast-ADvsCN_mod-GM"


def stability_map() -> dict[str, dict[str, float]]:
    """The figures for each kind of resampling, at the λ that permutations set."""
    rng, design = np.random.default_rng(0), Design.of(np.arange(N_PEOPLE) < SIZES["AD"])
    data = np.empty((N_PEOPLE, PAPER_VOXELS), np.float32, order="F")  # as Residualise writes it
    for part in np.array_split(data.T, 200):
        ndimage.uniform_filter1d(rng.standard_normal(part.shape, np.float32), 4, 0, output=part)
    data[design.labels, :N_PLANTED] -= 0.4
    one_pass, _ = run_function(lambda: design.response().astype(np.float32) @ data, 3)
    calibration, threshold = run_function(
        lambda: stability.calibrate_threshold(
            Matrix(data), design, 0.05, stability.ResamplingPlan()
        )
    )
    shared = {"pass_s": one_pass.cpu_s, "lambda_s": calibration.cpu_s}
    return {
        kind: shared
        | compare_with_loop(
            data, design.response(), stability.ResamplingPlan(kind).counts(design), threshold
        )
        for kind in ("bootstrap", "halves")
    }


def compare_with_loop(
    data: Array, response: Array, counts: Array, threshold: float
) -> dict[str, float]:
    arguments, few = (Matrix(data), response, counts, threshold), counts[:TIMED_RESAMPLES]
    ours, screened = run_function(lambda: stability.selection_probabilities(*arguments), 3)
    whole, (exact, _) = run_function(lambda: stability.stability_maps(*arguments))
    loop_s, literal = 0.0, []
    for part in np.array_split(data, 4, axis=1):  # whole, its copies would triple the memory
        by_person = np.ascontiguousarray(part)  # the order in which the loop is fastest
        cost, found = run_function(partial(literal_loop, by_person, response, few, threshold))
        loop_s += cost.cpu_s * len(counts) / len(few)
        literal.append(found)
    same, _ = stability.stability_maps(Matrix(data), response, few, threshold)
    return {
        "loop_s": loop_s,
        "screened_s": ours.cpu_s,
        "every_voxel_s": whole.cpu_s,
        "voxels_unlike_the_loop": np.sum(abs(same - np.concatenate(literal)) > 1e-6),
        "stable_voxels_lost": np.sum((exact >= stability.PI) & (screened < stability.PI)),
        "largest_probability_lost": np.abs(exact - screened).max(),
    }


def whole_command() -> dict[str, float]:
    """The command from gzipped images to its report, and Decoder on the first of its folds."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        groups = [f"{group}={size}" for group, size in SIZES.items()]
        simulate = ["regions", folder / "bids", "--groups", *groups, "--voxel-mm", VOXEL_MM]
        run_command("neurofoci-tools", "simulate", *simulate)
        ours = neurofoci(folder / "bids", folder / "out", *CONTRAST, "--work-dir", folder / "work")
        small = neurofoci(folder / "bids", folder / "small", *CONTRAST, "--mem-mb", SMALL_MB)
        people, again = (
            pd.read_csv(folder / out / f"{STEM}_predictions.tsv", sep="\t")
            for out in ("out", "small")
        )
        matrix = Matrix.open(next(folder.rglob("matrix.npy")))
        design = Design.load(next(folder.rglob("design.tsv")))
        numbers = range(1, TIMED_PERMUTATIONS + 1)
        (part,) = load_model(folder / "out" / f"{STEM}_model.npz").parts
        space = part.standard.preparation.space
        permutations, _ = run_function(lambda: permute(Analysis(matrix, design, [space]), numbers))
        mapping, _ = run_function(lambda: select_stable(Analysis(matrix, design, [space]), 0.05))
        peer_map = apart(permuted_tfce, folder, design)
        peer, peer_accuracy = apart(decoder, folder, design)
        permuted = design.permuted(Stream.PERMUTATIONS.generator(0, 1))
        peer_permutation, _ = apart(decoder, folder, permuted)
    return {
        "n_voxels": matrix.n_voxels,
        "command_s": ours.cpu_s,
        "decoder_s": N_FOLDS * peer.cpu_s,
        "permutation_s": permutations.cpu_s / len(numbers),
        "decoder_permutation_s": N_FOLDS * peer_permutation.cpu_s,
        "map_s": mapping.cpu_s,
        "tfce_s": peer_map.cpu_s * 1000 / (TIMED_NULL_MAPS + 1),
        "peak_mb": 1000 * ours.peak_gb,
        "allowed_mb": full_memory_mb(matrix.n_people, matrix.n_voxels),
        "decoder_mb": 1000 * peer.peak_gb,
        "small_s": small.cpu_s,
        "small_mb": 1000 * small.peak_gb,
        "small_is_the_same": people.equals(again),
        "fold_accuracy": people.query("fold == 1").eval("group == predicted").mean(),
        "decoder_fold_accuracy": peer_accuracy,
    }


def permuted_tfce(folder: Path, design: Design) -> Cost:
    """nilearn's corrected map on our matrix, for a few of the 1,000 permutations."""
    from nilearn.maskers import NiftiMasker
    from nilearn.mass_univariate import permuted_ols

    masker = NiftiMasker(folder / "out" / f"{STEM}_desc-analysis_mask.nii.gz").fit()
    data, covariates = np.load(next(folder.rglob("matrix.npy"))), design.fit.basis

    def run(n_maps: int) -> Cost:
        arguments = {"model_intercept": False, "n_perm": n_maps, "masker": masker, "tfce": True}
        return run_function(
            lambda: permuted_ols(1.0 * design.labels, data, covariates, **arguments)
        )[0]

    one, more = run(1), run(TIMED_NULL_MAPS + 2)  # their difference leaves out the set-up
    return Cost(more.wall_s - one.wall_s, more.cpu_s - one.cpu_s, more.peak_gb)


def decoder(folder: Path, design: Design) -> tuple[Cost, float]:
    """Decoder's defaults on our smoothed images, already in memory, and on our first fold."""
    import nibabel as nib
    from nilearn.decoding import Decoder

    mask = nib.load(folder / "out" / f"{STEM}_desc-analysis_mask.nii.gz")
    data = np.load(next(folder.rglob("matrix.npy")), mmap_mode="r")

    def images(rows: Array) -> Any:
        stack = np.zeros((*mask.shape, rows.sum()), np.float32, order="F")
        stack[mask.get_fdata() > 0] = data[rows].T
        return nib.Nifti1Image(stack, mask.affine)

    test, labels = make_folds(design, 0) == 0, design.labels.astype(int)
    seen, unseen = images(~test), images(test)
    return run_function(
        lambda: np.mean(Decoder(mask=mask).fit(seen, labels[~test]).predict(unseen) == labels[test])
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["map", "command"])
    if parser.parse_args().part == "map":
        figures = apart(stability_map)
    else:
        figures = {"command": apart(whole_command)}
    print(pd.DataFrame(figures, dtype=float).round(2).to_string())


if __name__ == "__main__":
    main()
