"""Real scans made harder, and real scans made wrong: what registers, and what is rejected.

    python -m benchmarks.preprocess.stress --data DIR

The shift is the median distance from where the unaltered scan's registration puts the brain.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import SimpleITK as sitk
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation
from threadpoolctl import threadpool_limits

from benchmarks.preprocess.dynamic_pet import fdg_uptake, simulate_pet
from benchmarks.preprocess.registration import GRID, grey_and_white, held_out_people, read_person
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid, Volume
from neurofoci.imaging.nifti import read_header
from neurofoci.imaging.smoothing import smooth
from neurofoci.imaging.template import template_mask
from neurofoci.preprocess.anat.normalisation import normalise
from neurofoci.preprocess.bold.registered_run import flattened
from neurofoci.preprocess.raw_images import read_head, read_volumes
from neurofoci.preprocess.registration import itk, quality_control
from neurofoci.preprocess.registration.coregistration import coregister
from neurofoci.preprocess.registration.head import Normalised
from neurofoci.preprocess.registration.morphology import foreground

# A name, an image, and the matrix from the unaltered scan's points to its own.
Case = tuple[str, Volume, Array]
SAME = np.eye(4)


def moved(name: str, image: Volume, degrees: list[float], scale: float = 1) -> Case:
    turn = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    matrix = from_matvec(scale * turn, [200, -300, 400])
    return name, Volume(image.data, Grid(image.grid.shape, matrix @ image.grid.affine)), matrix


def slices(image: Volume, first: int, last: int | None = None, thickness: int = 1) -> Volume:
    """Some axial slices, each the mean of `thickness` of the image's."""
    part = image.data[:, :, first:last]
    data = part[:, :, : part.shape[2] // thickness * thickness].reshape(
        *part.shape[:2], -1, thickness
    )
    spacing = from_matvec(np.diag([1.0, 1, thickness]), [0, 0, first + (thickness - 1) / 2])
    return Volume(data.mean(axis=3), Grid(data.shape[:3], image.grid.affine @ spacing))


def low_contrast(image: Volume, share: float = 0.15) -> Volume:
    """This share of the contrast within the brain, under 6% noise, as in a fast multiband run."""
    head, grid = foreground(image), image.grid
    trend = smooth(image.data * head, grid, 20) / (smooth(head, grid, 20) + 1e-6)
    dull = np.where(ndimage.binary_erosion(head), trend + share * (image.data - trend), image.data)
    noise = np.random.default_rng(0).normal(0, 0.06 * np.median(image.data[head]), grid.shape)
    return Volume((dull + noise * head).astype(np.float32), grid)


def t1w_cases(t1w: Volume, brain: Array) -> Iterator[Case]:
    data, rng, white = t1w.data, np.random.default_rng(0), np.percentile(t1w.data[brain], 85)
    offsets = itk.voxel_centres(t1w.grid) - t1w.grid.coordinates_mm(brain).mean(axis=0)
    cavity = brain & (np.linalg.norm(offsets - [-42, 0, 15], axis=-1) < 28)
    air = ~brain & (data < 0.15 * white)
    for name, altered in {
        "unaltered": data,
        "bias of 3 to 1": data * np.exp(offsets @ [0, 0.55, 0.3] / 90),
        "noise of 12%": np.abs(data + rng.normal(0, 0.12 * white, data.shape)),
        "noisy air, as in MP2RAGE": np.where(air, rng.uniform(0, 1.3 * white, data.shape), data),
        "already stripped": data * brain,
        "cavity 56 mm wide, no mask": np.where(cavity, 0.15 * white, data),
        "WRONG: T2-like contrast": np.where(brain, 1.3 * white - data, data / 2).clip(0),
    }.items():
        yield name, Volume(altered.astype(np.float32), t1w.grid), SAME
    yield "6 mm slices", slices(t1w, 0, thickness=3), SAME
    yield moved("turned 35, 10 and 20 degrees", t1w, [35, 10, 20])
    yield moved("a small child's size", t1w, [0, 0, 0], 0.78)
    yield moved("WRONG: back to front", t1w, [0, 0, 180])
    yield moved("WRONG: upside down", t1w, [0, 180, 0])


def bold_cases(mean: Volume) -> Iterator[Case]:
    yield "unaltered", mean, SAME
    yield moved("turned 25, 8 and 10 degrees", mean, [25, 8, 10])
    for name, first in {"low": 0, "middle": 10, "high": 22}.items():
        yield moved(f"{name} slab of 43 mm", slices(mean, first, first + 13), [0, 0, 0])
        dull = slices(low_contrast(mean), first, first + 13)
        yield moved(f"{name} slab of low contrast", dull, [0, 0, 0])
    yield moved("WRONG: back to front", mean, [0, 0, 180])
    yield "WRONG: left and right exchanged", Volume(mean.data[::-1], mean.grid), SAME


def report(
    name: str, found: sitk.Transform, true_mm: Array, judged: quality_control.RegistrationQuality
) -> None:
    shift = np.median(np.linalg.norm(brain_points(found) - true_mm, axis=1))
    verdict = "rejected" if judged.fault else "passed"
    print(f"{name:45} score {judged.score:5.2f} {verdict:8} shift {shift:5.1f} mm", flush=True)


def brain_points(transform: sitk.Transform) -> Array:
    return itk.mapped_points(transform, GRID)[template_mask(GRID)]


def stress_t1w(data: Path) -> None:
    t1w, labels = read_person(data, held_out_people(data)[-1])
    for name, image, matrix in t1w_cases(t1w, labels.data > 0):
        try:
            result = normalise(image)
        except InputError as error:
            print(f"T1w, {name:40} rejected: {error}")
            continue
        person, judged = result.person, result.quality
        if lesion := result.anatomy.lesion:
            name += f" (lesion of {lesion.data.sum() * lesion.grid.voxel_volume_mm3 / 1000:.0f} mL)"
        if name == "unaltered":
            points = brain_points(person.transform)
        report(f"T1w, {name}", person.transform, apply_affine(matrix, points), judged)


def real_person_and_mean(data: Path) -> tuple[Normalised, Volume]:
    t1w, run = (next(data.glob(f"studyforrest-raw/*/*/*_{s}.nii.gz")) for s in ("T1w", "bold"))
    mean = Volume(np.mean(read_volumes(run, range(10)), axis=0), read_header(run).grid)
    return normalise(read_head(t1w)).person, mean


def stress_strangers(data: Path) -> None:
    """The real run, with each held-out T1w, and simulated PET with its own T1w and another."""
    flat, rng = flattened(real_person_and_mean(data)[1]), np.random.default_rng(0)
    images = {"BOLD, stranger": (flat, 0), "BOLD slab, stranger": (slices(flat, 10, 23), 0)}
    rows = []
    for name in held_out_people(data):
        t1w, labels = read_person(data, name)
        uptake = fdg_uptake(*grey_and_white(labels), foreground(t1w))
        pet = simulate_pet(Volume(uptake, t1w.grid), [3000], [900], rng)
        images["PET, own"], person = (Volume(pet.frames[0], pet.grid), 5), normalise(t1w).person
        for case, (image, resolution_mm) in images.items():
            judged = coregister(image, person, resolution_mm).quality
            rows.append({"case": case, "score": judged.score, "passed": judged.fault is None})
        images["PET, stranger"] = images["PET, own"]
    summary = {"score": ["min", "max"], "passed": ["sum", "count"]}
    print(pd.DataFrame(rows).groupby("case").agg(summary).round(2))


def stress_bold(data: Path) -> None:
    person, mean = real_person_and_mean(data)
    points = brain_points(coregister(flattened(mean), person, 0).to_template)
    for name, image, matrix in bold_cases(mean):
        for route, anatomy in {"BOLD": person, "BOLD without T1w": None}.items():
            found = coregister(flattened(image), anatomy, 0)
            report(
                f"{route}, {name}", found.to_template, apply_affine(matrix, points), found.quality
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    with threadpool_limits(1):
        stress_t1w(data)
        stress_bold(data)
        stress_strangers(data)


if __name__ == "__main__":
    main()
