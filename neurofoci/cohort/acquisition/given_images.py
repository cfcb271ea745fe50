"""Images as a Python program gives them, with what their files say of them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np

from neurofoci.bids_files import Companions, read_entities
from neurofoci.cohort.acquisition.scan_record import UNSTATED_SPACE, ScanRecord
from neurofoci.cohort.images.reading import ImageFile
from neurofoci.errors import InputError
from neurofoci.imaging.nifti import LoadedImage, Source, as_source, read_header
from neurofoci.kinds import MapKind
from neurofoci.preprocess.pet.frame_weights import frame_weights


@dataclass(frozen=True, eq=False)
class GivenImage:
    """A `ScanRecord` of a path or a nibabel image. It is always in a template space."""

    path: Source
    kind: MapKind
    space: str = UNSTATED_SPACE
    entities: dict[str, str] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    mask: Path | None = None


def describe_images(
    imgs: Any, kind: MapKind, stated: dict[str, str]
) -> list[tuple[GivenImage, ...]]:
    """Each person's visits.

    Parameters
    ----------
    imgs : a 4D image with a volume for each person; or for each person, an image or a pair.
    stated : sidecar fields that hold for all, whatever their files say.
    """
    if isinstance(imgs, str | os.PathLike):
        read_header(Path(imgs))  # for its message, if the file is absent or damaged
        imgs = nib.load(imgs)
    if hasattr(imgs, "affine"):
        imgs = nib.four_to_three(imgs) if imgs.ndim == 4 else [imgs]
    companions, people = Companions(), []
    for number, given in enumerate(imgs, 1):
        visits = given if isinstance(given, list | tuple) else [given]
        sources = [as_source(img, f"image {number}") for img in visits]
        people.append(tuple(_described(source, kind, stated, companions) for source in sources))
    if {len(visits) for visits in people} not in ({1}, {2}):
        raise InputError("Give every person one image, or every person a pair.")
    return people


def _described(
    source: Source, kind: MapKind, stated: dict[str, str], companions: Companions
) -> GivenImage:
    name = source.image.get_filename() if isinstance(source, LoadedImage) else source
    if not name:
        return GivenImage(source, kind, metadata=dict(stated))
    path = Path(name).absolute()
    entities = read_entities(path.name) if path.name.startswith("sub-") else {}
    if "TracerName" in stated:
        entities.pop("trc", None)
    space = entities.get("space", UNSTATED_SPACE)
    sidecar = companions.sidecar(path) | stated
    return GivenImage(source, kind, space, entities, sidecar, companions.brain_mask(path))


def names_of(people: Sequence[Sequence[GivenImage]]) -> list[str]:
    """As in BIDS where the files' names tell everyone apart, and else the files or numbers."""
    firsts = [visits[0] for visits in people]
    labels = [image.entities.get("sub") for image in firsts]
    if all(labels) and len(set(labels)) == len(labels):
        return [f"sub-{label}" for label in labels]
    names = [str(image.path) for image in firsts]
    if len(set(names)) == len(names):
        return names
    return [f"{name} ({number})" for number, name in enumerate(names, 1)]


def static_weights(scan: ScanRecord, window_min: tuple[float, float] | None) -> list[float]:
    """How to average a dynamic PET image; nothing for a single volume."""
    if not scan.kind.has_tracer or (n_frames := read_header(scan.path).n_volumes) == 1:
        return []
    frames = frame_weights(str(scan.path), scan.metadata, n_frames, window_min)
    return np.bincount(frames.used, frames.weights, n_frames).tolist()


def image_file(scan: ScanRecord, window_min: tuple[float, float] | None) -> ImageFile:
    return ImageFile(scan.path, scan.mask, static_weights(scan, window_min))
