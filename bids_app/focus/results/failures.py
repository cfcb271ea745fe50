"""The runs that could not be analysed, kept so that every later verdict can name them."""

import os
from collections.abc import Mapping
from pathlib import Path

from bids_app.engine.publishing import RECORDS, publish
from bids_app.engine.same_dataset import has_visit, is_asked_about
from bids_app.focus.results.runs import read_results, run_name
from bids_app.focus.results.sources import path_of
from bids_app.inputs.names import natural_order, participant_of
from bids_app.inputs.scan import Scan
from bids_app.options.settings import Settings
from neurofoci.focus.verdicts.records import FailedRun
from neurofoci.records import from_json
from neurofoci.tables import read_json

_FOLDER = f"{RECORDS}/failed_runs"


def failure_files(output_dir: Path, participant_id: str = "sub-*") -> list[Path]:
    paths = output_dir.glob(f"{_FOLDER}/{participant_id}_*.json")
    return sorted(paths, key=lambda path: natural_order(path.name))


def read_failures(output_dir: Path, participant_id: str) -> list[FailedRun]:
    paths = failure_files(output_dir, participant_id)
    return [from_json(FailedRun, read_json(path), path) for path in paths]


def update_failures(faults: Mapping[Scan, object], settings: Settings) -> set[str]:
    """Record these runs, and forget those that have a result or have left the input.

    Return the people whose failures have changed.
    """
    output_dir = settings.output_dir
    if not output_dir.exists():  # a command that gives no result leaves no folder
        return set()
    before = {path.name: read_json(path) for path in failure_files(output_dir)}
    now = {name: record for name, record in before.items() if not _has_left(record, settings)}
    for scan, fault in faults.items():
        reason = str(fault).replace(f"{scan.path.parent}{os.sep}", "")
        now[f"{run_name(scan)}.json"] = {
            "run": run_name(scan),
            "reason": reason,
            "source": scan.uri,
        }
    people = {participant_of(name) for name in now}
    analysed = {result.name for person in people for result in read_results(output_dir, person)}
    now = {name: record for name, record in now.items() if record["run"] not in analysed}
    changed = {name for name in {*before, *now} if before.get(name) != now.get(name)}
    content = {f"{_FOLDER}/{name}": now[name] for name in changed if name in now}
    publish(output_dir, content, stale=[f"{_FOLDER}/{name}" for name in changed - set(now)])
    return {participant_of(name) for name in changed}


def _has_left(record: dict[str, str], settings: Settings) -> bool:
    """A cluster job may see only its own visit, and then knows nothing of the others' runs."""
    is_seen = is_asked_about(record["run"], settings) and has_visit(record["run"], settings)
    path = path_of(record["source"], settings) if record["source"] else None
    return is_seen and path is not None and not os.path.lexists(path)
