"""A stored model as one file of arrays and JSON. Nothing in it is ever run."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from neurofoci.errors import InputError, MissingInputError, naming_file
from neurofoci.imaging.grid import Array

MAX_BYTES = 500 * 10**6
_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, EOFError, MemoryError, RuntimeError)


def write_archive(path: str | Path, description: dict[str, Any], arrays: Mapping[str, Any]) -> None:
    """`description` has the file's `format` and `format_version`."""
    text = np.frombuffer(json.dumps(description).encode(), np.uint8)
    with naming_file(path):
        np.savez(path, allow_pickle=False, description=text, **arrays)


@contextmanager
def open_archive(
    path: str | Path, format_name: str, advice: str
) -> Iterator[tuple[dict[str, Any], dict[str, Array]]]:
    """Its description and arrays. Whatever goes wrong in reading those is told as damage."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise ValueError(f"it is past the limit of {MAX_BYTES:,} bytes")
        with np.load(path, allow_pickle=False) as stored:
            arrays = dict(stored)
        description = json.loads(arrays.pop("description").tobytes())
        if description["format"] != format_name:
            raise ValueError(f"it is a {description['format']}")
        yield description, arrays
    except InputError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise MissingInputError(f"{path}: {error.strerror}. Check the path.") from error
    except (*_DAMAGE, OSError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: not a whole {format_name} ({error}). {advice}") from error


def checked_array(arrays: Mapping[str, Array], name: str, *shape: int) -> Array:
    if arrays[name].shape != shape or not np.isfinite(arrays[name]).all():
        raise ValueError(f"its array {name} is damaged")
    return arrays[name]
