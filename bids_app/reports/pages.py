"""Which pages there are, whether each is up to date, and publishing it with its figures."""

from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from bids_app.engine import terminal
from bids_app.engine.publishing import (
    fingerprint_of,
    is_current,
    publish,
    record_name,
    record_of,
    recorded_files,
)
from bids_app.engine.runner import Runner
from neurofoci.errors import InputError

Drawer = Callable[[Path, str], dict[str, bytes]]
GROUP = "group"
_MEM_MB_PER_PAGE = 600


def publish_reports(
    runner: Runner, participant_ids: Iterable[str], group: bool, drawer: Callable[[], Drawer]
) -> list[Path]:
    """Bring the pages of these participants, and the group's, up to date, and return them.

    Whoever has no results gets no page. A page that cannot be drawn is one of the runner's
    failures, and stops no other. `drawer` is called only if there is something to draw.
    """
    output_dir, options = runner.settings.output_dir, runner.settings.execution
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
        if stale:
            runner.failures |= _publish_all(output_dir, stale, drawer(), n_jobs)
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
    return fingerprint_of(None, paths, output_dir)


def _publish_all(
    output_dir: Path, stale: dict[str, str], draw: Drawer, n_jobs: int
) -> dict[str, InputError]:
    progress, faults = terminal.JobProgress(len(stale)), {}
    progress.step(f"{terminal.listing(list(stale), 3)}: drawing reports")
    n_workers = min(n_jobs, len(stale))  # processes, since drawing is mostly Python
    with (ProcessPoolExecutor if n_workers > 1 else ThreadPoolExecutor)(n_workers) as pool:
        attempts = pool.map(partial(_attempt, output_dir, draw), stale, stale.values())
        for name, fault in zip(stale, attempts, strict=True):
            progress.job_done()
            if fault:
                faults[_job_name(name)] = fault
    progress.close()
    return faults


def _attempt(output_dir: Path, draw: Drawer, name: str, fingerprint: str) -> InputError | None:
    try:
        _publish_page(output_dir, name, fingerprint, draw(output_dir, name))
    except (ValueError, LookupError, FileNotFoundError) as error:
        return _undrawable(output_dir, name, error)
    return None


def _publish_page(output_dir: Path, name: str, fingerprint: str, files: dict[str, bytes]) -> None:
    record = record_of(fingerprint, files)
    stale = [old for old in recorded_files(output_dir, _job_name(name)) if old not in files]
    publish(output_dir, {**files, record_name(_job_name(name)): record}, stale)


def _undrawable(output_dir: Path, name: str, error: Exception) -> InputError:
    cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}."
    kept = " The page there is an earlier one." if (output_dir / f"{name}.html").exists() else ""
    return InputError(
        f"{name}.html could not be drawn from {output_dir / name}. {cause} If those results are "
        f"damaged, or come from another version, delete them and run the analysis again.{kept}"
    )
