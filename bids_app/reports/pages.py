"""Which pages there are, whether each is up to date, and publishing it with its figures."""

import hashlib
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bids_app import terminal
from bids_app.publishing import is_current, publish, record_name, record_of, recorded_files
from bids_app.runner import Runner
from bids_app.settings import Settings
from neurofoci import __version__
from neurofoci.errors import InputError

Drawer = Callable[[Path], dict[str, bytes]]
GROUP = "group"
_MEM_MB_PER_PAGE = 600


def publish_reports(
    settings: Settings, runner: Runner, participant_ids: Iterable[str], group: bool
) -> list[Path]:
    """Bring the pages of these participants, and the group's, up to date, and return them.

    Whoever has no results gets no page. A page that cannot be drawn is one of the runner's
    failures, and stops no other.
    """
    output_dir, options = settings.output_dir, settings.execution
    n_jobs = options.n_threads
    if options.mem_mb:
        n_jobs = max(min(n_jobs, options.mem_mb // _MEM_MB_PER_PAGE), 1)
    pages = []
    for names in [list(dict.fromkeys(participant_ids)), [GROUP] if group else []]:
        prints = {name: _fingerprint(output_dir, name) for name in names}
        present = {name: fingerprint for name, fingerprint in prints.items() if fingerprint}
        stale = {
            name: fingerprint
            for name, fingerprint in present.items()
            if options.reports_only or not is_current(output_dir, _job_name(name), fingerprint)
        }
        runner.failures |= _publish_all(output_dir, stale, n_jobs)
        pages += [name for name in present if _job_name(name) not in runner.failures]
    return [output_dir / f"{name}.html" for name in pages]


def _job_name(name: str) -> str:
    return f"{name}_report"


def _fingerprint(output_dir: Path, name: str) -> str | None:
    """Of every file that a page is drawn from; None if there is no result to show."""
    folder = output_dir / name
    paths = [
        path
        for path in folder.rglob("*.*")
        if not path.name.startswith(".") and path.parent.name not in ("figures", "permutations")
    ]
    if not any(path.name.endswith(("_metrics.json", "focus_summary.json")) for path in paths):
        return None
    if name == GROUP:
        paths += [*output_dir.glob("sub-*.html"), *output_dir.glob("sub-*/**/*_metrics.json")]
    facts = sorted(
        (str(path.relative_to(output_dir)), stat.st_size, stat.st_mtime_ns)
        for path in paths
        if path.exists() and (stat := path.stat())
    )
    return hashlib.sha256(repr([__version__, facts]).encode()).hexdigest()[:16]


def _publish_all(output_dir: Path, stale: dict[str, str], n_jobs: int) -> dict[str, InputError]:
    if not stale:
        return {}
    progress, faults = terminal.JobProgress(len(stale)), {}
    progress.step(f"{terminal.listing(list(stale), 3)}: drawing reports")
    drawers = list(map(_drawer, stale))  # before the workers start, so that they share the imports
    n_workers = min(n_jobs, len(stale))  # processes, since drawing is mostly Python
    with (ProcessPoolExecutor if n_workers > 1 else ThreadPoolExecutor)(n_workers) as pool:
        attempts = pool.map(partial(_attempt, output_dir), stale, stale.values(), drawers)
        for name, fault in zip(stale, attempts, strict=True):
            progress.job_done()
            if fault:
                faults[_job_name(name)] = fault
    progress.close()
    return faults


def _attempt(output_dir: Path, name: str, fingerprint: str, draw: Drawer) -> InputError | None:
    try:
        _publish_page(output_dir, name, fingerprint, draw(output_dir))
    except (ValueError, LookupError, FileNotFoundError) as error:
        return _undrawable(output_dir, name, error)
    return None


def _publish_page(output_dir: Path, name: str, fingerprint: str, files: dict[str, bytes]) -> None:
    record = record_of(fingerprint, files)
    stale = [old for old in recorded_files(output_dir, _job_name(name)) if old not in files]
    publish(output_dir, {**files, record_name(_job_name(name)): record}, stale)


def _drawer(name: str) -> Drawer:
    """Imported only now, so that a command with nothing to draw loads nothing that draws."""
    if name == GROUP:
        from bids_app.reports.group_page import draw_group

        return draw_group
    from bids_app.reports.participant_page import draw_participant

    return partial(draw_participant, participant_id=name)


def _undrawable(output_dir: Path, name: str, error: Exception) -> InputError:
    cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}."
    kept = " The page there is an earlier one." if (output_dir / f"{name}.html").exists() else ""
    return InputError(
        f"{name}.html could not be drawn from {output_dir / name}. {cause} If those results are "
        f"damaged, or come from another version, delete them and run the analysis again.{kept}"
    )
