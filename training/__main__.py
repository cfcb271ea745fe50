"""Rebuild the shipped models: python -m training DATA/ic-labels neurofoci/focus/models"""

import logging
from argparse import ArgumentParser
from pathlib import Path

from threadpoolctl import threadpool_limits

from training.shipped import N_RUNS, build_models


def main() -> None:
    parser = ArgumentParser(prog="python -m training", description=__doc__)
    parser.add_argument("labels_dir", type=Path, help="the ic-labels folder")
    parser.add_argument("folder", type=Path, help="where the models are written")
    parser.add_argument("--runs", type=int, default=N_RUNS, help=f"default: {N_RUNS}")
    parser.add_argument("--random-seed", type=int, default=0)
    parser.add_argument("--nprocs", type=int, default=1)
    args = parser.parse_args()
    logging.getLogger("neurofoci.progress").setLevel(logging.INFO)
    args.folder.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1):
        build_models(args.labels_dir, args.folder, args.random_seed, args.runs, args.nprocs)


main()
