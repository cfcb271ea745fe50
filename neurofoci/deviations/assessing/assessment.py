"""The result for one person, as a Python program gets it."""

from dataclasses import dataclass, field, fields
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

from neurofoci.deviations.assessing.verdict import Verdict
from neurofoci.deviations.measuring.places import Places
from neurofoci.imaging.grid import Array, Volume, unmask
from neurofoci.imaging.nifti import to_image
from neurofoci.records import to_json


@dataclass(frozen=True, eq=False)
class Maps:
    """Kept small, since a cohort has many: `z` is of the fine cells, and `found` are voxels."""

    places: Places
    z: Array
    found: Array

    def z_map(self) -> Volume:
        preparation = self.places.preparation
        values = self.places.fine.on_voxels(self.z).astype(np.float32) * preparation.analysed
        return Volume(unmask(values, preparation.brain), preparation.grid)

    def mask(self) -> Volume:
        preparation = self.places.preparation
        is_found = np.zeros(len(preparation.typical), bool)
        is_found[self.found] = True
        return Volume(unmask(is_found, preparation.brain), preparation.grid)


@dataclass(frozen=True, kw_only=True)
class Assessment(Verdict):
    """One person's `Verdict`, with their maps and their table of regions.

    Attributes
    ----------
    regions : DataFrame
        The content of desc-deviation_regions.tsv.
    z_img : Nifti1Image
        The z map, on the controls' grid.
    mask_img : Nifti1Image
        The findings.
    """

    regions: pd.DataFrame = field(repr=False, compare=False)
    maps: Maps = field(repr=False, compare=False)

    @property
    def z_img(self) -> nib.Nifti1Image:
        volume = self.maps.z_map()
        return to_image(volume.data, volume.grid)

    @property
    def mask_img(self) -> nib.Nifti1Image:
        volume = self.maps.mask()
        return to_image(volume.data, volume.grid)

    def as_json(self) -> dict[str, Any]:
        """Give the verdict as plain values.

        Returns
        -------
        dict
            As in desc-deviation_metrics.json.
        """
        return to_json(Verdict(**{item.name: getattr(self, item.name) for item in fields(Verdict)}))
