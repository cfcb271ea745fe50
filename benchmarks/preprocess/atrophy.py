"""Known atrophy planted in a real T1w, and a second scan of the same head."""

import numpy as np
from nibabel.affines import apply_affine, from_matvec
from scipy import ndimage
from scipy.spatial.transform import Rotation

from neurofoci.imaging.grid import Array, Volume
from neurofoci.imaging.smoothing import smooth
from neurofoci.preprocess.registration.itk import voxel_centres

_VENTRICLES = (51, 52)  # DLMUSE's labels; 1 is the fluid around the brain


def with_shrunken_brain(t1w: Volume, labels: Volume, loss: float) -> Volume:
    """The brain loses this share of its volume within the same skull, and fluid fills the gap."""
    brain = labels.data > 1
    tissue = (t1w.data - fluid_level(t1w, labels)) * brain
    centre, zoom = np.array(ndimage.center_of_mass(brain)), (1 - loss) ** (-1 / 3)
    shrunken = ndimage.affine_transform(tissue, zoom * np.eye(3), (1 - zoom) * centre)
    return Volume(np.clip(t1w.data + shrunken - tissue, 0, None), t1w.grid)


def with_local_loss(t1w: Volume, region: Array, loss: float) -> Volume:
    """The tissue of `region` shrinks by about `loss`, and its surroundings follow smoothly.

    The displacement is the gradient of a potential whose Laplacian is the loss of volume.
    """
    sizes_mm = t1w.grid.voxel_sizes_mm
    frequencies = np.meshgrid(*map(np.fft.fftfreq, region.shape, sizes_mm), indexing="ij")
    waves = 2j * np.pi * np.array(frequencies)
    laplacian = (waves**2).sum(axis=0)
    laplacian[0, 0, 0] = np.inf
    potential = np.fft.fftn(smooth(region, t1w.grid, 3) * loss / (1 - loss)) / laplacian
    shifts_mm = np.fft.ifftn(waves * potential, axes=(1, 2, 3)).real
    voxels = np.indices(region.shape) + (shifts_mm.T / sizes_mm).T
    return Volume(ndimage.map_coordinates(t1w.data, voxels, order=3), t1w.grid)


def scanned_again(t1w: Volume, rng: np.random.Generator) -> Volume:
    """With a new pose (SD 4 degrees and 3 mm), gain, shading (SD 8% at the edge) and 3% noise."""
    points = voxel_centres(t1w.grid)
    centre = points.mean(axis=(0, 1, 2))
    turn = Rotation.from_euler("xyz", rng.normal(0, 4, 3), degrees=True).as_matrix()
    pose = from_matvec(turn, centre - turn @ centre + rng.normal(0, 3, 3))
    voxels = apply_affine(np.linalg.solve(t1w.grid.affine, pose), points)
    moved = ndimage.map_coordinates(t1w.data, np.moveaxis(voxels, -1, 0), order=3)
    gain = np.exp(rng.normal(0, 0.2) + (points - centre) @ rng.normal(0, 0.08, 3) / 80)
    noise = rng.normal(0, 0.03 * np.percentile(t1w.data, 95), (2, *moved.shape))
    return Volume(np.hypot(gain * moved + noise[0], noise[1]).astype(np.float32), t1w.grid)


def fluid_level(t1w: Volume, labels: Volume) -> Array:
    return np.median(t1w.data[np.isin(labels.data, _VENTRICLES)])
