"""Keeping the results that a command would replace."""

import filecmp
import os
import shutil
import time
from collections.abc import Iterable, Mapping
from pathlib import Path

SUPERSEDED = "superseded"
_SERIES = "_bold.nii.gz"  # large, and made again by the same command


def new_shelf() -> str:
    """The folder, under the output folder, for what one command replaces."""
    return f"{SUPERSEDED}/{time.strftime('%Y-%m-%d_%H-%M-%S')}_{os.urandom(2).hex()}"


def would_lose(earlier: Iterable[Path], staged: Mapping[Path, Path]) -> bool:
    """Whether any of these files is not about to be replaced by an exact copy of itself."""
    return any(
        path.is_file() and not (path in staged and filecmp.cmp(path, staged[path], shallow=False))
        for path in earlier
    )


def shelve(output_dir: Path, names: Iterable[str], shelf: str) -> None:
    """Move these files, but for BOLD series, to the same places under `shelf`.

    A file that is already there stays: it is what the command found, before it wrote its own.
    """
    for name in names:
        source, target = output_dir / name, output_dir / shelf / name
        if source.is_file() and not name.endswith(_SERIES) and not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            # DataLad's links are relative, and would not lead to their content from here.
            (shutil.copyfile if source.is_symlink() else shutil.move)(source, target)
