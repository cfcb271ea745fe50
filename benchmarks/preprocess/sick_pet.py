"""Simulated PET of sick brains on real anatomies: how well it registers, and whether it passes.

python -m benchmarks.preprocess.sick_pet --data DIR [--people N]
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from nibabel.affines import apply_affine
from threadpoolctl import threadpool_limits

from benchmarks.preprocess.dynamic_pet import simulate_pet
from benchmarks.preprocess.registration import grey_and_white, held_out_people, read_person
from benchmarks.preprocess.sick_brains import lesion_shapes, with_lesion
from benchmarks.preprocess.stress import brain_points
from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.template import template_grid
from neurofoci.preprocess.anat.normalisation import Normalisation, normalise
from neurofoci.preprocess.registration.coregistration import coregister
from neurofoci.preprocess.registration.itk import pull, voxel_centres
from neurofoci.preprocess.registration.morphology import foreground

_FIRST_CORTICAL_LABEL = 100


def uptakes(
    t1w: Volume, labels: Volume, healthy: Normalisation, lesion: Array
) -> Iterator[tuple[str, Array]]:
    """Relative activity for each tracer and disease, on the T1w's grid."""
    grey, white = grey_and_white(labels)
    scalp = foreground(t1w) & (labels.data == 0)
    cortex = labels.data >= _FIRST_CORTICAL_LABEL
    grid = template_grid(2)
    _, y_mm, z_mm = np.moveaxis(voxel_centres(grid), -1, 0)
    behind_and_below = (y_mm < -35) | ((z_mm < -5) & (y_mm < 15))
    temporoparietal = cortex * pull(
        Volume(behind_and_below, grid), healthy.warp.inverse(), t1w.grid
    )
    fdg = grey + 0.25 * white + 0.1 * scalp
    yield "FDG, healthy", fdg
    yield "FDG, Alzheimer's", fdg * (1 - 0.5 * temporoparietal)
    yield "FDG, stroke", fdg * (1 - 0.9 * lesion)
    yield "FDG, hot tumour", np.where(lesion, 2.5, fdg)
    yield "amyloid, negative", 0.5 * grey + white + 0.3 * scalp
    yield "amyloid, borderline", 0.5 * grey + 0.4 * cortex + white + 0.3 * scalp
    yield "amyloid, positive", 0.5 * grey + 0.9 * cortex + white + 0.3 * scalp
    yield "tau, negative", grey + 1.1 * white + 0.9 * scalp
    yield "tau, positive", grey + 2 * temporoparietal + 1.1 * white + 0.9 * scalp


def measure(data: Path, person: str, shape: Volume, rng: np.random.Generator) -> Iterator[dict]:
    t1w, labels = read_person(data, person)
    healthy = normalise(t1w)
    lesion = (pull(shape, healthy.warp.inverse(), t1w.grid) > 0.5) & (labels.data > 1)
    true_mm = brain_points(healthy.person.transform)
    for case, uptake in uptakes(t1w, labels, healthy, lesion):
        pet = simulate_pet(Volume(uptake.astype(np.float32), t1w.grid), [3000], [900], rng)
        routes = {"T1w": healthy.person, "no T1w": None}
        if kind := {"FDG, stroke": "cavity", "FDG, hot tumour": "tumour"}.get(case):
            routes["T1w with it"] = normalise(with_lesion(t1w, labels, lesion, kind, rng)).person
        for route, anatomy in routes.items():
            found = coregister(Volume(pet.frames[0], pet.grid), anatomy, 5)
            errors = brain_points(found.to_template) - apply_affine(pet.positions[0], true_mm)
            yield {
                "case": case,
                "route": route,
                "score": found.quality.score,
                "passed": not found.quality.fault,
                "error_mm": np.median(np.linalg.norm(errors, axis=1)),
                "fault": found.quality.fault,
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--people", type=int, default=8)
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    shapes = [shapes[0] for shapes in lesion_shapes(args.data, [450, 100, 250, 30], 1)]
    rows = []
    with threadpool_limits(1):
        for number, person in enumerate(held_out_people(args.data)[::-1][: args.people]):
            rows += measure(args.data, person, shapes[number % len(shapes)], rng)
    table = pd.DataFrame(rows)
    summary = {"score": ["min", "max"], "passed": ["sum", "count"], "error_mm": ["median", "max"]}
    print(table.groupby(["case", "route"], sort=False).agg(summary).round(2).to_string())
    print(table[~table["passed"]].round(2).to_string())


if __name__ == "__main__":
    main()
