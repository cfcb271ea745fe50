"""Knowing a file by its content, without reading all of a large one."""

from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from pathlib import Path
from typing import BinaryIO

from isal import isal_zlib

_WHOLE_BYTES = 2**23  # a map of 2 mm, or a mask of 1 mm
_BLOCK_BYTES, _N_BLOCKS = 4096, 256
_GZIP_MAGIC = b"\x1f\x8b"


@dataclass(frozen=True)
class Checksum:
    """`text` is the same for a copy under any name. Unless `is_complete`, it tells two images
    apart, but may miss a small edit."""

    text: str
    is_complete: bool


def checksum_of(path: Path) -> Checksum:
    """It reads two blocks of a gzip file, a small file whole, and a megabyte of any other."""
    stat = path.stat()
    return _checksum(str(path), stat.st_size, stat.st_ino, stat.st_mtime_ns, stat.st_ctime_ns)


@lru_cache(maxsize=2**18)  # one command asks several times
def _checksum(path: str, size: int, *_state: int) -> Checksum:
    with open(path, "rb") as file:  # noqa: PTH123 (a third of the time for a small file)
        if size > 2 * _BLOCK_BYTES and (ends := _gzip_ends(file, size)):
            return Checksum(_text(size, ends), is_complete=True)
        if size > _WHOLE_BYTES:
            step = (size - _BLOCK_BYTES) // (_N_BLOCKS - 1)
            blocks = [_block(file, number * step) for number in range(_N_BLOCKS)]
            if len(set(blocks)) > _N_BLOCKS // 8:  # samples of a sparse mask may all be zeros
                return Checksum(_text(size, b"".join(blocks)), is_complete=False)
        file.seek(0)
        crc = 0
        while chunk := file.read(_WHOLE_BYTES):
            crc = isal_zlib.crc32(chunk, crc)
        return Checksum(_text(size, b"%d" % crc + _block(file, size // 2)), is_complete=True)


def _gzip_ends(file: BinaryIO, size: int) -> bytes | None:
    """The middle and the end of a gzip file, whose last bytes are a CRC of all that it holds.

    It is None for other files, and for one that was packed in several parts.
    """
    if file.read(2) != _GZIP_MAGIC:
        return None
    end = _block(file, size - _BLOCK_BYTES)
    unpacked_bytes = int.from_bytes(end[-4:], "little")
    return _block(file, size // 2) + end if unpacked_bytes > 0.9 * size else None


def _block(file: BinaryIO, start: int) -> bytes:
    file.seek(start)
    return file.read(_BLOCK_BYTES)


def _text(size: int, evidence: bytes) -> str:
    return sha256(b"%d " % size + evidence).hexdigest()[:16]
