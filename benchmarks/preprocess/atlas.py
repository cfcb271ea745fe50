"""How much grey matter the default atlas names, and how often its method names it rightly.

    python -m benchmarks.preprocess.atlas --data DIR

For the second, an atlas is made from half of the people and compared with the labels of the rest.
"""

import argparse
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from neurofoci.imaging.atlas import default_structures, load_atlas
from neurofoci.imaging.grid import Array
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.resampling import resample
from neurofoci.progress import track
from training.atlas import fuse, structure_numbers, warped_labels


def coverage(data: Path) -> None:
    paths = sorted(data.glob("ixi-gm/sub-*/anat/*.nii.gz"))
    grey = sum(read_volume(path).data for path in paths) / len(paths)
    labels = resample(load_atlas().labels, read_volume(paths[0]).grid, order=0)
    tissues = default_structures()["tissue"]
    white = np.isin(labels, tissues.index[tissues == "white"])
    print(f"Grey matter of {len(paths)} maps in ixi-gm:")
    print(f"  unlabelled {np.average(labels == 0, weights=grey):.2%}")
    print(f"  named as white matter {np.average(white, weights=grey):.1%}")


def agreement(people: list[Array]) -> None:
    structures = default_structures()
    atlas = fuse(people[::2], structures).data
    is_grey = np.r_[False, structures["tissue"].isin(["cortex", "grey"])]
    lobes = np.r_[-1, structures["lobe"].factorize()[0]]
    scores = []
    for labels in people[1::2]:
        own = structure_numbers(structures)[labels]
        true, named = own[is_grey[own]], atlas[is_grey[own]]
        scores.append([np.mean(true == named), np.mean(lobes[true] == lobes[named])])
    structure, lobe = np.mean(scores, axis=0)
    print(f"Grey voxels of {len(scores)} held-out people that get their own label's")
    print(f"  structure {structure:.1%}\n  lobe {lobe:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    people = sorted(folder.name for folder in data.glob("ixi-raw/sub-*"))
    with threadpool_limits(1):
        coverage(data)
        agreement([warped_labels(data, person) for person in track(people, "people")])


if __name__ == "__main__":
    main()
