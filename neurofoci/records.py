"""Results are frozen dataclasses. They become JSON only where they are saved or handed to users."""

from dataclasses import asdict
from typing import Any, TypeVar

import msgspec

from neurofoci.errors import InputError
from neurofoci.tables import plain

Record = TypeVar("Record")


def to_json(record: Any) -> dict[str, Any]:
    """A dataclass as dictionaries, lists and plain values, with None for NaN."""
    return plain(asdict(record))


def from_json(kind: type[Record], content: Any, path: object) -> Record:
    """The inverse of `to_json`. Keys that `kind` lacks are ignored; `path` is for the message."""
    try:
        return msgspec.convert(content, kind)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{path}: it is not as neurofoci wrote it ({error}). Delete it, and run the analysis "
            "again."
        ) from error
