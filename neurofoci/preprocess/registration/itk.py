"""The one place where RAS+ arrays and matrices meet ITK, whose world is LPS.

As in ITK, a transform takes points of the space that an image is resampled *into* to points of
the space that the image comes from.
"""

from pathlib import Path

import numpy as np
import SimpleITK as sitk
from nibabel.affines import apply_affine, from_matvec

from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array, Grid, Volume

_FLIP = np.diag([-1.0, -1.0, 1.0, 1.0])  # RAS to LPS, and back

# ITK's sums depend on its thread count. People and volumes are spread over the cores instead.
sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(1)


def to_image(data: Array, grid: Grid) -> sitk.Image:
    image = sitk.GetImageFromArray(np.ascontiguousarray(data.T, np.float32))
    origin, spacing, direction = _geometry(grid)
    image.SetOrigin(origin)
    image.SetSpacing(spacing)
    image.SetDirection(direction)
    return image


def to_array(image: sitk.Image) -> Array:
    """The voxels in the grid's axis order. A vector image has its components first."""
    return sitk.GetArrayFromImage(image).T


def linear(matrix: Array) -> sitk.Transform:
    """The transform of a 4 × 4 matrix between RAS+ points."""
    lps = _FLIP @ matrix @ _FLIP
    return sitk.AffineTransform(lps[:3, :3].ravel().tolist(), lps[:3, 3].tolist())


def linear_part(warp: sitk.Transform) -> Array:
    """The RAS+ matrix that ends a chain of transforms."""
    parameters = np.array(sitk.CompositeTransform(warp).GetNthTransform(0).GetParameters())
    return _FLIP @ from_matvec(parameters[:9].reshape(3, 3), parameters[9:]) @ _FLIP


def chain(*transforms: sitk.Transform) -> sitk.Transform:
    """The transform that takes a point through each of these, in the order given."""
    composite = sitk.CompositeTransform(transforms[::-1])
    composite.FlattenTransform()
    return composite


def scaled_field(field: sitk.Image, factor: float) -> sitk.Image:
    scaled = sitk.GetImageFromArray(factor * sitk.GetArrayFromImage(field), isVector=True)
    scaled.CopyInformation(field)
    return scaled


def pull(volume: Volume, transform: sitk.Transform, grid: Grid, order: int = 1) -> Array:
    """Resample on `grid`, with zeros beyond the faces: `order` 0 for labels, 1 for intensities."""
    image = to_image(volume.data, volume.grid)
    kind = sitk.sitkLinear if order else sitk.sitkNearestNeighbor
    return to_array(sitk.Resample(image, grid.shape, transform, kind, *_geometry(grid)))


def field_of_view(source: Grid, transform: sitk.Transform, grid: Grid) -> Array:
    """The voxels of `grid` that the transform takes into `source`."""
    shape = np.array(source.shape)
    one_voxel = Grid((1, 1, 1), source.affine @ from_matvec(np.diag(shape * 1.0), (shape - 1) / 2))
    return pull(Volume(np.ones((1, 1, 1)), one_voxel), transform, grid, 0) > 0


def mapped_points(transform: sitk.Transform, grid: Grid) -> Array:
    """Where the transform takes each voxel of `grid`, in RAS+ mm: shape (*grid.shape, 3)."""
    field = sitk.TransformToDisplacementField(
        transform, sitk.sitkVectorFloat64, grid.shape, *_geometry(grid)
    )
    return voxel_centres(grid) + np.moveaxis(to_array(field), 0, -1) * _FLIP.diagonal()[:3]


def voxel_centres(grid: Grid) -> Array:
    return apply_affine(grid.affine, np.moveaxis(np.indices(grid.shape), 0, -1))


def read_transform(path: str | Path) -> sitk.Transform:
    try:
        return sitk.ReadTransform(str(path))
    except RuntimeError as error:
        raise InputError(
            f"{path}: it cannot be read as an ITK transform. Fetch or copy it again."
        ) from error


def write_transform(path: Path, transform: sitk.Transform) -> Path:
    """Write a file that antsApplyTransforms takes: .h5 for a warp, .txt for a matrix."""
    sitk.WriteTransform(transform, str(path))
    return path


def _geometry(grid: Grid) -> tuple[list[float], list[float], list[float]]:
    lps, spacing = _FLIP @ grid.affine, grid.voxel_sizes_mm
    return lps[:3, 3].tolist(), spacing.tolist(), (lps[:3, :3] / spacing).ravel().tolist()
