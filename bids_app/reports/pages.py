"""Which pages there are, whether each is up to date, and publishing it with its figures."""

from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor, wait
from pathlib import Path

from bids_app.engine import terminal
from bids_app.engine.exits import KILLED, StepError
from bids_app.engine.plugins import workers_within
from bids_app.engine.publishing import (
    fingerprint_of,
    is_current,
    publish,
    record_name,
    record_of,
    recorded_files,
)
from bids_app.engine.runner import Runner
from bids_app.engine.workers import Workers
from bids_app.reports.group_link import update_group_links
from bids_app.reports.page_names import GROUP, analysis_of, analysis_page, folder_of
from bids_app.reports.paper import retire_figures
from neurofoci.errors import InputError

Drawer = Callable[[Path, str], dict[str, bytes]]
_MEM_MB_PER_PAGE = 600
_DRAWN_WITH_PAGE = "_desc-findings_metrics.json"


def publish_reports(
    runner: Runner,
    participant_ids: Iterable[str],
    analyses: Iterable[str] | None,
    drawer: Callable[[], Drawer],
) -> list[Path]:
    """Bring the pages of these participants, and the group's, up to date, and return them.

    `analyses` are the stems in the group's folder that each have a page under the group's
    overview. With None, the group's pages stay as they are.

    Whoever has no results gets no page. A page that cannot be drawn is one of the runner's
    failures, and stops no other. `drawer` is called only if there is something to draw.
    """
    output_dir, options = runner.settings.output_dir, runner.settings.execution
    n_jobs = options.n_threads
    if options.mem_mb:
        n_jobs = min(n_jobs, workers_within(options.mem_mb, _MEM_MB_PER_PAGE))
    pages, people = [], list(dict.fromkeys(participant_ids))
    group = analyses is not None
    retire_figures(output_dir, ["*"] if group else people, runner.shelf)
    rounds = [people]
    if analyses is not None:
        analysis_pages = list(map(analysis_page, analyses))
        _retire_analysis_pages(output_dir, analysis_pages)
        # The overview comes first. That of an earlier release owns the analyses' figures, and
        # takes them away as it goes.
        rounds += [[GROUP], analysis_pages]
    for names in rounds:
        prints = {name: _fingerprint(output_dir, name) for name in names}
        present = {name: fingerprint for name, fingerprint in prints.items() if fingerprint}
        stale = {
            name: fingerprint
            for name, fingerprint in present.items()
            if options.reports_only or not is_current(output_dir, _job_name(name), fingerprint)
        }
        if GROUP in prints and GROUP not in present:
            _retire(output_dir, GROUP)
        if stale:
            runner.failures |= _publish_all(output_dir, stale, drawer(), n_jobs)
        pages += [name for name in present if _job_name(name) not in runner.failures]
    paths = [output_dir / f"{name}.html" for name in pages]
    update_group_links(output_dir, output_dir.glob("sub-*.html") if group else paths)
    return paths


def _job_name(name: str) -> str:
    return f"{name}_report"


def _retire_analysis_pages(output_dir: Path, current: list[str]) -> None:
    for record in output_dir.glob(record_name(_job_name(analysis_page("*")))):
        name = record.stem.removesuffix(_job_name(""))
        if name not in current:
            _retire(output_dir, name)


def _retire(output_dir: Path, name: str) -> None:
    """Take away a page whose results have gone, with its figures."""
    if drawn := recorded_files(output_dir, _job_name(name)):
        publish(output_dir, {}, [*drawn, record_name(_job_name(name))])


def _fingerprint(output_dir: Path, name: str) -> str | None:
    """Of every file that a page is drawn from; None if there is no result to show."""
    folder, stem = output_dir / folder_of(name), analysis_of(name)
    patterns = [f"{stem}_*.*", "*_outdated.json"] if stem else ["*.*"]
    paths = [
        path
        for pattern in patterns
        for path in folder.rglob(pattern)
        if not path.name.startswith(".")
        and path.parent.name not in ("figures", "permutations")
        and not path.name.endswith(_DRAWN_WITH_PAGE)
    ]
    if not any(path.name.endswith(("_metrics.json", "focus_summary.json")) for path in paths):
        return None
    links = None
    if name == GROUP:
        paths += output_dir.glob("sub-*/**/*_metrics.json")
    if folder.name == GROUP:
        links = sorted(page.name for page in output_dir.glob("sub-*.html"))
    return fingerprint_of(links, {str(path.relative_to(output_dir)): path for path in paths})


def _publish_all(
    output_dir: Path, stale: dict[str, str], draw: Drawer, n_jobs: int
) -> dict[str, BaseException]:
    progress = terminal.JobProgress(len(stale))
    progress.step(f"{terminal.listing(list(stale), 3)}: drawing reports")
    n_workers = min(n_jobs, len(stale))  # processes, since drawing is mostly Python
    attempts = {}
    with (Workers if n_workers > 1 else ThreadPoolExecutor)(n_workers) as pool:
        for name, fingerprint in stale.items():
            attempts[name] = pool.submit(_publish_page, output_dir, name, fingerprint, draw)
            attempts[name].add_done_callback(lambda _: progress.job_done())
            if n_workers == 1:  # or an interrupt would wait for every page in the queue
                wait([attempts[name]])
    progress.close()
    errors = {name: error for name, attempt in attempts.items() if (error := attempt.exception())}
    return {_job_name(name): _fault(output_dir, name, error) for name, error in errors.items()}


def _publish_page(output_dir: Path, name: str, fingerprint: str, draw: Drawer) -> None:
    """A person's page is drawn again if another command has published a result of theirs since."""
    files = draw(output_dir, name)
    record = record_of(fingerprint, files)
    stale = [old for old in recorded_files(output_dir, _job_name(name)) if old not in files]
    publish(output_dir, {**files, record_name(_job_name(name)): record}, stale)
    now = _fingerprint(output_dir, name) if folder_of(name) != GROUP else None
    if now and now != fingerprint:
        _publish_page(output_dir, name, now, draw)


def _fault(output_dir: Path, name: str, error: BaseException) -> BaseException:
    kept = " The page there is an earlier one." if (output_dir / f"{name}.html").exists() else ""
    if isinstance(error, BrokenExecutor):
        return StepError(f"{name}.html could not be drawn: {KILLED}.{kept}")
    if not isinstance(error, ValueError | LookupError | FileNotFoundError):
        raise error
    cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}."
    folder = output_dir / folder_of(name)
    return InputError(
        f"{name}.html could not be drawn from {folder}. {cause} If those results are "
        f"damaged, or come from another version, delete them and run the analysis again.{kept}"
    )
