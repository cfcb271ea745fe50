"""The smooth gain of the receive coil, estimated by N4 (Tustison et al. 2010)."""

import numpy as np
import SimpleITK as sitk

from neurofoci.imaging.grid import Array, Grid, Volume, bounding_box
from neurofoci.imaging.smoothing import smooth
from neurofoci.preprocess.registration.itk import to_array, to_image
from neurofoci.preprocess.registration.regridding import coarsened, regrid

# N4 takes 2.5 times as long at 5 mm as at 7. An EPI needs that, and a T1w's mask and warp do not.
T1W_MM, EPI_MM = 7.0, 5.0
_SHADING_FWHM_MM = 30  # wider than any anatomy, and narrower than a coil element


def bias_field(volume: Volume, mask: Array, voxel_mm: float = T1W_MM) -> Volume:
    """The gain that `volume` is to be divided by, on a coarse grid over the same field of view."""
    small = coarsened(volume, voxel_mm)
    inside = (regrid(Volume(mask, volume.grid), small.grid) > 0.5) & (small.data > 0)
    box = bounding_box(inside)  # so that the spline's spacing does not depend on the field of view
    image = to_image(small.data, small.grid)[box]
    n4 = sitk.N4BiasFieldCorrectionImageFilter()
    n4.SetMaximumNumberOfIterations([15, 12, 8])
    n4.SetBiasFieldFullWidthAtHalfMaximum(0.45)  # thrice the default: strong fields in few steps
    n4.Execute(image, to_image(inside, small.grid)[box] > 0)
    margins = [(side.start, n - side.stop) for side, n in zip(box, inside.shape, strict=True)]
    log_gain = np.pad(to_array(n4.GetLogBiasFieldAsImage(image)), margins, "edge")
    return Volume(np.exp(log_gain - log_gain[inside].mean()), small.grid)


def gain_on(field: Volume, grid: Grid) -> Array:
    return 1 + regrid(Volume(field.data - 1, field.grid), grid)


def without_bias(volume: Volume, field: Volume) -> Volume:
    return Volume(volume.data / gain_on(field, volume.grid), volume.grid)


def robust_smooth(values: Array, mask: Array, grid: Grid) -> Array:
    """The slow trend of `values` within `mask`, fitted without outliers. Far away it is 0."""
    kept = mask
    for _ in range(3):
        weights = smooth(kept, grid, _SHADING_FWHM_MM) + 1e-4
        trend = smooth(values * kept, grid, _SHADING_FWHM_MM) / weights
        errors = np.abs(values - trend)
        kept = mask & (errors <= 3 * np.median(errors[mask]))
    return trend
