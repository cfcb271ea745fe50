"""Moving several files as one step, which the next command finishes if this one is killed.

The whole step is written down before any file moves, and each part of it can be repeated.
"""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import SoftFileLock, Timeout

from bids_app.engine.superseded import shelve
from neurofoci.errors import naming_file
from neurofoci.tables import read_json

_JOURNAL = ".neurofoci-moves.json"
_LONGEST_HOLD_S = 60  # an older lock was left by a command that was killed on another computer


@dataclass(frozen=True)
class Moves:
    """All names are paths under one folder.

    Attributes
    ----------
    cleared : the files that go first, in this order.
    shelf : where they go. If it is empty, they are removed.
    placed : for each new file, the hidden name under which it is ready. They come in this order.
    """

    cleared: list[str]
    shelf: str
    placed: dict[str, str]


def carry_out(folder: Path, moves: Moves) -> None:
    """Once this has begun, the hidden files belong to it, and it is always finished."""
    journal = folder / _JOURNAL
    with taking_turns(journal.with_suffix(".lock")):
        _finish(folder)
        draft = journal.with_suffix(".part")
        with naming_file(journal):
            draft.write_text(json.dumps(asdict(moves)))
        draft.replace(journal)
        try:
            _finish(folder)
        except KeyboardInterrupt:
            _finish(folder)
            raise


def finish_moves(folder: Path) -> None:
    """Call it before reading results: a command that was killed may have left them half moved."""
    if is_unfinished(folder):
        with taking_turns((folder / _JOURNAL).with_suffix(".lock")):
            _finish(folder)


def is_unfinished(folder: Path) -> bool:
    return (folder / _JOURNAL).exists()


@contextmanager
def taking_turns(lock_file: Path) -> Iterator[None]:
    """A lock that works on network disks too, and that no killed command holds for long."""
    lock_file.parent.mkdir(parents=True, exist_ok=True)
    lock = SoftFileLock(lock_file, timeout=1)
    while not lock.is_locked:
        with suppress(FileNotFoundError):
            if time.time() - lock_file.stat().st_mtime > _LONGEST_HOLD_S:
                lock_file.unlink()
        with suppress(Timeout):
            lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _finish(folder: Path) -> None:
    if not is_unfinished(folder):
        return
    moves = Moves(**read_json(folder / _JOURNAL))
    waiting = {name: part for name, part in moves.placed.items() if (folder / part).exists()}
    if len(waiting) == len(moves.placed):  # otherwise all is cleared, and new files have come
        if moves.shelf:
            shelve(folder, moves.cleared, moves.shelf)
        for name in moves.cleared:
            (folder / name).unlink(missing_ok=True)
    for name, part in waiting.items():
        (folder / part).replace(folder / name)
    (folder / _JOURNAL).unlink()
