"""Undoing a relabelling that fails part of the way."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bids_app.engine import terminal
from bids_app.engine.publishing import RECORDS
from bids_app.focus.results import files

_FOLLOWING = "desc-focus_ desc-pooled desc-denoised_ desc-reader_ desc-agreement_ desc-underlay_"


@contextmanager
def all_or_nothing(output_dir: Path, people: Iterable[str]) -> Iterator[None]:
    """If the block fails or is interrupted, put back every file that follows from a verdict."""
    people = list(people)
    with TemporaryDirectory(prefix=".relabel-", dir=output_dir) as hidden:
        before = _following_files(output_dir, people)
        copies = {path: Path(hidden, str(number)) for number, path in enumerate(before)}
        for path, copy in copies.items():
            shutil.copy2(path, copy, follow_symlinks=False)
        try:
            yield
        except BaseException:
            for path in _following_files(output_dir, people) - before:
                path.unlink()
            for path, copy in copies.items():
                copy.replace(path)
            terminal.note(f"No verdict was applied, and {output_dir} is as it was.")
            raise


def _following_files(output_dir: Path, people: list[str]) -> set[Path]:
    patterns = ["group.html", "group/focus_*", "group/figures/*", f"{RECORDS}/group_report.json"]
    for person in people:
        patterns += [f"{person}.html", f"{person}/figures/*", f"{RECORDS}/{person}_*.json"]
        patterns += [f"{person}/**/*_{part}*" for part in (*_FOLLOWING.split(), files.FEATURES)]
    return {path for pattern in patterns for path in output_dir.glob(pattern) if not path.is_dir()}
