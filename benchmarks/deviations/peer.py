"""The single-case t test at 8 mm: nilearn's SecondLevelModel, with one person in a group."""

import numpy as np
import pandas as pd
from nibabel import Nifti1Image
from nilearn.glm.second_level import SecondLevelModel
from nilearn.maskers import NiftiMasker

from neurofoci.imaging.grid import Array

FWHM_MM = 8


def second_level_t(controls: list, person: object, design: Array, mask: Nifti1Image) -> Array:
    """`design` has the covariates of the controls and then of the person."""
    columns = pd.DataFrame(design - design.mean(axis=0)).add_prefix("covariate")
    columns = columns.assign(intercept=1.0, person=np.arange(len(design)) == len(controls))
    model = SecondLevelModel(mask_img=mask, smoothing_fwhm=FWHM_MM)
    model.fit([*controls, person], design_matrix=columns.astype(float))
    t_map = model.compute_contrast("person", output_type="stat")
    return t_map.get_fdata()[mask.get_fdata() > 0]


class SingleCase:
    """The same t values, with the controls fitted once. Each image is divided by its mean."""

    def __init__(self, controls: list[Nifti1Image], covariates: Array) -> None:
        mean = np.mean([img.get_fdata(caching="unchanged") for img in controls], axis=0)
        is_tissue = mean > 0.2 * np.percentile(mean[mean > 0], 98)
        self.mask = Nifti1Image(is_tissue.astype(np.uint8), controls[0].affine)
        self._masker = NiftiMasker(self.mask, smoothing_fwhm=FWHM_MM, standardize=None).fit()
        design = np.column_stack([np.ones(len(controls)), covariates])
        values = np.array([self._row(img) for img in controls])
        self._coefficients, squares, rank, _ = np.linalg.lstsq(design, values)
        self._variances, self._inverse = (
            squares / (len(design) - rank),
            np.linalg.inv(design.T @ design),
        )
        everyone = [self.scaled(img) for img in [*controls[1:], controls[0]]]
        theirs = second_level_t(everyone[:-1], everyone[-1], np.roll(covariates, -1, 0), self.mask)
        if not np.allclose(theirs, self._first_against_others(design, values), atol=0.01):
            raise RuntimeError("This test no longer equals nilearn's.")

    def scaled(self, img: Nifti1Image) -> Nifti1Image:
        data = np.asarray(img.dataobj)
        return Nifti1Image(data / data[np.asarray(self.mask.dataobj) > 0].mean(), img.affine)

    def _row(self, img: Nifti1Image) -> Array:
        return self._masker.transform(self.scaled(img)).ravel()

    def _first_against_others(self, design: Array, values: Array) -> Array:
        coefficients, squares, rank, _ = np.linalg.lstsq(design[1:], values[1:])
        leverage = design[0] @ np.linalg.inv(design[1:].T @ design[1:]) @ design[0]
        variances = squares / (len(design) - 1 - rank) * (1 + leverage)
        return (values[0] - design[0] @ coefficients) / np.sqrt(variances)

    def t(self, img: Nifti1Image, covariates: Array) -> Array:
        terms = np.append(1, covariates)
        variances = self._variances * (1 + terms @ self._inverse @ terms)
        return (self._row(img) - terms @ self._coefficients) / np.sqrt(variances)
