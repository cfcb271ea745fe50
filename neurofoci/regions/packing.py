"""Images kept without their background, so that each is decompressed only once."""

import json
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from isal import isal_zlib

from neurofoci.imaging.grid import Array, Grid
from neurofoci.parallel import thread_map
from neurofoci.progress import track
from neurofoci.regions.images import Image
from neurofoci.regions.matrix import require_space
from neurofoci.regions.survey import bright_part

SUFFIX = ".arrays"
_HELD_SHARE = 1.3  # of the matrix to come, which leaves room within the stated memory
_SLOT_SHARE = 1.15  # of the first image; a larger one goes to a file
_OTHER_MB = 400  # that the process needs besides
_USUAL_MB = 5000  # enough for the paper's size, and safe on a laptop
ON_DISK_MB = 1  # a `mem_mb` that holds no image in memory


@dataclass(frozen=True, eq=False)
class PackedImage:
    """`bits` tells which voxels are not zero, and which are known. `values` are those that are
    not zero, or the file that ends with them."""

    grid: Grid
    masked: bool
    bits: bytes
    values: Array | Path

    @classmethod
    def of(cls, image: Image) -> Self:
        filled = image.data != 0
        bits = isal_zlib.compress(np.packbits([filled, image.known]).data, 1)
        return cls(image.grid, image.masked, bits, image.data[filled])

    @classmethod
    def open(cls, path: str | Path) -> Self:
        with Path(path).open("rb") as file:
            header = json.loads(file.readline())
            bits = file.read(header["n_bytes"])
        grid = Grid(tuple(header["shape"]), np.array(header["affine"]), header["axes"])
        return cls(grid, header["masked"], bits, Path(path))

    def saved(self, path: Path) -> Self:
        assert not isinstance(self.values, Path)
        grid = self.grid
        header = {"shape": grid.shape, "axes": grid.stored_axes, "affine": grid.affine.tolist()}
        header |= {"masked": self.masked, "n_bytes": len(self.bits)}
        with path.open("wb") as file:
            file.writelines([json.dumps(header).encode() + b"\n", self.bits, self.values.data])
        return replace(self, values=path)

    def __call__(self) -> Image:
        shape, values = self.grid.shape, self.values
        packed = np.frombuffer(isal_zlib.decompress(self.bits), np.uint8)
        bits = np.unpackbits(packed, count=2 * math.prod(shape))
        filled, known = bits.view(bool).reshape(2, *shape)
        if isinstance(values, Path):
            start = values.stat().st_size - 4 * np.count_nonzero(filled)
            values = np.fromfile(values, np.float32, offset=start)
        data = np.zeros(shape, np.float32)
        data[filled] = values
        return Image(data, known, self.grid, self.masked)


def pack_images(
    readers: Sequence[Callable[[], Image]], folder: Path, mem_mb: int = 0, n_jobs: int = 1
) -> list[PackedImage]:
    """Read each image. As many stay in memory as the matrix would fill, within `mem_mb` or
    else a few GB. The others go to files in `folder`."""
    # The first image tells how much room the others need, and the matrix.
    first = readers[0]()
    image_bytes = 4 * max(1, int(np.count_nonzero(first.data)))
    matrix_bytes = 4 * len(readers) * int(bright_part(np.abs(first.data)).sum())
    room = min(_HELD_SHARE * matrix_bytes, 1e6 * ((mem_mb or _USUAL_MB) - _OTHER_MB))
    n_held = int(np.clip(room // (_SLOT_SHARE * image_bytes), 0, len(readers)))
    require_space(folder, (len(readers) - n_held) * image_bytes + matrix_bytes)
    # One large array goes back to the system when it is freed, which many small ones do not.
    slots = np.empty((n_held, int(_SLOT_SHARE * image_bytes / 4)), np.float32)

    def pack(number: int) -> PackedImage:
        packed = PackedImage.of(readers[number]() if number else first)
        values = np.asarray(packed.values)
        if number >= n_held or values.size > slots.shape[1]:
            return packed.saved(folder / f"{number}{SUFFIX}")
        slots[number, : values.size] = values
        return replace(packed, values=slots[number, : values.size])

    return list(thread_map(pack, track(range(len(readers)), "reading images"), n_jobs))
