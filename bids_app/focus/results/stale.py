"""Published focus results whose run has left the input, or has changed since."""

import os
from collections.abc import Collection
from pathlib import Path

from bids_app.engine import terminal
from bids_app.engine.publishing import publish, record_name, recorded_files
from bids_app.engine.runner import Runner
from bids_app.engine.same_dataset import has_visit, is_asked_about
from bids_app.focus.results import files
from bids_app.focus.results.runs import RunResult, read_results, run_name
from bids_app.focus.results.sources import has_changed, path_of
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from neurofoci.tables import is_annex_pointer, read_json


def stale_results(settings: Settings) -> list[RunResult]:
    """Of the runs that the command was asked about.

    A cluster job may see a copy of one person or one session. So a whole visit counts as gone
    only at the group level, and only when that is not narrowed by labels.
    """
    inputs = settings.inputs
    sees_all = settings.analysis_level == "group" and not (inputs.participants or inputs.sessions)
    return [
        result
        for result in read_results(settings.output_dir)
        if is_asked_about(result.stem.name, settings)
        and (sees_all or has_visit(result.stem.name, settings))
        and _has_lost_its_source(result, settings)
    ]


def retire_stale_results(runner: Runner, skipped: Collection[Scan] = ()) -> set[str]:
    """Move them to the command's shelf, all but a reader's verdicts; return whose they were.

    The earlier results of the `skipped` runs go too, since their input is now known to be faulty.
    """
    output_dir = runner.settings.output_dir
    causes = dict.fromkeys(stale_results(runner.settings), "has changed or left the input")
    names = set(map(run_name, skipped)) - {result.name for result in causes}
    for person in sorted({scan.participant_id for scan in skipped}):
        earlier = [result for result in read_results(output_dir, person) if result.name in names]
        causes |= dict.fromkeys(earlier, "is now skipped")
    for result, cause in causes.items():
        terminal.note(f"{result.name} {cause}, so its result no longer counts.")
        jobs = [_job_files(f"{result.name}_{task}", output_dir) for task in ("relabel", "focus")]
        on_t1w = result.stem.parent.glob(result.native_path("desc-focus_*").name)
        moved = [*jobs[0], *jobs[1], *(str(path.relative_to(output_dir)) for path in on_t1w)]
        publish(output_dir, {}, moved, runner.shelf)
    people = {result.participant_id for result in causes}
    for person in people:
        publish(output_dir, {}, recorded_files(output_dir, f"{person}_report"))
        if not read_results(output_dir, person):
            others = any(output_dir.glob(f"{person}/*/**/*_desc-deviation_metrics.json"))
            pattern = "*_desc-[aps]*" if others else "*.*"  # the T1w and lesion serve those too
            pooled = (output_dir / person).glob(pattern)
            publish(output_dir, {}, [str(p.relative_to(output_dir)) for p in pooled], runner.shelf)
    return people


def retire_job(job_name: str, runner: Runner, *patterns: str) -> None:
    """With the files that fit the `patterns`, which were made from its own."""
    output_dir = runner.settings.output_dir
    dependent = [str(path.relative_to(output_dir)) for p in patterns for path in output_dir.glob(p)]
    publish(output_dir, {}, [*_job_files(job_name, output_dir), *dependent], runner.shelf)


def _job_files(job_name: str, output_dir: Path) -> list[str]:
    return [record_name(job_name), *reversed(recorded_files(output_dir, job_name))]


def _has_lost_its_source(result: RunResult, settings: Settings) -> bool:
    """Where the source is neurofoci's own preprocessing, the raw run behind that must be there."""
    record = read_json(result.path(files.SOURCES))
    uri = record["Sources"][0]
    if not (path := path_of(uri, settings)):
        return False
    if path.is_file() and not is_annex_pointer(path) and has_changed(path, record):
        return True
    if uri.startswith("bids::"):
        sidecar = Path(str(path).removesuffix(".nii.gz") + ".json")
        path = path_of(read_json(sidecar)["Sources"][0], settings) if sidecar.exists() else None
    return path is not None and not os.path.lexists(path)
