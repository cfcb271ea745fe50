"""The people × voxels matrix, in memory or mapped from a file, read a few voxels at a time."""

import mmap
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

import numpy as np

from neurofoci.cohort.memory import fits_in
from neurofoci.errors import InputError
from neurofoci.imaging.grid import Array
from neurofoci.parallel import thread_map

Result = TypeVar("Result")
Index = slice | Array
_BLOCK_VALUES, _WINDOW_VALUES, _SPARE_VALUES = 2**19, 2**23, 2**24
_TILE_VALUES = 2**15
_MANY_PEOPLE, _LARGE_BYTES = 2000, 2**31


class Matrix:
    """Hands out float32 blocks of shape (voxels, people), so that `data` is never copied whole.

    `data` has a row per person. `change` is applied to each block, given with its index.
    """

    def __init__(
        self,
        data: Array,
        release: Callable[[], None] | None = None,
        change: Callable[[Array, Index], Array] = lambda block, _: block,
    ) -> None:
        self.n_people, self.n_voxels = data.shape
        self._data, self._release, self._change = data, release, change

    @classmethod
    def open(cls, path: str | Path, mem_mb: int = 0) -> Self:
        """Map a .npy file. Unless it fits in `mem_mb`, its pages are given back once read.

        So are those of a large file in the voxels' order, for which that costs little.
        """
        data = np.load(path, mmap_mode="r")
        if data.ndim != 2:
            raise InputError(f"{path}: its shape is {data.shape}. Give people × voxels.")
        is_large = data.flags.f_contiguous and data.nbytes > _LARGE_BYTES
        if fits_in(mem_mb, *data.shape) and not is_large:
            return cls(np.asarray(data))
        return cls(np.asarray(data), partial(data.base.madvise, mmap.MADV_DONTNEED))

    @classmethod
    def of_places(cls, values: Array) -> Self:
        """Of an array (places, people), which is centred in place."""
        for part in block_slices(*values.shape):
            values[part] = centred(values[part])
        return cls(values.T)

    @property
    def spare_values(self) -> int:
        """How many values a step may hold besides the matrix, to save passes over it."""
        return max(_SPARE_VALUES, 0 if self._release else self._data.size // 8)

    def split(self, sizes: Sequence[int]) -> list["Matrix"]:
        """Its first `sizes[0]` voxels, the next `sizes[1]`, and so on, as they are stored."""
        parts = np.split(self._data, np.cumsum(sizes, dtype=int)[:-1], axis=1)
        return [Matrix(part, self._release) for part in parts]

    def through(self, change: Callable[[Array, Index], Array]) -> "Matrix":
        """The same voxels, with a further change to each block."""
        return Matrix(
            self._data,
            self._release,
            lambda block, index: change(self._change(block, index), index),
        )

    def times(self, gains: Array) -> "Matrix":
        """With each person's row multiplied by their gain."""
        return self if (gains == 1).all() else self.through(lambda block, _: block * gains)

    def centred(self) -> "Matrix":
        """Less each voxel's mean, without which float32 sums of squares are not accurate."""
        return self.through(lambda block, _: centred(block))

    def voxels(self, index: Index) -> Array:
        """The values of some voxels. For a slice it may be a view; otherwise it is a copy."""
        is_by_voxel = self._data.strides[0] <= self._data.strides[1]
        return self._change(self._columns(index) if is_by_voxel else self._turned(index), index)

    def _columns(self, index: Index) -> Array:
        if not self._release:
            return np.ascontiguousarray(self._data.T[index], np.float32)
        # Touching one value can map megabytes around it, so go through the file a part at a time.
        numbers = np.arange(self.n_voxels)[index]
        cuts = np.flatnonzero(np.diff(numbers * self.n_people // _WINDOW_VALUES)) + 1
        copies = []
        for part in np.split(numbers, cuts):
            copies.append(self._data.T[part].astype(np.float32, copy=False))
            self._release()
        return np.concatenate(copies) if len(cuts) else copies[0]

    def _turned(self, index: Index) -> Array:
        """A few people at a time are copied, and turned in the processor's cache. That is three
        times as fast as turning them where they lie."""
        n_voxels = self._data[:0, index].shape[1]
        block = np.empty((n_voxels, self.n_people), np.float32)
        step = max(16, _TILE_VALUES // max(n_voxels, 1))
        if self._release:
            step = min(step, max(1, _WINDOW_VALUES // self.n_voxels))
        for start in range(0, self.n_people, step):
            block[:, start : start + step] = self._data[start : start + step, index].copy().T
            if self._release:
                self._release()
        return block

    def weighted_sums(self, weights: Array) -> Array:
        """Each person's sum of their voxels times these weights."""
        sums = np.zeros(self.n_people)
        for index in self.blocks(None if weights.all() else np.flatnonzero(weights)):
            sums += weights[index].astype(float) @ self.voxels(index)
        return sums

    def person(self, row: int) -> Array:
        """One person's voxels, as they are stored."""
        values = np.array(self._data[row])
        if self._release:
            self._release()
        return values

    def blocks(self, voxels: Array | None = None) -> list[Index]:
        """All voxels, or the given ones, in runs that stay in the processor's cache."""
        if voxels is None:
            return list(block_slices(self.n_voxels, self.n_people))
        return [voxels[part] for part in block_slices(len(voxels), self.n_people)]

    def map(
        self, function: Callable[[Array], Result], voxels: Array | None = None, n_jobs: int = 1
    ) -> Iterator[Result]:
        """`function` of each block, in order."""
        return thread_map(lambda index: function(self.voxels(index)), self.blocks(voxels), n_jobs)

    def stack(
        self, function: Callable[[Array], Array], voxels: Array | None = None, n_jobs: int = 1
    ) -> Array:
        """Join the results of `map`, whose last axis runs over a block's voxels."""
        first = function(self.voxels(slice(0)))
        size = self.n_voxels if voxels is None else len(voxels)
        joined, start = np.empty((*first.shape[:-1], size), first.dtype), 0
        for part in self.map(function, voxels, n_jobs):
            joined[..., start : start + part.shape[-1]] = part
            start += part.shape[-1]
        return joined


def centred(block: Array) -> Array:
    """Each row less its mean. A constant row becomes exactly zero, and not rounding noise."""
    shifted = block - block[:, :1]
    shifted -= (shifted @ np.full(block.shape[1], 1 / block.shape[1], block.dtype))[:, None]
    return shifted


def inverse_root(spread: Array, squares: Array) -> Array:
    """1 / √spread; 0 where that is only the rounding error of the `squares` it came from."""
    return 1 / np.sqrt(np.where(spread > 1e-5 * np.abs(squares), spread, np.inf))


def unit_rows(block: Array) -> Array:
    """Scale each row to a norm of 1, in place. A row of zeros stays so."""
    squares = np.vecdot(block, block)
    block *= inverse_root(squares, squares)[:, None]
    return block


def block_slices(n_voxels: int, n_people: int, most: int = 4096) -> list[slice]:
    step = min(most, max(512, _BLOCK_VALUES // n_people))
    return [slice(start, min(start + step, n_voxels)) for start in range(0, n_voxels, step)]


def require_space(folder: Path, n_bytes: int) -> None:
    if n_bytes > (free := shutil.disk_usage(folder).free):
        raise OSError(
            f"The analysis needs about {n_bytes / 1e9:.2g} GB in {folder}, which has "
            f"{free / 1e9:.2g} GB free. Give a larger folder with --work-dir or TMPDIR."
        )


def write_matrix(
    path: str | Path, shape: tuple[int, int], parts: Iterable[Array], by_voxel: bool = False
) -> None:
    """Write a .npy file from people's rows or, `by_voxel`, from (voxels, people) blocks."""
    require_space(Path(path).parent, 4 * shape[0] * shape[1])
    with Path(path).open("wb") as file:
        np.lib.format.write_array_header_1_0(file, _header(shape, by_voxel))
        for part in parts:
            file.write(np.ascontiguousarray(part, "<f4").data)


def keep_rows(path: Path, rows: Sequence[int]) -> None:
    """Cut a matrix from `write_matrix` down to these rows, which are in rising order."""
    n_people, n_voxels = np.load(path, mmap_mode="r").shape
    if len(rows) == n_people:
        return
    row_bytes = 4 * n_voxels
    with path.open("r+b") as file:
        # NumPy pads a header so that its first dimension can change in place.
        np.lib.format.write_array_header_1_0(file, _header((len(rows), n_voxels), False))
        start = file.tell()
        for target, source in enumerate(rows):
            if target != source:
                file.seek(start + source * row_bytes)
                values = file.read(row_bytes)
                file.seek(start + target * row_bytes)
                file.write(values)
        file.truncate(start + len(rows) * row_bytes)


def order_for_passes(path: Path, mem_mb: int = 0) -> None:
    """Rewrite a matrix that will stay on disk voxel by voxel, as it is read many times over."""
    matrix = Matrix.open(path, mem_mb=1)
    shape = matrix.n_people, matrix.n_voxels
    if matrix.n_people < _MANY_PEOPLE and fits_in(mem_mb, *shape):
        return
    step = max(512, _WINDOW_VALUES // 2 // matrix.n_people)
    slabs = (matrix.voxels(slice(start, start + step)) for start in range(0, shape[1], step))
    turned = path.with_suffix(".turned")
    write_matrix(turned, shape, slabs, by_voxel=True)
    turned.replace(path)


def mean_row(path: Path) -> Array:
    matrix = Matrix.open(path, mem_mb=1)
    total = np.zeros(matrix.n_voxels)
    for row in range(matrix.n_people):
        total += matrix.person(row)
    return (total / matrix.n_people).astype(np.float32)


def _header(shape: tuple[int, int], by_voxel: bool) -> dict[str, object]:
    return {"descr": "<f4", "fortran_order": by_voxel, "shape": tuple(map(int, shape))}
