"""Undoing a relabelling that fails part of the way."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path

from bids_app.engine import terminal
from bids_app.engine.moves import Moves, carry_out, finish_moves, is_unfinished
from bids_app.engine.publishing import RECORDS
from bids_app.focus.results import files

_FOLLOWING = "focus_ pooled denoised_ reader_ agreement_ underlay_ findings_metrics spikes_statmap"


@contextmanager
def all_or_nothing(output_dir: Path, people: Iterable[str]) -> Iterator[None]:
    """If the block fails or is interrupted, put back every file that follows from a verdict.

    The way back is one step of the journal. A kill on the way forward leaves the verdicts saved,
    so the same command goes on from there.
    """
    people = sorted(people)
    hidden = f".relabel-{sha256(repr(people).encode()).hexdigest()[:8]}"
    shutil.rmtree(output_dir / hidden, ignore_errors=True)  # left by a kill
    (output_dir / hidden).mkdir()
    before = _following_files(output_dir, people)
    copies = {name: f"{hidden}/{number}" for number, name in enumerate(sorted(before))}
    try:
        for name, copy in copies.items():
            shutil.copy2(output_dir / name, output_dir / copy, follow_symlinks=False)
        try:
            yield
        except BaseException:
            finish_moves(output_dir)
            added = _following_files(output_dir, people) - before
            carry_out(output_dir, Moves(cleared=sorted(added), shelf="", placed=copies))
            terminal.note(f"No verdict was applied, and {output_dir} is as it was.")
            raise
    finally:
        if not is_unfinished(output_dir):
            shutil.rmtree(output_dir / hidden)


def _following_files(output_dir: Path, people: list[str]) -> set[str]:
    patterns = ["group.html", "group/focus_*", "group/figures/*", f"{RECORDS}/group_report.json"]
    for person in people:
        patterns += [f"{person}.html", f"{person}/figures/*", f"{RECORDS}/{person}_*.json"]
        patterns += [f"{person}/**/*_desc-{part}*" for part in _FOLLOWING.split()]
        patterns.append(f"{person}/**/*_{files.FEATURES}")
    paths = (path for pattern in patterns for path in output_dir.glob(pattern))
    shown = (path for path in paths if not path.is_dir() and not path.name.startswith("."))
    return {str(path.relative_to(output_dir)) for path in shown}
