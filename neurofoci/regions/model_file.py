"""A regions model as a file of arrays and JSON. Nothing in it is ever run."""

import json
import math
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from neurofoci.errors import InputError, MissingInputError, check_format
from neurofoci.imaging.grid import Array, Grid
from neurofoci.imaging.nifti import MAX_VOXELS
from neurofoci.kinds import MapKind, kind_named
from neurofoci.regions.covariates import Encoding
from neurofoci.regions.model import ImageModel, RegionsModel, Training, TrainingImages
from neurofoci.regions.preparation import Preparation

FORMAT = "neurofoci regions model"
FORMAT_VERSION = 2
MAX_BYTES = 500 * 10**6
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, EOFError, MemoryError, RuntimeError)


def save_model(model: RegionsModel, path: str | Path) -> None:
    """The arrays of the second kind of map have names that end in 2, and so on."""
    parts, arrays = [], {"covariate_weights": model.covariate_weights}
    for number, part in enumerate(model.parts):
        own, grid = part.preparation, part.preparation.grid
        parts.append(
            {"images": asdict(part.images), "shape": grid.shape, "stored_axes": grid.stored_axes}
            | {"fwhm_mm": own.fwhm_mm, "scaling": own.scaling}
        )
        named = {"affine": grid.affine, "mask": np.packbits(own.mask), "typical": own.typical}
        named |= {"reference": own.reference, "weights": part.weights, "profile": part.profile}
        arrays |= {name + _ending(number): array for name, array in named.items()}
    description = {"format": FORMAT, "format_version": FORMAT_VERSION, "parts": parts}
    text = json.dumps(
        description | {"training": asdict(model.training)}, default=lambda value: value.tolist()
    )
    np.savez(path, allow_pickle=False, description=np.frombuffer(text.encode(), np.uint8), **arrays)


def load_model(path: str | Path) -> RegionsModel:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it is past the limit of {MAX_BYTES:,} bytes")
        with np.load(path, allow_pickle=False) as arrays:
            return _model(path, dict(arrays))
    except InputError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise MissingInputError(f"{path}: {error.strerror}. Check the path.") from error
    except (*_DAMAGE, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path}: not a whole {FORMAT} ({error}). Give a _model.npz file from the group "
            "folder of a regions analysis."
        ) from error


def _ending(number: int) -> str:
    return str(number + 1) if number else ""


def _model(path: str | Path, arrays: dict[str, Array]) -> RegionsModel:
    description = json.loads(arrays.pop("description").tobytes())
    if description["format"] != FORMAT:
        raise ValueError(f"it is a {description['format']}")
    check_format(path, description["format_version"], FORMAT_VERSION)
    if description["format_version"] == 1:
        description = _from_version_1(description, arrays)
    training = Training(**description["training"])
    n_terms = 1 + Encoding(training.covariates).n_columns
    parts = [_part(own, arrays, _ending(n)) for n, own in enumerate(description["parts"])]
    if not parts or any(
        part.profile.size and part.profile.shape[1] != n_terms + 2 for part in parts
    ):
        raise ValueError("its kinds of map are damaged")
    return RegionsModel(training, parts, _checked(arrays, "covariate_weights", n_terms))


def _part(description: dict[str, Any], arrays: dict[str, Array], ending: str) -> ImageModel:
    (n_x, n_y, n_z), bits = (int(size) for size in description["shape"]), arrays[f"mask{ending}"]
    if not 0 < (size := math.prod((n_x, n_y, n_z))) <= min(MAX_VOXELS, 8 * bits.size):
        raise ValueError("its grid and mask disagree")
    mask = np.unpackbits(bits, count=size).view(bool).reshape(n_x, n_y, n_z)
    typical, reference, weights = (
        _checked(arrays, name + ending, mask.sum()) for name in ("typical", "reference", "weights")
    )
    grid = Grid(
        (n_x, n_y, n_z), _checked(arrays, f"affine{ending}", 4, 4), description["stored_axes"]
    )
    preparation = Preparation(
        grid,
        mask,
        float(description["fwhm_mm"]),
        typical,
        description["scaling"],
        reference.astype(bool),
    )
    images = TrainingImages(
        **description["images"] | {"kind": MapKind(**description["images"]["kind"])}
    )
    return ImageModel(images, preparation, weights, arrays[f"profile{ending}"])


def _checked(arrays: dict[str, Array], name: str, *shape: int) -> Array:
    if arrays[name].shape != shape or not np.isfinite(arrays[name]).all():
        raise ValueError(f"its array {name} is damaged")
    return arrays[name]


def _from_version_1(description: dict[str, Any], arrays: dict[str, Array]) -> dict[str, Any]:
    """It had one kind of map, no probabilities, and no weight for a covariate's first level."""
    old, weights = description["training"], list(arrays["covariate_weights"])
    position = 1
    for term in old["covariates"].values():
        if not isinstance(term, float):
            levels = np.array([0, *weights[position : position + len(term) - 1]])
            weights[position : position + len(term) - 1] = levels - levels.mean()
            weights[0] += levels.mean()
        position += 1 if isinstance(term, float) else len(term)
    arrays |= {"covariate_weights": np.array(weights), "profile": np.empty((0, 0))}
    images = {name: old[name] for name in ("space", "tracer", "zero_is_missing", "level")}
    images |= {
        "kind": asdict(kind_named(old["modality"])),
        "min_likeness": [old["min_likeness"], 1],
    }
    outcome = {name: old[name] for name in ("patients", "reference")}
    return {
        "training": {"outcome": outcome, "covariates": old["covariates"]},
        "parts": [description | {"images": images}],
    }
