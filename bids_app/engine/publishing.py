"""Putting results into the output folder whole, with a record of what they were made from."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from bids_app.engine.checksums import checksum_of
from bids_app.engine.moves import Moves, carry_out, finish_moves, is_unfinished
from bids_app.engine.superseded import would_lose
from neurofoci import __version__
from neurofoci.errors import naming_file
from neurofoci.tables import read_json, write_json, write_table

RECORDS = "logs"
Content: TypeAlias = Path | dict[str, Any] | pd.DataFrame | bytes


def publish(
    output_dir: Path, files: Mapping[str, Content], stale: Iterable[str] = (), shelf: str = ""
) -> None:
    """Write files under `output_dir`, each from a path or its content, and remove `stale` ones.

    Nothing is replaced or removed until every new file is on the disk under a hidden name. From
    then on it is one step, which `finish_moves` completes after a kill. With a `shelf`, such as
    `Runner.shelf`, the earlier files move there if any of them would be lost.
    """
    stale = list(stale)
    with staging(output_dir, files) as staged:
        earlier = [*stale, *files]
        if shelf and would_lose(output_dir, earlier, staged):
            put_in_place(output_dir, staged, earlier, shelf)
        else:
            put_in_place(output_dir, staged, stale)


@contextmanager
def staging(output_dir: Path, files: Mapping[str, Content]) -> Iterator[dict[str, str]]:
    """Write the files under hidden names, and yield these by the true ones, for `put_in_place`."""
    finish_moves(output_dir)
    staged: dict[str, str] = {}
    try:
        for name, content in files.items():
            target = Path(name)
            staged[name] = str(target.with_name(f".{target.name}.{os.urandom(4).hex()}.part"))
            with naming_file(output_dir / name):
                (output_dir / name).parent.mkdir(parents=True, exist_ok=True)
                _write(output_dir / staged[name], content)
        yield staged
    finally:
        if not is_unfinished(output_dir):  # or they may be needed to finish it
            for part in staged.values():
                (output_dir / part).unlink(missing_ok=True)


def put_in_place(
    output_dir: Path, staged: dict[str, str], earlier: Iterable[str], shelf: str = ""
) -> None:
    """Clear the `earlier` files, onto the `shelf` if there is one, and bring in the staged ones."""
    cleared = [name for name in dict.fromkeys(earlier) if os.path.lexists(output_dir / name)]
    if cleared or len(staged) > 1:
        carry_out(output_dir, Moves(cleared, shelf, staged))
        return
    for name, part in staged.items():
        (output_dir / part).replace(output_dir / name)


def _write(path: Path, content: Content) -> None:
    if isinstance(content, Path):
        shutil.copyfile(content, path)
    elif isinstance(content, bytes):
        path.write_bytes(content)
    elif isinstance(content, pd.DataFrame):
        write_table(path, content)
    else:
        write_json(path, content)


def record_name(job_name: str) -> str:
    return f"{RECORDS}/{job_name}.json"


def crash_log_name(job_name: str) -> str:
    return f"{RECORDS}/{job_name}_crash.txt"


def fingerprint_of(settings: Any, files: Mapping[str, Path]) -> str:
    """Changes with the version, the `settings`, and the name or content of any of the files."""
    stamps = sorted((name, _stamp(path)) for name, path in files.items() if path.is_file())
    text = json.dumps([__version__, settings, stamps], sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _stamp(path: Path) -> str:
    """A file that is only sampled also counts as changed when its time does."""
    checksum = checksum_of(path)
    return checksum.text if checksum.is_complete else f"{checksum.text} {path.stat().st_mtime_ns}"


def digest_of(*paths: Path) -> str:
    """Of these files' content, which unlike their times survives a copy of the folder."""
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]


def record_of(fingerprint: str, names: Iterable[str]) -> dict[str, Any]:
    """What `is_current` and `recorded_files` read."""
    return {"version": __version__, "fingerprint": fingerprint, "files": list(names)}


def is_current(output_dir: Path, job_name: str, fingerprint: str) -> bool:
    """Whether this job's files are all there, made from the same inputs and settings."""
    record = _read_record(output_dir, job_name)
    return record.get("fingerprint") == fingerprint and all(
        (output_dir / name).exists() for name in record["files"]
    )


def recorded_files(output_dir: Path, job_name: str) -> list[str]:
    """The files that this job last published."""
    names = _read_record(output_dir, job_name).get("files", [])
    return [name for name in names if not Path(name).is_absolute() and ".." not in name]


def _read_record(output_dir: Path, job_name: str) -> dict[str, Any]:
    path = output_dir / record_name(job_name)
    return read_json(path) if path.exists() else {}
