"""Head size against DLMUSE's intracranial mask, and under known changes of the scan.

python -m benchmarks.preprocess.head_size --data DIR
"""

import argparse
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.preprocess.atrophy import with_shrunken_brain
from benchmarks.preprocess.registration import held_out_people, read_person
from benchmarks.preprocess.stress import moved, slices
from neurofoci.imaging.grid import Volume, bounding_box
from neurofoci.preprocess.anat.head_size import measure_head
from neurofoci.preprocess.anat.normalisation import normalise
from neurofoci.progress import track


def head_ml(t1w: Volume) -> float:
    return measure_head(normalise(t1w).person).volume_ml


def altered(t1w: Volume, labels: Volume) -> dict[str, Volume]:
    return {
        "head 15% smaller": moved("", t1w, [10, 0, 5], 0.85 ** (1 / 3))[1],
        "head 15% larger": moved("", t1w, [-10, 5, 0], 1.15 ** (1 / 3))[1],
        "brain 10% smaller, same skull": with_shrunken_brain(t1w, labels, 0.1),
        "lowest 30 mm of the brain cut off": slices(
            t1w, bounding_box(labels.data > 0)[2].start + 15
        ),
        "stripped": Volume(t1w.data * (labels.data > 0), t1w.grid),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    table = pd.read_csv(data / "ixi-raw" / "participants.tsv", sep="\t", index_col=0)
    table, changes = table.loc[held_out_people(data)], []
    with threadpool_limits(1):
        for index, person in enumerate(track(table.index, "people")):
            t1w, labels = read_person(data, person)
            table.loc[person, "ours"] = size = head_ml(t1w)
            table.loc[person, "labels"] = (labels.data > 0).sum() * t1w.grid.voxel_volume_mm3 / 1000
            if index % 6 == 0:
                changes.append({k: head_ml(v) / size for k, v in altered(t1w, labels).items()})
    ratio = table.ours / table.labels
    print(f"{len(table)} people: r = {table.ours.corr(table.labels):.3f}. Ours over the labels':")
    print(ratio.groupby(table.age_group).agg(["mean", "std"]).round(3))
    print(f"{len(changes)} people, altered over unaltered:")
    print(pd.DataFrame(changes).agg(["mean", "min", "max"]).T.round(3))


if __name__ == "__main__":
    main()
