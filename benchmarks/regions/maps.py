"""The stable mask beside max-T, cluster mass and TFCE, on losses planted in real maps.

    python -m benchmarks.regions.maps --data DIR [--cohorts N] [--peer-cohorts N] [--strength X]

Each cohort has 50 + 50 people at 4 mm, with age and sex removed. Every method has a family-wise
error of 5%. The peers are slow, so they may get only the first cohorts; ours is given for both.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits

from benchmarks.common import planted
from benchmarks.common.peer_maps import peer_maps
from benchmarks.regions.reference import prepare
from neurofoci.imaging.smoothing import MaskedSmoother
from neurofoci.regions.design import Design
from neurofoci.regions.matrix import Matrix
from neurofoci.regions.stability import PI
from neurofoci.regions.stable_map import stable_map

FIRST_SEED, FAR_MM = 5000, 12


def scores(
    data_dir: Path, kind: str, seed: int, with_peers: bool, strength: float = 1
) -> pd.DataFrame:
    """A row for each method."""
    maps, labels, truth = planted.cohort_with_loss(planted.read_ixi(data_dir), kind, seed, strength)
    data, space = prepare(maps.images, maps.grid)
    ours = stable_map(Matrix(data), Design.of(labels, maps.covariates), space, 0.05, seed)
    found = {"neurofoci": (ours.importance, ours.selection >= PI)}
    for fwhm_mm in (4, 8) if with_peers else ():
        smooth = MaskedSmoother(space.mask, maps.grid, fwhm_mm)
        smoothed = np.array([smooth(image[space.mask]) for image in maps.images])
        peers = peer_maps(smoothed, space.mask, labels, maps.covariates, seed, 99)
        found |= {f"{name}, {fwhm_mm} mm": result for name, result in peers.items()}
    far, true = planted.distance_mm(truth, maps.grid)[space.mask] > FAR_MM, truth[space.mask]
    rows = {
        name: {
            "true voxels found": mask[true].mean(),
            "any far voxel": mask[far].any(),
            "average precision": average_precision_score(true, ranking),
        }
        for name, (ranking, mask) in found.items()
    }
    return pd.DataFrame(rows, dtype=float).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder that holds ixi-gm")
    parser.add_argument("--cohorts", type=int, default=100)
    parser.add_argument("--peer-cohorts", type=int, default=24)
    parser.add_argument("--strength", type=float, default=1, help="times the usual loss")
    args = parser.parse_args()
    for kind in planted.LOSSES:
        each = [
            scores(args.data, kind, FIRST_SEED + n, n < args.peer_cohorts, args.strength)
            for n in range(args.cohorts)
        ]
        if beside := each[: args.peer_cohorts]:
            print(f"{kind}, {len(beside)} cohorts\n{(sum(beside) / len(beside)).round(2)}")
        ours = pd.concat(each).loc[["neurofoci"]].mean().round(2).to_dict()
        print(f"{kind}, neurofoci on {len(each)} cohorts: {ours}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
