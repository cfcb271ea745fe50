"""Reading and writing NIfTI files, a volume at a time and always in RAS+ order.

A pair of `.hdr` and `.img` is read by the name of either.
"""

import math
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from nibabel.spatialimages import HeaderDataError
from nibabel.volumeutils import apply_read_scaling
from numpy.typing import DTypeLike

from neurofoci.errors import InputError, MissingInputError
from neurofoci.imaging.grid import Array, Grid, Volume

MAX_VOXELS = 640**3
MAX_VOLUMES = 20_000
MAX_VALUES = 20 * 10**9

_DAMAGE: tuple[Any, ...] = (
    HeaderDataError,
    EOFError,
    igzip.BadGzipFile,
    isal_zlib.error,
)
_BEST_GZIP = 1032  # the highest ratio that deflate can reach
_INT16_MAX = 2**15 - 1
_SECONDS = {"msec": 1e-3, "usec": 1e-6}
_MILLIMETRES = {"meter": 1e3, "micron": 1e-3}
_OF_A_PAIR = re.compile(r"\.(hdr|img)(?=(\.gz)?$)")
_ANALYZE = (
    "it has an old Analyze header, which does not say which side is left. Convert it to NIfTI "
    "with the program that wrote it, and check left and right."
)


@dataclass(frozen=True)
class Header:
    """What a file says of itself. `tr_s` is None for a single volume, or where it is not set.

    `description` is the free text in which SPM notes what it did.
    """

    grid: Grid
    n_volumes: int
    tr_s: float | None
    description: str = ""


@dataclass(frozen=True, eq=False)
class LoadedImage:
    """A nibabel image, which can be read like a file. Messages call it by its `name`."""

    image: Any
    name: str

    def __str__(self) -> str:
        return self.name


Source = str | Path | LoadedImage


def as_source(image: Any, name: str) -> Source:
    """From a path or a nibabel image."""
    if isinstance(image, str | os.PathLike):
        return Path(image)
    if getattr(image, "affine", None) is None:
        raise InputError(f"{name} is neither a path nor a nibabel image with an affine.")
    return LoadedImage(image, image.get_filename() or name)


def header_file(path: str | Path) -> Path:
    """The `.hdr` of a pair, or else the file itself."""
    return Path(_OF_A_PAIR.sub(".hdr", str(path)))


def voxel_file(path: str | Path) -> Path:
    """The `.img` of a pair, or else the file itself."""
    return Path(_OF_A_PAIR.sub(".img", str(path)))


def read_header(path: Source) -> Header:
    """Check a file's geometry and size without reading its voxels."""
    return _describe(_load(path))


def read_frames(path: Source) -> Iterator[Array]:
    """Yield each volume as scaled float32 in RAS+ order. NaN stays NaN: the caller decides."""
    nifti = _load(path)
    yield from _frames(path, nifti, _describe(nifti))


def read_volume(path: Source) -> Volume:
    """Read a 3D image, or a 4D one with a single volume."""
    header = _describe(nifti := _load(path))
    if header.n_volumes > 1:
        raise InputError(
            f"{path}: it holds {header.n_volumes} volumes where one is needed. Give a 3D image."
        )
    (data,) = _frames(path, nifti, header)
    return Volume(data, header.grid)


def write_volume(path: str | Path, data: Array, grid: Grid) -> None:
    """Write a 3D array in the grid's stored order: masks as uint8, floats as float32."""
    dtype = {"b": "uint8", "f": "float32"}.get(data.dtype.kind, data.dtype.name)
    _write(path, [data], grid, (), dtype)


def to_image(data: Array, grid: Grid) -> nib.Nifti1Image:
    """A 3D or 4D array as the nibabel image that writing it would give."""
    dtype = np.uint8 if data.dtype == bool else np.float32
    return nib.Nifti1Image(grid.to_stored(data).astype(dtype), grid.stored_affine)


def write_frames(
    path: str | Path,
    frames: Iterable[Array],
    grid: Grid,
    n_volumes: int,
    tr_s: float = 1.0,
    peak: float | None = None,
) -> None:
    """Write `n_volumes` finite 3D arrays as one series, without holding them all.

    It is float32, or with a `peak`, scaled int16: half the size or less. Values are then rounded
    to steps of `peak` / 32,767 and clipped at ±`peak`. Zero stays zero.
    """
    if not peak:
        _write(path, frames, grid, (n_volumes,), np.float32, tr_s)
        return
    step = np.float32(peak / _INT16_MAX)
    levels = (np.clip(np.rint(frame / step), -_INT16_MAX, _INT16_MAX) for frame in frames)
    _write(path, levels, grid, (n_volumes,), np.int16, tr_s, step)


def _frames(path: Source, nifti: Any, header: Header) -> Iterator[Array]:
    shape, dtype = nifti.get_data_shape()[:3], nifti.get_data_dtype()
    if isinstance(path, LoadedImage):
        volumes = np.asanyarray(path.image.dataobj).reshape(*shape, -1)
        yield from (header.grid.to_ras(v.astype(np.float32)) for v in np.moveaxis(volumes, 3, 0))
        return
    size = math.prod(shape) * dtype.itemsize
    path = voxel_file(path)
    first_byte = nifti.single_vox_offset if path == header_file(path) else 0
    with _naming_faults(path), _open(path, "rb") as file:
        scaling = [None if term is None else np.float32(term) for term in nifti.get_slope_inter()]
        file.seek(max(nifti.get_data_offset(), first_byte))
        for _ in range(header.n_volumes):
            if len(raw := file.read(size)) < size:
                raise EOFError("it ends before its last voxel")
            stored = np.frombuffer(raw, dtype).reshape(shape, order="F").astype(np.float32)
            yield header.grid.to_ras(apply_read_scaling(stored, *scaling))
        file.read(1)  # gzip compares its checksum only at the end of the stream


def _write(
    path: str | Path,
    frames: Iterable[Array],
    grid: Grid,
    length: tuple[int, ...],
    dtype: DTypeLike,
    tr_s: float = 1.0,
    slope: np.float32 | None = None,
) -> None:
    header = nib.Nifti1Header()
    header.set_data_dtype(dtype)
    header.set_data_shape(grid.stored_shape + length)
    header.set_qform(grid.stored_affine, "aligned")
    header.set_sform(grid.stored_affine, "aligned")
    header.set_xyzt_units("mm", "sec")
    header["pixdim"][4] = tr_s
    if slope:
        header.set_slope_inter(slope, 0)
    with _open(path, "wb") as file:
        header.write_to(file)
        for frame in frames:
            file.write(np.ascontiguousarray(grid.to_stored(frame).T, dtype).data.cast("B"))


@contextmanager
def _open(path: str | Path, mode: str) -> Iterator[Any]:
    with Path(path).open(mode) as file:
        if not str(path).endswith(".gz"):
            yield file
            return
        # The gzip header gets no name and no time, which would make equal images differ.
        with igzip.IGzipFile("", mode, compresslevel=1, fileobj=file, mtime=0) as stream:
            yield stream


@contextmanager
def _naming_faults(path: str | Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, PermissionError) as error:
        fix = "Fetch it with `datalad get`." if Path(path).is_symlink() else "Check the path."
        raise MissingInputError(f"{path}: the file is absent or unreadable. {fix}") from error
    except _DAMAGE as error:
        raise InputError(
            f"{path}: not a whole NIfTI image ({error}). Copy or download it again; in a "
            "DataLad clone, use `datalad get`."
        ) from error


def _load(path: Source) -> Any:
    """The checked NIfTI header."""
    if not isinstance(path, LoadedImage):
        return _load_file(path)
    if isinstance(path.image, nib.AnalyzeImage) and not isinstance(path.image, nib.Nifti1Pair):
        raise InputError(f"{path}: {_ANALYZE}")
    header = nib.Nifti1Image.from_image(path.image).header
    if fault := _find_fault(header):
        raise InputError(f"{path}: {fault}")
    return header


def _load_file(path: str | Path) -> Any:
    """`nibabel.load` takes several times as long, trying each format."""
    header_path, voxel_path = header_file(path), voxel_file(path)
    with _naming_faults(header_path), _open(header_path, "rb") as file:
        block = file.read(nib.Nifti2Header.sizeof_hdr)
        kind = nib.Nifti2Header if nib.Nifti2Header.may_contain_header(block) else nib.Nifti1Header
        magic = kind.single_magic if header_path == voxel_path else kind.pair_magic
        if not kind.may_contain_header(block) or magic not in block:
            if header_path != voxel_path and nib.AnalyzeHeader.may_contain_header(block):
                raise InputError(f"{header_path}: {_ANALYZE}")
            raise HeaderDataError("it has no header of a single-file image, .nii or .nii.gz")
        nifti = kind(block[: kind.sizeof_hdr])
        fault = _find_fault(nifti)
    if fault:
        raise InputError(f"{path}: {fault}")
    with _naming_faults(voxel_path):
        n_bytes = math.prod(nifti.get_data_shape()) * nifti.get_data_dtype().itemsize
        packing = _BEST_GZIP if voxel_path.suffix == ".gz" else 1
        if n_bytes > packing * voxel_path.stat().st_size:
            raise EOFError("it is too small for the shape in its header")
    return nifti


def _find_fault(header: Any) -> str | None:
    shape = header.get_data_shape()
    if len(shape) < 3 or min(shape) < 1 or math.prod(shape[4:]) > 1:
        return f"its shape is {shape}. Give a 3D or 4D image."
    if (
        math.prod(shape[:3]) > MAX_VOXELS
        or math.prod(shape[3:]) > MAX_VOLUMES
        or math.prod(shape) > MAX_VALUES
    ):
        return (
            f"its shape {shape} is past the limits of {MAX_VOXELS:,} voxels, {MAX_VOLUMES:,} "
            f"volumes and {MAX_VALUES:,} values in all. Check the header, or downsample it."
        )
    if header.get_data_dtype().kind not in "iuf":
        return "its voxels are complex numbers or colours. Give a magnitude image."
    if not (header["qform_code"] or header["sform_code"]):
        return (
            "qform_code and sform_code are both 0, so left and right are unknown. Convert it "
            "again from the scanner's files, or set the true orientation in its header."
        )
    affine = header.get_best_affine()
    handedness = np.linalg.det(affine) if np.isfinite(affine).all() else 0
    if not handedness:
        return "its affine is singular or not finite. Convert it again from the scanner's files."
    if header["qform_code"] and handedness * header["pixdim"][0] < 0:
        return (
            "its qform and sform disagree about left and right. Find out which is true and "
            "copy it over the other, for example with `fslorient`."
        )
    return None


def _describe(header: Any) -> Header:
    space_unit, time_unit = header.get_xyzt_units()
    affine, shape = header.get_best_affine(), header.get_data_shape()
    affine[:3] *= _MILLIMETRES.get(space_unit, 1)
    n_volumes = math.prod(shape[3:])
    tr_s = float(header["pixdim"][4]) * _SECONDS.get(time_unit, 1)
    stated = n_volumes > 1 and tr_s > 0 and (time_unit != "unknown" or tr_s != 1)
    description = header["descrip"].item().decode("latin-1")
    return Header(Grid.from_stored(shape, affine), n_volumes, tr_s if stated else None, description)
