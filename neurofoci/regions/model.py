"""A trained classifier with all that it needs to score new people, saved as arrays and JSON."""

import json
import math
import zipfile
import zlib
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from neurofoci.errors import InputError, MissingInputError, check_format
from neurofoci.imaging.grid import Array, Grid
from neurofoci.imaging.nifti import MAX_VOXELS
from neurofoci.kinds import MapKind, kind_named
from neurofoci.regions.cells import Cells
from neurofoci.regions.covariates import Encoding, with_intercept
from neurofoci.regions.images import Image
from neurofoci.regions.preparation import Preparation
from neurofoci.regions.survey import covered

FORMAT = "neurofoci regions model"
FORMAT_VERSION = 2
MAX_BYTES = 500 * 10**6
_MAX_MISSING_WEIGHT = 0.05
_MAX_TISSUE_RATIO = 3.0
_DAMAGE = (ValueError, KeyError, TypeError, AttributeError, EOFError, MemoryError, RuntimeError)


@dataclass(frozen=True)
class Training:
    """What a model was trained on.

    `covariates` are the terms of an `Encoding`. `min_likeness`, `zero_is_missing` and `level`,
    the median intensity, come from the cohort's survey.
    """

    patients: str
    reference: str
    kind: MapKind
    space: str
    tracer: str
    covariates: dict[str, Any]
    min_likeness: float
    zero_is_missing: bool
    level: float


@dataclass(frozen=True, eq=False)
class RegionsModel:
    """The score is `weights` · prepared voxels + `covariate_weights` · (1, covariates)."""

    training: Training
    preparation: Preparation
    weights: Array
    covariate_weights: Array

    @cached_property
    def _cells(self) -> Cells:
        return Cells(self.preparation.mask, self.preparation.grid)

    def covariate_scores(self, table: pd.DataFrame) -> Array:
        """The part of each person's score that does not come from the image."""
        return (
            with_intercept(Encoding(self.training.covariates).columns(table))
            @ self.covariate_weights
        )

    def image_score(self, image: Image) -> float:
        """The rest of the score. Raises InputError for an image unlike those trained on."""
        training, preparation = self.training, self.preparation
        image = image.on(preparation.grid, not training.kind.has_true_zeros)
        values = image.data[preparation.mask]
        missing = ~covered(image, training.zero_is_missing)[preparation.mask]
        cells = self._cells
        means, typical = (cells.pool(part, missing) for part in (values, preparation.typical))
        missing |= cells.holes(np.array([means, typical * training.level]))[0][cells.of_voxel]
        if (likeness := cells.likeness(means, typical)) < training.min_likeness:
            raise InputError(
                f"misregistered, or another kind of image: correlation with the training mean "
                f"{likeness:.2f}, below {training.min_likeness:.2f}"
            )
        sizes = np.abs(self.weights)
        if (lost := sizes @ missing / sizes.sum()) > _MAX_MISSING_WEIGHT:
            raise InputError(f"the image lacks voxels that carry {lost:.0%} of the model's weight")
        level = np.abs(values[~missing]).sum() / np.abs(preparation.typical[~missing]).sum()
        if preparation.scaling == "none" and not (
            1 / _MAX_TISSUE_RATIO < level / training.level < _MAX_TISSUE_RATIO
        ):
            raise InputError(f"other units: values {level / training.level:.3g} times the cohort's")
        filled = np.where(missing, level * preparation.typical, values)
        return float(preparation(filled) @ self.weights)

    def save(self, path: str | Path) -> None:
        preparation = self.preparation
        description = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "training": asdict(self.training),
            "shape": preparation.grid.shape,
            "stored_axes": preparation.grid.stored_axes,
            "fwhm_mm": preparation.fwhm_mm,
            "scaling": preparation.scaling,
        }
        np.savez(
            path,
            description=np.frombuffer(json.dumps(description).encode(), np.uint8),
            affine=preparation.grid.affine,
            mask=np.packbits(preparation.mask),
            typical=preparation.typical,
            reference=preparation.reference,
            weights=self.weights,
            covariate_weights=self.covariate_weights,
        )

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a model. Nothing in the file is ever run."""
        try:
            with zipfile.ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                    raise ValueError(f"it is past the limit of {MAX_BYTES:,} bytes")
            with np.load(path, allow_pickle=False) as arrays:
                return cls._from_arrays(dict(arrays))
        except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
            raise MissingInputError(f"{path}: {error.strerror}. Check the path.") from error
        except (*_DAMAGE, OSError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                f"{path}: not a whole {FORMAT} ({error}). Give a _model.npz file from the group "
                "folder of a regions analysis."
            ) from error

    @classmethod
    def _from_arrays(cls, arrays: dict[str, Array]) -> Self:
        description = json.loads(arrays.pop("description").tobytes())
        if description["format"] != FORMAT:
            raise ValueError(f"it is a {description['format']}")
        check_format("the file", description["format_version"], FORMAT_VERSION)
        n_x, n_y, n_z = (int(size) for size in description["shape"])
        if not 0 < (size := math.prod((n_x, n_y, n_z))) <= min(MAX_VOXELS, 8 * arrays["mask"].size):
            raise ValueError("its grid and mask disagree")
        mask = np.unpackbits(arrays["mask"], count=size).view(bool).reshape(n_x, n_y, n_z)
        facts = description["training"]
        if description["format_version"] == 1:
            facts["kind"] = asdict(kind_named(facts.pop("modality")))
        training = Training(**facts | {"kind": MapKind(**facts["kind"])})
        n_terms = 1 + Encoding(training.covariates).n_columns
        shapes: dict[str, tuple[int, ...]] = {"affine": (4, 4), "covariate_weights": (n_terms,)}
        shapes |= dict.fromkeys(["typical", "reference", "weights"], (mask.sum(),))
        for name, shape in shapes.items():
            if arrays[name].shape != shape or not np.isfinite(arrays[name]).all():
                raise ValueError(f"its array {name} is damaged")
        preparation = Preparation(
            Grid((n_x, n_y, n_z), arrays["affine"], description["stored_axes"]),
            mask,
            float(description["fwhm_mm"]),
            arrays["typical"],
            description["scaling"],
            arrays["reference"].astype(bool),
        )
        return cls(training, preparation, arrays["weights"], arrays["covariate_weights"])
