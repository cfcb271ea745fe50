"""Published focus results whose run has left the input, or has changed since."""

import os
from pathlib import Path

from bids_app.engine import terminal
from bids_app.engine.publishing import publish, record_name, recorded_files
from bids_app.engine.runner import Runner
from bids_app.focus.results import files
from bids_app.focus.results.runs import RunResult, read_results
from bids_app.focus.results.sources import path_of
from bids_app.options.settings import Settings, dataset_roots
from neurofoci.tables import is_annex_pointer, read_json


def stale_results(settings: Settings) -> list[RunResult]:
    """A cluster job may see a copy of one person, so a whole person counts as gone only at the
    group level, and only when it is not narrowed to some people."""
    sees_all = settings.analysis_level == "group" and not settings.inputs.participants
    roots = dataset_roots(settings).values()
    return [
        result
        for result in read_results(settings.output_dir)
        if (sees_all or any((root / result.participant_id).is_dir() for root in roots))
        and _has_lost_its_source(result, settings)
    ]


def retire_stale_results(runner: Runner) -> set[str]:
    """Move them to the command's shelf, all but a reader's verdicts; return whose they were."""
    output_dir, stale = runner.settings.output_dir, stale_results(runner.settings)
    for result in stale:
        terminal.note(
            f"{result.name} has changed or left the input, so its result no longer counts."
        )
        for task in ("relabel", "focus"):
            retire_job(f"{result.name}_{task}", runner)
        on_t1w = result.stem.parent.glob(result.native_path("desc-focus_*").name)
        publish(output_dir, {}, [str(p.relative_to(output_dir)) for p in on_t1w], runner.shelf)
    people = {result.participant_id for result in stale}
    for person in people:
        publish(output_dir, {}, recorded_files(output_dir, f"{person}_report"))
        if not read_results(output_dir, person):
            pooled = (output_dir / person).glob(f"{person}_*desc-*.*")
            publish(output_dir, {}, [str(p.relative_to(output_dir)) for p in pooled], runner.shelf)
    return people


def retire_job(job_name: str, runner: Runner) -> None:
    output_dir = runner.settings.output_dir
    names = [record_name(job_name), *reversed(recorded_files(output_dir, job_name))]
    publish(output_dir, {}, names, runner.shelf)


def _has_lost_its_source(result: RunResult, settings: Settings) -> bool:
    """Where the source is neurofoci's own preprocessing, the raw run behind that must be there."""
    record = read_json(result.path(files.SOURCES))
    uri = record["Sources"][0]
    if not (path := path_of(uri, settings)):
        return False
    if (
        path.is_file()
        and not is_annex_pointer(path)
        and path.stat().st_size != record["SourceBytes"]
    ):
        return True
    if uri.startswith("bids::"):
        sidecar = Path(str(path).removesuffix(".nii.gz") + ".json")
        path = path_of(read_json(sidecar)["Sources"][0], settings) if sidecar.exists() else None
    return path is not None and not os.path.lexists(path)
