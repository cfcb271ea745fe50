"""Giving each running command its own folders within a work folder that others may use too."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from neurofoci.errors import naming_file

MOST_CLAIMS = 128  # each keeps a file open, and macOS allows 256


@contextmanager
def claim_folder(parent: Path, name: str, output_dir: Path) -> Iterator[str]:
    """Yield `name`, or else the first of name-2, name-3... that no other command is using.

    The system frees a lock when its command is killed, so the next one resumes in that folder.
    Some clusters keep locks within one node. So a folder in use also has a marker that names its
    output folder, and a command that writes elsewhere stays out.
    """
    parent.mkdir(parents=True, exist_ok=True)
    for number in count(1):
        folder = name if number == 1 else f"{name}-{number}"
        lock, marker = FileLock(parent / f".{folder}.lock"), parent / f".{folder}.in-use"
        try:
            lock.acquire(blocking=False)
        except Timeout:
            continue
        try:
            if _mark(marker, bytes(output_dir)):
                try:
                    yield folder
                finally:
                    marker.unlink(missing_ok=True)
                return
        finally:
            lock.release()


def _mark(marker: Path, owner: bytes) -> bool:
    with naming_file(marker), suppress(FileExistsError), marker.open("xb") as file:
        file.write(owner)
    try:
        return marker.read_bytes() == owner
    except FileNotFoundError:  # its command has just ended
        return False
