"""Figures for a paper: what one is drawn from, and removing it once that has changed.

They take seconds each, so they are drawn on request, and no analysis draws them again.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bids_app.engine import terminal
from bids_app.engine.publishing import RECORDS, digest_of, publish, record_name, recorded_files
from bids_app.reports.layers import Overlay
from neurofoci.imaging.grid import Volume
from neurofoci.tables import is_annex_pointer, read_json

_JOB = "_figures"


@dataclass(frozen=True, eq=False)
class PaperMap:
    """One template-space map to draw.

    Attributes
    ----------
    owner : "group" or a participant's id.
    stem : how the names of its figures start.
    peaks : the points to cut through, in mm, each by its caption.
    sources : the files whose change would make the figures wrong.
    note : what a reader of the figure alone must know.
    anatomy : the person's T1w on the template, to draw in place of the template.
    """

    owner: str
    stem: str
    title: str
    overlay: Overlay
    peaks: Mapping[str, Sequence[float]]
    sources: Sequence[Path]
    note: str
    anatomy: Volume | None = None


def publish_figures(output_dir: Path, shown: PaperMap, figures: Mapping[str, bytes]) -> None:
    """`figures` are by the endings of their names. They replace all earlier ones of this map."""
    files = {f"{shown.owner}/figures/{shown.stem}_{end}": data for end, data in figures.items()}
    job = f"{'group_' * (shown.owner == 'group')}{shown.stem}{_JOB}"
    sources = {
        str(path.relative_to(output_dir)): _digest_if_present(path) for path in shown.sources
    }
    record = {"sources": sources, "files": list(files)}
    earlier = [name for name in recorded_files(output_dir, job) if name not in files]
    publish(output_dir, {record_name(job): record, **files}, earlier)


def retire_figures(output_dir: Path, owners: Iterable[str], shelf: str) -> None:
    """Move to the `shelf` those of the owners' figures whose results have changed or gone."""
    records = [path for o in owners for path in output_dir.glob(f"{RECORDS}/{o}_*{_JOB}.json")]
    stale = [path.stem for path in records if not _is_current(output_dir, path)]
    for job in stale:
        publish(output_dir, {}, [*recorded_files(output_dir, job), record_name(job)], shelf)
    if stale:
        terminal.note(
            "Figures for a paper were taken away, because their results have changed. Draw them "
            f"again with: neurofoci-tools figures {terminal.command(output_dir)}"
        )


def _is_current(output_dir: Path, record: Path) -> bool:
    """By content, since copying a folder changes its times. Unfetched files count as unchanged."""
    if _is_unfetched(record):
        return True
    return all(
        _is_unfetched(output_dir / name) or _digest_if_present(output_dir / name) == digest
        for name, digest in read_json(record)["sources"].items()
    )


def _is_unfetched(path: Path) -> bool:
    return is_annex_pointer(path) if path.is_file() else path.is_symlink()


def _digest_if_present(path: Path) -> str | None:
    return digest_of(path) if path.is_file() else None
