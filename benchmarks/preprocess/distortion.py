"""A known field applied to the real run's mean, for each kind of field map and each direction.

    python -m benchmarks.preprocess.distortion --data DIR

Errors are in mm, in the brain voxels that the field moves by over 3 mm. The median over the brain
is taken off first, since the registration to the T1w undoes it.
"""

import argparse
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.preprocess.fields import (
    KINDS,
    READOUT_S,
    distorted,
    field_hz,
    points_of,
    write_field_map,
)
from bids_app.inputs.field_maps import suffix_of
from neurofoci.imaging.nifti import read_volume
from neurofoci.preprocess.fieldmaps.field_images import FieldImage, read_distortion
from neurofoci.preprocess.registration.itk import voxel_centres
from neurofoci.preprocess.registration.morphology import erode, foreground
from neurofoci.tables import read_json

DIRECTIONS = ("i", "i-", "j", "j-", "k", "k-")


def real_mean(data: Path) -> Any:
    run = nib.load(next(data.glob("studyforrest-raw/*/func/*_bold.nii.gz")))
    return nib.Nifti1Image(np.mean(run.dataobj[..., :10], axis=-1, dtype=np.float32), run.affine)


def errors_mm(mean: Any, kind: str, direction: str, folder: Path) -> dict[str, float]:
    mean.to_filename(folder / "true.nii")
    true = read_volume(folder / "true.nii")
    brain, path = erode(foreground(true), true.grid, 4), folder / "run.nii"
    centre = true.grid.coordinates_mm(brain).mean(axis=0)
    hz = field_hz(points_of(mean.shape, mean.affine) - centre)
    nib.Nifti1Image(distorted(mean.get_fdata(), hz, direction), mean.affine).to_filename(path)
    write_field_map(folder / "fmap/sub-01", kind, mean, centre, direction)
    images = [
        FieldImage(str(file), suffix_of(file), read_json(file.with_suffix(".json")))
        for file in sorted(folder.glob("fmap/*.nii"))
    ]
    sidecar = {"PhaseEncodingDirection": direction, "TotalReadoutTime": READOUT_S}
    found = read_distortion(FieldImage(str(path), "bold", sidecar), read_volume(path), images)
    points = voxel_centres(true.grid)[brain]
    step_mm = mean.affine[:3, "ijk".index(direction[0])] * (-1 if "-" in direction else 1)
    expected = READOUT_S * field_hz(points - centre)[:, None] * step_mm
    missed = found.at(points)[0] @ true.grid.affine[:3, :3].T - expected
    sizes, errors = (
        np.linalg.norm(one, axis=1) for one in (expected, missed - np.median(missed, 0))
    )
    far = sizes > 3
    return {
        "before": sizes[far].mean(),
        "after": errors[far].mean(),
        "elsewhere": errors[~far].mean(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    mean, rows = real_mean(parser.parse_args().data), {}
    for kind, direction in product(KINDS, DIRECTIONS):
        with TemporaryDirectory() as folder, threadpool_limits(1):
            rows[kind, direction] = errors_mm(mean, kind, direction, Path(folder))
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main()
