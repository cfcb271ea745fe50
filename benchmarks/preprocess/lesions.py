"""Real shapes of strokes planted in real T1w scans, with no mask: what preprocessing makes of them.

    python -m benchmarks.preprocess.lesions --data DIR

Each result is set beside that of the same scan without the lesion.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.preprocess.atrophy import with_shrunken_brain
from benchmarks.preprocess.registration import GRID, dice, held_out_people, read_person
from benchmarks.preprocess.sick_brains import (
    LESIONS,
    lesion_shapes,
    volume_ml,
    with_lesion,
    with_wide_ventricles,
)
from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.template import template_mask
from neurofoci.preprocess.anat.grey_matter import modulated_grey
from neurofoci.preprocess.anat.head_size import measure_head
from neurofoci.preprocess.anat.normalisation import Normalisation, normalise
from neurofoci.preprocess.registration.itk import pull
from neurofoci.preprocess.registration.morphology import dilate

VOLUMES_ML = (5, 30, 100, 250, 1000)  # the last stands for the largest of all
_N_TUNED_ON, _N_SHAPES = 4, 4


def grey_of(result: Normalisation) -> Array:
    return modulated_grey(result.anatomy, result.warp.forward(), result.warp.inverse(), GRID).data


def compare(healthy: Normalisation, sick: Normalisation, lesion: Volume) -> dict[str, float]:
    true = pull(lesion, healthy.warp.forward(), GRID) > 0.5
    warped = pull(lesion, sick.warp.forward(), GRID) > 0.5
    far = template_mask(GRID) & ~dilate(true, GRID, 10)
    before, after = grey_of(healthy), grey_of(sick)
    found = sick.anatomy.lesion
    return {
        "mL": volume_ml(lesion),
        "passed": not sick.quality.fault,
        "score": sick.quality.score,
        "found": found is not None,
        "Dice": dice(found.data, lesion.data) if found else np.nan,
        "volume kept": warped.sum() / true.sum(),
        "grey in it": after[true].sum() / before[true].sum(),
        "grey far off": after[far].sum() / before[far].sum(),
        "head size": measure_head(sick.person).volume_ml / measure_head(healthy.person).volume_ml,
    }


def lesion_rows(data: Path, person: str, shapes: list[Volume]) -> Iterator[dict]:
    t1w, labels = read_person(data, person)
    healthy = normalise(t1w)
    rng = np.random.default_rng(0)
    for size_ml, shape in zip(VOLUMES_ML, shapes, strict=True):
        lesion = (pull(shape, healthy.warp.inverse(), t1w.grid) > 0.5) & (labels.data > 1)
        for kind in LESIONS:
            sick = normalise(with_lesion(t1w, labels, lesion, kind, rng))
            yield {"size": size_ml, "kind": kind} | compare(healthy, sick, Volume(lesion, t1w.grid))
    for name, image in {
        "ventricles 4 mm wider": with_wide_ventricles(t1w, labels, 4),
        "ventricles 10 mm wider": with_wide_ventricles(t1w, labels, 10),
        "a brain 25% smaller": with_shrunken_brain(t1w, labels, 0.25),
    }.items():
        result = normalise(image)
        found_ml = volume_ml(result.anatomy.lesion) if result.anatomy.lesion else 0
        print(f"{person}, {name}: {result.quality}, lesion of {found_ml:.0f} mL", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    by_size = lesion_shapes(data, VOLUMES_ML, _N_TUNED_ON + _N_SHAPES)
    rows = []
    with threadpool_limits(1):
        for number, person in enumerate(held_out_people(data)[2::8][:_N_SHAPES], _N_TUNED_ON):
            rows += lesion_rows(data, person, [shapes[number] for shapes in by_size])
    table = pd.DataFrame(rows)
    print(table.groupby(["size", "kind"]).mean().round(2).to_string())
    print(table.groupby("found").mean(numeric_only=True).round(2).to_string())
    print(f"{table['passed'].sum()} of {len(table)} passed; lowest score {table['score'].min()}")


if __name__ == "__main__":
    main()
