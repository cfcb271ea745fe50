"""Average precision with which each method's map ranks a planted region.

    python -m benchmarks.regions.ranking

The peers keep their defaults, get the same smoothed images with age and sex removed, and are
ranked by the size of their weights. The voxels are coarse because the peers are slow.
"""

import argparse
import warnings
from collections.abc import Sequence

import nibabel as nib
import numpy as np
import pandas as pd
from joblib import parallel_config
from nilearn.decoding import Decoder, FREMClassifier, SpaceNetClassifier
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits

from benchmarks.regions.reference import map_of, prepare_simulated, residualised
from neurofoci.imaging.grid import unmask
from neurofoci.simulate.cohort import simulate_cohort

PEERS = {"Decoder": Decoder, "FREM": FREMClassifier, "SpaceNet": SpaceNetClassifier}


def precisions(
    n_people: int, voxel_mm: float, deficit: float, seed: int, peers: Sequence[str]
) -> dict[str, float]:
    """Ours and each peer's. The peers get two processes."""
    sizes = dict.fromkeys(["AD", "CN"], n_people // 2)
    cohort = simulate_cohort(sizes, voxel_mm=voxel_mm, deficit=deficit, seed=seed)
    data, space, design = prepare_simulated(cohort)
    matrix, mask = residualised(data, design), space.mask
    images = nib.Nifti1Image(unmask(matrix.voxels(slice(None)), mask), cohort.grid.affine)
    mask_image = nib.Nifti1Image(mask.astype(np.uint8), cohort.grid.affine)
    maps = {"neurofoci": map_of(data, design, space).importance}
    for name in peers:
        # joblib's default workers would linger for minutes, and hold up this process's end.
        with warnings.catch_warnings(action="ignore"), parallel_config("multiprocessing"):
            fitted = PEERS[name](mask=mask_image, n_jobs=2).fit(images, design.labels.astype(int))
        maps[name] = np.abs(fitted.coef_).ravel()
    return {name: average_precision_score(cohort.truth[mask], maps[name]) for name in maps}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=200)
    parser.add_argument("--voxel-mm", type=float, default=4.0)
    parser.add_argument("--deficits", type=float, nargs="+", default=[0.05, 0.1])
    parser.add_argument("--cohorts", type=int, default=3)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=["Decoder", "FREM"])
    args = parser.parse_args()
    for deficit in args.deficits:
        table = pd.DataFrame(
            precisions(args.people, args.voxel_mm, deficit, seed, args.peers)
            for seed in range(args.cohorts)
        )
        print(f"deficit {deficit}: {table.mean().round(2).to_dict()}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
