"""Known atrophy, planted in a real T1w."""

import numpy as np
from scipy import ndimage

from neurofoci.imaging.grid import Array, Volume

_VENTRICLES = (51, 52)  # DLMUSE's labels; 1 is the fluid around the brain


def with_shrunken_brain(t1w: Volume, labels: Volume, loss: float) -> Volume:
    """The brain loses this share of its volume within the same skull, and fluid fills the gap."""
    brain = labels.data > 1
    tissue = (t1w.data - _fluid_level(t1w, labels)) * brain
    centre, zoom = np.array(ndimage.center_of_mass(brain)), (1 - loss) ** (-1 / 3)
    shrunken = ndimage.affine_transform(tissue, zoom * np.eye(3), (1 - zoom) * centre)
    return Volume(np.clip(t1w.data + shrunken - tissue, 0, None), t1w.grid)


def _fluid_level(t1w: Volume, labels: Volume) -> Array:
    return np.median(t1w.data[np.isin(labels.data, _VENTRICLES)])
