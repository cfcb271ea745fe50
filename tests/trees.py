"""Small BIDS trees whose images only have to be found, not analysed."""

import json

import nibabel as nib
import numpy as np

from bids_app.cli.parser import parse_settings
from bids_app.cli.plan import make_plan


def make_tree(root, *names, n_volumes=30):
    """Write a tiny image for each name, in the folder that BIDS gives it, or at a given path."""
    for name in names:
        datatype = "func" if "_bold." in name or "task-" in name else "anat"
        folders = [part for part in name.split("_") if part.startswith(("sub-", "ses-"))]
        folder = root.joinpath(*folders, "pet" if "_pet." in name else datatype)
        path = root / name if "/" in name else folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        image = nib.Nifti1Image(np.ones((2, 2, 2, n_volumes)[: 3 + ("_bold." in name)]), np.eye(4))
        image.header["pixdim"][4] = 2
        nib.save(image, path)
    return root


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def plan_of(root, level, *options):
    return make_plan(parse_settings([str(root), "out", level, *map(str, options)]))


def found(plan):
    """The names of all planned scans, sound or not."""
    return sorted(scan.path.name for scan in [*plan.scans, *plan.faults])
