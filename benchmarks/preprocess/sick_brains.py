"""Disease planted in a real T1w: lesions of real shapes, wide ventricles, a small hippocampus."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.preprocess.atrophy import with_local_loss
from benchmarks.preprocess.registration import grey_and_white
from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.nifti import read_volume
from neurofoci.imaging.smoothing import smooth

LESIONS = ("cavity", "infarct", "tumour")
HIPPOCAMPAL_LOSSES = ("shrunken", "eroded", "diluted")
HIPPOCAMPUS = {"left": 48, "right": 47}  # DLMUSE's labels
_LATERAL_VENTRICLES = (51, 52)


def lesion_shapes(data: Path, volumes_ml: Sequence[float], n_each: int) -> list[list[Volume]]:
    """For each volume, the real strokes on the template that come closest to it."""
    paths = sorted(data.glob("soop-lesions/sub-*/anat/*_lesion.nii.gz"))
    sizes_ml = np.array([volume_ml(read_volume(path)) for path in paths])
    nearest = [np.argsort(np.abs(sizes_ml - wanted))[:n_each] for wanted in volumes_ml]
    return [[read_volume(paths[index]) for index in indices] for indices in nearest]


def volume_ml(mask: Volume) -> float:
    return float(mask.data.sum() * mask.grid.voxel_volume_mm3 / 1000)


def with_lesion(
    t1w: Volume, labels: Volume, lesion: Array, kind: str, rng: np.random.Generator
) -> Volume:
    """A cavity holds fluid. An infarct is mottled, between fluid and grey matter.

    A tumour is as bright as grey matter, which is the hardest case for a segmentation.
    """
    fluid, grey = _tissue_levels(t1w, labels)
    level, mottling = {"cavity": (0, 0), "infarct": (0.55, 0.2), "tumour": (1, 0.1)}[kind]
    texture = smooth(rng.standard_normal(lesion.shape), t1w.grid, 8)
    inside = fluid + (grey - fluid) * (level + mottling * texture / texture.std())
    inside = np.abs(inside + 0.03 * grey * rng.standard_normal(lesion.shape))
    share = smooth(lesion, t1w.grid, 2)
    return Volume((share * inside + (1 - share) * t1w.data).astype(np.float32), t1w.grid)


def with_wide_ventricles(t1w: Volume, labels: Volume, growth_mm: float) -> Volume:
    """The lateral ventricles grow into the tissue around them."""
    ventricles = np.isin(labels.data, _LATERAL_VENTRICLES)
    distance_mm = ndimage.distance_transform_edt(~ventricles, t1w.grid.voxel_sizes_mm)
    share = smooth(distance_mm <= growth_mm, t1w.grid, 2)
    return _with_fluid(t1w, labels, share)


def with_small_hippocampus(
    t1w: Volume, labels: Volume, side: str, kind: str, loss: float
) -> Volume:
    """One hippocampus loses this share of its tissue.

    It is "shrunken" if its neighbours move in, "eroded" if fluid takes the place of its surface,
    and "diluted" if fluid takes a share of every voxel.
    """
    region = labels.data == HIPPOCAMPUS[side]
    if kind == "shrunken":
        return _shrunken(t1w, region, loss)
    if kind == "diluted":
        return _with_fluid(t1w, labels, loss * region)
    depth = smooth(region, t1w.grid, 5)
    return _with_fluid(t1w, labels, region & (depth <= np.quantile(depth[region], loss)))


def _shrunken(t1w: Volume, region: Array, loss: float) -> Volume:
    """A thin structure loses less than `with_local_loss` is asked for, so the loss is measured."""
    asked = loss
    for _ in range(3):
        left = with_local_loss(Volume(1.0 * region, t1w.grid), region, asked).data.sum()
        asked *= loss / (1 - left / region.sum())
    return with_local_loss(t1w, region, asked)


def _with_fluid(t1w: Volume, labels: Volume, share: Array) -> Volume:
    mixed = share * _tissue_levels(t1w, labels)[0] + (1 - 1.0 * share) * t1w.data
    return Volume(mixed.astype(np.float32), t1w.grid)


def _tissue_levels(t1w: Volume, labels: Volume) -> tuple[Array, Array]:
    """How bright fluid and grey matter would be in each voxel, under the coil's shading."""
    grey, white = (ndimage.binary_erosion(tissue) for tissue in grey_and_white(labels))
    fluid = ndimage.binary_erosion(np.isin(labels.data, _LATERAL_VENTRICLES))
    shading = smooth(t1w.data * white, t1w.grid, 30) / (smooth(white, t1w.grid, 30) + 1e-9)
    fluid_share, grey_share = (np.median(t1w.data[at] / shading[at]) for at in (fluid, grey))
    return fluid_share * shading, grey_share * shading
