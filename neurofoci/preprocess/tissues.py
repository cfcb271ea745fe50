"""A T1w redrawn in the contrast of a BOLD or PET image, whatever its sequence or tracer."""

import numpy as np

from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.smoothing import smooth
from neurofoci.preprocess.anatomy import WORKING_MM, Anatomy
from neurofoci.preprocess.greedy import Target
from neurofoci.preprocess.itk import linear, pull
from neurofoci.preprocess.morphology import erode
from neurofoci.preprocess.quality import detail_correlation
from neurofoci.preprocess.resolution import coarsened, regrid

_RIM_MM = 6
_DARKEST_PERCENT = 10


class Tissues:
    """Fractions of fluid, grey and white matter, and the scalp's brightness.

    They are blurred by `fwhm_mm`, to look as they would in the other image. In the methods,
    `matrix` takes that image's RAS+ points to the T1w's.
    """

    def __init__(self, anatomy: Anatomy, fwhm_mm: float) -> None:
        head = coarsened(anatomy.t1w, WORKING_MM)
        self._grid = grid = head.grid
        brain = regrid(Volume(anatomy.mask, anatomy.t1w.grid), grid) > 0.5
        levels = np.percentile(head.data[brain], [4, 40, 85])
        fluid, grey, white = (np.interp(head.data, levels, one) * brain for one in np.eye(3))
        scalp, interior = np.clip(head.data / levels[1], 0, 1) * ~brain, erode(brain, grid, _RIM_MM)
        # What is dark at the rim of a T1w is partly dura and bone, which an EPI does not show.
        maps = [fluid * interior, fluid * ~interior, grey, white, scalp]
        self._maps = [Volume(smooth(data, grid, fwhm_mm), grid) for data in maps]
        self._interior = Volume(interior, grid)
        self.brain = Volume(head.data * brain, grid)

    def like(self, image: Target, matrix: Array) -> Volume:
        """The mixture of the tissues that is closest to `image`, on the T1w's grid."""
        weights, _ = self._fit(image, matrix, image.mask)
        return Volume(np.tensordot(weights, [m.data for m in self._maps], 1), self._grid)

    def agreement(self, image: Target, matrix: Array) -> float:
        """How well the tissues explain the image's detail, its outline included."""
        _, fitted = self._fit(image, matrix, image.mask)
        return detail_correlation(image.data, fitted, image.mask, image.grid)

    def inner_agreement(self, image: Target, matrix: Array) -> float:
        """The same deep within the brain, since an outline also fits when it is back to front."""
        inside = pull(self._interior, linear(matrix), image.grid) > 0.5
        if inside.any():  # veins and signal dropout are dark in an EPI alone
            inside &= image.data > np.percentile(image.data[inside], _DARKEST_PERCENT)
        _, fitted = self._fit(image, matrix, inside)
        return detail_correlation(image.data, fitted, inside, image.grid)

    def _fit(self, image: Target, matrix: Array, mask: Array) -> tuple[Array, Array]:
        maps = np.stack([pull(m, linear(matrix), image.grid) for m in self._maps], axis=-1)
        weights = np.linalg.lstsq(maps[mask], image.data[mask], rcond=1e-2)[0]
        return weights, maps @ weights
