"""A regions model as a file. The arrays of the second kind of map end in 2, and so on."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from neurofoci import migrations
from neurofoci.archives import checked_array, open_archive, write_archive
from neurofoci.cohort.images.inspection import SKETCH_BITS
from neurofoci.cohort.images.standard_file import restored_standard, stored_standard
from neurofoci.imaging.grid import Array
from neurofoci.records import to_json
from neurofoci.regions.prediction.model import ImageModel, RegionsModel, Training

FORMAT = "neurofoci regions model"
_ADVICE = "Give a _model.npz file from the group folder of a regions analysis."


def save_model(model: RegionsModel, path: str | Path) -> None:
    parts, arrays = [], {"covariate_weights": model.covariate_weights}
    for number, part in enumerate(model.parts):
        description, named = stored_standard(part.standard)
        named |= {"weights": part.weights, "profile": part.profile, "sketches": part.sketches}
        parts.append(description)
        arrays |= {name + migrations.part_ending(number): array for name, array in named.items()}
    header = {"format": FORMAT, "format_version": migrations.REGIONS_MODEL_VERSION}
    write_archive(path, header | {"parts": parts, "training": to_json(model.training)}, arrays)


def load_model(path: str | Path) -> RegionsModel:
    with open_archive(path, FORMAT, _ADVICE) as (description, arrays):
        description = migrations.regions_model(description, arrays, path)
        training = msgspec.convert(description["training"], Training)
        n_terms = 1 + training.encoding.n_columns
        parts = []
        for number, content in enumerate(description["parts"]):
            ending = migrations.part_ending(number)
            named = {n.removesuffix(ending): a for n, a in arrays.items() if n.endswith(ending)}
            parts.append(_part(content, named, n_terms))
        if not parts:
            raise ValueError("it has no kind of map")
        return RegionsModel(training, parts, checked_array(arrays, "covariate_weights", n_terms))


def _part(content: dict[str, Any], arrays: dict[str, Array], n_terms: int) -> ImageModel:
    standard = restored_standard(content, arrays)
    weights = checked_array(arrays, "weights", standard.preparation.space.n_voxels)
    profile = arrays["profile"]
    if profile.size and profile.shape[1] != n_terms + 2:
        raise ValueError("its array profile is damaged")
    sketches = checked_array(arrays, "sketches", len(arrays["sketches"]), SKETCH_BITS // 8)
    return ImageModel(standard, weights, profile, sketches.astype(np.uint8))
