"""A T1w redrawn in the contrast of a BOLD or PET image, whatever its sequence or tracer."""

import numpy as np
from nibabel.affines import apply_affine
from scipy import ndimage

from neurofoci.imaging.grid import Array, Volume, unmask
from neurofoci.imaging.smoothing import MaskedSmoother, smooth
from neurofoci.preprocess.registration.greedy import Target
from neurofoci.preprocess.registration.head import Anatomy
from neurofoci.preprocess.registration.itk import linear, pull
from neurofoci.preprocess.registration.morphology import erode
from neurofoci.preprocess.registration.quality_control import detail_correlation, details
from neurofoci.preprocess.registration.regridding import box_around

_RIM_MM = 6  # two voxels of a usual run
_SCALP_MM = 30  # from the brain, with room for the blur
_DARKEST_PERCENT = 10
_LOCAL_MM = 20


class Tissues:
    """Fractions of fluid, grey and white matter, and the scalp's brightness.

    They are blurred by `fwhm_mm`, to look as they would in the other image. In the methods,
    `matrix` takes that image's RAS+ points to the T1w's.
    """

    def __init__(self, anatomy: Anatomy, fwhm_mm: float) -> None:
        whole = anatomy.working
        margins = (_SCALP_MM / whole.t1w.grid.voxel_sizes_mm).astype(int)
        box, grid = box_around(whole.mask, whole.t1w.grid, margins)
        self._grid = grid
        head = Volume(whole.t1w.data[box], grid)
        brain = whole.mask[box]
        levels = np.percentile(head.data[brain], [4, 40, 85])
        fluid, grey, white = (np.interp(head.data, levels, pure) * brain for pure in np.eye(3))
        scalp = np.clip(head.data / levels[1], 0, 1) * ~brain
        interior = erode(brain, grid, _RIM_MM)
        # What is dark at the rim of a T1w is partly dura and bone, which an EPI does not show.
        maps = [fluid * interior, fluid * ~interior, grey, white, scalp]
        self._maps = np.array([smooth(data, grid, fwhm_mm) for data in maps])
        self._interior = Volume(interior, grid)
        self.brain = Volume(head.data * brain, grid)

    def like(self, image: Target, matrix: Array) -> Volume:
        """The mixture of the tissues that is closest to `image`, on the T1w's grid."""
        weights, _ = self._fit(image, matrix, image.mask)
        return Volume(np.tensordot(weights, self._maps, 1), self._grid)

    def agreement(self, image: Target, matrix: Array) -> float:
        """How well the tissues explain the image's detail, its outline included."""
        fitted = self.fitted(image, matrix, image.mask)
        return detail_correlation(image.data, fitted, image.mask, image.grid)

    def inner_agreement(self, image: Target, matrix: Array) -> float:
        """The same within `inner_mask`, since an outline also fits when it is back to front."""
        inside = self.inner_mask(image, matrix)
        fitted = self.fitted(image, matrix, inside)
        return detail_correlation(image.data, fitted, inside, image.grid)

    def even_agreement(self, image: Target, matrix: Array) -> float:
        """`inner_agreement`, with every part of the brain counting alike.

        In PET, the edge of a tumour or of a lobe full of tau would outweigh all the anatomy.
        """
        inside = self.inner_mask(image, matrix)
        if inside.sum() < 100:
            return 0.0
        maps = [unmask(values, inside) for values in self._sampled(image, matrix, inside).T]
        observed, *tissues = details([image.data, *maps], inside, image.grid)
        power = MaskedSmoother(inside, image.grid, _LOCAL_MM)(observed**2)
        weights = 1 / np.sqrt(power + 1e-6)
        design = (weights * np.array(tissues)).T
        fitted = design @ np.linalg.lstsq(design, weights * observed, rcond=1e-2)[0]
        return float(np.linalg.norm(fitted) / (np.linalg.norm(weights * observed) or 1))

    def inner_mask(self, image: Target, matrix: Array) -> Array:
        """The image's voxels that lie deep in the brain."""
        inside = pull(self._interior, linear(matrix), image.grid) > 0.5
        if inside.any():  # veins and signal dropout are dark in an EPI alone
            inside &= image.data > np.percentile(image.data[inside], _DARKEST_PERCENT)
        return inside

    def fitted(self, image: Target, matrix: Array, mask: Array) -> Array:
        """The mixture that is closest to `image` within `mask`, on the image's grid."""
        weights, maps = self._fit(image, matrix, mask)
        return unmask(maps @ weights, mask)

    def _fit(self, image: Target, matrix: Array, mask: Array) -> tuple[Array, Array]:
        maps = self._sampled(image, matrix, mask)
        return np.linalg.lstsq(maps, image.data[mask], rcond=1e-2)[0], maps

    def _sampled(self, image: Target, matrix: Array, mask: Array) -> Array:
        """The tissues at the image's voxels within `mask`, one to a column."""
        to_voxels = np.linalg.solve(self._grid.affine, matrix)
        voxels = apply_affine(to_voxels, image.grid.coordinates_mm(mask)).T
        columns = [ndimage.map_coordinates(tissue, voxels, order=1) for tissue in self._maps]
        return np.stack(columns, axis=-1)
