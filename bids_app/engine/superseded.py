"""Keeping the results that a command would replace."""

import filecmp
import hashlib
import os
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

SUPERSEDED = "superseded"
_SERIES = "_bold.nii.gz"  # large, and made again by the same command
_UNFINISHED = ".unfinished"


@contextmanager
def open_shelf(output_dir: Path, command: str) -> Iterator[str]:
    """The folder, under the output folder, for what one command replaces.

    If the same `command` was stopped before, it goes on with that folder, so that an old result
    is never divided between two.
    """
    code = hashlib.sha256(command.encode(errors="replace")).hexdigest()[:4]
    shelf = f"{SUPERSEDED}/{time.strftime('%Y-%m-%d_%H-%M-%S')}_{code}{os.urandom(2).hex()}"
    if stopped := sorted(output_dir.glob(f"{SUPERSEDED}/*_{code}????/{_UNFINISHED}")):
        shelf = f"{SUPERSEDED}/{stopped[-1].parent.name}"
    yield shelf
    (output_dir / shelf / _UNFINISHED).unlink(missing_ok=True)


def would_lose(output_dir: Path, earlier: Iterable[str], staged: Mapping[str, str]) -> bool:
    """Whether any of these files is not about to be replaced by an exact copy of itself."""

    def is_kept(name: str) -> bool:
        new = staged.get(name)
        return bool(new and filecmp.cmp(output_dir / name, output_dir / new, shallow=False))

    return any((output_dir / name).is_file() and not is_kept(name) for name in earlier)


def shelve(output_dir: Path, names: Iterable[str], shelf: str) -> None:
    """Move these files, but for BOLD series, to the same places under `shelf`.

    A file that is already there stays: it is what the command found, before it wrote its own.
    """
    for name in names:
        source, target = output_dir / name, output_dir / shelf / name
        if source.is_file() and not name.endswith(_SERIES) and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            (output_dir / shelf / _UNFINISHED).touch()
            if source.is_symlink():  # DataLad's links are relative, and would not lead from here
                part = target.with_name(f".{target.name}.part")
                shutil.copyfile(source, part).replace(target)
            else:
                shutil.move(source, target)
