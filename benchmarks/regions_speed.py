"""CPU time and memory of regions beside the literal loop and nilearn's Decoder, on one thread.

    python -m benchmarks.regions_speed map
    python -m benchmarks.regions_speed command

The peers repeat identical work, so a stated part of it is timed and scaled up.
"""

import argparse
import resource
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage
from threadpoolctl import threadpool_limits

from benchmarks.measuring import apart, run_command
from benchmarks.regions_reference import literal_loop
from bids_app.cli.main import limit_library_threads
from neurofoci.imaging.grid import Array
from neurofoci.regions import stability
from neurofoci.regions.design import Design, Stream
from neurofoci.regions.matrix import Matrix, full_memory_mb
from neurofoci.regions.validation import N_FOLDS, make_folds, permutation_scores

SIZES = {"AD": 198, "CN": 231}
N_PEOPLE, PAPER_VOXELS, N_PLANTED = 429, 1_650_857, 3000
N_PERMUTATIONS = 5
STEM = "group/contrast-ADvsCN_mod-GM"


def timed(function: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The shortest CPU time in seconds, and the result."""
    seconds = []
    for _ in range(repeats):
        start, result = time.process_time(), function()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def stability_map(n_timed: int) -> None:
    rng, design = np.random.default_rng(0), Design.of(np.arange(N_PEOPLE) < SIZES["AD"])
    data = np.empty((N_PEOPLE, PAPER_VOXELS), np.float32, order="F")  # as Residualise writes it
    for part in np.array_split(data.T, 200):
        ndimage.uniform_filter1d(rng.standard_normal(part.shape, np.float32), 4, 0, output=part)
    data[design.labels, :N_PLANTED] -= 0.4
    pass_s, _ = timed(lambda: design.response().astype(np.float32) @ data, 3)
    print(f"{N_PEOPLE} × {PAPER_VOXELS:,}; one pass (a matrix-vector product) {pass_s:.2f} s")
    seconds, threshold = timed(
        lambda: stability.calibrate_threshold(Matrix(data), design, 0.05, stability.Plan())
    )
    print(f"λ = {threshold:.3f} by 199 permutations: {seconds:.1f} s")
    for plan in (stability.Plan("bootstrap"), stability.Plan("halves")):
        print(f"{plan.n_resamples} resamples, {plan.resampling}")
        compare_with_loop(data, design.response(), plan.counts(design), threshold, n_timed, pass_s)


def compare_with_loop(
    data: Array, response: Array, counts: Array, threshold: float, n_timed: int, pass_s: float
) -> None:
    arguments, few = (Matrix(data), response, counts, threshold), counts[:n_timed]
    ours_s, screened = timed(lambda: stability.selection_probabilities(*arguments), 3)
    whole_s, (exact, _) = timed(lambda: stability.stability_maps(*arguments))
    loop_s, literal = 0.0, []
    for part in np.array_split(data, 4, axis=1):  # whole, its copies would triple the memory
        by_person = np.ascontiguousarray(part)  # the order in which the loop is fastest
        seconds, found = timed(partial(literal_loop, by_person, response, few, threshold))
        loop_s += seconds * len(counts) / n_timed
        literal.append(found)
    same, _ = stability.stability_maps(Matrix(data), response, few, threshold)
    print(f"  literal loop {loop_s:.0f} s, scaled from {n_timed} resamples")
    for name, seconds in [("stability map", ours_s), ("with every voxel resampled", whole_s)]:
        print(f"  {name} {seconds:.2f} s: {loop_s / seconds:.0f}×, {seconds / pass_s:.1f} passes")
    print(f"  voxels unlike the loop's: {np.sum(abs(same - np.concatenate(literal)) > 1e-6)}")
    stable = [int(np.sum(found >= stability.PI)) for found in (screened, exact)]
    print(f"  stable voxels, screened and not: {stable}")
    print(f"  largest probability lost to the screen: {np.abs(exact - screened).max():.2f}")


def whole_command(n_timed: int) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        apart(simulate, folder / "bids")
        ours_s, ours_mb = apart(our_command, folder, "out", "--work-dir", str(folder / "work"))
        small_s, small_mb = apart(our_command, folder, "small", "--mem-mb", "400")
        tables = [
            (folder / out / f"{STEM}_predictions.tsv").read_text() for out in ("out", "small")
        ]
        matrix = Matrix.open(next(folder.rglob("residuals.npy")))
        design = Design.load(next(folder.rglob("design.tsv")))
        numbers = range(1, N_PERMUTATIONS + 1)
        permutation_s = (
            timed(lambda: list(permutation_scores(matrix, design, numbers)))[0] / N_PERMUTATIONS
        )
        peer_s, peer_mb, peer_right = apart(decoder, folder, design, n_timed)
        permuted = design.permuted(Stream.PERMUTATIONS.generator(0, 1))
        peer_permutation_s, *_ = apart(decoder, folder, permuted, n_timed)
        people = pd.read_csv(folder / "out" / f"{STEM}_predictions.tsv", sep="\t").query(
            "fold <= @n_timed"
        )
    print(f"{matrix.n_people} × {matrix.n_voxels:,}")
    print(f"Decoder is scaled from {n_timed} of {N_FOLDS} folds, without reading or smoothing")
    print(f"command  {ours_s:.1f} s, Decoder {peer_s:.0f} s: {peer_s / ours_s:.0f}×")
    print(
        f"permutation  {permutation_s:.2f} s, Decoder {peer_permutation_s:.0f} s: "
        f"{peer_permutation_s / permutation_s:.0f}×"
    )
    allowed_mb = full_memory_mb(matrix.n_people, matrix.n_voxels)
    print(f"peak memory  {ours_mb:.0f} MB of {allowed_mb:.0f} allowed, Decoder {peer_mb:.0f} MB")
    same, right = tables[0] == tables[1], (people["group"] == people["predicted"]).mean()
    print(f"--mem-mb 400  {small_mb:.0f} MB, {small_s:.1f} s, same predictions: {same}")
    print(f"accuracy in those folds  {right:.2f}, Decoder {peer_right:.2f}")


def simulate(folder: Path) -> None:
    from bids_app.tools.simulated_bids import write_cohorts
    from neurofoci.simulate.cohort import simulate_cohort

    write_cohorts(folder, [simulate_cohort(SIZES, voxel_mm=1.98)])


def our_command(folder: Path, out: str, *options: str) -> tuple[float, float]:
    contrast = ["--modality", "GM", "--contrast", "AD:CN", "--nprocs", "1"]
    cost = run_command("neurofoci", folder / "bids", folder / out, "group", *contrast, *options)
    return cost.cpu_s, 1000 * cost.peak_gb


def decoder(folder: Path, design: Design, n_timed: int) -> tuple[float, float, float]:
    """Decoder's defaults on our smoothed images, already in memory, and on our folds."""
    import nibabel as nib
    from nilearn.decoding import Decoder

    mask = nib.load(folder / "out" / f"{STEM}_desc-analysis_mask.nii.gz")
    data = np.load(next(folder.rglob("matrix.npy")), mmap_mode="r")

    def images(rows: Array) -> Any:
        stack = np.zeros((*mask.shape, rows.sum()), np.float32, order="F")
        stack[mask.get_fdata() > 0] = data[rows].T
        return nib.Nifti1Image(stack, mask.affine)

    def one_fold(test: Array) -> tuple[float, Array]:
        seen, unseen, labels = images(~test), images(test), design.labels.astype(int)
        return timed(
            lambda: Decoder(mask=mask).fit(seen, labels[~test]).predict(unseen) == labels[test]
        )

    folds = make_folds(design, 0)
    seconds, right = zip(*(one_fold(folds == fold) for fold in range(n_timed)), strict=True)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024e-6
    return N_FOLDS * float(np.mean(seconds)), peak_mb, float(np.concatenate(right).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["map", "command"])
    parser.add_argument("--resamples", type=int, default=2, help="of the loop's 100 to time")
    parser.add_argument("--folds", type=int, default=1, help="of Decoder's 10 to time")
    args = parser.parse_args()
    limit_library_threads()
    with threadpool_limits(1):
        if args.part == "map":
            stability_map(args.resamples)
        else:
            whole_command(args.folds)


if __name__ == "__main__":
    main()
