"""Rebuild the default atlas: python -m training.atlas DATA neurofoci/imaging/data/IXI40.nii.gz

DATA holds ixi-raw and ixi-raw-labels. Each person's labels are warped onto the template, and each
voxel takes the structure that most people have there. The table beside the shipped image says
which MUSE labels make up each structure.
"""

import logging
from argparse import ArgumentParser
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage
from threadpoolctl import threadpool_limits

from neurofoci.imaging.atlas import default_structures
from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.nifti import read_volume, write_volume
from neurofoci.imaging.template import template_grid, template_mask
from neurofoci.preprocess.anat.brain_extraction import extract_brain
from neurofoci.preprocess.anat.template_warp import fine_warp
from neurofoci.preprocess.registration.itk import pull, voxel_centres
from neurofoci.preprocess.registration.morphology import dilate
from neurofoci.progress import track

GRID = template_grid(1)
# A gyrus takes the white matter this close to its cortex. With less, well-known peaks such as that
# of the hand area are named "frontal white matter".
_GYRAL_WHITE_MM = 4
_MARGIN_MM = 3  # beyond the template's brain, for the other MNI templates and for smoothed maps
# MUSE has one label for the brainstem. Two parallel planes divide it, read off the template's
# midline: through the notch above the pons and the lower edge of the tectum, and through the
# notch below the pons. A plane holds the points with z + _TILT * y equal to its value.
_TILT, _ABOVE_PONS_MM, _BELOW_PONS_MM = 0.3, -27.5, -57.5


def warped_labels(data: Path, person: str) -> Array:
    """One person's MUSE labels on `GRID`."""
    anatomy, start = extract_brain(read_volume(data / f"ixi-raw/{person}/anat/{person}_T1w.nii.gz"))
    labels = read_volume(data / f"ixi-raw-labels/{person}_dseg.nii.gz")
    return pull(labels, fine_warp(anatomy, start).forward(), GRID, order=0).astype(np.uint8)


def fuse(people: Iterable[Array], structures: pd.DataFrame) -> Volume:
    """The structure with most votes at each voxel in or near the template's brain."""
    brain = dilate(template_mask(GRID), GRID, _MARGIN_MM)
    brain |= brain[::-1]
    votes = _count_votes(people, structures, brain)
    votes[0] = 0
    labels = np.zeros(GRID.shape, np.uint8)
    labels[brain] = votes.argmax(axis=0)
    nearest = ndimage.distance_transform_edt(labels == 0, None, False, return_indices=True)
    labels = labels[tuple(nearest)] * brain
    _widen_gyri(labels, structures)
    middle = len(labels) // 2
    labels[:middle] = labels[:middle:-1]  # ties for the nearest may fall differently on each side
    _divide_brainstem(labels, dict(zip(structures["name"], structures.index, strict=True)))
    return Volume(labels, GRID)


def structure_numbers(structures: pd.DataFrame) -> Array:
    """The atlas's label for each MUSE label; 0 for what lies outside the brain."""
    numbers = np.zeros(256, np.uint8)
    for index, muse_labels in structures["muse_labels"].dropna().items():
        numbers[list(map(int, muse_labels.split()))] = index
    return numbers


def _count_votes(people: Iterable[Array], structures: pd.DataFrame, brain: Array) -> Array:
    """Shape (structures + 1, voxels). The template is symmetric, so both hemispheres vote."""
    structure_of = structure_numbers(structures)
    votes = np.zeros((len(structures) + 1, brain.sum()), np.uint16)
    for labels in people:
        for view in (labels, labels[::-1]):
            votes[structure_of[view[brain]], np.arange(votes.shape[1])] += 1
    return votes


def _widen_gyri(labels: Array, structures: pd.DataFrame) -> None:
    """Give a lobe's white matter the name of the nearest grey matter, where that is cortex."""
    tissue, index = structures["tissue"], structures.index
    of_lobe = structures["lobe"].str.endswith(" lobe", na=False)
    is_grey = np.isin(labels, index[tissue.isin(["cortex", "grey"])])
    distance_mm, nearest = ndimage.distance_transform_edt(~is_grey, return_indices=True)
    grey = labels[tuple(nearest)]
    gyral = np.isin(labels, index[of_lobe & (tissue == "white")]) & (distance_mm <= _GYRAL_WHITE_MM)
    gyral &= np.isin(grey, index[tissue == "cortex"])
    labels[gyral] = grey[gyral]


def _divide_brainstem(labels: Array, index_of: dict[str, int]) -> None:
    height_mm, brainstem = voxel_centres(GRID) @ [0, _TILT, 1], labels == index_of["pons"]
    labels[brainstem & (height_mm > _ABOVE_PONS_MM)] = index_of["midbrain"]
    labels[brainstem & (height_mm < _BELOW_PONS_MM)] = index_of["medulla oblongata"]


def main() -> None:
    parser = ArgumentParser(prog="python -m training.atlas", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real data")
    parser.add_argument("image", type=Path, help="where the label image is written")
    args = parser.parse_args()
    logging.getLogger("neurofoci.progress").setLevel(logging.INFO)
    people = sorted(folder.name for folder in args.data.glob("ixi-raw/sub-*"))
    if not people:
        parser.error(f"{args.data} has no folder ixi-raw with people in it")
    with threadpool_limits(1):
        warped = (warped_labels(args.data, person) for person in track(people, "people"))
        atlas = fuse(warped, default_structures())
    write_volume(args.image, atlas.data, atlas.grid)


if __name__ == "__main__":
    main()
