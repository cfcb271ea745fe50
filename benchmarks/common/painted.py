"""FDG-PET cohorts painted from the regional statistics of a real study of Alzheimer's disease.

`fdg-figures.tsv` gives each atlas region's log uptake, its change with age, sex and the disease,
and how people vary. The statistics are of the images of Gonçalves de Oliveira et al. (2024).
"""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.common.planted import Maps
from neurofoci.imaging.atlas import default_structures, load_atlas
from neurofoci.imaging.grid import Array, Grid
from neurofoci.imaging.resampling import resample
from neurofoci.imaging.smoothing import smooth
from neurofoci.imaging.template import template_grid

_PATIENTS_AGE, _CONTROLS_AGE = (73.6, 7.9), (64.4, 9.9)
_NOISE, _NOISE_FWHM_MM, _BLUR_MM, _DOSE_SD = 0.09, 8.0, 10.0, 0.3
# Other diseases: the change in log uptake, and where.
CHANGES = {
    "cerebellar loss": (-0.22, "lobe == 'cerebellum' or name == 'pons'"),
    "frontal rise": (0.22, "lobe == 'frontal lobe' and tissue == 'cortex' and index < 8"),
    "putamen rise": (0.22, "name == 'putamen'"),
    "cerebellar rise": (0.22, "lobe == 'cerebellum'"),
    "none": (0.0, "index == 0"),
}


def paint(
    data: Path,
    seed: int,
    disease: str = "Alzheimer's",
    sizes: tuple[int, int] = (92, 100),
    voxel_mm: float = 4.0,
) -> tuple[Maps, Array]:
    """Older patients and then controls; and the patients' mean change in log uptake."""
    rng, grid = np.random.default_rng(seed), template_grid(voxel_mm)
    figures = pd.read_csv(data / "fdg-figures.tsv", sep="\t")
    is_patient = np.arange(sum(sizes)) < sizes[0]
    ages = np.concatenate(
        [rng.normal(*_PATIENTS_AGE, sizes[0]), rng.normal(*_CONTROLS_AGE, sizes[1])]
    )
    is_male = rng.random(len(ages)) < 0.5
    change = figures["disease"].to_numpy()
    if disease in CHANGES:
        size, where = CHANGES[disease]
        change = size * figures["index"].isin(default_structures().query(where).index).to_numpy()
    rows, is_brain = _rows_on(grid, figures)
    images = []
    for person, age in enumerate(ages):
        kind = "patient" if is_patient[person] and disease not in CHANGES else "control"
        patterns = figures.filter(regex=rf"{kind}_\d+").to_numpy()
        logs = figures["log_uptake"] + figures["per_decade"] * (age - 70) / 10
        logs += figures["male"] * is_male[person] + change * is_patient[person]
        logs += patterns @ rng.standard_normal(patterns.shape[1])
        logs += figures[f"{kind}_rest"] * rng.standard_normal(len(figures))
        noise = smooth(rng.standard_normal(grid.shape, np.float32), grid, _NOISE_FWHM_MM)
        uptake = np.exp(logs.to_numpy())[rows] * is_brain * (1 + _NOISE * noise / noise.std())
        images.append(smooth(uptake, grid, _BLUR_MM) * np.float32(rng.lognormal(0, _DOSE_SD)))
    people = pd.DataFrame({"group": np.where(is_patient, "AD", "CN"), "age": ages.round(1)})
    people["sex"] = np.where(is_male, "M", "F")
    return Maps(np.array(images), grid, people), change[rows] * is_brain


def _rows_on(grid: Grid, figures: pd.DataFrame) -> tuple[Array, Array]:
    """Each voxel's row of the figures, and whether it has one."""
    labels = resample(load_atlas().labels, grid, order=0).astype(int)
    row_of = np.zeros((figures["index"].max() + 1, 2), int)
    row_of[figures["index"], 1 * (figures["side"] == "right")] = np.arange(len(figures))
    return row_of[labels, 1 * (grid.sides > 0)[:, None, None]], labels > 0
