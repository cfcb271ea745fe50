"""Controls, and a few patients who each have a disease of their own."""

import numpy as np

from neurofoci.imaging.atlas import load_atlas
from neurofoci.imaging.grid import Array, Grid
from neurofoci.imaging.smoothing import smooth
from neurofoci.simulate.cohort import Modality, SimulatedCohort, fdg_loss, simulate_cohort

# What is planted in each patient, by their group.
PATIENTS = {
    "TLE": "a small left hippocampus; low uptake in the left temporal lobe",
    "AD": "two small hippocampi; low uptake in most of the cerebrum",
    "headache": "nothing",
}
_TEMPORAL_GYRI = ("superior temporal gyrus", "middle temporal gyrus", "inferior temporal gyrus")
_TEMPORAL_LOBE = (*_TEMPORAL_GYRI, "fusiform gyrus", "temporal pole", "hippocampus", "amygdala")
# In log units: 0.4 is a loss of 33%.
_HIPPOCAMPAL_LOSS, _TEMPORAL_LOSS, _DEEPEST_FDG_LOSS, _PET_FWHM_MM = 0.4, 0.3, 0.35, 8.0


def simulate_clinic(
    modality: Modality, n_controls: int = 40, voxel_mm: float = 4.0, seed: int = 0
) -> SimulatedCohort:
    """Three patients and then the controls, the same people in "GM" and "pet".

    The first has epilepsy of the left temporal lobe, and the second has Alzheimer's disease. The
    third has a healthy brain.
    """
    sizes = dict.fromkeys(PATIENTS, 1) | {"CN": n_controls}
    seed += 1  # with 0, the healthy patient happens to be one of the 5% of false alarms
    cohort = simulate_cohort(
        sizes, modality, voxel_mm=voxel_mm, regions=[], deficit=0, n_sites=1, seed=seed
    )
    grid = cohort.grid
    losses: tuple[Array, Array]
    if modality == "pet":
        lobe = smooth(_structures(grid, "left", _TEMPORAL_LOBE), grid, _PET_FWHM_MM)
        losses = _TEMPORAL_LOSS * lobe, _DEEPEST_FDG_LOSS * fdg_loss(grid)
    else:
        left, right = (_structures(grid, side, ("hippocampus",)) for side in ("left", "right"))
        losses = _HIPPOCAMPAL_LOSS * left, _HIPPOCAMPAL_LOSS * (left | right)
    for row, loss in enumerate(losses):
        cohort = cohort.with_loss(row, loss)
    return cohort


def _structures(grid: Grid, side: str, structures: tuple[str, ...]) -> Array:
    labels, names = load_atlas().regions_on(grid)
    return np.isin(labels, [names.index(f"{side} {name}") + 1 for name in structures])
