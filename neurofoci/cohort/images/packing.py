"""Images saved without their background, so that several analyses decompress each only once."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from isal import isal_zlib

from neurofoci.cohort.images.reading import Image, ImageSource
from neurofoci.cohort.matrix import require_space
from neurofoci.imaging.grid import Grid
from neurofoci.parallel import thread_map
from neurofoci.progress import track

SUFFIX = ".arrays"


@dataclass(frozen=True)
class PackedImage:
    """A line of JSON; bits that tell the voxels that are filled, unknown and outside; values."""

    path: Path

    @property
    def grid(self) -> Grid:
        with self.path.open("rb") as file:
            return _grid_of(json.loads(file.readline()))

    def read(self) -> Image:
        with self.path.open("rb") as file:
            header = json.loads(file.readline())
            packed = isal_zlib.decompress(file.read(header["n_bytes"]))
            values = np.frombuffer(file.read(), np.float32)
        grid, names = _grid_of(header), header["masks"]
        bits = np.unpackbits(
            np.frombuffer(packed, np.uint8), count=len(names) * math.prod(grid.shape)
        )
        masks = dict(zip(names, bits.view(bool).reshape(-1, *grid.shape), strict=True))
        data = np.zeros(grid.shape, np.float32)
        data[masks["filled"]] = values
        return Image(data, grid, masks.get("unknown"), masks.get("outside"))

    def write(self, image: Image) -> None:
        data = np.ascontiguousarray(image.data)
        named = {"filled": data != 0, "unknown": image.unknown, "outside": image.outside}
        masks = {name: mask for name, mask in named.items() if mask is not None}
        bits = isal_zlib.compress(np.packbits(list(masks.values())).data, 1)
        grid = image.grid
        header = {"shape": grid.shape, "axes": grid.stored_axes, "affine": grid.affine.tolist()}
        header |= {"masks": list(masks), "n_bytes": len(bits)}
        with self.path.open("wb") as file:
            file.writelines([json.dumps(header).encode() + b"\n", bits, data[masks["filled"]].data])


def _grid_of(header: dict) -> Grid:
    return Grid(tuple(header["shape"]), np.array(header["affine"]), header["axes"])


def pack_images(images: Sequence[ImageSource], folder: Path, n_jobs: int = 1) -> list[PackedImage]:
    first = images[0].read()
    require_space(folder, 4 * len(images) * int(np.count_nonzero(first.data)))

    def pack(number: int) -> PackedImage:
        packed = PackedImage(folder / f"{number}{SUFFIX}")
        packed.write(images[number].read() if number else first)
        return packed

    return list(thread_map(pack, track(range(len(images)), "reading images"), n_jobs))
